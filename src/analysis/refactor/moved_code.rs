//! Rewrites code that moves to another file, so that each name in it means there what it meant before.

use anyhow::{Result, bail, ensure};

use super::file::{Edits, Locals};
use super::move_vars::Move;
use super::ns_form::{Change, NsChanges, Wanted};
use super::rename_in_file::qualifier;
use super::{class_of, module_seen_from};
use crate::analysis::host_names::{class_name, munge};
use crate::analysis::{
    Meaning, Platform, Require, Role, Scope, Target, Usage, java, split_symbol, without_constructor_dot,
};
use crate::syntax::{Kind, Node, Tree};

pub struct MovedCode<'a, 'f> {
    pub moving: &'a Move<'a>,
    pub tree: &'a Tree<'a>,
    pub locals: Locals<'a>,
    pub edits: Edits,
    /// These are the destination's.
    pub ns_changes: &'a mut NsChanges<'f>,
}

impl MovedCode<'_, '_> {
    pub fn rewrite(&mut self) -> Result<()> {
        let Move { source, destination, .. } = self.moving;
        for ((_, uses), there) in source.sides.iter().zip(destination.scopes()) {
            for usage in uses
                .usages
                .iter()
                .filter(|usage| self.moving.holds(usage.range().start) && usage.role != Role::Definition)
            {
                self.usage(usage, uses.target(usage), &there)?;
            }
        }
        let tokens = self.tree.root().descendants().filter(|node| node.is_leaf() && self.moving.holds(node.start()));
        for token in tokens.collect::<Vec<_>>() {
            if !self.edits.touches(token.range()) {
                self.token(token);
            }
        }
        self.bring_companions();
        self.require_macros()
    }

    /// A bare require such as `goog.string.format` adds to the namespace that its name starts with.
    fn bring_companions(&mut self) {
        let requires = self.moving.source.requires();
        for bare in requires.filter(|it| it.loads && it.alias.is_none() && it.refers.is_empty() && !it.refers_all) {
            let base = bare.namespace.rsplit_once('.').map(|(base, _)| base).filter(|base| *base != self.moving.from);
            if bare.namespace != self.moving.to && self.ns_changes.wanted().any(|it| Some(&*it.namespace) == base) {
                self.ns_changes.require(self.wanted(&bare.namespace));
            }
        }
    }

    /// What the source asks of a namespace's macros in ClojureScript, the destination must ask too.
    fn require_macros(&mut self) -> Result<()> {
        let Move { source, destination, from, to, .. } = self.moving;
        let Some((scope, there)) = source.scopes().zip(destination.scopes()).last() else { return Ok(()) };
        let takes_macros = |text: &str, it: &Require| it.is_for_macros || text[it.range.clone()].contains("-macros");
        let all: Vec<Wanted> = self.ns_changes.wanted().filter(|it| it.namespace != *from).cloned().collect();
        for wanted in
            all.into_iter().filter(|it| scope.platform() == Platform::Cljs && it.only_on != Some(Platform::Clj))
        {
            let is_it = |require: &&Require| require.namespace == wanted.namespace;
            let specs = || scope.file.header.requires.iter().filter(is_it);
            if !specs().any(|it| takes_macros(&source.text, it)) {
                continue;
            }
            if source.sides.len() > 1 {
                ensure!(
                    there.file.header.requires.iter().filter(is_it).any(|it| takes_macros(&destination.text, it)),
                    "ClojureScript needs the macros of {}. Require them in {to} first, as {} does.",
                    wanted.namespace,
                    source.shown
                );
                continue;
            }
            let is_macro = |name: &String| {
                scope.namespace(&wanted.namespace).is_some_and(|home| home.definitions(name).any(|it| it.is_macro()))
            };
            let has_plain = specs().any(|it| !it.is_for_macros);
            if !has_plain || wanted.refer.as_ref().is_some_and(is_macro) {
                self.ns_changes.changes.remove(&Change::Require(wanted.clone()));
                self.ns_changes.require(Wanted { is_for_macros: true, ..wanted });
            } else {
                self.ns_changes.require(Wanted { is_for_macros: true, refer: None, ..wanted });
            }
        }
        Ok(())
    }

    /// What the source has of a namespace is needed on the same platforms, and in the same way.
    fn wanted(&self, namespace: &str) -> Wanted {
        let sides = self.moving.source.sides.iter();
        let having: Vec<_> = sides
            .filter_map(|(side, _)| {
                Some((side.platform, side.header.requires.iter().find(|it| it.namespace == namespace)?))
            })
            .collect();
        let only_on = if let [(platform, _)] = having[..] { Some(platform) } else { None };
        let is = |test: fn(&Require) -> bool| having.first().is_some_and(|(_, require)| test(require));
        Wanted {
            namespace: module_seen_from(namespace, &self.moving.source.path, &self.moving.destination.path),
            only_on,
            is_foreign: is(|it| it.is_foreign),
            is_alias_only: is(|it| !it.loads && it.is_in_ns_form),
            ..Wanted::default()
        }
    }

