//! Adds the requires and imports that a file lacks, and drops those that it does not need.

use std::collections::BTreeSet;

use anyhow::Result;

use super::ns_form::{Change, NsChanges, Wanted};
use super::{File, Files, Plan, class_of};
use crate::analysis::host_names::munge;
use crate::analysis::java::simple_name;
use crate::analysis::{Place, Platform, Require, Role, Scope, Target, Usage, split_symbol, suggest};
use crate::base::text;
use crate::syntax::{Kind, Tree, parse};

const MAX_ROUNDS: usize = 4;

pub fn clean_ns(files: &dyn Files, file: &File) -> Result<Plan> {
    file.ensure_whole()?;
    let (mut plan, mut changes, mut current) = (Plan::default(), BTreeSet::new(), file.clone());
    // A macro that has just been required may show more of what is missing inside its calls.
    for _ in 0..MAX_ROUNDS {
        let ns_changes = missing(&current, &mut plan.notes);
        let (after, known) = (ns_changes.apply(current.text.clone())?, changes.len());
        changes.extend(ns_changes.changes);
        if changes.len() == known {
            break;
        }
        current = files.new_file(&file.path, &after);
    }
    let mut ns_changes = NsChanges::new(&current);
    let kept = drop_unused(&current, &mut ns_changes, &[]);
    let (mut added, mut dropped) = (BTreeSet::new(), BTreeSet::new());
    for change in changes.iter().chain(&ns_changes.changes) {
        match change {
            Change::Require(Wanted { namespace, refer: Some(name), .. }) => added.insert(format!("{namespace}/{name}")),
            Change::Require(Wanted { namespace, alias: Some(alias), .. }) => {
                added.insert(format!("{namespace} as {alias}"))
            }
            Change::Require(Wanted { namespace: name, .. }) | Change::Import { class: name, .. } => {
                added.insert(name.clone())
            }
            Change::DropRefer { namespace, name } => dropped.insert(format!("{namespace}/{name}")),
            Change::DropRequire(name) | Change::DropImport(name) | Change::ExcludeFromCore(name) => {
                dropped.insert(name.clone())
            }
        };
    }
    let sentence = |start: &str, names: BTreeSet<String>| {
        (!names.is_empty()).then(|| format!("{start} {}.", text::list(&Vec::from_iter(names), 20)))
    };
    plan.notes.sort();
    plan.notes.dedup();
    let sentences = [
        sentence("Added", added),
        sentence("Dropped", dropped),
        sentence("Kept, as loading them may have an effect:", kept),
    ];
    plan.notes.splice(..0, sentences.into_iter().flatten());
    plan.summary = format!("Cleaned the ns form of {}", file.shown);
    plan.change(file, ns_changes.apply(current.text.clone())?);
    Ok(plan)
}

fn missing<'f>(file: &'f File, notes: &mut Vec<String>) -> NsChanges<'f> {
    let (mut ns_changes, mut missing) = (NsChanges::new(file), Vec::new());
    for (scope, (_, uses)) in file.scopes().zip(&file.sides) {
        let compiled = uses.usages.iter().filter(|usage| usage.role != Role::Quoted && usage.place != Place::Comment);
        let wanted = compiled.filter_map(|usage| addition(&scope, usage, uses.target(usage), notes));
        missing.extend(wanted.map(|change| (change, scope.platform())));
    }
    for (change, platform) in &missing {
        let only_on = missing.iter().all(|(other, side)| other != change || side == platform).then_some(*platform);
        ns_changes.add(match change.clone() {
            Change::Require(wanted) => Change::Require(Wanted { only_on, ..wanted }),
            Change::Import { class, .. } => Change::Import { class, only_on },
            other => other,
        });
    }
    ns_changes
}

/// What would give a use its meaning. Where several things would, a note names them.
fn addition(scope: &Scope<'_>, usage: &Usage, target: &Target, notes: &mut Vec<String>) -> Option<Change> {
    let (world, platform) = (scope.world, scope.platform());
    let require = |namespace: &str, alias: Option<&str>, refer: Option<&str>| {
        let (namespace, alias, refer) = (namespace.into(), alias.map(String::from), refer.map(String::from));
        Change::Require(Wanted { namespace, alias, refer, ..Wanted::default() })
    };
    let symbol = match target {
        Target::Var { namespace, .. } if !usage.is_doubtful && !scope.is_required(namespace) => {
            return scope.namespace(namespace).map(|_| require(namespace, None, None));
        }
        Target::Unresolved(symbol) => symbol,
        _ => return None,
    };
    let (qualifier, name) = split_symbol(symbol);
    let unknown = qualifier.unwrap_or(name).trim_end_matches('.');
    if platform == Platform::Clj && unknown.starts_with(char::is_uppercase) && !scope.may_have(unknown) {
        let classes = suggest::classes_for(world, unknown);
        if let Some(class) = classes.first().filter(|_| !usage.is_doubtful || classes.len() == 1) {
            notes.extend(
                (classes.len() > 1).then(|| format!("{unknown} might also be {}.", text::list(&classes[1..], 3))),
            );
            return Some(Change::Import { class: class.clone(), only_on: None });
        }
    }
    if let Some(alias) = qualifier {
        let homes = suggest::namespaces_for_alias(world, platform, alias, Some(name).filter(|name| !name.is_empty()));
        return homes.iter().find(|home| *home != scope.file.namespace()).map(|home| require(home, Some(alias), None));
    }
    // A bare name is more often a slip than a missing refer, unless the project refers it elsewhere too.
    let is_usual = |home: &&String| {
        *home == "clojure.test"
            || *home == "cljs.test"
            || world.project_files(name, platform).iter().any(|it| it.header.resolve(name) == Some((home, name)))
    };
    let is_sure = !scope.may_have(name) && (!usage.is_doubtful || usage.arguments.is_some());
    let homes = if is_sure { suggest::namespaces_defining(world, platform, name) } else { Vec::new() };
    homes.iter().find(is_usual).map(|home| require(home, None, Some(name)))
}

