//! Plans a reload from what the JVM has loaded and what the files require, and has the JVM carry it out.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::{ANSWER_TIMEOUT, Jvm};
use crate::analysis::{Definition, Place};
use crate::base::{blocking, text};
use crate::project::index::{Snapshot, Source};
use crate::repl::helper::{Function, Helper, LOADED};
use crate::repl::{EvalRequest, Evaluation, Purpose};
use crate::syntax::{Kind, Lexer};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);

static RELOAD: Helper = Helper { name: "clj-mcp.reload", source: include_str!("clj/reload.clj"), needs: &[&LOADED] };
static SURVEY: Function<[(); 0], InJvm> = Function::new(&RELOAD, "survey");
static RUN: Function<(Vec<Step>,), Account> = Function::new(&RELOAD, "run");

#[derive(Deserialize)]
struct InJvm {
    roots: Vec<PathBuf>,
    loaded: Vec<LoadedNamespace>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LoadedNamespace {
    name: String,
    path: PathBuf,
    is_due: bool,
}

#[derive(Serialize)]
pub struct Step {
    name: String,
    why: &'static str,
    paths: Vec<String>,
    /// The vars that seem to be used above their definitions, each with the line of its definition.
    early: Vec<(String, usize)>,
    kept: Vec<String>,
    referred: Vec<String>,
}

/// The JVM and the files, side by side.
pub struct LoadState {
    pub(super) graph: Graph,
    pub(super) project: PathBuf,
    /// The classpath's folders.
    pub(super) roots: Vec<PathBuf>,
    pub index: Arc<Snapshot>,
    /// Whether each loaded namespace needs a reload for its own sake.
    loaded: BTreeMap<String, bool>,
}

#[derive(Default, Deserialize)]
pub struct Account {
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
}

#[derive(Deserialize)]
pub struct LoadError {
    pub name: String,
    pub at: Option<String>,
    pub message: String,
}

#[derive(Default)]
pub struct Reloaded {
    pub account: Account,
    /// This is `None` when there was nothing to do. If it failed, the account is empty.
    pub evaluation: Option<Arc<Evaluation>>,
}

impl Account {
    pub fn subjects(&self, action: Action) -> Vec<&str> {
        self.actions.iter().filter(|(kind, _)| *kind == action).map(|(_, subject)| subject.as_str()).collect()
    }
}

impl Jvm {
    pub async fn load_state(&self) -> Result<LoadState> {
        let (project, runtime) = (self.workspace.project.clone(), self.evaluator.runtime.clone());
        let InJvm { roots, mut loaded } = runtime.call(&SURVEY, [], ANSWER_TIMEOUT).await?;
        blocking(move || {
            let (base, index) = (runtime.local_folder(&project.root), project.index());
            loaded.iter_mut().for_each(|namespace| namespace.path = base.join(&namespace.path));
            Ok(LoadState {
                graph: Graph::new(&index, loaded.iter().map(|namespace| (&*namespace.name, &*namespace.path))),
                project: project.root.clone(),
                roots: roots.into_iter().map(|root| base.join(root)).collect(),
                index,
                loaded: loaded.into_iter().map(|namespace| (namespace.name, namespace.is_due)).collect(),
            })
        })
        .await
    }

    /// Carries out a plan that [`LoadState::plan`] made.
    pub async fn reload(&self, steps: Vec<Step>) -> Result<Reloaded> {
        if steps.is_empty() {
            return Ok(Reloaded::default());
        }
        self.evaluator.job.progress.report(format!("Loading {}", text::count(steps.len(), "namespace")));
        let evaluation = self.evaluator.call(&RUN, (steps,), EvalRequest::new(Purpose::ReloadAndTest, TIMEOUT)).await?;
        let account =
            if evaluation.has_failed() { Account::default() } else { RUN.answer(evaluation.value().as_deref())? };
        Ok(Reloaded { account, evaluation: Some(evaluation) })
    }
}

impl LoadState {
    /// What changed, what is `forced`, and their loaded dependents; and what is `needed` if it is not loaded yet.
    pub fn plan(&self, forced: &[String], needed: &[String]) -> Result<Vec<Step>> {
        let due = self.loaded.iter().filter(|(_, is_due)| **is_due).map(|(namespace, _)| namespace);
        let mut again = self.graph.with_dependents(due.chain(forced).map(String::as_str));
        again.retain(|namespace| self.loaded.contains_key(*namespace) || forced.iter().any(|it| it == namespace));
        let (order, cycle) = self.graph.in_load_order(again.iter().copied().chain(needed.iter().map(String::as_str)));
        if let Some(cycle) = cycle {
            bail!("Nothing was loaded, since these namespaces require each other: {}", cycle.join(" -> "));
        }
        let is_missing = |name: &str| !self.loaded.contains_key(name) && !self.graph.files(name).is_empty();
        let wanted = order.into_iter().filter(|name| again.contains(name) || is_missing(name));
        Ok(wanted.map(|name| self.step(name, if again.contains(name) { "changed" } else { "needed" })).collect())
    }

    fn step(&self, namespace: &str, why: &'static str) -> Step {
        let sources = self.graph.files(namespace);
        // A REPL in a container finds the file by its relative path.
        let paths =
            sources.first().into_iter().flat_map(|home| [Ok(&*home.path), home.path.strip_prefix(&self.project)]);
        let definitions = sources.iter().flat_map(|source| &source.declarations.definitions);
        let kept = definitions.filter(|definition| definition.place != Place::Load).map(|definition| &definition.name);
        // A macro might make a new var in place of a hidden one, and a `defonce` must never lose its value.
        let early = sources.iter().take(1).flat_map(|home| used_early(home));
        let early = early.filter(|definition| !definition.definer.contains("once"));
        Step {
            name: namespace.into(),
            why,
            paths: paths.flatten().map(|path| path.to_string_lossy().into()).collect(),
            early: early.map(|definition| (definition.name.clone(), definition.line)).collect(),
            kept: kept.cloned().collect(),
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

/// The definitions whose name appears above the first place that declares it.
fn used_early(source: &Source) -> Vec<&Definition> {
    let text = source.text().unwrap_or_default();
    let symbols = Lexer::new(&text).filter(|token| token.kind == Kind::Symbol);
    let early = |token: crate::syntax::Token| {
        source.declarations.definition(&text[token.range()]).filter(|it| token.start < it.known_from)
    };
    symbols.filter_map(early).filter(|definition| definition.place != Place::Comment).collect()
}
