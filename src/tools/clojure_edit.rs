//! The structural editors, which find a form by its name or by its code.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::edit_refusals::explain;
use super::writing::{self, Access, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::fs::with_plain_line_ends;
use crate::session::Call;
use crate::syntax::edit::{Matching, Named, Operation, edit_matching, edit_named};
use crate::syntax::repair::ensure_nothing_lost;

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
    /// A line of the form. Picks one of several.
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
        let written = writing::write(call, self.file_path, Access::EditByName, self.dry_run, move |file| {
            let (source, sent) = (file.clojure_text()?, with_plain_line_ends(&self.content));
            let mut content = Draft::new(&*sent);
            content.take_repair("`content`", file.repair(source, &sent, None))?;
            let line = self.line.filter(|line| *line > 0);
            let target = Named { form_type: &self.form_type, identifier: &self.form_identifier, line };
            let edit = edit_named(source, &target, self.operation, &content.text);
            let mut edit = edit.map_err(|error| explain(error, source, "content"))?;
            if let Some(replaced) = edit.edits.iter().next().filter(|_| content.text != sent) {
                content.take_repair(
                    "`content`",
                    ensure_nothing_lost(&source[replaced.range.clone()], &sent).map(|()| None),
                )?;
            }
            edit.notes.extend(content.notes);
            Ok(Draft::of_edit(source, edit))
        });
        Ok(written.await?.edit_reply())
    }
}

/// Replace an expression, or consecutive ones, at any depth of a Clojure file. Whitespace is ignored in matching.
/// Returns a diff. Read the file first.
#[derive(Deserialize, JsonSchema)]
pub struct ReplaceSexp {
    file_path: String,
    /// Complete, balanced forms.
    match_form: String,
    /// Likewise. Empty deletes.
    new_form: String,
    replace_all: Option<bool>,
    /// Only matches on this line count.
    line: Option<usize>,
    /// This is not advertised, yet obeyed: to ignore a request to insert would overwrite the match.
    #[serde(default)]
    #[schemars(skip)]
    operation: Operation,
    #[serde(default)]
    #[schemars(skip)]
    dry_run: DryRun,
}

impl Tool for ReplaceSexp {
    const NAME: &str = "clojure_edit_replace_sexp";
    const TITLE: &str = "Replace an expression";
    const HINTS: Hints = Hints::OVERWRITES;

    async fn run(self, call: &Call) -> Result<Reply> {
        let written = writing::write(call, self.file_path, Access::Edit, self.dry_run, move |file| {
            let (code, content) = (with_plain_line_ends(&self.match_form), with_plain_line_ends(&self.new_form));
            let line = self.line.filter(|line| *line > 0);
            let target = Matching { code: &code, all: self.replace_all == Some(true), line };
            let source = file.clojure_text()?;
            let edit = edit_matching(source, &target, self.operation, &content);
            Ok(Draft::of_edit(source, edit.map_err(|error| explain(error, source, "new_form"))?))
        });
        Ok(written.await?.edit_reply())
    }
}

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
