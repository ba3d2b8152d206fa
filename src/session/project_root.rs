//! Which project a client works in.
//!
//! Under `:not-cwd` that is wherever the REPL on its port runs, which can change from one call to the next.
//! The session that the client opened then has no project, and only leads to the one that does.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::watch;

use super::{Client, Identity};
use crate::config::ReplConfig;

/// The project, as far as the client itself tells.
pub(super) fn stated(client: &Identity) -> Result<Option<PathBuf>> {
    Ok(match (client.options.project_dir(), &client.dir) {
        (Some(named), _) if Path::new(named).starts_with("~") => {
            Some(client.env.home()?.join(format!(".{}", &named[1..])))
        }
        (Some(named), Some(dir)) => Some(dir.join(named)),
        (Some(named), None) => {
            ensure!(Path::new(named).is_absolute(), "the project must be an absolute path, not `{named}`");
            Some(named.into())
        }
        (None, _) if client.options.ignores_working_folder() => None,
        (None, dir) => dir.clone().filter(|dir| can_be_project(dir)),
    })
}

/// Desktop programs start their servers in `/`, which must not open every file to them.
fn can_be_project(dir: &Path) -> bool {
    dir.parent().is_some()
}

impl Client {
    /// The session that serves the client now. It waits at most `patience` for a REPL to say where it runs.
    pub async fn follow(self: &Arc<Self>, patience: Duration) -> Result<Arc<Self>> {
        if !self.follows_repl() {
            return Ok(self.clone());
        }
        let (last, config) = (self.latest(), self.config()?);
        let found = tokio::time::timeout(patience, last.folder_of_repl(&config.repl)).await;
        // While no REPL answers, the client stays where it was.
        let dir = match found {
            Ok(None) if !last.has_project => config.repl.fallback_dir.clone().filter(|_| config.repl.fallback),
            found => found.ok().flatten(),
        };
        if let Some(dir) = dir.filter(|dir| *dir != self.latest().project.root) {
            self.followed.send_replace(Some(Self::open_in(&self.shared, self.identity.clone(), Some(dir))?));
        }
        Ok(self.latest())
    }

    fn follows_repl(&self) -> bool {
        self.identity.options.ignores_working_folder() && self.identity.options.project_dir().is_none()
    }

    /// Whether another session leads to this one, and so may outlive it.
    pub(super) fn is_followed_to(&self) -> bool {
        self.has_project && self.follows_repl()
    }

    /// As [`Self::follow`] last found it.
    pub fn latest(self: &Arc<Self>) -> Arc<Self> {
        self.followed.borrow().clone().unwrap_or_else(|| self.clone())
    }

    /// Fires when [`Self::latest`] becomes another.
    pub fn moves(&self) -> watch::Receiver<Option<Arc<Self>>> {
        self.followed.subscribe()
    }

    async fn folder_of_repl(&self, config: &ReplConfig) -> Option<PathBuf> {
        let (host, root) = (config.host.as_deref().unwrap_or("localhost"), &self.project.root);
        let (repl, runtime) = crate::session::repl_choice::reach(&self.shared, root, host, config.port?).await.ok()?;
        if repl.folder().is_some() {
            return Some(root.clone()).filter(|_| self.has_project);
        }
        // A REPL in a container may name a folder that is not here.
        let dir = runtime.facts.cwd.as_ref()?.canonicalize().ok().filter(|dir| dir.is_dir() && can_be_project(dir))?;
        if dir != *root {
            // This only lets go of it: it is attached again under its own project.
            let shared = self.shared.clone();
            tokio::spawn(async move { shared.pool.stop(&repl).await });
        }
        Some(dir)
    }
}
