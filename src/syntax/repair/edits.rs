//! Turns a reading into the fewest changes of text, and those into words.

use super::search::{Fix, Reading};
use super::tokens::{Class, Gap, Tokens};
use super::typo_costs::shared_ends;
use crate::syntax::{Position, TextEdit, TextEdits};

/// A summary spells out this many changes.
const MAX_LISTED: usize = 12;

/// Says what the edits change. The places are those in `text`, as it was given.
pub fn summary(text: &str, edits: &TextEdits) -> String {
    let describe = |edit: &TextEdit| {
        let position = Position::of(text, edit.range.start);
        match (&text[edit.range.clone()], edit.text.as_str()) {
            ("", added) => format!("added `{added}` at {position}"),
            (removed, "") => format!("removed `{removed}` at {position}"),
            (removed, added) => format!("replaced `{removed}` with `{added}` at {position}"),
        }
    };
    let listed = edits.iter().take(MAX_LISTED).map(describe).collect::<Vec<_>>().join("; ");
    let more = edits.iter().skip(MAX_LISTED).count();
    if more == 0 { listed } else { format!("{listed}; and {more} more") }
}

/// Gives the edits of closers that a reading asks for, in order.
pub fn of_reading(tokens: &Tokens, reading: &Reading) -> Vec<TextEdit> {
    let mut edits = Vec::new();
    let mut awaited: Vec<u8> = Vec::new();
    let mut fixes = reading.fixes.iter().peekable();
    for (index, gap) in tokens.gaps.iter().enumerate() {
        let (mut count, mut supposed) = (gap.closers.len(), None);
        while let Some((_, fix)) = fixes.next_if(|(at, _)| *at == index) {
            match *fix {
                Fix::Closers(meant) => count = meant,
                Fix::Opener(class) => supposed = Some(class),
            }
        }
        let meant: Vec<u8> = awaited.drain(awaited.len() - count..).rev().collect();
        edit_gap(tokens, gap, &meant, &mut edits);
        let opened = tokens.list.get(index).and_then(|token| token.opens);
        awaited.extend(supposed.into_iter().chain(opened).map(Class::closer));
    }
    edits
}

/// Blanks and comments among the closers stay where they are.
fn edit_gap(tokens: &Tokens, gap: &Gap, meant: &[u8], edits: &mut Vec<TextEdit>) {
    let offsets = &tokens.closer_offsets[gap.closers.clone()];
    let (start, end) = shared_ends(tokens.written(gap), meant);
    let (wrong, right) = (&offsets[start..offsets.len() - end], &meant[start..meant.len() - end]);
    let mut at = start.checked_sub(1).map_or(gap.start, |last_kept| offsets[last_kept] + 1);
    for index in 0..wrong.len().max(right.len()) {
        let range = wrong.get(index).map_or(at..at, |&offset| offset..offset + 1);
        let added = right.get(index).map(|&closer| char::from(closer));
        at = range.end;
        match edits.last_mut().filter(|last| last.range.end == range.start) {
            Some(last) => {
                last.range.end = range.end;
                last.text.extend(added);
            }
            None => edits.push(TextEdit { range, text: added.into_iter().collect() }),
        }
    }
}
