//! Edits the forms that match a piece of code, token by token, at any depth.

use super::splice::Run;
use super::{Ambiguity, Code, Edit, EditError, Input, Operation, Place, Result, is_splice, on_line, parse_whole};
use crate::base::text;
use crate::syntax::forms::on_one_line;
use crate::syntax::{Kind, Lexer, Node, Position, Tree};

const MAX_NEAR_MISSES: usize = 3;
const MAX_ADDED_BYTES: usize = 16 << 20;

pub struct Matching<'a> {
    /// This holds one or more forms.
    pub code: &'a str,
    pub all: bool,
    /// This picks one of several matches.
    pub line: Option<usize>,
}

pub fn edit_matching(source: &str, target: &Matching<'_>, operation: Operation, content: &str) -> Result<Edit> {
    let (wanted, code) = (Code::new(target.code, Input::Pattern)?, Code::new(content, Input::NewCode)?);
    if tokens_of(wanted.text, false).next().is_none() {
        return Err(EditError::PatternHasNoForm);
    }
    let tree = parse_whole(source, Input::Source)?;
    let all = target.all && operation == Operation::Replace;
    let (exact, loose) = (Pattern::new(wanted.text, true), Pattern::new(wanted.text, false));
    let mut runs = exact.runs(&tree);
    let is_off_line = |line| !all && on_line(&runs, line, source, Run::range).is_empty();
    if runs.iter().all(|run| is_discarded(run.first)) || target.line.is_some_and(is_off_line) {
        runs = loose.runs(&tree);
    }
    if runs.is_empty() {
        return Err(EditError::NoMatch { pattern: on_one_line(wanted.text), nearest: loose.near_misses(&tree) });
    }
    let mut edit = Edit::default();
    if all {
        runs = live_if_any(runs);
        if runs.len() * code.text.len() > MAX_ADDED_BYTES {
            return Err(EditError::AddsTooMuch { max_bytes: MAX_ADDED_BYTES });
        }
        edit.notes.push(format!("Replaced {}.", text::count(runs.len(), "place")));
        if let left @ 1.. = live_if_any(loose.runs(&tree)).len().saturating_sub(runs.len()) {
            edit.notes.push(format!("Left {left} more that hold other comments. Call again to replace those too."));
        }
    } else {
        runs = vec![only(runs, target.line, source)?];
    }
    let added = code.forms.abs_diff(if operation == Operation::Replace { wanted.forms } else { 0 });
    for run in &runs {
        if added > 0 {
            check_count(*run, added % 2 == 1 && !code.splices, source)?;
        }
        check_place(*run, &code, source)?;
    }
    if code.text.is_empty() {
        // Neighbours go as one, or each would leave its gap to the other.
        runs.dedup_by(|next, run| {
            let is_adjacent =
                source[run.last.end()..next.first.start()].trim_matches([' ', '\t', '\n', ',']).is_empty();
            run.last = if is_adjacent { next.last } else { run.last };
            is_adjacent
        });
    }
    for run in runs {
        let is_top_level = run.first.ancestors().nth(1).is_none();
        run.splice(source, operation, &code, is_top_level, &mut edit.edits)?;
    }
    Ok(edit)
}

fn only<'t>(runs: Vec<Run<'t>>, line: Option<usize>, source: &str) -> Result<Run<'t>> {
    let picked = line.filter(|_| runs.len() > 1).map(|line| on_line(&runs, line, source, Run::range));
    let (runs, ambiguity) = match picked {
        Some(picked) if picked.is_empty() => (runs, Ambiguity::NoneOnLine),
        Some(picked) => (live_if_any(picked), Ambiguity::SeveralOnLine),
        None => (live_if_any(runs), Ambiguity::Several),
    };
    if let [run] = runs[..] {
        return Ok(run);
    }
    let with_surroundings = |run: &Run<'_>| {
        let (before, after) = source.split_at(run.first.start());
        let before = text::tail(before, 60).rsplit('\n').next().unwrap_or_default().trim_start();
        let after = text::head(after, 80).lines().next().unwrap_or_default();
        Place { offset: run.first.start(), label: format!("{before}{after}") }
    };
    Err(EditError::SeveralMatches { ambiguity, places: runs.iter().map(with_surroundings).collect() })
}

fn is_discarded(node: Node<'_>) -> bool {
    node.ancestors().any(|outer| outer.kind() == Kind::Discard)
}

