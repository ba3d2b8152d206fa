//! Matches the keys of `:indents` and its kin: symbols, patterns, and pairs of those for a namespace and a name.

use rustc_hash::FxHashMap;

use super::names::{Names, head_symbol};
use crate::syntax::edn::Edn;
use crate::syntax::forms::split_symbol;
use crate::syntax::{Kind, Node};

#[derive(Clone, Debug)]
pub enum Pattern {
    Exact(String),
    /// This is `^start(?!this)(?!that)`. The default rules have this shape, so they load with no regex to compile.
    Prefix {
        start: String,
        unless: Vec<String>,
    },
    Regex(Box<fancy_regex::Regex>),
}

impl Pattern {
    /// Reads `#re "…"` or `#"…"`.
    pub fn regex(value: &Edn) -> Result<Self, String> {
        let source = regex_source(value).ok_or_else(|| format!("{value} is not a pattern such as #re \"^with-\""))?;
        if let Some(prefix) = Self::prefix(source) {
            return Ok(prefix);
        }
        let regex =
            fancy_regex::Regex::new(source).map_err(|error| format!("{value} is not a valid regex: {error}"))?;
        Ok(Self::Regex(Box::new(regex)))
    }

    fn prefix(source: &str) -> Option<Self> {
        let literal = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '-').then(|| text.to_owned());
        let mut parts = source.strip_prefix('^')?.split("(?!");
        let start = literal(parts.next()?)?;
        let unless = parts.map(|part| literal(part.strip_suffix(')')?)).collect::<Option<_>>()?;
        Some(Self::Prefix { start, unless })
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(name) => name == text,
            Self::Prefix { start, unless } => {
                text.strip_prefix(start).is_some_and(|rest| !unless.iter().any(|ending| rest.starts_with(ending)))
            }
            Self::Regex(regex) => regex.is_match(text).unwrap_or(false),
        }
    }
}

fn regex_source(value: &Edn) -> Option<&str> {
    match value {
        Edn::Regex(source) => Some(source),
        Edn::Tagged(tag, source) if tag == "re" => source.name(),
        _ => None,
    }
}

/// Between rules of the same depth, an earlier shape of key wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Pair,
    QualifiedSymbol,
    Symbol,
    Regex,
}

#[derive(Clone, Debug)]
pub struct Key {
    namespace: Option<Pattern>,
    name: Pattern,
    /// The precedence is also a key's identity: a later entry replaces one with the same.
    pub precedence: (Shape, String),
}

impl Key {
    pub fn from_edn(key: &Edn) -> Result<Self, String> {
        let part = |part: &Edn| match part {
            Edn::Symbol(name) => Ok(Pattern::Exact(name.clone())),
            _ if regex_source(part).is_some() => Pattern::regex(part),
            _ => Err(format!("{key} is not a symbol, a #re \"pattern\", or a vector of two of those")),
        };
        let (namespace, name, shape) = match (key, key.items()) {
            (Edn::Symbol(symbol), _) => {
                let (namespace, name) = split_symbol(symbol);
                let shape = if namespace.is_some() { Shape::QualifiedSymbol } else { Shape::Symbol };
                (namespace.map(|namespace| Pattern::Exact(namespace.into())), Pattern::Exact(name.into()), shape)
            }
            (Edn::Vector(_), [namespace, name]) => (Some(part(namespace)?), part(name)?, Shape::Pair),
            _ => (None, part(key)?, Shape::Regex),
        };
        let spelling = regex_source(key).map_or_else(|| key.to_string(), String::from);
        Ok(Self { namespace, name, precedence: (shape, spelling) })
    }
}

#[derive(Debug)]
pub struct KeyTable<V> {
    by_name: FxHashMap<String, Vec<(Key, V)>>,
    by_pattern: Vec<(Key, V)>,
}

impl<V> FromIterator<(Key, V)> for KeyTable<V> {
    fn from_iter<I: IntoIterator<Item = (Key, V)>>(entries: I) -> Self {
        let mut table = Self { by_name: FxHashMap::default(), by_pattern: Vec::new() };
        for (key, value) in entries {
            match &key.name {
                Pattern::Exact(name) => table.by_name.entry(name.clone()).or_default().push((key, value)),
                _ => table.by_pattern.push((key, value)),
            }
        }
        table
    }
}

impl<V> KeyTable<V> {
    /// Gives the value of every key that matches `symbol`.
    pub fn matching<'a>(&'a self, symbol: &'a str, names: &'a Names<'_>) -> impl Iterator<Item = &'a V> {
        let (_, name) = split_symbol(symbol);
        let in_namespace = move |wanted: &Pattern| names.namespace_of(symbol).is_some_and(|own| wanted.matches(own));
        let candidates = self.by_name.get(name).into_iter().flatten().chain(&self.by_pattern);
        candidates
            .filter(move |(key, _)| key.name.matches(name) && key.namespace.as_ref().is_none_or(in_namespace))
            .map(|(_, value)| value)
    }
}

/// A selection is the parts of a form that `:aligned-forms` or `:blank-line-forms` speaks of.
#[derive(Clone, Debug)]
pub enum Selection {
    WholeForm,
    Arguments(Vec<usize>),
}

impl KeyTable<Selection> {
    pub fn selects(&self, node: Node<'_>, names: &Names<'_>) -> bool {
        let selections = |list: Node<'_>, test: &dyn Fn(&Selection) -> bool| {
            list.kind() == Kind::List && head_symbol(list).is_some_and(|head| self.matching(head, names).any(test))
        };
        let is_argument_of = |list: Node<'_>| {
            selections(list, &|selection| match selection {
                Selection::Arguments(indexes) => indexes.iter().any(|index| list.forms().nth(index + 1) == Some(node)),
                Selection::WholeForm => false,
            })
        };
        selections(node, &|selection| matches!(selection, Selection::WholeForm))
            || node.parent().is_some_and(is_argument_of)
    }
}
