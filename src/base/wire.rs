//! What the two programs say to each other on the socket: one line of JSON each way, then MCP or a command's frames.
//!
//! These types only ever gain fields, so that any client can talk to any daemon.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The largest message that a client may send, on the socket or over HTTP.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The daemon's first line.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub version: String,
    pub pid: u32,
    /// Why this connection will not be served.
    #[serde(default)]
    pub refusal: Option<String>,
}

/// The client's first line.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hello {
    pub cwd: PathBuf,
    /// `:key value …`
    pub options: Vec<String>,
    pub env: Vec<(String, String)>,
    /// This client has listed tools from an earlier daemon.
    pub reconnecting: bool,
    /// Without one, MCP follows.
    pub command: Option<Command>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Status,
    /// Check the client's project, and answer with a list of [`Finding`].
    Examine,
    /// End every managed REPL.
    StopRepls,
    /// End or leave one REPL, whose project need not exist.
    StopRepl {
        project: PathBuf,
        name: String,
    },
    /// Move the project's saved conversations into the user's state.
    ImportConversations,
    /// Once no call is running, become this newer daemon.
    Retire {
        successor: PathBuf,
    },
    /// Run a tool, whatever the session's filter says.
    Call {
        tool: String,
        arguments: Map<String, Value>,
    },
    Eval(Eval),
    Prompt(Prompt),
    Check {
        paths: Vec<PathBuf>,
        json: bool,
    },
    /// Another program has edited this file. The answer is what that broke.
    Edited {
        path: PathBuf,
        before: Option<String>,
    },
    ConnectedPorts,
    /// Answer with a link that opens the page once.
    PageLink,
    Trust(TrustAction),
    Logs {
        name: Option<String>,
        follow: bool,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Eval {
    pub code: Option<String>,
    pub repl: Option<String>,
    pub port: Option<u16>,
    pub ns: Option<String>,
    pub timeout_ms: u64,
    /// Begin a fresh nREPL session first.
    pub reset: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    pub prompt: String,
    pub model: Option<String>,
    /// The name and the text of a file that holds an agent's map.
    pub agent: Option<(String, String)>,
    pub resume: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrustAction {
    Show,
    /// Only if the config is still as `Show` gave it.
    Approve {
        shown: String,
    },
    Revoke,
}

/// The daemon's answer to a command is a series of these.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    Progress(String),
    Out(String),
    Err(String),
    /// The last frame.
    Done {
        text: String,
        failed: bool,
    },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    pub url: Option<String>,
    /// Why there is no `url`.
    pub http_error: Option<String>,
    pub token_file: PathBuf,
    pub log_file: PathBuf,
    pub damaged_databases: Vec<PathBuf>,
    pub sessions: Vec<SessionStatus>,
    pub repls: Vec<ReplStatus>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionStatus {
    pub name: String,
    pub project: PathBuf,
    pub connected: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplStatus {
    pub name: String,
    pub project: PathBuf,
    /// `managed` or `attached`.
    pub ownership: String,
    pub state: String,
    pub dialect: Option<String>,
    pub pid: Option<u32>,
    pub host: String,
    pub port: Option<u16>,
    /// Whether the port admits this user alone.
    pub private: bool,
}

/// The outcome of one of `clj-mcp doctor`'s checks.
#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub topic: String,
    pub text: String,
    /// Only a fault has one.
    pub fix: Option<String>,
}

impl Finding {
    pub fn fine(topic: &str, text: impl ToString) -> Self {
        Self { topic: topic.into(), text: text.to_string(), fix: None }
    }

    pub fn fault(topic: &str, text: impl ToString, fix: impl ToString) -> Self {
        Self { fix: Some(fix.to_string()), ..Self::fine(topic, text) }
    }
}

/// What `clj-mcpd --remote-request` reads on standard input. It prints the result.
#[derive(Serialize, Deserialize)]
pub struct RemoteRequest {
    pub url: String,
    pub token: Option<String>,
    /// The parameters of `tools/call`. Without them, the tools are listed.
    pub call: Option<Value>,
}

/// `value` as one line of JSON.
pub fn line(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}
