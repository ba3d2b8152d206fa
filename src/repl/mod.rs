//! The REPL pool: nREPL servers that we launched (managed) or found (attached), and evaluation in them.
//!
//! Each REPL has one supervisor task, and a failure in one touches no other. Nothing is launched, ended or
//! sent again unasked, and an attached REPL is never ended. The pool knows nothing of MCP.

mod banner;
pub mod discovery;
mod evaluate;
mod evaluation;
mod handle;
mod history;
mod interrupt;
pub mod keeper;
pub mod launch;
mod managed;
mod pool;
pub mod port_file;
pub mod process_log;
mod repl_session;
mod run;
mod runtime;
mod source_watch;
mod staleness;
mod supervisor;

pub use crate::session::repl_choice::Target;
pub use evaluate::{Request, USER_LANE, evaluate};
pub use evaluation::{Ending, Evaluation, REPLY_BYTES};
pub use handle::{Origin, Repl, State};
pub use interrupt::interrupt;
pub use pool::{DEFAULT_NAME, Pool, Start};
pub use runtime::{Dialect, Facts, Runtime};
