//! This one walk does all default formatting: it copies each token, and rewrites the gap before it.

use std::ops::Range;

use super::gap::{Gap, Part};
use super::indent::Nesting;
use super::names::Names;
use super::options::Spacing;
use super::{FormatError, MAX_GROWTH, Options, Region, elements, indentation, is_compound_prefix, is_element};
use crate::syntax::{Kind, Node, Tree};

pub fn lay_out(tree: &Tree<'_>, region: &Region, options: &Options, spacing: Spacing) -> Result<String, FormatError> {
    let text = tree.text();
    let names = Names::new(tree, options);
    let mut layout = Layout {
        text,
        options,
        spacing,
        names: &names,
        out: String::with_capacity(text.len() + text.len() / 4),
        gap: Gap::default(),
        nesting: Nesting::new(tree.root(), options, &names),
        previous: Previous::Element,
        spans: &region.spans,
        // A text with no form has no first form to start from.
        editing: region.is_whole_text && elements(tree.root()).next().is_none(),
        is_whole_text: region.is_whole_text,
        code_ahead: None,
    };
    layout.out.push_str(&text[..region.extent.start]);
    region.nodes(tree).for_each(|node| layout.visit(node));
    layout.end_gap(None);
    layout.out.push_str(&text[region.extent.end..]);
    if layout.out.len() > text.len() + MAX_GROWTH { Err(FormatError::TooWide) } else { Ok(layout.out) }
}

/// This says which token is before the gap.
#[derive(Clone, Copy, PartialEq)]
enum Previous {
    /// This is an opening delimiter, or a prefix such as `'`.
    Opener,
    Element,
    Comment,
}

struct Layout<'t> {
    text: &'t str,
    options: &'t Options,
    spacing: Spacing,
    names: &'t Names<'t>,
    out: String,
    gap: Gap<'t>,
    nesting: Nesting<'t>,
    previous: Previous,
    /// These are the spans that have not ended yet.
    spans: &'t [Range<usize>],
    /// This says whether the gap is inside the first of `spans`.
    editing: bool,
    is_whole_text: bool,
    /// This form or closer ended the latest run of comments.
    code_ahead: Option<Node<'t>>,
}

impl<'t> Layout<'t> {
    #[inline]
    fn visit(&mut self, node: Node<'t>) {
        if self.editing && node.start() >= self.spans[0].end {
            self.end_gap(None);
            self.editing = false;
            self.spans = &self.spans[1..];
        }
        match node.kind() {
            Kind::Space => self.widen_gap(Part::Space, node),
            Kind::Comma => self.widen_gap(Part::Commas, node),
            Kind::Newline if self.previous == Previous::Comment && self.gap.is_empty() => {
                self.widen_gap(Part::CommentEnd, node);
            }
            Kind::Newline => self.widen_gap(Part::LineEnds, node),
            Kind::Close => {
                self.widen_gap(Part::Closer, node);
                self.nesting.leave_forms_ending_at(node.end());
            }
            Kind::Open | Kind::Marker => {
                let is_compound = is_compound_prefix(self.nesting.parent().kind());
                self.nesting.open_at(self.out.len() + if is_compound { 1 } else { node.text().len() });
                self.out.push_str(node.text());
                self.previous = if is_compound { Previous::Element } else { Previous::Opener };
            }
            kind => {
                self.end_gap(Some(node));
                self.editing = self.spans.first().is_some_and(|span| span.start <= node.start());
                if kind == Kind::Comment {
                    self.out.push_str(node.text());
                    self.previous = Previous::Comment;
                    return;
                }
                self.nesting.begin_element(node, self.out.len());
                if node.is_leaf() {
                    self.out.push_str(node.text());
                    self.nesting.leave_forms_ending_at(node.end());
                    self.previous = Previous::Element;
                }
            }
        }
    }

    #[inline]
    fn widen_gap(&mut self, part: Part, token: Node<'t>) {
        self.gap.push(part, self.text, token.start(), token.end(), self.nesting.depth);
    }

