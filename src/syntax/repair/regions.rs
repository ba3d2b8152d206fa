//! Finds the broken top-level forms, so that the search never sees the others.
//!
//! Closers cannot say where a broken form ends, so the left margin does: the text is cut into pieces
//! before each opener that stands there.

use std::ops::Range;

use super::indent_style::{IndentStyle, lines};
use crate::syntax::{Kind, Lexer};

/// This many of the pieces after a broken one may turn out to be its unindented body.
const MAX_FOLLOWERS: usize = 64;

/// A region is a broken form, with what follows it and might belong to it. It starts at the start of a line.
pub struct Region {
    pub range: Range<usize>,
    pub margin: i32,
    pub indent_style: IndentStyle,
    /// These are the followers that balance, each from its first token.
    pub healthy: Vec<Range<usize>>,
}

struct Piece {
    range: Range<usize>,
    first_token: usize,
    is_definition: bool,
    /// This is the last piece of the balanced run that starts with this one, if there is such a run.
    balanced_through: Option<usize>,
}

pub fn broken_regions(text: &str) -> Vec<Region> {
    let margin = lines(text).map(|line| line.column).min().unwrap_or(0);
    let mut pieces = cut(text, margin);
    find_balanced_runs(text, &mut pieces);

    let mut regions = Vec::new();
    let mut index = 0;
    // An unindented form began here, if its paragraph goes on. A spare closer may have ended it early.
    let mut unindented = None;
    while let Some(piece) = pieces.get(index) {
        let before = text[..piece.range.start].trim_end_matches(['\r', '\n']);
        if piece.is_definition || text[before.len()..piece.range.start].matches('\n').nth(1).is_some() {
            unindented = None;
        }
        match healthy_through(&pieces, index) {
            Some(last) => {
                if last > index && !is_bare_wrapper(&text[piece.range.clone()]) {
                    unindented.get_or_insert(piece.range.start);
                }
                index = last + 1;
            }
            None => regions.push(take_region(text, &pieces, &mut index, margin, unindented.take())),
        }
    }
    regions
}

/// Takes the broken piece at `index` and its followers, past which `index` moves.
fn take_region(text: &str, pieces: &[Piece], index: &mut usize, margin: i32, unindented: Option<usize>) -> Region {
    let mut range = pieces[*index].range.clone();
    let is_wrapper = is_bare_wrapper(&text[range.clone()]);
    let mut healthy = Vec::new();
    *index += 1;
    for _ in 0..MAX_FOLLOWERS {
        let Some(follower) = pieces.get(*index).filter(|next| is_wrapper || !next.is_definition) else { break };
        let last = healthy_through(pieces, *index);
        range.end = pieces[last.unwrap_or(*index)].range.end;
        healthy.extend(last.map(|_| follower.first_token..range.end));
        *index = last.unwrap_or(*index) + 1;
    }
    let indent_style = match IndentStyle::of(&text[range.clone()], margin) {
        IndentStyle::Flat | IndentStyle::Unindented if let Some(start) = unindented => {
            range.start = start;
            IndentStyle::Unindented
        }
        IndentStyle::Indented | IndentStyle::Flat if is_wrapper => IndentStyle::Wrapper,
        indent_style => indent_style,
    };
    if indent_style == IndentStyle::Unindented {
        // What balances there may only seem to.
        healthy.clear();
    }
    Region { range, margin, indent_style, healthy }
}

/// A bare wrapper is like `(comment` or `#?(:clj`, with no form inside it yet.
fn is_bare_wrapper(piece: &str) -> bool {
    let mut tokens = Lexer::new(piece).filter(|token| !token.kind.is_trivia()).map(|token| &piece[token.range()]);
    matches!((tokens.next(), tokens.next()), (Some("("), Some("comment" | "do")) | (Some("#?"), Some("(")))
        && tokens.all(|token| token.starts_with([':', '"']))
}

/// A definition that swallows another is two faults that cancel out, not one healthy form.
fn healthy_through(pieces: &[Piece], first: usize) -> Option<usize> {
    let swallows = |last: usize| pieces[first + 1..=last].iter().any(|piece| piece.is_definition);
    pieces[first].balanced_through.filter(|&last| !(pieces[first].is_definition && swallows(last)))
}

fn cut(text: &str, margin: i32) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    for line in lines(text) {
        if let Some(previous) = pieces.last_mut() {
            if line.column > margin || !matches!(line.kind, Kind::Open | Kind::Marker) {
                continue;
            }
            previous.range.end = line.start;
        }
        let is_definition = ["(def", "(ns "].iter().any(|head| text[line.token..].starts_with(head));
        let range = line.start..text.len();
        pieces.push(Piece { range, first_token: line.token, is_definition, balanced_through: None });
    }
    pieces
}

/// This takes one pass with one stack. A piece waits at the depth where it began until a piece ends there.
fn find_balanced_runs(text: &str, pieces: &mut [Piece]) {
    let mut awaited: Vec<u8> = Vec::new();
    let mut waiting: Vec<(usize, usize)> = Vec::new();
    for index in 0..pieces.len() {
        waiting.push((index, awaited.len()));
        let source = &text[pieces[index].range.clone()];
        for token in Lexer::new(source) {
            match (token.kind, source.as_bytes()[token.end - 1]) {
                (Kind::Open, b'(') => awaited.push(b')'),
                (Kind::Open, b'[') => awaited.push(b']'),
                (Kind::Open, _) => awaited.push(b'}'),
                (Kind::Close, closer) if awaited.pop() == Some(closer) => {
                    while waiting.pop_if(|(_, depth)| *depth > awaited.len()).is_some() {}
                }
                (Kind::Close, _) => {
                    awaited.clear();
                    waiting.clear();
                }
                _ => {}
            }
        }
        while let Some((first, _)) = waiting.pop_if(|(_, depth)| *depth == awaited.len()) {
            pieces[first].balanced_through = Some(index);
        }
    }
}
