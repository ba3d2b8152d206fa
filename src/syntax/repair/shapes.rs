//! Reads the table in `config/repair-shapes.txt`, which says what follows each well-known name.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Cost;
use super::arg_kinds::ArgKind;

/// This says how surely a slot is filled, by what it costs either way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    pub when_filled: Cost,
    pub when_empty: Cost,
}

/// This is for a form that lacks a part it must have, or has one too many.
pub const MALFORMED: Cost = 73;

impl Need {
    pub const ALWAYS: Self = Self { when_filled: 0, when_empty: MALFORMED };
    pub const USUALLY: Self = Self { when_filled: 0, when_empty: 40 };
    pub const SOMETIMES: Self = Self { when_filled: 2, when_empty: 10 };
    const SELDOM: Self = Self { when_filled: 13, when_empty: 8 };
    const RARELY: Self = Self { when_filled: 35, when_empty: 0 };
}

#[derive(Debug, Default)]
pub struct Shape {
    slots: Vec<(ArgKind, Need)>,
    repeats_from: Option<u8>,
    /// Its name means nothing except at the head of a list.
    pub is_macro: bool,
}

impl Shape {
    fn read(slots: &str, is_macro: bool) -> Self {
        let mut shape = Self { is_macro, ..Self::default() };
        for token in slots.split_whitespace() {
            let name = token.trim_end_matches(['?', '~']);
            let need = match &token[name.len()..] {
                "" => Need::ALWAYS,
                "~" => Need::USUALLY,
                "?" => Need::SOMETIMES,
                "??" => Need::SELDOM,
                _ => Need::RARELY,
            };
            match name {
                "&" => shape.repeats_from = Some(shape.slots.len() as u8),
                _ => shape.slots.push((ArgKind::named(name), need)),
            }
        }
        shape
    }

    /// Gives `None` past the last slot.
    pub fn slot(&self, index: u8) -> Option<(ArgKind, Need)> {
        self.slots.get(usize::from(index)).copied()
    }

    pub fn after(&self, index: u8) -> u8 {
        let next = index.saturating_add(1);
        self.repeats_from.filter(|_| usize::from(next) == self.slots.len()).unwrap_or(next)
    }
}

/// A part is a collection that takes its shape from where it stands, not from a name at its head.
#[derive(Clone, Copy)]
pub enum Part {
    Top,
    Call,
    Unknown,
    Defined,
    Keyword,
    Items,
    Map,
    Data,
    Conditional,
    Bindings,
    Params,
    NestedParams,
    Names,
    Keys,
    Arity,
    Arities,
    Method,
    Methods,
    Signature,
    NsClause,
    Lib,
}

impl Part {
    /// The table lists the parts first, in this order.
    pub fn shape(self) -> &'static Shape {
        &TABLE.shapes[self as usize]
    }
}

#[derive(Default)]
struct Table {
    shapes: Vec<Shape>,
    by_name: FxHashMap<&'static str, usize>,
    /// Each pattern says how a name starts and ends.
    by_pattern: Vec<(&'static str, &'static str, usize)>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    let mut is_macro = false;
    for line in include_str!("../../../config/repair-shapes.txt").lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            is_macro = line == "[macros]";
            continue;
        }
        let (names, slots) = line.split_once(" :").map_or((line, None), |(names, slots)| (names, Some(slots)));
        let row = table.shapes.len();
        for name in names.split_whitespace() {
            match name.split_once('…') {
                Some((start, end)) => table.by_pattern.push((start, end, row)),
                None => _ = table.by_name.insert(name, row),
            }
        }
        table.shapes.extend(slots.map(|slots| Shape::read(slots, is_macro)));
    }
    table
});

/// Gives the row that has this very name.
pub fn listed(symbol: &str) -> Option<&'static Shape> {
    let name = symbol.strip_prefix("clojure.core/").or_else(|| symbol.strip_prefix("clojure.")).unwrap_or(symbol);
    TABLE.by_name.get(name).map(|&row| &TABLE.shapes[row])
}

pub fn starts_a_name(part: &str) -> bool {
    TABLE.by_name.keys().any(|name| name.starts_with(part))
}

/// A static method is like `System/getenv`.
pub fn is_static_method(symbol: &str) -> bool {
    let (class, name) = symbol.rsplit_once('/').unwrap_or_default();
    class.rsplit('.').next().is_some_and(|class| class.starts_with(char::is_uppercase))
        && name.starts_with(char::is_lowercase)
}

/// Gives the row that goes by how a name starts or ends.
pub fn guessed(symbol: &str) -> Option<&'static Shape> {
    let name = match symbol.rsplit_once('/') {
        Some((class, _)) if is_static_method(symbol) => &symbol[class.len()..],
        Some((_, name)) => name,
        None => symbol,
    };
    let matching = TABLE.by_pattern.iter().find(|(start, end, _)| name.starts_with(start) && name.ends_with(end));
    matching.map(|&(.., row)| &TABLE.shapes[row])
}
