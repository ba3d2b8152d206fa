//! Counts the changes to the source folders of one JVM.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use notify::event::{CreateKind, ModifyKind, RemoveKind};
use notify::{Event, EventKind};
use parking_lot::Mutex;

use crate::fs::{self, Walk, Watch};

const MAX_WATCHED_FOLDERS: usize = 4096;
const MAX_ENTRIES_PER_ROOT: usize = 10_000;

#[derive(Default)]
pub struct SourceWatch {
    signals: Arc<Signals>,
    /// This holds the folders that the JVM named, and their watch. It is `None` before the JVM was first asked.
    covered: Mutex<Option<(BTreeSet<PathBuf>, Option<Watch>)>>,
}

#[derive(Default)]
struct Signals {
    changes: AtomicU64,
    have_folders_changed: AtomicBool,
    /// The system gave no watch, so every evaluation must ask.
    is_blind: AtomicBool,
}

impl SourceWatch {
    /// Counts the changes so far. It is `None` when the system gave no watch.
    pub fn changes(&self) -> Option<u64> {
        (!self.signals.is_blind.load(Ordering::Relaxed)).then(|| self.signals.changes.load(Ordering::Acquire))
    }

    /// Counts a write of our own, whose event may come too late for the next evaluation.
    pub fn count_change(&self) {
        self.signals.changes.fetch_add(1, Ordering::Release);
    }

    /// Watches the folders of loaded files and those under the classpath's roots, and says whether it began anew.
    /// This blocks.
    pub fn cover(&self, roots: Vec<PathBuf>, loaded: Vec<PathBuf>) -> bool {
        let mut covered = self.covered.lock();
        let wanted: BTreeSet<PathBuf> = roots.iter().chain(&loaded).cloned().collect();
        let is_covered = covered.as_ref().is_some_and(|(known, _)| known.is_superset(&wanted));
        if !self.signals.have_folders_changed.swap(false, Ordering::Relaxed) && is_covered {
            return false;
        }
        let real = |folder: &PathBuf| folder.canonicalize().ok().filter(|real| real.is_dir());
        let below = |root: PathBuf| {
            let walk = Walk::of_project(&root, MAX_ENTRIES_PER_ROOT);
            walk.keep(&Default::default(), || |_: &_| Ok(false)).unwrap_or_default().folders
        };
        let mut folders = BTreeSet::new();
        let all = loaded.iter().filter_map(real).chain(roots.iter().filter_map(real).flat_map(below));
        all.filter(|folder| folders.insert(folder.clone())).take(MAX_WATCHED_FOLDERS).for_each(drop);
        let (signals, own) = (self.signals.clone(), folders.clone());
        let watch = Watch::new(folders, Arc::new(move |event| signals.count(event, &own)));
        if let Some(error) = &watch.failure {
            tracing::warn!("each evaluation now checks for changed files, which cannot be watched: {error}");
        }
        self.signals.is_blind.store(watch.failure.is_some(), Ordering::Relaxed);
        *covered = Some((wanted, watch.failure.is_none().then_some(watch)));
        true
    }
}

impl Signals {
    fn count(&self, event: Option<&Event>, folders: &BTreeSet<PathBuf>) {
        let is_own = |path: &PathBuf| path.ancestors().take(2).any(|folder| folders.contains(folder));
        let moves_folders = match event {
            None => true,
            Some(event) if !event.paths.iter().any(is_own) => return,
            Some(event) => match event.kind {
                EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => true,
                EventKind::Modify(ModifyKind::Name(_)) => event.paths.iter().all(|path| path.extension().is_none()),
                _ => false,
            },
        };
        self.have_folders_changed.fetch_or(moves_folders, Ordering::Relaxed);
        if moves_folders || event.is_some_and(|event| event.paths.iter().any(|path| fs::is_clojure_source(path))) {
            self.changes.fetch_add(1, Ordering::Release);
        }
    }
}
