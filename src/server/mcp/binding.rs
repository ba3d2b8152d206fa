//! Finds the session that a request belongs to.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rmcp::{Peer, RoleServer};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::session::{Client, Identity, Shared};

/// How long after asking for a client's roots its calls wait for them.
const ROOTS_PATIENCE: Duration = Duration::from_millis(300);
const ROOTS_TIMEOUT: Duration = Duration::from_secs(30);

/// One connection's session. It is opened on first use, and again when the client's roots name another folder.
#[derive(Default)]
pub struct Binding {
    session: tokio::sync::Mutex<Option<Arc<Client>>>,
    roots: Mutex<Vec<PathBuf>>,
    /// Until when the roots are awaited, and the sign that they came.
    asked: Mutex<Option<(Instant, CancellationToken)>>,
}

impl Binding {
    pub async fn session(
        &self,
        shared: &Arc<Shared>,
        client: impl Future<Output = Result<Identity>>,
    ) -> Result<Arc<Client>> {
        let mut bound = self.session.lock().await;
        if let Some(session) = &*bound {
            return Ok(session.clone());
        }
        let mut client = client.await?;
        if let Some(root) = self.better_root(&client) {
            client.dir = Some(root);
        }
        Ok(bound.insert(Client::open(shared, client)?).clone())
    }

    pub async fn bound(&self) -> Option<Arc<Client>> {
        self.session.lock().await.clone()
    }

    /// Roots are a hint: they give way to a named project, and to a working folder inside one of them.
    fn better_root(&self, client: &Identity) -> Option<PathBuf> {
        let roots = self.roots.lock();
        let is_inside = client.dir.as_ref().is_some_and(|dir| roots.iter().any(|root| dir.starts_with(root)));
        roots.first().filter(|_| !is_inside && client.options.project_dir().is_none()).cloned()
    }

    pub async fn await_roots(&self) {
        let asked = self.asked.lock().clone();
        if let Some((deadline, answered)) = asked {
            let _ = tokio::time::timeout_at(deadline, answered.cancelled()).await;
            self.asked.lock().take_if(|(current, _)| *current == deadline);
        }
    }

    /// Asks the client for its roots, and gives the first.
    #[expect(deprecated, reason = "clients up to revision 2025-11-25 name their folders this way")]
    pub async fn ask_for_roots(&self, peer: &Peer<RoleServer>) -> Option<PathBuf> {
        peer.peer_info()?.capabilities.roots.as_ref()?;
        let answered = CancellationToken::new();
        *self.asked.lock() = Some((Instant::now() + ROOTS_PATIENCE, answered.clone()));
        let answered = answered.drop_guard();
        let listed = tokio::time::timeout(ROOTS_TIMEOUT, peer.list_roots()).await.ok()?.ok()?;
        let paths = listed.roots.iter().filter_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok());
        let roots: Vec<PathBuf> =
            paths.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_dir()).collect();
        *self.roots.lock() = roots.clone();
        let moved = self.session.lock().await.take_if(|client| self.better_root(&client.identity).is_some());
        drop(answered);
        if moved.is_some() {
            announce_new_lists(peer).await;
        }
        roots.into_iter().next()
    }
}

pub async fn announce_new_lists(peer: &Peer<RoleServer>) {
    let _ = peer.notify_tool_list_changed().await;
    let _ = peer.notify_prompt_list_changed().await;
    let _ = peer.notify_resource_list_changed().await;
}
