//! Our own namespaces inside a JVM, and typed calls of their functions.
//!
//! Arguments and answers travel as EDN. An answer that does not fit its type is an error, never a default.

use std::marker::PhantomData;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::text;
use crate::syntax::edn::{self, Edn};

/// A JVM compiles no string literal of 64 KiB.
const LITERAL_BYTES: usize = 16 << 10;

pub static RUNTIME: Helper = Helper { name: "clj-mcp.runtime", source: include_str!("clj/runtime.clj"), needs: &[] };
/// This takes the place of [`RUNTIME`] under Babashka and nbb.
pub static INTERPRETER: Helper =
    Helper { name: "clj-mcp.interpreter", source: include_str!("clj/interpreter.cljc"), needs: &[] };
pub static LOADED: Helper = Helper { name: "clj-mcp.loaded", source: include_str!("clj/loaded.clj"), needs: &[] };
pub static BRIEF: Helper = Helper { name: "clj-mcp.brief", source: include_str!("clj/brief.clj"), needs: &[] };
static SHAPE: Helper = Helper { name: "clj-mcp.shape", source: include_str!("clj/shape.clj"), needs: &[&BRIEF] };
static HINTS: Helper = Helper { name: "clj-mcp.hints", source: include_str!("clj/hints.clj"), needs: &[] };
/// [`RUNTIME`] loads these itself, when an evaluation first needs one.
pub(super) static DEFERRED: [&Helper; 2] = [&SHAPE, &HINTS];
pub static REPL_TOOLS: Helper =
    Helper { name: "clj-mcp.repl-tools", source: include_str!("clj/repl_tools.clj"), needs: &[] };

/// A namespace that is loaded on first use.
pub struct Helper {
    pub name: &'static str,
    pub source: &'static str,
    /// The helpers that it requires. [`RUNTIME`] goes without saying.
    pub needs: &'static [&'static Helper],
}

impl Helper {
    /// The name and the source of each helper that it needs, once each and in order, and then its own.
    pub fn sources(&self) -> Vec<(&'static str, &'static str)> {
        let mut seen = std::collections::BTreeSet::new();
        let needed = self.needs.iter().flat_map(|needed| needed.sources());
        needed.chain([(self.name, self.source)]).filter(|(name, _)| seen.insert(*name)).collect()
    }

    /// As [`Self::loader`], after the helpers that it needs.
    pub(super) fn whole_loader(&self) -> String {
        self.needs.iter().map(|needed| needed.whole_loader()).chain([self.loader()]).collect()
    }

    /// nbb loads code by a promise, which only a top-level form can await.
    pub(super) fn nbb_loader(&self) -> String {
        format!("(nbb.core/await (nbb.core/load-string {})) nil", string_code(self.source))
    }

    /// Code that loads it, unless an earlier daemon loaded this same source.
    pub(super) fn loader(&self) -> String {
        let (name, hash) = (self.name, xxh3_64(self.source.as_bytes()));
        format!("({} '{name} \"{hash}\" {})", include_str!("clj/load_once.clj"), string_code(self.source))
    }
}

/// A function of a helper, with the tuple of its arguments and the type of its answer.
pub struct Function<Arguments, Answer> {
    pub(super) helper: &'static Helper,
    name: &'static str,
    types: PhantomData<fn(Arguments) -> Answer>,
}

impl<Arguments, Answer> Function<Arguments, Answer> {
    /// Gives this function, or its namesake in another runtime's helper.
    pub fn or_of(&self, other: &'static Helper, is_other: bool) -> Self {
        Self { helper: if is_other { other } else { self.helper }, ..*self }
    }
}

impl<Arguments: Serialize, Answer: DeserializeOwned> Function<Arguments, Answer> {
    pub const fn new(helper: &'static Helper, name: &'static str) -> Self {
        Self { helper, name, types: PhantomData }
    }

    pub(super) fn code(&self, arguments: &Arguments) -> Result<String> {
        let arguments = string_code(&Edn::encode(arguments)?.to_string());
        Ok(format!("(clj-mcp.runtime/invoke {}/{} {arguments})", self.helper.name, self.name))
    }

    /// Reads the answer from the value that the REPL printed.
    pub fn answer(&self, printed: Option<&str>) -> Result<Answer> {
        let read = || {
            let inner: String = read_value(printed.context("there is no value")?)?;
            read_value(&inner)
        };
        read().with_context(|| format!("the REPL gave a bad answer to {}/{}", self.helper.name, self.name))
    }
}

pub fn read_value<T: DeserializeOwned>(printed: &str) -> Result<T> {
    edn::read(printed).map_err(|cause| anyhow!(cause))?.decode()
}

/// Code that gives `text`, however long that is, in any runtime.
pub fn string_code(mut text: &str) -> String {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece = text::head(text, LITERAL_BYTES);
        pieces.push(edn::quote(piece));
        text = &text[piece.len()..];
    }
    format!("(clojure.core/str {})", pieces.join(" "))
}
