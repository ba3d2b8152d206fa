//! ClojureScript through a JVM's nREPL: shadow-cljs, or figwheel-main over Piggieback.
//!
//! A session's mode is read from the server each time, so it is right after a restart of either side.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::PATIENCE;
use crate::config::Config;
use crate::repl::{self, Dialect, Evaluation, Repl, Request, Runtime, Target, port_file};
use crate::session::Call;
use crate::syntax::edn::{self, Edn};
use crate::syntax::parse;

const LANE: &str = "cljs";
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
const SHADOW_FAILED_VALUES: [&str; 2] = ["=> :repl/exception!", "=> :repl/print-error!"];

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Clojure,
    /// With the build.
    Shadow(String),
    Piggieback,
}

impl Mode {
    /// Where a seat's lane stands now. Touches nothing in its session.
    pub async fn of(repl: &Repl, runtime: &Runtime, seat: i64, lane: &'static str) -> Result<Self> {
        runtime.load_once(include_str!("clj/cljs.clj")).await?;
        let Some(session) = repl.lane_session(seat, lane) else { return Ok(Self::Clojure) };
        let answer = runtime.probe(&format!("(clj-mcp.cljs/mode {})", edn::quote(&session)), PATIENCE).await?;
        Ok(match edn::read(&answer) {
            Ok(Edn::Str(build)) => Self::Shadow(build),
            Ok(Edn::Keyword(_)) => Self::Piggieback,
            _ => Self::Clojure,
        })
    }

    /// What `clojure_eval` says on a shadow-cljs port.
    pub fn message(&self) -> &'static str {
        match self {
            Self::Clojure => {
                ";; shadow-cljs repl is NOT in CLJS mode: this ran as Clojure. (shadow/active-builds) lists the \
                 builds, and (shadow/repl :id) enters one."
            }
            _ => ";; shadow-cljs repl is in CLJS mode",
        }
    }

    pub fn has_failed(&self, evaluation: &Evaluation) -> bool {
        let is_failure = |line: &str| {
            SHADOW_FAILURES.iter().any(|start| line.starts_with(start)) || SHADOW_FAILED_VALUES.contains(&line)
        };
        evaluation.has_failed() || (matches!(self, Self::Shadow(_)) && evaluation.summary().lines().any(is_failure))
    }
}

pub fn is_in_use(project: &Path, config: &Config) -> bool {
    let cljs = &config.cljs;
    [&cljs.build, &cljs.shadow_build, &cljs.figwheel_build].iter().any(|build| build.is_some())
        || cljs.shadow_port.is_some()
        || cljs.detects
            && ["shadow-cljs.edn", "figwheel-main.edn", "dev.cljs.edn"].iter().any(|name| project.join(name).exists())
}

pub struct Evaluated {
    pub mode: Mode,
    /// One for each request that was sent.
    pub evaluations: Vec<Arc<Evaluation>>,
}

/// Evaluates in the seat's own ClojureScript session, entering the build first if need be.
pub async fn evaluate(call: &Call, target: Target, build: Option<&str>, request: Request) -> Result<Evaluated> {
    let (repl, runtime) = crate::session::repl_choice::resolve(call, or_shadow(call, target), request.timeout).await?;
    let send = async |code: &str, ns: Option<String>| {
        let (timeout, started) = (request.timeout, request.started);
        repl::evaluate(
            call,
            &repl,
            Request { code: code.into(), ns, timeout, started, lane: LANE, ..Request::default() },
        )
        .await
    };
    ensure!(
        runtime.dialect.is_jvm(),
        "The REPL is {}, which has no ClojureScript build to enter, so nothing ran. clojure_eval evaluates in it.",
        runtime.dialect.name()
    );
    let (config, seat) = (&call.config.cljs, call.client.session()?.id);
    let build = build.map(|build| build.trim().trim_start_matches(':'));
    let mut mode = Mode::of(&repl, &runtime, seat, LANE).await?;
    if matches!((&mode, build), (Mode::Shadow(entered), Some(wanted)) if entered != wanted) {
        send(":cljs/quit", None).await?;
        mode = Mode::Clojure;
    }
    if mode == Mode::Clojure {
        let entry = if runtime.dialect == Dialect::Shadow && config.figwheel_build.is_none() {
            let build = build.or(config.shadow_build.as_deref()).or(config.build.as_deref());
            format!("(clj-mcp.cljs/enter-shadow {} {})", build.map_or("nil".into(), edn::quote), config.shadow_watch)
        } else {
            let build = build.or(config.figwheel_build.as_deref()).or(config.build.as_deref());
            format!("(clj-mcp.cljs/enter-figwheel {})", edn::quote(build.unwrap_or(DEFAULT_FIGWHEEL_BUILD)))
        };
        let entering = send(&entry, None).await?;
        mode = Mode::of(&repl, &runtime, seat, LANE).await?;
        match (&mode, entering.value().and_then(|value| edn::read(&value).ok())) {
            (Mode::Clojure, Some(Edn::Str(refusal))) => bail!("Nothing ran. {refusal}"),
            (Mode::Clojure, _) => bail!("Nothing ran, since no ClojureScript REPL started.\n{}", entering.summary()),
            _ => {}
        }
    }
    // Piggieback reads one form of a request, and drops the rest.
    let parts: Vec<String> = match mode {
        Mode::Piggieback => parse(&request.code).root().forms().map(|form| form.text().into()).collect(),
        _ => vec![request.code.clone()],
    };
    let mut evaluations: Vec<Arc<Evaluation>> = Vec::new();
    for part in parts {
        if evaluations.last().is_some_and(|last| last.has_failed() || last.value().as_deref() == Some(":cljs/quit")) {
            break;
        }
        evaluations.push(send(&part, request.ns.clone()).await?);
    }
    Ok(Evaluated { mode, evaluations })
}

/// shadow-cljs mostly runs beside the project's Clojure REPL, on a port of its own.
fn or_shadow(call: &Call, target: Target) -> Target {
    let config = &call.config.cljs;
    if target.name.is_some() || target.port.is_some() || config.figwheel_build.is_some() {
        return target;
    }
    let own = crate::session::repl_choice::locate(call, &target).ok().flatten().and_then(|repl| repl.runtime());
    let port = match config.shadow_port {
        None if own.is_none_or(|runtime| runtime.dialect != Dialect::Shadow) => {
            port_file::read(&call.root().join(port_file::SHADOW)).ok().flatten()
        }
        configured => configured,
    };
    Target { name: None, port }
}
