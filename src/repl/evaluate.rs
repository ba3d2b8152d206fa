//! Gets a request its turn in the session's nREPL session. The timeout starts anew when the code is sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};

use super::exchange::Exchange;
use super::helper::Function;
use super::repl_session::ChannelState;
use super::{End, Evaluation, Event, Notice, Pool, Purpose, Repl, Runtime, State};
use crate::base::{Job, in_background};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
/// A request waits this long for the session's earlier ones, or for its own timeout if that is longer.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RUNNING_PER_SESSION: usize = 32;
/// A helper's answer must arrive whole.
const MAX_ANSWER_CHARS: usize = 4 << 20;

/// A session, as far as the pool knows it.
pub struct User {
    pub session: i64,
    /// Other sessions and people know it by this.
    pub label: String,
    /// The id and the state of the REPL that it last evaluated in.
    last_repl: Mutex<Option<(i64, watch::Receiver<State>)>>,
    /// Its client works in a REPL that an earlier client chose, and has not been told which.
    pub has_inherited_repl: AtomicBool,
}

/// One session's way into one REPL.
#[derive(Clone)]
pub struct Evaluator {
    pub pool: Arc<Pool>,
    pub repl: Arc<Repl>,
    /// The runtime as it was when the REPL was chosen.
    pub runtime: Arc<Runtime>,
    pub user: Arc<User>,
    /// Cancelling it interrupts the code.
    pub job: Job,
}

#[derive(Clone)]
pub struct EvalRequest {
    pub purpose: Purpose,
    /// This applies to the one evaluation.
    pub ns: Option<String>,
    pub timeout: Duration,
    /// The timeout runs from here. It is set again when the request's turn comes, and when its code is sent.
    pub started: Instant,
    /// The call returns as soon as the code is sent, which runs in an nREPL session of its own.
    pub background: bool,
    /// A JVM stops printing a value after this many characters.
    pub value_limit: usize,
    /// Whether a change of REPL is worth a notice even when the last one is still there.
    pub announces_repl: bool,
    /// A JVM then shows a large value by its shape, hands over an image, and says where a timeout found the code.
    pub is_for_model: bool,
    /// The history shows this, where what is sent only wraps it.
    pub shown_code: Option<String>,
    /// This gets each event as it comes.
    pub listener: Option<mpsc::Sender<Event>>,
}

/// The timeout passed before the code could be sent.
#[derive(Debug, thiserror::Error)]
#[error("Eval timed out after {}ms. Nothing ran: {}.", timeout.as_millis(), match busy {
    Some(_) => "this session's earlier evaluation is still running",
    None => "the REPL does not answer",
})]
pub struct NotSent {
    timeout: Duration,
    /// The purpose whose nREPL session was busy, if that was the cause.
    pub busy: Option<Purpose>,
}

impl EvalRequest {
    pub fn new(purpose: Purpose, timeout: Duration) -> Self {
        Self {
            purpose,
            ns: None,
            timeout,
            started: Instant::now(),
            background: false,
            value_limit: 256 << 10,
            announces_repl: false,
            is_for_model: false,
            shown_code: None,
            listener: None,
        }
    }

    pub fn deadline(&self) -> Instant {
        self.started + self.timeout
    }
}

