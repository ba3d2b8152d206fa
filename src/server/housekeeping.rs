//! Keeps what the daemon holds from growing.

use std::sync::Arc;
use std::time::Duration;

use crate::base::blocking;
use crate::edit::journal::{self, Journal};
use crate::os::home::Home;
use crate::session::Shared;

const TRIM_DELAY: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_secs(3600);
/// Lets adopted REPLs reconnect first, so that their sessions can be closed.
const FIRST_DELAY: Duration = Duration::from_secs(60);
/// A project on a hung mount must not keep the daemon from starting. Its files stay locked meanwhile.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(2);

/// Takes back the changes that an earlier daemon left half made.
pub async fn recover_changes(home: &Home) {
    let recover = |file: std::path::PathBuf| async move {
        let recovered = blocking(move || journal::recover(&file)).await;
        recovered.inspect_err(|error| tracing::error!("a change is half made: {error:#}"))
    };
    let all = futures::future::join_all(journal::interrupted(&home.journals()).into_iter().map(recover));
    let _ = tokio::time::timeout(RECOVERY_TIMEOUT, all).await;
}

/// A large file leaves megabytes free in the heap. Once the work is over, this costs no wake-up.
pub async fn trim_memory(shared: Arc<Shared>) {
    loop {
        shared.worked.notified().await;
        tokio::time::sleep(TRIM_DELAY).await;
        let _ = tokio::task::spawn_blocking(crate::os::platform::trim_heap).await;
    }
}

/// Old idle sessions go with their nREPL sessions, and so do the records of dead REPLs.
pub async fn prune(shared: Arc<Shared>) {
    let mut pause = FIRST_DELAY;
    loop {
        let _ = tokio::time::timeout(std::mem::replace(&mut pause, INTERVAL), shared.sessions.created.notified()).await;
        for session in shared.sessions.expire() {
            futures::future::join_all(shared.pool.all().iter().map(|repl| repl.close_sessions(session))).await;
            Journal::of_session(&shared.home.journals(), session, String::new()).delete();
            let _ = shared.store.delete_session(session).await;
        }
        shared.pool.prune(|repl| shared.sessions.have_selected(repl)).await;
    }
}
