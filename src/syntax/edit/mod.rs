//! Plans structural edits: source text and a target go in, and a list of ranges comes out.
//!
//! Bytes outside the target never change, so the diff shows only what was asked for.
//! Nothing here touches the disk, repairs or formats; the tools' write path does that.

mod comments;
mod error;
mod named;
mod sexp;
mod splice;

use std::ops::Range;

pub use error::{Ambiguity, EditError, Input, Place};
pub use named::{Named, edit_named};
use schemars::JsonSchema;
use serde::Deserialize;
pub use sexp::{FEW_PLACES, Matching, edit_matching};
pub use splice::comments_start;

use super::forms::unqualified;
use super::{Kind, Lexer, LineIndex, Node, TextEdits, Tree};

type Result<T> = std::result::Result<T, EditError>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    #[default]
    Replace,
    InsertBefore,
    InsertAfter,
}

#[derive(Debug, Default)]
pub struct Edit {
    pub edits: TextEdits,
    /// These say what the edit did beyond what was asked.
    pub notes: Vec<String>,
}

/// This is code to put in, or to look for: complete forms and comments, without blanks around them.
struct Code<'c> {
    text: &'c str,
    forms: usize,
    /// It holds `~@` or `#?@`, so it may stand for any number of forms.
    splices: bool,
    /// It holds a `#(…)`, at any depth.
    has_short_function: bool,
    /// Its author began it with a comment, which stands for any above its target.
    has_heading: bool,
    first_form: Option<Kind>,
    last: Option<Kind>,
}

impl<'c> Code<'c> {
    fn new(text: &'c str, input: Input) -> Result<Self> {
        let tree = parse_whole(text, input)?;
        let mut solid = Lexer::new(text).filter(|token| !matches!(token.kind, Kind::Space | Kind::Newline));
        let first = solid.next();
        let last = solid.last().or(first);
        Ok(Self {
            text: first.zip(last).map_or("", |(first, last)| &text[first.start..last.end]),
            forms: tree.root().forms().count(),
            splices: tree.root().forms().any(|form| is_splice(form.kind())),
            has_short_function: tree.root().descendants().any(|node| node.kind() == Kind::Fn),
            has_heading: first.is_some_and(|token| text[token.range()].starts_with(';')),
            first_form: tree.root().forms().next().map(Node::kind),
            last: last.map(|token| token.kind),
        })
    }
}

fn is_splice(kind: Kind) -> bool {
    matches!(kind, Kind::UnquoteSplicing | Kind::SplicingConditional)
}

fn parse_whole(text: &str, input: Input) -> Result<Tree<'_>> {
    super::parse_whole(text).map_err(|error| EditError::Unreadable { input, error })
}

/// Tells of a target that the program never runs.
fn dead_code_note(target: Node<'_>) -> Option<String> {
    let cause = target.ancestors().find_map(|outer| match outer.kind() {
        Kind::Discard => Some("under `#_`"),
        _ => (outer.head().map(unqualified) == Some("comment")).then_some("inside a `comment` form"),
    })?;
    Some(format!("The edited code is {cause}, so it does not run."))
}

/// Narrows the candidates to those that start on `line`, or else to those that span it.
fn on_line<T: Copy>(candidates: &[T], line: usize, source: &str, range: impl Fn(T) -> Range<usize>) -> Vec<T> {
    let lines = LineIndex::new(source);
    let span = |candidate: &T| lines.line(range(*candidate).start)..=lines.line(range(*candidate).end);
    let starting: Vec<T> = candidates.iter().filter(|it| *span(it).start() == line).copied().collect();
    if starting.is_empty() {
        candidates.iter().filter(|it| span(it).contains(&line)).copied().collect()
    } else {
        starting
    }
}
