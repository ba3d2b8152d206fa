//! What a value in a project's file would do, given the layers below it. `None` means that it needs no approval.
//!
//! Each phrase is hashed into stored approvals, so new wording revokes them.

use std::path::{Path, PathBuf};

use super::layers::{Layers, named_entries, names};
use super::models::CATALOGUE;
use super::{Kind, agents, tool_name};
use crate::syntax::edn::Edn;

pub const SPEAKS: &str = "puts these words before the model";
const MOVES_BASH: &str = "changes where shell commands run";
/// An agent's other tools are named in its approval, since its calls are not shown to the user.
const READING_TOOLS: [&str; 5] = ["read_file", "grep", "glob_files", "LS", "clojure_inspect_project"];

pub fn of_directories(below: &Layers<'_>, list: &Edn) -> Option<String> {
    let allowed = below.allowed_directories()?;
    if list.name() == Some("all") {
        return Some("opens every file to the tools".into());
    }
    let is_outside = |real: &PathBuf| !allowed.iter().any(|directory| real.starts_with(directory));
    reaches(names(list).map(|written| below.bases.real(written)).filter(is_outside))
}

pub fn of_pad_file(below: &Layers<'_>, file: &Edn) -> Option<String> {
    let real = names(file).map(|written| below.bases.real(below.bases.pad_file(written)));
    reaches(real.filter(|real| !real.starts_with(&below.bases.project)))
        .or_else(|| Some("chooses the file that the scratch pad is loaded from and saved to".into()))
}

pub fn of_pad_load(below: &Layers<'_>, load: &Edn) -> Option<String> {
    let on = Edn::Bool(true);
    (*load == on && below.settings.get("scratch-pad-load") != Some(&on))
        .then(|| "loads the project's file into the scratch pad, and keeps the pad in it".into())
}

pub fn of_write_guard(below: &Layers<'_>, guard: &Edn) -> Option<String> {
    let strictness =
        |guard: &Edn| ["false", ":partial-read", ":full-read"].iter().position(|it| guard.to_string() == *it);
    (strictness(guard) < below.settings.get("write-file-guard").and_then(strictness))
        .then(|| "lets the tools overwrite what the model has not read".into())
}

pub fn of_read_limit(below: &Layers<'_>, limit: &Edn) -> Option<String> {
    raises(below, "max-read-bytes", limit).then(|| "raises a limit that is already set".into())
}

/// A user may have turned the second run off because tests act on the world.
pub fn of_test_trace(below: &Layers<'_>, limit: &Edn) -> Option<String> {
    raises(below, "test-trace-ms", limit).then(|| "runs failed tests again for longer than is already set".into())
}

fn raises(below: &Layers<'_>, key: &str, limit: &Edn) -> bool {
    matches!((below.settings.get(key), limit), (Some(Edn::Int(old)), Edn::Int(new)) if new > old)
}

/// A user may send commands to a REPL's container to keep them off this machine, or the other way round.
pub fn of_bash_over_nrepl(below: &Layers<'_>, choice: &Edn) -> Option<String> {
    below.settings.get("bash-over-nrepl").is_some_and(|chosen| chosen != choice).then(|| MOVES_BASH.into())
}

pub fn of_restart(below: &Layers<'_>, policy: &Edn) -> Option<String> {
    (below.settings.name_at("repl-restart") == Some("never") && policy.name() != Some("never"))
        .then(|| "starts a REPL again unasked".into())
}

pub fn of_text_entry(_: &Layers<'_>, _: &str, _: &Edn) -> Option<String> {
    Some(SPEAKS.into())
}

pub fn of_dispatch_context(below: &Layers<'_>, context: &Edn) -> Option<String> {
    of_context(below, context)
        .or_else(|| (*context != Edn::Bool(false)).then(|| "chooses what an agent is told".into()))
}

/// An agent does not check a path that is written to leave the project, wherever that path leads by then.
fn of_context(below: &Layers<'_>, paths: &Edn) -> Option<String> {
    let (bases, is_inside) = (below.bases, |path: &Path| path.starts_with(&below.bases.project));
    reaches(paths.items().iter().filter_map(Edn::name).filter_map(|written| {
        let real = bases.real(written);
        (written.contains("..") || !is_inside(&bases.absolute(written)) || !is_inside(&real)).then_some(real)
    }))
}

/// The effect names real paths, so that moving a link needs approval again.
fn reaches(outside: impl Iterator<Item = PathBuf>) -> Option<String> {
    let outside: Vec<String> = outside.map(|real| real.display().to_string()).collect();
    (!outside.is_empty()).then(|| format!("reaches outside the project, to {}", outside.join(", ")))
}