fn live_if_any(mut runs: Vec<Run<'_>>) -> Vec<Run<'_>> {
    if runs.iter().any(|run| !is_discarded(run.first)) {
        runs.retain(|run| !is_discarded(run.first));
    }
    runs
}

/// Refuses to change the number of forms where the reader counts them.
fn check_count(run: Run<'_>, breaks_pairs: bool, source: &str) -> Result<()> {
    let Some(parent) = run.first.parent().filter(|parent| parent.kind() != Kind::Root) else { return Ok(()) };
    let place = || Position::of(source, parent.start());
    if !parent.kind().is_collection() {
        let prefix = parent.children().next().map_or("", Node::text).into();
        return Err(EditError::PrefixNeedsOneForm { prefix, at: place() });
    }
    let is_branches =
        parent.parent().is_some_and(|it| matches!(it.kind(), Kind::Conditional | Kind::SplicingConditional));
    let is_unsure = || parent.forms().any(|form| is_splice(form.kind())) || parent.forms().count() % 2 == 1;
    if breaks_pairs && (parent.kind() == Kind::Map || is_branches) && !is_unsure() {
        return Err(EditError::BreaksPairs { at: place() });
    }
    Ok(())
}

/// Refuses code that reads by itself, but not where it would stand.
fn check_place(run: Run<'_>, code: &Code<'_>, source: &str) -> Result<()> {
    let place = |node: Node<'_>| Position::of(source, node.start());
    if let Some(outer) = run.first.ancestors().find(|outer| code.has_short_function && outer.kind() == Kind::Fn) {
        return Err(EditError::NestsShortFunctions { at: place(outer) });
    }
    let Some((parent, kind)) = run.first.parent().zip(code.first_form) else { return Ok(()) };
    let wanted = match parent.kind() {
        Kind::Conditional | Kind::SplicingConditional => Kind::List,
        Kind::NamespacedMap => Kind::Map,
        _ => kind,
    };
    if kind == wanted { Ok(()) } else { Err(EditError::PrefixNeedsKind { kind: wanted, at: place(parent) }) }
}

struct Pattern<'p> {
    tokens: Vec<&'p str>,
    minds_comments: bool,
}

/// Gives the tokens that count, each with its end.
pub fn tokens_of(code: &str, minds_comments: bool) -> impl Iterator<Item = (&str, usize)> {
    Lexer::new(code).filter_map(move |token| match token.kind {
        Kind::Comment if minds_comments => Some((code[token.range()].trim_end(), token.end)),
        kind => (!kind.is_trivia()).then(|| (&code[token.range()], token.end)),
    })
}

impl<'p> Pattern<'p> {
    fn new(code: &'p str, minds_comments: bool) -> Self {
        Self { tokens: tokens_of(code, minds_comments).map(|(token, _)| token).collect(), minds_comments }
    }

    /// Gives each node at which the pattern's first token stands, with how many tokens match from there, and their end.
    fn starts<'t>(&self, tree: &'t Tree<'_>) -> impl Iterator<Item = (Node<'t>, usize, usize)> {
        let (source, first) = (tree.text(), self.tokens[0]);
        let starts = tree.root().descendants().filter(move |node| {
            let is_tag = || node.preceding().next().is_some_and(|marker| marker.text() == "#");
            source.as_bytes()[node.start()] == first.as_bytes()[0]
                && !matches!(node.kind(), Kind::Open | Kind::Marker)
                && !is_tag()
        });
        starts.map(move |node| {
            let pairs = tokens_of(&source[node.start()..], self.minds_comments).zip(&self.tokens);
            let same = pairs.take_while(|((token, _), wanted)| token == *wanted);
            let (count, length) = same.fold((0, 0), |(count, _), ((_, end), _)| (count + 1, end));
            (node, count, node.start() + length)
        })
    }

    /// Gives the matches in order. They never overlap.
    fn runs<'t>(&self, tree: &'t Tree<'_>) -> Vec<Run<'t>> {
        let mut runs: Vec<Run<'t>> = Vec::new();
        for (first, _, end) in self.starts(tree).filter(|(_, count, _)| *count == self.tokens.len()) {
            let last = std::iter::successors(Some(first), |node| node.next_sibling()).find(|node| node.end() >= end);
            let is_free = runs.last().is_none_or(|run| run.last.end() <= first.start());
            runs.extend(last.filter(|last| is_free && last.end() == end).map(|last| Run { first, last }));
        }
        runs
    }

    /// Lists the places that agree with the pattern for longest, and where each parts from it.
    fn near_misses(&self, tree: &Tree<'_>) -> Vec<Place> {
        let mut near: Vec<_> =
            self.starts(tree).filter(|(_, count, _)| (2..self.tokens.len()).contains(count)).collect();
        near.sort_by_key(|(_, count, _)| std::cmp::Reverse(*count));
        near.truncate(MAX_NEAR_MISSES);
        let describe = |(node, count, end): &(Node<'_>, usize, usize)| {
            let found = tokens_of(&tree.text()[*end..], self.minds_comments).next().map_or("", |(token, _)| token);
            let (found, sent) = (text::shorten(found, 40), text::shorten(self.tokens[*count], 40));
            let label = format!("{}  has `{found}` where you sent `{sent}`", on_one_line(node.text()));
            Place { offset: node.start(), label }
        };
        near.iter().map(describe).collect()
    }
}
