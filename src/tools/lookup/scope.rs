//! What a symbol means, as far as the project's files can tell.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use crate::analysis::{Definition, Require, split_symbol};
use crate::base::text;
use crate::fs;
use crate::project::index::{Snapshot, Source};
use crate::session::Call;

/// How many libraries are tried for a name that nothing places.
const MAX_GUESSES: usize = 6;

/// A var, or a namespace.
#[derive(Clone, PartialEq)]
pub struct Name {
    pub namespace: String,
    pub var: Option<String>,
}

impl Name {
    pub fn var(namespace: &str, var: &str) -> Self {
        Self { namespace: namespace.into(), var: Some(var.into()) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.var {
            Some(var) if self.namespace.is_empty() => out.write_str(var),
            Some(var) => write!(out, "{}/{var}", self.namespace),
            None => out.write_str(&self.namespace),
        }
    }
}

pub struct Guess {
    /// The likeliest first. Never empty.
    pub names: Vec<Name>,
    /// Whether a REPL could not know better.
    pub is_sure: bool,
    /// The project's definitions of a bare name that no file places.
    pub rivals: Vec<Name>,
}

pub struct Scope {
    pub call: Call,
    pub index: Arc<Snapshot>,
    /// Whose aliases and refers apply.
    pub file: Option<Arc<Source>>,
}

impl Scope {
    /// `only` is a symbol whose definition is all that will be asked for. Blocks.
    pub fn new(call: Call, file_path: Option<String>, only: Option<&str>) -> Result<Self> {
        let index = match only.filter(|_| file_path.is_none()).map(split_symbol) {
            Some((Some(namespace), name)) => call.client.project.index_around(namespace, name),
            _ => call.client.project.index(),
        };
        let open = |given| {
            let path = call.path(given)?;
            ensure!(path.is_file(), "There is no such file: {path}");
            Ok(index.at(&path).cloned().unwrap_or_else(|| Arc::new(Source::read(&path, None))))
        };
        Ok(Self { file: file_path.map(open).transpose()?, index, call })
    }

    pub fn is_clojurescript(&self) -> bool {
        self.file.as_ref().is_some_and(|file| fs::has_extension(&file.path, "cljs"))
    }

    fn is_allowed(&self, source: &Source) -> bool {
        let allowed = self.call.config.allowed_directories.as_deref();
        allowed.is_none_or(|folders| folders.iter().any(|folder| source.path.starts_with(folder)))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        let allowed = self.call.config.allowed_directories.as_deref().unwrap_or_default();
        let is_all = allowed.iter().any(|folder| self.call.root().starts_with(folder));
        self.index.sources.iter().filter(move |source| is_all || self.is_allowed(source))
    }

    /// The given file first, if it is one of them; then those of its platform.
    pub fn sources_of(&self, namespace: &str) -> impl Iterator<Item = &Arc<Source>> {
        let own = self.file.iter().filter(|file| file.namespace().unwrap_or("user") == namespace);
        let mut all: Vec<_> = self.index.of_namespace(namespace).filter(|source| self.is_allowed(source)).collect();
        all.sort_by_key(|source| self.is_clojurescript() && fs::has_extension(&source.path, "clj"));
        own.chain(all).collect::<Vec<_>>().into_iter()
    }

    pub fn definition(&self, name: &Name) -> Option<(&Source, &Definition)> {
        let var = name.var.as_deref()?;
        self.sources_of(&name.namespace).find_map(|source| Some((&**source, source.declarations.definition(var)?)))
    }

