//! Runs a command in the daemon, in the command line's own lasting session, and shows what comes back.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::base::wire::Command;
use crate::cli::client::{self, CommandResult};
use crate::os;
use crate::os::home::{self, Home};
use crate::project::root::root_of;
use crate::syntax::edn;

/// These flags say where a command runs.
#[derive(Clone, clap::Args)]
pub struct SessionFlags {
    /// The project [default: that of the working folder]
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// The session, whose namespace and *1 last between commands
    #[arg(long, global = true, value_name = "NAME", default_value = "cli")]
    pub session: String,
}

impl SessionFlags {
    pub fn options(&self) -> Vec<String> {
        [option(":project-dir", self.project.as_deref().map(Path::display)), option(":session", Some(&self.session))]
            .concat()
    }

    /// The project's folder, as the daemon names it. A folder that is named need not exist.
    pub fn root(&self) -> Result<PathBuf> {
        let home = home::user_home()?;
        if let Some(named) = &self.project {
            let named = named.strip_prefix("~").map_or_else(|_| named.clone(), |rest| home.join(rest));
            return os::real_path(&std::path::absolute(named)?);
        }
        let found = std::env::current_dir().ok().and_then(|here| root_of(&here, &home));
        os::real_path(&found.unwrap_or(Home::find()?.no_project()))
    }

    pub fn run(&self, extra_options: &[String], command: Command) -> Result<CommandResult> {
        let hello = client::hello([&self.options(), extra_options].concat())?;
        client::connect_or_start(&Home::find()?)?.run(hello, command)
    }

    /// `arguments` is a JSON object.
    pub fn call(&self, tool: &str, arguments: Value) -> Result<CommandResult> {
        self.run(&[], Command::Call { tool: tool.into(), arguments: serde_json::from_value(arguments)? })
    }
}

/// Gives the words of an option whose value is a string, or no words if it has no value.
pub fn option(key: &str, value: Option<impl ToString>) -> Vec<String> {
    value.map_or(Vec::new(), |value| vec![key.into(), edn::quote(&value.to_string())])
}
