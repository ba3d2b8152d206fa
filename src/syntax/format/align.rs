//! Lines up the elements of maps and binding vectors in columns, by changing the spaces before tokens.

use std::ops::Range;

use super::names::Names;
use super::{FormatError, MAX_GROWTH, Options, Region, is_compound_prefix, is_element, last_line, push_spaces, width};
use crate::syntax::{Kind, Node, Tree};

/// Measuring a column rereads its line, so a line of many thousand forms is refused rather than waited for.
const STEPS_ALLOWED: usize = 10_000_000;
const STEPS_ALLOWED_PER_BYTE: usize = 50;

pub fn align(tree: &Tree<'_>, region: &Region, options: &Options) -> Result<String, FormatError> {
    let names = Names::new(tree, options);
    let mut page = Page::new(tree, region.extent.end);
    let forms = || region.nodes(tree).filter(|node| !node.is_leaf() && region.contains(*node));
    let maps = forms().filter(|form| options.align_maps && form.kind() == Kind::Map);
    let selected = forms().filter(|form| options.align_forms && options.aligned_forms.selects(*form, &names));
    for form in maps.chain(selected) {
        let rows = rows(form);
        for group in rows.chunk_by(|_, row| !(options.align_each_paragraph && row.follows_blank_line)) {
            page.align_rows(group, options)?;
        }
    }
    page.print(tree.text())
}

/// A row holds the elements of a form between two of its own line ends.
struct Row<'t> {
    cells: Vec<Node<'t>>,
    starts_line: bool,
    follows_blank_line: bool,
}

fn rows(form: Node<'_>) -> Vec<Row<'_>> {
    let mut rows: Vec<Row<'_>> = Vec::new();
    let (mut starts_line, mut follows_blank_line, mut line_is_blank) = (false, false, false);
    for child in form.children() {
        match child.kind() {
            Kind::Newline => {
                follows_blank_line |= line_is_blank;
                (starts_line, line_is_blank) = (true, true);
            }
            Kind::Comment => line_is_blank = false,
            kind if is_element(kind) || kind == Kind::Marker && is_compound_prefix(form.kind()) => {
                match rows.last_mut() {
                    Some(row) if !starts_line => row.cells.push(child),
                    _ => rows.push(Row { cells: vec![child], starts_line, follows_blank_line }),
                }
                (starts_line, follows_blank_line, line_is_blank) = (false, false, false);
            }
            _ => {}
        }
    }
    rows
}

/// This is a token other than a space, and the space before it.
struct Word<'t> {
    token: Node<'t>,
    space: &'t str,
    /// This many spaces replace `space`.
    padding: Option<usize>,
}

impl Word<'_> {
    fn gap(&self) -> usize {
        self.padding.unwrap_or_else(|| width(self.space))
    }
}

struct Page<'t> {
    words: Vec<Word<'t>>,
    steps: usize,
    max_steps: usize,
}

impl<'t> Page<'t> {
    fn new(tree: &'t Tree<'t>, end: usize) -> Self {
        let tokens = tree.root().descendants().take_while(|node| node.start() < end);
        let mut copied = 0;
        let words = tokens.filter(|node| node.is_leaf() && node.kind() != Kind::Space).map(|token| {
            let space = &tree.text()[std::mem::replace(&mut copied, token.end())..token.start()];
            Word { token, space, padding: None }
        });
        Self { words: words.collect(), steps: 0, max_steps: STEPS_ALLOWED + STEPS_ALLOWED_PER_BYTE * end }
    }

