//! Paths as config writes them.

use std::path::{Path, PathBuf};

/// What a client's relative paths and `~` stand for.
#[derive(Clone)]
pub struct PathBases {
    pub project: PathBuf,
    pub home: PathBuf,
}

impl PathBases {
    pub fn absolute(&self, written: impl AsRef<Path>) -> PathBuf {
        match written.as_ref().strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.project.join(written),
        }
    }

    /// Gives the bases for relative paths that start in another folder.
    pub fn starting_in(&self, folder: &Path) -> Self {
        Self { project: self.project.join(folder), home: self.home.clone() }
    }

    /// The result is not yet checked against the allowed directories.
    pub fn pad_file(&self, written: impl AsRef<Path>) -> PathBuf {
        self.starting_in(Path::new(super::FOLDER)).absolute(written)
    }

    /// Follows the path's links. The path need not exist. This blocks.
    pub fn real(&self, written: impl AsRef<Path>) -> PathBuf {
        let path = self.absolute(written);
        crate::os::real_path(&path).unwrap_or(path)
    }
}
