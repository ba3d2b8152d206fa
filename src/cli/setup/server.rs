//! The entry that suits each client, whatever the format of its file.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Client, NAME, Setup, pi};
use crate::cli::withheld_variables;
use crate::config::Options;
use crate::os::home::{self, Home};
use crate::syntax::edn;

/// An entry with this list was written by 0.1.0, and not chosen by the user.
const FIRST_ADDED_TOOLS: &str = "[:runtime_status :clojure_repl :clojure_reload :clojure_test :clojure_lookup]";

pub struct Server {
    pub program: String,
    pub arguments: Vec<String>,
    /// Unless the user chose the arguments just now, those in the file stay.
    is_chosen: bool,
    pub env: Vec<(&'static str, String)>,
    /// Some clients want `"type": "stdio"`.
    pub is_typed: bool,
}

/// An entry as found in a file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ServerEntry {
    pub command: Option<String>,
    pub args: Vec<String>,
}

impl Server {
    pub fn new(setup: &Setup, options: &[String]) -> Result<Self> {
        Options::from_arguments(options)?;
        let (client, program) = (setup.client, home::lasting_program("clj-mcp")?);
        let is_desktop = client == Client::ClaudeDesktop;
        ensure!(
            is_desktop || client == Client::Codex || !program.contains('$'),
            "{} would take the `$` in {program} for a variable. Install clj-mcp in another folder.",
            client.name()
        );
        let mut arguments = vec!["stdio".to_string()];
        // A profile of the user's choice comes without our additions.
        if !is_desktop && !options.iter().any(|option| option == ":config-profile") {
            arguments.extend([":config-profile".into(), ":cli-assist".into(), ":add-tools".into(), added_tools()?]);
        }
        match (client, &setup.project) {
            (Client::ClaudeDesktop, Some(project)) => {
                arguments.extend([":project-dir".into(), edn::quote(home::as_text(project)?)]);
            }
            // Cursor does not start servers in the project.
            (Client::Cursor, Some(_)) => arguments.extend([":project-dir".into(), edn::quote("${workspaceFolder}")]),
            _ => {}
        }
        arguments.extend_from_slice(options);

        let (home, mut env) = (Home::find()?, Vec::new());
        if !home.is_default() {
            env.push(("CLJ_MCP_HOME", home::as_text(home.dir())?.into()));
        }
        // A desktop program's own PATH lacks Java and the Clojure CLI.
        env.extend(std::env::var("PATH").ok().filter(|_| is_desktop).map(|path| ("PATH", path)));
        if client == Client::Gemini {
            env.extend(withheld_variables::by_gemini().map(|name| (name, format!("${name}"))));
        }
        let is_chosen = !options.is_empty() || (is_desktop && setup.project.is_some());
        let is_typed = matches!(client, Client::Claude | Client::Cursor | Client::Vscode);
        Ok(Self { program, arguments, is_chosen, env, is_typed })
    }

    /// Says whether our arguments replace those of `old`, and fails on an entry that we could not have written.
    pub fn replaces_arguments(&self, old: Option<&ServerEntry>) -> Result<bool> {
        let Some(old) = old else { return Ok(true) };
        ensure!(
            old.command.is_some() && old.args.first().is_some_and(|first| first == "stdio"),
            "its entry `{NAME}` does not run `clj-mcp stdio`. Rename it, or drop it with --remove"
        );
        let added = added_tools()?;
        let updated = old.args.iter().map(|old| if old == FIRST_ADDED_TOOLS { &added } else { old });
        Ok((self.is_chosen || updated.eq(&self.arguments)) && old.args != self.arguments)
    }
}

/// The profile has no way to start, reload or test.
fn added_tools() -> Result<String> {
    Ok(format!("[:{}]", serde_json::from_str::<Vec<String>>(pi::ADDED_TOOLS)?.join(" :")))
}
