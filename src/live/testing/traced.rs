//! Runs of tests with tracing: one that was asked for, or a second run of quick tests that failed, to explain them.
//!
//! No such run gives or changes a verdict.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::files::Files;
use super::opened::modified_millis;
use super::plan::Plan;
use super::report::{Chosen, Failure, Order, Report};
use crate::fs::shown_path;
use crate::live::trace::{Options, TracedFailure};
use crate::project::Workspace;
use crate::project::index::Source;

const DEFAULT_LIMIT_MILLIS: u64 = 1000;
/// The reply waits this many times the limit for a second run, which may have to load the tracer first.
const WAIT_FACTOR: u32 = 2;
/// A second run that takes this many times its limit is taken to hang, and is stopped.
const HANG_FACTOR: u32 = 5;
/// A reply has no room to explain more.
const MAX_RERUN_TESTS: usize = 3;
/// Copies are compiled from the files as they are now. No patch has this number, so their lines are not moved.
const COPY_PATCH: usize = 1_000_000;
/// Two lines may be cut at different places, so only their starts are compared.
const COMPARED_CHARS: usize = 200;

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Tracing {
    options: Options,
    /// A working REPL goes by its own record of what it has loaded instead.
    files: Vec<TracedFile>,
    /// After this long the rest runs untraced.
    limit_millis: Option<u64>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
struct TracedFile {
    namespace: String,
    path: String,
    location: PathBuf,
    copy_name: String,
    /// The file has the text that the tests ran as long as its time of change is this, in milliseconds.
    modified: u64,
}

impl Tracing {
    pub(super) fn new(options: Options, files: &Files, workspace: &Workspace) -> Self {
        let traced = |source: &Source| {
            let namespace = source.namespace().filter(|it| files.home(it).is_some_and(|it| it.path == source.path))?;
            let is_unchanged = |_: &u64| source.is_as_on_disk() || source.text().is_some();
            Some(TracedFile {
                modified: modified_millis(&source.path).filter(is_unchanged).unwrap_or_default(),
                namespace: namespace.into(),
                path: shown_path(&source.path, workspace.root()),
                location: source.path.to_str()?.into(),
                copy_name: format!("{COPY_PATCH}#{}", source.path.file_name()?.to_str()?),
            })
        };
        Self {
            options,
            files: files.sources.values().filter_map(|source| traced(source)).collect(),
            limit_millis: None,
        }
    }
}

/// What came of running a failed test again.
pub enum SecondRun {
    /// It did not run again, or its tracing or the run itself did not end in time.
    TooSlow,
    /// The recording was full before the failure.
    TooLarge,
    /// The run broke off, or saw nothing of the test.
    Untraced,
    Passed,
    FailedOtherwise,
    /// The same assertion failed. Its values may have been others, such as a new id or time.
    Explained {
        trace: TracedFailure,
        has_same_values: bool,
    },
}

/// How long each test took, and each namespace's fixtures, in milliseconds.
#[derive(Default)]
pub struct Timings {
    by_name: FxHashMap<String, u64>,
    /// The two longest times between this namespace's tests stand for the start and the end of its fixtures.
    longest_gaps: [u64; 2],
}

impl Timings {
    pub(super) fn note(&mut self, test: Option<&str>, millis: u64) {
        if let Some(test) = test {
            *self.by_name.entry(test.into()).or_default() += millis;
        } else {
            self.longest_gaps[0] = self.longest_gaps[0].max(millis);
            self.longest_gaps.sort_unstable();
        }
    }

    pub(super) fn end_namespace(&mut self, namespace: &str) {
        self.by_name.insert(namespace.into(), std::mem::take(&mut self.longest_gaps).iter().sum());
    }

    fn alone(&self, failure: &Failure) -> Option<u64> {
        Some(self.by_name.get(&failure.name())? + self.by_name.get(&failure.namespace)?)
    }
}

pub struct Rerun {
    pub order: Order,
    pub timeout: Duration,
    wait: Duration,
    /// These are the failures to explain, by their index in the first run's report.
    failures: Vec<usize>,
}

impl Rerun {
    /// Gives `None` if no test is to run again. Those that are too slow for that are marked so.
    pub(super) fn choose(plan: &Plan, report: &mut Report, workspace: &Workspace) -> Option<Self> {
        let limit = workspace.config.testing.trace_ms.unwrap_or(DEFAULT_LIMIT_MILLIS);
        // A hook is no test, so nothing allows us to run it again.
        if limit == 0 || plan.has_hooks || plan.order.trace.is_some() || report.stop.is_some() {
            return None;
        }
        // The other half is for the tracing itself.
        let (mut millis_left, mut failures) = (limit / 2, Vec::new());
        for index in worth_explaining(&report.failures) {
            match report.timings.alone(&report.failures[index]).and_then(|it| millis_left.checked_sub(it)) {
                Some(left) => {
                    millis_left = left;
                    failures.push(index);
                }
                None => report.failures[index].second_run = Some(SecondRun::TooSlow),
            }
        }
        let narrowed = |chosen: &Chosen| {
            let own =
                failures.iter().map(|index| &report.failures[*index]).filter(|it| it.namespace == chosen.namespace);
            let tests: BTreeSet<String> = own.filter_map(|failure| failure.test.clone()).collect();
            (!tests.is_empty()).then(|| Chosen { only: Some(tests), is_named: true, ..chosen.clone() })
        };
        let chosen: Vec<Chosen> = plan.order.chosen.iter().filter_map(narrowed).collect();
        (!chosen.is_empty()).then(|| {
            let trace =
                Tracing { limit_millis: Some(limit), ..Tracing::new(Options::default(), &plan.files, workspace) };
            let order = Order { chosen, trace: Some(trace), ..plan.order.clone() };
            let limit = Duration::from_millis(limit);
            Self { order, timeout: limit * HANG_FACTOR, wait: limit * WAIT_FACTOR, failures }
        })
    }

    /// Tells each failure of the first run how its test went in the second, which must go on by itself if it is late.
    pub(super) async fn explain(&self, first: &mut Report, second: impl Future<Output = Option<Report>>) {
        let second = tokio::time::timeout(self.wait, second).await;
        for index in &self.failures {
            let failure = &mut first.failures[*index];
            failure.second_run = Some(match &second {
                Ok(Some(second)) => compare(failure, second),
                Ok(None) => SecondRun::Untraced,
                Err(_) => SecondRun::TooSlow,
            });
        }
    }
}

fn compare(failure: &Failure, second: &Report) -> SecondRun {
    let name = failure.name();
    let mut ends = second.namespaces.iter().filter(|end| end.namespace == failure.namespace);
    if !ends.any(|end| failure.test.as_ref().is_some_and(|test| end.ran.contains(test))) {
        return SecondRun::Untraced;
    }
    let Some(again) = main_failure(&second.failures, &name).map(|index| &second.failures[index]) else {
        return SecondRun::Passed;
    };
    if !is_same_assertion(failure, again) {
        return SecondRun::FailedOtherwise;
    }
    let mut traces = second.recordings.iter().flat_map(|recording| &recording.failures);
    match traces.find(|it| it.test == name && it.is_error == failure.is_error) {
        Some(trace) => SecondRun::Explained {
            trace: trace.clone(),
            has_same_values: steady_line(failure, "actual: ") == steady_line(again, "actual: "),
        },
        None if second.recordings.iter().any(|recording| recording.is_late) => SecondRun::TooSlow,
        None if second.recordings.iter().any(|recording| recording.is_cut) => SecondRun::TooLarge,
        None => SecondRun::Untraced,
    }
}

/// A test's first error, or else its first failure. The tracer explains the same one.
fn main_failure(failures: &[Failure], test: &str) -> Option<usize> {
    let own = || (0..failures.len()).filter(|index| failures[*index].name() == test);
    own().find(|index| failures[*index].is_error).or_else(|| own().next())
}

fn worth_explaining(failures: &[Failure]) -> Vec<usize> {
    let mut tests = BTreeSet::new();
    let names = failures.iter().filter(|it| it.test.is_some()).map(Failure::name).filter(|it| tests.insert(it.clone()));
    let is_worth = |index: &usize| {
        let failure = &failures[*index];
        // test.check has shrunk its case already, and would try others.
        let is_property = failure.lines.iter().chain(&failure.last_lines).any(|line| line.starts_with("seed: "));
        let is_repeat = failures[..*index].iter().any(|earlier| earlier.has_same_cause(failure));
        (failure.cause.is_some() || steady_line(failure, "expected: ").is_some()) && !is_property && !is_repeat
    };
    // Each test costs a pass over the failures, and those further down are not shown.
    names
        .take(4 * MAX_RERUN_TESTS)
        .filter_map(|it| main_failure(failures, &it))
        .filter(is_worth)
        .take(MAX_RERUN_TESTS)
        .collect()
}

/// An exception's message may name a local of the traced copy, so only its class counts.
fn is_same_assertion(one: &Failure, other: &Failure) -> bool {
    let class = |it: &Failure| it.cause.as_ref().and_then(|cause| cause.split([':', ' ']).next().map(String::from));
    class(one) == class(other) && steady_line(one, "expected: ") == steady_line(other, "expected: ")
}

/// The line that starts so, less the numbers that the compiler and the JVM make up.
fn steady_line(failure: &Failure, start: &str) -> Option<String> {
    static MADE_UP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"#object\[[^\]]*\]?|__\d+").expect("it is valid"));
    let line = failure.lines.iter().find(|line| line.starts_with(start))?;
    Some(MADE_UP.replace_all(line, "").chars().take(COMPARED_CHARS).collect())
}
