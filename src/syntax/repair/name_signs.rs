//! The signs of missing code that lie in names: those that lead nowhere, and those that seem cut short.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::signs::{Case, Signs};
use super::{Cost, LooseEnds, shapes};
use crate::base::text;
use crate::syntax::{Kind, Lexer, Node, parse};

/// Only this many names are sought in the text, so that a long one takes no longer.
const MAX_NAMES: usize = 16;
/// They are sought this far on either side of the fault.
const MAX_SEARCHED_BYTES: usize = 256 << 10;

/// `left_open` numbers the openers that the reading had to close.
pub fn gather(case: &Case<'_>, left_open: &[usize], signs: &mut Signs) {
    let (tree, LooseEnds { unknown, unbound, unused }) = (parse(case.code), case.loose_ends);
    let symbols: Vec<Node<'_>> = tree.root().descendants().filter(|node| node.is_leaf()).collect();
    let at = |range: &Range<usize>| symbols.get(symbols.partition_point(|it| it.start() < range.start)).copied();
    let is_head =
        |node: &Node<'_>| node.parent().is_some_and(|it| it.head().is_some() && it.forms().next() == Some(*node));
    let values: Vec<&str> = unknown.iter().filter_map(at).filter(|node| !is_head(node)).map(Node::text).collect();
    signs.note("unknown-short", values.iter().any(|name| name.len() <= 3));
    signs.note("unknown-name", !values.is_empty());
    let fixed_at =
        case.reading.fixes.first().and_then(|(gap, _)| case.tokens.gaps.get(*gap)).map_or(0, |gap| gap.start);
    let above = text::tail(&case.text[..fixed_at], MAX_SEARCHED_BYTES);
    let is_new = |name: &&&str| !above.contains(**name);
    signs.measure("unknown-below", values.iter().take(MAX_NAMES).filter(is_new).count(), &[0, 1, 3]);
    signs.measure("unknown-values", values.len(), &[1, 3]);
    signs.note("unknown-plain", values.iter().any(|name| name.chars().all(char::is_alphabetic)));
    // A function may well be called before it is written, but a name that ends the text may have been cut.
    let code_end = case.code.trim_end_matches(|it: char| it.is_whitespace() || ")]}".contains(it)).len();
    signs.note("unbound-name", unbound.iter().filter_map(at).any(|node| !is_head(&node) || node.end() == code_end));

    let openers: Vec<Node<'_>> = symbols.iter().copied().filter(|leaf| leaf.kind() == Kind::Open).collect();
    let left_open: Vec<Node<'_>> = left_open.iter().filter_map(|number| openers.get(*number)?.parent()).collect();
    judge_signature(&symbols, signs);
    let mut in_earnest = 0;
    // A caller dictates these parameters, so they often go unused.
    let is_customary = |name: &str| matches!(name, "this" | "args" | "req" | "request");
    for name in unused.iter().filter_map(at).filter(|name| !is_customary(name.text())) {
        let is_let = |head: &str| head.contains("let") || matches!(head, "loop" | "for" | "doseq" | "with-open");
        let binder = name.ancestors().find(|it| matches!(it.kind(), Kind::List | Kind::Fn));
        let head = binder.and_then(|it| it.head().or_else(|| it.parent()?.head())).unwrap_or_default();
        let is_parameter = matches!(head, "defn" | "defn-" | "defmacro");
        signs.note("unused-local", is_let(head));
        signs.note("unused-parameter", is_parameter && !case.code.contains("(throw"));
        signs.note("unused-argument", head == "fn" && name.parent() != binder);
        let is_here = binder.is_some_and(|binder| left_open.contains(&binder));
        signs.note("unused-local-here", is_here && is_let(head));
        signs.note("unused-here", is_here);
        signs.note(
            "unused-whole",
            name.parent().is_some_and(|it| it.parent() == binder) && (is_let(head) || is_parameter),
        );
        signs.note("unused-last", name.following().all(|it| !it.kind().is_form()) && is_here);
        in_earnest += Cost::from(is_let(head) || is_parameter);
    }
    signs.grade(in_earnest, &[(2, "unused-names")]);
}

