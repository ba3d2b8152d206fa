use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::edit_refusals::explain;
use super::writing::{self, Access, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::fs::with_plain_line_ends;
use crate::session::Call;
use crate::syntax::edit::{Matching, Operation, edit_matching};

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
    /// Picks one of several matches.
    line: Option<usize>,
    /// This is not advertised, yet obeyed: to ignore a request to insert would overwrite the match.
    #[serde(default)]
    #[schemars(skip)]
    pub(super) operation: Operation,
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
