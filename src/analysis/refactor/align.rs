//! Keeps code lined up when a name in it grows or shrinks.

use rustc_hash::FxHashMap;

use crate::syntax::{Kind, Node, TextEdit, Tree};

/// Gives the changes of indentation that go with `edits`, which are in order.
///
/// A line moves with the earlier form of its collection that starts in its column, or else with that collection.
pub fn follow(tree: &Tree<'_>, edits: &[TextEdit]) -> Vec<TextEdit> {
    let mut shifts = Vec::new();
    for form in tree.root().children() {
        let own = &edits[edits.partition_point(|edit| edit.range.start < form.start())
            ..edits.partition_point(|edit| edit.range.start < form.end())];
        if !own.is_empty() {
            follow_in(form, tree.text(), own, &mut shifts);
        }
    }
    shifts
}

fn follow_in(form: Node<'_>, text: &str, mut edits: &[TextEdit], shifts: &mut Vec<TextEdit>) {
    let width = |text: &str| text.chars().count() as isize;
    // The keys are a collection's start and a column. The column `None` stands for the collection itself.
    let mut moved = FxHashMap::<(usize, Option<usize>), isize>::default();
    let (mut shift, mut line_start) = (0, text[..form.start()].rfind('\n').map_or(0, |end| end + 1));
    let (mut column, mut measured) = (0, line_start);
    for node in form.descendants().filter(|node| !matches!(node.kind(), Kind::Space | Kind::Newline | Kind::Comma)) {
        let is_new_line =
            text[measured..node.start()].rfind('\n').inspect(|end| line_start = measured + end + 1).is_some();
        if is_new_line {
            (shift, column, measured) = (0, 0, line_start);
        }
        column += text[measured..node.start()].chars().count();
        measured = node.start();
        while let Some((edit, rest)) = edits.split_first().filter(|(edit, _)| edit.range.end <= node.start()) {
            if edit.range.start >= line_start && !edit.text.contains('\n') {
                shift += width(&edit.text) - width(&text[edit.range.clone()]);
            }
            edits = rest;
        }
        let parent = node.ancestors().find(|outer| outer.kind().is_collection()).map_or(0, Node::start);
        if is_new_line && text[line_start..node.start()].bytes().all(|byte| byte == b' ') {
            let anchor = moved.get(&(parent, Some(column))).or(moved.get(&(parent, None)));
            let by = anchor.copied().unwrap_or(0).max(-(column as isize));
            let range = line_start..line_start + by.min(0).unsigned_abs();
            shifts.extend((by != 0).then(|| TextEdit { range, text: " ".repeat(by.max(0) as usize) }));
            shift += by;
        }
        if node.kind().is_collection() {
            moved.insert((node.start(), None), shift);
        }
        if node.kind().is_form() {
            moved.insert((parent, Some(column)), shift);
        }
    }
}
