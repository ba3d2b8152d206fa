//! A session's record of its changes, from which the last can be taken back.
//!
//! A change is written down as `<number>.pending` before it begins, and is renamed `<number>.done` when it is whole.
//! An undo renames it back before it begins. So whatever is pending after a crash is to be taken back.
//! A record is one line of JSON, and then the old bytes of each file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{FileChange, Reads, lock, overlap};
use crate::base::blocking;
use crate::fs::{AllowedPath, Document};
use crate::os::{is_read_only, write_atomically};

pub const MAX_CHANGES: usize = 100;
/// The latest change is kept whatever its size.
const MAX_BYTES: u64 = 64 << 20;

/// One file of each change that this daemon has begun to recover. It is locked until that ends.
static RECOVERED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub struct Journal {
    session: i64,
    folder: PathBuf,
    /// This says in a few words what the change that is being made is.
    label: String,
    receipt: Receipt,
}

/// This is given the id of a change, once that is whole.
pub type Receipt = Arc<OnceLock<ChangeId>>;

/// This names one change in any session's journal, for any daemon.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChangeId {
    session: i64,
    /// This is text, since it has more digits than a browser's numbers hold.
    number: String,
}

impl ChangeId {
    /// Takes back this change on behalf of someone who did not make it. Its record stays, or its author's own undo
    /// would take the change before it. No read is carried over, so the author's next edit is told of the undo.
    pub fn undo(&self, all: &Path, is_dry_run: bool) -> Result<Undone> {
        let journal = Journal::of_session(all, self.session, String::new());
        let is_meant = |(file, _): &(PathBuf, u64)| file.file_stem().is_some_and(|stem| *stem == *self.number);
        let found = journal.records().into_iter().find(is_meant);
        let (file, _) = found.context("The record of that change is gone: it was undone, or is too old.")?;
        undo_record(&file, &Reads::default(), is_dry_run, |pending| std::fs::rename(pending, &file))
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    label: String,
    files: Vec<Entry>,
    /// The change made these, the innermost first.
    folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: PathBuf,
    moved_from: Option<PathBuf>,
    /// This is `None` for a file that the change created.
    old_length: Option<usize>,
    new_hash: String,
    #[serde(skip)]
    old_bytes: Option<Vec<u8>>,
}

pub struct Undone {
    pub label: String,
    pub changes: Vec<FileChange>,
    pub deleted: Vec<PathBuf>,
    pub changes_left: usize,
}

/// A change that has been written down and has not ended.
pub(super) struct Pending(PathBuf, ChangeId, Receipt);

impl Journal {
    pub fn of_session(all: &Path, session: i64, label: String) -> Self {
        Self { session, folder: all.join(session.to_string()), label, receipt: Receipt::default() }
    }

    pub fn with_receipt(self, receipt: Receipt) -> Self {
        Self { receipt, ..self }
    }

    pub fn delete(&self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }

