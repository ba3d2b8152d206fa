//! Applies the options that move forms to other lines: sorted references in `ns`, and one map entry a line.

use std::ops::Range;

use super::names::{ns_forms, starts_with};
use super::{Region, is_element, line_end};
use crate::syntax::{Kind, Node, TextEdits, Tree};

pub fn split_map_entries(tree: &Tree<'_>, region: &Region) -> String {
    let mut keys = Vec::new();
    for map in region.nodes(tree).filter(|node| node.kind() == Kind::Map && region.contains(*node)) {
        let (mut forms, mut shares_line) = (0, false);
        for child in map.children() {
            if child.kind().is_form() {
                keys.extend((forms % 2 == 0 && shares_line).then_some(child.start()));
                forms += 1;
            }
            shares_line = is_element(child.kind()) || shares_line && child.kind() != Kind::Newline;
        }
    }
    keys.sort_unstable();
    let line_end = line_end(tree.text());
    let mut edits = TextEdits::default();
    keys.into_iter().for_each(|key| edits.push(key..key, line_end));
    edits.apply(tree.text())
}

pub fn sort_ns_references(tree: &Tree<'_>, region: &Region) -> String {
    let is_reference = |list: &Node<'_>| {
        let kinds = [":require", ":require-macros", ":use", ":import"];
        list.kind() == Kind::List && region.contains(*list) && kinds.iter().any(|kind| starts_with(*list, kind))
    };
    let line_end = line_end(tree.text());
    let mut edits = TextEdits::default();
    for list in ns_forms(tree).flat_map(Node::forms).filter(is_reference) {
        edits.push(list.range(), sorted(list, line_end));
    }
    edits.apply(tree.text())
}

/// Gives the list with its entries in order. The blanks between them stay where they are.
fn sorted(list: Node<'_>, line_end: &str) -> String {
    let children: Vec<_> = list.children().collect();
    let slots = entries(&children);
    let mut order = slots.clone();
    order.sort_by_cached_key(|entry| sort_key(&children[entry.clone()]));

    let (mut out, mut copied) = (String::new(), 0);
    let mut last = children[0];
    for (slot, entry) in slots.into_iter().zip(order) {
        let (mut between, entry) = (&children[copied..slot.start], &children[entry]);
        if last.kind() == Kind::Comment {
            between = without_leading_line_ends(between, children[copied - 1]);
        }
        out.extend(between.iter().map(|node| node.text()));
        let before = between.last().unwrap_or(&last).kind();
        if !before.is_trivia() && !before.is_collection() && !entry[0].text().starts_with(['(', '[', ';']) {
            out.push(' ');
        }
        out.extend(entry.iter().map(|node| node.text()));
        (last, copied) = (entry[entry.len() - 1], slot.end);
        if last.kind() == Kind::Comment {
            out.push_str(line_end);
        }
    }
    // cljfmt drops all that follows the last entry. Its comments are the user's, so they stay.
    let mut tail = &children[copied..];
    if copied > 0 && tail.iter().all(|node| node.kind() != Kind::Comment) {
        tail = &tail[tail.len() - 1..];
    } else if last.kind() == Kind::Comment {
        tail = without_leading_line_ends(tail, children[copied - 1]);
    }
    out.extend(tail.iter().map(|node| node.text()));
    out
}

/// An entry that ends in a comment brings its own line end, which stands in for those that followed `replaced`.
fn without_leading_line_ends<'a, 't>(nodes: &'a [Node<'t>], replaced: Node<'_>) -> &'a [Node<'t>] {
    let count = nodes.iter().take_while(|node| node.kind() == Kind::Newline).count();
    &nodes[if replaced.kind() == Kind::Comment { count.min(1) } else { count }..]
}

/// Gives each element after the keyword, with the comment lines just above it and the comment beside it.
fn entries(children: &[Node<'_>]) -> Vec<Range<usize>> {
    let kind = |index: usize| children[index].kind();
    let is_space = |index: &usize| matches!(kind(*index), Kind::Space | Kind::Comma);
    let mut entries: Vec<Range<usize>> = Vec::new();
    for element in (0..children.len()).filter(|index| is_element(kind(*index))) {
        let floor = entries.last().map_or(0, |entry| entry.end);
        let mut start = element;
        while let Some(line_end) = (floor + 1..start).rfind(|index| !is_space(index))
            && (kind(line_end - 1), kind(line_end)) == (Kind::Comment, Kind::Newline)
        {
            start = line_end - 1;
        }
        let beside = (element + 1..children.len()).find(|index| !is_space(index));
        entries.push(start..beside.filter(|index| kind(*index) == Kind::Comment).unwrap_or(element) + 1);
    }
    let keyword = children.iter().position(|child| child.kind().is_form()).unwrap_or(0);
    entries.retain(|entry| entry.start > keyword);
    entries
}

fn sort_key(entry: &[Node<'_>]) -> String {
    let text = entry.iter().find(|node| is_element(node.kind())).map_or("", |element| {
        let meta = element.forms().next().filter(|_| element.text().starts_with('^'));
        &element.text()[meta.map_or(0, |meta| meta.end() - element.start())..]
    });
    text.replace(['(', ')', '[', ']', '{', '}'], "").trim().to_lowercase()
}
