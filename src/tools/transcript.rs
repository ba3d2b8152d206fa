//! An evaluation's events, in words.

use std::borrow::Cow;

use super::advice;
use crate::base::text;
use crate::repl::{Dialect, Ending, Evaluation, Event, Mode, Notice, Transcript};

/// The most that one reply shows.
pub const REPLY_BYTES: usize = 10_000;
const REPLY_TAIL_BYTES: usize = 2_500;
const JAVASCRIPT_RUNS_ON: &str = "The code may still be running, since JavaScript cannot be interrupted, and later calls \
    wait for it. Reloading the page or restarting Node ends it.";
pub const NO_JS_RUNTIME: &str =
    "No JavaScript runtime is connected to the build. Open its page, or start its Node program.";

/// All that no reply has covered, with its middle cut if it is long. That now counts as read.
pub fn take_unread(evaluation: &Evaluation) -> String {
    let mut transcript = evaluation.transcript();
    let (whole, head_length) = whole(&transcript);
    let reply = render(evaluation.id, &transcript, &whole, transcript.read_offset);
    (transcript.read_offset, transcript.is_ending_read) = (head_length, transcript.ending.is_some());
    reply
}

/// As [`take_unread`], but from the start, and marking nothing as read.
pub fn summary(evaluation: &Evaluation) -> String {
    let transcript = evaluation.transcript();
    render(evaluation.id, &transcript, &whole(&transcript).0, 0)
}

/// All that is kept, however long.
pub fn all(evaluation: &Evaluation) -> String {
    whole(&evaluation.transcript()).0
}

/// One reply's worth from `offset`, and how to go on.
pub fn page(evaluation: &Evaluation, offset: usize) -> String {
    text::page(&whole(&evaluation.transcript()).0, offset, REPLY_BYTES)
}

/// The last value that was an image, as a reply holds it.
pub fn image(evaluation: &Evaluation) -> Option<(String, Vec<u8>)> {
    evaluation.transcript().image.clone().map(|image| (image.mime_type, image.bytes))
}

/// What the code printed, without its values.
pub fn output(evaluation: &Evaluation) -> String {
    let mut text = String::new();
    append(&mut text, evaluation.transcript().events().filter(|event| !matches!(event, Event::Value { .. })));
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}

/// What happened, when the ending is not that the code returned or threw.
pub fn headline(transcript: &Transcript) -> String {
    let fate = |has_stopped: bool| {
        if has_stopped {
            "The code has stopped, but not any future or thread that it started."
        } else if transcript.mode != Mode::Clojure {
            JAVASCRIPT_RUNS_ON
        } else {
            "The code may still be running: this REPL could not stop it. Restarting the REPL does."
        }
    };
    match &transcript.ending {
        _ if transcript.has_ended_late => "It ran on after the reply, and has now ended.".into(),
        None | Some(Ending::Succeeded | Ending::Failed) => String::new(),
        Some(Ending::TimedOut { after, has_stopped }) => {
            format!("Eval timed out after {}ms. {}", after.as_millis(), fate(*has_stopped))
        }
        Some(Ending::Interrupted { has_stopped }) => format!("Eval was interrupted. {}", fate(*has_stopped)),
        Some(Ending::ReplEnded(ended)) => format!("The evaluation was cut off. {ended}{}", advice::about(ended)),
        Some(Ending::ConnectionLost(cause)) => format!(
            "The evaluation was cut off ({cause}), and was not sent again. Check what took effect before you repeat it."
        ),
    }
}

/// As the command line prints it, where a banner follows each value.
pub fn streamed(event: &Event) -> Cow<'_, str> {
    match event {
        Event::Value { printed, is_cut, ns, dialect, .. } => {
            format!("{}*======== {ns} | {} ========*\n", value_line(printed, *is_cut), dialect.name()).into()
        }
        other => text_of(other),
    }
}

fn value_line(printed: &str, is_cut: bool) -> String {
    format!("=> {printed}{}\n", if is_cut { " ... RESULT TRUNCATED" } else { "" })
}

