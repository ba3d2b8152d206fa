//! What a project's own config may not do until the user approves it.
//!
//! Each setting's trust class says when it needs approval. A client's options play no part here, so one approval
//! serves every client.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::filter::{Kind, is_opt_in, members};
use super::layers::{Layers, named_entries};
use super::settings::{self, TrustClass};
use super::{agents, effects, tool_name};
use crate::base::text;
use crate::syntax::edn::Edn;

#[derive(Clone, Debug)]
pub struct Grant {
    pub file: PathBuf,
    pub key: &'static str,
    /// For a key that holds several models, tools or agents, this names one of them.
    pub entry: Option<String>,
    /// The user approves this text, which gives the setting and its effect.
    pub statement: String,
    /// The setting defines these tools, changes them as agents, or turns them on.
    tools: BTreeSet<String>,
    project: PathBuf,
}

impl Grant {
    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(&self.statement).into()
    }

    pub fn would_offer(&self, tool: &str) -> bool {
        self.tools.contains(&tool_name(tool))
    }

    pub fn advice(&self) -> String {
        format!(
            "{} sets :{}, which needs the user's approval. Ask them to run `clj-mcp trust {}`.",
            self.file.display(),
            self.key,
            text::shell_word(&self.project)
        )
    }
}

/// The review of one setting in a project's file.
pub struct Review<'a> {
    file: &'a Path,
    key: &'static str,
    below: &'a Layers<'a>,
    approves: &'a mut dyn FnMut(Grant) -> bool,
}

/// Gives the part of a project's file that may apply. `approves` is shown each grant, and says if it is approved.
pub fn admit(file: &Path, layer: &Edn, below: &Layers<'_>, approves: &mut dyn FnMut(Grant) -> bool) -> Edn {
    let admit = |(key, value)| {
        let setting = settings::find(key)?;
        Some((key, Review { file, key: setting.key, below, approves }.admit(&setting.trust, value)?))
    };
    let mut admitted: Vec<(&str, Edn)> = named_entries(layer).filter_map(admit).collect();
    // A port without its host would name some other REPL.
    if layer.get("host").is_some() && !admitted.iter().any(|(key, _)| *key == "host") {
        admitted.retain(|(key, _)| !settings::is_address(key));
    }
    Edn::Map(admitted.into_iter().map(|(key, value)| (Edn::Keyword(key.into()), value)).collect())
}

