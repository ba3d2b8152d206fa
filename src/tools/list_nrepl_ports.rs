use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::repl::discovery;
use crate::session::Call;

/// List the nREPL servers running on this machine, with each one's port, dialect and folder.
#[derive(Deserialize, JsonSchema)]
pub struct ListNreplPorts {}

impl Tool for ListNreplPorts {
    const NAME: &str = "list_nrepl_ports";
    const TITLE: &str = "Find nREPL servers";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(discovery::report(call.pool(), call.root()).await.into())
    }
}
