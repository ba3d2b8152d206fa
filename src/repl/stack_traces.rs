//! Folds the JVM's stack traces in printed text to the frames that an evaluation's error would show.

use std::sync::LazyLock;

use regex::Regex;

const MAX_FRAMES: usize = 6;
/// Past these, frames of Java are those of a server or a driver, and would crowd out the program's own.
const MAX_JAVA_FRAMES: usize = 2;
const LANGUAGE: [&str; 9] = [
    "clojure.lang.",
    "clojure.core$",
    "clojure.core.protocols",
    "clojure.main",
    "java.",
    "jdk.",
    "sun.",
    "nrepl.",
    "clj_mcp.",
];
const MUNGED: [(&str, &str); 9] = [
    ("_QMARK_", "?"),
    ("_BANG_", "!"),
    ("_STAR_", "*"),
    ("_GT_", ">"),
    ("_LT_", "<"),
    ("_EQ_", "="),
    ("_PLUS_", "+"),
    ("_", "-"),
    ("$", "/"),
];

/// A line, or a whole exception with its causes. The text keeps its line ends.
pub struct Entry {
    pub text: String,
    pub is_exception: bool,
}

pub fn fold(text: &str) -> String {
    entries(text).into_iter().map(|entry| entry.text).collect()
}

pub fn entries(text: &str) -> Vec<Entry> {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\t+at (?:[^\s(]*/)?([^\s(/]+)\.([^\s(.]+)\(([^)]*)\)").expect("it is valid"));
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"__\d+|(\$eval)\d+").expect("it is valid"));
    let (mut entries, mut shown, mut last_class) = (Vec::<Entry>::new(), (0, 0), "");
    for line in text.split_inclusive('\n') {
        let Some(frame) = FRAME.captures(line) else {
            let goes_on = line.starts_with("Caused by: ") || line.starts_with("\tSuppressed: ");
            match entries.last_mut().filter(|last| last.is_exception) {
                Some(_) if line.trim_start_matches('\t').starts_with("... ") => {}
                Some(last) if goes_on => last.text += line,
                _ => entries.push(Entry { text: line.into(), is_exception: false }),
            }
            (shown, last_class) = ((0, 0), "");
            continue;
        };
        // Frames whose exception was cut off say nothing.
        let Some(last) = entries.last_mut() else { continue };
        last.is_exception = true;
        let (_, [class, method, place]) = frame.extract();
        let is_java = !place.contains(".clj") && !place.starts_with("NO_SOURCE_FILE");
        let is_repeat = std::mem::replace(&mut last_class, class) == class;
        let is_full = shown.0 + shown.1 == MAX_FRAMES || (is_java && (shown.0 == MAX_JAVA_FRAMES || shown.1 > 0));
        if is_repeat || is_full || LANGUAGE.iter().any(|prefix| class.starts_with(prefix)) {
            continue;
        }
        let name = if is_java {
            shown.0 += 1;
            format!("{class}.{method}")
        } else {
            shown.1 += 1;
            MUNGED.iter().fold(NUMBER.replace_all(class, "$1").into_owned(), |name, (from, to)| name.replace(from, to))
        };
        last.text += &format!("  at {name} ({})\n", place.replace("NO_SOURCE_FILE", "REPL"));
    }
    entries
}
