//! The connection that carries our own questions, and the nREPL sessions that it keeps for them.
//!
//! nREPL makes a session for each request that names none. cider-nrepl then sends the state of the whole project, and
//! nREPL before 1.2 adds a class loader to a shared thread. So a JVM is asked in a few lasting sessions. Each serves one
//! question at a time, so that none waits for another.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::base::{in_background, text};
use crate::nrepl::{Connection, Message};
use crate::syntax::edn;

const MAX_IDLE_SESSIONS: usize = 3;
const MAX_ERROR_BYTES: usize = 2000;

pub struct ToolingSessions {
    connection: Arc<Connection>,
    /// The JVM lists the sessions under this name, so that a later daemon can close them.
    owner: String,
    idle: Mutex<Vec<String>>,
}

impl ToolingSessions {
    pub fn new(connection: Arc<Connection>, owner: String) -> Arc<Self> {
        Arc::new(Self { connection, owner, idle: Mutex::default() })
    }

    /// It is a task of its own, so that the session comes back even if the caller stops waiting.
    pub async fn evaluate(self: Arc<Self>, code: String) -> Result<String> {
        tokio::spawn(async move {
            loop {
                let idle = self.idle.lock().pop();
                let (id, code) = match &idle {
                    Some(id) => (id.clone(), code.clone()),
                    None => self.open(&code).await?,
                };
                let request = Message::op("eval").with("session", id.as_str()).with("eval", "clj-mcp.runtime/evaluate");
                match value_of(&self.connection, request.with("code", code.as_str())).await {
                    // Someone else has closed it, so nothing ran.
                    Err(error) if error.is::<UnknownSession>() && idle.is_some() => {}
                    answer => {
                        self.put_back(id);
                        return answer;
                    }
                }
            }
        })
        .await?
    }

    /// Any session will do for a request that evaluates nothing.
    pub fn any(&self) -> Option<String> {
        self.idle.lock().first().cloned()
    }

    pub fn take_idle(&self) -> Vec<String> {
        std::mem::take(&mut self.idle.lock())
    }

    /// Gives a new session, and the code with a form before it that lists the session in the JVM.
    async fn open(&self, code: &str) -> Result<(String, String)> {
        let answer = self.connection.ask(Message::op("clone")).await?;
        let id = answer.text("new-session").context("the server gave no session")?;
        let (owner, quoted) = (edn::quote(&self.owner), edn::quote(id));
        Ok((id.into(), format!("(clj-mcp.runtime/note-tooling-session {owner} {quoted}) {code}")))
    }

    fn put_back(&self, id: String) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_SESSIONS {
            return idle.push(id);
        }
        let connection = self.connection.clone();
        in_background(async move { connection.ask(Message::op("close").with("session", id.as_str())).await });
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the REPL does not know the session")]
struct UnknownSession;

/// Gives the last value of an evaluation as it was printed.
pub async fn value_of(connection: &Connection, request: Message) -> Result<String> {
    let mut replies = connection.send(request).await?;
    let (mut value, mut errors, mut has_failed) = (None, String::new(), false);
    loop {
        let reply = replies.next().await?;
        ensure!(!reply.has_status("unknown-session"), UnknownSession);
        value = reply.text("value").map(String::from).or(value);
        errors += text::head(reply.text("err").unwrap_or_default(), MAX_ERROR_BYTES - errors.len());
        has_failed |= reply.reports_failure();
        if reply.has_status("done") {
            ensure!(!has_failed, "the REPL reported an error: {}", errors.trim());
            return value.context("the REPL gave no value");
        }
    }
}
