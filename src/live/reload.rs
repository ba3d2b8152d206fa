//! Plans a reload from what the JVM has loaded and what the files require, and words its outcome.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::graph::Graph;
use super::{Jvm, literal, map, strings};
use crate::analysis::Place;
use crate::base::{blocking, text};
use crate::project::index::{self, Snapshot, Source};
use crate::repl::Ending;
use crate::syntax::edn::{self, Edn};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_NAMED: usize = 20;
const OUTPUT_BYTES: usize = 1500;

/// The JVM and the files, side by side.
pub struct Survey {
    pub(super) graph: Graph,
    pub(super) project: PathBuf,
    /// The classpath's folders.
    pub(super) roots: Vec<PathBuf>,
    pub(super) index: Arc<Snapshot>,
    /// Whether each loaded namespace needs a reload for its own sake.
    loaded: BTreeMap<String, bool>,
}

#[derive(Default)]
pub struct Outcome {
    /// What the JVM did, in order: `reloaded`, `loaded`, `unloaded`, `removed` or `protocol`, and to what.
    deeds: Vec<(String, String)>,
    pub error: Option<String>,
    output: String,
}

impl Jvm {
    pub async fn survey(&self) -> Result<Survey> {
        self.runtime.load_once(include_str!("clj/reload.clj")).await?;
        let answer = self.ask("(clj-mcp.reload/survey)").await?;
        let (project, runtime) = (self.call.client.project.clone(), self.runtime.clone());
        blocking(move || {
            let (base, index) = (runtime.local_folder(&project.root), project.index());
            let rows = answer.items_at("loaded").iter().filter_map(|row| match row.items() {
                [Edn::Str(namespace), Edn::Str(path), state] => Some((namespace, base.join(path), *state != Edn::Nil)),
                _ => None,
            });
            let rows: Vec<_> = rows.collect();
            Ok(Survey {
                graph: Graph::new(&index, rows.iter().map(|(namespace, path, _)| (namespace.as_str(), path.as_path()))),
                project: project.root.clone(),
                roots: answer.names_at("roots").into_iter().map(|root| base.join(root)).collect(),
                index,
                loaded: rows.iter().map(|(namespace, _, is_due)| ((*namespace).clone(), *is_due)).collect(),
            })
        })
        .await
    }

    /// Carries out a plan that [`Survey::plan`] made.
    pub async fn reload(&self, steps: Vec<Edn>) -> Result<Outcome> {
        if steps.is_empty() {
            return Ok(Outcome::default());
        }
        self.call.job.progress.report(format!("Loading {}", text::count(steps.len(), "namespace")));
        let code = format!("(clj-mcp.reload/run {})", literal(&Edn::Vector(steps)));
        let evaluation = self.work(&self.call, code, TIMEOUT).await?;
        if evaluation.ending() != Some(Ending::Succeeded) {
            bail!("The reload did not finish; the next one takes up what is left. {}", evaluation.summary());
        }
        let answer = edn::read_printed(&evaluation.value().context("the REPL gave no account of the reload")?)?;
        let deed = |note: &Edn| Some((note.items().first()?.name()?.into(), note.items().get(1)?.name()?.into()));
        let error = answer.get("error").and_then(describe_error);
        let output = text::shorten(evaluation.output().trim(), OUTPUT_BYTES);
        Ok(Outcome { deeds: answer.items_at("notes").iter().filter_map(deed).collect(), error, output })
    }
}

fn describe_error(error: &Edn) -> Option<String> {
    let (namespace, message) = (error.name_at("name")?, error.name_at("message")?);
    let place = error.name_at("at").map_or(String::new(), |place| format!(" at {place}"));
    let advice = match message.contains("Could not locate") {
        true => "If that is a library's namespace, the REPL must be started with the alias or profile that has it.",
        false => "Fix it and call again, which loads the rest.",
    };
    Some(format!("Loading {namespace} failed{place}\n{message}\n{advice}"))
}

