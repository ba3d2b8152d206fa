//! A project is a canonical directory, with the state that its sessions share.

pub mod build;
pub mod check;
pub mod classpath;
pub mod cljfmt_config;
pub mod index;
mod java_classes;
pub mod kondo;
mod libraries;
mod lint_config;
pub mod module;
pub mod pad;
mod refactoring;
pub mod root;
pub mod toolchain;
mod view;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
pub use view::{Place, View};
pub use workspace::Workspace;

use crate::base::idle;

type SharedIndex = idle::DroppedWhenIdle<index::Index>;

/// A project lives while a session uses it. What must last longer is in the store or the pool.
pub struct Project {
    pub root: PathBuf,
    pad_turn: Mutex<()>,
    index: SharedIndex,
}

impl Project {
    /// Gives the project's source files as they are now. This blocks.
    pub fn index(&self) -> Arc<index::Snapshot> {
        self.index.get().current(&self.root)
    }

    /// This is like [`Self::index`], but is sure to be current only in the namespace of that var.
    pub fn index_around(&self, namespace: &str, name: &str) -> Arc<index::Snapshot> {
        self.index.get().defining(namespace, name).unwrap_or_else(|| self.index())
    }
}

/// An index outlasts its project for a while, so that the command line's next call finds it warm.
#[derive(Default)]
pub struct Projects(Mutex<FxHashMap<PathBuf, (Weak<Project>, SharedIndex)>>);

impl Projects {
    /// The projects that some client has open.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.0
            .lock()
            .iter()
            .filter(|(_, (project, _))| project.strong_count() > 0)
            .map(|(root, _)| root.clone())
            .collect()
    }

    /// This blocks, but takes the lock only after it has looked at the disk.
    pub fn open(&self, dir: &Path) -> Result<Arc<Project>> {
        let root = dir.canonicalize().with_context(|| format!("cannot open the project folder {}", dir.display()))?;
        ensure!(root.is_dir(), "the project {} is not a folder", root.display());
        let mut projects = self.0.lock();
        projects.retain(|_, (project, index)| project.strong_count() > 0 || index.is_held());
        let (slot, index) = projects.entry(root.clone()).or_default();
        Ok(slot.upgrade().unwrap_or_else(|| {
            let project = Arc::new(Project { root, pad_turn: Default::default(), index: index.clone() });
            *slot = Arc::downgrade(&project);
            project
        }))
    }
}
