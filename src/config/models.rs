//! The entries of `:models`, and of the catalogue.

use std::sync::LazyLock;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::layers::named_entries;
use super::shape::Shape::{self, Any, Bool, Checked, Either, Integer, List, MapOf, Name, Number, OneOf, Record, Text};
use super::shape::{optional, record, required};
use super::{Grant, Trusted};
use crate::syntax::edn::{self, Edn};

const TEXT_SOURCE: Shape = Checked(&Any, |value| match (value, value.items()) {
    (Edn::Str(text), _) if !text.trim().is_empty() => Ok(()),
    (_, [Edn::Keyword(tag), Edn::Str(_)]) if tag == "env" => Ok(()),
    _ => Err("give a string, or [:env \"NAME\"]".into()),
});
const TOKENS: Shape = Integer(1, 1_000_000);
pub(super) const MODELS: Shape = MapOf(&Name, &Record(Model::FIELDS));

record! {
    /// A model has no `Debug`, since it may hold a key.
    Model {
        provider: Option<String> = optional("provider", Name),
        model_name: Option<TextSource> = required("model-name", TEXT_SOURCE),
        api_key: Option<TextSource> = optional("api-key", TEXT_SOURCE),
        base_url: Option<TextSource> = optional("base-url", TEXT_SOURCE),
        max_retries: Option<u64> = optional("max-retries", Integer(0, 10)),
        timeout_ms: Option<u64> = optional("timeout", Integer(1000, 600_000)),
        log_requests: bool = optional("log-requests", Bool),
        log_responses: bool = optional("log-responses", Bool),
        response_format: ResponseFormat = optional("response-format", Record(ResponseFormat::FIELDS)),
        thinking: Thinking = optional("thinking", Record(Thinking::FIELDS)),
        anthropic: AnthropicOptions = optional("anthropic", Record(AnthropicOptions::FIELDS)),
        google: GoogleOptions = optional("google", Record(GoogleOptions::FIELDS)),
        openai: OpenAiOptions = optional("openai", Record(OpenAiOptions::FIELDS)),
    }
    keys {
        optional("temperature", Number(0, 2)),
        optional("top-p", Number(0, 1)),
        optional("top-k", Integer(1, 1000)),
        optional("max-tokens", TOKENS),
        optional("seed", Integer(i64::MIN, i64::MAX)),
        optional("frequency-penalty", Number(-2, 2)),
        optional("presence-penalty", Number(-2, 2)),
        optional("stop-sequences", List(&Text)),
        optional("listeners", List(&Any)),
    }
    fields {
        /// Here and in the groups below, `plain` holds the options that are sent as they are written.
        #[serde(flatten)]
        plain: Map<String, Value>,
    }
}

record! {
    #[derive(Serialize)]
    ResponseFormat {
        kind: Option<String> = required("type", OneOf(&[":json", ":text"])),
        schema: Option<Value> = optional("schema", MapOf(&Any, &Any)),
    }
}

record! {
    #[derive(Serialize)]
    Thinking {
        enabled: Option<bool> = optional("enabled", Bool),
        #[serde(skip_serializing)]
        is_shown: bool = optional("return", Bool),
        /// When this is unset, only the signed thinking that a provider wants back is sent.
        #[serde(skip_serializing)]
        send: Option<bool> = optional("send", Bool),
        kind: Option<String> = optional("type", OneOf(&[":enabled", ":adaptive"])),
        display: Option<String> = optional("display", OneOf(&[":summarized", ":omitted"])),
        budget_tokens: Option<u64> = optional("budget-tokens", TOKENS),
        effort: Option<String> = optional("effort", OneOf(&[":low", ":medium", ":high", ":xhigh", ":max"])),
    }
}

record! {
    #[derive(Serialize)]
    AnthropicOptions {
        version: Option<String> = optional("version", Text),
        beta: Option<String> = optional("beta", Either(&[Text, OneOf(&["nil"])])),
        cache_system_messages: Option<bool> = optional("cache-system-messages", Bool),
        cache_tools: Option<bool> = optional("cache-tools", Bool),
    }
}

