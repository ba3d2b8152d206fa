//! Moves definitions to another namespace. `moved_code` rewrites them, and `moved_uses` mends all that names them.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::clean_ns::drop_unused;
use super::definition_text::{make_public, with_comments};
use super::file::{Edits, Locals, node_at};
use super::moved_code::MovedCode;
use super::moved_uses::mend;
use super::ns_form::{Change, NsChanges};
use super::{File, Files, Plan, PlannedFile, class_of, find_var, is_token, new_path};
use crate::analysis::host_names::{class_name, in_javascript};
use crate::analysis::{Definition, DefinitionKind, Meaning, Place, Platform, Role, Target, Usage, split_symbol};
use crate::base::text;
use crate::syntax::{Kind, Node, Tree, parse};

pub(super) struct Move<'a> {
    pub source: &'a File,
    pub destination: &'a File,
    pub from: &'a str,
    pub to: &'a str,
    /// These are all the names that the moved forms define.
    pub names: BTreeSet<&'a str>,
    /// Each is a top-level form of the source, with the comments on it.
    pub ranges: Vec<Range<usize>>,
}

/// `symbols` are vars of one namespace, with spaces or commas between them.
pub fn move_vars(files: &dyn Files, symbols: &str, to: &str, context: Option<&File>) -> Result<Plan> {
    let mut symbols =
        symbols.split([' ', ',', '\n']).map(|symbol| symbol.trim_matches(['[', ']', '"'])).filter(|it| !it.is_empty());
    let first = find_var(files, symbols.next().context("`symbol` is empty.")?, context)?;
    let (from, mut names) = (first.namespace.as_str(), vec![first.name.as_str()]);
    names.extend(symbols.map(|symbol| split_symbol(symbol).1));
    ensure!(
        is_token(to, Kind::Symbol) && !to.contains('/') && !to.contains(".."),
        "`to` must be the name of a namespace."
    );
    ensure!(to != from, "{} is in {to} already.", first.name);
    let defining: Vec<&File> = first
        .homes
        .iter()
        .filter(|home| home.sides.iter().any(|(side, _)| side.definition(&first.name).is_some()))
        .collect();
    let [source] = defining[..] else {
        bail!("{} is defined in more than one file of {from}, so it cannot be moved in one piece.", first.name)
    };
    source.ensure_whole()?;
    let (destination, is_new) = destination(files, source, to)?;
    let tree = parse(&source.text);
    let moving = Move::of(source, &destination, &tree, &names)?;

    let mut plan = Plan { summary: format!("Moved {} from {from} to {to}", text::list(&names, 10)), ..Plan::default() };
    plan.old_names = moving.names.iter().map(|name| format!("{from}/{name}")).collect();
    plan.old_bare_names = moving.names.iter().map(|name| String::from(*name)).collect();
    if source.is_for_cljs() {
        plan.old_names.extend(moving.names.iter().map(|name| in_javascript(from, name)));
    }
    let is_own_name = |target: &Target| matches!(target, Target::Var { name, .. } if &**name == "*ns*");
    if source.usages().any(|(usage, target)| is_own_name(target) && moving.holds(usage.range().start)) {
        plan.notes.push(format!("The moved code reads *ns*, which is {to} now as it loads."));
    }
    source.note_reflection(from, &mut plan);
    destination.note_reflection(to, &mut plan);
    let mut ns_changes = NsChanges::new(&destination);
    let mut code = MovedCode {
        moving: &moving,
        tree: &tree,
        locals: Locals::new(source, &tree),
        edits: Edits::default(),
        ns_changes: &mut ns_changes,
    };
    moving.mend_privacy(&tree, &mut code.edits, &mut plan)?;
    code.rewrite()?;
    let forms = moving.ranges.iter().map(|range| code.edits.apply_to(&tree, range.clone()));
    let forms: Vec<String> = moving.declaration().into_iter().chain(forms).collect();
    moving.make_room(&mut ns_changes)?;
    let received = mend(&moving, &destination, ns_changes, Some(forms.join("\n\n")), &mut plan)?;
    let mut texts = vec![(destination.clone(), received)];
    let callers = files.mentioning(&Vec::from_iter(moving.names.iter().copied()));
    for file in callers.into_iter().filter(|file| file.path != destination.path && file.sees(from, &first.homes)) {
        let after = mend(&moving, &file, NsChanges::new(&file), None, &mut plan)?;
        texts.extend((after != file.text).then_some((file, after)));
    }
    let mut finished = Vec::new();
    for (file, after) in texts {
        let after = without_idle_requires(&file, &files.new_file(&file.path, &after))?;
        finished.push(files.new_file(&file.path, &after));
        let before = (!is_new || file.path != destination.path).then_some(file.text);
        plan.files.push(PlannedFile { path: file.path, moved_to: None, before, after });
    }
    moving.check_cycles(&finished)?;
    Ok(plan)
}

