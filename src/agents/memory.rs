//! A conversation as it is remembered and saved: LangChain4j's message JSON, which any provider can take up.
//!
//! It holds no thinking, since that is signed for one model and one exchange.

use std::collections::VecDeque;

use genai::chat::{ChatMessage, ChatRole, ContentPart, MessageContent, ToolCall, ToolResponse};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer::call_id;

const MAX_BYTES: usize = 200_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory(pub Vec<Message>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
pub enum Message {
    User {
        contents: Vec<Content>,
    },
    Ai {
        #[serde(default)]
        text: Option<String>,
        #[serde(default)]
        tool_execution_requests: Vec<Request>,
    },
    ToolExecutionResult {
        #[serde(default)]
        id: String,
        tool_name: String,
        #[serde(default)]
        text: String,
    },
    /// An agent brings its own system message.
    #[serde(other)]
    System,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Content {
    r#type: String,
    #[serde(default)]
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    #[serde(default)]
    id: String,
    pub name: String,
    /// The arguments are JSON text.
    pub arguments: String,
}

impl Memory {
    /// A turn is a prompt and all that followed. Providers want it to end with the model, so `last_words` closes it.
    pub fn of_turn(messages: &[ChatMessage], last_words: &str) -> Self {
        let messages = messages.iter().flat_map(|message| {
            let text = message.content.joined_texts();
            match message.role {
                ChatRole::System => Vec::new(),
                ChatRole::User => {
                    let content = Content { r#type: "TEXT".into(), text: text.unwrap_or_default() };
                    vec![Message::User { contents: vec![content] }]
                }
                ChatRole::Assistant => {
                    let requests = message.content.tool_calls().into_iter().map(|call| Request {
                        id: call.call_id.clone(),
                        name: call.fn_name.clone(),
                        arguments: call.fn_arguments.to_string(),
                    });
                    vec![Message::Ai { text, tool_execution_requests: requests.collect() }]
                }
                ChatRole::Tool => {
                    let result = |response: &ToolResponse| Message::ToolExecutionResult {
                        id: response.call_id.clone(),
                        tool_name: response.fn_name.clone().unwrap_or_default(),
                        text: response.content.clone(),
                    };
                    message.content.tool_responses().into_iter().map(result).collect()
                }
            }
        });
        let last = Message::Ai { text: Some(last_words.into()), tool_execution_requests: Vec::new() };
        Self(messages.chain([last]).collect())
    }

    pub fn then(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// Fits `size` messages. The oldest turns first lose their tool calls, and then go altogether.
    pub fn window(self, size: usize) -> Self {
        let is_prompt = |message: &Message| matches!(message, Message::User { .. });
        let turns = self.0.chunk_by(|_, next| !is_prompt(next)).filter(|turn| is_prompt(&turn[0]));
        let bytes = |turn: &[Message]| json!(turn).to_string().len();
        let (mut messages_left, mut bytes_left, mut is_full) = (size, MAX_BYTES, false);
        let mut kept = Vec::new();
        for mut turn in turns.rev().map(Vec::from) {
            is_full |= turn.len() > messages_left || bytes(&turn) > bytes_left;
            if is_full && turn.len() > 2 {
                turn.drain(1..turn.len() - 1);
            }
            let Some(left) = messages_left.checked_sub(turn.len()).zip(bytes_left.checked_sub(bytes(&turn))) else {
                break;
            };
            (messages_left, bytes_left) = left;
            kept.push(turn);
        }
        Self(kept.into_iter().rev().flatten().collect())
    }

    /// Calls get fresh ids, since one provider refuses those of another. Results come in the order of their calls.
    pub fn recall(&self) -> Vec<ChatMessage> {
        let (mut messages, mut unanswered, mut calls) = (Vec::<ChatMessage>::new(), VecDeque::new(), 0);
        for message in &self.0 {
            match message {
                Message::System => {}
                Message::User { contents } => {
                    messages.push(ChatMessage::user(contents.iter().map(|it| it.text.as_str()).collect::<String>()));
                }
                Message::Ai { text, tool_execution_requests } => {
                    let mut content: MessageContent =
                        text.iter().filter(|text| !text.is_empty()).map(ContentPart::from_text).collect();
                    for request in tool_execution_requests {
                        calls += 1;
                        unanswered.push_back(call_id(calls));
                        content.push(ToolCall {
                            call_id: call_id(calls),
                            fn_name: request.name.clone(),
                            fn_arguments: serde_json::from_str(&request.arguments).unwrap_or_else(|_| json!({})),
                            thought_signatures: None,
                        });
                    }
                    messages.push(ChatMessage::assistant(content));
                }
                Message::ToolExecutionResult { tool_name, text, .. } => {
                    let Some(id) = unanswered.pop_front() else { continue };
                    let response = ToolResponse::new(id, text).with_fn_name(tool_name);
                    match messages.last_mut().filter(|last| last.role == ChatRole::Tool) {
                        Some(results) => results.content.push(response),
                        None => messages.push(response.into()),
                    }
                }
            }
        }
        messages
    }
}
