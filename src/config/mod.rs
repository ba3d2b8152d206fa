//! What a session is configured to do: its options, merged with the config files.
//!
//! A [`Config`] is checked, merged and cut down to what the user trusts, so its readers need check nothing.
//! `keys` lists what may be written, `merge` gives the order, and `grants` says what needs approval.

pub mod agents;
mod entries;
mod file;
mod filter;
mod grants;
mod keys;
mod merge;
pub mod models;
mod options;
mod paths;
mod shape;
mod source;
mod trust;

use std::path::{Path, PathBuf};

pub use entries::{Argument, CustomPrompt, CustomResource, CustomTool, NamedFile, Template};
pub use filter::Filter;
pub use grants::Grant;
pub use keys::names as key_names;
pub use options::Options;
pub use source::Source;
pub use trust::Trust;

use crate::fs::AllowedPath;
use crate::syntax::edn::Edn;

/// The folder, in the user's home and in a project, that holds `config.edn`.
const FOLDER: &str = ".clojure-mcp";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WriteGuard {
    #[default]
    PartialRead,
    FullRead,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Formatting {
    /// Only the forms that a tool changed.
    #[default]
    Partial,
    WholeFile,
    Off,
}

/// A setting that only the user may choose. The error says how to approve it.
pub type Trusted<T> = std::result::Result<T, String>;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Canonical, with the project first. `None` allows every path.
    pub allowed_directories: Option<Vec<PathBuf>>,
    pub write_file_guard: WriteGuard,
    pub cljfmt: Formatting,
    pub bash_over_nrepl: bool,
    /// `:max-read-bytes`: a lower bound than ours on the replies of tools that read.
    pub max_read_bytes: Option<usize>,
    pub instructions: Option<String>,
    pub repl: ReplConfig,
    pub cljs: CljsConfig,
    pub pad: PadConfig,
    /// Each tool's `:tools-config` map, by its name with underscores.
    pub tools_config: Vec<(String, Edn)>,
    /// The entries of `:agents`.
    pub agents: Vec<Edn>,
    /// The entries of `:models`, by key without its colon.
    pub models: Vec<(String, Trusted<Edn>)>,
    pub tools: Vec<CustomTool>,
    pub prompts: Vec<CustomPrompt>,
    pub resources: Vec<CustomResource>,
    pub tool_filter: Filter,
    pub prompt_filter: Filter,
    pub resource_filter: Filter,
    /// The tools that the profile offers only as a second choice to the client's own.
    pub fallback_tools: Vec<String>,
    /// What the project's config asks for and the user has not approved.
    pub withheld: Vec<Grant>,
    /// What is wrong with a file whose last good version is in force.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ReplConfig {
    pub host: Option<String>,
    pub port: Option<u16>,
    /// `:nrepl-env-type`, without its colon.
    pub env_type: Option<String>,
    pub start_command: Option<Trusted<Vec<String>>>,
    pub start_hint: Option<String>,
    pub fallback: bool,
    pub fallback_command: Option<Vec<String>>,
    pub fallback_dir: Option<PathBuf>,
    /// `:clojure-command`: the Clojure CLI's executable.
    pub clojure_command: Option<String>,
    /// `:repl-restart :on-failure`
    pub restart_on_failure: bool,
    /// `:max-managed-repls`
    pub max_managed: Option<usize>,
}

/// Build ids come without their colon.
#[derive(Clone, Debug, Default)]
pub struct CljsConfig {
    /// `:cljs-build`
    pub build: Option<String>,
    pub shadow_build: Option<String>,
    pub shadow_port: Option<u16>,
    pub shadow_watch: bool,
    pub figwheel_build: Option<String>,
    /// `:shadow-cljs-repl-message`
    pub repl_message: bool,
    /// Whether the project's files alone can turn `clojurescript_eval` on. A profile may say no.
    pub detects: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PadConfig {
    /// `:scratch-pad-load`: whether the file is loaded and kept current.
    pub mirrored: bool,
    /// Absolute, but not yet checked against the allowed directories.
    pub file: PathBuf,
}

impl Config {
    /// Whether the filter lets a tool through. `by_default` is its answer when no list names the tool.
    pub fn offers_tool(&self, name: &str, by_default: bool) -> bool {
        self.tool_filter.offers(&tool_name(name), by_default)
    }

    pub fn tool_config(&self, name: &str) -> Option<&Edn> {
        let name = tool_name(name);
        self.tools_config.iter().find(|(tool, _)| *tool == name).map(|(_, config)| config)
    }

    /// How to get approval for a setting, if the project's config has it and awaits that.
    pub fn trust_advice(&self, key: &str) -> Option<String> {
        self.withheld.iter().find(|grant| grant.key == key).map(Grant::advice)
    }

    /// The real place of an absolute path that config or a prompt names, if it lies in the allowed directories.
    pub fn confine(&self, path: &Path) -> anyhow::Result<AllowedPath> {
        AllowedPath::resolve(path, Path::new("/"), self.allowed_directories.as_deref())
    }
}

/// The one spelling of a tool's name that config is matched by.
pub fn tool_name(written: &str) -> String {
    written.replace('-', "_")
}

fn text_of(map: &Edn, key: &str) -> Option<String> {
    map.get(key)?.name().map(String::from)
}

fn is_true(map: &Edn, key: &str) -> bool {
    map.get(key) == Some(&Edn::Bool(true))
}

fn number_of<T: TryFrom<i64>>(map: &Edn, key: &str) -> Option<T> {
    if let Edn::Int(number) = map.get(key)? { T::try_from(*number).ok() } else { None }
}

fn names(list: &Edn) -> impl Iterator<Item = &str> {
    list.items().iter().filter_map(Edn::name)
}
