//! Edits JSON settings in place, keeping comments, order and layout.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::NAME;
use super::server::{Server, ServerEntry};

/// Comments and trailing commas are allowed. The rest of JSON5 would be a slip that no client reads.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn entry(text: &str, servers_key: &str) -> Result<Option<ServerEntry>> {
    let settings = read(text)?;
    let entry = settings[servers_key].get(NAME).map(|entry| serde_json::from_value(entry.clone()));
    entry.transpose().with_context(|| format!("its entry `{NAME}` is malformed"))
}

pub fn add(text: &str, servers_key: &str, server: &Server) -> Result<String> {
    let replaces_arguments = server.replaces_arguments(entry(text, servers_key)?.as_ref())?;
    edit(text, |settings| {
        let entry = object(&object(settings, servers_key)?, NAME)?;
        if server.is_typed {
            set(&entry, "type", "stdio".into());
        }
        if text_at(&entry, "command").as_ref() != Some(&server.program) {
            set(&entry, "command", server.program.as_str().into());
        }
        if replaces_arguments {
            set(&entry, "args", CstInputValue::Array(server.arguments.iter().map(Into::into).collect()));
        }
        for (name, value) in &server.env {
            let env = object(&entry, "env")?;
            if env.get(name).is_none() {
                env.append(name, value.into());
            }
        }
        Ok(())
    })
}

pub fn remove(text: &str, servers_key: &str) -> Result<String> {
    prune(text, |settings| {
        if let Some(entry) = settings.object_value(servers_key).and_then(|servers| servers.get(NAME)) {
            entry.remove();
        }
    })
}

/// Gives `Null` if the text holds no value.
pub fn read(text: &str) -> Result<Value> {
    jsonc_parser::parse_to_serde_value(text, &DIALECT).context("it is not JSON")
}

pub fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let root = parse(text)?;
    change(&root.object_value_or_create().context("it does not hold a JSON object")?)?;
    Ok(root.to_string())
}

/// Makes an edit that only takes away, so an empty text stays empty.
pub fn prune(text: &str, change: impl FnOnce(&CstObject)) -> Result<String> {
    let root = parse(text)?;
    root.object_value().inspect(|settings| change(settings));
    Ok(root.to_string())
}

fn parse(text: &str) -> Result<CstRootNode> {
    CstRootNode::parse(text, &DIALECT).context("it is not JSON")
}

/// Gives the object under `key`, made if it is missing.
pub fn object(parent: &CstObject, key: &str) -> Result<CstObject> {
    parent.object_value_or_create(key).with_context(|| format!("its `{key}` is not an object"))
}

/// Gives the array under `key`, made if it is missing.
pub fn array(parent: &CstObject, key: &str) -> Result<CstArray> {
    parent.array_value_or_create(key).with_context(|| format!("its `{key}` is not an array"))
}

pub fn text_of(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

pub fn text_at(parent: &CstObject, key: &str) -> Option<String> {
    text_of(&parent.get(key)?.value()?)
}

pub fn set(parent: &CstObject, key: &str, value: CstInputValue) {
    match parent.get(key) {
        Some(property) => property.set_value(value),
        None => drop(parent.append(key, value)),
    }
}
