//! The editing tools share this way to change one file: confine, lock, guard, draft, format, commit and reply.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Reply, elisions, findings, repairing, write_guard};
use crate::base::text::{self, Rows};
use crate::config::Formatting;
use crate::edit::journal::Journal;
use crate::edit::{FileChange, Seen, Transaction, TransactionError};
use crate::fs::{self, AllowedPath, Document, MAX_DOCUMENT_BYTES, diff};
use crate::project::cljfmt_config::CljfmtConfig;
use crate::session::Call;
use crate::syntax::edit::{Edit, FEW_PLACES};
use crate::syntax::repair::{Refusal, Repaired};
use crate::syntax::{Kind, Lexer, first_error, format};

/// Each separate piece of new code costs the formatter one pass over the file. This bounds their sum.
const MAX_FORMATTING_WORK: usize = 128 << 20;
/// Of one change that is made in many places, a sample is enough.
const SAMPLE_DIFF_BYTES: usize = 500;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum DryRun {
    #[default]
    No,
    Diff,
    NewSource,
}

impl TryFrom<Value> for DryRun {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value.as_str().map_or(value.to_string(), String::from).as_str() {
            "false" => Ok(Self::No),
            "true" | "diff" => Ok(Self::Diff),
            "new-source" => Ok(Self::NewSource),
            _ => Err("`dry_run` must be \"diff\" or \"new-source\"."),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The file must exist, and have been read. The edit quotes what it replaces.
    Edit,
    /// Likewise, but the edit only names what it replaces.
    EditByName,
    /// All of it must have been shown, if it exists.
    Overwrite,
    /// It must exist.
    Repair,
}

/// This is a file as it stands under the lock. One that does not exist has an empty document.
pub struct Current<'t> {
    pub call: &'t Call,
    pub path: &'t Path,
    pub document: &'t Document,
    pub exists: bool,
}

impl Current<'_> {
    pub fn is_clojure(&self) -> bool {
        fs::is_clojure(self.path, self.document.text())
    }

    /// `code` has the names of `file`, which is this file before or after the edit.
    pub fn repair(&self, file: &str, code: &str, new_part: Option<Range<usize>>) -> Result<Option<Repaired>, Refusal> {
        repairing::for_file(self.call, self.path, file, code, new_part)
    }

    pub fn clojure_text(&self) -> Result<&str> {
        ensure!(self.is_clojure(), "This is not a Clojure file. Use file_edit.");
        Ok(self.document.text())
    }
}

/// A draft is what a tool wants the file to hold, before it is formatted.
#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// These ranges of `text` hold the new code, and are in order.
    pub new_code: Vec<Range<usize>>,
    /// These ranges of the old text are gone, if the draft is an edit. They are in order.
    pub replaced: Vec<Range<usize>>,
    pub notes: Vec<String>,
    /// This gives the line ends and the byte order mark, if the file's own are not to be kept.
    pub style: Option<Document>,
    /// The new code stands for code that was lined up by hand, so runs of spaces in it are meant.
    pub is_aligned: bool,
}

pub struct Written {
    pub path: AllowedPath,
    pub existed: bool,
    pub is_clojure: bool,
    pub is_changed: bool,
    /// The draft differed from the file even before it was formatted.
    pub was_edited: bool,
    pub was_formatted: bool,
    pub diff: String,
    draft: Draft,
    dry_run: DryRun,
}