/// Drops what no side of the file uses, and gives the namespaces that were kept for their effects.
/// A require with neither an alias nor refers is there for its effect, unless it is among those just `emptied`.
pub(super) fn drop_unused(file: &File, ns_changes: &mut NsChanges<'_>, emptied: &[&str]) -> BTreeSet<String> {
    let (tree, mut kept) = (parse(&file.text), BTreeSet::new());
    if file.declarations().is_open {
        return kept;
    }
    let headers = || file.sides.iter().map(|(side, _)| &side.header);
    let is_unused = |name: &str| {
        let mut own = file.requires().filter(|require| require.namespace == name);
        let is_listed = |it: &Require| it.alias.is_some() || !it.refers.is_empty() || emptied.contains(&name);
        own.all(|require| is_listed(require) && is_unused(file, &tree, require))
            && ns_changes.wanted().all(|it| it.namespace != name)
    };
    let unused: BTreeSet<&str> =
        file.requires().map(|require| require.namespace.as_str()).filter(|name| is_unused(name)).collect();
    for require in file.requires().filter(|require| require.is_in_ns_form) {
        let namespace = require.namespace.clone();
        let is_harmless = |scope: Scope<'_>| !require.loads || !has_effects(&scope, &namespace, &unused);
        if unused.contains(&*namespace) && file.scopes().all(is_harmless) {
            ns_changes.add(Change::DropRequire(namespace));
        } else if unused.contains(&*namespace) {
            kept.insert(namespace);
        } else {
            let idle =
                require.refers.iter().filter(|refer| refer.local == refer.name && !is_spelt(file, &tree, &refer.local));
            idle.for_each(|refer| {
                ns_changes.add(Change::DropRefer { namespace: namespace.clone(), name: refer.name.clone() })
            });
        }
    }
    let imports =
        headers().flat_map(|header| header.imports.iter().filter(|import| header.range.contains(&import.range.start)));
    let idle = imports.filter(|import| !is_spelt(file, &tree, simple_name(&import.class)));
    idle.for_each(|import| ns_changes.add(Change::DropImport(import.class.clone())));
    kept
}

fn is_unused(file: &File, tree: &Tree<'_>, require: &Require) -> bool {
    let package = format!("{}.", munge(&require.namespace));
    let needs_it = |(usage, target): (&Usage, &Target)| match target {
        Target::Var { namespace, .. } => **namespace == *require.namespace && usage.role != Role::Header,
        _ => class_of(target).is_some_and(|class| class.starts_with(&package)),
    };
    let mut names = require.alias.iter().chain(require.refers.iter().map(|refer| &refer.local));
    require.is_in_ns_form
        && !require.refers_all
        && !names.any(|name| is_spelt(file, tree, name))
        && !file.usages().any(needs_it)
}

/// Whether code outside the `ns` form may mean a name. This counts comment forms, and branches for any platform.
fn is_spelt(file: &File, tree: &Tree<'_>, name: &str) -> bool {
    let outside =
        tree.root().descendants().filter(|node| node.start() >= file.declarations().header.range.end && node.is_leaf());
    outside.filter(|node| node.text().contains(name)).any(|node| {
        let is_whole = node.kind() == Kind::Symbol && node.text().split('.').next() == Some(name);
        let is_hint = node.kind() == Kind::Str && node.text().trim_matches('"') == name;
        let is_local = || {
            file.usages().all(|(usage, _)| usage.range() != node.range())
                && file
                    .sides
                    .iter()
                    .all(|(side, _)| side.platform == Platform::Clj && side.header.aliased(name).is_some())
        };
        (is_whole && !is_local()) || is_hint || super::rename_in_file::alias_start(node, name).is_some()
    })
}

/// Whether loading a namespace, or one that only it brings in, may do more than define vars.
fn has_effects(scope: &Scope<'_>, namespace: &str, unused: &BTreeSet<&str>) -> bool {
    let others = scope.file.header.dependencies().filter(|name| !unused.contains(name));
    let loaded_anyway = reached_from(scope, others.map(String::from).collect());
    let is_required = scope.file.header.dependencies().any(|name| name == namespace);
    is_required
        && reached_from(scope, vec![namespace.into()]).difference(&loaded_anyway).any(|name| {
            scope.namespace(name).is_none_or(|seen| seen.files.iter().any(|file| file.has_effects || file.is_broken))
        })
}

/// These namespaces, and all that they require at any depth.
fn reached_from(scope: &Scope<'_>, mut pending: Vec<String>) -> BTreeSet<String> {
    let mut reached = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if reached.insert(name.clone()) {
            let files = scope
                .namespace(&name)
                .into_iter()
                .flat_map(|seen| seen.files)
                .filter(|file| file.platform == scope.platform());
            files.for_each(|file| {
                pending.extend(
                    file.header
                        .requires
                        .iter()
                        .filter(|it| it.loads && !it.is_for_macros)
                        .map(|it| it.namespace.clone()),
                )
            });
        }
    }
    reached
}
