//! Who is behind an HTTP request, across idle nights and daemon restarts.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use rmcp::transport::streamable_http_server::session::{SessionState, SessionStore, SessionStoreError};

use crate::config::Options;
use crate::session::{Holder, Identity, Shared};

/// This lets rmcp restore a session that an earlier daemon began.
pub struct StoredSessions(pub Arc<Shared>);

pub fn id_of(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id")?.to_str().ok()
}

pub async fn identity(shared: &Shared, parts: &Parts, name: String) -> Result<Identity> {
    let options = Options::from_query(parts.uri.query().unwrap_or_default())?;
    let (holder, root) = match id_of(&parts.headers) {
        Some(id) => (Holder::HttpSession(id.into()), shared.store.touch_http_session(id.into()).await?),
        None => (Holder::Stateless, None),
    };
    Ok(Identity { name, options, env: crate::os::login_env().await, dir: root.map(PathBuf::from), holder })
}

#[async_trait::async_trait]
impl SessionStore for StoredSessions {
    async fn load(&self, id: &str) -> Result<Option<SessionState>, SessionStoreError> {
        let stored = self.0.store.http_session(id.into()).await?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?.map(SessionState::new))
    }

    async fn store(&self, id: &str, state: &SessionState) -> Result<(), SessionStoreError> {
        Ok(self.0.store.add_http_session(id.into(), serde_json::to_string(&state.initialize_params)?).await?)
    }

    async fn delete(&self, id: &str) -> Result<(), SessionStoreError> {
        Ok(self.0.store.delete_http_session(id.into()).await?)
    }
}
