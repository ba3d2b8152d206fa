use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::repairing::Code;
use super::{Hints, Reply, Tool, transcript};
use crate::analysis::Platform;
use crate::base::text;
use crate::repl::{DEFAULT_TIMEOUT, Dialect, Ending, EvalRequest, Evaluation, Evaluator, Event, Mode, Purpose};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

pub(super) const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
const SHOWN_EXCEPTION_BYTES: usize = 200;
const MAX_STALE_NAMED: usize = 8;
/// The command line prints values whole, up to what one nREPL message can hold.
const STREAMED_VALUE_LIMIT: usize = 8 << 20;

/// Evaluate Clojure in the project's live REPL. Your namespace, `*1` and `*e` last between calls and restarts.
/// Unbalanced delimiters are repaired and reported. On the JVM, `(clj-mcp.repl-tools/help)` lists exploring helpers.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ClojureEval {
    pub code: String,
    /// Default 20000. The code is then interrupted.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
    /// Evaluate in this loaded namespace, for this call only.
    pub ns: Option<String>,
    /// A REPL's name. Default: this session's REPL.
    pub repl: Option<String>,
    /// An nREPL port to use instead, for this call only.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// Answer at once with an id for repl_output. No default timeout.
    pub background: Option<bool>,
}

impl Tool for ClojureEval {
    const NAME: &str = "clojure_eval";
    const TITLE: &str = "Evaluate Clojure";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let is_background = self.background == Some(true);
        let Evaluated { evaluator, evaluation, mode, repair_note, mode_note } = self.evaluate(call, None).await?;
        // This is asked afterwards, since the code may itself have reloaded what had changed.
        let has_returned = matches!(evaluation.ending(), Some(Ending::Succeeded | Ending::Failed));
        let may_be_stale = has_returned && mode == Mode::Clojure && !call.is_unattended();
        let stale_note = if may_be_stale { stale_note(call, &evaluator).await } else { None };
        let body = if is_background {
            format!("Evaluation {0} is running. `repl_output` with id {0} gives its result.", evaluation.id)
        } else if call.is_unattended() {
            transcript::summary(&evaluation)
        } else {
            transcript::take_unread(&evaluation)
        };
        let has_late_output = evaluator.repl.history.late_output(evaluation.session).lock().take_announcement();
        let late_note =
            has_late_output.then(|| ";; Output from outside this evaluation is waiting in `repl_output`.".into());
        let logged = evaluator
            .repl
            .dir()
            .and_then(|dir| evaluator.repl.history.late_output(evaluation.session).lock().take_logged_exception(dir));
        let exception_note = logged.map(|line| {
            format!(
                ";; The process logged {}. `repl_output` has its frames.",
                text::shorten(&line, SHOWN_EXCEPTION_BYTES)
            )
        });
        let body = if body.is_empty() { "The code holds no form, so nothing ran.".into() } else { body };
        let is_error = !is_background && evaluation.has_failed();
        // An error starts with what went wrong.
        let parts = if is_error { [Some(body), mode_note, repair_note] } else { [mode_note, repair_note, Some(body)] };
        let parts = parts.into_iter().chain([late_note, exception_note, stale_note]);
        Ok(Reply {
            is_error,
            image: transcript::image(&evaluation),
            ..parts.flatten().collect::<Vec<_>>().join("\n").into()
        })
    }
}

pub struct Evaluated {
    evaluator: Evaluator,
    pub evaluation: Arc<Evaluation>,
    mode: Mode,
    pub repair_note: Option<String>,
    pub mode_note: Option<String>,
}

impl ClojureEval {
    /// The command line brings a `listener`, which gets output and whole values as they come.
    pub async fn evaluate(self, call: &Call, listener: Option<mpsc::Sender<Event>>) -> Result<Evaluated> {
        let background = self.background == Some(true);
        let default_timeout = if background { LONGEST_TIMEOUT } else { DEFAULT_TIMEOUT };
        let timeout = self.timeout_ms.map_or(default_timeout, Duration::from_millis).min(LONGEST_TIMEOUT);
        let mut request = EvalRequest { ns: self.ns, background, ..EvalRequest::new(Purpose::User, timeout) };
        match listener {
            Some(listener) => (request.listener, request.value_limit) = (Some(listener), STREAMED_VALUE_LIMIT),
            None => (request.announces_repl, request.is_for_model) = (true, true),
        }
        let code = Code::new(self.code).await?;
        let target = Target { name: self.repl, port: self.port };
        let evaluator = repl_choice::resolve(call, target, if background { DEFAULT_TIMEOUT } else { timeout }).await?;
        let asking = tokio::time::timeout_at(request.deadline(), Mode::of(&evaluator, request.purpose));
        let first_mode = asking.await.ok().and_then(Result::ok).unwrap_or_default();
        let platform = if first_mode == Mode::Clojure { Platform::Clj } else { Platform::Cljs };
        let (code, repair_note) = code.repaired(call, &evaluator, request.ns.as_deref(), platform).await?;
        if let Some(dir) = evaluator.repl.dir() {
            evaluator.repl.history.late_output(evaluator.user.session).lock().watch_for_exceptions(dir);
        }
        let evaluation = evaluator.evaluate(code, request).await?;
        call.effects.evaluation.get_or_init(|| Arc::downgrade(&evaluation));
        call.effects.runtime.get_or_init(|| Arc::downgrade(&evaluator.runtime));
        // The code may itself have entered a build.
        let mode =
            Some(evaluation.transcript().mode.clone()).filter(|last| *last != Mode::Clojure).unwrap_or(first_mode);
        let mode_note =
            mode_note(&mode, evaluator.runtime.dialect).filter(|_| call.config.cljs.repl_message).map(String::from);
        Ok(Evaluated { evaluator, evaluation, mode, repair_note, mode_note })
    }
}

fn mode_note(mode: &Mode, dialect: Dialect) -> Option<&'static str> {
    Some(match mode {
        Mode::Clojure if dialect != Dialect::Shadow => return None,
        Mode::Clojure => {
            ";; shadow-cljs repl is NOT in CLJS mode: this ran as Clojure. (shadow/active-builds) lists the builds, \
             and (shadow/repl :id) enters one."
        }
        Mode::Shadow(_) => ";; shadow-cljs repl is in CLJS mode",
        Mode::Figwheel(_) | Mode::Piggieback => {
            ";; Ran as ClojureScript. `:cljs/quit` returns this session to Clojure."
        }
    })
}

async fn stale_note(call: &Call, evaluator: &Evaluator) -> Option<String> {
    let stale = evaluator.runtime.take_stale(call.root(), evaluator.user.session).await?;
    let when = if stale.is_unsure { "since the REPL started, and perhaps not reloaded" } else { "and not reloaded" };
    let advice = if call.config.offers_tool("clojure_reload", true) {
        "`clojure_reload` loads the changes."
    } else {
        "`require` with `:reload` loads each."
    };
    Some(format!(";; Changed on disk {when}: {}. {advice}", text::list(&stale.namespaces, MAX_STALE_NAMED)))
}
