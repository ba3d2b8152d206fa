//! One request that is being served.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::activity::Effects;
use super::{Client, Session, repl_choice};
use crate::base::{Env, Job, blocking};
use crate::config::Config;
use crate::edit::journal::Journal;
use crate::edit::{Changes, Reads, Seen};
use crate::fs::{AllowedPath, Document};
use crate::os::FileId;
use crate::project::classpath::{self, Classpath};
use crate::project::{View, Workspace};
use crate::repl::Pool;
use crate::syntax::Position;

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
    pub effects: Arc<Effects>,
}

impl Call {
    /// This blocks, since it checks the project's folder and the config files.
    pub fn new(client: Arc<Client>) -> Result<Self> {
        if let Ok(folder) = FileId::of_folder(&client.project.root) {
            client.shared.pool.note_folder(&client.project.root, folder);
        }
        Ok(Self {
            config: client.config()?,
            job: Job::default(),
            abandoned: CancellationToken::new(),
            reads: client.reads.clone(),
            changes: None,
            effects: Arc::default(),
            client,
        })
    }

    pub async fn begin(client: Arc<Client>) -> Result<Self> {
        blocking(|| Self::new(client)).await
    }

    /// Runs work that needs this call off the async thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        blocking(move || work(&own)).await
    }

    pub async fn session(&self) -> Result<Arc<Session>> {
        self.client.session().await
    }

    /// The session's record of changes. `label` says what the coming change is, as in "the edit of a.clj".
    pub async fn journal(&self, label: String) -> Result<Journal> {
        crate::edit::journal::await_recovery(self.root()).await?;
        let journal = Journal::of_session(&self.client.shared.home.journals(), self.session().await?.id, label);
        Ok(journal.with_receipt(self.effects.change.clone()))
    }

    pub fn root(&self) -> &Path {
        &self.client.project.root
    }

    pub fn env(&self) -> &Env {
        &self.client.identity.env
    }

    pub fn pool(&self) -> &Arc<Pool> {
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

    /// Resolves the path of a file to be created, whose name is meant as it is spelt. This blocks.
    pub fn path_as_spelt(&self, given: impl AsRef<Path>) -> Result<AllowedPath> {
        AllowedPath::resolve_as_spelt(given.as_ref(), self.root(), self.config.allowed_directories.as_deref())
    }

    /// Records that the reply shows these bytes of a file's `text`, so that they may be edited. This blocks.
    pub fn record_shown(&self, path: &Path, text: &str, shown: Range<usize>) {
        let Ok(path) = self.path(path) else { return };
        let _lock = crate::edit::lock([&*path]);
        if let Some(document) = Document::read(&path).ok().filter(|document| document.text() == text) {
            let [first, last] =
                [shown.start, shown.end.saturating_sub(1)].map(|offset| Position::of(text, offset).line);
            self.reads.record(&path, document.bytes(), Seen::Quoted(first - 1..last));
        }
    }

    /// The classpath of the session's REPL if one is live, else what the build tool resolves.
    pub async fn classpath(&self) -> Result<Arc<Classpath>> {
        if let Some(live) = repl_choice::current(self).await
            && let Some(classpath) = crate::live::classpath(&live.runtime, self.root()).await
        {
            return Ok(classpath);
        }
        classpath::of_build_tool(&self.workspace()).await
    }

    /// Runs blocking work on the project as it is now. Libraries come from its build files, and from a REPL that is ready.
    pub async fn with_view<T: Send + 'static>(
        &self,
        work: impl FnOnce(View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(move |call| work(call.view())).await
    }

    /// This is the view of [`Self::with_view`], for work that is off the async thread already. It blocks.
    pub fn view(&self) -> View {
        View::new(&self.workspace(), self.client.project.index(), self.live_classpath())
    }

    /// The classpath of one of the project's REPLs that is ready, or none.
    pub fn live_classpath(&self) -> Vec<std::path::PathBuf> {
        let repls = self.pool().of_project(self.root());
        repls.iter().find_map(|repl| repl.runtime()?.classpath.get().cloned()).unwrap_or_default()
    }

    /// Whether the reply will reach nobody.
    pub fn is_unattended(&self) -> bool {
        self.job.cancel.is_cancelled() || self.abandoned.is_cancelled()
    }
}
