//! Says how well each kind of argument in `config/repair-shapes.txt` takes a token, and what it makes of a collection.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::Cost;
use super::shapes::Part;
use super::tokens::Class;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArgKind {
    /// This is a top-level form.
    Top,
    /// This is what a list calls.
    Head,
    /// This is an ordinary argument.
    #[serde(rename = "x")]
    Expression,
    /// This is in a vector or a set.
    Item,
    /// This is an argument that may as well be a function.
    Any,
    #[serde(rename = "f")]
    Function,
    #[serde(rename = "coll")]
    Collection,
    #[serde(rename = "n")]
    Number,
    #[serde(rename = "s")]
    Text,
    Test,
    /// These five are the first of a pair: in a map, `cond`, `case`, a reader conditional, a binding vector.
    Key,
    Clause,
    Constant,
    Feature,
    Binder,
    /// This is the second of a pair.
    Value,
    /// This is one of several forms, all but the last of them run for effect.
    Body,
    Branch,
    /// These two are a call that `->` gives its first argument, and one that `->>` gives its last.
    Step,
    LastStep,
    /// The kinds from here on are the syntax of a macro, so what they do not name will not compile.
    Name,
    Member,
    /// A name, a docstring and an attribute map are skipped when something else stands there.
    Label,
    Doc,
    Attrs,
    Bindings,
    Params,
    Pattern,
    /// This is what follows `:keys` or `:refer`.
    Names,
    /// This is anything in a map pattern.
    Destructured,
    Arity,
    Method,
    Methods,
    Signature,
    SignaturePart,
    NsClause,
    Lib,
    LibPart,
    Data,
}

/// This is for a token that the compiler would reject there.
const MISFIT: Cost = 43;
/// This is the surest sign of a missing opener.
const MACRO_AS_VALUE: Cost = 57;
/// This is for a token that compiles there, and would fail when run.
const UNLIKELY: Cost = 37;

impl ArgKind {
    pub fn named(name: &str) -> Self {
        Self::deserialize(StrDeserializer::<Error>::new(name)).expect("the table has only known kinds")
    }

    /// Gives the slot that a keyword opens for the next token, in a binding vector, a pattern or a libspec.
    pub fn announced_by(keyword: &str) -> Option<Self> {
        match keyword {
            ":let" => Some(Self::Bindings),
            ":as" => Some(Self::Name),
            ":keys" | ":strs" | ":syms" | ":refer" | ":refer-macros" | ":only" | ":exclude" => Some(Self::Names),
            _ => None,
        }
    }

    pub fn heeds_announcements(self) -> bool {
        matches!(self, Self::Binder | Self::Pattern | Self::Destructured | Self::LibPart)
    }

    pub fn is_skipped_by(self, class: Class) -> bool {
        match self {
            Self::Label => !class.is_symbol(),
            Self::Doc => class != Class::Text,
            Self::Attrs => class != Class::Map,
            _ => false,
        }
    }

    pub fn is_skippable(self) -> bool {
        matches!(self, Self::Label | Self::Doc | Self::Attrs)
    }

    /// Says whether this is a function's argument, as against a part of a macro's body.
    pub fn is_argument(self) -> bool {
        matches!(self, Self::Expression | Self::Function | Self::Collection | Self::Number | Self::Text)
    }

    pub fn starts_pair(self) -> bool {
        matches!(self, Self::Key | Self::Clause | Self::Constant | Self::Feature | Self::Binder)
    }

