//! Which tests are due: those that fail, and those that a change since their last run could reach.
//!
//! A change to a function, macro, test or plain value reaches the forms that name it, at any depth. Any other change,
//! or one that reaches code which runs as a file loads, makes every test due. A new body for a function is narrower:
//! it concerns the tests that call it by name, and the namespaces in whose runs it was seen to run.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::leftovers::Leftovers;
use super::outline::{FormKind, Outline};
use super::program::{FormId, Program, Users};
use super::reach::{Reach, TestSet, Tests, Through};
use super::report::{Calls, Order, Report};

#[derive(Default)]
pub struct History {
    /// A namespace with no record is due as a whole.
    records: FxHashMap<String, Record>,
    /// For each namespace that fails, this has its failing tests. `None` is a failure outside any test.
    failing: FxHashMap<String, BTreeSet<Option<String>>>,
    /// These functions ran while the project loaded.
    called_at_load: FxHashSet<i32>,
    /// Compiling the forms with these hashes was seen to have an effect.
    acting_forms: FxHashSet<u64>,
    /// The files as they are now have not been seen to load.
    pub is_load_due: bool,
    pub has_run: bool,
    leftovers: Leftovers,
    /// These are the namespaces of a whole run, in order.
    suite: Vec<String>,
    /// What the last run's tests left behind has made others due.
    pub is_unsettled: bool,
}

#[derive(Default)]
struct Record {
    due: BTreeSet<String>,
    /// For each test, these functions ran, which shows what a library calls by name. `None` is for its fixtures.
    called: FxHashMap<Option<String>, FxHashSet<i32>>,
    /// One of its runs may have missed a call, or state of the project's.
    has_gaps: bool,
}

/// This is Java's hash of a string, in which the JVM names the functions that each test called.
fn hashed(names: &[String]) -> impl Iterator<Item = i32> {
    names
        .iter()
        .map(|name| name.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into())))
}

