//! Adds to an `ns` form and takes from it. Everything else in it keeps its bytes.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result};

use super::File;
use super::file::{node_at, with_gap};
use crate::analysis::{Declarations, Platform, Require, suggest};
use crate::syntax::{Kind, Node, Position, Tree, edn, parse};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    DropRefer { namespace: String, name: String },
    DropRequire(String),
    DropImport(String),
    Require(Wanted),
    Import { class: String, only_on: Option<Platform> },
    ExcludeFromCore(String),
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wanted {
    pub namespace: String,
    pub alias: Option<String>,
    pub refer: Option<String>,
    pub is_foreign: bool,
    pub is_alias_only: bool,
    /// It belongs in the `:require-macros` of a `.cljs` file.
    pub is_for_macros: bool,
    pub only_on: Option<Platform>,
}

impl Wanted {
    fn is_like(&self, require: &Require) -> bool {
        require.namespace == self.namespace && require.is_for_macros == self.is_for_macros
    }

    fn clause(&self) -> &'static str {
        if self.is_for_macros { ":require-macros" } else { ":require" }
    }
}

/// The changes that one file's `ns` form needs.
pub struct NsChanges<'f> {
    file: &'f File,
    pub changes: BTreeSet<Change>,
}

impl<'f> NsChanges<'f> {
    pub fn new(file: &'f File) -> Self {
        Self { file, changes: BTreeSet::new() }
    }

    pub fn add(&mut self, change: Change) {
        self.changes.insert(change);
    }

    pub fn require(&mut self, wanted: Wanted) {
        self.add(Change::Require(wanted));
    }

    pub fn wanted(&self) -> impl Iterator<Item = &Wanted> {
        self.changes.iter().filter_map(|change| if let Change::Require(wanted) = change { Some(wanted) } else { None })
    }

    /// Gives an alias for a namespace: the file's own, else the one in `wanted`, the project's usual, or a new one.
    pub fn alias(&mut self, wanted: Wanted) -> String {
        let (file, namespace) = (self.file, wanted.namespace.as_str());
        let requires = file.requires().filter(|require| require.is_in_ns_form);
        let existing = requires.filter_map(|require| Some((require.namespace.as_str(), require.alias.as_deref()?)));
        let planned = self.wanted().filter_map(|other| Some((other.namespace.as_str(), other.alias.as_deref()?)));
        let taken: Vec<(&str, &str)> = existing.chain(planned).collect();
        let own = taken.iter().find(|(other, _)| *other == namespace).map(|(_, alias)| String::from(*alias));
        let usual = suggest::usual_alias(&*file.world, file.declarations().platform, namespace);
        let endings = namespace.rmatch_indices('.').map(|(at, _)| String::from(&namespace[at + 1..]));
        let is_free =
            |alias: &String| taken.iter().all(|(_, other)| other != alias) && file.scope().aliased(alias).is_none();
        let alias = own.or_else(|| wanted.alias.clone().into_iter().chain(usual).chain(endings).find(is_free));
        let qualifier = alias.clone().unwrap_or_else(|| namespace.into());
        self.require(Wanted { alias, ..wanted });
        qualifier
    }

    pub fn apply(&self, mut text: String) -> Result<String> {
        for change in &self.changes {
            // Each step changes one place, and a name may be listed once for each platform.
            while let Some((range, new)) = self.step(&text, change)? {
                text.replace_range(range, &new);
            }
        }
        if !self.changes.is_empty() && self.file.sides.len() > 1 {
            confine_empty_clause(&mut text);
        }
        Ok(text)
    }

