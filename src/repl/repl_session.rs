//! A seat's own nREPL session in one REPL.
//!
//! After a daemon restart or an interrupt, the session is replaced by its clone. The clone keeps `*1` and `*e`, and
//! has a thread and an input that work. The namespace is ours to remember, and goes with every request.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::OptionalExtension;
use tokio::time::timeout;

use super::{Dialect, Repl, Runtime};
use crate::nrepl::{Connection, Message};
use crate::store::Store;
use crate::syntax::edn;

const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
/// The connections of background evaluations stay open for their late output, up to this many.
const MAX_PARKED: usize = 4;

#[derive(Clone)]
pub struct Channel {
    pub connection: Arc<Connection>,
    pub session: String,
    pub runtime: Arc<Runtime>,
}

pub struct Link {
    key: (i64, i64, &'static str),
    store: Store,
    /// Held for the length of an evaluation, so that a session's evaluations run in turn.
    pub slot: tokio::sync::Mutex<Slot>,
    kept: Mutex<Kept>,
    parked: Mutex<Vec<Arc<Connection>>>,
}

#[derive(Default)]
pub enum Slot {
    /// This daemon has not used the link yet.
    #[default]
    Unused,
    Open(Channel),
    /// Its session was interrupted. The connection is kept if it is sound.
    Spent(Option<Arc<Connection>>, Weak<Runtime>),
}

#[derive(Clone, Default, PartialEq)]
struct Kept {
    session: Option<String>,
    ns: Option<String>,
    /// Tells a restart where sessions cannot.
    pid: Option<u32>,
}

impl Link {
    pub fn load(repl: &Repl, seat: i64, lane: &'static str) -> Self {
        let key = (seat, repl.id, lane);
        let select = "SELECT session, ns, pid FROM links WHERE seat = ? AND repl = ? AND lane = ?";
        let row = |row: &rusqlite::Row<'_>| Ok(Kept { session: row.get(0)?, ns: row.get(1)?, pid: row.get(2)? });
        let kept = repl.store.with(|db| db.query_row(select, key, row).optional()).ok().flatten().unwrap_or_default();
        let (slot, parked) = Default::default();
        Self { key, store: repl.store.clone(), slot, kept: Mutex::new(kept), parked }
    }

    pub fn ns(&self) -> Option<String> {
        self.kept.lock().ns.clone()
    }

    pub fn session(&self) -> Option<String> {
        self.kept.lock().session.clone()
    }

    pub fn set_ns(&self, ns: Option<String>) {
        self.update(|kept| kept.ns = ns);
    }

    fn update(&self, change: impl FnOnce(&mut Kept)) {
        let mut kept = self.kept.lock();
        let before = kept.clone();
        change(&mut kept);
        if *kept != before {
            self.save(self.key.2, &kept);
        }
    }

    /// Evaluation goes on if this fails; only a daemon restart would miss the row.
    fn save(&self, lane: &str, kept: &Kept) {
        let row = (self.key.0, self.key.1, lane, &kept.session, &kept.ns, kept.pid);
        let insert = "INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)";
        let _ = self.store.with(|db| db.prepare_cached(insert)?.execute(row));
    }

    /// Records a session that is in no lane, so that any later daemon can interrupt and close it.
    fn keep_loose(&self, session: &str) {
        self.save(session, &Kept { session: Some(session.into()), ..Kept::default() });
    }

    /// The link's channel, opened or renewed if need be, with what its user should be told.
    pub async fn channel(
        &self,
        slot: &mut Slot,
        repl: &Repl,
        runtime: &Arc<Runtime>,
    ) -> Result<(Channel, Option<String>)> {
        let (connection, is_same_life) = match &*slot {
            Slot::Open(channel) if !channel.connection.is_closed() && Arc::ptr_eq(&channel.runtime, runtime) => {
                return Ok((channel.clone(), None));
            }
            Slot::Open(channel) => (None, Arc::ptr_eq(&channel.runtime, runtime)),
            Slot::Spent(connection, life) => (connection.clone(), life.as_ptr() == Arc::as_ptr(runtime)),
            Slot::Unused => (None, true),
        };
        let connection = match connection.filter(|connection| is_same_life && !connection.is_closed()) {
            Some(connection) => connection,
            None => self.connect(repl, runtime).await?,
        };
        let old = self.session();
        let (session, is_resumed) = clone_session(&connection, runtime, old.as_deref()).await?;
        let pid = runtime.facts.pid;
        let is_same_process = pid.map_or(is_same_life, |_| pid == self.kept.lock().pid);
        let is_lost = old.is_some() && !if runtime.dialect.is_jvm() { is_resumed } else { is_same_process };
        // Other runtimes stay in the last namespace that they were sent, so each request must name ours.
        let first_ns =
            (!runtime.dialect.is_jvm()).then(|| "user".into()).filter(|_| runtime.dialect != Dialect::Unknown);
        self.update(|kept| {
            *kept = Kept { session: Some(session.clone()), ns: kept.ns.take().filter(|_| !is_lost).or(first_ns), pid };
        });
        let channel = Channel { connection, session, runtime: runtime.clone() };
        let was_unused = matches!(std::mem::replace(slot, Slot::Open(channel.clone())), Slot::Unused);
        let note = match old {
            _ if is_lost => Some(restart_note(repl)),
            Some(old) if is_resumed => self.retire(old, runtime, was_unused).await,
            _ => None,
        };
        Ok((channel, note))
    }

