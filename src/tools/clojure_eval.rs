use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{Hints, Reply, Tool};
use crate::base::wire::Frame;
use crate::base::{blocking, text};
use crate::live::cljs::Mode;
use crate::repl::{self, Dialect, Ending, Evaluation, Repl, Request, Target};
use crate::session::Call;
use crate::syntax::repair;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
pub(super) const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_CODE_BYTES: usize = 4 << 20;
/// Up to this size, balance is checked without leaving the async thread.
const SMALL_CODE_BYTES: usize = 16 << 10;
const SHOWN_CODE_BYTES: usize = 1500;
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
        let background = self.background == Some(true);
        let evaluated = self.evaluate(call, None).await?;
        let is_error = !background && evaluated.has_failed();
        let Evaluated { repl, evaluation, repair_note, mode_note, stale_note, .. } = evaluated;
        let body = match background {
            true => format!("Evaluation {0} is running. `repl_output` with id {0} gives its result.", evaluation.id),
            false if call.is_unattended() => evaluation.summary(),
            false => evaluation.unread(),
        };
        let has_late_output = repl.history.late_output(evaluation.seat).lock().announce();
        let late_note =
            has_late_output.then(|| ";; Output from outside this evaluation is waiting in `repl_output`.".into());
        let body = if body.is_empty() { "The code holds no form, so nothing ran.".into() } else { body };
        // An error starts with what went wrong.
        let parts = if is_error { [Some(body), mode_note, repair_note] } else { [mode_note, repair_note, Some(body)] };
        let parts = parts.into_iter().chain([late_note, stale_note]);
        Ok(Reply { is_error, ..parts.flatten().collect::<Vec<_>>().join("\n").into() })
    }
}

pub struct Evaluated {
    pub repl: Arc<Repl>,
    pub evaluation: Arc<Evaluation>,
    pub repair_note: Option<String>,
    pub mode_note: Option<String>,
    pub stale_note: Option<String>,
    mode: Mode,
}

impl Evaluated {
    pub fn has_failed(&self) -> bool {
        self.mode.has_failed(&self.evaluation)
    }
}

impl ClojureEval {
    /// `tap` gets output and whole values as they come.
    pub async fn evaluate(self, call: &Call, tap: Option<mpsc::Sender<Frame>>) -> Result<Evaluated> {
        let mut request = Request { ns: self.ns, background: self.background == Some(true), tap, ..Request::default() };
        let default_timeout = if request.background { LONGEST_TIMEOUT } else { DEFAULT_TIMEOUT };
        request.timeout = self.timeout_ms.map_or(default_timeout, Duration::from_millis).min(LONGEST_TIMEOUT);
        if request.tap.is_some() {
            request.value_limit = STREAMED_VALUE_LIMIT;
        }
        let repair_note;
        (request.code, repair_note) = repaired(self.code).await?;
        let patience = if request.background { DEFAULT_TIMEOUT } else { request.timeout };
        let (repl, runtime) =
            crate::session::repl_choice::resolve(call, Target { name: self.repl, port: self.port }, patience).await?;
        let (seat, is_for_model) = (call.client.session()?.id, request.tap.is_none());
        let mode = match runtime.dialect {
            Dialect::Shadow => {
                let asking = Mode::of(&repl, &runtime, seat, request.lane);
                tokio::time::timeout_at(request.started + request.timeout, asking).await.ok().and_then(Result::ok)
            }
            _ => None,
        };
        let mode_note = mode.as_ref().filter(|_| call.config.cljs.repl_message).map(|mode| mode.message().into());
        let mode = mode.unwrap_or(Mode::Clojure);
        let evaluation = repl::evaluate(call, &repl, request).await?;
        // Asked afterwards, since the code may itself have reloaded what had changed.
        let has_returned = matches!(evaluation.ending(), Some(Ending::Succeeded | Ending::Failed));
        let stale_note = match is_for_model && has_returned && mode == Mode::Clojure && !call.is_unattended() {
            true => runtime.stale_note(call.root(), seat).await,
            false => None,
        };
        let stale_note = stale_note.map(|note| match call.config.offers_tool("clojure_reload", true) {
            true => note + " `clojure_reload` loads the changes.",
            false => note + " `require` with `:reload` loads each.",
        });
        Ok(Evaluated { repl, evaluation, repair_note, mode_note, stale_note, mode })
    }
}

/// Code that cannot be repaired is not sent: the forms before its fault would run without the rest.
pub(super) async fn repaired(code: String) -> Result<(String, Option<String>)> {
    ensure!(
        code.len() <= MAX_CODE_BYTES,
        "The code is over the limit of {} MiB. Load it from a file.",
        MAX_CODE_BYTES >> 20
    );
    if code.len() <= SMALL_CODE_BYTES && crate::syntax::parse(&code).errors().is_empty() {
        return Ok((code, None));
    }
    blocking(move || {
        let Some(repaired) = repair::repair(&code).context("The code does not read, so nothing ran")? else {
            return Ok((code, None));
        };
        let shown = text::shorten(repaired.text.trim_end(), SHOWN_CODE_BYTES);
        let note = format!(";; Repaired: {}. The code that ran:\n{shown}", repaired.summary());
        Ok((repaired.text, Some(note)))
    })
    .await
}
