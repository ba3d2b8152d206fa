//! One REPL of the pool, as its users see it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::history::History;
use super::keeper::{Launch, ReplDir};
use super::sessions::ReplSessions;
use super::{Dialect, End, Runtime, State, Unavailable, managed, process_log};
use crate::base::Job;
use crate::base::wire::ReplStatus;
use crate::nrepl::Address;
use crate::os::FileId;
use crate::store::ReplRow;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// A sound JVM is connected to and set up within this time, even on a busy machine.
const RECONNECT_TIME: Duration = Duration::from_secs(15);
const LOG_LINES: usize = 15;

pub enum Origin {
    Managed(ReplDir, Launch),
    Attached { host: String, port: u16 },
}

pub struct Repl {
    pub id: i64,
    pub project: PathBuf,
    pub name: String,
    pub origin: Origin,
    pub history: History,
    pub sessions: ReplSessions,
    state: watch::Sender<State>,
    /// What `:nrepl-env-type` says that it is.
    pub(super) dialect_override: Mutex<Option<Dialect>>,
    /// This fires when the REPL leaves the pool, which ends its supervisor.
    pub(super) removed: CancellationToken,
    is_end_reported: AtomicBool,
    /// The folder that a managed REPL runs in. Where the launch does not say, it is the one that is first seen.
    pub(super) folder: OnceLock<FileId>,
    /// When its state last changed.
    pub(super) since: Mutex<Instant>,
}

