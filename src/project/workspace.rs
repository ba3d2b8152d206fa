//! A workspace is a project as one request sees it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Project;
use crate::base::{Env, Job, blocking};
use crate::config::Config;
use crate::fs::AllowedPath;

/// These are plain values that lead to no client or REPL. They are cheap to clone, so blocking work takes its own.
#[derive(Clone)]
pub struct Workspace {
    pub project: Arc<Project>,
    pub config: Arc<Config>,
    /// Every child process gets this environment, and none of the daemon's.
    pub env: Env,
    pub job: Job,
}

impl Workspace {
    pub fn root(&self) -> &Path {
        &self.project.root
    }

    /// Runs work that needs this workspace off the async thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        blocking(move || work(&own)).await
    }

    /// Resolves a client's path against the project, and confines it to the allowed directories. This blocks.
    pub fn path(&self, given: impl AsRef<Path>) -> Result<AllowedPath> {
        AllowedPath::resolve(given.as_ref(), self.root(), self.config.allowed_directories.as_deref())
    }
}
