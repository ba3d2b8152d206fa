//! Says why a structural edit was refused. These are data, which the tools put into words.

use crate::syntax::{Kind, Position};

/// In these, `named` has every named form of the file, the nearest name first. `method` is the whole identifier of
/// one candidate, if dispatch values would tell them apart. A branch is known by its position in an `if` or the like.
#[derive(Debug)]
pub enum EditError {
    Unreadable { input: Input, error: String },
    PatternHasNoForm,
    NothingToInsert,
    AddsTooMuch { max_bytes: usize },
    CommentHasNoName,
    NoSuchForm { form_type: String, identifier: String, named: Vec<Place> },
    SeveralForms { target: String, ambiguity: Ambiguity, places: Vec<Place>, method: Option<String> },
    NoMatch { pattern: String, nearest: Vec<Place> },
    SeveralMatches { ambiguity: Ambiguity, places: Vec<Place> },
    IsBranch { head: String, at: Position },
    PrefixNeedsOneForm { prefix: String, at: Position },
    PrefixNeedsKind { kind: Kind, at: Position },
    BreaksPairs { at: Position },
    NestsShortFunctions { at: Position },
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Source,
    Pattern,
    NewCode,
}

#[derive(Clone, Copy, Debug)]
pub enum Ambiguity {
    Several,
    SeveralOnLine,
    NoneOnLine,
    OtherDispatchValue,
}

/// A place is a candidate for the target, with a label by which a person can tell it from the others.
#[derive(Debug)]
pub struct Place {
    pub offset: usize,
    pub label: String,
}
