//! What a live JVM knows of a name. Nothing is loaded to find out.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use crate::repl::Runtime;
use crate::repl::helper::{Function, Helper, LOADED};

/// A REPL that is slower than this is passed over for the files.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

static LOOKUP: Helper = Helper { name: "clj-mcp.lookup", source: include_str!("clj/lookup.clj"), needs: &[&LOADED] };
static DESCRIBE: Function<(String, String), Option<Described>> = Function::new(&LOOKUP, "describe");
static SEARCH: Function<(String,), Vec<PublicVar>> = Function::new(&LOOKUP, "search");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Described {
    Var(VarInfo),
    Class(String),
}

/// A special form is described as a var with an empty namespace.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct VarInfo {
    pub ns: String,
    pub name: String,
    pub arglists: Vec<String>,
    pub doc: Option<String>,
    pub traits: Vec<String>,
    pub url: Option<String>,
    pub line: Option<usize>,
    pub is_stale: bool,
}

#[derive(Deserialize)]
pub struct PublicVar {
    pub ns: String,
    pub name: String,
    pub arglists: String,
}

/// Resolves a symbol as `namespace` would.
pub async fn describe(runtime: &Runtime, symbol: &str, namespace: &str) -> Result<Option<Described>> {
    runtime.call(&DESCRIBE, (symbol.into(), namespace.into()), ANSWER_TIMEOUT).await
}

pub async fn search(runtime: &Runtime, part: &str) -> Result<Vec<PublicVar>> {
    runtime.call(&SEARCH, (part.to_lowercase(),), ANSWER_TIMEOUT).await
}
