//! The back end for a working REPL: reload it, and run the tests there. Its verdict is that REPL's, not a new JVM's.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::plan::{Layout, Memory};
use super::report::{Event, Order, Report, Stop};
use super::rules::Declared;
use super::traced::Rerun;
use super::{ModuleRun, Request, Venue, launch};
use crate::base::text;
use crate::live::reload::{FAILURES, RELOAD};
use crate::live::{ANSWER_TIMEOUT, Jvm, trace};
use crate::project::Workspace;
use crate::project::build::{Build, BuildTool};
use crate::repl::helper::{Function, Helper};
use crate::repl::{self, Ending, EvalRequest, Evaluation, Purpose, Runtime};
use crate::syntax::edn::Edn;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const MAX_PRINTED_CHARS: usize = 600;
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

static KAOCHA: Helper = Helper { name: "clj-mcp.kaocha", source: include_str!("../clj/kaocha.clj"), needs: &[] };
static CHOICE: Helper = Helper { name: "clj-mcp.choice", source: include_str!("../clj/choice.clj"), needs: &[] };
static TESTING: Helper = Helper {
    name: "clj-mcp.testing",
    source: include_str!("../clj/testing.clj"),
    needs: &[&CHOICE, &FAILURES, &KAOCHA],
};
static IN_REPL: Helper = Helper {
    name: "clj-mcp.repl-testing",
    source: include_str!("../clj/repl_testing.clj"),
    needs: &[&TESTING, &RELOAD],
};
static REDEFINED: Function<[(); 0], Vec<String>> = Function::new(&IN_REPL, "redefined");
static BEGIN: Function<[(); 0], i64> = Function::new(&IN_REPL, "begin");
static RUN: Function<(i64, Order), ()> = Function::new(&IN_REPL, "run");
static STOP: Function<(i64,), ()> = Function::new(&IN_REPL, "stop");
static EVENTS: Function<(i64, usize, bool), Vec<Event>> = Function::new(&IN_REPL, "events");

/// What we remember of the tests in each runtime that is still there.
#[derive(Default)]
pub struct Memories(Vec<(Weak<Runtime>, Arc<Mutex<Memory>>)>);

impl Memories {
    pub fn of(&mut self, runtime: &Arc<Runtime>) -> Arc<Mutex<Memory>> {
        self.0.retain(|(known, _)| known.strong_count() > 0);
        let known = self.0.iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(runtime)).map(|(_, it)| it.clone());
        known.unwrap_or_else(|| {
            let memory = Arc::<Mutex<Memory>>::default();
            self.0.push((Arc::downgrade(runtime), memory.clone()));
            memory
        })
    }
}

pub async fn run(jvm: &Jvm, memory: Arc<Mutex<Memory>>, request: &Request) -> Result<ModuleRun> {
    let (state, own_memory, own_request) = (jvm.load_state().await?, memory.clone(), request.clone());
    let prepare = move |workspace: &Workspace| {
        let plan = own_memory.lock().plan(workspace, &layout(workspace, &state.roots), &own_request)?;
        let needed: Vec<String> = plan.order.chosen.iter().map(|chosen| chosen.namespace.clone()).collect();
        let is_off_classpath = needed.iter().any(|name| state.is_off_classpath(name));
        Ok((state.plan(&[], &needed)?, is_off_classpath, plan))
    };
    let (reload_plan, is_off_classpath, plan) = jvm.workspace.blocking(prepare).await?;
    let reloaded = jvm.reload(reload_plan).await?;
    let mut redefined = jvm.evaluator.runtime.call(&REDEFINED, [], ANSWER_TIMEOUT).await?;
    redefined.sort();
    let has_loaded = reloaded.has_succeeded();
    let mut report = Report::default();
    if has_loaded && !plan.order.chosen.is_empty() {
        report = follow(jvm, plan.order.clone(), request.timeout).await?;
        plan.place_failures(&mut report, jvm.workspace.root());
    }
    report.is_loaded = has_loaded;
    report.asserted_at_load = reloaded.evaluation.as_deref().and_then(printed_failure);
    let is_sound = has_loaded && redefined.is_empty();
    let note = move |_: &Workspace| Ok((memory.lock().note_run(&plan, &report, None, is_sound), plan, report));
    let (is_current, plan, mut report) = jvm.workspace.blocking(note).await?;
    if let Some(rerun) = is_current.then(|| Rerun::choose(&plan, &mut report, &jvm.workspace)).flatten() {
        let (jvm, order, timeout) = (jvm.clone(), rerun.order.clone(), rerun.timeout);
        let second = tokio::spawn(async move { follow(&jvm, order, timeout).await });
        rerun.explain(&mut report, async { second.await.ok()?.ok() }).await;
    }
    let venue =
        Venue::Repl { name: jvm.evaluator.repl.name.clone(), reloaded: reloaded.into(), redefined, is_off_classpath };
    Ok(ModuleRun { plan, report, venue: Some(venue), is_current, is_unsettled: false })
}

