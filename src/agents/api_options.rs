//! A model's options in its protocol's terms.
//!
//! Applying an option takes it out, so any that is left over is named in an error instead of being ignored.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::catalogue::Target;
use crate::config::models::{Model, Protocol, ResponseFormat, Thinking};

/// Anthropic alone demands a limit.
const ANTHROPIC_MAX_TOKENS: u64 = 16_000;
const ANTHROPIC_VERSION: &str = "2023-06-01";
const DEFAULT_THINKING_BUDGET: u64 = 4096;
const EFFORT_BUDGETS: [(&str, u64); 5] =
    [("low", 1024), ("medium", 4096), ("high", 8192), ("xhigh", 16_384), ("max", 24_576)];

/// Each option that is sent as it is written, and its name in each [`Protocol`], in that enum's order.
/// A protocol that lacks the option has an empty name. Gemini's names lie under `generationConfig`.
const PLAIN_OPTIONS: &[(&str, [&str; 5])] = &[
    ("temperature", ["temperature"; 5]),
    ("top-p", ["top_p", "topP", "top_p", "top_p", "top_p"]),
    ("top-k", ["top_k", "topK", "top_k", "", "top_k"]),
    ("max-tokens", ["max_tokens", "maxOutputTokens", "max_tokens", "max_output_tokens", "max_tokens"]),
    ("stop-sequences", ["stop_sequences", "stopSequences", "stop", "", "stop"]),
    ("seed", ["", "seed", "seed", "", "random_seed"]),
    ("frequency-penalty", ["", "frequencyPenalty", "frequency_penalty", "", "frequency_penalty"]),
    ("presence-penalty", ["", "presencePenalty", "presence_penalty", "", "presence_penalty"]),
    ("response-logprobs", ["", "responseLogprobs", "", "", ""]),
    ("logprobs", ["", "logprobs", "", "", ""]),
    ("enable-enhanced-civic-answers", ["", "enableEnhancedCivicAnswers", "", "", ""]),
    ("max-completion-tokens", ["", "", "max_completion_tokens", "max_output_tokens", ""]),
    ("logit-bias", ["", "", "logit_bias", "", ""]),
    ("parallel-tool-calls", ["", "", "parallel_tool_calls", "parallel_tool_calls", "parallel_tool_calls"]),
    ("user", ["", "", "user", "user", ""]),
    ("store", ["", "", "store", "store", ""]),
    ("metadata", ["", "", "metadata", "metadata", "metadata"]),
    ("service-tier", ["", "", "service_tier", "service_tier", ""]),
];

pub struct ApiOptions {
    pub protocol: Protocol,
    /// These fields are laid over the top level of each request.
    pub body: Value,
    pub headers: Vec<(String, String)>,
}

impl ApiOptions {
    pub fn of(target: &Target) -> Result<Self> {
        let mut options = target.model.clone();
        let is_openai = matches!(target.protocol, Protocol::Chat | Protocol::Responses);
        match options.openai.api.take_if(|_| is_openai) {
            Some(chosen) => Self::apply(options, chosen, target),
            // Some options exist only in the older API.
            None if target.protocol == Protocol::Responses => Self::apply(options.clone(), target.protocol, target)
                .or_else(|_| Self::apply(options, Protocol::Chat, target)),
            None => Self::apply(options, target.protocol, target),
        }
    }

    fn apply(mut options: Model, protocol: Protocol, target: &Target) -> Result<Self> {
        let is_gemini = protocol == Protocol::Gemini;
        let body = if is_gemini { json!({"generationConfig": {}}) } else { json!({"model": target.name}) };
        let mut applied = Self { protocol, body, headers: Vec::new() };
        let prefix = if is_gemini { "generationConfig." } else { "" };
        for given in [&mut options.plain, &mut options.google.plain, &mut options.openai.plain] {
            given.retain(|_, value| *value != json!([]));
            for (key, names) in PLAIN_OPTIONS.iter().filter(|(_, names)| !names[protocol as usize].is_empty()) {
                applied.put(&format!("{prefix}{}", names[protocol as usize]), given.shift_remove(*key));
            }
        }
        match protocol {
            Protocol::Anthropic => applied.for_anthropic(&mut options, target)?,
            Protocol::Gemini => applied.for_gemini(&mut options, target),
            Protocol::Chat | Protocol::Responses | Protocol::Mistral => applied.for_openai(&mut options, target),
        }
        let left = unapplied(&options);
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
        Ok(applied)
    }

    fn for_anthropic(&mut self, options: &mut Model, target: &Target) -> Result<()> {
        self.header("x-api-key", target.key.clone());
        self.header("anthropic-version", options.anthropic.version.take().or(Some(ANTHROPIC_VERSION.into())));
        self.header("anthropic-beta", options.anthropic.beta.take());
        // The client applies the rest as it builds each request.
        options.anthropic = Default::default();

        let mut budget = 0;
        match take_thinking_type(&mut options.thinking).as_deref() {
            Some("disabled") => self.put("thinking.type", Some("disabled")),
            Some(kind) => {
                self.put("thinking.type", Some(kind));
                self.put("thinking.display", options.thinking.display.take());
                if kind == "enabled" {
                    budget = take_budget(&mut options.thinking).unwrap_or(DEFAULT_THINKING_BUDGET);
                    self.put("thinking.budget_tokens", Some(budget));
                }
            }
            None => {}
        }
        self.put("output_config.effort", options.thinking.effort.take());
        let limit = self.body["max_tokens"].as_u64().unwrap_or(ANTHROPIC_MAX_TOKENS.max(budget + 4096));
        ensure!(limit > budget, "The :max-tokens of :{} must exceed its thinking budget of {budget}.", target.label);
        self.put("max_tokens", Some(limit));

        if let Some(schema) = take_json_format(&mut options.response_format) {
            ensure!(schema.is_some(), "The :response-format of :{} needs a :schema for Anthropic.", target.label);
            self.put("output_config.format", Some(json!({"type": "json_schema", "schema": schema})));
        }
        Ok(())
    }

