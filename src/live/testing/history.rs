//! Which tests are due: those that fail, and those that a change since their last run could reach.
//!
//! A change to a function, macro, test or plain value reaches the forms that name it, at any depth. Any other change,
//! or one that reaches code which runs as a file loads, makes every test due.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::outline::{FormKind, Outline};
use super::program::{FormId, Program};
use super::report::{Order, Report};

#[derive(Default)]
pub struct History {
    /// A namespace with no record is due as a whole.
    records: FxHashMap<String, Record>,
    /// For each namespace that fails, this has its failing tests. `None` is a failure outside any test.
    failing: FxHashMap<String, BTreeSet<Option<String>>>,
    /// These functions ran while the project loaded.
    called_at_load: FxHashSet<u64>,
    /// The files as they are now have not been seen to load.
    pub is_load_due: bool,
    pub has_run: bool,
}

#[derive(Default)]
struct Record {
    due: BTreeSet<String>,
    /// These functions ran during its tests, which shows what a library calls by name.
    called: FxHashSet<u64>,
}

fn hashed(names: &[String]) -> impl Iterator<Item = u64> {
    names.iter().map(|name| xxh3_64(name.as_bytes()))
}

/// A namespace's tests: `None` is all of them, and an empty set none.
pub type Tests = Option<BTreeSet<String>>;

impl History {
    pub fn failing(&self, namespace: &str) -> Tests {
        self.failing.get(namespace).into_iter().flatten().cloned().collect()
    }

    pub fn due(&self, namespace: &str) -> Tests {
        Some(&self.records.get(namespace)?.due | &self.failing(namespace)?)
    }

    pub fn make_all_due(&mut self) {
        self.records.clear();
        self.is_load_due = true;
    }

    /// `follows_names` is false when code is loaded that neither program has, since that may call anything.
    pub fn note_changes(&mut self, old: &Program, new: &Program, follows_names: bool) {
        let hashes = |program: &Program| {
            program.files.iter().map(|it| (it.source.path.clone(), it.source.hash)).collect::<Vec<_>>()
        };
        if hashes(old) != hashes(new) {
            self.is_load_due = true;
            if !follows_names || self.changed_forms(old, new).and_then(|changed| self.spread(new, changed)).is_none() {
                self.make_all_due();
            }
        }
    }

    /// Gives `None` if the change could reach any test.
    fn changed_forms(&mut self, old: &Program, new: &Program) -> Option<Vec<FormId>> {
        let has_effects = |file: &Outline| file.forms.iter().any(|form| form.kind == FormKind::Other);
        let shared = |program: &Program| {
            let files =
                program.files.iter().enumerate().filter(|(index, file)| !program.is_leaf(*index) || has_effects(file));
            files.map(|(_, file)| file.source.path.clone()).collect::<Vec<_>>()
        };
        (shared(old) == shared(new)).then_some(())?;
        let mut changed = Vec::new();
        for (index, file) in new.files.iter().enumerate() {
            let Some(before) = old.file(&file.source.path) else {
                self.records.remove(file.namespace());
                continue;
            };
            if before.source.hash == file.source.hash {
                continue;
            }
            let hashes = |file: &Outline| {
                file.forms.iter().filter(|it| it.kind != FormKind::Comment).map(|it| it.hash).collect::<Vec<_>>()
            };
            let (was, is) = (hashes(before), hashes(file));
            let kept = |these: &[u64], others: &[u64]| {
                these.iter().filter(|it| others.contains(it)).copied().collect::<Vec<_>>()
            };
            (!was.is_empty() && !is.is_empty() && kept(&was, &is) == kept(&is, &was)).then_some(())?;
            for form in before.forms.iter().filter(|form| form.kind != FormKind::Comment && !is.contains(&form.hash)) {
                let has_successor = form.name.is_some() && file.forms.iter().any(|it| it.name == form.name);
                if !has_successor {
                    (new.is_leaf(index) && form.kind != FormKind::Other && !has_effects(file)).then_some(())?;
                    self.records.remove(file.namespace());
                }
            }
            let forms = file
                .forms
                .iter()
                .enumerate()
                .filter(|(_, form)| form.kind != FormKind::Comment && !was.contains(&form.hash));
            changed.extend(forms.map(|(form, _)| (index, form)));
        }
        Some(changed)
    }

