//! The tools, one file each, and the registry that MCP, the command line and agents share.
//!
//! A tool's argument struct is its schema, and its doc comments are what the model reads.
//! Tools run on the daemon's one async thread: blocking work goes through [`crate::base::blocking`].

pub mod advice;
mod arguments;
mod bash;
mod clojure_edit;
mod clojure_edit_replace_sexp;
pub mod clojure_eval;
mod clojure_inspect_project;
mod clojure_lookup;
mod clojure_reload;
mod clojure_repl;
mod clojure_test;
mod clojure_update_sexp;
mod clojurescript_eval;
mod custom;
mod definition;
mod deps_grep;
mod deps_list;
mod deps_read;
pub mod edit_refusals;
mod file_edit;
mod file_write;
mod glob_files;
mod grep;
pub mod lint;
mod list_nrepl_ports;
mod lookup;
mod ls;
pub mod overview;
mod paren_repair;
pub mod prompts;
mod read_file;
mod reading;
mod registry;
mod repl_output;
pub mod resources;
mod runtime_status;
mod schema;
mod scratch_pad;
mod toolbox;
pub mod transcript;
pub mod writing;

pub use definition::{Arguments, Definition, Hints, Reply, Tool};
pub use registry::{all, built_in};
