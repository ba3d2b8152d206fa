//! A project's scratch pad: one map, kept in the database with a row for each top-level entry.
//!
//! A write that has been answered survives `kill -9`, and costs as much as the entry that it changes.

mod file;
pub mod nested;

use std::path::Component;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::{OptionalExtension, Transaction};

use super::Workspace;
use crate::base::blocking;
use crate::store::Store;
use crate::syntax::edn::{self, Edn};

const MAX_PAD_BYTES: i64 = 16 << 20;

/// The pad, while it is one call's turn.
pub struct Pad<'a> {
    store: &'a Store,
    project: String,
    is_changed: bool,
}

/// Runs `work` with the pad to itself. The note says why the scratch pad file is not being kept current.
pub async fn with<T: Send + 'static>(
    workspace: Workspace,
    store: Store,
    work: impl FnOnce(&mut Pad<'_>) -> Result<T> + Send + 'static,
) -> Result<(T, Option<String>)> {
    blocking(move || {
        let project = &workspace.project;
        let _turn = project.pad_turn.lock();
        let (store, settings) = (&store, &workspace.config.pad);
        let mut pad = Pad { store, project: project.root.to_string_lossy().into(), is_changed: false };
        let mirror = settings.mirrored.then(|| {
            let file = workspace.config.confine(&settings.file)?;
            // A clone can bring a link, and so choose which of the user's other files is overwritten.
            let climbs = settings.file.components().any(|part| part == Component::ParentDir);
            ensure!(
                climbs || !settings.file.starts_with(&project.root) || file.starts_with(&project.root),
                "{} is a link out of the project. To use {file}, name it in `:scratch-pad-file`.",
                settings.file.display()
            );
            pad.take_in(&file).map(|()| file)
        });
        let done = work(&mut pad)?;
        let kept = mirror.map(|file| file.and_then(|file| if pad.is_changed { pad.save(&file) } else { Ok(()) }));
        let note = |error| format!(";; The pad is stored, but its file is left as it is: {error:#}");
        Ok((done, kept.and_then(Result::err).map(note)))
    })
    .await
}

impl Pad<'_> {
    /// The value at `path`. An empty path gives the whole pad.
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

    /// Whether anything was there.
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

    /// The size of all its keys and values.
    pub fn bytes(&self) -> Result<usize> {
        let select = "SELECT bytes FROM pads WHERE project = ?";
        let bytes = |db: &mut rusqlite::Connection| {
            db.prepare_cached(select)?.query_row([&self.project], |row| row.get::<_, u32>(0)).optional()
        };
        Ok(self.store.with(bytes)?.unwrap_or(0) as usize)
    }

    /// With its key as it is stored, since a loaded file may have keys that are not strings.
    fn entry(&self, key: &str) -> Result<Option<(String, Edn)>> {
        let select = "SELECT key, value FROM pad_entries WHERE project = ? AND key IN (?, ?, ?) ORDER BY key LIMIT 1";
        let row = (&self.project, edn::quote(key), format!(":{key}"), key.parse::<i64>().ok().map(|_| key));
        let found: Option<(String, String)> =
            self.store.with(|db| db.prepare_cached(select)?.query_row(row, |row| row.try_into()).optional())?;
        found.map(|(key, value)| Ok((key, read(&value)?))).transpose()
    }

    /// The whole pad as one line of EDN.
    fn text(&self) -> Result<String> {
        let select = "SELECT key || ' ' || value FROM pad_entries WHERE project = ? ORDER BY rowid";
        let entries: Vec<String> =
            self.store.with(|db| db.prepare_cached(select)?.query_map([&self.project], |row| row.get(0))?.collect())?;
        Ok(format!("{{{}}}", entries.join(", ")))
    }

    /// Makes every change or none. An entry with no value is deleted.
    fn write(&mut self, clears_first: bool, entries: &[(String, Option<String>)]) -> Result<()> {
        let before = if clears_first { 0 } else { self.bytes()? as i64 };
        let after = self.store.with(|db| {
            let transaction = db.transaction()?;
            if clears_first {
                transaction.execute("DELETE FROM pad_entries WHERE project = ?", [&self.project])?;
            }
            let mut bytes = before;
            for (key, value) in entries {
                bytes += put(&transaction, &self.project, key, value.as_deref())?;
            }
            if bytes <= MAX_PAD_BYTES {
                let record = "INSERT OR REPLACE INTO pads (project, bytes) VALUES (?, ?)";
                transaction.prepare_cached(record)?.execute((&self.project, bytes))?;
                transaction.commit()?;
            }
            Ok(bytes)
        })?;
        ensure!(
            after <= MAX_PAD_BYTES,
            "The scratch pad would pass its limit of {} MiB, so it was not changed. Delete what is no longer needed.",
            MAX_PAD_BYTES >> 20
        );
        self.is_changed = true;
        Ok(())
    }
}

/// Gives the bytes by which the pad grew.
fn put(db: &Transaction<'_>, project: &str, key: &str, value: Option<&str>) -> rusqlite::Result<i64> {
    let measure = "SELECT octet_length(key) + octet_length(value) FROM pad_entries WHERE project = ? AND key = ?";
    let old: Option<i64> = db.prepare_cached(measure)?.query_row((project, key), |row| row.get(0)).optional()?;
    let upsert =
        "INSERT INTO pad_entries (project, key, value) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3";
    match value {
        Some(value) => db.prepare_cached(upsert)?.execute((project, key, value))?,
        None => db.prepare_cached("DELETE FROM pad_entries WHERE project = ? AND key = ?")?.execute((project, key))?,
    };
    Ok(value.map_or(0, |value| key.len() + value.len()) as i64 - old.unwrap_or(0))
}

fn read(stored: &str) -> Result<Edn> {
    edn::read(stored).map_err(|cause| anyhow!("The stored scratch pad does not read: {cause}"))
}
