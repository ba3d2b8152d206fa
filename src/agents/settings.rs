//! A model's options in its protocol's terms.
//!
//! Applying an option takes it off the list, so any that is left over is named in an error instead of being ignored.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::catalogue::{Protocol, Target};
use crate::config::models::ModelOptions;

const DEFAULT_RETRIES: u64 = 3;
const DEFAULT_TIMEOUT_MS: u64 = 300_000;
/// Anthropic alone demands a limit.
const ANTHROPIC_MAX_TOKENS: u64 = 16_000;
const ANTHROPIC_VERSION: &str = "2023-06-01";
const DEFAULT_THINKING_BUDGET: u64 = 4096;
const EFFORT_BUDGETS: [(&str, u64); 5] =
    [("low", 1024), ("medium", 4096), ("high", 8192), ("xhigh", 16_384), ("max", 24_576)];

/// The options that go into the request as they are, and where. A dot nests.
fn plain_options(protocol: Protocol) -> &'static [(&'static str, &'static str)] {
    match protocol {
        Protocol::Anthropic => &[
            (":temperature", "temperature"),
            (":top-p", "top_p"),
            (":top-k", "top_k"),
            (":max-tokens", "max_tokens"),
            (":stop-sequences", "stop_sequences"),
        ],
        Protocol::Gemini => &[
            (":temperature", "generationConfig.temperature"),
            (":top-p", "generationConfig.topP"),
            (":top-k", "generationConfig.topK"),
            (":max-tokens", "generationConfig.maxOutputTokens"),
            (":stop-sequences", "generationConfig.stopSequences"),
            (":seed", "generationConfig.seed"),
            (":frequency-penalty", "generationConfig.frequencyPenalty"),
            (":presence-penalty", "generationConfig.presencePenalty"),
            (":google :response-logprobs", "generationConfig.responseLogprobs"),
            (":google :logprobs", "generationConfig.logprobs"),
            (":google :enable-enhanced-civic-answers", "generationConfig.enableEnhancedCivicAnswers"),
        ],
        Protocol::Chat => &[
            (":temperature", "temperature"),
            (":top-p", "top_p"),
            (":top-k", "top_k"),
            (":max-tokens", "max_tokens"),
            (":stop-sequences", "stop"),
            (":seed", "seed"),
            (":frequency-penalty", "frequency_penalty"),
            (":presence-penalty", "presence_penalty"),
            (":openai :max-completion-tokens", "max_completion_tokens"),
            (":openai :logit-bias", "logit_bias"),
            (":openai :parallel-tool-calls", "parallel_tool_calls"),
            (":openai :user", "user"),
            (":openai :store", "store"),
            (":openai :metadata", "metadata"),
            (":openai :service-tier", "service_tier"),
        ],
        Protocol::Responses => &[
            (":temperature", "temperature"),
            (":top-p", "top_p"),
            (":max-tokens", "max_output_tokens"),
            (":openai :max-completion-tokens", "max_output_tokens"),
            (":openai :parallel-tool-calls", "parallel_tool_calls"),
            (":openai :user", "user"),
            (":openai :store", "store"),
            (":openai :metadata", "metadata"),
            (":openai :service-tier", "service_tier"),
        ],
        Protocol::Mistral => &[
            (":temperature", "temperature"),
            (":top-p", "top_p"),
            (":top-k", "top_k"),
            (":max-tokens", "max_tokens"),
            (":stop-sequences", "stop"),
            (":seed", "random_seed"),
            (":frequency-penalty", "frequency_penalty"),
            (":presence-penalty", "presence_penalty"),
            (":openai :parallel-tool-calls", "parallel_tool_calls"),
            (":openai :metadata", "metadata"),
        ],
    }
}

pub struct Settings {
    pub protocol: Protocol,
    /// Laid over the top level of each request.
    pub body: Value,
    pub headers: Vec<(String, String)>,
    pub retries: u64,
    pub timeout: Duration,
    pub log_requests: bool,
    pub log_responses: bool,
    pub show_thinking: bool,
    /// Unset, only the signed thinking that a provider wants back is sent.
    pub send_thinking: Option<bool>,
    pub strict_tools: bool,
    pub cache_system_message: Option<bool>,
    pub cache_tools: Option<bool>,
    pub code_execution: bool,
    pub show_code_execution: bool,
}

