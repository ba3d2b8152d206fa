//! The nREPL session that one session has for one purpose, and its connection.
//!
//! After a daemon restart or an interrupt, the nREPL session is replaced by its clone. The clone keeps `*1` and `*e`,
//! and has a thread and an input that work. The namespace is ours to remember, and goes with every request.

use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::{Ending, Notice, Purpose, Repl, Runtime, interrupt, sessions};
use crate::base::in_background;
use crate::nrepl::{Connection, Message};
use crate::store::ReplSessionRow;

/// The connections of background evaluations stay open for their late output, up to this many.
const MAX_BACKGROUND_CONNECTIONS: usize = 4;

/// All that is needed to send code.
#[derive(Clone)]
pub struct Channel {
    pub connection: Arc<Connection>,
    pub nrepl_id: String,
    pub runtime: Arc<Runtime>,
}

pub struct ReplSession {
    session: i64,
    purpose: Purpose,
    /// This is held for the length of an evaluation, so that evaluations run in turn.
    pub channel: tokio::sync::Mutex<ChannelState>,
    background_connections: Mutex<Vec<Arc<Connection>>>,
}

#[derive(Default)]
pub enum ChannelState {
    /// This daemon has sent nothing yet, though an earlier one may have.
    #[default]
    Unused,
    Open(Channel),
    /// The nREPL session was interrupted or lost. The connection is kept if it is sound.
    NeedsClone {
        connection: Option<Arc<Connection>>,
        runtime: Weak<Runtime>,
    },
}

impl Channel {
    pub fn after(self, ending: &Ending) -> ChannelState {
        let connection = match ending {
            Ending::Succeeded | Ending::Failed => return ChannelState::Open(self),
            Ending::TimedOut { has_stopped: true, .. } | Ending::Interrupted { has_stopped: true } => {
                if !self.runtime.capabilities().interrupt_spoils_session {
                    return ChannelState::Open(self);
                }
                Some(self.connection)
            }
            // The connection has closed, or code that runs on may flood it.
            _ => None,
        };
        ChannelState::NeedsClone { connection, runtime: Arc::downgrade(&self.runtime) }
    }
}

impl ReplSession {
    pub fn new(session: i64, purpose: Purpose) -> Self {
        Self { session, purpose, channel: Default::default(), background_connections: Mutex::default() }
    }

    /// Gives the channel, opened or renewed if need be, with what its user should be told.
    pub async fn open(
        &self,
        state: &mut ChannelState,
        repl: &Repl,
        runtime: &Arc<Runtime>,
    ) -> Result<(Channel, Option<Notice>)> {
        let (connection, is_same_runtime) = match &*state {
            ChannelState::Unused => (None, true),
            ChannelState::Open(channel) if !Arc::ptr_eq(&channel.runtime, runtime) => (None, false),
            ChannelState::Open(channel) if channel.connection.is_closed() => (None, true),
            ChannelState::Open(channel) => return Ok((channel.clone(), None)),
            ChannelState::NeedsClone { runtime: old, .. } if old.as_ptr() != Arc::as_ptr(runtime) => (None, false),
            ChannelState::NeedsClone { connection, .. } => (connection.clone(), true),
        };
        let connection = match connection.filter(|connection| !connection.is_closed()) {
            Some(connection) => connection,
            None => self.connect(repl, runtime).await?,
        };
        let old = repl.sessions.row(self.session, self.purpose);
        let (nrepl_id, is_clone) = clone_session(&connection, runtime, old.as_ref()).await?;
        let keeps_state = |old: &ReplSessionRow| match runtime.info.pid {
            _ if runtime.capabilities().has_lasting_sessions => is_clone,
            Some(pid) => old.pid == Some(pid),
            None => is_same_runtime,
        };
        let kept = old.clone().filter(keeps_state);
        let first_ns = runtime.capabilities().shares_namespace.then(|| "user".into());
        let row = ReplSessionRow {
            session: self.session,
            purpose: self.purpose.stored_name().into(),
            nrepl_id: nrepl_id.clone(),
            ns: kept.as_ref().and_then(|kept| kept.ns.clone()).or(first_ns),
            pid: runtime.info.pid,
        };
        repl.sessions.save(row).await;
        let channel = Channel { connection, nrepl_id, runtime: runtime.clone() };
        let was_unused = matches!(std::mem::replace(state, ChannelState::Open(channel.clone())), ChannelState::Unused);
        let notice = match (old, kept) {
            (Some(_), None) => Some(Notice::Restarted { exit: repl.dir().and_then(|dir| dir.record().last_exit) }),
            (Some(old), Some(_)) if is_clone => self.retire(old.nrepl_id, repl, runtime, was_unused).await,
            _ => None,
        };
        Ok((channel, notice))
    }

    /// Opens a background nREPL session that starts from this one's state.
    pub async fn fork(&self, repl: &Repl, runtime: &Arc<Runtime>) -> Result<Channel> {
        // Where nREPL sessions are apart from connections, all of these can share one.
        let may_share = runtime.capabilities().has_lasting_sessions;
        let latest = self.background_connections.lock().first().cloned();
        let connection = match latest.filter(|latest| may_share && !latest.is_closed()) {
            Some(connection) => connection,
            None => {
                let connection = self.connect(repl, runtime).await?;
                let mut connections = self.background_connections.lock();
                connections.truncate(MAX_BACKGROUND_CONNECTIONS - 1);
                connections.insert(0, connection.clone());
                connection
            }
        };
        let parent = repl.sessions.row(self.session, self.purpose);
        let (nrepl_id, _) = clone_session(&connection, runtime, parent.as_ref()).await?;
        repl.sessions.add_background(self.session, &nrepl_id).await;
        Ok(Channel { connection, nrepl_id, runtime: runtime.clone() })
    }

    /// Gives up a connection on which code that cannot be stopped may print without end.
    pub fn drop_background_connection(&self, connection: &Arc<Connection>) {
        self.background_connections.lock().retain(|kept| !Arc::ptr_eq(kept, connection));
    }

    async fn connect(&self, repl: &Repl, runtime: &Runtime) -> Result<Arc<Connection>> {
        let late = repl.history.late_output(self.session);
        Ok(Arc::new(Connection::open(&runtime.address, Arc::new(move |message| late.lock().add(&message))).await?))
    }

    /// Closes a replaced nREPL session, unless that would end code that nobody asked to end.
    async fn retire(&self, old: String, repl: &Repl, runtime: &Arc<Runtime>, may_be_busy: bool) -> Option<Notice> {
        if may_be_busy && interrupt::is_evaluating(runtime, &old).await {
            repl.sessions.add_background(self.session, &old).await;
            return Some(Notice::EarlierEvaluationRuns);
        }
        let runtime = runtime.clone();
        in_background(async move { sessions::close_used(&runtime, &old).await });
        None
    }
}

/// Gives the id of a new nREPL session, and whether that is a clone of `parent`.
async fn clone_session(
    connection: &Connection,
    runtime: &Runtime,
    parent: Option<&ReplSessionRow>,
) -> Result<(String, bool)> {
    if let Some(parent) = parent.filter(|_| runtime.capabilities().has_lasting_sessions) {
        let answer = connection.ask(Message::op("clone").with("session", parent.nrepl_id.as_str())).await?;
        if let Some(clone) = answer.text("new-session") {
            return Ok((clone.into(), true));
        }
    }
    let answer = connection.ask(Message::op("clone")).await?;
    Ok((answer.text("new-session").context("the server gave no session")?.into(), false))
}
