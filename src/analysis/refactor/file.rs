//! One file as a plan sees it, and the edits that it collects.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Plan, align};
use crate::analysis::host_names::{in_javascript, munge};
use crate::analysis::{
    Declarations, Import, Local, Namespace, Place, Platform, Require, Scope, Target, Usage, Uses, World,
};
use crate::syntax::{Kind, LineIndex, Node, Position, TextEdit, Tree};

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    /// This is the path as replies give it.
    pub shown: String,
    /// The folder under which its path spells its namespace.
    pub root: Option<PathBuf>,
    pub text: String,
    /// There is one for each platform.
    pub sides: Vec<(Arc<Declarations>, Arc<Uses>)>,
    pub world: Arc<dyn World + Send + Sync>,
}

/// A file's locals, found when they are first asked for. That takes a second walk, which few files need.
pub(super) struct Locals<'a> {
    file: &'a File,
    tree: &'a Tree<'a>,
    found: OnceCell<Vec<Local>>,
}

/// Replacements by their ranges' starts. Two sides that ask for one place get one edit.
#[derive(Default)]
pub(super) struct Edits(BTreeMap<(usize, usize), String>);

impl File {
    pub fn declarations(&self) -> &Arc<Declarations> {
        &self.sides[0].0
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope::new(self.declarations(), &*self.world)
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = Scope<'_>> {
        self.sides.iter().map(|(side, _)| Scope::new(side, &*self.world))
    }

    pub(super) fn is_for_cljs(&self) -> bool {
        self.sides.iter().any(|(side, _)| side.platform == Platform::Cljs)
    }

    /// One that both sides read comes twice.
    pub(super) fn requires(&self) -> impl Iterator<Item = &Require> {
        self.sides.iter().flat_map(|(side, _)| &side.header.requires)
    }

    pub(super) fn imports(&self) -> impl Iterator<Item = &Import> {
        self.sides.iter().flat_map(|(side, _)| &side.header.imports)
    }

    /// Each usage on each side, with its target.
    pub(super) fn usages(&self) -> impl Iterator<Item = (&Usage, &Target)> {
        self.sides.iter().flat_map(|(_, uses)| uses.usages.iter().map(|usage| (usage, uses.target(usage))))
    }

    /// Likewise, but only those whose targets pass a test.
    pub(super) fn usages_of(&self, is_meant: impl Fn(&Target) -> bool) -> impl Iterator<Item = (&Usage, &Target)> {
        let sides = self.sides.iter().map(|(_, uses)| uses);
        sides
            .flat_map(move |uses| uses.matching(&is_meant).map(|usage| (usage, uses.target(usage))).collect::<Vec<_>>())
    }

    /// The locals of all sides. This walks the file again.
    pub(super) fn locals(&self, tree: &Tree<'_>) -> Vec<Local> {
        self.sides.iter().flat_map(|(side, _)| Uses::with_locals(tree, side, &*self.world).locals).collect()
    }

    /// Whether the namespace that this file knows by that name is the one of `homes`, and not another module's.
    pub(super) fn sees(&self, namespace: &str, homes: &[Self]) -> bool {
        let is_home = |file: &Arc<Declarations>| {
            homes.iter().flat_map(|home| &home.sides).any(|(side, _)| Arc::ptr_eq(side, file))
        };
        let is_ours = |seen: Namespace| seen.files.iter().any(is_home);
        // A macro on the JVM may write code that names a namespace of ClojureScript.
        self.scopes().any(|scope| scope.namespace(namespace).is_some_and(is_ours))
            || self.world.namespace(namespace, Platform::Cljs).is_some_and(is_ours)
    }

    /// Whether the file may have a var of these homes under a name that cannot be traced: in a call such as
    /// `(ns-resolve 'a 'f)`, or because it has no `ns` and one of them takes it in with `load`.
    pub(super) fn may_name(&self, namespace: &str, homes: &[Self]) -> bool {
        let has_parts = || homes.iter().any(|home| !home.declarations().header.parts.is_empty());
        self.text.contains(namespace)
            || self.text.contains(&munge(namespace))
            || (self.declarations().header.namespace.is_none() && has_parts())
    }