impl Settings {
    pub fn of(target: &Target) -> Result<Self> {
        let mut options = target.options.clone();
        let is_openai = matches!(target.protocol, Protocol::Chat | Protocol::Responses);
        match is_openai.then(|| options.take(":openai :api")).flatten() {
            Some(api) if api == "chat" => Self::apply(options, Protocol::Chat, target),
            Some(_) => Self::apply(options, Protocol::Responses, target),
            // Some options exist only in the older API.
            None if target.protocol == Protocol::Responses => Self::apply(options.clone(), target.protocol, target)
                .or_else(|_| Self::apply(options, Protocol::Chat, target)),
            None => Self::apply(options, target.protocol, target),
        }
    }

    fn apply(mut options: ModelOptions, protocol: Protocol, target: &Target) -> Result<Self> {
        let mut settings = Self {
            protocol,
            body: if protocol == Protocol::Gemini {
                json!({"generationConfig": {}})
            } else {
                json!({"model": target.name})
            },
            headers: Vec::new(),
            retries: options.number(":max-retries").unwrap_or(DEFAULT_RETRIES),
            timeout: Duration::from_millis(options.number(":timeout").unwrap_or(DEFAULT_TIMEOUT_MS)),
            log_requests: options.is_on(":log-requests"),
            log_responses: options.is_on(":log-responses"),
            show_thinking: options.is_on(":thinking :return"),
            send_thinking: options.flag(":thinking :send"),
            strict_tools: false,
            cache_system_message: None,
            cache_tools: None,
            code_execution: false,
            show_code_execution: false,
        };
        for (option, place) in plain_options(protocol) {
            settings.put(place, options.take(option));
        }
        match protocol {
            Protocol::Anthropic => settings.for_anthropic(&mut options, target)?,
            Protocol::Gemini => settings.for_gemini(&mut options, target),
            Protocol::Chat | Protocol::Responses | Protocol::Mistral => settings.for_openai(&mut options, target),
        }
        let left = options.remaining();
        if !left.is_empty() {
            let api = match protocol {
                Protocol::Anthropic => "Anthropic's API",
                Protocol::Gemini => "the Gemini API",
                Protocol::Chat => "the Chat Completions API",
                Protocol::Responses => "the Responses API",
                Protocol::Mistral => "Mistral's API",
            };
            bail!("The model :{} sets `{}`, which cannot be applied with {api}.", target.label, left.join("`, `"));
        }
        Ok(settings)
    }

    fn for_anthropic(&mut self, options: &mut ModelOptions, target: &Target) -> Result<()> {
        self.header("x-api-key", target.key.clone());
        self.header("anthropic-version", options.text(":anthropic :version").or(Some(ANTHROPIC_VERSION.into())));
        self.header("anthropic-beta", options.text(":anthropic :beta"));
        self.cache_system_message = options.flag(":anthropic :cache-system-messages");
        self.cache_tools = options.flag(":anthropic :cache-tools");

        let mut budget = 0;
        match thinking_type(options).as_deref() {
            Some("disabled") => self.put("thinking.type", Some("disabled")),
            Some(kind) => {
                self.put("thinking.type", Some(kind));
                self.put("thinking.display", options.take(":thinking :display"));
                if kind == "enabled" {
                    budget = thinking_budget(options).unwrap_or(DEFAULT_THINKING_BUDGET);
                    self.put("thinking.budget_tokens", Some(budget));
                }
            }
            None => {}
        }
        self.put("output_config.effort", options.take(":thinking :effort"));
        let limit = self.body["max_tokens"].as_u64().unwrap_or(ANTHROPIC_MAX_TOKENS.max(budget + 4096));
        ensure!(limit > budget, "The :max-tokens of :{} must exceed its thinking budget of {budget}.", target.label);
        self.put("max_tokens", Some(limit));

        if let Some(schema) = json_answer(options) {
            ensure!(schema.is_some(), "The :response-format of :{} needs a :schema for Anthropic.", target.label);
            self.put("output_config.format", Some(json!({"type": "json_schema", "schema": schema})));
        }
        Ok(())
    }

