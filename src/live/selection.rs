//! Which tests a `target` means.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::reload::LoadState;
use crate::analysis::split_symbol;
use crate::base::text;
use crate::project::Workspace;
use crate::project::build::Build;
use crate::project::index::Source;

const MAX_STRAYS_NAMED: usize = 5;

/// What the JVM remembers of one namespace's tests.
#[derive(Deserialize)]
pub struct TestHistory {
    pub fingerprint: Option<String>,
    /// An empty name stands for a failure outside any test.
    pub failing: Vec<String>,
}

#[derive(Serialize)]
pub struct Chosen {
    #[serde(rename = "name")]
    pub namespace: String,
    /// All its tests, if `None`.
    pub only: Option<Vec<String>>,
    fingerprint: String,
}

pub enum Selection {
    Tests(Vec<Chosen>),
    /// Why there is nothing to run, when that is good news.
    Nothing(String),
}

/// This blocks.
pub fn select(
    workspace: &Workspace,
    state: &LoadState,
    past: &FxHashMap<String, TestHistory>,
    target: &str,
) -> Result<Selection> {
    let fingerprints = state.graph.fingerprints();
    let fingerprint = |namespace: &str| format!("{:x}", fingerprints.get(namespace).unwrap_or(&0));
    let choose =
        |namespace: &str, only| Chosen { namespace: namespace.into(), only, fingerprint: fingerprint(namespace) };
    let whole = |namespace: &str| choose(namespace, None);
    let failing = |namespace: &str| {
        let failing = &past.get(namespace).filter(|past| !past.failing.is_empty())?.failing;
        Some(choose(namespace, Some(failing.clone()).filter(|names| !names.contains(&String::new()))))
    };
    let suite = suite(state);
    let (chosen, otherwise): (Vec<_>, _) = match target {
        "all" | "changed" if suite.is_empty() => {
            bail!("No tests were found in the project's test and source paths. Give a path as `target`.")
        }
        "all" => return Ok(Selection::Tests(suite.into_iter().map(whole).collect())),
        "changed" => {
            let is_current = |it: &str| past.get(it).is_some_and(|past| past.fingerprint == Some(fingerprint(it)));
            let chosen = suite.iter().filter_map(|it| if is_current(it) { failing(it) } else { Some(whole(it)) });
            (
                chosen.collect(),
                "No test depends on a change since the last run, and none is failing. `all` runs them all.",
            )
        }
        "failed" => {
            let chosen = state.graph.namespaces().filter_map(|(namespace, _)| failing(namespace));
            (chosen.collect(), "No test has failed in this REPL, or all that did have passed since.")
        }
        _ => {
            let named = named(workspace, state, &suite, target)?;
            return Ok(Selection::Tests(named.into_iter().map(|(namespace, only)| choose(namespace, only)).collect()));
        }
    };
    Ok(if chosen.is_empty() { Selection::Nothing(otherwise.into()) } else { Selection::Tests(chosen) })
}

/// Names the test files that no run can reach: a copy that kept its `ns`, or a file with none. This blocks.
pub fn stray_note(state: &LoadState) -> Option<String> {
    let is_known = |source: &Source| {
        source.namespace().is_some_and(|name| state.graph.files(name).iter().any(|it| it.path == source.path))
    };
    let is_member = membership(state);
    let strays = state.index.sources.iter().filter(|source| {
        let has_tests = source.declarations.loaded_definitions().any(|definition| definition.is_test);
        has_tests && source.is_for_jvm() && !source.is_in_place() && !is_known(source) && is_member(source)
    });
    let paths: Vec<_> = strays.filter_map(|source| source.path.strip_prefix(&state.project).ok()?.to_str()).collect();
    let names = text::list(&paths, MAX_STRAYS_NAMED);
    (!paths.is_empty()).then(|| format!("Never run, since their `ns` is missing or is another file's: {names}."))
}

/// Scripts, examples and nested projects are left out of the suite, since loading one may do anything.
fn membership(state: &LoadState) -> impl Fn(&Source) -> bool {
    let build = Build::read(&state.project);
    let declared = build.test_paths().into_iter().chain(build.source_paths()).map(|path| state.project.join(path));
    let roots: Vec<_> =
        declared.chain(state.roots.iter().cloned()).filter_map(|root| root.canonicalize().ok()).collect();
    move |source| source.path.starts_with(&state.project) && roots.iter().any(|root| source.path.starts_with(root))
}

/// The project's test namespaces.
fn suite(state: &LoadState) -> Vec<&str> {
    let is_member = membership(state);
    let members =
        state.graph.namespaces().filter(|(namespace, source)| has_tests(state, namespace) && is_member(source));
    members.map(|(namespace, _)| namespace).collect()
}

/// Macros may make the tests, so a name or a `:require` that suggests some is enough.
fn has_tests(state: &LoadState, namespace: &str) -> bool {
    state.graph.files(namespace).iter().any(|source| {
        let is_among_tests =
            || source.path.strip_prefix(&state.project).is_ok_and(|path| path.iter().any(|it| it == "test"));
        namespace.ends_with("-test")
            || source.declarations.loaded_definitions().any(|definition| definition.is_test)
            || (source.declarations.header.dependencies().any(|required| required == "clojure.test")
                && is_among_tests())
    })
}

type Named<'a> = Vec<(&'a str, Option<Vec<String>>)>;

/// For code that is no test, the tests that depend on it.
fn named<'a>(workspace: &Workspace, state: &'a LoadState, suite: &[&'a str], target: &'a str) -> Result<Named<'a>> {
    let graph = &state.graph;
    let covering = |namespaces: Vec<&'a str>| {
        let mut tests: Vec<_> = namespaces.iter().copied().filter(|namespace| has_tests(state, namespace)).collect();
        if tests.is_empty() {
            tests = graph.with_dependents(namespaces).into_iter().filter(|it| suite.contains(it)).collect();
        }
        let strays = || stray_note(state).map_or(String::new(), |note| format!(" {note}"));
        ensure!(!tests.is_empty(), "{target} has no tests for the JVM, and no test depends on it.{}", strays());
        Ok(tests.into_iter().map(|namespace| (namespace, None)).collect())
    };
    let target = target.trim_start_matches(['#', '\'']);
    match split_symbol(target) {
        (None, namespace) if !graph.files(namespace).is_empty() => return covering(vec![namespace]),
        (Some(namespace), name) if !graph.files(namespace).is_empty() && !state.project.join(target).exists() => {
            let is_test = has_tests(state, namespace);
            return if is_test { Ok(vec![(namespace, Some(vec![name.into()]))]) } else { covering(vec![namespace]) };
        }
        _ => {}
    }
    let path = workspace.path(Path::new(target))?;
    if path.exists() {
        let inside = graph.namespaces().filter(|(_, source)| source.path.starts_with(&path));
        return covering(inside.map(|(namespace, _)| namespace).collect());
    }
    let has_test = |source: &Source| source.declarations.loaded_definitions().any(|it| it.is_test && it.name == target);
    let holders = suite.iter().filter(|namespace| graph.files(namespace).iter().any(|source| has_test(source)));
    let tests: Named<'a> = holders.map(|namespace| (*namespace, Some(vec![target.into()]))).collect();
    let advice = text::did_you_mean(split_symbol(target).0.unwrap_or(target), graph.namespaces().map(|(name, _)| name));
    ensure!(!tests.is_empty(), "The project has no namespace, test or path {}.{advice}", text::shorten(target, 200));
    Ok(tests)
}