    pub fn shown<'a>(&self, path: &'a Path) -> std::path::Display<'a> {
        path.strip_prefix(self.call.root()).unwrap_or(path).display()
    }

    /// The name, with its file and line if the project defines it.
    pub fn placed(&self, name: &Name) -> String {
        match self.definition(name) {
            Some((source, definition)) => format!("{name}  {}:{}", self.shown(&source.path), definition.line),
            None => name.to_string(),
        }
    }

    pub fn guess(&self, symbol: &str) -> Guess {
        let guess = |names, is_sure| Guess { names, is_sure, rivals: Vec::new() };
        let is_known = |namespace: &str| self.sources_of(namespace).next().is_some();
        let header = self.file.as_ref().map(|file| &file.declarations.header);
        if let Some((namespace, var)) = header.and_then(|header| header.resolve(symbol)) {
            return guess(vec![Name::var(namespace, var)], true);
        }
        let namespace = || vec![Name { namespace: symbol.into(), var: None }];
        match (split_symbol(symbol), header) {
            ((Some(namespace), var), _) if is_known(namespace) => guess(vec![Name::var(namespace, var)], true),
            ((Some(alias), var), _) => {
                let aliased = self.most_required(|require| require.alias.as_deref() == Some(alias));
                guess(aliased.into_iter().chain([alias]).map(|namespace| Name::var(namespace, var)).collect(), false)
            }
            _ if symbol.trim_matches('.').contains('.') => guess(namespace(), is_known(symbol)),
            (_, Some(header)) => {
                let near = [header.namespace.as_deref().unwrap_or("user")].into_iter().chain(header.open_to(symbol));
                match near.map(|it| Name::var(it, symbol)).find(|name| self.definition(name).is_some()) {
                    Some(name) => guess(vec![name], true),
                    None => guess(self.or_core(header.open_to(symbol).filter(|it| !is_known(it)), symbol), false),
                }
            }
            (_, None) => {
                let homes = self.sources().filter(|source| source.declarations.defines(symbol));
                let mut rivals: Vec<Name> =
                    homes.filter_map(|home| Some(Name::var(home.namespace()?, symbol))).collect();
                rivals.sort_by(|left, right| left.namespace.cmp(&right.namespace));
                rivals.dedup();
                if !rivals.is_empty() {
                    return Guess { names: rivals.clone(), is_sure: false, rivals };
                }
                if is_known(symbol) {
                    return guess(namespace(), true);
                }
                let listed = self.most_required(|require| require.refers.iter().any(|refer| refer.name == symbol));
                let open = self.most_required(|require| require.refers_all && !is_known(&require.namespace));
                let mut names = self.or_core(listed.into_iter(), symbol);
                names.extend(open.into_iter().map(|namespace| Name::var(namespace, symbol)));
                guess(names, false)
            }
        }
    }

    fn or_core<'a>(&self, namespaces: impl Iterator<Item = &'a str>, var: &str) -> Vec<Name> {
        let core = if self.is_clojurescript() { "cljs.core" } else { "clojure.core" };
        namespaces.take(MAX_GUESSES).chain([core]).map(|namespace| Name::var(namespace, var)).collect()
    }

    /// The namespaces that the project requires in some way, the commonest first.
    fn most_required(&self, is_wanted: impl Fn(&Require) -> bool) -> Vec<&str> {
        let mut counts = FxHashMap::<&str, usize>::default();
        for require in self.sources().flat_map(|source| &source.declarations.header.requires).filter(|it| is_wanted(it))
        {
            *counts.entry(&require.namespace).or_default() += 1;
        }
        let mut namespaces: Vec<&str> = counts.keys().copied().collect();
        namespaces.sort_by_key(|namespace| (usize::MAX - counts[namespace], *namespace));
        namespaces.truncate(MAX_GUESSES);
        namespaces
    }

    /// Looks no further than the namespace that the symbol names or is used in.
    pub fn nearest(&self, symbol: &str) -> Option<String> {
        let guessed = self.guess(symbol).names.swap_remove(0);
        let Some(var) = &guessed.var else {
            return text::nearest(symbol, self.index.namespaces()).map(String::from);
        };
        let sources = self.sources_of(&guessed.namespace).chain(&self.file);
        let names = sources.flat_map(|source| source.declarations.loaded_definitions()).map(|it| it.name.as_str());
        text::nearest(var, names).map(String::from)
    }
}
