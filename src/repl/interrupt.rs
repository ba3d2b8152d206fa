//! Stopping running code, and finding out whether it really stopped.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, timeout};

use super::repl_session::{self, Channel};
use super::{Repl, Runtime, State};
use crate::nrepl::{Connection, Message};
use crate::syntax::edn;

const ANSWER_PATIENCE: Duration = Duration::from_secs(3);
/// Loading nREPL's agent, and then stopping a thread by force, takes a few seconds.
const FORCE_PATIENCE: Duration = Duration::from_secs(10);
/// How long a runtime without our helpers gets to end the evaluation.
const PLAIN_GRACE: Duration = Duration::from_millis(500);

/// Stops all of a seat's evaluations in a REPL. Gives a line for each.
pub async fn interrupt(repl: &Repl, seat: i64) -> Vec<String> {
    let running = || repl.history.running().into_iter().filter(|evaluation| evaluation.seat == seat);
    let mut lines = join_all(running().map(|evaluation| async move {
        evaluation.interrupt.cancel();
        evaluation.finished.cancelled().await;
        format!("Evaluation {}: {}", evaluation.id, evaluation.headline())
    }))
    .await;
    let State::Ready(runtime) = repl.settle(Instant::now() + FORCE_PATIENCE).await.unwrap_or(State::Connecting) else {
        return lines;
    };
    // Only the REPL knows of code that an earlier daemon sent.
    for session in repl_session::sessions(repl, seat) {
        let is_evaluating = repl_session::is_evaluating(&runtime, &session).await;
        // A call that came meanwhile is not meant.
        if running().next().is_some() {
            break;
        }
        if is_evaluating {
            let has_stopped = stop_on_jvm(&runtime, &session, None).await == Some(true);
            lines.push(format!("An earlier evaluation {}.", if has_stopped { "has stopped" } else { "may still run" }));
        }
        repl_session::close_loose(repl, &runtime, &session).await;
    }
    lines
}

/// Whether the code stopped, if the runtime can tell.
pub(super) async fn stop(channel: &Channel, id: &str) -> Option<bool> {
    if !channel.runtime.has_helpers() {
        let grace = tokio::time::sleep(PLAIN_GRACE);
        let _ = timeout(PLAIN_GRACE, send_interrupt(&channel.connection, &channel.session, Some(id))).await;
        grace.await;
        return None;
    }
    let verdict = stop_on_jvm(&channel.runtime, &channel.session, Some(id)).await;
    if verdict == Some(true) {
        // This answer comes after all that the code wrote, so none of that is left for the next reply.
        let _ = timeout(ANSWER_PATIENCE, channel.connection.ask(Message::op("ls-sessions"))).await;
    }
    verdict
}

async fn stop_on_jvm(runtime: &Runtime, session: &str, id: Option<&str>) -> Option<bool> {
    let call = |function| format!("(clj-mcp.runtime/{function} {})", edn::quote(session));
    runtime.probe(&call("halt"), ANSWER_PATIENCE).await.ok()?;
    let _ = timeout(ANSWER_PATIENCE, send_interrupt(&runtime.tooling, session, id)).await;
    runtime.probe(&call("await-stop"), FORCE_PATIENCE).await.ok().map(|answer| answer == "true")
}

async fn send_interrupt(connection: &Connection, session: &str, id: Option<&str>) {
    let _ = connection.ask(Message::op("interrupt").with("session", session).with_some("interrupt-id", id)).await;
}
