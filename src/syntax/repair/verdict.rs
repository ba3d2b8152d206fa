//! Weighs the signs of missing code, by `config/repair-weights.txt`, and puts the strongest into words.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Cost;
use super::signs::Signs;

/// Only these signs show that a single line was cut off.
const ON_ONE_LINE: [&str; 4] = ["lacks-a-part", "only-signature", "ends-on-opener", "ends-long-text"];

const IS_WHOLE: &str = "the form is whole before its last lines";
/// These are the signs that a refusal can name, by what it says of them.
const MEANINGS: [(&str, &str); 13] = [
    ("several closers are wrong within the form", "two-within"),
    ("many forms are still open", "four-at-end"),
    ("the text ends inside its last form", "ends-long-text"),
    ("the line stops at a blank", "ends-on-blank"),
    ("the line stops at an opener", "ends-on-opener"),
    ("the line stops at an unknown name", "ends-on-unknown word-cut word-broken"),
    (
        "a form lacks a part that it usually has",
        "seems-short usually-longer lacks-a-part inner-is-short short-chain no-default",
    ),
    ("a definition has no body", "only-signature only-preamble"),
    (IS_WHOLE, "ends-before-call ends-paragraph"),
    (
        "a line is indented for a form that is not there",
        "deep-line deep-line-here aligned-body starts-indented indented-form shifted",
    ),
    ("the next line does not fit on", "odd-next"),
    ("a name is used that nothing binds", "unbound-name"),
    (
        "a name is bound and never used",
        "unused-local unused-local-here unused-parameter unused-here unused-whole unused-last",
    ),
];

/// A rule's weight counts when all its conditions hold. A condition is a sign, or `!` and a sign that must be absent.
static RULES: LazyLock<Vec<(Cost, Vec<&str>)>> = LazyLock::new(|| {
    let rule = |line: &'static str| {
        let mut fields = line.split_whitespace();
        Some((fields.next()?.parse().ok()?, fields.collect()))
    };
    let lines = include_str!("../../../config/repair-weights.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| rule(line).expect("the table is well formed")).collect()
});

/// Gives the strongest signs in words, if they say that code is missing.
pub fn of_missing_code(signs: &Signs) -> Option<String> {
    // No line can be lost from a one-liner, and slips there are many.
    if signs.has("one-liner") && !ON_ONE_LINE.iter().any(|sign| signs.has(sign)) {
        return None;
    }
    // Every form in it is closed, and only the reader conditional around them is not.
    if signs.has("whole-conditional") && !signs.has("several-places") {
        return None;
    }
    // To drop the closer would fold two definitions into one, which then loads and passes.
    if signs.has("spare") && signs.has("rest-stands-alone") {
        return Some(IS_WHOLE.into());
    }
    let mut shares: FxHashMap<&str, Cost> = signs.0.iter().map(|sign| (sign.as_str(), 0)).collect();
    let mut total = 0;
    for (weight, conditions) in RULES.iter() {
        if conditions.iter().all(|it| shares.contains_key(it.trim_start_matches('!')) != it.starts_with('!')) {
            total += weight;
            conditions.iter().for_each(|sign| shares.get_mut(sign).into_iter().for_each(|share| *share += weight));
        }
    }
    let share_of = |signs: &str| signs.split(' ').filter_map(|sign| shares.get(sign)).sum::<Cost>();
    let mut reasons = MEANINGS.map(|(meaning, signs)| (share_of(signs), meaning));
    reasons.sort_by_key(|(share, _)| -share);
    let strongest: Vec<&str> = reasons.iter().take(2).filter(|(share, _)| *share > 0).map(|it| it.1).collect();
    (total > 0).then(|| strongest.join(", and "))
}
