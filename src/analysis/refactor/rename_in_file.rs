//! Renames what only one file can see: a local or an alias.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::file::{Edits, keys_keyword, node_at, with_gap};
use super::{File, Files, Plan};
use crate::analysis::{Local, Meaning, Platform, split_symbol};
use crate::base::text;
use crate::syntax::{Kind, LineIndex, Node, Tree, parse};

/// This gives `None` if `old` is neither a local at that line nor an alias.
pub fn plan(files: &dyn Files, file: &File, old: &str, new: &str, line: Option<usize>) -> Result<Option<Plan>> {
    file.ensure_whole()?;
    let (tree, lines) = (parse(&file.text), LineIndex::new(&file.text));
    let locals: Vec<Local> = file.locals(&tree).into_iter().filter(|local| local.name == old).collect();
    let is_on_line = |range: &Range<usize>| line.is_none_or(|line| lines.line(range.start) == line);
    let bound_there: Vec<&Local> = locals.iter().filter(|local| is_on_line(&local.binding)).collect();
    let mut meant = if bound_there.is_empty() {
        locals.iter().filter(|local| local.uses.iter().any(is_on_line)).collect()
    } else {
        bound_there
    };
    meant.sort_by_key(|local| local.binding.start);
    meant.dedup_by_key(|local| local.binding.start);
    let is_alias = file.scopes().any(|scope| scope.aliased(old).is_some());
    let is_global = is_alias || file.scope().resolve(old, usize::MAX) != Meaning::Unresolved;
    let mut edits = Edits::default();
    let what = match meant[..] {
        [local] if line.is_some() || !is_global => {
            ensure!(!new.contains(['/', '.']), "The name of a local holds no slash or dot.");
            rename_local(file, &tree, &locals, local, new, &mut edits)?;
            "local"
        }
        [_, _, ..] if line.is_some() || !is_global => {
            let places: Vec<String> = meant.iter().map(|local| lines.line(local.binding.start).to_string()).collect();
            bail!(
                "{} locals are called {old}, bound on lines {}. Give a `line` that has only the one.",
                meant.len(),
                text::list(&places, 10)
            )
        }
        _ if is_alias => {
            rename_alias(file, &tree, old, new, &mut edits)?;
            "alias"
        }
        [] if line.is_some() && !is_global && !locals.is_empty() => {
            let places: Vec<String> = locals.iter().map(|local| lines.line(local.binding.start).to_string()).collect();
            bail!("That line has no {old}. It is bound on line {}.", text::list(&places, 10))
        }
        _ => return Ok(None),
    };
    let mut plan =
        Plan { summary: format!("Renamed the {what} {old} to {new}"), places: edits.len(), ..Plan::default() };
    plan.change(file, edits.apply(&tree));
    for other in if what == "alias" { sharing_aliases(files, file)? } else { Vec::new() } {
        other.ensure_whole()?;
        let (tree, mut edits) = (parse(&other.text), Edits::default());
        rename_alias(&other, &tree, old, new, &mut edits)?;
        plan.places += edits.len();
        plan.change(&other, edits.apply(&tree));
    }
    Ok(Some(plan))
}

/// The other files of a namespace that is split by `load`.
fn sharing_aliases(files: &dyn Files, file: &File) -> Result<Vec<File>> {
    let header = &file.declarations().header;
    if header.parts.is_empty() && !header.is_part {
        return Ok(Vec::new());
    }
    let mut others = files.homes(file.declarations().namespace(), Some(file))?;
    others.retain(|other| other.path != file.path && other.declarations().platform == Platform::Clj);
    ensure!(
        header.parts.len() <= others.len(),
        "{} takes in a file with `load` that has no `in-ns`, and that file may use the alias.",
        file.shown
    );
    Ok(others)
}

fn rename_local(
    file: &File,
    tree: &Tree<'_>,
    all: &[Local],
    local: &Local,
    new: &str,
    edits: &mut Edits,
) -> Result<()> {
    if let Some(clash) = clash(tree, local, new) {
        bail!(
            "{new} already means something at {}, within the reach of {}. Choose another name.",
            file.place(clash),
            local.name
        );
    }
    let binding = node_at(tree, local.binding.clone());
    match binding.zip(binding.and_then(keys_keyword)) {
        Some((binding, keys)) => take_out_of_keys(binding, keys, new, &key_of(binding, keys), edits),
        None if local.is_also_key => {
            bail!("{0} also names a field or a parameter. To change both, rename the keyword :{0}.", local.name)
        }
        None => edits.put(local.binding.clone(), new),
    }
    rename_uses(all, local, new, edits);
    Ok(())
}

/// `all` holds the same local once for each platform, and each may have uses of its own.
pub(super) fn rename_uses(all: &[Local], local: &Local, new: &str, edits: &mut Edits) {
    let uses = all.iter().filter(|other| other.binding == local.binding).flat_map(|same| &same.uses);
    uses.for_each(|range| edits.put(range.clone(), new));
}

