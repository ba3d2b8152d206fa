//! ClojureScript through a JVM's nREPL: shadow-cljs, or figwheel-main over Piggieback.
//!
//! A session's mode is read from the server each time, so it is right after a restart of either side.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use super::ANSWER_TIMEOUT;
use crate::config::CljsConfig;
use crate::repl::helper::{Function, Helper};
use crate::repl::{Dialect, EvalRequest, Evaluation, Evaluator, Event, Purpose};
use crate::syntax::parse;

const DEFAULT_FIGWHEEL_BUILD: &str = "dev";
/// shadow-cljs reports these on standard error, then gives `nil` and no error status. A warning stops the code too.
const SHADOW_FAILURES: [&str; 6] = [
    "No available JS runtime.",
    "The previously used runtime disappeared.",
    "The worker for this REPL has exited.",
    "------ REPL Error while processing",
    "------ ERROR -",
    "------ WARNING -",
];
const SHADOW_FAILED_VALUES: [&str; 2] = [":repl/exception!", ":repl/print-error!"];

static CLJS: Helper = Helper { name: "clj-mcp.cljs", source: include_str!("clj/cljs.clj"), needs: &[] };
static MODE: Function<(String,), Mode> = Function::new(&CLJS, "mode");
static ENTER_SHADOW: Function<(Option<String>, bool), Option<Refusal>> = Function::new(&CLJS, "enter-shadow");
static ENTER_FIGWHEEL: Function<(String,), Option<Refusal>> = Function::new(&CLJS, "enter-figwheel");

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Clojure,
    /// This holds the build.
    Shadow(String),
    Piggieback,
}

/// Why no build was entered. Builds are as Clojure prints them.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    Ambiguous {
        watched: String,
        configured: String,
    },
    Unknown {
        build: String,
        configured: String,
    },
    NotWatched {
        build: String,
    },
    NoFigwheel,
    /// This holds the evaluation that was to enter the build.
    #[serde(skip)]
    DidNotStart(Arc<Evaluation>),
}

impl Mode {
    /// Where one of the session's nREPL sessions stands now. This touches nothing in it.
    pub async fn of(evaluator: &Evaluator, purpose: Purpose) -> Result<Self> {
        match evaluator.repl.sessions.row(evaluator.user.session, purpose) {
            Some(row) => evaluator.runtime.call(&MODE, (row.nrepl_id,), ANSWER_TIMEOUT).await,
            None => Ok(Self::Clojure),
        }
    }

    pub fn has_failed(&self, evaluation: &Evaluation) -> bool {
        let is_failure = |event: &Event| match event {
            Event::Err(text) => text.lines().any(|line| SHADOW_FAILURES.iter().any(|start| line.starts_with(start))),
            Event::Value { printed, .. } => SHADOW_FAILED_VALUES.contains(&printed.as_str()),
            _ => false,
        };
        evaluation.has_failed() || (matches!(self, Self::Shadow(_)) && evaluation.transcript().events().any(is_failure))
    }
}

/// Brings the session's ClojureScript session into a build, unless it is there.
pub async fn enter(
    evaluator: &Evaluator,
    config: &CljsConfig,
    build: Option<&str>,
    request: EvalRequest,
) -> Result<Result<Mode, Refusal>> {
    match (Mode::of(evaluator, request.purpose).await?, build) {
        (Mode::Clojure, _) => {}
        (Mode::Shadow(entered), Some(wanted)) if entered != wanted => {
            evaluator.evaluate(":cljs/quit".into(), request.clone()).await?;
        }
        (mode, _) => return Ok(Ok(mode)),
    }
    let or_configured = |own: &Option<String>| build.map(String::from).or(own.clone()).or(config.build.clone());
    let purpose = request.purpose;
    let entering = if evaluator.runtime.dialect == Dialect::Shadow && config.figwheel_build.is_none() {
        evaluator.call(&ENTER_SHADOW, (or_configured(&config.shadow_build), config.shadow_watch), request).await?
    } else {
        let build = or_configured(&config.figwheel_build).unwrap_or(DEFAULT_FIGWHEEL_BUILD.into());
        evaluator.call(&ENTER_FIGWHEEL, (build,), request).await?
    };
    Ok(match Mode::of(evaluator, purpose).await? {
        Mode::Clojure => {
            let refusal = ENTER_SHADOW.answer(entering.value().as_deref()).ok().flatten();
            Err(refusal.unwrap_or(Refusal::DidNotStart(entering)))
        }
        mode => Ok(mode),
    })
}

/// Gives one evaluation for each request that was sent.
pub async fn evaluate(
    evaluator: &Evaluator,
    mode: &Mode,
    code: String,
    request: EvalRequest,
) -> Result<Vec<Arc<Evaluation>>> {
    // Piggieback reads one form of a request, and drops the rest.
    let parts: Vec<String> = match mode {
        Mode::Piggieback => parse(&code).root().forms().map(|form| form.text().into()).collect(),
        _ => vec![code],
    };
    let mut evaluations: Vec<Arc<Evaluation>> = Vec::new();
    for part in parts {
        if evaluations.last().is_some_and(|last| last.has_failed() || last.value().as_deref() == Some(":cljs/quit")) {
            break;
        }
        evaluations.push(evaluator.evaluate(part, request.clone()).await?);
    }
    Ok(evaluations)
}
