//! The grants that the user has approved. Only their digests are kept, since a setting may hold a key.

use std::path::PathBuf;

use anyhow::Result;
use tokio::sync::watch;

use super::Grant;
use crate::store::Store;

#[derive(Clone)]
pub struct Trust {
    store: Store,
    changes: watch::Sender<()>,
}

impl Trust {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), changes: watch::Sender::default() }
    }

    /// This blocks.
    pub fn approves(&self, grant: &Grant) -> Result<bool> {
        self.store.has_approval(&grant.file, &grant.digest())
    }

    /// Makes `grants` all that is approved in `files`. This blocks.
    pub fn replace(&self, files: &[PathBuf], grants: &[Grant]) -> Result<()> {
        self.store.replace_approvals(files, grants.iter().map(|grant| (&*grant.file, grant.digest())))?;
        self.changes.send_replace(());
        Ok(())
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
