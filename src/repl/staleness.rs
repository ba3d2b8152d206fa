//! Tells a session, once for each change, that namespaces loaded in a JVM have changed on disk.
//!
//! The JVM knows what is stale (`clj/loaded.clj`). File events only say when to ask it, so that an evaluation with
//! no change before it asks nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use notify::event::{CreateKind, ModifyKind, RemoveKind};
use notify::{Event, EventKind};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Runtime;
use super::helper::{Function, LOADED};
use crate::base::{blocking, in_background};
use crate::fs::{self, Walk, Watch};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Some file systems send no events. So this often, an evaluation leaves a check running behind it.
const AUDIT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_WATCHED_FOLDERS: usize = 4096;
const MAX_ENTRIES_PER_ROOT: usize = 10_000;

/// It takes the session, and whether that session is now being told.
static STALE: Function<(i64, bool), Stale> = Function::new(&LOADED, "stale");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Stale {
    pub namespaces: Vec<String>,
    /// Some load went unseen, so that namespace may have been reloaded after all.
    pub is_unsure: bool,
    /// The classpath's folders, and those of the loaded files. More can change there.
    roots: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Staleness {
    /// For each session, this holds the count of changes when it last asked, and when that was.
    asked: Mutex<FxHashMap<i64, (Option<u64>, Instant)>>,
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

impl Runtime {
    /// The namespaces that have gone stale since the session was last told. It now counts as told of them.
    pub async fn take_stale(self: &Arc<Self>, project: &Path, session: i64) -> Option<Stale> {
        if !self.has_helpers() {
            return None;
        }
        let staleness = self.staleness.get();
        let Signals { changes, is_blind, .. } = &*staleness.signals;
        let changes = (!is_blind.load(Ordering::Relaxed)).then(|| changes.load(Ordering::Acquire));
        let last = staleness.asked.lock().get(&session).copied();
        let quiet_since = last.filter(|(seen, _)| changes.is_some() && *seen == changes).map(|(_, at)| at);
        if quiet_since.is_some_and(|at| at.elapsed() < AUDIT_INTERVAL) {
            return None;
        }
        staleness.asked.lock().insert(session, (changes, Instant::now()));
        let check = self.clone().may_be_stale(project.into(), session);
        if quiet_since.is_some() {
            in_background(async move { check.await.unwrap_or(false).then(|| staleness.asked.lock().remove(&session)) });
            return None;
        }
        if !check.await.ok()? {
            return None;
        }
        self.call(&STALE, (session, true), ANSWER_TIMEOUT).await.ok().filter(|stale| !stale.namespaces.is_empty())
    }

    /// Our own writes call this, since their events may come too late for the next evaluation.
    pub fn expect_changes(&self) {
        self.staleness.get().signals.changes.fetch_add(1, Ordering::Release);
    }

    /// The folder here that the JVM's relative paths start from. One in a container has its own name for the project.
    /// This blocks.
    pub fn local_folder(&self, project: &Path) -> PathBuf {
        self.info.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()).unwrap_or_else(|| project.into())
    }

    /// This marks nothing as told, so that nothing is lost with an answer that comes too late.
    async fn may_be_stale(self: Arc<Self>, project: PathBuf, session: i64) -> Result<bool> {
        let stale = self.call(&STALE, (session, false), ANSWER_TIMEOUT).await?;
        blocking(move || {
            let base = self.local_folder(&project);
            let local = |paths: &[PathBuf]| paths.iter().map(|path| base.join(path)).collect();
            // A change may have slipped in before a new watch began.
            let is_renewed = self.staleness.get().cover(local(&stale.roots), local(&stale.folders));
            Ok(is_renewed || !stale.namespaces.is_empty())
        })
        .await
    }
}

impl Staleness {
    /// Watches the folders of loaded files and those under the classpath's roots, and says whether it began anew.
    /// This blocks.
    fn cover(&self, roots: Vec<PathBuf>, loaded: Vec<PathBuf>) -> bool {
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