    /// Says how odd a token of this class is here. The cost is below zero when it is just what the slot is for.
    pub fn fit(self, class: Class) -> Cost {
        use Class::*;
        match (self, class) {
            (_, Opaque | Splice) => 0,
            (Self::Data | Self::Label | Self::Doc | Self::Attrs, _) => 0,

            (Self::Top, List) => 0,
            (Self::Top, Vector | Map | Set | Lambda) => 20,
            (Self::Top, Macro) => 2 * MACRO_AS_VALUE,
            (Self::Top, _) => UNLIKELY,

            (Self::Head, Function | Macro | Unknown) => 0,
            (Self::Head, Keyword) => -10,
            (Self::Head, Value) => 34,
            (Self::Head, List | Set | Map | Lambda) => 30,
            (Self::Head, _) => 50,

            (Self::Name | Self::Member, Value | Unknown | Function | Macro) => 0,
            (Self::Member, List) => 0,
            (Self::Binder | Self::Pattern, Value | Unknown) => -5,
            (Self::Binder | Self::Pattern, Function | Vector | Map) => 15,
            // This is the `&` before the rest.
            (Self::Pattern, Macro) => -4,
            (Self::Binder | Self::Pattern, Keyword | Macro) => 12,
            (Self::Bindings | Self::Params | Self::Methods, Vector) => -27,
            (Self::Params | Self::Arity | Self::Method | Self::Signature | Self::NsClause, List) => 0,
            (Self::Method, Value | Unknown | Constant) => 15,
            (Self::SignaturePart, Vector | Text) => 0,
            (Self::Feature, Keyword) => -10,
            (Self::Lib | Self::Names, Vector | List) => 0,
            (Self::Names, Keyword) => 10,
            (Self::Lib, Keyword) => 5,
            (Self::Lib, Value | Unknown | Function | Macro | Text) => 24,
            (Self::LibPart, Vector | List | Map) => 16,
            (Self::LibPart | Self::Destructured, _) => 0,
            (Self::Binder | Self::Feature, _) => MISFIT,
            _ if self >= Self::Name => MISFIT,

            (Self::Step | Self::LastStep, List | Function | Macro | Unknown | Keyword) => 0,
            (Self::Step | Self::LastStep, Value) => 30,
            (Self::Step | Self::LastStep, _) => MISFIT,

            (Self::Constant, Macro) => 20,
            (_, Macro) => MACRO_AS_VALUE,
            (Self::Any | Self::Constant, _) => 0,

            (Self::Function, Function | Unknown | Lambda) => -10,
            (Self::Function, Number | Text | Constant | Vector) => UNLIKELY,
            (Self::Function, Map) => 25,
            (Self::Function, _) => 0,

            (Self::Collection | Self::Number | Self::Text | Self::Test | Self::Clause, Function | Lambda) => 50,
            (Self::Item | Self::Key | Self::Value, Function) => 21,
            (_, Function) => 37,
            (_, Unknown | Lambda) => 10,
            (Self::Collection, Keyword | Number) => UNLIKELY,
            (Self::Collection, Text | Constant) => 28,
            (Self::Number, Number) | (Self::Text, Text) | (Self::Key, Keyword) => -15,
            (Self::Number, Keyword | Text | Constant | Vector | Map | Set) => UNLIKELY,
            (Self::Text, Keyword | Number | Vector | Map | Set) => 33,
            (Self::Key, List | Vector | Map | Set) => 12,
            (Self::Test | Self::Clause, List) => -10,
            (Self::Test, Keyword | Number | Text | Vector | Map | Set) => UNLIKELY,
            (Self::Clause, Number | Text | Vector | Map | Set) => UNLIKELY,
            _ => 0,
        }
    }

    /// Gives the shape of a collection of this class that stands here.
    pub fn inner(self, class: Class) -> Part {
        match (self, class) {
            (Self::Data, _) => Part::Data,
            (Self::Bindings, Class::Vector) => Part::Bindings,
            (Self::Pattern | Self::Binder, Class::Vector) => Part::NestedParams,
            (Self::Names, _) => Part::Names,
            (Self::Params | Self::Destructured | Self::SignaturePart, Class::Vector) => Part::Params,
            (Self::Pattern | Self::Binder | Self::Destructured, Class::Map) => Part::Keys,
            (Self::Params | Self::Arity, Class::List) => Part::Arity,
            (Self::Methods, Class::Vector) => Part::Methods,
            (Self::Method, Class::List) => Part::Method,
            (Self::Signature, Class::List) => Part::Signature,
            (Self::NsClause, Class::List) => Part::NsClause,
            (Self::Lib | Self::LibPart, _) => Part::Lib,
            (_, Class::List | Class::Lambda) => Part::Call,
            (_, Class::Map) => Part::Map,
            _ => Part::Items,
        }
    }
}
