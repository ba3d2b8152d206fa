//! What a tool is, and what it answers.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{arguments, schema};
use crate::config::Config;
use crate::session::activity::Recording;
use crate::session::{Call, Client};

pub type Arguments = Map<String, Value>;

pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const TITLE: &str;
    const HINTS: Hints;
    /// Arguments that are declared as strings, yet take any JSON value as it was sent.
    const AS_SENT: &[&str] = &[];

    /// Whether a session is offered the tool when its config does not name it.
    fn is_default(_session: &Client, _config: &Config) -> bool {
        true
    }

    /// An error's message is the reply: what happened, what state things are in, what to send next.
    fn run(self, call: &Call) -> impl Future<Output = Result<Reply>> + Send;
}

/// MCP's annotations. `None` is left out.
#[derive(Clone, Copy)]
pub struct Hints {
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
}

impl Hints {
    pub const NONE: Self = Self { read_only: None, destructive: None, idempotent: None, open_world: None };
    pub const IDEMPOTENT: Self = Self { idempotent: Some(true), ..Self::NONE };
    pub const READ_ONLY: Self = Self { read_only: Some(true), ..Self::IDEMPOTENT };
    pub const DESTRUCTIVE: Self = Self { destructive: Some(true), ..Self::NONE };
    pub const OVERWRITES: Self = Self { destructive: Some(true), ..Self::IDEMPOTENT };
}

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub is_error: bool,
    /// A MIME type and bytes, sent after the text if there is any.
    pub image: Option<(String, Vec<u8>)>,
    /// Must hold all that the text does, since some clients show only this.
    pub structured: Option<Value>,
}

impl Reply {
    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, ..Self::default() }
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

type Run = dyn Fn(Arguments, Call) -> BoxFuture<'static, Result<Reply>> + Send + Sync;

/// A tool as the registry holds it. Those that come from config are built by hand.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub title: String,
    pub description: String,
    pub schema: Arc<Map<String, Value>>,
    pub hints: Hints,
    pub as_sent: &'static [&'static str],
    pub is_default: fn(&Client, &Config) -> bool,
    /// Gets arguments that fit the schema.
    pub run: Arc<Run>,
}

impl Definition {
    pub fn of<T: Tool>() -> Arc<Self> {
        let (description, schema) = schema::of::<T>();
        Arc::new(Self {
            name: T::NAME.into(),
            title: T::TITLE.into(),
            description,
            schema: Arc::new(schema),
            hints: T::HINTS,
            as_sent: T::AS_SENT,
            is_default: T::is_default,
            run: Arc::new(|arguments, call| {
                async move { serde_json::from_value::<T>(Value::Object(arguments))?.run(&call).await }.boxed()
            }),
        })
    }

    pub async fn call(&self, arguments: Arguments, call: &Call) -> Reply {
        let recording = Recording::begin(call, &self.name, &arguments);
        let reply = self.answer(arguments, &recording.call).await;
        recording.end(&reply.text, reply.is_error, reply.image.as_ref());
        reply
    }

    /// Runs the tool as its own task: a panic fails this call alone, and a caller that leaves cuts no write short.
    async fn answer(&self, arguments: Arguments, call: &Call) -> Reply {
        let run = async {
            let arguments = arguments::check(arguments, self)?;
            tokio::spawn((self.run)(arguments, call.clone())).await?
        };
        let outcome = run.await;
        call.client.shared.worked.notify_one();
        outcome.unwrap_or_else(|error| {
            let advice = if call.client.has_project {
                ""
            } else {
                "\nThis client named no project. Add `:project-dir` to its command, or `?project=/abs/dir` to its URL."
            };
            let is_outside = error.chain().any(|cause| cause.is::<crate::fs::OutsideAllowed>());
            let approval = call.config.trust_advice("allowed-directories").filter(|_| is_outside);
            let approval = approval.map_or(String::new(), |advice| format!("\n{advice}"));
            Reply::error(format!("{}{approval}{advice}", super::advice::explain(&error)))
        })
    }
}
