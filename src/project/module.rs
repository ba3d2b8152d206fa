//! A module is a folder with a build file. A monorepo has several, and each sees its own libraries.
//!
//! The libraries that a build file names are looked for where the build tools keep them, so no process runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::build::{Build, BuildFile, BuildTool, Dependency};
use super::libraries::{Libraries, OpenJars};
use super::toolchain::MAVEN_REPOSITORY;
use crate::base::Env;
use crate::os::Stamp;
use crate::syntax::edn::Edn;

/// A library that was not on the machine may have been downloaded after this long.
const MISSING_LIFETIME: Duration = Duration::from_secs(10);
const MAX_LOCAL_ROOTS: usize = 500;

pub struct Module {
    pub root: PathBuf,
    /// The folders that its build files put on the classpath.
    pub source_roots: Vec<PathBuf>,
    /// These are the names of the libraries that it declares, in any alias or profile, less those in the project.
    pub external: Vec<String>,
    pub has_build: bool,
    pub has_babashka: bool,
    /// Whether each declared library was found.
    pub is_whole: bool,
    pub libraries: Libraries,
    live_classpath: Vec<PathBuf>,
    stamps: Vec<(Stamp, PathBuf)>,
    read_at: Instant,
}

#[derive(Default)]
pub struct Modules {
    known: Mutex<FxHashMap<PathBuf, Arc<Module>>>,
    jars: OpenJars,
}

pub fn has_build_file(folder: &Path) -> bool {
    BuildTool::ALL.iter().any(|tool| folder.join(tool.file_name()).is_file())
}

/// The nearest folder at or above `path` that has a build file, else the nearest folder.
pub fn folder_around(path: &Path) -> Option<&Path> {
    let mut folders = path.ancestors().filter(|folder| folder.is_dir());
    folders.clone().find(|folder| has_build_file(folder)).or(folders.next())
}

impl Modules {
    /// The module at `root` as it is now. Libraries of a live REPL come after those that it declares.
    pub fn get(&self, root: &Path, project: &Path, env: &Env, live_classpath: &[PathBuf]) -> Arc<Module> {
        let now = SystemTime::now();
        let is_current = |module: &Arc<Module>| {
            (module.is_whole || module.read_at.elapsed() < MISSING_LIFETIME)
                && module.live_classpath == live_classpath
                && module.stamps.iter().all(|(stamp, path)| stamp.holds(path, now))
        };
        let known = self.known.lock().get(root).cloned();
        known.filter(is_current).unwrap_or_else(|| {
            let module = Arc::new(self.read(root, project, env, live_classpath));
            self.known.lock().insert(root.into(), module.clone());
            module
        })
    }

    fn read(&self, root: &Path, project: &Path, env: &Env, live_classpath: &[PathBuf]) -> Module {
        let (now, home) = (SystemTime::now(), env.home().unwrap_or_default());
        // These are its own root and those of its `:local/root` dependencies, at any depth.
        let mut reach = vec![root.to_owned()];
        let (mut stamps, mut entries, mut source_roots) = (Vec::new(), Vec::new(), Vec::new());
        let (mut names, mut is_whole, mut next) = (FxHashSet::default(), true, 0);
        let (own, mut external) = (Build::read(root), Vec::new());
        while let Some(folder) = reach.get(next).cloned().filter(|_| next < MAX_LOCAL_ROOTS) {
            stamps.extend(
                BuildTool::ALL.map(|tool| folder.join(tool.file_name())).map(|file| (Stamp::of(&file, now), file)),
            );
            let build = if next == 0 { own.clone() } else { Build::read(&folder) };
            let paths = if next == 0 { build.all_paths() } else { build.source_paths() };
            let paths = paths.into_iter().filter_map(|path| folder.join(path).canonicalize().ok());
            for path in paths {
                if path.starts_with(project) { source_roots.push(path) } else { entries.push(path) }
            }
            is_whole &= build.problems.is_empty();
            for file in &build.files {
                let optional = file.aliases().into_iter().filter(|_| next == 0).flat_map(|alias| alias.dependencies);
                for dependency in
                    file.dependencies().into_iter().chain(optional).filter(|it| names.insert(it.name.clone()))
                {
                    let found = locate(&dependency, file, &folder, &home);
                    let is_inside = found.as_ref().is_some_and(|it| it.starts_with(project) && it.is_dir());
                    external.extend((!is_inside).then_some(dependency.name));
                    match found {
                        Some(jar) if jar.is_file() => entries.push(jar),
                        Some(other) => reach.extend((!reach.contains(&other)).then_some(other)),
                        None => is_whole = false,
                    }
                }
            }
            next += 1;
        }
        entries.extend(live_classpath.iter().filter(|entry| !entry.starts_with(project) || entry.is_file()).cloned());
        Module {
            root: root.into(),
            source_roots,
            external,
            has_build: !own.files.is_empty(),
            has_babashka: own.file(BuildTool::Babashka).is_some(),
            is_whole,
            libraries: Libraries::open(entries, &self.jars),
            live_classpath: live_classpath.into(),
            stamps,
            read_at: Instant::now(),
        }
    }
}

/// Gives a dependency's jar, or the folder of its own build file.
fn locate(dependency: &Dependency, file: &BuildFile, folder: &Path, home: &Path) -> Option<PathBuf> {
    let Dependency { name, version, coordinate } = dependency;
    let (group, artifact) = name.split_once('/').unwrap_or((name, name));
    if let Some(local) = coordinate.name_at("local/root") {
        return folder.join(local).canonicalize().ok();
    }
    if let Some(commit) = coordinate.name_at("git/sha").or(coordinate.name_at("sha")) {
        let checkouts = home.join(".gitlibs/libs").join(group).join(artifact).read_dir().ok()?;
        let checkout = checkouts.flatten().find(|entry| entry.file_name().to_string_lossy().starts_with(commit))?;
        return Some(checkout.path().join(coordinate.name_at("deps/root").unwrap_or_default()));
    }
    let repository = file.data.get("mvn/local-repo").or(file.data.get("local-repo")).and_then(Edn::name);
    let repository = repository.map_or(home.join(MAVEN_REPOSITORY), |named| folder.join(named));
    let jar =
        repository.join(group.replace('.', "/")).join(artifact).join(version).join(format!("{artifact}-{version}.jar"));
    jar.is_file().then_some(jar)
}
