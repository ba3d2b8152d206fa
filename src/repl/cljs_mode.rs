//! An nREPL session that has entered ClojureScript: how to tell, and how to take it out again.
//!
//! The mode is read from the server each time, so it is right after a restart of either side.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::helper::{Function, Helper};
use super::{Evaluator, Purpose, Runtime};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Figwheel must not give up before we do.
const FIGWHEEL_GRACE: Duration = Duration::from_secs(30);

pub static CLJS_MODE: Helper =
    Helper { name: "clj-mcp.cljs-mode", source: include_str!("clj/cljs_mode.clj"), needs: &[] };
static MODE: Function<(String,), Mode> = Function::new(&CLJS_MODE, "mode");
static PREPARE: Function<(String, Option<String>, u64), Standing> = Function::new(&CLJS_MODE, "prepare");
static RELEASE: Function<(String,), bool> = Function::new(&CLJS_MODE, "release");
static LEAVE: Function<(String,), String> = Function::new(&CLJS_MODE, "leave");

/// Each text is the id of a build.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Clojure,
    Shadow(String),
    Figwheel(String),
    /// Any other of ClojureScript's REPLs.
    Piggieback,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Standing {
    pub mode: Mode,
    pub lacks_namespace: bool,
    pub lacks_runtime: bool,
}

impl Mode {
    /// Where one of the session's nREPL sessions stands now. This touches nothing in it.
    pub async fn of(evaluator: &Evaluator, purpose: Purpose) -> Result<Self> {
        match evaluator.repl.sessions.row(evaluator.user.session, purpose) {
            Some(row) => Self::in_session(&evaluator.runtime, &row.nrepl_id).await,
            None => Ok(Self::Clojure),
        }
    }

    pub(super) async fn in_session(runtime: &Runtime, nrepl_id: &str) -> Result<Self> {
        if !runtime.has_cljs() {
            return Ok(Self::Clojure);
        }
        runtime.call(&MODE, (nrepl_id.into(),), ANSWER_TIMEOUT).await
    }

    pub fn build(&self) -> Option<&str> {
        if let Self::Shadow(build) | Self::Figwheel(build) = self { Some(build) } else { None }
    }

    pub(super) fn uses_piggieback(&self) -> bool {
        matches!(self, Self::Figwheel(_) | Self::Piggieback)
    }

    /// No interrupt reaches JavaScript. Figwheel's wait for it can be ended safely, and the others' must run its course.
    pub(super) fn is_left_to_run(&self) -> bool {
        matches!(self, Self::Shadow(_) | Self::Piggieback)
    }
}

pub(super) async fn prepare(runtime: &Runtime, nrepl_id: &str, ns: Option<String>, timeout: Duration) -> Standing {
    let arguments = (nrepl_id.into(), ns, (timeout + FIGWHEEL_GRACE).as_millis() as u64);
    let standing = runtime.call(&PREPARE, arguments, ANSWER_TIMEOUT).await;
    standing.inspect_err(|error| tracing::warn!("no ClojureScript mode: {error:#}")).unwrap_or_default()
}

/// Makes an nREPL session safe to close, or says that it is not.
pub(super) async fn release(runtime: &Runtime, nrepl_id: &str, timeout: Duration) -> bool {
    !runtime.has_cljs() || runtime.call(&RELEASE, (nrepl_id.into(),), timeout).await.unwrap_or(false)
}

/// Takes a session out of Piggieback, and gives its namespace.
pub(super) async fn leave(runtime: &Runtime, nrepl_id: &str) -> Result<String> {
    runtime.call(&LEAVE, (nrepl_id.into(),), ANSWER_TIMEOUT).await
}
