//! Checks arguments against a tool's schema, after undoing what clients do to them on the way.

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::{Arguments, Definition};
use crate::base::text;

pub fn check(mut arguments: Arguments, tool: &Definition) -> Result<Arguments> {
    let no_properties = Arguments::new();
    let properties = tool.schema.get("properties").and_then(Value::as_object).unwrap_or(&no_properties);
    let required = tool.schema.get("required").and_then(Value::as_array);
    let required: Vec<&str> = required.into_iter().flatten().filter_map(Value::as_str).collect();

    // Some clients fill every optional argument with an empty stand-in.
    arguments.retain(|name, value| {
        tool.as_sent.contains(&name.as_str())
            || !(value.is_null() || (value == "" && !required.contains(&name.as_str())))
    });
    // Upstream's tools asked for one, and never read it.
    if !properties.contains_key("explanation") {
        arguments.shift_remove("explanation");
    }
    let absent: Vec<&str> =
        properties.keys().map(String::as_str).filter(|name| !arguments.contains_key(*name)).collect();
    for (name, value) in &mut arguments {
        match properties.get(name) {
            Some(_) if tool.as_sent.contains(&name.as_str()) => {}
            Some(property) => conform(value, property).map_err(|wanted| {
                anyhow!("`{name}` must be {wanted}, but got {}.", text::shorten(&value.to_string(), 80))
            })?,
            // Any other unknown argument is harmless, but to ignore a misspelt one would change the call's meaning.
            None => {
                if let Some(meant) = text::nearest(name, absent.iter().copied()) {
                    bail!("{} has no argument `{}`. Did you mean `{meant}`?", tool.name, text::shorten(name, 80));
                }
            }
        }
    }
    let missing: Vec<&str> = absent.into_iter().filter(|name| required.contains(name)).collect();
    if !missing.is_empty() {
        bail!("{} needs `{}`.", tool.name, missing.join("`, `"));
    }
    Ok(arguments)
}

/// Decodes a value that was sent as a string. The error says what is wanted.
fn conform(value: &mut Value, property: &Value) -> Result<(), String> {
    let wanted = property["type"].as_str().unwrap_or_default();
    if !matches!(wanted, "string" | "")
        && let Some(Ok(decoded)) = value.as_str().map(serde_json::from_str)
    {
        *value = decoded;
    }
    if wanted == "integer"
        && let Some(whole) = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0)
    {
        *value = (whole as i64).into();
    }
    let (least, most) = (property["minimum"].as_i64(), property["maximum"].as_i64());
    let in_range = |number| least.is_none_or(|least| number >= least) && most.is_none_or(|most| number <= most);
    let choices = property["enum"].as_array();
    Err(match wanted {
        _ if choices.is_some_and(|choices| !choices.contains(value)) => format!("one of {}", property["enum"]),
        "integer" if !value.as_i64().is_some_and(in_range) => match (least, most) {
            (Some(least), Some(most)) => format!("an integer from {least} to {most}"),
            (Some(least), None) => format!("an integer of at least {least}"),
            _ => "an integer".into(),
        },
        "number" if !value.is_number() => "a number".into(),
        "string" if !value.is_string() => "a string".into(),
        "boolean" if !value.is_boolean() => "true or false".into(),
        "array" if !value.is_array() => "an array".into(),
        "object" if !value.is_object() => "an object".into(),
        _ => return Ok(()),
    })
}
