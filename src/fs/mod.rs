//! Finds, reads, compares and watches users' files. All of it blocks.

pub mod diff;
mod document;
mod ignores;
mod kind;
mod path;
pub mod pattern;
mod walk;
mod watch;

pub use document::{Document, MAX_DOCUMENT_BYTES, ensure_text, open_regular, read_bounded, with_plain_line_ends};
pub use ignores::IGNORE_FILES;
pub use kind::{SHEBANG_BYTES, has_clojure_extension, has_extension, is_clojure, is_clojure_source, is_script};
pub use path::{AllowedPath, OutsideAllowed, shown_path};
pub use walk::{Found, Walk, thread_pool};
pub use watch::{Watch, watch_files};
