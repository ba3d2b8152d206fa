//! Phrases a refusal: what is wrong, where, and the likely causes.

use std::ops::Range;

use super::edits;
use super::report::Refusal;
use super::search::{Fix, Reading};
use super::tokens::{Class, Tokens};
use crate::syntax::{ErrorKind, Kind, Lexer, LineIndex, Position, SyntaxError, TextEdit, Token, parse};

/// A refusal lists this many readings, and this many typos of each.
const MAX_LISTED: usize = 3;

fn refusal(text: &str, offset: usize, reason: impl Into<String>) -> Refusal {
    Refusal { position: Position::of(text, offset), reason: reason.into() }
}

pub fn reader_error(text: &str, error: &SyntaxError) -> Refusal {
    refusal(text, error.offset, error.cause(text))
}

/// Finds faults that unbalance a text though its closers may be right.
pub fn beyond_closers(text: &str) -> Option<Refusal> {
    let mut runaway = None;
    for token in Lexer::new(text) {
        let source = &text[token.range()];
        match token.kind {
            Kind::Symbol if source == "<<<<<<<" && (token.start == 0 || text[..token.start].ends_with('\n')) => {
                return Some(refusal(text, token.start, "this is a merge conflict marker. Resolve the conflict first"));
            }
            Kind::Str | Kind::Regex if runaway.is_none() && has_run_away(text, token) => runaway = Some(token.start),
            Kind::Invalid if source.trim_start_matches('#').starts_with('"') => {
                return Some(missing_quote(text, runaway.unwrap_or(token.start)));
            }
            _ => {}
        }
    }
    None
}

/// Quotes that pair up wrongly in a broken form hide some of its delimiters.
pub fn runaway_string(text: &str, tokens: &Tokens) -> Option<Refusal> {
    let strings = tokens.list.iter().filter(|token| token.class == Class::Text);
    let mut tokens = strings.map(|token| Token { kind: Kind::Str, start: token.start, end: token.end });
    let hides_delimiters = |token: &Token| text[token.range()].contains(['(', ')', '[', ']', '{', '}']);
    tokens
        .find(|token| has_run_away(text, *token) && hides_delimiters(token))
        .map(|token| missing_quote(text, token.start))
}

/// A string that lost its closing quote ends at the next one's opening quote: against its text, or forms later.
fn has_run_away(text: &str, string: Token) -> bool {
    text[string.end..].starts_with(char::is_alphanumeric) || text[string.range()].contains("\n(def")
}

fn missing_quote(text: &str, offset: usize) -> Refusal {
    let reason = "this string has no closing quote. Add one, or write a quote inside a string as \\\"";
    refusal(text, offset, reason)
}

/// A spare `]` or `}` after a blank was likely `[]` or `{}`. The search only supposes openers before tokens.
pub fn lost_empty_opener(text: &str, tokens: &Tokens, edits: &[TextEdit]) -> Option<Refusal> {
    let lacking = tokens.lacking_openers();
    edits.iter().find_map(|edit| {
        let closer = text[edit.range.clone()].bytes().next().filter(|&closer| closer != b')')?;
        let class = lacking.iter().find(|class| class.closer() == closer)?;
        let line = text[..edit.range.start].rsplit('\n').next()?;
        (line.ends_with(' ') && !line.trim().is_empty()).then(|| {
            let reason =
                format!("`{}` has no opener. Likely cause: a `{}` is missing", char::from(closer), class.opener());
            refusal(text, edit.range.start, reason)
        })
    })
}

/// Gives the reader's first complaint about a broken form, and then `advice`.
pub fn in_form(text: &str, form: Range<usize>, advice: &str) -> Refusal {
    let tree = parse(&text[form.clone()]);
    let Some(&(mut error)) = tree.errors().iter().find(|error| error.is_delimiter()) else {
        return refusal(text, form.start, advice);
    };
    error.offset += form.start;
    if let ErrorKind::Mismatched { open_offset, .. } = &mut error.kind {
        *open_offset += form.start;
    }
    refusal(text, error.offset, format!("{}. {advice}", error.cause(text)))
}

/// Describes the reading which needs an opener, or how the readings differ that are too close to tell apart.
pub fn likely_causes(text: &str, tokens: &Tokens, readings: &[&Reading]) -> String {
    let each: Vec<Vec<String>> = readings.iter().take(MAX_LISTED).map(|reading| typos(text, tokens, reading)).collect();
    let describe = |typos: &Vec<String>| {
        let own = typos.iter().filter(|typo| !each.iter().all(|other| other.contains(typo)));
        let listed: Vec<_> = if own.clone().next().is_some() { own.collect() } else { typos.iter().collect() };
        listed.into_iter().take(MAX_LISTED).cloned().collect::<Vec<_>>().join(" and ")
    };
    match each.iter().map(describe).collect::<Vec<_>>().as_slice() {
        [only] => format!("Likely cause: {only}"),
        several => format!("Likely causes, too close to choose between: {}", several.join("; or ")),
    }
}

fn typos(text: &str, tokens: &Tokens, reading: &Reading) -> Vec<String> {
    let lines = LineIndex::new(text);
    let openers = reading.fixes.iter().filter_map(|&(gap, fix)| {
        let Fix::Opener(class) = fix else { return None };
        let opener = class.opener();
        Some(format!("an opening `{opener}` is missing at {}", Position::of(text, tokens.list[gap].start)))
    });
    let closers = edits::of_reading(tokens, reading).into_iter().map(|edit| {
        let change = edits::describe(&edit, text, &lines);
        match (change.removed.as_str(), change.added.as_str()) {
            ("", added) => format!("`{added}` is missing at {}", change.position),
            (removed, "") => format!("`{removed}` at {} is extra", change.position),
            (removed, added) => format!("`{removed}` at {} should be `{added}`", change.position),
        }
    });
    openers.chain(closers).collect()
}
