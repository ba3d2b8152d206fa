//! What one file declares, defines and uses, from its text alone.
//!
//! No macro is expanded: a form whose head starts with `def` is taken to define its first argument, and names that
//! a macro makes up are not seen. Every branch of a reader conditional counts.

mod docs;
mod header;
mod walk;

use std::ops::Range;

pub use docs::Docs;
pub use header::{Header, Require};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub use crate::syntax::forms::split_symbol;
use crate::syntax::{Kind, Node, parse};

#[derive(Debug, Default)]
pub struct Analysis {
    pub header: Header,
    /// In source order.
    pub definitions: Vec<Definition>,
    /// In source order. Locals are left out.
    pub usages: Vec<Usage>,
    /// Whether the reader met an error, so that some of the above may be missing.
    pub is_broken: bool,
}

#[derive(Debug)]
pub struct Definition {
    pub name: String,
    /// The head of the defining form, without its namespace: `defn`, `deftest`, `defprotocol`.
    pub definer: String,
    /// The defining form.
    pub range: Range<usize>,
    pub line: usize,
    pub place: Place,
    pub is_private: bool,
    pub is_test: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Runs when the file is loaded.
    Load,
    /// Runs when a function is called.
    Function,
    /// Inside `(comment …)`.
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub target: Target,
    pub offset: u32,
}

/// A symbol as a hash, which keeps the usages of a large project small and quick to scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target([u8; 8]);

impl Target {
    pub fn qualified(namespace: &str, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), xxh3_64(namespace.as_bytes())).to_ne_bytes())
    }

    /// A name that no `:refer` list explains: the file's own, the core library's, or one from `:refer :all`.
    pub fn bare(name: &str) -> Self {
        Self(xxh3_64(name.as_bytes()).to_ne_bytes())
    }
}

impl Analysis {
    pub fn of(text: &str) -> Self {
        walk::analyse(&parse(text))
    }

    /// The definitions that loading the file makes.
    pub fn loaded_definitions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|definition| definition.place == Place::Load)
    }

    /// The one that a load would leave in force, else one that a function or a comment holds.
    pub fn definition(&self, name: &str) -> Option<&Definition> {
        let named = self.definitions.iter().rev().filter(|definition| definition.name == name);
        named.min_by_key(|definition| definition.place)
    }

    /// The definitions whose name appears above them, whether or not it was declared.
    pub fn used_early(&self) -> Vec<&Definition> {
        let made = self.definitions.iter().rev().filter(|definition| definition.place != Place::Comment);
        let mut first: FxHashMap<_, _> = made.map(|definition| (Target::bare(&definition.name), definition)).collect();
        let early = |usage: &Usage| first.remove(&usage.target).filter(|it| (usage.offset as usize) < it.range.start);
        self.usages.iter().filter_map(early).collect()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.loaded_definitions().any(|definition| definition.name == name)
    }
}

fn symbol(node: Node<'_>) -> Option<&str> {
    let node = node.without_meta();
    (node.kind() == Kind::Symbol).then(|| node.text())
}

/// The value that `^…` gives `key` on a form; for `^:key`, that keyword.
fn meta_value<'t>(mut node: Node<'t>, key: &str) -> Option<Node<'t>> {
    while node.kind() == Kind::Meta {
        let mut forms = node.forms();
        let meta = forms.next()?;
        if let Some(value) = if meta.text() == key { Some(meta) } else { map_value(meta, key) } {
            return Some(value);
        }
        node = forms.next()?;
    }
    None
}

fn map_value<'t>(map: Node<'t>, key: &str) -> Option<Node<'t>> {
    let entries = map.forms().step_by(2).zip(map.forms().skip(1).step_by(2));
    entries.filter(|_| map.kind() == Kind::Map).find(|(name, _)| name.text() == key).map(|(_, value)| value)
}

fn unquoted(node: Node<'_>) -> Node<'_> {
    let inner = match node.kind() {
        Kind::Quote => node.forms().next(),
        _ if node.head() == Some("quote") => node.forms().nth(1),
        _ => None,
    };
    inner.unwrap_or(node).without_meta()
}
