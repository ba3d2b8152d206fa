//! An nREPL session that has entered ClojureScript: how to tell, how to cut code up for it, and how to read its replies.
//!
//! The mode is read from the server each time, so it is right after a restart of either side.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::helper::{Function, Helper};
use super::{Evaluator, Purpose, Runtime};
use crate::nrepl::Message;
use crate::syntax::parse;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Figwheel must not give up before we do.
const FIGWHEEL_GRACE: Duration = Duration::from_secs(30);
/// The functions of shadow-cljs, figwheel-main and Piggieback that take a session into ClojureScript.
const ENTRANCES: [&str; 5] = ["repl", "nrepl-select", "node-repl", "browser-repl", "cljs-repl"];
const SHADOW_FAILED_VALUES: [&str; 2] = [":repl/exception!", ":repl/print-error!"];
const SHADOW_TIMEOUT: &str = "Timeout while waiting for result.";
pub(super) const QUIT: &str = ":cljs/quit";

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

/// Code that is still to be sent. Piggieback reads only the first form of a request, and shadow-cljs would go on
/// after a timeout, so ClojureScript goes one form at a time.
pub(super) struct Parts<'a> {
    code: &'a str,
    /// Each says whether it may enter ClojureScript. The next one comes last.
    forms: Vec<(Range<usize>, bool)>,
    sent: usize,
}

impl<'a> Parts<'a> {
    pub fn of(code: &'a str) -> Self {
        let enters = |head: &str| head.rsplit('/').next().is_some_and(|name| ENTRANCES.contains(&name));
        let mut forms: Vec<_> =
            parse(code).root().forms().map(|it| (it.range(), it.head().is_some_and(enters))).collect();
        forms.reverse();
        Self { code, forms, sent: 0 }
    }

    pub fn forms_left(&self) -> usize {
        self.forms.len()
    }

    pub fn next(&mut self, mode: &Mode) -> &'a str {
        let from = self.sent;
        while let Some((form, enters)) = self.forms.pop() {
            self.sent = form.end;
            if *mode != Mode::Clojure {
                return &self.code[form];
            }
            if enters && !self.forms.is_empty() {
                return &self.code[from..form.end];
            }
        }
        &self.code[from..]
    }
}

/// What the replies to one form of ClojureScript amount to. Few of its failures have a status.
#[derive(Default)]
pub(super) struct Signs {
    has_value: bool,
    follows_error_text: bool,
    is_fault: bool,
    /// shadow-cljs has stopped waiting for the runtime.
    pub has_given_up: bool,
}

impl Signs {
    pub fn note(&mut self, mode: &Mode, reply: &Message) {
        if let Some(text) = reply.text("err") {
            self.follows_error_text = !text.trim().is_empty();
            self.has_given_up |= text.starts_with(SHADOW_TIMEOUT);
            // shadow-cljs runs no code that has a warning. Piggieback does, and gives `nil` for what is undefined.
            let is_warning =
                (text.starts_with("WARNING: ") && text.contains(" at line ")) || text.contains("Compile Warning");
            self.is_fault |= is_warning && mode.uses_piggieback();
        }
        if let Some(value) = reply.text("value") {
            // shadow-cljs marks the `nil` that stands for no result.
            let is_stand_in = value == "nil" && reply.get("printed-value").is_some() && self.follows_error_text;
            self.is_fault |= matches!(mode, Mode::Shadow(_)) && (is_stand_in || SHADOW_FAILED_VALUES.contains(&value));
            self.has_value = true;
        }
    }

    pub fn has_failed(&self) -> bool {
        self.is_fault || !self.has_value
    }
}