fn text_of(event: &Event) -> Cow<'_, str> {
    match event {
        Event::Out(text) | Event::Err(text) => text.into(),
        Event::Value { printed, is_cut, is_ns_news: false, .. } => value_line(printed, *is_cut).into(),
        Event::Value { printed, is_cut, ns, dialect, .. } => {
            let is_plain = matches!(dialect, Dialect::Clj | Dialect::Unknown);
            let runtime = if is_plain { String::new() } else { format!(" ({})", dialect.name()) };
            format!("{};; Now in namespace {ns}{runtime}.\n", value_line(printed, *is_cut)).into()
        }
        Event::SilentError(Some(exception)) => format!("{exception}\n").into(),
        Event::SilentError(None) => "The REPL reported an error, and gave no detail.\n".into(),
        Event::MissingNamespace { ns, was_requested } => {
            let advice = if *was_requested { "Require it first." } else { "The session has left it; call again." };
            format!("The namespace {ns} is not loaded, so nothing ran. {advice}\n").into()
        }
        Event::Notice(notice) => format!(";; {}\n", describe(notice)).into(),
    }
}

fn describe(notice: &Notice) -> String {
    match notice {
        Notice::OtherRepl { name, port, folder, is_last_one_gone } => {
            let port = port.map(|port| format!(" on port {port}")).unwrap_or_default();
            let folder = folder.as_ref().map(|folder| format!(", in {}", folder.display())).unwrap_or_default();
            let loss = " The REPL that you used before is no longer there, so its earlier state is gone.";
            format!("REPL {name}{port}{folder}.{}", if *is_last_one_gone { loss } else { "" })
        }
        Notice::Restarted { exit: Some(exit) } => {
            format!("This REPL {exit} and was restarted, so its earlier state is gone.")
        }
        Notice::Restarted { exit: None } => "This REPL has restarted, so its earlier state is gone.".into(),
        Notice::NoJsRuntime => format!("Nothing ran. {NO_JS_RUNTIME}"),
        Notice::ShadowGaveUp => {
            format!("shadow-cljs waits only for its `:devtools :repl-timeout`. {JAVASCRIPT_RUNS_ON}")
        }
        Notice::FormsLeft(count) => format!("{} after that did not run.", text::count(*count, "form")),
        Notice::OutOfMemory => advice::OUT_OF_MEMORY.into(),
        Notice::EarlierEvaluationRuns => "An evaluation from before the daemon restarted is still running, and its \
             outcome will be unknown. `clojure_repl` with action `interrupt` stops it."
            .into(),
    }
}

fn append<'a>(text: &mut String, events: impl IntoIterator<Item = &'a Event>) {
    for event in events {
        let starts_line = !matches!(event, Event::Out(_) | Event::Err(_));
        if starts_line && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        *text += &text_of(event);
    }
}

/// Gives the text, and the length of the part that later events cannot change.
fn whole(transcript: &Transcript) -> (String, usize) {
    let mut text = String::new();
    append(&mut text, &transcript.head);
    let head_length = text.len();
    if transcript.dropped > 0 {
        text += &format!("\n[{} bytes were not kept]\n", transcript.dropped);
    }
    append(&mut text, &transcript.tail);
    (text, head_length)
}

fn render(id: i64, transcript: &Transcript, whole: &str, from: usize) -> String {
    let rest = &whole[from..];
    let body = if rest.len() <= REPLY_BYTES {
        rest.into()
    } else {
        let (head, tail) = (text::head(rest, REPLY_BYTES - REPLY_TAIL_BYTES), text::tail(rest, REPLY_TAIL_BYTES));
        let (cut, offset) = (rest.len() - head.len() - tail.len() + transcript.dropped, from + head.len());
        let advice = format!("`repl_output` with id {id} and offset {offset} reads on");
        format!("{head} ... RESULT TRUNCATED\n[{cut} bytes cut; {advice}]\n{tail}")
    };
    // The typed form itself is no news.
    let is_telling = transcript.whereabouts.iter().any(|frame| !frame.contains("/eval"));
    let frames = transcript.whereabouts.iter().filter(|_| is_telling).map(|frame| format!("\n  at {frame}"));
    format!("{}{}\n{body}", headline(transcript), frames.collect::<String>()).trim_matches('\n').into()
}