    fn step(&self, text: &str, change: &Change) -> Result<Option<(Range<usize>, String)>> {
        let whole = parse(text);
        let form = whole.root().forms().map(Node::without_meta).find(|form| form.head() == Some("ns"));
        let end = form.with_context(|| format!("{} has no plain `ns` form to change.", self.file.shown))?.end();
        let tree = parse(&text[..end]);
        let sides: Vec<Declarations> =
            self.file.sides.iter().map(|(side, _)| Declarations::of(&tree, side.platform)).collect();
        let ns = tree.root().forms().last().map(Node::without_meta).context("the `ns` form is gone")?;
        let on = |only_on: Option<Platform>| {
            sides.iter().filter(move |side| only_on.is_none_or(|only| only == side.platform))
        };
        let requires = |name: &str| {
            sides.iter().flat_map(|side| &side.header.requires).filter(|it| it.namespace == name).collect::<Vec<_>>()
        };
        let removal =
            |range: &Range<usize>| node_at(&tree, range.clone()).map(|node| (removed_range(node), String::new()));
        let conditional = |spec: String, lacking: Vec<&Declarations>| match lacking[..] {
            [] => None,
            [only] if sides.len() > 1 => Some(format!("#?({} {spec})", only.platform.feature())),
            _ => Some(spec),
        };
        Ok(match change {
            Change::DropRequire(namespace) => requires(namespace).first().and_then(|require| removal(&require.range)),
            Change::DropRefer { namespace, name } => {
                let refers = requires(namespace).into_iter().flat_map(|require| &require.refers);
                refers.filter(|refer| refer.name == *name).find_map(|refer| removal(&refer.range))
            }
            Change::DropImport(class) => sides
                .iter()
                .flat_map(|side| &side.header.imports)
                .filter(|it| it.class == *class)
                .find_map(|it| removal(&it.range)),
            Change::Require(wanted) => {
                let lacking: Vec<&Declarations> = on(wanted.only_on).filter(|side| !has(side, wanted)).collect();
                // A name that one platform lacks cannot be referred in a libspec that both read.
                let may_extend = |spec: &&Require| {
                    let is_shared = requires(&spec.namespace).iter().filter(|it| it.range == spec.range).count() > 1;
                    !(is_shared && wanted.only_on.is_some() && wanted.refer.is_some())
                };
                let extendable = |side: &&Declarations| {
                    side.header.requires.iter().filter(may_extend).find_map(|it| extend(&tree, it, wanted))
                };
                let added = |spec| insert(ns, wanted.clause(), spec, text);
                lacking
                    .iter()
                    .find_map(extendable)
                    .or_else(|| insert_for_one(ns, wanted.clause(), libspec(wanted), lacking.first()?.platform, text))
                    .or_else(|| conditional(libspec(wanted), lacking).map(added))
            }
            Change::Import { class, only_on } => {
                let lacking =
                    on(*only_on).filter(|side| side.header.imports.iter().all(|import| import.class != *class));
                let (package, name) = class.rsplit_once('.').unwrap_or(("", class));
                let specs = clause(ns, ":import").into_iter().flat_map(Node::forms);
                let list = specs.clone().find(|spec| spec.forms().next().is_some_and(|first| first.text() == package));
                let in_vectors = specs.clone().any(|spec| spec.kind() == Kind::Vector);
                let spec = if in_vectors { format!("[{package} {name}]") } else { format!("({package} {name})") };
                let lacking: Vec<&Declarations> = lacking.collect();
                let for_one =
                    lacking.first().and_then(|it| insert_for_one(ns, ":import", spec.clone(), it.platform, text));
                if for_one.is_some() {
                    return Ok(for_one);
                }
                conditional(spec, lacking).map(|spec| match list.filter(|_| !spec.starts_with('#')) {
                    Some(list) => append(list, name),
                    None => insert(ns, ":import", spec, text),
                })
            }
            Change::ExcludeFromCore(name) => {
                sides.iter().any(|side| side.header.refers_core(name)).then(|| match clause(ns, ":refer-clojure") {
                    Some(clause) => option(clause, ":exclude")
                        .map_or_else(|| append(clause, &format!(":exclude [{name}]")), |it| append(it, name)),
                    None => insert(ns, ":refer-clojure", format!(":exclude [{name}]"), text),
                })
            }
        })
    }
}

fn has(side: &Declarations, wanted: &Wanted) -> bool {
    let mut own = side.header.requires.iter().filter(|require| wanted.is_like(require));
    own.clone().any(|require| require.loads || wanted.is_alias_only)
        && wanted.alias.as_ref().is_none_or(|alias| own.clone().any(|require| require.alias.as_ref() == Some(alias)))
        && wanted
            .refer
            .as_ref()
            .is_none_or(|name| own.any(|it| it.refers_all || it.refers.iter().any(|refer| refer.local == *name)))
}

