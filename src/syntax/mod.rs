//! Handles Clojure as text, with the one reader and the pure functions built on it.
//!
//! Any input gives a tree plus errors, and the tree prints back byte for byte.
//! Nothing here does I/O or knows of REPLs, sessions or MCP.

pub mod edit;
pub mod edn;
mod error;
pub mod format;
pub mod forms;
mod lexer;
mod lines;
pub mod outline;
mod parser;
pub mod repair;
mod text_edit;
mod tree;

pub use error::{ErrorKind, SyntaxError};
pub use lexer::{Kind, Lexer, Token};
pub use lines::{LineIndex, Position};
pub use parser::{MAX_DEPTH, errors, first_error, parse, parse_whole};
pub use text_edit::{Overlap, TextEdit, TextEdits};
pub use tree::{Node, Tree};