    /// Whether a symbol is a local, or a use of something that is known.
    pub(super) fn explains(&self, symbol: Node<'_>, locals: &Locals<'_>, counts: impl Fn(&Target) -> bool) -> bool {
        let is_use = |(_, uses): &(_, Arc<Uses>)| {
            let usage = uses.at(symbol.start()).filter(|usage| usage.range() == symbol.range());
            usage.map(|usage| uses.target(usage)).is_some_and(|it| !matches!(it, Target::Unresolved(_)) && counts(it))
        };
        self.sides.iter().any(is_use)
            || locals.all().iter().any(|local| local.binding == symbol.range() || local.uses.contains(&symbol.range()))
    }

    /// The platform that alone has this use, if the file has two. The flag says whether the other reads the same
    /// symbol as something else, so that it must stay as it is written.
    pub(super) fn only_side_of(&self, usage: &Usage, target: &Target) -> (Option<Platform>, bool) {
        let meaning = |uses: &'_ Uses| uses.at(usage.range().start).map(|other| uses.target(other) == target);
        match &self.sides[..] {
            [(one, first), (other, second)] => match (meaning(first), meaning(second)) {
                (Some(true), Some(true)) => (None, false),
                (Some(true), rival) => (Some(one.platform), rival.is_some()),
                (rival, _) => (Some(other.platform), rival.is_some()),
            },
            _ => (None, false),
        }
    }

    pub(super) fn ensure_whole(&self) -> Result<()> {
        ensure!(
            !self.declarations().is_broken,
            "{} does not parse, so its names cannot be told apart. Mend it first.",
            self.shown
        );
        Ok(())
    }

    pub(super) fn line(&self, offset: usize) -> (PathBuf, usize) {
        (self.path.clone(), Position::of(&self.text, offset).line)
    }

    pub(super) fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.shown, self.line(offset).1)
    }

    /// Notes where this file asks a namespace for its vars, since their names are then data.
    pub(super) fn note_reflection(&self, namespace: &str, plan: &mut Plan) {
        let lists_vars = |target: &Target| matches!(target, Target::Var { name, .. } if matches!(&**name, "ns-publics" | "ns-interns" | "ns-map"));
        let is_about_it = |usage: &&Usage| {
            let argument = self.text[usage.range().end..].split([')', '\n']).next().unwrap_or_default().trim();
            argument.trim_start_matches('\'') == namespace
                || (argument == "*ns*" && self.declarations().namespace() == namespace)
        };
        let mut calls = self.usages().filter(|(usage, target)| lists_vars(target) && usage.place != Place::Comment);
        if let Some((usage, _)) = calls.find(|(usage, _)| is_about_it(usage)) {
            let place = self.place(usage.range().start);
            plan.notes.push(format!(
                "{place} reads the names of {namespace}'s vars when it runs. Check that it still holds."
            ));
        }
    }

    /// Notes where a var is named as JavaScript has it, unless an edit has mended that.
    pub(super) fn note_javascript(&self, namespace: &str, name: &str, edits: &Edits, plan: &mut Plan) {
        let global = in_javascript(namespace, name);
        let unchanged = word_offsets(&self.text, &global).filter(|at| !edits.touches(*at..at + global.len()));
        plan.left.extend(unchanged.filter(|_| self.is_for_cljs()).map(|offset| self.line(offset)));
    }

    /// Notes the strings and comments that hold a word.
    pub(super) fn note_prose(&self, tree: &Tree<'_>, word: &str, plan: &mut Plan) {
        let prose =
            tree.root().descendants().filter(|node| matches!(node.kind(), Kind::Str | Kind::Comment | Kind::Regex));
        for node in prose {
            plan.left.extend(word_offsets(node.text(), word).map(|offset| self.line(node.start() + offset)));
        }
    }
}

impl<'a> Locals<'a> {
    pub fn new(file: &'a File, tree: &'a Tree<'a>) -> Self {
        Self { file, tree, found: OnceCell::new() }
    }

    fn all(&self) -> &[Local] {
        self.found.get_or_init(|| self.file.locals(self.tree))
    }

    /// Whether `name`, if it were written bare at `offset`, would mean a local.
    pub fn hide(&self, name: &str, offset: usize) -> bool {
        self.all().iter().any(|local| local.name == name && local.scope.contains(&offset))
    }
}

impl Edits {
    pub fn put(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.insert((range.start, range.end), text.into());
    }

    /// Replaces the last `old` in a node's text.
    pub fn put_last(&mut self, range: Range<usize>, whole: &str, old: &str, new: &str) {
        if let Some(at) = whole[range.clone()].rfind(old) {
            self.put(range.start + at..range.start + at + old.len(), new);
        }
    }

    /// Takes a form out of its collection, with the space that parts it from its neighbour.
    pub fn remove(&mut self, form: Node<'_>) {
        self.put(with_gap(form, form), "");
    }

