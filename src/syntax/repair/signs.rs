//! Gathers the signs that tell a slip of closers from a line that was lost or cut off.
//!
//! Either leaves the same imbalance. But a slip leaves sound code behind, and a lost line leaves signs, which
//! [`super::verdict`] weighs.

use rustc_hash::FxHashSet;

use super::frame::Frame;
use super::lost_code::surplus;
use super::search::{Fix, Reading};
use super::tokens::{Class, FormToken, Place, Prefix, Tokens};
use super::{Cost, LooseEnds, name_signs, shapes};

/// This is one broken form, and its best reading.
pub struct Case<'a> {
    pub text: &'a str,
    pub tokens: &'a Tokens,
    pub reading: &'a Reading,
    /// The next reading costs this much more.
    pub lead: Cost,
    /// This is the form as the reading has it.
    pub code: &'a str,
    /// What was written is one line, as at a REPL, and not one line that is left of a file's form.
    pub is_one_liner: bool,
    pub loose_ends: &'a LooseEnds,
}

/// A sign is a name, or `name=value`.
#[derive(Default)]
pub struct Signs(pub Vec<String>);

impl Signs {
    pub fn has(&self, sign: &str) -> bool {
        self.0.iter().any(|it| it == sign)
    }

    pub(super) fn note(&mut self, sign: &str, is_there: bool) {
        if is_there && !self.has(sign) {
            self.0.push(sign.into());
        }
    }

    /// Notes a word of the code, if it is one that says something in any project.
    pub(super) fn word(&mut self, sign: &str, word: &str) {
        let name = word.rsplit('/').next().unwrap_or(word);
        let is_common =
            shapes::listed(name).is_some() || matches!(word, ":require" | ":import" | ":use" | "(" | "[" | "{");
        let kind = match name {
            _ if is_common => name,
            "" => "nothing",
            _ if word.starts_with(':') => "keyword",
            _ if word.starts_with('"') => "string",
            _ if word.starts_with('.') => "method",
            _ if word.ends_with('.') => "constructor",
            _ if name.starts_with("def") => "definer",
            _ if name.ends_with('!') => "effect",
            _ if name.ends_with('?') => "predicate",
            _ if word.contains('/') => "qualified",
            _ => "other",
        };
        self.note(&format!("{sign}={kind}"), true);
    }

    /// Notes each sign whose bound `amount` reaches.
    pub(super) fn grade(&mut self, amount: Cost, signs: &[(Cost, &str)]) {
        signs.iter().for_each(|(least, sign)| self.note(sign, amount >= *least));
    }

