use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Hints, Reply, Tool, advice};
use crate::repl::{Repl, Runtime, State};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

pub const SCHEMA_VERSION: u32 = 1;
const ANSWER_TIMEOUT: Duration = Duration::from_millis(1500);
/// This is long enough to connect to a server and set it up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// This session's REPL as JSON (whether it answers, port, versions, namespace) and the project's other REPLs.
/// Evaluates nothing, and works while the REPL is busy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuntimeStatus {}

impl Tool for RuntimeStatus {
    const NAME: &str = "runtime_status";
    const TITLE: &str = "REPL status";
    const HINTS: Hints = Hints { destructive: Some(false), open_world: Some(true), ..Hints::READ_ONLY };

    async fn run(self, call: &Call) -> Result<Reply> {
        let located = repl_choice::locate(call, &Target::default()).await;
        let mut status = status(call, located.as_ref().ok().cloned().flatten()).await?;
        if let Err(error) = located {
            status["reason"] = format!("{error:#}").into();
        }
        Ok(status.to_string().into())
    }
}

pub async fn status(call: &Call, repl: Option<Arc<Repl>>) -> Result<Value> {
    let (session, project) = (call.session().await?, call.root());
    let generation = session.generation();
    let health = match &repl {
        Some(repl) => health(repl).await,
        None => Err("No REPL is selected. `clojure_repl` starts or attaches one.".into()),
    };
    let repl = repl.as_deref();
    let mut status = json!({
        "schemaVersion": SCHEMA_VERSION,
        "mcp": "connected",
        "ready": health.is_ok(),
        "name": repl.map(|repl| &repl.name),
        "project": project,
        "host": repl.map_or("127.0.0.1", Repl::host),
        "port": repl.and_then(|repl| repl.status().port),
        "ownership": repl.map_or("none", |repl| if repl.is_managed() { "managed" } else { "external" }),
        "managedPid": repl.and_then(Repl::managed_pid).map(|pid| pid.to_string()),
        "namespace": repl.and_then(|repl| repl.sessions.namespace(session.id)),
        "namespaceSource": "last-evaluation",
        "activeRequests": repl.map_or(0, |repl| repl.history.running().len()),
        "changing": repl.is_some_and(|repl| matches!(repl.state(), State::Connecting)),
        "generation": generation,
        "stale": generation != session.generation(),
        "observedAt": crate::store::now(),
    });
    match health {
        Ok(runtime) => add_info(&mut status, &runtime),
        Err(reason) => status["reason"] = reason.into(),
    }
    let others = call.pool().of_project(project).into_iter().filter(|other| repl.is_none_or(|own| own.id != other.id));
    let others: Vec<String> = others
        .map(|other| other.status())
        .map(|other| format!("{} ({}, {})", other.name, other.ownership, other.state))
        .collect();
    if !others.is_empty() {
        status["otherRepls"] = others.into();
    }
    Ok(status)
}

async fn health(repl: &Repl) -> Result<Arc<Runtime>, String> {
    let timeout = if repl.is_managed() { ANSWER_TIMEOUT } else { CONNECT_TIMEOUT };
    let runtime = repl.runtime_or_report(repl.settle(Instant::now() + timeout).await);
    let runtime = runtime.map_err(|unavailable| advice::explain(&unavailable.into()))?;
    match runtime.check(ANSWER_TIMEOUT).await {
        Ok(()) if runtime.info.ops.iter().any(|op| op == "eval") => Ok(runtime),
        Ok(()) => Err("The server does not offer `eval`.".into()),
        Err(error) => Err(format!("The REPL is connected, but {error:#}.")),
    }
}

fn add_info(status: &mut Value, runtime: &Runtime) {
    let info = &runtime.info;
    status["dialect"] = runtime.dialect.name().into();
    if info.cwd.is_some() {
        status["pid"] = json!(info.pid.map(|pid| pid.to_string()));
        status["cwd"] = json!(info.cwd.as_ref().map(|cwd| cwd.to_string_lossy()));
    } else {
        status["metadataError"] = "This runtime does not tell its process or folder.".into();
    }
    status["clojureVersion"] = json!(info.versions.get("clojure"));
    status["javaVersion"] = json!(info.versions.get("java"));
    status["ops"] = json!(info.ops);
}
