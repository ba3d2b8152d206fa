//! mcp-bb-clj's tools. None is offered unless the config names it.
//!
//! Malli, zprint and clj-kondo are never imitated: `library` runs the first two in a REPL.

pub(super) mod code;
mod library;
pub mod malli;
pub(super) mod prompt_files;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::session::Call;

/// The most that a tool takes in one argument, since its reply may be as large.
const MAX_INPUT_BYTES: usize = 100_000;

/// Answer with the text that was sent, to test the connection.
#[derive(Deserialize, JsonSchema)]
pub struct Echo {
    text: String,
}

impl Tool for Echo {
    const NAME: &str = "echo";
    const TITLE: &str = "Echo";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, _: &Call) -> Result<Reply> {
        ensure_small("text", &self.text)?;
        Ok(self.text.into())
    }
}

fn ensure_small(argument: &str, text: &str) -> Result<()> {
    ensure!(text.len() <= MAX_INPUT_BYTES, "`{argument}` may have at most {MAX_INPUT_BYTES} bytes.");
    Ok(())
}