impl Record {
    fn callers(&self, functions: &[i32]) -> impl Iterator<Item = &Option<String>> {
        self.called.iter().filter(|(_, called)| functions.iter().any(|it| called.contains(it))).map(|(test, _)| test)
    }
}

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
            if !follows_names
                || self.changed_forms(old, new).and_then(|changed| self.spread(old, new, &changed)).is_none()
            {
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
                (!old.compiles_with_effect(form) && !self.acting_forms.contains(&form.hash)).then_some(())?;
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
        changed.iter().all(|id| !new.compiles_with_effect(new.form(*id))).then_some(changed)
    }

    /// Marks the tests that the changed forms reach, or gives `None` if that could be any.
    fn spread(&mut self, old: &Program, new: &Program, changed: &[FormId]) -> Option<()> {
        let users = new.users();
        let by_name = Reach::of(new, &users, changed, Through::Anything);
        let ran_at_load = |names: &[String]| hashed(names).any(|name| self.called_at_load.contains(&name));
        // A macro on the way may now expand with another effect.
        let may_act = by_name.has_macro && (!self.acting_forms.is_empty() || new.has_acting_macro());
        let is_closed = !by_name.is_open && !may_act && !ran_at_load(&by_name.names);
        let own_names: Vec<String> = changed.iter().filter_map(|id| new.full_name(*id)).collect();
        let is_narrow = self.records.values().all(|record| !record.has_gaps)
            && are_new_bodies(old, new, &users, changed)
            && !ran_at_load(&own_names);
        (is_closed || is_narrow).then_some(())?;
        let functions: Vec<i32> = hashed(if is_narrow { &own_names } else { &by_name.names }).collect();
        let mut due =
            if is_narrow { Reach::of(new, &users, changed, Through::FunctionsAlone).tests } else { TestSet::default() };
        let has_called = |record: &Record| record.callers(&functions).next().is_some();
        for id in by_name.tests.ids() {
            if !is_narrow || (is_closed && self.records.get(&id.0).is_some_and(has_called)) {
                due.add(&id);
            }
        }
        for (namespace, record) in &self.records {
            let is_named_there = is_closed && by_name.tests.0.contains_key(namespace);
            for test in record.callers(&functions) {
                due.add(&(namespace.clone(), test.clone().filter(|_| is_named_there)));
            }
        }
        self.make_due(due);
        Some(())
    }

    fn make_due(&mut self, tests: TestSet) {
        for (namespace, tests) in tests.0 {
            match (tests, self.records.get_mut(&namespace)) {
                (Some(tests), Some(record)) => record.due.extend(tests),
                _ => drop(self.records.remove(&namespace)),
            }
        }
    }

    /// Makes due the tests that share state with those that are.
    pub fn note_suite(&mut self, suite: Vec<String>, program: &Program) {
        if self.leftovers.forget_all_but(&suite) {
            self.make_all_due();
        }
        let mut due = TestSet(suite.iter().map(|namespace| (namespace.clone(), self.due(namespace))).collect());
        self.leftovers.widen(&mut due, program, &suite);
        self.make_due(due);
        self.suite = suite;
    }

    /// A run that `is_conclusive` had the whole suite loaded, as the files now have it.
    pub fn note_run(
        &mut self,
        order: &Order,
        report: &Report,
        program: &Program,
        is_conclusive: bool,
        is_observed: bool,
    ) {
        self.is_unsettled = false;
        self.called_at_load.extend(hashed(&report.called_at_load));
        // The tests were chosen in the belief that a changed form has no effect.
        let acting = report.acting_forms(program);
        let has_new_effect = !acting.is_subset(&self.acting_forms);
        if has_new_effect {
            self.records.clear();
        }
        if is_conclusive && !self.acting_forms.is_empty() {
            let hashes: FxHashSet<u64> = program.all_forms().map(|(_, form)| form.hash).collect();
            self.acting_forms.retain(|hash| hashes.contains(hash));
        }
        self.acting_forms.extend(acting);
        if order.trace.is_some() {
            return;
        }
        self.has_run = true;
        let mut ran = TestSet::default();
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
            let excluded = end.excluded.iter().filter(|_| order.selector.is_none());
            let settled: BTreeSet<String> = end.ran.iter().chain(&end.missing).chain(excluded).cloned().collect();
            if is_whole {
                self.records.insert(end.namespace.clone(), Record::default());
            }
            if let Some(record) = self.records.get_mut(&end.namespace) {
                record.due.retain(|name| !settled.contains(name));
                record.called.entry(None).or_default().extend(hashed(&end.called));
                record.has_gaps |= !is_observed;
            }
            ran.0.insert(end.namespace.clone(), (!is_whole).then_some(settled));
        }
        for Calls { namespace, test, functions } in &report.calls {
            if let Some(record) = self.records.get_mut(namespace) {
                record.called.entry(test.clone()).or_default().extend(functions);
            }
        }
        let left = if is_conclusive { &report.leftovers[..] } else { &[] };
        let unsettled = self.leftovers.note_run(&ran, left, program, &self.suite);
        let is_left_out = |name: &String| !order.chosen.iter().any(|it| it.namespace == *name && it.only.is_none());
        let has_missed_effect = has_new_effect && self.suite.iter().any(is_left_out);
        self.is_unsettled = !unsettled.0.is_empty() || has_missed_effect;
        self.make_due(unsettled);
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

/// Whether the changed forms can matter only where they run: tests, new bodies, and new functions that only those use.
fn are_new_bodies(old: &Program, new: &Program, users: &Users<'_>, changed: &[FormId]) -> bool {
    changed.iter().all(|id| {
        let (file, form) = (&new.files[id.0], new.form(*id));
        let before = old.file(&file.source.path).and_then(|file| file.forms.iter().find(|it| it.name == form.name));
        match (form.kind, &form.name, before) {
            (FormKind::Function | FormKind::Test, _, Some(before)) => {
                before.kind == form.kind && before.signature.whole == form.signature.whole
            }
            (FormKind::Function | FormKind::Test, Some(name), None) => {
                users.of(file.namespace(), name).all(|(user, _)| changed.contains(&user))
                    && !new.all_forms().any(|(_, other)| other.reflects)
            }
            _ => false,
        }
    })
}
