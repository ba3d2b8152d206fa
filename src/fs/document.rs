//! Turns a file into plain text, and that text back into its bytes.
//!
//! Tools see `\n` line ends, no byte order mark, and U+FFFD for what is not UTF-8. On the way back each line that
//! an edit left alone gets its own bytes again, and new lines get the line end of their neighbours.

use std::borrow::Cow;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use similar::DiffTag;

use super::diff::LineDiff;
use crate::base::text;

/// Larger files can be read by range and searched, but not outlined or edited.
pub const MAX_DOCUMENT_BYTES: u64 = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const REPLACEMENT: &str = "\u{fffd}";

#[derive(Clone, Default)]
pub struct Document {
    text: String,
    /// These are the file's bytes, unless they are those of the text.
    original: Option<Vec<u8>>,
}

/// Refuses folders, pipes and devices, on which a read could wait for ever.
pub fn open_regular(path: &Path) -> Result<File> {
    let shown = path.display();
    match path.metadata() {
        Ok(found) if found.is_file() => File::open(path).with_context(|| format!("Cannot read {shown}")),
        Ok(found) if found.is_dir() => bail!("{shown} is a folder, not a file."),
        Ok(_) => bail!("{shown} is not a regular file."),
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("There is no such file: {shown}{}", near_name(path)),
        Err(error) => Err(error).with_context(|| format!("Cannot read {shown}")),
    }
}

fn near_name(path: &Path) -> String {
    let entries = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let names: Vec<String> = entries.take(2000).filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let meant =
        text::nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str));
    meant.map_or(String::new(), |meant| format!("\nIts folder has {meant}."))
}

/// Text is known by its content: it has no NUL near its start.
pub fn ensure_text(start: &[u8], name: impl std::fmt::Display) -> Result<()> {
    let is_text = memchr::memchr(0, &start[..start.len().min(8192)]).is_none();
    ensure!(is_text, "{name} holds NUL bytes, so it is binary or UTF-16. Only UTF-8 text is supported.");
    Ok(())
}

/// Reads all of a file that is no larger than [`MAX_DOCUMENT_BYTES`].
pub fn read_bounded(file: &File, path: &Path) -> Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let limit = MAX_DOCUMENT_BYTES >> 20;
    ensure!(
        length <= MAX_DOCUMENT_BYTES,
        "{} is larger than {limit} MiB, the most that can be edited.",
        path.display()
    );
    let mut bytes = Vec::with_capacity(length as usize + 1);
    (&*file).read_to_end(&mut bytes).with_context(|| format!("Cannot read {}", path.display()))?;
    Ok(bytes)
}

/// Gives a client's text with the line ends that tools work in.
pub fn with_plain_line_ends(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

impl Document {
    pub fn new(bytes: Vec<u8>) -> Self {
        let is_plain = !bytes.starts_with(BYTE_ORDER_MARK) && memchr::memchr(b'\r', &bytes).is_none();
        let bytes = match String::from_utf8(bytes) {
            Ok(text) if is_plain => return Self { text, original: None },
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };
        let decoded = String::from_utf8_lossy(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes));
        let text = decoded.replace(if line_separator(&bytes) == b'\r' { "\r" } else { "\r\n" }, "\n");
        Self { text, original: Some(bytes) }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(read_bounded(&open_regular(path)?, path)?))
    }

    /// Says whether the file at `path` holds exactly this document's bytes.
    pub fn is_at(&self, path: &Path) -> bool {
        open_regular(path).and_then(|file| read_bounded(&file, path)).is_ok_and(|bytes| bytes == self.bytes())
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn bytes(&self) -> &[u8] {
        self.original.as_deref().unwrap_or(self.text.as_bytes())
    }

    /// Gives the bytes of the file once its text is `new`.
    pub fn encode<'n>(&self, new: &'n str) -> Result<Cow<'n, [u8]>> {
        let Some(original) = &self.original else { return Ok(new.as_bytes().into()) };
        let body = original.strip_prefix(BYTE_ORDER_MARK).unwrap_or(original);
        let separator = line_separator(body);
        let lines: Vec<&[u8]> = body.split_inclusive(|byte| *byte == separator).collect();
        let diff = LineDiff::new(&self.text, new);
        let mut out = original[..original.len() - body.len()].to_vec();
        out.extend(lines[..diff.skipped].concat());
        for (tag, old_lines, new_lines) in diff.steps.iter().map(|step| step.as_tag_tuple()) {
            let first = diff.skipped + old_lines.start;
            let old = lines[first..first + old_lines.len()].concat();
            if tag == DiffTag::Equal {
                out.extend(old);
                continue;
            }
            // Each new line ends as the one in its place did, and the last as the last did.
            let (last_old, last_new) = (old_lines.len().saturating_sub(1), new_lines.len().saturating_sub(1));
            let with_end = |(index, line): (usize, &&str)| {
                let place = first + if index == last_new { last_old } else { index.min(last_old) };
                line.replace('\n', line_end_at(&lines, place))
            };
            let new: String = diff.new[new_lines].iter().enumerate().map(with_end).collect();
            restore_undecoded(&old, &new, &mut out).with_context(|| format!("Line {} cannot be changed", first + 1))?;
        }
        out.extend(lines[diff.skipped + diff.old.len()..].concat());
        Ok(out.into())
    }
}

/// Gives the line end of that line, or of the nearest before it that has one.
fn line_end_at(lines: &[&[u8]], index: usize) -> &'static str {
    let end_of = |line: &&[u8]| ["\r\n", "\n", "\r"].into_iter().find(|end| line.ends_with(end.as_bytes()));
    lines.iter().take(index + 1).rev().find_map(end_of).unwrap_or("\n")
}

/// A lone `\r` ends lines only in a file with no `\n`.
fn line_separator(bytes: &[u8]) -> u8 {
    if memchr::memchr(b'\n', bytes).is_none() && bytes.contains(&b'\r') { b'\r' } else { b'\n' }
}

/// Appends `new`, with each U+FFFD turned back into the bytes of `old` that it stood for.
fn restore_undecoded(old: &[u8], new: &str, out: &mut Vec<u8>) -> Result<()> {
    if str::from_utf8(old).is_ok() || !new.contains(REPLACEMENT) {
        out.extend(new.as_bytes());
        return Ok(());
    }
    let stood_for = old.utf8_chunks().flat_map(|chunk| {
        let real = chunk.valid().matches(REPLACEMENT).map(str::as_bytes);
        real.chain(Some(chunk.invalid()).filter(|invalid| !invalid.is_empty()))
    });
    ensure!(
        stood_for.clone().count() == new.matches(REPLACEMENT).count(),
        "it holds bytes that are not UTF-8, shown as {REPLACEMENT}. Keep all of them, or write the characters meant"
    );
    for (piece, bytes) in new.split(REPLACEMENT).zip(stood_for.chain([&[][..]])) {
        out.extend(piece.as_bytes());
        out.extend(bytes);
    }
    Ok(())
}
