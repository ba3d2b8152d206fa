//! Puts code in place of, or beside, a run of sibling forms, and minds the blanks and comments at its edges.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::{Code, Edited, Operation};
use crate::syntax::{Kind, Node};

/// Consecutive children of one parent.
#[derive(Clone, Copy)]
pub struct Run<'t> {
    pub first: Node<'t>,
    pub last: Node<'t>,
}

/// `range` of the source gives way to `before`, `code` and `after`.
#[derive(Default)]
pub struct Splice {
    range: Range<usize>,
    before: String,
    code: String,
    after: String,
}

/// `splices` are in order.
pub fn apply(source: &str, splices: impl IntoIterator<Item = Splice>) -> Edited {
    let mut edited = Edited { text: String::with_capacity(source.len() + 256), ..Edited::default() };
    let mut done = 0;
    for Splice { range, before, code, after } in splices {
        edited.text.extend([&source[done..range.start.max(done)], &before]);
        if !code.is_empty() {
            edited.fresh.push(edited.text.len()..edited.text.len() + code.len());
        }
        edited.text.extend([code, after]);
        done = range.end;
    }
    edited.text.push_str(&source[done..]);
    edited
}

impl<'t> Run<'t> {
    pub fn of(node: Node<'t>) -> Self {
        Self { first: node, last: node }
    }

    pub fn range(self) -> Range<usize> {
        self.first.start()..self.last.end()
    }

    /// `stands_apart` asks for a blank line between an inserted form and this run.
    pub fn splice(self, source: &str, operation: Operation, code: &Code<'_>, stands_apart: bool) -> Result<Splice> {
        ensure!(operation == Operation::Replace || !code.text.is_empty(), "There is nothing to insert.");
        let gap = || match stands_apart {
            true => format!("\n{}", self.new_line(source)),
            false if starts_line(self.first) || code.text.contains(['\n', ';']) => self.new_line(source),
            false => " ".into(),
        };
        let mut splice = Splice { code: code.text.into(), ..Splice::default() };
        match operation {
            Operation::Replace if code.text.is_empty() => return Ok(self.delete(source)),
            Operation::Replace if code.text.starts_with(';') => splice.range = self.comments_start()..self.last.end(),
            Operation::Replace => splice.range = self.range(),
            Operation::InsertBefore => (splice.range, splice.after) = (at(self.comments_start()), gap()),
            Operation::InsertAfter => {
                let remark = self.following().find(|node| !is_blank(node.kind()));
                let remark = remark.filter(|node| node.kind() == Kind::Comment);
                splice.range = at(remark.unwrap_or(self.last).end());
                splice.before = if remark.is_some() && !stands_apart { self.new_line(source) } else { gap() };
            }
        }
        let starts_in_token = !code.text.starts_with(['(', '[', '{', '"']);
        let touches = self.first.preceding().next().filter(|node| node.end() == splice.range.start);
        if touches.is_some_and(|it| {
            (is_atom(it.kind()) && starts_in_token) || (it.text() == "~" && code.text.starts_with('@'))
        }) {
            splice.before = " ".into();
        }
        let rest = &source[splice.range.end..];
        if splice.after.is_empty() {
            let is_line_over = rest.trim_start_matches([' ', '\t']).chars().next().is_none_or(|next| next == '\n');
            if code.last == Some(Kind::Comment) && !is_line_over {
                splice.after = self.new_line(source);
                splice.range.end += rest.len() - rest.trim_start_matches([' ', '\t']).len();
            } else if code.last.is_some_and(is_atom)
                && rest.starts_with(|next: char| !next.is_whitespace() && !",;)]}".contains(next))
            {
                splice.after = " ".into();
            }
        }
        Ok(splice)
    }

    /// Takes the blanks that would be left as a hole.
    fn delete(self, source: &str) -> Splice {
        let is_space = |node: &Node<'_>| is_blank(node.kind()) || node.kind() == Kind::Newline;
        let (previous, next) =
            (self.first.preceding().find(|it| !is_space(it)), self.following().find(|it| !is_space(it)));
        let Range { start, end } = self.range();
        let (from, to) = (previous.map_or(0, Node::end), next.map_or(source.len(), Node::start));
        let (above, below) = (&source[from..start], &source[end..to]);
        let breaks = |blanks: &str| blanks.matches('\n').count();
        let follows_comment = previous.is_some_and(|node| node.kind() == Kind::Comment);
        let precedes_comment = next.is_some_and(|node| node.kind() == Kind::Comment);
        let range = match (previous.map(Node::kind), next.map(Node::kind)) {
            (None | Some(Kind::Open), _) => start..to,
            (_, Some(Kind::Close)) if follows_comment => start..to,
            (_, Some(Kind::Close)) => from..to,
            // Of the two gaps around the run, the wider stays.
            (_, Some(_)) if breaks(above) > breaks(below) || (precedes_comment && below.is_empty()) => start..to,
            _ => from..end,
        };
        let would_join = above.is_empty() && below.is_empty() && previous.is_some_and(|node| is_atom(node.kind()));
        let would_join = would_join || (range.start == from && below.is_empty() && !above.is_empty());
        let needs_gap = would_join && next.is_some_and(|node| node.kind() != Kind::Close);
        Splice { range, before: if needs_gap { " ".into() } else { String::new() }, ..Splice::default() }
    }

    fn following(self) -> impl Iterator<Item = Node<'t>> {
        std::iter::successors(self.last.next_sibling(), |node| node.next_sibling())
    }

    /// Where the comment lines directly above the run start, or else the run does.
    fn comments_start(self) -> usize {
        let mut top = self.first;
        loop {
            let mut above = top.preceding().filter(|node| !is_blank(node.kind()));
            match (above.next().map(Node::kind), above.next()) {
                (Some(Kind::Newline), Some(line))
                    if line.kind() == Kind::Comment && line.text().starts_with(';') && starts_line(line) =>
                {
                    top = line
                }
                _ => return top.start(),
            }
        }
    }

    /// A line break that leads to the run's column.
    fn new_line(self, source: &str) -> String {
        const MAX_INDENT: usize = 200;
        let before = crate::base::text::tail(&source[..self.first.start()], MAX_INDENT);
        let line = before.rsplit('\n').next().unwrap_or_default();
        std::iter::once('\n').chain(line.chars().map(|it| if it == '\t' { it } else { ' ' })).collect()
    }
}

fn at(offset: usize) -> Range<usize> {
    offset..offset
}

fn starts_line(node: Node<'_>) -> bool {
    node.preceding().find(|it| !is_blank(it.kind())).is_none_or(|it| it.kind() == Kind::Newline)
}

fn is_blank(kind: Kind) -> bool {
    matches!(kind, Kind::Space | Kind::Comma)
}

/// A token that would swallow the letters put next to it.
fn is_atom(kind: Kind) -> bool {
    matches!(kind, Kind::Symbol | Kind::Keyword | Kind::Number | Kind::Char)
}
