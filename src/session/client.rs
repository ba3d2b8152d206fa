//! One client's place in a project.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::lasting::Lease;
use super::{CommandReads, Holder, Session, Sessions};
use crate::base::{Env, blocking};
use crate::config::{self, Config, Options};
use crate::edit::Reads;
use crate::live::testing::Testers;
use crate::os::home::Home;
use crate::project::root::root_of;
use crate::project::{Project, Projects};
use crate::repl::Pool;
use crate::store::Store;

/// What all clients share.
pub struct Shared {
    pub home: Home,
    pub store: Store,
    pub pool: Arc<Pool>,
    pub testers: Arc<Testers>,
    pub projects: Projects,
    pub sessions: Sessions,
    pub activity: super::activity::Activity,
    pub command_reads: CommandReads,
    pub trust: config::Trust,
    /// Tells of each call that ends.
    pub worked: tokio::sync::Notify,
}

/// Who is asking.
#[derive(Clone)]
pub struct Identity {
    pub name: String,
    pub options: Options,
    pub env: Env,
    /// Where it works, as far as its transport or its roots tell.
    pub dir: Option<PathBuf>,
    pub holder: Holder,
}

impl Identity {
    /// The project, as far as the client itself tells. This blocks.
    fn stated_project(&self) -> Result<Option<PathBuf>> {
        Ok(match (self.options.project_dir(), &self.dir) {
            (Some(named), _) if Path::new(named).starts_with("~") => {
                Some(self.env.home()?.join(format!(".{}", &named[1..])))
            }
            (Some(named), Some(dir)) => Some(dir.join(named)),
            (Some(named), None) => {
                ensure!(Path::new(named).is_absolute(), "the project must be an absolute path, not `{named}`");
                Some(named.into())
            }
            (None, _) if self.options.ignores_working_folder() => None,
            (None, Some(dir)) => root_of(dir, &self.env.home()?),
            (None, None) => None,
        })
    }
}

pub struct Client {
    pub shared: Arc<Shared>,
    pub project: Arc<Project>,
    pub identity: Identity,
    /// This is false when the client named no project, and an empty folder stands in.
    pub has_project: bool,
    /// What each agent remembers of this client's calls, as JSON.
    pub agent_memories: Mutex<HashMap<String, String>>,
    /// What it was last told of each ClojureScript build and its runtime.
    pub told_of_builds: Mutex<HashMap<String, String>>,
    pub(super) reads: Arc<Reads>,
    remarks: Mutex<HashSet<String>>,
    config: config::Source,
    lease: tokio::sync::Mutex<Option<Lease>>,
}

impl Client {
    pub async fn open(shared: &Arc<Shared>, identity: Identity) -> Result<Arc<Self>> {
        let stating = identity.clone();
        let dir = blocking(move || stating.stated_project()).await?;
        Self::open_in(shared.clone(), identity, dir).await
    }

    pub(super) async fn open_in(shared: Arc<Shared>, identity: Identity, dir: Option<PathBuf>) -> Result<Arc<Self>> {
        blocking(move || {
            let has_project = dir.is_some();
            let project = shared.projects.open(&dir.unwrap_or_else(|| shared.home.no_project()))?;
            let (root, Identity { options, env, dir, .. }) = (&project.root, &identity);
            Ok(Arc::new(Self {
                config: config::Source::new(options, env, root, dir.as_ref().unwrap_or(root), &shared.trust)?,
                reads: shared.command_reads.for_client(root, &identity),
                shared,
                project,
                identity,
                has_project,
                agent_memories: Mutex::default(),
                told_of_builds: Mutex::default(),
                remarks: Mutex::default(),
                lease: Default::default(),
            }))
        })
        .await
    }

    /// This blocks, since it checks the config files.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.config.current()
    }

    /// Says whether a remark is new to this client, which from now on it is not.
    pub fn is_news(&self, remark: &str) -> bool {
        self.remarks.lock().insert(remark.into())
    }

    /// The name by which others know its session, or its own while it has none. This takes no session.
    pub fn label(&self) -> String {
        let held = self.lease.try_lock().ok().and_then(|lease| Some(lease.as_ref()?.0.user.label.clone()));
        held.unwrap_or_else(|| self.identity.options.session_name().unwrap_or(&self.identity.name).into())
    }

    pub fn config_source(&self) -> &config::Source {
        &self.config
    }

    /// The session is taken on first use, so that a client that only lists tools stores nothing.
    /// A client that seemed gone may find its session with a successor, and then takes another.
    pub async fn session(&self) -> Result<Arc<Session>> {
        let mut lease = self.lease.lock().await;
        if let Some(Lease(session)) = lease.as_ref().filter(|lease| lease.0.belongs_to(&self.identity.holder)) {
            return Ok(session.clone());
        }
        Ok(lease
            .insert(self.shared.sessions.take(&self.project.root, &self.identity, &self.shared.pool).await?)
            .0
            .clone())
    }
}
