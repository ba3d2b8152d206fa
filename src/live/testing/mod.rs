//! Runs a project's tests, and says as data what happened and what was left out.
//!
//! A project's runs take turns, and each is a task of its own, so it outlasts a caller who stops waiting.
//! [`plan`] chooses the tests. A back end ([`own_jvm`], [`interpreter`] or [`in_repl`]) runs them,
//! and answers with [`report`]'s events.

mod data_files;
mod expansion;
mod files;
mod history;
mod in_js;
mod in_repl;
mod interpreter;
mod launch;
mod leftovers;
mod omissions;
mod opened;
mod outline;
mod own_jvm;
mod patch;
mod plan;
mod process;
mod program;
mod reach;
pub mod report;
mod rules;
mod selection;
mod traced;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
pub use in_js::{JsRuntime, Prepared, are_for_cljs};
pub use interpreter::Interpreter;
pub use launch::CannotLaunch;
pub use omissions::Omission;
use parking_lot::Mutex;
pub use process::NotStarted;
use report::Report;
pub use selection::{Target, Targets};
use tokio_util::sync::CancellationToken;
pub use traced::SecondRun;

use super::Jvm;
use super::reload::Reloaded;
use crate::base::Job;
use crate::os::home::Home;
use crate::project::Workspace;
use crate::project::index::Source;

const DEFAULT_IDLE: Duration = Duration::from_secs(15 * 60);
/// After this long with no run, what we remember of a project goes too.
const MEMORY_LIFETIME: Duration = Duration::from_secs(8 * 3600);
/// Only this many modules keep their JVMs between runs, over all projects.
const MAX_IDLE_MODULES: usize = 4;
/// In a project of more modules, spares would only compete with the next module's run.
const MAX_MODULES_WITH_SPARES: usize = 2;

#[derive(Clone)]
pub struct Request {
    pub targets: Targets,
    pub is_fresh: bool,
    /// This is for loading and running one module's tests, and leaves out the wait for a turn and for a JVM.
    pub timeout: Duration,
    /// The tests then run traced, and what we remember of their verdicts stays as it is.
    pub trace: Option<super::trace::Options>,
}

pub enum Backend {
    OwnJvm,
    Interpreter(Interpreter),
    Repl(Jvm),
    Js(JsRuntime),
}

/// Where one module's tests ran.
pub enum Venue {
    New,
    Warm { forms: usize },
    Interpreter(Interpreter),
    Js { build: super::cljs::builds::Build, prepared: Prepared },
    Repl { name: String, reloaded: Box<Reloaded>, redefined: Vec<String>, is_off_classpath: bool },
}

struct ModuleRun {
    plan: plan::Plan,
    report: Report,
    /// This is `None` when there was nothing to do.
    venue: Option<Venue>,
    is_current: bool,
    /// A test left state behind that tests outside this run can see, so those are due now.
    is_unsettled: bool,
}

impl ModuleRun {
    fn idle(plan: plan::Plan) -> Self {
        Self { plan, report: Report::default(), venue: None, is_current: true, is_unsettled: false }
    }
}

#[derive(Default)]
pub struct Outcome {
    pub report: Report,
    pub venues: Vec<Venue>,
    /// The project's command has some file to load for tests.
    pub has_suite: bool,
    pub has_chosen: bool,
    /// These named targets mean no test.
    pub unmatched: Vec<String>,
    /// These were chosen, and the run ended before they did.
    pub unfinished: Vec<String>,
    pub omissions: BTreeMap<Omission, Vec<String>>,
    pub unhonoured: Vec<String>,
    pub is_outdated: bool,
    pub took: Duration,
    sources: Vec<Arc<Source>>,
}

impl Outcome {
    /// Whether the source files are still those that were tested. This blocks.
    pub fn is_current(&self) -> bool {
        files::are_unchanged(&self.sources)
    }
}

pub struct Run {
    session: i64,
    /// A later call with the same key collects this run.
    key: String,
    pub job: Job,
    pub started: Instant,
    pub finished: CancellationToken,
    pub result: OnceLock<Result<Outcome>>,
}

#[derive(Default)]
struct ProjectTests {
    modules: BTreeMap<PathBuf, own_jvm::Module>,
    interpreted: BTreeMap<Interpreter, Arc<Mutex<plan::Memory>>>,
    in_repls: in_repl::Memories,
    failing_in_js: in_js::Failing,
}

/// Whoever holds its lock has the project's turn.
type SharedTests = Arc<tokio::sync::Mutex<ProjectTests>>;

/// Every project's test runs and test JVMs. They are no part of the pool, and end with the daemon.
pub struct Testers {
    home: Home,
    projects: Mutex<BTreeMap<PathBuf, (SharedTests, Instant)>>,
    /// Each has the time at which it ends. The latest to be used comes last.
    idle: Mutex<Vec<(PathBuf, own_jvm::Jvms, Instant)>>,
    running: Mutex<Vec<Arc<Run>>>,
    /// Their callers stopped waiting. A session has at most one.
    uncollected: Mutex<Vec<Arc<Run>>>,
}

