//! The one walker finds files as ripgrep does: it obeys ignore files, and passes over hidden files and symbolic links.
//!
//! Every search reads the disk afresh, so none is ever stale. The `ignore` crate matches the rules, but its own
//! parallel walker waits by sleeping, which adds over 1 ms to each walk: half again the time to list 985 files.

use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use anyhow::{Result, anyhow, ensure};
use ignore::Match;
use ignore::overrides::{Override, OverrideBuilder};
use parking_lot::Mutex;
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::ignores::Ignores;

const MAX_THREADS: usize = 12;
/// Fewer files than this are quicker to test than to hand to another thread.
const FILES_PER_TASK: usize = 16;

/// Makes threads for one piece of work. In rayon's global pool, a long search or a hung mount would stall every project.
pub fn thread_pool() -> Result<rayon::ThreadPool> {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    Ok(rayon::ThreadPoolBuilder::new().num_threads(MAX_THREADS.min(*CORES)).build()?)
}

#[derive(Default)]
pub struct Walk {
    /// The path must be absolute, so that the ignore files above it are found.
    pub root: PathBuf,
    /// This is the root or a folder above it. Its `.gitignore` counts even if it is in no repository.
    pub project: PathBuf,
    pub glob: Option<Override>,
    pub finds_ignored: bool,
    pub finds_hidden: bool,
    pub skips_build_folders: bool,
    /// The root's own entries are at depth 1.
    pub max_depth: Option<usize>,
    /// The walk stops after this many files and folders.
    pub max_entries: Option<usize>,
}

#[derive(Default)]
pub struct Found {
    /// The newest file comes first.
    pub paths: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// These symbolic links were passed over.
    pub links: Vec<PathBuf>,
    /// Each names a path that could not be read, and says why.
    pub failures: Vec<String>,
    /// The walk stopped at its limit of entries.
    pub is_cut: bool,
}

impl Walk {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), project: root.into(), ..Self::default() }
    }

    /// Walks a folder by the rules of a walk of all of `project`, if it lies there.
    pub fn in_project(root: &Path, project: &Path) -> Self {
        Self { project: if root.starts_with(project) { project } else { root }.into(), ..Self::new(root) }
    }

    /// Walks a project's own code, which leaves out `node_modules` and a top-level `target`.
    pub fn of_project(root: &Path, max_entries: usize) -> Self {
        Self { skips_build_folders: true, max_entries: Some(max_entries), ..Self::new(root) }
    }

    /// Keeps the files that `glob` matches, as in ripgrep's `--glob`. One that spells out a leading dot finds
    /// hidden files too.
    pub fn matching(self, glob: &str) -> Result<Self> {
        let built = OverrideBuilder::new(&self.root).add(glob).and_then(|builder| builder.build());
        let built = built.map_err(|error| anyhow!("The glob is not valid: {error}"))?;
        Ok(Self { glob: Some(built), finds_hidden: glob.starts_with('.') || glob.contains("/."), ..self })
    }

    pub fn all(self, cancel: &CancellationToken) -> Result<Found> {
        self.keep(cancel, || |_: &Path| Ok(true))
    }

    /// Finds the files that pass a test. Each thread has its own test.
    pub fn keep<T>(self, cancel: &CancellationToken, make_test: impl Fn() -> T) -> Result<Found>
    where
        T: FnMut(&Path) -> io::Result<bool> + Send,
    {
        self.run(cancel, &|| Box::new(make_test()))
    }

    fn run<'t>(self, cancel: &CancellationToken, make_test: &dyn Fn() -> Test<'t>) -> Result<Found> {
        let pool = thread_pool()?;
        let tests = (0..pool.current_num_threads()).map(|_| Mutex::new(make_test())).collect();
        let walking =
            Walking { walk: &self, cancel, tests, entries: 0.into(), kept: Mutex::default(), found: Mutex::default() };
        pool.scope(|scope| walking.folder(scope, self.root.clone(), &Ignores::above(&self.root, &self.project), 1));
        ensure!(!cancel.is_cancelled(), "The search was cancelled.");
        let mut kept = walking.kept.into_inner();
        kept.sort_unstable_by(|left, right| {
            right.0.cmp(&left.0).then_with(|| left.1.as_os_str().cmp(right.1.as_os_str()))
        });
        Ok(Found { paths: kept.into_iter().map(|(_, path)| path).collect(), ..walking.found.into_inner() })
    }

    fn admits(&self, ignores: &Ignores, path: &Path, is_folder: bool, depth: usize) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_built = self.skips_build_folders && (name == b"node_modules" || (name == b"target" && depth == 1));
        let verdict = if self.finds_ignored { Match::None } else { ignores.matched(path, is_folder) };
        match verdict {
            Match::Ignore(()) => false,
            _ if name == b".git" || is_built => false,
            Match::None if name.starts_with(b".") && !self.finds_hidden => false,
            _ if is_folder => self.max_depth.is_none_or(|max| depth < max),
            _ => self.glob.as_ref().is_none_or(|glob| !glob.matched(path, false).is_ignore()),
        }
    }
}

