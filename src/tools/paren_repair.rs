use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::writing::{self, Access, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::session::Call;
use crate::syntax::repair::ensure_nothing_lost;

/// Fix unbalanced delimiters in a Clojure file, and say what changed. Balanced forms are left alone.
#[derive(Deserialize, JsonSchema)]
pub struct ParenRepair {
    file_path: String,
    #[serde(default)]
    #[schemars(skip)]
    dry_run: DryRun,
}

impl Tool for ParenRepair {
    const NAME: &str = "paren_repair";
    const TITLE: &str = "Repair delimiters";
    const HINTS: Hints = Hints::OVERWRITES;

    async fn run(self, call: &Call) -> Result<Reply> {
        let written = writing::write(call, self.file_path, Access::Repair, self.dry_run, |file| {
            let mut draft = Draft::new(file.clojure_text()?);
            // The file as it was last read shows whether code has gone missing since.
            let before = file.call.reads.last_text(file.path).unwrap_or_default();
            let outcome =
                ensure_nothing_lost(&before, &draft.text).and_then(|()| file.repair(&draft.text, &draft.text, None));
            draft.take_repair("the file", outcome)?;
            draft.note_syntax_error();
            Ok(draft)
        })
        .await?;
        let status = match (written.was_edited, written.was_formatted) {
            (true, true) => "Fixed [delimiter-fixed, formatted]\n",
            (true, false) => "Fixed [delimiter-fixed]\n",
            (false, true) => "Fixed [formatted]\n",
            (false, false) => "No changes needed",
        };
        let heading = format!("File: {}\nStatus: {status}", written.path);
        Ok(written.reply(heading))
    }
}
