//! Remembers what a client or an agent has read, which is what the write guard goes by.

use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::config::WriteGuard;

/// Files are told apart by their content, so that neither a touch nor a kept mtime misleads the guard.
#[derive(Default)]
pub struct Reads {
    records: Mutex<FxHashMap<PathBuf, Record>>,
    is_shared: bool,
}

#[derive(Clone, Copy)]
struct Record {
    hash: u128,
    /// This many lines from the top were shown without a gap.
    lines_seen: usize,
    is_written: bool,
}

const ALL_LINES: usize = usize::MAX;

/// This says how much of a file a reply showed.
pub enum Seen {
    /// The reply showed an outline or an excerpt.
    Parts,
    /// These lines, from 0, and whether the last of them ends the file.
    Lines(Range<usize>, bool),
    /// The caller wrote it, and so knows it all.
    Written,
}

/// The write guard refuses a file for one of these reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Never,
    SinceItChanged,
    InFull,
}

impl Reads {
    /// These records serve clients that cannot be told apart.
    pub fn shared() -> Self {
        Self { is_shared: true, ..Self::default() }
    }

    /// Whether the file's last write may have been another client's, which nobody has read since.
    pub fn may_hide_a_write(&self, path: &Path) -> bool {
        self.is_shared && self.records.lock().get(path).is_some_and(|record| record.is_written)
    }

    pub fn record(&self, path: &Path, content: &[u8], seen: Seen) {
        let hash = xxh3_128(content);
        let mut records = self.records.lock();
        let before = records.get(path).filter(|record| record.hash == hash).map_or(0, |record| record.lines_seen);
        let lines_seen = match &seen {
            Seen::Written => ALL_LINES,
            Seen::Lines(lines, true) if lines.start <= before => ALL_LINES,
            Seen::Lines(lines, false) if lines.start <= before => before.max(lines.end),
            _ => before,
        };
        records.insert(path.into(), Record { hash, lines_seen, is_written: matches!(seen, Seen::Written) });
    }

    /// Keeps a record current, if it was, across a change that needed no read.
    pub(super) fn carry_over(&self, from: &Path, before: &[u8], to: &Path, after: &[u8]) {
        let (before, after) = (xxh3_128(before), xxh3_128(after));
        let mut records = self.records.lock();
        if let Some(&record) = records.get(from).filter(|record| record.hash == before) {
            records.insert(to.into(), Record { hash: after, is_written: true, ..record });
        }
    }

    /// Says whether the file, which now holds `content`, may be changed.
    pub(super) fn check(&self, path: &Path, content: &[u8], guard: WriteGuard) -> Result<(), Unread> {
        let record = self.records.lock().get(path).copied();
        match record {
            _ if guard == WriteGuard::Off => Ok(()),
            None => Err(Unread::Never),
            Some(record) if record.hash != xxh3_128(content) => Err(Unread::SinceItChanged),
            Some(record) if guard == WriteGuard::FullRead && record.lines_seen != ALL_LINES => Err(Unread::InFull),
            Some(_) => Ok(()),
        }
    }
}
