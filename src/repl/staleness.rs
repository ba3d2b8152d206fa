//! Tells a seat, once for each change, that namespaces loaded in a JVM have changed on disk.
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
use notify::{Event, EventKind, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Runtime;
use crate::base::{blocking, text};
use crate::fs;
use crate::project::index::Listing;
use crate::syntax::edn::Edn;

const PATIENCE: Duration = Duration::from_secs(2);
/// Some file systems send no events. So this often, an evaluation leaves a check running behind it.
const AUDIT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_WATCHED_FOLDERS: usize = 4096;
const MAX_ENTRIES_PER_ROOT: usize = 10_000;
const MAX_NAMED: usize = 8;

#[derive(Default)]
pub struct Staleness {
    signals: Arc<Signals>,
    /// By seat: the count of changes when it last asked, and when that was.
    asked: Mutex<FxHashMap<i64, (u64, Instant)>>,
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

impl Runtime {
    /// One line that names the namespaces that have gone stale since the seat was last told.
    pub async fn stale_note(self: &Arc<Self>, project: &Path, seat: i64) -> Option<String> {
        if !self.has_helpers() {
            return None;
        }
        let staleness = self.staleness.get();
        let changes = staleness.signals.changes.load(Ordering::Acquire);
        let last = staleness.asked.lock().get(&seat).copied();
        let is_quiet =
            last.is_some_and(|(seen, _)| seen == changes) && !staleness.signals.is_blind.load(Ordering::Relaxed);
        if is_quiet && last.is_some_and(|(_, at)| at.elapsed() < AUDIT_INTERVAL) {
            return None;
        }
        staleness.asked.lock().insert(seat, (changes, Instant::now()));
        let (runtime, project) = (self.clone(), project.to_owned());
        let may_have_news = async move { runtime.may_have_news(project, seat).await.unwrap_or(false) };
        if is_quiet {
            tokio::spawn(async move { may_have_news.await.then(|| staleness.asked.lock().remove(&seat)) });
            return None;
        }
        if !may_have_news.await {
            return None;
        }
        let news = self.news(seat, true).await.ok()?;
        let stale = news.names_at("stale");
        let when = match news.get("unsure") {
            Some(Edn::Bool(true)) => "since the REPL started, and perhaps not reloaded",
            _ => "and not reloaded",
        };
        let names = text::list(&stale, MAX_NAMED);
        (!stale.is_empty()).then(|| format!(";; Changed on disk {when}: {names}."))
    }

    /// For our own writes, whose events may come too late for the next evaluation.
    pub fn expect_changes(&self) {
        self.staleness.get().signals.changes.fetch_add(1, Ordering::Release);
    }

    /// The folder here that the JVM's relative paths start from. One in a container has its own name for the project.
    pub fn local_folder(&self, project: &Path) -> PathBuf {
        self.facts.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()).unwrap_or_else(|| project.into())
    }

    /// Tells nothing yet, so that no news is lost with an answer that comes too late.
    async fn may_have_news(self: Arc<Self>, project: PathBuf, seat: i64) -> Result<bool> {
        let news = self.news(seat, false).await?;
        blocking(move || {
            let base = self.local_folder(&project);
            let paths = |key| news.names_at(key).into_iter().map(|path| base.join(path)).collect::<Vec<_>>();
            // A change may have slipped in before a new watch began.
            let is_renewed = self.staleness.get().cover(paths("roots"), paths("folders"));
            Ok(is_renewed || !news.names_at("stale").is_empty())
        })
        .await
    }

    async fn news(&self, seat: i64, tells: bool) -> Result<Edn> {
        self.ask(&format!("(clj-mcp.loaded/news {seat} {tells})"), PATIENCE).await
    }
}

impl Staleness {
    /// Watches the folders of loaded files, and those under the classpath's roots. True if it began anew.
    fn cover(&self, roots: Vec<PathBuf>, loaded: Vec<PathBuf>) -> bool {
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
