//! The index holds the namespaces, requires, definitions and usages of a project's source files.
//!
//! It is built on first use, and every later use checks it against the disk. So no answer rests on a file event,
//! which may be late or lost.

mod source;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
pub use source::{Source, resource_stem};

use crate::fs::{self, IGNORE_FILES, Walk};
use crate::os::Stamp;

/// Files and folders of any kind count. A project with more is indexed in part, and replies say so.
pub const MAX_ENTRIES: usize = 200_000;
/// Checking fewer files than this is quicker than handing them to another thread.
const CHECKS_PER_THREAD: usize = 128;

#[derive(Default)]
pub struct Index {
    /// Only callers in this project wait for this lock, which is held while the disk is read.
    last: Mutex<Option<Arc<Snapshot>>>,
    threads: OnceLock<Option<rayon::ThreadPool>>,
}

#[derive(Default)]
pub struct Snapshot {
    /// The sources are sorted by path.
    pub sources: Vec<Arc<Source>>,
    pub is_cut: bool,
    /// Each namespace has positions in `sources`, with its likeliest home first.
    namespaces: FxHashMap<String, Vec<usize>>,
    folders: Arc<Vec<(Stamp, PathBuf)>>,
}

impl Index {
    /// Gives the last snapshot, if it has `name` in a namespace whose files are unchanged. The rest may be stale.
    pub fn defining(&self, namespace: &str, name: &str) -> Option<Arc<Snapshot>> {
        let (last, now) = (self.last.lock().clone()?, SystemTime::now());
        let homes = || last.of_namespace(namespace);
        let has_it = homes().next().is_some_and(|home| home.is_in_place() && home.analysis.defines(name));
        (has_it && homes().all(|home| home.stamp.holds(&home.path, now))).then_some(last)
    }

    /// Gives the project as it is now. This blocks.
    pub fn current(&self, root: &Path) -> Arc<Snapshot> {
        let last = &mut *self.last.lock();
        match self.threads.get_or_init(|| fs::thread_pool().ok()) {
            Some(threads) => threads.install(|| Self::refresh(last, root)),
            None => Self::refresh(last, root),
        }
    }

    fn refresh(last: &mut Option<Arc<Snapshot>>, root: &Path) -> Arc<Snapshot> {
        let now = SystemTime::now();
        let holds = |source: &&Arc<Source>| source.stamp.holds(&source.path, now);
        let (is_listed, is_read) = last.as_deref().map_or((false, false), |last| {
            rayon::join(
                || last.folders.par_iter().with_min_len(CHECKS_PER_THREAD).all(|(stamp, path)| stamp.holds(path, now)),
                || last.sources.par_iter().with_min_len(CHECKS_PER_THREAD).all(|source| holds(&source)),
            )
        });
        let (paths, folders, is_cut) = match last.as_ref().filter(|_| is_listed) {
            Some(same) if is_read => return same.clone(),
            Some(same) => (same.sources.iter().map(|it| it.path.clone()).collect(), same.folders.clone(), same.is_cut),
            None => {
                let is_source = |path: &Path| Ok(fs::is_clojure_source(path));
                let walked = Walk::of_project(root, MAX_ENTRIES).keep(&Default::default(), || is_source);
                // A walk that the system gave no threads counts as cut, and the next call tries again.
                let Ok(mut found) = walked else { return Arc::new(Snapshot { is_cut: true, ..Snapshot::default() }) };
                found.paths.sort_unstable();
                (found.paths, Arc::new(listing_stamps(root, found.folders, now)), found.is_cut)
            }
        };
        let read = |path: &PathBuf| {
            let earlier = last.as_ref().and_then(|last| last.at(path));
            earlier.filter(holds).cloned().unwrap_or_else(|| Arc::new(Source::read(path, earlier.map(|it| &**it))))
        };
        let sources: Vec<_> = paths.par_iter().map(read).collect();
        last.insert(Arc::new(Snapshot { namespaces: by_namespace(&sources), sources, is_cut, folders })).clone()
    }
}

impl Snapshot {
    pub fn at(&self, path: &Path) -> Option<&Arc<Source>> {
        let position = self.sources.binary_search_by(|source| source.path.as_path().cmp(path)).ok()?;
        Some(&self.sources[position])
    }

    /// Gives the files that declare or join a namespace, its likeliest home first.
    pub fn of_namespace<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Arc<Source>> + use<'a> {
        self.namespaces.get(namespace).into_iter().flatten().map(|&position| &self.sources[position])
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }
}

/// Stamps the folders and ignore files that a walk which began at `began` rests on.
fn listing_stamps(root: &Path, folders: Vec<PathBuf>, began: SystemTime) -> Vec<(Stamp, PathBuf)> {
    let stamped = |path: PathBuf| (Stamp::of(&path, began), path);
    // A new ignore file inside the project changes its folder. One above it is looked for each time.
    let inner = folders.iter().flat_map(|folder| IGNORE_FILES.map(|name| folder.join(name)));
    let inner = inner.map(stamped).filter(|(stamp, _)| *stamp != Stamp::Missing);
    let top = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let excludes = root.ancestors().nth(top).map(|repository| repository.join(".git/info/exclude"));
    let outer = root.ancestors().take(top + 1).flat_map(|folder| IGNORE_FILES.map(|name| folder.join(name)));
    folders.iter().cloned().chain(outer).chain(excludes).map(stamped).chain(inner).collect()
}

fn by_namespace(sources: &[Arc<Source>]) -> FxHashMap<String, Vec<usize>> {
    let mut namespaces = FxHashMap::<String, Vec<usize>>::default();
    for (position, source) in sources.iter().enumerate() {
        if let Some(namespace) = source.namespace() {
            namespaces.entry(namespace.into()).or_default().push(position);
        }
    }
    for homes in namespaces.values_mut().filter(|homes| homes.len() > 1) {
        homes.sort_by_cached_key(|&position| {
            let source = &sources[position];
            (source.analysis.header.is_part, !source.is_in_place(), !source.is_for_jvm(), source.path.iter().count())
        });
    }
    namespaces
}
