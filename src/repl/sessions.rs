//! Which nREPL sessions our sessions have in one REPL. The database holds a copy, for the next daemon.
//!
//! Evaluation goes on when the copy cannot be written, since only a daemon restart would miss it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;

use super::repl_session::ReplSession;
use super::{Runtime, cljs_mode};
use crate::nrepl::Message;
use crate::store::{ReplSessionRow, Store};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// A session has one nREPL session for each purpose. So these neither wait for each other nor share `*1` and `*ns*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    User,
    ClojureScript,
    ReloadAndTest,
    CustomTool,
    Toolbox,
}

impl Purpose {
    pub(super) fn stored_name(self) -> &'static str {
        match self {
            Self::User => "eval",
            Self::ClojureScript => "cljs",
            Self::ReloadAndTest => "work",
            Self::CustomTool => "custom",
            Self::Toolbox => "toolbox",
        }
    }
}

pub struct ReplSessions {
    repl: i64,
    store: Store,
    rows: Mutex<Vec<ReplSessionRow>>,
    /// These are the ones that this daemon has used.
    in_use: Mutex<HashMap<(i64, Purpose), Arc<ReplSession>>>,
}

impl ReplSessions {
    pub(super) fn new(repl: i64, store: Store, rows: Vec<ReplSessionRow>) -> Self {
        Self { repl, store, rows: Mutex::new(rows), in_use: Mutex::default() }
    }

    pub fn row(&self, session: i64, purpose: Purpose) -> Option<ReplSessionRow> {
        self.rows.lock().iter().find(|row| row.session == session && row.purpose == purpose.stored_name()).cloned()
    }

    /// The namespace of the session's last evaluation.
    pub fn namespace(&self, session: i64) -> Option<String> {
        self.row(session, Purpose::User)?.ns
    }

    /// The sessions that have evaluated here.
    pub fn users(&self) -> BTreeSet<i64> {
        self.rows.lock().iter().map(|row| row.session).collect()
    }

    pub(super) fn nrepl_ids(&self, session: i64) -> Vec<String> {
        self.rows.lock().iter().filter(|row| row.session == session).map(|row| row.nrepl_id.clone()).collect()
    }

    pub(super) fn get(&self, session: i64, purpose: Purpose) -> Arc<ReplSession> {
        let new = || Arc::new(ReplSession::new(session, purpose));
        self.in_use.lock().entry((session, purpose)).or_insert_with(new).clone()
    }

    pub(super) async fn save(&self, new: ReplSessionRow) {
        self.rows.lock().retain(|row| (row.session, &row.purpose) != (new.session, &new.purpose));
        self.rows.lock().push(new.clone());
        let _ = self.store.save_repl_session(self.repl, new).await;
    }

    pub(super) async fn set_namespace(&self, session: i64, purpose: Purpose, ns: Option<String>) {
        if let Some(row) = self.row(session, purpose).filter(|row| row.ns != ns) {
            self.save(ReplSessionRow { ns, ..row }).await;
        }
    }

    /// Records an nREPL session that has no purpose, so that any later daemon can interrupt and close it.
    pub(super) async fn add_background(&self, session: i64, nrepl_id: &str) {
        self.save(ReplSessionRow { session, purpose: nrepl_id.into(), nrepl_id: nrepl_id.into(), ns: None, pid: None })
            .await;
    }

    /// Closes an nREPL session, if it is a background one.
    pub(super) async fn close_background(&self, nrepl_id: &str, runtime: &Runtime) {
        self.close_those(|row| row.purpose == nrepl_id, Some(runtime)).await;
    }

    pub(super) async fn close_all(&self, session: i64, runtime: Option<&Runtime>) {
        self.in_use.lock().retain(|(owner, _), _| *owner != session);
        self.close_those(|row| row.session == session, runtime).await;
    }

    pub(super) fn disconnect(&self) {
        self.in_use.lock().clear();
    }

    async fn close_those(&self, is_meant: impl Fn(&ReplSessionRow) -> bool, runtime: Option<&Runtime>) {
        let rows: Vec<_> = self.rows.lock().extract_if(.., |row| is_meant(row)).collect();
        join_all(rows.iter().map(|row| self.store.delete_repl_session(self.repl, row.clone()))).await;
        if let Some(runtime) = runtime {
            join_all(rows.iter().map(|row| close_used(runtime, &row.nrepl_id))).await;
        }
    }
}

/// Closes an nREPL session that has run users' code, unless that would harm a JavaScript runtime.
pub(super) async fn close_used(runtime: &Runtime, nrepl_id: &str) {
    if cljs_mode::release(runtime, nrepl_id, RELEASE_TIMEOUT).await {
        close(runtime, nrepl_id).await;
    }
}

pub(super) async fn close(runtime: &Runtime, nrepl_id: &str) {
    let closing = runtime.tooling.ask(Message::op("close").with("session", nrepl_id));
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, closing).await;
}
