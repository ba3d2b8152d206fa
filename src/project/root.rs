//! Finds the project that a working folder belongs to. All of this blocks.

use std::path::{Path, PathBuf};

use super::module::has_build_file;
use crate::config;
use crate::os::{home, platform};

/// With the build files that we read, these mark the top of a project.
const OTHER_MARKS: [&str; 3] = ["nbb.edn", "basilisp.edn", ".nrepl-port"];

/// The nearest folder at or above `dir` that is marked as a project, or else `dir` itself.
///
/// Desktop programs start their servers in `/` or in the home folder. Those hold the user's own trusted config, and so
/// are no project. Nor is a folder that would open our state, with its token and approvals.
pub fn root_of(dir: &Path, home: &Path) -> Option<PathBuf> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let (dir, users_config) = (real(dir), real(home).join(config::FOLDER));
    let state = real(&home.join(home::DEFAULT_DIR));
    let can_be_project = |folder: &Path| {
        let opens_state = state.starts_with(folder) || folder.starts_with(&state);
        !users_config.starts_with(folder) && real(&users_config) != folder && !opens_state
    };
    if !can_be_project(&dir) {
        return None;
    }
    if dir.join(config::FOLDER).join("config.edn").exists() {
        return Some(dir);
    }
    for folder in dir.ancestors().take_while(|folder| can_be_project(folder) && !platform::is_shared_folder(folder)) {
        if is_marked(folder) {
            return Some(folder.into());
        }
        // A checkout is no part of the project that it lies in.
        if folder.join(".git").exists() {
            break;
        }
    }
    Some(dir)
}

pub fn is_marked(folder: &Path) -> bool {
    has_build_file(folder) || OTHER_MARKS.iter().any(|name| folder.join(name).is_file())
}
