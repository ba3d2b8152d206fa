//! What an agent starts from: its tools and its system message.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use crate::base::text;
use crate::config::agents::{Agent, Context};
use crate::config::{is_opt_in, tool_name};
use crate::fs;
use crate::session::Call;
use crate::tools::overview;
use crate::tools::{self, Definition};

const MAX_CONTEXT_BYTES: usize = 200_000;
/// Among an agent's tools, this stands for every one that is on by default and not disabled, or that the config adds.
pub const ALL: &str = "all";
const SUMMARY_FILE: &str = "PROJECT_SUMMARY.md";

/// The client's filter plays no part: a profile may hide a tool from the client and leave it to an agent.
/// This blocks, since a tool may look at the project's files to say whether it is on by default.
pub fn tools(agent: &Agent, call: &Call) -> Result<Vec<Arc<Definition>>> {
    let mut tools = tools::all(&call.config);
    let known: Vec<String> = tools.iter().map(|tool| tool_name(&tool.name)).collect();
    // A tool that no longer exists is harmless, but a misspelling would add or withhold one unnoticed.
    for name in
        agent.enable_tools.iter().chain(&agent.disable_tools).filter(|name| *name != ALL && !known.contains(name))
    {
        if let Some(meant) = text::nearest(name, known.iter().map(String::as_str)) {
            bail!("The config of {} names a tool :{name}, which does not exist. Did you mean :{meant}?", agent.name);
        }
    }
    let (agents, takes_all) = (&call.config.agents, agent.enable_tools.iter().any(|name| name == ALL));
    tools.retain(|tool| {
        let name = tool_name(&tool.name);
        let is_usual = || {
            let by_default = !is_opt_in(&name) && (tool.is_default)(&call.client, &call.config);
            (by_default && !call.config.turned_off.contains(&name)) || call.config.offers_tool(&tool.name, false)
        };
        (agent.enable_tools.contains(&name) || (takes_all && is_usual()))
            && !agent.disable_tools.contains(&name)
            && agents.iter().all(|agent| agent.name != tool.name)
    });
    Ok(tools)
}

pub async fn system_message(agent: &Agent, has_tools: bool, call: &Call) -> Result<String> {
    let root = call.root();
    let mut parts = vec![agent.system_message.clone().unwrap_or_else(|| agent.description.clone())];
    if has_tools {
        parts.push(format!("The project is in {}, and relative paths start there.", root.display()));
    }
    let context = agent.context.clone();
    if let Some(Context::Project(true)) = context {
        parts.extend(overview::describe(call).await.ok());
    }
    call.blocking(move |call| {
        let paths = match context {
            Some(Context::Files(paths)) => paths,
            Some(Context::Project(true)) if call.root().join(SUMMARY_FILE).is_file() => vec![SUMMARY_FILE.into()],
            _ => Vec::new(),
        };
        let mut bytes = 0;
        for path in paths {
            let content = read(&path, call).with_context(|| format!("The agent's :context names {path}"))?;
            bytes += content.len();
            ensure!(bytes <= MAX_CONTEXT_BYTES, "With {path}, the agent's :context is over {MAX_CONTEXT_BYTES} bytes.");
            parts.push(format!("<file path={path:?}>\n{content}\n</file>"));
        }
        Ok(parts.join("\n\n"))
    })
    .await
}

/// A path that is written to lie outside the project was the user's choice. A link that leads out was not.
fn read(written: &str, call: &Call) -> Result<String> {
    let root = call.root();
    let path = call.client.config_source().bases.absolute(written);
    let leaves = !path.starts_with(root) || Path::new(written).components().next() == Some(Component::ParentDir);
    let path: PathBuf = if leaves { path } else { call.path(path)?.to_path_buf() };
    let document = fs::Document::read(&path)?;
    fs::ensure_text(document.bytes(), written)?;
    Ok(document.into_text())
}