impl Repl {
    pub(super) fn new(row: ReplRow, origin: Origin, sessions: ReplSessions) -> Self {
        let state = match origin {
            Origin::Managed(..) => State::Connecting,
            Origin::Attached { .. } => State::Unreachable("it has not been used since the daemon started".into()),
        };
        let folder = if let Origin::Managed(_, launch) = &origin { launch.folder } else { None };
        Self {
            folder: folder.map(OnceLock::from).unwrap_or_default(),
            since: Mutex::new(Instant::now()),
            id: row.id,
            project: row.project.into(),
            name: row.name,
            origin,
            history: History::default(),
            sessions,
            state: watch::Sender::new(state),
            dialect_override: Mutex::new(row.dialect.as_deref().and_then(Dialect::named)),
            removed: CancellationToken::new(),
            is_end_reported: AtomicBool::new(false),
        }
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub(super) fn states(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    /// A REPL that has ended stays so.
    pub(super) fn set_state(&self, new: State) {
        if !self.has_ended() {
            *self.since.lock() = Instant::now();
            self.state.send_replace(new);
        }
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

    /// Whether it is managed and once answered, yet cannot now be connected to.
    pub fn is_silent(&self) -> bool {
        let is_overdue = match self.state() {
            State::Connecting => self.since.lock().elapsed() >= RECONNECT_TIME,
            State::Unreachable(_) => true,
            State::Ready(_) | State::Ended(_) => false,
        };
        is_overdue && self.dir().is_some_and(ReplDir::has_answered)
    }

    /// Waits until a REPL that is being connected to again is ready, or counts as silent.
    pub async fn await_reconnection(&self) {
        if matches!(self.state(), State::Connecting) && self.dir().is_some_and(ReplDir::has_answered) {
            let deadline = *self.since.lock() + RECONNECT_TIME;
            self.settle(deadline).await;
        }
    }

    /// Whether it has ended, and some reply has told of that.
    pub fn is_end_reported(&self) -> bool {
        self.is_end_reported.load(Ordering::Relaxed)
    }

    pub fn dir(&self) -> Option<&ReplDir> {
        if let Origin::Managed(dir, _) = &self.origin { Some(dir) } else { None }
    }

    pub fn is_managed(&self) -> bool {
        self.dir().is_some()
    }

    /// Whether it is attached, and known only by its address.
    pub fn is_unnamed(&self) -> bool {
        matches!(&self.origin, Origin::Attached { host, port } if self.name == address_name(host, *port))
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
        self.dir()?.record().process.filter(|process| process.is_alive()).map(|process| process.pid)
    }

    /// The last lines that a managed REPL's process printed.
    pub fn log_tail(&self) -> String {
        self.dir().map(|dir| process_log::tail(dir, LOG_LINES)).unwrap_or_default()
    }

    /// Waits for a start, or for another try to connect. The state is still `Connecting` if the deadline comes first.
    pub async fn settle(&self, deadline: Instant) -> State {
        if matches!(self.state(), State::Unreachable(_)) {
            self.set_state(State::Connecting);
        }
        let is_settled = |state: &State| match state {
            State::Connecting => false,
            State::Ready(runtime) => !runtime.tooling.is_closed(),
            State::Unreachable(_) | State::Ended(_) => true,
        };
        match tokio::time::timeout_at(deadline, self.states().wait_for(is_settled)).await {
            Ok(Ok(state)) => state.clone(),
            _ => State::Connecting,
        }
    }

    /// As [`Self::settle`], but it reports how a start is going, and heeds the job's cancellation.
    pub async fn settle_for(&self, job: &Job, deadline: Instant) -> State {
        if let Some(runtime) = self.runtime() {
            return State::Ready(runtime);
        }
        let report = async {
            loop {
                tokio::time::sleep(PROGRESS_INTERVAL).await;
                let last_line = self.dir().map(|dir| process_log::tail(dir, 1)).unwrap_or_default();
                job.progress.report(format!("Waiting for REPL {}. {last_line}", self.name).trim());
            }
        };
        tokio::select! {
            state = self.settle(deadline) => state,
            () = job.cancel.cancelled() => State::Connecting,
            never = report => never,
        }
    }

    /// The runtime of a state, or why it has none. The error is for a reply, so an end then counts as reported.
    /// Whoever only looks on uses [`Self::status`].
    pub fn runtime_or_report(&self, state: State) -> Result<Arc<Runtime>, Unavailable> {
        let name = || self.name.clone();
        Err(match (state, &self.origin) {
            (State::Ready(runtime), _) => return Ok(runtime),
            (State::Ended(end), _) => {
                self.is_end_reported.store(true, Ordering::Relaxed);
                if matches!(end, End::Exited(_)) && self.dir().is_some_and(|dir| !dir.has_served()) {
                    Unavailable::NeverReady { name: name(), end, log: self.log_tail() }
                } else {
                    Unavailable::Ended { name: name(), end, log: self.log_tail() }
                }
            }
            (State::Unreachable(cause), &Origin::Attached { port, .. }) => Unavailable::NoConnection { port, cause },
            (State::Connecting, &Origin::Attached { port, .. }) => {
                Unavailable::NoConnection { port, cause: "it has not answered yet".into() }
            }
            (State::Unreachable(cause), _) => Unavailable::Unreachable { name: name(), cause, log: self.log_tail() },
            (State::Connecting, _) if self.is_silent() => {
                Unavailable::Unreachable { name: name(), cause: managed::SILENT.into(), log: self.log_tail() }
            }
            (State::Connecting, _) => Unavailable::Starting { name: name(), log: self.log_tail() },
        })
    }

    pub async fn ready(&self, job: &Job, deadline: Instant) -> Result<Arc<Runtime>, Unavailable> {
        self.runtime_or_report(self.settle_for(job, deadline).await)
    }

    /// Closes every nREPL session that a session has here. Its next evaluation begins a fresh one.
    pub async fn close_sessions(&self, session: i64) {
        self.history.forget(session);
        self.sessions.close_all(session, self.runtime().as_deref()).await;
    }

    pub fn status(&self) -> ReplStatus {
        let runtime = self.runtime();
        let is_private = runtime.as_ref().is_some_and(|runtime| matches!(runtime.address, Address::Unix(_)));
        let state = match self.state() {
            State::Connecting if self.is_managed() && !self.is_silent() => "starting".into(),
            State::Connecting => "connecting".into(),
            State::Ready(_) => "ready".into(),
            State::Unreachable(_) => "not connected".into(),
            State::Ended(end) => end.to_string(),
        };
        ReplStatus {
            name: self.name.clone(),
            project: self.project.clone(),
            ownership: if self.is_managed() { "managed" } else { "attached" }.into(),
            state,
            dialect: runtime.as_ref().map(|runtime| runtime.dialect.name().into()),
            pid: runtime.as_ref().and_then(|runtime| runtime.info.pid).or_else(|| self.managed_pid()),
            host: self.host().into(),
            // The port of a private socket goes with its keeper.
            port: self.port().filter(|_| !is_private || self.dir().is_some_and(ReplDir::has_keeper)),
            private: is_private,
        }
    }
}

/// The name of an attached REPL that was given none.
pub(super) fn address_name(host: &str, port: u16) -> String {
    format!("{host}:{port}")
}
