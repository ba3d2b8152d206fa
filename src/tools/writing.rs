//! The one path that every write takes: confine, lock, guard, change, format, write, reply.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Reply;
use crate::base::blocking;
use crate::base::text::{self, Rows};
use crate::config::Formatting;
use crate::edit::{Change, Seen};
use crate::fs::{self, AllowedPath, Document, MAX_DOCUMENT_BYTES, diff};
use crate::project::cljfmt_config::{self, CljfmtConfig};
use crate::session::Call;
use crate::syntax::edit::Edited;
use crate::syntax::{format, parse, repair};

/// Each separate piece of new code costs the formatter one pass over the file. This bounds their sum.
const MAX_FORMATTING_WORK: usize = 128 << 20;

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
    /// The file must exist, and have been read.
    Edit,
    /// It must have been read if it exists.
    Create,
    /// It must exist.
    Repair,
}

/// A file as it stands under the lock.
pub struct Current {
    pub path: AllowedPath,
    pub document: Document,
    pub exists: bool,
}

impl Current {
    pub fn is_clojure(&self) -> bool {
        fs::is_clojure(&self.path, self.document.text())
    }

    pub fn clojure_text(&self) -> Result<&str> {
        ensure!(self.is_clojure(), "This is not a Clojure file. Use file_edit.");
        Ok(self.document.text())
    }
}

/// What a tool wants the file to hold.
pub struct Draft {
    pub edited: Edited,
    /// Gives the line ends and the byte order mark, if the file's own are not to be kept.
    pub style: Option<Document>,
    /// The new code stands for code that was lined up by hand, so runs of spaces in it are meant.
    pub is_aligned: bool,
}

impl From<Edited> for Draft {
    fn from(edited: Edited) -> Self {
        Self { edited, style: None, is_aligned: false }
    }
}

pub struct Written {
    pub path: AllowedPath,
    pub existed: bool,
    pub is_clojure: bool,
    /// The file's text now, with `\n` line ends.
    pub text: String,
    pub is_changed: bool,
    /// Before formatting.
    pub was_edited: bool,
    pub was_formatted: bool,
    pub diff: String,
    pub notes: Vec<String>,
    dry_run: DryRun,
    /// What was saved, if anything was.
    saved: Option<Change>,
}

pub async fn write(
    call: &Call,
    path: String,
    access: Access,
    dry_run: DryRun,
    change: impl FnOnce(&Current) -> Result<Draft> + Send + 'static,
) -> Result<Written> {
    let call = call.clone();
    blocking(move || {
        ensure!(!path.is_empty() && !path.ends_with('/'), "`file_path` must name a file.");
        let path = call.path(path)?;
        let _lock = crate::edit::lock(&path);
        let stamp_before = stamp(&path);
        let current = open(&call, path, access)?;
        let (path, old) = (&current.path, &current.document);
        let unchanged = |error: anyhow::Error| anyhow!("{error:#}\nNothing was written to {path}.");

        let Draft { mut edited, style, is_aligned } = change(&current).map_err(unchanged)?;
        let limit = MAX_DOCUMENT_BYTES >> 20;
        ensure!(
            edited.text.len() as u64 <= MAX_DOCUMENT_BYTES,
            "{path} would be larger than {limit} MiB, so nothing was written."
        );
        let is_clojure = fs::is_clojure(path, &edited.text);
        let was_edited = edited.text != old.text();
        let was_formatted = is_clojure && format_new_code(&mut edited, path, call.config.cljfmt, is_aligned);
        let Edited { text, mut notes, .. } = edited;
        let bytes = style.as_ref().unwrap_or(old).encode(&text).map_err(unchanged)?;
        let is_changed = !current.exists || *bytes != *old.bytes();
        if current.exists && old.bytes().contains(&b'\r') && text.contains('\n') && !bytes.contains(&b'\r') {
            notes.push("The file had CRLF line ends, and now has LF.".into());
        }
        let mut saved = None;
        if is_changed && dry_run == DryRun::No {
            ensure!(!call.job.cancel.is_cancelled(), "The call was cancelled, so nothing was written.");
            ensure!(stamp(path) == stamp_before, "File has been modified since last read: {path}\nRead it again.");
            save(&current, &bytes).context("The write failed").map_err(unchanged)?;
            match access {
                Access::Repair => call.reads.carry_over(path, old.bytes(), &bytes),
                Access::Edit | Access::Create => call.reads.record(path, &bytes, Seen::All),
            }
            let before = current.exists.then(|| old.text().into());
            let change = saved.insert(Change { path: path.to_path_buf(), before, after: text.clone() });
            if let Some(changes) = &call.changes {
                changes.record(change.clone());
            }
        }
        // A new file is shown against what was sent, which its author knows already.
        let known = style.as_ref().filter(|_| !current.exists && dry_run == DryRun::No).unwrap_or(old);
        let diff = diff::unified(known.text(), &text);
        let Current { path, exists: existed, .. } = current;
        Ok(Written {
            path,
            existed,
            is_clojure,
            text,
            is_changed,
            was_edited,
            was_formatted,
            diff,
            notes,
            dry_run,
            saved,
        })
    })
    .await
}

