//! Which tools, prompts or resources are on.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::layers::{self, names};
use super::tool_name;
use crate::base::Env;
use crate::syntax::edn::Edn;

/// These tools are off until a list names them: those that the toolbox profile adds, and one more.
static OPT_IN_TOOLS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let toolbox = layers::profile("toolbox").unwrap_or_default();
    toolbox.iter().flat_map(|part| part.names_at("add-tools")).chain(["clojure_update_sexp"]).map(tool_name).collect()
});

pub fn is_opt_in(tool: &str) -> bool {
    OPT_IN_TOOLS.contains(&tool_name(tool))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tools,
    Prompts,
    Resources,
}

#[derive(Clone, Copy)]
pub enum Verb {
    Enable,
    Disable,
    Remove,
    Add,
}

/// There is one filter for each [`Kind`].
#[derive(Clone, Default)]
pub struct Filters([Filter; 3]);

#[derive(Clone, Default)]
pub struct Filter {
    /// `None` lets through whatever is on by default.
    pub(super) enabled: Option<BTreeSet<String>>,
    pub(super) disabled: BTreeSet<String>,
    /// These are on even if they are not by default.
    added: BTreeSet<String>,
    /// These are the lists of the config files, which a profile and the additions to it cannot widen.
    ceiling: Option<Box<Filter>>,
}

impl Filter {
    pub fn offers(&self, name: &str, by_default: bool) -> bool {
        let is_enabled = match &self.enabled {
            Some(enabled) => enabled.contains(name),
            None => by_default || self.added.contains(name),
        };
        is_enabled && self.allows(name)
    }

    /// Whether `name` would be on if it were added wherever `leader` is.
    pub fn offers_with(&self, name: &str, leader: &str) -> bool {
        self.added.contains(leader) && self.offers(leader, true) && self.allows(name)
    }

    fn allows(&self, name: &str) -> bool {
        !self.disabled.contains(name) && self.ceiling.as_ref().is_none_or(|files| files.leaves_on(name))
    }

    /// An enable list says nothing against a tool that is off by default.
    fn leaves_on(&self, name: &str) -> bool {
        self.offers(name, true) || (is_opt_in(name) && !self.disabled.contains(name))
    }
}

impl Filters {
    pub fn of(&self, kind: Kind) -> &Filter {
        &self.0[kind as usize]
    }

    pub(super) fn apply(&mut self, verb: Verb, kind: Kind, list: &Edn) {
        let filter = &mut self.0[kind as usize];
        let members = members(list, kind);
        match verb {
            Verb::Enable => {
                filter.enabled = (*list != Edn::Nil).then_some(members);
                filter.ceiling.iter_mut().for_each(|files| files.enabled = None);
            }
            Verb::Disable => {
                filter.disabled = members;
                filter.ceiling.iter_mut().for_each(|files| files.disabled.clear());
            }
            Verb::Remove => {
                filter.enabled = filter.enabled.as_ref().map(|enabled| enabled - &members);
                filter.disabled.extend(members);
            }
            Verb::Add => {
                filter.enabled = filter.enabled.as_ref().map(|enabled| enabled | &members);
                filter.disabled = &filter.disabled - &members;
                filter.added.extend(members);
            }
        }
    }

    /// Keeps off the tools that `files` turned off, until a later layer replaces that list outright.
    pub(super) fn keep_within(&mut self, files: Filter) {
        self.0[Kind::Tools as usize].ceiling = Some(Box::new(files));
    }

    pub(super) fn apply_environment(&mut self, env: &Env) {
        for (variable, verb) in [("ENABLE_TOOLS", Verb::Enable), ("DISABLE_TOOLS", Verb::Disable)] {
            let names =
                env.get(variable).unwrap_or_default().split(',').map(|name| name.trim().trim_start_matches(':'));
            let names: Vec<Edn> = names.filter(|name| !name.is_empty()).map(|name| Edn::Str(name.into())).collect();
            if !names.is_empty() {
                self.apply(verb, Kind::Tools, &Edn::Vector(names));
            }
        }
    }
}

/// Gives the names in a list as its filter spells them.
pub fn members(list: &Edn, kind: Kind) -> BTreeSet<String> {
    names(list).map(if kind == Kind::Tools { tool_name } else { str::to_owned }).collect()
}
