//! The Malli tools. They take schemas and data as EDN text, JSON text or a JSON value, and each becomes EDN text.

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ensure_small, library};
use crate::session::Call;
use crate::syntax::edn::{self, Edn};
use crate::tools::{Hints, Reply, Tool};

/// The types whose children are values, not schemas.
const LITERAL_TYPES: [&str; 4] = ["enum", "=", "not=", "re"];

/// Check data against a Malli schema. If the project's REPL has Malli, its registry and vars can be named.
#[derive(Deserialize, JsonSchema)]
pub struct ValidateSchema {
    /// EDN, such as [:map [:id :int]].
    #[schemars(with = "String")]
    schema: Value,
    /// EDN or JSON. Put a string in quotes.
    #[schemars(with = "String")]
    data: Value,
}

impl Tool for ValidateSchema {
    const NAME: &str = "validate-schema";
    const TITLE: &str = "Validate with Malli";
    const HINTS: Hints = Hints::READ_ONLY;
    const AS_SENT: &[&str] = &["schema", "data"];

    async fn run(self, call: &Call) -> Result<Reply> {
        let explained = async {
            let (schema, (data, notation)) = (schema(&self.schema)?, data(&self.data)?);
            library::run(call, "validate", &[&schema, &data, notation]).await
        };
        let explanation = explained.await.context("Error validating schema")?;
        Ok(match explanation.as_str() {
            "" => Reply { structured: Some(json!({"valid": true})), .."Validation successful.".into() },
            _ => Reply {
                structured: Some(json!({"valid": false, "explanation": explanation})),
                ..Reply::error(format!("Validation failed: {explanation}"))
            },
        })
    }
}

/// Make a random value that fits a Malli schema.
#[derive(Deserialize, JsonSchema)]
pub struct GenerateSample {
    /// EDN, such as [:map [:id :int]].
    #[schemars(with = "String")]
    schema: Value,
    /// The same seed gives the same value.
    seed: Option<i64>,
}

impl Tool for GenerateSample {
    const NAME: &str = "generate-sample";
    const TITLE: &str = "Generate with Malli";
    const HINTS: Hints = Hints { idempotent: None, ..Hints::READ_ONLY };
    const AS_SENT: &[&str] = &["schema"];

    async fn run(self, call: &Call) -> Result<Reply> {
        let seed = self.seed.map_or("nil".into(), |seed| seed.to_string());
        let sample = async { library::run(call, "generate", &[&schema(&self.schema)?, &seed]).await };
        Ok(reply("Generated sample", "sample", sample.await.context("Error generating sample")?))
    }
}

/// Infer a Malli schema from sample values.
#[derive(Deserialize, JsonSchema)]
pub struct InferSchema {
    /// A vector of samples, as EDN or JSON.
    #[schemars(with = "String")]
    data: Value,
}

impl Tool for InferSchema {
    const NAME: &str = "infer-schema";
    const TITLE: &str = "Infer with Malli";
    const HINTS: Hints = Hints::READ_ONLY;
    const AS_SENT: &[&str] = &["data"];

    async fn run(self, call: &Call) -> Result<Reply> {
        let inferred = async {
            let (data, notation) = data(&self.data)?;
            library::run(call, "infer", &[&data, notation]).await
        };
        Ok(reply("Inferred schema", "schema", inferred.await.context("Error inferring schema")?))
    }
}

pub fn schema(sent: &Value) -> Result<String> {
    let text = match sent {
        Value::String(text) => match (serde_json::from_str::<Value>(text), edn::read(text)) {
            (Ok(json), _) => from_json(&json).to_string(),
            (_, Ok(Edn::Symbol(word))) if !word.contains('/') => type_name(&word).to_string(),
            (_, Ok(_)) => text.clone(),
            (_, Err(cause)) => bail!("`schema`, {cause}"),
        },
        json => from_json(json).to_string(),
    };
    ensure_small("schema", &text).map(|()| text)
}

/// With "json" if it came as JSON, which has no keywords or sets, and otherwise "edn".
pub fn data(sent: &Value) -> Result<(String, &'static str)> {
    let as_json = |json: &Value| (Edn::from(json).to_string(), "json");
    let (text, notation) = match sent {
        Value::String(text) => match (serde_json::from_str::<Value>(text), edn::read(text)) {
            (Ok(json), _) if has_object(&json) => as_json(&json),
            (_, Err(cause)) if text.trim_start().starts_with(['{', '[', '(', '#']) => bail!("`data`, {cause}"),
            // Plain words are a string that was sent without its quotes.
            (_, Err(_) | Ok(Edn::Symbol(_) | Edn::Other(_))) if !is_number(text) => as_json(sent),
            (_, Ok(Edn::Nil)) if text.trim() != "nil" => as_json(sent),
            _ => (text.clone(), "edn"),
        },
        json => as_json(json),
    };
    ensure_small("data", &text).map(|()| (text, notation))
}

/// The structured result has the value as JSON, and as EDN since JSON loses its types.
fn reply(label: &str, key: &str, printed: String) -> Reply {
    let value = edn::read(&printed).map_or(Value::Null, |value| Value::from(&value));
    Reply { structured: Some(json!({key: value, "edn": printed})), ..format!("{label}: {printed}").into() }
}

/// Those that our reader leaves as text: 1/2, 10N, 1.5M.
fn is_number(text: &str) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let text = text.trim().trim_start_matches('-');
    text.strip_suffix(['N', 'M']).is_some_and(digits)
        || text.split_once('/').is_some_and(|(top, bottom)| digits(top) && digits(bottom))
}

fn has_object(json: &Value) -> bool {
    json.is_object() || json.as_array().is_some_and(|items| items.iter().any(has_object))
}

fn from_json(schema: &Value) -> Edn {
    match schema {
        Value::String(name) => type_name(name),
        Value::Array(items) => {
            let head = items.first().and_then(Value::as_str).unwrap_or_default().trim_start_matches(':');
            let has_entries = matches!(head, "map" | "multi" | "orn" | "catn" | "altn" | "andn");
            let child = |(index, child): (usize, &Value)| match child {
                Value::Array(entry) if has_entries => {
                    let key =
                        |key: &Value| key.as_str().filter(|_| head != "multi").map_or_else(|| key.into(), keyword);
                    Edn::Vector(entry.iter().take(1).map(key).chain(entry.iter().skip(1).map(from_json)).collect())
                }
                _ if index > 0 && !child.is_object() && LITERAL_TYPES.contains(&head) => child.into(),
                _ => from_json(child),
            };
            Edn::Vector(items.iter().enumerate().map(child).collect())
        }
        Value::Object(properties) => {
            let property = |(key, value): (&String, &Value)| match value.as_str() {
                Some(name) if key == "dispatch" => (keyword(key), keyword(name)),
                _ => (keyword(key), value.into()),
            };
            Edn::Map(properties.iter().map(property).collect())
        }
        other => other.into(),
    }
}

/// Malli names predicates by symbols, and all else by keywords.
fn type_name(name: &str) -> Edn {
    match keyword(name) {
        Edn::Keyword(name) if name.ends_with('?') && name != "?" => Edn::Symbol(name),
        other => other,
    }
}

/// A name that would not read back as one keyword stays a string.
fn keyword(name: &str) -> Edn {
    let keyword = Edn::Keyword(name.trim_start_matches(':').into());
    if edn::read(&keyword.to_string()).as_ref() == Ok(&keyword) { keyword } else { Edn::Str(name.into()) }
}
