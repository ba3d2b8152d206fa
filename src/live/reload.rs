//! Plans a reload from what the JVM has loaded and what the files require, and has the JVM carry it out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::{ANSWER_TIMEOUT, Jvm};
use crate::analysis::{Definition, Place, Platform, split_symbol};
use crate::base::{blocking, text};
use crate::project::build::Build;
use crate::project::index::Source;
use crate::repl::helper::{Function, Helper, LOADED};
use crate::repl::{EvalRequest, Evaluation, Purpose};
use crate::syntax::{Kind, Lexer, Node, parse};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// At the top of a file, these do nothing that a second load would make worse.
const DECLARING: [&str; 10] =
    ["ns", "in-ns", "comment", "declare", "require", "import", "use", "set!", "derive", "use-fixtures"];

static PRINTING: Helper = Helper { name: "clj-mcp.printing", source: include_str!("clj/printing.clj"), needs: &[] };
static FAILURE_LINES: Helper =
    Helper { name: "clj-mcp.failure-lines", source: include_str!("clj/failure_lines.clj"), needs: &[&PRINTING] };
pub(super) static FAILURES: Helper =
    Helper { name: "clj-mcp.failures", source: include_str!("clj/failures.clj"), needs: &[&FAILURE_LINES] };
static HEAP: Helper = Helper { name: "clj-mcp.heap", source: include_str!("clj/heap.clj"), needs: &[] };
static RUNNING: Helper =
    Helper { name: "clj-mcp.running", source: include_str!("clj/running.clj"), needs: &[&HEAP, &LOADED] };
pub(super) static RELOAD: Helper =
    Helper { name: "clj-mcp.reload", source: include_str!("clj/reload.clj"), needs: &[&FAILURES, &RUNNING] };
