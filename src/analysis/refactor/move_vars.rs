//! Moves definitions to another namespace, and mends all that names them.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::clean_ns::drop_unused;
use super::file::{Edits, node_at, with_gap};
use super::moved_code::MovedCode;
use super::ns_form::{Change, NsChanges, Wanted};
use super::{File, Files, Plan, PlannedFile, class_name, class_of, find_var, in_javascript, is_token, new_path};
use crate::analysis::{
    Definition, DefinitionKind, Meaning, Place, Platform, Role, Target, Usage, split_symbol, without_constructor_dot,
};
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
    ranges: Vec<Range<usize>>,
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
    if source.sides.iter().any(|(side, _)| side.platform == Platform::Cljs) {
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
        locals: source.locals(&tree),
        edits: Edits::default(),
        ns_changes: &mut ns_changes,
    };
    moving.mend_privacy(&tree, &mut code.edits, &mut plan)?;
    code.rewrite()?;
    let forms = moving.ranges.iter().map(|range| code.edits.apply_to(&tree, range.clone()));
    let forms: Vec<String> = moving.declaration().into_iter().chain(forms).collect();
    moving.make_room(&mut ns_changes)?;
    let received = moving.mend(&destination, ns_changes, Some(forms.join("\n\n")), &mut plan)?;
    let mut texts = vec![(destination.clone(), received)];
    let callers = files.mentioning(&Vec::from_iter(moving.names.iter().copied()));
    for file in callers.into_iter().filter(|file| file.path != destination.path && file.sees(from, &first.homes)) {
        let after = moving.mend(&file, NsChanges::new(&file), None, &mut plan)?;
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
        let is_for_cljs = source.sides.iter().any(|(side, _)| side.platform == Platform::Cljs);
        let has_macro = moving.definitions().any(|it| it.is_macro() && moving.holds(it.range.start));
        let has_cljs_callers = source
            .sides
            .iter()
            .flat_map(|(side, _)| &side.header.requires)
            .any(|it| it.is_for_macros && it.namespace == from)
            || source
                .world
                .namespace(from, Platform::Cljs)
                .is_some_and(|seen| !is_for_cljs && seen.files.iter().any(|it| it.platform == Platform::Cljs));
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

    /// Gives a file's text with its uses mended. The source loses the moved code, and the destination gets `arriving`.
    fn mend(
        &self,
        file: &File,
        mut ns_changes: NsChanges<'_>,
        arriving: Option<String>,
        plan: &mut Plan,
    ) -> Result<String> {
        let (tree, is_source, mut edits) = (parse(&file.text), file.path == self.source.path, Edits::default());
        let (locals, mut first_use) = (LazyCell::new(|| file.locals(&tree)), None::<usize>);
        for (usage, target) in file.usages().filter(|(usage, _)| !is_source || !self.holds(usage.range().start)) {
            let (range, written) = (usage.range(), &file.text[usage.range()]);
            let class = class_of(target).and_then(|class| class.strip_prefix(&class_name(self.from, "")));
            let var = if let Target::Var { namespace, name } = target {
                Some(&**name).filter(|_| **namespace == *self.from)
            } else {
                None
            };
            let Some(name) = var.or(class).filter(|name| self.names.contains(name)) else { continue };
            file.ensure_whole()?;
            let (only_on, has_rival) = file.only_side_of(usage, target);
            let wanted = Wanted { namespace: self.to.into(), only_on, ..Wanted::default() };
            let is_bare = without_constructor_dot(written) == name || written.starts_with(&format!("{name}/"));
            if usage.role != Role::Header {
                first_use = Some(first_use.map_or(range.start, |first| first.min(range.start)));
            }
            let named = range.start..range.start + without_constructor_dot(written).len();
            match usage.role {
                Role::Definition => node_at(&tree, range)
                    .into_iter()
                    .for_each(|declared| undeclare(&file.text, declared, &self.names, &mut edits)),
                Role::Quoted => edits.put(range, format!("{}/{name}", self.to)),
                Role::Template if !self.is_loadable_by(file, only_on) => {
                    edits.put(named, format!("{}/{name}", self.to));
                    let place = file.place(range.start);
                    plan.notes
                        .push(format!("The macro at {place} names {0} now, so its callers must load {0}.", self.to));
                }
                _ if file.path.file_stem().is_some_and(|stem| stem == "data_readers") => {
                    edits.put(named, format!("{}/{name}", self.to));
                    plan.notes.push(format!("{} needs {} to be loaded before its tag is read.", file.shown, self.to));
                }
                Role::Header if class.is_some() => ns_changes.add(Change::DropImport(class_name(self.from, name))),
                Role::Header => {
                    ensure!(
                        written == name && file.declarations().header.range.contains(&range.start),
                        "{} refers {name} outside its `ns` form.",
                        file.place(range.start)
                    );
                    ns_changes.add(Change::DropRefer { namespace: self.from.into(), name: name.into() });
                }
                _ if is_bare && (arriving.is_some() || self.is_method_name(usage, target)) => {}
                _ if class.is_some() => {
                    if is_bare {
                        ns_changes
                            .add(Change::Import { class: class_name(self.to, name), only_on: Some(Platform::Clj) });
                    } else {
                        edits.put_last(range, &file.text, &class_name(self.from, name), &class_name(self.to, name));
                    }
                    if arriving.is_none() {
                        ns_changes.require(wanted);
                    }
                }
                _ if arriving.is_some() => {
                    let is_hidden = locals.iter().any(|local| local.name == name && local.scope.contains(&range.start));
                    edits.put(named, if is_hidden { format!("{}/{name}", self.to) } else { name.into() });
                }
                _ if is_bare
                    && (!is_source
                        || has_rival
                        || (usage.is_doubtful && usage.role == Role::Code && usage.arguments.is_none())) =>
                {
                    ns_changes.require(Wanted { refer: Some(name.into()), ..wanted });
                }
                _ => edits.put(named, format!("{}/{name}", ns_changes.alias(wanted))),
            }
        }
        self.names.iter().for_each(|name| file.note_prose(&tree, &format!("{}/{name}", self.from), plan));
        self.names.iter().for_each(|name| file.note_javascript(self.from, name, &edits, plan));
        let is_stray = |node: &Node<'_>| {
            node.kind() == Kind::Symbol
                && self.names.contains(node.text())
                && !(is_source && self.holds(node.start()))
                && !file.declarations().header.range.contains(&node.start())
                && !file.explains(*node, &locals, |_| true)
        };
        if file.may_name(self.from, std::slice::from_ref(self.source)) {
            plan.left.extend(tree.root().descendants().filter(is_stray).map(|node| file.line(node.start())));
        }
        if is_source {
            self.ranges.iter().for_each(|range| edits.put(with_blank_lines(&file.text, range), ""));
        }
        if let Some(code) = arriving {
            self.insert(&tree, &code, first_use, &mut edits)?;
        }
        let text = edits.apply(&tree);
        if ns_changes.changes.is_empty() { Ok(text) } else { ns_changes.apply(text) }
    }

    /// A macro on the JVM may name a var that only ClojureScript has, and then cannot require it.
    fn is_loadable_by(&self, file: &File, only_on: Option<Platform>) -> bool {
        let platform = only_on.unwrap_or(file.declarations().platform);
        platform == Platform::Cljs || self.source.declarations().platform == Platform::Clj
    }

    /// The code goes before its first use, or else after the last form that is no `comment`.
    fn insert(&self, tree: &Tree<'_>, code: &str, first_use: Option<usize>, edits: &mut Edits) -> Result<()> {
        let earlier = tree.root().forms().filter(|form| first_use.is_none_or(|first| form.end() <= first));
        let last =
            earlier.filter(|form| form.head() != Some("comment")).last().context("the destination has no `ns` form")?;
        let at = with_comments(last).end;
        for (_, target) in self.source.usages().filter(|(usage, _)| self.holds(usage.range().start)) {
            if let Target::Var { namespace, name } = target
                && **namespace == *self.to
                && self.destination.scope().is_before_definition(name, at)
            {
                bail!(
                    "{} uses the moved code above its own {name}, which the moved code needs. Reorder it first.",
                    self.destination.shown
                );
            }
        }
        edits.put(at..at, format!("\n\n{code}"));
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

/// A top-level form with the comment lines right above it, and a comment at its end.
fn with_comments(form: Node<'_>) -> Range<usize> {
    let (mut start, mut line_ends, mut candidate) = (form.start(), 0, None);
    for node in form.preceding().filter(|node| node.parent() == form.parent()) {
        match node.kind() {
            Kind::Space => {}
            Kind::Newline if line_ends == 1 => break,
            // A comment belongs to this form only if nothing stands before it on its line.
            Kind::Newline => (start, line_ends) = (candidate.take().unwrap_or(start), 1),
            Kind::Comment => (candidate, line_ends) = (Some(node.start()), 0),
            _ => break,
        }
    }
    let rest = std::iter::successors(form.next_sibling(), |node| node.next_sibling());
    let comment = rest
        .take_while(|node| matches!(node.kind(), Kind::Space | Kind::Comment))
        .find(|node| node.kind() == Kind::Comment);
    start..comment.unwrap_or(form).end()
}

/// A range with the blank space before it, so that its neighbours keep the gap that followed it.
fn with_blank_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    let is_last_on_line = text[range.end..].lines().next().is_none_or(|rest| rest.trim().is_empty());
    if is_last_on_line { text[..range.start].trim_end().len()..range.end } else { range.clone() }
}

