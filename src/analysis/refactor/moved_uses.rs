//! Mends one file for a move: the source, the destination, or any other that names the moved definitions.

use anyhow::{Context, Result, bail, ensure};

use super::definition_text::{undeclare, with_blank_lines, with_comments};
use super::file::{Edits, Locals, node_at};
use super::move_vars::Move;
use super::ns_form::{Change, NsChanges, Wanted};
use super::{File, Plan, class_of};
use crate::analysis::host_names::class_name;
use crate::analysis::{Platform, Role, Target, Usage, without_constructor_dot};
use crate::syntax::{Kind, Node, Tree, parse};

struct Mending<'a> {
    moving: &'a Move<'a>,
    file: &'a File,
    tree: &'a Tree<'a>,
    locals: Locals<'a>,
    is_source: bool,
    is_destination: bool,
    edits: Edits,
    ns_changes: NsChanges<'a>,
}

/// Gives a file's text with its uses mended. The source loses the moved code, and the destination gets `arriving`.
pub fn mend(
    moving: &Move<'_>,
    file: &File,
    ns_changes: NsChanges<'_>,
    arriving: Option<String>,
    plan: &mut Plan,
) -> Result<String> {
    let tree = parse(&file.text);
    let mut mending = Mending {
        moving,
        file,
        tree: &tree,
        locals: Locals::new(file, &tree),
        is_source: file.path == moving.source.path,
        is_destination: arriving.is_some(),
        edits: Edits::default(),
        ns_changes,
    };
    let first_use = mending.uses(plan)?;
    mending.note_what_is_left(plan);
    if mending.is_source {
        moving.ranges.iter().for_each(|range| mending.edits.put(with_blank_lines(&file.text, range), ""));
    }
    if let Some(code) = arriving {
        mending.insert(&code, first_use)?;
    }
    mending.ns_changes.apply(mending.edits.apply(&tree))
}

