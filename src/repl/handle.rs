//! One REPL of the pool, as its users see it. Its supervisor keeps the state true.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::history::History;
use super::repl_session::Link;
use super::{Dialect, Runtime, process_log};
use crate::base::wire::ReplStatus;
use crate::nrepl::Address;
use crate::repl::keeper::{Launch, ReplDir};
use crate::session::Call;
use crate::store::Store;

pub enum Origin {
    Managed(ReplDir, Launch),
    Attached { host: String, port: u16 },
}

#[derive(Clone)]
pub enum State {
    Connecting,
    Ready(Arc<Runtime>),
    /// Why it cannot be reached. The next call tries again.
    Unreachable(String),
    /// How its process ended, or that it was stopped. This is final.
    Ended(String),
}

pub struct Repl {
    pub id: i64,
    pub project: PathBuf,
    pub name: String,
    pub origin: Origin,
    pub history: History,
    pub(super) store: Store,
    pub(super) state: watch::Sender<State>,
    /// What `:nrepl-env-type` says it is.
    pub dialect_override: Mutex<Option<Dialect>>,
    /// Asks the supervisor to try again.
    pub(super) wake: Notify,
    /// Ends the supervisor.
    pub(super) removed: CancellationToken,
    /// By seat and lane.
    pub(super) links: Mutex<HashMap<(i64, &'static str), Arc<Link>>>,
    /// Whether some reply has told of its end.
    pub is_end_reported: AtomicBool,
}

impl Repl {
    pub(super) fn new(id: i64, project: PathBuf, name: String, origin: Origin, store: Store) -> Arc<Self> {
        let state = watch::Sender::new(match origin {
            Origin::Managed(..) => State::Connecting,
            Origin::Attached { .. } => State::Unreachable("it has not been used since the daemon started".into()),
        });
        let (history, dialect_override, wake, removed, links, is_end_reported) = Default::default();
        Arc::new(Self {
            id,
            project,
            name,
            origin,
            history,
            store,
            state,
            dialect_override,
            wake,
            removed,
            links,
            is_end_reported,
        })
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn runtime(&self) -> Option<Arc<Runtime>> {
        match self.state() {
            State::Ready(runtime) if !runtime.tooling.is_closed() => Some(runtime),
            _ => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.state.borrow(), State::Ended(_))
    }

    pub fn folder(&self) -> Option<&ReplDir> {
        if let Origin::Managed(folder, _) = &self.origin { Some(folder) } else { None }
    }

    pub fn host(&self) -> &str {
        if let Origin::Attached { host, .. } = &self.origin { host } else { "127.0.0.1" }
    }

    pub fn port(&self) -> Option<u16> {
        match &self.origin {
            Origin::Attached { port, .. } => Some(*port),
            Origin::Managed(_, launch) => self.runtime().map_or(launch.port, |runtime| runtime.port),
        }
    }

    /// The process that its keeper started.
    pub fn managed_pid(&self) -> Option<u32> {
        self.folder()?.record().process.filter(|process| process.is_alive()).map(|process| process.pid)
    }

    /// Waits for a start or a reconnection. `None` when the deadline comes first.
    pub async fn settle(&self, deadline: Instant) -> Option<State> {
        let is_unreachable = self.state.send_if_modified(|state| {
            matches!(state, State::Unreachable(_)).then(|| *state = State::Connecting).is_some()
        });
        if is_unreachable {
            self.wake.notify_one();
        }
        let is_settled = |state: &State| match state {
            State::Connecting => false,
            State::Ready(runtime) => !runtime.tooling.is_closed(),
            State::Unreachable(_) | State::Ended(_) => true,
        };
        let mut states = self.state.subscribe();
        tokio::time::timeout_at(deadline, states.wait_for(is_settled)).await.ok()?.ok().map(|state| state.clone())
    }

    /// As [`Self::settle`], telling the caller's client how a start is going, and heeding its cancellation.
    pub async fn settle_for(&self, call: &Call, deadline: Instant) -> Option<State> {
        let narrate = async {
            loop {
                tokio::time::sleep(Duration::from_millis(500)).await;
                let last_line = self.folder().map(|folder| process_log::tail(folder, 1)).unwrap_or_default();
                call.job.progress.report(format!("Waiting for REPL {}. {last_line}", self.name).trim());
            }
        };
        tokio::select! {
            state = self.settle(deadline) => state,
            () = call.job.cancel.cancelled() => None,
            never = narrate => never,
        }
    }

    /// The error says what state the REPL is in, and what to do next.
    pub async fn ready(&self, call: &Call, deadline: Instant) -> Result<Arc<Runtime>> {
        if let Some(runtime) = self.runtime() {
            return Ok(runtime);
        }
        match self.settle_for(call, deadline).await {
            Some(State::Ready(runtime)) => Ok(runtime),
            state => bail!(self.explain(&state.unwrap_or(State::Connecting))),
        }
    }

    pub fn explain(&self, state: &State) -> String {
        let name = &self.name;
        match (state, &self.origin) {
            (State::Ready(_), _) => format!("REPL {name} is ready."),
            (State::Unreachable(why), Origin::Attached { port, .. }) => {
                format!("Failed to connect to nREPL server on port {port}: {why}.")
            }
            (State::Connecting, Origin::Attached { port, .. }) => {
                format!("Failed to connect to nREPL server on port {port}: it has not answered yet.")
            }
            (State::Connecting, Origin::Managed(folder, _)) => {
                format!("REPL {name} is still starting, so nothing ran. Call again.{}", process_log::excerpt(folder))
            }
            (State::Unreachable(why), Origin::Managed(folder, _)) => format!(
                "REPL {name} is running, but {why}. `clojure_repl` can stop or restart it.{}",
                process_log::excerpt(folder)
            ),
            (State::Ended(how), _) => {
                self.is_end_reported.store(true, std::sync::atomic::Ordering::Relaxed);
                let log = self.folder().map(process_log::excerpt).unwrap_or_default();
                format!(
                    "REPL {name} {how}, and its state is gone. `clojure_repl` with action `start` starts another.{log}"
                )
            }
        }
    }

    /// The namespace of a seat's last evaluation.
    pub fn namespace(&self, seat: i64) -> Option<String> {
        self.link(seat, super::USER_LANE).ns()
    }

    pub fn nrepl_session(&self, seat: i64) -> Option<String> {
        self.lane_session(seat, super::USER_LANE)
    }

    pub fn lane_session(&self, seat: i64, lane: &'static str) -> Option<String> {
        self.link(seat, lane).session()
    }

    /// Closes every nREPL session that a seat has here. Its next evaluation begins a fresh one.
    pub async fn close_sessions(&self, seat: i64) {
        super::repl_session::close(self, seat).await;
    }

    /// The seats that have evaluated here.
    pub fn seats(&self) -> Vec<i64> {
        let select = "SELECT DISTINCT seat FROM links WHERE repl = ?";
        self.store.with(|db| db.prepare(select)?.query_map([self.id], |row| row.get(0))?.collect()).unwrap_or_default()
    }

    pub(super) fn link(&self, seat: i64, lane: &'static str) -> Arc<Link> {
        self.links.lock().entry((seat, lane)).or_insert_with(|| Arc::new(Link::load(self, seat, lane))).clone()
    }

    pub fn status(&self) -> ReplStatus {
        let runtime = self.runtime();
        let state = match self.state() {
            State::Connecting if self.folder().is_some() => "starting".into(),
            State::Connecting => "connecting".into(),
            State::Ready(_) => "ready".into(),
            State::Unreachable(_) => "not connected".into(),
            State::Ended(how) => how,
        };
        ReplStatus {
            name: self.name.clone(),
            project: self.project.clone(),
            ownership: if self.folder().is_some() { "managed" } else { "attached" }.into(),
            state,
            dialect: runtime.as_ref().map(|runtime| runtime.dialect.name().into()),
            pid: runtime.as_ref().and_then(|runtime| runtime.facts.pid).or_else(|| self.managed_pid()),
            host: self.host().into(),
            // The private socket's port goes with its keeper.
            port: self.port().filter(|_| !self.is_private() || self.folder().is_some_and(ReplDir::has_keeper)),
            private: self.is_private(),
        }
    }

    fn is_private(&self) -> bool {
        self.runtime().is_some_and(|runtime| matches!(runtime.address, Address::Unix(_)))
    }
}
