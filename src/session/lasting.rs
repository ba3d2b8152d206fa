//! The lasting part of a session, and the rule for which one a client resumes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use dashmap::DashSet;
use parking_lot::Mutex;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Identity;
use crate::base::wire::SessionStatus;
use crate::os::platform::ProcessId;
use crate::store::{Store, now};

const IDLE_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_IDLE_SEATS: usize = 64;

/// What keeps a seat in use. It also tells a client that reconnects after a daemon restart from a new one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Process(ProcessId),
    HttpSession(String),
    /// Stateless HTTP clients cannot be told apart, so those of one name share a seat.
    Stateless,
}

/// Where a seat evaluates when a call names no REPL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selected {
    /// Whatever the project offers.
    #[default]
    Default,
    Repl(String),
    /// It left its REPL, and must choose another.
    Nothing,
}

pub struct Session {
    pub id: i64,
    pub project: PathBuf,
    client: String,
    name: Option<String>,
    store: Store,
    state: Mutex<State>,
}

struct State {
    holder: Option<Holder>,
    selected: Selected,
    used_at: i64,
    sessions: usize,
    /// How often the selection has changed under this daemon.
    generation: u64,
}

impl Session {
    /// How other sessions and people know it.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("{}#{}", self.client, self.id))
    }

    pub fn selected(&self) -> Selected {
        self.state.lock().selected.clone()
    }

    pub fn generation(&self) -> u64 {
        self.state.lock().generation
    }

    pub fn select(&self, selected: Selected) -> Result<()> {
        let mut state = self.state.lock();
        state.generation += u64::from(state.selected != selected);
        state.selected = selected;
        self.save(&mut state)
    }

    pub(super) fn leave(&self) {
        let mut state = self.state.lock();
        state.sessions -= 1;
        if let Err(error) = self.save(&mut state) {
            tracing::warn!("{error:#}");
        }
    }

    fn save(&self, state: &mut State) -> Result<()> {
        state.used_at = now();
        let row = params![self.id, json!(state.holder).to_string(), json!(state.selected).to_string(), state.used_at];
        let update = "UPDATE seats SET holder = ?2, selected = ?3, used_at = ?4 WHERE id = ?1";
        self.store.with(|db| db.prepare_cached(update)?.execute(row).map(drop))
    }
}

pub struct Sessions {
    store: Store,
    all: Mutex<BTreeMap<i64, Arc<Session>>>,
    /// The HTTP sessions whose clients are known to be there.
    pub present_http_sessions: DashSet<String>,
    /// Tells of a new seat, which may make the idle ones too many.
    pub grown: tokio::sync::Notify,
}

impl Sessions {
    pub fn load(store: &Store) -> Result<Self> {
        let all = store.with(|db| {
            let mut rows = db.prepare("SELECT id, project, client, name, holder, selected, used_at FROM seats")?;
            let seats = rows.query_map([], |row| {
                let stored = |column| row.get::<_, Option<String>>(column).map(Option::unwrap_or_default);
                let holder = serde_json::from_str(&stored(4)?).unwrap_or_default();
                let selected = serde_json::from_str(&stored(5)?).unwrap_or_default();
                let state = Mutex::new(State { holder, selected, used_at: row.get(6)?, sessions: 0, generation: 0 });
                let (id, project, client, name) = (row.get(0)?, stored(1)?.into(), row.get(2)?, row.get(3)?);
                Ok((id, Arc::new(Session { id, project, client, name, store: store.clone(), state })))
            })?;
            seats.collect()
        })?;
        Ok(Self {
            store: store.clone(),
            all: Mutex::new(all),
            present_http_sessions: DashSet::new(),
            grown: Default::default(),
        })
    }