pub async fn write(
    call: &Call,
    path: String,
    access: Access,
    dry_run: DryRun,
    make_draft: impl FnOnce(&Current<'_>) -> Result<Draft> + Send + 'static,
) -> Result<Written> {
    ensure!(!path.is_empty() && !path.ends_with('/'), "`file_path` must name a file.");
    let journal = call.journal(format!("the edit of {}", text::shorten(&path, 200))).await?;
    let writing = call.blocking(move |call| change_file(call, path, access, dry_run, journal, Box::new(make_draft)));
    let (mut written, changes) = writing.await?;
    announce(call, &changes);
    written.draft.notes.extend(findings::after_changes(call, changes).await);
    Ok(written)
}

type MakeDraft = Box<dyn FnOnce(&Current<'_>) -> Result<Draft>>;

/// This is the part of a write that holds the file's lock. It blocks.
fn change_file(
    call: &Call,
    path: String,
    access: Access,
    dry_run: DryRun,
    journal: Journal,
    make_draft: MakeDraft,
) -> Result<(Written, Vec<FileChange>)> {
    let path = if access == Access::Overwrite { call.path_as_spelt(path) } else { call.path(path) }?;
    let mut transaction = begin(call, &path, access, dry_run)?;
    transaction.record_in(journal);
    let (empty, existing) = (Document::default(), transaction.document(&path));
    let (old, existed) = (existing.unwrap_or(&empty), existing.is_some());
    let unchanged = |error: anyhow::Error| anyhow!("{error:#}\nNothing was written to {path}.");
    let mut draft = make_draft(&Current { call, path: &path, document: old, exists: existed }).map_err(unchanged)?;
    ensure!(draft.text.len() as u64 <= MAX_DOCUMENT_BYTES, TransactionError::TooLarge(path.clone()));
    let (is_clojure, was_edited) = (fs::is_clojure(&path, &draft.text), draft.text != old.text());
    write_guard::ensure_shown(call, &path, old, &draft, access)?;
    if existed {
        elisions::ensure_no_comment_stands_for_code(old.text(), &draft.text).map_err(unchanged)?;
    }
    if is_clojure {
        elisions::ensure_no_body_is_elided(old.text(), &draft.text).map_err(unchanged)?;
    }
    let was_formatted = is_clojure && draft.format(&path, call);
    let bytes = draft.style.as_ref().unwrap_or(old).encode(&draft.text).map_err(unchanged)?.into_owned();
    let is_changed = !existed || bytes != old.bytes();
    if old.bytes().contains(&b'\r') && draft.text.contains('\n') && !bytes.contains(&b'\r') {
        draft.notes.push("The file had CRLF line ends, and now has LF.".into());
    }
    // A new file is shown against what was sent, which its author knows already.
    let known = draft.style.as_ref().filter(|_| !existed && dry_run == DryRun::No).unwrap_or(old);
    if access == Access::EditByName && dry_run == DryRun::No {
        // Whatever stays of the form, its author has just written.
        for lines in write_guard::replaced_lines(old.text(), &draft) {
            call.reads.record(&path, old.bytes(), Seen::Quoted(lines));
        }
    }
    let is_repetitive = draft.replaced.len() > FEW_PLACES && dry_run == DryRun::No;
    let diff_bytes = if is_repetitive { SAMPLE_DIFF_BYTES } else { diff::MAX_DIFF_BYTES };
    let diff = diff::unified_within(known.text(), &draft.text, diff_bytes);

    transaction.write(&path, bytes)?;
    let changes = if dry_run == DryRun::No { transaction.commit(&call.job.cancel)? } else { Vec::new() };
    let written = Written { path, existed, is_clojure, is_changed, was_edited, was_formatted, diff, draft, dry_run };
    Ok((written, changes))
}

fn begin<'c>(call: &'c Call, path: &AllowedPath, access: Access, dry_run: DryRun) -> Result<Transaction<'c>> {
    let mut transaction = Transaction::begin(std::slice::from_ref(path), &call.reads)?;
    match transaction.document(path) {
        Some(document) => fs::ensure_text(document.bytes(), path)?,
        // Its folders would be made anew, and the work would lie where nobody looks for it.
        None if path.starts_with(call.root()) && !call.root().exists() => {
            bail!("The project's folder, {}, was deleted or moved, so nothing was written.", call.root().display())
        }
        None if access == Access::Overwrite => {}
        // Opening the file says best why it is not there.
        None => return Err(fs::open_regular(path).err().unwrap_or(TransactionError::Missing(path.clone()).into())),
    }
    if access != Access::Repair {
        write_guard::ensure_read(call, &mut transaction, path, access == Access::Overwrite && dry_run == DryRun::No)?;
    }
    Ok(transaction)
}

/// Every commit must be followed by this. It tells the project's REPLs, whose file events may come too late for the
/// next evaluation, and any caller that gathers changes.
pub fn announce(call: &Call, changes: &[FileChange]) {
    if changes.iter().any(|change| fs::is_clojure_source(&change.path) || fs::is_clojure_source(change.old_path())) {
        let repls = call.pool().of_project(call.root());
        repls.iter().filter_map(|repl| repl.runtime()).for_each(|runtime| runtime.expect_changes());
    }
    if let Some(gathered) = &call.changes {
        changes.iter().for_each(|change| gathered.record(change.clone()));
    }
}

