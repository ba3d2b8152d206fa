//! Phrases a refusal: what is wrong, where, and the likely causes.

use std::ops::Range;

use super::edits;
use super::search::{Fix, Reading};
use super::tokens::{Class, Tokens};
use crate::base::text;
use crate::syntax::{ErrorKind, Kind, Lexer, Position, SyntaxError, TextEdit, parse};

/// A refusal lists this many readings, and this many typos of each.
const MAX_LISTED: usize = 3;
const MAX_SHOWN_BYTES: usize = 600;

/// A refusal says why the text was not repaired: where it goes wrong, and the likely causes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

impl Refusal {
    pub fn at(text: &str, offset: usize, reason: &str) -> Self {
        Self(format!("{}: {reason}", Position::of(text, offset)))
    }
}

pub fn reader_error(text: &str, error: &SyntaxError) -> Refusal {
    Refusal(error.describe(text))
}

/// Refuses faults that unbalance a text though its closers may be right.
pub fn ensure_closers_can_help(text: &str) -> Result<(), Refusal> {
    let mut runaway = None;
    for token in Lexer::new(text) {
        let source = &text[token.range()];
        match token.kind {
            Kind::Symbol if source == "<<<<<<<" && (token.start == 0 || text[..token.start].ends_with('\n')) => {
                return Err(Refusal::at(
                    text,
                    token.start,
                    "this is a merge conflict marker. Resolve the conflict first",
                ));
            }
            Kind::Str | Kind::Regex if runaway.is_none() && has_run_away(text, token.range()) => {
                runaway = Some(token.start)
            }
            Kind::Invalid if source.trim_start_matches('#').starts_with('"') => {
                return Err(missing_quote(text, runaway.unwrap_or(token.start)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Quotes that pair up wrongly in a broken form hide some of its delimiters.
pub fn ensure_quotes_pair_up(text: &str, tokens: &Tokens) -> Result<(), Refusal> {
    let mut strings = tokens.list.iter().filter(|token| token.class == Class::Text).map(|token| token.start..token.end);
    let hides_delimiters = |string: &Range<usize>| text[string.clone()].contains(['(', ')', '[', ']', '{', '}']);
    let runaway = strings.find(|string| has_run_away(text, string.clone()) && hides_delimiters(string));
    runaway.map_or(Ok(()), |string| Err(missing_quote(text, string.start)))
}

/// A string that lost its closing quote ends at the next one's opening quote: against its text, or forms later.
fn has_run_away(text: &str, string: Range<usize>) -> bool {
    text[string.end..].starts_with(char::is_alphanumeric) || text[string].contains("\n(def")
}

fn missing_quote(text: &str, offset: usize) -> Refusal {
    let reason = "this string has no closing quote. Add one, or write a quote inside a string as \\\"";
    Refusal::at(text, offset, reason)
}

/// A spare `]` or `}` after a blank was likely `[]` or `{}`. The search only supposes openers before tokens.
pub fn ensure_no_lost_opener(text: &str, tokens: &Tokens, edits: &[TextEdit]) -> Result<(), Refusal> {
    for TextEdit { range, .. } in edits {
        let (class, reason) = match text[range.clone()].chars().next() {
            Some(']') => (Class::Vector, "`]` has no opener. Likely cause: a `[` is missing"),
            Some('}') => (Class::Map, "`}` has no opener. Likely cause: a `{` is missing"),
            _ => continue,
        };
        let line = text[..range.start].rsplit('\n').next().unwrap_or_default();
        if tokens.lacking_openers.contains(&class) && line.ends_with(' ') && !line.trim().is_empty() {
            return Err(Refusal::at(text, range.start, reason));
        }
    }
    Ok(())
}

/// Gives the reader's first complaint about a broken form, and then `advice`.
pub fn in_form(text: &str, form: Range<usize>, advice: &str) -> Refusal {
    let tree = parse(&text[form.clone()]);
    let Some(&(mut error)) = tree.errors().iter().find(|error| error.is_delimiter()) else {
        return Refusal::at(text, form.start, advice);
    };
    error.offset += form.start;
    if let ErrorKind::Mismatched(open_offset) = &mut error.kind {
        *open_offset += form.start;
    }
    Refusal(format!("{}. {advice}", error.describe(text)))
}

/// Shows two readings of the form at `offset`, of which either may be meant.
pub fn both_fit(text: &str, offset: usize, readings: [&str; 2]) -> Refusal {
    // Of a long form, only the lines from the first that differs are shown.
    let same = readings[0].bytes().zip(readings[1].bytes()).take_while(|(one, other)| one == other).count();
    let start =
        readings[0][..same].rfind('\n').filter(|_| readings[0].len() > MAX_SHOWN_BYTES).map_or(0, |end| end + 1);
    let [one, other] = readings.map(|code| text::shorten(code[start..].trim_end(), MAX_SHOWN_BYTES));
    Refusal::at(
        text,
        offset,
        &format!("the delimiters do not balance, and two readings fit. Send the one you mean:\n{one}\n{other}"),
    )
}

/// Describes the reading which needs an opener, or how the readings differ that are too close to tell apart.
pub fn likely_causes(text: &str, tokens: &Tokens, readings: &[&Reading]) -> String {
    let each: Vec<_> = readings.iter().take(MAX_LISTED).map(|reading| typos(tokens, reading)).collect();
    let describe = |typos: &Vec<TextEdit>| {
        let own = typos.iter().filter(|typo| !each.iter().all(|other| other.contains(typo)));
        let listed: Vec<_> = if own.clone().next().is_some() { own.collect() } else { typos.iter().collect() };
        listed.into_iter().take(MAX_LISTED).map(|typo| in_words(text, typo)).collect::<Vec<_>>().join(" and ")
    };
    match each.iter().map(describe).collect::<Vec<_>>().as_slice() {
        [only] => format!("Likely cause: {only}"),
        several => format!("Likely causes, too close to choose between: {}", several.join("; or ")),
    }
}

/// Describes the typos that one reading assumes.
pub fn only_cause(text: &str, tokens: &Tokens, reading: &Reading) -> String {
    typos(tokens, reading).iter().take(MAX_LISTED).map(|typo| in_words(text, typo)).collect::<Vec<_>>().join(" and ")
}

/// Gives the openers that a reading lacks, and then its edits of closers.
fn typos(tokens: &Tokens, reading: &Reading) -> Vec<TextEdit> {
    let openers = reading.fixes.iter().filter_map(|&(gap, fix)| {
        let Fix::Opener(class) = fix else { return None };
        let at = tokens.list[gap].start;
        Some(TextEdit { range: at..at, text: class.opener().into() })
    });
    openers.chain(edits::of_reading(tokens, reading)).collect()
}

fn in_words(text: &str, typo: &TextEdit) -> String {
    let position = Position::of(text, typo.range.start);
    match (&text[typo.range.clone()], typo.text.as_str()) {
        ("", opener @ ("(" | "[" | "{")) => format!("an opening `{opener}` is missing at {position}"),
        ("", added) => format!("`{added}` is missing at {position}"),
        (removed, "") => format!("`{removed}` at {position} is extra"),
        (removed, added) => format!("`{removed}` at {position} should be `{added}`"),
    }
}
