use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_eval::LONGEST_TIMEOUT;
use super::{Hints, Reply, Tool, advice, cljs_builds, clojure_reload, clojure_trace, test_report};
use crate::base::blocking;
use crate::live::ANSWER_TIMEOUT;
use crate::live::testing::{self, Backend, CannotLaunch, Interpreter, NotStarted, Request, Run, Targets};
use crate::live::trace::Options;
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Many clients give up on a call after a minute, whatever progress it reports.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);
const MAX_TARGET_BYTES: usize = 10_000;
const WITHOUT_JVM: &str = "require the test namespace with :reload, and call the runtime's own run-tests";

/// Run clojure.test tests as the project's own test command would, in a JVM, bb or nbb of their own. Needs no REPL, and touches none.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureTest {
    /// `changed` (default: tests that changes can reach, or that still fail), `failed`, `all`, a namespace, ns/test, path
    /// or :selector. Source code means the tests that depend on it. Spaces separate several; `-name` excludes;
    /// `cljs` runs them as ClojureScript.
    target: Option<String>,
    /// Never reuse the warm JVM.
    fresh: Option<bool>,
    /// Default 600000.
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    /// Reload this REPL and run them there instead.
    repl: Option<String>,
}

impl Tool for ClojureTest {
    const NAME: &str = "clojure_test";
    const TITLE: &str = "Run tests";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        self.run_with(call, None).await
    }
}

impl ClojureTest {
    pub(super) async fn trace(
        call: &Call,
        target: String,
        timeout_ms: Option<u64>,
        repl: Option<String>,
        options: Options,
    ) -> Result<Reply> {
        Self { target: Some(target), fresh: None, timeout_ms, repl }.run_with(call, Some(options)).await
    }

