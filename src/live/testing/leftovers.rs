//! Tests that leave state behind, and the later tests that can see it. A run of some tests gives the verdict of a whole
//! run only if it has both.

use std::collections::{BTreeMap, BTreeSet};

use super::program::Program;
use super::reach::{Reach, TestId, TestSet, Through};
use super::report::Leftover;
use crate::analysis::split_symbol;

/// For each var that holds such state, this has the tests that change it. A name that is no var's stands for the state
/// of libraries and of the process.
#[derive(Default)]
pub struct Leftovers(BTreeMap<String, BTreeSet<TestId>>);

/// Each test comes with its namespace's place in the run.
struct Sharing<'a> {
    holder: &'a str,
    writers: Vec<(usize, TestId)>,
    readers: Vec<(usize, TestId)>,
}

impl Leftovers {
    /// `suite` has the namespaces of a whole run, in order.
    fn sharings(&self, program: &Program, suite: &[String]) -> Vec<Sharing<'_>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let users = program.users();
        let places: BTreeMap<&String, usize> = suite.iter().zip(0..).collect();
        let placed = |ids: Vec<TestId>| ids.into_iter().filter_map(|id| Some((*places.get(&id.0)?, id))).collect();
        let sharing = |(holder, writers): (_, &BTreeSet<TestId>)| {
            let (namespace, name) = split_symbol(holder);
            let form = program.all_forms().find(|(id, form)| {
                form.name.as_deref() == Some(name) && Some(program.files[id.0].namespace()) == namespace
            });
            let reach = form.map(|(id, _)| Reach::of(program, &users, &[id], Through::Anything));
            let mut readers = match reach.filter(|reach| !reach.is_open) {
                Some(reach) => reach.tests.ids(),
                None => suite.iter().map(|namespace| (namespace.clone(), None)).collect(),
            };
            readers.extend(writers.iter().cloned());
            Sharing { holder, writers: placed(writers.iter().cloned().collect()), readers: placed(readers) }
        };
        self.0.iter().map(|(holder, writers)| (holder.as_str(), writers)).map(sharing).collect()
    }

    /// Gives whether a test that left state has gone from the suite, so that others may now miss that state.
    pub fn forget_all_but(&mut self, suite: &[String]) -> bool {
        let count = |all: &Self| all.0.values().map(BTreeSet::len).sum::<usize>();
        let before = count(self);
        self.0.values_mut().for_each(|writers| writers.retain(|(namespace, _)| suite.contains(namespace)));
        count(self) < before
    }

    /// Adds the tests that see what those in `due` leave, and then the tests that leave what any of them sees.
    pub fn widen(&self, due: &mut TestSet, program: &Program, suite: &[String]) {
        let sharings = self.sharings(program, suite);
        let places_in = |set: &TestSet, tests: &[(usize, TestId)]| -> Vec<usize> {
            tests.iter().filter(|(_, id)| set.has_any_of(id)).map(|(place, _)| *place).collect()
        };
        let add = |set: &mut TestSet, tests: &[(usize, TestId)], is_meant: &dyn Fn(usize) -> bool| {
            tests.iter().filter(|(place, id)| is_meant(*place) && set.add(id)).count() > 0
        };
        while sharings.iter().any(|Sharing { writers, readers, .. }| {
            places_in(due, writers).into_iter().min().is_some_and(|first| add(due, readers, &|place| place >= first))
        }) {}
        while sharings.iter().any(|Sharing { writers, readers, .. }| {
            places_in(due, readers).into_iter().max().is_some_and(|last| add(due, writers, &|place| place <= last))
        }) {}
    }

    /// Takes in what the tests that `ran` have left, and gives those whose verdicts that run has not settled.
    pub fn note_run(&mut self, ran: &TestSet, left: &[Leftover], program: &Program, suite: &[String]) -> TestSet {
        let known = self.0.clone();
        self.0.values_mut().for_each(|writers| writers.retain(|writer| !ran.has_all_of(writer)));
        for Leftover { namespace, test, holders } in left {
            for holder in holders {
                self.0.entry(holder.clone()).or_default().insert((namespace.clone(), test.clone()));
            }
        }
        self.0.retain(|_, writers| !writers.is_empty());
        let mut unsettled = TestSet::default();
        for Sharing { holder, writers, readers } in self.sharings(program, suite) {
            let is_new = |writer: &TestId| known.get(holder).is_none_or(|known| !known.contains(writer));
            let first = |is_meant: &dyn Fn(&TestId) -> bool| {
                writers.iter().filter(|(_, id)| is_meant(id)).map(|(place, _)| *place).min().unwrap_or(usize::MAX)
            };
            let (first_new, first_absent) = (first(&is_new), first(&|id| !ran.has_all_of(id)));
            for (place, reader) in &readers {
                if (*place >= first_new && !ran.has_all_of(reader))
                    || (*place >= first_absent && ran.has_any_of(reader))
                {
                    unsettled.add(reader);
                }
            }
        }
        unsettled
    }
}
