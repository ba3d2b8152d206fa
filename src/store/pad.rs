//! The tables of scratch pads. Keys and values are EDN text, with one row for each top-level entry.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

use super::Store;

/// The rows of one project's pad.
pub struct PadRows {
    pub store: Store,
    pub project: String,
}

impl PadRows {
    /// Gives the size of all the keys and values.
    pub fn bytes(&self) -> Result<i64> {
        self.store.with(|db| bytes(db, &self.project))
    }

    /// Gives the key and the value of the first entry that has one of these keys.
    pub fn find(&self, keys: [Option<&str>; 3]) -> Result<Option<(String, String)>> {
        let select = "SELECT key, value FROM pad_entries WHERE project = ? AND key IN (?, ?, ?) ORDER BY key LIMIT 1";
        let parameters = (&self.project, keys[0], keys[1], keys[2]);
        self.store.with(|db| db.prepare_cached(select)?.query_row(parameters, |row| row.try_into()).optional())
    }

    /// Gives each key with its value after a space, oldest first.
    pub fn entries(&self) -> Result<Vec<String>> {
        let select = "SELECT key || ' ' || value FROM pad_entries WHERE project = ? ORDER BY rowid";
        self.store.with(|db| db.prepare_cached(select)?.query_map([&self.project], |row| row.get(0))?.collect())
    }

    /// Makes every change, or makes none and gives `false` if the pad would pass `max_bytes`.
    /// An entry with no value is deleted.
    pub fn write(&self, clears_first: bool, entries: &[(String, Option<String>)], max_bytes: i64) -> Result<bool> {
        self.store.with(|db| {
            let transaction = db.transaction()?;
            let mut size = bytes(&transaction, &self.project)?;
            if clears_first {
                transaction.execute("DELETE FROM pad_entries WHERE project = ?", [&self.project])?;
                size = 0;
            }
            for (key, value) in entries {
                size += put(&transaction, &self.project, key, value.as_deref())?;
            }
            if size > max_bytes {
                return Ok(false);
            }
            let record = "INSERT OR REPLACE INTO pads (project, bytes) VALUES (?, ?)";
            transaction.prepare_cached(record)?.execute((&self.project, size))?;
            transaction.commit().map(|()| true)
        })
    }

    /// Gives the birth of the folder that the pad was last used in.
    pub fn birth(&self) -> Result<Option<i64>> {
        let select = "SELECT birth FROM pad_folders WHERE project = ?";
        self.store.with(|db| db.prepare_cached(select)?.query_row([&self.project], |row| row.get(0)).optional())
    }

    pub fn set_birth(&self, birth: i64) -> Result<()> {
        let insert = "INSERT OR REPLACE INTO pad_folders (project, birth) VALUES (?, ?)";
        self.store.with(|db| db.execute(insert, (&self.project, birth)).map(drop))
    }

    pub fn forget_files(&self) -> Result<()> {
        self.store.with(|db| db.execute("DELETE FROM pad_files WHERE project = ?", [&self.project]).map(drop))
    }

    /// Says whether the file had this hash when the pad was last loaded from it or saved to it.
    pub fn knows_file(&self, file: &Path, hash: [u8; 16]) -> Result<bool> {
        let select = "SELECT 1 FROM pad_files WHERE project = ? AND file = ? AND hash = ?";
        self.store.with(|db| db.prepare_cached(select)?.exists((&self.project, file.to_string_lossy(), hash)))
    }

    pub fn record_file(&self, file: &Path, hash: [u8; 16]) -> Result<()> {
        let insert = "INSERT OR REPLACE INTO pad_files (project, file, hash) VALUES (?, ?, ?)";
        self.store
            .with(|db| db.prepare_cached(insert)?.execute((&self.project, file.to_string_lossy(), hash)).map(drop))
    }
}

fn bytes(db: &Connection, project: &str) -> rusqlite::Result<i64> {
    db.prepare_cached("SELECT coalesce(sum(bytes), 0) FROM pads WHERE project = ?")?
        .query_row([project], |row| row.get(0))
}

/// Gives the bytes by which the pad grew.
fn put(db: &Connection, project: &str, key: &str, value: Option<&str>) -> rusqlite::Result<i64> {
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
