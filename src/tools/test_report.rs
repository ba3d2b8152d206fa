//! The words for a test run. The first line has the verdict, and all that the verdict does not cover.

use std::collections::BTreeSet;

use super::{Reply, advice, cljs_report, clojure_reload, trace_report, transcript};
use crate::analysis::split_symbol;
use crate::base::text;
use crate::live::reload::Action;
use crate::live::testing::report::{Failure, LoadFailure, NamespaceEnd, Report, Stop};
use crate::live::testing::{Interpreter, Omission, Outcome, Request, Target, Venue};
use crate::project::Workspace;

const MAX_NAMED: usize = 20;
const MAX_OMITTED_NAMED: usize = 5;
const MAX_GROUPED: usize = 2000;
const MAX_SHOWN: usize = 6;
const MAX_SHOWN_PER_TEST: usize = 2;
const UNOBSERVED: &str =
    "This JVM cannot follow Java's static state, libraries' macros or files with computed paths; `all` covers them.";

pub struct Asked<'a> {
    pub request: &'a Request,
    pub target: &'a str,
    pub fallback_cause: Option<String>,
    pub is_outdated: bool,
}

/// This blocks.
pub fn reply(outcome: &Outcome, asked: &Asked<'_>, workspace: &Workspace) -> Reply {
    let report = &outcome.report;
    for venue in &outcome.venues {
        if let Venue::Repl { name, reloaded, .. } = venue
            && let Some(failure) = clojure_reload::failure(reloaded)
        {
            return Reply::error(format!("No test ran in REPL {name}. {failure}"));
        }
    }
    // One module may lack the file or the function that another has.
    let refusals = report.recordings.iter().map(|recording| recording.refusal.as_ref()).collect::<Option<Vec<_>>>();
    if let Some([refusal, ..]) = refusals.as_deref().filter(|_| report.load_failures.is_empty()) {
        return Reply::error(format!("No test ran. {refusal}"));
    }
    let unmatched: Vec<String> = outcome.unmatched.iter().map(|name| unmatched(name, workspace)).collect();
    let (verdict, is_error) = match verdict(outcome, asked) {
        _ if !outcome.has_chosen && !unmatched.is_empty() => (String::new(), true),
        (verdict, is_error) => (verdict, is_error || !unmatched.is_empty()),
    };
    let sentences =
        [verdict].into_iter().chain(unmatched).chain(venue_notes(outcome, asked)).chain(gaps(outcome, asked));
    let mut blocks = vec![sentences.filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join(" ")];
    blocks.extend(load_failures(&report.load_failures));
    let repl = if let [Venue::Repl { name, .. }] = &outcome.venues[..] { Some(name.as_str()) } else { None };
    blocks.extend(failures(report, repl));
    if let [Venue::Js { prepared, .. }] = &outcome.venues[..] {
        blocks.extend(cljs_report::test_warnings(prepared));
    }
    blocks.extend(report.asserted_at_load.iter().map(|printed| format!("While loading:\n{printed}")));
    let label = if is_under_nbb(outcome) { "After the tests" } else { "On another thread" };
    blocks.extend(report.uncounted.iter().map(|printed| format!("{label}:\n{printed}")));
    if let Some(Stop::Exited { place: None, log, .. }) = &report.stop {
        blocks.extend(Some(advice::last_output(log).trim().to_owned()).filter(|log| !log.is_empty()));
    }
    if report.counts.error > 0
        && outcome.venues.iter().any(|it| matches!(it, Venue::Repl { is_off_classpath: true, .. }))
    {
        blocks.push("The tests' folder is not on the REPL's classpath, so they cannot find resources in it.".into());
    }
    if let Some(options) = &asked.request.trace {
        let recordings = report.recordings.iter().filter(|recording| recording.refusal.is_none());
        blocks.extend(recordings.map(|recording| trace_report::recording(recording, options)));
    }
    Reply { is_error, ..blocks.join("\n\n").into() }
}