    /// Marks the tests that the changed forms reach, or gives `None` if that could be any.
    fn spread(&mut self, program: &Program, mut pending: Vec<FormId>) -> Option<()> {
        let full_name =
            |id: FormId| Some(format!("{}/{}", program.files[id.0].namespace(), program.form(id).name.as_ref()?));
        if pending.iter().any(|id| program.form(*id).kind != FormKind::Test && !program.is_leaf(id.0)) {
            pending.extend(program.all_forms().filter(|(_, form)| form.reflects).map(|(id, _)| id));
        }
        let (users, mut seen, mut functions) = (program.users(), FxHashSet::default(), Vec::new());
        let mut reached = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let (form, namespace) = (program.form(id), program.files[id.0].namespace());
            match (form.kind, &form.name) {
                _ if !seen.insert(id) => continue,
                (FormKind::Test, Some(name)) => {
                    reached.insert(namespace);
                    self.records.get_mut(namespace).map(|record| record.due.insert(name.clone()));
                }
                (FormKind::Function, Some(name)) if name == "test-ns-hook" => drop(self.records.remove(namespace)),
                (FormKind::Function | FormKind::Value, _) => functions.extend(full_name(id)),
                (FormKind::Macro, _) => {}
                (FormKind::Scoped, _) if program.is_leaf(id.0) => drop(self.records.remove(namespace)),
                _ => return None,
            }
            pending.extend(form.name.iter().flat_map(|name| users.of(namespace, name)).map(|(user, _)| user));
        }
        let functions: Vec<u64> = hashed(&functions).collect();
        (!functions.iter().any(|function| self.called_at_load.contains(function))).then_some(())?;
        self.records.retain(|namespace, record| {
            reached.contains(namespace.as_str()) || !functions.iter().any(|function| record.called.contains(function))
        });
        Some(())
    }

    /// A run that `is_conclusive` had the whole suite loaded, as the files now have it.
    pub fn note_run(&mut self, order: &Order, report: &Report, is_conclusive: bool) {
        self.called_at_load.extend(hashed(&report.called_at_load));
        if order.trace.is_some() {
            return;
        }
        self.has_run = true;
        for end in &report.namespaces {
            let Some(chosen) = order.chosen.iter().find(|chosen| chosen.namespace == end.namespace) else { continue };
            let is_whole = chosen.only.is_none()
                && chosen.except.is_empty()
                && chosen.except_keys.is_empty()
                && order.selector.is_none();
            let is_settled = |name: &String| is_whole || end.ran.contains(name) || end.missing.contains(name);
            self.failing
                .entry(end.namespace.clone())
                .or_default()
                .retain(|name| name.as_ref().map_or(!is_whole, |it| !is_settled(it)));
            if !is_conclusive || !end.skipped.is_empty() {
                self.records.remove(&end.namespace);
                continue;
            }
            if is_whole {
                self.records.insert(end.namespace.clone(), Record::default());
            }
            if let Some(record) = self.records.get_mut(&end.namespace) {
                record
                    .due
                    .retain(|name| !(is_settled(name) || (order.selector.is_none() && end.excluded.contains(name))));
                record.called.extend(hashed(&end.called));
            }
        }
        let failures = report.failures.iter().map(|failure| (&failure.namespace, failure.test.clone()));
        for (namespace, test) in failures.chain(report.load_failures.iter().map(|failure| (&failure.namespace, None))) {
            self.failing.entry(namespace.clone()).or_default().insert(test);
        }
        if report.failures.iter().any(|failure| failure.namespace.is_empty())
            || (report.stop.is_some() && !report.is_loaded)
        {
            self.make_all_due();
        } else if is_conclusive && report.is_loaded {
            self.is_load_due = !report.load_failures.is_empty();
        }
        // What a stopped run did not finish has no verdict, even if it passed before.
        for chosen in order.chosen.iter().filter(|_| report.stop.is_some()) {
            if report.namespaces.iter().all(|end| end.namespace != chosen.namespace) {
                self.records.remove(&chosen.namespace);
            }
        }
    }
}