impl Testers {
    pub fn new(home: &Home) -> Arc<Self> {
        let (projects, idle, running, uncollected) = Default::default();
        Arc::new(Self { home: home.clone(), projects, idle, running, uncollected })
    }

    pub fn start(
        self: &Arc<Self>,
        session: i64,
        key: String,
        mut workspace: Workspace,
        mut backend: Backend,
        request: Request,
    ) -> Arc<Run> {
        let (job, finished) = (Job::default(), CancellationToken::new());
        workspace.job = job.clone();
        if let Backend::Repl(jvm) = &mut backend {
            (jvm.evaluator.job, jvm.workspace.job) = (job.clone(), job.clone());
        }
        let run = Arc::new(Run { session, key, job, started: Instant::now(), finished, result: OnceLock::new() });
        self.running.lock().push(run.clone());
        let (testers, own) = (self.clone(), run.clone());
        let idle = workspace.config.testing.idle_ms.map_or(DEFAULT_IDLE, Duration::from_millis);
        let work = tokio::spawn(self.clone().run(workspace, backend, request, idle));
        tokio::spawn(async move {
            let _ = own.result.set(work.await.unwrap_or_else(|panic| Err(panic.into())));
            testers.running.lock().retain(|other| !Arc::ptr_eq(other, &own));
            own.finished.cancel();
            let testers = Arc::downgrade(&testers);
            drop(own);
            for pause in [idle, MEMORY_LIFETIME] {
                tokio::time::sleep(pause).await;
                testers.upgrade().inspect(|testers| testers.expire());
            }
        });
        run
    }

    /// Keeps a run whose caller has stopped waiting.
    pub fn leave(&self, run: &Arc<Run>) {
        let mut uncollected = self.uncollected.lock();
        uncollected.retain(|other| other.session != run.session);
        uncollected.push(run.clone());
    }

    pub fn collect(&self, session: i64, key: &str) -> Option<Arc<Run>> {
        self.uncollected.lock().extract_if(.., |run| run.session == session && run.key == key).next()
    }

    /// Stops a session's runs, and gives how many there were.
    pub async fn interrupt(&self, session: i64) -> usize {
        let runs: Vec<_> = self.running.lock().iter().filter(|run| run.session == session).cloned().collect();
        self.uncollected.lock().retain(|left| !runs.iter().any(|run| Arc::ptr_eq(run, left)));
        runs.iter().for_each(|run| run.job.cancel.cancel());
        futures::future::join_all(runs.iter().map(|run| run.finished.cancelled())).await.len()
    }

    fn expire(&self) {
        self.idle.lock().retain(|(_, _, until)| *until > Instant::now());
        self.projects
            .lock()
            .retain(|_, (tests, used)| Arc::strong_count(tests) > 1 || used.elapsed() < MEMORY_LIFETIME);
        self.uncollected.lock().retain(|run| run.started.elapsed() < MEMORY_LIFETIME);
    }

    async fn run(
        self: Arc<Self>,
        workspace: Workspace,
        backend: Backend,
        request: Request,
        idle: Duration,
    ) -> Result<Outcome> {
        let project = {
            let mut projects = self.projects.lock();
            let (tests, used) =
                projects.entry(workspace.root().into()).or_insert_with(|| (Arc::default(), Instant::now()));
            *used = Instant::now();
            tests.clone()
        };
        workspace.job.progress.report("Waiting for another run of this project's tests");
        let turn = workspace.job.cancel.run_until_cancelled(project.lock()).await;
        let mut project = turn.ok_or_else(|| anyhow::anyhow!("The run was stopped before its turn came."))?;
        workspace.job.progress.report("Choosing tests");
        let (started, mut runs) = (Instant::now(), Vec::new());
        match backend {
            Backend::Repl(jvm) => {
                runs.push(in_repl::run(&jvm, project.in_repls.of(&jvm.evaluator.runtime), &request).await?)
            }
            Backend::Interpreter(interpreter) => {
                let memory = project.interpreted.entry(interpreter).or_default().clone();
                runs.push(interpreter.run(&workspace, &self.home, memory, &request).await?);
            }
            Backend::Js(js) => return in_js::run(js, &workspace, &request, &mut project.failing_in_js).await,
            Backend::OwnJvm => {
                let targets = request.targets.clone();
                let dirs = workspace.blocking(move |workspace| Ok(modules_for(workspace, &targets))).await?;
                for dir in &dirs {
                    // The root of a monorepo may have a module's tests on its own classpath.
                    let members = runs.iter().flat_map(|run| &run.plan.members);
                    if members.clone().any(|member| member.is_default && member.source.path.starts_with(dir)) {
                        continue;
                    }
                    let kept = self.idle.lock().extract_if(.., |(known, ..)| known == dir).next();
                    let mut jvms = kept.map(|(_, jvms, _)| jvms).unwrap_or_default();
                    let mut runner = own_jvm::Runner {
                        module: project.modules.entry(dir.clone()).or_default(),
                        jvms: &mut jvms,
                        workspace: &workspace,
                        home: &self.home,
                        request: &request,
                        keeps_spare: workspace.config.testing.spare.unwrap_or(true)
                            && dirs.len() <= MAX_MODULES_WITH_SPARES,
                    };
                    let run = runner.run(dir).await;
                    self.keep(dir, jvms, idle);
                    // A REPL can stand in only for the whole project.
                    runs.push(run.map_err(|error| match error.downcast::<CannotLaunch>() {
                        Ok(CannotLaunch(cause)) if !runs.is_empty() => anyhow::anyhow!(cause),
                        Ok(error) => error.into(),
                        Err(error) => error,
                    })?);
                    if runs.last().is_some_and(|run| matches!(run.report.stop, Some(report::Stop::Cancelled))) {
                        break;
                    }
                }
            }
        }
        let took = started.elapsed();
        workspace.blocking(move |workspace| Ok(Outcome { took, ..sum_up(workspace, &request, runs) })).await
    }