    /// The finished records with their sizes, the oldest first.
    fn records(&self) -> Vec<(PathBuf, u64)> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let done = entries.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "done"));
        let mut records: Vec<_> =
            done.map(|entry| (entry.path(), entry.metadata().map_or(0, |file| file.len()))).collect();
        records.sort();
        records
    }

    pub(super) fn begin<'c>(&self, changes: impl Iterator<Item = &'c FileChange> + Clone) -> io::Result<Pending> {
        let entry = |change: &FileChange| Entry {
            path: change.path.to_path_buf(),
            moved_from: change.moved_from.as_ref().map(|path| path.to_path_buf()),
            old_length: change.before.as_ref().map(|before| before.bytes().len()),
            new_hash: hash(change.after.bytes()),
            old_bytes: None,
        };
        let missing =
            changes.clone().flat_map(|change| change.path.ancestors().skip(1).take_while(|folder| !folder.exists()));
        let record = Record {
            label: self.label.clone(),
            folders: missing.map(PathBuf::from).collect(),
            files: changes.clone().map(entry).collect(),
        };
        let mut bytes = crate::base::wire::line(&record)?;
        changes.filter_map(|change| change.before.as_ref()).for_each(|before| bytes.extend(before.bytes()));
        std::fs::create_dir_all(&self.folder)?;
        let records = self.records();
        let mut total = bytes.len() as u64;
        for (kept, (path, size)) in records.iter().rev().enumerate() {
            total += size;
            if kept + 1 >= MAX_CHANGES || total > MAX_BYTES {
                let _ = std::fs::remove_file(path);
            }
        }
        // The clock keeps apart two changes that begin at once, and the last number guards against its going back.
        let last = records.last().and_then(|(path, _)| path.file_stem()?.to_str()?.parse::<u128>().ok());
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let number = format!("{:020}", now.max(last.unwrap_or(0) + 1));
        let path = self.folder.join(format!("{number}.pending"));
        // One file is replaced whole or not at all, so only a change of several must outlast a power cut.
        if record.files.len() > 1 { write_atomically(&path, &bytes) } else { std::fs::write(&path, &bytes) }?;
        Ok(Pending(path, ChangeId { session: self.session, number }, self.receipt.clone()))
    }

    /// Takes back the last change, unless one of its files has changed since. With `is_dry_run`, nothing is written.
    pub fn undo(&self, reads: &Reads, is_dry_run: bool) -> Result<Undone> {
        let records = self.records();
        let (file, _) = records.last().context("This session has no change to undo.")?;
        let undone = undo_record(file, reads, is_dry_run, |pending| std::fs::remove_file(pending))?;
        Ok(Undone { changes_left: records.len() - 1, ..undone })
    }
}

