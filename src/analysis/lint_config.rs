//! What a project's clj-kondo config says that applies to our findings too.

use std::hash::{Hash, Hasher};

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::{Fault, Level};
use crate::syntax::edn::Edn;

#[derive(Clone, Default)]
pub struct LintConfig {
    lint_as: FxHashMap<String, String>,
    /// Nothing is reported inside a call of these.
    quiet_calls: FxHashSet<String>,
    /// `None` turns a linter off.
    levels: FxHashMap<String, Option<Level>>,
    /// For each linter, these match the names that it must not report.
    excluded: FxHashMap<String, Vec<Regex>>,
    excluded_files: Vec<Regex>,
    groups: Vec<(Regex, String)>,
    in_namespaces: Vec<(String, Edn)>,
    /// This changes with all that a walk depends on.
    pub(super) hash: u64,
}

impl LintConfig {
    /// Lays one more config over this. What is malformed in it is passed over, since clj-kondo reports that itself.
    pub fn merge(&mut self, config: &Edn) {
        let entries = |key| config.entries_at(key).iter();
        let named = |key| entries(key).filter_map(|(name, value)| Some((name.name()?.to_owned(), value)));
        self.lint_as.extend(named("lint-as").filter_map(|(name, model)| Some((name, model.name()?.into()))));
        self.quiet_calls.extend(named("config-in-call").map(|(name, _)| name));
        self.in_namespaces.extend(named("config-in-ns").map(|(name, config)| (name, config.clone())));
        for (linter, settings) in named("linters") {
            if let Some(level) = settings.name_at("level") {
                self.levels.insert(linter.clone(), Level::named(level));
            }
            self.quiet_calls.extend(settings.names_at("skip-args").into_iter().map(String::from));
            for exclusion in settings.items_at("exclude").iter().chain(settings.items_at("exclude-patterns")) {
                self.exclude(&linter, exclusion);
            }
        }
        let files = config.get("output").map(|output| output.names_at("exclude-files")).unwrap_or_default();
        let files = files.into_iter().chain(config.name_at("exclude-files"));
        self.excluded_files.extend(files.filter_map(|pattern| Regex::new(pattern).ok()));
        let group = |group: &Edn| Some((Regex::new(group.name_at("pattern")?).ok()?, group.name_at("name")?.into()));
        self.groups.extend(config.items_at("ns-groups").iter().filter_map(group));
        let mut hasher = FxHasher::default();
        (self.hash, config.to_string()).hash(&mut hasher);
        self.hash = hasher.finish();
    }

    fn exclude(&mut self, linter: &str, exclusion: &Edn) {
        let exactly = |name: &str| Regex::new(&format!("^{}(/.*)?$", regex::escape(name))).ok();
        let patterns: Vec<Regex> = match (exclusion, exclusion.items()) {
            (Edn::Str(pattern), _) => Regex::new(pattern).into_iter().collect(),
            (_, [call]) => return self.quiet_calls.extend(call.name().map(String::from)),
            (_, [_, names]) => names.items().iter().filter_map(Edn::name).filter_map(exactly).collect(),
            _ => exclusion.name().and_then(exactly).into_iter().collect(),
        };
        self.excluded.entry(linter.into()).or_default().extend(patterns);
    }

    /// The config as it applies in one namespace, if that differs from this. `own` is what its `ns` form adds.
    pub fn in_namespace(&self, namespace: &str, own: Option<&Edn>) -> Option<Self> {
        let is_in =
            |group: &str| self.groups.iter().any(|(pattern, name)| name == group && pattern.is_match(namespace));
        let layers = self.in_namespaces.iter().filter(|(name, _)| name == namespace || is_in(name));
        layers.map(|(_, config)| config).chain(own).fold(None, |merged: Option<Self>, layer| {
            let mut merged = merged.unwrap_or_else(|| self.clone());
            merged.merge(layer);
            Some(merged)
        })
    }

    /// The var that a qualified macro is to be taken for.
    pub fn model_of(&self, var: &str) -> Option<&str> {
        self.lint_as.get(var).map(String::as_str)
    }

    pub fn is_quiet(&self, var: &str) -> bool {
        self.quiet_calls.contains(var)
    }

    pub fn has_opinions_on_calls(&self) -> bool {
        !self.lint_as.is_empty() || !self.quiet_calls.is_empty()
    }

    /// This gives `None` for a linter that is off.
    pub fn level(&self, fault: Fault, usual: Level) -> Option<Level> {
        self.levels.get(fault.name()).copied().unwrap_or(Some(usual))
    }

    pub fn excludes(&self, fault: Fault, name: &str) -> bool {
        self.excluded.get(fault.name()).is_some_and(|patterns| patterns.iter().any(|pattern| pattern.is_match(name)))
    }

    pub fn excludes_file(&self, path: &str) -> bool {
        self.excluded_files.iter().any(|pattern| pattern.is_match(path))
    }
}
