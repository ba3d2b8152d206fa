//! Which tools and agents a client is offered. All of this blocks, since some tools look for files to decide.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::base::text;
use crate::config::Config;
use crate::session::Client;
use crate::tools::{Definition, built_in};
use crate::{agents, tools};

const AS_FALLBACK: &str = "A fallback: use it when your own edit tool cannot match its target.";

/// Every tool that exists for a client, before its filter. The config's own tools come last.
pub fn all(client: &Client, config: &Config) -> Vec<Arc<Definition>> {
    let mut all = tools::all(config);
    let before_custom = all.len() - config.tools.len();
    let agents = agents::definitions(client, config).filter(|agent| !is_custom(&agent.name, config));
    all.splice(before_custom..before_custom, agents);
    all
}

pub fn offered(client: &Client, config: &Config) -> Vec<Arc<Definition>> {
    let tools = all(client, config).into_iter().filter(|tool| is_offered(tool, client, config));
    tools.map(|tool| described(tool, config)).collect()
}

/// A tool that is not offered cannot be called either.
pub fn find(name: &str, client: &Client, config: &Config) -> Result<Arc<Definition>> {
    let built_in = built_in().iter().find(|tool| tool.name == name && !is_custom(name, config)).cloned();
    match built_in.or_else(|| all(client, config).into_iter().find(|tool| tool.name == name)) {
        Some(tool) if is_offered(&tool, client, config) => Ok(tool),
        _ if let Some(grant) = config.withheld.iter().find(|grant| grant.would_offer(name)) => {
            bail!("{name} is not available yet. {}", grant.advice())
        }
        Some(_) if let Some(no_key) = agents::missing_key(name, client, config) => bail!(no_key),
        Some(_) => bail!("{name} is not enabled for this session. The user can enable it with `:add-tools [:{name}]`."),
        None => {
            let offered = offered(client, config);
            let advice = text::did_you_mean(name, offered.iter().map(|tool| tool.name.as_str()));
            bail!("There is no tool named {}.{advice}", text::shorten(name, 80))
        }
    }
}

fn is_offered(tool: &Definition, client: &Client, config: &Config) -> bool {
    // Whoever is given the tests needs this to choose a build, and no list of names can say "in such a project".
    let comes_with_tests = || {
        tool.name == "clojurescript_eval"
            && config.offers_tool_with(&tool.name, "clojure_test")
            && tools::has_cljs_builds(client, config)
    };
    config.offers_tool(&tool.name, (tool.is_default)(client, config)) || comes_with_tests()
}

fn is_custom(name: &str, config: &Config) -> bool {
    config.tools.iter().any(|tool| tool.name == name)
}

/// With the description that the config or its profile gives it.
fn described(tool: Arc<Definition>, config: &Config) -> Arc<Definition> {
    let description = match config.tool_config(&tool.name).description {
        Some(description) => description,
        None if config.fallback_tools.contains(&tool.name) => format!("{AS_FALLBACK} {}", tool.description),
        None => return tool,
    };
    Arc::new(Definition { description, ..Definition::clone(&tool) })
}
