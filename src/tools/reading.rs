//! Numbers lines, as the reading tools show them.

use std::fmt;
use std::io::{self, BufRead, Read};

use crate::base::text::Rows;

/// This shows a line, cut at a number of characters.
pub struct Cut<'l>(pub &'l str, pub usize);

impl fmt::Display for Cut<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(line, max) = *self;
        match (line.len() > max).then(|| line.char_indices().nth(max)).flatten() {
            Some((end, _)) => write!(out, "{}...", &line[..end]),
            None => out.write_str(line),
        }
    }
}

pub struct Numbering {
    /// This stands between a line's number and its text.
    pub separator: char,
    pub max_characters: usize,
    /// This names the argument that says where to start.
    pub offset_name: &'static str,
}

/// This says which lines were shown, from 0, and whether the last of them ends the text.
pub type Shown = (std::ops::Range<usize>, bool);

impl Numbering {
    pub fn add(&self, rows: &mut Rows, number: usize, line: &str) -> bool {
        rows.add(format_args!("{number:6}{}{}", self.separator, Cut(line, self.max_characters)))
    }

    pub fn add_text(&self, rows: &mut Rows, text: &str, offset: usize, limit: usize) -> io::Result<Shown> {
        self.add_range(rows, text.as_bytes(), offset, limit, Some(text.lines().count()))
    }

    /// Holds one line at a time, so that any size of file will do. Says how to read on.
    pub fn add_range(
        &self,
        rows: &mut Rows,
        mut source: impl BufRead,
        offset: usize,
        limit: usize,
        total: Option<usize>,
    ) -> io::Result<Shown> {
        let mut start = 0;
        while start < offset && source.skip_until(b'\n')? > 0 {
            start += 1;
        }
        let (mut end, mut line) = (start, Vec::new());
        let is_over = loop {
            line.clear();
            if source.by_ref().take(4 * (self.max_characters as u64 + 2)).read_until(b'\n', &mut line)? == 0 {
                break true;
            }
            if end - start == limit
                || !self.add(rows, end + 1, String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']))
            {
                break false;
            }
            if !line.ends_with(b"\n") {
                source.skip_until(b'\n')?;
            }
            end += 1;
        };
        let (name, of_total) = (self.offset_name, total.map_or(String::new(), |total| format!(" of {total}")));
        if !is_over {
            rows.note(format_args!(
                "File truncated: showing {}{of_total} lines. Go on with `{name}: {end}`.",
                end - start
            ));
        } else if end == 0 {
            rows.note("The file is empty.");
        } else if end == start {
            rows.note(format_args!("The file ends at line {end}, before `{name}`."));
        }
        Ok((start..end, is_over))
    }
}
