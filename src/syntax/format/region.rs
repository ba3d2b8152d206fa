//! Finds the parts of a text that formatting may change.

use std::ops::Range;

use super::{elements, is_element};
use crate::syntax::{Kind, Node, Tree};

pub struct Region {
    /// The spans are in order. Each runs from the start of a form or comment to the end of one with the same parent.
    pub spans: Vec<Range<usize>>,
    /// This covers the top-level forms that hold the spans.
    pub extent: Range<usize>,
    pub is_whole_text: bool,
}

impl Region {
    /// With no range, the region is the whole text.
    pub fn new(tree: &Tree<'_>, range: Option<Range<usize>>) -> Self {
        let (text, root) = (tree.text(), tree.root());
        let Some(range) = range else {
            // cljfmt leaves whatever precedes the first form as it is.
            let after_mark = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
            let extent = elements(root).next().map_or(after_mark, Node::start)..text.len();
            return Self { spans: vec![extent.clone()], extent, is_whole_text: true };
        };
        let mut spans = Vec::new();
        collect_spans(root, &range, &mut spans);
        let extent = root.children().filter(|top| overlaps(*top, &range)).map(Node::range).reduce(join);
        Self { spans, extent: extent.unwrap_or_default(), is_whole_text: false }
    }

    /// Gives every node of the extent, in document order.
    pub fn nodes<'t>(&self, tree: &'t Tree<'t>) -> impl Iterator<Item = Node<'t>> + use<'t> {
        let Range { start, end } = self.extent;
        let nodes = tree.root().descendants();
        nodes.skip_while(move |node| node.start() < start).take_while(move |node| node.start() < end)
    }

    pub fn contains(&self, node: Node<'_>) -> bool {
        let span = self.spans.get(self.spans.partition_point(|span| span.end < node.end()));
        span.is_some_and(|span| span.start <= node.start())
    }
}

fn collect_spans(parent: Node<'_>, range: &Range<usize>, spans: &mut Vec<Range<usize>>) {
    let mut span = None;
    for child in parent.children().filter(|child| overlaps(*child, range)) {
        if child.start() < range.start || range.end < child.end() {
            spans.extend(span.take());
            collect_spans(child, range, spans);
        } else if is_element(child.kind()) || child.kind() == Kind::Comment {
            span = Some(join(span.unwrap_or(child.range()), child.range()));
        }
    }
    spans.extend(span);
}

fn overlaps(node: Node<'_>, range: &Range<usize>) -> bool {
    node.start() < range.end && range.start < node.end()
}

fn join(first: Range<usize>, last: Range<usize>) -> Range<usize> {
    first.start..last.end
}