    /// Notes `sign>bound` for each bound that `amount` is over.
    pub(super) fn measure(&mut self, sign: &str, amount: impl TryInto<Cost>, bounds: &[Cost]) {
        let amount = amount.try_into().unwrap_or(Cost::MAX);
        bounds.iter().filter(|bound| amount > **bound).for_each(|bound| self.note(&format!("{sign}>{bound}"), true));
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
    /// Its latest two children start alike.
    is_repeating: bool,
    /// This many children had the last of its collections that ended.
    last_size: Option<usize>,
}

pub fn gather(case: &Case<'_>) -> Signs {
    let balance = case.tokens.gaps[0].balance_after - case.tokens.gaps[0].closers.len() as i32;
    let mut signs = Signs::default();
    signs.note("always", true);
    signs.note("missing", balance > 0);
    signs.note("spare", balance < 0);
    signs.note("wrong-type", balance == 0);
    signs.note("one-liner", case.is_one_liner);
    signs.note("several-places", case.reading.fixes.len() > 1);
    signs.measure("lead", case.lead, &[12, 25, 45]);
    let left_open = go_through(case, &mut signs);
    name_signs::gather(case, &left_open, &mut signs);
    signs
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
            judge_setting(case, signs, index, inner, &closed);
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
            signs.note("ends-long-text", signs.has("ends-text") && text[..gap.start].matches("\n(").nth(4).is_some());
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
        inner.last_size = closed.first().map(|it| it.children).or(inner.last_size);
        if token.starts_line {
            (line_start, shift) = (index, if index > 0 { 0 } else { shift });
        }
        let cost = inner.frame.add(token, &token.callee, shift, tokens.indent_style);
        let is_near = reading.fixes.iter().any(|(at, _)| *at == index);
        signs.grade(cost, &[(40, "odd-place"), (70, "very-odd-place")]);
        signs.grade(if is_near { cost } else { 0 }, &[(20, "odd-next")]);
        signs.measure("next-cost", if is_near { cost } else { 0 }, &[5, 40]);
        let before = reading.fixes.first().is_some_and(|(at, _)| index < *at);
        signs.measure(if before { "odd-above" } else { "odd-below" }, cost, &[30, 55]);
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
        let latest =
            Some((token.class, word(tokens.list.get(index + 1).filter(|_| token.opens.is_some()).unwrap_or(token))));
        inner.is_repeating = std::mem::replace(&mut inner.latest, latest) == latest;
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

/// Notes where the gap at `index` lies. `closed` end there, the innermost last, and `around` goes on.
fn judge_setting(case: &Case<'_>, signs: &mut Signs, index: usize, around: &Open<'_>, closed: &[Open<'_>]) {
    let Case { text, tokens, .. } = *case;
    let (gap, next) = (&tokens.gaps[index], tokens.list.get(index));
    let Some(last) = index.checked_sub(1).map(|last| &tokens.list[last]) else { return };
    let written = tokens.written(gap);
    signs.note("form-end", gap.place == Place::FormEnd);
    signs.note("no-closer", written.is_empty());
    signs.measure("closers", written.len(), &[1, 2, 4]);
    signs.measure("depth", closed.len(), &[1, 2, 3, 5]);
    let form_start = tokens.list[..index].iter().rposition(|it| it.column <= tokens.margin).unwrap_or(0);
    signs.measure("line", last.line - tokens.list[form_start].line + 1, &[1, 2, 3, 5, 8, 15, 30]);
    signs.note(&format!("ends-on={:?}", last.class).to_lowercase(), true);
    signs.note("ends-on-sugar", text[last.start..last.end].ends_with(['^', ':', '#', '&']));
    signs.note("ends-on-head", index > 1 && tokens.list[index - 2].opens == Some(Class::List));
    let line_start = tokens.list[..index].iter().rposition(|it| it.starts_line).unwrap_or(0);
    signs.measure("words", index - line_start, &[1, 2, 4, 8]);
    name_signs::judge_last_word(text, last.start..last.end, written.is_empty(), signs);

    // A slip at the end of a form leaves its last line closing what the lines above opened, or at least trying to.
    let line_opens = closed.iter().filter(|it| it.opener.is_some_and(|opener| opener.line == last.line)).count();
    signs.measure("reaches-up", closed.len() - line_opens, &[0, 1, 2, 3]);
    signs.note("even-end", gap.place == Place::FormEnd && line_opens == written.len());
    signs.note("only-word", index - line_start == 1 && written.is_empty());
    let after = &text[gap.start..next.map_or(text.len(), |next| next.start)];
    signs.note("comment-below", after.lines().skip(1).any(|line| line.contains(';')));
    signs.note("comment-beside", after.lines().next().is_some_and(|line| line.contains(';')));
    signs.note("blank-below", after.matches('\n').nth(1).is_some());
    let rest = &text[last.end..];
    if rest.trim_start_matches([')', ']', '}']).trim().is_empty() {
        signs.note("ends-text", true);
        signs.measure("forms-above", text.matches("\n(").count(), &[0, 2, 10, 25]);
        name_signs::judge_promises(text, signs);
    }
    if let Some(next) = next.filter(|next| next.starts_line && gap.place == Place::LineEnd) {
        signs.note(&format!("next={:?}", next.class).to_lowercase(), true);
        signs.measure("next-indent", next.column - tokens.list[line_start].column, &[-5, -1, 0]);
        signs.word("around", around.head);
    }

    let added = &closed[..closed.len().saturating_sub(written.len())];
    added.iter().for_each(|it| signs.word("in", it.head));
    signs.note("in-vector", added.iter().any(|it| it.frame.closer == b']'));
    signs.note("in-map", added.iter().any(|it| it.frame.closer == b'}'));
    let outer = closed.get(added.len());
    signs.word("after", outer.map_or("", |it| it.head));
    signs.measure("after-size", outer.map_or(0, |it| it.children), &[1, 2, 3]);
    let Some((innermost, others)) = added.split_last() else { return };
    let kind = |it: &Open<'_>| {
        if it.frame.closer == b')' { None } else { Some(if it.frame.closer == b']' { "[" } else { "{" }) }
    };
    let parent = others.last().unwrap_or(around);
    let is_conditional = innermost.opener.is_some_and(|opener| opener.prefix == Prefix::Conditional);
    let holds_whole_forms = others.is_empty() && around.opener.is_none() && innermost.children % 2 == 0;
    signs.note(
        "whole-conditional",
        is_conditional && holds_whole_forms && (!written.is_empty() || last.class == Class::Opaque),
    );
    signs.word("closes", kind(innermost).unwrap_or(innermost.head));
    signs.word("under", kind(parent).unwrap_or(parent.head));
    signs.measure("size", innermost.children, &[1, 2, 3, 4, 6]);
    signs.measure("rows", innermost.lines, &[0, 2, 4]);
    signs.note("half-pair", innermost.children % 2 == usize::from(innermost.frame.closer != b')'));
    signs.note("closer-expected", written.is_empty() && innermost.frame.close() <= 0);
    signs.word("second", others.len().checked_sub(2).map_or("", |outer| others[outer].head));
    signs.note("repeating", innermost.is_repeating);
    signs.note("outer-repeating", others.iter().any(|it| it.is_repeating));
    signs.note("takes-body", innermost.frame.takes_body());
    signs.note("opened-here", innermost.opener.is_some_and(|opener| opener.line == last.line));
    signs.measure("unfinished", innermost.frame.close(), &[-1, 5, 9, 15, 39, 70]);
    if let Some((class, head)) = innermost.latest.filter(|(class, _)| class.is_collection()) {
        signs.note(&format!("last-part={class:?}").to_lowercase(), true);
        signs.word("last-call", if class == Class::List { head } else { "" });
    }
    if let Some(size) = parent.last_size.filter(|_| parent.is_repeating || innermost.frame.closer != b')') {
        signs.note("shorter-than-sibling", innermost.children < size);
        signs.note("as-long-as-sibling", innermost.children == size);
    }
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
    signs.measure("line-opens", line_surplus, &[1, 2]);
    signs.measure("line-closes", -line_surplus, &[1, 2]);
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
