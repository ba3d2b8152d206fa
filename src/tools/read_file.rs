use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use fancy_regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reading::{Cut, Numbering};
use super::{Hints, Reply, Tool, repairing};
use crate::base::text::Rows;
use crate::edit::{Line, MAX_LISTED_CHARACTERS, Seen};
use crate::fs::{self, Document, MAX_DOCUMENT_BYTES, pattern};
use crate::session::Call;
use crate::syntax::edit::comments_start;
use crate::syntax::forms::{Form, top_level};
use crate::syntax::{LineIndex, Tree, outline, parse};

const DEFAULT_LIMIT: usize = 2000;
pub(super) const NUMBERING: Numbering =
    Numbering { separator: '\t', max_characters: MAX_LISTED_CHARACTERS, offset_name: "line_offset" };
/// Beside forms that match a pattern, the rest of the outline comes only if it is this small.
const SMALL_OUTLINE_BYTES: usize = 600;
/// An outline shows this much of the forms that others have changed.
const MAX_CHANGED_BYTES: usize = 8000;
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
        let known = call.reads.of(&path, document.bytes()).map(|record| record.lines).unwrap_or_default();
        for seen in self.show(call, &path, document.text(), &known, &mut rows)? {
            call.reads.record(&path, document.bytes(), seen);
        }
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

    fn show(&self, call: &Call, path: &Path, text: &str, known: &[Line], rows: &mut Rows) -> Result<Vec<Seen>> {
        let compile = |given: &Option<String>| given.as_deref().map(|it| pattern::regex(it, false)).transpose();
        let patterns = Patterns { name: compile(&self.name_pattern)?, content: compile(&self.content_pattern)? };
        let pattern = patterns.content.as_ref().or(patterns.name.as_ref());
        let wants_range = self.offset() > 0 || self.limit() != DEFAULT_LIMIT;
        let is_collapsed = self.collapsed.unwrap_or(pattern.is_some() || !wants_range);
        if fs::is_clojure(path, text) {
            let tree = parse(text);
            if let Some(error) = tree.first_error() {
                drop(tree);
                rows.add(describe_error(call, path, text, error));
            } else if is_collapsed
                && !fs::has_extension(path, "edn")
                && let Some(listed) = collapse(&tree, &patterns, self.offset(), known, rows)?
            {
                return Ok(vec![Seen::Parts(listed)]);
            }
        }
        if let Some(pattern) = pattern.filter(|_| is_collapsed) {
            return Ok(vec![Seen::Parts(excerpt(text, pattern, rows)?)]);
        }
        // A line that is asked for alone comes whole, if a reply can hold it.
        let whole = Numbering { max_characters: Rows::MAX_BYTES, ..NUMBERING };
        let fits = |line: &str| whole.add(&mut rows.clone(), self.offset() + 1, line);
        if self.limit() == 1 && text.lines().nth(self.offset()).is_some_and(fits) {
            let (lines, is_over) = whole.add_text(rows, text, self.offset(), 1)?;
            return Ok(vec![Seen::Lines(lines.clone(), is_over), Seen::Quoted(lines)]);
        }
        let (lines, is_over) = NUMBERING.add_text(rows, text, self.offset(), self.limit())?;
        Ok(vec![Seen::Lines(lines, is_over)])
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

fn describe_error(call: &Call, path: &Path, text: &str, error: String) -> String {
    match repairing::for_file(call, path, text, text, None) {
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

/// Gives the lines that it listed as they are, or `None` when the file has no forms to show.
fn collapse(
    tree: &Tree<'_>,
    patterns: &Patterns,
    offset: usize,
    known: &[Line],
    rows: &mut Rows,
) -> Result<Option<Vec<Range<usize>>>> {
    let (text, lines) = (tree.text(), LineIndex::new(tree.text()));
    let forms = top_level(tree).into_iter().filter(|form| lines.line(form.node.end()) > offset);
    let mut forms = forms.map(|form| Ok((form, patterns.matches(form)?))).collect::<Result<Vec<_>>>()?;
    let has_match = forms.iter().any(|(_, is_match)| *is_match);
    if forms.is_empty() {
        return Ok(None);
    } else if !has_match && (patterns.name.is_some() || patterns.content.is_some()) {
        rows.add("No form matches the pattern.");
    }
    let is_too_much = |room: &mut usize, bytes: usize| room.checked_sub(bytes).map(|left| *room = left).is_none();
    let mut room = SMALL_OUTLINE_BYTES;
    if has_match && forms.iter().any(|(form, is_match)| !is_match && is_too_much(&mut room, in_brief(*form).len())) {
        rows.add("Only the forms that match are shown.");
        forms.retain(|(_, is_match)| *is_match);
    }
    room = MAX_CHANGED_BYTES;
    for (form, is_whole) in forms.iter_mut().filter(|(_, is_match)| !is_match) {
        let start = comments_start(form.node);
        let own = known.get(lines.line(start) - 1..lines.line(form.node.end())).unwrap_or_default();
        let is_hidden = || in_brief(*form) != text[start..form.node.end()];
        *is_whole = own.contains(&Line::Changed) && is_hidden() && !is_too_much(&mut room, form.node.end() - start);
    }
    if room < MAX_CHANGED_BYTES {
        rows.add("Forms that have changed since your last read are shown in full.");
    }

    let mut listed = Vec::new();
    for (index, (form, is_whole)) in forms.into_iter().enumerate() {
        let start = if is_whole && form.platform.is_none() { comments_start(form.node) } else { form.node.start() };
        let mut shown = if is_whole { text[start..form.node.end()].into() } else { in_brief(form) };
        let (first, line_start) = (lines.line(start), lines.line_start(start));
        if let Some(platform) = form.platform {
            shown = format!("#?({platform} {shown})");
        } else if text[line_start..start].trim_start().is_empty() {
            shown.insert_str(0, &text[line_start..start]);
        }
        if index > 0 {
            rows.add("...");
        }
        for ((number, line), real) in (first..).zip(shown.lines()).zip(text[line_start..].lines()) {
            if !NUMBERING.add(rows, number, line) {
                let (cut, collapsed) = if number > first { ("in a form", false) } else { ("here", true) };
                rows.note(format_args!("Cut {cut}. Go on with `collapsed: {collapsed}, line_offset: {}`.", number - 1));
                return Ok(Some(listed));
            }
            listed.extend(line.contains(real.trim()).then_some(number - 1..number));
        }
    }
    Ok(Some(listed))
}

fn in_brief(form: Form<'_>) -> String {
    if form.head() == Some("ns") { form.node.text().into() } else { outline::summary(form) }
}

/// Gives the lines that it listed.
fn excerpt(text: &str, pattern: &Regex, rows: &mut Rows) -> Result<Vec<Range<usize>>> {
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
    for (count, block) in blocks.clone().into_iter().enumerate() {
        if count > 0 {
            rows.add("...");
        }
        for (index, (line, is_match)) in block.clone().zip(&lines[block]) {
            let mark = if *is_match { " >" } else { "  " };
            if !rows.add(format_args!("{:4}{mark} {}", index + 1, Cut(line, NUMBERING.max_characters))) {
                rows.note(format_args!("Cut here. Narrow the pattern, or read on with `line_offset: {index}` alone."));
                return Ok(blocks.into_iter().map(|block| block.start..block.end.min(index)).collect());
            }
        }
    }
    Ok(blocks)
}
