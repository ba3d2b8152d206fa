//! Agents: other models, which work with our own tools, offered as tools themselves.
//!
//! Listing them reads only config and the client's environment; nothing of HTTP or TLS exists before a call.
//! An agent can call the tools that it was given and no others, and never another agent.

mod answer;
pub mod api_options;
mod briefing;
pub mod catalogue;
mod client;
pub mod conversations;
mod memory;
pub mod prompt;
mod relay;
mod run;

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use futures::FutureExt;
use serde_json::{Map, Value, json};

use self::catalogue::NoKey;
use self::memory::Memory;
use crate::config::agents::Agent;
use crate::config::{Config, Grant};
use crate::session::{Call, Client};
use crate::tools::{self, Definition, Hints, Reply};

static SCHEMA: LazyLock<Arc<Map<String, Value>>> = LazyLock::new(|| {
    let schema = json!({"type": "object", "properties": {"prompt": {"type": "string"}}, "required": ["prompt"]});
    Arc::new(schema.as_object().cloned().unwrap_or_default())
});

/// Gives each agent as a tool. One whose model has no key in this client is not offered by default.
pub fn definitions(client: &Client, config: &Config) -> impl Iterator<Item = Arc<Definition>> {
    let is_free = |agent: &&Agent| tools::built_in().iter().all(|tool| tool.name != agent.name);
    config.agents.iter().filter(is_free).cloned().map(|agent| {
        let lacks_key = lacks_key(&agent, client, config).is_some();
        Arc::new(Definition {
            name: agent.name.clone(),
            title: String::new(),
            description: agent.description.clone(),
            schema: SCHEMA.clone(),
            hints: Hints::NONE,
            as_sent: &[],
            is_default: if lacks_key { |_, _| false } else { |_, _| true },
            run: Arc::new(move |arguments, call| {
                let prompt = arguments.get("prompt").and_then(Value::as_str).unwrap_or_default().into();
                answer(agent.clone(), prompt, call).boxed()
            }),
        })
    })
}

/// Says why the tool of this name is not offered, if it is an agent that wants only a key.
pub fn missing_key(name: &str, client: &Client, config: &Config) -> Option<NoKey> {
    let agent = config.agents.iter().find(|agent| agent.name == name)?;
    lacks_key(agent, client, config).filter(|_| config.offers_tool(name, true))
}

fn lacks_key(agent: &Agent, client: &Client, config: &Config) -> Option<NoKey> {
    catalogue::resolve(agent.model.as_deref(), config, &client.identity.env).err()?.downcast().ok()
}

async fn answer(agent: Agent, prompt: String, call: Call) -> Result<Reply> {
    // The project may mean to keep its code from the usual provider.
    let is_its_config = |grant: &&Grant| grant.entry.is_some() && grant.would_offer(&agent.name);
    if let Some(grant) = call.config.withheld.iter().find(is_its_config) {
        bail!("{} is not available yet. {}", agent.name, grant.advice());
    }
    let target = catalogue::resolve(agent.model.as_deref(), &call.config, call.env())?;
    let memories = &call.client.agent_memories;
    let recall = |json: &str| serde_json::from_str::<Memory>(json).unwrap_or_default();
    let earlier = memories.lock().get(&agent.name).filter(|_| agent.memory_size.is_some()).map(|json| recall(json));
    let (reply, turn) = run::run(&agent, target, &earlier.unwrap_or_default(), &prompt, None, &call).await?;
    if let (Some(size), Some(turn)) = (agent.memory_size, turn) {
        // The memory is read again, since another call of this agent may have ended meanwhile.
        let mut memories = memories.lock();
        let remembered = memories.entry(agent.name).or_default();
        *remembered = json!(recall(remembered).then(turn).window(size)).to_string();
    }
    Ok(reply)
}
