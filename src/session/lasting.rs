//! Sessions, which outlast clients and daemons, and the rule for which one a client resumes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Identity, Presences};
use crate::base::wire::SessionStatus;
use crate::os::platform::ProcessId;
use crate::repl::{DEFAULT_NAME, Pool, Repl, User};
use crate::store::{Queued, SessionRow, Store, now};

const IDLE_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_IDLE_SESSIONS: usize = 64;

/// What keeps a session in use. It also tells a client that reconnects after a daemon restart from a new one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Process(ProcessId),
    HttpSession(String),
    /// Stateless HTTP clients send no id, so those of one name share a session.
    Stateless,
}

/// Where a session evaluates when a call names no REPL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selected {
    /// It takes whatever the project offers.
    #[default]
    Default,
    Repl(String),
    /// It left its REPL, and must choose another.
    Nothing,
}

pub struct Session {
    pub id: i64,
    pub project: PathBuf,
    pub user: Arc<User>,
    client: String,
    name: Option<String>,
    store: Store,
    state: Mutex<State>,
}

struct State {
    holder: Option<Holder>,
    selected: Selected,
    used_at: i64,
    leases: usize,
    /// This counts the changes of the selection under this daemon.
    generation: u64,
}

/// A client's hold on its session.
pub(super) struct Lease(pub Arc<Session>);

impl Session {
    fn of(row: SessionRow, store: &Store) -> Arc<Self> {
        let holder = row.holder.and_then(|json| serde_json::from_str(&json).ok());
        let selected = row.selected.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let label = row.name.clone().unwrap_or_else(|| format!("{}#{}", row.client, row.id));
        Arc::new(Self {
            id: row.id,
            project: row.project.into(),
            user: Arc::new(User::new(row.id, label)),
            client: row.client,
            name: row.name,
            store: store.clone(),
            state: Mutex::new(State { holder, selected, used_at: row.used_at, leases: 0, generation: 0 }),
        })
    }

    pub fn selected(&self) -> Selected {
        self.state.lock().selected.clone()
    }

    pub fn generation(&self) -> u64 {
        self.state.lock().generation
    }

    pub fn select(&self, selected: Selected) -> Queued<()> {
        self.update(|state| {
            state.generation += u64::from(state.selected != selected);
            state.selected = selected;
        })
    }

    /// A session with a name is for whoever names it.
    pub(super) fn belongs_to(&self, holder: &Holder) -> bool {
        self.name.is_some() || self.state.lock().holder.as_ref() == Some(holder)
    }

    fn update(&self, change: impl FnOnce(&mut State)) -> Queued<()> {
        let mut state = self.state.lock();
        change(&mut state);
        state.used_at = now();
        let (holder, selected) = (json!(state.holder).to_string(), json!(state.selected).to_string());
        self.store.update_session(self.id, holder, selected, state.used_at)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        drop(self.0.update(|state| state.leases -= 1));
    }
}

pub struct Sessions {
    store: Store,
    all: Mutex<BTreeMap<i64, Arc<Session>>>,
    /// This is held from the search for a session until it has its new holder.
    taking: tokio::sync::Mutex<()>,
    pub presences: Presences,
    /// This tells of a new session, which may make the idle ones too many.
    pub created: tokio::sync::Notify,
}

impl Sessions {
    pub async fn load(store: &Store) -> Result<Self> {
        let rows = store.sessions().await?;
        Ok(Self {
            store: store.clone(),
            all: Mutex::new(rows.into_iter().map(|row| (row.id, Session::of(row, store))).collect()),
            taking: Default::default(),
            presences: Presences::default(),
            created: Default::default(),
        })
    }

