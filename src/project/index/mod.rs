//! The index holds the namespaces, requires, definitions and usages of a project's source files.
//!
//! It is built on first use, and every later use checks it against the disk. So no answer rests on a file event,
//! which may be late or lost.

mod source;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
pub use source::{MAX_SOURCE_BYTES, Source};
use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::java::simple_name;
use crate::fs::{self, IGNORE_FILES, Walk};
use crate::os::Stamp;

/// Files and folders of any kind count. A project with more is indexed in part, and replies say so.
pub const MAX_ENTRIES: usize = 200_000;
/// Checking fewer files than this is quicker than handing them to another thread.
const CHECKS_PER_THREAD: usize = 128;
/// A table of all words costs about as much as this many searches through all sources.
const SCANS_BEFORE_TABLE: usize = 32;

#[derive(Default)]
pub struct Index {
    /// Only callers in this project wait for this lock, which is held while the disk is read.
    last: Mutex<Option<Arc<Snapshot>>>,
    threads: OnceLock<Option<rayon::ThreadPool>>,
    pub(super) modules: super::module::Modules,
}

#[derive(Default)]
pub struct Snapshot {
    /// The sources are sorted by path.
    pub sources: Vec<Arc<Source>>,
    pub is_cut: bool,
    /// These files are on disk, but this snapshot stands for a time without them.
    removed: Vec<PathBuf>,
    /// Each namespace has positions in `sources`, with its likeliest home first.
    namespaces: Arc<FxHashMap<String, Vec<usize>>>,
    folders: Arc<Vec<(Stamp, PathBuf)>>,
    /// This gives the positions of the sources that have a word, by its hash. It is made once `scans` shows the need.
    words: OnceLock<FxHashMap<u64, Vec<u32>>>,
    scans: AtomicUsize,
    loaders: OnceLock<Vec<Arc<Source>>>,
}

impl Index {
    /// Gives the last snapshot, if it has `name` in a namespace whose files are unchanged. The rest may be stale.
    pub fn defining(&self, namespace: &str, name: &str) -> Option<Arc<Snapshot>> {
        let (last, now) = (self.last.lock().clone()?, SystemTime::now());
        let homes = || last.of_namespace(namespace);
        let has_it = homes().next().is_some_and(|home| home.is_in_place() && home.declarations.defines(name));
        (has_it && homes().all(|home| home.stamp.holds(&home.path, now))).then_some(last)
    }

    /// Gives the project as it is now. This blocks.
    pub fn current(&self, root: &Path) -> Arc<Snapshot> {
        let last = &mut *self.last.lock();
        self.in_parallel(|| Self::refresh(last, root))
    }

    /// Runs work whose parallel iterators use this project's own threads, so that a hung mount stalls no other project.
    pub fn in_parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.threads.get_or_init(|| fs::thread_pool().ok()) {
            Some(threads) => threads.install(work),
            None => work(),
        }
    }

    fn refresh(last: &mut Option<Arc<Snapshot>>, root: &Path) -> Arc<Snapshot> {
        let now = SystemTime::now();
        let listed = last.as_ref().and_then(|last| Some((last, last.restamp_folders(now)?)));
        let read = |path: &Path, earlier: Option<&Arc<Source>>| match earlier {
            Some(same) if same.stamp.holds(path, now) => same.clone(),
            earlier => Arc::new(Source::read(path, earlier.map(|it| &**it))),
        };
        let (sources, folders, is_cut): (Vec<_>, _, _) = match listed {
            Some((last, folders)) => {
                let sources =
                    last.sources.par_iter().with_min_len(CHECKS_PER_THREAD).map(|it| read(&it.path, Some(it)));
                (sources.collect(), folders, last.is_cut)
            }
            None => {
                let is_kept = |path: &Path| Ok(is_source(path));
                let walked = Walk::of_project(root, MAX_ENTRIES).keep(&Default::default(), || is_kept);
                // A walk that the system gave no threads counts as cut, and the next call tries again.
                let Ok(mut found) = walked else { return Arc::new(Snapshot { is_cut: true, ..Snapshot::default() }) };
                found.paths.sort_unstable();
                let sources =
                    found.paths.par_iter().map(|path| read(path, last.as_ref().and_then(|last| last.at(path))));
                (sources.collect(), Arc::new(listing_stamps(root, found.folders, now)), found.is_cut)
            }
        };
        let namespaces = namespaces_of(&sources, last.as_deref());
        last.insert(Arc::new(Snapshot { namespaces, sources, is_cut, folders, ..Snapshot::default() })).clone()
    }
}

impl Snapshot {
    /// The project as it would be with some files replaced, added or, for `None`, removed.
    pub fn with(&self, changes: impl IntoIterator<Item = (PathBuf, Option<Source>)>) -> Self {
        let (mut sources, mut removed) = (self.sources.clone(), self.removed.clone());
        for (path, source) in changes {
            removed.extend(source.is_none().then(|| path.clone()));
            let place =
                sources.binary_search_by(|known| known.path.cmp(&path)).map_or_else(|gap| gap..gap, |at| at..at + 1);
            sources.splice(place, source.map(Arc::new));
        }
        Self {
            namespaces: namespaces_of(&sources, Some(self)),
            sources,
            is_cut: self.is_cut,
            folders: self.folders.clone(),
            removed,
            ..Self::default()
        }
    }

    pub fn is_as_on_disk(&self, path: &Path) -> bool {
        self.removed.iter().all(|removed| removed != path)
    }

