//! Which tools there are, and which of them a session is offered.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};

use super::Definition;
use crate::agents;
use crate::base::text;
use crate::config::Config;
use crate::session::Client;

const AS_FALLBACK: &str = "A fallback: use it when your own edit tool cannot match its target.";

/// In the order that clients list them.
static BUILT_IN: LazyLock<Vec<Arc<Definition>>> = LazyLock::new(|| {
    let groups: [Vec<Definition>; _] = [
        // REPLs
        vec![
            Definition::of::<super::clojure_eval::ClojureEval>(),
            Definition::of::<super::clojure_repl::ClojureRepl>(),
            Definition::of::<super::repl_output::ReplOutput>(),
            Definition::of::<super::runtime_status::RuntimeStatus>(),
            Definition::of::<super::list_nrepl_ports::ListNreplPorts>(),
        ],
        // Reload, test and look-up
        vec![
            Definition::of::<super::clojure_reload::ClojureReload>(),
            Definition::of::<super::clojure_test::ClojureTest>(),
            Definition::of::<super::clojure_lookup::ClojureLookup>(),
            Definition::of::<super::clojurescript_eval::ClojureScriptEval>(),
        ],
        // Files, projects and dependencies
        vec![
            Definition::of::<super::read_file::ReadFile>(),
            Definition::of::<super::grep::Grep>(),
            Definition::of::<super::glob_files::GlobFiles>(),
            Definition::of::<super::ls::Ls>(),
            Definition::of::<super::clojure_edit::ClojureEdit>(),
            Definition::of::<super::clojure_edit_replace_sexp::ReplaceSexp>(),
            Definition::of::<super::clojure_update_sexp::UpdateSexp>(),
            Definition::of::<super::file_edit::FileEdit>(),
            Definition::of::<super::file_write::FileWrite>(),
            Definition::of::<super::paren_repair::ParenRepair>(),
            Definition::of::<super::bash::Bash>(),
            Definition::of::<super::clojure_inspect_project::InspectProject>(),
            Definition::of::<super::deps_list::DepsList>(),
            Definition::of::<super::deps_grep::DepsGrep>(),
            Definition::of::<super::deps_read::DepsRead>(),
        ],
        // The scratch pad
        vec![Definition::of::<super::scratch_pad::ScratchPad>()],
        // The toolbox
        super::toolbox::all(),
    ];
    groups.into_iter().flatten().map(Arc::new).collect()
});

pub fn built_in() -> &'static [Arc<Definition>] {
    &BUILT_IN
}

/// Every tool that exists for a session, before its filter.
pub fn all(client: &Client, config: &Config) -> Vec<Arc<Definition>> {
    let mut tools: Vec<_> = built_in().iter().cloned().chain(agents::definitions(client, config)).collect();
    tools.retain(|tool| !is_custom(&tool.name, config));
    tools.extend(config.tools.iter().map(|tool| Arc::new(super::custom::definition(tool))));
    tools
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
            let advice = text::nearest(name, offered.iter().map(|tool| tool.name.as_str()))
                .map_or(String::new(), |meant| format!(" Did you mean {meant}?"));
            bail!("There is no tool named {}.{advice}", text::shorten(name, 80))
        }
    }
}

fn is_offered(tool: &Definition, client: &Client, config: &Config) -> bool {
    config.offers_tool(&tool.name, (tool.is_default)(client, config))
}

fn is_custom(name: &str, config: &Config) -> bool {
    config.tools.iter().any(|tool| tool.name == name)
}

/// With the description that the config or its profile gives it.
fn described(tool: Arc<Definition>, config: &Config) -> Arc<Definition> {
    let description = match config.tool_config(&tool.name).and_then(|settings| settings.get("description")?.name()) {
        Some(description) => description.into(),
        None if config.fallback_tools.contains(&tool.name) => format!("{AS_FALLBACK} {}", tool.description),
        None => return tool,
    };
    Arc::new(Definition { description, ..Definition::clone(&tool) })
}
