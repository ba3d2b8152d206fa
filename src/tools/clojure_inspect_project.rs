use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::session::Call;
use crate::tools::overview;

/// Summarise the project: source and test paths, dependencies, aliases, tasks and namespaces. Needs no REPL.
#[derive(Deserialize, JsonSchema)]
pub struct InspectProject {}

impl Tool for InspectProject {
    const NAME: &str = "clojure_inspect_project";
    const TITLE: &str = "Inspect project";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(overview::describe(call).await?.into())
    }
}
