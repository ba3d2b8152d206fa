use std::ops::Range;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::writing::{self, Access, Current, Draft, DryRun};
use super::{Hints, Reply, Tool};
use crate::fs::{self, Document, MAX_DOCUMENT_BYTES, diff};
use crate::session::Call;
use crate::syntax::forms::top_level;
use crate::syntax::parse;
use crate::syntax::repair::ensure_nothing_lost;

/// Create a file and its folders, or overwrite one that you have read whole. Clojure is repaired and formatted.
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
        let given = self.file_path.clone();
        let change = move |file: &Current<'_>| {
            let mut draft = draft(file, self.content)?;
            draft.notes.extend(namesake_note(file, &given, &draft.text)?);
            Ok(draft)
        };
        let written = writing::write(call, self.file_path, Access::Overwrite, self.dry_run, change).await?;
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
    let is_whole = ensure_nothing_lost(file.document.text(), sent.text());
    draft.take_repair("`content`", is_whole.and_then(|()| file.repair(sent.text(), sent.text(), None)))?;
    let whole = 0..draft.text.len();
    draft.new_code = if file.exists { changed_forms(file.document.text(), &draft.text) } else { vec![whole] };
    let lined_up: FxHashSet<&str> =
        file.document.text().lines().map(str::trim).filter(|line| line.contains("  ")).collect();
    let mut new_lines = draft.new_code.iter().flat_map(|range| draft.text[range.clone()].lines());
    draft.is_aligned = new_lines.any(|line| lined_up.contains(line.trim()) && writing::is_lined_up(line));
    draft.note_syntax_error();
    // A reader is shown no line ends, so content without special ones asks for no change of them.
    let keeps_style = keeps_bytes || (file.exists && sent.bytes() == sent.text().as_bytes());
    Ok(Draft { style: (!keeps_style).then_some(sent), ..draft })
}

/// Other tools take a missing `a-b.clj` for `a_b.clj`. A second file for that one's namespace is surely a slip.
fn namesake_note(file: &Current<'_>, given: &str, content: &str) -> Result<Option<String>> {
    let Some(namesake) = file.call.path(given).ok().filter(|other| **other != *file.path) else { return Ok(None) };
    let declared = namespace(content)
        .filter(|name| Document::read(&namesake).is_ok_and(|other| namespace(other.text()).as_ref() == Some(name)));
    if let Some(name) = declared {
        bail!("The namespace {name} is in {namesake}. To overwrite that file, name it as it is spelt.");
    }
    Ok(Some(format!("{namesake} is another file, and was not changed.")))
}

fn namespace(text: &str) -> Option<String> {
    top_level(&parse(text)).into_iter().find(|form| form.head() == Some("ns"))?.identifier()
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
