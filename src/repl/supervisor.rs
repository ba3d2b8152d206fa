//! The task that keeps one REPL's state true: it connects, watches the connection, and connects again.

use std::sync::Arc;
use std::time::Duration;

use super::{Origin, Repl, Runtime, State, managed, port_file};
use crate::base::in_background;
use crate::nrepl::Address;

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Set-up goes on after this, but evaluations stop waiting for it.
const SET_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// This keeps a server that hangs up at once from causing a busy loop.
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);

/// `editor_port` is what `.nrepl-port` named before this REPL was launched. `owner` is our name inside the REPL.
pub fn start(repl: Arc<Repl>, editor_port: Option<u16>, owner: String) {
    in_background(async move { repl.removed.run_until_cancelled(supervise(&repl, editor_port, &owner)).await });
}

async fn supervise(repl: &Repl, editor_port: Option<u16>, owner: &str) {
    let (mut states, mut published) = (repl.states(), None);
    while states.wait_for(|state| matches!(state, State::Connecting)).await.is_ok() {
        let runtime = match connect(repl).await {
            Ok(runtime) => Arc::new(runtime),
            Err(state) => {
                if let (State::Ended(end), Origin::Managed(dir, launch)) = (&state, &repl.origin) {
                    tracing::info!("REPL {} of {} {end}", repl.name, repl.project.display());
                    port_file::withdraw(&launch.dir, published.or(dir.record().proxy_port)).await;
                }
                repl.set_state(state);
                continue;
            }
        };
        if let (Origin::Managed(_, launch), Some(port)) = (&repl.origin, runtime.port)
            && launch.publish
        {
            port_file::publish(&launch.dir, port, editor_port).await;
            published = Some(port);
        }
        let set_up = tokio::spawn(set_up(runtime.clone(), repl.name.clone(), owner.into(), repl.is_managed()));
        let _ = tokio::time::timeout(SET_UP_TIMEOUT, set_up).await;
        repl.set_state(State::Ready(runtime.clone()));
        runtime.tooling.closed().await;
        repl.set_state(State::Connecting);
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

async fn connect(repl: &Repl) -> Result<Runtime, State> {
    let dialect = *repl.dialect_override.lock();
    let unreachable = |error| State::Unreachable(format!("{error:#}"));
    let runtime = match &repl.origin {
        Origin::Managed(dir, launch) => managed::connect(dir, launch, dialect).await?,
        Origin::Attached { host, port } => {
            Runtime::connect(Address::Tcp(host.clone(), *port), ANSWER_TIMEOUT, dialect).await.map_err(unreachable)?
        }
    };
    runtime.ensure_supported().map(|()| runtime).map_err(unreachable)
}

async fn set_up(runtime: Arc<Runtime>, name: String, owner: String, is_managed: bool) {
    if let Err(error) = runtime.set_up(owner, is_managed).await {
        tracing::warn!("REPL {name} works without our helpers: {error:#}");
    }
}
