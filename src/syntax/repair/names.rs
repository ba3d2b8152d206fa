//! Gathers what the text itself says of its symbols: which are functions, and how many arguments they take.

use rustc_hash::FxHashMap;

use super::regions::Region;
use super::shapes::{self, MALFORMED, Part, Shape};
use super::tokens::Class;
use super::{Cost, Evidence, Function};
use crate::syntax::{Kind, Node, Tree};

/// This holds counts of arguments as a set of bits. The last bit stands for all higher counts.
type Arities = u16;

fn exactly(count: usize) -> Arities {
    1 << count.min(15)
}

/// This says what is expected of a list that starts with some token.
#[derive(Clone, Copy)]
pub struct Callee {
    pub shape: &'static Shape,
    defined: Arities,
    /// It is called with these counts elsewhere in the text.
    seen: Arities,
}

impl Callee {
    pub fn of(shape: &'static Shape) -> Self {
        Self { shape, defined: 0, seen: 0 }
    }

    /// Says how odd a call with this many arguments is, beyond what its shape says.
    pub fn arity_cost(&self, count: usize) -> Cost {
        let by_definition = match self.defined {
            0 => 0,
            defined if defined & exactly(count) != 0 => -7,
            _ => MALFORMED - 15,
        };
        let by_use = match self.seen {
            0 => 0,
            seen if seen & exactly(count) != 0 => -11,
            seen if seen.count_ones() > 2 => 0,
            _ => 22,
        };
        by_definition + by_use
    }
}

/// This many calls of one name are kept as examples.
const MAX_CALLS: usize = 16;

#[derive(Default)]
struct Uses {
    defined: Arities,
    is_var: bool,
    /// This says where the name heads a list, and with how many arguments if that can be trusted.
    calls: Vec<(usize, Option<usize>)>,
    /// These say how often it stands in a broken form as anything else, and where first in a vector or a map.
    mentions: usize,
    bound_at: Option<usize>,
}

pub struct Names<'t>(FxHashMap<&'t str, Uses>, Option<&'t dyn Evidence>);

