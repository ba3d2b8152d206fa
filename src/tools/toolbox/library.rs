//! Runs Malli or zprint: in the project's REPL if it has the library, and otherwise in the helper.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::helper;
use crate::base::text;
use crate::repl::{self, Ending, Repl, Request, Runtime};
use crate::session::Call;
use crate::syntax::edn::{self, Edn};

/// The first call loads the library from source.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The JVM cannot compile a string of 64 KiB.
const PIECE_BYTES: usize = 16_000;

enum Attempt {
    Done(String),
    /// The library that is not there.
    Lacks(String),
    /// The REPL went away, as the helper does when it is idle.
    Lost,
}

/// Runs an operation of `toolbox.clj`. Its arguments and its result are strings.
pub async fn run(call: &Call, operation: &str, arguments: &[&str]) -> Result<String> {
    let arguments = Edn::Vector(arguments.iter().map(|argument| pieces(argument)).collect());
    let code = format!("(clj-mcp.toolbox/run :{operation} {arguments})");
    if let Some((repl, runtime)) = crate::session::repl_choice::current(call).await
        && runtime.dialect.is_jvm()
        && let Attempt::Done(result) = attempt(call, &repl, &runtime, &code).await?
    {
        return Ok(result);
    }
    for _ in 0..2 {
        let (repl, runtime) = helper::ready(call).await?;
        match attempt(call, &repl, &runtime, &code).await? {
            Attempt::Done(result) => return Ok(result),
            Attempt::Lacks(library) => {
                // The next call starts one with whatever the user has added.
                call.pool().stop(&repl).await;
                bail!(
                    "{library} is not in the project's REPL, nor in {}. Add it to either.",
                    helper::CLASSPATH_VARIABLE
                )
            }
            Attempt::Lost => {}
        }
    }
    bail!("the helper REPL ended before it answered. Call again.")
}

async fn attempt(call: &Call, repl: &Arc<Repl>, runtime: &Runtime, code: &str) -> Result<Attempt> {
    runtime.load_once(include_str!("clj/toolbox.clj")).await?;
    let request = Request { code: code.into(), timeout: TIMEOUT, lane: "work", ..Request::default() };
    let evaluation = repl::evaluate(call, repl, request).await?;
    let value = evaluation.value().and_then(|value| edn::read(&value).ok()).unwrap_or(Edn::Nil);
    match (evaluation.ending(), value.items()) {
        (Some(Ending::Lost), _) => Ok(Attempt::Lost),
        (_, [Edn::Keyword(kind), Edn::Str(text)]) => match kind.as_str() {
            "done" => Ok(Attempt::Done(text.clone())),
            "lacks" => Ok(Attempt::Lacks(text.clone())),
            _ => bail!("{text}"),
        },
        _ => bail!("{}", text::shorten(&evaluation.summary(), 2000)),
    }
}

fn pieces(mut text: &str) -> Edn {
    let pieces = std::iter::from_fn(|| {
        let piece = text::head(text, PIECE_BYTES);
        text = &text[piece.len()..];
        (!piece.is_empty()).then(|| Edn::Str(piece.into()))
    });
    Edn::Vector(pieces.collect())
}