    /// A session of its own that starts from this link's state. On a JVM, all of these share one connection.
    pub async fn fork(&self, repl: &Repl, runtime: &Arc<Runtime>) -> Result<Channel> {
        let shared =
            self.parked.lock().first().filter(|parked| runtime.dialect.is_jvm() && !parked.is_closed()).cloned();
        let connection = match shared {
            Some(connection) => connection,
            None => {
                let connection = self.connect(repl, runtime).await?;
                let mut parked = self.parked.lock();
                parked.truncate(MAX_PARKED - 1);
                parked.insert(0, connection.clone());
                connection
            }
        };
        let (session, _) = clone_session(&connection, runtime, self.session().as_deref()).await?;
        self.keep_loose(&session);
        Ok(Channel { connection, session, runtime: runtime.clone() })
    }

    /// Gives up a connection on which code that cannot be stopped may print without end.
    pub fn unpark(&self, connection: &Arc<Connection>) {
        self.parked.lock().retain(|parked| !Arc::ptr_eq(parked, connection));
    }

    async fn connect(&self, repl: &Repl, runtime: &Runtime) -> Result<Arc<Connection>> {
        let late = repl.history.late_output(self.key.0);
        Ok(Arc::new(Connection::open(&runtime.address, Arc::new(move |message| late.lock().add(&message))).await?))
    }

    /// Closes a replaced session, unless that would end code that nobody asked to end.
    async fn retire(&self, old: String, runtime: &Arc<Runtime>, may_be_busy: bool) -> Option<String> {
        if may_be_busy && is_evaluating(runtime, &old).await {
            self.keep_loose(&old);
            return Some(
                "An evaluation from before the daemon restarted is still running, and its outcome will be unknown. \
                 `clojure_repl` with action `interrupt` stops it."
                    .into(),
            );
        }
        let runtime = runtime.clone();
        tokio::spawn(async move { close_session(&runtime, &old).await });
        None
    }
}

/// A new session, and whether it carries on from `parent`. Only a JVM's sessions outlive their connection.
async fn clone_session(connection: &Connection, runtime: &Runtime, parent: Option<&str>) -> Result<(String, bool)> {
    if let Some(parent) = parent.filter(|_| runtime.dialect.is_jvm())
        && let Some(session) = connection.ask(Message::op("clone").with("session", parent)).await?.text("new-session")
    {
        return Ok((session.into(), true));
    }
    let answer = connection.ask(Message::op("clone")).await?;
    Ok((answer.text("new-session").context("the server gave no session")?.into(), false))
}

fn restart_note(repl: &Repl) -> String {
    match repl.folder().and_then(|folder| folder.record().last_exit) {
        Some(how) => format!("This REPL {how} and was restarted, so its earlier state is gone."),
        None => "This REPL has restarted, so its earlier state is gone.".into(),
    }
}

pub async fn is_evaluating(runtime: &Runtime, session: &str) -> bool {
    let question = format!("(clj-mcp.runtime/evaluating? {})", edn::quote(session));
    runtime.has_helpers() && runtime.probe(&question, CLOSE_PATIENCE).await.is_ok_and(|answer| answer == "true")
}

/// Every session that a seat has in a REPL.
pub fn sessions(repl: &Repl, seat: i64) -> Vec<String> {
    let select = "SELECT session FROM links WHERE seat = ? AND repl = ?";
    repl.store
        .with(|db| db.prepare(select)?.query_map((seat, repl.id), |row| row.get(0))?.collect())
        .unwrap_or_default()
}

/// Closes a session, if it is in no lane.
pub async fn close_loose(repl: &Repl, runtime: &Runtime, session: &str) {
    let delete = "DELETE FROM links WHERE repl = ? AND lane = ?";
    if repl.store.with(|db| db.execute(delete, (repl.id, session))).is_ok_and(|deleted| deleted > 0) {
        close_session(runtime, session).await;
    }
}

async fn close_session(runtime: &Runtime, session: &str) {
    let _ = timeout(CLOSE_PATIENCE, runtime.tooling.ask(Message::op("close").with("session", session))).await;
}

/// Closes every session that a seat has in a REPL.
pub async fn close(repl: &Repl, seat: i64) {
    repl.links.lock().retain(|key, _| key.0 != seat);
    repl.history.forget(seat);
    let sessions = sessions(repl, seat);
    let _ = repl.store.with(|db| db.execute("DELETE FROM links WHERE seat = ? AND repl = ?", (seat, repl.id)));
    if let Some(runtime) = repl.runtime() {
        futures::future::join_all(sessions.iter().map(|session| close_session(&runtime, session))).await;
    }
}