/// The first place where giving a local the name `new` might hide something, or be hidden.
pub(super) fn clash(tree: &Tree<'_>, local: &Local, new: &str) -> Option<usize> {
    let binding = node_at(tree, local.binding.clone())?;
    let siblings = binding.ancestors().take_while(|outer| outer.kind() != Kind::List).last().unwrap_or(binding);
    let is_parameter = |node: &Node<'_>| {
        siblings.range().contains(&node.start())
            && node.start() < local.scope.start
            && local.scope.start <= siblings.end()
            && siblings.parent().is_some_and(|it| it.head().is_none_or(|head| head.contains("fn")))
    };
    let nodes = super::file::top_level_form(binding)
        .descendants()
        .filter(|node| node.kind() == Kind::Symbol && node.text() == new);
    nodes.filter(|node| local.scope.contains(&node.start()) || is_parameter(node)).map(Node::start).next()
}

/// The key that a name in `:keys`, `:syms` or `:strs` takes, as it would be written on its own.
fn key_of(name: Node<'_>, keys: Node<'_>) -> String {
    let prefix = &keys.text()[..keys.text().len() - "keys".len()];
    match &keys.text()[prefix.len()..] {
        _ if name.kind() == Kind::Keyword => name.text().into(),
        "keys" => format!("{prefix}{}", name.text()),
        "syms" => format!("'{}{}", prefix.trim_start_matches(':'), name.text()),
        _ => format!("\"{}\"", name.text()),
    }
}

/// Turns `{:keys [a b]}` into `{local key :keys [b]}`.
pub(super) fn take_out_of_keys(name: Node<'_>, keys: Node<'_>, local: &str, key: &str, edits: &mut Edits) {
    let hinted = [name]
        .into_iter()
        .chain(name.ancestors().take_while(|outer| outer.kind() == Kind::Meta))
        .last()
        .unwrap_or(name);
    let entry = format!("{}{local} {key}", &hinted.text()[..name.start() - hinted.start()]);
    match hinted.parent() {
        Some(vector) if vector.forms().count() == 1 => edits.put(keys.start()..vector.end(), entry),
        _ => {
            edits.put(keys.start()..keys.start(), entry + " ");
            edits.put(with_gap(hinted, hinted), "");
        }
    }
}

fn rename_alias(file: &File, tree: &Tree<'_>, old: &str, new: &str, edits: &mut Edits) -> Result<()> {
    let is_taken = file
        .scopes()
        .any(|scope| scope.aliased(new).is_some() || matches!(scope.resolve(new, usize::MAX), Meaning::Class(_)));
    let is_used =
        tree.root().descendants().any(|node| node.kind() == Kind::Symbol && split_symbol(node.text()).0 == Some(new));
    let is_own_name = file.scope().aliased(old) == Some(new);
    ensure!(
        !new.contains('/') && !is_taken && (!is_used || is_own_name),
        "{new} cannot be an alias in {}: it means something else there.",
        file.shown
    );
    let locals = file.locals(tree);
    for node in tree.root().descendants().filter(|node| node.is_leaf()) {
        let Some(at) = alias_start(node, old) else {
            let is_in_libspec = file.requires().any(|it| {
                it.range.contains(&node.start()) && it.alias.as_deref() == Some(old) && it.name_range != node.range()
            });
            let is_declaration = is_in_libspec
                && node
                    .preceding()
                    .find(|it| it.kind().is_form())
                    .is_some_and(|it| it.text().starts_with(":as") || it.kind() == Kind::Quote);
            let is_free = || {
                !locals.iter().any(|it| it.binding == node.range() || it.uses.contains(&node.range()))
                    && !file.usages().any(|(it, _)| it.range() == node.range())
            };
            // In ClojureScript the alias of a JavaScript module is also a value.
            if node.text() == old
                && (is_declaration
                    || (file.is_for_cljs()
                        && !is_in_libspec
                        && file.requires().any(|it| it.is_foreign && it.alias.as_deref() == Some(old))
                        && is_free()))
            {
                edits.put(node.range(), new);
            }
            continue;
        };
        edits.put(at..at + old.len(), new);
    }
    Ok(())
}

/// Where an alias starts in a symbol, a `::keyword` or the prefix of a map that it qualifies.
pub(super) fn alias_start(node: Node<'_>, alias: &str) -> Option<usize> {
    qualifier(node).filter(|(_, written)| *written == alias).map(|(at, _)| at)
}

/// The namespace part of a token, with its offset, if that may be an alias.
pub(super) fn qualifier(node: Node<'_>) -> Option<(usize, &str)> {
    match node.kind() {
        Kind::Symbol => Some((node.start(), split_symbol(node.text()).0?)),
        Kind::Keyword => Some((node.start() + 2, split_symbol(node.text().strip_prefix("::")?).0?)),
        Kind::Marker => Some((node.start() + 3, node.text().strip_prefix("#::").filter(|alias| !alias.is_empty())?)),
        _ => None,
    }
}
