//! Describes a change of text as a list of ranges, so that changes made apart can be joined and applied as one.

use std::ops::Range;

/// Puts `text` in place of `range`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextEdit {
    pub range: Range<usize>,
    pub text: String,
}

/// The edits all refer to the same original text. They are in order, and none overlaps another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TextEdits(Vec<TextEdit>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("Two edits change the text at byte {0}.")]
pub struct Overlap(pub usize);

impl TextEdits {
    /// Adds an edit after all the others. It gives up any part of its range that they have taken.
    pub fn push(&mut self, range: Range<usize>, text: impl Into<String>) {
        let taken = self.0.last().map_or(0, |last| last.range.end);
        self.0.push(TextEdit { range: range.start.max(taken)..range.end.max(taken), text: text.into() });
    }

    /// Joins more edits of the same original text, in any order. Insertions at one place keep the order given.
    pub fn merge(mut self, others: impl IntoIterator<Item = TextEdit>) -> Result<Self, Overlap> {
        self.0.extend(others);
        self.0.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let overlap = self.0.windows(2).find(|pair| pair[1].range.start < pair[0].range.end);
        overlap.map(|pair| Overlap(pair[1].range.start)).map_or(Ok(self), Err)
    }

    pub fn iter(&self) -> impl Iterator<Item = &TextEdit> {
        self.0.iter()
    }

    /// `original` must be the text that the edits were made for.
    pub fn apply(&self, original: &str) -> String {
        let added: usize = self.iter().map(|edit| edit.text.len()).sum();
        let (mut out, mut copied) = (String::with_capacity(original.len() + added), 0);
        for TextEdit { range, text } in self.iter() {
            out.extend([&original[copied..range.start], text]);
            copied = range.end;
        }
        out + &original[copied..]
    }

    /// Gives the place of each piece of new text in the result, unless it is blank.
    pub fn inserted(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut added, mut removed) = (Vec::new(), 0, 0);
        for TextEdit { range, text } in self.iter() {
            let start = range.start + added - removed;
            ranges.extend((!text.trim().is_empty()).then_some(start..start + text.len()));
            (added, removed) = (added + text.len(), removed + range.len());
        }
        ranges
    }
}
