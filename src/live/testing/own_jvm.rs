//! The back end that gives a new JVM's verdict: in the warm JVM after a change that is proved local, and otherwise in
//! a JVM that has loaded none of the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;

use super::launch::{self, CannotLaunch, TestLaunch};
use super::outline::FormKind;
use super::patch::{Loaded, Patch};
use super::plan::{Inputs, Layout, Memory, Plan};
use super::process::{Command, TestJvm, script_path};
use super::report::{Done, Event, Ready, Report};
use super::rules::Declared;
use super::selection::Target;
use super::traced::Rerun;
use super::{ModuleRun, Request, Venue};
use crate::os::home::Home;
use crate::project::Workspace;
use crate::syntax::edn;

/// Each patch leaves classes behind, and a copy of the program's outline.
const MAX_PATCHES: usize = 200;

/// What outlasts a module's JVMs.
#[derive(Default)]
pub struct Module {
    layout: Option<Layout>,
    memory: Arc<Mutex<Memory>>,
    /// A spare with libraries turned out to hold what a new JVM would not.
    is_preload_unsafe: bool,
    /// Starting a JVM runs the project's code, as a `user.clj` that requires it does.
    start_loads_project: bool,
    /// Its JVMs cannot tell which files they open, or what becomes of Java's static fields.
    lacks_hooks: bool,
    /// This is what the last load printed of failed assertions.
    asserted_at_load: Option<String>,
}

/// A module's JVMs between runs.
#[derive(Default)]
pub struct Jvms {
    warm: Option<Warm>,
    /// A second run, which may outlast its reply. It gives the JVM back if that may still serve.
    explaining: Option<tokio_util::task::AbortOnDropHandle<Option<Warm>>>,
    spare: Option<Spare>,
}

struct Warm {
    jvm: TestJvm,
    inputs: Inputs,
    loaded: Loaded,
}

/// A JVM that has loaded none of the project. Dropping the handle ends it.
struct Spare {
    starting: tokio_util::task::AbortOnDropHandle<Result<Started>>,
    /// This is `None` for one that was started for this very run.
    start_inputs: Option<u64>,
    libraries: Vec<String>,
}

struct Started {
    jvm: TestJvm,
    ready: Ready,
    preloaded: Option<Vec<String>>,
}

pub struct Runner<'a> {
    pub module: &'a mut Module,
    pub jvms: &'a mut Jvms,
    pub workspace: &'a Workspace,
    pub home: &'a Home,
    pub request: &'a Request,
    pub keeps_spare: bool,
}

