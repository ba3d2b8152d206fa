use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::transcript::{self, REPLY_BYTES};
use super::{Hints, Reply, Tool};
use crate::base::{blocking, text};
use crate::repl::process_log::Cursor;
use crate::repl::stack_traces::{self, Entry};
use crate::repl::{Evaluation, LateOutput, Repl};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

const SEARCHED_LOG_BYTES: usize = 1 << 20;
const ENTRY_BYTES: usize = 2000;
const MAX_PATTERN_BYTES: usize = 10_000;
const TAPS_TIMEOUT: Duration = Duration::from_secs(5);

/// Fetch what clojure_eval did not show. With no `id`: output that came after a reply, what the REPL's process
/// printed, `tap>` values, and results nobody waited for. With `id`: that evaluation's new output, or its text from `offset`.
#[derive(Deserialize, JsonSchema)]
pub struct ReplOutput {
    id: Option<u64>,
    offset: Option<usize>,
    /// A regex. Searches, read or not.
    pattern: Option<String>,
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
        let pattern = self.pattern.as_deref().map(|pattern| {
            ensure!(pattern.len() <= MAX_PATTERN_BYTES, "`pattern` is over the limit of {MAX_PATTERN_BYTES} bytes.");
            ensure!(self.offset.unwrap_or(0) == 0, "Give `pattern` or `offset`, not both.");
            Regex::new(pattern).context("`pattern` is no regex")
        });
        let pattern = pattern.transpose()?;
        let Some(id) = self.id else {
            ensure!(self.offset.unwrap_or(0) == 0, "`offset` needs the `id` of an evaluation.");
            return Ok(match pattern {
                Some(pattern) => search(searchable(&repls, session).await?, pattern).await?,
                None => unread(&repls, session).await?,
            }
            .into());
        };
        let evaluation = repls.iter().flat_map(|repl| repl.history.evaluations()).find(|kept| kept.id as u64 == id);
        let evaluation = evaluation.with_context(|| {
            format!("Evaluation {id} is not held, so its outcome is unknown: it is old, or the daemon or its REPL has restarted.")
        })?;
        if let Some(pattern) = pattern {
            return Ok(search(vec![(heading(&evaluation), transcript::all(&evaluation))], pattern).await?.into());
        }
        let text: Reply = match self.offset {
            Some(offset) => transcript::page(&evaluation, offset),
            // Another session may look, but must not take what the sender has yet to read.
            None if evaluation.is_unread() && evaluation.session == session => {
                format!("{}\n{}", heading(&evaluation), transcript::take_unread(&evaluation))
            }
            None => format!("{}\n{}", heading(&evaluation), transcript::summary(&evaluation)),
        }
        .trim_end()
        .into();
        Ok(Reply { image: transcript::image(&evaluation).filter(|_| self.offset.is_none()), ..text })
    }
}

/// All that is kept for a session, each text with its heading. Nothing becomes read.
async fn searchable(repls: &[Arc<Repl>], session: i64) -> Result<Vec<(String, String)>> {
    let mut texts = Vec::new();
    for repl in repls {
        let evaluations = repl.history.evaluations().into_iter().filter(|kept| kept.session == session);
        texts.extend(evaluations.map(|evaluation| (heading(&evaluation), transcript::output(&evaluation))));
        texts.push(("[Late output]".into(), repl.history.late_output(session).lock().texts().collect()));
        texts.push((taps_heading(repl), taps(repl, None).await));
        let own = repl.clone();
        let log = blocking(move || Ok(own.dir().map(|dir| Cursor::default().read_new(dir, SEARCHED_LOG_BYTES))));
        texts.extend(log.await?.map(|log| (log_heading(repl), log)));
    }
    Ok(texts)
}

