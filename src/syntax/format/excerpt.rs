//! Cuts out the little that formatting a range depends on, so that a long file needs no second large tree.

use std::ops::Range;

use super::names::ns_forms;
use crate::syntax::parse;

/// Gives a window of whole lines and top-level forms around the range, between the forms before and after it that may
/// declare a name. Those before begin with the text's start, for its line ends.
///
/// Gives `None` if the text does not parse, or ends before the range.
pub fn around(text: &str, range: &Range<usize>) -> Option<(String, Range<usize>, String)> {
    let (mut before, mut window, mut after) = (String::new(), None::<Range<usize>>, String::new());
    let (mut start, mut from) = (0, 0);
    let next_form = memchr::memmem::Finder::new("\n(");
    while start < text.len() {
        let end = next_form.find(&text.as_bytes()[from..]).map_or(text.len(), |at| from + at + 1);
        let piece = &text[start..end];
        let tree = parse(piece);
        if !tree.errors().is_empty() {
            if end == text.len() {
                return None;
            }
            // That line is inside a form or a string. Doubling keeps the work linear.
            from = text.len().min(end + piece.len());
            continue;
        }
        if start <= range.end && range.start <= end {
            window.get_or_insert(start..end).end = end;
        } else if start == 0 || piece.contains(":as") || piece.contains(":refer") || ns_forms(&tree).next().is_some() {
            if window.is_none() { &mut before } else { &mut after }.push_str(piece);
        }
        (start, from) = (end, end);
    }
    Some((before, window?, after))
}