impl<'t> Names<'t> {
    /// The tree is wrong around each fault, so a list in a broken form counts only if it fits on a line.
    pub fn gather(tree: &'t Tree<'t>, regions: &[Region], evidence: Option<&'t dyn Evidence>) -> Self {
        let mut names = Self(FxHashMap::default(), evidence);
        let is_broken = |node: Node<'_>| {
            let region = regions.get(regions.partition_point(|region| region.range.end <= node.start()));
            region.is_some_and(|region| region.range.start <= node.start())
        };
        for node in tree.root().descendants() {
            match node.kind() {
                Kind::Symbol if is_broken(node) => names.note_mention(node),
                Kind::List | Kind::Fn => names.note_list(node, is_broken(node)),
                _ => {}
            }
        }
        names
    }

    fn note_mention(&mut self, symbol: Node<'t>) {
        let Some(parent) = symbol.ancestors().find(|parent| parent.kind() != Kind::Meta) else { return };
        if matches!(parent.kind(), Kind::List | Kind::Fn) && parent.children().nth(1) == Some(symbol) {
            return;
        }
        let uses = self.0.entry(symbol.text()).or_default();
        uses.mentions += 1;
        if matches!(parent.kind(), Kind::Vector | Kind::Map) {
            uses.bound_at.get_or_insert(symbol.start());
        }
    }

    fn note_list(&mut self, list: Node<'t>, is_broken: bool) {
        let Some(head) = list.children().nth(1).filter(|head| head.kind() == Kind::Symbol) else { return };
        if let ("def" | "defonce" | "defn" | "defn-" | "defmacro", Some(name)) = (head.text(), list.forms().nth(1)) {
            let uses = self.0.entry(name.without_meta().text()).or_default();
            match head.text() {
                "def" | "defonce" => uses.is_var = true,
                _ if is_broken && !has_one_sound_arity(list) => {}
                _ => uses.defined |= defined_arities(list),
            }
        }
        let calls = &mut self.0.entry(head.text()).or_default().calls;
        if calls.len() < MAX_CALLS {
            let is_sure = !is_broken || !list.text().contains('\n');
            calls.push((head.start(), is_sure.then(|| list.forms().count() - 1 + usize::from(is_threaded(list)))));
        }
    }

    /// The text's own definition is the latest, so it comes before any other evidence.
    pub fn function(&self, symbol: &str) -> Option<Function> {
        let own = self.0.get(symbol).filter(|uses| uses.defined != 0);
        own.map(|uses| Function { arities: uses.defined, is_own: true }).or_else(|| self.1?.function(symbol))
    }

    /// Says what is known of the symbol at `offset` from everywhere else.
    pub fn describe(&self, symbol: &str, offset: usize) -> (Class, Callee) {
        let unused = Uses::default();
        let uses = self.0.get(symbol).unwrap_or(&unused);
        let other_calls = || uses.calls.iter().filter(|(at, _)| *at != offset);
        let is_head = uses.calls.len() == MAX_CALLS || uses.calls.iter().any(|(at, _)| *at == offset);
        let is_bound = uses.bound_at.is_some_and(|at| at < offset);
        let (listed, guessed) = (shapes::listed(symbol), shapes::guessed(symbol));
        let is_defined = uses.defined != 0;
        let arities = self.function(symbol).map_or(0, |function| function.arities);
        let last_part = symbol.rsplit(['/', '.']).next().unwrap_or(symbol);

        let class = match listed {
            _ if symbol == "&" => Class::Macro,
            _ if is_bound && !is_head => Class::Value,
            Some(shape) if shape.is_macro => Class::Macro,
            Some(_) => Class::Function,
            None if symbol.starts_with('.') || symbol.ends_with('.') => Class::Macro,
            None if shapes::is_static_method(symbol) => Class::Function,
            None if is_defined || (arities != 0 && !is_bound) || other_calls().next().is_some() => Class::Function,
            None if is_bound || uses.is_var || uses.mentions > usize::from(!is_head) => Class::Value,
            None if last_part.starts_with(|first: char| first.is_uppercase() || "%*_".contains(first)) => Class::Value,
            None => Class::Unknown,
        };
        let mut callee = match (listed, guessed) {
            (Some(shape), _) if !is_defined && (shape.is_macro || !is_bound) => return (class, Callee::of(shape)),
            (_, Some(shape)) if shape.is_macro && (is_defined || arities == 0) => Callee::of(shape),
            _ if arities != 0 && !is_bound => Callee { defined: arities, ..Callee::of(Part::Defined.shape()) },
            (_, guessed) => Callee::of(guessed.unwrap_or(Part::Unknown.shape())),
        };
        for count in other_calls().filter_map(|(_, count)| *count) {
            callee.seen |= exactly(count);
        }
        (class, callee)
    }
}

/// Says whether a macro such as `->` gives the call one more argument than it shows.
pub fn is_threaded(list: Node<'_>) -> bool {
    let Some(parent) = list.parent() else { return false };
    // Only its first few children are read, so that a parent with many takes no longer.
    let mut start = parent.children().take(8).filter(|child| child.kind().is_form());
    let threads = |head: &str| head == "doto" || head.ends_with("->") || head.ends_with("->>");
    start.next().is_some_and(|head| threads(head.text())) && start.next() != Some(list)
}

fn has_one_sound_arity(definition: Node<'_>) -> bool {
    let params = definition.forms().find(|part| matches!(part.kind(), Kind::Vector | Kind::List));
    params.is_some_and(|params| params.text().ends_with(']') && !params.text().contains(['\n', '(']))
}

fn defined_arities(definition: Node<'_>) -> Arities {
    let parts = || definition.forms().skip(2).map(Node::without_meta);
    let is_vector = |node: &Node<'_>| node.kind() == Kind::Vector;
    let of_params = |params: Node<'_>| match params.forms().position(|param| param.text() == "&") {
        Some(fixed) => Arities::MAX << fixed.min(15),
        None => exactly(params.forms().count()),
    };
    parts().find(is_vector).map(of_params).unwrap_or_else(|| {
        let each = parts().filter_map(|arity| arity.forms().next().map(Node::without_meta).filter(is_vector));
        each.fold(0, |all, params| all | of_params(params))
    })
}
