//! Mustache, for arguments that are all strings: variables, sections, inverted sections, comments and delimiters.
//!
//! Nothing is escaped, and a value is never itself rendered. What is not a tag, such as `{{:keys [a]} :b}`, stays.

use std::collections::BTreeMap;

struct Tag<'t> {
    sigil: Option<char>,
    name: &'t str,
    length: usize,
}

pub fn render(template: &str, values: &BTreeMap<String, String>) -> String {
    let (mut open, mut close) = ("{{", "}}");
    // Each open section has its name here, and whether it is shown.
    let mut sections: Vec<(&str, bool)> = Vec::new();
    let (mut out, mut done, mut next) = (String::new(), 0, 0);
    while let Some(start) = template[next..].find(open).map(|offset| next + offset) {
        let Some(tag) = tag(&template[start..], open, close) else {
            next = template.ceil_char_boundary(start + 1);
            continue;
        };
        let mut span = start..start + tag.length;
        if tag.sigil.is_some() {
            span = whole_line_if_alone(template, span);
        }
        let is_shown = sections.last().is_none_or(|(_, is_shown)| *is_shown);
        if is_shown {
            out.push_str(&template[done..span.start]);
        }
        (done, next) = (span.end, span.end);
        let lookup = |name: &str| values.get(name).filter(|value| !value.is_empty());
        let value = lookup(sections.last().filter(|_| tag.name == ".").map_or(tag.name, |(name, _)| name));
        match tag.sigil {
            None if is_shown => out.push_str(value.map_or("", String::as_str)),
            Some('#') => sections.push((tag.name, is_shown && value.is_some())),
            Some('^') => sections.push((tag.name, is_shown && value.is_none())),
            Some('/') => drop(sections.pop()),
            Some('=') => (open, close) = delimiters(tag.name).unwrap_or((open, close)),
            _ => {}
        }
    }
    if sections.last().is_none_or(|(_, is_shown)| *is_shown) {
        out.push_str(&template[done..]);
    }
    out
}

/// Reads the tag that `text` starts with.
fn tag<'t>(text: &'t str, open: &str, close: &str) -> Option<Tag<'t>> {
    let (inside, after) = text[open.len()..].split_once(close)?;
    let (inside, after) = match inside.strip_prefix('{') {
        Some(raw) => (raw, after.strip_prefix('}')?),
        None => (inside.strip_prefix('&').unwrap_or(inside), after),
    };
    let sigil = inside.chars().next().filter(|first| "#^/!=".contains(*first));
    let name = inside[usize::from(sigil.is_some())..].trim();
    let is_name = !name.is_empty() && !name.contains(|character: char| "{}[]():\"\n".contains(character));
    (is_name || matches!(sigil, Some('!' | '='))).then(|| Tag { sigil, name, length: text.len() - after.len() })
}

fn delimiters(setting: &str) -> Option<(&str, &str)> {
    let mut words = setting.strip_suffix('=')?.split_whitespace();
    words.next().zip(words.next())
}

fn whole_line_if_alone(template: &str, tag: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let before = template[..tag.start].trim_end_matches([' ', '\t']);
    let after = template[tag.end..].trim_start_matches([' ', '\t']);
    match after.strip_prefix('\n').or(after.is_empty().then_some(after)) {
        Some(rest) if before.is_empty() || before.ends_with('\n') => before.len()..template.len() - rest.len(),
        _ => tag,
    }
}
