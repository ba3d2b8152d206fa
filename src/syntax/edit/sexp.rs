//! Edits of the forms that match a piece of code, token by token, at any depth.

use anyhow::{Result, anyhow, bail, ensure};

use super::splice::{Run, apply};
use super::{Code, Edited, Operation, is_splice, list_places, on_line, parse_whole};
use crate::base::text;
use crate::syntax::forms::on_one_line;
use crate::syntax::{Kind, Lexer, Node, Position, Tree};

const MAX_NEAR_MISSES: usize = 3;
const MAX_ADDED_BYTES: usize = 16 << 20;

pub struct Matching<'a> {
    /// One or more forms.
    pub code: &'a str,
    pub all: bool,
    /// Picks one of several.
    pub line: Option<usize>,
}

pub fn edit_matching(source: &str, target: &Matching<'_>, operation: Operation, content: &str) -> Result<Edited> {
    let (wanted, code) = (Code::new(target.code, "match_form")?, Code::new(content, "new_form")?);
    ensure!(
        Lexer::new(wanted.text).any(|token| !token.kind.is_trivia()),
        "`match_form` holds no form. To change a comment, use file_edit."
    );
    let tree = parse_whole(source)?;
    let all = target.all && operation == Operation::Replace;
    let (exact, loose) = (Pattern::new(wanted.text, true), Pattern::new(wanted.text, false));
    let mut runs = exact.runs(&tree);
    let is_off_line = |line| !all && on_line(&runs, line, source, Run::range).is_empty();
    if runs.iter().all(|run| is_discarded(run.first)) || target.line.is_some_and(is_off_line) {
        runs = loose.runs(&tree);
    }
    if runs.is_empty() {
        return Err(loose.not_found(&tree, wanted.text));
    }
    let mut notes = Vec::new();
    if all {
        runs = live_if_any(runs);
        ensure!(
            runs.len() * code.text.len() <= MAX_ADDED_BYTES,
            "That would add more than {} MiB.",
            MAX_ADDED_BYTES >> 20
        );
        notes.push(format!("Replaced {}.", text::count(runs.len(), "place")));
        if let left @ 1.. = live_if_any(loose.runs(&tree)).len().saturating_sub(runs.len()) {
            notes.push(format!("Left {left} more that hold other comments. Call again to replace those too."));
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
    let is_top_level = |run: &Run<'_>| run.first.ancestors().nth(1).is_none();
    let splices = runs.iter().map(|run| run.splice(source, operation, &code, is_top_level(run)));
    Ok(Edited { notes, ..apply(source, splices.collect::<Result<Vec<_>>>()?) })
}

fn only<'t>(runs: Vec<Run<'t>>, line: Option<usize>, source: &str) -> Result<Run<'t>> {
    let picked = line.filter(|_| runs.len() > 1).map(|line| on_line(&runs, line, source, Run::range));
    let (runs, problem) = match picked {
        Some(picked) if picked.is_empty() => (runs, ", none of them on that line"),
        Some(picked) => (live_if_any(picked), " on that line"),
        None => (live_if_any(runs), ""),
    };
    if let [run] = runs[..] {
        return Ok(run);
    }
    let with_surroundings = |run: &Run<'_>| {
        let (before, after) = source.split_at(run.first.start());
        let before = text::tail(before, 60).rsplit('\n').next().unwrap_or_default().trim_start();
        (run.first.start(), format!("{before}{}", text::head(after, 80).lines().next().unwrap_or_default()))
    };
    bail!(
        "`match_form` matches {} places{problem}.{}\nPick one with `line` or a larger `match_form`, or set `replace_all`.",
        runs.len(),
        list_places(source, runs.iter().map(with_surroundings)),
    )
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
    let prefix = parent.children().next().map_or("", Node::text);
    ensure!(
        parent.kind().is_collection(),
        "One form must follow the `{prefix}` at {}. Include it in `match_form`.",
        place()
    );
    let is_branches =
        parent.parent().is_some_and(|it| matches!(it.kind(), Kind::Conditional | Kind::SplicingConditional));
    if breaks_pairs && (parent.kind() == Kind::Map || is_branches) {
        let is_unsure = parent.forms().any(|form| is_splice(form.kind())) || parent.forms().count() % 2 == 1;
        ensure!(is_unsure, "The pairs at {} would be left with a key that has no value.", place());
    }
    Ok(())
}

