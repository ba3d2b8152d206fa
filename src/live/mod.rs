//! Closing the loop between the files and a live REPL: reload, test, look up, and ClojureScript.
//!
//! What is loaded and what has been tested is kept inside the REPL, so it lasts exactly as long as the REPL does.
//! How namespaces depend on each other comes from the files, through the project's index.

mod classpath;
pub mod cljs;
mod graph;
pub mod lookup;
pub mod reload;
pub mod selection;
pub mod testing;

use std::time::Duration;

pub use classpath::classpath;

use crate::project::Workspace;
use crate::repl::Evaluator;

/// How long a REPL gets to be ready, and to answer each quick question.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// A REPL that runs our helpers, with the project that it serves.
pub struct Jvm {
    pub evaluator: Evaluator,
    pub workspace: Workspace,
}
