//! Keywords, hints for the linter, and what the reader itself refuses wherever it stands.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Walker;
use crate::analysis::{Fault, Finding, Platform, Role, Target, split_symbol};
use crate::base::text;
use crate::syntax::{Kind, Node, Tree};

const IGNORE_HINT: &str = ":clj-kondo/ignore";

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let integer = r"(0|[1-9]\d*|0[xX][0-9A-Fa-f]+|0[0-7]+|[1-9]\d?[rR][0-9A-Za-z]+)N?";
    let others = r"\d+/\d+|\d+(\.\d*([eE][-+]?\d+)?M?|[eE][-+]?\d+M?|M)";
    Regex::new(&format!("^([-+]?({integer}|{others})|##(-?Inf|NaN))$")).expect("the pattern is valid")
});

impl<'t> Walker<'t> {
    pub(super) fn literals(&mut self, tree: &'t Tree<'t>) {
        let mut keywords = FxHashMap::<&str, Option<u32>>::default();
        let (mut discarded_until, mut fn_literal_until) = (0, 0);
        self.context.is_doubtful = false;
        for node in tree.root().descendants() {
            let text = node.text();
            match node.kind() {
                _ if node.start() < discarded_until => {}
                Kind::Discard => {
                    discarded_until = node.end();
                    self.ignore_hint(node);
                }
                Kind::Meta => self.ignore_hint(node),
                Kind::Keyword => {
                    let target = match self.namespace_of_map_with_key(node) {
                        Some(namespace) => {
                            Some(self.index_of(Target::Keyword(format!("{namespace}/{}", &text[1..]).into())))
                        }
                        None => *keywords.entry(text).or_insert_with(|| {
                            let name = self.keyword_name(text)?;
                            Some(self.index_of(Target::Keyword(name.into())))
                        }),
                    };
                    match target {
                        Some(target) => self.add_usage(node.range(), target, Role::Code, None),
                        None => self.unknown_alias(node),
                    }
                }
                Kind::Marker if text.starts_with("#::") && self.namespace_of_prefix(&text[1..]).is_none() => {
                    self.unknown_alias(node)
                }
                Kind::Fn if node.start() < fn_literal_until => {
                    self.unreadable(
                        Fault::Syntax,
                        node,
                        "`#(…)` cannot be nested. Write one of them with `fn`.".into(),
                    );
                }
                Kind::Fn => fn_literal_until = node.end(),
                Kind::Tagged if node.forms().next().is_some_and(|tag| tag.without_meta().kind() != Kind::Symbol) => {
                    self.unreadable(Fault::Syntax, node, "Only a tag, `(` or `{` can follow `#`.".into());
                }
                Kind::Tagged => self.record_literal(node),
                Kind::Map | Kind::Set => self.collection(node),
                Kind::Number if !text.bytes().all(|it| matches!(it, b'0'..=b'7')) && !NUMBER.is_match(text) => {
                    self.unreadable(Fault::Syntax, node, format!("{} is not a number.", text::shorten(text, 40)));
                }
                Kind::Str => {
                    if let Some(letter) = bad_escape(text) {
                        let message =
                            format!("A string cannot hold \\{letter}. Write \\\\{letter}, or use a regex literal.");
                        self.unreadable(Fault::Syntax, node, message);
                    }
                }
                _ => {}
            }
        }
    }

    /// To the JVM's reader, a tag with a dot and no slash is a class, as in `#shop.Line{}`. It is needed even if quoted.
    fn record_literal(&mut self, tagged: Node<'t>) {
        let is_class =
            |tag: &Node<'_>| tag.kind() == Kind::Symbol && tag.text().contains('.') && !tag.text().contains('/');
        let is_read = |_: &Node<'_>| self.platform == Platform::Clj && self.platform.reads(tagged);
        if let Some(tag) = tagged.forms().next().filter(is_class).filter(is_read) {
            let target = self.index_of(Target::Class(tag.text().into()));
            self.add_usage(tag.range(), target, Role::Code, None);
        }
    }

