//! What to do next about the typed errors of the lower layers, which know no tool.

use std::sync::Arc;

use crate::base::text;
use crate::project::View;
use crate::project::check::is_checked;
use crate::project::index::{MAX_SOURCE_BYTES, Source};
use crate::repl::{NotSent, Purpose, Unavailable, process_log};

pub const OUT_OF_MEMORY: &str = "The JVM ran out of memory. Let go of large values in vars and in `*1`, `*2` and `*3`, or \
    have `clojure_repl` restart the REPL. `-Xmx` among the project's `:jvm-opts` gives it more.";

/// The error's causes, and then the next step, if it is of a kind that has one.
pub fn explain(error: &anyhow::Error) -> String {
    let advice = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(unavailable), _) => about(unavailable),
        (_, Some(NotSent { busy: Some(Purpose::User), .. })) => " Wait for it, or use `background`.".into(),
        (_, Some(NotSent { busy: Some(_), .. })) => " Wait for it, then call again.".into(),
        (_, Some(NotSent { busy: None, .. })) => " If that lasts, `clojure_repl` can restart a managed one.".into(),
        _ => String::new(),
    };
    format!("{error:#}{advice}")
}

pub fn about(unavailable: &Unavailable) -> String {
    let (advice, log) = match unavailable {
        Unavailable::NoConnection { .. } => return String::new(),
        Unavailable::Starting { log, .. } => ("Call again.", log),
        Unavailable::Unreachable { log, .. } if process_log::tells_of_full_heap(log) => (OUT_OF_MEMORY, log),
        Unavailable::NeverReady { log, .. } => ("Mend the cause, then call `clojure_repl` with action `start`.", log),
        Unavailable::Unreachable { log, .. } => ("`clojure_repl` can stop or restart it.", log),
        Unavailable::Ended { log, .. } => ("`clojure_repl` with action `start` starts another.", log),
    };
    format!(" {advice}{}", last_output(log))
}

/// The end of a process's log, as the end of a message.
pub fn last_output(log: &str) -> String {
    if log.is_empty() { String::new() } else { format!("\nIts last output:\n{log}") }
}

pub fn index_cut_note() -> String {
    let limit = crate::project::index::MAX_ENTRIES;
    format!("Only the first {limit} files and folders were searched. Ignore the others, or open a smaller project.")
}

/// Names those of the sources that nothing is known of. `what` says what was therefore not done.
pub fn unread_note<'s>(what: &str, view: &View, sources: impl Iterator<Item = &'s Arc<Source>>) -> Option<String> {
    let unread = sources.filter(|source| source.is_unread && is_checked(&source.path));
    let paths: Vec<String> = unread.map(|source| view.shown(&source.path)).collect();
    let limit = MAX_SOURCE_BYTES >> 20;
    (!paths.is_empty()).then(|| format!("Not {what}, as over {limit} MiB or unreadable: {}.", text::list(&paths, 3)))
}
