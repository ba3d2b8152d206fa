//! Renames a namespace: its files, and each symbol, keyword and class name that spells it out.

use anyhow::{Context, Result, ensure};

use super::file::{Edits, node_at};
use super::{File, Files, Plan, module_seen_from, new_path};
use crate::analysis::host_names::{in_javascript, munge};
use crate::analysis::java::simple_name;
use crate::analysis::{DefinitionKind, Platform, Require, split_symbol};
use crate::syntax::{Kind, Node, Tree, edn, parse};

pub fn plan(files: &dyn Files, homes: &[File], old: &str, new: &str) -> Result<Plan> {
    ensure!(!new.contains('/') && !new.contains(".."), "The name of a namespace has no slash, and no empty part.");
    ensure!(homes[0].scopes().all(|scope| scope.namespace(new).is_none()), "There is a namespace {new} already.");
    let parent = |name: &str| name.rsplit_once('.').map(|(parent, _)| String::from(parent));
    let has_parts = homes.iter().any(|home| !home.declarations().header.parts.is_empty());
    ensure!(
        !has_parts || parent(old) == parent(new),
        "{old} takes in other files with `load`, so it must stay in its folder."
    );
    let definitions = homes.iter().flat_map(|home| &home.sides).flat_map(|(side, _)| &side.definitions);
    let classes = definitions
        .filter(|it| matches!(it.kind, DefinitionKind::Type | DefinitionKind::Protocol))
        .map(|it| it.name.as_str());
    let mut plan = Plan { summary: format!("Renamed {old} to {new}"), old_names: vec![old.into()], ..Plan::default() };
    let mut globals = Vec::new();
    for home in homes {
        let in_cljs = home.sides.iter().filter(|(side, _)| side.platform == Platform::Cljs);
        for definition in in_cljs.flat_map(|(side, _)| side.loaded_definitions()) {
            globals.push(munge(&definition.name));
            let is_exported = home.text[definition.range.start..definition.name_range.start].contains(":export");
            plan.old_names.extend(is_exported.then(|| in_javascript(old, &definition.name)));
        }
    }
    let renaming = Renaming { old, new, package: munge(old), classes: classes.collect(), globals };
    plan.old_names.extend((renaming.package != old).then(|| renaming.package.clone()));
    let last_segment = simple_name(old);
    for file in files
        .mentioning(&[last_segment, &renaming.package])
        .iter()
        .filter(|file| file.sees(old, homes) || file.declarations().header.namespace.is_none())
    {
        let tree = parse(&file.text);
        let mut edits = renaming.edits(file, &tree, &mut plan);
        if let Some(path) = new_path(file, new).filter(|_| homes.iter().any(|home| home.path == file.path)) {
            let modules = file.requires().filter(|it| it.is_foreign);
            for module in modules {
                let name = module_seen_from(&module.namespace, &file.path, &path);
                if name != module.namespace {
                    edits.put(module.name_range.clone(), edn::quote(&name));
                }
            }
        }
        if edits.len() > 0 {
            file.ensure_whole()?;
            plan.places += edits.len();
            plan.change(file, edits.apply(&tree));
        }
        file.note_prose(&tree, old, &mut plan);
        if renaming.package != old {
            file.note_prose(&tree, &renaming.package, &mut plan);
        }
    }
    for home in homes.iter().filter(|home| !home.declarations().header.is_part) {
        let path = new_path(home, new).with_context(|| {
            format!("The path of {} does not spell {old}, so its new path is unknown. Move it first.", home.shown)
        })?;
        let planned =
            plan.files.iter_mut().find(|planned| planned.path == home.path).context("the `ns` form was not found")?;
        planned.moved_to = Some(path).filter(|path| *path != home.path);
    }
    Ok(plan)
}

struct Renaming<'a> {
    old: &'a str,
    new: &'a str,
    /// This is the package of its classes.
    package: String,
    classes: Vec<&'a str>,
    /// These are its vars in ClojureScript, as JavaScript names them.
    globals: Vec<String>,
}