/// This goes by the words alone, and so also serves definitions by macros that nobody knows.
fn judge_signature(leaves: &[Node<'_>], signs: &mut Signs) {
    let Some(form) = leaves.iter().find(|leaf| leaf.kind() == Kind::Open).and_then(|leaf| leaf.parent()) else {
        return;
    };
    let head = form.head().unwrap_or_default();
    signs.word("top", head);
    let Some(parameters) = form.forms().find(|part| part.kind() == Kind::Vector).filter(|_| head.contains("defn"))
    else {
        return;
    };
    let is_plain = |leaf: &&Node<'_>| {
        leaf.kind() == Kind::Symbol && leaf.text().starts_with(char::is_lowercase) && !leaf.text().contains(['/', '.'])
    };
    let is_argument = |leaf: &&Node<'_>| {
        leaf.parent().is_some_and(|it| it.head() != Some(leaf.text()) && shapes::listed(leaf.text()).is_none())
    };
    let (mut declared, mut bound, mut used) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    for leaf in leaves.iter().filter(|leaf| (parameters.start()..form.end()).contains(&leaf.start())).filter(is_plain) {
        let is_in_vector = leaf.parent().is_some_and(|it| matches!(it.kind(), Kind::Vector | Kind::Map | Kind::Meta));
        if leaf.start() < parameters.end() {
            declared.insert(leaf.text());
            continue;
        }
        bound.extend(is_in_vector.then(|| leaf.text()));
        used.insert((leaf.text(), is_argument(&leaf)));
    }
    let is_idle = |name: &&&str| !used.contains(&(**name, true)) && !used.contains(&(**name, false));
    signs.measure("idle-parameters", declared.iter().filter(is_idle).count(), &[0, 1]);
    let is_free =
        |(name, is_argument): &&(&str, bool)| *is_argument && !declared.contains(name) && !bound.contains(name);
    signs.measure("free-arguments", used.iter().filter(is_free).count(), &[0, 1]);
    signs.note("no-parameters", declared.is_empty());
}

/// Compares the word before a gap with the text's others. `is_bare` says that no closer follows it.
pub fn judge_last_word(text: &str, last: Range<usize>, is_bare: bool, signs: &mut Signs) {
    let word = &text[last.clone()];
    if !is_bare || !word.ends_with(|end: char| !"([{\"".contains(end)) {
        return;
    }
    let (mut is_repeated, mut is_prefix) = (false, false);
    let is_in_name = |it: char| !it.is_whitespace() && !"()[]{}\",;'`~@^#".contains(it);
    let sides =
        [text::tail(&text[..last.start], MAX_SEARCHED_BYTES), text::head(&text[last.end..], MAX_SEARCHED_BYTES)];
    let places = sides.into_iter().flat_map(|side| side.match_indices(word).map(move |(at, _)| side.split_at(at)));
    for (_, from) in places.filter(|(before, _)| !before.ends_with(is_in_name)) {
        let goes_on = from[word.len()..].starts_with(is_in_name);
        (is_repeated, is_prefix) = (is_repeated || !goes_on, is_prefix || goes_on);
    }
    let is_known = is_repeated || shapes::listed(word).is_some() || matches!(word, "nil" | "true" | "false");
    signs.note("word-known", is_known);
    signs.note("word-new", !is_known);
    signs.note("word-cut", !is_known && (is_prefix || shapes::starts_a_name(word)));
    signs.note("word-broken", !is_known && word.ends_with(['-', '/', '.', ':']));
    signs.measure("word-length", word.len(), &[1, 3, 8]);
}

/// A file that was cut off has required, declared or kept private what only the lost part used.
pub fn judge_promises(text: &str, signs: &mut Signs) {
    let words = Lexer::new(text).filter(|it| matches!(it.kind, Kind::Symbol | Kind::Keyword));
    let (mut unkept, mut previous) = (FxHashSet::default(), "");
    for word in words.map(|token| &text[token.range()]) {
        unkept.remove(word.trim_start_matches(':').split('/').next().unwrap_or(word));
        if matches!(previous, ":as" | "defn-" | "declare") {
            unkept.insert(word);
        }
        previous = word;
    }
    signs.measure("unkept", unkept.len(), &[0, 1, 3]);
}
