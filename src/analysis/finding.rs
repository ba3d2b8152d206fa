//! What the checker reports.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub fault: Fault,
    pub level: Level,
    pub range: Range<usize>,
    /// This says what is wrong, and then its fix. It holds no line number, so that it stays the same as code moves.
    pub message: String,
    /// It lies where a macro may give the code another meaning. Only its being new after an edit elsewhere counts.
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Error,
    Warning,
    Info,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    Syntax,
    DuplicateMapKey,
    DuplicateSetKey,
    NotAFunction,
    MacroAsValue,
    UnexpectedRecur,
    UnresolvedSymbol,
    UnresolvedVar,
    UnresolvedNamespace,
    MissingNamespace,
    UnresolvedJava,
    InvalidArity,
    PrivateCall,
    NamespaceMismatch,
    UnusedNamespace,
    UnusedReferredVar,
}

impl Fault {
    /// Where clj-kondo has the same linter, this is its name for it, so that its config applies.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::DuplicateMapKey => "duplicate-map-key",
            Self::DuplicateSetKey => "duplicate-set-key",
            Self::NotAFunction => "not-a-function",
            Self::MacroAsValue => "macro-as-value",
            Self::UnexpectedRecur => "unexpected-recur",
            Self::UnresolvedSymbol => "unresolved-symbol",
            Self::UnresolvedVar => "unresolved-var",
            Self::UnresolvedNamespace => "unresolved-namespace",
            Self::MissingNamespace => "missing-namespace",
            Self::UnresolvedJava => "unresolved-java",
            Self::InvalidArity => "invalid-arity",
            Self::PrivateCall => "private-call",
            Self::NamespaceMismatch => "namespace-name-mismatch",
            Self::UnusedNamespace => "unused-namespace",
            Self::UnusedReferredVar => "unused-referred-var",
        }
    }
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Info => "info",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Error, Self::Warning, Self::Info].into_iter().find(|level| level.name() == name)
    }
}

impl Finding {
    pub fn error(fault: Fault, range: Range<usize>, message: impl Into<String>) -> Self {
        Self { fault, level: Level::Error, range, message: message.into(), is_doubtful: false }
    }

    pub fn warning(fault: Fault, range: Range<usize>, message: impl Into<String>) -> Self {
        Self { level: Level::Warning, ..Self::error(fault, range, message) }
    }
}
