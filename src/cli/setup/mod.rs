//! Registering the server with a client, by editing the client's own settings.
//!
//! Every change is worked out before any is written, so a file that cannot be parsed leaves all files as they were.
//! Clients get the stdio shim, so no token is ever written.

mod claude;
mod client;
pub mod command;
mod json;
mod pi;
mod plan;
mod server;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
pub use claude::hook_program;
pub use client::Client;
pub use plan::{FileChange, Plan};
use server::Server;

/// Our entry has this name in a client's list of servers.
const NAME: &str = "clj-mcp";

/// One client, for the user or for one project.
pub struct Setup {
    pub client: Client,
    pub project: Option<PathBuf>,
}

/// What a client's settings now say of us.
pub struct Registration {
    /// The settings may name no program, as for HTTP.
    pub program: Option<String>,
    pub options: Vec<String>,
    /// This is set if the skill or package that we wrote differs from this version's.
    pub is_stale: bool,
}

impl Setup {
    /// `options` are the shim's, beyond those that suit the client.
    pub fn add(&self, options: &[String], hooks: bool, plan: &mut Plan) -> Result<()> {
        ensure!(!hooks || self.client == Client::Claude, "--hooks is for `claude` only");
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
            claude::add_skill(self.project(), plan)?;
        }
        if hooks { claude::add_hooks(self.project(), &server.program, plan) } else { Ok(()) }
    }

    /// With `only_hooks`, the server stays.
    pub fn remove(&self, only_hooks: bool, plan: &mut Plan) -> Result<()> {
        ensure!(!only_hooks || self.client == Client::Claude, "--hooks is for `claude` only");
        if self.client == Client::Claude {
            claude::remove_hooks(self.project(), plan)?;
            if only_hooks {
                return Ok(());
            }
            claude::remove_skill(self.project(), plan)?;
        }
        let file = self.settings_file()?;
        match self.client {
            Client::Pi => pi::remove(&file, self.project.is_none(), plan),
            Client::Codex => plan.edit(&file, toml::remove),
            client => plan.edit(&file, |text| json::remove(text, client.servers_key())),
        }
    }

    pub fn registration(&self) -> Result<Option<Registration>> {
        let file = self.settings_file()?;
        let entry = match self.client {
            Client::Pi => return pi::registration(&file),
            Client::Codex => plan::inspect(&file, toml::entry)?,
            client => plan::inspect(&file, |text| json::entry(text, client.servers_key()))?,
        };
        let Some(entry) = entry else { return Ok(None) };
        let is_stale = self.client == Client::Claude && claude::is_skill_stale(self.project())?;
        Ok(Some(Registration { program: entry.command, options: entry.args.into_iter().skip(1).collect(), is_stale }))
    }

    pub fn settings_file(&self) -> Result<PathBuf> {
        self.client.settings_file(self.project())
    }

    /// Gives the command that makes this registration.
    pub fn command(&self) -> String {
        format!("clj-mcp setup {}{}", self.client.name(), if self.project.is_some() { " --project" } else { "" })
    }

    fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }
}
