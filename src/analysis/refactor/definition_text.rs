//! The text of a definition that moves: how far it reaches, its marks of privacy, and its `declare`.

use std::collections::BTreeSet;
use std::ops::Range;

use super::file::{Edits, with_gap};
use crate::syntax::{Kind, Node};

/// A top-level form with the comment lines right above it, and a comment at its end.
pub fn with_comments(form: Node<'_>) -> Range<usize> {
    let (mut start, mut line_ends, mut candidate) = (form.start(), 0, None);
    for node in form.preceding().filter(|node| node.parent() == form.parent()) {
        match node.kind() {
            Kind::Space => {}
            Kind::Newline if line_ends == 1 => break,
            // A comment belongs to this form only if nothing stands before it on its line.
            Kind::Newline => (start, line_ends) = (candidate.take().unwrap_or(start), 1),
            Kind::Comment => (candidate, line_ends) = (Some(node.start()), 0),
            _ => break,
        }
    }
    let rest = std::iter::successors(form.next_sibling(), |node| node.next_sibling());
    let comment = rest
        .take_while(|node| matches!(node.kind(), Kind::Space | Kind::Comment))
        .find(|node| node.kind() == Kind::Comment);
    start..comment.unwrap_or(form).end()
}

/// A range with the blank space before it, so that its neighbours keep the gap that followed it.
pub fn with_blank_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    let is_last_on_line = text[range.end..].lines().next().is_none_or(|rest| rest.trim().is_empty());
    if is_last_on_line { text[..range.start].trim_end().len()..range.end } else { range.clone() }
}

/// Takes away each mark that makes a definition private, and says whether there was one.
pub fn make_public(form: Node<'_>, name_end: usize, edits: &mut Edits) -> bool {
    if let Some(head) = form.forms().next().filter(|head| head.text().ends_with('-')) {
        edits.put(head.end() - 1..head.end(), "");
    }
    let is_on_name = |node: &Node<'_>| node.kind() == Kind::Meta && node.end() == name_end;
    let attributes = form.forms().skip(2).take(2).find(|it| it.kind() == Kind::Map && form.forms().last() != Some(*it));
    let metadata = form.descendants().filter(is_on_name).filter_map(|meta| meta.forms().next());
    for mark in metadata.chain(attributes) {
        let entry = mark.forms().zip(mark.forms().skip(1)).step_by(2).find(|(key, _)| key.text() == ":private");
        let whole = mark.parent().filter(is_on_name).and_then(|meta| Some(meta.start()..meta.forms().last()?.start()));
        match entry {
            Some((key, value)) if mark.forms().count() > 2 => edits.put(with_gap(key, value), ""),
            None if mark.text() != ":private" => {}
            _ => edits.put(whole.unwrap_or_else(|| with_gap(mark, mark)), ""),
        }
    }
    edits.touches(form.range())
}

pub fn undeclare(text: &str, name: Node<'_>, moved: &BTreeSet<&str>, edits: &mut Edits) {
    let Some(form) = name.ancestors().find(|outer| outer.head() == Some("declare")) else { return };
    if form.forms().skip(1).all(|other| moved.contains(other.without_meta().text())) {
        let is_top_level = form.parent().is_some_and(|outer| outer.kind() == Kind::Root);
        edits.put(if is_top_level { with_blank_lines(text, &form.range()) } else { with_gap(form, form) }, "");
    } else if let Some(whole) = form.forms().find(|other| other.range().contains(&name.start())) {
        edits.put(whole.preceding().find(|it| it.kind().is_form()).map_or(whole.start(), Node::end)..whole.end(), "");
    }
}
