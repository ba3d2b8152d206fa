//! Judges how the writer of a broken form indents, and so how far its indentation can be believed.

use super::tokens::advance;
use crate::syntax::{Kind, Lexer};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum IndentStyle {
    #[default]
    Indented,
    /// The children of the outermost form stand at the margin.
    Wrapper,
    /// Lists stand at the margin, one a line, so the text is most likely a script.
    Flat,
    /// Nested lines are not indented.
    Unindented,
}

impl IndentStyle {
    /// `source` starts at the start of a line.
    pub fn of(source: &str, margin: i32) -> Self {
        let lines: Vec<Line> = lines(source).collect();
        let after_openers = lines.windows(2).filter(|pair| pair[0].leaves_open);
        let unindented = after_openers.clone().filter(|pair| pair[1].column <= pair[0].column).count();
        match lines.get(1..).unwrap_or_default() {
            // A missing closer makes one such line.
            _ if unindented >= 2 && 3 * unindented > 2 * after_openers.count() => Self::Unindented,
            later if later.iter().any(|line| line.column > margin) => Self::Indented,
            later if later.iter().all(|line| matches!(line.first, b'(' | b')' | b'#' | b'@')) => Self::Flat,
            _ => Self::Unindented,
        }
    }
}

/// This is a line that has code.
pub struct Line {
    pub start: usize,
    /// These are the offset, kind, first byte and column of its first token.
    pub token: usize,
    pub kind: Kind,
    first: u8,
    pub column: i32,
    /// It opens a collection that it does not close.
    leaves_open: bool,
}

pub fn lines(text: &str) -> impl Iterator<Item = Line> {
    let mut tokens = Lexer::new(text);
    let mut next_start = 0;
    std::iter::from_fn(move || {
        let mut line: Option<Line> = None;
        let mut open = 0_usize;
        for token in tokens.by_ref() {
            match token.kind {
                Kind::Newline => next_start = token.end,
                Kind::Open => open += 1,
                Kind::Close => open = open.saturating_sub(1),
                _ => {}
            }
            if line.is_some() && token.kind == Kind::Newline {
                break;
            }
            if line.is_none() && !token.kind.is_trivia() {
                let (start, first) = (next_start, text.as_bytes()[token.start]);
                let column = advance(0, &text[start..token.start]);
                line = Some(Line { start, token: token.start, kind: token.kind, first, column, leaves_open: false });
            }
        }
        line.map(|line| Line { leaves_open: open > 0, ..line })
    })
}
