//! Merges layers of settings, lowest first, and decodes the result.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use super::filter::Filters;
use super::paths::PathBases;
use super::settings::{self, Merge, SETTINGS};
use super::{Config, Grant, Instructions, Options, ReplConfig, agents, models};
use crate::syntax::edn::{self, Edn};

/// The lowest layer holds the defaults that are not their type's own.
const DEFAULTS: &str = r#"{:write-file-guard :partial-read :scratch-pad-file "scratch_pad.edn"
                           :shadow-cljs-repl-message true :detect-cljs true}"#;

/// Each profile is its parts, merged in order.
const PROFILES: &[(&str, &[&str])] = {
    const ASSIST: &str = include_str!("../../config/profiles/cli-assist.edn");
    &[
        ("repl", &[include_str!("../../config/profiles/repl.edn")]),
        ("cli-assist", &[ASSIST]),
        ("cli-assist-agent", &[ASSIST, include_str!("../../config/profiles/cli-assist-agent.edn")]),
        ("cli-assist-full", &[ASSIST, include_str!("../../config/profiles/cli-assist-full.edn")]),
        ("toolbox", &[include_str!("../../config/profiles/toolbox.edn")]),
    ]
};

pub fn profile(name: &str) -> Result<Vec<Edn>> {
    let Some((_, parts)) = PROFILES.iter().find(|(known, _)| *known == name.replace('_', "-")) else {
        let known: Vec<&str> = PROFILES.iter().map(|(name, _)| *name).collect();
        bail!("there is no profile :{name}. :config-profile takes :{}", known.join(", :"));
    };
    parts.iter().map(|part| edn::read(part).map_err(|cause| anyhow!(cause))).collect()
}

/// The layers that have been merged so far. Their shapes were checked when they were read.
pub struct Layers<'a> {
    pub bases: &'a PathBases,
    pub settings: Edn,
    pub filters: Filters,
}

impl<'a> Layers<'a> {
    pub fn new(bases: &'a PathBases) -> Self {
        Self { bases, settings: edn::read(DEFAULTS).expect("the defaults are EDN"), filters: Filters::default() }
    }

    /// `is_confined` is set for a project's file, whose paths must stay inside the allowed directories.
    pub fn add(&mut self, layer: &Edn, is_confined: bool) {
        for setting in SETTINGS {
            let Some(value) = layer.get(setting.key) else { continue };
            match setting.merge {
                Merge::Deep => put(&mut self.settings, setting.key, value),
                Merge::Filter(verb, kind) => self.filters.apply(verb, kind, value),
                Merge::ByName(spell) => {
                    for (name, fields) in named_entries(value) {
                        // Serde reads a string key as it does a keyword, but only keywords were checked and reviewed.
                        let checked = fields.entries().iter().filter(|(key, _)| matches!(key, Edn::Keyword(_)));
                        let entry = (Edn::Keyword(spell(name)), Edn::Map(checked.cloned().collect()));
                        put(&mut self.settings, setting.key, &Edn::Map(vec![entry]));
                    }
                }
                Merge::WholeEntries => {
                    let mut entries = self.settings.items_at(setting.key).to_vec();
                    for (name, fields) in named_entries(value) {
                        let mut entry = fields.clone();
                        put(&mut entry, "name", &Edn::Str(name.into()));
                        put(&mut entry, "is-confined", &Edn::Bool(is_confined));
                        entries.retain(|earlier| earlier.name_at("name") != Some(name));
                        entries.push(entry);
                    }
                    put(&mut self.settings, setting.key, &Edn::Vector(entries));
                }
            }
        }
    }

    pub fn forget(&mut self, key: &str) {
        if let Edn::Map(entries) = &mut self.settings {
            entries.retain(|(name, _)| name.name() != Some(key));
        }
    }

    pub fn allowed_directories(&self) -> Option<Vec<PathBuf>> {
        if self.settings.name_at("allowed-directories") == Some("all") {
            return None;
        }
        let mut directories = vec![self.bases.project.clone()];
        for directory in self.settings.names_at("allowed-directories").into_iter().map(|path| self.bases.real(path)) {
            if !directories.iter().any(|allowed| directory.starts_with(allowed)) {
                directories.push(directory);
            }
        }
        Some(directories)
    }

    pub fn finish(self, options: &Options, withheld: Vec<Grant>) -> Result<Config> {
        let (settings, bases) = (&self.settings, self.bases);
        let mut config = Config {
            allowed_directories: self.allowed_directories(),
            instructions: match settings.get("mcp-instructions") {
                None | Some(Edn::Keyword(_)) => Instructions::Derived,
                Some(given) => Instructions::Given(given.name().map(String::from)),
            },
            repl: self.repl(options, &withheld)?,
            testing: settings.decode()?,
            cljs: settings.decode()?,
            pad: settings.decode()?,
            agents: agents::configured(settings)?,
            models: models::configured(settings, &withheld)?,
            filters: self.filters,
            withheld,
            ..settings.decode()?
        };
        config.pad.file = bases.pad_file(&config.pad.file);
        let templates = config.prompts.iter_mut().filter_map(|prompt| prompt.file.as_mut());
        for file in templates.chain(config.resources.iter_mut().map(|resource| &mut resource.file)) {
            file.path = bases.absolute(&file.path);
        }
        Ok(config)
    }

    fn repl(&self, options: &Options, withheld: &[Grant]) -> Result<ReplConfig> {
        let mut repl: ReplConfig = self.settings.decode()?;
        repl.fallback_dir = repl.fallback_dir.map(|written| self.bases.real(written));
        let advice = |is_key: fn(&str) -> bool| withheld.iter().find(|grant| is_key(grant.key)).map(Grant::advice);
        repl.start_command = match (options.get("start-nrepl-cmd"), self.settings.get("start-nrepl-cmd")) {
            (Some(_), _) if repl.fallback => None,
            // A port on the command line names a REPL that the user runs.
            (None, _) if options.get("port").is_some() => None,
            (_, Some(command)) => Some(Ok(command.decode()?)),
            (_, None) => advice(|key| key == "start-nrepl-cmd").map(Err),
        };
        let unapproved = advice(settings::is_address)
            .or_else(|| advice(|key| matches!(key, "fallback-nrepl" | "clojure-command" | "start-repl-hint")));
        let hints = self.settings.get("start-repl-hint").into_iter().flat_map(names);
        let hints: Vec<&str> = hints.chain(unapproved.as_deref()).collect();
        repl.start_hint = (!hints.is_empty()).then(|| hints.join("\n"));
        Ok(repl)
    }
}

/// Gives the names in a list, or the one name that stands in place of a list.
pub fn names(list: &Edn) -> impl Iterator<Item = &str> {
    list.items().iter().chain([list]).filter_map(Edn::name)
}

pub fn named_entries(map: &Edn) -> impl Iterator<Item = (&str, &Edn)> {
    map.entries().iter().filter_map(|(name, value)| Some((name.name()?, value)))
}

/// Sets the keyword `key` in a map. Maps merge deeply, and any other value replaces.
pub fn put(map: &mut Edn, key: &str, value: &Edn) {
    put_at(map, &Edn::Keyword(key.into()), value);
}

fn put_at(map: &mut Edn, key: &Edn, value: &Edn) {
    let Edn::Map(entries) = map else { return };
    match (entries.iter_mut().find(|(known, _)| known == key), value) {
        (Some((_, old @ Edn::Map(_))), Edn::Map(new)) => new.iter().for_each(|(key, value)| put_at(old, key, value)),
        (Some((_, old)), _) => *old = value.clone(),
        (None, _) => entries.push((key.clone(), value.clone())),
    }
}
