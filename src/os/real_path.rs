//! Follows symbolic links along a path that need not exist.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

const MAX_LINKS: usize = 40;

/// Says where creating the absolute `path` would put a file. Unlike with `canonicalize`, any part may be missing.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    follow(path, &mut real, &mut 0)?;
    Ok(real)
}

fn follow(path: &Path, real: &mut PathBuf, links: &mut usize) -> Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            other => {
                real.push(other);
                if let Ok(target) = real.read_link() {
                    *links += 1;
                    ensure!(*links <= MAX_LINKS, "The symbolic links at {} form a loop.", real.display());
                    real.pop();
                    follow(&target, real, links)?;
                }
            }
        }
    }
    Ok(())
}
