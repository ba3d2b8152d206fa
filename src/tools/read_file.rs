use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use fancy_regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reading::{Cut, Numbering};
use super::{Hints, Reply, Tool};
use crate::base::text::Rows;
use crate::edit::Seen;
use crate::fs::{self, Document, MAX_DOCUMENT_BYTES, pattern};
use crate::session::Call;
use crate::syntax::forms::{Form, top_level};
use crate::syntax::{LineIndex, Tree, outline, parse, repair};

const DEFAULT_LIMIT: usize = 2000;
const NUMBERING: Numbering = Numbering { separator: '\t', max_characters: 1000, offset_name: "line_offset" };
const EXCERPT_CONTEXT: usize = 10;
/// Blocks of an excerpt that are no further apart become one.
const EXCERPT_GAP: usize = 20;
/// In Base64 this is the 5 MiB that models take.
const MAX_IMAGE_BYTES: usize = 3840 << 10;

/// Read a text or image file. A Clojure file comes collapsed to one line a form, and forms that match a pattern
/// come in full. In other text, a pattern shows the lines around its matches.
#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    path: String,
    /// false gives plain lines, as does a range.
    collapsed: Option<bool>,
    /// Regex on form names. A method's is `name dispatch-value`.
    name_pattern: Option<String>,
    /// Regex on the source.
    content_pattern: Option<String>,
    /// Lines to skip.
    line_offset: Option<usize>,
    /// Most lines; default 2000.
    limit: Option<usize>,
}

struct Patterns {
    name: Option<Regex>,
    content: Option<Regex>,
}

impl Tool for ReadFile {
    const NAME: &str = "read_file";
    const TITLE: &str = "Read a file";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        call.blocking(move |call| self.read(call)).await
    }
}

impl ReadFile {
    fn read(&self, call: &Call) -> Result<Reply> {
        let path = call.path(&self.path)?;
        let mut rows = Rows::within(call.config.max_read_bytes);
        if !path.ends_with(&self.path) {
            rows.add(format_args!("File: {path}"));
        }
        let lock = crate::edit::lock([&*path]);
        let file = fs::open_regular(&path)?;
        if file.metadata()?.len() > MAX_DOCUMENT_BYTES {
            drop(lock);
            return self.read_large(file, &path, rows);
        }
        let bytes = fs::read_bounded(&file, &path)?;
        if let Some(mime_type) = image_type(&bytes) {
            ensure!(bytes.len() <= MAX_IMAGE_BYTES, "{path} is an image of more than {} KiB.", MAX_IMAGE_BYTES >> 10);
            return Ok(Reply { image: Some((mime_type.into(), bytes)), ..Reply::default() });
        }
        fs::ensure_text(&bytes, &path)?;
        let document = Document::new(bytes);
        let seen = self.show(&path, document.text(), &mut rows)?;
        call.reads.record(&path, document.bytes(), seen);
        Ok(String::from(rows).into())
    }

    fn offset(&self) -> usize {
        self.line_offset.unwrap_or(0)
    }

    fn limit(&self) -> usize {
        self.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT)
    }

    fn read_large(&self, file: File, path: &Path, mut rows: Rows) -> Result<Reply> {
        let mut source = BufReader::with_capacity(1 << 16, file);
        fs::ensure_text(source.fill_buf()?, path.display())?;
        rows.add(format_args!(
            "This file is over {} MiB, so it is read by range only. grep can search it.",
            MAX_DOCUMENT_BYTES >> 20
        ));
        NUMBERING.add_range(&mut rows, source, self.offset(), self.limit(), None)?;
        Ok(String::from(rows).into())
    }

    fn show(&self, path: &Path, text: &str, rows: &mut Rows) -> Result<Seen> {
        let compile = |given: &Option<String>| given.as_deref().map(|it| pattern::regex(it, false)).transpose();
        let patterns = Patterns { name: compile(&self.name_pattern)?, content: compile(&self.content_pattern)? };
        let pattern = patterns.content.as_ref().or(patterns.name.as_ref());
        let wants_range = self.offset() > 0 || self.limit() != DEFAULT_LIMIT;
        let is_collapsed = self.collapsed.unwrap_or(pattern.is_some() || !wants_range);
        if fs::is_clojure(path, text) {
            let tree = parse(text);
            if let Some(error) = tree.first_error() {
                rows.add(describe_error(text, error));
            } else if is_collapsed
                && !fs::has_extension(path, "edn")
                && collapse(&tree, &patterns, self.offset(), rows)?
            {
                return Ok(Seen::Parts);
            }
        }
        if let Some(pattern) = pattern.filter(|_| is_collapsed) {
            excerpt(text, pattern, rows)?;
            return Ok(Seen::Parts);
        }
        let (lines, is_over) = NUMBERING.add_text(rows, text, self.offset(), self.limit())?;
        Ok(Seen::Lines(lines, is_over))
    }
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if bytes.contains(&0) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

