use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ensure_small;
use crate::base::blocking;
use crate::project::cljfmt_config::CljfmtConfig;
use crate::session::Call;
use crate::syntax::format;
use crate::tools::{Hints, Reply, Tool};

/// Format Clojure code as cljfmt does, with the project's cljfmt config if it has one. Changes no file.
#[derive(Deserialize, JsonSchema)]
pub struct Cljfmt {
    code: String,
}

impl Tool for Cljfmt {
    const NAME: &str = "cljfmt";
    const TITLE: &str = "Format with cljfmt";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        ensure_small("code", &self.code)?;
        let as_if_in = call.root().join("input.clj");
        let formatted = blocking(move || Ok(format::format(&self.code, &CljfmtConfig::find(&as_if_in)?.options)?));
        Ok(formatted.await.context("Error formatting code")?.into())
    }
}