async fn search(texts: Vec<(String, String)>, pattern: Regex) -> Result<String> {
    blocking(move || {
        let matches = |(heading, text): (String, String)| {
            let mut entries = stack_traces::entries(&text);
            entries.retain(|entry| pattern.is_match(entry.text.trim_end()));
            (!entries.is_empty()).then_some((heading, entries))
        };
        let found: Vec<_> = texts.into_iter().filter_map(matches).collect();
        let older = found.len().saturating_sub(REPLY_BYTES / ENTRY_BYTES);
        let room = REPLY_BYTES / (found.len() - older).max(1);
        let parts = found[older..].iter().map(|(heading, entries)| format!("{heading}\n{}", excerpt(entries, room)));
        let note = (older > 0).then(|| format!("[{older} earlier outputs match too]"));
        let reply = note.into_iter().chain(parts).collect::<Vec<_>>().join("\n");
        Ok(if reply.is_empty() { "Nothing that is kept matches.".into() } else { reply })
    })
    .await
}

/// The latest entries that fit. Exceptions come before other lines, and each is shown once.
fn excerpt(entries: &[Entry], mut room: usize) -> String {
    let mut kept = std::collections::BTreeMap::<usize, String>::new();
    for wants_exceptions in [true, false] {
        let wanted = entries.iter().enumerate().rev().filter(|(_, entry)| entry.is_exception == wants_exceptions);
        for (index, entry) in wanted {
            let text = text::shorten(entry.text.trim_end_matches('\n'), ENTRY_BYTES - 10);
            if entry.is_exception && kept.values().any(|other| *other == text) {
                continue;
            }
            let Some(left) = room.checked_sub(text.len() + 1) else { break };
            room = left;
            kept.insert(index, text);
        }
    }
    let left_out = entries.len() - kept.len();
    let note =
        (left_out > 0).then(|| format!("[{left_out} earlier or repeated entries are left out; `pattern` finds some]"));
    note.into_iter().chain(kept.into_values()).collect::<Vec<_>>().join("\n")
}

fn log_heading(repl: &Repl) -> String {
    format!("[Printed by the process of REPL {}]", repl.name)
}

fn taps_heading(repl: &Repl) -> String {
    format!("[Taps in REPL {}]", repl.name)
}

async fn taps(repl: &Repl, session: Option<i64>) -> String {
    let Some(runtime) = repl.runtime() else { return String::new() };
    match runtime.taps(session, TAPS_TIMEOUT).await {
        Ok(taps) => taps.iter().map(|tap| format!("{}. {}\n", tap.number, tap.text)).collect(),
        Err(error) => format!("They could not be read: {error:#}"),
    }
}

fn heading(evaluation: &Evaluation) -> String {
    let state = match evaluation.ending() {
        None => "is still running",
        Some(_) if evaluation.transcript().has_ended_late => "ended late",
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
async fn unread(repls: &[Arc<Repl>], session: i64) -> Result<String> {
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
        if has_room(&parts) {
            parts.push(take_late_output(&mut late.lock()));
        }
        let section = |heading: String, text: &str| match text.trim() {
            "" => String::new(),
            _ => format!("{heading}\n{}", excerpt(&stack_traces::entries(text), REPLY_BYTES / 2)),
        };
        if has_room(&parts) {
            parts.push(section(taps_heading(repl), &taps(repl, Some(session)).await));
        }
        if let Some(dir) = repl.dir().filter(|_| has_room(&parts)) {
            late.lock().take_logged_exception(dir);
            let (heading, printed) = (log_heading(repl), late.lock().process_log.read_new(dir, SEARCHED_LOG_BYTES));
            parts.push(blocking(move || Ok(section(heading, &printed))).await?);
        }
    }
    if !has_room(&parts) {
        parts.push("[There may be more: call again]".into());
    }
    let parts: Vec<&str> = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect();
    Ok(match last {
        _ if !parts.is_empty() => parts.join("\n"),
        Some(id) => format!("Nothing new. Your last evaluation has id {id}."),
        None => "Nothing new.".into(),
    })
}

fn take_late_output(late: &mut LateOutput) -> String {
    late.fold();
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