    fn usage(&mut self, usage: &Usage, target: &Target, there: &Scope<'_>) -> Result<()> {
        let Move { source, from, to, .. } = self.moving;
        let (range, written) = (usage.range(), &source.text[usage.range()]);
        let (only_on, has_rival) = source.only_side_of(usage, target);
        let bare = without_constructor_dot(written);
        match target {
            Target::Var { namespace, name }
                if **namespace == **to || (**namespace == **from && self.moving.names.contains(&**name)) =>
            {
                let is_hidden = self.locals.hide(name, range.start);
                if bare != &**name {
                    let qualifier =
                        if is_hidden || usage.role == Role::Quoted { format!("{to}/") } else { String::new() };
                    self.edits.put(range.start..range.start + bare.len(), format!("{qualifier}{name}"));
                }
            }
            Target::Var { .. } if split_symbol(written).0.is_some() || self.moving.is_method_name(usage, target) => {}
            Target::Var { namespace, name } => self.bare_var(usage, namespace, name, (only_on, has_rival), there),
            Target::Unresolved(name)
                if !usage.is_doubtful || (usage.arguments.is_some() && source.scope().may_have(name)) =>
            {
                bail!(
                    "{name} at {} cannot be traced to a definition, so it might not work in {to}.",
                    source.place(range.start)
                );
            }
            _ => {
                if let Some(class) = class_of(target) {
                    self.class(usage, class, only_on, there);
                }
            }
        }
        Ok(())
    }

    fn bare_var(
        &mut self,
        usage: &Usage,
        namespace: &str,
        name: &str,
        (only_on, has_rival): (Option<Platform>, bool),
        there: &Scope<'_>,
    ) {
        let written = without_constructor_dot(&self.moving.source.text[usage.range()]);
        let meaning = there.resolve(written, usize::MAX);
        if meaning == (Meaning::Var { namespace: namespace.into(), name: name.into() }) {
            return;
        }
        let wanted = Wanted { only_on, ..self.wanted(namespace) };
        // A name that was referred stays so. One that a macro may bind or look at must keep its spelling too.
        let should_stay_bare = written == name
            && (namespace != self.moving.from || has_rival || (usage.is_doubtful && usage.role == Role::Code));
        let is_core = namespace == there.platform().core();
        if should_stay_bare && meaning == Meaning::Unresolved && !is_core {
            return self.ns_changes.require(Wanted { refer: Some(name.into()), ..wanted });
        }
        let qualifier = if is_core { "clojure.core".into() } else { self.ns_changes.alias(wanted) };
        let start = usage.range().start;
        self.edits.put(start..start + written.len(), format!("{qualifier}/{name}"));
    }

    fn class(&mut self, usage: &Usage, class: &str, only_on: Option<Platform>, there: &Scope<'_>) {
        let Move { source, from, to, names, .. } = self.moving;
        let written = source.text[usage.range()].split('/').next().unwrap_or_default().trim_end_matches('.');
        let (simple_name, range) = (java::simple_name(class), usage.range().start..usage.range().start + written.len());
        let package = class.rsplit_once('.').map_or("", |(package, _)| package);
        if class == class_name(from, simple_name) && names.contains(simple_name) {
            return self
                .edits
                .put(range, if written == simple_name { written.into() } else { class_name(to, simple_name) });
        }
        // A record's class exists only once its namespace is loaded.
        let loaded = source
            .declarations()
            .header
            .dependencies()
            .chain([*from])
            .find(|name| munge(name) == package && name != to);
        loaded.into_iter().for_each(|namespace| self.ns_changes.require(Wanted { only_on, ..self.wanted(namespace) }));
        match there.resolve(written, usize::MAX) {
            Meaning::Class(same) if same == class => {}
            Meaning::Unresolved => self.ns_changes.add(Change::Import { class: class.into(), only_on }),
            _ => self.edits.put(range, class),
        }
    }

    /// Mends the namespace part of a symbol or a keyword.
    fn token(&mut self, token: Node<'_>) {
        let Move { source, from, to, .. } = self.moving;
        let Some((at, written)) = qualifier(token) else {
            match (token.kind(), token.text().split_once("::")) {
                (Kind::Keyword, Some(("", name))) => self.edits.put(token.range(), format!(":{from}/{name}")),
                (Kind::Marker, Some(("#", _))) => self.edits.put(token.range(), format!("#:{from}")),
                _ => self.module_alias(token),
            }
            return;
        };
        let is_quoted = source.usages().any(|(usage, _)| usage.range() == token.range() && usage.role == Role::Quoted);
        let aliased: Vec<(Platform, String)> =
            source.scopes().filter_map(|scope| Some((scope.platform(), scope.aliased(written)?.into()))).collect();
        match &aliased[..] {
            // A name in full needs its namespace loaded, unless it is only data.
            [] if written != *to
                && !is_quoted
                && token.kind() == Kind::Symbol
                && source.scope().is_required(written)
                && !written.ends_with(".core")
                || written == *from && !is_quoted =>
            {
                self.ns_changes.require(self.wanted(written));
            }
            [] => {}
            [(_, namespace), ..] if namespace == to => self.edits.put(
                token.start()..at + written.len(),
                format!("{}{to}", &token.text()[..(at - token.start()).saturating_sub(1)]),
            ),
            [(_, one), (_, other)] if one != other => {
                for (platform, namespace) in &aliased {
                    self.ns_changes.require(Wanted {
                        alias: Some(written.into()),
                        only_on: Some(*platform),
                        ..self.wanted(namespace)
                    });
                }
            }
            [(_, namespace), ..] => {
                let alias = self.ns_changes.alias(Wanted { alias: Some(written.into()), ..self.wanted(namespace) });
                self.edits.put(at..at + written.len(), alias);
            }
        }
    }

    /// In ClojureScript the alias of a JavaScript module is also a value.
    fn module_alias(&mut self, token: Node<'_>) {
        let (name, mut sides) = (token.text().split('.').next().unwrap_or_default(), self.moving.source.sides.iter());
        if let Some(module) = sides
            .find_map(|(side, _)| side.header.aliased(name))
            .filter(|it| it.is_foreign && token.kind() == Kind::Symbol)
        {
            self.ns_changes.require(Wanted { alias: Some(name.into()), ..self.wanted(&module.namespace) });
        }
    }
}
