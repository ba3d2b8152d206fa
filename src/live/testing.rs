//! Reloads, runs the chosen tests, and words the result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::FxHashMap;
use tokio_util::sync::CancellationToken;

use super::selection::{self, Chosen, Past, Selection};
use super::{Jvm, PATIENCE, literal};
use crate::base::{blocking, text};
use crate::repl::{Ending, Evaluation};
use crate::session::Call;
use crate::syntax::edn::Edn;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const MAX_NAMED: usize = 20;

pub struct Report {
    pub text: String,
    pub has_failed: bool,
}

impl Jvm {
    pub async fn test(&self, target: String, timeout: Duration) -> Result<Report> {
        self.runtime.load_once(include_str!("clj/failures.clj")).await?;
        self.runtime.load_once(include_str!("clj/testing.clj")).await?;
        let (survey, past) = (self.survey().await?, self.past().await?);
        let (call, cut_note, asked) = (self.call.clone(), survey.cut_note(), target.clone());
        let (selection, steps, is_off_classpath, stray_note) = blocking(move || {
            let selection = selection::select(&call, &survey, &past, &asked)?;
            let needed: Vec<String> = match &selection {
                Selection::Tests(chosen) => chosen.iter().map(|chosen| chosen.namespace.clone()).collect(),
                Selection::Nothing(_) => Vec::new(),
            };
            let is_off_classpath = needed.iter().any(|name| survey.is_off_classpath(name));
            Ok((selection, survey.plan(&[], &needed)?, is_off_classpath, selection::stray_note(&survey)))
        })
        .await?;
        let reload = self.reload(steps).await?;
        if let Some(error) = &reload.error {
            return Ok(Report { text: format!("No test ran. {error}"), has_failed: true });
        }
        let redefined_note = self.redefined_note().await?;
        let mut report = match selection {
            Selection::Tests(chosen) => self.run(&chosen, &target, timeout).await?,
            Selection::Nothing(text) => Report { text, has_failed: false },
        };
        let reloaded =
            (reload.reloaded() > 0).then(|| format!("Reloaded {}.", text::count(reload.reloaded(), "namespace")));
        let notes = [reloaded, reload.protocol_note(), redefined_note, stray_note, cut_note].into_iter().flatten();
        let first_line_end = report.text.find('\n').unwrap_or(report.text.len());
        report.text.insert_str(first_line_end, &notes.flat_map(|note| [" ".into(), note]).collect::<String>());
        if is_off_classpath && report.text.contains("\n\nERROR ") {
            report.text += "\n\nThe tests' folder is not on the REPL's classpath, so they cannot find resources in it.";
        }
        Ok(report)
    }

    async fn redefined_note(&self) -> Result<Option<String>> {
        let answer = self.ask("(clj-mcp.testing/redefined)").await?;
        let vars = answer.names_at("vars");
        let names = text::list(&vars, MAX_NAMED);
        Ok((!vars.is_empty()).then(|| {
            format!("Redefined at the REPL, so not tested as on disk: {names}. Save that code, or name its namespace to `clojure_reload`.")
        }))
    }

    async fn past(&self) -> Result<FxHashMap<String, Past>> {
        let rows = self.ask("(clj-mcp.testing/past)").await?;
        let row = |row: &Edn| {
            let fingerprint = row.name_at("fingerprint").map(String::from);
            let failing = row.names_at("failing").into_iter().map(String::from).collect();
            Some((row.name_at("name")?.into(), Past { fingerprint, failing }))
        };
        Ok(rows.items().iter().filter_map(row).collect())
    }

