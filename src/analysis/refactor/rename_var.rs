//! Renames a var, with all that is named after it.

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::file::{Edits, Locals, keys_keyword, node_at, top_level_form};
use super::ns_form::{Change, NsChanges};
use super::{File, Files, Plan, Var, class_of};
use crate::analysis::host_names::{class_name, in_javascript, munge};
use crate::analysis::{DefinitionKind, Meaning, Role, Target, Usage, split_symbol};
use crate::syntax::{Kind, Node, Tree, parse};

struct Renaming<'a> {
    var: &'a Var,
    new: &'a str,
    /// These come before the name in a type's constructors. The empty one stands for the name itself.
    prefixes: &'a [&'a str],
    /// A type and a protocol are also a class.
    class: Option<String>,
    is_method: bool,
    /// These namespaces make the var their own under the same name, as Potemkin's `import-vars` does.
    exporters: Vec<String>,
}

pub fn plan(files: &dyn Files, var: &Var, new: &str) -> Result<Plan> {
    let Var { namespace, name: old, homes } = var;
    let has_kind = |kind| {
        homes
            .iter()
            .flat_map(|home| &home.sides)
            .any(|(side, _)| side.definition(old).is_some_and(|it| it.kind == kind))
    };
    ensure!(!has_kind(DefinitionKind::Constructor), "{old} is named after its type. Rename that.");
    ensure!(new != old, "{old} has that name already.");
    ensure!(!new.contains('.'), "The name of a var cannot hold a dot.");
    let is_type = has_kind(DefinitionKind::Type);
    let (mentioning, with_new_only): (Vec<_>, Vec<_>) =
        files.mentioning(&[old, new]).into_iter().partition(|file| file.text.contains(old));
    let mut renaming = Renaming {
        var,
        new,
        prefixes: if is_type { &["", "->", "map->"] } else { &[""] },
        class: (is_type || has_kind(DefinitionKind::Protocol)).then(|| class_name(namespace, old)),
        is_method: has_kind(DefinitionKind::Method),
        exporters: Vec::new(),
    };
    let exporters = mentioning.par_iter().filter(|file| renaming.is_exported_by(file));
    renaming.exporters = exporters.map(|file| file.declarations().namespace().into()).collect();
    // A file that refers all names gets the new one too, whether or not it uses the var.
    for file in with_new_only.iter().filter(|file| file.sees(namespace, homes)) {
        renaming.make_room(file, &mut NsChanges::new(file))?;
    }
    let mut plan = Plan {
        summary: format!("Renamed {namespace}/{old} to {new}"),
        old_names: vec![old.clone()],
        ..Plan::default()
    };
    if homes.iter().any(File::is_for_cljs) {
        plan.old_names.push(in_javascript(namespace, old));
    }
    if old == "-main" {
        plan.notes.push(format!("`-m {namespace}` and an uberjar start at -main, so they no longer will."));
    }
    let part_for = |file: &File| {
        let mut part = Plan::default();
        let names_it = |name: &str| name == namespace || renaming.exporters.iter().any(|exporter| exporter == name);
        let is_user = file.sides.iter().any(|(side, _)| side.named_namespaces().any(names_it));
        if file.sees(namespace, homes) && (is_user || file.may_name(namespace, homes)) {
            file.ensure_whole()?;
            renaming.change(file, &mut part)?;
        }
        anyhow::Ok(part)
    };
    // The files that need work often lie together, so each is a task of its own.
    for part in mentioning.par_iter().with_max_len(1).map(part_for).collect::<Vec<_>>() {
        plan.include(part?);
    }
    Ok(plan)
}

