//! Edits Codex's `config.toml` in place, keeping comments, order and layout.

use anyhow::{Context, Result};
use toml_edit::{Array, Decor, DocumentMut, Item, Table, TableLike, Value};

use super::NAME;
use super::server::{Server, ServerEntry};
use crate::cli::withheld_variables;

const SERVERS: &str = "mcp_servers";
/// No TOML file can hold this character.
const CUT_MARK: &str = "\0";
/// Codex gives up on a call after a minute, and progress does not extend that.
const TOOL_TIMEOUT_SECONDS: i64 = 600;

pub fn entry(text: &str) -> Result<Option<ServerEntry>> {
    let document = parse(text)?;
    Ok(document.get(SERVERS).and_then(|servers| servers.get(NAME)).map(|entry| {
        let args = entry.get("args").and_then(Item::as_array).into_iter().flatten();
        ServerEntry {
            command: entry.get("command").and_then(Item::as_str).map(String::from),
            args: args.filter_map(Value::as_str).map(String::from).collect(),
        }
    }))
}

pub fn add(text: &str, server: &Server) -> Result<String> {
    let old = entry(text)?;
    let replaces_arguments = server.replaces_arguments(old.as_ref())?;
    let mut document = parse(text)?;
    let entry = table(table(document.as_table_mut(), SERVERS)?, NAME)?;
    if old.as_ref().and_then(|old| old.command.as_ref()) != Some(&server.program) {
        set(entry, "command", &server.program);
    }
    if replaces_arguments {
        set(entry, "args", Array::from_iter(&server.arguments));
    }
    if old.is_none() {
        set(entry, "env_vars", Array::from_iter(withheld_variables::BY_CODEX));
        set(entry, "tool_timeout_sec", TOOL_TIMEOUT_SECONDS);
    }
    for (name, value) in &server.env {
        table(entry, "env")?.entry(name).or_insert(toml_edit::value(value));
    }
    Ok(document.to_string())
}

pub fn remove(text: &str) -> Result<String> {
    let mut document = parse(text)?;
    let servers = document.as_table_mut().get_mut(SERVERS).and_then(Item::as_table_like_mut);
    let Some(servers) = servers.filter(|servers| servers.contains_key(NAME)) else { return Ok(text.into()) };
    // The comments above our header may be the end of another table, but the parser would drop them with ours.
    // So our table is emptied, and then its header is cut from the text.
    let above = |table: &Table| table.decor().prefix()?.as_str().filter(|it| it.contains('#')).map(String::from);
    let ours = servers.get_mut(NAME).and_then(Item::as_table_mut);
    let Some((comments, ours)) = ours.and_then(|ours| Some((above(ours)?, ours))) else {
        servers.remove(NAME);
        return Ok(document.to_string());
    };
    ours.clear();
    *ours.decor_mut() = Decor::new(format!("{}\n", comments.trim_end()), CUT_MARK);
    Ok(document.to_string().split_inclusive('\n').filter(|line| !line.contains(CUT_MARK)).collect())
}

fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().context("it is not TOML")
}

/// Gives the table under `key`, made if it is missing.
fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("its `{key}` is not a table"))
}

/// Keeps the comments around the old value.
fn set(table: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let mut value = value.into();
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}
