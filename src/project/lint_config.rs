//! Finds the clj-kondo config files that apply to a module.

use std::path::{Path, PathBuf};

use super::module::Module;
use crate::analysis::LintConfig;
use crate::fs::Document;
use crate::syntax::edn::{self, Edn};

/// Libraries' exports come first, then those that were copied into the project, and then its own.
pub fn of_module(module: &Module, project: &Path) -> LintConfig {
    let mut merged = LintConfig::default();
    module.libraries.lint_configs().iter().for_each(|config| merged.merge(config));
    let mut files: Vec<PathBuf> =
        module.source_roots.iter().flat_map(|root| exported_in(&root.join("clj-kondo.exports"))).collect();
    let folders = module.root.ancestors().take_while(|folder| folder.starts_with(project));
    let own = folders.map(|folder| folder.join(".clj-kondo")).filter(|folder| folder.is_dir()).collect::<Vec<_>>();
    for folder in own.iter().rev() {
        let config = read(&folder.join("config.edn")).unwrap_or(Edn::Nil);
        files.extend(exported_in(folder).chain(exported_in(&folder.join("imports"))));
        files.extend(config.names_at("config-paths").into_iter().map(|path| folder.join(path).join("config.edn")));
        files.push(folder.join("config.edn"));
    }
    files.iter().filter_map(|file| read(file)).for_each(|config| merged.merge(&config));
    merged
}

/// Gives each `<group>/<artifact>/config.edn` in a folder.
pub fn exported_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let inside = |folder: PathBuf| {
        let mut paths: Vec<PathBuf> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().filter(|path| !path.ends_with(".cache"))
    };
    inside(folder.into()).flat_map(inside).map(|library| library.join("config.edn"))
}

pub fn read(file: &Path) -> Option<Edn> {
    // Most of these files are absent, and the error for that would list the folder.
    let document = file.is_file().then(|| Document::read(file))?.ok()?;
    edn::read(document.text()).ok()
}
