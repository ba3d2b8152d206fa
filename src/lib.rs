//! A pool of Clojure REPLs that outlives its clients, and Clojure-aware tools, over MCP.
//!
//! `docs/architecture.md` gives the order of these layers, and a test holds the code to it.

pub mod agents;
pub mod analysis;
pub mod base;
pub mod cli;
pub mod config;
pub mod edit;
pub mod fs;
pub mod live;
pub mod nrepl;
pub mod os;
pub mod project;
pub mod repl;
pub mod server;
pub mod session;
pub mod store;
pub mod syntax;
pub mod tools;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
