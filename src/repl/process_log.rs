//! Reads what a managed REPL's process printed, from the log that its keeper rotates.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::keeper::ReplDir;
use crate::os::{FileId, RotatingLog};

const TAIL_BYTES: usize = 2000;

/// How far a reader has come.
#[derive(Clone, Default)]
pub struct Cursor {
    file: Option<FileId>,
    offset: u64,
}

impl Cursor {
    pub fn at(offset: u64) -> Self {
        Self { file: None, offset }
    }

    /// The last `limit` bytes of what is new, marked when more was skipped.
    pub fn read_new(&mut self, dir: &ReplDir, limit: usize) -> String {
        let log = dir.log();
        let Ok(current) = log.metadata() else { return String::new() };
        let mut text = String::new();
        let id = FileId::of(&current);
        if self.file.replace(id).is_some_and(|known| known != id) || current.len() < self.offset {
            let room = limit.saturating_sub(current.len() as usize);
            text = read_end(&RotatingLog::older(&log), &mut std::mem::take(&mut self.offset), room).unwrap_or_default();
        }
        text + &read_end(&log, &mut self.offset, limit).unwrap_or_default()
    }
}

fn read_end(path: &Path, offset: &mut u64, limit: usize) -> std::io::Result<String> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let start = length.saturating_sub(limit as u64).max(*offset);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(length.saturating_sub(start)).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match start - std::mem::replace(offset, length) {
        0 => text.into(),
        skipped => format!("[{skipped} earlier bytes are in {}]\n{text}", path.display()),
    })
}

pub fn tail(dir: &ReplDir, lines: usize) -> String {
    let text = Cursor::default().read_new(dir, TAIL_BYTES);
    let mut last: Vec<&str> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(lines).collect();
    last.reverse();
    last.join("\n")
}
