//! A trace's recording, in words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use crate::base::text;
use crate::live::testing::SecondRun;
use crate::live::trace::{
    At, CallOutcome, Explanation, Expression, Options, Probe, Recording, TracedCall, TracedFailure,
};
use crate::repl::profile::Profile;

const MAX_NAMED: usize = 8;
const MAX_PROFILE_ROWS: usize = 12;
/// Shares of fewer samples than this would be noise.
const MIN_SAMPLES: usize = 10;
/// All the explanations in one reply about tests have this much room.
pub const EXPLANATION_TOKENS: usize = 600;
/// A call and its result are cut to the first of these widths that fits.
const VALUE_WIDTHS: [usize; 4] = [400, 120, 70, 40];

pub fn recording(recording: &Recording, options: &Options) -> String {
    let mut lines =
        Vec::from_iter(recording.failures.first().map(|first| format!("Under the failure of {}:", first.test)));
    if let Some(thrown) = recording.thrown.as_ref().or(recording.failures.first().map(|first| &first.explanation)) {
        lines.extend(thrown.expression.as_ref().map(expression));
    }
    if options.lists_calls {
        lines.extend(calls(recording));
    } else if let Some(Explanation { calls, .. }) = &recording.thrown {
        lines.extend(calls.iter().map(row));
    }
    if let Some((probe, at)) = recording.probe.as_ref().zip(options.at.as_ref()) {
        lines.extend(passes(probe, at));
    }
    lines.extend(recording.profile.iter().flat_map(profile));
    if recording.is_cut {
        lines.push(";; Recording stopped at its limit, and the rest ran untraced. Try a smaller input.".into());
    }
    if recording.had_company {
        lines.push(";; Another evaluation ran meanwhile, so calls that untraced code made may be missing.".into());
    }
    if !recording.too_deep.is_empty() {
        let names = text::list(&recording.too_deep, MAX_NAMED);
        lines.push(format!(";; Calls nested too deep to follow under {names}, so later ones may be missing."));
    }
    if !recording.stale.is_empty() {
        let names = text::list(&recording.stale, MAX_NAMED);
        lines.push(format!(
            ";; Not loaded as on disk, so seen only from outside: {names}. `clojure_reload` loads them."
        ));
    }
    lines.join("\n")
}

/// The lines that go under a test's failure. An explanation takes its tokens from `room`.
pub fn second_run(run: &SecondRun, test: &str, repl: Option<&str>, room: &mut usize) -> Vec<String> {
    let unexplained = |why: &str| {
        let repl = repl.map_or(String::new(), |repl| format!(", \"repl\": {}", json!(repl)));
        format!("{why}: call clojure_trace {{\"test\": {}{repl}}}", json!(test))
    };
    let flaky = |outcome: &str| {
        vec![format!("flaky: run again alone and traced, it {outcome}. It may depend on chance, time or other tests.")]
    };
    match run {
        SecondRun::TooSlow => vec![unexplained("not traced within :test-trace-ms")],
        SecondRun::TooLarge => vec!["not traced, since it makes too many calls. Try a smaller input.".into()],
        SecondRun::Untraced => vec![unexplained("its second run gave no trace")],
        SecondRun::Passed => flaky("passed"),
        SecondRun::FailedOtherwise => flaky("failed in another way"),
        SecondRun::Explained { trace, has_same_values } => {
            let with_calls = VALUE_WIDTHS.into_iter().map(|width| explanation(trace, *has_same_values, width));
            let no_room = unexplained("no room for its calls");
            let without_calls = trace.explanation.expression.iter().map(expression).chain([no_room.clone()]).collect();
            let fitting = with_calls.chain([without_calls]).find(|lines| tokens(lines) <= *room);
            let fitting = fitting.unwrap_or(vec![no_room]);
            *room = room.saturating_sub(tokens(&fitting));
            fitting
        }
    }
}

fn explanation(
    TracedFailure { explanation, call_count, .. }: &TracedFailure,
    has_same_values: bool,
    width: usize,
) -> Vec<String> {
    let Explanation { expression: thrown, calls } = explanation;
    let which = match calls.len() {
        _ if thrown.is_some() => "the calls that led there".into(),
        shown if shown < *call_count => format!("the likeliest {shown} of {call_count} calls"),
        shown => text::count(shown, "call"),
    };
    let run = if has_same_values { "" } else { ", from a second run with other values" };
    let cut = |call: &TracedCall| {
        let outcome = match &call.outcome {
            CallOutcome::Returned(value) => CallOutcome::Returned(text::shorten(value, width)),
            other => other.clone(),
        };
        format!("  {}", row(&TracedCall { call: text::shorten(&call.call, width), outcome, ..call.clone() }))
    };
    let heading = (!calls.is_empty()).then(|| format!("{which}{run}:"));
    thrown.iter().map(expression).chain(heading).chain(calls.iter().map(cut)).collect()
}

