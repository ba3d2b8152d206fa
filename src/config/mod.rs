//! What a client is configured to do: its options, merged with the config files.
//!
//! A [`Config`] is checked, merged and cut down to what the user trusts, so its readers need check nothing.
//! `settings` lists what may be written, `source` gives the order of the layers, and `grants` asks for approval.

pub mod agents;
mod effects;
mod entries;
mod file;
mod filter;
mod grants;
mod layers;
pub mod models;
mod options;
mod paths;
mod settings;
mod shape;
mod source;
mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use entries::{Argument, CustomPrompt, CustomResource, CustomTool, NamedFile, ToolConfig};
pub use filter::{Kind, is_opt_in};
pub use grants::Grant;
pub use options::Options;
use serde::{Deserialize, Deserializer};
pub use settings::names as key_names;
pub use source::Source;
pub use trust::Trust;

use crate::fs::AllowedPath;

/// The folder, in the user's home and in a project, that holds `config.edn`.
pub const FOLDER: &str = ".clojure-mcp";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteGuard {
    #[default]
    PartialRead,
    FullRead,
    #[serde(rename = "false")]
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Formatting {
    /// Only the forms that a tool changed are formatted.
    #[default]
    Partial,
    #[serde(rename = "true")]
    WholeFile,
    #[serde(rename = "false")]
    Off,
}

/// A setting that only the user may choose. The error says how to approve it.
pub type Trusted<T> = std::result::Result<T, String>;

/// Each field is the setting of its name, but for the skipped ones, which `Layers::finish` works out.
/// There is no `Debug`, since a model may hold a key.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Config {
    pub write_file_guard: WriteGuard,
    pub cljfmt: Formatting,
    pub bash_over_nrepl: bool,
    /// This lowers our own bound on the replies of tools that read.
    pub max_read_bytes: Option<usize>,
    tools_config: BTreeMap<String, ToolConfig>,
    pub tools: Vec<CustomTool>,
    pub prompts: Vec<CustomPrompt>,
    pub resources: Vec<CustomResource>,
    /// The profile offers these tools only as a second choice to the client's own.
    pub fallback_tools: Vec<String>,
    /// The paths are canonical, with the project first. `None` allows every path.
    #[serde(skip)]
    pub allowed_directories: Option<Vec<PathBuf>>,
    #[serde(skip)]
    pub instructions: Instructions,
    #[serde(skip)]
    pub repl: ReplConfig,
    #[serde(skip)]
    pub testing: TestConfig,
    pub reload_stop_fn: Option<String>,
    pub reload_start_fn: Option<String>,
    #[serde(skip)]
    pub cljs: CljsConfig,
    #[serde(skip)]
    pub pad: PadConfig,
    #[serde(skip)]
    pub agents: Vec<agents::Agent>,
    /// Each entry of `:models` comes with its key, which has no colon.
    #[serde(skip)]
    pub models: Vec<(String, Trusted<models::Model>)>,
    #[serde(skip)]
    pub filters: filter::Filters,
    /// The config files disable these tools, whatever the profile and the options do.
    #[serde(skip)]
    pub turned_off: BTreeSet<String>,
    /// The project's config asks for these, and the user has not approved them.
    #[serde(skip)]
    pub withheld: Vec<Grant>,
    /// This says what is wrong with a file whose last good version is in force.
    #[serde(skip)]
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub enum Instructions {
    /// They follow from the tools that the client is offered.
    #[default]
    Derived,
    /// The config gives a text, or asks for none.
    Given(Option<String>),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ReplConfig {
    pub host: Option<String>,
    pub port: Option<u16>,
    #[serde(rename = "nrepl-env-type")]
    pub env_type: Option<String>,
    #[serde(skip)]
    pub start_command: Option<Trusted<Vec<String>>>,
    #[serde(skip)]
    pub start_hint: Option<String>,
    #[serde(rename = "fallback-nrepl")]
    pub fallback: bool,
    #[serde(rename = "fallback-nrepl-cmd")]
    pub fallback_command: Option<Vec<String>>,
    #[serde(rename = "fallback-nrepl-dir")]
    pub fallback_dir: Option<PathBuf>,
    pub clojure_command: Option<String>,
    #[serde(rename = "repl-restart", deserialize_with = "is_on_failure")]
    pub restart_on_failure: bool,
    #[serde(rename = "max-managed-repls")]
    pub max_managed: Option<usize>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct CljsConfig {
    #[serde(rename = "cljs-build", deserialize_with = "build_id")]
    pub build: Option<String>,
    #[serde(deserialize_with = "build_id")]
    pub shadow_build: Option<String>,
    pub shadow_port: Option<u16>,
    pub shadow_watch: bool,
    #[serde(deserialize_with = "build_id")]
    pub figwheel_build: Option<String>,
    #[serde(rename = "shadow-cljs-repl-message")]
    pub repl_message: bool,
    #[serde(rename = "cljs-wait-ms")]
    pub wait_ms: Option<u64>,
    /// Unless a profile turns this off, the project's files alone can turn the ClojureScript tool on.
    #[serde(rename = "detect-cljs")]
    pub detects: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TestConfig {
    #[serde(rename = "test-aliases")]
    pub aliases: Option<Vec<String>>,
    #[serde(rename = "test-command")]
    pub command: Option<Vec<String>>,
    #[serde(rename = "test-repl")]
    pub repl: Option<String>,
    #[serde(rename = "test-spare")]
    pub spare: Option<bool>,
    #[serde(rename = "test-idle-ms")]
    pub idle_ms: Option<u64>,
    #[serde(rename = "test-wait-ms")]
    pub wait_ms: Option<u64>,
    #[serde(rename = "test-trace-ms")]
    pub trace_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct PadConfig {
    /// The file is loaded and kept current only when this is set.
    #[serde(rename = "scratch-pad-load", default)]
    pub mirrored: bool,
    /// The path is absolute, but is not yet checked against the allowed directories.
    #[serde(rename = "scratch-pad-file")]
    pub file: PathBuf,
}

impl Config {
    /// Says whether the filter lets a tool through. `by_default` is the tool's own answer when no list names it.
    pub fn offers_tool(&self, name: &str, by_default: bool) -> bool {
        self.filters.of(Kind::Tools).offers(&tool_name(name), by_default && !is_opt_in(name))
    }

    /// Says whether a tool comes along with another that `:add-tools` names.
    pub fn offers_tool_with(&self, name: &str, leader: &str) -> bool {
        self.filters.of(Kind::Tools).offers_with(name, leader)
    }

    pub fn tool_config(&self, name: &str) -> ToolConfig {
        self.tools_config.get(&tool_name(name)).cloned().unwrap_or_default()
    }

    /// Says how to get approval for a setting, if the project's config has it and awaits that.
    pub fn trust_advice(&self, key: &str) -> Option<String> {
        self.withheld.iter().find(|grant| grant.key == key).map(Grant::advice)
    }

    /// Finds the real place of an absolute path, if it lies in the allowed directories. This blocks.
    pub fn confine(&self, path: &Path) -> anyhow::Result<AllowedPath> {
        AllowedPath::resolve(path, Path::new("/"), self.allowed_directories.as_deref())
    }
}

/// Gives the one spelling of a tool's name that config is matched by.
pub fn tool_name(written: &str) -> String {
    written.replace('-', "_")
}

fn is_on_failure<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(String::deserialize(input)? == "on-failure")
}

/// A build's id loses its colon, even when it is written as a string.
fn build_id<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(input)?.trim_start_matches(':').into()))
}