impl Draft {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn of_edit(source: &str, Edit { edits, notes }: Edit) -> Self {
        let replaced: Vec<_> = edits.iter().map(|edit| edit.range.clone()).collect();
        let is_aligned = replaced.iter().flat_map(|range| source[range.clone()].lines()).any(is_lined_up);
        Self { new_code: edits.inserted(), replaced, is_aligned, notes, ..Self::new(edits.apply(source)) }
    }

    /// Takes the outcome of repairing the text, and tells of it in a note. `what` names the text there, and in the error.
    pub fn take_repair(&mut self, what: &str, outcome: Result<Option<Repaired>, Refusal>) -> Result<()> {
        match outcome {
            Ok(None) => {}
            Ok(Some(repaired)) => {
                self.notes.push(format!("Repaired the delimiters of {what}: {}.", repaired.summary()));
                self.text = repaired.text;
            }
            Err(refusal) => bail!("The delimiters of {what} cannot be repaired: {refusal}"),
        }
        Ok(())
    }

    /// Tells of an error that is not one of delimiters, and so stops no write.
    pub fn note_syntax_error(&mut self) {
        if let Some(error) = first_error(&self.text) {
            self.notes.push(format!("The file does not parse: {error}."));
            self.new_code.clear();
        }
    }

    /// Says whether formatting changed anything. A failure leaves the text as it is, with a note.
    fn format(&mut self, path: &Path, call: &Call) -> bool {
        let formatting = call.config.cljfmt;
        if formatting == Formatting::Off || (formatting == Formatting::Partial && self.new_code.is_empty()) {
            return false;
        }
        let formatted = CljfmtConfig::find(path).and_then(|config| {
            self.notes.extend(config.remark().filter(|remark| call.client.is_news(remark)));
            self.formatted(&config.options, formatting)
        });
        match formatted {
            Ok(text) => std::mem::replace(&mut self.text, text) != self.text,
            Err(error) => {
                self.notes.push(format!("Not formatted: {error:#}"));
                false
            }
        }
    }

    fn formatted(&self, options: &format::Options, formatting: Formatting) -> Result<String> {
        let keeps_spaces = self.is_aligned && formatting == Formatting::Partial;
        let options = if keeps_spaces { options.clone() } else { options.for_edits() };
        if formatting == Formatting::WholeFile || self.new_code.first() == Some(&(0..self.text.len())) {
            return Ok(format::format(&self.text, &options)?);
        }
        let (mut text, mut work, mut tidy_line) = (self.text.clone(), 0, "");
        for range in self.new_code.iter().rev() {
            let code = self.text.get(range.clone()).unwrap_or("\n");
            if code == tidy_line {
                continue;
            }
            work += text.len();
            ensure!(work <= MAX_FORMATTING_WORK, "there are too many separate changes");
            let formatted = format::format_range(&text, range.clone(), &options)?;
            // One line that is tidy in one place is tidy in all.
            tidy_line = if formatted == text && !code.contains('\n') { code } else { "" };
            text = formatted;
        }
        Ok(text)
    }
}

/// Says whether a line has a run of spaces between two forms.
pub fn is_lined_up(line: &str) -> bool {
    let mut code = Lexer::new(line.trim()).take_while(|token| token.kind != Kind::Comment).peekable();
    std::iter::from_fn(|| code.next().filter(|_| code.peek().is_some()))
        .any(|it| it.kind == Kind::Space && it.range().len() > 1)
}

impl Written {
    pub fn edit_reply(self) -> Reply {
        let heading = format!("{} {}", if self.is_changed { "Edited" } else { "No change to" }, self.path);
        self.reply(heading)
    }

    pub fn reply(self, heading: String) -> Reply {
        let heading = match self.dry_run {
            DryRun::No => heading,
            DryRun::Diff => format!("Dry run: nothing was written to {}", self.path),
            DryRun::NewSource if self.draft.text.len() <= Rows::MAX_BYTES => return self.draft.text.into(),
            DryRun::NewSource => {
                let start = text::head(&self.draft.text, Rows::MAX_BYTES);
                return format!("{start}\n... cut here. Use `dry_run: \"diff\"` to see the change.").into();
            }
        };
        let parts = [heading, self.diff].into_iter().chain(self.draft.notes).filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join("\n").into()
    }
}