    fn for_gemini(&mut self, options: &mut Model, target: &Target) {
        // A Gemini key belongs to one project already, and the client applies the other two.
        let google = &mut options.google;
        (google.project_id, google.allow_code_execution, google.include_code_execution_output) = (None, None, None);
        self.header("x-goog-api-key", target.key.clone());
        let budget = match take_thinking_type(&mut options.thinking).as_deref() {
            Some("disabled") => Some(0),
            // The API takes -1 for as much as the model sees fit.
            Some(_) => Some(take_budget(&mut options.thinking).map_or(-1, |budget| budget as i64)),
            None => take_budget(&mut options.thinking).map(|budget| budget as i64),
        };
        self.put("generationConfig.thinkingConfig.thinkingBudget", budget);
        let summarized = options.thinking.display.take().map(|display| display == "summarized");
        let include = summarized.unwrap_or(target.model.thinking.is_shown);
        self.put("generationConfig.thinkingConfig.includeThoughts", include.then_some(true));
        if let Some(schema) = take_json_format(&mut options.response_format) {
            self.put("generationConfig.responseMimeType", Some("application/json"));
            self.put("generationConfig.responseJsonSchema", schema);
        }
        if let Some(thresholds) = options.google.safety_settings.take() {
            let constant = |name: &str| name.to_uppercase().replace('-', "_");
            let rules = thresholds.iter().map(|(category, threshold)| {
                let category = format!("HARM_CATEGORY_{}", constant(category).trim_start_matches("HARM_CATEGORY_"));
                json!({"category": category, "threshold": threshold.as_str().map(constant)})
            });
            self.put("safetySettings", Some(rules.collect::<Value>()));
        }
    }

    fn for_openai(&mut self, options: &mut Model, target: &Target) {
        let is_responses = self.protocol == Protocol::Responses;
        self.header("authorization", target.key.as_ref().map(|key| format!("Bearer {key}")));
        self.header("openai-organization", options.openai.organization_id.take());
        self.header("openai-project", options.openai.project_id.take());
        // The client applies this one as it declares the tools.
        options.openai.strict_tools = None;
        // OpenAI's own reasoning models refuse the older name, which is the one that other servers know.
        if target.protocol == Protocol::Responses
            && let Some(limit) = self.body.as_object_mut().and_then(|body| body.remove("max_tokens"))
            && self.body["max_completion_tokens"].is_null()
        {
            self.put("max_completion_tokens", Some(limit));
        }

        let effort = match take_thinking_type(&mut options.thinking).as_deref() {
            Some("disabled") => None,
            kind => options.thinking.effort.take().or(kind.map(|_| "medium".into())),
        };
        if is_responses && effort.is_some() {
            // Nothing is stored at OpenAI, so the reasoning must travel with the conversation.
            self.put("include", Some(["reasoning.encrypted_content"]));
            self.put("reasoning.summary", target.model.thinking.is_shown.then_some("auto"));
        }
        self.put(if is_responses { "reasoning.effort" } else { "reasoning_effort" }, effort);

        let strict = options.openai.strict_json_schema.take() == Some(true);
        let format = take_json_format(&mut options.response_format).map(|schema| match schema {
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

    /// A dot in `place` nests.
    fn put(&mut self, place: &str, value: Option<impl serde::Serialize>) {
        if let Some(value) = value {
            *place.split('.').fold(&mut self.body, |within, key| &mut within[key]) = json!(value);
        }
    }

    fn header(&mut self, name: &str, value: Option<String>) {
        self.headers.extend(value.map(|value| (name.into(), value)));
    }
}

/// Gives "enabled", "adaptive" or "disabled", when the options say. Turning thinking off voids its other options.
fn take_thinking_type(thinking: &mut Thinking) -> Option<String> {
    if thinking.enabled == Some(false) {
        *thinking = Thinking::default();
        return Some("disabled".into());
    }
    thinking.kind.take().or(thinking.enabled.take().map(|_| "enabled".into()))
}

fn take_budget(thinking: &mut Thinking) -> Option<u64> {
    let effort = thinking.effort.take();
    let by_effort = EFFORT_BUDGETS.iter().find(|(name, _)| Some(*name) == effort.as_deref());
    thinking.budget_tokens.take().or(by_effort.map(|(_, budget)| *budget))
}

/// When the answer must be JSON, this gives its schema, if it has one.
fn take_json_format(format: &mut ResponseFormat) -> Option<Option<Value>> {
    (format.kind.take()? == "json").then(|| format.schema.take())
}

/// Lists the options that still have a value, as paths such as `:thinking :effort`.
fn unapplied(model: &Model) -> Vec<String> {
    let groups = [
        ("", json!(model.plain)),
        (":response-format ", json!(model.response_format)),
        (":thinking ", json!(model.thinking)),
        (":anthropic ", json!(model.anthropic)),
        (":google ", json!(model.google)),
        (":openai ", json!(model.openai)),
    ];
    let paths = groups.iter().flat_map(|(group, options)| {
        let given = options.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        given.map(move |(key, _)| format!("{group}:{key}"))
    });
    paths.collect()
}