fn verdict(outcome: &Outcome, asked: &Asked<'_>) -> (String, bool) {
    let (report, counts, wanted) = (&outcome.report, outcome.report.counts, &asked.request.targets.wanted);
    let is_repeat = wanted.iter().all(|target| matches!(target, Target::Changed | Target::Failed));
    let is_clean = report.stop.is_none() && report.load_failures.is_empty() && counts.fail + counts.error == 0;
    let some = |names: fn(&NamespaceEnd) -> &Vec<String>| report.namespaces.iter().any(|end| !names(end).is_empty());
    let (verdict, is_error) = match &report.stop {
        Some(stop) => (format!("{} So far:", stop_cause(stop, report, asked)), true),
        None if !is_clean => ("FAILED:".into(), true),
        None if !outcome.has_suite && !outcome.has_chosen => {
            return ("No tests were found in the project's test paths.".into(), true);
        }
        None if !outcome.has_chosen && wanted.contains(&Target::Changed) => {
            return (
                "No test depends on a change since the last run, and none is failing. `all` runs them all.".into(),
                false,
            );
        }
        None if !outcome.has_chosen && is_repeat => {
            return ("No test has failed, or all that did have passed since.".into(), false);
        }
        None if counts.test == 0 && (some(|end| &end.skipped) || (some(|end| &end.excluded) && !is_repeat)) => {
            ("No test ran:".into(), true)
        }
        None if counts.test == 0 && !is_repeat => {
            return (format!("No test ran: `{}` names none.", text::shorten(asked.target, 200)), true);
        }
        None if counts.test == 0 => ("No test was left to run:".into(), false),
        None if counts.pass == 0 => ("Nothing was asserted:".into(), false),
        None => ("Passed:".into(), false),
    };
    let namespaces = text::count(report.namespaces.iter().filter(|end| end.has_run).count(), "namespace");
    let missing = qualified(report, |end| &end.missing).into_iter().filter(|_| !is_repeat).collect::<Vec<_>>();
    let missing = sentence("No such test", &missing, MAX_NAMED).map_or(String::new(), |it| format!(" {it}"));
    (
        format!("{verdict} {counts} {namespaces} in {:.2} s.{missing}", outcome.took.as_secs_f64()),
        is_error || !missing.is_empty(),
    )
}

fn stop_cause(stop: &Stop, report: &Report, asked: &Asked<'_>) -> String {
    let during = report.current.as_ref().map_or(String::new(), |name| format!(" in {name}"));
    let fate = if report.may_linger { " That code may still be running; restarting the REPL ends it." } else { "" };
    match stop {
        Stop::Cancelled => format!("The run was stopped{during}.{fate}"),
        Stop::TimedOut => format!("The run timed out after {}ms{during}.{fate}", asked.request.timeout.as_millis()),
        Stop::Exited { code, place: Some(place), .. } => {
            format!("FAILED: System/exit was called with {code} at {place}{during}.")
        }
        Stop::Exited { code, .. } => format!("FAILED: the process exited with code {code}{during}."),
        Stop::Broken(evaluation) => transcript::summary(evaluation),
    }
}

fn unmatched(name: &str, workspace: &Workspace) -> String {
    let (index, namespace) = (workspace.project.index(), split_symbol(name).0.unwrap_or(name));
    let shown = text::shorten(name, 200);
    if index.of_namespace(namespace).next().is_some() || workspace.path(name).is_ok_and(|path| path.exists()) {
        return format!("{shown} has no tests for this runtime, and no test depends on it.");
    }
    format!("The project has no namespace, test or path {shown}.{}", text::did_you_mean(namespace, index.namespaces()))
}

fn venue_notes(outcome: &Outcome, asked: &Asked<'_>) -> Vec<String> {
    let note = |venue: &Venue| match venue {
        Venue::New => vec!["New JVM.".into()],
        Venue::Interpreter(interpreter) => vec![format!("New {} process.", interpreter.name())],
        Venue::Js { build, prepared } => cljs_report::test_notes(build, prepared, &outcome.report),
        Venue::Warm { forms: 0 } => vec!["Warm JVM.".into()],
        Venue::Warm { forms } => vec![format!("Warm JVM, {} compiled.", text::count(*forms, "form"))],
        Venue::Repl { name, reloaded, redefined, .. } => {
            let why = asked
                .fallback_cause
                .as_ref()
                .map_or(String::new(), |it| format!(", since the project cannot be launched here: {it}"));
            let count = reloaded.account.subjects(Action::Reloaded).len();
            let advice = |it| format!("{it} Save that code, or name its namespace to `clojure_reload`.");
            let notes = [
                Some(format!("Ran in REPL {name}, not in a new JVM{why}.")),
                (count > 0).then(|| format!("Reloaded {}.", text::count(count, "namespace"))),
                sentence("Redefined at the REPL, so not tested as on disk", redefined, MAX_NAMED).map(advice),
            ];
            notes.into_iter().flatten().chain(clojure_reload::warnings(reloaded)).collect()
        }
    };
    match &outcome.venues[..] {
        [only] => note(only),
        [] => Vec::new(),
        several => vec![format!("{} modules, each in its own JVM.", several.len())],
    }
}

fn is_under_nbb(outcome: &Outcome) -> bool {
    matches!(outcome.venues[..], [Venue::Interpreter(Interpreter::Nbb)])
}

