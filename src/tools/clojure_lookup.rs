use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lookup::{self, Show};
use super::{Hints, Reply, Tool};
use crate::session::Call;

/// Look up a var, namespace, keyword or Java class, in the project or its libraries: doc, arglists or members, source,
/// usages, implementations of a protocol or multimethod, or search by part of a name. Needs no REPL.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureLookup {
    symbol: String,
    /// Resolve the symbol as this file would.
    file_path: Option<String>,
    /// Default doc.
    show: Option<Show>,
    /// Usages to skip.
    offset: Option<usize>,
}

impl Tool for ClojureLookup {
    const NAME: &str = "clojure_lookup";
    const TITLE: &str = "Look up a name";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let (show, offset) = (self.show.unwrap_or_default(), self.offset.unwrap_or(0));
        Ok(lookup::look_up(call, &self.symbol, self.file_path, show, offset).await?.into())
    }
}