    /// The seat that the client names or already holds; else its latest idle one; else a new one.
    pub(super) fn take(&self, project: &Path, client: &Identity) -> Result<Arc<Session>> {
        let name = client.options.session_name();
        let mut all = self.all.lock();
        let candidates = all.values().filter(|seat| {
            seat.project == project && seat.name.as_deref() == name && (name.is_some() || seat.client == client.name)
        });
        let is_own = |seat: &&Arc<Session>| name.is_some() || seat.state.lock().holder.as_ref() == Some(&client.holder);
        let idle = candidates.clone().filter(|seat| !self.is_in_use(seat));
        let found = candidates.clone().find(is_own).or_else(|| idle.max_by_key(|seat| seat.state.lock().used_at));
        let seat = match found.cloned() {
            Some(seat) => seat,
            None => self.create(project, &client.name, name)?,
        };
        all.insert(seat.id, seat.clone());
        let mut state = seat.state.lock();
        let is_newcomer = state.holder.replace(client.holder.clone()).as_ref() != Some(&client.holder);
        // A new client's own `:port` outranks its predecessor's choice.
        if is_newcomer && (state.selected == Selected::Nothing || client.options.get("port").is_some()) {
            state.selected = Selected::Default;
        }
        // Only a daemon restart would miss the row, so a full disk turns no client away.
        let _ = seat.save(&mut state);
        state.sessions += 1;
        drop(state);
        Ok(seat)
    }

    fn create(&self, project: &Path, client: &str, name: Option<&str>) -> Result<Arc<Session>> {
        let insert = "INSERT INTO seats (project, client, name, used_at) VALUES (?, ?, ?, ?)";
        let id = self.store.with(|db| db.prepare(insert)?.insert((project.to_string_lossy(), client, name, now())))?;
        let state =
            Mutex::new(State { holder: None, selected: Selected::Default, used_at: now(), sessions: 0, generation: 0 });
        self.grown.notify_one();
        let (project, client, name) = (project.into(), client.into(), name.map(String::from));
        Ok(Arc::new(Session { id, project, client, name, store: self.store.clone(), state }))
    }

    pub fn is_in_use(&self, seat: &Session) -> bool {
        let state = seat.state.lock();
        match &state.holder {
            _ if seat.name.is_some() => state.sessions > 0,
            Some(Holder::Process(process)) => process.is_alive(),
            Some(Holder::HttpSession(id)) => self.present_http_sessions.contains(id),
            Some(Holder::Stateless) | None => state.sessions > 0,
        }
    }

    pub fn has_selected(&self, project: &Path, repl: &str) -> bool {
        !self.users_of(project, repl, &[]).is_empty()
    }

    /// Those that have selected a REPL, or are among those that have evaluated in it.
    pub fn users_of(&self, project: &Path, repl: &str, evaluators: &[i64]) -> Vec<Arc<Session>> {
        let selected = Selected::Repl(repl.into());
        let uses = |seat: &&Arc<Session>| {
            evaluators.contains(&seat.id) || (seat.project == project && seat.selected() == selected)
        };
        self.all.lock().values().filter(uses).cloned().collect()
    }

    /// Takes out the idle seats that are too old or too many. [`Self::forget`] then deletes each.
    pub fn expire(&self) -> Vec<i64> {
        let mut all = self.all.lock();
        let idle = all.values().filter(|seat| !self.is_in_use(seat) && seat.state.lock().sessions == 0);
        let mut idle: Vec<(i64, i64)> = idle.map(|seat| (seat.state.lock().used_at, seat.id)).collect();
        idle.sort_unstable_by(|left, right| right.cmp(left));
        let cutoff = now() - IDLE_LIFETIME.as_millis() as i64;
        let kept = idle.iter().take(MAX_IDLE_SEATS).take_while(|(used_at, _)| *used_at > cutoff).count();
        idle[kept..].iter().filter_map(|(_, id)| all.remove(id)).map(|seat| seat.id).collect()
    }

    pub fn forget(&self, id: i64) -> Result<()> {
        self.store.with(|db| db.execute("DELETE FROM seats WHERE id = ?", [id]).map(drop))
    }

    pub fn statuses(&self) -> Vec<SessionStatus> {
        let status = |seat: &Arc<Session>| SessionStatus {
            name: seat.label(),
            project: seat.project.clone(),
            connected: self.is_in_use(seat),
        };
        self.all.lock().values().map(status).collect()
    }
}