fn libspec(wanted: &Wanted) -> String {
    let name = if wanted.is_foreign { edn::quote(&wanted.namespace) } else { wanted.namespace.clone() };
    let alias =
        wanted.alias.as_ref().map(|alias| format!(" :as{} {alias}", if wanted.is_alias_only { "-alias" } else { "" }));
    let refer = wanted.refer.as_ref().map(|name| format!(" :refer [{name}]"));
    format!("[{name}{}{}]", alias.unwrap_or_default(), refer.unwrap_or_default())
}

/// Gives one edit that brings an existing libspec nearer to what is wanted.
fn extend(tree: &Tree<'_>, require: &Require, wanted: &Wanted) -> Option<(Range<usize>, String)> {
    let spec = node_at(tree, require.range.clone()).filter(|_| wanted.is_like(require))?;
    spec.ancestors()
        .any(|outer| outer.forms().next().is_some_and(|first| first.text() == wanted.clause()))
        .then_some(())?;
    match (&wanted.alias, &wanted.refer) {
        _ if spec.is_leaf() => Some((spec.range(), format!("[{}]", spec.text()))),
        _ if !require.loads && !wanted.is_alias_only => {
            spec.forms().nth(1).map(|option| (option.range(), ":as".into()))
        }
        (Some(alias), _) if require.alias.is_none() => {
            Some((require.name_range.end..require.name_range.end, format!(" :as {alias}")))
        }
        (_, Some(name)) if require.refers.iter().all(|refer| refer.local != *name) && !require.refers_all => Some(
            option(spec, ":refer")
                .map_or_else(|| append(spec, &format!(":refer [{name}]")), |names| append(names, name)),
        ),
        _ => None,
    }
}

fn clause<'t>(ns: Node<'t>, keyword: &str) -> Option<Node<'t>> {
    ns.forms().find(|form| is_clause(*form, keyword))
}

fn is_clause(form: Node<'_>, keyword: &str) -> bool {
    form.kind() != Kind::Map && form.forms().next().is_some_and(|first| first.text() == keyword)
}

fn option<'t>(spec: Node<'t>, key: &str) -> Option<Node<'t>> {
    spec.forms()
        .skip_while(|form| form.text() != key)
        .nth(1)
        .filter(|value| matches!(value.kind(), Kind::Vector | Kind::List))
}

fn append(collection: Node<'_>, item: &str) -> (Range<usize>, String) {
    match collection.forms().last() {
        Some(last) => (last.end()..last.end(), format!(" {item}")),
        None => (collection.start() + 1..collection.start() + 1, item.into()),
    }
}

/// ClojureScript takes each clause once. So where reader conditionals give the platforms clauses of their own, a spec
/// goes into that of one platform at a time. This gives `None` if they have none.
fn insert_for_one(
    ns: Node<'_>,
    keyword: &str,
    spec: String,
    platform: Platform,
    text: &str,
) -> Option<(Range<usize>, String)> {
    let clause_on = |platform: Platform| platform.forms(ns).into_iter().find(|form| is_clause(*form, keyword));
    if clause(ns, keyword).is_some() || clause_on(Platform::Clj) == clause_on(Platform::Cljs) {
        return None;
    }
    Some(match clause_on(platform) {
        Some(clause) => insert_into(clause, spec, text),
        None => put_after(ns.forms().last()?, format!("\n  #?({} ({keyword} {spec}))", platform.feature())),
    })
}

/// Clojure refuses a `(:require)` with nothing in it, so one that has specs only for ClojureScript is put under `#?`.
fn confine_empty_clause(text: &mut String) {
    let tree = parse(text);
    let ns = tree.root().forms().map(Node::without_meta).find(|form| form.head() == Some("ns"));
    let Some(clause) = ns.and_then(|ns| clause(ns, ":require")).filter(|it| Platform::Clj.forms(*it).len() == 1) else {
        return;
    };
    let is_plain = |spec: Node<'_>| spec.forms().flat_map(Node::forms).count() == 2;
    let inner = if clause.forms().skip(1).all(is_plain) && !clause.text().contains(';') {
        let specs: Vec<&str> = Platform::Cljs.forms(clause)[1..].iter().map(|spec| spec.text()).collect();
        let column = Position::of(text, clause.start()).column - 1 + "#?(:cljs (:require ".len();
        format!("(:require {})", specs.join(&format!("\n{}", " ".repeat(column))))
    } else {
        clause.text().into()
    };
    let (range, is_for_cljs) = (clause.range(), Platform::Cljs.forms(clause).len() > 1);
    if is_for_cljs {
        text.replace_range(range, &format!("#?(:cljs {inner})"));
    }
}

