//! The docstring and parameter lists that a defining form shows.

use super::Platform;
use super::arities::parameter_vectors;
use crate::base::text;
use crate::syntax::{Kind, Node, edn, parse};

#[derive(Debug, Default, PartialEq)]
pub struct Docs {
    pub arglists: Vec<String>,
    pub doc: Option<String>,
}

impl Docs {
    /// `form` is the text of a definition, an `ns` form or a protocol's signature; `name` is what it defines.
    pub fn of(form: &str, name: &str, platform: Platform) -> Self {
        let tree = parse(form);
        tree.root().forms().next().and_then(|form| Self::read(form.without_meta(), name, platform)).unwrap_or_default()
    }

    fn read(form: Node<'_>, name: &str, platform: Platform) -> Option<Self> {
        let head = super::split_symbol(form.head()?).1;
        let is_signature = head == name && form.forms().nth(1).and_then(|it| platform.symbol(it)) != Some(name);
        let mut forms = platform.forms(form).into_iter().skip(usize::from(!is_signature));
        let named = forms.next()?;
        let rest: Vec<Node<'_>> = forms.map(Node::without_meta).collect();
        let leading = || rest.iter().copied().take_while(|node| matches!(node.kind(), Kind::Str | Kind::Map));
        // The last form of a `def` is its value, whatever it looks like.
        let is_value = |node: &Node<'_>| matches!(head, "def" | "defonce") && rest.last() == Some(node);
        let attribute = |key| {
            platform
                .meta(named, key)
                .or_else(|| leading().filter(|map| !is_value(map)).find_map(|map| platform.entry(map, key)))
        };
        let docstring = if is_signature { rest.last().copied() } else { leading().next() };
        let doc = docstring.filter(|node| node.kind() == Kind::Str && !is_value(node)).or_else(|| attribute(":doc"));
        let arglists = match attribute(":arglists") {
            Some(lists) => platform.quoted(lists).unwrap_or(lists).forms().collect(),
            None if is_signature => rest.iter().copied().filter(|node| node.kind() == Kind::Vector).collect(),
            None if matches!(head, "def" | "defonce") => {
                let function = rest.last().filter(|value| value.head() == Some("fn"));
                function.map(|function| parameter_vectors(&platform.forms(*function), platform)).unwrap_or_default()
            }
            None if name.starts_with("map->") && head == "defrecord" => {
                return Some(Self { arglists: vec!["[map]".into()], doc: None });
            }
            None if head.starts_with("defn") || matches!(head, "defmacro" | "definline" | "defrecord" | "deftype") => {
                parameter_vectors(&rest, platform)
            }
            None => Vec::new(),
        };
        let one_line = |node: Node<'_>| text::one_line(node.text());
        let string = |node: Node<'_>| edn::unescape(node.text().strip_prefix('"')?.strip_suffix('"')?);
        Some(Self { arglists: arglists.into_iter().map(one_line).collect(), doc: doc.and_then(string) })
    }
}
