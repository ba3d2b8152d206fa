use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::edit_refusals::explain;
use super::writing::{self, Access, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::fs::with_plain_line_ends;
use crate::session::Call;
use crate::syntax::edit::{Named, Operation, edit_named};

/// Replace a top-level form found by name, or insert beside it. Repairs delimiters, formats the new code and
/// returns a diff. Read the file first.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureEdit {
    file_path: String,
    /// As spelt in the file: defn, defmethod, ns, s/def…
    form_type: String,
    /// Its name. For a method add the dispatch value: `area :box`.
    form_identifier: String,
    operation: Operation,
    /// Whole forms. Empty deletes. A leading comment replaces the one above.
    content: String,
    /// Picks one of several matches.
    line: Option<usize>,
    #[serde(default)]
    #[schemars(skip)]
    dry_run: DryRun,
}

impl Tool for ClojureEdit {
    const NAME: &str = "clojure_edit";
    const TITLE: &str = "Edit a form";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let written = writing::write(call, self.file_path, Access::Edit, self.dry_run, move |file| {
            let (source, mut content) = (file.clojure_text()?, Draft::new(with_plain_line_ends(&self.content)));
            content.repair("`content`")?;
            let line = self.line.filter(|line| *line > 0);
            let target = Named { form_type: &self.form_type, identifier: &self.form_identifier, line };
            let edit = edit_named(source, &target, self.operation, &content.text);
            let mut edit = edit.map_err(|error| explain(error, source, "content"))?;
            edit.notes.extend(content.notes);
            Ok(Draft::of_edit(source, edit))
        });
        Ok(written.await?.edit_reply())
    }
}
