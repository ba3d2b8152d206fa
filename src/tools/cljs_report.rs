//! The words for a ClojureScript build: its errors and warnings, what its runtime lacks, and its tests.

use crate::base::text;
use crate::live::cljs::builds::{Build, Loads, Status, Warning};
use crate::live::testing::Prepared;
use crate::live::testing::report::Report;
use crate::session::Client;

pub const MAX_NAMED: usize = 5;
const MAX_ERROR_BYTES: usize = 1500;
const MAX_WARNINGS: usize = 8;
const MAX_WARNING_BYTES: usize = 300;

/// The kind of reply that tells of the builds.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Edit,
    Evaluation,
    Reload,
}

pub fn has_old_code(status: &Status) -> bool {
    let lacks_code = |loads: &Loads| !loads.missed.is_empty() || !loads.failures.is_empty();
    status.error.is_some() || status.is_behind || status.loads.as_ref().is_some_and(lacks_code)
}

pub fn describe(client: &Client, build: &Build, status: &Status, occasion: Occasion) -> Option<String> {
    let of_code =
        of_code(client, build, status, occasion).map(|said| format!("The ClojureScript build {build} {said}"));
    let loads = status.loads.as_ref().filter(|_| occasion == Occasion::Evaluation);
    let of_runtime = loads.into_iter().flat_map(|loads| of_runtime(client, build, loads));
    Some(of_runtime.chain(of_code).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

/// Gives what the client was last told of a subject.
fn tell(client: &Client, subject: String, now: &str) -> Option<String> {
    client.told_of_builds.lock().insert(subject, now.into())
}

fn of_runtime(client: &Client, build: &Build, loads: &Loads) -> Vec<String> {
    let known = tell(client, format!("the runtime of {build}"), &loads.runtime);
    let change = known.is_some_and(|known| known != loads.runtime).then(|| {
        "This is another runtime than last time, as after a page reload. It lacks what you defined or required there.".into()
    });
    let address = loads.address.as_ref().map_or(String::new(), |address| format!(", at {address}"));
    let choice = format!("{} runtimes are connected, and this ran in one of them{address}.", build.runtimes);
    change.into_iter().chain((build.runtimes > 1 && client.is_news(&choice)).then_some(choice)).collect()
}

/// A fault is told in full once.
fn of_code(client: &Client, build: &Build, status: &Status, occasion: Occasion) -> Option<String> {
    let warnings = text::count(status.warnings.len(), "warning");
    let (fault, reminder) = match &status.error {
        Some(error) => (
            format!("does not compile, so its runtime keeps the old code:\n{}", text::shorten(error, MAX_ERROR_BYTES)),
            "still has that error.".into(),
        ),
        None if status.warnings.is_empty() => (String::new(), String::new()),
        None => (
            format!("has {warnings}, and by default loads no new code while it has any:\n{}", rows(&status.warnings)),
            format!("still has {warnings}."),
        ),
    };
    let told = tell(client, build.to_string(), &fault).unwrap_or_default();
    if !fault.is_empty() {
        return Some(if told == fault && occasion != Occasion::Reload { reminder } else { fault });
    }
    let recovery = (!told.is_empty()).then(|| "compiles again, with no warning.".into());
    match occasion {
        Occasion::Edit => recovery,
        Occasion::Evaluation => after_evaluation(client, status).or(recovery),
        Occasion::Reload => Some(after_reload(build, status)),
    }
}

fn failed_load(loads: &Loads) -> Option<String> {
    loads.failures.first().map(|failure| {
        format!(
            "compiles, but {} threw as the runtime loaded it, so some old code remains:\n{}",
            failure.namespace, failure.message
        )
    })
}

fn after_evaluation(client: &Client, status: &Status) -> Option<String> {
    if status.is_behind {
        return Some(
            "has not taken up the latest changes, so this may have run old code. `clojure_reload` waits for it.".into(),
        );
    }
    let loads = status.loads.as_ref()?;
    let (missed, unsure) = (text::list(&loads.missed, MAX_NAMED), text::list(&loads.unsure, MAX_NAMED));
    if !loads.failures.is_empty() {
        failed_load(loads)
    } else if !loads.missed.is_empty() {
        Some(format!(
            "compiles, but as this began its runtime had the old code of {missed}. `clojure_reload` loads the new."
        ))
    } else {
        (!loads.unsure.is_empty() && client.is_news(&format!("unsure of {}", loads.runtime))).then(|| {
            format!("has compiled {unsure} again, and I cannot tell whether the runtime loaded that. `clojure_reload` makes sure.")
        })
    }
}

fn after_reload(build: &Build, status: &Status) -> String {
    match &status.loads {
        _ if status.is_behind => {
            "would compile, but its watch has not taken up the changes. Check that it watches their folder.".into()
        }
        None if build.runtimes == 0 => "is compiled, with no warning. No JavaScript runtime is connected.".into(),
        None => {
            "is compiled, with no warning. I cannot tell whether its runtime has the code, since it does not answer."
                .into()
        }
        Some(loads) if let Some(failure) = failed_load(loads) => failure,
        Some(loads) if !loads.missed.is_empty() => format!(
            "is compiled, but its watch did not load {} into the runtime. `require` them with :reload in clojurescript_eval.",
            text::list(&loads.missed, MAX_NAMED)
        ),
        Some(loads) if !loads.pinned.is_empty() => format!(
            "is compiled, with no warning. Its runtime has loaded all but what is marked not to be reloaded: {}.",
            text::list(&loads.pinned, MAX_NAMED)
        ),
        Some(_) => "is compiled, with no warning, and its runtime has loaded the code.".into(),
    }
}

fn rows(warnings: &[Warning]) -> String {
    let row = |it: &Warning| format!("{}:{} {}", it.path, it.line, text::shorten(&it.message, MAX_WARNING_BYTES));
    let rest =
        (warnings.len() > MAX_WARNINGS).then(|| format!("{} more are not shown.", warnings.len() - MAX_WARNINGS));
    warnings.iter().take(MAX_WARNINGS).map(row).chain(rest).collect::<Vec<_>>().join("\n")
}

/// Where tests ran, and what their verdict does not cover.
pub fn test_notes(build: &Build, prepared: &Prepared, report: &Report) -> Vec<String> {
    let list = |label: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{label}: {}.", text::list(names, MAX_NAMED)))
    };
    let notes = [
        Some(format!("Compiled from disk, for the runtime of the build {build}.")),
        report.stop.is_some().then(|| "JavaScript cannot be interrupted, so that test may still be running.".into()),
        (prepared.is_hidden && (report.stop.is_some() || !report.failures.is_empty())).then(|| {
            "The page is hidden, so it gets no animation frames and its timers are slow. If a test needs those, show the page."
                .into()
        }),
        list("Not run, since their folder is not among the build's source paths", &prepared.off_classpath),
        list("I cannot tell whether the runtime has these as they are on disk", &prepared.shared_files),
    ];
    notes.into_iter().flatten().collect()
}

pub fn test_warnings(prepared: &Prepared) -> Option<String> {
    (!prepared.warnings.is_empty()).then(|| format!("The compiler warns:\n{}", rows(&prepared.warnings)))
}