    async fn run_with(self, call: &Call, trace: Option<Options>) -> Result<Reply> {
        let (testers, session) = (&call.client.shared.testers, call.session().await?.id);
        let target = self.target.as_deref().unwrap_or("changed").trim().to_owned();
        ensure!(target.len() <= MAX_TARGET_BYTES, "`target` is over {MAX_TARGET_BYTES} bytes, which is the limit.");
        let (cljs, others): (Vec<&str>, Vec<&str>) = target.split(' ').partition(|word| *word == "cljs");
        let (says_cljs, text) = (!cljs.is_empty(), others.join(" "));
        let request = Request {
            targets: call.blocking(move |call| Targets::parse(&text, &call.workspace())).await?,
            is_fresh: self.fresh == Some(true),
            timeout: self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT),
            trace,
        };
        let key = format!("{target} {} {:?} {:?}", request.is_fresh, self.repl, request.trace);
        let start = |backend| testers.start(session, key.clone(), call.workspace(), backend, request.clone());
        let (mut run, is_collected) = match testers.collect(session, &key) {
            Some(run) => (run, true),
            None if says_cljs || means_cljs(call, &request).await? => {
                ensure!(request.trace.is_none(), "Tracing needs the JVM, and these tests are ClojureScript.");
                (start(Backend::Js(cljs_builds::runtime_for_tests(call, self.repl.clone()).await?)), false)
            }
            None => (start(self.backend(call, request.trace.is_some()).await?), false),
        };
        let mut fallback_cause = None;
        loop {
            if !attend(call, &run).await {
                testers.leave(&run);
                let progress = run.job.progress.subscribe().borrow().clone();
                return Ok(format!(
                    "No verdict yet, after {} s. {}. The run goes on: call again with the same arguments to collect it.",
                    run.started.elapsed().as_secs(),
                    progress.trim_end_matches('.')
                )
                .into());
            }
            let error = run.result.get().and_then(|result| result.as_ref().err());
            let Some(CannotLaunch(cause)) = error.and_then(|error| error.downcast_ref()) else { break };
            ensure!(
                !request.is_fresh && repl_choice::current(call).await.is_some(),
                "No test ran, since the project cannot be launched here: {cause}. `:test-command` says how to, and `repl` runs tests in a REPL."
            );
            fallback_cause = Some(cause.clone());
            run = start(Backend::Repl(clojure_reload::resolve_jvm(call, None, WITHOUT_JVM).await?));
        }
        let (workspace, effects) = (call.workspace(), call.effects.clone());
        blocking(move || match run.result.get() {
            Some(Ok(outcome)) => {
                clojure_trace::keep_flame(&effects, &outcome.report.recordings);
                let is_outdated = outcome.is_outdated || (is_collected && !outcome.is_current());
                let asked = test_report::Asked { request: &request, target: &target, fallback_cause, is_outdated };
                Ok(test_report::reply(outcome, &asked, &workspace))
            }
            Some(Err(error)) => Ok(Reply::error(match error.downcast_ref::<NotStarted>() {
                Some(failure) => format!(
                    "{failure} `:test-aliases` or `:test-command` changes how it starts, and `repl` runs tests in a REPL.{}",
                    advice::last_output(&failure.log)
                ),
                None => advice::explain(error),
            })),
            None => Ok(Reply::error("The run ended with no result.")),
        })
        .await
    }

    async fn backend(&self, call: &Call, is_traced: bool) -> Result<Backend> {
        let is_fresh = self.fresh == Some(true);
        let name = self.repl.clone().or(call.config.testing.repl.clone().filter(|_| !is_fresh));
        ensure!(name.is_none() || !is_fresh, "`fresh` means a new JVM, so it cannot go with `repl`.");
        // Without these, the tests could start in a way that the project means to prevent.
        for key in ["test-aliases", "test-command", "test-repl"].into_iter().filter(|_| self.repl.is_none()) {
            if let Some(advice) = call.config.trust_advice(key) {
                anyhow::bail!("No test ran, since the project's config says how to run them. {advice}");
            }
        }
        let (interpreter, evaluator) = if name.is_some() {
            // Of an interpreter's REPL only the kind counts, since a new process costs next to nothing.
            let evaluator = repl_choice::resolve(call, Target { name, port: None }, ANSWER_TIMEOUT).await?;
            (Interpreter::of_dialect(evaluator.runtime.dialect), Some(evaluator))
        } else {
            let is_configured = call.config.testing.command.is_some() || call.config.testing.aliases.is_some();
            let of_project = move |call: &Call| Ok(Interpreter::of_project(call.root()).filter(|_| !is_configured));
            (call.blocking(of_project).await?, None)
        };
        match (interpreter, evaluator) {
            (Some(interpreter), _) => {
                ensure!(!is_traced, "Tracing needs a JVM, and these tests run under {}.", interpreter.name());
                Ok(Backend::Interpreter(interpreter))
            }
            (None, Some(evaluator)) => clojure_reload::as_jvm(call, evaluator, WITHOUT_JVM).map(Backend::Repl),
            (None, None) => Ok(Backend::OwnJvm),
        }
    }
}

async fn means_cljs(call: &Call, request: &Request) -> Result<bool> {
    let targets = request.targets.clone();
    Ok(cljs_builds::is_cljs_project(call).await
        && call.blocking(move |call| Ok(testing::are_for_cljs(&targets, &call.workspace()))).await?)
}

/// Passes on a run's progress and the call's cancellation, and gives whether the run has finished.
async fn attend(call: &Call, run: &Arc<Run>) -> bool {
    let wait = match call.config.testing.wait_ms {
        // A person at the command line has no limit but their own.
        _ if call.client.identity.name == "cli" => LONGEST_TIMEOUT,
        configured => configured.map_or(DEFAULT_WAIT, Duration::from_millis),
    };
    let (mut messages, patience) = (run.job.progress.subscribe(), tokio::time::sleep(wait));
    messages.mark_changed();
    tokio::pin!(patience);
    loop {
        tokio::select! {
            biased;
            () = call.abandoned.cancelled() => return false,
            () = run.finished.cancelled() => return true,
            () = call.job.cancel.cancelled(), if !run.job.cancel.is_cancelled() => run.job.cancel.cancel(),
            () = &mut patience, if !run.job.cancel.is_cancelled() => return false,
            Ok(()) = messages.changed() => call.job.progress.report(messages.borrow_and_update().clone()),
        }
    }
}