    async fn run(&self, chosen: &[Chosen], target: &str, timeout: Duration) -> Result<Report> {
        let (id, started) = (self.runtime.probe("(clj-mcp.testing/begin)", PATIENCE).await?, Instant::now());
        let code = format!(
            "(clj-mcp.testing/run {id} {})",
            literal(&Edn::Vector(chosen.iter().map(Chosen::to_edn).collect()))
        );
        // The run must be told to stop before it is interrupted, so it gets a cancellation of its own.
        let inner = Call {
            job: crate::base::Job { cancel: CancellationToken::new(), ..self.call.job.clone() },
            ..self.call.clone()
        };
        let mut has_timed_out = false;
        let attend = async {
            let following = self.call.job.cancel.run_until_cancelled(self.report_progress(&id));
            has_timed_out = tokio::time::timeout(timeout, following).await.is_err();
            let _ = self.runtime.probe(&format!("(clj-mcp.testing/stop {id})"), Duration::from_secs(2)).await;
            inner.job.cancel.cancel();
            std::future::pending().await
        };
        let evaluation: Result<Arc<Evaluation>> = tokio::select! {
            evaluation = self.work(&inner, code, timeout + PATIENCE) => evaluation,
            never = attend => never,
        };
        let status = self.ask(&format!("(clj-mcp.testing/status {id} true)")).await;
        let evaluation = evaluation?;
        let Ok(status) = status else { return Ok(Report { text: evaluation.summary(), has_failed: true }) };
        let stop = match evaluation.ending() {
            Some(Ending::Succeeded) if status.get("stopped") != Some(&Edn::Bool(true)) => None,
            Some(Ending::Failed | Ending::Lost) => Some(evaluation.summary()),
            ending => {
                let cause = if has_timed_out {
                    format!("timed out after {}ms", timeout.as_millis())
                } else {
                    "was stopped".into()
                };
                let place = status.name_at("current").map_or(String::new(), |test| format!(" in {test}"));
                let lingers = ending == Some(Ending::Interrupted { stopped: false });
                let fate = if lingers { " That code may still be running; restarting the REPL ends it." } else { "" };
                Some(format!("The run {cause}{place}.{fate}"))
            }
        };
        Ok(conclude(&status, stop, target, started.elapsed()))
    }

    async fn report_progress(&self, id: &str) {
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            if let Ok(status) = self.ask(&format!("(clj-mcp.testing/status {id} false)")).await {
                let current = status.name_at("current").map_or(String::new(), |test| format!(" Running {test}"));
                self.call.job.progress.report(format!("{}{current}", counts(&status)));
            }
        }
    }
}

fn number(status: &Edn, key: &str) -> usize {
    if let Some(Edn::Int(number)) = status.get(key) { *number as usize } else { 0 }
}

fn counts(status: &Edn) -> String {
    let [tests, passes, failures, errors] = ["test", "pass", "fail", "error"].map(|key| number(status, key));
    let counts = [(tests, "test"), (passes + failures + errors, "assertion"), (failures, "failure"), (errors, "error")];
    counts.map(|(number, noun)| text::count(number, noun)).join(", ") + "."
}

fn conclude(status: &Edn, stop: Option<String>, target: &str, took: Duration) -> Report {
    let faults = number(status, "fail") + number(status, "error");
    let (shown, failing) = (status.names_at("failures"), status.names_at("failing"));
    let skipped = status.names_at("skipped");
    let (verdict, has_failed) = match stop {
        Some(stop) => (format!("{stop} So far:"), true),
        None if faults > 0 => ("FAILED:".into(), true),
        None if number(status, "test") == 0 && !skipped.is_empty() => ("No test ran:".into(), true),
        None if number(status, "test") == 0 && !matches!(target, "changed" | "failed") => {
            return Report {
                text: format!("No test ran: `{}` names none.", text::shorten(target, 200)),
                has_failed: true,
            };
        }
        None if number(status, "test") == 0 => ("No test was left to run:".into(), false),
        None if number(status, "pass") == 0 => ("Nothing was asserted:".into(), false),
        None => ("Passed:".into(), false),
    };
    let namespaces = text::count(number(status, "namespaces"), "namespace");
    let mut headline = format!("{verdict} {} {namespaces} in {:.2} s.", counts(status), took.as_secs_f64());
    if !skipped.is_empty() {
        headline += &format!(" Not run, since a fixture did not call them: {}.", text::list(&skipped, MAX_NAMED));
    }
    let rest = (faults > shown.len()).then(|| {
        let names = text::list(&failing, MAX_NAMED);
        format!("{} more are not shown. The failing tests: {names}.", faults - shown.len())
    });
    let blocks = std::iter::once(headline.as_str()).chain(shown).chain(rest.as_deref());
    Report { text: blocks.collect::<Vec<_>>().join("\n\n"), has_failed }
}