impl Renaming<'_> {
    fn edits(&self, file: &File, tree: &Tree<'_>, plan: &mut Plan) -> Edits {
        let (mut edits, header) = (Edits::default(), &file.declarations().header);
        for require in file.requires().filter(|require| require.namespace == self.old) {
            self.libspec(tree, require, &mut edits);
        }
        if header.namespace.as_deref() == Some(self.old) {
            edits.put(header.name_range.clone(), self.new);
        }
        let is_alias = file.requires().any(|require| require.alias.as_deref() == Some(self.old));
        let is_in_libspec = |node: Node<'_>| {
            let is_prefix = |inner: &Require| {
                node.parent()
                    .is_some_and(|it| it.range().contains(&inner.range.start) && it.forms().next() == Some(node))
            };
            file.requires().any(|require| require.range.contains(&node.start()) || is_prefix(require))
        };
        for node in
            tree.root().descendants().filter(|node| matches!(node.kind(), Kind::Symbol | Kind::Keyword | Kind::Marker))
        {
            let name = node.text().trim_start_matches(['#', ':']);
            let (start, is_plain) =
                (node.end() - name.len(), node.kind() == Kind::Symbol || node.text().contains("::"));
            let class =
                name.strip_prefix(&self.package).and_then(|rest| rest.strip_prefix('.')?.split(['/', '.']).next());
            let imports_class =
                node.text() == self.package && node.next_sibling().is_some() && self.is_imported_package(file, node);
            let dotted = name.trim_start_matches("js/");
            let global = dotted.strip_prefix(&self.package).and_then(|rest| rest.strip_prefix('.')?.split('.').next());
            let is_global = file.is_for_cljs()
                && node.kind() == Kind::Symbol
                && global.is_some_and(|global| self.globals.contains(&munge(global)))
                && !is_in_libspec(node)
                && file.world.namespace(dotted, Platform::Cljs).is_none();
            if is_global {
                let start = node.end() - dotted.len();
                edits.put(start..start + self.package.len(), munge(self.new));
            } else if imports_class
                || (node.kind() == Kind::Symbol && class.is_some_and(|class| self.classes.contains(&class)))
            {
                edits.put(start..start + self.package.len(), munge(self.new));
            } else if split_symbol(name).0 == Some(self.old) || (node.kind() == Kind::Marker && name == self.old) {
                if !(is_alias && is_plain) {
                    edits.put(start..start + self.old.len(), self.new);
                }
            } else if node.text() == self.old && !edits.touches(node.range()) && !is_in_libspec(node) {
                // A name with no dot may just as well be a local or a var.
                let is_package =
                    file.imports().any(|it| node.parent().is_some_and(|list| list.range().contains(&it.range.start)));
                if self.old.contains('.') && !is_package {
                    edits.put(node.range(), self.new);
                } else if node.ancestors().any(|outer| outer.kind() == Kind::Quote) {
                    plan.left.push(file.line(node.start()));
                }
            }
        }
        edits
    }

    fn is_imported_package(&self, file: &File, package: Node<'_>) -> bool {
        let imports = file.imports();
        let mut listed =
            imports.filter(|import| package.parent().is_some_and(|list| list.range().contains(&import.range.start)));
        listed
            .any(|import| import.class.starts_with(&self.package) && self.classes.contains(&simple_name(&import.class)))
    }

    /// In a prefix list, a name with another prefix has to leave the list.
    fn libspec(&self, tree: &Tree<'_>, require: &Require, edits: &mut Edits) {
        let written = tree.text()[require.name_range.clone()].trim_matches('"');
        let prefix = self.old.strip_suffix(written).unwrap_or_default();
        if let Some(rest) = self.new.strip_prefix(prefix).filter(|rest| prefix.is_empty() || !rest.contains('.')) {
            return edits.put_last(require.name_range.clone(), tree.text(), written, rest);
        }
        let Some((spec, list)) =
            node_at(tree, require.range.clone()).and_then(|spec| spec.parent().map(|list| (spec, list)))
        else {
            return;
        };
        let alone = spec.text().replacen(written, self.new, 1);
        if list.forms().count() == 2 {
            edits.put(list.range(), alone);
        } else {
            let indentation = " ".repeat(crate::syntax::Position::of(tree.text(), list.start()).column - 1);
            edits.remove(spec);
            edits.put(list.end()..list.end(), format!("\n{indentation}{alone}"));
        }
    }
}
