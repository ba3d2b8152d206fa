//! Runs a command in the daemon, in the command line's own lasting session, and shows what comes back.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::base::wire::{Command, Frame};
use crate::cli::client::{self, CommandResult};
use crate::os::home::Home;
use crate::syntax::edn;

/// These flags say where a command runs.
#[derive(Clone, clap::Args)]
pub struct SessionFlags {
    /// The project [default: the working folder]
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    project: Option<PathBuf>,
    /// The session, whose namespace and *1 last between commands
    #[arg(long, global = true, value_name = "NAME", default_value = "cli")]
    session: String,
}

impl SessionFlags {
    pub fn new(project: Option<PathBuf>, session: &str) -> Self {
        Self { project, session: session.into() }
    }

    pub fn options(&self) -> Vec<String> {
        [option(":project-dir", self.project.as_deref().map(Path::display)), option(":session", Some(&self.session))]
            .concat()
    }

    pub fn root(&self) -> Result<PathBuf> {
        Ok(self.project.as_deref().unwrap_or(".".as_ref()).canonicalize()?)
    }

    pub fn run(&self, extra_options: &[String], command: Command) -> Result<CommandResult> {
        let hello = client::hello([&self.options(), extra_options].concat())?;
        let mut spinner = Spinner::default();
        client::connect_or_start(&Home::find()?)?.run(hello, command, |frame| {
            spinner.clear();
            match frame {
                Frame::Out(text) => {
                    std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush())?
                }
                Frame::Err(text) => std::io::stderr().write_all(text.as_bytes())?,
                Frame::Progress(message) => spinner.turn(&message),
                Frame::Done { .. } => {}
            }
            Ok(())
        })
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

/// The spinner turns with each progress report, on a terminal only.
#[derive(Default)]
struct Spinner {
    turns: usize,
    is_shown: bool,
}

impl Spinner {
    fn turn(&mut self, message: &str) {
        if std::io::stderr().is_terminal() {
            let message: String = message.chars().filter(|letter| !letter.is_control()).take(76).collect();
            let _ = write!(std::io::stderr(), "{} {message}", ['|', '/', '-', '\\'][self.turns % 4]);
            (self.turns, self.is_shown) = (self.turns + 1, true);
        }
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.clear();
    }
}
