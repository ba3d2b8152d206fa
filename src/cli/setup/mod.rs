//! Registering the server with a client, by editing the client's own settings.
//!
//! Every change is worked out before any is written, so a file that cannot be parsed leaves all files as they were.
//! Clients get the stdio shim, so no token is ever written.

mod claude;
mod client;
mod json;
mod pi;
mod plan;
mod server;
mod toml;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
pub use client::Client;
use plan::{FileChange, Plan};
use server::{Server, ServerEntry};

use super::say;

/// Our entry has this name in a client's list of servers.
const NAME: &str = "clj-mcp";

/// Register the server with an assistant or editor, keeping the rest of its settings
#[derive(clap::Args)]
pub struct Arguments {
    client: Client,
    /// For the project in this folder, not for the user
    #[arg(long)]
    project: bool,
    /// Add Claude Code's hooks to an earlier set-up. With --remove, remove only them
    #[arg(long)]
    hooks: bool,
    /// Leave Claude Code's hooks out of a first set-up
    #[arg(long, conflicts_with_all = ["hooks", "remove"])]
    no_hooks: bool,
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
        let is_claude = self.client == Client::Claude;
        ensure!(is_claude || !(self.hooks || self.no_hooks), "hooks are for `claude` only");
        let project = self.project.then(std::env::current_dir).transpose().context("the working folder is gone")?;
        let setup = Setup { client: self.client, project };
        let mut plan = Plan { is_sample: self.print, ..Plan::default() };
        match (self.remove, self.hooks) {
            (true, true) => setup.remove_hooks(&mut plan)?,
            (true, false) => setup.remove(&mut plan)?,
            (false, _) => {
                let has_hooks = is_claude && self.takes_hooks(&setup, &mut plan)?;
                setup.add(&self.options, has_hooks, &mut plan)?;
            }
        }
        if self.print { plan.changes.iter().try_for_each(print) } else { self.apply(&setup, &plan) }
    }

    fn takes_hooks(&self, setup: &Setup, plan: &mut Plan) -> Result<bool> {
        if self.hooks || self.no_hooks {
            return Ok(self.hooks);
        }
        // Whoever has set up before and has no hooks may have taken them out.
        let is_first = setup.entry()?.is_none();
        if !is_first && matches!(setup.hook_program(), Ok(None)) {
            plan.notes.push("With --hooks, Claude Code would be told what each of its own edits broke.".into());
        }
        // Standard output is to stay one file's text.
        if is_first && self.print {
            writeln!(std::io::stderr(), "Would add the hooks, which --hooks prints")?;
        }
        Ok(is_first && !self.print)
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
        let (name, command) = (self.client.name(), setup.command());
        match (plan.changes.is_empty(), self.remove) {
            (true, true) => say(format!("Nothing to remove from {name}."))?,
            (true, false) => say(format!("Nothing to change: {} is set up.", setup.settings_file()?.display()))?,
            (false, _) => say(format!("Restart {name} for this to take effect."))?,
        }
        let lacks_project = |entry: ServerEntry| !entry.args.iter().any(|word| word == ":project-dir");
        if !self.client.has_project_settings() && setup.entry()?.is_some_and(lacks_project) {
            say(format!("It has no working folder, so name one: run `{command} --project` in your project."))?;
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

/// One client, for the user or for one project.
pub struct Setup {
    pub client: Client,
    pub project: Option<PathBuf>,
}

impl Setup {
    /// `options` are the shim's, beyond those that suit the client.
    fn add(&self, options: &[String], hooks: bool, plan: &mut Plan) -> Result<()> {
        let file = self.settings_file()?;
        if self.client == Client::Pi {
            ensure!(options.is_empty(), "pi takes its options as flags, such as `pi --clojure-port 7888`");
            return pi::add(&file, plan);
        }
        let server = Server::new(self, options)?;
        plan.edit(&file, |text| match self.client {
            Client::Codex => toml::add(text, &server),
            client => json::add(text, client.servers_key(), &server),
        })?;
        if self.client == Client::Claude {
            self.put_skill(Some(pi::SKILL), plan)?;
        }
        if hooks { self.add_hooks(&server.program, plan) } else { Ok(()) }
    }

    fn remove(&self, plan: &mut Plan) -> Result<()> {
        if self.client == Client::Claude {
            self.remove_hooks(plan)?;
            self.put_skill(None, plan)?;
        }
        let file = self.settings_file()?;
        match self.client {
            Client::Pi => pi::remove(&file, self.project.is_none(), plan),
            Client::Codex => plan.edit(&file, toml::remove),
            client => plan.edit(&file, |text| json::remove(text, client.servers_key())),
        }
    }

    /// Gives what the client's settings now say of us.
    pub fn entry(&self) -> Result<Option<ServerEntry>> {
        let file = self.settings_file()?;
        match self.client {
            Client::Pi => pi::entry(&file),
            Client::Codex => plan::inspect(&file, toml::entry),
            client => plan::inspect(&file, |text| json::entry(text, client.servers_key())),
        }
    }

    /// Says whether the skill or package that we wrote differs from this version's, so that it would be written again.
    pub fn is_stale(&self) -> Result<bool> {
        let mut plan = Plan::default();
        match self.client {
            Client::Claude => self.put_skill(Some(pi::SKILL), &mut plan)?,
            Client::Pi => pi::put_files(&mut plan)?,
            _ => {}
        }
        // The user may do without the skill.
        Ok(plan.changes.iter().any(|change| !change.is_new || self.client == Client::Pi))
    }

    /// Gives the command that makes this registration.
    pub fn command(&self) -> String {
        format!("clj-mcp setup {}{}", self.client.name(), if self.project.is_some() { " --project" } else { "" })
    }
}
