//! A project's classpath: its jars and folders, and what its build tool resolves.

mod contents;
mod library;
mod resolve;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
pub use contents::Contents;
pub use library::Library;
use parking_lot::Mutex;
pub use resolve::fetch_sources;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Workspace;
use super::build::{Build, BuildTool};
use crate::base::blocking;

/// A build file's change is seen at once. This bounds how late one elsewhere is, such as in a local dependency.
const RESOLVED_LIFETIME: Duration = Duration::from_secs(300);

/// By project and the hash of its build files.
type Resolved = FxHashMap<(PathBuf, u64), (Instant, Arc<Classpath>)>;
static RESOLVED: LazyLock<Mutex<Resolved>> = LazyLock::new(Mutex::default);

pub struct Classpath {
    /// Those that exist on this machine, in classpath order.
    pub entries: Vec<Entry>,
    /// Why some dependencies may be missing.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// A jar or a folder.
    pub path: PathBuf,
    /// `None` for the project's own folders.
    pub library: Option<Library>,
}

impl Entry {
    /// The jar of sources that lies beside this one, if there is one.
    pub fn sources_jar(&self) -> Option<PathBuf> {
        let stem = self.path.file_name()?.to_str()?.strip_suffix(".jar")?;
        Some(self.path.with_file_name(format!("{stem}-sources.jar"))).filter(|path| path.is_file())
    }
}

/// This may run the build tool, and so take seconds the first time.
pub async fn of_build_tool(workspace: &Workspace) -> Result<Arc<Classpath>> {
    let root = workspace.root().to_path_buf();
    let (build, key) = blocking(move || Ok((Build::read(&root), (root.clone(), build_hash(&root))))).await?;
    RESOLVED.lock().retain(|_, (at, _)| at.elapsed() < RESOLVED_LIFETIME);
    if let Some((_, known)) = RESOLVED.lock().get(&key) {
        return Ok(known.clone());
    }
    let (mut paths, mut notes) = (Vec::new(), build.problems.clone());
    let mut is_complete = true;
    for file in build.files.iter().filter(|file| file.is_readable()) {
        match resolve::paths(workspace, file, &mut notes).await {
            Ok(found) => paths.extend(found),
            Err(error) => {
                is_complete = false;
                notes.push(format!("{}: {error:#}", file.tool.file_name()));
            }
        }
    }
    if paths.is_empty() && (build.files.is_empty() || !notes.is_empty()) {
        let cause = if notes.is_empty() { "The project has no build file.".into() } else { notes.join("\n") };
        bail!("The dependencies are not known.\n{cause}\nWith a running REPL, its classpath is used instead.");
    }
    let root = key.0.clone();
    let classpath = blocking(move || Ok(Classpath::of(paths, notes, &root, &build))).await?;
    if is_complete {
        RESOLVED.lock().insert(key, (Instant::now(), classpath.clone()));
    }
    Ok(classpath)
}

impl Classpath {
    pub fn of(paths: Vec<PathBuf>, notes: Vec<String>, root: &Path, build: &Build) -> Arc<Self> {
        let mut seen = FxHashSet::default();
        let real = paths.iter().filter_map(|path| Some((root.join(path), root.join(path).canonicalize().ok()?)));
        let entries = real.filter(|(_, real)| seen.insert(real.clone())).map(|(given, real)| {
            // A jar keeps its given path: in a repository of links, that is what tells its coordinates.
            let path = if real.is_dir() || given.iter().any(|part| part == "..") { real } else { given };
            Entry { library: Library::at(&path, root, build), path }
        });
        Arc::new(Self { entries: entries.collect(), notes })
    }

    pub fn libraries(&self) -> impl Iterator<Item = (&Library, &Entry)> {
        self.entries.iter().filter_map(|entry| Some((entry.library.as_ref()?, entry)))
    }
}

fn build_hash(root: &Path) -> u64 {
    let contents = BuildTool::ALL.map(|tool| std::fs::read(root.join(tool.file_name())).unwrap_or_default());
    xxhash_rust::xxh3::xxh3_64(&contents.join(&0))
}
