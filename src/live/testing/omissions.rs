//! Finds the files that have tests which a run of the whole suite leaves out.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::Plan;
use super::selection::{defines_tests, other_framework};
use crate::fs::shown_path;
use crate::project::Workspace;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    /// The project's command does not take it, by its folder or its name.
    NotChosen,
    /// Its `ns` is missing, or is that of another file.
    Unreachable,
    Framework(&'static str),
    ClojureScript,
}

/// This blocks.
pub fn find<'a>(
    workspace: &Workspace,
    plans: impl Iterator<Item = &'a Plan> + Clone,
) -> BTreeMap<Omission, Vec<String>> {
    let index = workspace.project.index();
    let members = plans.clone().flat_map(|plan| plan.members.iter().map(move |member| (plan, member)));
    let (run, others): (Vec<_>, Vec<_>) = members.partition(|(plan, member)| {
        member.is_default || plan.order.chosen.iter().any(|chosen| chosen.namespace == member.namespace)
    });
    let run: BTreeSet<_> = run.into_iter().map(|(_, member)| &member.source.path).collect();
    // Among tests, a file that nothing requires may well have some that a macro makes.
    let unused = others
        .into_iter()
        .filter(|(plan, it)| plan.program.index_of(&it.source.path).is_some_and(|file| plan.program.is_leaf(file)));
    let unused: BTreeSet<_> = unused.map(|(_, member)| &member.source.path).collect();
    let scanned: BTreeMap<_, _> = plans.clone().flat_map(|plan| &plan.files.sources).collect();
    let unscanned = index.sources.iter().filter(|source| !scanned.contains_key(&source.path));
    let mut found = BTreeMap::<Omission, Vec<String>>::new();
    for source in scanned.values().copied().chain(unscanned).filter(|source| source.path.starts_with(workspace.root()))
    {
        let is_part = source.declarations.header.is_part;
        let omission = match other_framework(source) {
            Some(name) => Omission::Framework(name),
            None if run.contains(&source.path) || is_part => continue,
            None if !defines_tests(source) && !unused.contains(&source.path) => continue,
            None if crate::fs::has_extension(&source.path, "cljs") => Omission::ClojureScript,
            None if scanned.contains_key(&source.path) && !source.is_in_place() => Omission::Unreachable,
            None => Omission::NotChosen,
        };
        found.entry(omission).or_default().push(shown_path(&source.path, workspace.root()));
    }
    found
}