    /// Gives new stamps if a walk would still find the same files. Each atomic write changes its folder's stamp, so
    /// such a folder is listed again, which is far quicker than a new walk.
    fn restamp_folders(&self, now: SystemTime) -> Option<Arc<Vec<(Stamp, PathBuf)>>> {
        let all = self.folders.par_iter().with_min_len(CHECKS_PER_THREAD).enumerate();
        let changed: Vec<usize> = all.filter(|(_, (stamp, path))| !stamp.holds(path, now)).map(|(at, _)| at).collect();
        let mut folders = self.folders.clone();
        for position in changed {
            let folder = &self.folders[position].1;
            let matters = |entry: &std::fs::DirEntry| {
                let is_ignore_file = IGNORE_FILES.iter().any(|name| entry.file_name() == *name);
                is_ignore_file || is_source(&entry.path()) || entry.file_type().is_ok_and(|it| !it.is_file())
            };
            let listed: FxHashSet<PathBuf> =
                folder.read_dir().ok()?.flatten().filter(matters).map(|it| it.path()).collect();
            let below = &self.sources[self.sources.partition_point(|source| source.path < *folder)..];
            let files = below.iter().map(|source| &source.path).take_while(|path| path.starts_with(folder));
            let others = self.folders.iter().filter(|(stamp, _)| *stamp != Stamp::Missing).map(|(_, path)| path);
            let known: FxHashSet<PathBuf> =
                files.chain(others).filter(|it| it.parent() == Some(folder)).cloned().collect();
            if listed != known {
                return None;
            }
            Arc::make_mut(&mut folders)[position].0 = Stamp::of(folder, now);
        }
        Some(folders)
    }

    pub fn at(&self, path: &Path) -> Option<&Arc<Source>> {
        let position = self.sources.binary_search_by(|source| source.path.as_path().cmp(path)).ok()?;
        Some(&self.sources[position])
    }

    /// Gives the files that declare or join a namespace, its likeliest home first.
    pub fn of_namespace<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Arc<Source>> + use<'a> {
        self.namespaces.get(namespace).into_iter().flatten().map(|&position| &self.sources[position])
    }

    /// The files that take in others with `load`.
    pub fn loaders(&self) -> impl Iterator<Item = &Arc<Source>> {
        let loaders = || self.sources.iter().filter(|it| !it.declarations.header.parts.is_empty()).cloned().collect();
        self.loaders.get_or_init(loaders).iter()
    }

    /// The files that join the namespace of `home`. One under the root of another home of that name is that one's.
    pub fn parts_of<'a>(&'a self, home: &'a Source) -> impl Iterator<Item = &'a Arc<Source>> {
        let all = move || home.namespace().into_iter().flat_map(|namespace| self.of_namespace(namespace));
        let holds = |home: &Source, part: &Source| home.root().is_some_and(|root| part.is_under(root));
        let is_ours = move |part: &&Arc<Source>| {
            holds(home, part) || !all().any(|other| !other.declarations.header.is_part && holds(other, part))
        };
        all().filter(|source| source.declarations.header.is_part).filter(is_ours)
    }

    /// Gives the sources whose declarations have a word or whose namespace ends in it, and maybe others.
    pub fn with_word(&self, word: &str) -> Vec<&Arc<Source>> {
        if self.scans.fetch_add(1, Ordering::Relaxed) < SCANS_BEFORE_TABLE {
            return self.sources.iter().collect();
        }
        let key = |word: &str| xxh3_64(simple_name(word).as_bytes());
        let table = self.words.get_or_init(|| {
            let mut table = FxHashMap::<u64, Vec<u32>>::default();
            for (position, source) in (0..).zip(&self.sources) {
                for word in source.sides().flat_map(|side| side.words()).chain(source.namespace()) {
                    let positions = table.entry(key(word)).or_default();
                    positions.extend((positions.last() != Some(&position)).then_some(position));
                }
            }
            table
        });
        table.get(&key(word)).into_iter().flatten().map(|position| &self.sources[*position as usize]).collect()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }
}

fn is_source(path: &Path) -> bool {
    fs::is_clojure_source(path) || fs::is_script(path)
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

fn namespaces_of(sources: &[Arc<Source>], earlier: Option<&Snapshot>) -> Arc<FxHashMap<String, Vec<usize>>> {
    let is_alike = |(old, new): (&Arc<Source>, &Arc<Source>)| {
        let is_part = |source: &Source| source.declarations.header.is_part;
        Arc::ptr_eq(old, new)
            || (old.path == new.path && old.namespace() == new.namespace() && is_part(old) == is_part(new))
    };
    if let Some(same) =
        earlier.filter(|it| it.sources.len() == sources.len() && it.sources.iter().zip(sources).all(is_alike))
    {
        return same.namespaces.clone();
    }
    let mut namespaces = FxHashMap::<String, Vec<usize>>::default();
    for (position, source) in sources.iter().enumerate() {
        if let Some(namespace) = source.namespace() {
            namespaces.entry(namespace.into()).or_default().push(position);
        }
    }
    for homes in namespaces.values_mut().filter(|homes| homes.len() > 1) {
        homes.sort_by_cached_key(|&position| {
            let source = &sources[position];
            (
                source.declarations.header.is_part,
                !source.is_in_place(),
                !source.is_for_jvm(),
                source.path.iter().count(),
            )
        });
    }
    namespaces.into()
}
