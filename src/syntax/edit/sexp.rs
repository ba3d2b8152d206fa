//! Edits the forms that match a piece of code, token by token, at any depth.

use super::comments::{carry_over, comments_of};
use super::splice::Run;
use super::{Ambiguity, Code, Edit, EditError, Input, Operation, Place, Result};
use super::{dead_code_note, is_splice, on_line, parse_whole};
use crate::base::text;
use crate::syntax::forms::on_one_line;
use crate::syntax::{Kind, Lexer, LineIndex, Node, Position, Tree};

const MAX_NEAR_MISSES: usize = 3;
/// A diff shows this many places well enough. The lines of more are listed.
pub const FEW_PLACES: usize = 3;
const MAX_LINES_LISTED: usize = 30;
const MAX_ADDED_BYTES: usize = 16 << 20;

pub struct Matching<'a> {
    /// This holds one or more forms.
    pub code: &'a str,
    pub all: bool,
    /// Only matches on this line count.
    pub line: Option<usize>,
}

pub fn edit_matching(source: &str, target: &Matching<'_>, operation: Operation, content: &str) -> Result<Edit> {
    let (wanted, code) = (Code::new(target.code, Input::Pattern)?, Code::new(content, Input::NewCode)?);
    if tokens_of(wanted.text, false).next().is_none() {
        return Err(EditError::PatternHasNoForm);
    }
    let tree = parse_whole(source, Input::Source)?;
    let all = target.all && operation == Operation::Replace;
    let (exact, loose) = (Pattern::new(&wanted, true), Pattern::new(&wanted, false));
    // Comments tell matches apart only if the pattern has some.
    let mut runs = if exact.tokens == loose.tokens { Vec::new() } else { exact.runs(&tree) };
    let is_off_line = |line| on_line(&runs, line, source, Run::range).is_empty();
    if runs.iter().all(|run| is_discarded(run.first)) || target.line.is_some_and(is_off_line) {
        runs = loose.runs(&tree);
    }
    if runs.is_empty() {
        return Err(EditError::NoMatch { pattern: on_one_line(wanted.text), nearest: loose.near_misses(&tree) });
    }
    let (runs_before, mut edit) = (runs.len(), Edit::default());
    runs = live_if_any(at_line(runs, target.line, source)?);
    if all {
        if runs.len() * code.text.len() > MAX_ADDED_BYTES {
            return Err(EditError::AddsTooMuch { max_bytes: MAX_ADDED_BYTES });
        }
        edit.notes.push(count_note(&runs, source));
        match (target.line, live_if_any(loose.runs(&tree)).len().saturating_sub(runs.len())) {
            (Some(line), _) if runs_before > runs.len() => edit.notes.push(format!("Only line {line} was searched.")),
            (None, left @ 1..) => edit.notes.push(format!("Left {left} more that hold other comments.")),
            _ => {}
        }
    } else if runs.len() > 1 {
        let ambiguity = if target.line.is_some() { Ambiguity::SeveralOnLine } else { Ambiguity::Several };
        return Err(several(&runs, ambiguity, source));
    }
    edit.notes.extend(runs.iter().map(|run| dead_code_note(run.first)).min().flatten());
    let added = code.forms.abs_diff(if operation == Operation::Replace { wanted.forms } else { 0 });
    // The pattern left out the `#` of this match, so that stays.
    let keeps_prefix =
        |run: &Run<'_>| run.first.kind() == Kind::Fn && loose.tokens[0] == "(" && !is_short_function(&code);
    for run in &runs {
        if added > 0 {
            check_count(*run, added % 2 == 1 && !code.splices, source)?;
        }
        if keeps_prefix(run) {
            check_body(run.first, &code, operation, source)?;
        }
        check_place(*run, &code, source)?;
    }
    let named: Vec<&str> = comments_of(wanted.text).chain(comments_of(code.text)).collect();
    let is_named = |comment: &str| named.contains(&comment);
    if code.forms == 0 && runs.iter().any(|run| !comments_of(&source[run.range()]).all(is_named)) {
        edit.notes
            .extend((operation == Operation::Replace).then(|| "The comments inside the match went with it.".into()));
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
        let is_replaced = operation == Operation::Replace && code.forms > 0;
        let mut own_text = is_replaced.then(|| carry_over(&source[run.range()], code.text, is_named)).flatten();
        if keeps_prefix(&run) {
            let body = own_text.as_deref().unwrap_or(code.text);
            let opener = Lexer::new(body).find(|token| token.kind == Kind::Open).map_or(0, |token| token.start);
            own_text = Some(format!("{}#{}", &body[..opener], &body[opener..]));
        }
        let own_code = own_text.as_deref().map(|text| Code::new(text, Input::NewCode)).transpose()?;
        let own_code = own_code.map(|own| Code { has_heading: code.has_heading, ..own });
        run.splice(source, operation, own_code.as_ref().unwrap_or(&code), is_top_level, &mut edit)?;
    }
    Ok(edit)
}

