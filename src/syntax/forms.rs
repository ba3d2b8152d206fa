//! Finds the forms of a file as people name them: `defn area`, `defmethod area :box`.

use super::{Kind, Lexer, Node, Tree};
use crate::base::text;

/// A definition is looked for this far below the top level, in `do`, `let`, `comment` and their like.
const MAX_NESTING: usize = 3;

#[derive(Clone, Copy)]
pub struct Form<'t> {
    /// The node includes any metadata in front of the form.
    pub node: Node<'t>,
    /// This is the feature of the reader conditional that it is in, such as `:clj`.
    pub platform: Option<&'t str>,
}

/// Gives the top-level forms, with each reader conditional giving way to the forms of its branches.
pub fn top_level<'t>(tree: &'t Tree<'_>) -> Vec<Form<'t>> {
    let mut forms = Vec::new();
    tree.root().forms().for_each(|node| unfold(Form { node, platform: None }, &mut forms));
    forms
}

fn unfold<'t>(form: Form<'t>, into: &mut Vec<Form<'t>>) {
    let kind = form.node.kind();
    if !matches!(kind, Kind::Conditional | Kind::SplicingConditional) {
        return into.push(form);
    }
    let mut parts = form.node.forms().flat_map(Node::forms);
    while let (Some(feature), Some(branch)) = (parts.next(), parts.next()) {
        let mut add = |node| unfold(Form { node, platform: Some(feature.text()) }, into);
        if kind == Kind::SplicingConditional { branch.forms().for_each(add) } else { add(branch) }
    }
}

impl<'t> Form<'t> {
    pub fn head(self) -> Option<&'t str> {
        self.node.without_meta().head()
    }

    /// Gives the head without its namespace.
    pub fn operator(self) -> &'t str {
        unqualified(self.head().unwrap_or_default())
    }

    /// Gives the element at `index` of a list, without its metadata.
    pub fn part(self, index: usize) -> Option<Node<'t>> {
        self.head()?;
        self.node.without_meta().forms().nth(index).map(Node::without_meta)
    }

    pub fn name(self) -> Option<&'t str> {
        self.part(1).filter(|name| matches!(name.kind(), Kind::Symbol | Kind::Keyword)).map(Node::text)
    }

    pub fn dispatch(self) -> Option<Node<'t>> {
        if self.operator() == "defmethod" { self.part(2) } else { None }
    }

    /// Gives the name, and for a method its dispatch value.
    pub fn identifier(self) -> Option<String> {
        let name = self.name()?;
        Some(self.dispatch().map_or(name.into(), |value| format!("{name} {}", on_one_line(value.text()))))
    }

    pub fn is_definition(self) -> bool {
        self.operator().starts_with("def") && self.name().is_some()
    }

    /// Gives the lists that this form wraps. A definition's body is its own, and wraps none.
    pub fn wrapped(self) -> Vec<Self> {
        self.wrapped_within(MAX_NESTING)
    }

    fn wrapped_within(self, depth: usize) -> Vec<Self> {
        if depth == 0 || self.is_definition() || matches!(self.head(), None | Some("quote" | "ns")) {
            return Vec::new();
        }
        let mut inner = Vec::new();
        self.node.without_meta().forms().for_each(|node| unfold(Form { node, ..self }, &mut inner));
        let lists = inner.into_iter().filter(|form| form.head().is_some());
        lists.flat_map(|form| std::iter::once(form).chain(form.wrapped_within(depth - 1))).collect()
    }
}

/// Gives a symbol's namespace part, if it has one, and its name.
pub fn split_symbol(symbol: &str) -> (Option<&str>, &str) {
    match symbol.split_once('/') {
        Some((namespace, name)) if !namespace.is_empty() => (Some(namespace), name),
        _ => (None, symbol),
    }
}

pub fn unqualified(symbol: &str) -> &str {
    split_symbol(symbol).1
}

/// Gives code without its comments and line breaks, and cut if it is long.
pub fn on_one_line(code: &str) -> String {
    const MAX_BYTES: usize = 200;
    let mut line = String::new();
    for token in Lexer::new(code) {
        match token.kind {
            _ if line.len() > MAX_BYTES => break,
            Kind::Space | Kind::Newline | Kind::Comment if line.ends_with(' ') => {}
            Kind::Space | Kind::Newline | Kind::Comment => line.push(' '),
            Kind::Str | Kind::Regex => line.push_str(&code[token.range()].replace('\n', " ")),
            _ => line.push_str(&code[token.range()]),
        }
    }
    if line.len() > MAX_BYTES { text::shorten(&line, MAX_BYTES) } else { line }
}