/// What the verdict does not cover.
fn gaps(outcome: &Outcome, asked: &Asked<'_>) -> Vec<String> {
    let report = &outcome.report;
    let unloaded: Vec<&str> = report.load_failures.iter().map(|failure| failure.namespace.as_str()).collect();
    let omitted = outcome.omissions.iter().map(|(omission, paths)| {
        let why = match omission {
            Omission::NotChosen => "the project's test command leaves them out".into(),
            Omission::Unreachable => "their `ns` is missing or is another file's".into(),
            Omission::Framework(name) => format!("they use {name}"),
            Omission::ClojureScript => "they are ClojureScript, which the target `cljs` runs".into(),
        };
        sentence(&format!("Not run, since {why}"), paths, MAX_OMITTED_NAMED)
    });
    let excluded = qualified(report, |end| &end.excluded);
    let is_default_choice = !asked.request.targets.wanted.iter().any(|target| matches!(target, Target::Selector(_)));
    let uncounted = |when: &str| format!("An assertion failed {when}, which clojure.test does not count.");
    let elsewhere = if is_under_nbb(outcome) { "after the tests had ended" } else { "on another thread" };
    let notes = [
        asked.request.trace.as_ref().map(|_| "It ran traced, so this is no verdict.".into()),
        asked.is_outdated.then(|| "Files have changed since this run began, so call again.".into()),
        sentence("Did not load", &unloaded, MAX_OMITTED_NAMED),
        sentence("Not finished", &outcome.unfinished, MAX_OMITTED_NAMED),
        report.asserted_at_load.as_ref().map(|_| uncounted("while a namespace loaded")),
        report.uncounted.as_ref().map(|_| uncounted(elsewhere)),
        report
            .is_pending
            .then(|| "The tests left a timer or a server running, and it was not awaited to its end.".into()),
        report.lacks_hooks.then(|| UNOBSERVED.into()),
        sentence("Not run, since a fixture did not call them", &qualified(report, |end| &end.skipped), MAX_NAMED),
        sentence("Left out by selectors", &excluded, MAX_OMITTED_NAMED).filter(|_| is_default_choice),
        sentence("Not honoured", &outcome.unhonoured, MAX_OMITTED_NAMED),
    ];
    notes.into_iter().chain(omitted).flatten().collect()
}

fn qualified(report: &Report, names: fn(&NamespaceEnd) -> &Vec<String>) -> Vec<String> {
    report.namespaces.iter().flat_map(|end| names(end).iter().map(|name| format!("{}/{name}", end.namespace))).collect()
}

fn sentence(label: &str, names: &[impl AsRef<str>], limit: usize) -> Option<String> {
    (!names.is_empty()).then(|| format!("{label}: {}.", text::list(names, limit)))
}

/// Keeps the order in which each group's first item came.
fn grouped<T>(items: &[T], belong_together: impl Fn(&T, &T) -> bool) -> Vec<Vec<&T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| belong_together(group[0], item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

fn load_failures(all: &[LoadFailure]) -> Vec<String> {
    let is_same = |one: &LoadFailure, other: &LoadFailure| {
        one.message == other.message && (one.place == other.place || one.message.contains("Could not locate"))
    };
    let block = |group: &Vec<&LoadFailure>| {
        let names: Vec<&str> = group.iter().map(|failure| failure.namespace.as_str()).collect();
        let place = group[0].place.as_ref().map_or(String::new(), |place| format!(" at {place}"));
        format!("Loading {} failed{place}\n{}", text::list(&names, MAX_OMITTED_NAMED), group[0].message)
    };
    grouped(all, is_same).iter().take(MAX_SHOWN).map(block).collect()
}

fn failures(report: &Report, repl: Option<&str>) -> Vec<String> {
    let mut room = trace_report::EXPLANATION_TOKENS;
    let described = report.failures.len().min(MAX_GROUPED);
    let (mut blocks, mut shown, mut tests) = (Vec::new(), 0, Vec::new());
    for group in grouped(&report.failures[..described], Failure::has_same_cause) {
        let (first, name) = (group[0], group[0].name());
        let has_enough = tests.iter().filter(|test| **test == name).count() >= MAX_SHOWN_PER_TEST;
        if blocks.len() == MAX_SHOWN || (has_enough && first.second_run.is_none()) {
            continue;
        }
        let place = first.place.as_ref().map_or(String::new(), |place| format!(" ({place})"));
        let mut lines = vec![format!("{} {name}{place}", if first.is_error { "ERROR" } else { "FAIL" })];
        lines.extend(first.lines.iter().cloned().chain(first.stack.iter().map(|place| format!("at {place}"))));
        lines.extend(first.second_run.iter().flat_map(|run| trace_report::second_run(run, &name, repl, &mut room)));
        lines.extend(group.iter().filter(|it| it.name() == name).flat_map(|it| it.last_lines.iter().cloned()));
        if group.len() > 1 {
            let names = Vec::from_iter(group.iter().map(|failure| failure.name()).collect::<BTreeSet<_>>());
            lines.push(format!("{} times in all, in {}", group.len(), text::list(&names, MAX_NAMED)));
        }
        blocks.push(lines.join("\n  "));
        shown += group.len();
        tests.push(name);
    }
    let faults = report.counts.fail + report.counts.error;
    if faults > shown {
        let names = Vec::from_iter(report.failures.iter().map(Failure::name).collect::<BTreeSet<_>>());
        blocks.push(format!(
            "{} more are not shown. The failing tests: {}.",
            faults - shown,
            text::list(&names, MAX_NAMED)
        ));
    }
    blocks
}
