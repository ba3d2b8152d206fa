//! Holds one file's uses against what the world defines, and words what does not fit.

use std::sync::Arc;

use super::host_names::{munge, split_class};
use super::java::{self, ClassLookup};
use super::{Arities, Declarations, Fault, Finding, Level, Namespace, Place, Platform, Require, Role, Scope, Target};
use super::{Usage, Uses, World, builtin, split_symbol, suggest};
use crate::base::text;

/// A file with more than this is not Clojure as we know it, and advice for each would take long.
const MAX_FINDINGS: usize = 200;
/// A shorter name is one letter from some other by chance.
const MIN_SLIP_BYTES: usize = 5;

/// The findings of one file on one platform, in source order. Doubtful ones come only if they are asked for.
pub fn check(file: &Arc<Declarations>, uses: &Uses, world: &dyn World, with_doubtful: bool) -> Vec<Finding> {
    let checker = Checker { scope: Scope::new(file, world), uses };
    let homes: Vec<Option<Namespace>> = uses.targets.iter().map(|target| checker.home_of(target)).collect();
    let mut room = MAX_FINDINGS;
    let of_usages = uses.usages.iter().filter_map(|usage| {
        let home = homes[usage.target as usize].as_ref();
        let sure = match usage.is_doubtful {
            _ if room == 0 => return None,
            true => checker.in_macro(usage, home),
            false => checker.usage(usage, home),
        };
        let is_wanted = with_doubtful && usage.is_doubtful && usage.place != Place::Comment;
        let doubtful = || Some(Finding { is_doubtful: true, ..is_wanted.then(|| checker.usage(usage, home))?? });
        let finding = sure.or_else(doubtful).filter(|finding| with_doubtful || !finding.is_doubtful)?;
        room -= usize::from(!finding.is_doubtful);
        Some(finding)
    });
    let own = file.header.problems.iter().chain(&uses.problems).cloned();
    let all = own.chain(of_usages).chain(file.header.requires.iter().flat_map(|require| checker.require(require)));
    let mut findings: Vec<Finding> = all.filter_map(|finding| checker.as_configured(finding)).collect();
    findings.sort_by_key(|finding| finding.range.start);
    findings.dedup();
    findings
}

struct Checker<'a> {
    scope: Scope<'a>,
    uses: &'a Uses,
}