/// Takes away each mark that makes a definition private, and says whether there was one.
fn make_public(form: Node<'_>, name_end: usize, edits: &mut Edits) -> bool {
    if let Some(head) = form.forms().next().filter(|head| head.text().ends_with('-')) {
        edits.put(head.end() - 1..head.end(), "");
    }
    let is_on_name = |node: &Node<'_>| node.kind() == Kind::Meta && node.end() == name_end;
    let attributes = form.forms().skip(2).take(2).find(|it| it.kind() == Kind::Map && form.forms().last() != Some(*it));
    let metadata = form.descendants().filter(is_on_name).filter_map(|meta| meta.forms().next());
    for mark in metadata.chain(attributes) {
        let entry = mark.forms().zip(mark.forms().skip(1)).step_by(2).find(|(key, _)| key.text() == ":private");
        let whole = mark.parent().filter(is_on_name).and_then(|meta| Some(meta.start()..meta.forms().last()?.start()));
        match entry {
            Some((key, value)) if mark.forms().count() > 2 => edits.put(with_gap(key, value), ""),
            None if mark.text() != ":private" => {}
            _ => edits.put(whole.unwrap_or_else(|| with_gap(mark, mark)), ""),
        }
    }
    edits.touches(form.range())
}

fn undeclare(text: &str, name: Node<'_>, moved: &BTreeSet<&str>, edits: &mut Edits) {
    let Some(form) = name.ancestors().find(|outer| outer.head() == Some("declare")) else { return };
    if form.forms().skip(1).all(|other| moved.contains(other.without_meta().text())) {
        let is_top_level = form.parent().is_some_and(|outer| outer.kind() == Kind::Root);
        edits.put(if is_top_level { with_blank_lines(text, &form.range()) } else { with_gap(form, form) }, "");
    } else if let Some(whole) = form.forms().find(|other| other.range().contains(&name.start())) {
        edits.put(whole.preceding().find(|it| it.kind().is_form()).map_or(whole.start(), Node::end)..whole.end(), "");
    }
}
