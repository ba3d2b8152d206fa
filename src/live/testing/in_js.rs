//! The back end for cljs.test: a build's compiler compiles the files on disk, and its runtime runs a copy of their code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::report::{Event, LoadFailure, Report, Stop};
use super::{Outcome, Request, Target, Targets, Venue, files};
use crate::analysis::{Platform, split_symbol};
use crate::base::{in_background, text};
use crate::fs::has_extension;
use crate::live::ANSWER_TIMEOUT;
use crate::live::cljs::builds::{BUILDS, Build, Warning};
use crate::project::Workspace;
use crate::project::index::{Snapshot, Source};
use crate::repl::Runtime;
use crate::repl::helper::{Function, Helper};

const RUNNER: &str = include_str!("../cljs/test_runner.js");
const MAX_NAMED: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// The run's own timeout comes first.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

static TESTING: Helper =
    Helper { name: "clj-mcp.cljs-testing", source: include_str!("../cljs/clj/testing.clj"), needs: &[&BUILDS] };
static PREPARE: Function<(Build, Order), Prepared> = Function::new(&TESTING, "prepare");
static START: Function<(String, &str), Heard> = Function::new(&TESTING, "start");
static POLL: Function<(String, usize), Heard> = Function::new(&TESTING, "poll");
static FINISH: Function<(String,), ()> = Function::new(&TESTING, "finish");

pub struct JsRuntime {
    pub server: Arc<Runtime>,
    pub build: Build,
}

