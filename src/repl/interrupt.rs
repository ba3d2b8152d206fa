//! Stopping running code, and finding out whether it really stopped.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, timeout};

use super::helper::{Function, RUNTIME};
use super::repl_session::Channel;
use super::{Evaluation, Mode, Repl, Runtime, State};
use crate::nrepl::{Connection, Message};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// Loading nREPL's agent, and then stopping a thread by force, takes a few seconds.
const FORCE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a runtime without our helpers gets to end the evaluation.
const PLAIN_GRACE: Duration = Duration::from_millis(500);

// Each of these takes the id of an nREPL session.
static IS_EVALUATING: Function<(String,), bool> = Function::new(&RUNTIME, "evaluating?");
static WHEREABOUTS: Function<(String,), Vec<String>> = Function::new(&RUNTIME, "whereabouts");
static HALT: Function<(String,), ()> = Function::new(&RUNTIME, "halt");
static AWAIT_STOP: Function<(String,), bool> = Function::new(&RUNTIME, "await-stop");

pub enum Interrupted {
    Evaluation(Arc<Evaluation>),
    /// An earlier daemon sent this code, so only the REPL knew of it.
    Earlier {
        has_stopped: bool,
    },
}

/// Stops all of a session's evaluations in a REPL.
pub async fn interrupt(repl: &Repl, session: i64) -> Vec<Interrupted> {
    let running = || repl.history.running().into_iter().filter(|evaluation| evaluation.session == session);
    let mut interrupted = join_all(running().map(|evaluation| async move {
        evaluation.interrupt.cancel();
        evaluation.finished.cancelled().await;
        Interrupted::Evaluation(evaluation)
    }))
    .await;
    let State::Ready(runtime) = repl.settle(Instant::now() + FORCE_TIMEOUT).await else { return interrupted };
    for nrepl_id in repl.sessions.nrepl_ids(session) {
        let is_evaluating = is_evaluating(&runtime, &nrepl_id).await;
        // A call that came meanwhile is not meant.
        if running().next().is_some() {
            break;
        }
        if is_evaluating {
            let is_clojure = matches!(Mode::in_session(&runtime, &nrepl_id).await, Ok(Mode::Clojure));
            let has_stopped = is_clojure && stop_on_jvm(&runtime, &nrepl_id, None).await == Some(true);
            interrupted.push(Interrupted::Earlier { has_stopped });
        }
        repl.sessions.close_background(&nrepl_id, &runtime).await;
    }
    interrupted
}

pub(super) async fn is_evaluating(runtime: &Runtime, nrepl_id: &str) -> bool {
    runtime.has_helpers() && runtime.call(&IS_EVALUATING, (nrepl_id.into(),), ANSWER_TIMEOUT).await.unwrap_or(false)
}

/// The frames that the code is in, if the runtime can tell.
pub(super) async fn whereabouts(channel: &Channel) -> Vec<String> {
    if !channel.runtime.has_helpers() {
        return Vec::new();
    }
    channel.runtime.call(&WHEREABOUTS, (channel.nrepl_id.clone(),), ANSWER_TIMEOUT).await.unwrap_or_default()
}

/// Gives whether the code stopped, if the runtime can tell.
pub(super) async fn stop(channel: &Channel, request_id: &str) -> Option<bool> {
    if !channel.runtime.has_helpers() {
        let grace = tokio::time::sleep(PLAIN_GRACE);
        let _ = timeout(PLAIN_GRACE, send_interrupt(&channel.connection, &channel.nrepl_id, Some(request_id))).await;
        grace.await;
        return None;
    }
    let verdict = stop_on_jvm(&channel.runtime, &channel.nrepl_id, Some(request_id)).await;
    if verdict == Some(true) {
        // This answer comes after all that the code wrote, so none of that is left for the next reply.
        let _ = timeout(
            ANSWER_TIMEOUT,
            channel.connection.ask(Message::op("ls-sessions").with("session", channel.nrepl_id.as_str())),
        )
        .await;
    }
    verdict
}

async fn stop_on_jvm(runtime: &Runtime, nrepl_id: &str, request_id: Option<&str>) -> Option<bool> {
    runtime.call(&HALT, (nrepl_id.into(),), ANSWER_TIMEOUT).await.ok()?;
    let _ = timeout(ANSWER_TIMEOUT, send_interrupt(&runtime.tooling, nrepl_id, request_id)).await;
    runtime.call(&AWAIT_STOP, (nrepl_id.into(),), FORCE_TIMEOUT).await.ok()
}

async fn send_interrupt(connection: &Connection, nrepl_id: &str, request_id: Option<&str>) {
    let message = Message::op("interrupt").with("session", nrepl_id).with_some("interrupt-id", request_id);
    let _ = connection.ask(message).await;
}
