//! Makes line diffs whose cost follows the size of the change, and whose text is bounded.

use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, DiffOp, DiffTag};

use crate::base::text;

const CONTEXT: usize = 3;
pub const MAX_DIFF_BYTES: usize = 8_000;
const MAX_LINE_BYTES: usize = 500;
/// After this long the diff is still right, but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

/// Gives the part of `old` that lies between the start and the end that it shares with `new`.
fn changed_range(old: &str, new: &str) -> Range<usize> {
    const BLOCK: usize = 256;
    let (left, right) = (old.as_bytes(), new.as_bytes());
    let blocks = left.chunks_exact(BLOCK).zip(right.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let start = blocks + left[blocks..].iter().zip(&right[blocks..]).take_while(|(a, b)| a == b).count();
    let start = old.floor_char_boundary(start);
    let (left, right) = (&left[start..], &right[start..]);
    let blocks = left.rchunks_exact(BLOCK).zip(right.rchunks_exact(BLOCK)).take_while(|(a, b)| a == b).count() * BLOCK;
    let rest = left[..left.len() - blocks].iter().rev().zip(right[..right.len() - blocks].iter().rev());
    let same = blocks + rest.take_while(|(a, b)| a == b).count();
    start..old.ceil_char_boundary(old.len() - same)
}

/// This holds the lines around a change, with their line ends, and how the old become the new.
pub struct LineDiff<'t> {
    /// This many equal lines come before these.
    pub skipped: usize,
    /// This is the length in bytes of the skipped lines.
    start: usize,
    pub old: Vec<&'t str>,
    pub new: Vec<&'t str>,
    pub steps: Vec<DiffOp>,
}

impl<'t> LineDiff<'t> {
    pub fn new(old: &'t str, new: &'t str) -> Self {
        // The diff may slide a change along repeated lines, and still needs its context.
        const MARGIN: usize = 8 * CONTEXT;
        let changed = changed_range(old, new);
        let (before, after) = (&old.as_bytes()[..changed.start], &old.as_bytes()[changed.end..]);
        let start = memchr::memrchr_iter(b'\n', before).nth(MARGIN).map_or(0, |end| end + 1);
        let tail = memchr::memchr_iter(b'\n', after).nth(MARGIN).map_or(0, |end| after.len() - end - 1);
        let lines = |text: &'t str| text[start..text.len() - tail].split_inclusive('\n').collect::<Vec<_>>();
        let (old, new) = (lines(old), lines(new));
        let steps =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIMEOUT));
        Self { skipped: memchr::memchr_iter(b'\n', &before[..start]).count(), start, old, new, steps }
    }
}

/// Says where each run of changed lines is in `new`. It is empty where lines only went.
pub fn changed_lines(old: &str, new: &str) -> Vec<Range<usize>> {
    let diff = LineDiff::new(old, new);
    let (mut end, mut changed) = (diff.start, Vec::new());
    for step in &diff.steps {
        let start = end;
        end += diff.new[step.new_range()].iter().map(|line| line.len()).sum::<usize>();
        changed.extend((step.tag() != DiffTag::Equal).then_some(start..end));
    }
    changed
}

/// Gives a unified diff, cut with a note when it is long. It is empty when nothing changed.
pub fn unified(old: &str, new: &str) -> String {
    unified_within(old, new, MAX_DIFF_BYTES)
}

pub fn unified_within(old: &str, new: &str, max_bytes: usize) -> String {
    if old == new {
        return String::new();
    }
    let diff = LineDiff::new(old, new);
    let mut out = String::from("--- original.txt\n+++ revised.txt");
    let (mut removed_unseen, mut added_unseen) = (0, 0);
    for hunk in similar::group_diff_ops(diff.steps, CONTEXT) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let span = |start: usize, end: usize| match end - start {
            0 => format!("{},0", diff.skipped + start),
            length => format!("{},{length}", diff.skipped + start + 1),
        };
        if out.len() < max_bytes {
            let before = span(first.old_range().start, last.old_range().end);
            let _ = write!(out, "\n@@ -{before} +{} @@", span(first.new_range().start, last.new_range().end));
        }
        for change in hunk.iter().flat_map(|step| step.iter_changes(&diff.old, &diff.new)) {
            match change.tag() {
                sign if out.len() < max_bytes => write_row(&mut out, sign, change.value()),
                ChangeTag::Delete => removed_unseen += 1,
                ChangeTag::Insert => added_unseen += 1,
                ChangeTag::Equal => {}
            }
        }
    }
    if removed_unseen + added_unseen > 0 {
        let _ = write!(out, "\n... diff cut: {removed_unseen} more lines removed and {added_unseen} added.");
    }
    out
}

fn write_row(out: &mut String, sign: ChangeTag, line: &str) {
    let _ = write!(out, "\n{sign}{}", text::shorten(line.trim_end_matches(['\r', '\n']), MAX_LINE_BYTES));
    if !line.ends_with('\n') {
        out.push_str("\n\\ No newline at end of file");
    }
}
