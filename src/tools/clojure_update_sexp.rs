use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_edit_replace_sexp::ReplaceSexp;
use super::{Hints, Reply, Tool};
use crate::session::Call;
use crate::syntax::edit::Operation;

/// Replace an expression at any depth of a Clojure file, or insert beside it. Whitespace is ignored in matching.
/// Returns a diff. Read the file first.
#[derive(Deserialize, JsonSchema)]
pub struct UpdateSexp {
    operation: Operation,
    #[serde(flatten)]
    edit: ReplaceSexp,
}

impl Tool for UpdateSexp {
    const NAME: &str = "clojure_update_sexp";
    const TITLE: &str = "Replace or insert an expression";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(mut self, call: &Call) -> Result<Reply> {
        self.edit.operation = self.operation;
        self.edit.run(call).await
    }
}
