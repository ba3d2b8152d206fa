use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::transcript::{self, REPLY_BYTES};
use super::{Hints, Reply, Tool};
use crate::base::text;
use crate::repl::{Evaluation, LateOutput, Repl};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

/// Fetch what clojure_eval did not show. With no `id`: output that came after a reply, what the REPL's process
/// printed, and results nobody waited for. With `id`: that evaluation's new output, or its text from `offset`.
#[derive(Deserialize, JsonSchema)]
pub struct ReplOutput {
    id: Option<u64>,
    offset: Option<usize>,
    /// A REPL's name. Default: all of this project's.
    repl: Option<String>,
}

impl Tool for ReplOutput {
    const NAME: &str = "repl_output";
    const TITLE: &str = "Fetch REPL output";
    const HINTS: Hints = Hints { read_only: Some(true), ..Hints::NONE };

    async fn run(self, call: &Call) -> Result<Reply> {
        let repls = match self.repl {
            Some(name) => Vec::from_iter(repl_choice::locate(call, &Target { name: Some(name), port: None }).await?),
            None => call.pool().of_project(call.root()),
        };
        let session = call.session().await?.id;
        let Some(id) = self.id else {
            ensure!(self.offset.unwrap_or(0) == 0, "`offset` needs the `id` of an evaluation.");
            return Ok(unread(&repls, session).into());
        };
        let evaluation = repls.iter().flat_map(|repl| repl.history.evaluations()).find(|kept| kept.id as u64 == id);
        let evaluation = evaluation.with_context(|| {
            format!("Evaluation {id} is not held, so its outcome is unknown: it is old, or the daemon or its REPL has restarted.")
        })?;
        Ok(match self.offset {
            Some(offset) => transcript::page(&evaluation, offset),
            // Another session may look, but must not take what the sender has yet to read.
            None if evaluation.is_unread() && evaluation.session == session => {
                format!("{}\n{}", heading(&evaluation), transcript::take_unread(&evaluation))
            }
            None => format!("{}\n{}", heading(&evaluation), transcript::summary(&evaluation)),
        }
        .trim_end()
        .into())
    }
}

fn heading(evaluation: &Evaluation) -> String {
    let state = match evaluation.ending() {
        None => "is still running",
        Some(_) if evaluation.has_failed() => "failed",
        Some(_) => "finished",
    };
    format!(
        "[Evaluation {} {state}: {}]",
        evaluation.id,
        text::shorten(evaluation.code.lines().next().unwrap_or_default(), 60)
    )
}

/// Whatever does not fit stays unread for the next call.
fn unread(repls: &[std::sync::Arc<Repl>], session: i64) -> String {
    let mut parts: Vec<String> = Vec::new();
    let has_room = |parts: &[String]| parts.iter().map(String::len).sum::<usize>() < REPLY_BYTES / 2;
    let mut last = None;
    for repl in repls {
        for evaluation in repl.history.evaluations().into_iter().filter(|kept| kept.session == session) {
            if evaluation.is_unread() && has_room(&parts) {
                parts.push(format!("{}\n{}", heading(&evaluation), transcript::take_unread(&evaluation)));
            }
            last = last.max(Some(evaluation.id));
        }
        let late = repl.history.late_output(session);
        let mut late = late.lock();
        if has_room(&parts) {
            parts.push(take_late_output(&mut late));
        }
        if let Some(dir) = repl.dir().filter(|_| has_room(&parts)) {
            let printed = late.process_log.read_new(dir, REPLY_BYTES / 2);
            parts.extend(
                (!printed.trim().is_empty())
                    .then(|| format!("[Printed by the process of REPL {}]\n{printed}", repl.name)),
            );
        }
    }
    if !has_room(&parts) {
        parts.push("[There may be more: call again]".into());
    }
    let parts: Vec<&str> = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect();
    match last {
        _ if !parts.is_empty() => parts.join("\n"),
        Some(id) => format!("Nothing new. Your last evaluation has id {id}."),
        None => "Nothing new.".into(),
    }
}

fn take_late_output(late: &mut LateOutput) -> String {
    let mut text = match std::mem::take(&mut late.dropped) {
        0 => String::new(),
        dropped => format!("[{dropped} earlier bytes of late output were not kept]\n"),
    };
    for (source, output) in late.take(REPLY_BYTES / 2) {
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        let heading = source.map_or("Output of no evaluation".into(), |id| format!("Late output of evaluation {id}"));
        text += &format!("{gap}[{heading}]\n{output}");
    }
    match late.bytes {
        0 => text,
        more => format!("{text}\n[{more} more bytes; call again]"),
    }
}