/// Errs on the high side: each sign is a token, as is a short run of letters, of digits, or of indentation.
fn tokens(lines: &[String]) -> usize {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" ?[A-Za-z]{1,5}|[0-9]{1,3}| ?[^ 0-9]| +").expect("it is valid"));
    lines.iter().map(|line| 2 + TOKEN.find_iter(line).count()).sum()
}

fn expression(Expression { source, place, applied }: &Expression) -> String {
    let applied = applied.as_ref().filter(|applied| Some(*applied) != source.as_ref());
    let applied = applied.map_or(String::new(), |applied| format!(", as {applied}"));
    format!("{} at {place} threw{applied}", source.as_deref().unwrap_or("The function"))
}

fn row(TracedCall { depth, call, outcome, thread }: &TracedCall) -> String {
    let outcome = match outcome {
        CallOutcome::Returned(value) => format!("=> {value}"),
        CallOutcome::Threw(class) => format!("threw {class}"),
        CallOutcome::Unfinished => "did not return".into(),
    };
    let thread = thread.as_ref().map_or(String::new(), |thread| format!(" ; on thread {thread}"));
    format!("{}{call} {outcome}{thread}", "  ".repeat(*depth))
}

fn calls(Recording { calls, call_count, most_called, .. }: &Recording) -> Vec<String> {
    let heading = match *call_count {
        0 => "No call of a traced function was seen.".into(),
        all if all == calls.len() => format!("{}:", text::count(all, "call")),
        all => {
            let most: Vec<_> = most_called.iter().map(|(name, times)| format!("{name} {times}")).collect();
            format!("{} of {all} calls (`vars` narrows them; most called: {}):", calls.len(), most.join(", "))
        }
    };
    std::iter::once(heading).chain(calls.iter().map(row)).collect()
}

fn passes(Probe { before, count, kept }: &Probe, At { path, line, .. }: &At) -> Vec<String> {
    let before = before.as_ref().map_or(String::new(), |source| format!(", before {source},"));
    if *count == 0 {
        return vec![format!(
            "{path}:{line}{before} was not reached, or only through a function value that was taken before the trace."
        )];
    }
    let pass = |pass: &crate::live::trace::Pass| {
        let values: Vec<_> = pass.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        format!("{}. {}", pass.number, if values.is_empty() { "no locals".into() } else { values.join("; ") })
    };
    let heading = format!("{path}:{line}{before} was reached {}:", text::count(*count, "time"));
    std::iter::once(heading).chain(kept.iter().map(pass)).collect()
}

#[derive(Default)]
struct Cost<'a> {
    total: usize,
    /// The samples in which this is the project's innermost function, by its line and by what that called.
    own: BTreeMap<(&'a str, Option<&'a str>), usize>,
}

fn profile(Profile { millis, stacks }: &Profile) -> Vec<String> {
    let all: usize = stacks.iter().map(|stack| stack.samples).sum();
    if all < MIN_SAMPLES {
        return vec![format!("It took {millis} ms, which is too short to profile. Repeat it with `dotimes`.")];
    }
    let mut costs = BTreeMap::<&str, Cost<'_>>::new();
    for stack in stacks {
        let own = stack.frames.iter().filter(|frame| frame.place.is_some());
        for name in own.map(|frame| frame.name.as_str()).collect::<BTreeSet<_>>() {
            costs.entry(name).or_default().total += stack.samples;
        }
        if let Some(index) = stack.frames.iter().rposition(|frame| frame.place.is_some()) {
            let (frame, callee) = (&stack.frames[index], stack.frames.get(index + 1));
            let spot = (frame.place.as_deref().unwrap_or_default(), callee.map(|callee| callee.name.as_str()));
            *costs.entry(&frame.name).or_default().own.entry(spot).or_default() += stack.samples;
        }
    }
    let mut costs = Vec::from_iter(costs);
    costs.sort_by_key(|(_, cost)| Reverse((cost.own.values().sum::<usize>(), cost.total)));
    let share = |samples: usize| (100 * samples + all / 2) / all;
    let row = |(name, cost): &(&str, Cost<'_>)| {
        let spot = cost.own.iter().max_by_key(|(_, samples)| **samples).map(|((place, callee), _)| {
            format!(", most at {place}{}", callee.map_or(String::new(), |callee| format!(" in {callee}")))
        });
        format!("{:3}% {:3}% {name}{}", share(cost.own.values().sum()), share(cost.total), spot.unwrap_or_default())
    };
    let heading =
        format!("{all} samples in {millis} ms. Each function's own share, with its libraries; then its total:");
    let rows = costs.iter().filter(|(_, cost)| share(cost.total) > 0).take(MAX_PROFILE_ROWS).map(row);
    std::iter::once(heading).chain(rows).collect()
}
