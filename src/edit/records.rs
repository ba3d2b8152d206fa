//! What a session or an agent has read, and what a call has changed.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::config::WriteGuard;

/// Files are told apart by their content, so that neither a touch nor a kept mtime misleads the guard.
#[derive(Default)]
pub struct Reads(Mutex<FxHashMap<PathBuf, Record>>);

#[derive(Clone, Copy)]
struct Record {
    hash: u128,
    /// How many lines from the top were shown without a gap.
    lines_seen: usize,
}

const ALL_LINES: usize = usize::MAX;

/// How much of a file a reply showed.
pub enum Seen {
    /// An outline or an excerpt.
    Parts,
    /// These lines, from 0, and whether the last of them ends the file.
    Lines(Range<usize>, bool),
    All,
}

impl Reads {
    pub fn record(&self, path: &Path, content: &[u8], seen: Seen) {
        let hash = xxh3_128(content);
        let mut records = self.0.lock();
        let before = records.get(path).filter(|record| record.hash == hash).map_or(0, |record| record.lines_seen);
        let lines_seen = match seen {
            Seen::All => ALL_LINES,
            Seen::Lines(lines, true) if lines.start <= before => ALL_LINES,
            Seen::Lines(lines, false) if lines.start <= before => before.max(lines.end),
            _ => before,
        };
        records.insert(path.into(), Record { hash, lines_seen });
    }

    /// Keeps a record current, if it was, across a change that needed no read.
    pub fn carry_over(&self, path: &Path, before: &[u8], after: &[u8]) {
        let (before, after) = (xxh3_128(before), xxh3_128(after));
        if let Some(record) = self.0.lock().get_mut(path).filter(|record| record.hash == before) {
            record.hash = after;
        }
    }

    /// The write guard: whether the file, which now holds `content`, may be changed.
    pub fn check(&self, path: &Path, content: &[u8], guard: WriteGuard) -> Result<()> {
        let record = self.0.lock().get(path).copied();
        let path = path.display();
        let how = if guard == WriteGuard::FullRead { " with `collapsed: false`, to its end" } else { "" };
        match record {
            _ if guard == WriteGuard::Off => Ok(()),
            None => bail!("File has not been read in this session: {path}\nCall read_file{how}, then try again."),
            Some(record) if record.hash != xxh3_128(content) => {
                bail!("File has been modified since last read: {path}\nCall read_file{how}, then try again.")
            }
            Some(record) if guard == WriteGuard::FullRead && record.lines_seen != ALL_LINES => {
                bail!("File has been read only in part: {path}\nCall read_file{how}, then try again.")
            }
            Some(_) => Ok(()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    /// Before the first write. `None` for a new file.
    pub before: Option<String>,
    /// After the last write.
    pub after: String,
}

/// The files that the editing tools wrote, in the order of their first writes.
#[derive(Default)]
pub struct Changes(Mutex<Vec<Change>>);

impl Changes {
    pub fn record(&self, change: Change) {
        let mut changes = self.0.lock();
        match changes.iter_mut().find(|earlier| earlier.path == change.path) {
            Some(earlier) => earlier.after = change.after,
            None => changes.push(change),
        }
    }

    pub fn take(&self) -> Vec<Change> {
        std::mem::take(&mut self.0.lock())
    }
}
