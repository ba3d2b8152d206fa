use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_eval::LONGEST_TIMEOUT;
use super::{Hints, Reply, Tool};
use crate::live::Jvm;
use crate::session::Call;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Reload what changed on disk, then run clojure.test tests in the live REPL (JVM), with their fixtures.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureTest {
    /// `changed` (default: tests that depend on changes since the last run, or still fail), `failed`, `all`, or a
    /// namespace, ns/test or path. A source namespace runs the tests that depend on it.
    target: Option<String>,
    /// Default 600000.
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    /// A REPL's name. Default: this session's REPL.
    repl: Option<String>,
}

impl Tool for ClojureTest {
    const NAME: &str = "clojure_test";
    const TITLE: &str = "Run tests";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let instead = "require the test namespace with :reload, and call the runtime's own run-tests";
        let jvm = Jvm::resolve(call, self.repl, instead).await?;
        let target = self.target.as_deref().unwrap_or("changed").trim().trim_start_matches(':');
        let timeout = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT);
        let report = jvm.test(target.into(), timeout).await?;
        Ok(Reply { is_error: report.has_failed, ..report.text.into() })
    }
}
