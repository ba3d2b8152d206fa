//! Recognises text that is unbalanced because code was doubled or lost, which no change of closers would mend.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffTag};

use super::causes::Refusal;
use crate::base::text;
use crate::syntax::forms::{on_one_line, top_level};
use crate::syntax::{Kind, Lexer, Token, errors, parse};

const MAX_DOUBLED_LINES: usize = 40;
const MAX_TRIES: usize = 8;
/// This many equal words are kept on each side of a change, since a deletion may slide along them.
const CONTEXT_WORDS: usize = 256;
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// Counts openers less closers.
pub fn surplus(code: &str) -> i32 {
    Lexer::new(code).map(|token| i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close)).sum()
}

/// Refuses a text that would balance if some lines did not come twice in a row.
pub fn ensure_nothing_doubled(text: &str) -> Result<(), Refusal> {
    let starts =
        text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line.trim())));
    let lines: Vec<(usize, &str)> = starts.filter(|(_, line)| !line.is_empty()).collect();
    let (total, mut tries) = (surplus(text), 0);
    for length in 1..=MAX_DOUBLED_LINES {
        let mut same = 0;
        for (index, (line, next)) in lines.iter().zip(&lines[length.min(lines.len())..]).enumerate() {
            same = if line.1 == next.1 { same + 1 } else { 0 };
            if same != length {
                continue;
            }
            let (first, second) = (lines[index + 1 - length].0, lines[index + 1].0);
            let has_code = Lexer::new(&text[first..second]).any(|it| !it.kind.is_trivia() && it.kind != Kind::Close);
            if !has_code || surplus(&text[first..second]) != total || errors(&text[first..second]).is_empty() {
                continue;
            }
            if errors(&[&text[..first], &text[second..]].concat()).is_empty() {
                let what = if length == 1 {
                    "this line repeats the one".into()
                } else {
                    format!("{length} lines repeat those")
                };
                return Err(Refusal::at(
                    text,
                    second,
                    &format!("{what} above. Without the copy, the delimiters balance"),
                ));
            }
            tries += 1;
            if tries == MAX_TRIES {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Gives a keyword that some map of `code` has as two of its keys. Such a map does not read, so lines were doubled.
pub fn doubled_key(code: &str) -> Option<String> {
    let tree = parse(code);
    let is_splice = |kind| matches!(kind, Kind::UnquoteSplicing | Kind::SplicingConditional | Kind::Conditional);
    tree.root().descendants().filter(|node| node.kind() == Kind::Map).find_map(|map| {
        let mut seen = FxHashSet::default();
        let mut keys = map.forms().take_while(|form| !is_splice(form.kind())).step_by(2);
        keys.find(|key| key.kind() == Kind::Keyword && !seen.insert(key.text()))
            .map(|key| text::shorten(key.text(), 80))
    })
}

/// Refuses a `broken` text whose missing delimiters went with some code that the text `before` it had.
pub fn ensure_nothing_lost(before: &str, broken: &str) -> Result<(), Refusal> {
    let total = surplus(broken);
    if total == 0 {
        return Ok(());
    }
    if !errors(before).is_empty() || !errors(broken).iter().any(|error| error.is_delimiter()) {
        return Ok(());
    }
    let (old, new) = words_around_change(before, broken);
    let old_words: Vec<&str> = old.iter().map(|token| &before[token.range()]).collect();
    let new_words: Vec<&str> = new.iter().map(|token| &broken[token.range()]).collect();
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let gone = |at: usize, lost: &str| {
        let lost = text::shorten(on_one_line(lost).trim(), 80);
        Err(Refusal::at(
            broken,
            at,
            &format!("`{lost}` was here, and its delimiters went with it. Send all of the code, balanced"),
        ))
    };
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_words, &new_words, deadline) {
        let (tag, mut from, mut to) = step.as_tag_tuple();
        // A deletion can be aligned in several ways, and the true one starts with its opener.
        let ends_on_opener = |from: &Range<usize>| old[from.end - 1].kind == Kind::Open;
        while tag == DiffTag::Delete
            && from.start.min(to.start) > 0
            && ends_on_opener(&from)
            && old_words[from.start - 1] == old_words[from.end - 1]
        {
            (from, to) = (from.start - 1..from.end - 1, to.start - 1..to.end - 1);
        }
        let is_cut = || to.len() == 1 && from.len() > 1 && old_words[from.start].starts_with(new_words[to.start]);
        if tag == DiffTag::Delete || (tag == DiffTag::Replace && is_cut()) {
            // This is all that lies between the words that stayed.
            let between = |tokens: &[Token], changed: &Range<usize>, text: &str| {
                let start = changed.start.checked_sub(1).map_or(0, |last| tokens[last].end);
                start..tokens.get(changed.end).map_or(text.len(), |next| next.start)
            };
            let (was, is) = (between(&old, &from, before), between(&new, &to, broken));
            if (surplus(&broken[is.clone()]) - surplus(&before[was.clone()])).signum() == total.signum() {
                return gone(is.start, &before[old[from.start].start..was.end]);
            }
        }
    }
    // A text that was written anew has few words in common, but one that was cut off lacks the definitions at the end.
    if total < 0 || new.len() >= old.len() {
        return Ok(());
    }
    let (old_count, last_name) = {
        let tree = parse(before);
        let forms = top_level(&tree);
        (forms.len(), forms.iter().rev().find_map(|form| form.name()).map(String::from))
    };
    let new_tree = parse(broken);
    let new_forms = top_level(&new_tree);
    let is_gone = |name: &String| words(broken).all(|word| broken[word.range()] != *name);
    match last_name.filter(|name| new_forms.len() < old_count && is_gone(name)) {
        Some(name) if new_forms.last().is_some_and(|last| !last.node.text().contains("\n(")) => {
            let reason = format!(
                "the text ends inside a form, and lacks `{name}`, so it seems cut off. Send all of it, balanced"
            );
            Err(Refusal::at(broken, broken.trim_end().len(), &reason))
        }
        _ => Ok(()),
    }
}

fn words(text: &str) -> impl Iterator<Item = Token> {
    Lexer::new(text).filter(|token| !token.kind.is_trivia() && token.kind != Kind::Close)
}

/// Gives the words of both texts, less most of those that they start and end with alike.
fn words_around_change(old: &str, new: &str) -> (Vec<Token>, Vec<Token>) {
    let is_same = |(left, right): &(Token, Token)| old[left.range()] == new[right.range()];
    let (old_count, new_count) = (words(old).count(), words(new).count());
    let same_start = words(old).zip(words(new)).take_while(is_same).count();
    let rest = old_count.min(new_count) - same_start;
    let ends = words(old).skip(old_count - rest).zip(words(new).skip(new_count - rest));
    let same_end = ends.fold(0_usize, |run, pair| if is_same(&pair) { run + 1 } else { 0 });
    let (skipped, dropped) = (same_start.saturating_sub(CONTEXT_WORDS), same_end.saturating_sub(CONTEXT_WORDS));
    let kept = |text: &str, count: usize| words(text).take(count - dropped).skip(skipped).collect();
    (kept(old, old_count), kept(new, new_count))
}
