//! Snapshots of replies about REPLs, which are full of facts that differ between runs and between machines.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use expect_test::Expect;
use regex::Regex;

use super::{Ran, assert_reply};

static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r#"(\bport |"port": ?|\[::1\]:)\d{4,5}\b"#, "$1<port>"),
        (r#"(\bpid |"(?:pid|managedPid)": ?"?)\d+"#, "$1<pid>"),
        (r"([Ee]valuation |with id |has id )\d+", "$1<id>"),
        (r#"("observedAt":)\d+"#, "$1<time>"),
        (r#"("(?:javaVersion|clojureVersion|version)": ?")[^"]+"#, "$1<version>"),
        (r"(clj-mcpd )\d+\.\d+\.\d+[^,\s]*", "$1<version>"),
        // Each release of nREPL has its own list.
        (r#"("ops":)\[[^\]]*"eval"[^\]]*\]"#, "$1[<eval and others>]"),
        (r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uuid>"),
        (r"/usr/share/\S*/clojure[^/\s]*\.jar", "<clojure.jar>"),
    ]
    .map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder))
    .into()
});

/// As [`assert_reply`], less also pids, evaluation ids, times, versions and the paths of jars.
#[track_caller]
pub fn assert_masked(text: impl AsRef<str>, expected: Expect) {
    let text = text.as_ref().to_string();
    let steady = VARYING.iter().fold(text, |text, (pattern, stand_in)| pattern.replace_all(&text, *stand_in).into());
    if !is_already_rewritten(&expected) {
        assert_reply(steady, expected);
    }
}

/// Several JVMs may share one snapshot, and `UPDATE_EXPECT` garbles a file when it rewrites the same one twice.
fn is_already_rewritten(expected: &Expect) -> bool {
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    std::env::var_os("UPDATE_EXPECT").is_some() && !SEEN.lock().unwrap().insert(format!("{expected:?}"))
}

impl Ran {
    /// The exit code and both streams, as one text to pin.
    pub fn transcript(&self) -> String {
        let stream = |name, text: &str| if text.is_empty() { String::new() } else { format!("--- {name}\n{text}") };
        format!("exit {}\n{}{}", self.code, stream("stdout", &self.out), stream("stderr", &self.err))
    }
}
