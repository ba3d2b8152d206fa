//! `clj-mcp status`

use std::process::ExitCode;

use anyhow::Result;

use super::say;
use crate::base::wire::{ReplStatus, Status};
use crate::cli::client;
use crate::os::home::Home;

/// Init scripts exit with this code for a service that is not running.
const NOT_RUNNING: u8 = 3;

pub fn run(json: bool) -> Result<ExitCode> {
    let Some(connection) = client::connect(&Home::find()?)? else {
        say(if json { r#"{"pid":null}"# } else { "The daemon is not running. Any client starts it." })?;
        return Ok(NOT_RUNNING.into());
    };
    let status = connection.status()?;
    if json { say(serde_json::to_string_pretty(&status)?) } else { show(&status) }?;
    Ok(ExitCode::SUCCESS)
}

fn show(status: &Status) -> Result<()> {
    say(format!("clj-mcpd {}, pid {}", status.version, status.pid))?;
    match (&status.url, &status.http_error) {
        (Some(url), _) => say(format!("HTTP: {url}, with the token in {}", status.token_file.display()))?,
        (None, why) => say(format!("HTTP is off: {}", why.as_deref().unwrap_or_default()))?,
    }
    for kept in &status.damaged_databases {
        say(format!("A damaged database, with the scratch pads of its time, is kept as {}", kept.display()))?;
    }
    say(format!("REPLs: {}", status.repls.len()))?;
    status.repls.iter().try_for_each(|repl| say(format!("  {}", row(repl))))?;
    say(format!("Sessions: {}", status.sessions.len()))?;
    status.sessions.iter().try_for_each(|session| {
        let state = if session.connected { "connected" } else { "idle" };
        say(format!("  {} ({state}) in {}", session.name, session.project.display()))
    })
}

pub fn row(repl: &ReplStatus) -> String {
    let mut facts = vec![repl.ownership.clone(), repl.state.clone()];
    facts.extend(repl.dialect.clone());
    facts.extend(repl.pid.map(|pid| format!("pid {pid}")));
    facts.extend(repl.port.map(|port| format!("{}:{port}", repl.host)));
    if repl.ownership == "managed" && repl.port.is_some() && !repl.private {
        facts.push("open to every local user".into());
    }
    format!("{} ({}) in {}", repl.name, facts.join(", "), repl.project.display())
}
