//! Remembers what a client or an agent has been shown of each file, which is what the write guard goes by.
//!
//! A record follows its file through changes line by line, so what was seen stays seen, and what is new is known to be.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use similar::DiffTag;
use xxhash_rust::xxh3::xxh3_128;

use crate::config::WriteGuard;
use crate::fs::Document;
use crate::fs::diff::LineDiff;

/// Beside the latest text, this much of earlier ones is kept, to tell what has changed in them.
const MAX_KEPT_BYTES: usize = 2 << 20;
const ALL_LINES: usize = usize::MAX;
/// A listing cuts a line of more characters, which therefore has not been seen.
pub const MAX_LISTED_CHARACTERS: usize = 1000;

/// Files are told apart by their content, so that neither a touch nor a kept mtime misleads the guard.
#[derive(Default)]
pub struct Reads {
    records: Mutex<FxHashMap<PathBuf, Record>>,
    is_shared: bool,
}

/// This is what a reader knows of one version of a file.
#[derive(Clone)]
pub struct Record {
    hash: u128,
    text: Option<Arc<str>>,
    pub lines: Vec<Line>,
    /// The file was asked for as such, and not only quoted in another reply.
    pub is_opened: bool,
    /// This many lines from the top were listed without a gap.
    lines_listed: usize,
    is_written: bool,
    used_at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    /// Someone else has changed it since the reader first met the file, and it has not been shown since.
    Changed,
    Unseen,
    Seen,
}

/// This says how much of a file a reply showed. Lines count from 0.
pub enum Seen {
    /// An outline or an excerpt listed these lines.
    Parts(Vec<Range<usize>>),
    /// A plain listing had these lines, and this says whether the last of them ends the file.
    Lines(Range<usize>, bool),
    /// Some reply had these lines, however long.
    Quoted(Range<usize>),
    /// The caller wrote it, and so knows the lines that changed.
    Written,
}

/// The write guard refuses a file for one of these reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Never,
    SinceItChanged,
    InFull,
}

#[derive(Clone, Copy, PartialEq)]
enum Author {
    Reader,
    /// A tool worked the change out for the reader, as a repair does.
    Tool,
    Other,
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
        let is_written = matches!(seen, Seen::Written);
        let mut records = self.records.lock();
        let mut record = match records.remove(path) {
            Some(earlier) => earlier.follow(content, if is_written { Author::Reader } else { Author::Other }),
            None => Record::new(content, if is_written { Line::Seen } else { Line::Unseen }),
        };
        (record.is_written, record.used_at) = (is_written, Instant::now());
        record.is_opened |= matches!(seen, Seen::Parts(_) | Seen::Lines(..));
        match seen {
            Seen::Parts(parts) => record.show(&parts, MAX_LISTED_CHARACTERS),
            Seen::Lines(lines, is_over) => {
                if lines.start <= record.lines_listed {
                    record.lines_listed = if is_over { ALL_LINES } else { record.lines_listed.max(lines.end) };
                }
                record.show(&[lines], MAX_LISTED_CHARACTERS);
            }
            Seen::Quoted(lines) => record.show(&[lines], usize::MAX),
            Seen::Written => record.lines_listed = ALL_LINES,
        }
        drop_old_texts(&mut records);
        records.insert(path.into(), record);
    }

    /// A file that is gone has nothing in common with the next one of its name.
    pub fn forget(&self, path: &Path) {
        self.records.lock().remove(path);
    }

    /// Gives what is known of the file, which now holds `content`.
    pub fn of(&self, path: &Path, content: &[u8]) -> Option<Record> {
        let record = self.records.lock().get(path).cloned();
        record.map(|record| record.follow(content, Author::Other))
    }

    /// Gives the file's text as it was last read or written, if that is still kept.
    pub fn last_text(&self, path: &Path) -> Option<Arc<str>> {
        self.records.lock().get(path)?.text.clone()
    }

    /// Keeps a record current, if it was, across a change that needed no read.
    pub(super) fn carry_over(&self, from: &Path, before: &[u8], to: &Path, after: &[u8]) {
        let mut records = self.records.lock();
        if let Some(record) = records.get(from).filter(|record| record.hash == xxh3_128(before)) {
            let record = record.clone().follow(before, Author::Tool).follow(after, Author::Tool);
            drop_old_texts(&mut records);
            records.insert(to.into(), Record { is_written: true, ..record });
        }
    }

    /// Says whether the file, which now holds `content`, may be changed.
    pub(super) fn check(&self, path: &Path, content: &[u8], guard: WriteGuard) -> Result<(), Unread> {
        match self.records.lock().get_mut(path) {
            _ if guard == WriteGuard::Off => Ok(()),
            None => Err(Unread::Never),
            Some(record) if record.hash != xxh3_128(content) => Err(Unread::SinceItChanged),
            Some(record) if guard == WriteGuard::FullRead && record.lines_listed != ALL_LINES => Err(Unread::InFull),
            Some(record) => {
                // The record will need its text to follow the change.
                record.text.get_or_insert_with(|| text_of(content));
                record.used_at = Instant::now();
                Ok(())
            }
        }
    }
}