impl Survey {
    /// What changed, what is `forced`, and their loaded dependents; and what is `needed` if it is not loaded yet.
    pub fn plan(&self, forced: &[String], needed: &[String]) -> Result<Vec<Edn>> {
        let due = self.loaded.iter().filter(|(_, is_due)| **is_due).map(|(namespace, _)| namespace);
        let mut again = self.graph.with_dependents(due.chain(forced).map(String::as_str));
        again.retain(|namespace| self.loaded.contains_key(*namespace) || forced.iter().any(|it| it == namespace));
        let (order, cycle) = self.graph.in_load_order(again.iter().copied().chain(needed.iter().map(String::as_str)));
        if let Some(cycle) = cycle {
            bail!("Nothing was loaded, since these namespaces require each other: {}", cycle.join(" -> "));
        }
        let step = |namespace: &str| match again.contains(namespace) {
            true => Some(self.step(namespace, "changed")),
            false if self.loaded.contains_key(namespace) || self.graph.files(namespace).is_empty() => None,
            false => Some(self.step(namespace, "needed")),
        };
        Ok(order.into_iter().filter_map(step).collect())
    }

    fn step(&self, namespace: &str, why: &str) -> Edn {
        let sources = self.graph.files(namespace);
        // A REPL in a container finds the file by its relative path.
        let paths =
            sources.first().into_iter().flat_map(|home| [Ok(&*home.path), home.path.strip_prefix(&self.project)]);
        let definitions = sources.iter().flat_map(|source| &source.analysis.definitions);
        let kept = definitions.filter(|definition| definition.place != Place::Load).map(|definition| &definition.name);
        // A macro might make a new var in place of a hidden one, and a `defonce` must never lose its value.
        let early = sources.iter().take(1).flat_map(|home| home.analysis.used_early());
        let early = early.filter(|definition| !definition.definer.contains("once"));
        let early = early.map(|it| Edn::Vector(vec![Edn::Str(it.name.clone()), Edn::Int(it.line as i64)]));
        map([
            ("name", Edn::Str(namespace.into())),
            ("why", Edn::Keyword(why.into())),
            ("paths", strings(paths.flatten().map(|path| path.to_string_lossy()))),
            ("early", Edn::Vector(early.collect())),
            ("kept", strings(kept)),
            ("referred", strings(sources.iter().flat_map(|source| self.referred(source)))),
        ])
    }

    /// The names that a file takes from other namespaces.
    fn referred<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = &'a String> {
        let names = source.analysis.header.requires.iter().filter(|require| require.loads).flat_map(|require| {
            let open = self.graph.files(&require.namespace).iter().filter(|_| require.refers_all);
            let all = open.flat_map(|other| other.analysis.loaded_definitions()).map(|definition| &definition.name);
            require.refers.iter().map(|(local, _)| local).chain(all)
        });
        names.filter(|name| !source.analysis.defines(name))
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

    pub(super) fn cut_note(&self) -> Option<String> {
        self.index.is_cut.then(index::cut_note)
    }
}

impl Outcome {
    fn subjects(&self, deed: &str) -> Vec<&str> {
        self.deeds.iter().filter(|(kind, _)| kind == deed).map(|(_, subject)| subject.as_str()).collect()
    }

    pub fn reloaded(&self) -> usize {
        self.subjects("reloaded").len()
    }

    pub fn protocol_note(&self) -> Option<String> {
        let protocols = self.subjects("protocol");
        let names = text::list(&protocols, MAX_NAMED);
        (!protocols.is_empty())
            .then(|| format!("Changed protocols, which instances made earlier do not implement: {names}."))
    }

    pub fn report(&self) -> String {
        let line = |(deed, label): (&str, &str)| {
            let subjects = self.subjects(deed);
            (!subjects.is_empty()).then(|| format!("{label} {}.", text::list(&subjects, MAX_NAMED)))
        };
        let labels = [
            ("reloaded", "Reloaded"),
            ("loaded", "Loaded"),
            ("removed", "Removed"),
            ("unloaded", "Unloaded the deleted"),
        ];
        let output = (!self.output.is_empty()).then(|| format!("Output:\n{}", self.output));
        let lines = self.error.clone().into_iter().chain(labels.into_iter().filter_map(line));
        let report = lines.chain(self.protocol_note()).chain(output).collect::<Vec<_>>().join("\n");
        if report.is_empty() { "Nothing to reload: no loaded namespace has changed on disk.".into() } else { report }
    }
}
