//! The states of a REPL, and why one cannot be used.

use std::sync::Arc;

use super::Runtime;

/// The supervisor moves a REPL between these. Others only ask for another try, or end it.
#[derive(Clone)]
pub enum State {
    Connecting,
    Ready(Arc<Runtime>),
    /// This holds the cause. The next call tries again.
    Unreachable(String),
    /// This state is final.
    Ended(End),
}

/// Each of these reads as what follows the REPL's name in a sentence.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum End {
    /// This holds its keeper's record, such as "exited with status 1".
    #[error("{0}")]
    Exited(String),
    #[error("is no longer running")]
    Vanished,
    #[error("was ended, since its folder was deleted or moved")]
    FolderGone,
    #[error("was stopped")]
    Stopped,
    /// We left it, and it runs on.
    #[error("was detached")]
    Detached,
    #[error("could not be reached")]
    Unreachable,
}

/// `log` is the end of what a managed REPL's process printed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unavailable {
    #[error("Failed to connect to nREPL server on port {port}: {cause}.")]
    NoConnection { port: u16, cause: String },
    #[error("REPL {name} is still starting, so nothing ran.")]
    Starting { name: String, log: String },
    #[error("REPL {name} is running, but {cause}.")]
    Unreachable { name: String, cause: String, log: String },
    #[error("REPL {name} {end} before it was ready.")]
    NeverReady { name: String, end: End, log: String },
    #[error("REPL {name} {end}, and its state is gone.")]
    Ended { name: String, end: End, log: String },
}
