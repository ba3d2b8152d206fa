use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::base::blocking;
use crate::base::text::Rows;
use crate::fs::pattern;
use crate::project::classpath::Classpath;
use crate::session::Call;

/// List the libraries on the classpath, with their versions.
#[derive(Deserialize, JsonSchema)]
pub struct DepsList {
    /// Regex on `group/artifact`.
    pattern: Option<String>,
}

impl Tool for DepsList {
    const NAME: &str = "deps_list";
    const TITLE: &str = "List dependencies";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let pattern = blocking(move || pattern::regex(self.pattern.as_deref().unwrap_or_default(), true)).await?;
        let classpath = call.classpath().await?;
        Ok(blocking(move || list(&classpath, &pattern)).await?.into())
    }
}

fn list(classpath: &Classpath, pattern: &fancy_regex::Regex) -> Result<String> {
    let mut libraries = BTreeSet::new();
    for (library, _) in classpath.libraries() {
        let whole = format!("{}/{}", library.group, library.artifact);
        if pattern.is_match(&library.group)? || pattern.is_match(&library.artifact)? || pattern.is_match(&whole)? {
            libraries.insert(library);
        }
    }
    let mut rows = Rows::default();
    match libraries.len() {
        0 => rows.note("No dependencies found."),
        1 => rows.note("1 dependency found:"),
        count => rows.note(format_args!("{count} dependencies found:")),
    }
    if !libraries.iter().all(|library| rows.add(library)) {
        rows.note("(Cut here. Give a `pattern`.)");
    }
    classpath.notes.iter().for_each(|note| rows.note(note));
    Ok(rows.into())
}
