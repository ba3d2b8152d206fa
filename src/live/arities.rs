//! How many arguments the functions of a live JVM take, as evidence for delimiter repair.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::repl::Runtime;
use crate::repl::helper::{self, Helper};
use crate::syntax::repair::Function;
use crate::syntax::{Kind, Lexer};

/// A REPL that is slower than this is passed over for the files.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SYMBOLS: usize = 2000;

static ARITIES: Helper = Helper { name: "clj-mcp.arities", source: include_str!("clj/arities.clj"), needs: &[] };
static DESCRIBE: helper::Function<(Vec<String>, String), Vec<Var>> = helper::Function::new(&ARITIES, "describe");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Var {
    symbol: String,
    is_own: bool,
    fixed: Vec<usize>,
    at_least: Option<usize>,
}

pub fn symbols_of(code: &str) -> Vec<String> {
    let symbols = Lexer::new(code).filter(|token| token.kind == Kind::Symbol).map(|token| &code[token.range()]);
    symbols.collect::<BTreeSet<_>>().into_iter().take(MAX_SYMBOLS).map(String::from).collect()
}

/// Gives an entry for each symbol that is a var in `namespace`.
pub async fn of(runtime: &Runtime, symbols: Vec<String>, namespace: &str) -> Result<FxHashMap<String, Function>> {
    let vars = runtime.call(&DESCRIBE, (symbols, namespace.into()), ANSWER_TIMEOUT).await?;
    let entry = |Var { symbol, is_own, fixed, at_least }| {
        (symbol, Function::new(is_own, |count| fixed.contains(&count) || at_least.is_some_and(|least| count >= least)))
    };
    Ok(vars.into_iter().map(entry).collect())
}