impl Mending<'_> {
    fn is_moving_out(&self, offset: usize) -> bool {
        self.is_source && self.moving.holds(offset)
    }

    /// Mends each use of a moved name, and gives the offset of the first one in code.
    fn uses(&mut self, plan: &mut Plan) -> Result<Option<usize>> {
        let (moving, file, mut offsets) = (self.moving, self.file, Vec::new());
        for (usage, target) in file.usages() {
            let name = match target {
                _ if self.is_moving_out(usage.range().start) => None,
                Target::Var { namespace, name } if **namespace == *moving.from => Some(&**name),
                _ => class_of(target).and_then(|class| class.strip_prefix(&class_name(moving.from, ""))),
            };
            if let Some(name) = name.filter(|name| moving.names.contains(name)) {
                file.ensure_whole()?;
                offsets.extend((usage.role != Role::Header).then_some(usage.range().start));
                self.one_use(usage, target, name, plan)?;
            }
        }
        Ok(offsets.into_iter().min())
    }

    fn one_use(&mut self, usage: &Usage, target: &Target, name: &str, plan: &mut Plan) -> Result<()> {
        let (moving, file, range) = (self.moving, self.file, usage.range());
        let (from, to, written) = (moving.from, moving.to, &file.text[usage.range()]);
        let (only_on, has_rival) = file.only_side_of(usage, target);
        let wanted = Wanted { namespace: to.into(), only_on, ..Wanted::default() };
        let is_class = class_of(target).is_some();
        let is_bare = without_constructor_dot(written) == name || written.starts_with(&format!("{name}/"));
        let may_be_bound = usage.is_doubtful && usage.role == Role::Code && usage.arguments.is_none();
        let named = range.start..range.start + without_constructor_dot(written).len();
        let in_full = format!("{to}/{name}");
        match usage.role {
            Role::Definition => {
                if let Some(declared) = node_at(self.tree, range) {
                    undeclare(&file.text, declared, &moving.names, &mut self.edits);
                }
            }
            Role::Quoted => self.edits.put(range, in_full),
            Role::Template if !self.can_load_destination(only_on) => {
                self.edits.put(named, in_full);
                let place = file.place(range.start);
                plan.notes.push(format!("The macro at {place} names {to} now, so its callers must load {to}."));
            }
            _ if file.path.file_stem().is_some_and(|stem| stem == "data_readers") => {
                self.edits.put(named, in_full);
                plan.notes.push(format!("{} needs {to} to be loaded before its tag is read.", file.shown));
            }
            Role::Header if is_class => self.ns_changes.add(Change::DropImport(class_name(from, name))),
            Role::Header => {
                ensure!(
                    written == name && file.declarations().header.range.contains(&range.start),
                    "{} refers {name} outside its `ns` form.",
                    file.place(range.start)
                );
                self.ns_changes.add(Change::DropRefer { namespace: from.into(), name: name.into() });
            }
            _ if is_bare && (self.is_destination || moving.is_method_name(usage, target)) => {}
            _ if is_class => {
                if is_bare {
                    self.ns_changes.add(Change::Import { class: class_name(to, name), only_on: Some(Platform::Clj) });
                } else {
                    self.edits.put_last(range, &file.text, &class_name(from, name), &class_name(to, name));
                }
                if !self.is_destination {
                    self.ns_changes.require(wanted);
                }
            }
            _ if self.is_destination && self.locals.hide(name, range.start) => self.edits.put(named, in_full),
            _ if self.is_destination => self.edits.put(named, name),
            _ if is_bare && (!self.is_source || has_rival || may_be_bound) => {
                self.ns_changes.require(Wanted { refer: Some(name.into()), ..wanted });
            }
            _ => self.edits.put(named, format!("{}/{name}", self.ns_changes.alias(wanted))),
        }
        Ok(())
    }

    /// A macro on the JVM may name a var that only ClojureScript has, and then cannot require it.
    fn can_load_destination(&self, only_on: Option<Platform>) -> bool {
        let platform = only_on.unwrap_or(self.file.declarations().platform);
        platform == Platform::Cljs || self.moving.source.declarations().platform == Platform::Clj
    }

    fn note_what_is_left(&self, plan: &mut Plan) {
        let (Move { source, from, names, .. }, file) = (self.moving, self.file);
        names.iter().for_each(|name| file.note_prose(self.tree, &format!("{from}/{name}"), plan));
        names.iter().for_each(|name| file.note_javascript(from, name, &self.edits, plan));
        let is_stray = |node: &Node<'_>| {
            node.kind() == Kind::Symbol
                && names.contains(node.text())
                && !self.is_moving_out(node.start())
                && !file.declarations().header.range.contains(&node.start())
                && !file.explains(*node, &self.locals, |_| true)
        };
        if file.may_name(from, std::slice::from_ref(*source)) {
            plan.left.extend(self.tree.root().descendants().filter(is_stray).map(|node| file.line(node.start())));
        }
    }

    /// The code goes before its first use, or else after the last form that is no `comment`.
    fn insert(&mut self, code: &str, first_use: Option<usize>) -> Result<()> {
        let earlier = self.tree.root().forms().filter(|form| first_use.is_none_or(|first| form.end() <= first));
        let last = earlier.filter(|form| form.head() != Some("comment")).last();
        let (moving, at) = (self.moving, with_comments(last.context("the destination has no `ns` form")?).end);
        for (_, target) in moving.source.usages().filter(|(usage, _)| moving.holds(usage.range().start)) {
            if let Target::Var { namespace, name } = target
                && **namespace == *moving.to
                && self.file.scope().is_before_definition(name, at)
            {
                bail!(
                    "{} uses the moved code above its own {name}, which the moved code needs. Reorder it first.",
                    self.file.shown
                );
            }
        }
        self.edits.put(at..at, format!("\n\n{code}"));
        Ok(())
    }
}
