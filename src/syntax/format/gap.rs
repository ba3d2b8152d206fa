//! A gap is the blanks and closers between one token and the next form or comment. Its rules rewrite them.
//!
//! A gap runs across closers because cljfmt's rules do: blank lines before a `)` come out after it.

use super::push_spaces;
use crate::syntax::Kind;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Space,
    Commas,
    LineEnds,
    /// This is the line end of a comment, which no rule may remove.
    CommentEnd,
    Closer,
}

#[derive(Clone, Copy)]
struct Piece<'t> {
    part: Part,
    text: &'t str,
    /// This counts its line ends. For a space with no text, it is the width.
    count: usize,
    /// This many unfinished forms are around it.
    depth: usize,
}

impl Piece<'_> {
    fn is_blank(&self) -> bool {
        matches!(self.part, Part::Space | Part::Commas | Part::LineEnds)
    }

    fn breaks_line(&self) -> bool {
        matches!(self.part, Part::LineEnds | Part::CommentEnd)
    }

    fn line_ends(&self, count: usize) -> Self {
        let pair = if self.text.starts_with("\r\n") { "\r\n\r\n" } else { "\n\n" };
        Self { text: &pair[..pair.len() / 2 * count], count, ..*self }
    }
}

#[derive(Default)]
pub struct Gap<'t> {
    pieces: Vec<Piece<'t>>,
    /// This is kept for its capacity.
    spare: Vec<Piece<'t>>,
    line_ends: usize,
}

impl<'t> Gap<'t> {
    /// Adds the token at `start..end` of `source`.
    #[inline]
    pub fn push(&mut self, part: Part, source: &'t str, start: usize, end: usize, depth: usize) {
        self.line_ends += usize::from(matches!(part, Part::LineEnds | Part::CommentEnd));
        match self.pieces.last_mut() {
            Some(last) if last.part == part && matches!(part, Part::LineEnds | Part::Commas) => {
                last.text = &source[start - last.text.len()..end];
                last.count += 1;
            }
            _ => self.pieces.push(Piece { part, text: &source[start..end], count: 1, depth }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn is_one_space(&self) -> bool {
        matches!(self.pieces[..], [Piece { text: " ", .. }])
    }

    pub fn has_line_end(&self) -> bool {
        self.line_ends > 0
    }

    pub fn ends_with_closer(&self) -> bool {
        self.pieces.last().is_some_and(|last| last.part == Part::Closer)
    }

    /// Says whether a comma follows the last line end.
    pub fn ends_with_comma(&self) -> bool {
        self.pieces.iter().rfind(|piece| piece.part != Part::Space).is_some_and(|last| last.part == Part::Commas)
    }

    /// Leaves one blank line, just before the next form, where there were more.
    pub fn limit_blank_lines(&mut self, depth: usize) {
        if self.line_ends < 3 {
            return;
        }
        let mut excess = None;
        self.each_run_of_lines(|piece, lines| excess = excess.or((lines > 2).then_some(*piece)));
        if let Some(piece) = excess {
            let count = if self.pieces[0].part == Part::CommentEnd { 1 } else { 2 };
            self.pieces.retain(|piece| !piece.is_blank());
            self.pieces.push(Piece { depth, ..piece.line_ends(count) });
        }
    }

    /// Removes blank lines, except at the depths that `allows` them.
    pub fn remove_blank_lines(&mut self, allows: impl Fn(usize) -> bool) {
        self.each_run_of_lines(|piece, lines| {
            if lines > 1 && !allows(piece.depth) {
                *piece = piece.line_ends(1);
            }
        });
    }

    /// Visits each piece of line ends with the number of them from there on, and of a comment's just before.
    fn each_run_of_lines(&mut self, mut visit: impl FnMut(&mut Piece<'t>, usize)) {
        let comment_depth = self.pieces.first().filter(|first| first.part == Part::CommentEnd).map(|first| first.depth);
        let (mut ahead, mut before_closer) = (0, false);
        for piece in self.pieces.iter_mut().rev() {
            if piece.part == Part::LineEnds {
                ahead = piece.count + if before_closer { 0 } else { ahead };
                visit(piece, ahead + usize::from(comment_depth == Some(piece.depth)));
            }
            before_closer = piece.part == Part::Closer;
        }
    }

    pub fn trim_before_closers(&mut self) {
        if let Some(last) = self.pieces.iter().rfind(|piece| piece.part == Part::Closer) {
            let depth = last.depth;
            self.pieces.retain(|piece| !piece.is_blank() || piece.depth < depth);
        }
    }

    /// This is for a gap that follows an opener or a prefix.
    pub fn trim_after_opener(&mut self, keep_last: bool) {
        if self.pieces.iter().all(Piece::is_blank) {
            self.pieces.drain(..self.pieces.len().saturating_sub(usize::from(keep_last)));
        }
    }

    pub fn push_space(&mut self, depth: usize) {
        self.pieces.push(Piece { part: Part::Space, text: " ", count: 1, depth });
    }

    /// Makes each run of spaces one space, unless it indents a line or leads to a comment.
    pub fn collapse_spaces(&mut self, next: Option<Kind>) {
        let end = self.pieces.len().saturating_sub(usize::from(next == Some(Kind::Comment)));
        let mut starts_line = false;
        for piece in &mut self.pieces[..end] {
            if piece.part == Part::Space && !starts_line {
                piece.text = " ";
            }
            starts_line = piece.breaks_line();
        }
    }

    /// Indents each line by the width for its depth. With `keep_last`, the line that leads to the next token stays.
    pub fn reindent(&mut self, keep_last: bool, mut width_at: impl FnMut(usize) -> usize) {
        let last = self.pieces.iter().rposition(|piece| !matches!(piece.part, Part::Space | Part::Closer));
        let kept = last.filter(|_| keep_last);
        std::mem::swap(&mut self.pieces, &mut self.spare);
        let mut indented = false;
        for (index, piece) in self.spare.drain(..).enumerate() {
            if !(indented && piece.part == Part::Space) {
                self.pieces.push(piece);
            }
            indented = piece.breaks_line() && Some(index) != kept;
            if indented && let count @ 1.. = width_at(piece.depth) {
                self.pieces.push(Piece { part: Part::Space, text: "", count, depth: piece.depth });
            }
        }
    }

    pub fn trim_line_ends(&mut self, ends_text: bool) {
        self.pieces.dedup_by(|piece, before| {
            let trails = before.part == Part::Space && piece.part == Part::LineEnds;
            if trails {
                *before = *piece;
            }
            trails
        });
        self.pieces.pop_if(|last| ends_text && last.part == Part::Space);
    }

    /// Moves the gap to `out`, and stops indenting once that is longer than `limit`.
    #[inline]
    pub fn write(&mut self, out: &mut String, limit: usize) {
        for piece in &self.pieces {
            match piece.text.as_bytes() {
                [] if out.len() <= limit => push_spaces(out, piece.count),
                &[byte] => out.push(char::from(byte)),
                _ => out.push_str(piece.text),
            }
        }
        self.pieces.clear();
        self.line_ends = 0;
    }
}
