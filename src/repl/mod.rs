//! The REPL pool: nREPL servers that we launched (managed) or found (attached), and evaluation in them.
//!
//! Each REPL has one supervisor task, and a failure in one touches no other. Nothing is launched, ended or
//! sent again unasked, and an attached REPL is never ended.

mod banner;
mod cljs_mode;
mod dialect;
pub mod discovery;
mod evaluate;
mod evaluation;
mod event;
mod exchange;
mod handle;
pub mod helper;
mod history;
mod interrupt;
pub mod keeper;
mod late_output;
pub mod launch;
mod managed;
mod pool;
pub mod port_file;
pub mod process_log;
pub mod profile;
mod repl_session;
mod runtime;
mod sessions;
pub mod stack_traces;
mod staleness;
mod state;
mod supervisor;
mod tooling;
mod upkeep;

pub use cljs_mode::{CLJS_MODE, Mode};
pub use dialect::{Capabilities, Dialect};
pub use evaluate::{DEFAULT_TIMEOUT, EvalRequest, Evaluator, NotSent, User};
pub use evaluation::{Evaluation, Image, Transcript};
pub use event::{Ending, Event, Notice};
pub use handle::{Origin, Repl};
pub use interrupt::{Interrupted, interrupt};
pub use late_output::LateOutput;
pub use pool::{DEFAULT_NAME, NewRepl, Pool};
pub use runtime::{Runtime, RuntimeInfo, Tap};
pub use sessions::Purpose;
pub use staleness::Stale;
pub use state::{End, State, Unavailable};
