use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::base::blocking;
use crate::live::Jvm;
use crate::session::Call;

/// Reload the loaded namespaces that changed on disk, and their dependents, in order (JVM). Keeps `defonce` values,
/// removes deleted vars and tests, and stops at the first error.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureReload {
    /// Also load these, changed or not.
    namespaces: Option<Vec<String>>,
    /// A REPL's name. Default: this session's REPL.
    repl: Option<String>,
}

impl Tool for ClojureReload {
    const NAME: &str = "clojure_reload";
    const TITLE: &str = "Reload namespaces";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let jvm = Jvm::resolve(call, self.repl, "use (require 'the.namespace :reload)").await?;
        let survey = jvm.survey().await?;
        let steps = blocking(move || {
            let asked = self.namespaces.iter().flatten().map(|given| survey.namespace_meant(given));
            survey.plan(&asked.filter(|name| !name.is_empty()).collect::<Vec<_>>(), &[])
        });
        let outcome = jvm.reload(steps.await?).await?;
        Ok(Reply { is_error: outcome.error.is_some(), ..outcome.report().into() })
    }
}
