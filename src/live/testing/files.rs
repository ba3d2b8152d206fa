//! All that a JVM can find in the folders of its classpath. Unlike the index, this follows links and ignores nothing,
//! since a JVM does the same. All of it blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::analysis::host_names::resource_stem;
use crate::fs::has_extension;
use crate::os::{Stamp, changed_at};
use crate::project::index::{MAX_ENTRIES, Snapshot, Source};

/// A larger file is known by its size and time.
const MAX_HASHED_BYTES: u64 = 256 << 10;
const MAX_DEPTH: usize = 40;

#[derive(Default)]
pub struct Files {
    pub folders: Vec<PathBuf>,
    pub sources: BTreeMap<PathBuf, Arc<Source>>,
    pub others: Vec<PathBuf>,
    /// The runtime loads files with these extensions, and prefers the earlier.
    extensions: &'static [&'static str],
}

/// The hashes of files' contents, each kept for as long as its file is unchanged.
#[derive(Default)]
pub struct Digests(FxHashMap<PathBuf, (Stamp, u64)>);

impl Files {
    pub fn scan(folders: Vec<PathBuf>, extensions: &'static [&str], index: &Snapshot, earlier: &Self) -> Result<Self> {
        let (mut sources, mut others) = (BTreeMap::new(), Vec::new());
        for path in list(&folders)? {
            if extensions.iter().any(|extension| has_extension(&path, extension)) {
                let known = earlier.sources.get(&path);
                let current = index.at(&path).or(known.filter(|source| source.is_as_on_disk())).cloned();
                let source = current.unwrap_or_else(|| Source::read(&path, known.map(|it| &**it)).into());
                sources.insert(path, source);
            } else if !has_extension(&path, "cljs") && !is_rewritten_at_start(&path) {
                others.push(path);
            }
        }
        Ok(Self { folders, sources, others, extensions })
    }

    /// The file that `require` would load.
    pub fn home(&self, namespace: &str) -> Option<&Arc<Source>> {
        let stem = resource_stem(namespace);
        let at = |extension| {
            self.folders.iter().find_map(|folder| self.sources.get(&folder.join(format!("{stem}.{extension}"))))
        };
        self.extensions.iter().find_map(at)
    }

    /// Clojure reads these as it starts.
    pub fn read_at_start(&self) -> impl Iterator<Item = &Arc<Source>> {
        let names = ["user.clj", "user.cljc", "data_readers.clj", "data_readers.cljc"];
        self.folders.iter().flat_map(move |folder| names.map(|name| self.sources.get(&folder.join(name)))).flatten()
    }
}

/// Leiningen writes this file at every start.
pub fn is_rewritten_at_start(path: &Path) -> bool {
    path.ends_with("pom.properties")
}

/// The files at or under these paths, apart from hidden ones.
pub fn list(paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let (mut found, mut seen) = (BTreeSet::new(), 0);
    let mut pending: Vec<(PathBuf, usize)> = paths.iter().map(|path| (path.clone(), 0)).collect();
    while let Some((path, depth)) = pending.pop() {
        let Ok(entries) = path.read_dir() else {
            found.extend(path.is_file().then_some(path));
            continue;
        };
        for entry in entries.flatten() {
            seen += 1;
            ensure!(seen <= MAX_ENTRIES, "The tests' folders hold over {MAX_ENTRIES} files, which is the limit.");
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                found.insert(entry.path());
            } else if depth < MAX_DEPTH {
                pending.push((entry.path(), depth + 1));
            }
        }
    }
    Ok(found)
}

impl Digests {
    pub fn of_all<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
        let mut hasher = Xxh3::new();
        paths.into_iter().for_each(|path| (path, self.of(path)).hash(&mut hasher));
        hasher.finish()
    }

    pub fn of(&mut self, path: &Path) -> u64 {
        let now = SystemTime::now();
        let Ok(file) = path.metadata() else { return 0 };
        if file.len() > MAX_HASHED_BYTES {
            return xxh3_64(format!("{} {:?}", file.len(), changed_at(&file)).as_bytes());
        }
        let stamp = Stamp::of_metadata(&file, now);
        match self.0.get(path) {
            Some((known, digest)) if *known == stamp && stamp != Stamp::Unsettled => *digest,
            _ => {
                let digest = xxh3_64(&std::fs::read(path).unwrap_or_default());
                self.0.insert(path.into(), (stamp, digest));
                digest
            }
        }
    }
}

/// Whether all these files still hold the text that they held.
pub fn are_unchanged<'a>(sources: impl IntoIterator<Item = &'a Arc<Source>>) -> bool {
    sources
        .into_iter()
        .all(|source| source.is_as_on_disk() || Source::read(&source.path, Some(source)).hash == source.hash)
}
