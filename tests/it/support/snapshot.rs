//! Whole replies, pinned as text. `UPDATE_EXPECT=1 cargo test` rewrites them for review.

use std::sync::LazyLock;

use expect_test::Expect;
use regex::Regex;

/// What differs from one run to the next in any reply, and what stands in its place.
static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [(r"/tmp/cm[A-Za-z0-9]{6}", "<root>"), (r"(localhost|127\.0\.0\.1):\d{4,5}\b", "$1:<port>")]
        .map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder))
        .into()
});

/// Compares the whole text, less the test's own folder and its ports.
#[track_caller]
pub fn assert_reply(text: impl AsRef<str>, expected: Expect) {
    let text = text.as_ref().to_string();
    let steady = VARYING.iter().fold(text, |text, (pattern, stand_in)| pattern.replace_all(&text, *stand_in).into());
    expected.assert_eq(&steady);
}

/// Replaces a part that varies in one test alone, such as a process id or a duration.
#[track_caller]
pub fn mask(text: impl AsRef<str>, pattern: &str, placeholder: &str) -> String {
    Regex::new(pattern).unwrap().replace_all(text.as_ref(), placeholder).into()
}
