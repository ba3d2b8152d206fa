//! Counts the changes to the source folders of one JVM.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::Result;
use notify::event::{CreateKind, ModifyKind, RemoveKind};
use notify::{Event, EventKind, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use parking_lot::Mutex;

use crate::fs;
use crate::project::index::Listing;

const MAX_WATCHED_FOLDERS: usize = 4096;
const MAX_ENTRIES_PER_ROOT: usize = 10_000;

#[derive(Default)]
pub struct SourceWatch {
    signals: Arc<Signals>,
    watch: Mutex<Watch>,
}

#[derive(Default)]
struct Signals {
    changes: AtomicU64,
    have_folders_changed: AtomicBool,
    /// The system gave no watch, so every evaluation must ask.
    is_blind: AtomicBool,
}

#[derive(Default)]
struct Watch {
    /// What the JVM named. `None` before it was first asked.
    wanted: Option<BTreeSet<PathBuf>>,
    _watcher: Option<RecommendedWatcher>,
}

impl SourceWatch {
    /// How many changes there have been. It is `None` when the system gave no watch.
    pub fn changes(&self) -> Option<u64> {
        (!self.signals.is_blind.load(Ordering::Relaxed)).then(|| self.signals.changes.load(Ordering::Acquire))
    }

    /// Counts a write of our own, whose event may come too late for the next evaluation.
    pub fn count_change(&self) {
        self.signals.changes.fetch_add(1, Ordering::Release);
    }

    /// Watches the folders of loaded files, and those under the classpath's roots. True if it began anew.
    pub fn cover(&self, roots: Vec<PathBuf>, loaded: Vec<PathBuf>) -> bool {
        let mut watch = self.watch.lock();
        let wanted: BTreeSet<PathBuf> = roots.iter().chain(&loaded).cloned().collect();
        let is_covered = watch.wanted.as_ref().is_some_and(|known| known.is_superset(&wanted));
        if !self.signals.have_folders_changed.swap(false, Ordering::Relaxed) && is_covered {
            return false;
        }
        let below_roots = roots.iter().flat_map(|root| Listing::of(root, MAX_ENTRIES_PER_ROOT).folders);
        let mut seen = BTreeSet::new();
        let folders = loaded.into_iter().filter(|folder| folder.is_dir()).chain(below_roots);
        let watcher = self.watcher(folders.filter(|folder| seen.insert(folder.clone())).take(MAX_WATCHED_FOLDERS));
        if let Err(error) = &watcher {
            tracing::warn!("each evaluation now checks for changed files, which cannot be watched: {error:#}");
        }
        self.signals.is_blind.store(watcher.is_err(), Ordering::Relaxed);
        *watch = Watch { wanted: Some(wanted), _watcher: watcher.ok() };
        true
    }

    fn watcher(&self, folders: impl Iterator<Item = PathBuf>) -> Result<RecommendedWatcher> {
        let signals = self.signals.clone();
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(move |event| signals.take(event), config)?;
        watcher.update_paths(folders.map(PathOp::watch_non_recursive).collect())?;
        Ok(watcher)
    }
}

impl Signals {
    fn take(&self, event: notify::Result<Event>) {
        let moves_folders = event.as_ref().map_or(true, |event| match event.kind {
            EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => true,
            EventKind::Modify(ModifyKind::Name(_)) => event.paths.iter().all(|path| path.extension().is_none()),
            _ => event.need_rescan(),
        });
        self.have_folders_changed.fetch_or(moves_folders, Ordering::Relaxed);
        if moves_folders || event.is_ok_and(|event| event.paths.iter().any(|path| fs::is_clojure_source(path))) {
            self.changes.fetch_add(1, Ordering::Release);
        }
    }
}