/// The namespaces whose last run failed. This is `None` before any run.
pub type Failing = Option<BTreeSet<String>>;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
struct Order {
    id: String,
    chosen: Vec<Chosen>,
    selector: Option<String>,
    except_keys: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Chosen {
    namespace: String,
    only: Option<BTreeSet<String>>,
    except: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Prepared {
    library_error: Option<String>,
    load_failures: Vec<LoadFailure>,
    compiled: Vec<String>,
    /// The page was not being shown.
    pub is_hidden: bool,
    /// The build cannot find these test namespaces.
    pub off_classpath: Vec<String>,
    pub warnings: Vec<Warning>,
    /// These are the project's JavaScript files, which run as the runtime last loaded them.
    pub shared_files: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Heard {
    /// This is [`News`] in JSON.
    News(String),
    Busy,
    Gone,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct News {
    events: Vec<Event>,
    is_over: bool,
}

fn has_tests(source: &Source, platform: Platform) -> bool {
    source.on(platform).is_some_and(|side| side.loaded_definitions().any(|definition| definition.is_test))
}

/// The files that a name or a path stands for.
fn named<'a>(index: &'a Snapshot, target: &Target) -> Vec<&'a Arc<Source>> {
    let Target::Named(name, path) = target else { return Vec::new() };
    let (qualifier, test) = split_symbol(name);
    let is_test = |source: &Source| source.sides().any(|side| side.definition(test).is_some_and(|it| it.is_test));
    let is_meant = |source: &&Arc<Source>| match path {
        Some(path) => source.path.starts_with(path),
        None => source.namespace() == Some(qualifier.unwrap_or(name)) || (qualifier.is_none() && is_test(source)),
    };
    index.sources.iter().filter(is_meant).collect()
}

/// Whether the targets have tests for ClojureScript and none for a JVM. This blocks.
pub fn are_for_cljs(targets: &Targets, workspace: &Workspace) -> bool {
    let index = workspace.project.index();
    let has_jvm_build = ["deps.edn", "project.clj"].iter().any(|name| workspace.root().join(name).is_file());
    let is_for_jvm = |source: &Source| has_extension(&source.path, "clj") || (has_jvm_build && source.is_for_jvm());
    let has_jvm_tests = index.sources.iter().any(|source| is_for_jvm(source) && has_tests(source, Platform::Clj));
    let has_cljs_tests = index.sources.iter().any(|source| has_tests(source, Platform::Cljs));
    let is_cljs = |target: &Target| {
        let sources = named(&index, target);
        !sources.is_empty() && !sources.iter().any(|source| is_for_jvm(source))
    };
    (has_cljs_tests && !has_jvm_tests) || targets.wanted.iter().all(is_cljs)
}

/// Each namespace has the names of its tests, or `None` for all of them.
fn meant(index: &Snapshot, target: &Target, failing: &Failing) -> BTreeMap<String, Option<BTreeSet<String>>> {
    let namespaces = |sources: &mut dyn Iterator<Item = &Arc<Source>>| -> BTreeSet<String> {
        sources.filter(|it| has_tests(it, Platform::Cljs)).filter_map(|it| it.namespace().map(String::from)).collect()
    };
    let (all, sources) = (namespaces(&mut index.sources.iter()), named(index, target));
    let own = namespaces(&mut sources.iter().copied());
    let (found, only) = match (target, failing) {
        (Target::Failed, Some(failing)) => (&all & failing, None),
        (Target::Named(..), _) if own.is_empty() => (&all & &with_dependents(index, &sources), None),
        (Target::Named(name, None), _) if !own.contains(name) => (own, Some(split_symbol(name).1.to_owned())),
        (Target::Named(..), _) => (own, None),
        _ => (all, None),
    };
    found.into_iter().map(|namespace| (namespace, only.clone().map(|test| [test].into()))).collect()
}

fn with_dependents(index: &Snapshot, seeds: &[&Arc<Source>]) -> BTreeSet<String> {
    let mut found: BTreeSet<String> = seeds.iter().filter_map(|it| it.namespace().map(String::from)).collect();
    loop {
        let depends = |it: &&Arc<Source>| {
            it.on(Platform::Cljs)
                .is_some_and(|side| side.header.requires.iter().any(|it| found.contains(&it.namespace)))
        };
        let names = index.sources.iter().filter(depends).filter_map(|it| it.namespace());
        let more: Vec<String> = names.filter(|name| !found.contains(*name)).map(String::from).collect();
        if more.is_empty() {
            return found;
        }
        found.extend(more);
    }
}

/// Also gives the named targets that mean no test.
fn choose(index: &Snapshot, targets: &Targets, failing: &Failing) -> Result<(Order, Vec<String>)> {
    let (mut order, mut unmatched, mut chosen) = (Order::default(), Vec::new(), BTreeMap::<String, Chosen>::new());
    let mut look_up = |target: &Target| {
        let found = meant(index, target, failing);
        if let (Target::Named(name, _), true) = (target, found.is_empty()) {
            unmatched.push(name.clone());
        }
        found
    };
    for target in &targets.wanted {
        if let Target::Selector(key) = target {
            ensure!(order.selector.replace(key.clone()).is_none(), "Give one selector at a time.");
            if targets.wanted.len() > 1 {
                continue;
            }
        }
        for (namespace, tests) in look_up(target) {
            let none = Chosen { namespace: namespace.clone(), only: Some(BTreeSet::new()), except: Vec::new() };
            let only = &mut chosen.entry(namespace).or_insert(none).only;
            *only = only.take().zip(tests).map(|(these, those)| &these | &those);
        }
    }
    for target in &targets.excluded {
        if let Target::Selector(key) = target {
            order.except_keys.push(key.clone());
            continue;
        }
        for (namespace, tests) in look_up(target) {
            match (tests, chosen.get_mut(&namespace)) {
                (Some(tests), Some(one)) => one.except.extend(tests),
                _ => drop(chosen.remove(&namespace)),
            }
        }
    }
    let id = getrandom::u64().map_err(|error| anyhow!("there is no random number: {error}"))?.to_string();
    Ok((Order { id, chosen: chosen.into_values().collect(), ..order }, unmatched))
}

pub(super) async fn run(
    js: JsRuntime,
    workspace: &Workspace,
    request: &Request,
    failing: &mut Failing,
) -> Result<Outcome> {
    let (started, targets, known) = (Instant::now(), request.targets.clone(), failing.clone());
    let choosing = workspace.blocking(move |workspace| {
        let index = workspace.project.index();
        let has_suite = index.sources.iter().any(|source| has_tests(source, Platform::Cljs));
        Ok((choose(&index, &targets, &known)?, has_suite, index.sources.clone()))
    });
    let ((order, unmatched), has_suite, sources) = choosing.await?;
    let mut outcome =
        Outcome { unmatched, has_suite, has_chosen: !order.chosen.is_empty(), sources, ..Outcome::default() };
    if !outcome.has_chosen {
        return Ok(outcome);
    }
    let (mut prepared, report) = (Prepared::default(), &mut outcome.report);
    let ended = tokio::select! {
        ended = follow(&js, &order, &mut prepared, report, workspace) => ended.map(|()| None),
        () = workspace.job.cancel.cancelled() => Ok(Some(Stop::Cancelled)),
        () = tokio::time::sleep(request.timeout) => Ok(Some(Stop::TimedOut)),
    };
    let (server, id) = (js.server.clone(), order.id.clone());
    in_background(async move { server.call(&FINISH, (id,), ANSWER_TIMEOUT).await });
    report.stop = ended?;

    let has_ended = |name: &String| report.namespaces.iter().any(|end| end.namespace == *name);
    let is_unloaded = |name: &String| report.load_failures.iter().any(|failure| failure.namespace == *name);
    let failing = failing.get_or_insert_default();
    for Chosen { namespace, only, except } in
        order.chosen.iter().filter(|it| !prepared.off_classpath.contains(&it.namespace))
    {
        let is_whole = only.is_none() && except.is_empty() && order.selector.is_none() && order.except_keys.is_empty();
        if !has_ended(namespace) || report.failures.iter().any(|failure| failure.namespace == *namespace) {
            failing.insert(namespace.clone());
        } else if is_whole {
            failing.remove(namespace);
        }
        outcome.unfinished.extend((!has_ended(namespace) && !is_unloaded(namespace)).then(|| namespace.clone()));
    }
    outcome.venues.push(Venue::Js { build: js.build, prepared });
    outcome.took = started.elapsed();
    workspace.blocking(move |_| Ok(Outcome { is_outdated: !files::are_unchanged(&outcome.sources), ..outcome })).await
}

async fn follow(
    js: &JsRuntime,
    order: &Order,
    prepared: &mut Prepared,
    report: &mut Report,
    workspace: &Workspace,
) -> Result<()> {
    let (JsRuntime { server, build }, progress) = (js, &workspace.job.progress);
    progress.report(format!("Compiling the tests with the build {build}"));
    build.load_driver(server).await?;
    *prepared = server.call(&PREPARE, (build.clone(), order.clone()), COMPILE_TIMEOUT).await?;
    if let Some(error) = &prepared.library_error {
        bail!("No test ran, since the runtime of the build {build} did not load a library that they need.\n{error}");
    }
    std::mem::take(&mut prepared.load_failures).into_iter().for_each(|failure| report.add(Event::LoadFailed(failure)));
    if prepared.compiled.is_empty() {
        let absent = text::list(&prepared.off_classpath, MAX_NAMED);
        ensure!(!report.load_failures.is_empty(), "No test ran. The source paths of the build {build} lack {absent}.");
        return Ok(());
    }
    let (mut seen, mut pause) = (0, FIRST_PAUSE);
    let mut heard = server.call(&START, (order.id.clone(), RUNNER), 2 * ANSWER_TIMEOUT).await?;
    loop {
        let News { events, is_over } = match heard {
            Heard::News(json) => serde_json::from_str(&json).context("the runtime gave a bad report")?,
            Heard::Busy => News::default(),
            Heard::Gone => bail!(
                "I cannot tell whether the tests pass: the runtime of the build {build} went away during the run, as when \
                 a page is reloaded or Node exits. So far: {}",
                report.progress()
            ),
        };
        seen += events.len();
        events.into_iter().for_each(|event| report.add(event));
        if is_over {
            return Ok(());
        }
        progress.report(report.progress());
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        heard = server.call(&POLL, (order.id.clone(), seen), ANSWER_TIMEOUT).await?;
    }
}
