//! The two languages that read a file, and a tree as each of them sees it.

use std::path::Path;

use smallvec::SmallVec;

use crate::syntax::{Kind, Node};

pub type Forms<'t> = SmallVec<[Node<'t>; 6]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Platform {
    /// This stands for Babashka too.
    #[default]
    Clj,
    Cljs,
}

impl Platform {
    pub fn of_file(path: &Path) -> &'static [Self] {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("cljs") => &[Self::Cljs],
            Some("cljc") => &[Self::Clj, Self::Cljs],
            _ => &[Self::Clj],
        }
    }

    pub fn core(self) -> &'static str {
        match self {
            Self::Clj => "clojure.core",
            Self::Cljs => "cljs.core",
        }
    }

    pub fn feature(self) -> &'static str {
        match self {
            Self::Clj => ":clj",
            Self::Cljs => ":cljs",
        }
    }

    /// The branch of a reader conditional that this platform takes.
    pub fn branch(self, conditional: Node<'_>) -> Option<Node<'_>> {
        let mut parts = conditional.forms().next()?.forms();
        std::iter::from_fn(|| parts.next().zip(parts.next()))
            .find(|(feature, _)| feature.text() == self.feature() || feature.text() == ":default")
            .map(|(_, branch)| branch)
    }

    /// The branches of a reader conditional that only another dialect takes, such as Babashka or ClojureDart.
    pub fn foreign_branches(conditional: Node<'_>) -> impl Iterator<Item = Node<'_>> {
        let taken = [Self::Clj, Self::Cljs].map(|platform| platform.branch(conditional));
        let branches = conditional.forms().flat_map(Node::forms).skip(1).step_by(2);
        branches.filter(move |branch| !taken.contains(&Some(*branch)))
    }

    /// A node's forms, with each reader conditional replaced by its branch.
    pub fn forms(self, node: Node<'_>) -> Forms<'_> {
        let mut forms = Forms::new();
        node.forms().for_each(|form| self.add(form, &mut forms));
        forms
    }

    fn add<'t>(self, form: Node<'t>, forms: &mut Forms<'t>) {
        match form.kind() {
            Kind::Conditional => self.branch(form).into_iter().for_each(|branch| self.add(branch, forms)),
            Kind::SplicingConditional => {
                self.branch(form).into_iter().flat_map(Node::forms).for_each(|inner| self.add(inner, forms));
            }
            _ => forms.push(form),
        }
    }

    /// Whether this platform's reader returns the node, or a form that holds it.
    pub fn reads(self, node: Node<'_>) -> bool {
        node.ancestors().all(|outer| match outer.kind() {
            Kind::Conditional | Kind::SplicingConditional => {
                self.branch(outer).is_some_and(|branch| branch.range().contains(&node.start()))
            }
            kind => kind != Kind::Discard,
        })
    }

    /// The form that stands under any metadata.
    pub fn bare(self, mut node: Node<'_>) -> Node<'_> {
        while node.kind() == Kind::Meta
            && let Some(&inner) = self.forms(node).last()
        {
            node = inner;
        }
        node
    }

    pub fn symbol(self, node: Node<'_>) -> Option<&str> {
        let node = self.bare(node);
        (node.kind() == Kind::Symbol).then(|| node.text())
    }

    /// The value that `^…` gives `key` on a form. For `^:key`, it is that keyword.
    pub fn meta<'t>(self, mut node: Node<'t>, key: &str) -> Option<Node<'t>> {
        while let (Kind::Meta, &[meta, inner]) = (node.kind(), &self.forms(node)[..]) {
            if let Some(value) = if meta.text() == key { Some(meta) } else { self.entry(meta, key) } {
                return Some(value);
            }
            node = inner;
        }
        None
    }

    pub fn entry<'t>(self, map: Node<'t>, key: &str) -> Option<Node<'t>> {
        let forms = (map.kind() == Kind::Map).then(|| self.forms(map))?;
        forms.as_chunks().0.iter().find(|[name, _]| name.text() == key).map(|[_, value]| *value)
    }

    /// The form inside `'…` or `(quote …)`.
    pub fn quoted(self, node: Node<'_>) -> Option<Node<'_>> {
        let is_quote = node.kind() == Kind::Quote || node.head() == Some("quote");
        is_quote.then(|| self.forms(node).last().map(|inner| self.bare(*inner)))?
    }
}
