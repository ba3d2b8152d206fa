//! The page where a person sees what the assistants are doing.
//!
//! It has a port of its own, which is closed until somebody asks for a link. The browser asks for everything, so
//! nothing runs here while no page is open. Only [`actions`] changes anything.

mod access;
mod actions;
mod http;
mod peeks;
mod trust;
mod views;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use self::access::Access;
use crate::base::{Env, in_background};
use crate::session::Shared;

const BIND_ATTEMPTS: usize = 40;
const BIND_PAUSE: Duration = Duration::from_millis(25);

pub struct Page {
    shared: Arc<Shared>,
    /// The calls that a stopping daemon waits for.
    calls: TaskTracker,
    access: Access,
    port: OnceCell<u16>,
    waiting_configs: trust::WaitingConfigs,
    /// This tells a browser that the daemon is a new one, whose entries are numbered afresh.
    started_at: i64,
}

impl Page {
    /// Listens where the last daemon did, if a page of its time may still be open.
    pub async fn resume(shared: &Arc<Shared>, calls: &TaskTracker) -> Arc<Self> {
        let page = Arc::new(Self {
            access: Access::load(shared.home.page_keys()),
            shared: shared.clone(),
            calls: calls.clone(),
            port: OnceCell::new(),
            waiting_configs: Default::default(),
            started_at: crate::store::now(),
        });
        let Some(port) = page.access.port_in_use() else { return page };
        // The last daemon lets go of its lock a moment before its port.
        for _ in 0..BIND_ATTEMPTS {
            if page.listen(port).await.is_ok() {
                return page;
            }
            tokio::time::sleep(BIND_PAUSE).await;
        }
        // Whoever has the port now is being sent the keys.
        page.access.revoke_all();
        tracing::warn!("open pages need a new link, since their port {port} is taken");
        page
    }

    /// Gives a link that works once. What its page launches gets `env`.
    pub async fn link(self: &Arc<Self>, env: Env) -> Result<String> {
        let port = self.listen(0).await?;
        // A browser sends no fragment, so the ticket is in no request line and no referrer.
        Ok(format!("http://{}:{port}/#{}", Ipv4Addr::LOCALHOST, self.access.issue_ticket(env)?))
    }

    /// Gives the port, which is not `wanted` if the page is being served already.
    async fn listen(self: &Arc<Self>, wanted: u16) -> Result<u16> {
        let start = || async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).await;
            let listener = listener.with_context(|| format!("cannot listen on 127.0.0.1:{wanted}"))?;
            let port = listener.local_addr()?.port();
            in_background(http::serve(self.clone(), listener));
            Ok(port)
        };
        self.port.get_or_try_init(start).await.copied()
    }

    fn port(&self) -> u16 {
        self.port.get().copied().unwrap_or_default()
    }
}
