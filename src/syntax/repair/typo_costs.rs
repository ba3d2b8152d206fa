//! Judges how likely a writer is to have put one run of closers where another was meant.

use super::Cost;
use super::tokens::{Gap, Place};
use crate::syntax::MAX_DEPTH;

/// A miscount at the end of a form is by far the commonest typo, and being off by more is hardly rarer.
const MISCOUNT_AT_END: Cost = 18;
const FURTHER_AT_END: Cost = 3;
const MISCOUNT_AT_LINE_END: Cost = 34;
const FURTHER_AT_LINE_END: Cost = 45;
const DROPPED_MID_LINE: Cost = 34;
const ADDED_MID_LINE: Cost = 83;
/// This is for an extra closer where none belongs, or of a type that does not belong.
const UNPROMPTED: Cost = 53;
const WRONG_TYPE: Cost = 24;
/// Most broken forms have one typo.
pub const FURTHER_TYPO: Cost = 28;
pub const ONE_MORE_SLIP: Cost = DROPPED_MID_LINE + FURTHER_TYPO;
pub const DROPPED_OPENER: Cost = 57;

/// Longer runs are not compared closer by closer.
const MAX_COMPARED: usize = 24;

/// Gives the least that it can cost to make up a difference between openers and closers.
pub fn least_to_balance(difference: i32) -> Cost {
    if difference == 0 { 0 } else { MISCOUNT_AT_END + FURTHER_AT_END * (difference.abs() - 1) }
}

/// Gives the cost of the wrong count alone, or `None` when the gap cannot have it.
pub fn miscount(gap: &Gap, meant: usize) -> Option<Cost> {
    let written = gap.closers.len();
    let further = written.abs_diff(meant) as Cost - 1;
    let cost = match gap.place {
        _ if written == meant => return Some(0),
        _ if written > meant + MAX_DEPTH => return None,
        _ if meant == 0 && gap.is_tight => return None,
        Place::FormEnd => MISCOUNT_AT_END + FURTHER_AT_END * further,
        Place::LineEnd => MISCOUNT_AT_LINE_END + FURTHER_AT_LINE_END * further,
        Place::MidLine if meant > written => DROPPED_MID_LINE * (further + 1),
        Place::MidLine => ADDED_MID_LINE * (further + 1),
    };
    let is_glued = written == 0 && gap.is_tight && gap.follows_opener;
    Some(if meant == 0 || is_glued { cost + UNPROMPTED } else { cost })
}

/// Gives the cost of the differences that a wrong count does not explain.
pub fn mistype(written: &[u8], meant: &[u8]) -> Cost {
    let (start, end) = shared_ends(written, meant);
    let (wrong, right) = (&written[start..written.len() - end], &meant[start..meant.len() - end]);
    let is_unprompted = |closer: &u8| *closer != b')' && !meant.contains(closer);
    match (wrong.len(), right.len()) {
        (0, _) => 0,
        (_, 0) if wrong.iter().any(is_unprompted) => UNPROMPTED,
        (_, 0) => 0,
        (1, 1) => WRONG_TYPE,
        (one, other) if one.max(other) > MAX_COMPARED => WRONG_TYPE * one.min(other) as Cost,
        (one, other) => {
            let as_text = |closers| str::from_utf8(closers).unwrap_or_default();
            WRONG_TYPE * (strsim::osa_distance(as_text(wrong), as_text(right)) - one.abs_diff(other)) as Cost
        }
    }
}

/// Says how many closers two runs share at their start, and how many of the rest at their end.
pub fn shared_ends(one: &[u8], other: &[u8]) -> (usize, usize) {
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let end = one[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (start, end)
}
