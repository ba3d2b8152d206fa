//! Refuses a change that would lose what its author has not been shown, and says what that is.
//!
//! A refusal never counts as a read: further edits may have been sent before anyone looked at it.

use std::ops::Range;

use anyhow::{Result, bail};

use super::read_file::NUMBERING;
use super::writing::{Access, Draft};
use crate::base::text::{self, Rows};
use crate::config::WriteGuard;
use crate::edit::{Line, MAX_LISTED_CHARACTERS, Transaction, TransactionError, Unread};
use crate::fs::{AllowedPath, Document, diff};
use crate::session::Call;
use crate::syntax::LineIndex;

const MAX_RUNS_LISTED: usize = 6;
const MAX_QUOTED_BYTES: usize = 4000;

/// The file, if it exists, must have been read as it is now. To overwrite it, all of it must have been shown.
pub fn ensure_read(call: &Call, transaction: &mut Transaction<'_>, path: &AllowedPath, overwrites: bool) -> Result<()> {
    let guard = call.config.write_file_guard;
    let mut unread = match transaction.guard(path, guard) {
        Ok(()) => None,
        Err(TransactionError::Unread(_, unread)) => Some(unread),
        Err(other) => return Err(other.into()),
    };
    let Some(document) = transaction.document(path) else {
        call.reads.forget(path);
        return Ok(());
    };
    let overwrites = overwrites && guard != WriteGuard::Off;
    if overwrites && call.reads.may_hide_a_write(path) {
        unread = Some(Unread::SinceItChanged);
    }
    let Some(unread) = unread else { return if overwrites { ensure_all_shown(call, path, document) } else { Ok(()) } };
    let problem = match unread {
        Unread::Never => "has not been read in this session",
        Unread::SinceItChanged => "has been modified since last read",
        Unread::InFull => "has been read only in part",
    };
    let changes = call.reads.last_text(path).map(|last| diff::unified(&last, document.text()));
    let changes = changes.filter(|diff| !diff.is_empty()).map(|diff| format!("\nWhat changed:\n{diff}"));
    let how = if guard == WriteGuard::FullRead || overwrites { " with `collapsed: false`, to its end" } else { "" };
    bail!("File {problem}: {path}{}\nCall read_file{how}, then try again.", changes.unwrap_or_default())
}

fn ensure_all_shown(call: &Call, path: &AllowedPath, document: &Document) -> Result<()> {
    let lines = call.reads.of(path, document.bytes()).map(|record| record.lines).unwrap_or_default();
    let unseen = runs((0..lines.len()).filter(|index| lines[*index] != Line::Seen));
    let Some(first) = unseen.first() else { return Ok(()) };
    bail!(
        "File has been read only in part: {path}\nOverwriting it would drop lines that you have not been shown: {}. \
         Change a part of it with an editing tool, or call read_file with {}, then try again.",
        in_words(&unseen),
        range_arguments(document.text(), first.start, None)
    )
}

/// An edit by name must not undo another's change unseen. If the file was only quoted, only that part may be replaced.
pub fn ensure_shown(call: &Call, path: &AllowedPath, old: &Document, draft: &Draft, access: Access) -> Result<()> {
    let is_on = call.config.write_file_guard != WriteGuard::Off && !draft.replaced.is_empty();
    let Some(record) = is_on.then(|| call.reads.of(path, old.bytes())).flatten() else { return Ok(()) };
    let (least, problem) = match access {
        _ if !record.is_opened => (Line::Seen, "has been read only in part"),
        Access::EditByName => (Line::Unseen, "has been modified since last read"),
        _ => return Ok(()),
    };
    let replaced = replaced_lines(old.text(), draft).into_iter().flatten();
    let unseen = runs(replaced.filter(|line| record.lines[*line] < least));
    let Some((first, last)) = unseen.first().zip(unseen.last()) else { return Ok(()) };
    let mut rows = Rows::within(Some(MAX_QUOTED_BYTES));
    for (number, line) in old.text().lines().enumerate().take(last.end).skip(first.start) {
        NUMBERING.add(&mut rows, number + 1, line);
    }
    bail!(
        "File {problem}: {path}\nThe edit would replace lines that you have not been shown as they are now:\n{}\n\
         Call read_file with {}, then try again.",
        String::from(rows),
        range_arguments(old.text(), first.start, Some(last.end - first.start))
    )
}

/// Gives the lines of `old`, from 0, that each part of an edit replaces.
pub fn replaced_lines(old: &str, draft: &Draft) -> Vec<Range<usize>> {
    let index = LineIndex::new(old);
    let lines_of = |range: &Range<usize>| index.line(range.start) - 1..index.line(range.end - 1);
    draft.replaced.iter().filter(|range| !range.is_empty()).map(lines_of).collect()
}

fn runs(lines: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for line in lines {
        match runs.last_mut() {
            Some(run) if line <= run.end => run.end = line + 1,
            _ => runs.push(line..line + 1),
        }
    }
    runs
}

fn in_words(runs: &[Range<usize>]) -> String {
    let one = |run: &Range<usize>| {
        if run.len() == 1 { run.end.to_string() } else { format!("{}-{}", run.start + 1, run.end) }
    };
    text::list(&runs.iter().map(one).collect::<Vec<_>>(), MAX_RUNS_LISTED)
}

/// Only a read of one line shows a long line whole.
fn range_arguments(text: &str, first: usize, limit: Option<usize>) -> String {
    let is_long = text.lines().nth(first).is_some_and(|line| line.chars().count() > MAX_LISTED_CHARACTERS);
    let limit = if is_long { Some(1) } else { limit }.map(|limit| format!(", limit: {limit}"));
    format!("`collapsed: false, line_offset: {first}{}`", limit.unwrap_or_default())
}
