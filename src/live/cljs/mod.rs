//! ClojureScript through a JVM's nREPL: the builds of shadow-cljs, and those of figwheel-main over Piggieback.
//!
//! This file enters a build. [`builds`] compiles one, and `repl` evaluates in a session that has entered one.

pub mod builds;

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use super::ANSWER_TIMEOUT;
use crate::config::CljsConfig;
use crate::repl::helper::{Function, Helper};
use crate::repl::{CLJS_MODE, Dialect, EvalRequest, Evaluation, Evaluator, Mode};

static ENTER: Helper =
    Helper { name: "clj-mcp.cljs-enter", source: include_str!("clj/enter.clj"), needs: &[&CLJS_MODE] };
static CHOOSE_SHADOW: Function<(Option<String>, bool), Choice> = Function::new(&ENTER, "choose-shadow");
static CHOOSE_FIGWHEEL: Function<(Option<String>,), Choice> = Function::new(&ENTER, "choose-figwheel");
static ENTER_SHADOW: Function<(String,), Option<Refusal>> = Function::new(&ENTER, "enter-shadow");
static ENTER_FIGWHEEL: Function<(String,), Option<Refusal>> = Function::new(&ENTER, "enter-figwheel");

type Choice = Result<String, Refusal>;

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
    NoRuntime,
    /// This holds the evaluation that was to enter the build.
    #[serde(skip)]
    DidNotStart(Arc<Evaluation>),
}

/// Brings the session's ClojureScript session into a build, unless it is there. A refused choice leaves it where it was.
pub async fn enter(
    evaluator: &Evaluator,
    config: &CljsConfig,
    build: Option<&str>,
    request: EvalRequest,
) -> Result<Result<Mode, Refusal>> {
    let (runtime, purpose) = (&evaluator.runtime, request.purpose);
    let mode = Mode::of(evaluator, purpose).await?;
    if mode != Mode::Clojure && (build.is_none() || build == mode.build()) {
        return Ok(Ok(mode));
    }
    let or_configured = |own: &Option<String>| build.map(String::from).or(own.clone()).or(config.build.clone());
    let (choice, entrance) = if runtime.dialect == Dialect::Shadow && config.figwheel_build.is_none() {
        let arguments = (or_configured(&config.shadow_build), config.shadow_watch);
        (runtime.call(&CHOOSE_SHADOW, arguments, ANSWER_TIMEOUT).await?, &ENTER_SHADOW)
    } else {
        let arguments = (or_configured(&config.figwheel_build),);
        (runtime.call(&CHOOSE_FIGWHEEL, arguments, ANSWER_TIMEOUT).await?, &ENTER_FIGWHEEL)
    };
    let build = match choice {
        Ok(build) => build,
        Err(refusal) => return Ok(Err(refusal)),
    };
    if mode != Mode::Clojure {
        evaluator.evaluate(":cljs/quit".into(), request.clone()).await?;
    }
    let entering = evaluator.call(entrance, (build,), request).await?;
    Ok(match Mode::of(evaluator, purpose).await? {
        Mode::Clojure => {
            let refusal = entrance.answer(entering.value().as_deref()).ok().flatten();
            Err(refusal.unwrap_or(Refusal::DidNotStart(entering)))
        }
        mode => Ok(mode),
    })
}
