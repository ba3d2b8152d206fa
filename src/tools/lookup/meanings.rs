//! What a symbol means in a file, or what it most likely means in the project.

use anyhow::{Context, Result, ensure};

use super::finder::Finder;
use crate::analysis::java::sounds_like_class;
use crate::analysis::{Form, Meaning, Scope, Target, builtin, split_symbol, suggest};

/// This many namespaces or classes are tried for a name that nothing places.
const MAX_CANDIDATES: usize = 6;

#[derive(Default)]
pub struct Meanings {
    /// The likeliest comes first, and there is at least one.
    pub targets: Vec<Target>,
    /// Whether a REPL could not know better.
    pub is_sure: bool,
    /// These are the things that are known to have this name.
    pub rivals: Vec<Target>,
    /// Whether several of them are the project's own, so that none is the likeliest.
    pub is_ambiguous: bool,
}

impl Meanings {
    fn sure(target: Target) -> Self {
        Self { targets: vec![target], is_sure: true, ..Self::default() }
    }

    fn likely(targets: impl IntoIterator<Item = Target>) -> Self {
        let mut found = Self::default();
        for target in targets {
            if found.targets.len() < 2 * MAX_CANDIDATES && !found.targets.contains(&target) {
                found.targets.push(target);
            }
        }
        found
    }
}

impl Finder {
    /// This blocks.
    pub fn meanings(&self, typed: &str) -> Result<Meanings> {
        if let Some(keyword) = typed.strip_prefix(':') {
            return Ok(Meanings::sure(Target::Keyword(self.keyword(keyword)?.into())));
        }
        let is_method = typed.starts_with('.') && typed.len() > 2;
        ensure!(!is_method, "A method needs its class, as in String/{typed}. The class alone lists its methods.");
        let symbol = typed.strip_suffix('.').filter(|class| class.len() > 1).unwrap_or(typed);
        if Form::special(symbol).is_some() {
            return Ok(Meanings::likely([Target::var("", symbol)]));
        }
        if let Some(target) = self.in_file(symbol) {
            return Ok(Meanings::sure(target));
        }
        Ok(match split_symbol(symbol) {
            (Some(namespace), name) if self.is_own(namespace) => Meanings::sure(Target::var(namespace, name)),
            (Some(class), member) if sounds_like_class(class) => self.classes(class, Some(member)),
            (Some(alias), name) => {
                let namespaces = self.aliased(alias).into_iter().chain([alias.into()]);
                Meanings::likely(namespaces.map(|namespace| Target::var(&namespace, name)))
            }
            _ if !symbol.trim_matches('.').contains('.') => self.bare(symbol),
            _ if sounds_like_class(symbol) && !self.is_own(symbol) => self.classes(symbol, None),
            _ => Meanings::sure(Target::Namespace(symbol.into())),
        })
    }

    /// `keyword` has lost one colon.
    fn keyword(&self, keyword: &str) -> Result<String> {
        let Some((alias, name)) = keyword.strip_prefix(':').map(split_symbol) else { return Ok(keyword.into()) };
        let namespace = match (alias, &self.file) {
            (None, file) => file.as_ref().map(|file| file.declarations.namespace().into()),
            (Some(alias), Some(file)) => file.sides().find_map(|it| Some(it.header.aliased(alias)?.namespace.clone())),
            (Some(alias), None) => self.aliased(alias).into_iter().next(),
        };
        let advice = || {
            format!("The namespace of :{keyword} is not known. Write it in full, or give a `file_path` that uses it.")
        };
        Ok(format!("{}/{name}", namespace.with_context(advice)?))
    }

    fn in_file(&self, symbol: &str) -> Option<Target> {
        let (file, place) = (self.file.as_ref()?, self.place());
        file.sides().find_map(|side| {
            let scope = Scope::new(side, &*place);
            match scope.resolve(symbol, usize::MAX) {
                Meaning::Var { namespace, name } => Some(Target::var(&namespace, &name)),
                Meaning::Class(class) if sounds_like_class(&class) => Some(self.class_target(&class, None)),
                Meaning::StaticMember { class, name } => Some(self.class_target(&class, Some(&name))),
                _ => scope.aliased(symbol).map(|namespace| Target::Namespace(namespace.into())),
            }
        })
    }

    /// The namespaces that an alias may stand for in the project, the likeliest first.
    fn aliased(&self, alias: &str) -> Vec<String> {
        let place = self.place();
        let on =
            |platform| suggest::namespaces_for_alias(&*place, platform, alias, None).into_iter().take(MAX_CANDIDATES);
        self.platforms().into_iter().flat_map(on).collect()
    }

    fn classes(&self, name: &str, member: Option<&str>) -> Meanings {
        let classes = match builtin::default_import(name) {
            Some(class) => vec![class.into()],
            None if name.contains('.') => Vec::new(),
            None => suggest::classes_for(&*self.place(), name),
        };
        if classes.is_empty() {
            return Meanings::likely([self.class_target(name, member)]);
        }
        let found = Meanings::likely(classes.iter().map(|class| self.class_target(class, member)));
        Meanings { rivals: found.targets.clone(), ..found }
    }

    fn bare(&self, name: &str) -> Meanings {
        let homes = self.sources().filter(|source| source.sides().any(|side| side.defines(name)));
        let mut homes: Vec<&str> = homes.filter_map(|source| source.namespace()).collect();
        homes.sort_unstable();
        homes.dedup();
        let own: Vec<Target> = homes.into_iter().map(|home| Target::var(home, name)).collect();
        if !own.is_empty() {
            return Meanings { is_ambiguous: own.len() > 1, targets: own.clone(), rivals: own, is_sure: false };
        }
        if self.is_own(name) {
            return Meanings::sure(Target::Namespace(name.into()));
        }
        let (place, [platform, other]) = (self.place(), self.platforms());
        let defining = |platform| suggest::namespaces_defining(&*place, platform, name);
        let mut known = defining(platform);
        if known.is_empty() {
            known = defining(other);
            let as_class = sounds_like_class(name).then(|| self.classes(name, None));
            if let Some(classes) = as_class.filter(|classes| known.is_empty() || !classes.rivals.is_empty()) {
                return classes;
            }
        }
        if let Some(core) = known.iter().position(|home| home == platform.core() || home == other.core()) {
            known = vec![known.swap_remove(core)];
        }
        let requires = self.sources().flat_map(|source| &source.declarations.header.requires);
        let open = requires.filter(|it| it.refers_all && !self.is_own(&it.namespace)).map(|it| it.namespace.as_str());
        let open = suggest::commonest_first(open).into_iter().take(MAX_CANDIDATES);
        let all = known.iter().cloned().chain(open).chain([platform.core().into()]);
        let rivals = known.iter().map(|home| Target::var(home, name)).collect();
        Meanings { rivals, ..Meanings::likely(all.map(|home| Target::var(&home, name))) }
    }
}
