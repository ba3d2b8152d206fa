//! Judges whether the best reading mends a slip of closers, or only hides a line that was lost or cut off.
//!
//! Either leaves the same imbalance. But a slip leaves sound code behind, and a lost line leaves signs, which
//! `config/repair-signs.txt` weighs.

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::frame::Frame;
use super::lost_code::surplus;
use super::search::{Fix, Reading};
use super::tokens::{Class, FormToken, Place, Tokens};
use super::{Cost, LooseEnds};
use crate::syntax::{Kind, Node, parse};

/// Only these signs show that a single line was cut off.
const ON_ONE_LINE: [&str; 4] = ["lacks-a-part", "only-signature", "ends-on-opener", "ends-long-text"];

/// A row has a sign's name, its weights when closers are missing and when they are spare, and its meaning.
type Row = (&'static str, [Cost; 2], &'static str);

static TABLE: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let (numbers, meaning) = line.split_once(" : ")?;
        let mut fields = numbers.split_whitespace();
        Some((fields.next()?, [fields.next()?.parse().ok()?, fields.next()?.parse().ok()?], meaning))
    };
    let lines = include_str!("../../../config/repair-signs.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| row(line).expect("the table is well formed")).collect()
});

/// This is one broken form, and its best reading.
pub struct Case<'a> {
    pub text: &'a str,
    pub tokens: &'a Tokens,
    pub reading: &'a Reading,
    /// This is the form as the reading has it.
    pub code: &'a str,
    /// What was written is one line, as at a REPL, and not one line that is left of a file's form.
    pub is_one_liner: bool,
    pub loose_ends: &'a LooseEnds,
}

