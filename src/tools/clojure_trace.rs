use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_eval::LONGEST_TIMEOUT;
use super::clojure_test::ClojureTest;
use super::repairing::Code;
use super::{Hints, Reply, Tool, clojure_reload, trace_report, transcript};
use crate::analysis::Platform;
use crate::live::trace::{At, Options, Recording};
use crate::repl::{DEFAULT_TIMEOUT, Ending, EvalRequest, Purpose};
use crate::session::Call;
use crate::session::activity::Effects;

const MAX_OPTION_BYTES: usize = 10_000;

/// Run code or a test once (JVM), and show the project's calls with their values, and the expression that threw.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureTrace {
    code: Option<String>,
    /// Instead of `code`: ns/test.
    test: Option<String>,
    /// Only these functions or namespaces.
    vars: Option<Vec<String>>,
    /// Show the locals at "src/cart.clj:12".
    at: Option<String>,
    /// Show this there instead.
    expr: Option<String>,
    /// Show where the time went.
    profile: Option<bool>,
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    repl: Option<String>,
}

impl Tool for ClojureTrace {
    const NAME: &str = "clojure_trace";
    const TITLE: &str = "Trace";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let options = self.options(call)?;
        // Some clients fill every argument in.
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let code = match (given(self.code), given(self.test)) {
            (Some(code), None) => Code::new(code).await?,
            (None, Some(test)) => return ClojureTest::trace(call, test, self.timeout_ms, self.repl, options).await,
            _ => bail!("Give either `code` or `test`."),
        };
        let jvm = clojure_reload::resolve_jvm(call, self.repl, "print the values that you need").await?;
        let (code, repair_note) = code.repaired(call, &jvm.evaluator, None, Platform::Clj).await?;
        let timeout = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT);
        let request =
            EvalRequest { announces_repl: true, is_for_model: true, ..EvalRequest::new(Purpose::User, timeout) };
        let (evaluation, recording) = jvm.trace(code, options.clone(), request).await?;
        call.effects.evaluation.get_or_init(|| Arc::downgrade(&evaluation));
        let result = transcript::take_unread(&evaluation);
        let account = match recording {
            Ok(mut recording) => {
                if let Some(refusal) = recording.refusal {
                    bail!("The code did not run. {refusal}");
                }
                // What our own interrupt threw explains nothing.
                recording.thrown.take_if(|_| evaluation.ending() != Some(Ending::Failed));
                keep_flame(&call.effects, [&recording]);
                trace_report::recording(&recording, &options)
            }
            Err(error) => format!("The trace is lost: {error:#}."),
        };
        let parts = [Some(result), Some(account), repair_note].into_iter().flatten().filter(|part| !part.is_empty());
        Ok(Reply { is_error: evaluation.has_failed(), ..parts.collect::<Vec<_>>().join("\n").into() })
    }
}

/// Keeps the first profile among these for the page.
pub(super) fn keep_flame<'a>(effects: &Effects, recordings: impl IntoIterator<Item = &'a Recording>) {
    *effects.flame.lock() = recordings.into_iter().find_map(|it| it.profile.as_ref()?.flame()).map(Arc::new);
}

impl ClojureTrace {
    fn options(&self, call: &Call) -> Result<Options> {
        let (vars, profile) = (self.vars.clone().unwrap_or_default(), self.profile == Some(true));
        let size: usize = vars.iter().chain(&self.at).chain(&self.expr).map(String::len).sum();
        ensure!(size <= MAX_OPTION_BYTES, "`vars`, `at` and `expr` are over the limit of {MAX_OPTION_BYTES} bytes.");
        ensure!(self.at.is_some() || self.expr.is_none(), "`expr` needs `at`, such as \"src/cart.clj:12\".");
        ensure!(
            !profile || (self.at.is_none() && vars.is_empty()),
            "`profile` cannot go with `at` or `vars`, which would distort the times."
        );
        let place = |at: &str| {
            let (path, line) = at.trim().rsplit_once(':')?;
            let path = std::path::Path::new(path.trim_start_matches("./"));
            let path = crate::fs::shown_path(path, call.root());
            Some(At { path, line: line.parse().ok()?, expression: self.expr.clone() })
        };
        let at =
            self.at.as_deref().map(|at| place(at).context("`at` is a file and a line, such as \"src/cart.clj:12\"."));
        let lists_calls = !profile && (at.is_none() || !vars.is_empty());
        Ok(Options { vars, at: at.transpose()?, profile, lists_calls })
    }
}
