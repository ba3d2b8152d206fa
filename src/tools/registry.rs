//! Which tools there are.

use std::sync::{Arc, LazyLock};

use super::Definition;
use crate::config::Config;

/// In the order that clients list them.
static BUILT_IN: LazyLock<Vec<Arc<Definition>>> = LazyLock::new(|| {
    let groups: [Vec<Definition>; _] = [
        // REPLs
        vec![
            Definition::of::<super::clojure_eval::ClojureEval>(),
            Definition::of::<super::clojure_repl::ClojureRepl>(),
            Definition::of::<super::repl_output::ReplOutput>(),
            Definition::of::<super::runtime_status::RuntimeStatus>(),
            Definition::of::<super::list_nrepl_ports::ListNreplPorts>(),
        ],
        // Reload, test and look-up
        vec![
            Definition::of::<super::clojure_reload::ClojureReload>(),
            Definition::of::<super::clojure_test::ClojureTest>(),
            Definition::of::<super::clojure_lookup::ClojureLookup>(),
            Definition::of::<super::clojurescript_eval::ClojureScriptEval>(),
        ],
        // Files, projects and dependencies
        vec![
            Definition::of::<super::read_file::ReadFile>(),
            Definition::of::<super::grep::Grep>(),
            Definition::of::<super::glob_files::GlobFiles>(),
            Definition::of::<super::ls::Ls>(),
            Definition::of::<super::clojure_edit::ClojureEdit>(),
            Definition::of::<super::clojure_edit_replace_sexp::ReplaceSexp>(),
            Definition::of::<super::clojure_update_sexp::UpdateSexp>(),
            Definition::of::<super::file_edit::FileEdit>(),
            Definition::of::<super::file_write::FileWrite>(),
            Definition::of::<super::paren_repair::ParenRepair>(),
            Definition::of::<super::bash::Bash>(),
            Definition::of::<super::clojure_inspect_project::InspectProject>(),
            Definition::of::<super::deps_list::DepsList>(),
            Definition::of::<super::deps_grep::DepsGrep>(),
            Definition::of::<super::deps_read::DepsRead>(),
        ],
        // The scratch pad
        vec![Definition::of::<super::scratch_pad::ScratchPad>()],
        // The toolbox
        super::toolbox::all(),
    ];
    groups.into_iter().flatten().map(Arc::new).collect()
});

pub fn built_in() -> &'static [Arc<Definition>] {
    &BUILT_IN
}

/// The built-in tools and the config's own, before any filter. One of the config's replaces a built-in of its name.
pub fn all(config: &Config) -> Vec<Arc<Definition>> {
    let kept = built_in().iter().filter(|tool| config.tools.iter().all(|custom| custom.name != tool.name));
    kept.cloned().chain(config.tools.iter().map(|tool| Arc::new(super::custom::definition(tool)))).collect()
}