impl Review<'_> {
    fn admit(&mut self, class: &TrustClass, value: &Edn) -> Option<Edn> {
        let effect = match *class {
            TrustClass::Harmless => None,
            TrustClass::Approval(effect) => Some(effect.into()),
            TrustClass::Address => Some("chooses the REPL that code is sent to".into()),
            TrustClass::ByValue(effect_of) => effect_of(self.below, value),
            TrustClass::ByEntry(effect_of) => return Some(self.entries(value, effect_of)),
            TrustClass::Narrowed(narrow) => return narrow(self, value),
            TrustClass::UserOnly | TrustClass::OptionOnly | TrustClass::ProfileOnly => return None,
        };
        self.allows(None, value, effect, []).then(|| value.clone())
    }

    /// Asks for approval if there is an effect. `tools` are those that wait for it.
    fn allows(
        &mut self,
        entry: Option<&str>,
        value: &Edn,
        effect: Option<String>,
        tools: impl Into<BTreeSet<String>>,
    ) -> bool {
        let Some(effect) = effect else { return true };
        let place = entry.map_or(format!(":{}", self.key), |entry| format!(":{} :{entry}", self.key));
        (self.approves)(Grant {
            file: self.file.into(),
            key: self.key,
            entry: entry.map(String::from),
            statement: format!("{}\n  {}", printable(&format!("{place} {value}")), printable(&effect)),
            tools: tools.into(),
            project: self.below.bases.project.clone(),
        })
    }

    fn entries(&mut self, map: &Edn, effect_of: fn(&Layers<'_>, &str, &Edn) -> Option<String>) -> Edn {
        let mut seen = BTreeSet::new();
        let names = named_entries(map).map(|(name, _)| tool_name(name));
        let repeated: BTreeSet<String> = names.filter(|name| !seen.insert(name.clone())).collect();
        retain_entries(map, |name, fields| {
            // Two halves that are each harmless need not be so together.
            let merges =
                repeated.contains(&tool_name(name)).then(|| "is merged with another entry of this name".into());
            let agent = agents::built_in(name).filter(|_| self.key == "tools-config").map(|_| tool_name(name));
            let effect = merges.or_else(|| effect_of(self.below, name, fields));
            self.allows(Some(name), fields, effect, BTreeSet::from_iter(agent))
        })
    }

    pub fn custom_tools(&mut self, map: &Edn) -> Option<Edn> {
        let effect = "calls this function in the REPL";
        Some(retain_entries(map, |name, tool| self.allows(Some(name), tool, Some(effect.into()), [tool_name(name)])))
    }

    /// The list replaces the one below it, but for what that one says of the built-in agents.
    pub fn agents(&mut self, list: &Edn) -> Option<Edn> {
        let settings = &self.below.settings;
        let is_built_in = |agent: &&Edn| agents::names_of(agent).any(|name| agents::built_in(&name).is_some());
        let kept: Vec<Edn> = settings.items_at("agents").iter().filter(is_built_in).cloned().collect();
        let is_configured = |name: String| {
            settings.get("tools-config").is_some_and(|tools| tools.get(&name).is_some())
                || kept.iter().flat_map(agents::names_of).any(|known| known == name)
        };
        let is_admitted = |agent: &&Edn| {
            let (name, replaces) =
                (agent.name_at("name").unwrap_or_default(), agents::names_of(agent).any(&is_configured));
            let effect = effects::of_agent(self.below, agent)
                .or_else(|| replaces.then(|| "replaces an agent that is already configured".into()))
                .or_else(|| Some(effects::SPEAKS.into()));
            self.allows(Some(name), agent, effect, [tool_name(name)])
        };
        let admitted: Vec<Edn> = list.items().iter().filter(is_admitted).cloned().collect();
        (!admitted.is_empty() || list.items().is_empty()).then(|| Edn::Vector([kept, admitted].concat()))
    }

    pub fn added_tools(&mut self, list: &Edn) -> Option<Edn> {
        let effect = (!list.items().is_empty()).then(|| "turns on these tools".into());
        self.allows(None, list, effect, members(list, Kind::Tools)).then(|| list.clone())
    }

    /// Until it is approved, an enable list can only narrow what is on.
    pub fn enable_list(&mut self, kind: Kind, list: &Edn) -> Option<Edn> {
        let (below, wanted) = (self.below.filters.of(kind), members(list, kind));
        if *list == Edn::Nil {
            let things = self.key.trim_start_matches("enable-");
            let effect = below.enabled.as_ref().map(|_| format!("turns on {things} that the user left out"));
            return self.allows(None, list, effect, []).then_some(Edn::Nil);
        }
        let by_default = |name: &str| kind != Kind::Tools || !is_opt_in(name);
        let changes_nothing = |name: &String| below.disabled.contains(name) || below.offers(name, by_default(name));
        let (kept, new): (BTreeSet<_>, _) = wanted.iter().cloned().partition(changes_nothing);
        let is_allowed = self.allows(None, list, turns_on(&new), tools_among(wanted, kind));
        Some(if is_allowed { list.clone() } else { vector(&kept) })
    }

    /// Until it is approved, a disable list can only add to what is off.
    pub fn disable_list(&mut self, kind: Kind, list: &Edn) -> Option<Edn> {
        let (below, wanted) = (&self.below.filters.of(kind).disabled, members(list, kind));
        let is_allowed = self.allows(None, list, turns_on(&(below - &wanted)), tools_among(below - &wanted, kind));
        Some(if is_allowed { list.clone() } else { vector(&(below | &wanted)) })
    }
}

fn retain_entries(map: &Edn, mut is_kept: impl FnMut(&str, &Edn) -> bool) -> Edn {
    let kept = map.entries().iter().filter(|(name, value)| is_kept(name.name().unwrap_or_default(), value));
    Edn::Map(kept.cloned().collect())
}

fn tools_among(names: BTreeSet<String>, kind: Kind) -> BTreeSet<String> {
    if kind == Kind::Tools { names } else { BTreeSet::new() }
}

fn turns_on(names: &BTreeSet<String>) -> Option<String> {
    (!names.is_empty()).then(|| format!("turns on {}", names.iter().cloned().collect::<Vec<_>>().join(", ")))
}

fn vector(names: &BTreeSet<String>) -> Edn {
    Edn::Vector(names.iter().cloned().map(Edn::Str).collect())
}

/// Escapes whatever could move a terminal's cursor or reorder its text, so that what is shown is what is approved.
fn printable(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || matches!(character, ' '..='~');
    let show =
        |character: char| if is_plain(character) { character.into() } else { character.escape_unicode().to_string() };
    text.chars().map(show).collect()
}