    /// Writes the gap before `next`, or before the end of a span.
    #[inline]
    fn end_gap(&mut self, next: Option<Node<'t>>) {
        let is_plain = match self.previous {
            Previous::Opener => self.gap.is_empty(),
            _ => self.gap.is_one_space() && next.is_some(),
        };
        if self.editing && !is_plain {
            self.rewrite_gap(next);
        }
        self.gap.write(&mut self.out, self.text.len() + MAX_GROWTH);
    }

    /// Applies the rules in cljfmt's order.
    fn rewrite_gap(&mut self, next: Option<Node<'t>>) {
        let (spacing, next_kind) = (self.spacing, next.map(Node::kind));
        let (parent, depth) = (self.nesting.parent(), self.nesting.depth);
        if spacing.limit_blank_lines && next.is_some() {
            self.gap.limit_blank_lines(depth);
        }
        if spacing.trim_inside_delimiters {
            self.gap.trim_before_closers();
            if self.previous == Previous::Opener {
                self.gap.trim_after_opener(next.is_some_and(|next| must_stand_apart(parent, next)));
            }
        }
        let follows_element = self.gap.ends_with_closer() || self.gap.is_empty() && self.previous == Previous::Element;
        let takes_spaces = parent.kind() != Kind::Tagged && !is_compound_prefix(parent.kind());
        if spacing.separate_elements && follows_element && takes_spaces && next_kind.is_some_and(is_element) {
            self.gap.push_space(depth);
        }
        if spacing.collapse_spaces {
            self.gap.collapse_spaces(next_kind);
        }
        if spacing.indent && self.gap.has_line_end() {
            let keep_last = next.is_some_and(|next| next.kind() == Kind::Comment && !self.indents_comment(next));
            let comma_first = next.is_some_and(|next| self.is_comma_first(next));
            self.gap.reindent(keep_last, |at| self.nesting.indent(at, &self.out, !(comma_first && at == depth)));
        }
        if spacing.trim_line_ends {
            self.gap.trim_line_ends(next.is_none());
        }
        if spacing.remove_blank_lines {
            self.gap.remove_blank_lines(|at| {
                let form = self.nesting.form_at(at);
                matches!(form.kind(), Kind::Root | Kind::Map) || self.options.blank_line_forms.selects(form, self.names)
            });
        }
    }

    fn indents_comment(&mut self, comment: Node<'t>) -> bool {
        let is_line_comment = comment.text().starts_with(";;") && !comment.text().starts_with(";;;");
        self.options.indent_line_comments && is_line_comment || !self.is_whole_text && self.heads_code(comment)
    }

    /// Says whether the comment is in line with the code under it. New text arrives indented for another column.
    fn heads_code(&mut self, comment: Node<'t>) -> bool {
        let own = indentation(self.text, comment.start());
        let code = self.element_after(comment).filter(|code| code.end() <= self.spans[0].end);
        own.is_some() && code.is_some_and(|code| indentation(self.text, code.start()) == own)
    }

    /// Says whether the next element has a comma before it on its line.
    fn is_comma_first(&mut self, next: Node<'t>) -> bool {
        if next.kind() != Kind::Comment {
            return self.gap.ends_with_comma();
        }
        self.element_after(next).is_some_and(|code| indentation(self.text, code.start()).is_none())
    }

    fn element_after(&mut self, comment: Node<'t>) -> Option<Node<'t>> {
        if self.code_ahead.is_none_or(|code| code.start() < comment.start()) {
            self.code_ahead =
                comment.following().find(|node| !node.kind().is_trivia() || node.next_sibling().is_none());
        }
        self.code_ahead.filter(|code| is_element(code.kind()))
    }
}

/// Says whether a blank stays between the opener of `parent` and `next`. Joined, `~ @x` and `# _x` are other forms.
fn must_stand_apart(parent: Node<'_>, next: Node<'_>) -> bool {
    match parent.kind() {
        _ if next.kind() == Kind::Comment => true,
        Kind::Unquote => next.kind() == Kind::Deref,
        Kind::Tagged => !next.text().starts_with(char::is_alphabetic),
        _ => false,
    }
}