/// Gives the file that takes the code, and whether it is new.
fn destination(files: &dyn Files, source: &File, to: &str) -> Result<(File, bool)> {
    let (homes, extension) = (files.homes(to, Some(source))?, source.path.extension().unwrap_or_default());
    if let Some(home) =
        homes.iter().find(|home| home.path.extension() == Some(extension) && !home.declarations().header.is_part)
    {
        home.ensure_whole()?;
        return Ok((home.clone(), false));
    }
    ensure!(
        homes.is_empty(),
        "{to} has no .{} file, and code cannot move to another kind of file.",
        extension.display()
    );
    ensure!(source.scope().namespace(to).is_none(), "{to} is a library's namespace.");
    let path = new_path(source, to).with_context(|| {
        format!("The path of {} does not spell its namespace, so there is no place for a new one.", source.shown)
    })?;
    Ok((files.new_file(&path, &format!("(ns {to})\n")), true))
}

/// Drops the requires and imports that only the move has made idle.
fn without_idle_requires(before: &File, after: &File) -> Result<String> {
    let mut idle_before = NsChanges::new(before);
    drop_unused(before, &mut idle_before, &[]);
    let mut ns_changes = NsChanges::new(after);
    let referring = before.declarations().header.requires.iter().filter(|require| !require.refers.is_empty());
    drop_unused(after, &mut ns_changes, &referring.map(|require| require.namespace.as_str()).collect::<Vec<_>>());
    ns_changes.changes.retain(|change| !idle_before.changes.contains(change));
    ns_changes.apply(after.text.clone())
}

