//! Users' files on disk.

pub mod diff;
mod document;
mod ignores;
mod kind;
mod path;
pub mod pattern;
mod walk;
mod watch;

pub use document::{Document, MAX_DOCUMENT_BYTES, ensure_text, open_regular, read_bounded, with_plain_line_ends};
pub use kind::{has_clojure_extension, has_extension, is_clojure, is_clojure_source};
pub use path::{AllowedPath, OutsideAllowed};
pub use walk::{Found, Walk};
pub use watch::{Watch, Watches};
