use std::ops::Range;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::writing::{self, Access, Current, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::base::text;
use crate::fs::{diff, with_plain_line_ends};
use crate::session::Call;
use crate::syntax::repair::{Refusal, Repaired, ensure_nothing_lost};
use crate::syntax::{LineIndex, Position, errors};

const MAX_LINES_LISTED: usize = 20;

/// Replace one exact piece of text in any file. Clojure is then repaired, and the new code formatted. Returns a
/// diff. Read the file first.
#[derive(Deserialize, JsonSchema)]
pub struct FileEdit {
    file_path: String,
    /// Must occur exactly once.
    old_string: String,
    new_string: String,
    #[serde(default)]
    #[schemars(skip)]
    dry_run: DryRun,
}

impl Tool for FileEdit {
    const NAME: &str = "file_edit";
    const TITLE: &str = "Edit text";
    const HINTS: Hints = Hints::OVERWRITES;

    async fn run(self, call: &Call) -> Result<Reply> {
        ensure!(!self.old_string.is_empty(), "`old_string` is empty. To create a file, use file_write.");
        ensure!(self.old_string != self.new_string, "`old_string` and `new_string` are the same.");
        let written =
            writing::write(call, self.file_path.clone(), Access::Edit, self.dry_run, move |file| self.apply(file));
        Ok(written.await?.edit_reply())
    }
}

impl FileEdit {
    fn apply(&self, file: &Current<'_>) -> Result<Draft> {
        let source = file.document.text();
        let (old, new) = (with_plain_line_ends(&self.old_string), with_plain_line_ends(&self.new_string));
        let start = only_occurrence(source, &old)?;
        let mut draft = Draft::new([&source[..start], &new, &source[start + old.len()..]].concat());
        draft.replaced.push(start..start + old.len());
        if !file.is_clojure() {
            return Ok(draft);
        }
        let is_broken = !errors(&draft.text).is_empty();
        if is_broken && errors(source).is_empty() {
            let outcome = repair_new_part(file, &draft.text, start..start + new.len(), &old);
            draft.take_repair("the edited file", outcome)?;
        } else if is_broken {
            // A file that was broken already may take several edits to mend.
            let _ = draft.take_repair("the edited file", file.repair(&draft.text, &draft.text, None));
        }
        // Lines that `new_string` only repeats keep their layout.
        let end = start + draft.text.len().saturating_sub(source.len() - old.len());
        let changed = diff::changed_lines(source, &draft.text).into_iter();
        draft.new_code =
            changed.map(|lines| lines.start.max(start)..lines.end.min(end)).filter(|it| !it.is_empty()).collect();
        if is_broken {
            draft.note_syntax_error();
        }
        // What was sent also to show the place does not count.
        let replaced = diff::changed_lines(&new, &old).into_iter();
        draft.is_aligned = replaced.flat_map(|lines| old[lines].lines()).any(writing::is_lined_up);
        Ok(draft)
    }
}

/// The file was balanced, so the fault lies in the `new` part, and so must its repair.
fn repair_new_part(
    file: &Current<'_>,
    edited: &str,
    new: Range<usize>,
    old: &str,
) -> Result<Option<Repaired>, Refusal> {
    let source = file.document.text();
    ensure_nothing_lost(source, edited)?;
    let within = file.repair(source, edited, Some(new.clone()))?;
    // What replaces a part of a form may be meant to open one that ends further on.
    if !errors(old).is_empty() && file.repair(source, edited, None)? != within {
        return Err(Refusal::at(edited, new.start, "`new_string` does not open and close what `old_string` does"));
    }
    Ok(within)
}

fn only_occurrence(source: &str, wanted: &str) -> Result<usize> {
    let mut starts: Vec<usize> = memchr::memmem::find_iter(source.as_bytes(), wanted).collect();
    if let [start] = starts[..] {
        let next = source.ceil_char_boundary(start + 1);
        match source[next..].find(wanted) {
            Some(overlapping) => starts.push(next + overlapping),
            None => return Ok(start),
        }
    }
    ensure!(!starts.is_empty(), "`old_string` is not in the file.{}", near_miss(source, wanted));
    let index = LineIndex::new(source);
    let lines: Vec<String> = starts.iter().take(MAX_LINES_LISTED).map(|start| index.line(*start).to_string()).collect();
    let more = if starts.len() > lines.len() { " and more" } else { "" };
    bail!(
        "`old_string` occurs {} times, on lines {}{more}. Include more of the text around one.",
        starts.len(),
        lines.join(", ")
    )
}

/// Says where the file parts from the longest start of `wanted` that it has.
fn near_miss(source: &str, wanted: &str) -> String {
    const MIN_AGREEMENT: usize = 6;
    let wanted = wanted.trim_start();
    let ends: Vec<usize> = text::head(wanted, 1 << 16).char_indices().map(|(at, it)| at + it.len_utf8()).collect();
    let agreed = ends[..ends.partition_point(|end| source.contains(&wanted[..*end]))].last().copied().unwrap_or(0);
    let Some(start) = source.find(&wanted[..agreed]).filter(|_| agreed >= MIN_AGREEMENT) else { return String::new() };
    if agreed == wanted.len() {
        return format!(" It is at {} but for the blanks that it starts with.", Position::of(source, start));
    }
    let (found, sent) = (text::head(&source[start + agreed..], 40), text::head(&wanted[agreed..], 40));
    format!(
        " It agrees up to {}, where the file has {found:?} and you sent {sent:?}.",
        Position::of(source, start + agreed)
    )
}
