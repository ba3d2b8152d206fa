//! Finds a project's classpath: its jars and folders, as its build tool resolves them.

mod contents;
mod library;
mod resolve;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
pub use contents::Contents;
pub use library::Library;
use parking_lot::Mutex;
pub use resolve::fetch_sources;
use rustc_hash::FxHashSet;

use super::Workspace;
use super::build::Build;

/// A build file's change is seen at once. This bounds how late one elsewhere is, such as in a local dependency.
const RESOLVED_LIFETIME: Duration = Duration::from_secs(300);

static RESOLVED: Mutex<Vec<Resolved>> = Mutex::new(Vec::new());

struct Resolved {
    root: PathBuf,
    build: Build,
    at: Instant,
    classpath: Arc<Classpath>,
}

pub struct Classpath {
    /// These are the entries that exist on this machine, in classpath order.
    pub entries: Vec<Entry>,
    /// These say why some dependencies may be missing.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// This is a jar or a folder.
    pub path: PathBuf,
    /// This is `None` for the project's own folders.
    pub library: Option<Library>,
}

impl Entry {
    /// Gives the jar of sources that lies beside this one, if there is one.
    pub fn sources_jar(&self) -> Option<PathBuf> {
        let stem = self.path.file_name()?.to_str()?.strip_suffix(".jar")?;
        Some(self.path.with_file_name(format!("{stem}-sources.jar"))).filter(|path| path.is_file())
    }

    /// Gives this entry's own path, and then that of its jar of sources. This blocks.
    pub fn with_sources(&self) -> impl Iterator<Item = PathBuf> {
        std::iter::once(self.path.clone()).chain(self.sources_jar())
    }
}

/// This may run the build tool, and so take seconds the first time.
pub async fn of_build_tool(workspace: &Workspace) -> Result<Arc<Classpath>> {
    let root = workspace.root();
    let build = workspace.blocking(|workspace| Ok(Build::read(workspace.root()))).await?;
    RESOLVED.lock().retain(|known| known.at.elapsed() < RESOLVED_LIFETIME);
    if let Some(known) = RESOLVED.lock().iter().find(|known| known.root == root && known.build == build) {
        return Ok(known.classpath.clone());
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
    let describe = move |workspace: &Workspace| Ok((Classpath::of(paths, notes, workspace.root(), &build), build));
    let (classpath, build) = workspace.blocking(describe).await?;
    if is_complete {
        RESOLVED.lock().push(Resolved { root: root.into(), build, at: Instant::now(), classpath: classpath.clone() });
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