/// What follows a form on its line may be a comment on it, which must stay there.
fn put_after(form: Node<'_>, new: String) -> (Range<usize>, String) {
    let mut rest = form.following().take_while(|node| matches!(node.kind(), Kind::Space | Kind::Comment));
    let at = rest.find(|it| it.kind() == Kind::Comment).unwrap_or(form).end();
    (at..at, new)
}

/// Puts a spec into its clause on a line of its own, in order. The clause is made if there is none.
fn insert(ns: Node<'_>, keyword: &str, spec: String, text: &str) -> (Range<usize>, String) {
    let Some(clause) = clause(ns, keyword) else {
        let comes_later = |form: &Node<'_>| {
            form.kind() == Kind::List && keyword != ":import" && !form.text().starts_with("(:refer-clojure")
        };
        let last = ns.forms().take_while(|form| !comes_later(form)).last().unwrap_or(ns);
        return put_after(last, format!("\n  ({keyword} {spec})"));
    };
    insert_into(clause, spec, text)
}

fn insert_into(clause: Node<'_>, spec: String, text: &str) -> (Range<usize>, String) {
    let new_line = |like: Node<'_>| format!("\n{}", " ".repeat(Position::of(text, like.start()).column - 1));
    let name = |spec: &str| {
        String::from(spec.trim_start_matches(['[', '(', '"']).split([' ', ']', ')', '"']).next().unwrap_or_default())
    };
    let specs = || clause.forms().skip(1);
    let previous = specs()
        .filter(|other| other.text().starts_with('#') == spec.starts_with('#') && name(other.text()) <= name(&spec))
        .last();
    match (previous.or(specs().last().filter(|_| spec.starts_with('#'))), specs().next()) {
        (Some(previous), Some(first)) => put_after(previous, new_line(first) + &spec),
        (_, Some(first)) => (first.start()..first.start(), spec + &new_line(first)),
        _ => append(clause, &spec),
    }
}

/// The range that goes when a form goes: with it goes whatever it would leave empty.
fn removed_range(form: Node<'_>) -> Range<usize> {
    let Some(parent) = form.parent() else { return form.range() };
    let (count, previous) = (parent.forms().count(), parent.forms().take_while(|other| *other != form).last());
    let is_branch =
        parent.parent().is_some_and(|outer| matches!(outer.kind(), Kind::Conditional | Kind::SplicingConditional));
    let is_option =
        previous.is_some_and(|key| matches!(key.text(), ":refer" | ":refer-macros" | ":rename" | ":default"));
    let is_listed_by_option = |list: Node<'_>| {
        list.parent().is_some_and(|spec| {
            spec.forms()
                .take_while(|it| *it != list)
                .last()
                .is_some_and(|key| key.kind() == Kind::Keyword && spec.forms().next() != Some(key))
        })
    };
    match previous {
        _ if parent.kind() == Kind::Meta => removed_range(parent),
        // The name is a key of `:rename`.
        _ if parent.kind() == Kind::Map && count == 2 => removed_range(parent),
        _ if parent.kind() == Kind::Map => {
            with_gap(form, form.following().find(|it| it.kind().is_form()).unwrap_or(form))
        }
        Some(_) if is_branch && count == 2 => parent.parent().map_or(form.range(), removed_range),
        Some(key) if is_branch || is_option => with_gap(key, form),
        // `:only []` brings in nothing, while no `:only` would bring in everything.
        None if count == 1
            && parent.preceding().find(|it| it.kind().is_form()).is_none_or(|key| key.text() != ":only") =>
        {
            removed_range(parent)
        }
        Some(_) if count == 2 && parent.head() != Some("ns") && !is_listed_by_option(parent) && !is_spliced(parent) => {
            removed_range(parent)
        }
        _ => with_gap(form, form),
    }
}

fn is_spliced(vector: Node<'_>) -> bool {
    vector.ancestors().nth(1).is_some_and(|outer| outer.kind() == Kind::SplicingConditional)
}
