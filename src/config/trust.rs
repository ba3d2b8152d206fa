//! The grants that the user has approved. Only their digests are kept, since a setting may hold a key.
//!
//! An approval holds for the folder that it was given in, and not for a later clone at that path: the same command
//! would run other code there.

use std::path::PathBuf;

use anyhow::Result;
use tokio::sync::watch;

use super::Grant;
use super::file::birth_of_config;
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
        self.store.has_approval(&grant.file, &grant.digest(), birth_of_config(&grant.file))
    }

    /// Makes `grants` all that is approved in `files`. This blocks.
    pub fn replace(&self, files: &[PathBuf], grants: &[Grant]) -> Result<()> {
        let approvals: Vec<_> = grants.iter().map(|it| (&*it.file, it.digest(), birth_of_config(&it.file))).collect();
        self.store.replace_approvals(files, approvals.into_iter())?;
        self.changes.send_replace(());
        Ok(())
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
