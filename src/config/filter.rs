//! Which tools, prompts or resources are on.

use std::collections::BTreeSet;

use super::{names, tool_name};
use crate::base::Env;
use crate::syntax::edn::Edn;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// `None` lets through whatever is on by default.
    pub(super) enabled: Option<BTreeSet<String>>,
    pub(super) disabled: BTreeSet<String>,
    /// On although they are not by default.
    added: BTreeSet<String>,
}

impl Filter {
    pub fn offers(&self, name: &str, by_default: bool) -> bool {
        let is_enabled = match &self.enabled {
            Some(enabled) => enabled.contains(name),
            None => by_default || self.added.contains(name),
        };
        is_enabled && !self.disabled.contains(name)
    }

    /// Takes one layer's lists for `kind`: "tools", "prompts" or "resources".
    pub(super) fn apply(&mut self, settings: &Edn, kind: &str) {
        let list = |verb: &str| settings.get(&format!("{verb}-{kind}")).map(|list| members(list, kind));
        if let Some(enabled) = list("enable") {
            self.enabled = enabled;
        }
        if let Some(disabled) = list("disable") {
            self.disabled = disabled.unwrap_or_default();
        }
        for name in list("remove").flatten().unwrap_or_default() {
            self.enabled.iter_mut().for_each(|enabled| _ = enabled.remove(&name));
            self.disabled.insert(name);
        }
        for name in list("add").flatten().unwrap_or_default() {
            self.disabled.remove(&name);
            self.enabled.iter_mut().for_each(|enabled| _ = enabled.insert(name.clone()));
            self.added.insert(name);
        }
    }

    pub(super) fn apply_environment(&mut self, env: &Env) {
        let list = |variable| {
            let names = env.get(variable)?.split(',').map(|name| tool_name(name.trim().trim_start_matches(':')));
            Some(names.filter(|name| !name.is_empty()).collect::<BTreeSet<_>>()).filter(|names| !names.is_empty())
        };
        self.enabled = list("ENABLE_TOOLS").or(self.enabled.take());
        if let Some(disabled) = list("DISABLE_TOOLS") {
            self.disabled = disabled;
        }
    }
}

/// The names in a list; `None` for `nil`.
pub fn members(list: &Edn, kind: &str) -> Option<BTreeSet<String>> {
    let spell = |name| if kind == "tools" { tool_name(name) } else { String::from(name) };
    (*list != Edn::Nil).then(|| names(list).map(spell).collect())
}
