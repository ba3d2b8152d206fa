//! What a model's response comes to. genai reads the usual ones; refusals and broken tool calls need the raw body.

use genai::chat::{ChatResponse, ContentPart, MessageContent, StopReason, ToolCall};
use serde_json::Value;

pub struct Answer {
    pub content: MessageContent,
    pub thinking: Option<String>,
    pub ending: Ending,
    pub tokens_in: u64,
    pub tokens_out: u64,
}

#[derive(PartialEq)]
pub enum Ending {
    Complete,
    CutOff,
    /// The model refused, for the reason that its provider gives.
    Refused(String),
    /// The provider failed to make an answer, and may manage on another try.
    Failed(String),
}

impl Answer {
    pub fn of(response: ChatResponse, show_code_execution: bool) -> Self {
        let (raw, mut content) = (response.captured_raw_body.unwrap_or_default(), response.content);
        if show_code_execution {
            let parts = items(&raw["candidates"][0]["content"]["parts"]);
            let shown =
                parts.flat_map(|part| [&part["executableCode"]["code"], &part["codeExecutionResult"]["output"]]);
            content.extend_front(shown.filter_map(Value::as_str).map(|text| format!("```\n{text}\n```").into()));
        }
        let count = |tokens: Option<i32>| tokens.unwrap_or_default().max(0) as u64;
        Self {
            content,
            thinking: response.reasoning_content.filter(|thinking| !thinking.is_empty()),
            ending: ending(&raw),
            tokens_in: count(response.usage.prompt_tokens),
            tokens_out: count(response.usage.completion_tokens),
        }
    }

    /// Reads a body that genai would not. Arguments that are not JSON are kept as the string that they came in.
    pub fn from_raw_body(raw: &Value) -> Option<Self> {
        let message = &raw["choices"][0]["message"];
        let chat_calls = items(&message["tool_calls"]).map(|call| (&call["id"], &call["function"]));
        let output_calls = items(&raw["output"]).filter(|item| item["type"] == "function_call");
        let calls = chat_calls.chain(output_calls.map(|call| (&call["call_id"], call))).zip(1..);
        let calls = calls.map(|((id, function), number)| {
            let arguments = match function["arguments"].as_str().map(str::trim) {
                Some("") => Value::Null,
                Some(text) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
                None => function["arguments"].clone(),
            };
            ContentPart::ToolCall(ToolCall {
                call_id: id.as_str().map_or_else(|| call_id(number), String::from),
                fn_name: function["name"].as_str().unwrap_or_default().into(),
                fn_arguments: arguments,
                thought_signatures: None,
            })
        });
        let text = message["content"].as_str().filter(|text| !text.is_empty()).map(ContentPart::from_text);
        let count = |names: [&str; 2]| names.iter().find_map(|name| raw["usage"][name].as_u64()).unwrap_or_default();
        let answer = Self {
            content: text.into_iter().chain(calls).collect(),
            thinking: None,
            ending: ending(raw),
            tokens_in: count(["prompt_tokens", "input_tokens"]),
            tokens_out: count(["completion_tokens", "output_tokens"]),
        };
        (answer.content.contains_tool_call() || answer.ending != Ending::Complete).then_some(answer)
    }
}

/// Makes an id that every provider takes: Mistral's must be nine letters and digits.
pub fn call_id(number: usize) -> String {
    format!("c{number:08}")
}

/// Finds what a provider's error body says.
pub fn error_message(body: &Value) -> Option<&str> {
    [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]].into_iter().find_map(Value::as_str)
}

fn ending(raw: &Value) -> Ending {
    let (choice, candidate) = (&raw["choices"][0], &raw["candidates"][0]);
    let output = items(&raw["output"]).flat_map(|item| items(&item["content"])).map(|part| &part["refusal"]);
    let mut refusals = [&choice["message"]["refusal"], &raw["promptFeedback"]["blockReason"]].into_iter().chain(output);
    if let Some(refusal) = refusals.find_map(|refusal| refusal.as_str().filter(|text| !text.is_empty())) {
        return Ending::Refused(refusal.into());
    }
    if !raw["error"].is_null() {
        return Ending::Failed(error_message(raw).unwrap_or("an error with no message").into());
    }
    let reasons = [
        &raw["stop_reason"],
        &choice["finish_reason"],
        &candidate["finishReason"],
        &raw["incomplete_details"]["reason"],
        &raw["status"],
    ];
    let reason = reasons.into_iter().find_map(Value::as_str).unwrap_or_default();
    match (reason, StopReason::from(reason.to_owned())) {
        ("max_output_tokens", _) | (_, StopReason::MaxTokens(_)) => Ending::CutOff,
        (_, StopReason::ContentFilter(reason)) => Ending::Refused(reason),
        ("error" | "failed" | "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL", _) => {
            Ending::Failed(reason.into())
        }
        _ => Ending::Complete,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
