use std::ops::Range;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::writing::{self, Access, Current, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::fs::{self, Document, MAX_DOCUMENT_BYTES, diff};
use crate::session::Call;
use crate::syntax::parse;

/// Create a file and its folders, or overwrite one that you have read. Clojure is repaired and formatted.
#[derive(Deserialize, JsonSchema)]
pub struct FileWrite {
    file_path: String,
    content: String,
    #[serde(default)]
    #[schemars(skip)]
    dry_run: DryRun,
}

impl Tool for FileWrite {
    const NAME: &str = "file_write";
    const TITLE: &str = "Write a file";
    const HINTS: Hints = Hints::OVERWRITES;

    async fn run(self, call: &Call) -> Result<Reply> {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        ensure!(self.content.len() as u64 <= MAX_DOCUMENT_BYTES, "`content` may be at most {limit} MiB.");
        let change = move |file: &Current<'_>| draft(file, self.content);
        let written = writing::write(call, self.file_path, Access::Create, self.dry_run, change).await?;
        let kind = if written.is_clojure { "Clojure" } else { "Text" };
        let verb = if written.existed { "updated" } else { "created" };
        let changes = if written.diff.is_empty() { "" } else { "\nChanges:" };
        let heading = format!("{kind} file {verb}: {}{changes}", written.path);
        Ok(written.reply(heading))
    }
}

fn draft(file: &Current<'_>, content: String) -> Result<Draft> {
    let sent = Document::new(content.into_bytes());
    let mut draft = Draft::new(sent.text());
    // A reader is shown this for bytes that are not UTF-8, and so can only send them back as this.
    let keeps_bytes =
        sent.text().contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(file.document.bytes()).is_err();
    if !fs::is_clojure(file.path, sent.text()) {
        return Ok(Draft { style: (!keeps_bytes).then_some(sent), ..draft });
    }
    draft.repair("`content`")?;
    let whole = 0..draft.text.len();
    draft.new_code = if file.exists { changed_forms(file.document.text(), &draft.text) } else { vec![whole] };
    draft.note_syntax_error();
    // A reader is shown no line ends, so content without special ones asks for no change of them.
    let keeps_style = keeps_bytes || (file.exists && sent.bytes() == sent.text().as_bytes());
    Ok(Draft { style: (!keeps_style).then_some(sent), ..draft })
}

/// Gives the runs of top-level forms in `new` that hold a changed line.
fn changed_forms(old: &str, new: &str) -> Vec<Range<usize>> {
    let (tree, changed) = (parse(new), diff::changed_lines(old, new));
    let (mut runs, mut is_in_run): (Vec<Range<usize>>, _) = (Vec::new(), false);
    for form in tree.root().forms() {
        let next = changed.get(changed.partition_point(|lines| lines.end <= form.start()));
        let is_changed = next.is_some_and(|lines| lines.start < form.end());
        match runs.last_mut() {
            Some(run) if is_changed && is_in_run => run.end = form.end(),
            _ if is_changed => runs.push(form.range()),
            _ => {}
        }
        is_in_run = is_changed;
    }
    runs
}
