//! Says what the reader could not read, and where.

use super::{MAX_DEPTH, Position};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text ended with this delimiter open.
    Unclosed {
        open: char,
    },
    /// A closer is of another type than the delimiter that is open.
    Mismatched {
        open: char,
        open_offset: usize,
        found: char,
    },
    /// A closer came with nothing open.
    Stray {
        found: char,
    },
    UnterminatedString,
    /// Reader sugar has no form after it.
    MissingForm,
    Unreadable,
    TooDeep,
    TooLarge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: ErrorKind,
    pub offset: usize,
}

impl SyntaxError {
    /// Says whether adding or removing closers could cure it.
    pub fn is_delimiter(&self) -> bool {
        matches!(self.kind, ErrorKind::Unclosed { .. } | ErrorKind::Mismatched { .. } | ErrorKind::Stray { .. })
    }

    /// Gives the error with its place, such as "line 2, column 3: `(` is never closed".
    pub fn describe(&self, text: &str) -> String {
        format!("{}: {}", Position::of(text, self.offset), self.cause(text))
    }

    /// Gives the error in words, without its place.
    pub fn cause(&self, text: &str) -> String {
        match self.kind {
            ErrorKind::Unclosed { open } => format!("`{open}` is never closed"),
            ErrorKind::Mismatched { open, open_offset, found } => {
                format!("`{found}` does not close the `{open}` at {}", Position::of(text, open_offset))
            }
            ErrorKind::Stray { found } => format!("`{found}` closes nothing"),
            ErrorKind::UnterminatedString => "this string has no closing quote".into(),
            ErrorKind::MissingForm => "a form must follow this reader prefix".into(),
            ErrorKind::Unreadable => "this is not a readable form".into(),
            ErrorKind::TooDeep => format!("forms nest more than {MAX_DEPTH} deep"),
            ErrorKind::TooLarge => "the text is 2 GiB or more".into(),
        }
    }
}