static SURVEY: Function<[(); 0], InJvm> = Function::new(&RELOAD, "survey");
/// These are the steps, and the project's functions that stop and start its system.
type RunArguments = (Vec<Step>, Option<String>, Option<String>);
static RUN: Function<RunArguments, Account> = Function::new(&RELOAD, "run");
static HOLDERS: Function<[(); 0], OldCode> = Function::new(&RUNNING, "holders");
static INTERPRETER_RELOAD: Helper =
    Helper { name: "clj-mcp.interpreter-reload", source: include_str!("clj/interpreter_reload.cljc"), needs: &[] };

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct InJvm {
    roots: Vec<PathBuf>,
    loaded: Vec<LoadedNamespace>,
    unfinished: Vec<String>,
    changed_builds: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LoadedNamespace {
    name: String,
    path: PathBuf,
    /// It needs a reload for its own sake.
    is_due: bool,
    /// It is marked as never to be reloaded.
    is_pinned: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Step {
    name: String,
    why: &'static str,
    paths: Vec<String>,
    /// The vars that seem to be used above their definitions, each with the line of its definition.
    early: Vec<(String, usize)>,
    kept: Vec<String>,
    defined: Vec<String>,
    referred: Vec<String>,
    /// It looks at its own vars as it loads, so it must see only those that a first load would.
    lists_vars: bool,
}

pub struct ReloadPlan {
    steps: Vec<Step>,
    gaps: Gaps,
}

/// Where the REPL will differ from a new JVM even after the reload.
#[derive(Default)]
pub struct Gaps {
    /// These are due, but loading them would run a script again.
    pub scripts: Vec<String>,
    pub pinned: Vec<String>,
    /// `require` would not find these namespaces in these files.
    pub misplaced: Vec<(String, String)>,
    pub changed_builds: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct OldCode {
    pub holders: Vec<Holder>,
    /// Each is a thread's name, and the replaced function that it has not left.
    #[serde(default)]
    pub threads: Vec<String>,
    /// A server runs that we could not look into.
    pub is_unsure: bool,
    /// There was too much to look through.
    pub is_cut: bool,
}

/// A var whose value has code from before a reload.
#[derive(Deserialize)]
pub struct Holder {
    pub var: String,
    pub namespaces: Vec<String>,
    /// It holds instances of the earlier classes of these records and types.
    pub types: Vec<String>,
    /// It is a system that was built before these namespaces or files changed.
    pub inputs: Vec<String>,
    pub library: Option<String>,
    pub restart: Option<String>,
}

/// The JVM and the files, side by side.
pub struct LoadState {
    pub(super) graph: Graph,
    pub(super) project: PathBuf,
    /// The classpath's folders.
    pub(super) roots: Vec<PathBuf>,
    loaded: BTreeMap<String, LoadedNamespace>,
    /// An earlier reload was asked for these, and failed before they loaded.
    unfinished: Vec<String>,
    changed_builds: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Account {
    /// The project's stop function has run, and its start function has not.
    pub is_stopped: bool,
    /// What the JVM did, in order, and to what.
    actions: Vec<(Action, String)>,
    pub error: Option<LoadError>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Reloaded,
    Loaded,
    Unloaded,
    Removed,
    /// A protocol was replaced by one with other methods.
    Protocol,
    /// A var kept the running state that its `def` would have dropped.
    Kept,
    Stopped,
    Started,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LoadError {
    /// The name is that of the project's stop or start function.
    #[serde(default)]
    pub is_call: bool,
    pub name: String,
    pub at: Option<String>,
    pub message: String,
}

#[derive(Default)]
pub struct Reloaded {
    pub account: Account,
    /// This is `None` when there was nothing to do. If it failed, the account is empty.
    pub evaluation: Option<Arc<Evaluation>>,
    pub gaps: Gaps,
    pub old_code: OldCode,
}

impl Reloaded {
    pub fn has_succeeded(&self) -> bool {
        self.account.error.is_none() && self.evaluation.as_ref().is_none_or(|evaluation| !evaluation.has_failed())
    }
}

impl Account {
    pub fn subjects(&self, action: Action) -> Vec<&str> {
        self.actions.iter().filter(|(kind, _)| *kind == action).map(|(_, subject)| subject.as_str()).collect()
    }
}

impl Jvm {
    fn function<Arguments, Answer>(&self, on_jvm: &Function<Arguments, Answer>) -> Function<Arguments, Answer> {
        on_jvm.or_of(&INTERPRETER_RELOAD, self.evaluator.runtime.capabilities().runs_interpreter_helpers)
    }

    pub async fn load_state(&self) -> Result<LoadState> {
        let (project, runtime) = (self.workspace.project.clone(), self.evaluator.runtime.clone());
        let InJvm { roots, mut loaded, unfinished, changed_builds } =
            runtime.call(&self.function(&SURVEY), [], ANSWER_TIMEOUT).await?;
        blocking(move || {
            let (base, index) = (runtime.local_folder(&project.root), project.index());
            loaded.iter_mut().for_each(|namespace| namespace.path = base.join(&namespace.path));
            Ok(LoadState {
                graph: Graph::new(&index, loaded.iter().map(|namespace| (&*namespace.name, &*namespace.path))),
                project: project.root.clone(),
                roots: roots.into_iter().map(|root| base.join(root)).collect(),
                loaded: loaded.into_iter().map(|namespace| (namespace.name.clone(), namespace)).collect(),
                unfinished,
                changed_builds,
            })
        })
        .await
    }

    /// Carries out a plan that [`LoadState::plan`] made.
    pub async fn reload(&self, ReloadPlan { steps, gaps }: ReloadPlan) -> Result<Reloaded> {
        let mut reloaded = Reloaded { gaps, ..Reloaded::default() };
        if !steps.is_empty() {
            self.evaluator.job.progress.report(format!("Loading {}", text::count(steps.len(), "namespace")));
            let config = &self.workspace.config;
            let arguments = (steps, config.reload_stop_fn.clone(), config.reload_start_fn.clone());
            let evaluation = self
                .evaluator
                .call(&self.function(&RUN), arguments, EvalRequest::new(Purpose::ReloadAndTest, TIMEOUT))
                .await?;
            if evaluation.has_failed() {
                return Ok(Reloaded { evaluation: Some(evaluation), ..reloaded });
            }
            (reloaded.account, reloaded.evaluation) = (RUN.answer(evaluation.value().as_deref())?, Some(evaluation));
        }
        let old_code = self.evaluator.runtime.call(&self.function(&HOLDERS), [], ANSWER_TIMEOUT).await;
        reloaded.old_code = old_code.unwrap_or_else(|error| {
            tracing::warn!("cannot look for old code: {error:#}");
            OldCode { is_cut: true, ..OldCode::default() }
        });
        Ok(reloaded)
    }
}

impl LoadState {
    /// What changed, what is `forced`, and their loaded dependents; and what is `needed` if it is not loaded yet.
    /// This blocks.
    pub fn plan(&self, forced: &[String], needed: &[String]) -> Result<ReloadPlan> {
        let unfinished = self.unfinished.iter().filter(|name| !self.graph.files(name).is_empty());
        let needed: Vec<&str> = needed.iter().chain(unfinished).map(String::as_str).collect();
        let asked: Vec<&str> = forced.iter().map(String::as_str).chain(needed.iter().copied()).collect();
        // What is off the classpath is loaded by its path, but only for the sake of something that was asked for there.
        let by_path = self.graph.in_load_order(asked.iter().copied().filter(|name| self.is_off_classpath(name))).0;
        let by_path: BTreeSet<&str> = by_path.into_iter().chain(asked.iter().copied()).collect();

        let mut gaps = Gaps { changed_builds: self.changed_builds.clone(), ..Gaps::default() };
        let is_pinned =
            |name: &str| self.loaded.get(name).is_some_and(|it| it.is_pinned) && !forced.iter().any(|it| it == name);
        let due = self.loaded.values().filter(|it| it.is_due).map(|it| it.name.as_str());
        let (pinned, due): (Vec<&str>, Vec<&str>) = due.partition(|name| is_pinned(name));
        gaps.pinned = pinned.into_iter().map(String::from).collect();
        let mut again = self.graph.with_dependents(due.into_iter().chain(forced.iter().map(String::as_str)));
        let build = Build::read(&self.project);
        let code_folders: Vec<_> =
            [build.source_paths(), build.test_paths()].concat().iter().map(|it| self.project.join(it)).collect();
        let required: BTreeSet<&String> = self.loaded.keys().flat_map(|name| self.graph.requires(name)).collect();
        again.retain(|name| match self.loaded.get(*name) {
            None => forced.iter().any(|it| it == name),
            Some(_) if is_pinned(name) => false,
            Some(_) if by_path.contains(name) => true,
            Some(it) if it.path.is_file() && self.is_script(it, required.contains(&it.name), &code_folders) => {
                gaps.scripts.push(it.name.clone());
                false
            }
            Some(_) => true,
        });

        let (order, cycle) = self.graph.in_load_order(again.iter().copied().chain(needed));
        if let Some(cycle) = cycle {
            bail!("Nothing was loaded, since these namespaces require each other: {}", cycle.join(" -> "));
        }
        let is_missing =
            |name: &str| !self.loaded.contains_key(name) && (by_path.contains(name) || self.is_findable(name));
        let wanted = order
            .into_iter()
            .filter(|name| again.contains(name) || (is_missing(name) && !self.graph.files(name).is_empty()));
        let steps: Vec<Step> =
            wanted.map(|name| self.step(name, if again.contains(name) { "changed" } else { "needed" })).collect();
        let on_classpath = steps.iter().filter(|step| !self.is_off_classpath(&step.name));
        let named: BTreeSet<&String> =
            on_classpath.flat_map(|step| self.graph.requires(&step.name).iter().chain([&step.name])).collect();
        for name in named.into_iter().filter(|name| !self.is_findable(name)) {
            let home = self.graph.files(name).first().filter(|home| home.path.is_file());
            let path = home.map(|home| crate::fs::shown_path(&home.path, &self.project));
            gaps.misplaced.extend(path.map(|path| (name.clone(), path)));
        }
        Ok(ReloadPlan { steps, gaps })
    }

    /// A script is off the classpath, or is a file beside the project's code that acts as it loads and that nothing
    /// requires. `user` is none when it has itself been edited.
    fn is_script(&self, loaded: &LoadedNamespace, is_required: bool, code_folders: &[PathBuf]) -> bool {
        let is_code = code_folders.iter().any(|folder| loaded.path.starts_with(folder));
        let acts = || self.graph.files(&loaded.name).iter().any(|source| acts_as_it_loads(source, is_code));
        if self.is_off_classpath(&loaded.name) {
            return !is_code || acts();
        }
        !(is_code || is_required || (loaded.name == "user" && loaded.is_due)) && acts()
    }

    fn is_findable(&self, namespace: &str) -> bool {
        self.graph
            .files(namespace)
            .first()
            .and_then(|home| home.root())
            .is_some_and(|root| self.roots.iter().any(|it| it == root))
    }

    fn step(&self, namespace: &str, why: &'static str) -> Step {
        let sources = self.graph.files(namespace);
        // A REPL in a container finds the file by its relative path.
        let paths =
            sources.first().into_iter().flat_map(|home| [Ok(&*home.path), home.path.strip_prefix(&self.project)]);
        let definitions = sources.iter().flat_map(|source| &source.declarations.definitions);
        let (defined, kept): (Vec<_>, Vec<_>) = definitions.partition(|definition| definition.place == Place::Load);
        let names = |definitions: Vec<&Definition>| definitions.into_iter().map(|it| it.name.clone()).collect();
        let lists_vars = sources
            .first()
            .and_then(|home| home.text())
            .is_some_and(|text| ["(ns-publics ", "(ns-interns ", "(ns-map "].iter().any(|call| text.contains(call)));
        // A macro might make a new var in place of a hidden one, and a `defonce` must never lose its value.
        let early = sources.iter().take(1).flat_map(|home| {
            let plain =
                home.declarations.loaded_definitions().filter(|it| lists_vars && it.known_from == it.range.start);
            used_early(home).into_iter().chain(plain)
        });
        let early = early.filter(|definition| !definition.definer.contains("once"));
        Step {
            name: namespace.into(),
            why,
            paths: paths.flatten().map(|path| path.to_string_lossy().into()).collect(),
            early: early.map(|definition| (definition.name.clone(), definition.line)).collect(),
            kept: names(kept),
            defined: names(defined),
            lists_vars,
            referred: sources.iter().flat_map(|source| self.referred(source)).cloned().collect(),
        }
    }

    /// The names that a file takes from other namespaces.
    fn referred<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = &'a String> {
        let names = source.declarations.header.requires.iter().filter(|require| require.loads).flat_map(|require| {
            let open = self.graph.files(&require.namespace).iter().filter(|_| require.refers_all);
            let all = open.flat_map(|other| other.declarations.loaded_definitions()).map(|definition| &definition.name);
            require.refers.iter().map(|refer| &refer.local).chain(all)
        });
        names.filter(|name| !source.declarations.defines(name))
    }

    /// The namespace that a client means by a name or by a file's path.
    pub fn namespace_meant(&self, given: &str) -> String {
        let path = self.project.join(given).canonicalize().ok();
        let at_path = self.graph.namespaces().find(|(_, source)| Some(&source.path) == path.as_ref());
        at_path.map_or(given.trim().trim_start_matches('\''), |(namespace, _)| namespace).into()
    }

    /// `require` would not find its file, and nor would `io/resource` find the files beside it.
    pub(super) fn is_off_classpath(&self, namespace: &str) -> bool {
        self.graph.files(namespace).iter().any(|source| !self.roots.iter().any(|root| source.path.starts_with(root)))
    }
}

/// Outside the folders of the project's code, a `def` may be a script's step that keeps its result.
fn acts_as_it_loads(source: &Source, is_code: bool) -> bool {
    let text = source.text().unwrap_or_default();
    let declares = |name: &str| {
        let defines = name.starts_with("def") && !name.starts_with("default") && !name.ends_with('!');
        defines || ["extend", "extend-type", "extend-protocol"].contains(&name) || DECLARING.contains(&name)
    };
    let tree = parse(&text);
    Platform::Clj.forms(tree.root()).iter().any(|form| match form.head() {
        Some("def") => !is_code && calls_beyond_core(source, *form),
        head => head.is_some_and(|head| !declares(split_symbol(head).1)),
    })
}

/// Whether evaluating a `def` calls Java, a library, the project, or anything that is named for its effect.
fn calls_beyond_core(source: &Source, definition: Node<'_>) -> bool {
    let declarations = &source.declarations;
    let is_referred =
        |name: &str| declarations.header.requires.iter().flat_map(|it| &it.refers).any(|it| it.local == name);
    let is_foreign =
        |name: &str| name.contains(['/', '.']) || name == "spit" || declarations.defines(name) || is_referred(name);
    let defers = |node: Node<'_>| {
        matches!(node.kind(), Kind::Fn | Kind::Quote | Kind::SyntaxQuote) || matches!(node.head(), Some("fn" | "delay"))
    };
    let calls = definition.descendants().filter(|it| it.kind() == Kind::List && it.start() > definition.start());
    calls.filter(|call| !defers(*call) && !call.ancestors().any(defers)).any(|call| {
        call.head().is_some_and(is_foreign)
            || call.forms().any(|it| it.kind() == Kind::Symbol && it.text().ends_with('!'))
    })
}

/// The definitions whose name appears above the first place that declares it.
fn used_early(source: &Source) -> Vec<&Definition> {
    let text = source.text().unwrap_or_default();
    let symbols = Lexer::new(&text).filter(|token| token.kind == Kind::Symbol);
    let early = |token: crate::syntax::Token| {
        source.declarations.definition(&text[token.range()]).filter(|it| token.start < it.known_from)
    };
    symbols.filter_map(early).filter(|definition| definition.place != Place::Comment).collect()
}
