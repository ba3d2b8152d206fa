//! Prompts in MCP's terms.

use std::collections::BTreeMap;

use rmcp::ErrorData;
use rmcp::model::{GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::Value;

use crate::config::Argument;
use crate::config::Grant;
use crate::session::{Call, Client};
use crate::tools::prompts::{self, Speaker};

/// This blocks.
pub fn list(client: &Client) -> anyhow::Result<Vec<Prompt>> {
    Ok(prompts::offered(&*client.config()?).iter().map(listing).collect())
}

fn listing(prompt: &prompts::Prompt) -> Prompt {
    let argument = |argument: &Argument| {
        let mut listed = PromptArgument::new(&argument.name).with_required(argument.is_required);
        listed.description = argument.description.clone();
        listed
    };
    Prompt::new(&prompt.name, Some(&prompt.description), Some(prompt.arguments.iter().map(argument).collect()))
}

/// A prompt that fails says so in its message, which clients show more reliably than an error.
pub async fn get(
    params: GetPromptRequestParams,
    offered: &[prompts::Prompt],
    call: &Call,
) -> Result<GetPromptResult, ErrorData> {
    let given = |(name, value)| match value {
        Value::Null => None,
        Value::String(text) => (!text.is_empty()).then_some((name, text)),
        other => Some((name, other.to_string())),
    };
    let values: BTreeMap<String, String> = params.arguments.into_iter().flatten().filter_map(given).collect();
    let prompt = prompts::find(offered, &params.name, &values);
    let is_its_own = |grant: &&Grant| grant.key == "prompts" && grant.entry.as_ref() == Some(&params.name);
    let waiting = call.config.withheld.iter().find(is_its_own).map(Grant::advice);
    let prompt =
        prompt.map_err(|error| ErrorData::invalid_params(waiting.unwrap_or_else(|| error.to_string()), None))?;
    let text = prompt.text(call, values).await.unwrap_or_else(|error| format!("{} failed: {error:#}", prompt.name));
    let role = if prompt.speaker == Speaker::User { Role::User } else { Role::Assistant };
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(role, text)]).with_description(&prompt.description))
}
