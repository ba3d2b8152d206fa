//! Sums each form up in one line, for the collapsed view of a file.

use super::forms::{Form, on_one_line};
use super::{Kind, Node};

/// A form with no name is shown whole up to this size.
const MAX_WHOLE_BYTES: usize = 80;
const MAX_WRAPPED_SHOWN: usize = 20;

/// A summary looks like `(defn area ([shape] ...) ([shape scale] ...))`.
pub fn summary(form: Form<'_>) -> String {
    let node = form.node.without_meta();
    let (head, rest) = (form.head().unwrap_or_default(), node.forms().skip(2).map(Node::without_meta));
    let wrapped = wrapped_definitions(form);
    match (form.identifier(), form.operator()) {
        (Some(name), "defn" | "defn-" | "defmacro") => format!("({head} {name} {})", arities(rest)),
        (Some(name), "defmethod") => format!("({head} {name} {})", arities(rest.skip(1))),
        _ if !wrapped.is_empty() => {
            let shown: Vec<String> = wrapped.into_iter().take(MAX_WRAPPED_SHOWN).map(summary).collect();
            format!("({head} ... {} ...)", shown.join(" "))
        }
        (Some(name), _) if form.part(2).is_some() => format!("({head} {name} ...)"),
        _ if node.text().len() <= MAX_WHOLE_BYTES && !node.text().contains('\n') => node.text().into(),
        _ if !head.is_empty() => format!("({head} ...)"),
        _ => on_one_line(node.text()),
    }
}

/// Gives the live definitions in a `do`, a `let` and their like.
pub fn wrapped_definitions(form: Form<'_>) -> Vec<Form<'_>> {
    let mut wrapped = if form.operator() == "comment" { Vec::new() } else { form.wrapped() };
    wrapped.retain(|inner| inner.is_definition());
    wrapped
}

fn arities<'t>(rest: impl Iterator<Item = Node<'t>>) -> String {
    let mut arities = Vec::new();
    for node in rest {
        let parameters = node.forms().next().map(Node::without_meta).filter(|first| first.kind() == Kind::Vector);
        match (node.kind(), parameters) {
            (Kind::Vector, _) if arities.is_empty() => return format!("{} ...", on_one_line(node.text())),
            (Kind::List, Some(parameters)) => arities.push(format!("({} ...)", on_one_line(parameters.text()))),
            _ => {}
        }
    }
    if arities.is_empty() { "[...] ...".into() } else { arities.join(" ") }
}
