//! `clj-mcp daemon start|stop|restart`

use anyhow::Result;

use super::say;
use crate::base::text;
use crate::base::wire::Command;
use crate::cli::client;
use crate::os::home::Home;

/// Start, stop or restart the daemon. Managed REPLs live through all three
#[derive(clap::Subcommand)]
pub enum Action {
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

impl Action {
    pub fn run(self) -> Result<()> {
        let home = Home::find()?;
        match self {
            Self::Start => start(&home),
            Self::Stop { all } => stop(&home, all),
            Self::Restart => stop(&home, false).and_then(|()| start(&home)),
        }
    }
}

fn start(home: &Home) -> Result<()> {
    say(format!("The daemon is running, with pid {}.", client::connect_or_start(home)?.greeting.pid))
}

fn stop(home: &Home, with_repls: bool) -> Result<()> {
    // Only a daemon knows how to end the REPLs that an earlier one left.
    let has_repls_to_end = with_repls && home.repls().read_dir().is_ok_and(|mut repls| repls.next().is_some());
    if !has_repls_to_end && !client::is_running(home) {
        return say("The daemon is not running.");
    }
    if with_repls {
        let ended = client::connect_or_start(home)?.ask(Command::StopRepls)?;
        client::stop(home)?;
        return say(format!("The daemon has stopped. {ended}"));
    }
    let status = client::connect(home).ok().flatten().and_then(|connection| connection.status().ok());
    client::stop(home)?;
    let repls = status.unwrap_or_default().repls;
    match repls.iter().filter(|repl| repl.ownership == "managed" && repl.pid.is_some()).count() {
        0 => say("The daemon has stopped."),
        left => say(format!(
            "The daemon has stopped, and left {} running. `clj-mcp daemon stop --all` ends those too.",
            text::count(left, "managed REPL")
        )),
    }
}
