//! `clj-mcp setup CLIENT`

use std::io::Write;

use anyhow::{Context, Result};

use crate::cli::say;
use crate::cli::setup::{Client, FileChange, Plan, Setup};

/// Register the server with an assistant or editor, keeping the rest of its settings
#[derive(clap::Args)]
pub struct Arguments {
    client: Client,
    /// For the project in this folder, not for the user
    #[arg(long)]
    project: bool,
    /// Install Claude Code's hooks too. With --remove, remove only them
    #[arg(long)]
    hooks: bool,
    /// Print what would be added, and where, and change nothing
    #[arg(long, conflicts_with = "remove")]
    print: bool,
    /// Take out what setup added
    #[arg(long, conflicts_with = "options")]
    remove: bool,
    /// Options for `clj-mcp stdio`, such as `:port 7888`
    #[arg(value_name = ":KEY VALUE")]
    options: Vec<String>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let project = self.project.then(std::env::current_dir).transpose().context("the working folder is gone")?;
        let setup = Setup { client: self.client, project };
        let mut plan = Plan { is_sample: self.print, ..Plan::default() };
        if self.remove {
            setup.remove(self.hooks, &mut plan)
        } else {
            setup.add(&self.options, self.hooks, &mut plan)
        }?;
        if self.print { plan.changes.iter().try_for_each(print) } else { self.apply(&setup, &plan) }
    }

    fn apply(&self, setup: &Setup, plan: &Plan) -> Result<()> {
        // All are written before any is reported, so that a closed pipe cannot leave the job half done.
        let is_private = !self.project || !self.client.has_project_settings();
        plan.changes.iter().try_for_each(|change| change.apply(is_private))?;
        for FileChange { path, text, is_new, .. } in &plan.changes {
            let verb = match (text, is_new) {
                (None, _) => "Removed",
                (Some(_), true) => "Wrote",
                (Some(_), false) => "Updated",
            };
            say(format!("{verb} {}", path.display()))?;
        }
        plan.notes.iter().try_for_each(say)?;
        let name = self.client.name();
        match (plan.changes.is_empty(), self.remove) {
            (true, true) => say(format!("Nothing to remove from {name}."))?,
            (true, false) => say(format!("Nothing to change: {} is set up.", setup.settings_file()?.display()))?,
            (false, _) => say(format!("Restart {name} for this to take effect."))?,
        }
        let names_project = |options: Vec<String>| options.iter().any(|option| option == ":project-dir");
        if !self.client.has_project_settings() && setup.registration()?.is_some_and(|now| !names_project(now.options)) {
            say(format!(
                "It has no working folder, so name one: run `{} --project` in your project.",
                setup.command()
            ))?;
        }
        Ok(())
    }
}

/// The names go to standard error, so that a client with one file prints just that file.
fn print(change: &FileChange) -> Result<()> {
    let verb = if change.is_settings { "Would add to" } else { "Would write" };
    writeln!(std::io::stderr(), "{verb} {}", change.path.display())?;
    change.text.iter().filter(|_| change.is_settings).try_for_each(|text| say(text.trim()))
}
