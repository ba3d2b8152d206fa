//! Reads what a managed REPL's process printed, from the log that its keeper rotates.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::keeper::ReplDir;
use crate::base::text;
use crate::os::{FileId, RotatingLog};

/// Stack traces are long, and their causes lie between the frames.
const SEARCHED_BYTES: usize = 64 << 10;
const TAIL_BYTES: usize = 2000;
const LINE_BYTES: usize = 400;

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

/// A filter of a log's lines. Of each stack trace, only the first frame in the program's own code is kept.
pub fn telling_lines() -> impl FnMut(&str) -> bool {
    let mut has_own_frame = false;
    move |line| {
        let Some(frame) = line.strip_prefix("\tat ") else {
            has_own_frame = false;
            return !line.trim().is_empty() && !line.starts_with("\t... ");
        };
        let is_own =
            frame.contains(".clj") && !["clojure.", "nrepl.", "clj_mcp."].iter().any(|it| frame.starts_with(it));
        is_own && !std::mem::replace(&mut has_own_frame, true)
    }
}

/// The last lines that tell something.
pub fn tail(dir: &ReplDir, lines: usize) -> String {
    let log = Cursor::default().read_new(dir, SEARCHED_BYTES);
    let mut is_telling = telling_lines();
    let telling: Vec<&str> = log.lines().filter(|line| is_telling(line)).collect();
    let mut room = TAIL_BYTES;
    let fits = |line: &String| room.checked_sub(line.len()).map(|left| room = left).is_some();
    let mut last: Vec<_> =
        telling.iter().rev().take(lines).map(|line| text::shorten(line, LINE_BYTES)).take_while(fits).collect();
    last.reverse();
    last.join("\n")
}

pub fn tells_of_full_heap(output: &str) -> bool {
    output.contains("OutOfMemoryError")
}

/// The first of these comes from `serve.clj`, and the second from nREPL.
pub fn tells_of_failed_middleware(output: &str) -> bool {
    output.contains(" is left out: ") || output.contains("Unhandled REPL handler exception")
}
