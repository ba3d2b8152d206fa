//! Gets a request its turn in the seat's nREPL session. One deadline covers waiting, connecting and running.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::repl_session::Slot;
use super::run::{Outcome, Run};
use super::{Dialect, Evaluation, Repl, Runtime, State};
use crate::base::wire::Frame;
use crate::session::Call;

/// The lane whose `*1` and `*ns*` are the user's.
pub const USER_LANE: &str = "eval";
const MAX_RUNNING_PER_SEAT: usize = 32;

pub struct Request {
    pub code: String,
    /// For this evaluation alone.
    pub ns: Option<String>,
    pub timeout: Duration,
    /// When the timeout began to run.
    pub started: Instant,
    /// A seat has one nREPL session for each lane.
    pub lane: &'static str,
    /// Return as soon as the code is sent. It runs in a session of its own.
    pub background: bool,
    /// A JVM stops printing a value after this many characters.
    pub value_limit: usize,
    /// Gets output and values as they come.
    pub tap: Option<mpsc::Sender<Frame>>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            code: String::new(),
            ns: None,
            timeout: Duration::from_secs(20),
            started: Instant::now(),
            lane: USER_LANE,
            background: false,
            value_limit: 256 << 10,
            tap: None,
        }
    }
}

/// An error means that nothing ran.
pub async fn evaluate(call: &Call, repl: &Arc<Repl>, request: Request) -> Result<Arc<Evaluation>> {
    let deadline = request.started + request.timeout;
    let seat = call.client.session()?;
    let link = repl.link(seat.id, request.lane);
    let id = call.pool().next_evaluation_id()?;
    let evaluation = Arc::new(Evaluation::new(id, seat.id, seat.label(), &request.code));
    let unsent = |why: &str| anyhow!("Eval timed out after {}ms. Nothing ran: {why}.", request.timeout.as_millis());
    let silent = || unsent("the REPL does not answer");

    let ignores_ns = repl.runtime().is_some_and(|runtime| runtime.dialect == Dialect::Nbb);
    ensure!(request.ns.is_none() || !ignores_ns, "nbb cannot take `ns`, so nothing ran. Evaluate `(in-ns …)` first.");

    if request.background {
        let running = repl.history.running().iter().filter(|other| other.seat == seat.id).count();
        ensure!(
            running < MAX_RUNNING_PER_SEAT,
            "{running} evaluations are running, which is the limit. Interrupt them or wait."
        );
        let runtime = repl.ready(call, deadline).await?;
        let channel =
            before(call, deadline.min(Instant::now() + Request::default().timeout), link.fork(repl, &runtime));
        let run = Run::new(repl, &link, channel.await.ok_or_else(silent)??, &evaluation, request);
        tokio::spawn(run.in_background());
        return Ok(evaluation);
    }

    let busy = || unsent("this session's earlier evaluation is still running. Wait for it, or use `background`");
    let mut slot = before(call, deadline, link.slot.lock()).await.ok_or_else(busy)?;
    let runtime = repl.ready(call, deadline).await?;
    let (channel, note) =
        before(call, deadline, link.channel(&mut slot, repl, &runtime)).await.ok_or_else(silent)??;
    let mut run = Run::new(repl, &link, channel, &evaluation, request);
    if run.request.lane == USER_LANE {
        run.note(whereabouts_note(call, repl, &runtime, seat.id, run.request.tap.is_none())).await;
    }
    run.note(note).await;
    let outcome = tokio::select! {
        biased;
        outcome = run.complete() => outcome,
        never = async { call.job.cancel.cancelled().await; evaluation.interrupt.cancel(); std::future::pending().await } => never,
    };
    if run.request.lane != USER_LANE {
        // The tool that asked makes its own reply of it.
        evaluation.mark_read();
    }
    if let Outcome::Spent { is_connection_sound } = outcome {
        *slot = Slot::Spent(is_connection_sound.then(|| run.channel.connection.clone()), Arc::downgrade(&runtime));
        run.follow_to_the_end();
    }
    Ok(evaluation)
}

/// `None` when the deadline or the client's cancellation comes first.
async fn before<T>(call: &Call, deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = call.job.cancel.cancelled() => None,
        done = work => Some(done),
        () = sleep_until(deadline) => None,
    }
}

/// Names the REPL whenever it is not the one that the seat used last.
fn whereabouts_note(call: &Call, repl: &Repl, runtime: &Runtime, seat: i64, is_for_model: bool) -> Option<String> {
    let last_used = &call.pool().last_used;
    if last_used.get(&seat).is_some_and(|last| last.0 == repl.id) {
        return None;
    }
    let last = last_used.insert(seat, (repl.id, repl.state.subscribe()));
    let is_gone = last.is_some_and(|(_, state)| match &*state.borrow() {
        State::Ready(_) | State::Connecting => false,
        State::Unreachable(_) => true,
        State::Ended(how) => how != super::pool::DETACHED,
    });
    let port =
        runtime.port.filter(|_| repl.folder().is_some()).map(|port| format!(" on port {port}")).unwrap_or_default();
    let dir = runtime.facts.cwd.as_ref().map(|dir| format!(", in {}", dir.display())).unwrap_or_default();
    let loss =
        if is_gone { " The REPL that you used before is no longer there, so its earlier state is gone." } else { "" };
    (is_for_model || is_gone).then(|| format!("REPL {}{port}{dir}.{loss}", repl.name))
}