/// Refuses code that reads by itself, but not where it would stand.
fn check_place(run: Run<'_>, code: &Code<'_>, source: &str) -> Result<()> {
    let place = |node: Node<'_>| Position::of(source, node.start());
    if let Some(outer) = run.first.ancestors().find(|outer| code.has_short_function && outer.kind() == Kind::Fn) {
        bail!("That would put a `#(…)` inside the one at {}, and they cannot nest. Use `fn`.", place(outer));
    }
    let Some((parent, kind)) = run.first.parent().zip(code.first_form) else { return Ok(()) };
    let (wanted, name) = match parent.kind() {
        Kind::Conditional | Kind::SplicingConditional => (Kind::List, "list"),
        Kind::NamespacedMap => (Kind::Map, "map"),
        _ => return Ok(()),
    };
    ensure!(kind == wanted, "A {name} must follow the prefix at {}. Include that in `match_form`.", place(parent));
    Ok(())
}

struct Pattern<'p> {
    tokens: Vec<&'p str>,
    minds_comments: bool,
}

impl<'p> Pattern<'p> {
    fn new(code: &'p str, minds_comments: bool) -> Self {
        let mut pattern = Self { tokens: Vec::new(), minds_comments };
        pattern.tokens = pattern.tokens_of(code).map(|(token, _)| token).collect();
        pattern
    }

    /// Those that count, each with its end.
    fn tokens_of<'c>(&self, code: &'c str) -> impl Iterator<Item = (&'c str, usize)> + use<'c> {
        let minds_comments = self.minds_comments;
        Lexer::new(code).filter_map(move |token| match token.kind {
            Kind::Comment if minds_comments => Some((code[token.range()].trim_end(), token.end)),
            kind => (!kind.is_trivia()).then(|| (&code[token.range()], token.end)),
        })
    }

    /// Each node at which the pattern's first token stands, with how many tokens match from there, and their end.
    fn starts<'t>(&self, tree: &'t Tree<'_>) -> impl Iterator<Item = (Node<'t>, usize, usize)> {
        let (source, first) = (tree.text(), self.tokens[0]);
        let starts = tree.root().descendants().filter(move |node| {
            let is_tag = || node.preceding().next().is_some_and(|marker| marker.text() == "#");
            source.as_bytes()[node.start()] == first.as_bytes()[0]
                && !matches!(node.kind(), Kind::Open | Kind::Marker)
                && !is_tag()
        });
        starts.map(move |node| {
            let pairs = self.tokens_of(&source[node.start()..]).zip(&self.tokens);
            let same = pairs.take_while(|((token, _), wanted)| token == *wanted);
            let (count, length) = same.fold((0, 0), |(count, _), ((_, end), _)| (count + 1, end));
            (node, count, node.start() + length)
        })
    }

    /// In order, and never overlapping.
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
    fn not_found(&self, tree: &Tree<'_>, wanted: &str) -> anyhow::Error {
        let mut near: Vec<_> =
            self.starts(tree).filter(|(_, count, _)| (2..self.tokens.len()).contains(count)).collect();
        near.sort_by_key(|(_, count, _)| std::cmp::Reverse(*count));
        near.truncate(MAX_NEAR_MISSES);
        let describe = |(node, count, end): &(Node<'_>, usize, usize)| {
            let found = self.tokens_of(&tree.text()[*end..]).next().map_or("", |(token, _)| token);
            let (found, sent) = (text::shorten(found, 40), text::shorten(self.tokens[*count], 40));
            (node.start(), format!("{}  has `{found}` where you sent `{sent}`", on_one_line(node.text())))
        };
        let heading = if near.is_empty() { "" } else { "\nThe nearest are:" };
        anyhow!(
            "Could not find form: {}{heading}{}",
            on_one_line(wanted),
            list_places(tree.text(), near.iter().map(describe))
        )
    }
}