impl Runner<'_> {
    pub async fn run(&mut self, dir: &Path) -> Result<ModuleRun> {
        let mut run = self.run_once(dir).await?;
        let targets = &self.request.targets;
        let wants_all_due = targets.wanted == [Target::Changed] && !targets.has_exclusions();
        for is_last in [false, true] {
            if !(wants_all_due && run.is_unsettled && run.report.stop.is_none()) {
                break;
            }
            if is_last {
                self.module.memory.lock().make_all_due();
            }
            run = self.run_once(dir).await?;
        }
        Ok(run)
    }

    async fn run_once(&mut self, dir: &Path) -> Result<ModuleRun> {
        if let Some(explaining) = self.jvms.explaining.take() {
            let ended = self.workspace.job.cancel.run_until_cancelled(explaining).await;
            self.jvms.warm = ended.and_then(Result::ok).flatten();
        }
        let (dir, script) = (dir.to_owned(), script_path(self.home));
        let launch = self.workspace.blocking(move |workspace| Ok(launch::derive(workspace, &dir, &script))).await?;
        let launch = launch.map_err(|error| CannotLaunch(format!("{error:#}")))?;
        if self.module.layout.as_ref().is_none_or(|layout| layout.key != launch.key) {
            self.end_warm().await;
            let started = self.start(&launch).await?;
            (self.module.layout, self.module.is_preload_unsafe) = (Some(layout(&launch, &started.ready)), false);
            let starting = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async { Ok(started) }));
            self.jvms.spare = Some(Spare { starting, start_inputs: None, libraries: Vec::new() });
        }
        let (mut plan, patches) = self.plan().await?;
        if plan.is_idle {
            self.jvms.spare.take_if(|spare| spare.start_inputs.is_none());
            let mut run = ModuleRun::idle(plan);
            self.add_notes(&mut run);
            return Ok(run);
        }
        if let Some((patches, mut warm)) = patches.and_then(|patches| Some((patches, self.jvms.warm.take()?))) {
            let command = Command::Run { load: Vec::new(), patches: Some(&patches), order: &plan.order };
            if let Some((report, done)) = warm.jvm.follow(&self.workspace.job, &command, self.request.timeout).await? {
                warm.loaded.versions.push(plan.program.clone());
                return self.finish(&launch, plan, warm, report, done, Venue::Warm { forms: patches.len() }).await;
            }
            warm.jvm.end().await;
        }
        self.end_warm().await;
        // A spare refuses if its libraries have read a file that has changed since.
        let mut may_retry = self.jvms.spare.is_some();
        let (jvm, report, done) = loop {
            let Started { mut jvm, ready, .. } = self.new_jvm(&launch, &plan).await?;
            let now = layout(&launch, &ready);
            // A `project.clj` can compute its paths from anything.
            if self.module.layout.as_ref().is_some_and(|known| known.classpath != now.classpath) {
                self.module.layout = Some(now);
                plan = self.plan().await?.0;
            }
            self.module.start_loads_project =
                ready.loaded.iter().any(|name| name != "user" && plan.files.home(name).is_some());
            self.module.lacks_hooks = !ready.has_hooks;
            let load = plan.loaded_members().map(|member| member.namespace.as_str()).collect();
            let command = Command::Run { load, patches: None, order: &plan.order };
            match jvm.follow(&self.workspace.job, &command, self.request.timeout).await? {
                Some((report, done)) => break (jvm, report, done),
                None if std::mem::take(&mut may_retry) => jvm.end().await,
                None => bail!("the test JVM refused to load the project"),
            }
        };
        let seeds = plan.loaded_members().map(|member| member.source.path.clone()).collect();
        let loaded = Loaded {
            versions: vec![plan.program.clone()],
            seeds,
            called_at_load: Default::default(),
            acting_forms: report.acting_forms(&plan.program),
        };
        let warm = Warm { jvm, inputs: plan.inputs, loaded };
        self.finish(&launch, plan, warm, report, done, Venue::New).await
    }

    /// Gives the patches too, if the warm JVM may serve.
    async fn plan(&self) -> Result<(Plan, Option<Vec<Patch>>)> {
        let layout = self.module.layout.clone().ok_or_else(|| anyhow!("the test JVM's classpath is not known"))?;
        let (memory, request) = (self.module.memory.clone(), self.request.clone());
        let may_be_warm = !request.is_fresh && !request.targets.wanted.contains(&Target::All);
        let warm = self.jvms.warm.as_ref().filter(|warm| may_be_warm && !warm.jvm.has_ended());
        let warm = warm.map(|warm| (warm.inputs, warm.loaded.clone()));
        let work = move |workspace: &Workspace| {
            let plan = memory.lock().plan(workspace, &layout, &request)?;
            let has_all = |loaded: &Loaded| {
                let seeds: BTreeSet<&PathBuf> = loaded.seeds.iter().collect();
                plan.loaded_members().all(|member| seeds.contains(&member.source.path))
            };
            let warm = warm.filter(|(inputs, loaded)| !plan.is_idle && *inputs == plan.inputs && has_all(loaded));
            let patches = warm.and_then(|(_, loaded)| loaded.patches(&plan.program));
            Ok((plan, patches))
        };
        self.workspace.blocking(work).await
    }

    async fn end_warm(&mut self) {
        if let Some(warm) = self.jvms.warm.take() {
            warm.jvm.end().await;
        }
    }

    async fn start(&self, launch: &TestLaunch) -> Result<Started> {
        self.await_start(start(launch.clone(), self.workspace.env.clone(), self.home.clone(), None)).await?
    }

    async fn await_start<T>(&self, starting: impl Future<Output = T>) -> Result<T> {
        self.workspace.job.progress.report("Starting a JVM for the tests");
        self.workspace
            .job
            .cancel
            .run_until_cancelled(starting)
            .await
            .ok_or_else(|| anyhow!("The run was stopped before any test ran."))
    }

    /// The spare serves only if a new JVM would load all that it has, and before any code needs it.
    async fn new_jvm(&mut self, launch: &TestLaunch, plan: &Plan) -> Result<Started> {
        let (libraries, unrequired) = libraries(plan);
        let fits = |spare: &Spare| {
            spare.start_inputs.is_none_or(|inputs| inputs == plan.spare_inputs)
                && spare.libraries.iter().all(|it| libraries.contains(it))
        };
        if let Some(spare) = self.jvms.spare.take().filter(fits)
            && let Ok(Ok(started)) = self.await_start(spare.starting).await?
            && !started.jvm.has_ended()
            && (spare.start_inputs.is_none() || plan.files.folders.iter().all(|it| started.ready.folders.contains(it)))
        {
            let is_foreign = |name: &String| !unrequired.contains(name) && plan.files.home(name).is_none();
            if started.preloaded.as_ref().is_some_and(|names| names.iter().all(is_foreign)) {
                return Ok(started);
            }
            self.module.is_preload_unsafe = true;
        }
        self.start(launch).await
    }

    /// Runs quick tests that failed once more, traced.
    async fn explain(&mut self, rerun: Rerun, mut warm: Warm, is_reusable: bool, report: &mut Report) {
        let (job, order, timeout) = (self.workspace.job.clone(), rerun.order.clone(), rerun.timeout);
        let (sender, second) = tokio::sync::oneshot::channel();
        let run = async move {
            if let Ok(Some((second, done))) = warm.jvm.follow(&job, &Command::Rerun(&order), timeout).await {
                let is_sound =
                    done.is_some_and(|done| done.is_reusable) && second.stop.is_none() && second.uncounted.is_none();
                let _ = sender.send(second);
                if is_reusable && is_sound {
                    return Some(warm);
                }
            }
            warm.jvm.end().await;
            None
        };
        self.jvms.explaining = Some(tokio_util::task::AbortOnDropHandle::new(tokio::spawn(run)));
        rerun.explain(report, async { second.await.ok() }).await;
    }

    async fn finish(
        &mut self,
        launch: &TestLaunch,
        plan: Plan,
        mut warm: Warm,
        mut report: Report,
        done: Option<Done>,
        venue: Venue,
    ) -> Result<ModuleRun> {
        let root = self.workspace.root();
        for place in report.places() {
            let path = root.join(&place.path);
            warm.loaded.update(place, &path, &plan.program);
        }
        plan.place_failures(&mut report, root);
        warm.loaded.called_at_load.extend(report.called_at_load.iter().cloned());
        let seeds: BTreeSet<&PathBuf> = warm.loaded.seeds.iter().collect();
        let has_suite = plan.members.iter().all(|member| member.is_default == seeds.contains(&member.source.path));
        let is_reusable = done.as_ref().is_some_and(|done| done.is_reusable)
            && report.stop.is_none()
            && report.load_failures.is_empty()
            && report.uncounted.is_none()
            && plan.order.selector.is_none()
            && !plan.has_hooks
            && warm.loaded.versions.len() <= MAX_PATCHES;
        let memory = self.module.memory.clone();
        let note = move |_: &Workspace| {
            let mut memory = memory.lock();
            let is_current = memory.note_run(&plan, &report, done.as_ref(), has_suite);
            Ok((is_current, memory.is_unsettled(), memory.inputs(), plan, report))
        };
        let (is_current, is_unsettled, inputs, plan, mut report) = self.workspace.blocking(note).await?;
        if let Some(rerun) = is_current.then(|| Rerun::choose(&plan, &mut report, self.workspace)).flatten() {
            self.explain(rerun, Warm { inputs, ..warm }, is_reusable, &mut report).await;
        } else if is_reusable && is_current {
            self.jvms.warm = Some(Warm { inputs, ..warm });
        } else if report.stop.is_some() {
            warm.jvm.end().await;
        }
        // A spare must run nothing of the project's, since nobody has asked for that yet.
        let user = plan.files.home("user").and_then(|user| plan.program.file(&user.path));
        let user_acts = user.is_some_and(|user| user.forms.iter().any(|form| form.kind == FormKind::Other));
        let is_inert = !launch.runs_project_code && !self.module.start_loads_project && !user_acts;
        if self.keeps_spare && is_inert && self.jvms.spare.is_none() {
            let libraries = if self.module.is_preload_unsafe { Vec::new() } else { libraries(&plan).0 };
            let starting = tokio::spawn(start(
                launch.clone(),
                self.workspace.env.clone(),
                self.home.clone(),
                Some(libraries.clone()),
            ));
            let starting = tokio_util::task::AbortOnDropHandle::new(starting);
            self.jvms.spare = Some(Spare { starting, start_inputs: Some(plan.spare_inputs), libraries });
        }
        if matches!(venue, Venue::New) && (has_suite || report.asserted_at_load.is_some()) {
            self.module.asserted_at_load = report.asserted_at_load.clone();
        }
        let mut run = ModuleRun { plan, report, venue: Some(venue), is_current, is_unsettled };
        self.add_notes(&mut run);
        Ok(run)
    }

    /// Tells what a verdict that rests on an earlier JVM's work does not show by itself.
    fn add_notes(&self, ModuleRun { plan, report, venue, .. }: &mut ModuleRun) {
        let is_new = matches!(venue, Some(Venue::New));
        let wants_changed = self.request.targets.wanted.contains(&Target::Changed);
        if !is_new && (venue.is_some() || wants_changed) {
            report.asserted_at_load = self.module.asserted_at_load.clone();
        }
        let whole = plan.order.chosen.iter().filter(|chosen| chosen.only.is_none()).count();
        let is_narrowed = wants_changed && whole < plan.members.iter().filter(|member| member.is_default).count();
        report.lacks_hooks = self.module.lacks_hooks && (is_narrowed || matches!(venue, Some(Venue::Warm { .. })));
    }
}

