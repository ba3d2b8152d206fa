//! Who is behind an HTTP request, across idle nights and daemon restarts.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use dashmap::DashMap;
use rmcp::transport::streamable_http_server::session::{SessionState, SessionStore, SessionStoreError};
use rusqlite::OptionalExtension;

use crate::config::Options;
use crate::session::{Client, Holder, Identity, Shared};
use crate::store::now;

/// How many issued session ids are honoured, the most recently used first.
const MAX_REMEMBERED: u32 = 1000;
const STATELESS_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_STATELESS: usize = 256;

pub struct HttpSessions {
    shared: Arc<Shared>,
    /// By query and client name, since these requests carry no id.
    stateless: DashMap<(String, String), (Arc<Client>, Instant)>,
}

pub fn id_of(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id")?.to_str().ok()
}

impl HttpSessions {
    pub fn start(shared: Arc<Shared>) -> Arc<Self> {
        let sessions = Arc::new(Self { shared, stateless: DashMap::new() });
        tokio::spawn(Self::drop_idle(Arc::downgrade(&sessions)));
        sessions
    }

    async fn drop_idle(sessions: Weak<Self>) {
        loop {
            tokio::time::sleep(STATELESS_LIFETIME).await;
            let Some(sessions) = sessions.upgrade() else { return };
            sessions.stateless.retain(|_, (_, used)| used.elapsed() < STATELESS_LIFETIME);
        }
    }

    pub async fn client(&self, parts: &Parts, name: String) -> Result<Identity> {
        let options = Options::from_query(parts.uri.query().unwrap_or_default())?;
        let mut client =
            Identity { name, options, env: crate::os::login_env().await, dir: None, holder: Holder::Stateless };
        if let Some(id) = id_of(&parts.headers) {
            let touch = "UPDATE http_sessions SET used_at = ?2 WHERE id = ?1 RETURNING root";
            let root = self.shared.store.with(|db| db.query_row(touch, (id, now()), |row| row.get(0)).optional())?;
            client.dir = root.flatten().map(|root: String| root.into());
            client.holder = Holder::HttpSession(id.into());
            self.shared.sessions.present_http_sessions.insert(id.into());
        }
        Ok(client)
    }

    pub async fn stateless(&self, parts: &Parts, name: String) -> Result<Arc<Client>> {
        let key = (parts.uri.query().unwrap_or_default().into(), name.clone());
        if let Some(mut known) = self.stateless.get_mut(&key) {
            known.1 = Instant::now();
            return Ok(known.0.clone());
        }
        let session = Client::open(&self.shared, self.client(parts, name).await?)?;
        if self.stateless.len() >= MAX_STATELESS {
            let oldest = self.stateless.iter().map(|known| known.1).min();
            self.stateless.retain(|_, (_, used)| Some(*used) != oldest);
        }
        Ok(self.stateless.entry(key).or_insert((session, Instant::now())).0.clone())
    }

    pub fn remember_root(&self, parts: &Parts, root: &Path) {
        let row = (id_of(&parts.headers), root.to_string_lossy());
        if let Err(error) =
            self.shared.store.with(|db| db.execute("UPDATE http_sessions SET root = ?2 WHERE id = ?1", row))
        {
            tracing::warn!("{error:#}");
        }
    }

    /// Editors rarely end their session when they quit, but their event stream closes. That frees the seat.
    pub fn presence(&self, id: String) -> Presence {
        self.shared.sessions.present_http_sessions.insert(id.clone());
        Presence { shared: self.shared.clone(), id }
    }
}

pub struct Presence {
    shared: Arc<Shared>,
    id: String,
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.shared.sessions.present_http_sessions.remove(&self.id);
    }
}

#[async_trait::async_trait]
impl SessionStore for HttpSessions {
    async fn load(&self, id: &str) -> Result<Option<SessionState>, SessionStoreError> {
        let select = "SELECT initialize FROM http_sessions WHERE id = ?";
        let stored: Option<String> =
            self.shared.store.with(|db| db.query_row(select, [id], |row| row.get(0)).optional())?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?.map(SessionState::new))
    }

    async fn store(&self, id: &str, state: &SessionState) -> Result<(), SessionStoreError> {
        let row = (id, serde_json::to_string(&state.initialize_params)?, now());
        Ok(self.shared.store.with(|db| {
            db.execute("INSERT OR REPLACE INTO http_sessions (id, initialize, used_at) VALUES (?, ?, ?)", row)?;
            let prune = "DELETE FROM http_sessions
                         WHERE rowid IN (SELECT rowid FROM http_sessions ORDER BY used_at DESC LIMIT -1 OFFSET ?)";
            db.execute(prune, [MAX_REMEMBERED]).map(drop)
        })?)
    }

    async fn delete(&self, id: &str) -> Result<(), SessionStoreError> {
        self.shared.sessions.present_http_sessions.remove(id);
        Ok(self.shared.store.with(|db| db.execute("DELETE FROM http_sessions WHERE id = ?", [id]).map(drop))?)
    }
}
