//! `clj-mcp repl list|start|attach|stop|restart|logs`

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::remote::SessionFlags;
use super::{say, status};
use crate::base::wire::{Command, ReplStatus};
use crate::cli::client;
use crate::os::home::Home;
use crate::project::root::is_marked;
use crate::repl::DEFAULT_NAME;

/// Manage the project's REPLs
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: SessionFlags,
}

// As JSON, those that change a REPL are the arguments of `clojure_repl`.
#[derive(clap::Subcommand, Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    /// List the project's REPLs
    List {
        /// Those of every project
        #[arg(short, long)]
        all: bool,
    },
    /// Launch a REPL, or join the running one of that name
    Start(Launch),
    /// Use an nREPL server that someone else runs
    Attach {
        port: u16,
        /// A name for it
        #[arg(long)]
        name: Option<String>,
    },
    /// End a managed REPL, losing its state; or leave an attached one
    Stop {
        /// The REPL's name, in any project; needed when this one has several
        name: Option<String>,
    },
    /// End a managed REPL, losing its state, and launch it again
    Restart(Launch),
    /// Show what a REPL printed, and who evaluated what
    Logs {
        name: Option<String>,
        /// Go on showing it as it happens
        #[arg(short, long)]
        follow: bool,
    },
}

#[derive(clap::Args, Serialize)]
struct Launch {
    /// The REPL's name [default: `default` for start, the project's only REPL for restart]
    name: Option<String>,
    /// deps.edn aliases or Leiningen profiles, such as dev:test
    #[arg(short = 'A', long)]
    aliases: Vec<String>,
    /// clojure, lein, shadow-cljs, bb, nbb, basilisp or java [default: what the project suggests]
    #[arg(long)]
    launcher: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut arguments = match self.action {
            Action::List { all } => return list(&self.flags, all),
            Action::Logs { name, follow } => {
                return self.flags.run(&[], Command::Logs { name, follow })?.into_text().map(drop);
            }
            Action::Stop { ref name } if stop_elsewhere(&self.flags, name.as_deref())? => return Ok(()),
            change => json!(change),
        };
        if arguments["name"].is_null() && (arguments["action"] == "stop" || arguments["action"] == "restart") {
            arguments["name"] = only_repl(&self.flags)?.into();
        }
        // A person who types the command has confirmed it.
        arguments["confirm_state_loss"] = true.into();
        let status = manage(&self.flags, arguments)?;
        let text = |key: &str| status[key].as_str().unwrap_or_default();
        if status["ready"] == true {
            let (name, dialect, port, note) = (text("name"), text("dialect"), &status["port"], text("note"));
            return say(format!("REPL {name} ({dialect}) is ready on port {port}. {note}").trim_end());
        }
        ensure!(text("action") == "stop", "{}", text("reason"));
        say(text("note"))
    }
}

/// Calls `clojure_repl`, and gives its status. A person can wait out a start that is too long for one call.
pub fn manage(flags: &SessionFlags, arguments: Value) -> Result<Value> {
    let launches = arguments["action"] == "start" || arguments["action"] == "restart";
    let mut status = call(flags, arguments)?;
    while launches && status["changing"] == true && status["ownership"] == "managed" {
        status = call(flags, json!({"action": "start", "name": status["name"]}))?;
        status["note"].take();
    }
    Ok(status)
}

fn call(flags: &SessionFlags, arguments: Value) -> Result<Value> {
    let outcome = flags.call("clojure_repl", arguments)?;
    let status: Value = serde_json::from_str(&outcome.text).unwrap_or_default();
    ensure!(!outcome.failed, "{}", status["error"].as_str().unwrap_or(&outcome.text));
    Ok(status)
}

fn repls(flags: &SessionFlags, all: bool) -> Result<Vec<ReplStatus>> {
    // REPLs outlive the daemon, and only a daemon can tell of them.
    let mut repls = client::connect_or_start(&Home::find()?)?.status()?.repls;
    let root = flags.root()?;
    repls.retain(|repl| all || repl.project == root);
    Ok(repls)
}

/// Stops the REPLs of a folder that is gone, or the one of that name in another project. It gives false if the command
/// is for this project.
fn stop_elsewhere(flags: &SessionFlags, name: Option<&str>) -> Result<bool> {
    let (root, mut meant) = (flags.root()?, repls(flags, true)?);
    meant.retain(|repl| name.is_none_or(|name| repl.name == name));
    if !root.exists() {
        meant.retain(|repl| repl.project == root);
        if meant.is_empty() {
            say(format!("{} is gone, and no such REPL of it is left.", root.display()))?;
        }
    } else if name.is_none() || flags.project.is_some() || meant.is_empty() || meant.iter().any(|it| it.project == root)
    {
        return Ok(false);
    } else if meant.len() > 1 || (name == Some(DEFAULT_NAME) && is_marked(&root)) {
        // In a project, `default` means that project's own.
        let rows: Vec<String> = meant.iter().map(status::row).collect();
        bail!("no REPL here has that name. Say with -C DIR which of these to stop:\n{}", rows.join("\n"));
    }
    for ReplStatus { project, name, .. } in meant {
        say(client::connect_or_start(&Home::find()?)?.ask(Command::StopRepl { project, name })?)?;
    }
    Ok(true)
}

/// State is never destroyed on a guess.
fn only_repl(flags: &SessionFlags) -> Result<String> {
    let names: Vec<String> = repls(flags, false)?.into_iter().map(|repl| repl.name).collect();
    match &names[..] {
        [] => bail!("this project has no REPL"),
        [only] => Ok(only.clone()),
        several => bail!("name one of this project's REPLs: {}", several.join(", ")),
    }
}

fn list(flags: &SessionFlags, all: bool) -> Result<()> {
    let (everywhere, repls) = (repls(flags, true)?, repls(flags, all)?);
    if repls.is_empty() && !everywhere.is_empty() {
        say("No REPLs in this project. `--all` lists those of others, and `clj-mcp repl start` launches one.")?;
    } else if repls.is_empty() {
        say("No REPLs. `clj-mcp repl start` launches one.")?;
    }
    repls.iter().try_for_each(|repl| say(status::row(repl)))
}