impl Evaluator {
    /// An error means that nothing ran.
    pub async fn evaluate(&self, code: String, mut request: EvalRequest) -> Result<Arc<Evaluation>> {
        let (repl, deadline, purpose) = (&self.repl, request.deadline(), request.purpose);
        ensure!(
            request.ns.is_none() || self.runtime.capabilities().takes_namespace,
            "{} cannot take `ns`, so nothing ran. Evaluate `(in-ns …)` first.",
            self.runtime.dialect.name()
        );
        let repl_session = repl.sessions.get(self.user.session, purpose);
        let shown_code = request.shown_code.as_ref().unwrap_or(&code);
        let evaluation = Arc::new(Evaluation::new(self.pool.next_evaluation_id().await, &self.user, shown_code));
        let silent = NotSent { timeout: request.timeout, busy: None };

        if request.background {
            let runtime = repl.ready(&self.job, deadline).await?;
            let forking =
                self.before(deadline.min(Instant::now() + DEFAULT_TIMEOUT), repl_session.fork(repl, &runtime));
            let channel = forking.await.ok_or(silent)??;
            // Nothing is awaited between this count and the start, so calls at once cannot pass the limit.
            let running = repl.history.running().iter().filter(|other| other.session == self.user.session).count();
            if running >= MAX_RUNNING_PER_SESSION {
                repl.sessions.close_background(&channel.nrepl_id, &runtime).await;
                bail!("{running} evaluations are running, which is the limit. Interrupt them or wait.");
            }
            request.started = Instant::now();
            in_background(Exchange::begin(repl, channel, &evaluation, code, request).run_in_background(repl_session));
            return Ok(evaluation);
        }

        let busy = NotSent { busy: Some(purpose), timeout: request.timeout.max(QUEUE_TIMEOUT) };
        let mut state = self.before(Instant::now() + busy.timeout, repl_session.channel.lock()).await.ok_or(busy)?;
        let deadline = Instant::now() + request.timeout;
        let runtime = repl.ready(&self.job, deadline).await?;
        let opening = self.before(deadline, repl_session.open(&mut state, repl, &runtime));
        let (channel, notice) = opening.await.ok_or(silent)??;
        let repl_notice =
            if purpose == Purpose::User { self.enter(&runtime, request.announces_repl).await } else { None };
        request.started = Instant::now();
        let mut exchange = Exchange::begin(repl, channel, &evaluation, code, request);
        for notice in repl_notice.into_iter().chain(notice) {
            exchange.record(Event::Notice(notice)).await;
        }
        let pass_on_cancellation = async {
            self.job.cancel.cancelled().await;
            evaluation.interrupt.cancel();
            std::future::pending().await
        };
        *state = tokio::select! {
            biased;
            next = exchange.run() => next,
            never = pass_on_cancellation => never,
        };
        if purpose != Purpose::User {
            // The caller makes its own reply of it.
            evaluation.mark_read();
        }
        if matches!(*state, ChannelState::NeedsClone { .. }) || exchange.is_left_running() {
            exchange.follow_to_the_end();
        }
        Ok(evaluation)
    }

    /// Calls a helper's function that runs users' code, and so may need interrupting.
    /// [`Function::answer`] reads the evaluation's value.
    pub async fn call<Arguments: Serialize, Answer: DeserializeOwned>(
        &self,
        function: &Function<Arguments, Answer>,
        arguments: Arguments,
        request: EvalRequest,
    ) -> Result<Arc<Evaluation>> {
        self.runtime.load(function.helper).await?;
        self.evaluate(function.code(&arguments)?, EvalRequest { value_limit: MAX_ANSWER_CHARS, ..request }).await
    }

    /// Gives `None` when the deadline or the job's cancellation comes first.
    async fn before<T>(&self, deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
        self.job.cancel.run_until_cancelled(timeout_at(deadline, work)).await?.ok()
    }

    /// Makes this the REPL that the session used last, and tells of the change if it is one.
    async fn enter(&self, runtime: &Runtime, is_announced: bool) -> Option<Notice> {
        let last = self.user.last_repl.lock().replace((self.repl.id, self.repl.states()));
        let is_inherited = self.user.has_inherited_repl.swap(false, Ordering::Relaxed);
        let is_same = last.as_ref().is_some_and(|(id, _)| *id == self.repl.id);
        let is_gone =
            |state: &State| !matches!(state, State::Ready(_) | State::Connecting | State::Ended(End::Detached));
        let is_last_one_gone = !is_same
            && (self.pool.take_loss(self.user.session, &self.repl).await
                || last.is_some_and(|(_, state)| is_gone(&state.borrow())));
        // Even the command line, which names no other REPL, names an attached one that was chosen some time ago.
        let is_named = if is_inherited { is_announced || !self.repl.is_managed() } else { is_announced && !is_same };
        (is_named || is_last_one_gone).then(|| Notice::OtherRepl {
            name: self.repl.name.clone(),
            port: runtime.port.filter(|_| self.repl.is_managed()),
            folder: runtime.info.cwd.clone(),
            is_last_one_gone,
        })
    }
}

impl User {
    pub fn new(session: i64, label: String) -> Self {
        Self { session, label, last_repl: Mutex::default(), has_inherited_repl: AtomicBool::new(false) }
    }
}
