//! One client's place in a project.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Holder, Session, Sessions, project_root};
use crate::base::Env;
use crate::config::{self, Config, Options};
use crate::edit::Reads;
use crate::os::home::Home;
use crate::project::{Project, Projects};
use crate::repl::Pool;
use crate::store::Store;

/// What all sessions share.
pub struct Shared {
    pub home: Home,
    pub store: Store,
    pub pool: Pool,
    pub projects: Projects,
    pub sessions: Sessions,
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

pub struct Client {
    pub shared: Arc<Shared>,
    pub project: Arc<Project>,
    pub identity: Identity,
    /// False when the client named no project, and an empty folder stands in.
    pub has_project: bool,
    /// What each agent remembers of its calls in this session, as JSON.
    pub agent_memories: dashmap::DashMap<String, String>,
    pub(super) reads: Arc<Reads>,
    config: config::Source,
    /// Under `:not-cwd`, the session in the project of the REPL.
    pub(super) followed: watch::Sender<Option<Arc<Client>>>,
    seat: Mutex<Option<Arc<Session>>>,
}

impl Client {
    pub fn open(shared: &Arc<Shared>, client: Identity) -> Result<Arc<Self>> {
        let dir = project_root::stated(&client)?;
        Self::open_in(shared, client, dir)
    }

    pub(super) fn open_in(shared: &Arc<Shared>, client: Identity, dir: Option<PathBuf>) -> Result<Arc<Self>> {
        let has_project = dir.is_some();
        let project = shared.projects.open(&dir.unwrap_or_else(|| shared.home.no_project()))?;
        let working_folder = client.dir.as_ref().unwrap_or(&project.root);
        let config = config::Source::new(&client.options, &client.env, &project.root, working_folder, &shared.trust)?;
        Ok(Arc::new(Self {
            shared: shared.clone(),
            project,
            identity: client,
            has_project,
            agent_memories: Default::default(),
            reads: Arc::default(),
            config,
            followed: watch::Sender::default(),
            seat: Mutex::default(),
        }))
    }

    pub fn config(&self) -> Result<Arc<Config>> {
        self.config.current()
    }

    pub fn config_source(&self) -> &config::Source {
        &self.config
    }

    /// Taken on first use, so that a client that only lists tools stores nothing.
    pub fn session(&self) -> Result<Arc<Session>> {
        let mut seat = self.seat.lock();
        match &*seat {
            Some(seat) => Ok(seat.clone()),
            None => Ok(seat.insert(self.shared.sessions.take(&self.project.root, &self.identity)?).clone()),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(seat) = self.seat.get_mut() {
            seat.leave();
        }
        if let Holder::HttpSession(id) = &self.identity.holder
            && !self.is_followed_to()
        {
            self.shared.sessions.present_http_sessions.remove(id);
        }
    }
}