    /// Gives the session that the client names or already holds; else its latest idle one; else a new one.
    pub(super) async fn take(&self, project: &Path, client: &Identity, pool: &Pool) -> Result<Lease> {
        let _taking = self.taking.lock().await;
        let session = match self.resumable(project, client) {
            Some(session) => session,
            None => {
                let name = client.options.session_name().map(String::from);
                let row = self.store.add_session(project.to_string_lossy().into(), client.name.clone(), name).await?;
                self.created.notify_one();
                self.all.lock().entry(row.id).or_insert(Session::of(row, &self.store)).clone()
            }
        };
        let saving = session.update(|state| {
            let is_newcomer = state.holder.replace(client.holder.clone()).as_ref() != Some(&client.holder);
            if is_newcomer {
                let is_inherited = match &state.selected {
                    // A new client's own `:port` outranks its predecessor's choice.
                    _ if client.options.get("port").is_some() => false,
                    // An attached server may be staging or production, so only a client that names the session gets it.
                    Selected::Repl(name) => {
                        session.name.is_some() || pool.get(project, name).is_some_and(|it| it.is_managed())
                    }
                    Selected::Default | Selected::Nothing => false,
                };
                if !is_inherited {
                    state.selected = Selected::Default;
                }
                let is_unusual =
                    |name| name != DEFAULT_NAME || pool.get(project, name).is_some_and(|it| !it.is_managed());
                let needs_naming = matches!(&state.selected, Selected::Repl(name) if is_unusual(name));
                session.user.has_inherited_repl.store(needs_naming, Ordering::Relaxed);
            }
            state.leases += 1;
        });
        let lease = Lease(session);
        // Only a daemon restart would miss the row, so a full disk turns no client away.
        let _ = saving.await;
        Ok(lease)
    }

    fn resumable(&self, project: &Path, client: &Identity) -> Option<Arc<Session>> {
        let (all, name) = (self.all.lock(), client.options.session_name());
        let is_of_client = |session: &Session| name.is_some() || session.client == client.name;
        let candidates =
            all.values().filter(|it| it.project == project && it.name.as_deref() == name && is_of_client(it));
        let own = candidates.clone().find(|session| session.belongs_to(&client.holder));
        let idle = candidates.filter(|session| !self.is_in_use(session));
        own.or_else(|| idle.max_by_key(|session| session.state.lock().used_at)).cloned()
    }

    pub fn is_in_use(&self, session: &Session) -> bool {
        let state = session.state.lock();
        match &state.holder {
            _ if session.name.is_some() => state.leases > 0,
            Some(Holder::Process(process)) => process.is_alive(),
            Some(Holder::HttpSession(id)) => self.presences.has(id),
            Some(Holder::Stateless) | None => state.leases > 0,
        }
    }

    pub fn have_selected(&self, repl: &Repl) -> bool {
        self.all.lock().values().any(|session| has_selected(session, repl))
    }

    /// The sessions that have selected a REPL, or have evaluated in it.
    pub fn users_of(&self, repl: &Repl) -> Vec<Arc<Session>> {
        let evaluators = repl.sessions.users();
        self.all.lock().values().filter(|it| evaluators.contains(&it.id) || has_selected(it, repl)).cloned().collect()
    }

    /// Takes out the idle sessions that are too old or too many, and gives their ids. Their rows stay.
    pub fn expire(&self) -> Vec<i64> {
        let mut all = self.all.lock();
        let idle = all.values().filter(|session| !self.is_in_use(session) && session.state.lock().leases == 0);
        let mut idle: Vec<(i64, i64)> = idle.map(|session| (session.state.lock().used_at, session.id)).collect();
        idle.sort_unstable_by(|left, right| right.cmp(left));
        let cutoff = now() - IDLE_LIFETIME.as_millis() as i64;
        let kept = idle.iter().take(MAX_IDLE_SESSIONS).take_while(|(used_at, _)| *used_at > cutoff).count();
        idle[kept..].iter().filter_map(|(_, id)| all.remove(id)).map(|session| session.id).collect()
    }

    pub fn statuses(&self) -> Vec<SessionStatus> {
        let status = |session: &Arc<Session>| SessionStatus {
            name: session.user.label.clone(),
            project: session.project.clone(),
            connected: self.is_in_use(session),
        };
        self.all.lock().values().map(status).collect()
    }
}

fn has_selected(session: &Session, repl: &Repl) -> bool {
    session.project == repl.project && matches!(session.selected(), Selected::Repl(name) if name == repl.name)
}
