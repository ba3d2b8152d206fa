//! Turns a reading into the fewest changes of text.

use super::report::Change;
use super::search::{Fix, Reading};
use super::tokens::{Class, Gap, Tokens};
use super::typo_costs::shared_ends;
use crate::syntax::{LineIndex, Position, TextEdit};

pub fn describe(edit: &TextEdit, text: &str, lines: &LineIndex) -> Change {
    let (at, line_start) = (edit.range.start, lines.line_start(edit.range.start));
    let position = Position { line: lines.line(at), ..Position::of(&text[line_start..], at - line_start) };
    Change { position, removed: text[edit.range.clone()].into(), added: edit.text.clone() }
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
    let mut wrong = offsets[start..offsets.len() - end].iter();
    let mut right = meant[start..meant.len() - end].iter();
    let mut at = start.checked_sub(1).map_or(gap.start, |last_kept| offsets[last_kept] + 1);
    loop {
        let (range, added) = match (wrong.next(), right.next().map(|&closer| char::from(closer))) {
            (None, None) => return,
            (Some(&offset), added) => (offset..offset + 1, added),
            (None, added) => (at..at, added),
        };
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