impl Checker<'_> {
    fn home_of(&self, target: &Target) -> Option<Namespace> {
        if let Target::Var { namespace, .. } = target { self.scope.namespace(namespace) } else { None }
    }

    fn as_configured(&self, finding: Finding) -> Option<Finding> {
        let is_ignored = self.uses.ignored.iter().any(|(range, linters)| {
            range.contains(&finding.range.start)
                && (linters.is_empty() || linters.iter().any(|it| it == finding.fault.name()))
        });
        let level = self.scope.config.level(finding.fault, finding.level).filter(|_| !is_ignored)?;
        Some(Finding { level, ..finding })
    }

    fn usage(&self, usage: &Usage, home: Option<&Namespace>) -> Option<Finding> {
        match self.uses.target(usage) {
            _ if usage.role == Role::Definition => None,
            Target::Var { namespace, name } => {
                let of_var = home.and_then(|home| self.var(usage, home, namespace, name));
                of_var.or_else(|| self.not_required(usage, namespace))
            }
            Target::Unresolved(symbol) => self.unresolved(usage, symbol),
            Target::Class(class) => self.class(usage, class, None),
            Target::StaticMember { class, name } => self.class(usage, class, Some(name)),
            Target::Namespace(_) | Target::Keyword(_) => None,
        }
    }

    /// Inside an unknown macro, this gives only what no binding or threading by the macro would explain.
    fn in_macro(&self, usage: &Usage, home: Option<&Namespace>) -> Option<Finding> {
        let as_code = Some(Usage { is_doubtful: false, ..*usage }).filter(|_| usage.is_likely_code)?;
        let target = self.uses.target(usage);
        if matches!(target, Target::Unresolved(symbol) if !self.is_slip(usage, symbol)) {
            return None;
        }
        let finding = self.usage(&as_code, home)?;
        let threaded = Usage { arguments: usage.arguments.map(|count| count.saturating_add(1)), ..as_code };
        let holds = match finding.fault {
            Fault::InvalidArity => !usage.may_be_threaded || self.usage(&threaded, home).is_some(),
            Fault::UnresolvedVar | Fault::UnresolvedJava => true,
            _ => matches!(target, Target::Unresolved(_)),
        };
        holds.then_some(finding)
    }

    /// Whether a name that resolves to nothing is one letter from one in scope, or lacks only its require.
    fn is_slip(&self, usage: &Usage, symbol: &str) -> bool {
        let (world, platform) = (self.scope.world, self.scope.platform());
        if let (Some(alias), name) = split_symbol(symbol) {
            return !suggest::namespaces_for_alias(world, platform, alias, Some(name)).is_empty();
        }
        // A macro that derives one name from another does so with signs, digits or a plural.
        let is_sign = |letter: &char| !letter.is_lowercase();
        let is_near = |known: &str| {
            text::is_one_edit_apart(known, symbol)
                && known.chars().filter(is_sign).eq(symbol.chars().filter(is_sign))
                && known.trim_end_matches('s') != symbol.trim_end_matches('s')
        };
        // Two letters that have changed places tell even in a short name, if it is called.
        let is_short_call = usage.arguments.is_some() && symbol.len() > 2;
        let tells = |known: &str| symbol.len() >= MIN_SLIP_BYTES || (is_short_call && is_swap(known, symbol));
        self.names_in_scope(usage).any(|known| tells(known) && is_near(known))
    }

    /// The core's names come first, and the nearest local last.
    fn names_in_scope(&self, usage: &Usage) -> impl Iterator<Item = &str> {
        let (file, platform, start) = (self.scope.file, self.scope.platform(), usage.range().start);
        let local = self.uses.near_locals.iter().filter(move |(offset, _)| *offset == start).map(|(_, it)| it.as_str());
        let own = file.definitions.iter().map(|definition| definition.name.as_str());
        let referred = file.header.requires.iter().flat_map(|it| &it.refers).map(|refer| refer.local.as_str());
        let core = builtin::namespace(platform.core(), platform).into_iter().flat_map(|core| &core.definitions);
        core.rev().filter(|it| !it.is_private).map(|it| it.name.as_str()).chain(referred).chain(own).chain(local)
    }

    fn var(&self, usage: &Usage, home: &Namespace, namespace: &str, name: &str) -> Option<Finding> {
        let error = |fault, message: String| Some(Finding::error(fault, usage.range(), message));
        let (is_own, var) = (namespace == self.scope.file.namespace(), || format!("{namespace}/{name}"));
        // ClojureScript reads what follows a dot as a property.
        let is_property = self.scope.platform() == Platform::Cljs && name.contains('.') && name != "..";
        let Some(definition) = home.definitions(name).next() else {
            if is_property
                || home.may_define(name, self.scope.world)
                || self.scope.config.excludes(Fault::UnresolvedVar, &var())
            {
                return None;
            }
            if is_own && self.scope.file.definition(name).is_some() {
                return error(Fault::UnresolvedSymbol, format!("{name} is defined only inside a `comment`."));
            }
            let advice = if usage.is_doubtful { String::new() } else { self.advice_for_var(home, name) };
            return error(Fault::UnresolvedVar, format!("{namespace} has no {name}.{advice}"));
        };
        let is_compiled_here = matches!(usage.role, Role::Code | Role::VarItself | Role::Implementation);
        let is_early = is_own && self.scope.is_before_definition(name, usage.range().start) && home.files.len() == 1;
        if is_early && is_compiled_here && !self.scope.may_have(name) {
            let message = format!("{name} is used above its definition. Move that up, or add `(declare {name})`.");
            return error(Fault::UnresolvedSymbol, message);
        }
        if !is_own && matches!(usage.role, Role::Code | Role::Header) && home.definitions(name).all(|it| it.is_private)
        {
            let finding = Finding::error(
                Fault::PrivateCall,
                usage.range(),
                format!("{0} is private. Make it public, or use #'{0}.", var()),
            );
            // The ClojureScript compiler only warns of it.
            return Some(Finding {
                level: if self.scope.platform() == Platform::Cljs { Level::Warning } else { Level::Error },
                ..finding
            });
        }
        let is_macro = |it: &super::Definition| {
            it.is_macro() && it.guessed_from.is_none() && (!is_own || it.range.end <= usage.range().start)
        };
        let is_value = usage.role == Role::Code && usage.arguments.is_none();
        if is_value && self.scope.platform() == Platform::Clj && home.definitions(name).all(is_macro) {
            return error(Fault::MacroAsValue, format!("{} is a macro, so it has no value. Call it in a `fn`.", var()));
        }
        let count = usize::from(usage.arguments?);
        let is_sure = |it: &super::Definition| {
            it.guessed_from.as_ref().is_none_or(|definer| self.scope.defines_function(definer))
        };
        let arities =
            home.definitions(name).map(|it| it.arities.filter(|_| is_sure(it))).reduce(|a, b| Some(a?.or(b?)))??;
        if arities.accept(count) || self.scope.config.excludes(Fault::InvalidArity, &var()) {
            return None;
        }
        let count = text::count(count, "argument");
        error(
            Fault::InvalidArity,
            format!("{} is called with {count}, but takes {arities}: {}", var(), definition.arglists),
        )
    }

    fn advice_for_var(&self, home: &Namespace, name: &str) -> String {
        let elsewhere = || {
            let mut homes = suggest::namespaces_defining(self.scope.world, self.scope.platform(), name);
            homes.retain(|other| home.files.iter().all(|file| file.namespace() != other));
            if homes.is_empty() { String::new() } else { format!(" It is in {}.", text::list(&homes, 3)) }
        };
        Some(text::did_you_mean(name, home.public_names())).filter(|near| !near.is_empty()).unwrap_or_else(elsewhere)
    }

    fn not_required(&self, usage: &Usage, namespace: &str) -> Option<Finding> {
        let is_fine = usage.is_doubtful || self.scope.is_required(namespace) || self.scope.is_dynamic();
        if is_fine || self.scope.config.excludes(Fault::UnresolvedNamespace, namespace) {
            return None;
        }
        let message =
            format!("{namespace} is not required here, so it works only if other code has loaded it. Require it.");
        Some(Finding::warning(Fault::UnresolvedNamespace, usage.range(), message))
    }

    fn unresolved(&self, usage: &Usage, symbol: &str) -> Option<Finding> {
        let (world, platform) = (self.scope.world, self.scope.platform());
        let (qualifier, name) = split_symbol(symbol);
        let (fault, unknown) = match qualifier {
            Some(alias) => (Fault::UnresolvedNamespace, alias),
            None => (Fault::UnresolvedSymbol, name.trim_end_matches('.')),
        };
        let sounds_like_class = platform == Platform::Clj && unknown.starts_with(char::is_uppercase);
        let may_exist = match qualifier {
            Some(_) if !sounds_like_class => {
                self.scope.is_dynamic() || self.scope.file.is_open || self.scope.file.may_alias(unknown)
            }
            _ => {
                // Whatever makes names is most unlikely to make one that is another with two letters swapped.
                let is_long = unknown.len() >= MIN_SLIP_BYTES;
                self.scope.may_have(unknown) && !(is_long && self.names_in_scope(usage).any(|it| is_swap(it, unknown)))
            }
        };
        if may_exist || self.scope.config.excludes(fault, unknown) {
            return None;
        }
        let import = || {
            let classes = suggest::classes_for(world, unknown);
            let (package, _) = classes.first()?.rsplit_once('.')?;
            Some(format!(" Import it: ({package} {unknown})."))
        };
        let advice = match qualifier {
            _ if usage.is_doubtful => String::new(),
            _ if sounds_like_class && let Some(import) = import() => import,
            Some(alias) => {
                let homes =
                    suggest::namespaces_for_alias(world, platform, alias, Some(name).filter(|it| !it.is_empty()));
                let aliases = self.scope.file.header.requires.iter().filter_map(|require| require.alias.as_deref());
                match homes.first() {
                    Some(home) => format!(" Require it: [{home} :as {alias}]."),
                    None => text::did_you_mean(alias, aliases),
                }
            }
            None => self.advice_for_symbol(usage, unknown),
        };
        let what = if qualifier.is_some() { "is no alias, namespace or class here" } else { "is not defined" };
        Some(Finding::error(fault, usage.range(), format!("{unknown} {what}.{advice}")))
    }

    fn advice_for_symbol(&self, usage: &Usage, name: &str) -> String {
        let (header, platform) = (&self.scope.file.header, self.scope.platform());
        let homes = suggest::namespaces_defining(self.scope.world, platform, name);
        if let Some(alias) =
            header.requires.iter().filter(|it| homes.contains(&it.namespace)).find_map(|it| it.alias.as_ref())
        {
            return format!(" Did you mean {alias}/{name}?");
        }
        // Of names that are equally near, the last wins.
        let near = text::did_you_mean(name, self.names_in_scope(usage).filter(|known| *known != name));
        match homes.iter().find(|home| *home != platform.core()) {
            Some(home) => format!(" To use the one in {home}, require [{home} :refer [{name}]].{near}"),
            None => near,
        }
    }

    fn class(&self, usage: &Usage, name: &str, member: Option<&str>) -> Option<Finding> {
        let error = |fault, message: String| Some(Finding::error(fault, usage.range(), message));
        let world = self.scope.world;
        if self.scope.platform() == Platform::Cljs || usage.is_doubtful {
            return None;
        }
        let class = match world.class(name) {
            ClassLookup::Found(class) => class,
            ClassLookup::Unknown => return self.clojure_type(usage, name).filter(|_| member.is_none()),
            ClassLookup::Missing => {
                let others = world.classes_named(java::simple_name(name));
                let advice = others.first().map(|other| format!(" Did you mean {other}?")).unwrap_or_default();
                return error(Fault::UnresolvedJava, format!("There is no class {name}.{advice}"));
            }
        };
        let Some(member) = member else {
            let constructors = class.members.iter().filter(|it| it.name == "new");
            let arities = constructors.filter_map(|it| Some(Arities::exactly([it.parameters.as_ref()?.len()])));
            return wrong_construction(usage, name, arities.reduce(Arities::or)?);
        };
        let wanted = munge(member.rsplit('/').next()?);
        let (lineage, is_whole) = java::lineage(class, |parent| world.class(parent));
        // Clojure 1.12 writes an instance method as `Class/.method`, and a constructor as `Class/new`.
        let is_static = !wanted.starts_with('.') && wanted != "new";
        let members = || lineage.iter().flat_map(|class| &class.members).filter(|it| it.is_static == is_static);
        let overloads: Vec<_> = members().filter(|it| it.name == wanted.trim_start_matches('.')).collect();
        if overloads.is_empty() && is_whole {
            let is_of_instances = lineage.iter().flat_map(|class| &class.members).any(|it| it.name == wanted);
            let near = text::did_you_mean(&wanted, members().map(|it| it.name.as_str()));
            let advice = if is_of_instances { format!(" Call it on an instance: (.{wanted} x).") } else { near };
            let kind = if is_static { "static member" } else { "method" };
            return error(Fault::UnresolvedJava, format!("{name} has no {kind} {wanted}.{advice}"));
        }
        let arities = Arities::exactly(overloads.iter().map(|it| it.parameters.as_ref().map_or(0, Vec::len)));
        let count = usize::from(usage.arguments.filter(|_| is_static && is_whole)?);
        let note = if overloads.iter().any(|it| it.is_varargs) { " Its last argument is one array." } else { "" };
        let message =
            || format!("{name}/{wanted} is called with {}, but takes {arities}.{note}", text::count(count, "argument"));
        if arities.accept(count) { None } else { error(Fault::InvalidArity, message()) }
    }

    /// Checks a class that `defrecord` or `deftype` makes.
    fn clojure_type(&self, usage: &Usage, class: &str) -> Option<Finding> {
        let (namespace, name) = split_class(class)?;
        let home = self.scope.is_required(&namespace).then(|| self.scope.namespace(&namespace))??;
        let Some(definition) = home.definitions(name).next() else {
            let finding = Finding::error(Fault::UnresolvedJava, usage.range(), format!("{namespace} has no {name}."));
            // Java code may have a package of the same name.
            return Some(Finding { is_doubtful: true, ..finding }).filter(|_| !home.may_define(name, self.scope.world));
        };
        let fields = definition.arities.filter(|_| definition.guessed_from.is_none())?;
        // A record's constructor may also be given metadata and other keys, and then two hashes.
        let has_extras =
            |extra| usage.arguments.and_then(|it| it.checked_sub(extra)).is_some_and(|it| fields.accept(it.into()));
        let is_fine = definition.definer == "defrecord" && [2, 4].into_iter().any(has_extras);
        wrong_construction(usage, class, fields).filter(|_| !is_fine)
    }

    fn require(&self, require: &Require) -> Vec<Finding> {
        let (world, platform, name) = (self.scope.world, self.scope.platform(), require.namespace.as_str());
        if !require.is_in_ns_form || self.scope.file.is_broken {
            return Vec::new();
        }
        if require.loads && !require.is_foreign && self.scope.namespace(name).is_none() && world.lacks(name, platform) {
            let known = world.project_namespaces(platform).into_iter().chain(builtin::namespaces(platform));
            let is_near =
                |other: &&str| name.len().abs_diff(other.len()) <= 3 && strsim::osa_distance(name, other) <= 3;
            let message = format!("There is no namespace {name}.{}", text::did_you_mean(name, known.filter(is_near)));
            return vec![Finding::error(Fault::MissingNamespace, require.name_range.clone(), message)];
        }
        // A file that it loads may use any of its aliases.
        if self.scope.file.is_open
            || !require.loads
            || require.refers_all
            || self.scope.config.excludes(Fault::UnusedNamespace, name)
        {
            return Vec::new();
        }
        let is_used = |var: Option<&str>| {
            let is_it = |target: &Target| matches!(target, Target::Var { namespace, name: used } if **namespace == *name && var.is_none_or(|var| **used == *var));
            self.uses.matching(is_it).any(|usage| usage.role != Role::Header)
        };
        let is_alias_used = require.alias.as_ref().is_some_and(|alias| self.uses.aliases.contains(alias));
        if (require.alias.is_some() || !require.refers.is_empty()) && !is_alias_used && !is_used(None) {
            return vec![Finding::warning(
                Fault::UnusedNamespace,
                require.name_range.clone(),
                format!("{name} is required but never used."),
            )];
        }
        let unused = require.refers.iter().filter(|refer| !require.is_foreign && !is_used(Some(&refer.name)));
        let message = |refer: &super::Refer| format!("{name}/{} is referred but never used.", refer.name);
        unused.map(|refer| Finding::warning(Fault::UnusedReferredVar, refer.range.clone(), message(refer))).collect()
    }
}

/// Whether two names differ only in the order of two neighbouring letters.
fn is_swap(one: &str, other: &str) -> bool {
    if one.len() != other.len() {
        return false;
    }
    let (one, other) = (one.as_bytes(), other.as_bytes());
    let same = one.iter().zip(other).take_while(|(left, right)| left == right).count();
    match (&one[same..], &other[same..]) {
        ([a, b, rest @ ..], [c, d, others @ ..]) => {
            (a, b, rest) == (d, c, others) && a.is_ascii_lowercase() && b.is_ascii_lowercase()
        }
        _ => false,
    }
}

fn wrong_construction(usage: &Usage, class: &str, arities: Arities) -> Option<Finding> {
    let count = usage.arguments.map(usize::from).filter(|count| !arities.accept(*count))?;
    let message =
        format!("The constructor of {class} is given {}, but takes {arities}.", text::count(count, "argument"));
    Some(Finding::error(Fault::InvalidArity, usage.range(), message))
}
