//! Closing the loop between the files and a live REPL: reload, test, look up, lint, and ClojureScript.
//!
//! What is loaded and what has been tested is kept inside the REPL, so it lasts exactly as long as the REPL does.
//! How namespaces depend on each other comes from the files, through the project's index.

pub mod classpath;
pub mod cljs;
mod graph;
pub mod lookup;
pub mod reload;
mod selection;
pub mod testing;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::base::text;
use crate::repl::{self, Evaluation, Repl, Request, Runtime, Target};
use crate::session::Call;
use crate::syntax::edn::{self, Edn};

const LANE: &str = "work";
/// For a REPL to get ready, and for each quick question.
const PATIENCE: Duration = Duration::from_secs(60);
/// A JVM takes no string literal of 64 KiB.
const LITERAL_BYTES: usize = 16 << 10;
const MAX_ANSWER_CHARS: usize = 4 << 20;

/// A REPL that can reload and test.
pub struct Jvm {
    call: Call,
    repl: Arc<Repl>,
    runtime: Arc<Runtime>,
}

impl Jvm {
    /// `instead` is the advice for other runtimes.
    pub async fn resolve(call: &Call, name: Option<String>, instead: &str) -> Result<Self> {
        let (repl, runtime) = crate::session::repl_choice::resolve(call, Target { name, port: None }, PATIENCE).await?;
        let dialect = runtime.dialect.name();
        ensure!(
            runtime.dialect.is_jvm(),
            "This tool needs Clojure on the JVM, and the REPL is {dialect}, so nothing ran. With clojure_eval, {instead}."
        );
        runtime.load_helpers().await?;
        Ok(Self { call: call.clone(), repl, runtime })
    }

    async fn ask(&self, code: &str) -> Result<Edn> {
        self.runtime.ask(code, PATIENCE).await
    }

    /// Runs users' code, so it can be interrupted. `call` says when.
    async fn work(&self, call: &Call, code: String, timeout: Duration) -> Result<Arc<Evaluation>> {
        let request = Request { code, timeout, lane: LANE, value_limit: MAX_ANSWER_CHARS, ..Request::default() };
        repl::evaluate(call, &self.repl, request).await
    }
}

/// Code that gives `data`, of any size.
fn literal(data: &Edn) -> String {
    let printed = data.to_string();
    let (mut rest, mut code) = (printed.as_str(), String::from("(clj-mcp.loaded/given"));
    while !rest.is_empty() {
        let part = text::head(rest, LITERAL_BYTES);
        code = code + " " + &edn::quote(part);
        rest = &rest[part.len()..];
    }
    code + ")"
}

fn map<const N: usize>(entries: [(&str, Edn); N]) -> Edn {
    Edn::Map(entries.into_iter().map(|(key, value)| (Edn::Keyword(key.into()), value)).collect())
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Edn {
    Edn::Vector(items.into_iter().map(|item| Edn::Str(item.into())).collect())
}
