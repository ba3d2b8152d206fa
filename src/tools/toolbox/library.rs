//! Runs Malli or zprint: in the project's REPL if it has the library, and otherwise in the helper.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::helper;
use crate::base::text;
use crate::repl::helper::{Function, Helper};
use crate::repl::{EvalRequest, Evaluator, Purpose};
use crate::session::{Call, repl_choice};
use crate::tools::transcript;

/// The first call loads the library from source.
const TIMEOUT: Duration = Duration::from_secs(120);

static TOOLBOX: Helper = Helper { name: "clj-mcp.toolbox", source: include_str!("clj/toolbox.clj"), needs: &[] };
static RUN: Function<(String, Vec<String>), Attempt> = Function::new(&TOOLBOX, "run");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Attempt {
    Done(String),
    Error(String),
    /// This names the library that is not there.
    Lacks(String),
    /// The REPL went away, as the helper does when it is idle.
    Lost,
}

/// Runs an operation of `toolbox.clj`. Its arguments and its result are strings.
pub async fn run(call: &Call, operation: &str, arguments: &[&str]) -> Result<String> {
    if let Some(own) = repl_choice::current(call).await.filter(|own| own.runtime.capabilities().runs_helpers) {
        match attempt(&own, operation, arguments).await? {
            Attempt::Done(result) => return Ok(result),
            Attempt::Error(message) => bail!(message),
            Attempt::Lacks(_) | Attempt::Lost => {}
        }
    }
    for _ in 0..2 {
        let helper = helper::ready(call).await?;
        match attempt(&helper, operation, arguments).await? {
            Attempt::Done(result) => return Ok(result),
            Attempt::Error(message) => bail!(message),
            Attempt::Lacks(library) => {
                // The next call starts one with whatever the user has added.
                call.pool().stop(&helper.repl).await;
                let variable = helper::CLASSPATH_VARIABLE;
                bail!("{library} is not in the project's REPL, nor in {variable}. Add it to either.")
            }
            Attempt::Lost => {}
        }
    }
    bail!("the helper REPL ended before it answered. Call again.")
}

async fn attempt(evaluator: &Evaluator, operation: &str, arguments: &[&str]) -> Result<Attempt> {
    let arguments = (operation.into(), arguments.iter().copied().map(String::from).collect());
    let evaluation = evaluator.call(&RUN, arguments, EvalRequest::new(Purpose::Toolbox, TIMEOUT)).await?;
    match evaluation.ending() {
        Some(ending) if ending.is_lost() => Ok(Attempt::Lost),
        _ if evaluation.has_failed() => bail!(text::shorten(&transcript::summary(&evaluation), 2000)),
        _ => RUN.answer(evaluation.value().as_deref()),
    }
}
