//! Says which files are Clojure.

use std::path::Path;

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
