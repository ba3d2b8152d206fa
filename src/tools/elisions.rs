//! Refuses new text that only points at the code that it replaces, as an outline's `...` or "the rest is unchanged" do.
//!
//! Its author means that code to stay, and writing it would erase the code.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use crate::base::text;
use crate::fs::diff::LineDiff;
use crate::syntax::forms::{Form, top_level};
use crate::syntax::{Kind, Node, parse};

const DOTS: [&str; 2] = ["...", "…"];
/// Each comment that stands for code has one of these.
const HINTS: [&str; 7] = ["...", "…", "unchanged", "same", "before", "omitted", "here"];

/// This finds a comment in any common language, and gives its words.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[\s)\]}]*(?:;+|//+|#|--|<!--|/\*)\s*(.*?)\s*(?:-->|\*/)?\s*$").expect("it is valid")
});
static STANDS_FOR_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let (dots, kept) = (r"(\.\.\.|…)", "(existing|rest of|remaining|unchanged|same|previous|omitted|as before|other)");
    let code = "(code|file|body|functions?|forms?|definitions?|implementation|namespace|tests|methods|content)";
    let stays = "(unchanged|the same|same as before|as before|omitted|here)";
    let whole = format!(r"[(\[]?(the )?(existing|rest of( the)?|remaining|other) {code}( \w+){{0,2}} {stays}[)\].]?");
    Regex::new(&format!(r"(?i)^({dots}|{dots}.*\b{kept}\b.*|.*\b{kept}\b.*{dots}|{whole})$")).expect("it is valid")
});

pub fn ensure_no_comment_stands_for_code(old: &str, new: &str) -> Result<()> {
    let diff = LineDiff::new(old, new);
    let words = |line| Some(COMMENT.captures(line)?.get(1)?.as_str());
    let is_code = |line: &&&str| !line.trim().is_empty() && !COMMENT.is_match(line);
    let changes = || diff.steps.iter().filter(|step| step.tag() != similar::DiffTag::Equal);
    let mut added = changes().flat_map(|step| &diff.new[step.new_range()]);
    // The first test spares most edits the making of the patterns.
    let may_elide = |line: &str| line.contains([';', '#', '/', '-']) && HINTS.iter().any(|hint| line.contains(hint));
    let is_elision = |line| may_elide(line) && words(line).is_some_and(|words| STANDS_FOR_CODE.is_match(words));
    let Some(comment) = added.find(|line| is_elision(line) && !old.contains(line.trim())) else { return Ok(()) };
    let lost = diff.old.iter().filter(is_code).count().saturating_sub(diff.new.iter().filter(is_code).count());
    let is_in_place = |step: &similar::DiffOp| {
        diff.new[step.new_range()].contains(comment)
            && diff.old[step.old_range()].iter().filter(is_code).count()
                > diff.new[step.new_range()].iter().filter(is_code).count()
    };
    if lost > 0 || changes().any(is_in_place) {
        let comment = text::shorten(comment.trim(), 80);
        bail!("`{comment}` stands where code was, and that code would be lost. Send all of it, or a smaller edit.");
    }
    Ok(())
}

pub fn ensure_no_body_is_elided(old: &str, new: &str) -> Result<()> {
    let count =
        |text: &str| DOTS.map(|dots| memchr::memmem::find_iter(text.as_bytes(), dots).count()).iter().sum::<usize>();
    if count(new) <= count(old) {
        return Ok(());
    }
    let is_elided = |form: &Form<'_>| {
        let is_data = |node: Node<'_>| matches!(node.kind(), Kind::Quote | Kind::SyntaxQuote | Kind::Discard);
        let is_in_code = |node: Node<'_>| {
            node.parent().is_some_and(|it| it.kind() == Kind::List || it.parent().is_some_and(is_literal_value))
        };
        form.node
            .descendants()
            .any(|node| DOTS.contains(&node.text()) && is_in_code(node) && !node.ancestors().any(is_data))
    };
    let name = |form: &Form<'_>| Some(format!("{} {}", form.head()?, form.identifier()?));
    let whole: Vec<String> = top_level(&parse(old)).iter().filter(|form| !is_elided(form)).filter_map(name).collect();
    let new = parse(new);
    let mut elided = top_level(&new).into_iter().filter(is_elided).filter_map(|form| name(&form));
    match elided.find(|name| whole.contains(name)) {
        Some(name) => bail!("The new `{name}` has `...` in place of code, as an outline does. Send all of it."),
        None => Ok(()),
    }
}

/// A collection directly in one of these is evaluated, and so cannot be a macro's pattern, where dots may be meant.
fn is_literal_value(list: Node<'_>) -> bool {
    matches!(list.head(), Some("def" | "defonce" | "let" | "defn" | "defn-"))
}
