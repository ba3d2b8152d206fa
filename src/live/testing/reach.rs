//! Which tests reach a form, by the names that forms use.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::outline::FormKind;
use super::program::{FormId, Program, Users};

/// A namespace's tests: `None` is all of them, and an empty set none.
pub type Tests = Option<BTreeSet<String>>;

/// A namespace and one of its tests. With no test, it is all of them and their fixtures.
pub type TestId = (String, Option<String>);

#[derive(Default)]
pub struct TestSet(pub BTreeMap<String, Tests>);

impl TestSet {
    /// Gives whether that added anything.
    pub fn add(&mut self, (namespace, test): &TestId) -> bool {
        let tests = self.0.entry(namespace.clone()).or_insert(Some(BTreeSet::new()));
        match test {
            Some(test) => tests.as_mut().is_some_and(|tests| tests.insert(test.clone())),
            None => tests.take().is_some(),
        }
    }

    pub fn has_all_of(&self, (namespace, test): &TestId) -> bool {
        let has = |some: &BTreeSet<String>| test.as_ref().is_some_and(|test| some.contains(test));
        self.0.get(namespace).is_some_and(|tests| tests.as_ref().is_none_or(has))
    }

    pub fn has_any_of(&self, (namespace, test): &TestId) -> bool {
        let has = |some: &BTreeSet<String>| test.as_ref().map_or(!some.is_empty(), |test| some.contains(test));
        self.0.get(namespace).is_some_and(|tests| tests.as_ref().is_none_or(has))
    }

    pub fn ids(&self) -> Vec<TestId> {
        let of_namespace = |(namespace, tests): (&String, &Tests)| match tests {
            Some(tests) => tests.iter().map(|test| (namespace.clone(), Some(test.clone()))).collect(),
            None => vec![(namespace.clone(), None)],
        };
        self.0.iter().flat_map(of_namespace).collect()
    }
}

#[derive(Default)]
pub struct Reach {
    pub tests: TestSet,
    /// These are the functions and values on the way.
    pub names: Vec<String>,
    /// Code that runs as a file loads is on the way, so any test could reach the forms.
    pub is_open: bool,
    pub has_macro: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Through {
    Anything,
    FunctionsAlone,
}

impl Reach {
    pub fn of(program: &Program, users: &Users<'_>, seeds: &[FormId], through: Through) -> Self {
        let (mut reach, mut seen, mut pending) = (Self::default(), FxHashSet::default(), seeds.to_vec());
        let is_shared = |id: &FormId| program.form(*id).kind != FormKind::Test && !program.is_leaf(id.0);
        if through == Through::Anything && seeds.iter().any(is_shared) {
            pending.extend(program.all_forms().filter(|(_, form)| form.reflects).map(|(id, _)| id));
        }
        while let Some(id) = pending.pop() {
            let (form, namespace) = (program.form(id), program.files[id.0].namespace());
            let mut add = |test: Option<&String>| _ = reach.tests.add(&(namespace.into(), test.cloned()));
            match (form.kind, &form.name) {
                _ if !seen.insert(id) => continue,
                (FormKind::Test, Some(name)) => add(Some(name)),
                (FormKind::Function, Some(name)) if name == "test-ns-hook" => add(None),
                (FormKind::Scoped, _) if program.is_leaf(id.0) => add(None),
                (FormKind::Value | FormKind::Macro, _) if through == Through::FunctionsAlone => continue,
                (FormKind::Function | FormKind::Value, _) => reach.names.extend(program.full_name(id)),
                (FormKind::Macro, _) => reach.has_macro = true,
                _ => reach.is_open = true,
            }
            pending.extend(form.name.iter().flat_map(|name| users.of(namespace, name)).map(|(user, _)| user));
        }
        reach
    }
}