/// Keeps the matches on `line`. An only match may lie anywhere in the top-level form that holds the line.
fn at_line<'t>(runs: Vec<Run<'t>>, line: Option<usize>, source: &str) -> Result<Vec<Run<'t>>> {
    let Some(line) = line else { return Ok(runs) };
    let top_level = |run: Run<'t>| run.first.ancestors().filter(|it| it.kind() != Kind::Root).last().map(Run::of);
    let extent = |run: Run<'t>| top_level(run).filter(|_| runs.len() == 1).unwrap_or(run).range();
    let picked = on_line(&runs, line, source, extent);
    if picked.is_empty() { Err(several(&runs, Ambiguity::NoneOnLine, source)) } else { Ok(picked) }
}

fn count_note(runs: &[Run<'_>], source: &str) -> String {
    let index = LineIndex::new(source);
    let mut lines: Vec<String> = runs.iter().map(|run| index.line(run.first.start()).to_string()).collect();
    lines.dedup();
    let places = (lines.len() > FEW_PLACES).then(|| format!(", on lines {}", text::list(&lines, MAX_LINES_LISTED)));
    format!("Replaced {}{}.", text::count(runs.len(), "place"), places.unwrap_or_default())
}

fn several(runs: &[Run<'_>], ambiguity: Ambiguity, source: &str) -> EditError {
    let with_surroundings = |run: &Run<'_>| {
        let (before, after) = source.split_at(run.first.start());
        let before = text::tail(before, 60).rsplit('\n').next().unwrap_or_default().trim_start();
        let after = text::head(after, 80).lines().next().unwrap_or_default();
        Place { offset: run.first.start(), label: format!("{before}{after}") }
    };
    EditError::SeveralMatches { ambiguity, places: runs.iter().map(with_surroundings).collect() }
}

fn is_short_function(code: &Code<'_>) -> bool {
    code.forms == 1 && code.first_form == Some(Kind::Fn)
}

/// The body of a `#(…)` is one list.
fn check_body(function: Node<'_>, code: &Code<'_>, operation: Operation, source: &str) -> Result<()> {
    let at = || Position::of(source, function.start());
    if operation != Operation::Replace || code.forms != 1 || code.first_form != Some(Kind::List) {
        return Err(EditError::PrefixNeedsKind { kind: Kind::List, at: at() });
    }
    if code.has_short_function { Err(EditError::NestsShortFunctions { at: at() }) } else { Ok(()) }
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
    forms: usize,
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
    fn new(code: &Code<'p>, minds_comments: bool) -> Self {
        Self {
            tokens: tokens_of(code.text, minds_comments).map(|(token, _)| token).collect(),
            forms: code.forms,
            minds_comments,
        }
    }

    /// Gives each node at which the pattern's first token stands, with how many tokens match from there, and their end.
    fn starts<'t>(&self, tree: &'t Tree<'_>) -> impl Iterator<Item = (Node<'t>, usize, usize)> {
        let (source, first) = (tree.text(), self.tokens[0]);
        // A pattern that is one list also matches the body of a `#(…)`.
        let is_one_list = first == "(" && self.forms == 1;
        let is_body = move |node: Node<'_>| is_one_list && node.kind() == Kind::Fn;
        let starts = tree.root().descendants().filter(move |node| {
            let is_tag = || node.preceding().next().is_some_and(|marker| marker.text() == "#");
            (source.as_bytes()[node.start()] == first.as_bytes()[0] || is_body(*node))
                && !matches!(node.kind(), Kind::Open | Kind::Marker)
                && !is_tag()
        });
        starts.map(move |node| {
            let start = node.start() + usize::from(is_body(node));
            let pairs = tokens_of(&source[start..], self.minds_comments).zip(&self.tokens);
            let same = pairs.take_while(|((token, _), wanted)| token == *wanted);
            let (count, length) = same.fold((0, 0), |(count, _), ((_, end), _)| (count + 1, end));
            (node, count, start + length)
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