fn describe_error(text: &str, error: String) -> String {
    match repair::repair(text) {
        Ok(Some(fix)) => format!("This file does not parse: {error}. paren_repair would fix it ({}).", fix.summary()),
        Ok(None) => format!("This file does not parse: {error}."),
        Err(refusal) => format!("This file does not parse: {refusal}"),
    }
}

impl Patterns {
    fn matches(&self, form: Form<'_>) -> Result<bool> {
        if let Some(pattern) = &self.name {
            for name in outline::wrapped_definitions(form).into_iter().chain([form]).filter_map(Form::identifier) {
                if pattern.is_match(&name)? {
                    return Ok(true);
                }
            }
        }
        Ok(self.content.as_ref().map(|pattern| pattern.is_match(form.node.text())).transpose()? == Some(true))
    }
}

/// Gives false when the file has no forms to show.
fn collapse(tree: &Tree<'_>, patterns: &Patterns, offset: usize, rows: &mut Rows) -> Result<bool> {
    let lines = LineIndex::new(tree.text());
    let forms = top_level(tree).into_iter().filter(|form| lines.line(form.node.end()) > offset);
    let forms = forms.map(|form| Ok((form, patterns.matches(form)?))).collect::<Result<Vec<_>>>()?;
    let has_match = forms.iter().any(|(_, is_match)| *is_match);
    if !forms.is_empty() && !has_match && (patterns.name.is_some() || patterns.content.is_some()) {
        rows.add("No form matches the pattern.");
    }
    let start = rows.clone();
    let mut cut_at = add_forms(forms.iter().copied(), tree.text(), &lines, rows);
    if cut_at.is_some() && has_match {
        *rows = start;
        rows.add("The file is long, so only the forms that match are shown.");
        cut_at = add_forms(forms.iter().copied().filter(|(_, is_match)| *is_match), tree.text(), &lines, rows);
    }
    match cut_at {
        Some((line, true)) => {
            rows.note(format_args!("Cut in a form. Go on with `collapsed: false, line_offset: {}`.", line - 1))
        }
        Some((line, false)) => {
            rows.note(format_args!("Cut here. Go on with `collapsed: true, line_offset: {}`.", line - 1))
        }
        None => {}
    }
    Ok(!forms.is_empty())
}

/// Gives the first line that did not fit, and whether that is inside a form.
fn add_forms<'t>(
    forms: impl Iterator<Item = (Form<'t>, bool)>,
    text: &str,
    lines: &LineIndex,
    rows: &mut Rows,
) -> Option<(usize, bool)> {
    for (index, (form, is_match)) in forms.enumerate() {
        let start = form.node.start();
        let is_whole = is_match || form.head() == Some("ns");
        let mut shown = if is_whole { form.node.text().into() } else { outline::summary(form) };
        let indent = &text[lines.line_start(start)..start];
        if let Some(platform) = form.platform {
            shown = format!("#?({platform} {shown})");
        } else if indent.trim_start().is_empty() {
            shown.insert_str(0, indent);
        }
        if index > 0 {
            rows.add("...");
        }
        let first = lines.line(start);
        if let Some((number, _)) =
            (first..).zip(shown.lines()).find(|(number, line)| !NUMBERING.add(rows, *number, line))
        {
            return Some((number, number > first));
        }
    }
    None
}

fn excerpt(text: &str, pattern: &Regex, rows: &mut Rows) -> Result<()> {
    let lines = text.lines().map(|line| Ok((line, pattern.is_match(line)?))).collect::<Result<Vec<_>>>()?;
    let matches: Vec<usize> = (0..lines.len()).filter(|index| lines[*index].1).collect();
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for index in &matches {
        let around = index.saturating_sub(EXCERPT_CONTEXT)..lines.len().min(index + EXCERPT_CONTEXT + 1);
        match blocks.last_mut() {
            Some(block) if around.start <= block.end + EXCERPT_GAP => block.end = around.end,
            _ => blocks.push(around),
        }
    }
    let (found, total) = (matches.len(), lines.len());
    rows.add(format_args!("Showing {found} match(es) across {} block(s) in {total} total lines:", blocks.len()));
    for (count, block) in blocks.into_iter().enumerate() {
        if count > 0 {
            rows.add("...");
        }
        for (index, (line, is_match)) in block.clone().zip(&lines[block]) {
            let mark = if *is_match { " >" } else { "  " };
            if !rows.add(format_args!("{:4}{mark} {}", index + 1, Cut(line, NUMBERING.max_characters))) {
                rows.note(format_args!("Cut here. Narrow the pattern, or read on with `line_offset: {index}` alone."));
                return Ok(());
            }
        }
    }
    Ok(())
}