fn open(call: &Call, path: AllowedPath, access: Access) -> Result<Current> {
    if access == Access::Create && !path.exists() {
        return Ok(Current { path, document: Document::default(), exists: false });
    }
    let bytes = fs::read_bounded(&fs::open_regular(&path)?, &path)?;
    fs::ensure_text(&bytes, &path)?;
    if access != Access::Repair {
        call.reads.check(&path, &bytes, call.config.write_file_guard)?;
    }
    Ok(Current { path, document: Document::new(bytes), exists: true })
}

/// Differs if another program, which our lock does not hold back, wrote the file meanwhile.
fn stamp(path: &Path) -> Option<impl PartialEq + use<>> {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn save(current: &Current, bytes: &[u8]) -> std::io::Result<()> {
    if let (false, Some(folder)) = (current.exists, current.path.parent()) {
        std::fs::create_dir_all(folder)?;
    }
    crate::os::write_atomically(&current.path, bytes)
}

/// Whether that changed anything. A failure leaves the text as it is, with a note.
fn format_new_code(edited: &mut Edited, path: &Path, formatting: Formatting, is_aligned: bool) -> bool {
    if formatting == Formatting::Off || (formatting == Formatting::Partial && edited.fresh.is_empty()) {
        return false;
    }
    let options = match is_aligned && formatting == Formatting::Partial {
        true => CljfmtConfig::find(path).map(|config| config.options),
        false => cljfmt_config::options_for(path),
    };
    let formatted = options.and_then(|options| {
        if formatting == Formatting::WholeFile || edited.fresh.first() == Some(&(0..edited.text.len())) {
            return Ok(format::format(&edited.text, &options)?);
        }
        let (mut text, mut work, mut tidy_line) = (edited.text.clone(), 0, "");
        for range in edited.fresh.iter().rev() {
            let code = edited.text.get(range.clone()).unwrap_or("\n");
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
    });
    match formatted {
        Ok(text) => std::mem::replace(&mut edited.text, text) != edited.text,
        Err(error) => {
            edited.notes.push(format!("Not formatted: {error:#}"));
            false
        }
    }
}

/// Balances `code`, and says so in `notes`. `what` names it there, and in the error.
pub fn repaired(code: String, what: &str, notes: &mut Vec<String>) -> Result<String> {
    match repair::repair(&code) {
        Ok(None) => Ok(code),
        Ok(Some(repaired)) => {
            notes.push(format!("Repaired the delimiters of {what}: {}.", repaired.summary()));
            Ok(repaired.text)
        }
        Err(refusal) => bail!("The delimiters of {what} cannot be repaired: {refusal}"),
    }
}

/// Tells of an error that is not one of delimiters, and so stops no write.
pub fn note_syntax_error(edited: &mut Edited) {
    if let Some(error) = parse(&edited.text).first_error() {
        edited.notes.push(format!("The file does not parse: {error}."));
        edited.fresh.clear();
    }
}

impl Written {
    pub async fn edit_reply(self, call: &Call) -> Result<Reply> {
        let heading = format!("{} {}", if self.is_changed { "Edited" } else { "No change to" }, self.path);
        self.reply(call, heading).await
    }

    /// Every write is answered through here.
    pub async fn reply(mut self, call: &Call, heading: String) -> Result<Reply> {
        if let Some(change) = self.saved {
            self.notes.extend(crate::tools::lint::after_edit(call, change).await);
        }
        let heading = match self.dry_run {
            DryRun::No => heading,
            DryRun::Diff => format!("Dry run: nothing was written to {}", self.path),
            DryRun::NewSource if self.text.len() <= Rows::MAX_BYTES => return Ok(self.text.into()),
            DryRun::NewSource => {
                let start = text::head(&self.text, Rows::MAX_BYTES);
                return Ok(format!("{start}\n... cut here. Use `dry_run: \"diff\"` to see the change.").into());
            }
        };
        let parts = [heading, self.diff].into_iter().chain(self.notes).filter(|part| !part.is_empty());
        Ok(parts.collect::<Vec<_>>().join("\n").into())
    }
}
