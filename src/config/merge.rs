//! Lays settings over one another, lowest first, and gives the result its types.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use super::entries::Entry;
use super::paths::Places;
use super::{
    CljsConfig, Config, Filter, Formatting, Grant, Options, PadConfig, ReplConfig, WriteGuard, is_true, names,
    number_of, text_of, tool_name,
};
use crate::base::text;
use crate::syntax::edn::{self, Edn};

const INSTRUCTIONS: &str = include_str!("../../config/instructions.md");
/// Clients cut instructions at 2,048 characters.
const ADVICE_BYTES: usize = 2000 - INSTRUCTIONS.len();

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

/// The keys that say where code is evaluated.
pub const ADDRESS_KEYS: [&str; 3] = ["host", "port", "shadow-port"];

pub fn profile(name: &str) -> Result<Vec<Edn>> {
    let Some((_, parts)) = PROFILES.iter().find(|(known, _)| *known == name.replace('_', "-")) else {
        let known: Vec<&str> = PROFILES.iter().map(|(name, _)| *name).collect();
        bail!("there is no profile :{name}. :config-profile takes :{}", known.join(", :"));
    };
    parts.iter().map(|part| edn::read(part).map_err(|cause| anyhow!(cause))).collect()
}

/// The layers so far.
pub struct Merged<'a> {
    pub places: &'a Places,
    pub settings: Edn,
    pub tool_filter: Filter,
    prompt_filter: Filter,
    resource_filter: Filter,
    tools: Vec<Entry>,
    prompts: Vec<Entry>,
    resources: Vec<Entry>,
}

impl<'a> Merged<'a> {
    pub fn new(places: &'a Places) -> Self {
        let (tool_filter, prompt_filter, resource_filter, tools, prompts, resources) = Default::default();
        let settings = Edn::Map(Vec::new());
        Self { places, settings, tool_filter, prompt_filter, resource_filter, tools, prompts, resources }
    }

    pub fn filter(&self, kind: &str) -> &Filter {
        match kind {
            "tools" => &self.tool_filter,
            "prompts" => &self.prompt_filter,
            _ => &self.resource_filter,
        }
    }

    /// `is_confined` is for a project's file, whose paths stay inside the allowed directories.
    pub fn lay(&mut self, layer: &Edn, is_confined: bool) {
        self.tool_filter.apply(layer, "tools");
        self.prompt_filter.apply(layer, "prompts");
        self.resource_filter.apply(layer, "resources");
        for (key, value) in layer.entries() {
            let entries = match key.name().unwrap_or_default() {
                "tools" => &mut self.tools,
                "prompts" => &mut self.prompts,
                "resources" => &mut self.resources,
                "tools-config" | "models" => {
                    let spell = if key.name() == Some("models") { |name: &str| name.into() } else { tool_name };
                    for (name, fields) in value.entries() {
                        let name = Edn::Keyword(spell(name.name().unwrap_or_default()));
                        put(&mut self.settings, key, &Edn::Map(vec![(name, fields.clone())]));
                    }
                    continue;
                }
                _ => {
                    put(&mut self.settings, key, value);
                    continue;
                }
            };
            // Each entry is complete in itself, so it replaces its namesake whole.
            for (name, fields) in value.entries() {
                let name = name.name().unwrap_or_default();
                entries.retain(|entry| entry.name != name);
                entries.push(Entry { name: name.into(), fields: fields.clone(), is_confined });
            }
        }
    }

    pub fn forget(&mut self, key: &str) {
        if let Edn::Map(entries) = &mut self.settings {
            entries.retain(|(name, _)| name.name() != Some(key));
        }
    }

    pub fn allowed_directories(&self) -> Option<Vec<PathBuf>> {
        let mut directories = vec![self.places.project.clone()];
        match self.settings.get("allowed-directories") {
            Some(Edn::Keyword(_)) => return None,
            list => list.into_iter().flat_map(names).map(|written| self.places.real(written)).for_each(|directory| {
                if !directories.iter().any(|allowed| directory.starts_with(allowed)) {
                    directories.push(directory);
                }
            }),
        }
        Some(directories)
    }