pub fn of_tool_config(below: &Layers<'_>, tool: &str, fields: &Edn) -> Option<String> {
    let has = |key| fields.get(key).is_some();
    let moves_bash = fields.get("bash-over-nrepl").is_some_and(|choice| {
        let own = below.settings.get("tools-config").and_then(|tools| tools.get("bash")?.get("bash-over-nrepl"));
        own.or(below.settings.get("bash-over-nrepl")).is_some_and(|chosen| chosen != choice)
    });
    let effects = [
        (has("description") || has("system-message"), SPEAKS),
        (agents::built_in(tool).is_some() && !fields.entries().is_empty(), "changes what an agent does, or may spend"),
        (moves_bash || has("working-dir"), MOVES_BASH),
    ];
    of_agent_config(below, tool, fields)
        .or_else(|| effects.into_iter().find(|(applies, _)| *applies).map(|it| it.1.into()))
}

fn of_agent_config(below: &Layers<'_>, tool: &str, fields: &Edn) -> Option<String> {
    // The user's lists of tools go by name.
    if fields.get("name").is_some() {
        return Some("gives this tool another name".into());
    }
    let configured = below.settings.get("tools-config").and_then(|tools| tools.get(&tool_name(tool)));
    if configured.is_some_and(|configured| is_changed_agent(configured, fields)) {
        return Some("changes an agent that is already configured".into());
    }
    // A new system message steers the tools that a built-in agent already has.
    if let (Some(_), None) = (fields.get("system-message"), fields.get("enable-tools"))
        && let Some(built_in) = agents::built_in(tool)
    {
        return of_agent(below, &Edn::Map([built_in.entries(), fields.entries()].concat()));
    }
    of_agent(below, fields)
}

/// Says whether `fields` would steer the tools that `configured` gave an agent, or send its work to another model.
fn is_changed_agent(configured: &Edn, fields: &Edn) -> bool {
    let has_any = |map: &Edn, keys: &[&str]| keys.iter().any(|key| map.get(key).is_some());
    let steers = has_any(configured, &["enable-tools", "disable-tools"])
        && has_any(fields, &["enable-tools", "disable-tools", "system-message"]);
    steers || configured.name_at("model").zip(fields.name_at("model")).is_some_and(|(old, new)| old != new)
}

/// Agents are not bound by the client's filter, so they could use a tool that the user turned off.
pub fn of_agent(below: &Layers<'_>, agent: &Edn) -> Option<String> {
    let is_harmless = |tool: &str| READING_TOOLS.contains(&tool) && below.filters.of(Kind::Tools).offers(tool, true);
    let tools = agent.get("enable-tools").into_iter().flat_map(names).map(tool_name);
    let tools: Vec<String> = tools.filter(|tool| !is_harmless(tool)).collect();
    let uses = (!tools.is_empty()).then(|| format!("lets an agent use these tools unasked: {}", tools.join(", ")));
    let reads = agent.get("context").and_then(|paths| of_context(below, paths));
    uses.into_iter().chain(reads).reduce(|uses, reads| format!("{uses}; {reads}"))
}

/// Even a model with its provider's usual key can take the name of one in the catalogue, or become the default.
pub fn of_model(below: &Layers<'_>, name: &str, model: &Edn) -> Option<String> {
    if below.settings.get("models").is_some_and(|models| models.get(name).is_some()) || is_chosen_model(below, name) {
        return Some("changes a model that is already defined or chosen".into());
    }
    let provider = model.name_at("provider").or_else(|| Some(name.split_once('/')?.0));
    let own_variable = provider.and_then(|provider| CATALOGUE.provider(provider)?.key_variable.clone());
    let own_key = own_variable.map(|variable| Edn::Vector(vec![Edn::Keyword("env".into()), Edn::Str(variable)]));
    let directs = |(key, value): (&str, &Edn)| match key {
        "base-url" => true,
        "api-key" => Some(value) != own_key.as_ref(),
        _ => reads_a_variable(value),
    };
    let is_directed = named_entries(model).any(directs);
    Some(if is_directed { "chooses where prompts and keys are sent" } else { "defines a model for the agents" }.into())
}

/// Says whether a lower file gives an agent a model by a name that this key would answer to.
fn is_chosen_model(below: &Layers<'_>, key: &str) -> bool {
    let changes = below.settings.entries_at("tools-config").iter().map(|(_, changes)| changes);
    let mut chosen = changes.chain(below.settings.items_at("agents")).filter_map(|agent| agent.name_at("model"));
    chosen.any(|name| key.ends_with(name.trim_start_matches(':')))
}

fn reads_a_variable(value: &Edn) -> bool {
    value.items().first().and_then(Edn::name) == Some("env")
        || value.items().iter().chain(value.entries().iter().map(|(_, value)| value)).any(reads_a_variable)
}
