//! The files beside its resources that a module's tests may read. A change to one makes every test due, in a new JVM.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::files::{self, Files};
use super::program::Program;
use crate::fs::{Walk, has_extension};
use crate::project::Workspace;
use crate::project::index::MAX_ENTRIES;

/// Code, prose and logs change often and are seldom a test's input. They count once a string has their extension.
const SELDOM_READ: [&str; 24] = [
    "clj", "cljc", "cljs", "cljd", "bb", "java", "class", "js", "mjs", "cjs", "jsx", "ts", "tsx", "map", "css", "scss",
    "py", "rs", "go", "sh", "md", "adoc", "org", "log",
];
const NEVER_READ: [&str; 3] = ["deps.edn", "bb.edn", "shadow-cljs.edn"];
/// What lies here changes by itself.
const VOLATILE_FOLDERS: [&str; 5] = ["/dev", "/proc", "/sys", "/tmp", "/var"];

/// These are the module's data files that git does not ignore, since a path can be computed; and the files that a string
/// names, and the settings at the top, even if it does. This blocks.
pub fn find(dir: &Path, workspace: &Workspace, program: &Program, files: &Files) -> Result<BTreeSet<PathBuf>> {
    let strings: BTreeSet<&str> = program.files.iter().flat_map(|file| &file.paths).map(String::as_str).collect();
    let top: BTreeSet<_> = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    let is_there = |path: &&Path| match path.components().next() {
        Some(Component::Normal(first)) => top.contains(first) && first != "target" && first != ".git",
        _ => {
            path.extension().is_some()
                && !VOLATILE_FOLDERS.iter().any(|folder| path.starts_with(folder))
                && dir.join(path).is_file()
        }
    };
    let settings = top.iter().map(Path::new).filter(|name| has_extension(name, "edn") || *name == Path::new(".env"));
    let is_input = |path: &Path| !NEVER_READ.iter().any(|name| path.ends_with(name));
    let named = strings.iter().map(|text| fixed_part(text)).filter(is_there).chain(settings.filter(|it| is_input(it)));
    let named: BTreeSet<PathBuf> = named.map(|path| dir.join(path)).collect();
    let mut found = files::list(&Vec::from_iter(named.iter().cloned()))?;

    let mentioned: BTreeSet<&str> = strings.iter().filter_map(|text| Some(text.rsplit_once('.')?.1)).collect();
    let is_seldom_read = |path: &Path| {
        SELDOM_READ.iter().any(|extension| has_extension(path, extension) && !mentioned.contains(extension))
    };
    let walk =
        Walk { skips_build_folders: true, max_entries: Some(MAX_ENTRIES), ..Walk::in_project(dir, workspace.root()) };
    let is_off_classpath = |path: &Path| !files.folders.iter().any(|folder| path.starts_with(folder));
    let is_data = |path: &Path| Ok(is_input(path) && !is_seldom_read(path) && is_off_classpath(path));
    found.extend(walk.keep(&workspace.job.cancel, || is_data)?.paths);
    // A source file that is named by its own path is read as data, so any change to it counts.
    found.retain(|path| !files.sources.contains_key(path) || named.contains(path));
    // Code on the classpath may be read as a resource.
    let kinds = Vec::from_iter(["clj", "cljc", "cljs"].into_iter().filter(|kind| mentioned.contains(kind)));
    if !kinds.is_empty() {
        let is_named = |path: &Path| {
            let mut names = files.folders.iter().filter_map(|folder| path.strip_prefix(folder).ok()?.to_str());
            names.any(|name| strings.contains(name))
        };
        found.extend(files::list(&files.folders)?.into_iter().filter(|path| {
            kinds.iter().any(|kind| has_extension(path, kind)) && (program.file(path).is_none() || is_named(path))
        }));
    }
    Ok(found)
}

/// Gives the folder of a path that is only begun, such as `data/case-` or `data/%s.csv`.
fn fixed_part(text: &str) -> &Path {
    let end = text.find('%').or(text.ends_with(['-', '_']).then_some(text.len()));
    Path::new(end.map_or(text, |end| text[..end].rsplit_once('/').map_or("", |(folder, _)| folder)))
}
