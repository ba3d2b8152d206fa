//! Structural edits as text in, text out, with no daemon. The tools' own wording is pinned beside this folder.

mod named;
mod sexp;

use clj_mcp::syntax::edit::{Edit, EditError};
use clj_mcp::tools::edit_refusals::explain;

use crate::support::Expect;

/// A fixture that starts with a line break is a block, and loses the indentation that its lines share.
fn unindent(fixture: &str) -> String {
    let Some(block) = fixture.strip_prefix('\n') else { return fixture.into() };
    let lines = || block.trim_end_matches(' ').split_inclusive('\n');
    let indent = |line: &str| line.len() - line.trim_start().len();
    let shared = lines().filter(|line| *line != "\n").map(indent).min().unwrap_or(0);
    lines().map(|line| if line == "\n" { line } else { &line[shared..] }).collect()
}

/// Gives the new text and its notes, or the refusal in a tool's words.
fn applied(source: &str, edit: Result<Edit, EditError>, code_argument: &str) -> anyhow::Result<(String, Vec<String>)> {
    edit.map(|edit| (edit.edits.apply(source), edit.notes)).map_err(|error| explain(error, source, code_argument))
}

/// Compares the new text and its notes, or else the refusal.
#[track_caller]
fn assert_outcome(outcome: anyhow::Result<(String, Vec<String>)>, expected: Expect) {
    let text = match outcome {
        Ok((text, notes)) => notes.iter().fold(text, |text, note| {
            let line_end = if text.ends_with('\n') { "" } else { "\n" };
            format!("{text}{line_end}--- note: {note}\n")
        }),
        Err(refusal) => format!("refused: {refusal:#}"),
    };
    expected.assert_eq(&text);
}