/// The libraries that may be loaded ahead of a plan's files, and those that its files name without requiring them.
fn libraries(plan: &Plan) -> (Vec<String>, BTreeSet<String>) {
    let loaded =
        plan.program.closure(plan.loaded_members().filter_map(|member| plan.program.index_of(&member.source.path)));
    // A library may read a property as it loads, which the project sets first.
    if plan.has_hooks || loaded.iter().any(|file| plan.program.files[*file].sets_properties) {
        return Default::default();
    }
    plan.program.libraries(&loaded, &plan.files)
}

/// Only a spare has `libraries`.
async fn start(
    launch: TestLaunch,
    env: crate::base::Env,
    home: Home,
    libraries: Option<Vec<String>>,
) -> Result<Started> {
    let program = launch.command.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
    let choice = launch.command.iter().find(|word| word.starts_with("-M") || word.ends_with("+test"));
    let command = choice.map_or(program.into(), |choice| format!("{program} {}", choice.trim_end_matches(":clj-mcp")));
    let mut jvm = TestJvm::start(&launch, &env, &home).await?;
    let ready = jvm.ready(&command).await?;
    let Some(libraries) = libraries else { return Ok(Started { jvm, ready, preloaded: Some(Vec::new()) }) };
    jvm.send(&Command::Preload(&libraries))?;
    match jvm.next_of_start(&command).await? {
        Event::Preloaded(preloaded) => Ok(Started { jvm, ready, preloaded }),
        _ => bail!("the test JVM ended as it started"),
    }
}

fn layout(launch: &TestLaunch, ready: &Ready) -> Layout {
    let declared = match &ready.arguments[..] {
        [paths, selectors] if launch.is_leiningen => {
            let paths = edn::read(paths).unwrap_or(edn::Edn::Nil);
            let test_paths = paths.items().iter().filter_map(edn::Edn::name).map(String::from).collect();
            Declared::Leiningen { test_paths, selectors: Some(selectors.clone()) }
        }
        _ => Declared::Aliases(launch.aliases.clone()),
    };
    let entries = std::env::split_paths(&ready.classpath).filter(|entry| entry != "");
    let classpath = entries.map(|entry| launch.dir.join(entry)).collect();
    Layout { dir: launch.dir.clone(), key: launch.key, classpath, declared, java_folders: launch.java_folders.clone() }
}
