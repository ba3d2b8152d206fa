use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lookup::{self, Show};
use super::{Hints, Reply, Tool};
use crate::session::Call;

/// Look up a var or namespace of the project or its libraries: doc and arglists, source, usages (through aliases and
/// refers), or search by part of a name. Asks the live REPL if there is one, and needs none.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureLookup {
    symbol: String,
    /// Resolve the symbol as this file would.
    file_path: Option<String>,
    /// Default doc.
    show: Option<Show>,
}

impl Tool for ClojureLookup {
    const NAME: &str = "clojure_lookup";
    const TITLE: &str = "Look up a name";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(lookup::look_up(call, &self.symbol, self.file_path, self.show.unwrap_or_default()).await?.into())
    }
}
