//! Finds files as ripgrep does: ignore files are honoured, and hidden files and symbolic links are passed over.
//!
//! Every search reads the disk afresh, so none is ever stale. The `ignore` crate matches the rules, but its walker
//! takes twice as long as this one: its threads wait by sleeping, and it finds each file's time by its whole path.

use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow, ensure};
use ignore::Match;
use ignore::overrides::{Override, OverrideBuilder};
use parking_lot::Mutex;
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::ignores::Ignores;
use crate::base::text;

const MAX_THREADS: usize = 12;
/// Fewer files than this are quicker to test than to hand to another thread.
const FILES_PER_TASK: usize = 16;

pub struct Walk {
    root: PathBuf,
    glob: Override,
    finds_hidden: bool,
    finds_ignored: bool,
    max_depth: usize,
}

#[derive(Default)]
pub struct Found {
    /// The newest first.
    pub paths: Vec<PathBuf>,
    /// What could not be read, and why.
    pub failures: Vec<String>,
}

impl Walk {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            glob: Override::empty(),
            finds_hidden: false,
            finds_ignored: false,
            max_depth: usize::MAX,
        }
    }

    /// Keeps the files that `glob` matches, as in ripgrep's `--glob`. One that spells out a leading dot finds
    /// hidden files too.
    pub fn matching(root: &Path, glob: &str) -> Result<Self> {
        let built = OverrideBuilder::new(root).add(glob).and_then(|builder| builder.build());
        let finds_hidden = glob.starts_with('.') || glob.contains("/.");
        Ok(Self {
            glob: built.map_err(|error| anyhow!("The glob is not valid: {error}"))?,
            finds_hidden,
            ..Self::new(root)
        })
    }

    pub fn with_ignored(self) -> Self {
        Self { finds_ignored: true, ..self }
    }

    pub fn max_depth(self, depth: Option<usize>) -> Self {
        Self { max_depth: depth.unwrap_or(usize::MAX), ..self }
    }

    pub fn all(self, cancel: &CancellationToken) -> Result<Found> {
        self.keep(cancel, || |_: &Path| Ok(true))
    }

    /// The files that pass a test. Each thread has its own test.
    pub fn keep<T>(self, cancel: &CancellationToken, make_test: impl Fn() -> T) -> Result<Found>
    where
        T: FnMut(&Path) -> io::Result<bool> + Send,
    {
        // Threads of its own, so that a long search holds up no other session's.
        let threads = rayon::current_num_threads().min(MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let tests = (0..threads).map(|_| Mutex::new(make_test())).collect();
        let search = Search { walk: &self, cancel, tests, kept: Mutex::default(), failures: Mutex::default() };
        pool.scope(|scope| search.folder(scope, &self.root, &Ignores::above(&self.root), 1));
        ensure!(!cancel.is_cancelled(), "The search was cancelled.");
        let mut kept = search.kept.into_inner();
        kept.sort_unstable_by(|left, right| {
            right.0.cmp(&left.0).then_with(|| left.1.as_os_str().cmp(right.1.as_os_str()))
        });
        Ok(Found { paths: kept.into_iter().map(|(_, path)| path).collect(), failures: search.failures.into_inner() })
    }

    fn admits(&self, ignores: &Ignores, path: &Path, is_folder: bool) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        match if self.finds_ignored { Match::None } else { ignores.matched(path, is_folder) } {
            Match::Ignore(()) => false,
            _ if name == b".git" => false,
            Match::None if name.starts_with(b".") && !self.finds_hidden => false,
            _ => is_folder || !self.glob.matched(path, false).is_ignore(),
        }
    }
}

struct Search<'w, T> {
    walk: &'w Walk,
    cancel: &'w CancellationToken,
    /// By thread.
    tests: Vec<Mutex<T>>,
    kept: Mutex<Vec<(SystemTime, PathBuf)>>,
    failures: Mutex<Vec<String>>,
}

impl<T: FnMut(&Path) -> io::Result<bool> + Send> Search<'_, T> {
    /// `depth` is that of the folder's entries.
    fn folder<'s>(&'s self, scope: &rayon::Scope<'s>, folder: &Path, outer: &Ignores, depth: usize) {
        let entries: Vec<(PathBuf, DirEntry)> = match folder.read_dir() {
            _ if self.cancel.is_cancelled() => return,
            Ok(entries) => entries.flatten().map(|entry| (entry.path(), entry)).collect(),
            Err(error) => return self.fail(folder, &error),
        };
        let has = |name: &std::ffi::OsStr| {
            let ends_in_it = |path: &PathBuf| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
            entries.iter().any(|(path, _)| ends_in_it(path) && path.file_name() == Some(name))
        };
        let ignores = std::sync::Arc::new(outer.within(folder, has));
        let mut files = Vec::new();
        for (path, entry) in entries {
            match entry.file_type() {
                Ok(kind) if kind.is_file() && self.walk.admits(&ignores, &path, false) => files.push((entry, path)),
                Ok(kind) if kind.is_dir() && depth < self.walk.max_depth && self.walk.admits(&ignores, &path, true) => {
                    let ignores = ignores.clone();
                    scope.spawn(move |scope| self.folder(scope, &path, &ignores, depth + 1));
                }
                _ => {}
            }
        }
        files.into_par_iter().with_min_len(FILES_PER_TASK).for_each(|(entry, path)| self.file(&entry, path));
    }

    fn file(&self, entry: &DirEntry, path: PathBuf) {
        let test = &self.tests[rayon::current_thread_index().unwrap_or_default()];
        match if self.cancel.is_cancelled() { Ok(false) } else { test.lock()(&path) } {
            Ok(true) => {
                let modified = entry.metadata().and_then(|metadata| metadata.modified());
                self.kept.lock().push((modified.unwrap_or(SystemTime::UNIX_EPOCH), path));
            }
            Ok(false) => {}
            Err(error) => self.fail(&path, &error),
        }
    }

    /// What was deleted meanwhile is no failure.
    fn fail(&self, path: &Path, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            self.failures.lock().push(format!("{}: {error}", path.display()));
        }
    }
}

impl Found {
    /// One path a line, as many as `max` and the size of a reply allow.
    pub fn listing(&self, max: usize) -> String {
        let mut rows = text::Rows::default();
        let shown = self.paths.iter().take(max).take_while(|path| rows.add(path.display())).count();
        if self.paths.is_empty() {
            rows.note("No files found");
        } else if shown < self.paths.len() {
            rows.note(format_args!("(Showing {shown} of {} total files. Narrow the search.)", self.paths.len()));
        }
        self.note_failures(&mut rows);
        rows.into()
    }

    pub fn note_failures(&self, rows: &mut text::Rows) {
        if let Some(first) = self.failures.first() {
            rows.note(format_args!(
                "({} could not be searched, such as {first})",
                text::count(self.failures.len(), "path")
            ));
        }
    }
}
