use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ensure_small;
use crate::base::blocking;
use crate::edit::Change;
use crate::fs::AllowedPath;
use crate::session::Call;
use crate::syntax::edn::Edn;
use crate::tools::{Hints, Reply, Tool};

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
        let (name, call) = (self.name.clone(), call.clone());
        let saved = blocking(move || {
            let file = file_of(&name, &call)?;
            let before = file.is_file().then(|| std::fs::read_to_string(&file).unwrap_or_default());
            std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
            crate::os::write_atomically(&file, content.as_bytes())?;
            call.changes.inspect(|changes| changes.record(Change { path: file.to_path_buf(), before, after: content }));
            Ok(())
        });
        saved.await.context("Error saving prompt")?;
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
