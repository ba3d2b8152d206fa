//! Which source files a folder holds, and what must change for the answer to change.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::{DirEntry, WalkBuilder};

use super::stamp::Stamp;
use crate::fs;

const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

#[derive(Default)]
pub struct Listing {
    pub sources: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// The walk stopped at its limit.
    pub is_cut: bool,
}

impl Listing {
    /// Passes over hidden and ignored files, links, `node_modules` and a top-level `target`.
    pub fn of(root: &Path, max_entries: usize) -> Self {
        // Outside a repository, only the project's own ignore files count.
        let is_in_git = root.ancestors().any(|folder| folder.join(".git").exists());
        let is_wanted = |entry: &DirEntry| {
            entry.file_name() != "node_modules" && (entry.depth(), entry.file_name()) != (1, "target".as_ref())
        };
        let mut builder = WalkBuilder::new(root);
        builder.current_dir(root).require_git(is_in_git).parents(is_in_git).filter_entry(is_wanted);
        let mut entries = builder.build().flatten();
        let mut listing = Self::default();
        for entry in entries.by_ref().take(max_entries) {
            match entry.file_type() {
                Some(kind) if kind.is_dir() => listing.folders.push(entry.into_path()),
                Some(kind) if kind.is_file() && fs::is_clojure_source(entry.path()) => {
                    listing.sources.push(entry.into_path())
                }
                _ => {}
            }
        }
        listing.is_cut = entries.next().is_some();
        listing.sources.sort_unstable();
        listing
    }

    /// The folders and ignore files that a walk which began at `began` rests on.
    pub(super) fn stamps(&self, root: &Path, began: SystemTime) -> Vec<(PathBuf, Stamp)> {
        let stamped = |path: PathBuf| {
            let stamp = Stamp::of(&path, began);
            (path, stamp)
        };
        // A new ignore file inside the project changes its folder. One above it is looked for each time.
        let inner = self.folders.iter().flat_map(|folder| IGNORE_FILES.map(|name| folder.join(name)));
        let inner = inner.map(stamped).filter(|(_, stamp)| *stamp != Stamp::Missing);
        let repository = root.ancestors().position(|folder| folder.join(".git").exists()).map_or(0, |steps| steps + 1);
        let outer = root.ancestors().take(repository);
        let outer = outer.flat_map(|folder| [".gitignore", ".git/info/exclude"].map(|name| folder.join(name)));
        self.folders.iter().cloned().chain(outer).map(stamped).chain(inner).collect()
    }
}
