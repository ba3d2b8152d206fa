//! Changes to files, gathered first and written last.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::os::{home, write_atomically};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Default)]
pub struct Plan {
    /// A sample takes every settings file for empty, so that the changes hold our part alone.
    pub is_sample: bool,
    pub changes: Vec<FileChange>,
    pub notes: Vec<String>,
}

pub struct FileChange {
    pub path: PathBuf,
    /// `None` deletes the file.
    pub text: Option<String>,
    pub is_new: bool,
    /// The file is the client's own, rather than one that we wrote whole.
    pub is_settings: bool,
}

impl Plan {
    /// Edits a client's file. A missing one is taken as empty; its line ends and byte order mark are kept.
    pub fn edit(&mut self, path: &Path, edit: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let old = if self.is_sample { None } else { read(path)? };
        let whole = old.as_deref().unwrap_or_default();
        let body = whole.trim_start_matches(BYTE_ORDER_MARK);
        let mut new = edit(body).with_context(|| format!("nothing was changed, because of {}", path.display()))?;
        if new.lines().eq(body.lines()) {
            return Ok(());
        }
        if body.contains("\r\n") && !new.contains("\r\n") {
            new = new.replace('\n', "\r\n");
        }
        new.insert_str(0, &whole[..whole.len() - body.len()]);
        self.changes.push(FileChange { path: path.into(), text: Some(new), is_new: old.is_none(), is_settings: true });
        Ok(())
    }

    /// Writes a file of our own, or deletes it.
    pub fn put(&mut self, path: &Path, text: Option<&str>) -> Result<()> {
        let old = read(path)?;
        if self.is_sample || old.as_deref() != text {
            let text = text.map(String::from);
            self.changes.push(FileChange { path: path.into(), text, is_new: old.is_none(), is_settings: false });
        }
        Ok(())
    }
}

impl FileChange {
    /// `is_private` closes a new settings file to other users, since clients go on to keep keys in it.
    pub fn apply(&self, is_private: bool) -> Result<()> {
        let Self { path, .. } = self;
        let folder = path.parent().unwrap_or(path);
        let Some(text) = &self.text else {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
            // The folders that were made for it go too, once they are empty.
            let _ = folder.ancestors().take(2).try_for_each(fs::remove_dir);
            return Ok(());
        };
        let write = || {
            fs::create_dir_all(folder)?;
            write_atomically(path, text.as_bytes())?;
            let closes = is_private && self.is_new && self.is_settings;
            if closes { home::make_private(path) } else { Ok(()) }
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Looks into a client's file. A missing one is taken as empty.
pub fn inspect<T>(path: &Path, look: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = read(path)?.unwrap_or_default();
    look(text.trim_start_matches(BYTE_ORDER_MARK)).with_context(|| path.display().to_string())
}

pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
