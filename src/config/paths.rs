//! Paths as config writes them.

use std::path::{Path, PathBuf};

/// What a session's relative paths and `~` stand for.
#[derive(Clone)]
pub struct Places {
    pub project: PathBuf,
    pub home: PathBuf,
}

impl Places {
    pub fn absolute(&self, written: &str) -> PathBuf {
        match Path::new(written).strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.project.join(written),
        }
    }

    /// The same, for relative paths that start in another folder.
    pub fn starting_in(&self, folder: &Path) -> Self {
        Self { project: self.project.join(folder), home: self.home.clone() }
    }

    pub fn pad_file(&self, written: &str) -> PathBuf {
        self.starting_in(Path::new(super::FOLDER)).absolute(written)
    }

    /// With its links followed. It need not exist.
    pub fn real(&self, written: &str) -> PathBuf {
        let path = self.absolute(written);
        crate::os::real_path(&path).unwrap_or(path)
    }
}

pub fn is_within(real: &Path, allowed: Option<&[PathBuf]>) -> bool {
    allowed.is_none_or(|directories| directories.iter().any(|directory| real.starts_with(directory)))
}
