//! Looks for what would keep a client from evaluating, and gives the fix for each fault.
//!
//! It changes no settings. The daemon examines the project, with the code that would launch its REPL.

mod clients;

use std::process::ExitCode;

use anyhow::Result;

use crate::base::text;
use crate::base::wire::{Command, Finding, Status};
use crate::cli::client::{self, Connection};
use crate::cli::service::Service;
use crate::cli::{exit_code, say};
use crate::os::home::{self, Home};

pub fn run(json: bool) -> Result<ExitCode> {
    let findings = examine()?;
    let faults = findings.iter().filter(|finding| finding.fix.is_some()).count();
    if json {
        say(serde_json::to_string_pretty(&findings)?)?;
    } else {
        for Finding { topic, text, fix } in &findings {
            match fix {
                None => say(format!("ok    {topic}: {text}"))?,
                Some(fix) => say(format!("FAULT {topic}: {text}\n      Fix: {fix}"))?,
            }
        }
        say(if faults == 0 { "No faults.".into() } else { format!("{}.", text::count(faults, "fault")) })?;
    }
    Ok(exit_code(faults > 0))
}

/// Starts the daemon if none runs, as any client would.
fn examine() -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let reached = Home::find().and_then(|home| {
        let was_running = client::is_running(&home);
        let connection = client::connect_or_start(&home)?;
        findings.push(daemon(&connection, was_running));
        Ok((home, connection.status()?))
    });
    match reached {
        Ok((home, status)) => {
            findings.extend([http(&status), service(&home, &status)]);
            findings.extend(project(&home)?);
        }
        Err(error) => {
            let fix = if home::sibling_program("clj-mcpd")?.exists() {
                "Mend that, then run `clj-mcp daemon restart`."
            } else {
                "Install clj-mcpd in the folder of clj-mcp."
            };
            findings.push(Finding::fault("daemon", format!("{error:#}"), fix));
        }
    }
    findings.extend(clients::examine(&std::env::current_dir()?));
    Ok(findings)
}

fn daemon(connection: &Connection, was_running: bool) -> Finding {
    let started = if was_running { "" } else { ", started just now" };
    let facts = format!("clj-mcpd {}, pid {}{started}", connection.greeting.version, connection.greeting.pid);
    if !client::is_older(connection) {
        return Finding::fine("daemon", facts);
    }
    let fix = "It is replaced once its calls end. If it stays, install clj-mcp and clj-mcpd again, together.";
    Finding::fault("daemon", format!("{facts}, is older than clj-mcp {}", crate::VERSION), fix)
}

fn http(status: &Status) -> Finding {
    if let Some(url) = &status.url {
        return Finding::fine("http", url);
    }
    let why = status.http_error.as_deref().unwrap_or_default();
    let fix = "Free the port and run `clj-mcp daemon restart`. To use another, set CLJ_MCP_HTTP_PORT for that command, \
               or for `clj-mcp service install` if you use the service.";
    Finding::fault("http", format!("off, though stdio clients work: {why}"), fix)
}

fn service(home: &Home, status: &Status) -> Finding {
    let Some(service) = Service::of(home) else {
        return Finding::fine("service", "none; clients start the daemon when they need it");
    };
    let (file, log) = (service.file.display(), service.manager.log_command(home));
    let fix = "Run `clj-mcp service install`.";
    let fault = |what: &str, more: &str| Finding::fault("service", format!("{file} {what}"), format!("{fix}{more}"));
    if !service.runs_our_daemon() {
        fault("runs another copy of clj-mcpd", "")
    } else if service.manager.pid() != Some(status.pid) {
        fault("does not run the daemon that answers", &format!(" If it fails, see `{log}`."))
    } else if !service.manager.starts_at_login() {
        fault("does not start at login", "")
    } else {
        Finding::fine("service", file)
    }
}

fn project(home: &Home) -> Result<Vec<Finding>> {
    let outcome = client::connect_or_start(home)?.run(client::hello(Vec::new())?, Command::Examine)?;
    if outcome.failed {
        return Ok(vec![Finding::fault("config", outcome.text, "Mend that file; the next call reads it again.")]);
    }
    Ok(serde_json::from_str(&outcome.text)?)
}
