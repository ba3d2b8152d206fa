//! The files that a module's tests load, in the order of their loading, and which forms name which.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expansion;
use super::files::Files;
use super::outline::{FormKind, Outline, Reference, TopForm};
use crate::project::View;
use crate::project::index::Source;

/// Every JVM that runs clojure.test has loaded these.
const ALWAYS_LOADED: [&str; 10] = [
    "clojure.core",
    "clojure.core.protocols",
    "clojure.edn",
    "clojure.java.io",
    "clojure.main",
    "clojure.stacktrace",
    "clojure.string",
    "clojure.template",
    "clojure.test",
    "clojure.walk",
];

#[derive(Default)]
pub struct Program {
    /// Each comes after those that it requires.
    pub files: Vec<Arc<Outline>>,
    requires: Vec<Vec<usize>>,
    is_required: Vec<bool>,
    at: FxHashMap<PathBuf, usize>,
    acting_macros: FxHashSet<String>,
}

/// A form, by the index of its file and its own.
pub type FormId = (usize, usize);

/// For each name, this has the forms that use it.
pub struct Users<'a>(FxHashMap<&'a str, Vec<(FormId, &'a Reference)>>);

fn required(source: &Source) -> impl Iterator<Item = &str> {
    source.declarations.header.requires.iter().filter(|require| require.loads).map(|require| require.namespace.as_str())
}

impl Program {
    /// This blocks.
    pub fn read<'a>(
        seeds: impl Iterator<Item = &'a Arc<Source>>,
        files: &'a Files,
        view: &View,
        earlier: &Self,
    ) -> Self {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        for seed in seeds {
            let mut trail = Vec::from_iter(seen.insert(&seed.path).then(|| (seed, required(seed))));
            while let Some((source, requires)) = trail.last_mut() {
                match requires.find_map(|name| files.home(name).filter(|next| seen.insert(&next.path))) {
                    Some(next) => trail.push((next, required(next))),
                    None => {
                        order.push(*source);
                        trail.pop();
                    }
                }
            }
        }
        let at: FxHashMap<_, _> =
            order.iter().enumerate().map(|(index, source)| (source.path.clone(), index)).collect();
        let of_file = |source: &&Arc<Source>| {
            required(source).filter_map(|name| at.get(&files.home(name)?.path)).copied().collect()
        };
        let requires: Vec<Vec<usize>> = order.iter().map(of_file).collect();
        let mut is_required = vec![false; order.len()];
        requires.iter().flatten().for_each(|index| is_required[*index] = true);
        let outline = |source: &Arc<Source>| {
            let uses = view.uses(source).into_iter().next().map(|(_, uses)| uses);
            let is_current = |known: &&Arc<Outline>| {
                known.source.hash == source.hash
                    && known.uses.as_ref().zip(uses.as_ref()).is_some_and(|(old, new)| Arc::ptr_eq(old, new))
            };
            earlier.file(&source.path).filter(is_current).cloned().unwrap_or_else(|| Outline::read(source, uses).into())
        };
        let files = view.map(&order, outline);
        Self { acting_macros: expansion::acting_macros(&files), files, requires, is_required, at }
    }

    pub fn file(&self, path: &Path) -> Option<&Arc<Outline>> {
        self.index_of(path).map(|index| &self.files[index])
    }

    pub fn index_of(&self, path: &Path) -> Option<usize> {
        self.at.get(path).copied()
    }

    pub fn form(&self, (file, form): FormId) -> &TopForm {
        &self.files[file].forms[form]
    }

    pub fn full_name(&self, id: FormId) -> Option<String> {
        Some(format!("{}/{}", self.files[id.0].namespace(), self.form(id).name.as_ref()?))
    }

    /// Whether no file requires this one.
    pub fn is_leaf(&self, file: usize) -> bool {
        !self.is_required[file]
    }

    /// These files and all that they require.
    pub fn closure(&self, seeds: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(seeds));
        while let Some(file) = pending.pop() {
            if found.insert(file) {
                pending.extend(&self.requires[file]);
            }
        }
        found
    }

    /// Whether each file is one of these, or requires one at any depth.
    pub fn dependents(&self, is_seed: impl Fn(&Outline) -> bool) -> Vec<bool> {
        let mut found: Vec<bool> = self.files.iter().map(|file| is_seed(file)).collect();
        for file in 0..found.len() {
            found[file] |= self.requires[file].iter().any(|required| found[*required]);
        }
        found
    }

    /// The libraries' namespaces that these files require, in order, and those that they name before any requires them.
    pub fn libraries(&self, loaded: &BTreeSet<usize>, files: &Files) -> (Vec<String>, BTreeSet<String>) {
        let (mut libraries, mut unrequired) = (Vec::new(), BTreeSet::new());
        let mut seen = FxHashSet::from_iter(ALWAYS_LOADED);
        for declarations in loaded.iter().map(|file| &self.files[*file].source.declarations) {
            let names = declarations
                .header
                .requires
                .iter()
                .filter(|it| it.loads && it.is_in_ns_form)
                .map(|it| it.namespace.as_str());
            libraries.extend(names.filter(|name| seen.insert(name) && files.home(name).is_none()).map(String::from));
            let required: Vec<_> =
                declarations.header.requires.iter().filter(|it| it.loads).map(|it| it.namespace.as_str()).collect();
            unrequired.extend(
                declarations
                    .named_namespaces()
                    .filter(|name| !seen.contains(name) && !required.contains(name))
                    .map(String::from),
            );
        }
        (libraries, unrequired)
    }

    pub fn is_always_loaded(namespace: &str) -> bool {
        ALWAYS_LOADED.contains(&namespace)
    }

    pub fn all_forms(&self) -> impl Iterator<Item = (FormId, &TopForm)> {
        self.files
            .iter()
            .enumerate()
            .flat_map(|(file, it)| it.forms.iter().enumerate().map(move |(index, form)| ((file, index), form)))
    }

    /// Whether compiling a form can have an effect, through a macro of the project's that it uses.
    pub fn compiles_with_effect(&self, form: &TopForm) -> bool {
        let is_acting = |name: &str| self.acting_macros.contains(name);
        form.name.as_deref().is_some_and(|name| form.kind == FormKind::Macro && is_acting(name))
            || form.references.iter().any(|it| is_acting(&it.name))
    }

    pub fn has_acting_macro(&self) -> bool {
        !self.acting_macros.is_empty()
    }

    pub fn users(&self) -> Users<'_> {
        let mut users = FxHashMap::<&str, Vec<_>>::default();
        for (id, form) in self.all_forms() {
            form.references
                .iter()
                .for_each(|reference| users.entry(&reference.name).or_default().push((id, reference)));
        }
        Users(users)
    }
}

impl<'a> Users<'a> {
    pub fn of(&self, namespace: &'a str, name: &str) -> impl Iterator<Item = (FormId, &'a Reference)> {
        let all = self.0.get(name).into_iter().flatten().copied();
        all.filter(move |(_, reference)| reference.namespace.as_deref().is_none_or(|named| named == namespace))
    }
}