/// `finish` disposes of the record, which is pending while the files are put back.
fn undo_record(
    file: &Path,
    reads: &Reads,
    is_dry_run: bool,
    finish: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<Undone> {
    let record = Record::read(file).inspect_err(|_| _ = std::fs::remove_file(file))?;
    let _locks = lock(record.paths());
    ensure!(file.exists(), "Another call has just undone that change.");
    let mut undone = Undone { label: record.label.clone(), changes: Vec::new(), deleted: Vec::new(), changes_left: 0 };
    for entry in record.files.iter().filter(|entry| !entry.is_as_before()) {
        let current = std::fs::read(&entry.path).ok().filter(|bytes| hash(bytes) == entry.new_hash);
        let (Some(current), false) = (current, entry.moved_from.as_ref().is_some_and(|from| from.exists())) else {
            let path = if entry.is_as_after() { entry.old_path() } else { &entry.path };
            bail!(
                "{} has changed since {}, so nothing was undone: that later work would be lost.",
                path.display(),
                record.label
            );
        };
        let is_rewritten = entry.old_bytes.as_ref().is_some_and(|old| *old != current);
        ensure!(
            !(is_rewritten && is_read_only(&entry.path)),
            "{} is read-only, so nothing was undone.",
            entry.path.display()
        );
        match &entry.old_bytes {
            None => undone.deleted.push(entry.path.clone()),
            Some(old) => undone.changes.push(FileChange {
                path: AllowedPath::recorded(entry.old_path()),
                moved_from: entry.moved_from.as_ref().map(|_| AllowedPath::recorded(&entry.path)),
                before: Some(Document::new(current)),
                after: Document::new(old.clone()),
            }),
        }
    }
    if !is_dry_run {
        let pending = file.with_extension("pending");
        std::fs::rename(file, &pending)?;
        if let Err(error) = record.take_back() {
            std::fs::rename(&pending, file)?;
            return Err(error.context("The undo is not whole. Call again once this is mended"));
        }
        finish(&pending)?;
        for change in &undone.changes {
            reads.carry_over(
                change.old_path(),
                change.before.as_ref().map_or(&[], Document::bytes),
                &change.path,
                change.after.bytes(),
            );
        }
    }
    Ok(undone)
}

impl Pending {
    pub fn finish(self) {
        let Self(file, id, receipt) = self;
        let _ = std::fs::rename(&file, file.with_extension("done"));
        let _ = receipt.set(id);
    }

    pub fn abandon(self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// Lists the changes that an earlier daemon left half made. Each is for [`recover`].
pub fn interrupted(all: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    inside(all)
        .flat_map(|folder| inside(&folder))
        .filter(|file| file.extension().is_some_and(|it| it == "pending"))
        .collect()
}

/// Takes back a change of several files. One of a single file was made whole or not at all, and can stand.
pub fn recover(file: &Path) -> Result<()> {
    if let Ok(record) = Record::read(file) {
        let _locks = lock(record.paths());
        RECOVERED.lock().extend(record.files.first().map(|entry| entry.path.clone()));
        match &record.files[..] {
            [only] if only.moved_from.is_none() && only.is_as_after() => {
                return Ok(std::fs::rename(file, file.with_extension("done"))?);
            }
            _ => record.take_back()?,
        }
    }
    Ok(std::fs::remove_file(file)?)
}

/// Waits until no file under this folder is being taken back, since a plan for files that are half way would be wrong.
pub async fn await_recovery(folder: &Path) -> Result<()> {
    let paths: Vec<PathBuf> = RECOVERED.lock().iter().filter(|path| path.starts_with(folder)).cloned().collect();
    if paths.is_empty() {
        return Ok(());
    }
    blocking(move || {
        drop(lock(paths.iter().map(PathBuf::as_path)));
        RECOVERED.lock().retain(|path| !paths.contains(path));
        Ok(())
    })
    .await
}

impl Record {
    fn read(file: &Path) -> Result<Self> {
        let bytes = std::fs::read(file)?;
        let damaged =
            || format!("The record of the last change is damaged, so it cannot be undone: {}", file.display());
        let (header, mut rest) = bytes.split_at(memchr::memchr(b'\n', &bytes).with_context(damaged)? + 1);
        let mut record: Self = serde_json::from_slice(header).with_context(damaged)?;
        for entry in &mut record.files {
            entry.old_bytes = entry
                .old_length
                .map(|length| rest.split_off(..length).with_context(damaged))
                .transpose()?
                .map(Vec::from);
        }
        Ok(record)
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().flat_map(|entry| [entry.path.as_path(), entry.old_path()])
    }

    /// This can be run again after any crash. A file that someone has changed meanwhile is left as it is.
    fn take_back(&self) -> Result<()> {
        let restored = overlap::each(&self.files, |entry| {
            let restore = || -> io::Result<()> {
                if let Some(from) = entry.moved_from.as_ref().filter(|from| !from.exists() && entry.path.exists()) {
                    std::fs::create_dir_all(from.parent().unwrap_or(from))?;
                    std::fs::rename(&entry.path, from)?;
                }
                let is_ours = std::fs::read(entry.old_path()).is_ok_and(|bytes| hash(&bytes) == entry.new_hash);
                match &entry.old_bytes {
                    Some(old) if is_ours => write_atomically(entry.old_path(), old),
                    None if is_ours => std::fs::remove_file(&entry.path),
                    _ => Ok(()),
                }
            };
            restore().with_context(|| format!("cannot restore {}", entry.old_path().display()))
        });
        restored.into_iter().collect::<Result<()>>()?;
        self.folders.iter().for_each(|folder| _ = std::fs::remove_dir(folder));
        Ok(())
    }
}

impl Entry {
    fn old_path(&self) -> &Path {
        self.moved_from.as_ref().unwrap_or(&self.path)
    }

    fn is_as_before(&self) -> bool {
        std::fs::read(self.old_path()).ok() == self.old_bytes && (self.moved_from.is_none() || !self.path.exists())
    }

    fn is_as_after(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|bytes| hash(&bytes) == self.new_hash)
    }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}
