//! How many arguments a function takes.

use std::fmt;

use super::Platform;
use crate::syntax::{Kind, Node};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arities {
    /// Bit `n` is set if it takes exactly `n`.
    fixed: u32,
    at_least: Option<u8>,
}

impl Arities {
    pub fn exactly(counts: impl IntoIterator<Item = usize>) -> Self {
        Self { fixed: counts.into_iter().fold(0, |bits, count| bits | 1 << count.min(31)), at_least: None }
    }

    pub fn at_least(count: usize) -> Self {
        Self { fixed: 0, at_least: Some(count.min(31) as u8) }
    }

    pub fn of_parameters(vectors: &[Node<'_>], platform: Platform) -> Option<Self> {
        let of_one = |vector: &Node<'_>| {
            let parameters = platform.forms(*vector);
            let fixed = parameters.iter().position(|parameter| parameter.text() == "&");
            fixed.map_or(Self::exactly([parameters.len()]), Self::at_least)
        };
        // Schema's and Malli's `x :- Type` are no parameters of their own.
        let is_plain = |vector: &Node<'_>| vector.forms().all(|parameter| parameter.kind() != Kind::Keyword);
        vectors.iter().map(of_one).reduce(Self::or).filter(|_| vectors.iter().all(is_plain))
    }

    pub fn or(self, other: Self) -> Self {
        Self { fixed: self.fixed | other.fixed, at_least: self.at_least.into_iter().chain(other.at_least).min() }
    }

    pub fn covers(self, other: Self) -> bool {
        (0..32).all(|count| self.accept(count) || !other.accept(count))
    }

    pub fn accept(self, count: usize) -> bool {
        self.fixed >> count.min(31) & 1 == 1 || self.at_least.is_some_and(|least| count >= least.into())
    }
}

/// This gives text such as "1, 2 or 4 or more".
impl fmt::Display for Arities {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open_from = self.at_least.map(|least| (0..=least.into()).rev().take_while(|n| self.accept(*n)).last());
        let open_from = open_from.flatten();
        let fixed = (0..open_from.unwrap_or(32)).filter(|count| self.accept(*count)).map(|count| count.to_string());
        let mut parts: Vec<String> = fixed.chain(open_from.map(|least| format!("{least} or more"))).collect();
        let last = parts.pop().unwrap_or_default();
        if parts.is_empty() { out.write_str(&last) } else { write!(out, "{} or {last}", parts.join(", ")) }
    }
}

/// The parameter vectors of what follows a function's name, docstring and attributes.
pub fn parameter_vectors<'t>(tail: &[Node<'t>], platform: Platform) -> Vec<Node<'t>> {
    let vector = |node: &Node<'t>| Some(platform.bare(*node)).filter(|node| node.kind() == Kind::Vector);
    let mut rest = tail.iter().skip_while(|node| !matches!(platform.bare(**node).kind(), Kind::Vector | Kind::List));
    match rest.clone().next().and_then(vector) {
        Some(only) => vec![only],
        None => rest.by_ref().filter_map(|arity| vector(platform.forms(platform.bare(*arity)).first()?)).collect(),
    }
}
