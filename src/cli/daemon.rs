//! `clj-mcp daemon start|stop|restart`

use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::say;
use crate::base::text;
use crate::base::wire::Command;
use crate::cli::client;
use crate::os::home::Home;

/// Start, stop or restart the daemon. Managed REPLs live through all three
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the daemon, if none runs
    Start,
    /// Stop the daemon
    Stop {
        /// End every managed REPL too, losing its state
        #[arg(long)]
        all: bool,
    },
    /// Stop the daemon and start it again
    Restart,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let home = Home::find()?;
        match self.action {
            Action::Start => start(&home)?,
            Action::Stop { all: true } => stop_all(&home)?,
            Action::Stop { all: false } => stop(&home)?,
            Action::Restart => stop(&home).and_then(|()| start(&home))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn start(home: &Home) -> Result<()> {
    say(format!("The daemon is running, with pid {}.", client::connect_or_start(home)?.greeting.pid))
}

fn stop(home: &Home) -> Result<()> {
    if !client::is_running(home) {
        return say("The daemon is not running.");
    }
    let repls = client::status(home).ok().flatten().map(|status| status.repls).unwrap_or_default();
    client::stop(home)?;
    match repls.iter().filter(|repl| repl.ownership == "managed" && repl.pid.is_some()).count() {
        0 => say("The daemon has stopped."),
        left => say(format!(
            "The daemon has stopped, and left {} running. `clj-mcp daemon stop --all` ends those too.",
            text::count(left, "managed REPL")
        )),
    }
}

fn stop_all(home: &Home) -> Result<()> {
    // Only a daemon knows how to end the REPLs that an earlier one left.
    let has_repls = home.repls().read_dir().is_ok_and(|mut repls| repls.next().is_some());
    if !has_repls && !client::is_running(home) {
        return say("The daemon is not running.");
    }
    let outcome = client::connect_or_start(home)?.ask(Command::StopRepls)?;
    ensure!(!outcome.failed, "{}", outcome.text);
    client::stop(home)?;
    say(format!("The daemon has stopped. {}", outcome.text))
}
