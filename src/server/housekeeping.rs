//! Keeps what the daemon holds from growing.

use std::sync::Arc;
use std::time::Duration;

use crate::session::Shared;

const TRIM_DELAY: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_secs(3600);
/// Lets adopted REPLs reconnect first, so that their sessions can be closed.
const FIRST_DELAY: Duration = Duration::from_secs(60);

/// A large file leaves megabytes free in the heap. Once the work is over, this costs no wake-up.
pub async fn trim_memory(shared: Arc<Shared>) {
    loop {
        shared.worked.notified().await;
        tokio::time::sleep(TRIM_DELAY).await;
        let _ = tokio::task::spawn_blocking(crate::os::platform::trim_heap).await;
    }
}

/// Old idle sessions go with their nREPL sessions, and so do attached REPLs that are gone. Never a managed REPL.
pub async fn prune(shared: Arc<Shared>) {
    let mut pause = FIRST_DELAY;
    loop {
        let _ = tokio::time::timeout(std::mem::replace(&mut pause, INTERVAL), shared.sessions.created.notified()).await;
        for session in shared.sessions.expire() {
            futures::future::join_all(shared.pool.all().iter().map(|repl| repl.close_sessions(session))).await;
            let _ = shared.store.delete_session(session).await;
        }
        shared.pool.prune(|repl| shared.sessions.have_selected(repl)).await;
    }
}
