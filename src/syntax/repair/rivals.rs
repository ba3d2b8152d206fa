//! Weighs whole readings against each other, by what only their finished text can show.

use std::ops::Range;

use super::names::{Names, is_threaded};
use super::search::Reading;
use super::shapes::MALFORMED;
use super::tokens::Tokens;
use super::{Cost, Evidence, edits};
use crate::syntax::{TextEdits, parse};

/// Names are counted in this many readings, and in none that is further than this behind the best.
const MAX_WEIGHED: usize = 6;
const WITHIN: Cost = 50;
const UNKNOWN_NAME: Cost = 30;
const UNUSED_NAME: Cost = 12;
/// A reading fits as well as another if, typos aside, it is no odder than this.
const AS_FITTING: Cost = 30;
/// One with a likelier typo fits unless a form in it is malformed, or a line is outside its form.
const AS_FITTING_IF_PLAINER: Cost = MALFORMED - 1;

/// Gives the text of a broken form as a reading would have it.
pub fn code_of(text: &str, form: &Range<usize>, tokens: &Tokens, reading: &Reading) -> String {
    let mut within = TextEdits::default();
    for edit in edits::of_reading(tokens, reading) {
        within.push(edit.range.start - form.start..edit.range.end - form.start, edit.text);
    }
    within.apply(&text[form.clone()])
}

/// A misplaced closer often puts a local's uses outside its scope. Readings that do so fall behind those that do not.
pub fn weigh_names(readings: &mut [Reading], code_of: impl Fn(&Reading) -> String, evidence: &dyn Evidence) {
    let limit = readings.first().map_or(0, |best| best.cost + WITHIN);
    let mut near: Vec<&mut Reading> = readings.iter_mut().filter(|it| it.cost < limit && !it.lacks_opener()).collect();
    near.truncate(MAX_WEIGHED);
    if near.len() < 2 {
        return;
    }
    let cost_of = |reading: &&mut Reading| {
        let ends = evidence.loose_ends(&code_of(reading));
        UNKNOWN_NAME * ends.unknown.len() as Cost + UNUSED_NAME * ends.unused.len() as Cost
    };
    let costs: Vec<Cost> = near.iter().map(cost_of).collect();
    let least = costs.iter().copied().min().unwrap_or(0);
    near.into_iter().zip(costs).for_each(|(reading, cost)| reading.cost += (cost - least).min(2 * UNKNOWN_NAME));
    readings.sort_by_key(|reading| reading.cost);
}

/// Gives another reading that fits as well as the best, and gives one of the user's functions other arguments.
pub fn other_fitting(readings: &[Reading], code_of: impl Fn(&Reading) -> String, names: &Names<'_>) -> Option<String> {
    let (best, others) = readings.split_first()?;
    let (own_calls, _) = calls(&code_of(best), names);
    // Closers at the very end are what the writer is likeliest to have left out, however the code then looks.
    let is_as_plain = |other: &&Reading| {
        let tolerance = if other.has_fewer_typos_than(best) { AS_FITTING_IF_PLAINER } else { AS_FITTING };
        !other.lacks_opener()
            && other.fixes.len() <= best.fixes.len() + 1
            && other.oddness() <= best.oddness() + tolerance
    };
    let is_rival = |code: &String| matches!(calls(code, names), (other_calls, true) if other_calls != own_calls);
    others.iter().filter(is_as_plain).filter(|other| other.adds_no_more_than(best)).map(code_of).find(is_rival)
}

/// Gives the number of arguments in each call of a user's function, and whether every call fits its function.
fn calls(code: &str, names: &Names<'_>) -> (Vec<usize>, bool) {
    let (tree, mut own, mut all_fit) = (parse(code), Vec::new(), true);
    for list in tree.root().descendants() {
        if let Some((head, function)) = list.head().and_then(|head| Some((head, names.function(head)?))) {
            let count = list.forms().count() - 1 + usize::from(is_threaded(list));
            all_fit &= function.accepts(count);
            // Without its `:append true`, `spit` empties the file.
            own.extend((function.is_own || head == "spit").then_some(count));
        }
    }
    (own, all_fit)
}