fn text_of(content: &[u8]) -> Arc<str> {
    Document::new(content.into()).text().into()
}

fn drop_old_texts(records: &mut FxHashMap<PathBuf, Record>) {
    let mut kept: Vec<&mut Record> = records.values_mut().filter(|record| record.text.is_some()).collect();
    kept.sort_by_key(|record| std::cmp::Reverse(record.used_at));
    let mut total = 0;
    for record in kept {
        total += record.text.as_deref().map_or(0, str::len);
        record.text.take_if(|_| total > MAX_KEPT_BYTES);
    }
}

impl Record {
    fn new(content: &[u8], known: Line) -> Self {
        let text = text_of(content);
        let lines = text.lines().map(|line| if line.trim().is_empty() { Line::Seen } else { known }).collect();
        let (hash, used_at) = (xxh3_128(content), Instant::now());
        Self {
            hash,
            text: Some(text),
            lines,
            is_opened: known == Line::Seen,
            lines_listed: 0,
            is_written: false,
            used_at,
        }
    }

    /// Gives the record of the same file once it holds `content`.
    fn follow(mut self, content: &[u8], author: Author) -> Self {
        let hash = xxh3_128(content);
        if hash == self.hash {
            self.text.get_or_insert_with(|| text_of(content));
            return self;
        }
        let lines_listed = if author == Author::Other { 0 } else { self.lines_listed };
        let Some(old) = &self.text else {
            return Self { is_opened: self.is_opened, lines_listed, ..Self::new(content, Line::Changed) };
        };
        let text = text_of(content);
        let diff = LineDiff::new(old, &text);
        let mut lines = self.lines[..diff.skipped].to_vec();
        for (tag, before, after) in diff.steps.iter().map(|step| step.as_tag_tuple()) {
            let replaced = &self.lines[diff.skipped..][before];
            let known = match author {
                _ if tag == DiffTag::Equal => {
                    lines.extend(replaced);
                    continue;
                }
                Author::Reader => Line::Seen,
                Author::Tool if after.len() > replaced.len() => Line::Unseen,
                Author::Tool => replaced.iter().copied().min().unwrap_or(Line::Unseen),
                Author::Other => Line::Changed,
            };
            // Where lines only went, the one above stands for the change.
            if let Some(above) = lines.last_mut().filter(|_| after.is_empty() && author == Author::Other) {
                *above = Line::Changed;
            }
            lines.extend(std::iter::repeat_n(known, after.len()));
        }
        lines.extend(&self.lines[diff.skipped + diff.old.len()..]);
        Self { hash, text: Some(text), lines, lines_listed, ..self }
    }

    /// `parts` are in order.
    fn show(&mut self, parts: &[Range<usize>], max_characters: usize) {
        let mut parts = parts.iter().peekable();
        for (index, line) in self.text.as_deref().unwrap_or_default().lines().enumerate() {
            while parts.next_if(|part| part.end <= index).is_some() {}
            let is_whole = || line.len() <= max_characters || line.chars().count() <= max_characters;
            if line.trim().is_empty() || (parts.peek().is_some_and(|part| part.contains(&index)) && is_whole()) {
                self.lines[index] = Line::Seen;
            }
        }
    }
}
