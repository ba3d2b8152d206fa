//! The agents of a config: the built-in ones as `:tools-config` leaves them, and those of `:agents`.

use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::entries::MILLISECONDS;
use super::layers::{named_entries, names, put};
use super::shape::Shape::{self, Bool, Either, Integer, List, Name, OneOf, Record, Text, ToolName};
use super::shape::{self, optional, record, required};
use super::tool_name;
use crate::syntax::edn::{self, Edn};

/// A smaller window cannot hold a useful exchange, so it means no memory.
const MIN_MEMORY: usize = 10;

pub(super) const CONTEXT: Shape = Either(&[Bool, List(&Text)]);
pub(super) const AGENT: Shape = Record(Agent::FIELDS);

static BUILT_IN: LazyLock<Edn> =
    LazyLock::new(|| edn::read(include_str!("../../config/agents.edn")).expect("the built-in agents are EDN"));

record! {
    Agent {
        id: String = required("id", Name),
        name: String = required("name", ToolName),
        description: String = required("description", Text),
        system_message: Option<String> = optional("system-message", Text),
        model: Option<String> = optional("model", Either(&[Name, Text])),
        context: Option<Context> = optional("context", CONTEXT),
        #[serde(deserialize_with = "tool_names")]
        enable_tools: Vec<String> = optional("enable-tools", Either(&[List(&Name), OneOf(&[":all", "nil"])])),
        #[serde(deserialize_with = "tool_names")]
        disable_tools: Vec<String> = optional("disable-tools", Either(&[List(&Name), OneOf(&["nil"])])),
        /// The agent remembers this many messages between calls.
        #[serde(deserialize_with = "memory_size")]
        memory_size: Option<usize> = optional("memory-size", Either(&[Integer(0, 100_000), OneOf(&["false", "nil"])])),
        track_file_changes: Option<bool> = optional("track-file-changes", Bool),
        max_steps: Option<usize> = optional("max-steps", Integer(1, 1000)),
        timeout_ms: Option<u64> = optional("timeout-ms", MILLISECONDS),
    }
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Context {
    /// `true` gives the agent the project's summary and its overview.
    Project(bool),
    Files(Vec<String>),
}

impl Agent {
    /// Reads a file's one agent, which needs no name, since it is no tool.
    pub fn read(text: &str) -> Result<Self, String> {
        let agent = edn::read(text)?;
        let Edn::Map(entries) = &agent else { return Err("it must hold one agent's map".into()) };
        shape::check_entries(entries, "", |key| shape::field(Agent::FIELDS, key)).map_err(|fault| fault.message)?;
        agent.decode().map_err(|error| error.to_string())
    }
}

fn tool_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Ok(names(&Edn::from(&Value::deserialize(input)?)).map(tool_name).collect())
}

fn memory_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<usize>, D::Error> {
    Ok(usize::deserialize(Value::deserialize(input)?).ok().filter(|size| *size >= MIN_MEMORY))
}

/// An entry of `:agents` replaces whole the agent that has its id or its name.
pub(super) fn configured(settings: &Edn) -> Result<Vec<Agent>> {
    let mut built_in = BUILT_IN.items().to_vec();
    for agent in &mut built_in {
        let name = agent.name_at("name").unwrap_or_default().to_owned();
        if let Some(context) = settings.get("dispatch-agent-context").filter(|_| name == "dispatch_agent") {
            put(agent, "context", context);
        }
        let changes = settings.get("tools-config").and_then(|tools| tools.get(&name)).unwrap_or(&Edn::Nil);
        named_entries(changes).filter(|(key, _)| *key != "id").for_each(|(key, value)| put(agent, key, value));
    }
    let mut agents: Vec<&Edn> = Vec::new();
    for agent in built_in.iter().chain(settings.items_at("agents")) {
        agents.retain(|earlier| names_of(earlier).zip(names_of(agent)).all(|(old, new)| old != new));
        agents.push(agent);
    }
    agents.into_iter().map(Edn::decode).collect()
}

/// Gives an agent's id and its name, as [`tool_name`] spells them.
pub(super) fn names_of(agent: &Edn) -> impl Iterator<Item = String> {
    ["id", "name"].into_iter().filter_map(|key| agent.name_at(key)).map(tool_name)
}

pub(super) fn built_in(name: &str) -> Option<&'static Edn> {
    BUILT_IN.items().iter().find(|agent| agent.name_at("name") == Some(&tool_name(name)))
}

/// Checks the entries of `:tools-config` that change a built-in agent.
pub(super) fn check_changes(tools_config: &Edn) -> Result<(), String> {
    let is_agent = |tool: &Edn| tool.name().and_then(built_in).is_some();
    tools_config.entries().iter().filter(|(tool, _)| is_agent(tool)).try_for_each(|(tool, changes)| {
        let checked =
            shape::check_entries(changes.entries(), &tool.to_string(), |key| shape::field(Agent::FIELDS, key));
        checked.map_err(|fault| fault.message)
    })
}
