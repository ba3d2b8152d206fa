//! Which namespace requires which, on the JVM.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::project::index::{Snapshot, Source};

pub struct Graph {
    /// Each namespace's own file, then those that join it with `in-ns`.
    files: BTreeMap<String, Vec<Arc<Source>>>,
    requires: FxHashMap<String, Vec<String>>,
}

impl Graph {
    /// The file that a namespace was `loaded` from wins over others of that name, even if the index lacks it.
    pub fn new<'a>(index: &Snapshot, loaded: impl Iterator<Item = (&'a str, &'a Path)>) -> Self {
        let mut files = BTreeMap::new();
        for namespace in index.namespaces() {
            let mut all = index.of_namespace(namespace).filter(|source| source.is_for_jvm());
            if let Some(home) = all.next().filter(|home| !home.declarations.header.is_part) {
                let parts = all.filter(|source| source.declarations.header.is_part);
                files.insert(namespace.into(), std::iter::once(home).chain(parts).cloned().collect::<Vec<_>>());
            }
        }
        for (namespace, path) in loaded {
            let outside = || path.is_file().then(|| Arc::new(Source::read(path, None)));
            if let Some(home) = index.at(path).cloned().or_else(outside) {
                let known = files.entry(namespace.into()).or_default();
                known.splice(..known.len().min(1), [home]);
            }
        }
        let mut graph = Self { files, requires: FxHashMap::default() };
        graph.link();
        graph
    }

    fn link(&mut self) {
        let mut late = Vec::new();
        for (namespace, sources) in &self.files {
            let requires = sources.iter().flat_map(|source| &source.declarations.header.requires);
            for require in requires.filter(|require| require.loads && require.namespace != *namespace) {
                match require.is_in_ns_form {
                    true => self.requires.entry(namespace.clone()).or_default().push(require.namespace.clone()),
                    false => late.push((namespace.clone(), require.namespace.clone())),
                }
            }
        }
        // A `require` further down a file is how a cycle is made to load.
        for (namespace, required) in late {
            if !self.in_load_order([required.as_str()]).0.contains(&namespace.as_str()) {
                self.requires.entry(namespace).or_default().push(required);
            }
        }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = (&str, &Source)> {
        self.files.iter().map(|(namespace, sources)| (namespace.as_str(), &*sources[0]))
    }

    pub fn files(&self, namespace: &str) -> &[Arc<Source>] {
        self.files.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub fn requires(&self, namespace: &str) -> &[String] {
        self.requires.get(namespace).map_or(&[], Vec::as_slice)
    }

    /// The `seeds`, and all that require one of them at any depth.
    pub fn with_dependents<'a>(&'a self, seeds: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut dependents = FxHashMap::<&str, Vec<&str>>::default();
        for (namespace, requires) in &self.requires {
            requires.iter().for_each(|required| dependents.entry(required).or_default().push(namespace));
        }
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(seeds));
        while let Some(namespace) = pending.pop() {
            if found.insert(namespace) {
                pending.extend(dependents.get(namespace).into_iter().flatten());
            }
        }
        found
    }

    /// The `wanted` and all that they require, each after its requirements; and a cycle, if there is one.
    pub fn in_load_order<'a>(
        &'a self,
        wanted: impl IntoIterator<Item = &'a str>,
    ) -> (Vec<&'a str>, Option<Vec<&'a str>>) {
        let (mut order, mut cycle) = (Vec::new(), None);
        let (mut seen, mut done) = (FxHashSet::default(), FxHashSet::default());
        for first in wanted {
            let mut trail = Vec::from_iter(seen.insert(first).then(|| (first, self.requires(first).iter())));
            while let Some((namespace, requires)) = trail.last_mut() {
                match requires.next().map(String::as_str) {
                    Some(next) if seen.insert(next) => trail.push((next, self.requires(next).iter())),
                    Some(next) if cycle.is_none() && !done.contains(next) => {
                        let names = trail.iter().map(|(name, _)| *name);
                        cycle = Some(names.skip_while(|name| *name != next).chain([next]).collect());
                    }
                    Some(_) => {}
                    None => {
                        order.push(*namespace);
                        done.insert(*namespace);
                        trail.pop();
                    }
                }
            }
        }
        (order, cycle)
    }
}
