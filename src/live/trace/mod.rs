//! Runs code once with the project's functions traced, and gives what was recorded as data.
//!
//! The JVM chooses what is worth showing and prints the values, so a recording is small whatever ran.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{ANSWER_TIMEOUT, Jvm};
use crate::repl::helper::{self, BRIEF, Function, Helper, LOADED};
use crate::repl::profile::Profile;
use crate::repl::{EvalRequest, Evaluation};

static RECORDER: Helper =
    Helper { name: "clj-mcp.recorder", source: include_str!("clj/recorder.clj"), needs: &[&BRIEF] };
static REWRITE: Helper =
    Helper { name: "clj-mcp.rewrite", source: include_str!("clj/rewrite.clj"), needs: &[&RECORDER] };
static SOURCES: Helper = Helper { name: "clj-mcp.sources", source: include_str!("clj/sources.clj"), needs: &[] };
static STAND_INS: Helper =
    Helper { name: "clj-mcp.stand-ins", source: include_str!("clj/stand_ins.clj"), needs: &[&RECORDER] };
static PROFILE: Helper = Helper { name: "clj-mcp.profile", source: include_str!("clj/profile.clj"), needs: &[] };
static EXPLAIN: Helper =
    Helper { name: "clj-mcp.explain", source: include_str!("clj/explain.clj"), needs: &[&RECORDER] };
static TRACING: Helper = Helper {
    name: "clj-mcp.tracing",
    source: include_str!("clj/tracing.clj"),
    needs: &[&REWRITE, &SOURCES, &STAND_INS, &PROFILE, &EXPLAIN],
};
static TAKEN: Helper =
    Helper { name: "clj-mcp.taken", source: include_str!("clj/taken.clj"), needs: &[&REWRITE, &STAND_INS, &LOADED] };
pub(super) static TRACED_TESTS: Helper =
    Helper { name: "clj-mcp.traced-tests", source: include_str!("clj/traced_tests.clj"), needs: &[&TRACING] };
pub(super) static IN_REPL: Helper = Helper {
    name: "clj-mcp.repl-tracing",
    source: include_str!("clj/repl_tracing.clj"),
    needs: &[&TRACED_TESTS, &TAKEN],
};
static BEGIN: Function<(Options,), i64> = Function::new(&IN_REPL, "begin");
static FINISH: Function<(i64,), Recording> = Function::new(&IN_REPL, "finish");

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Options {
    /// If there are any, only the calls of these functions and namespaces are kept.
    pub vars: Vec<String>,
    pub at: Option<At>,
    pub profile: bool,
    pub lists_calls: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct At {
    pub path: String,
    pub line: u32,
    /// Without this, the locals are recorded.
    pub expression: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Recording {
    /// This says what is wrong with the options. The code then did not run.
    pub refusal: Option<String>,
    /// The recording ended at its limit, before the code did.
    pub is_cut: bool,
    /// The limit was that on time.
    pub is_late: bool,
    /// Another evaluation ran meanwhile, so for a time only traced code reached the copies.
    pub had_company: bool,
    /// These functions called each other too deep to follow.
    pub too_deep: Vec<String>,
    /// These namespaces differ from their files, so only their calls were seen.
    pub stale: Vec<String>,
    /// Where a test failed, this and the calls are those under the first of the `failures`.
    pub call_count: usize,
    pub calls: Vec<TracedCall>,
    pub most_called: Vec<(String, usize)>,
    pub thrown: Option<Explanation>,
    pub failures: Vec<TracedFailure>,
    pub probe: Option<Probe>,
    pub profile: Option<Profile>,
}

#[derive(Clone, Deserialize)]
pub struct TracedCall {
    /// How many of its callers are shown above it.
    pub depth: usize,
    pub call: String,
    pub outcome: CallOutcome,
    /// This is there for an outermost call on another thread.
    pub thread: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallOutcome {
    Returned(String),
    Threw(String),
    Unfinished,
}

#[derive(Clone, Deserialize)]
pub struct Explanation {
    /// This is the one that threw, if one is known to have.
    pub expression: Option<Expression>,
    pub calls: Vec<TracedCall>,
}

#[derive(Clone, Deserialize)]
pub struct Expression {
    pub source: Option<String>,
    pub place: String,
    /// The operator, with the values that it was given.
    pub applied: Option<String>,
}

/// A test's first error, or else its first failure.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct TracedFailure {
    pub test: String,
    pub is_error: bool,
    pub call_count: usize,
    pub explanation: Explanation,
}

#[derive(Clone, Deserialize)]
pub struct Probe {
    /// The expression that the values were taken before, unless that was at the function's start.
    pub before: Option<String>,
    pub count: usize,
    pub kept: Vec<Pass>,
}

#[derive(Clone, Deserialize)]
pub struct Pass {
    pub number: usize,
    pub values: Vec<(String, String)>,
}

impl Jvm {
    /// The code is evaluated as any other of the request's purpose. The recording is missing if the REPL is lost.
    pub async fn trace(
        &self,
        code: String,
        options: Options,
        request: EvalRequest,
    ) -> Result<(Arc<Evaluation>, Result<Recording>)> {
        let runtime = &self.evaluator.runtime;
        let id = runtime.call(&BEGIN, (options,), ANSWER_TIMEOUT).await?;
        let wrapped = format!("({}/run-code {id} {})", IN_REPL.name, helper::string_code(&code));
        let evaluation = self.evaluator.evaluate(wrapped, EvalRequest { shown_code: Some(code), ..request }).await;
        // This also puts everything back after code that could not be stopped.
        let recording = runtime.call(&FINISH, (id,), ANSWER_TIMEOUT).await;
        Ok((evaluation?, recording))
    }
}