record! {
    #[derive(Serialize)]
    GoogleOptions {
        allow_code_execution: Option<bool> = optional("allow-code-execution", Bool),
        include_code_execution_output: Option<bool> = optional("include-code-execution-output", Bool),
        project_id: Option<Value> = optional("project-id", TEXT_SOURCE),
        safety_settings: Option<Map<String, Value>> = optional("safety-settings", MapOf(&Name, &Name)),
    }
    keys {
        optional("response-logprobs", Bool),
        optional("logprobs", Integer(0, 20)),
        optional("enable-enhanced-civic-answers", Bool),
    }
    fields {
        #[serde(flatten)]
        plain: Map<String, Value>,
    }
}

record! {
    #[derive(Serialize)]
    OpenAiOptions {
        api: Option<Protocol> = optional("api", OneOf(&[":chat", ":responses"])),
        organization_id: Option<String> = optional("organization-id", Text),
        project_id: Option<String> = optional("project-id", Text),
        strict_json_schema: Option<bool> = optional("strict-json-schema", Bool),
        strict_tools: Option<bool> = optional("strict-tools", Bool),
    }
    keys {
        optional("max-completion-tokens", TOKENS),
        optional("logit-bias", MapOf(&Text, &Integer(-100, 100))),
        optional("parallel-tool-calls", Bool),
        optional("user", Text),
        optional("store", Bool),
        optional("metadata", MapOf(&Text, &Text)),
        optional("service-tier", Text),
    }
    fields {
        #[serde(flatten)]
        plain: Map<String, Value>,
    }
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum TextSource {
    Literal(String),
    /// This is `[:env "NAME"]`, which each client reads from its own environment.
    Variable(serde::de::IgnoredAny, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Anthropic,
    Gemini,
    /// This is OpenAI's Chat Completions, which compatible servers speak.
    Chat,
    /// This is OpenAI's Responses, which its newer models need.
    Responses,
    Mistral,
}

/// `config/models.edn` explains these fields.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Provider {
    pub protocol: Protocol,
    pub url: String,
    pub key_variable: Option<String>,
    pub url_variable: Option<String>,
    pub url_suffix: Option<String>,
    pub default: Option<String>,
}

/// Each list holds keys with their values, in the order of the file.
pub struct Catalogue {
    pub providers: Vec<(String, Provider)>,
    pub models: Vec<(String, Model)>,
    /// Each of these keys comes with that of its successor.
    pub retired: Vec<(String, String)>,
    pub aliases: Vec<(String, String)>,
}

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let file = &edn::read(include_str!("../../config/models.edn")).expect("the catalogue is EDN");
    Catalogue {
        providers: section(file, "providers").expect("the providers are valid"),
        models: section(file, "models").expect("the models are valid"),
        retired: section(file, "retired").expect("the retired models are valid"),
        aliases: section(file, "aliases").expect("the aliases are valid"),
    }
});

impl Catalogue {
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|(known, _)| known == name).map(|(_, provider)| provider)
    }
}

/// Lists the models that apply, and then those that await approval.
pub(super) fn configured(settings: &Edn, withheld: &[Grant]) -> Result<Vec<(String, Trusted<Model>)>> {
    let approved = section(settings, "models")?.into_iter().map(|(name, model)| (name, Ok(model)));
    let waiting = withheld.iter().filter(|grant| grant.key == "models");
    Ok(approved.chain(waiting.filter_map(|grant| Some((grant.entry.clone()?, Err(grant.advice()))))).collect())
}

/// Decodes by way of JSON, since a schema or a listener may be any EDN at all.
fn section<T: DeserializeOwned>(settings: &Edn, key: &str) -> Result<Vec<(String, T)>> {
    let entries = settings.get(key).into_iter().flat_map(named_entries);
    entries.map(|(name, value)| Ok((name.into(), serde_json::from_value(value.into())?))).collect()
}
