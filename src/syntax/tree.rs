//! The tree is lossless. Its nodes lie in document order in one array, and its leaves are the tokens.

use std::fmt;
use std::ops::Range;

use super::{Kind, SyntaxError};

#[derive(Clone, Copy)]
pub(super) struct NodeData {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    pub parent: u32,
    /// This is the index just past this node's last descendant.
    pub after: u32,
}

pub struct Tree<'s> {
    pub(super) text: &'s str,
    pub(super) nodes: Vec<NodeData>,
    pub(super) errors: Vec<SyntaxError>,
}

impl<'s> Tree<'s> {
    pub fn text(&self) -> &'s str {
        self.text
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }

    /// The errors are in the order that the reader met them.
    pub fn errors(&self) -> &[SyntaxError] {
        &self.errors
    }

    /// Gives the first error, placed and in words.
    pub fn first_error(&self) -> Option<String> {
        self.errors.first().map(|error| error.describe(self.text))
    }
}

impl fmt::Display for Tree<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut leaves = self.root().descendants().filter(|node| node.is_leaf());
        leaves.try_for_each(|leaf| out.write_str(leaf.text()))
    }
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree<'t>,
    index: u32,
}

impl<'t> Node<'t> {
    fn data(self) -> &'t NodeData {
        &self.tree.nodes[self.index as usize]
    }

    fn at(self, index: u32) -> Self {
        Self { tree: self.tree, index }
    }

    pub fn kind(self) -> Kind {
        self.data().kind
    }

    pub fn start(self) -> usize {
        self.data().start as usize
    }

    pub fn end(self) -> usize {
        self.data().end as usize
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn text(self) -> &'t str {
        &self.tree.text[self.range()]
    }

    pub fn is_leaf(self) -> bool {
        self.data().after == self.index + 1
    }

    pub fn parent(self) -> Option<Self> {
        (self.index != 0).then(|| self.at(self.data().parent))
    }

    /// Gives the parent, its parent, and so on up to the root.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// Gives the next child of the same parent, of any kind.
    pub fn next_sibling(self) -> Option<Self> {
        let next = self.data().after;
        (next < self.parent()?.data().after).then(|| self.at(next))
    }

    /// Gives the later children of the same parent.
    pub fn following(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.next_sibling(), |node| node.next_sibling())
    }

    /// Gives every node that starts before this one, the nearest first.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        (1..self.index).rev().map(move |index| self.at(index))
    }

    /// Gives every child: forms, trivia, delimiters and markers.
    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        let end = self.data().after;
        let within = move |index: u32| (index < end).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.data().after))
    }

    /// Gives the children that the reader would return.
    pub fn forms(self) -> impl Iterator<Item = Self> + Clone {
        self.children().filter(|child| child.kind().is_form())
    }

    /// Gives every node below this one, in document order.
    pub fn descendants(self) -> impl Iterator<Item = Self> + Clone {
        (self.index + 1..self.data().after).map(move |index| self.at(index))
    }

    /// Gives the form that stands under any `^metadata`.
    pub fn without_meta(self) -> Self {
        let mut node = self;
        while node.kind() == Kind::Meta
            && let Some(inner) = node.forms().nth(1)
        {
            node = inner;
        }
        node
    }

    /// Gives the symbol that a list starts with.
    pub fn head(self) -> Option<&'t str> {
        if !matches!(self.kind(), Kind::List | Kind::Fn) {
            return None;
        }
        let first = self.forms().next()?.without_meta();
        (first.kind() == Kind::Symbol).then(|| first.text())
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.tree, other.tree) && self.index == other.index
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}@{:?}", self.kind(), self.range())
    }
}
