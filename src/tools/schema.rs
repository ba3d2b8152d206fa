//! Derives a tool's description and schema, in the subset of JSON Schema that every client takes.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::base::text;

pub fn of<T: JsonSchema>() -> (String, Map<String, Value>) {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    split_off_description(settings.into_generator().into_root_schema_for::<T>().to_value())
}

fn split_off_description(mut schema: Value) -> (String, Map<String, Value>) {
    simplify(&mut schema);
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.entry("properties").or_insert_with(|| json!({}));
    let description = schema.shift_remove("description");
    (description.as_ref().and_then(Value::as_str).unwrap_or_default().into(), schema)
}

fn simplify(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| !matches!(key.as_str(), "$schema" | "title" | "format") && !value.is_null());
    if let Some(Value::Array(types)) = schema.get("type") {
        let only = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".into(), only);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = text::one_line(description);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
    if let Some(items) = schema.get_mut("items") {
        simplify(items);
    }
}