    fn align_rows(&mut self, rows: &[Row<'t>], options: &Options) -> Result<(), FormatError> {
        let is_lone = |row: &Row<'_>| row.starts_line && row.cells.len() == 1;
        let mut rows: Vec<_> = rows.iter().filter(|row| options.align_lone_elements || !is_lone(row)).collect();
        for column in 1.. {
            if rows.iter().all(|row| row.cells.len() <= column) {
                break;
            }
            let target = rows.iter().map(|row| self.right_edge(row.cells[column - 1])).max().unwrap_or(0) + 1;
            rows.retain(|row| row.cells.len() > column);
            for row in &rows {
                let words = self.words_of(row.cells[column]);
                let gap = self.words[words.start].gap() as isize;
                let shift = target as isize - self.column_of(words.start) as isize;
                let is_too_wide = options.widest_aligned_gap.is_some_and(|widest| gap + shift > widest.get() as isize);
                self.shift(words, if is_too_wide { 1 - gap } else { shift });
            }
            if self.steps >= self.max_steps {
                return Err(FormatError::TooMuchToAlign);
            }
        }
        Ok(())
    }

    fn word_at(&self, offset: usize) -> usize {
        self.words.partition_point(|word| word.token.start() < offset)
    }

    fn words_of(&self, node: Node<'_>) -> Range<usize> {
        self.word_at(node.start())..self.word_at(node.end())
    }

    /// Gives the nearest word before `index` that holds a line end.
    fn line_break_before(&mut self, index: usize) -> Option<usize> {
        let found = self.words[..index].iter().rposition(|word| word.token.text().contains(['\n', '\r']));
        self.steps += index - found.unwrap_or(0);
        found
    }

    fn column_of(&mut self, index: usize) -> usize {
        let line_break = self.line_break_before(index);
        let carried = line_break.map_or(0, |at| width(last_line(self.words[at].token.text())));
        let before = &self.words[line_break.map_or(0, |at| at + 1)..index];
        carried
            + before.iter().map(|word| word.gap() + width(word.token.text())).sum::<usize>()
            + self.words[index].gap()
    }

    /// Gives the width of the widest line of `cell` and its commas. Like cljfmt, this also counts the lines of a form
    /// that ends on the line where `cell` starts, and leaves out lines that start with `;`.
    fn right_edge(&mut self, cell: Node<'t>) -> usize {
        let Range { start, mut end } = self.words_of(cell);
        end += self.words[end..].iter().take_while(|word| word.token.kind() == Kind::Comma && word.gap() == 0).count();
        let first = self.line_break_before(start).map(|at| {
            let token = self.words[at].token;
            let finished = token.ancestors().take_while(|form| form.end() <= cell.start()).last();
            self.word_at(finished.unwrap_or(token).start())
        });
        let (mut widest, mut line, mut is_comment) = (0, 0, false);
        for index in first.unwrap_or(0)..end {
            let word = &self.words[index];
            self.steps += 1 + word.token.text().len() / 16;
            line += if Some(index) == first { 0 } else { word.gap() };
            for (number, text) in word.token.text().split('\n').enumerate() {
                if number > 0 {
                    (line, is_comment) = (0, false);
                }
                is_comment |= line == 0 && text.starts_with(';');
                line += width(text.trim_end_matches('\r'));
                widest = widest.max(if is_comment { 0 } else { line });
            }
        }
        widest
    }

    /// Moves a form sideways, with the first form of each of its later lines. Comments and strings stay.
    fn shift(&mut self, words: Range<usize>, by: isize) {
        self.steps += words.len();
        let starts_form = |word: &Word<'_>| !word.token.kind().is_trivia() && word.token.kind() != Kind::Close;
        self.pad(words.start, by);
        let first_inner = (words.start + 1..words.end).find(|index| starts_form(&self.words[*index]));
        let mut after_line_end = false;
        for index in first_inner.unwrap_or(words.end)..words.end {
            after_line_end |= self.words[index].token.kind() == Kind::Newline;
            if starts_form(&self.words[index]) && std::mem::take(&mut after_line_end) {
                self.pad(index, by);
            }
        }
    }

    /// Padding never joins two tokens that stood apart.
    fn pad(&mut self, index: usize, by: isize) {
        let gap = self.words[index].gap();
        let least = usize::from(gap > 0 && self.words[index - 1].token.kind() != Kind::Newline);
        self.words[index].padding = Some(gap.saturating_add_signed(by).clamp(least, MAX_GROWTH));
    }

    fn print(&self, text: &str) -> Result<String, FormatError> {
        let mut out = String::with_capacity(text.len());
        for word in &self.words {
            match word.padding {
                Some(count) if out.len() + count > text.len() + MAX_GROWTH => return Err(FormatError::TooWide),
                Some(count) => push_spaces(&mut out, count),
                None => out.push_str(word.space),
            }
            out.push_str(word.token.text());
        }
        Ok(out + &text[self.words.last().map_or(0, |last| last.token.end())..])
    }
}
