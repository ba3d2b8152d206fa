//! `clj-mcp trust`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::remote::SessionFlags;
use super::say;
use crate::base::Env;
use crate::base::wire::{Command, TrustAction};

/// Let a project's config run commands, loosen guards and speak to the model, as it now stands
#[derive(clap::Args)]
pub struct Arguments {
    /// The project [default: that of the working folder]
    dir: Option<PathBuf>,
    /// Show what needs approval, and approve nothing
    #[arg(long, conflicts_with_all = ["revoke", "yes"])]
    show: bool,
    /// Withdraw every approval
    #[arg(long)]
    revoke: bool,
    /// Do not ask, even on a terminal
    #[arg(short, long)]
    yes: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let flags = SessionFlags { project: self.dir, session: "cli".into() };
        let ask_daemon = |action| flags.run(&[], Command::Trust(action))?.into_text();
        if self.revoke {
            ask_daemon(TrustAction::Revoke)?;
            return say("Nothing in this project's config is approved now. REPLs that it started keep running.");
        }
        let shown = ask_daemon(TrustAction::Show)?;
        let is_empty = shown.is_empty();
        say(if is_empty { "Nothing in this project's config needs approval." } else { shown.trim_end() })?;
        if self.show {
            return Ok(());
        }
        // A model that reads of this command would run it to get on with its task.
        let (needs_answer, can_ask) = (Env::of_process().is_assistants(), std::io::stdin().is_terminal());
        ensure!(
            is_empty || can_ask || !needs_answer,
            "nothing was approved, since this is an assistant's shell. Ask the user to run this in their own terminal"
        );
        if !is_empty && can_ask && (needs_answer || !self.yes) {
            write!(std::io::stderr(), "Approve? [y/N] ")?;
            let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was approved");
        }
        ask_daemon(TrustAction::Approve { shown })?;
        if !is_empty {
            say("Approved. A change to any of these needs approval again.")?;
        }
        Ok(())
    }
}
