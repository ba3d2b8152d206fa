//! The command line's work in REPLs that no tool does: streamed evaluation, sessions and logs.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{self, Sender};

use crate::base::text;
use crate::base::wire::{Eval, Frame};
use crate::repl::process_log::Cursor;
use crate::repl::{Evaluation, Event, Pool, Purpose, Repl};
use crate::session::Call;
use crate::session::activity::Recording;
use crate::session::repl_choice::{self, Target};
use crate::tools::clojure_eval::ClojureEval;
use crate::tools::{Reply, Tool, advice, transcript};

const LOG_TAIL_BYTES: usize = 64 << 10;
const LOG_POLL: Duration = Duration::from_millis(200);

pub async fn eval(call: &Call, request: Eval, frames: &Sender<Frame>) -> Result<Reply> {
    let Eval { code, repl, port, ns, timeout_ms, reset } = request;
    if reset {
        let target = Target { name: repl.clone(), port };
        let repl = repl_choice::resolve(call, target, Duration::from_millis(timeout_ms)).await?.repl;
        repl.close_sessions(call.session().await?.id).await;
        let notice = format!("Session reset for {}:{}\n", repl.host(), repl.port().unwrap_or_default());
        frames.send(Frame::Out(notice)).await?;
    }
    let Some(code) = code else { return Ok(Reply::default()) };
    let arguments = [("code".into(), code.as_str().into())].into_iter().collect();
    let recording = Recording::begin(call, ClojureEval::NAME, &arguments);
    let tool = ClojureEval { code, timeout_ms: Some(timeout_ms), ns, repl, port, background: None };
    let (listener, mut events) = mpsc::channel(64);
    let relay = async move {
        while let Some(event) = events.recv().await {
            let frame = if matches!(event, Event::Out(_) | Event::Value { .. }) { Frame::Out } else { Frame::Err };
            let _ = frames.send(frame(transcript::streamed(&event).into())).await;
        }
    };
    let evaluated = tokio::join!(tool.evaluate(&recording.call, Some(listener)), relay).0;
    match &evaluated {
        Ok(done) => recording.end(&transcript::summary(&done.evaluation), done.evaluation.has_failed(), None),
        Err(error) => recording.end(&advice::explain(error), true, None),
    }
    let evaluated = evaluated?;
    evaluated.evaluation.mark_read();
    let is_error = evaluated.evaluation.has_failed();
    let headline = transcript::headline(&evaluated.evaluation.transcript());
    let notes = evaluated.mode_note.into_iter().chain(evaluated.repair_note).chain([headline]);
    Ok(Reply { is_error, ..notes.collect::<Vec<_>>().join("\n").trim().into() })
}

/// Stops a REPL of any project, even one whose folder is gone.
pub async fn stop(pool: &Pool, project: &Path, name: &str) -> Result<Reply> {
    let repl = pool.get(project, name).with_context(|| format!("{} has no REPL {name}", project.display()))?;
    pool.stop(&repl).await;
    let (verb, fate) = if repl.is_managed() { ("Stopped", "") } else { ("Left", ", which keeps running") };
    Ok(format!("{verb} REPL {name} of {}{fate}.", project.display()).into())
}

pub async fn connected_ports(call: &Call) -> Result<Reply> {
    let session = call.session().await?.id;
    let row = |repl: &std::sync::Arc<Repl>| {
        let dialect = repl.runtime().map_or("not connected", |runtime| runtime.dialect.name());
        let nrepl_id = repl.sessions.row(session, Purpose::User)?.nrepl_id;
        Some(format!("  {}:{} ({dialect}) (session: {nrepl_id})", repl.host(), repl.port()?))
    };
    let rows: Vec<String> = call.pool().of_project(call.root()).iter().filter_map(row).collect();
    if rows.is_empty() {
        return Ok("No active nREPL connections.".into());
    }
    let total = text::count(rows.len(), "active connection");
    Ok(format!("Active nREPL connections:\n{}\n\nTotal: {total}", rows.join("\n")).into())
}

/// What the REPL's process printed, and who evaluated what.
pub async fn logs(call: &Call, name: Option<String>, follow: bool, frames: &Sender<Frame>) -> Result<Reply> {
    let repl = repl_choice::locate(call, &Target { name, port: None }).await?.context("This project has no REPL.")?;
    let (mut events, mut cursor) = (repl.history.follow(), Cursor::default());
    let mut printed = || repl.dir().map(|dir| cursor.read_new(dir, LOG_TAIL_BYTES)).unwrap_or_default();
    // Nothing is awaited until the past is written out, so no evaluation is also among the events.
    let mut past = printed();
    for evaluation in repl.history.evaluations() {
        let ending = evaluation.ending().map(|_| entry(&evaluation, true));
        past += &(entry(&evaluation, false) + &ending.unwrap_or_default());
    }
    frames.send(Frame::Out(past)).await?;
    while follow && !repl.has_ended() {
        let text = tokio::select! {
            () = call.job.cancel.cancelled() => break,
            () = tokio::time::sleep(LOG_POLL) => printed(),
            event = events.recv() => match event {
                Ok((evaluation, has_ended)) => printed() + &entry(&evaluation, has_ended),
                Err(_) => "[some evaluations went by too fast to show]\n".into(),
            },
        };
        if !text.is_empty() {
            frames.send(Frame::Out(text)).await?;
        }
    }
    Ok(Reply::default())
}

fn entry(evaluation: &Evaluation, has_ended: bool) -> String {
    if has_ended {
        format!("[{}] {}\n", evaluation.id, text::shorten(&transcript::summary(evaluation), 1000))
    } else {
        format!("[{}] {}> {}\n", evaluation.id, evaluation.who, evaluation.code)
    }
}
