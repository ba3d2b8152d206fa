//! One request that is being served.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::Client;
use crate::base::{Env, Job};
use crate::config::Config;
use crate::edit::{Changes, Reads};
use crate::fs::AllowedPath;
use crate::project::Workspace;
use crate::project::classpath::Classpath;
use crate::repl::Pool;

/// A call is cheap to clone, so that blocking work can take its own.
#[derive(Clone)]
pub struct Call {
    pub client: Arc<Client>,
    /// The config as it stood when the call began.
    pub config: Arc<Config>,
    pub job: Job,
    /// This fires when the client has gone. Its work goes on, so that the next client can fetch the result.
    pub abandoned: CancellationToken,
    /// The write guard goes by these. They are the client's, unless an agent brings its own.
    pub reads: Arc<Reads>,
    /// A caller that wants to know which files were written sets this.
    pub changes: Option<Arc<Changes>>,
}

impl Call {
    /// This blocks, since it checks the config files.
    pub fn new(client: Arc<Client>) -> Result<Self> {
        Ok(Self {
            config: client.config()?,
            job: Job::default(),
            abandoned: CancellationToken::new(),
            reads: client.reads.clone(),
            changes: None,
            client,
        })
    }

    pub fn root(&self) -> &Path {
        &self.client.project.root
    }

    pub fn env(&self) -> &Env {
        &self.client.identity.env
    }

    pub fn pool(&self) -> &Pool {
        &self.client.shared.pool
    }

    /// What the layers that know no client need of this call.
    pub fn workspace(&self) -> Workspace {
        Workspace {
            project: self.client.project.clone(),
            config: self.config.clone(),
            env: self.env().clone(),
            job: self.job.clone(),
        }
    }

    /// Resolves a client's path against the project, and confines it to the allowed directories. This blocks.
    pub fn path(&self, given: impl AsRef<Path>) -> Result<AllowedPath> {
        self.workspace().path(given)
    }

    /// The classpath of the session's REPL if one is live, else what the build tool resolves.
    pub async fn classpath(&self) -> Result<Arc<Classpath>> {
        crate::live::classpath::classpath(self).await
    }

    /// Whether the reply will reach nobody.
    pub fn is_unattended(&self) -> bool {
        self.job.cancel.is_cancelled() || self.abandoned.is_cancelled()
    }
}
