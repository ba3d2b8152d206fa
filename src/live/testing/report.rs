//! What a runner is told to do, the events that it answers with, and their sum. Every back end speaks these.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::opened::Opened;
use super::program::Program;
use super::rules::Suite;
use super::traced::{SecondRun, Timings, Tracing};
use crate::base::text::{self, without_colour};
use crate::live::trace::Recording;

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Order {
    pub chosen: Vec<Chosen>,
    /// Places in these files are told, and the others are left out of a stack. They are in the order of their loading.
    pub files: Vec<ProjectFile>,
    /// This is the text of Leiningen's `:test-selectors`.
    pub selectors: Option<String>,
    /// This key of the selectors, or else of the tests' metadata, replaces the project's default choice.
    pub selector: Option<String>,
    pub bindings: Vec<(String, String)>,
    /// This is the text of Kaocha's config, if it has hooks.
    pub hooks: Option<String>,
    /// The JVM is not to note what the load left, since that would keep it from being collected.
    pub keeps_nothing: bool,
    /// A run that has this gives no verdict.
    pub trace: Option<Tracing>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Chosen {
    pub namespace: String,
    /// `None` means all its tests.
    pub only: Option<BTreeSet<String>>,
    pub except: Vec<String>,
    /// Tests with one of these keys in their metadata are left out too.
    pub except_keys: Vec<String>,
    /// The tests in `only` were asked for by name, so no selector leaves them out.
    pub is_named: bool,
    pub suite: Suite,
    /// Its suite is one that runs only when it is named.
    pub is_named_suite: bool,
}

#[derive(Clone, Serialize)]
pub struct ProjectFile {
    pub namespace: String,
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Ready(Ready),
    /// These are the namespaces that came in, or `None` if a library did not load.
    Preloaded(Option<Vec<String>>),
    /// A warm JVM cannot take the change, or a spare is out of date.
    Refused,
    Loading(String),
    LoadFailed(LoadFailure),
    /// These functions ran during the load.
    Loaded(Vec<String>),
    /// As these top-level forms were compiled, a macro changed state that lasts.
    Expanded(Vec<FormEnd>),
    /// This is what clojure.test printed of failures during the load, which it does not count.
    AssertedAtLoad(Option<String>),
    Opened(Vec<Opened>),
    /// Under nbb, the tests left a timer or a server that did not end in the time that we gave it.
    Pending,
    Began(String),
    Failed(Box<Failure>),
    Ended(TestEnd),
    NamespaceEnded(NamespaceEnd),
    Called(Calls),
    Left(Leftover),
    Unhonoured(String),
    /// This is what clojure.test printed of failures on threads that it does not count.
    Uncounted(String),
    Traced(Box<Recording>),
    Exiting(Option<Place>),
    Done(Done),
}

#[derive(Deserialize)]
pub struct FormEnd {
    namespace: String,
    line: usize,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Ready {
    pub classpath: String,
    /// Java drops for good a folder of the classpath that is missing as it starts. These are the others.
    pub folders: Vec<std::path::PathBuf>,
    pub arguments: Vec<String>,
    #[serde(default)]
    pub has_hooks: bool,
    pub loaded: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Done {
    pub is_reusable: bool,
    /// No call and no change to the project's state can have gone unseen.
    pub is_observed: bool,
    /// These are the project's namespaces that this run loaded.
    pub loaded: Vec<String>,
}

/// A test, or else a namespace's fixtures, called the project's functions whose names have these hashes.
#[derive(Deserialize)]
pub struct Calls {
    pub namespace: String,
    pub test: Option<String>,
    pub functions: Vec<i32>,
}

/// A test, or else a namespace's fixtures, left these vars with other state than it found in them.
#[derive(Deserialize)]
pub struct Leftover {
    pub namespace: String,
    pub test: Option<String>,
    pub holders: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Counts {
    pub test: usize,
    pub pass: usize,
    pub fail: usize,
    pub error: usize,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Place {
    pub path: String,
    pub line: usize,
    /// The line is that of the file as it was after this many patches of the JVM.
    pub patch: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Failure {
    pub namespace: String,
    /// This is `None` outside any test, as in a fixture.
    pub test: Option<String>,
    pub is_error: bool,
    pub place: Option<Place>,
    /// These are the project's frames below the test, innermost first.
    pub stack: Vec<Place>,
    /// This is the innermost exception.
    pub cause: Option<String>,
    pub lines: Vec<String>,
    /// These are about its whole test, such as what that printed.
    #[serde(skip)]
    pub last_lines: Vec<String>,
    #[serde(skip)]
    pub second_run: Option<SecondRun>,
}

#[derive(Deserialize)]
pub struct LoadFailure {
    pub namespace: String,
    pub place: Option<Place>,
    pub message: String,
}

#[derive(Deserialize)]
pub struct TestEnd {
    counts: Counts,
    lines: Vec<String>,
    millis: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct NamespaceEnd {
    pub namespace: String,
    pub has_run: bool,
    pub ran: Vec<String>,
    /// A fixture did not call these.
    pub skipped: Vec<String>,
    /// The project's selectors left these out.
    pub excluded: Vec<String>,
    /// These were asked for, and are no tests.
    pub missing: Vec<String>,
    /// These are the project's functions that ran after its last test, or in its `test-ns-hook`.
    pub called: Vec<String>,
}

/// Why a run did not come to its end.
pub enum Stop {
    Cancelled,
    TimedOut,
    Exited {
        code: i32,
        place: Option<Place>,
        log: String,
    },
    /// The evaluation in a working REPL failed.
    Broken(std::sync::Arc<crate::repl::Evaluation>),
}

#[derive(Default)]
pub struct Report {
    pub counts: Counts,
    pub failures: Vec<Failure>,
    pub load_failures: Vec<LoadFailure>,
    pub namespaces: Vec<NamespaceEnd>,
    pub uncounted: Option<String>,
    pub asserted_at_load: Option<String>,
    pub is_pending: bool,
    /// The verdict rests on earlier runs, in a JVM that could not tell all that they used and changed.
    pub lacks_hooks: bool,
    /// This is the test that runs, or the namespace that loads. Once the run is stopped, it stays as it was.
    pub current: Option<String>,
    pub stop: Option<Stop>,
    /// The stopped code may still be running in a working REPL.
    pub may_linger: bool,
    /// A traced run has one for each module.
    pub recordings: Vec<Recording>,
    pub(super) timings: Timings,
    pub(super) is_loaded: bool,
    pub(super) called_at_load: Vec<String>,
    pub(super) expanded: Vec<FormEnd>,
    pub(super) opened: Vec<Opened>,
    pub(super) calls: Vec<Calls>,
    pub(super) leftovers: Vec<Leftover>,
    pub(super) unhonoured: Vec<String>,
}

impl Report {
    pub(super) fn add(&mut self, event: Event) {
        let is_running = self.stop.is_none();
        match event {
            Event::Loading(name) | Event::Began(name) if is_running => self.current = Some(name),
            Event::LoadFailed(failure) => {
                self.load_failures.push(LoadFailure { message: without_colour(&failure.message), ..failure })
            }
            Event::Loaded(called) => {
                (self.is_loaded, self.called_at_load) = (true, called);
                self.current.take_if(|_| is_running);
            }
            Event::Failed(failure) => self
                .failures
                .push(Failure { lines: failure.lines.iter().map(|it| without_colour(it)).collect(), ..*failure }),
            Event::Ended(TestEnd { counts, lines, millis }) => {
                self.timings.note(self.current.as_deref(), millis);
                self.counts.add(counts);
                self.current.take_if(|_| is_running);
                if let Some(last) = self.failures.last_mut() {
                    last.last_lines.extend(lines.iter().map(|line| without_colour(line)));
                }
            }
            Event::NamespaceEnded(end) => {
                self.timings.end_namespace(&end.namespace);
                self.namespaces.push(end);
            }
            Event::Traced(recording) => self.recordings.push(*recording),
            Event::Called(calls) => self.calls.push(calls),
            Event::Left(leftover) => self.leftovers.push(leftover),
            Event::Unhonoured(setting) => self.unhonoured.push(setting),
            Event::Uncounted(printed) => self.uncounted = Some(without_colour(&printed)),
            Event::AssertedAtLoad(printed) => self.asserted_at_load = printed.as_deref().map(without_colour),
            Event::Expanded(forms) => self.expanded = forms,
            Event::Opened(paths) => self.opened.extend(paths),
            Event::Pending => self.is_pending = true,
            _ => {}
        }
    }

    /// The hashes of the forms whose compiling was seen to have an effect.
    pub(super) fn acting_forms(&self, program: &Program) -> FxHashSet<u64> {
        let forms = self.expanded.iter().flat_map(|end| {
            let files = program.files.iter().filter(|file| file.namespace() == end.namespace);
            files.flat_map(|file| &file.forms).filter(|form| form.lines.contains(&end.line))
        });
        forms.map(|form| form.hash).collect()
    }

    pub(super) fn progress(&self) -> String {
        match &self.current {
            Some(namespace) if !self.is_loaded => format!("Loading {namespace}"),
            Some(test) => format!("{} Running {test}", self.counts),
            None => self.counts.to_string(),
        }
    }

    /// Adds the report of another module.
    pub(super) fn merge(&mut self, other: Self) {
        self.counts.add(other.counts);
        self.failures.extend(other.failures);
        self.load_failures.extend(other.load_failures);
        self.namespaces.extend(other.namespaces);
        self.recordings.extend(other.recordings);
        self.uncounted = self.uncounted.take().or(other.uncounted);
        self.asserted_at_load = self.asserted_at_load.take().or(other.asserted_at_load);
        self.is_pending |= other.is_pending;
        self.lacks_hooks |= other.lacks_hooks;
        (self.current, self.stop, self.may_linger) = (other.current, other.stop, other.may_linger);
    }

    pub(super) fn places(&mut self) -> impl Iterator<Item = &mut Place> {
        let of_exit = if let Some(Stop::Exited { place, .. }) = &mut self.stop { place.as_mut() } else { None };
        self.failures.iter_mut().flat_map(|failure| failure.place.iter_mut().chain(&mut failure.stack)).chain(of_exit)
    }
}

impl Failure {
    /// Whether both are one exception from one line.
    pub fn has_same_cause(&self, other: &Self) -> bool {
        let origin = |failure: &Self| failure.stack.first().or(failure.place.as_ref()).map(ToString::to_string);
        self.cause.is_some() && self.cause == other.cause && origin(self) == origin(other)
    }

    /// Gives `shop.cart-test/totals`, or the namespace alone.
    pub fn name(&self) -> String {
        self.test.as_ref().map_or(self.namespace.clone(), |test| format!("{}/{test}", self.namespace))
    }
}

impl Counts {
    fn add(&mut self, more: Self) {
        self.test += more.test;
        self.pass += more.pass;
        self.fail += more.fail;
        self.error += more.error;
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let assertions = self.pass + self.fail + self.error;
        let counts = [(self.test, "test"), (assertions, "assertion"), (self.fail, "failure"), (self.error, "error")];
        write!(out, "{}.", counts.map(|(number, noun)| text::count(number, noun)).join(", "))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.path, self.line)
    }
}