impl<'a> Move<'a> {
    fn of(source: &'a File, destination: &'a File, tree: &Tree<'_>, asked: &[&str]) -> Result<Self> {
        let (from, to) = (source.declarations().namespace(), destination.declarations().namespace());
        let mut moving = Self { source, destination, from, to, names: BTreeSet::new(), ranges: Vec::new() };
        for name in asked {
            ensure!(
                moving.definitions().any(|it| it.name == *name),
                "{} does not define {name} when it loads.",
                source.shown
            );
        }
        let is_asked = |form: &Node<'_>| {
            moving.definitions().any(|it| asked.contains(&&*it.name) && form.range().contains(&it.range.start))
        };
        let ranges = tree.root().forms().filter(is_asked).map(with_comments).collect();
        moving.ranges = ranges;
        moving.names =
            moving.definitions().filter(|it| moving.holds(it.range.start)).map(|it| it.name.as_str()).collect();
        let has_macro = moving.definitions().any(|it| it.is_macro() && moving.holds(it.range.start));
        let has_cljs_callers = source.requires().any(|it| it.is_for_macros && it.namespace == from)
            || source
                .world
                .namespace(from, Platform::Cljs)
                .is_some_and(|seen| !source.is_for_cljs() && seen.files.iter().any(|it| it.platform == Platform::Cljs));
        ensure!(
            !has_macro || !has_cljs_callers,
            "ClojureScript loads that macro through `:require-macros`, which a move cannot mend."
        );
        Ok(moving)
    }

    fn definitions(&self) -> impl Iterator<Item = &'a Definition> + use<'a> {
        self.source.sides.iter().flat_map(|(side, _)| side.loaded_definitions())
    }

    pub fn holds(&self, offset: usize) -> bool {
        self.ranges.iter().any(|range| range.contains(&offset))
    }

    /// In a type, a method's name is only a label, and needs no alias.
    pub fn is_method_name(&self, usage: &Usage, target: &Target) -> bool {
        let Target::Var { namespace, name } = target else { return false };
        let is_method =
            |home: crate::analysis::Namespace| home.definitions(name).any(|it| it.kind == DefinitionKind::Method);
        usage.role == Role::Implementation
            && self.source.scopes().filter_map(|scope| scope.namespace(namespace)).any(is_method)
    }

    /// The source's own definition that a use means.
    fn own_name(&self, usage: &Usage, target: &'a Target) -> Option<&'a str> {
        match target {
            _ if matches!(usage.role, Role::Definition | Role::Quoted) => None,
            Target::Var { namespace, name } if **namespace == *self.from => Some(name),
            _ => class_of(target)?.strip_prefix(&class_name(self.from, "")),
        }
    }

    /// All of the source's other definitions that the moved code needs, at any depth.
    fn needed(&self) -> Vec<&'a str> {
        let (mut needed, mut ranges): (Vec<&str>, _) = (Vec::new(), self.ranges.clone());
        while let Some(range) = ranges.pop() {
            let used = self.source.usages().filter(|(usage, _)| range.contains(&usage.range().start));
            for name in used.filter_map(|(usage, target)| self.own_name(usage, target)) {
                if !self.names.contains(name) && !needed.contains(&name) {
                    needed.push(name);
                    ranges.extend(self.definitions().filter(|it| it.name == name).map(|it| it.range.clone()));
                }
            }
        }
        needed
    }

    /// The `declare` that the moved code needs, if it uses one of its own names above the definition.
    fn declaration(&self) -> Option<String> {
        let is_early = |(usage, target): (&Usage, &'a Target)| {
            let at = usage.range().start;
            let name = self.own_name(usage, target).filter(|_| usage.role != Role::Template && self.holds(at))?;
            let is_made_later = self.definitions().filter(|it| it.name == name).all(|it| at < it.range.start);
            (self.names.contains(name) && is_made_later && class_of(target).is_none()).then_some(name)
        };
        let hinted = |name: &str| {
            let is_dynamic = self.definitions().any(|it| {
                it.name == name && self.source.text[it.range.start..it.name_range.start].contains(":dynamic")
            });
            format!("{}{name}", if is_dynamic { "^:dynamic " } else { "" })
        };
        let names: BTreeSet<&str> = self.source.usages().filter_map(is_early).collect();
        (!names.is_empty()).then(|| format!("(declare {})", Vec::from_iter(names.into_iter().map(hinted)).join(" ")))
    }

    /// The source's definitions that would stay, and that use the moved code.
    fn staying_users(&self) -> BTreeSet<&'a str> {
        let users = self.source.usages().filter(|(usage, target)| {
            !self.holds(usage.range().start) && self.own_name(usage, target).is_some_and(|it| self.names.contains(it))
        });
        users.filter_map(|(usage, _)| Some(&*self.source.declarations().enclosing(usage.range().start)?.name)).collect()
    }

    /// A private var that moves away from its users becomes public. One that would stay behind stops the move.
    fn mend_privacy(&self, tree: &Tree<'_>, edits: &mut Edits, plan: &mut Plan) -> Result<()> {
        let mut opened = BTreeSet::new();
        let is_private = |name: &str| self.definitions().any(|it| it.name == name && it.is_private);
        for (usage, target) in self
            .source
            .usages()
            .filter(|(usage, _)| matches!(usage.role, Role::Code | Role::Template) && usage.place != Place::Comment)
        {
            let (Some(name), at) = (self.own_name(usage, target).filter(|name| is_private(name)), usage.range().start)
            else {
                continue;
            };
            match (self.holds(at), self.names.contains(name)) {
                (true, false) => bail!(
                    "The moved code uses {name}, which is private and would stay. Make it public, or also move: {}.",
                    self.needed().join(" ")
                ),
                (false, true) => _ = opened.insert(name),
                _ => {}
            }
        }
        for definition in self.definitions().filter(|it| it.is_private && opened.contains(&*it.name)) {
            let form = node_at(tree, definition.range.clone()).context("a definition is gone")?;
            ensure!(
                make_public(form, definition.name_range.end, edits),
                "{} is private, and code that would stay uses it. Make it public first.",
                definition.name
            );
        }
        plan.notes
            .extend((!opened.is_empty()).then(|| format!("Made public: {}.", text::list(&Vec::from_iter(opened), 10))));
        Ok(())
    }

    /// The moved names must mean nothing else in the destination.
    fn make_room(&self, ns_changes: &mut NsChanges<'_>) -> Result<()> {
        for (scope, name) in self
            .destination
            .scopes()
            .collect::<Vec<_>>()
            .iter()
            .flat_map(|scope| self.names.iter().map(move |name| (scope, name)))
        {
            let is_used = self
                .destination
                .usages()
                .any(|(usage, _)| self.destination.text[usage.range()] == **name && usage.role != Role::Destructured);
            let is_defined_here =
                self.source.sides.iter().any(|(side, _)| side.platform == scope.platform() && side.defines(name));
            match scope.resolve(name, usize::MAX) {
                _ if !is_defined_here => {}
                Meaning::Unresolved => {}
                Meaning::Var { namespace, .. } if namespace == self.from => {}
                Meaning::Class(class) if class == class_name(self.from, name) => {}
                Meaning::Var { namespace, .. } if namespace == scope.platform().core() && !is_used => {
                    ns_changes.add(Change::ExcludeFromCore((*name).into()))
                }
                _ => bail!(
                    "{name} already means something else in {}. Rename one of them first.",
                    self.destination.shown
                ),
            }
        }
        Ok(())
    }

    /// `changed` are the files as they would be afterwards.
    fn check_cycles(&self, changed: &[File]) -> Result<()> {
        for scope in self.source.scopes() {
            let sides = changed
                .iter()
                .flat_map(|file| &file.sides)
                .map(|(side, _)| side)
                .filter(|side| side.platform == scope.platform());
            let requires = |name: &str| -> Vec<String> {
                let known = scope
                    .namespace(name)
                    .into_iter()
                    .flat_map(|seen| seen.files)
                    .filter(|it| it.platform == scope.platform());
                let files: Vec<_> = sides
                    .clone()
                    .find(|side| side.namespace() == name)
                    .map_or_else(|| known.collect(), |side| vec![side.clone()]);
                let loaded =
                    files.iter().flat_map(|file| &file.header.requires).filter(|it| it.loads && !it.is_for_macros);
                loaded.map(|require| require.namespace.clone()).collect()
            };
            // Every new edge starts or ends at the destination, so any new cycle passes through it.
            let (mut pending, mut seen) = (vec![vec![self.to.to_owned()]], BTreeSet::new());
            while let Some(trail) = pending.pop() {
                for next in requires(&trail[trail.len() - 1]) {
                    if next == self.to {
                        let needed = self.needed();
                        let users = Vec::from_iter(self.staying_users());
                        let advice = match (&needed[..], &users[..]) {
                            ([], []) => " Choose another namespace.".into(),
                            ([], _) => {
                                format!(" Choose another namespace, or move its users too: {}.", text::list(&users, 20))
                            }
                            _ => format!(" These would have to move too: {}.", needed.join(" ")),
                        };
                        bail!("The move would make a cycle: {} -> {next}.{advice}", trail.join(" -> "));
                    }
                    pending.extend(seen.insert(next.clone()).then(|| [&trail[..], &[next]].concat()));
                }
            }
        }
        Ok(())
    }
}
