use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::base::text;
use crate::repl::discovery::{self, FoundServer};
use crate::session::Call;

/// List the nREPL servers running on this machine, with each one's port, dialect and folder.
#[derive(Deserialize, JsonSchema)]
pub struct ListNreplPorts {}

impl Tool for ListNreplPorts {
    const NAME: &str = "list_nrepl_ports";
    const TITLE: &str = "Find nREPL servers";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(render(&discovery::find_servers(call.pool(), call.root().into()).await, call.root()).into())
    }
}

fn render(servers: &[FoundServer], project: &Path) -> String {
    if servers.is_empty() {
        return "No nREPL servers found. `clojure_repl` with action `start`, or `clj-mcp repl start`, launches one."
            .into();
    }
    let (here, elsewhere): (Vec<_>, Vec<_>) = servers.iter().partition(|server| server.dir.as_deref() == Some(project));
    let mut out = String::from("Discovered nREPL servers:\n");
    let headings = [format!("In current directory ({})", project.display()), "In other directories".into()];
    for (heading, group) in headings.iter().zip([&here, &elsewhere]).filter(|(_, group)| !group.is_empty()) {
        let _ = write!(out, "\n{heading}:\n");
        for FoundServer { port, dialect, dir, managed_as } in group {
            let dir = dir.as_ref().filter(|dir| *dir != project).map(|dir| format!(" - {}", dir.display()));
            let name = managed_as.as_ref().map(|name| format!(" [managed REPL {name}]"));
            let _ =
                writeln!(out, "  localhost:{port} ({dialect}){}{}", dir.unwrap_or_default(), name.unwrap_or_default());
        }
    }
    let total = text::count(servers.len(), "server");
    format!("{out}\nTotal: {total} ({} in current directory, {} in other directories)", here.len(), elsewhere.len())
}
