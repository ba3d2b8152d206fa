use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_eval::LONGEST_TIMEOUT;
use super::{Hints, Reply, Tool, clojure_reload, transcript};
use crate::base::text;
use crate::live::reload::Action;
use crate::live::selection::Selection;
use crate::live::testing::{Status, TestRun};
use crate::repl::Ending;
use crate::session::Call;

const MAX_NAMED: usize = 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Reload what changed on disk, then run clojure.test tests in the live REPL (JVM), with their fixtures.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureTest {
    /// `changed` (default: tests that depend on changes since the last run, or still fail), `failed`, `all`, or a
    /// namespace, ns/test or path. A source namespace runs the tests that depend on it.
    target: Option<String>,
    /// Default 600000.
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    /// A REPL's name. Default: this session's REPL.
    repl: Option<String>,
}

impl Tool for ClojureTest {
    const NAME: &str = "clojure_test";
    const TITLE: &str = "Run tests";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let instead = "require the test namespace with :reload, and call the runtime's own run-tests";
        let jvm = clojure_reload::resolve_jvm(call, self.repl, instead).await?;
        let target = self.target.as_deref().unwrap_or("changed").trim().trim_start_matches(':');
        let timeout = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT);
        let state = jvm.load_state().await?;
        let cut_note = state.index.is_cut.then(super::advice::index_cut_note);
        let plan = jvm.plan_tests(state, target.into()).await?;
        let account = clojure_reload::reload(&jvm, plan.steps).await?.account;
        if let Some(error) = &account.error {
            return Ok(Reply::error(format!("No test ran. {}", clojure_reload::describe_error(error))));
        }
        let redefined_note = redefined_note(&Vec::from_iter(jvm.redefined_vars().await?));
        let (mut reply, has_errors) = match plan.selection {
            Selection::Tests(chosen) => {
                let run = jvm.run_tests(chosen, timeout).await?;
                (report(&run, target, timeout), run.status.is_some_and(|status| status.error > 0))
            }
            Selection::Nothing(text) => (text.into(), false),
        };
        let reloaded = account.subjects(Action::Reloaded).len();
        let reloaded = (reloaded > 0).then(|| format!("Reloaded {}.", text::count(reloaded, "namespace")));
        let notes = [reloaded, clojure_reload::protocol_note(&account), redefined_note, plan.stray_note, cut_note];
        let notes: String = notes.into_iter().flatten().flat_map(|note| [" ".into(), note]).collect();
        reply.text.insert_str(reply.text.find('\n').unwrap_or(reply.text.len()), &notes);
        if plan.is_off_classpath && has_errors {
            reply.text += "\n\nThe tests' folder is not on the REPL's classpath, so they cannot find resources in it.";
        }
        Ok(reply)
    }
}

fn redefined_note(vars: &[String]) -> Option<String> {
    let advice = "Save that code, or name its namespace to `clojure_reload`.";
    (!vars.is_empty())
        .then(|| format!("Redefined at the REPL, so not tested as on disk: {}. {advice}", text::list(vars, MAX_NAMED)))
}

/// Why the run did not come to its end, if it did not.
fn stop_cause(run: &TestRun, status: &Status, timeout: Duration) -> Option<String> {
    match run.evaluation.ending()? {
        Ending::Succeeded if !status.is_stopped => None,
        Ending::Failed | Ending::ConnectionLost(_) | Ending::ReplEnded(_) => Some(transcript::summary(&run.evaluation)),
        ending => {
            let cause =
                if run.has_timed_out { &format!("timed out after {}ms", timeout.as_millis()) } else { "was stopped" };
            let place = status.current.as_ref().map_or(String::new(), |test| format!(" in {test}"));
            let lingers = ending == Ending::Interrupted { has_stopped: false };
            let fate = if lingers { " That code may still be running; restarting the REPL ends it." } else { "" };
            Some(format!("The run {cause}{place}.{fate}"))
        }
    }
}

fn report(run: &TestRun, target: &str, timeout: Duration) -> Reply {
    let Some(status) = &run.status else { return Reply::error(transcript::summary(&run.evaluation)) };
    let (faults, skipped) = (status.fail + status.error, &status.skipped);
    let (verdict, is_error) = match stop_cause(run, status, timeout) {
        Some(cause) => (format!("{cause} So far:"), true),
        None if faults > 0 => ("FAILED:".into(), true),
        None if status.test == 0 && !skipped.is_empty() => ("No test ran:".into(), true),
        None if status.test == 0 && !matches!(target, "changed" | "failed") => {
            return Reply::error(format!("No test ran: `{}` names none.", text::shorten(target, 200)));
        }
        None if status.test == 0 => ("No test was left to run:".into(), false),
        None if status.pass == 0 => ("Nothing was asserted:".into(), false),
        None => ("Passed:".into(), false),
    };
    let namespaces = text::count(status.namespaces, "namespace");
    let mut headline = format!("{verdict} {} {namespaces} in {:.2} s.", status.counts(), run.took.as_secs_f64());
    if !skipped.is_empty() {
        headline += &format!(" Not run, since a fixture did not call them: {}.", text::list(skipped, MAX_NAMED));
    }
    let rest = (faults > status.failures.len()).then(|| {
        let names = text::list(&status.failing, MAX_NAMED);
        format!("{} more are not shown. The failing tests: {names}.", faults - status.failures.len())
    });
    let blocks = std::iter::once(headline).chain(status.failures.iter().cloned()).chain(rest);
    Reply { is_error, ..blocks.collect::<Vec<_>>().join("\n\n").into() }
}
