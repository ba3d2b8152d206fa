//! Resolves a client's path once, into a type that proves it is allowed.

use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::is_clojure_source;
use crate::base::text;
use crate::os::real_path;

const MAX_PATH_BYTES: usize = 4096;

/// The path is absolute, free of symbolic links and inside an allowed directory. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AllowedPath(PathBuf);

#[derive(Debug, thiserror::Error)]
#[error(
    "{}{} is outside the allowed directories ({allowed}). The user can add one to `:allowed-directories`.",
    given.display(),
    if real == given { String::new() } else { format!(", that is {},", real.display()) }
)]
pub struct OutsideAllowed {
    given: PathBuf,
    real: PathBuf,
    allowed: String,
}

impl AllowedPath {
    /// `given` is absolute or relative to `base`. No list of `allowed` directories allows every path.
    pub fn resolve(given: &Path, base: &Path, allowed: Option<&[PathBuf]>) -> Result<Self> {
        Self::resolve_with(given, base, allowed, |missing| with_underscores(missing, base))
    }

    /// A missing source file does not stand for its namesake with `_` for `-`.
    pub fn resolve_as_spelt(given: &Path, base: &Path, allowed: Option<&[PathBuf]>) -> Result<Self> {
        Self::resolve_with(given, base, allowed, |_| None)
    }

    fn resolve_with(
        given: &Path,
        base: &Path,
        allowed: Option<&[PathBuf]>,
        stand_in: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Result<Self> {
        let bytes = given.as_os_str().as_encoded_bytes();
        ensure!(bytes.len() <= MAX_PATH_BYTES, "A path may have at most {MAX_PATH_BYTES} bytes.");
        ensure!(!bytes.contains(&0), "A path cannot hold a NUL character.");
        let joined = base.join(given);
        let real = match joined.canonicalize().ok().or_else(|| stand_in(&joined)) {
            Some(real) => real,
            None => real_path(&joined)?,
        };
        if let Some(allowed) = allowed.filter(|allowed| !allowed.iter().any(|dir| real.starts_with(dir))) {
            let list = || allowed.iter().map(|dir| dir.to_string_lossy()).collect::<Vec<_>>().join(", ");
            return Err(OutsideAllowed { given: given.into(), real, allowed: text::shorten(&list(), 1000) }.into());
        }
        Ok(Self(real))
    }

    /// Gives back a path that was allowed when it was written down.
    pub fn recorded(path: &Path) -> Self {
        Self(path.into())
    }

    /// Fails, with the cause, unless this is an existing folder.
    pub fn into_folder(self) -> Result<Self> {
        ensure!(self.exists(), "There is no such folder: {self}");
        ensure!(self.is_dir(), "{self} is a file, not a folder.");
        Ok(self)
    }
}

impl Deref for AllowedPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for AllowedPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for AllowedPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(out)
    }
}

/// A path as replies give it: relative to the project, if it lies there.
pub fn shown_path(path: &Path, project: &Path) -> String {
    path.strip_prefix(project).unwrap_or(path).to_string_lossy().into()
}

/// Gives the source file that exists when the end of `path` is spelt as namespaces are on disk.
fn with_underscores(path: &Path, base: &Path) -> Option<PathBuf> {
    if !is_clojure_source(path) || path.is_symlink() {
        return None;
    }
    path.ancestors().skip(1).take_while(|folder| *folder == base || !base.starts_with(folder)).find_map(|folder| {
        let tail = path.strip_prefix(folder).ok()?.to_str()?;
        folder.join(tail.replace('-', "_")).canonicalize().ok().filter(|found| found.is_file())
    })
}
