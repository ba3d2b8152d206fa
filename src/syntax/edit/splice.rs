//! Puts code in place of, or beside, a run of sibling forms, and minds the blanks and comments at its edges.

use std::ops::Range;

use super::{Code, Edit, EditError, Operation, Result};
use crate::syntax::{Kind, Node, TextEdits};

/// A run is some consecutive children of one parent.
#[derive(Clone, Copy)]
pub struct Run<'t> {
    pub first: Node<'t>,
    pub last: Node<'t>,
}

impl<'t> Run<'t> {
    pub fn of(node: Node<'t>) -> Self {
        Self { first: node, last: node }
    }

    pub fn range(self) -> Range<usize> {
        self.first.start()..self.last.end()
    }

    /// Adds the edit to `edit`. `stands_apart` asks for a blank line between an inserted form and this run.
    pub fn splice(
        self,
        source: &str,
        operation: Operation,
        code: &Code<'_>,
        stands_apart: bool,
        edit: &mut Edit,
    ) -> Result<()> {
        let gap = || {
            if stands_apart {
                format!("\n{}", self.new_line(source))
            } else if starts_line(self.first) || code.text.contains(['\n', ';']) {
                self.new_line(source)
            } else {
                " ".into()
            }
        };
        let (mut before, mut after) = (String::new(), String::new());
        let at = |offset: usize| offset..offset;
        let mut range = match operation {
            Operation::Replace if code.text.is_empty() => {
                self.delete(source, &mut edit.edits);
                return Ok(());
            }
            _ if code.text.is_empty() => return Err(EditError::NothingToInsert),
            Operation::Replace if code.has_heading => {
                let above = comments_start(self.first)..self.first.start();
                let is_kept = self.is_under_header(source) && !code.text.starts_with(source[above.clone()].trim_end());
                let note = "The comment above is the file's header, so it was kept.";
                edit.notes.extend(is_kept.then(|| note.into()));
                (if is_kept { above.end } else { above.start })..self.last.end()
            }
            Operation::Replace => self.range(),
            Operation::InsertBefore => {
                after = gap();
                at(if self.is_under_header(source) { self.first.start() } else { comments_start(self.first) })
            }
            Operation::InsertAfter => {
                let remark = self.last.following().find(|node| !is_blank(node.kind()));
                let remark = remark.filter(|node| node.kind() == Kind::Comment);
                before = if remark.is_some() && !stands_apart { self.new_line(source) } else { gap() };
                at(remark.unwrap_or(self.last).end())
            }
        };
        let starts_in_token = !code.text.starts_with(['(', '[', '{', '"']);
        let touches = self.first.preceding().next().filter(|node| node.end() == range.start);
        if touches.is_some_and(|it| {
            (is_atom(it.kind()) && starts_in_token) || (it.text() == "~" && code.text.starts_with('@'))
        }) {
            before = " ".into();
        }
        let rest = &source[range.end..];
        if after.is_empty() {
            let is_line_over = rest.trim_start_matches([' ', '\t']).chars().next().is_none_or(|next| next == '\n');
            if code.last == Some(Kind::Comment) && !is_line_over {
                after = self.new_line(source);
                range.end += rest.len() - rest.trim_start_matches([' ', '\t']).len();
            } else if code.last.is_some_and(is_atom)
                && rest.starts_with(|next: char| !next.is_whitespace() && !",;)]}".contains(next))
            {
                after = " ".into();
            }
        }
        edit.edits.push(range, before + code.text + &after);
        Ok(())
    }

    /// Takes the blanks that would be left as a hole.
    fn delete(self, source: &str, edits: &mut TextEdits) {
        let is_space = |node: &Node<'_>| is_blank(node.kind()) || node.kind() == Kind::Newline;
        let (previous, next) =
            (self.first.preceding().find(|it| !is_space(it)), self.last.following().find(|it| !is_space(it)));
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
        edits.push(range, if needs_gap { " " } else { "" });
    }

    /// Says whether the comment lines directly above are about the whole file, as a licence is.
    fn is_under_header(self, source: &str) -> bool {
        const LEGAL_WORDS: [&str; 10] =
            ["copyright", "copying", "licence", "license", "spdx-", "©", "(c)", "all rights", "-*-", "do not edit"];
        let above = source[comments_start(self.first)..self.first.start()].to_lowercase();
        let is_legal = || LEGAL_WORDS.iter().any(|word| above.contains(word));
        let is_first = || self.first.preceding().all(|node| node.kind().is_trivia());
        !above.is_empty()
            && (matches!(self.first.without_meta().head(), Some("ns" | "in-ns" | "defproject"))
                || (is_legal() && is_first()))
    }

    /// Gives a line break that leads to the run's column.
    fn new_line(self, source: &str) -> String {
        const MAX_INDENT: usize = 200;
        let before = crate::base::text::tail(&source[..self.first.start()], MAX_INDENT);
        let line = before.rsplit('\n').next().unwrap_or_default();
        std::iter::once('\n').chain(line.chars().map(|it| if it == '\t' { it } else { ' ' })).collect()
    }
}

/// Says where the comment lines directly above a node start, or else the node does.
pub fn comments_start(node: Node<'_>) -> usize {
    let mut above = node.preceding().filter(|it| !is_blank(it.kind()));
    let mut top = node;
    while above.next().is_some_and(|end| end.kind() == Kind::Newline)
        && let Some(line) = above.next().filter(|line| line.text().starts_with(';') && starts_line(*line))
    {
        top = line;
    }
    top.start()
}

fn starts_line(node: Node<'_>) -> bool {
    node.preceding().find(|it| !is_blank(it.kind())).is_none_or(|it| it.kind() == Kind::Newline)
}

fn is_blank(kind: Kind) -> bool {
    matches!(kind, Kind::Space | Kind::Comma)
}

/// An atom is a token that would swallow the letters put next to it.
fn is_atom(kind: Kind) -> bool {
    matches!(kind, Kind::Symbol | Kind::Keyword | Kind::Number | Kind::Char)
}