#[derive(Default)]
struct Signs(Vec<&'static str>);

impl Signs {
    fn note(&mut self, sign: &'static str, is_there: bool) {
        if is_there && !self.0.contains(&sign) {
            self.0.push(sign);
        }
    }

    /// Notes each sign whose bound `amount` reaches.
    fn grade(&mut self, amount: Cost, signs: &[(Cost, &'static str)]) {
        signs.iter().for_each(|(least, sign)| self.note(sign, amount >= *least));
    }
}

/// This is an open collection, as the reading is gone through.
#[derive(Default)]
struct Open<'t> {
    frame: Frame<'t>,
    opener: Option<&'t FormToken>,
    /// This many openers come before its own.
    number: usize,
    /// This column is just past its opener.
    inside: i32,
    head: &'t str,
    /// This is its latest child, and that one's head.
    latest: Option<(Class, &'t str)>,
    children: usize,
    /// Its children stand in these columns, of which the first few are kept.
    columns: Vec<i32>,
    /// This many of its children start a line.
    lines: usize,
    /// One of those is deeper than anything in it accounts for.
    has_deep_line: bool,
    has_default: bool,
    vectors: usize,
}

/// Gives the strongest signs in words, if they say that code is missing.
pub fn of_missing_code(case: &Case<'_>) -> Option<String> {
    let balance = case.tokens.gaps[0].balance_after - case.tokens.gaps[0].closers.len() as i32;
    let side = usize::from(balance < 0);
    let mut signs = Signs::default();
    signs.note("always", true);
    signs.note("wrong-type", balance == 0);
    signs.note("few-lines", case.code.trim().lines().nth(3).is_none());
    signs.note("several-places", case.reading.fixes.len() > 1);
    let left_open = go_through(case, &mut signs);
    weigh_names(case, &left_open, &mut signs);
    let mut rows: Vec<&Row> = TABLE.iter().filter(|row| signs.0.contains(&row.0)).collect();
    // No line can be lost from a one-liner, and slips there are many.
    let is_exempt = case.is_one_liner && !signs.0.iter().any(|sign| ON_ONE_LINE.contains(sign));
    let is_likely = rows.iter().map(|row| row.1[side]).sum::<Cost>() > 0;
    rows.retain(|row| row.1[side] > 0 && row.2 != "-");
    rows.sort_by_key(|row| -row.1[side]);
    let mut reasons: Vec<&str> = Vec::new();
    rows.iter().for_each(|row| reasons.extend((!reasons.contains(&row.2)).then_some(row.2)));
    reasons.truncate(2);
    (is_likely && !is_exempt).then(|| reasons.join(", and "))
}

/// Gives the indexes, among the form's openers, of those that the reading had to close.
fn go_through(case: &Case<'_>, signs: &mut Signs) -> Vec<usize> {
    let Case { text, tokens, reading, .. } = *case;
    let (mut open, mut shift, mut top_level_forms) = (vec![Open::default()], reading.first_shift, 0);
    let mut fixes = reading.fixes.iter().peekable();
    let (mut line_start, mut openers, mut left_open) = (0, 0, Vec::new());
    for (index, gap) in tokens.gaps.iter().enumerate() {
        let (written, token) = (tokens.written(gap), tokens.list.get(index));
        let meant = match fixes.next_if(|(at, _)| *at == index) {
            Some((_, Fix::Closers(count))) => Some(*count),
            _ => None,
        };
        let depth = open.len() - 1;
        let closed = open.split_off(open.len() - meant.unwrap_or(written.len()).min(depth));
        shift += closed.len() as i32 - written.len() as i32;
        let Some(inner) = open.last_mut() else { break };
        if meant.is_some() {
            let blanks = &text[gap.start..token.map_or(text.len(), |token| token.start)];
            let line =
                &text[tokens.list.get(line_start).map_or(gap.start, |first| first.start.min(gap.start))..gap.start];
            let last = index.checked_sub(1).map(|last| &tokens.list[last]);
            judge_gap(signs, gap.place, blanks, surplus(line) - written.len() as i32, written, last);
            judge_closed(signs, &closed, written, last);
            let off_by = closed.len().abs_diff(written.len()) as Cost;
            match gap.place {
                Place::FormEnd => signs.grade(off_by, &[(2, "two-at-end"), (3, "three-at-end"), (4, "four-at-end")]),
                _ => signs.grade(off_by, &[(2, "two-within")]),
            }
            left_open.extend(closed.iter().rev().skip(written.len()).map(|it| it.number));
            let ends_text = token.is_none() && blanks.trim_start_matches([')', ']', '}']).trim().is_empty();
            signs.note("ends-long-text", ends_text && text[..gap.start].matches("\n(").nth(4).is_some());
            signs.note("deep-line-here", closed.iter().any(|it| it.has_deep_line) || inner.has_deep_line);
            if written.len() >= depth && closed.len() < depth {
                let head = open.get(1).map_or("", |top| top.head);
                let is_whole = open[1..].iter().all(|it| it.frame.close() < 20) && token.is_some();
                let is_function = matches!(head, "defn" | "defn-" | "defmethod") && starts_call(tokens, index);
                let stands_alone = head.contains("deftest") || (is_function && !uses_parameters(case, index));
                signs.note("rest-stands-alone", is_whole && stands_alone);
                signs.note("ends-before-call", is_whole && starts_call(tokens, index));
                signs.note("ends-paragraph", blanks.matches('\n').count() > 1);
            }
        }
        let (Some(token), Some(inner)) = (token, open.last_mut()) else { break };
        if token.starts_line {
            (line_start, shift) = (index, if index > 0 { 0 } else { shift });
        }
        let cost = inner.frame.add(token, &token.callee, shift, tokens.indent_style);
        let is_near = reading.fixes.iter().any(|(at, _)| *at == index);
        signs.grade(cost, &[(40, "odd-place"), (70, "very-odd-place")]);
        signs.grade(if is_near { cost } else { 0 }, &[(20, "odd-next")]);
        let column = token.column + shift;
        if inner.opener.is_some() && token.starts_line {
            let is_deep = column > inner.inside + 1 && !inner.columns.contains(&column);
            let is_value = tokens.list[index - 1].class == Class::Keyword;
            signs.note("deep-line", is_deep && !is_value);
            signs.note("one-step-deep", is_deep && !is_value && (2..=3).contains(&(column - inner.inside)));
            signs.note(
                "aligned-body",
                inner.lines == 0 && inner.children > 1 && column == inner.columns[1] && cost > 10,
            );
            inner.has_deep_line |= is_deep && !is_value;
            inner.lines += 1;
        }
        if inner.opener.is_none() {
            top_level_forms += 1;
            signs.note("starts-indented", top_level_forms == 1 && token.column > 0);
            signs.note("indented-form", top_level_forms > 1 && token.column > 0);
        } else if inner.children == 0 {
            inner.head = &text[token.start..token.end];
        }
        inner.columns.extend((inner.children < 16).then_some(column));
        inner.children += 1;
        let word = |token: &FormToken| &text[token.start..token.end];
        inner.latest =
            Some((token.class, word(tokens.list.get(index + 1).filter(|_| token.opens.is_some()).unwrap_or(token))));
        inner.vectors += usize::from(token.class == Class::Vector);
        inner.has_default |= inner.children % 2 == 0 && (token.class == Class::Keyword || word(token) == "true");
        if let Some(class) = token.opens {
            let frame = inner.frame.open(token, class, shift);
            open.push(Open {
                frame,
                opener: Some(token),
                number: openers,
                inside: token.inside + shift,
                ..Open::default()
            });
            openers += 1;
        }
    }
    // A definition stands at the margin, so its first line cannot have lost its indentation.
    signs.note(
        "shifted",
        reading.first_shift > 0 && text[tokens.list.first().map_or(0, |first| first.start)..].starts_with("(def"),
    );
    left_open
}

/// Says whether the tokens from `index` on name a parameter of the function that the form defines.
fn uses_parameters(case: &Case<'_>, index: usize) -> bool {
    let (first, rest) = case.tokens.list.split_at(index);
    let word = |token: &FormToken| &case.text[token.start..token.end];
    let signature = first.iter().skip_while(|it| it.class != Class::Vector).take_while(|it| it.class != Class::List);
    let parameters: FxHashSet<&str> = signature.filter(|it| it.class.is_symbol()).map(word).collect();
    rest.iter().any(|token| parameters.contains(word(token).rsplit(['~', '@', ' ']).next().unwrap_or_default()))
}

fn starts_call(tokens: &Tokens, index: usize) -> bool {
    matches!(&tokens.list[index..], [list, head, ..] if list.class == Class::List && head.class.is_symbol())
}

/// `line_surplus` counts the openers less the closers of the line before the gap, as it was written.
fn judge_gap(
    signs: &mut Signs,
    place: Place,
    blanks: &str,
    line_surplus: i32,
    written: &[u8],
    last: Option<&FormToken>,
) {
    signs.note("mid-line", place == Place::MidLine);
    signs.note("line-end", place == Place::LineEnd);
    signs.note("line-left-open", line_surplus > 0);
    signs.note("line-is-even", line_surplus == 0);
    signs.note("even-line-within", line_surplus == 0 && place == Place::LineEnd);
    signs.note("closes-others", line_surplus < 0);
    signs.note("ends-on-opener", written.is_empty() && last.is_some_and(|last| last.opens.is_some()));
    signs.note("ends-on-unknown", written.is_empty() && last.is_some_and(|last| last.class == Class::Unknown));
    signs.note(
        "ends-on-blank",
        place != Place::MidLine && blanks.lines().next().is_some_and(|rest| rest.ends_with(' ')),
    );
}

/// These collections end in the gap, the innermost last. Those that the written closers do not cover may be unfinished.
fn judge_closed(signs: &mut Signs, closed: &[Open<'_>], written: &[u8], last: Option<&FormToken>) {
    let added = &closed[..closed.len().saturating_sub(written.len())];
    let worst = added.iter().map(|it| it.frame.close()).max().unwrap_or(0);
    signs.grade(worst, &[(20, "seems-short"), (38, "usually-longer"), (55, "lacks-a-part")]);
    signs.note("inner-is-short", closed[added.len()..].iter().any(|it| it.frame.close() >= 38));
    signs.note("other-type", closed.iter().rev().zip(written).any(|(it, closer)| it.frame.closer != *closer));
    let Some(innermost) = added.last() else { return };
    let is_on_last_line = |it: &Open<'_>| it.opener.zip(last).is_some_and(|(opener, last)| opener.line == last.line);
    signs.note("has-several-lines", innermost.lines > 1);
    signs.note("closes-only-top", added.len() == 1 && innermost.opener.is_some_and(|opener| opener.column == 0));
    signs.note("one-argument", is_on_last_line(innermost) && innermost.children <= 2);
    signs.note("body-on-first-line", added.iter().any(|it| is_on_last_line(it) && it.frame.takes_body()));
    signs.note("open-ended", innermost.frame.close() > 0);
    signs.note("is-wrapper", innermost.frame.takes_body() && innermost.lines == 1);
    for it in added {
        let (class, latest) = it.latest.unwrap_or((Class::Opaque, ""));
        let is_definition = it.head.contains("def");
        let is_preamble = (class == Class::Text && it.vectors == 0)
            || (class == Class::Map && matches!(latest, ":pre" | ":post" | ":added"));
        signs.note("only-preamble", is_definition && is_preamble && it.lines > 0);
        signs.note(
            "only-signature",
            is_definition
                && it.lines <= 1
                && (it.children == 2
                    || (class == Class::Vector && it.vectors == 1 && !matches!(it.head, "def" | "defonce"))),
        );
        let is_step = latest.ends_with('!')
            || latest.starts_with(['.'])
            || latest.starts_with("print")
            || latest.starts_with("log")
            || latest.contains("assert");
        signs.note("ends-on-effect", it.frame.takes_body() && it.lines == 1 && is_step);
        signs.note(
            "no-default",
            match it.head {
                "cond" => !it.has_default,
                "case" => it.children % 2 == 0,
                "try" => !matches!(latest, "catch" | "finally"),
                _ => false,
            },
        );
        signs.note(
            "in-list",
            it.head.starts_with(':')
                || it.head.starts_with("extend")
                || matches!(it.head, "defrecord" | "deftype" | "defprotocol" | "reify"),
        );
        signs.note("in-test", it.head.ends_with("test") || it.head.ends_with("testing"));
    }
    let ends_in_effect = |it: &Open<'_>| matches!(it.head, "do" | "try" | "->" | "->>" | "cond->" | "and" | "or");
    signs.note(
        "short-chain",
        added.iter().any(|it| ends_in_effect(it) && it.children <= 2 + usize::from(it.head.ends_with('>'))),
    );
}

fn weigh_names(case: &Case<'_>, left_open: &[usize], signs: &mut Signs) {
    let (tree, LooseEnds { unknown, unbound, unused }) = (parse(case.code), case.loose_ends);
    let symbols: Vec<Node<'_>> = tree.root().descendants().filter(|node| node.is_leaf()).collect();
    let at = |range: &Range<usize>| symbols.get(symbols.partition_point(|it| it.start() < range.start)).copied();
    let is_head =
        |node: &Node<'_>| node.parent().is_some_and(|it| it.head().is_some() && it.forms().next() == Some(*node));
    let values: Vec<&str> = unknown.iter().filter_map(at).filter(|node| !is_head(node)).map(Node::text).collect();
    signs.note("unknown-short", values.iter().any(|name| name.len() <= 3));
    signs.note("unknown-name", !values.is_empty());
    // A function may well be called before it is written, but a name that ends the text may have been cut.
    let code_end = case.code.trim_end_matches(|it: char| it.is_whitespace() || ")]}".contains(it)).len();
    signs.note("unbound-name", unbound.iter().filter_map(at).any(|node| !is_head(&node) || node.end() == code_end));

    let openers: Vec<Node<'_>> = symbols.iter().copied().filter(|leaf| leaf.kind() == Kind::Open).collect();
    let left_open: Vec<Node<'_>> = left_open.iter().filter_map(|number| openers.get(*number)?.parent()).collect();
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
        in_earnest += Cost::from(is_let(head) || is_parameter);
    }
    signs.grade(in_earnest, &[(2, "unused-names")]);
}
