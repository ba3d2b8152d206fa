//! What happens in an evaluation, as data. Only `tools` puts it into words.

use std::path::PathBuf;
use std::time::Duration;

use super::{Dialect, Unavailable};

#[derive(Clone, Debug)]
pub enum Event {
    Out(String),
    Err(String),
    Value {
        printed: String,
        /// The REPL stopped printing it at the request's limit.
        is_cut: bool,
        ns: String,
        dialect: Dialect,
        /// The session is in this namespace from now on, and has not been told so.
        is_ns_news: bool,
    },
    /// The code failed, and the REPL printed nothing of that. It may have named the exception.
    SilentError(Option<String>),
    /// Nothing ran, since this namespace is not loaded. Either the request named it, or the session was in it.
    MissingNamespace {
        ns: String,
        was_requested: bool,
    },
    Notice(Notice),
}

/// What the user should know before the code's own output.
#[derive(Clone, Debug)]
pub enum Notice {
    /// This is not the REPL that the session used last. Only a managed REPL gives its port.
    OtherRepl { name: String, port: Option<u16>, folder: Option<PathBuf>, is_last_one_gone: bool },
    /// The REPL has lost its state. Its keeper may know how it exited.
    Restarted { exit: Option<String> },
    /// Code that an earlier daemon sent is still running.
    EarlierEvaluationRuns,
    /// The JVM ran out of memory. This one comes after the code's output.
    OutOfMemory,
    /// Nothing ran, since figwheel's build has no JavaScript runtime.
    NoJsRuntime,
    /// shadow-cljs stopped waiting for the JavaScript runtime.
    ShadowGaveUp,
    /// ClojureScript stops at a failure or at `:cljs/quit`, and this many forms came after that.
    FormsLeft(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    /// Some form threw.
    Failed,
    /// `has_stopped` is true only if the code is known to have stopped.
    TimedOut {
        after: Duration,
        has_stopped: bool,
    },
    Interrupted {
        has_stopped: bool,
    },
    /// The connection failed first, and this is the cause.
    ConnectionLost(String),
    ReplEnded(Unavailable),
}

impl Ending {
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::ConnectionLost(_) | Self::ReplEnded(_))
    }
}
