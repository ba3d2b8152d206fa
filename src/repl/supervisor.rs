//! The task that owns one REPL's state: it connects, watches the connection, and connects again.

use std::sync::Arc;
use std::time::Duration;

use super::{Origin, Repl, Runtime, State, managed, port_file};
use crate::nrepl::Address;

pub const ANSWER_PATIENCE: Duration = Duration::from_secs(10);
/// Set-up goes on after this, but evaluations stop waiting for it.
const SET_UP_PATIENCE: Duration = Duration::from_secs(10);
/// Keeps a server that hangs up at once from causing a busy loop.
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);

/// `editor_port` is what `.nrepl-port` named before this REPL was launched.
pub fn start(repl: &Arc<Repl>, editor_port: Option<u16>) {
    let repl = repl.clone();
    tokio::spawn(async move { repl.removed.run_until_cancelled(supervise(&repl, editor_port)).await });
}

async fn supervise(repl: &Repl, editor_port: Option<u16>) {
    let mut published = None;
    loop {
        while !matches!(repl.state(), State::Connecting) {
            repl.wake.notified().await;
        }
        let runtime = match connect(repl).await {
            Ok(runtime) => Arc::new(runtime),
            Err(state) => {
                if let (State::Ended(how), Origin::Managed(folder, launch)) = (&state, &repl.origin) {
                    tracing::info!("REPL {} of {} {how}", repl.name, repl.project.display());
                    port_file::withdraw(&launch.dir, published.or(folder.record().gate_port));
                }
                repl.state.send_replace(state);
                continue;
            }
        };
        if let (Origin::Managed(_, launch @ crate::repl::keeper::Launch { publish: true, .. }), Some(port)) =
            (&repl.origin, runtime.port)
        {
            port_file::publish(&launch.dir, port, editor_port).await;
            published = Some(port);
        }
        let set_up = tokio::spawn(set_up(runtime.clone(), repl.name.clone()));
        let _ = tokio::time::timeout(SET_UP_PATIENCE, set_up).await;
        repl.state.send_replace(State::Ready(runtime.clone()));
        runtime.tooling.closed().await;
        repl.state.send_replace(State::Connecting);
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

async fn connect(repl: &Repl) -> Result<Runtime, State> {
    let dialect = *repl.dialect_override.lock();
    match &repl.origin {
        Origin::Managed(folder, launch) => managed::connect(folder, launch, dialect).await,
        Origin::Attached { host, port } => {
            Runtime::connect(Address::Tcp(host.clone(), *port), ANSWER_PATIENCE, dialect)
                .await
                .map_err(|error| State::Unreachable(format!("{error:#}")))
        }
    }
}

async fn set_up(runtime: Arc<Runtime>, name: String) {
    if let Err(error) = runtime.set_up().await {
        tracing::warn!("REPL {name} works without our helpers: {error:#}");
    }
}
