//! The tools, and the registry that MCP, the command line and agents share.
//!
//! A tool's argument struct is its schema, and its doc comments are what the model reads.
//! Tools run on the daemon's one async thread: blocking work goes through [`crate::base::blocking`].

pub mod advice;
mod arguments;
mod bash;
mod cljs_builds;
mod cljs_report;
pub mod clojure_check;
mod clojure_edit;
pub mod clojure_eval;
mod clojure_lookup;
mod clojure_refactor;
mod clojure_reload;
mod clojure_repl;
mod clojure_test;
mod clojure_trace;
mod clojurescript_eval;
mod custom;
mod definition;
mod deps;
pub mod edit_refusals;
mod elisions;
mod file_edit;
mod file_write;
pub mod findings;
mod list_nrepl_ports;
mod lookup;
mod ls;
pub mod overview;
mod paren_repair;
pub mod prompts;
mod read_file;
mod reading;
mod repairing;
mod repl_output;
pub mod resources;
mod runtime_status;
mod schema;
mod scratch_pad;
mod search;
mod test_report;
pub mod toolbox;
mod trace_report;
pub mod transcript;
mod write_guard;
pub mod writing;

use std::sync::{Arc, LazyLock};

pub use cljs_builds::has_cljs_builds;
pub use definition::{Arguments, Definition, Hints, Reply, Tool};

use crate::config::Config;

/// These are in the order that clients list them.
pub fn built_in() -> &'static [Arc<Definition>] {
    static BUILT_IN: LazyLock<Vec<Arc<Definition>>> = LazyLock::new(|| {
        vec![
            Definition::of::<clojure_eval::ClojureEval>(),
            Definition::of::<clojure_repl::ClojureRepl>(),
            Definition::of::<repl_output::ReplOutput>(),
            Definition::of::<runtime_status::RuntimeStatus>(),
            Definition::of::<list_nrepl_ports::ListNreplPorts>(),
            Definition::of::<clojure_reload::ClojureReload>(),
            Definition::of::<clojure_test::ClojureTest>(),
            Definition::of::<clojure_trace::ClojureTrace>(),
            Definition::of::<clojure_check::ClojureCheck>(),
            Definition::of::<clojure_lookup::ClojureLookup>(),
            Definition::of::<clojurescript_eval::ClojureScriptEval>(),
            Definition::of::<read_file::ReadFile>(),
            Definition::of::<search::Grep>(),
            Definition::of::<search::GlobFiles>(),
            Definition::of::<ls::Ls>(),
            Definition::of::<clojure_edit::ClojureEdit>(),
            Definition::of::<clojure_edit::ReplaceSexp>(),
            Definition::of::<clojure_edit::UpdateSexp>(),
            Definition::of::<clojure_refactor::ClojureRefactor>(),
            Definition::of::<file_edit::FileEdit>(),
            Definition::of::<file_write::FileWrite>(),
            Definition::of::<paren_repair::ParenRepair>(),
            Definition::of::<bash::Bash>(),
            Definition::of::<overview::InspectProject>(),
            Definition::of::<deps::DepsList>(),
            Definition::of::<deps::DepsGrep>(),
            Definition::of::<deps::DepsRead>(),
            Definition::of::<scratch_pad::ScratchPad>(),
            Definition::of::<toolbox::Echo>(),
            Definition::of::<toolbox::malli::ValidateSchema>(),
            Definition::of::<toolbox::malli::GenerateSample>(),
            Definition::of::<toolbox::malli::InferSchema>(),
            Definition::of::<toolbox::code::Cljfmt>(),
            Definition::of::<toolbox::code::Zprint>(),
            Definition::of::<toolbox::code::FindMalformedDelimiters>(),
            Definition::of::<toolbox::code::CljKondo>(),
            Definition::of::<toolbox::prompt_files::SavePrompt>(),
            Definition::of::<toolbox::prompt_files::LoadPrompt>(),
        ]
    });
    &BUILT_IN
}

/// The built-in tools and the config's own, before any filter. One of the config's replaces a built-in of its name.
pub fn all(config: &Config) -> Vec<Arc<Definition>> {
    let kept = built_in().iter().filter(|tool| config.tools.iter().all(|custom| custom.name != tool.name));
    kept.cloned().chain(config.tools.iter().map(|tool| Arc::new(custom::definition(tool)))).collect()
}