    pub fn touches(&self, range: Range<usize>) -> bool {
        self.0.range((range.start, 0)..(range.end, 0)).next().is_some()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Gives the new text of `range`. Lines that were aligned with something that has moved are moved with it.
    pub fn apply_to(&self, tree: &Tree<'_>, range: Range<usize>) -> String {
        let inside = self.0.iter().filter(|((start, end), _)| range.start <= *start && *end <= range.end);
        let mut edits: Vec<TextEdit> =
            inside.map(|(&(start, end), text)| TextEdit { range: start..end, text: text.clone() }).collect();
        edits.extend(align::follow(tree, &edits));
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut text, mut copied) = (String::new(), range.start);
        // An edit inside a range that another has replaced is moot.
        for edit in edits.iter().filter(|edit| edit.range.end <= range.end) {
            if edit.range.start >= copied {
                text.extend([&tree.text()[copied..edit.range.start], &edit.text]);
                copied = edit.range.end;
            } else if edit.text.is_empty() {
                // Two removals may each claim the blanks between them.
                copied = copied.max(edit.range.end);
            }
        }
        text + &tree.text()[copied..range.end]
    }

    pub fn apply(&self, tree: &Tree<'_>) -> String {
        self.apply_to(tree, 0..tree.text().len())
    }
}

/// The range from `first` to `last`, with the blanks that would be left over without them. No comment is lost.
pub(super) fn with_gap(first: Node<'_>, last: Node<'_>) -> Range<usize> {
    let is_blank = |node: &Node<'_>| matches!(node.kind(), Kind::Space | Kind::Newline | Kind::Comma);
    let next = std::iter::successors(last.next_sibling(), |node| node.next_sibling()).find(|node| !is_blank(node));
    let before = first.parent().into_iter().flat_map(Node::children).take_while(|node| *node != first);
    match (before.filter(|node| !is_blank(node)).last(), next) {
        (Some(previous), Some(next)) if next.kind() == Kind::Close && previous.kind() != Kind::Comment => {
            previous.end()..last.end()
        }
        (_, next) => first.start()..next.map_or(last.end(), Node::start),
    }
}

/// The innermost node that covers exactly `range`.
pub(super) fn node_at<'t>(tree: &'t Tree<'t>, range: Range<usize>) -> Option<Node<'t>> {
    let inner =
        |node: &Node<'t>| node.children().find(|child| child.start() <= range.start && range.end <= child.end());
    std::iter::successors(Some(tree.root()), inner).filter(|node| node.range() == range).last()
}

pub(super) fn top_level_form(node: Node<'_>) -> Node<'_> {
    [node].into_iter().chain(node.ancestors()).take_while(|outer| outer.kind() != Kind::Root).last().unwrap_or(node)
}

/// The keyword before the vector that holds `name`, if that is `:keys`, `:syms` or `:strs` of a map.
pub(super) fn keys_keyword(name: Node<'_>) -> Option<Node<'_>> {
    let vector =
        name.ancestors().find(|outer| outer.kind() != Kind::Meta).filter(|outer| outer.kind() == Kind::Vector)?;
    let key =
        vector.parent().filter(|map| map.kind() == Kind::Map)?.forms().take_while(|form| *form != vector).last()?;
    (key.kind() == Kind::Keyword && matches!(key.text().rsplit([':', '/']).next(), Some("keys" | "syms" | "strs")))
        .then_some(key)
}

/// The lines, from 1, on which `word` stands apart from the letters that symbols have.
pub fn lines_with_word(text: &str, word: &str) -> Vec<usize> {
    let offsets: Vec<usize> = word_offsets(text, word).collect();
    let lines = LineIndex::new(if offsets.is_empty() { "" } else { text });
    offsets.into_iter().map(|offset| lines.line(offset)).collect()
}

fn word_offsets<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    // A name in full may stand between the tags of HTML, or after the `=` of a setting.
    let signs = if word.contains('.') { "-_*?!+" } else { "-_*?!<>=+" };
    let is_letter = move |letter: char| letter.is_alphanumeric() || signs.contains(letter);
    memchr::memmem::find_iter(text.as_bytes(), word).filter(move |at| {
        let after = &text[at + word.len()..];
        let goes_on =
            after.starts_with(is_letter) || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_letter));
        !text[..*at].ends_with(|letter| is_letter(letter) || letter == '.' || letter == ':') && !goes_on
    })
}
