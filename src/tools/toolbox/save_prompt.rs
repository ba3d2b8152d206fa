use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ensure_small;
use crate::base::blocking;
use crate::edit::Transaction;
use crate::fs::AllowedPath;
use crate::session::Call;
use crate::syntax::edn::Edn;
use crate::tools::{Hints, Reply, Tool, writing};

/// Save a prompt as prompts/NAME.edn in the project, replacing any of that name.
#[derive(Deserialize, JsonSchema)]
pub struct SavePrompt {
    /// Letters, digits, spaces, dots, dashes and underscores.
    name: String,
    /// Text, or any JSON value.
    #[schemars(with = "String")]
    content: Value,
}

impl Tool for SavePrompt {
    const NAME: &str = "save-prompt";
    const TITLE: &str = "Save a prompt";
    const HINTS: Hints = Hints::OVERWRITES;
    const AS_SENT: &[&str] = &["content"];

    async fn run(self, call: &Call) -> Result<Reply> {
        let content = format!("{}\n", Edn::from(&self.content).with_keyword_keys().pretty());
        ensure_small("content", &content)?;
        let (name, own) = (self.name.clone(), call.clone());
        let saved = blocking(move || {
            let file = file_of(&name, &own)?;
            let mut transaction = Transaction::begin(std::slice::from_ref(&file), &own.reads)?;
            transaction.write(&file, content.into_bytes())?;
            Ok(transaction.commit(&own.job.cancel)?)
        });
        writing::announce(call, &saved.await.context("Error saving prompt")?);
        Ok(format!("Prompt saved: {}", self.name).into())
    }
}

pub(super) fn file_of(name: &str, call: &Call) -> Result<AllowedPath> {
    let is_plain = name.starts_with(char::is_alphanumeric) && name.len() <= 200;
    ensure!(
        is_plain && name.chars().all(|letter| letter.is_alphanumeric() || " .-_".contains(letter)),
        "a name starts with a letter or digit, and has at most 200 of those, spaces, dots, dashes and underscores"
    );
    call.path(format!("prompts/{name}.edn"))
}
