//! Small helpers for the wording of replies.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// At most `limit` bytes from the start, cut between characters.
pub fn head(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

pub fn without_colour(text: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b(\[[0-9;]*[A-Za-z]?)?").expect("it is valid"));
    CODE.replace_all(text, "").into()
}

/// At most `limit` bytes from the end, cut between characters.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// `text`, or its head and an ellipsis.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.into() } else { format!("{}…", head(text, limit)) }
}

/// Each run of white space becomes one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A path as one word of a command that the user is told to run.
pub fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).as_deref().unwrap_or(&path).into()
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b, c", or "a, b and 3 more" past `limit`.
pub fn list(items: &[impl AsRef<str>], limit: usize) -> String {
    let shown = items.iter().take(limit).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() <= limit { shown } else { format!("{shown} and {} more", items.len() - limit) }
}

/// Whether one letter that is added, dropped, changed or swapped with its neighbour turns one name into the other.
pub fn is_one_edit_apart(one: &str, other: &str) -> bool {
    one.len().abs_diff(other.len()) <= 1 && strsim::osa_distance(one, other) == 1
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = head(typed, 200);
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(typed, candidate), candidate))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

/// A sentence to append to an error, with its leading space. It is empty when no candidate is near.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map_or(String::new(), |meant| format!(" Did you mean {meant}?"))
}

/// At most `limit` bytes from `offset`, and the offset that reads on if more is left.
pub fn page(whole: &str, offset: usize, limit: usize) -> String {
    let start = whole.floor_char_boundary(offset);
    let page = head(&whole[start..], limit);
    match whole.len() - start - page.len() {
        0 if page.is_empty() => format!("[Nothing is at offset {offset}: the text has {} bytes]", whole.len()),
        0 => page.into(),
        more => format!("{page}\n[{more} more bytes; offset {} reads on]", start + page.len()),
    }
}

/// The lines of a reply, up to a size that every client passes on whole.
#[derive(Clone, Default)]
pub struct Rows {
    text: String,
    is_full: bool,
    lower_limit: Option<usize>,
}

impl Rows {
    pub const MAX_BYTES: usize = 50_000;

    /// `limit` is the user's `:max-read-bytes`.
    pub fn within(limit: Option<usize>) -> Self {
        Self { lower_limit: limit.filter(|limit| *limit < Self::MAX_BYTES), ..Self::default() }
    }

    /// False, for this row and every later one, once a row does not fit.
    pub fn add(&mut self, row: impl std::fmt::Display) -> bool {
        if !self.is_full {
            let before = self.text.len();
            self.note(row);
            self.is_full = self.text.len() > self.lower_limit.unwrap_or(Self::MAX_BYTES);
            if self.is_full {
                self.text.truncate(before);
            }
        }
        !self.is_full
    }

    /// A row that is added however full the reply is.
    pub fn note(&mut self, row: impl std::fmt::Display) {
        use std::fmt::Write;
        let _ = writeln!(self.text, "{row}");
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }
}

impl From<Rows> for String {
    fn from(mut rows: Rows) -> Self {
        rows.text.pop();
        rows.text
    }
}