/// A test is boxed, so that the walker and rayon's machinery are compiled once.
type Test<'t> = Box<dyn FnMut(&Path) -> io::Result<bool> + Send + 't>;

struct Walking<'w, 't> {
    walk: &'w Walk,
    cancel: &'w CancellationToken,
    /// Each thread uses the test at its own index.
    tests: Vec<Mutex<Test<'t>>>,
    entries: AtomicUsize,
    kept: Mutex<Vec<(SystemTime, PathBuf)>>,
    found: Mutex<Found>,
}

impl Walking<'_, '_> {
    /// `depth` is that of the folder's entries.
    fn folder<'s>(&'s self, scope: &rayon::Scope<'s>, folder: PathBuf, outer: &Ignores, depth: usize) {
        let listed = folder.read_dir().inspect_err(|error| self.fail(&folder, error)).into_iter().flatten();
        let mut entries: Vec<(PathBuf, DirEntry)> = listed.flatten().map(|entry| (entry.path(), entry)).collect();
        let has = |name: &std::ffi::OsStr| {
            let ends_in_it = |path: &PathBuf| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
            entries.iter().any(|(path, _)| ends_in_it(path) && path.file_name() == Some(name))
        };
        let ignores = Arc::new(outer.within(&folder, &self.walk.project, has));
        self.found.lock().folders.push(folder);
        for (link, _) in entries.extract_if(.., |(_, entry)| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            self.found.lock().links.push(link);
        }
        entries.retain(|(path, entry)| {
            let kind = entry.file_type().ok().filter(|kind| kind.is_file() || kind.is_dir());
            kind.is_some_and(|kind| self.walk.admits(&ignores, path, kind.is_dir(), depth))
        });
        let earlier = self.entries.fetch_add(entries.len(), Ordering::Relaxed);
        let limit = if self.cancel.is_cancelled() { 0 } else { self.walk.max_entries.unwrap_or(usize::MAX) };
        if earlier + entries.len() > limit {
            entries.truncate(limit.saturating_sub(earlier));
            self.found.lock().is_cut = true;
        }
        for (path, _) in entries.extract_if(.., |(_, entry)| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            let ignores = ignores.clone();
            scope.spawn(move |scope| self.folder(scope, path, &ignores, depth + 1));
        }
        entries.into_par_iter().with_min_len(FILES_PER_TASK).for_each(|(path, entry)| self.file(&entry, path));
    }

    fn file(&self, entry: &DirEntry, path: PathBuf) {
        let test = &self.tests[rayon::current_thread_index().unwrap_or_default()];
        if !self.cancel.is_cancelled()
            && test.lock()(&path).inspect_err(|error| self.fail(&path, error)).unwrap_or(false)
        {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            self.kept.lock().push((modified.unwrap_or(SystemTime::UNIX_EPOCH), path));
        }
    }

    /// A path that was deleted meanwhile is no failure.
    fn fail(&self, path: &Path, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            self.found.lock().failures.push(format!("{}: {error}", path.display()));
        }
    }
}
