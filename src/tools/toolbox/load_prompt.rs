use anyhow::{Context, Result, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ensure_small, save_prompt};
use crate::base::blocking;
use crate::fs;
use crate::session::Call;
use crate::syntax::edn;
use crate::tools::{Hints, Reply, Tool};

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
        let call = call.clone();
        let loaded = blocking(move || {
            let file = save_prompt::file_of(&self.name, &call)?;
            if !file.exists() {
                return Ok(Reply::error(format!("Prompt not found: {}", self.name)));
            }
            let document = fs::Document::read(&file)?;
            ensure_small(&file.to_string(), document.text())?;
            let prompt = edn::read(document.text()).map_err(|cause| anyhow!("{file}, {cause}"))?;
            let structured = Some(json!({"prompt": Value::from(&prompt)}));
            Ok(Reply { structured, ..format!("Prompt loaded: {prompt}").into() })
        });
        loaded.await.context("Error loading prompt")
    }
}
