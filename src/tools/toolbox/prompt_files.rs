//! The tools that keep prompts in the project's `prompts` folder.

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ensure_small;
use crate::edit::{Seen, Transaction, TransactionError};
use crate::fs::{AllowedPath, Document};
use crate::session::Call;
use crate::syntax::edn::{self, Edn};
use crate::tools::{Hints, Reply, Tool, writing};

/// Save a prompt as prompts/NAME.edn in the project. To replace one, load it first.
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
        let (name, journal) = (self.name.clone(), call.journal("the saving of a prompt".into()).await?);
        let saved = call.blocking(move |call| {
            let file = file_of(&name, call)?;
            let mut transaction = Transaction::begin(std::slice::from_ref(&file), &call.reads)?;
            let is_same = transaction.document(&file).is_some_and(|old| old.text() == content);
            match transaction.guard(&file, call.config.write_file_guard) {
                Err(TransactionError::Unread(..)) if is_same => {}
                Err(TransactionError::Unread(..)) => {
                    bail!("{file} holds a prompt that you have not seen. Call load-prompt first")
                }
                guarded => guarded?,
            }
            transaction.record_in(journal);
            transaction.write(&file, content.into_bytes())?;
            Ok(transaction.commit(&call.job.cancel)?)
        });
        writing::announce(call, &saved.await.context("Error saving prompt")?);
        Ok(format!("Prompt saved: {}", self.name).into())
    }
}

/// Read the prompt in the project's prompts/NAME.edn.
#[derive(Deserialize, JsonSchema)]
pub struct LoadPrompt {
    name: String,
}

impl Tool for LoadPrompt {
    const NAME: &str = "load-prompt";
    const TITLE: &str = "Load a prompt";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let loaded = call.blocking(move |call| {
            let file = file_of(&self.name, call)?;
            if !file.exists() {
                return Ok(Reply::error(format!("Prompt not found: {}", self.name)));
            }
            let document = Document::read(&file)?;
            ensure_small(&file.to_string(), document.text())?;
            let prompt = edn::read(document.text()).map_err(|cause| anyhow!("{file}, {cause}"))?;
            call.reads.record(&file, document.bytes(), Seen::Lines(0..usize::MAX, true));
            let structured = Some(json!({"prompt": Value::from(&prompt)}));
            Ok(Reply { structured, ..format!("Prompt loaded: {prompt}").into() })
        });
        loaded.await.context("Error loading prompt")
    }
}

fn file_of(name: &str, call: &Call) -> Result<AllowedPath> {
    let is_plain = name.starts_with(char::is_alphanumeric) && name.len() <= 200;
    ensure!(
        is_plain && name.chars().all(|letter| letter.is_alphanumeric() || " .-_".contains(letter)),
        "a name starts with a letter or digit, and has at most 200 of those, spaces, dots, dashes and underscores"
    );
    call.path(format!("prompts/{name}.edn"))
}
