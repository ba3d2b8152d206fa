//! The formatter gives cljfmt 0.16.4's output for a whole text, or for the forms in a range.
//!
//! Only blanks and commas between tokens change, unless `:sort-ns-references?` is on.
//! The default options cost one parse and one walk; sorting, splitting and aligning each add a pass.
//! Finding a project's options is the job of [`crate::project::cljfmt_config`].

mod align;
mod excerpt;
mod gap;
mod indent;
mod keys;
mod layout;
mod names;
mod options;
mod rearrange;
mod region;

use std::ops::Range;

use super::{Kind, Lexer, Node, Tree, parse_whole};
pub use options::Options;
use options::Spacing;
use region::Region;

/// Formatting may add this many bytes. Only a very long line with many lines hanging from its end needs more.
const MAX_GROWTH: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// This holds the reader's first error, with its line and column.
    #[error("{0}")]
    Syntax(String),
    #[error("formatting would add more than {} MiB of spaces", MAX_GROWTH >> 20)]
    TooWide,
    #[error("its lines hold too many forms to align in columns")]
    TooMuchToAlign,
}

/// Formats a whole file. It keeps its line ends and its byte order mark.
pub fn format(text: &str, options: &Options) -> Result<String, FormatError> {
    let mut formatted = run(text, None, options)?;
    if options.end_with_one_newline {
        end_with_one_newline(&mut formatted, line_end(text));
    }
    Ok(formatted)
}

/// Gives the whole text, with only the complete forms in `range` formatted. They may be at any depth.
///
/// The first of them stays at its column, and bytes outside `range` never change.
/// A comment that was in line with the code under it moves with that code.
pub fn format_range(text: &str, range: Range<usize>, options: &Options) -> Result<String, FormatError> {
    let Some((before, window, after)) = excerpt::around(text, &range) else {
        return run(text, Some(range), options);
    };
    let moved = |offset: usize| offset.clamp(window.start, window.end) - window.start + before.len();
    let excerpt = [&before, &text[window.clone()], &after].concat();
    let formatted = run(&excerpt, Some(moved(range.start)..moved(range.end)), options)?;
    Ok([&text[..window.start], &formatted[before.len()..formatted.len() - after.len()], &text[window.end..]].concat())
}

type Pass<'p> = &'p dyn Fn(&Tree<'_>, &Region) -> Result<String, FormatError>;

fn run(text: &str, mut range: Option<Range<usize>>, options: &Options) -> Result<String, FormatError> {
    let aligns = options.align_maps || options.align_forms;
    // The passes are in cljfmt's order. Alignment measures lines before their trailing blanks go.
    let Spacing { trim_line_ends, remove_blank_lines, .. } = options.spacing;
    let early = Spacing { trim_line_ends: false, remove_blank_lines: false, ..options.spacing };
    let late = Spacing { trim_line_ends, remove_blank_lines, ..Spacing::default() };
    let passes: [(bool, Pass<'_>); 5] = [
        (options.sort_ns_references, &|tree, region| Ok(rearrange::sort_ns_references(tree, region))),
        (options.split_map_entries, &|tree, region| Ok(rearrange::split_map_entries(tree, region))),
        (true, &|tree, region| layout::lay_out(tree, region, options, if aligns { early } else { options.spacing })),
        (aligns, &|tree, region| align::align(tree, region, options)),
        (aligns, &|tree, region| layout::lay_out(tree, region, options, late)),
    ];
    let mut formatted: Option<String> = None;
    for (_, pass) in passes.into_iter().filter(|(wanted, _)| *wanted) {
        let before = formatted.as_deref().unwrap_or(text);
        let tree = parse_whole(before).map_err(FormatError::Syntax)?;
        let after = pass(&tree, &Region::new(&tree, range.clone()))?;
        if let Some(range) = &mut range {
            range.end = range.end.min(before.len()) + after.len() - before.len();
        }
        formatted = Some(after);
    }
    Ok(formatted.unwrap_or_default())
}

/// Gives the text's first line end, for the lines that formatting adds.
fn line_end(text: &str) -> &'static str {
    match text.find('\n') {
        Some(at) if text[..at].ends_with('\r') => "\r\n",
        _ => "\n",
    }
}

fn end_with_one_newline(text: &mut String, line_end: &str) {
    // This goes by token, since a character literal may end in a blank.
    match Lexer::new(text).filter(|token| !matches!(token.kind, Kind::Space | Kind::Newline)).last() {
        Some(last) => {
            text.truncate(if last.kind == Kind::Comment { text.trim_end().len() } else { last.end });
            text.push_str(line_end);
        }
        None => text.retain(|character| character == '\u{feff}'),
    }
}

/// Gives the children that take up a place in a layout: forms, and forms under `#_`.
fn elements(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.children().filter(|child| is_element(child.kind()))
}

fn is_element(kind: Kind) -> bool {
    kind.is_form() || kind == Kind::Discard
}

/// cljfmt reads `#?` and `#:ns` as the prefix `#` and a first element.
fn is_compound_prefix(kind: Kind) -> bool {
    matches!(kind, Kind::Conditional | Kind::SplicingConditional | Kind::NamespacedMap)
}

/// Columns count UTF-16 units, as they do on the JVM. A byte order mark takes none.
fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.trim_start_matches('\u{feff}').encode_utf16().count() }
}

fn push_spaces(out: &mut String, mut count: usize) {
    const SPACES: &str = "                                                                ";
    while count > 0 {
        let chunk = count.min(SPACES.len());
        out.push_str(&SPACES[..chunk]);
        count -= chunk;
    }
}

/// Gives what follows the last line end.
fn last_line(text: &str) -> &str {
    &text[memchr::memrchr2(b'\n', b'\r', text.as_bytes()).map_or(0, |end| end + 1)..]
}

/// Gives the blanks before `offset`, if nothing else precedes it on its line.
fn indentation(text: &str, offset: usize) -> Option<&str> {
    let before = text[..offset].trim_end_matches([' ', '\t']);
    before.ends_with(['\n', '\r']).then(|| &text[before.len()..offset])
}
