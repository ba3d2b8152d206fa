//! Carries the comments inside a match over to its replacement, when the caller named them in neither.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::syntax::{Kind, Lexer, TextEdits, Token};

const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

pub fn comments_of(code: &str) -> impl Iterator<Item = &str> {
    Lexer::new(code).filter(|token| token.kind == Kind::Comment).map(|token| code[token.range()].trim_end())
}

/// Gives `new` with those comments of `old` that `is_named` rejects, each beside the code that it stood by.
pub fn carry_over(old: &str, new: &str, is_named: impl Fn(&str) -> bool) -> Option<String> {
    comments_of(old).find(|comment| !is_named(comment))?;
    let code_of = |text| Lexer::new(text).filter(|token| !token.kind.is_trivia()).collect::<Vec<Token>>();
    let (old_code, new_code) = (code_of(old), code_of(new));
    let old_words: Vec<&str> = old_code.iter().map(|token| &old[token.range()]).collect();
    let new_words: Vec<&str> = new_code.iter().map(|token| &new[token.range()]).collect();
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_words, &new_words, deadline);
    // This gives the new tokens that stand for an old one.
    let successors = |index: usize| match steps.iter().map(|step| step.as_tag_tuple()).find(|it| it.1.contains(&index))
    {
        Some((DiffTag::Equal, from, to)) => to.start + index - from.start..to.start + index - from.start + 1,
        Some((_, _, to)) => to,
        None => new_code.len()..new_code.len(),
    };

    let mut placed: Vec<(usize, bool, &str, &str)> = Vec::new();
    for token in Lexer::new(old).filter(|token| token.kind == Kind::Comment) {
        let (comment, next) = (old[token.range()].trim_end(), old_code.partition_point(|it| it.start < token.start));
        let has_own_line = next == 0 || old[old_code[next - 1].end..token.start].contains('\n');
        let mut gap = if has_own_line { successors(next).start } else { successors(next - 1).end };
        while gap > 0 && matches!(new_code[gap - 1].kind, Kind::Marker | Kind::Open) {
            gap -= 1;
        }
        while new_code.get(gap).is_some_and(|token| token.kind == Kind::Close) {
            gap += 1;
        }
        let below = old[token.end..].trim_start_matches('\n');
        let indent = &below[..below.len() - below.trim_start_matches([' ', '\t']).len()];
        placed.extend((!is_named(comment)).then_some((gap, has_own_line, comment, indent)));
    }
    placed.sort_by_key(|(gap, ..)| *gap);

    let mut edits = TextEdits::default();
    for group in placed.chunk_by(|left, right| left.0 == right.0) {
        let (gap, has_own_line, _, indent) = group[0];
        let start = gap.checked_sub(1).map_or(0, |before| new_code[before].end);
        let end = new_code.get(gap).map_or(new.len(), |token| token.start);
        let between = &new[start..end];
        let line_break = format!("\n{}", between.rsplit_once('\n').map_or(indent, |(_, own)| own));
        let lines: Vec<&str> = comments_of(between).chain(group.iter().map(|(_, _, comment, _)| *comment)).collect();
        let lead = if gap == 0 {
            ""
        } else if has_own_line {
            &line_break
        } else {
            " "
        };
        edits.push(start..end, [lead, &lines.join(&line_break), &line_break].concat());
    }
    Some(edits.apply(new))
}
