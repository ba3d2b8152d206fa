//! Says which files are Clojure.

use std::io::Read;
use std::path::Path;

/// This much of a file's start tells whether it is a Babashka script.
pub const SHEBANG_BYTES: u64 = 256;
const EXTENSIONS: [&str; 7] = ["clj", "cljs", "cljc", "cljd", "bb", "lpy", "edn"];

/// A file is Clojure by its extension, or by a first line that runs Babashka. `text` may be only the file's start.
pub fn is_clojure(path: &Path, text: &str) -> bool {
    has_clojure_extension(path) || runs_with_babashka(text)
}

pub fn has_clojure_extension(path: &Path) -> bool {
    EXTENSIONS.iter().any(|extension| has_extension(path, extension))
}

/// Source is code, as against EDN data.
pub fn is_clojure_source(path: &Path) -> bool {
    has_clojure_extension(path) && !has_extension(path, "edn")
}

/// Whether a file with no extension runs with Babashka. This reads the file's start, and so blocks.
pub fn is_script(path: &Path) -> bool {
    let mut start = Vec::new();
    path.extension().is_none()
        && super::open_regular(path).is_ok_and(|file| file.take(SHEBANG_BYTES).read_to_end(&mut start).is_ok())
        && runs_with_babashka(&String::from_utf8_lossy(&start))
}

/// The comparison ignores case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

fn runs_with_babashka(text: &str) -> bool {
    let Some(command) = text.trim_start_matches('\u{feff}').strip_prefix("#!") else { return false };
    let words = command.lines().next().unwrap_or_default().split_whitespace();
    let mut programs =
        words.filter(|word| !word.starts_with('-') && !word.contains('=')).filter_map(|word| word.rsplit('/').next());
    programs.find(|program| *program != "env") == Some("bb")
}
