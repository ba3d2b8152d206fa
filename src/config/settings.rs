//! The one table of settings: each key, the shape of its value, and what a project's file may do with it.
//!
//! To add a setting, add a row here and a field of the same name to [`super::Config`] or to one of its parts.

use self::TrustClass::{Address, Approval, ByEntry, ByValue, Harmless, Narrowed, OptionOnly, ProfileOnly, UserOnly};
use super::filter::Kind::{self, Prompts, Resources, Tools};
use super::filter::Verb::{self, Add, Disable, Enable, Remove};
use super::grants::Review;
use super::layers::Layers;
use super::shape::Shape::{self, Any, Bool, Either, Integer, List, Name, OneOf, Text, Words};
use super::{agents, effects, entries, models, tool_name};
use crate::syntax::edn::Edn;

pub struct Setting {
    pub key: &'static str,
    pub shape: Shape,
    pub trust: TrustClass,
    pub merge: Merge,
}

/// What a project's file, which may have come with a clone, can do with a setting.
///
/// An effect is the phrase that the user approves. It is hashed into stored approvals, so new wording revokes them.
pub enum TrustClass {
    /// Any value applies at once. No value may loosen a guard or hold words that a model reads.
    Harmless,
    /// Every value needs approval, and has this effect.
    Approval(&'static str),
    /// The value is part of the address that code is sent to. It needs approval, and so does the host beside it.
    Address,
    /// A value needs approval when this function finds that it has an effect on the layers below.
    ByValue(fn(&Layers<'_>, &Edn) -> Option<String>),
    /// Each entry of the map is judged alone, by its name and its value.
    ByEntry(fn(&Layers<'_>, &str, &Edn) -> Option<String>),
    /// This function asks for approvals itself, and returns the part of the value that may apply.
    Narrowed(fn(&mut Review<'_>, &Edn) -> Option<Edn>),
    /// The setting concerns every project, so it is an error in one project's file.
    UserOnly,
    /// The setting decides which files are read, or who is asking, so it is an error in any file.
    OptionOnly,
    /// Only the built-in profiles have the setting.
    ProfileOnly,
}

/// How a value combines with that of the layers below.
pub enum Merge {
    /// Maps merge deeply, and any other value replaces.
    Deep,
    /// Entries merge deeply with their namesakes, whose names are compared as this function spells them.
    ByName(fn(&str) -> String),
    /// Each entry replaces its namesake whole.
    WholeEntries,
    /// The list changes a filter. One layer's lists apply in the order of the table.
    Filter(Verb, Kind),
}

const fn setting(key: &'static str, shape: Shape, trust: TrustClass) -> Setting {
    Setting { key, shape, trust, merge: Merge::Deep }
}

const fn list(key: &'static str, verb: Verb, kind: Kind, trust: TrustClass) -> Setting {
    let shape = if matches!(kind, Tools) { TOOL_NAMES } else { TITLES };
    setting(key, shape, trust).merged(Merge::Filter(verb, kind))
}

impl Setting {
    const fn merged(self, merge: Merge) -> Self {
        Self { merge, ..self }
    }
}

const PORT: Shape = Integer(1, 65535);
const NIL: Shape = OneOf(&["nil"]);
const TOOL_NAMES: Shape = Either(&[List(&Name), NIL]);
const TITLES: Shape = Either(&[List(&entries::TITLE), NIL]);
const RUNS_COMMAND: TrustClass = Approval("runs this command");

pub static SETTINGS: &[Setting] = &[
    setting("allowed-directories", Either(&[List(&Text), OneOf(&[":all"])]), ByValue(effects::of_directories)),
    setting("write-file-guard", OneOf(&[":partial-read", ":full-read", "false"]), ByValue(effects::of_write_guard)),
    setting("cljfmt", OneOf(&[":partial", "true", "false"]), Harmless),
    setting("max-read-bytes", Integer(5000, 1 << 30), ByValue(effects::of_read_limit)),
    setting("bash-over-nrepl", Bool, ByValue(effects::of_bash_over_nrepl)),
    setting("host", Text, Address),
    setting("port", PORT, Address),
    setting("nrepl-env-type", OneOf(&[":clj", ":shadow", ":bb", ":basilisp", ":nbb", ":scittle"]), Harmless),
    setting("start-nrepl-cmd", Words, RUNS_COMMAND),
    setting("start-repl-hint", Either(&[Text, List(&Text)]), Approval(effects::SPEAKS)),
    setting("fallback-nrepl", Bool, ByValue(|_, on| (*on == Edn::Bool(true)).then(|| "starts a REPL".into()))),
    setting("fallback-nrepl-cmd", Words, RUNS_COMMAND),
    setting("fallback-nrepl-dir", Text, Approval("starts a REPL")),
    setting("clojure-command", Text, RUNS_COMMAND),
    setting("repl-restart", OneOf(&[":on-failure", ":never"]), ByValue(effects::of_restart)),
    setting("max-managed-repls", Integer(0, 1000), UserOnly),
    setting("test-aliases", List(&Name), Approval("starts the tests with these aliases")),
    setting("test-command", Words, RUNS_COMMAND),
    setting("test-repl", Name, Approval("runs tests in this working REPL")),
    setting("test-spare", Bool, Harmless),
    setting("test-idle-ms", Integer(0, 86_400_000), UserOnly),
    setting("test-wait-ms", Integer(1, 86_400_000), Harmless),
    setting("test-trace-ms", Integer(0, 600_000), ByValue(effects::of_test_trace)),
    setting("reload-stop-fn", Shape::Function, Approval("runs this function before each reload")),
    setting("reload-start-fn", Shape::Function, Approval("runs this function after each reload")),
    setting("cljs-build", Name, Harmless),
    setting("shadow-build", Name, Harmless),
    setting("shadow-port", PORT, Address),
    setting("shadow-watch", Bool, Harmless),
    setting("cljs-wait-ms", Integer(1, 600_000), Harmless),
    setting("figwheel-build", Name, Harmless),
    setting("shadow-cljs-repl-message", Bool, Harmless),
    setting("detect-cljs", Bool, ProfileOnly),
    setting("scratch-pad-load", Bool, ByValue(effects::of_pad_load)),
    setting("scratch-pad-file", Text, ByValue(effects::of_pad_file)),
    setting(
        "mcp-instructions",
        Either(&[Text, OneOf(&["false", ":derived"])]),
        Approval("replaces our instructions to the model"),
    ),
    setting("mcp-client", Either(&[Text, NIL]), Harmless),
    setting("dispatch-agent-context", agents::CONTEXT, ByValue(effects::of_dispatch_context)),
    setting("fallback-tools", TOOL_NAMES, ProfileOnly),
    list("enable-tools", Enable, Tools, Narrowed(|review, list| review.enable_list(Tools, list))),
    list("disable-tools", Disable, Tools, Narrowed(|review, list| review.disable_list(Tools, list))),
    list("remove-tools", Remove, Tools, Harmless),
    list("add-tools", Add, Tools, Narrowed(|review, list| review.added_tools(list))),
    list("enable-prompts", Enable, Prompts, Narrowed(|review, list| review.enable_list(Prompts, list))),
    list("disable-prompts", Disable, Prompts, Narrowed(|review, list| review.disable_list(Prompts, list))),
    list("remove-prompts", Remove, Prompts, ProfileOnly),
    list("enable-resources", Enable, Resources, Narrowed(|review, list| review.enable_list(Resources, list))),
    list("disable-resources", Disable, Resources, Narrowed(|review, list| review.disable_list(Resources, list))),
    list("remove-resources", Remove, Resources, ProfileOnly),
    setting("tools-config", entries::TOOLS_CONFIG, ByEntry(effects::of_tool_config)).merged(Merge::ByName(tool_name)),
    setting("agents", List(&agents::AGENT), Narrowed(|review, list| review.agents(list))),
    setting("models", models::MODELS, ByEntry(effects::of_model)).merged(Merge::ByName(str::to_owned)),
    setting("tools", entries::TOOLS, Narrowed(|review, map| review.custom_tools(map))).merged(Merge::WholeEntries),
    setting("prompts", entries::PROMPTS, ByEntry(effects::of_text_entry)).merged(Merge::WholeEntries),
    setting("resources", entries::RESOURCES, ByEntry(effects::of_text_entry)).merged(Merge::WholeEntries),
    setting("project-dir", Text, OptionOnly),
    setting("not-cwd", Bool, OptionOnly),
    setting("config-file", Text, OptionOnly),
    setting("config-profile", Name, OptionOnly),
    setting("session", entries::TITLE, OptionOnly),
    // The daemon has one log and one HTTP port, so these four are accepted and have no effect.
    setting("enable-logging?", Any, OptionOnly),
    setting("log-file", Any, OptionOnly),
    setting("log-level", Any, OptionOnly),
    setting("mcp-http-port", Any, OptionOnly),
];

/// The settings that a user may write, in a file or as an option.
pub fn public() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().filter(|setting| !matches!(setting.trust, ProfileOnly))
}

pub fn find(key: &str) -> Option<&'static Setting> {
    public().find(|setting| setting.key == key)
}

/// The key of every public setting, without its colon.
pub fn names() -> impl Iterator<Item = &'static str> {
    public().map(|setting| setting.key)
}

pub fn is_address(key: &str) -> bool {
    find(key).is_some_and(|setting| matches!(setting.trust, Address))
}