    fn keep(&self, dir: &Path, jvms: own_jvm::Jvms, lifetime: Duration) {
        let mut idle = self.idle.lock();
        idle.push((dir.into(), jvms, Instant::now() + lifetime));
        let excess = idle.len().saturating_sub(MAX_IDLE_MODULES);
        idle.drain(..excess);
    }
}

/// The modules that the targets can mean. A path also reaches a nested project that is no module. This blocks.
fn modules_for(workspace: &Workspace, targets: &Targets) -> Vec<PathBuf> {
    let mut dirs = launch::modules(workspace.root());
    let is_for_jvm = |dir: &&Path| dir.join("deps.edn").is_file() || dir.join("project.clj").is_file();
    let mut places = Vec::new();
    for target in &targets.wanted {
        let Target::Named(name, path) = target else { continue };
        let nearest = path
            .as_ref()
            .and_then(|path| path.ancestors().take_while(|dir| dir.starts_with(workspace.root())).find(is_for_jvm));
        dirs.extend(nearest.map(Path::to_owned).filter(|dir| !dirs.contains(dir)));
        if dirs.len() > 1 {
            let index = workspace.project.index();
            let files = index.of_namespace(name.split('/').next().unwrap_or(name)).map(|source| source.path.clone());
            places.push(files.chain(path.clone()).collect::<Vec<_>>());
        }
    }
    if !targets.are_general() && places.iter().all(|paths| !paths.is_empty()) && dirs.len() > 1 {
        let is_near =
            |dir: &PathBuf| places.iter().flatten().any(|path| path.starts_with(dir) || dir.starts_with(path));
        dirs.retain(|dir| dir == workspace.root() || is_near(dir));
    }
    dirs
}

/// This blocks.
fn sum_up(workspace: &Workspace, request: &Request, runs: Vec<ModuleRun>) -> Outcome {
    let is_matched = |name: &&str| runs.iter().any(|run| run.plan.matched.iter().any(|matched| matched == name));
    let unmatched: Vec<String> = request.targets.names().filter(|name| !is_matched(name)).map(String::from).collect();
    let mut outcome = Outcome { unmatched, ..Outcome::default() };
    if request.targets.are_general() || !outcome.unmatched.is_empty() {
        outcome.omissions = omissions::find(workspace, runs.iter().map(|run| &run.plan));
    }
    for ModuleRun { plan, mut report, venue, is_current, .. } in runs {
        let is_finished = |name: &String| report.namespaces.iter().any(|end| end.namespace == *name);
        let chosen = plan.order.chosen.iter().map(|chosen| chosen.namespace.clone());
        outcome.unfinished.extend(chosen.filter(|name| report.stop.is_some() && !is_finished(name)));
        outcome.has_suite |= plan.members.iter().any(|member| member.is_default);
        outcome.has_chosen |= !plan.order.chosen.is_empty();
        outcome.is_outdated |= !is_current;
        outcome.sources.extend(plan.files.sources.values().cloned());
        outcome.unhonoured.extend(plan.unhonoured.into_iter().chain(report.unhonoured.drain(..)));
        outcome.venues.extend(venue);
        // The first stop is the one to tell of.
        if outcome.report.stop.is_some() {
            (report.stop, report.current) = (outcome.report.stop.take(), outcome.report.current.take());
        }
        outcome.report.merge(report);
    }
    outcome
}
