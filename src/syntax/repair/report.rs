//! Says what a repair did, or why there was none, in words for the one who sent the code.

use std::fmt;

use crate::syntax::Position;

/// A summary spells out this many changes.
const MAX_LISTED: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repaired {
    pub text: String,
    /// The changes are in the order of the text.
    pub changes: Vec<Change>,
}

impl Repaired {
    /// A summary looks like "added `)` at line 2, column 17; removed `]` at line 5, column 3".
    pub fn summary(&self) -> String {
        let mut parts: Vec<String> = self.changes.iter().take(MAX_LISTED).map(Change::to_string).collect();
        if self.changes.len() > MAX_LISTED {
            parts.push(format!("and {} more", self.changes.len() - MAX_LISTED));
        }
        parts.join("; ")
    }
}

/// Some closers gave way to others at one place. Either side may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The position is in the text as it was given.
    pub position: Position,
    pub removed: String,
    pub added: String,
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { position, removed, added } = self;
        match (removed.is_empty(), added.is_empty()) {
            (true, _) => write!(out, "added `{added}` at {position}"),
            (_, true) => write!(out, "removed `{removed}` at {position}"),
            _ => write!(out, "replaced `{removed}` with `{added}` at {position}"),
        }
    }
}

/// A refusal says why the text was not repaired: where it goes wrong, and the likely causes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{position}: {reason}")]
pub struct Refusal {
    pub position: Position,
    pub(super) reason: String,
}
