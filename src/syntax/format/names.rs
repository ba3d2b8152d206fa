//! Says which symbol heads a form, and which namespace that symbol belongs to.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::{Options, elements};
use crate::syntax::forms::split_symbol;
use crate::syntax::{Kind, Node, Tree};

/// Gives the symbol that a form starts with; for `#?(…)` in that place, the symbol of its first branch.
pub fn head_symbol(form: Node<'_>) -> Option<&str> {
    let mut head = elements(form).next()?;
    if matches!(head.kind(), Kind::Conditional | Kind::SplicingConditional) {
        head = elements(elements(head).next()?).skip_while(|node| node.kind() != Kind::Keyword).nth(1)?;
    }
    symbol(under_meta(head))
}

/// cljfmt looks under one `^meta` and no further.
pub fn under_meta(node: Node<'_>) -> Node<'_> {
    if node.kind() == Kind::Meta { elements(node).nth(1).unwrap_or(node) } else { node }
}

fn symbol(node: Node<'_>) -> Option<&str> {
    (node.kind() == Kind::Symbol && !matches!(node.text(), "nil" | "true" | "false")).then(|| node.text())
}

pub fn ns_forms<'t>(tree: &'t Tree<'t>) -> impl Iterator<Item = Node<'t>> {
    tree.root().forms().filter(|form| form.kind() == Kind::List && starts_with(*form, "ns"))
}

pub fn starts_with(form: Node<'_>, token: &str) -> bool {
    form.forms().next().is_some_and(|first| first.text() == token)
}

/// Resolves symbols. The text's declarations are read only if a rule names a namespace.
pub struct Names<'t> {
    tree: &'t Tree<'t>,
    options: &'t Options,
    declared: OnceCell<Declared>,
}

impl<'t> Names<'t> {
    pub fn new(tree: &'t Tree<'t>, options: &'t Options) -> Self {
        Self { tree, options, declared: OnceCell::new() }
    }

    pub fn namespace_of<'a>(&'a self, symbol: &'a str) -> Option<&'a str> {
        let declared = self.declared.get_or_init(|| Declared::read(self.tree));
        match split_symbol(symbol) {
            (Some(alias), _) => {
                Some(self.options.aliases.get(alias).or(declared.aliases.get(alias)).map_or(alias, String::as_str))
            }
            (None, name) => {
                let referred = self.options.refers.get(name).or(declared.refers.get(name));
                referred.or(declared.own.as_ref()).map(String::as_str)
            }
        }
    }
}

#[derive(Default)]
struct Declared {
    own: Option<String>,
    aliases: FxHashMap<String, String>,
    refers: FxHashMap<String, String>,
}

impl Declared {
    /// Like cljfmt, this takes every `:as` and `:refer` from the first `:require` on, so a later `(require …)` counts.
    fn read(tree: &Tree<'_>) -> Self {
        let own = ns_forms(tree).next().and_then(|ns| symbol(ns.forms().nth(1)?.without_meta()));
        let mut declared = Self { own: own.map(String::from), ..Self::default() };
        let require = ns_forms(tree).flat_map(Node::descendants).find(|node| starts_with(*node, ":require"));
        let from = require.map_or(usize::MAX, Node::start);
        for keyword in tree.root().descendants().filter(|node| node.kind() == Kind::Keyword && node.start() > from) {
            if matches!(keyword.text(), ":as" | ":refer") {
                declared.add(keyword);
            }
        }
        declared
    }

    fn add(&mut self, keyword: Node<'_>) -> Option<()> {
        let value = keyword.following().find(|node| node.kind().is_form())?.without_meta();
        let library = library_of(keyword.parent()?)?;
        if keyword.text() == ":as" {
            self.aliases.insert(symbol(value)?.into(), library);
        } else {
            let names = value.forms().filter_map(|name| symbol(name.without_meta()));
            self.refers.extend(names.map(|name| (name.into(), library.clone())));
        }
        Some(())
    }
}

/// Gives `a.b` for `[a.b :as c]`, and for the vector in the prefix list `(a [b :as c])`.
fn library_of(spec: Node<'_>) -> Option<String> {
    let name = spec.forms().find_map(|form| symbol(form.without_meta()))?;
    let outer = spec.parent().filter(|outer| matches!(outer.kind(), Kind::List | Kind::Vector));
    let prefix = outer.and_then(|outer| symbol(outer.forms().next()?.without_meta()));
    Some(prefix.map_or_else(|| name.into(), |prefix| format!("{prefix}.{name}")))
}
