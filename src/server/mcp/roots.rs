//! Asks a client which folders it has open.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::{Peer, RoleServer};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::base::blocking;
use crate::session::Binding;

/// How long after the question a client's calls wait for the answer.
const CALL_DELAY: Duration = Duration::from_millis(300);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// While a question is open, this holds until when calls wait for it, and the sign that it was answered.
#[derive(Default)]
pub struct Roots(Mutex<Option<(Instant, CancellationToken)>>);

impl Roots {
    pub async fn await_answer(&self) {
        let asked = self.0.lock().clone();
        if let Some((deadline, answered)) = asked {
            let _ = tokio::time::timeout_at(deadline, answered.cancelled()).await;
            self.0.lock().take_if(|(current, _)| *current == deadline);
        }
    }

    /// Tells the binding of the client's roots, and gives the first.
    #[expect(deprecated, reason = "clients up to revision 2025-11-25 name their folders this way")]
    pub async fn ask(&self, peer: &Peer<RoleServer>, binding: &Binding) -> Option<PathBuf> {
        peer.peer_info()?.capabilities.roots.as_ref()?;
        let answered = CancellationToken::new();
        *self.0.lock() = Some((Instant::now() + CALL_DELAY, answered.clone()));
        let _answered = answered.drop_guard();
        let listed = tokio::time::timeout(ANSWER_TIMEOUT, peer.list_roots()).await.ok()?.ok()?;
        let folders = blocking(move || {
            let paths = listed.roots.iter().filter_map(|root| path_of(&root.uri));
            Ok(paths.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_dir()).collect::<Vec<_>>())
        });
        let folders = folders.await.ok()?;
        binding.set_roots(folders.clone()).await;
        folders.into_iter().next()
    }
}

/// Cursor sends a bare path where MCP asks for a `file:` URI.
fn path_of(uri: &str) -> Option<PathBuf> {
    if uri.starts_with('/') { Some(uri.into()) } else { url::Url::parse(uri).ok()?.to_file_path().ok() }
}