    /// A keyword without its colons, and with its alias resolved. It is `None` if there is no such alias.
    pub(super) fn keyword_name(&mut self, keyword: &'t str) -> Option<String> {
        let Some(rest) = keyword.strip_prefix("::") else { return Some(keyword[1..].into()) };
        let (alias, name) = split_symbol(rest);
        let namespace = self.namespace_of_prefix(&keyword[..2 + alias.map_or(0, str::len)])?;
        Some(format!("{namespace}/{name}"))
    }

    /// `prefix` is `:name`, `::alias` or `::`.
    pub(super) fn namespace_of_prefix(&mut self, prefix: &'t str) -> Option<String> {
        match prefix.strip_prefix("::") {
            None => Some(prefix[1..].into()),
            Some("") => Some(self.scope.file.namespace().into()),
            Some(alias) => {
                self.aliases.insert(alias);
                // ClojureScript also takes the full name of a required namespace.
                self.scope.aliased(alias).or(self.scope.is_required(alias).then_some(alias)).map(String::from)
            }
        }
    }

    fn namespace_of_map_with_key(&mut self, key: Node<'t>) -> Option<String> {
        let map = key.parent()?;
        let prefix = map.parent().filter(|outer| outer.kind() == Kind::NamespacedMap)?.children().next()?;
        let is_plain_key =
            !key.text().contains('/') && !key.text().starts_with("::") && map.forms().step_by(2).any(|it| it == key);
        is_plain_key.then(|| self.namespace_of_prefix(&prefix.text()[1..]))?
    }

    fn unknown_alias(&mut self, node: Node<'t>) {
        let has_left = self.scope.file.header.leaves_at.is_some_and(|offset| node.start() >= offset);
        if self.platform.reads(node) && !has_left {
            let alias = node.text().trim_start_matches(['#', ':']).split('/').next().unwrap_or_default();
            let target = self.index_of(Target::Unresolved(format!("{alias}/").into()));
            self.add_usage(node.range(), target, Role::Code, None);
        }
    }

    fn collection(&mut self, node: Node<'t>) {
        let (forms, is_map) = (self.platform.forms(node), node.kind() == Kind::Map);
        if is_map && forms.len() % 2 == 1 {
            return self.unreadable(Fault::Syntax, node, "This map has a key with no value.".into());
        }
        let keys =
            forms.iter().step_by(if is_map { 2 } else { 1 }).filter(|key| key.is_leaf() && key.kind() != Kind::Regex);
        let mut seen = FxHashSet::default();
        if let Some(twice) = keys.filter(|_| forms.len() > 2 || !is_map).find(|key| !seen.insert(key.text())) {
            let (fault, noun) = if is_map { (Fault::DuplicateMapKey, "map") } else { (Fault::DuplicateSetKey, "set") };
            self.unreadable(fault, *twice, format!("This {noun} has {} twice.", text::shorten(twice.text(), 60)));
        }
    }

    fn unreadable(&mut self, fault: Fault, node: Node<'t>, message: String) {
        if self.platform.reads(node) {
            self.found.problems.push(Finding::error(fault, node.range(), message));
        }
    }

    /// Notes `#_:clj-kondo/ignore form`, `^{:clj-kondo/ignore [:linter]} form` and their kin.
    fn ignore_hint(&mut self, node: Node<'t>) {
        let Some(hint) = node.forms().next() else { return };
        let value = if hint.text() == IGNORE_HINT { Some(hint) } else { self.platform.entry(hint, IGNORE_HINT) };
        let Some(value) = value else { return };
        let mut following = std::iter::successors(node.next_sibling(), |sibling| sibling.next_sibling());
        let covered = if node.kind() == Kind::Meta { Some(node) } else { following.find(|it| it.kind().is_form()) };
        let linters = value.forms().map(|linter| linter.text().trim_start_matches(':').into()).collect();
        self.found.ignored.extend(covered.map(|form| (form.range(), linters)));
    }
}

fn bad_escape(string: &str) -> Option<char> {
    let mut rest = string;
    while let Some((_, after)) = rest.split_once('\\') {
        let letter = after.chars().next()?;
        if !"trn\\\"bfu01234567".contains(letter) {
            return Some(letter);
        }
        rest = &after[1..];
    }
    None
}
