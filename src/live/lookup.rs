//! What a live JVM or Babashka knows of a name. Nothing is loaded to find out.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::analysis::java::Class;
use crate::repl::helper::{Function, Helper, LOADED};
use crate::repl::{Dialect, Runtime};

/// A REPL that is slower than this is passed over for the files.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

static LOOKUP: Helper = Helper { name: "clj-mcp.lookup", source: include_str!("clj/lookup.clj"), needs: &[&LOADED] };
static IN_BABASHKA: Helper =
    Helper { name: "clj-mcp.babashka-lookup", source: include_str!("clj/lookup.bb"), needs: &[] };
static DESCRIBE: Function<(String, String), Option<Described>> = Function::new(&LOOKUP, "describe");
static LINEAGE: Function<(String,), Vec<Class>> = Function::new(&LOOKUP, "lineage");
static IMPLEMENTATIONS: Function<(String, String), Vec<String>> = Function::new(&LOOKUP, "implementations");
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

/// nbb is not asked, since any question would overwrite the one `*1` that it has.
pub fn can_answer(runtime: &Runtime) -> bool {
    runtime.has_helpers() || is_babashka(runtime)
}

fn is_babashka(runtime: &Runtime) -> bool {
    runtime.dialect == Dialect::Babashka
}

/// Resolves a symbol as `namespace` would.
pub async fn describe(runtime: &Runtime, symbol: &str, namespace: &str) -> Result<Option<Described>> {
    runtime
        .call(&DESCRIBE.or_of(&IN_BABASHKA, is_babashka(runtime)), (symbol.into(), namespace.into()), ANSWER_TIMEOUT)
        .await
}

/// A class and then its ancestors, or nothing if the JVM has no such class. The class is not initialised.
pub async fn lineage(runtime: &Runtime, class: &str) -> Result<Vec<Class>> {
    ensure!(runtime.has_helpers(), "only a JVM lists the members of a class");
    runtime.call(&LINEAGE, (class.into(),), ANSWER_TIMEOUT).await
}

/// A multimethod's dispatch values, or the types that a protocol has been extended to.
pub async fn implementations(runtime: &Runtime, namespace: &str, name: &str) -> Result<Vec<String>> {
    ensure!(runtime.has_helpers(), "only a JVM lists implementations");
    runtime.call(&IMPLEMENTATIONS, (namespace.into(), name.into()), ANSWER_TIMEOUT).await
}

pub async fn search(runtime: &Runtime, part: &str) -> Result<Vec<PublicVar>> {
    runtime.call(&SEARCH.or_of(&IN_BABASHKA, is_babashka(runtime)), (part.to_lowercase(),), ANSWER_TIMEOUT).await
}
