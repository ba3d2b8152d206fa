//! mcp-bb-clj's tools. None is offered unless the config names it.
//!
//! Malli, zprint and clj-kondo are never imitated: `library` runs the first two in a REPL.

mod clj_kondo;
mod cljfmt;
mod echo;
mod find_malformed_delimiters;
mod generate_sample;
mod helper;
mod infer_schema;
mod library;
mod load_prompt;
mod malli;
mod save_prompt;
mod validate_schema;
mod zprint;

use super::Definition;

pub fn all() -> Vec<Definition> {
    vec![
        Definition::of::<echo::Echo>(),
        Definition::of::<validate_schema::ValidateSchema>(),
        Definition::of::<generate_sample::GenerateSample>(),
        Definition::of::<infer_schema::InferSchema>(),
        Definition::of::<cljfmt::Cljfmt>(),
        Definition::of::<zprint::Zprint>(),
        Definition::of::<find_malformed_delimiters::FindMalformedDelimiters>(),
        Definition::of::<clj_kondo::CljKondo>(),
        Definition::of::<save_prompt::SavePrompt>(),
        Definition::of::<load_prompt::LoadPrompt>(),
    ]
}

/// The most that a tool takes in one argument, since its reply may be as large.
const MAX_INPUT_BYTES: usize = 100_000;

fn ensure_small(argument: &str, text: &str) -> anyhow::Result<()> {
    anyhow::ensure!(text.len() <= MAX_INPUT_BYTES, "`{argument}` may have at most {MAX_INPUT_BYTES} bytes.");
    Ok(())
}
