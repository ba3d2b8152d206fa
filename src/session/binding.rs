//! Which project a connection works in.
//!
//! That changes when the client's roots name another folder, or, under `:not-cwd`, when the REPL on its port runs
//! somewhere else. The connection then gets a new [`Client`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::{Call, Client, Identity, Shared, repl_choice};
use crate::base::in_background;
use crate::project::root::root_of;

pub struct Binding {
    shared: Arc<Shared>,
    client: watch::Sender<Option<Arc<Client>>>,
    /// This is held while a client is opened.
    roots: tokio::sync::Mutex<Vec<PathBuf>>,
}

impl Binding {
    pub fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), client: watch::Sender::default(), roots: Default::default() }
    }

    /// The client that serves the connection now. A REPL gets `timeout` to say where it runs.
    pub async fn client(
        &self,
        identity: impl Future<Output = Result<Identity>>,
        timeout: Duration,
    ) -> Result<Arc<Client>> {
        let client = self.open(identity).await?;
        let options = &client.identity.options;
        if !options.ignores_working_folder() || options.project_dir().is_some() {
            return Ok(client);
        }
        let call = Call::begin(client.clone()).await?;
        let config = &call.config.repl;
        // While no REPL answers, the client stays where it was.
        let dir = match tokio::time::timeout(timeout, folder_of_repl(&call)).await {
            Ok(None) if !client.has_project => config.fallback_dir.clone().filter(|_| config.fallback),
            found => found.ok().flatten(),
        };
        let _opening = self.roots.lock().await;
        match (dir, self.current().unwrap_or(client)) {
            (Some(dir), client) if dir != client.project.root => {
                Ok(self.bind(Client::open_in(self.shared.clone(), client.identity.clone(), Some(dir)).await?))
            }
            (_, client) => Ok(client),
        }
    }

    pub fn current(&self) -> Option<Arc<Client>> {
        self.client.borrow().clone()
    }

    /// Gives each client that the connection gets from now on.
    pub fn clients(&self) -> watch::Receiver<Option<Arc<Client>>> {
        self.client.subscribe()
    }

    pub async fn set_roots(&self, new_roots: Vec<PathBuf>) {
        let mut roots = self.roots.lock().await;
        *roots = new_roots;
        if let Some(identity) = self.current().and_then(|client| in_better_root(&client.identity, &roots)) {
            // If this fails, so will the next request, which then says why.
            self.client.send_replace(Client::open(&self.shared, identity).await.ok());
        }
    }

    async fn open(&self, identity: impl Future<Output = Result<Identity>>) -> Result<Arc<Client>> {
        let roots = self.roots.lock().await;
        if let Some(client) = self.current() {
            return Ok(client);
        }
        let identity = identity.await?;
        Ok(self.bind(Client::open(&self.shared, in_better_root(&identity, &roots).unwrap_or(identity)).await?))
    }

    fn bind(&self, client: Arc<Client>) -> Arc<Client> {
        self.client.send_replace(Some(client.clone()));
        client
    }
}

/// Roots are a hint: they give way to a named project, and to a working folder inside one of them.
fn in_better_root(identity: &Identity, roots: &[PathBuf]) -> Option<Identity> {
    let is_inside = identity.dir.as_ref().is_some_and(|dir| roots.iter().any(|root| dir.starts_with(root)));
    let is_settled = is_inside || identity.options.project_dir().is_some() || identity.options.ignores_working_folder();
    roots.first().filter(|_| !is_settled).map(|root| Identity { dir: Some(root.clone()), ..identity.clone() })
}

async fn folder_of_repl(call: &Call) -> Option<PathBuf> {
    let (repl, runtime) = repl_choice::reach(call, repl_choice::host(call), call.config.repl.port?).await.ok()?;
    if repl.is_managed() {
        return call.client.has_project.then(|| call.root().into());
    }
    // A REPL in a container may name a folder that is not here.
    let named = runtime.info.cwd.clone()?;
    let project = move |call: &Call| Ok(root_of(&named, &call.env().home()?).filter(|_| named.is_dir()));
    let dir = call.blocking(project).await.ok()??;
    if dir != call.root() {
        // This only lets go of it: it is attached again under its own project.
        let pool = call.pool().clone();
        in_background(async move { pool.stop(&repl).await });
    }
    Some(dir)
}
