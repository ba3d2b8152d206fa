//! Turns replies, tables of replies and a program's output into text that a snapshot can hold.

use std::fmt::{Display, Write};

use crate::support::{Ran, mask};

/// Marks what a snapshot would drop or an editor would trim: carriage returns, byte order marks and trailing spaces.
pub fn visible(text: impl AsRef<str>) -> String {
    mask(text, r"(?m) $", "·").replace('\r', "␍").replace('\u{feff}', "<BOM>")
}

/// A snapshot drops the indentation that all its lines share, so numbered lines need a heading.
pub fn view(reply: impl AsRef<str>) -> String {
    format!("--- view\n{}", visible(reply))
}

/// Each input after a `>`, and then its reply. Neighbours that have the same reply share it.
pub fn rows(rows: impl IntoIterator<Item = (impl Display, impl AsRef<str>)>) -> String {
    let mut rows = rows.into_iter().peekable();
    let mut text = String::new();
    while let Some((input, reply)) = rows.next() {
        let input = shorten(&input.to_string().replace('\n', "\\n"), 160);
        writeln!(text, "{}", format!("> {input}").trim_end()).unwrap();
        if rows.peek().is_none_or(|(_, next)| next.as_ref() != reply.as_ref()) {
            writeln!(text, "{}", reply.as_ref().strip_suffix('\n').unwrap_or(reply.as_ref())).unwrap();
        }
    }
    visible(text)
}

/// The [`rows`] of inputs that are their own labels.
pub fn table<T: Display>(inputs: impl IntoIterator<Item = T>, mut reply: impl FnMut(T) -> String) -> String {
    rows(inputs.into_iter().map(|input| (input.to_string(), reply(input))))
}

/// The exit code and both streams.
pub fn printed(ran: Ran) -> String {
    let mut text = format!("exit {}\n", ran.code);
    for (name, stream) in [("stdout", ran.out), ("stderr", ran.err)] {
        if !stream.is_empty() {
            let end = if stream.ends_with('\n') { "" } else { "\n--- no line end\n" };
            write!(text, "--- {name}\n{stream}{end}").unwrap();
        }
    }
    visible(without_build(text))
}

/// Masks the folder of the built programs, and their version.
pub fn without_build(text: impl AsRef<str>) -> String {
    let folder = env!("CARGO_BIN_EXE_clj-mcp").strip_suffix("/clj-mcp").unwrap();
    let version = format!(r"\b{}\b", regex::escape(env!("CARGO_PKG_VERSION")));
    mask(text.as_ref().replace(folder, "<bin>"), &version, "<version>")
}

/// A huge text, with a count in place of most of each long line and of each run of lines that differ only in digits.
pub fn abridged(text: impl AsRef<str>) -> String {
    let lines: Vec<&str> = text.as_ref().split('\n').collect();
    let shapes: Vec<String> =
        lines.iter().map(|line| line.replace(|it: char| it.is_ascii_digit() || it == ' ', "")).collect();
    // A few lines may repeat as a group, as those of a diff do.
    let is_repeat = |index: usize| shapes[index.saturating_sub(6)..index].contains(&shapes[index]);
    let indexes: Vec<usize> = (0..lines.len()).collect();
    let mut kept = Vec::new();
    for run in indexes.chunk_by(|_, next| is_repeat(*next)) {
        let show = |indexes: &[usize]| indexes.iter().map(|index| shorten(lines[*index], 400)).collect::<Vec<_>>();
        if run.len() <= 6 {
            kept.extend(show(run));
        } else {
            kept.extend(show(&run[..2]));
            kept.push(format!("<{} similar lines>", run.len() - 4));
            kept.extend(show(&run[run.len() - 2..]));
        }
    }
    kept.join("\n")
}

fn shorten(line: &str, max_characters: usize) -> String {
    const KEPT: usize = 50;
    let characters: Vec<char> = line.chars().collect();
    if characters.len() <= max_characters {
        return line.into();
    }
    let (head, tail) = (&characters[..KEPT], &characters[characters.len() - KEPT..]);
    format!("{}<{} characters>{}", String::from_iter(head), characters.len() - 2 * KEPT, String::from_iter(tail))
}