    fn for_gemini(&mut self, options: &mut ModelOptions, target: &Target) {
        // A Gemini key belongs to one project already.
        options.take(":google :project-id");
        self.header("x-goog-api-key", target.key.clone());
        self.code_execution = options.is_on(":google :allow-code-execution");
        self.show_code_execution = options.is_on(":google :include-code-execution-output");
        let budget = match thinking_type(options).as_deref() {
            Some("disabled") => Some(0),
            // The API's word for "as much as the model sees fit".
            Some(_) => Some(thinking_budget(options).map_or(-1, |budget| budget as i64)),
            None => thinking_budget(options).map(|budget| budget as i64),
        };
        self.put("generationConfig.thinkingConfig.thinkingBudget", budget);
        let summarized = options.take(":thinking :display").map(|display| display == "summarized");
        let include = summarized.unwrap_or(self.show_thinking);
        self.put("generationConfig.thinkingConfig.includeThoughts", include.then_some(true));
        if let Some(schema) = json_answer(options) {
            self.put("generationConfig.responseMimeType", Some("application/json"));
            self.put("generationConfig.responseJsonSchema", schema);
        }
        if let Some(Value::Object(thresholds)) = options.take(":google :safety-settings") {
            let constant = |name: &str| name.to_uppercase().replace('-', "_");
            let rules = thresholds.iter().map(|(category, threshold)| {
                let category = format!("HARM_CATEGORY_{}", constant(category).trim_start_matches("HARM_CATEGORY_"));
                json!({"category": category, "threshold": threshold.as_str().map(constant)})
            });
            self.put("safetySettings", Some(rules.collect::<Value>()));
        }
    }

    fn for_openai(&mut self, options: &mut ModelOptions, target: &Target) {
        let is_responses = self.protocol == Protocol::Responses;
        self.header("authorization", target.key.as_ref().map(|key| format!("Bearer {key}")));
        self.header("openai-organization", options.text(":openai :organization-id"));
        self.header("openai-project", options.text(":openai :project-id"));
        self.strict_tools = options.is_on(":openai :strict-tools");
        // OpenAI's own reasoning models refuse the older name, which is the one that other servers know.
        if target.protocol == Protocol::Responses
            && let Some(limit) = self.body.as_object_mut().and_then(|body| body.remove("max_tokens"))
            && self.body["max_completion_tokens"].is_null()
        {
            self.put("max_completion_tokens", Some(limit));
        }

        let effort = match thinking_type(options).as_deref() {
            Some("disabled") => None,
            kind => options.text(":thinking :effort").or(kind.map(|_| "medium".into())),
        };
        if is_responses && effort.is_some() {
            // Nothing is stored at OpenAI, so the reasoning must travel with the conversation.
            self.put("include", Some(["reasoning.encrypted_content"]));
            self.put("reasoning.summary", self.show_thinking.then_some("auto"));
        }
        self.put(if is_responses { "reasoning.effort" } else { "reasoning_effort" }, effort);

        let strict = options.is_on(":openai :strict-json-schema");
        let format = json_answer(options).map(|schema| match schema {
            None => json!({"type": "json_object"}),
            Some(schema) if is_responses => {
                json!({"type": "json_schema", "name": "answer", "schema": schema, "strict": strict})
            }
            Some(schema) => {
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": strict}})
            }
        });
        self.put(if is_responses { "text.format" } else { "response_format" }, format);
    }

    fn put(&mut self, place: &str, value: Option<impl serde::Serialize>) {
        if let Some(value) = value {
            *place.split('.').fold(&mut self.body, |within, key| &mut within[key]) = json!(value);
        }
    }

    fn header(&mut self, name: &str, value: Option<String>) {
        self.headers.extend(value.map(|value| (name.into(), value)));
    }
}

/// "enabled", "adaptive" or "disabled", when the options say.
fn thinking_type(options: &mut ModelOptions) -> Option<String> {
    match (options.flag(":thinking :enabled"), options.text(":thinking :type")) {
        (Some(false), _) => {
            for moot in [":thinking :budget-tokens", ":thinking :effort", ":thinking :display"] {
                options.take(moot);
            }
            Some("disabled".into())
        }
        (enabled, kind) => kind.or(enabled.map(|_| "enabled".into())),
    }
}

fn thinking_budget(options: &mut ModelOptions) -> Option<u64> {
    let effort = options.text(":thinking :effort");
    let by_effort = EFFORT_BUDGETS.iter().find(|(name, _)| Some(*name) == effort.as_deref());
    options.number(":thinking :budget-tokens").or(by_effort.map(|(_, budget)| *budget))
}

/// When the answer must be JSON: its schema, if it has one.
fn json_answer(options: &mut ModelOptions) -> Option<Option<Value>> {
    (options.take(":response-format :type")? == "json").then(|| options.take(":response-format :schema"))
}
