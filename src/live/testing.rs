//! Runs chosen tests in a JVM, and follows the run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::reload::{LoadState, Step};
use super::selection::{self, Chosen, Selection, TestHistory};
use super::{ANSWER_TIMEOUT, Jvm};
use crate::base::{blocking, text};
use crate::repl::helper::{Function, Helper, LOADED};
use crate::repl::{EvalRequest, Evaluation, Purpose};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

static FAILURES: Helper =
    Helper { name: "clj-mcp.failures", source: include_str!("clj/failures.clj"), needs: &[&LOADED] };
static TESTING: Helper =
    Helper { name: "clj-mcp.testing", source: include_str!("clj/testing.clj"), needs: &[&FAILURES] };
static PAST: Function<[(); 0], FxHashMap<String, TestHistory>> = Function::new(&TESTING, "past");
static REDEFINED: Function<[(); 0], BTreeSet<String>> = Function::new(&TESTING, "redefined");
static BEGIN: Function<[(); 0], i64> = Function::new(&TESTING, "begin");
static RUN: Function<(i64, Vec<Chosen>), ()> = Function::new(&TESTING, "run");
static STOP: Function<(i64,), ()> = Function::new(&TESTING, "stop");
static STATUS: Function<(i64, bool), Status> = Function::new(&TESTING, "status");

pub struct Plan {
    pub selection: Selection,
    pub steps: Vec<Step>,
    pub is_off_classpath: bool,
    pub stray_note: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Status {
    pub test: usize,
    pub pass: usize,
    pub fail: usize,
    pub error: usize,
    pub namespaces: usize,
    pub is_stopped: bool,
    pub current: Option<String>,
    /// These are the first few, each as a block of text.
    pub failures: Vec<String>,
    pub failing: Vec<String>,
    /// A fixture did not call these.
    pub skipped: Vec<String>,
}

pub struct TestRun {
    pub evaluation: Arc<Evaluation>,
    /// This is `None` when the REPL no longer answers.
    pub status: Option<Status>,
    pub has_timed_out: bool,
    pub took: Duration,
}

impl Status {
    pub fn counts(&self) -> String {
        let assertions = self.pass + self.fail + self.error;
        let counts = [(self.test, "test"), (assertions, "assertion"), (self.fail, "failure"), (self.error, "error")];
        counts.map(|(number, noun)| text::count(number, noun)).join(", ") + "."
    }
}

impl Jvm {
    pub async fn plan_tests(&self, state: LoadState, target: String) -> Result<Plan> {
        let past = self.evaluator.runtime.call(&PAST, [], ANSWER_TIMEOUT).await?;
        let workspace = self.workspace.clone();
        blocking(move || {
            let selection = selection::select(&workspace, &state, &past, &target)?;
            let needed: Vec<String> = match &selection {
                Selection::Tests(chosen) => chosen.iter().map(|chosen| chosen.namespace.clone()).collect(),
                Selection::Nothing(_) => Vec::new(),
            };
            let is_off_classpath = needed.iter().any(|name| state.is_off_classpath(name));
            let (steps, stray_note) = (state.plan(&[], &needed)?, selection::stray_note(&state));
            Ok(Plan { selection, steps, is_off_classpath, stray_note })
        })
        .await
    }

    /// The vars that a file defines, but whose present definition was typed at the REPL.
    pub async fn redefined_vars(&self) -> Result<BTreeSet<String>> {
        self.evaluator.runtime.call(&REDEFINED, [], ANSWER_TIMEOUT).await
    }

    pub async fn run_tests(&self, chosen: Vec<Chosen>, timeout: Duration) -> Result<TestRun> {
        let runtime = &self.evaluator.runtime;
        let (id, started) = (runtime.call(&BEGIN, [], ANSWER_TIMEOUT).await?, Instant::now());
        // The run must be told to stop before it is interrupted, so it gets a cancellation of its own.
        let mut runner = self.evaluator.clone();
        runner.job.cancel = CancellationToken::new();
        let mut has_timed_out = false;
        let attend = async {
            let following = self.evaluator.job.cancel.run_until_cancelled(self.report_progress(id));
            has_timed_out = tokio::time::timeout(timeout, following).await.is_err();
            let _ = runtime.call(&STOP, (id,), STOP_TIMEOUT).await;
            runner.job.cancel.cancel();
            std::future::pending().await
        };
        let request = EvalRequest::new(Purpose::ReloadAndTest, timeout + ANSWER_TIMEOUT);
        let evaluation = tokio::select! {
            evaluation = runner.call(&RUN, (id, chosen), request) => evaluation,
            never = attend => never,
        };
        let status = runtime.call(&STATUS, (id, true), ANSWER_TIMEOUT).await;
        let evaluation = evaluation?;
        let status = if evaluation.has_failed() { status.ok() } else { Some(status?) };
        Ok(TestRun { evaluation, status, has_timed_out, took: started.elapsed() })
    }

    async fn report_progress(&self, id: i64) {
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            if let Ok(status) = self.evaluator.runtime.call(&STATUS, (id, false), ANSWER_TIMEOUT).await {
                let current = status.current.as_ref().map_or(String::new(), |test| format!(" Running {test}"));
                self.evaluator.job.progress.report(format!("{}{current}", status.counts()));
            }
        }
    }
}