impl Renaming<'_> {
    fn is_var(&self, name: &str) -> bool {
        self.prefixes.iter().any(|prefix| name.strip_prefix(prefix) == Some(&self.var.name))
    }

    fn is_meant(&self, file: &File, target: &Target) -> bool {
        let is_exporter = |namespace: &str| self.exporters.iter().any(|exporter| exporter == namespace);
        match target {
            Target::Var { namespace, name } => {
                self.is_var(name) && (**namespace == *self.var.namespace || is_exporter(namespace))
            }
            Target::Unresolved(name) => self.is_var(name) && is_exporter(file.declarations().namespace()),
            Target::Namespace(name) => self.class.as_deref() == Some(name),
            _ => self.class.is_some() && class_of(target) == self.class.as_deref(),
        }
    }

    fn is_exported_by(&self, file: &File) -> bool {
        let exports = |head: &str| {
            split_symbol(head).1.split('-').any(|word| matches!(word, "import" | "export" | "reexport"))
                && head != "import"
        };
        let may_export = ["import", "export"].iter().any(|word| file.text.contains(word));
        if !may_export || !file.sees(&self.var.namespace, &self.var.homes) {
            return false;
        }
        let (tree, scope) = (parse(&file.text), file.scope());
        let is_home = |name: &str| scope.aliased(name).unwrap_or(name) == self.var.namespace;
        let names_var = |symbol: Node<'_>| match split_symbol(symbol.text()) {
            (Some(qualifier), name) => name == self.var.name && is_home(qualifier),
            (None, name) => {
                name == self.var.name
                    && symbol.parent().and_then(|list| list.forms().next()).is_some_and(|it| is_home(it.text()))
            }
        };
        let calls = tree.root().forms().filter(|form| form.head().is_some_and(exports));
        calls.flat_map(Node::descendants).filter(|node| node.kind() == Kind::Symbol).any(names_var)
    }

    /// Where the var can be written bare, its new name must mean nothing else.
    fn make_room(&self, file: &File, ns_changes: &mut NsChanges<'_>) -> Result<()> {
        let Var { namespace, name: old, .. } = self.var;
        let scopes: Vec<_> = file.scopes().collect();
        for (scope, prefix) in scopes.iter().flat_map(|scope| self.prefixes.iter().map(move |prefix| (scope, prefix))) {
            let (side, new) = (scope.file, format!("{prefix}{}", self.new));
            let is_imported = side.header.imports.iter().any(|import| Some(&import.class) == self.class.as_ref());
            let is_referred = side.header.resolve(&format!("{prefix}{old}")).is_some_and(|(home, _)| home == namespace);
            if !(side.namespace() == namespace
                || is_imported
                || is_referred
                || side.header.open_to(&new).any(|home| home == namespace))
            {
                continue;
            }
            let bare_use =
                file.usages().find(|(usage, _)| file.text[usage.range()] == new && usage.role != Role::Destructured);
            match (scope.resolve(&new, usize::MAX), bare_use) {
                (Meaning::Unresolved, _) => {}
                (Meaning::Var { namespace, .. }, None) if namespace == side.platform.core() => {
                    ns_changes.add(Change::ExcludeFromCore(new))
                }
                (meaning, used) => {
                    let other = match meaning {
                        Meaning::Var { namespace, name } => format!("{namespace}/{name}"),
                        Meaning::Class(class) => class,
                        _ => "something else".into(),
                    };
                    let place = used.map_or(file.shown.clone(), |(usage, _)| file.place(usage.range().start));
                    bail!("{new} already means {other} in {place}. Choose another name, or rename that first.");
                }
            }
        }
        Ok(())
    }

    fn change(&self, file: &File, plan: &mut Plan) -> Result<()> {
        let (tree, old) = (parse(&file.text), self.var.name.as_str());
        let (mut edits, mut ns_changes) = (Edits::default(), NsChanges::new(file));
        self.make_room(file, &mut ns_changes)?;
        let locals = Locals::new(file, &tree);
        self.change_uses(file, &tree, &locals, &mut edits, plan);
        self.change_other_tokens(file, &tree, &locals, &mut edits, plan);
        file.note_prose(&tree, old, plan);
        file.note_javascript(&self.var.namespace, old, &edits, plan);
        file.note_reflection(&self.var.namespace, plan);
        plan.places += edits.len();
        plan.change(file, ns_changes.apply(edits.apply(&tree))?);
        Ok(())
    }

    fn change_uses(&self, file: &File, tree: &Tree<'_>, locals: &Locals<'_>, edits: &mut Edits, plan: &mut Plan) {
        let (old, has_new) = (self.var.name.as_str(), file.text.contains(self.new));
        for (usage, target) in file.usages_of(|target| self.is_meant(file, target)) {
            let (range, written) = (usage.range(), &file.text[usage.range()]);
            let is_bare = self.is_var(written);
            if usage.is_doubtful && is_bare && usage.role == Role::Code {
                match may_be_local(tree, usage) {
                    Some(true) => continue,
                    Some(false) => plan.doubted.push(file.line(range.start)),
                    None => {}
                }
            }
            let renamed = || written.replace(old, self.new);
            let is_bare_var = is_bare && usage.role == Role::Code && matches!(target, Target::Var { .. });
            if is_bare_var && has_new && locals.hide(&renamed(), range.start) {
                let requires = file.declarations().header.requires.iter();
                let alias = requires.filter(|it| it.namespace == self.var.namespace).find_map(|it| it.alias.as_ref());
                edits.put(range, format!("{}/{}", alias.unwrap_or(&self.var.namespace), renamed()));
            } else if matches!(target, Target::StaticMember { .. }) {
                edits.put_last(
                    range.start..range.start + split_symbol(written).0.map_or(0, str::len),
                    &file.text,
                    old,
                    self.new,
                );
            } else if self.is_var(written.trim_end_matches('.').rsplit(['/', '.']).next().unwrap_or_default()) {
                edits.put_last(range, &file.text, old, self.new);
            }
        }
    }

    /// Takes the tokens that spell the name, but in which the analysis sees no use. Those in doubt are noted as left.
    fn change_other_tokens(
        &self,
        file: &File,
        tree: &Tree<'_>,
        locals: &Locals<'_>,
        edits: &mut Edits,
        plan: &mut Plan,
    ) {
        let old = self.var.name.as_str();
        let is_known = |node: Node<'_>| file.explains(node, locals, |target| !self.is_meant(file, target));
        let global = munge(&self.var.namespace);
        for node in tree.root().descendants().filter(|node| node.is_leaf() && node.text().contains(old)) {
            let name = node.text().rsplit(['/', ':', '.']).next().unwrap_or_default();
            let is_extension = node.kind() == Kind::Keyword
                && node.ancestors().nth(1).is_some_and(|call| call.head() == Some("extend"));
            let is_record_literal =
                node.parent().is_some_and(|it| it.kind() == Kind::Tagged) && Some(node.text()) == self.class.as_deref();
            let in_full =
                node.text().trim_start_matches("js/").strip_prefix(&global).and_then(|it| it.strip_prefix('.'));
            match node.kind() {
                _ if edits.touches(node.range()) => {}
                // ClojureScript also reaches a var by the dotted name that it has in JavaScript.
                Kind::Symbol
                    if file.is_for_cljs() && in_full.is_some_and(|rest| rest.split('.').next() == Some(old)) =>
                {
                    let start = node.end() - in_full.map_or(0, str::len);
                    let new = if node.text().starts_with("js/") { munge(self.new) } else { self.new.into() };
                    edits.put(start..start + old.len(), new);
                }
                _ if !self.is_var(name) => {}
                Kind::Keyword if self.is_method && is_extension => {
                    edits.put_last(node.range(), &file.text, old, self.new)
                }
                Kind::Symbol if is_record_literal || self.is_excluded(file, node) => {
                    edits.put_last(node.range(), &file.text, old, self.new)
                }
                Kind::Symbol
                    if (self.is_method || !node.text().starts_with('.'))
                        && !is_known(node)
                        && !file.declarations().header.range.contains(&node.start()) =>
                {
                    plan.left.push(file.line(node.start()));
                }
                _ => {}
            }
        }
    }

    /// Whether a symbol is in the `:exclude` list of a require of the var's namespace.
    fn is_excluded(&self, file: &File, symbol: Node<'_>) -> bool {
        file.requires().any(|it| {
            it.namespace == self.var.namespace
                && it.range.contains(&symbol.start())
                && it.excludes.iter().any(|name| name == symbol.text())
        })
    }
}

/// Inside an unknown macro, a symbol in a vector may be a binding. To rename it along with its uses is right either
/// way, unless it is also a key. This gives `None` when nothing in the form looks like a binding.
fn may_be_local(tree: &Tree<'_>, usage: &Usage) -> Option<bool> {
    let symbol = node_at(tree, usage.range())?;
    let namesakes = || {
        top_level_form(symbol)
            .descendants()
            .filter(|other| other.kind() == Kind::Symbol && other.text() == symbol.text())
    };
    let covers = |key: Node<'_>| {
        key.ancestors().find(|outer| outer.kind() == Kind::List).is_some_and(|it| it.range().contains(&symbol.start()))
    };
    let is_key = namesakes()
        .filter(|other| other.start() <= symbol.start())
        .any(|other| keys_keyword(other).is_some() && covers(other));
    namesakes().any(|other| other.parent().is_some_and(|it| it.kind() == Kind::Vector)).then_some(is_key)
}