/// nREPL sends what clojure.test prints as the evaluation's output.
fn printed_failure(evaluation: &Evaluation) -> Option<String> {
    let transcript = evaluation.transcript();
    let printed =
        transcript.events().filter_map(|it| if let repl::Event::Out(text) = it { Some(&**text) } else { None });
    let printed: String = printed.collect();
    let start = ["FAIL in ", "ERROR in "].into_iter().filter_map(|mark| printed.find(mark)).min()?;
    Some(text::shorten(printed[start..].trim(), MAX_PRINTED_CHARS))
}

/// The REPL may lack the tests' folders, whose files are then loaded by their paths. This blocks.
fn layout(workspace: &Workspace, roots: &[std::path::PathBuf]) -> Layout {
    let (dir, build) = (workspace.root(), Build::read(workspace.root()));
    let aliases = build
        .file(BuildTool::Deps)
        .map(|deps| launch::test_aliases(deps, dir, workspace.config.testing.aliases.as_deref()));
    let mut paths = [build.test_paths(), build.source_paths(), super::rules::kaocha_paths(dir)].concat();
    let declared = match (build.file(BuildTool::Leiningen), aliases.unwrap_or_default()) {
        (Some(project), aliases) if aliases.is_empty() => {
            let given = launch::leiningen_options(project).flat_map(|options| options.names_at("test-paths"));
            let test_paths: Vec<String> = given
                .map(String::from)
                .chain(project.data.get("test-paths").is_none().then(|| "test".into()))
                .collect();
            paths.extend(test_paths.clone());
            let mut selectors = Vec::<(Edn, Edn)>::new();
            for entry in launch::leiningen_options(project)
                .filter_map(|options| options.get("test-selectors"))
                .flat_map(Edn::entries)
            {
                selectors.retain(|(key, _)| *key != entry.0);
                selectors.push(entry.clone());
            }
            Declared::Leiningen { test_paths, selectors: Some(Edn::Map(selectors).to_string()) }
        }
        (_, aliases) => Declared::Aliases(aliases),
    };
    let classpath = roots.iter().cloned().chain(paths.iter().map(|path| dir.join(path))).collect();
    Layout { dir: dir.into(), key: 0, classpath, declared, java_folders: Vec::new() }
}

async fn follow(jvm: &Jvm, order: Order, timeout: Duration) -> Result<Report> {
    let (runtime, job) = (&jvm.evaluator.runtime, &jvm.evaluator.job);
    if order.trace.is_some() {
        runtime.load(&trace::IN_REPL).await?;
    }
    let id = runtime.call(&BEGIN, [], ANSWER_TIMEOUT).await?;
    // The run must be told to stop before it is interrupted, so it gets a cancellation of its own.
    let mut runner = jvm.evaluator.clone();
    runner.job.cancel = CancellationToken::new();
    let (mut report, mut known) = (Report { is_loaded: true, ..Report::default() }, 0);
    let attend = async {
        let polling = job.cancel.run_until_cancelled(async {
            loop {
                tokio::time::sleep(PROGRESS_INTERVAL).await;
                let _ = fetch(runtime, id, &mut known, &mut report, false).await;
                job.progress.report(report.progress());
            }
        });
        let has_timed_out = tokio::time::timeout(timeout, polling).await.is_err();
        let _ = tokio::time::timeout(STOP_TIMEOUT, fetch(runtime, id, &mut known, &mut report, false)).await;
        report.stop = Some(if has_timed_out { Stop::TimedOut } else { Stop::Cancelled });
        let _ = runtime.call(&STOP, (id,), STOP_TIMEOUT).await;
        runner.job.cancel.cancel();
        std::future::pending().await
    };
    let request = EvalRequest::new(Purpose::ReloadAndTest, timeout + ANSWER_TIMEOUT);
    let evaluation = tokio::select! {
        evaluation = runner.call(&RUN, (id, order), request) => evaluation,
        never = attend => never,
    };
    let fetched = fetch(runtime, id, &mut known, &mut report, true).await;
    let evaluation = evaluation?;
    match evaluation.ending() {
        Some(Ending::Succeeded) => fetched?,
        Some(Ending::Interrupted { has_stopped }) => {
            report.may_linger = !has_stopped;
            report.stop.get_or_insert(Stop::Cancelled);
        }
        _ => report.stop = Some(Stop::Broken(evaluation)),
    }
    Ok(report)
}

async fn fetch(runtime: &Runtime, id: i64, known: &mut usize, report: &mut Report, is_last: bool) -> Result<()> {
    let events = runtime.call(&EVENTS, (id, *known, is_last), ANSWER_TIMEOUT).await?;
    *known += events.len();
    events.into_iter().for_each(|event| report.add(event));
    Ok(())
}
