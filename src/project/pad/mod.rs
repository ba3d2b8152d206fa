//! A project's scratch pad: one map, kept in the database with a row for each top-level entry.
//!
//! A write that has been answered survives `kill -9`, and costs as much as the entry that it changes.

mod earlier;
mod file;
pub mod nested;

use std::path::Component;

use anyhow::{Context, Result, anyhow, ensure};

use super::Workspace;
use crate::base::blocking;
use crate::store::Store;
use crate::store::pad::PadRows;
use crate::syntax::edn::{self, Edn};

const MAX_PAD_BYTES: i64 = 16 << 20;

/// The pad, while it is one call's turn.
pub struct Pad {
    rows: PadRows,
    is_changed: bool,
}

/// Runs `work` with the pad to itself. The error beside its result says why the pad's file is out of date.
pub async fn with<T: Send + 'static>(
    workspace: Workspace,
    store: Store,
    work: impl FnOnce(&mut Pad) -> Result<T> + Send + 'static,
) -> Result<(T, Option<anyhow::Error>)> {
    blocking(move || {
        let project = &workspace.project;
        let _turn = project.pad_turn.lock();
        let settings = &workspace.config.pad;
        let mut pad =
            Pad { rows: PadRows { store, project: project.root.to_string_lossy().into() }, is_changed: false };
        pad.follow_folder(&project.root)?;
        let mirror = settings.mirrored.then(|| {
            let file = workspace.config.confine(&settings.file)?;
            // A clone can bring a link, and so choose which of the user's other files is overwritten.
            let climbs = settings.file.components().any(|part| part == Component::ParentDir);
            ensure!(
                climbs || !settings.file.starts_with(&project.root) || file.starts_with(&project.root),
                "{} is a link out of the project. To use {file}, name it in `:scratch-pad-file`.",
                settings.file.display()
            );
            pad.merge_file(&file).map(|()| file)
        });
        let done = work(&mut pad)?;
        let kept = mirror.map(|file| file.and_then(|file| if pad.is_changed { pad.save(&file) } else { Ok(()) }));
        Ok((done, kept.and_then(Result::err)))
    })
    .await
}

impl Pad {
    /// Gives the value at `path`. An empty path gives the whole pad.
    pub fn get(&self, path: &[String]) -> Result<Option<Edn>> {
        match path.split_first() {
            None => Ok(Some(read(&self.text()?)?)),
            Some((key, rest)) => Ok(self.entry(key)?.and_then(|(_, value)| nested::get(&value, rest).cloned())),
        }
    }

    pub fn set(&mut self, path: &[String], value: Edn) -> Result<()> {
        let key = path.first().context("A path needs at least one key.")?;
        let (key, mut entry) = self.entry(key)?.unwrap_or((edn::quote(key), Edn::Nil));
        nested::set(&mut entry, path, 1, value)?;
        self.write(false, &[(key, Some(entry.to_string()))])
    }

    /// Says whether anything was there.
    pub fn delete(&mut self, path: &[String]) -> Result<bool> {
        let key = path.first().context("A path needs at least one key.")?;
        let Some((key, mut entry)) = self.entry(key)? else { return Ok(false) };
        let rest = match path.len() {
            1 => None,
            _ if nested::delete(&mut entry, path, 1)? => Some(entry.to_string()),
            _ => return Ok(false),
        };
        self.write(false, &[(key, rest)]).map(|()| true)
    }

    /// Gives the size of all the keys and values.
    pub fn bytes(&self) -> Result<usize> {
        Ok(self.rows.bytes()? as usize)
    }

    /// The key comes back as it is stored, since a loaded file may have keywords and numbers as keys.
    fn entry(&self, key: &str) -> Result<Option<(String, Edn)>> {
        let as_number = key.parse::<i64>().ok().map(|_| key);
        let found = self.rows.find([Some(&edn::quote(key)), Some(&format!(":{key}")), as_number])?;
        found.map(|(key, value)| Ok((key, read(&value)?))).transpose()
    }

    /// Prints the whole pad as one line of EDN.
    fn text(&self) -> Result<String> {
        Ok(format!("{{{}}}", self.rows.entries()?.join(", ")))
    }

    fn write(&mut self, clears_first: bool, entries: &[(String, Option<String>)]) -> Result<()> {
        ensure!(
            self.rows.write(clears_first, entries, MAX_PAD_BYTES)?,
            "The scratch pad would pass its limit of {} MiB, so it was not changed. Delete what is no longer needed.",
            MAX_PAD_BYTES >> 20
        );
        self.is_changed = true;
        Ok(())
    }
}

fn read(stored: &str) -> Result<Edn> {
    edn::read(stored).map_err(|cause| anyhow!("The stored scratch pad does not read: {cause}"))
}