    pub fn finish(mut self, options: &Options, withheld: Vec<Grant>) -> Config {
        self.pass_context_to_dispatch_agent();
        let (settings, places) = (&self.settings, self.places);
        let printed = |key| settings.get(key).map(Edn::to_string);
        let by_name = |key| {
            let entries = settings.get(key).map_or(&[][..], Edn::entries).iter();
            entries.filter_map(|(name, fields)| Some((String::from(name.name()?), fields.clone())))
        };
        let mut models: Vec<_> = by_name("models").map(|(name, fields)| (name, Ok(fields))).collect();
        for grant in withheld.iter().filter(|grant| grant.key == "models") {
            let name = grant.entry.clone().unwrap_or_default();
            if !models.iter().any(|(known, _)| *known == name) {
                models.push((name, Err(grant.advice())));
            }
        }
        let pad_file = text_of(settings, "scratch-pad-file").unwrap_or("scratch_pad.edn".into());
        Config {
            allowed_directories: self.allowed_directories(),
            write_file_guard: match printed("write-file-guard").as_deref() {
                Some(":full-read") => WriteGuard::FullRead,
                Some("false") => WriteGuard::Off,
                _ => WriteGuard::PartialRead,
            },
            cljfmt: match printed("cljfmt").as_deref() {
                Some("true") => Formatting::WholeFile,
                Some("false") => Formatting::Off,
                _ => Formatting::Partial,
            },
            bash_over_nrepl: is_true(settings, "bash-over-nrepl"),
            max_read_bytes: number_of(settings, "max-read-bytes"),
            instructions: match (settings.get("mcp-instructions"), withheld.first()) {
                (Some(instructions), _) => instructions.name().map(String::from),
                (None, Some(grant)) => Some(format!("{INSTRUCTIONS}{}", text::shorten(&grant.advice(), ADVICE_BYTES))),
                (None, None) => Some(INSTRUCTIONS.trim_end().into()),
            },
            repl: self.repl(options, &withheld),
            cljs: self.cljs(),
            pad: PadConfig { mirrored: is_true(settings, "scratch-pad-load"), file: places.pad_file(&pad_file) },
            tools_config: by_name("tools-config").collect(),
            agents: settings.get("agents").map_or(Vec::new(), |agents| agents.items().to_vec()),
            models,
            tools: self.tools.iter().map(Entry::tool).collect(),
            prompts: self.prompts.iter().map(|entry| entry.prompt(places)).collect(),
            resources: self.resources.iter().map(|entry| entry.resource(places)).collect(),
            fallback_tools: settings.get("fallback-tools").into_iter().flat_map(names).map(tool_name).collect(),
            tool_filter: self.tool_filter,
            prompt_filter: self.prompt_filter,
            resource_filter: self.resource_filter,
            withheld,
            problem: None,
        }
    }

    /// `:dispatch-agent-context` is short for that agent's `:context`, which wins if it is given too.
    fn pass_context_to_dispatch_agent(&mut self) {
        let keyword = |name: &str| Edn::Keyword(name.into());
        let given = self.settings.get("tools-config").and_then(|tools| tools.get("dispatch_agent")?.get("context"));
        if let (None, Some(context)) = (given, self.settings.get("dispatch-agent-context")) {
            let fields = Edn::Map(vec![(keyword("context"), context.clone())]);
            put(&mut self.settings, &keyword("tools-config"), &Edn::Map(vec![(keyword("dispatch_agent"), fields)]));
        }
    }

    fn repl(&self, options: &Options, withheld: &[Grant]) -> ReplConfig {
        let settings = &self.settings;
        let words = |key| Some(names(settings.get(key)?).map(String::from).collect::<Vec<_>>());
        let advice = |keys: &[&str]| withheld.iter().find(|grant| keys.contains(&&*grant.key)).map(Grant::advice);
        let fallback = is_true(settings, "fallback-nrepl");
        let start_command = match options.get("start-nrepl-cmd") {
            Some(_) if fallback => None,
            // A port on the command line names a REPL that the user runs.
            None if options.get("port").is_some() => None,
            _ => words("start-nrepl-cmd").map(Ok).or_else(|| advice(&["start-nrepl-cmd"]).map(Err)),
        };
        let hint = text_of(settings, "start-repl-hint").or_else(|| Some(words("start-repl-hint")?.join("\n")));
        let unapproved = advice(&ADDRESS_KEYS).or_else(|| advice(&["fallback-nrepl", "clojure-command"]));
        let hints: Vec<String> = hint.into_iter().chain(unapproved).filter(|hint| !hint.is_empty()).collect();
        ReplConfig {
            host: text_of(settings, "host"),
            port: number_of(settings, "port"),
            env_type: text_of(settings, "nrepl-env-type"),
            start_command,
            start_hint: (!hints.is_empty()).then(|| hints.join("\n")),
            fallback,
            fallback_command: words("fallback-nrepl-cmd"),
            fallback_dir: text_of(settings, "fallback-nrepl-dir").map(|written| self.places.real(&written)),
            clojure_command: text_of(settings, "clojure-command"),
            restart_on_failure: text_of(settings, "repl-restart").as_deref() == Some("on-failure"),
            max_managed: number_of(settings, "max-managed-repls"),
        }
    }

    fn cljs(&self) -> CljsConfig {
        let build = |key| Some(String::from(self.settings.get(key)?.name()?.trim_start_matches(':')));
        CljsConfig {
            build: build("cljs-build"),
            shadow_build: build("shadow-build"),
            shadow_port: number_of(&self.settings, "shadow-port"),
            shadow_watch: is_true(&self.settings, "shadow-watch"),
            figwheel_build: build("figwheel-build"),
            detects: self.settings.get("detect-cljs") != Some(&Edn::Bool(false)),
            repl_message: self.settings.get("shadow-cljs-repl-message") != Some(&Edn::Bool(false)),
        }
    }
}

/// Maps merge deeply; any other value replaces.
fn put(map: &mut Edn, key: &Edn, value: &Edn) {
    let Edn::Map(entries) = map else { return };
    match (entries.iter_mut().find(|(known, _)| known == key), value) {
        (Some((_, old @ Edn::Map(_))), Edn::Map(new)) => new.iter().for_each(|(key, value)| put(old, key, value)),
        (Some((_, old)), _) => *old = value.clone(),
        (None, _) => entries.push((key.clone(), value.clone())),
    }
}
