use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Hints, Reply, Tool};
use crate::repl::{Repl, Runtime, State, Target};
use crate::session::Call;

pub const SCHEMA_VERSION: u32 = 1;
const ANSWER_PATIENCE: Duration = Duration::from_millis(1500);
/// Long enough to connect to a server and set it up.
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);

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
        let status = match crate::session::repl_choice::locate(call, &Target::default()) {
            Ok(repl) => status(call, repl).await?,
            Err(error) => {
                let mut status = status(call, None).await?;
                status["reason"] = format!("{error:#}").into();
                status
            }
        };
        Ok(status.to_string().into())
    }
}

pub async fn status(call: &Call, repl: Option<Arc<Repl>>) -> Result<Value> {
    let (seat, project) = (call.client.session()?, call.root());
    let generation = seat.generation();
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
        "ownership": repl.map_or("none", |repl| if repl.folder().is_some() { "managed" } else { "external" }),
        "managedPid": repl.and_then(Repl::managed_pid).map(|pid| pid.to_string()),
        "namespace": repl.and_then(|repl| repl.namespace(seat.id)),
        "namespaceSource": "last-evaluation",
        "activeRequests": repl.map_or(0, |repl| repl.history.running().len()),
        "changing": repl.is_some_and(|repl| matches!(repl.state(), State::Connecting)),
        "generation": generation,
        "stale": generation != seat.generation(),
        "observedAt": crate::store::now(),
    });
    match health {
        Ok(runtime) => add_facts(&mut status, &runtime),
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
    let patience = if repl.folder().is_some() { ANSWER_PATIENCE } else { CONNECT_PATIENCE };
    match repl.settle(Instant::now() + patience).await.unwrap_or(State::Connecting) {
        State::Ready(runtime) => match runtime.check(ANSWER_PATIENCE).await {
            Ok(()) if runtime.facts.ops.iter().any(|op| op == "eval") => Ok(runtime),
            Ok(()) => Err("The server does not offer `eval`.".into()),
            Err(error) => Err(format!("The REPL is connected, but {error:#}.")),
        },
        state => Err(repl.explain(&state)),
    }
}

fn add_facts(status: &mut Value, runtime: &Runtime) {
    let facts = &runtime.facts;
    status["dialect"] = runtime.dialect.name().into();
    if facts.cwd.is_some() {
        status["pid"] = json!(facts.pid.map(|pid| pid.to_string()));
        status["cwd"] = json!(facts.cwd.as_ref().map(|cwd| cwd.to_string_lossy()));
    } else {
        status["metadataError"] = "This runtime does not tell its process or folder.".into();
    }
    status["clojureVersion"] = json!(facts.versions.get("clojure"));
    status["javaVersion"] = json!(facts.versions.get("java"));
    status["ops"] = json!(facts.ops);
}
