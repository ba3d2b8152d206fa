//! A transaction locks some files, takes a plan for them, and then changes all of them or none.
//!
//! Nothing is written before [`Transaction::commit`], so to drop a transaction is to abandon it. A failed write rolls
//! the earlier ones back. After a crash, the next daemon does that from the [`Journal`].

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::journal::{Journal, Pending};
use super::lock::LockKey;
use super::{Locks, Reads, Seen, Unread, lock, overlap};
use crate::config::WriteGuard;
use crate::fs::{AllowedPath, Document, MAX_DOCUMENT_BYTES};
use crate::os::{Stamp, write_atomically};
use crate::syntax::TextEdits;

type Result<T> = std::result::Result<T, TransactionError>;

#[derive(Debug, thiserror::Error)]
pub enum TransactionError {
    #[error("{0} is not part of this change.")]
    NotLocked(AllowedPath),
    #[error("{0} does not exist.")]
    Missing(AllowedPath),
    #[error("{0} exists already, or would be written twice.")]
    Taken(AllowedPath),
    #[error("{0} has not been read as it is now.")]
    Unread(AllowedPath, Unread),
    #[error("File has been modified since last read: {0}\nRead it again.")]
    ChangedMeanwhile(AllowedPath),
    #[error("{0} would be larger than {limit} MiB, so nothing was written.", limit = MAX_DOCUMENT_BYTES >> 20)]
    TooLarge(AllowedPath),
    #[error("The call was cancelled, so nothing was written.")]
    Cancelled,
    #[error("The write failed: {1:#}\nNothing was written to {0}.")]
    WriteFailed(AllowedPath, anyhow::Error),
    /// The rollback failed too, and these paths are not as they were.
    #[error("{failure}\nThese could not be put back as they were: {paths:?}")]
    NotRestored { failure: Box<Self>, paths: Vec<PathBuf> },
}

/// A change holds a file's exact bytes on both sides of a commit.
#[derive(Clone)]
pub struct FileChange {
    pub path: AllowedPath,
    pub moved_from: Option<AllowedPath>,
    /// This is `None` for a new file.
    pub before: Option<Document>,
    pub after: Document,
}

pub struct Transaction<'r> {
    reads: &'r Reads,
    files: BTreeMap<AllowedPath, LockedFile>,
    journal: Option<Journal>,
    _locks: Locks,
}

struct LockedFile {
    stamp: Stamp,
    before: Option<Document>,
    is_guarded: bool,
    after: Option<Document>,
    destination: Option<AllowedPath>,
}

/// An undo takes back one step of a commit at that path, and says whether it could.
/// What someone else has put there since is left alone.
type Undo<'c> = (&'c Path, Box<dyn FnOnce() -> bool + Send + 'c>);

impl<'r> Transaction<'r> {
    /// Locks and reads every file that may be changed, created, moved or moved to. `reads` are the author's.
    pub fn begin(paths: &[AllowedPath], reads: &'r Reads) -> anyhow::Result<Self> {
        let _locks = lock(paths.iter().map(|path| &**path));
        let mut files = BTreeMap::new();
        for path in paths {
            let stamp = Stamp::of(path, SystemTime::now());
            let before = (stamp != Stamp::Missing).then(|| Document::read(path)).transpose()?;
            files.insert(path.clone(), LockedFile { stamp, before, is_guarded: false, after: None, destination: None });
        }
        Ok(Self { reads, files, journal: None, _locks })
    }

    /// Has the commit written down, so that it can be undone.
    pub fn record_in(&mut self, journal: Journal) {
        self.journal = Some(journal);
    }

    /// Gives a locked file as it is on disk, if it exists.
    pub fn document(&self, path: &AllowedPath) -> Option<&Document> {
        self.files.get(path)?.before.as_ref()
    }

    /// Refuses a file that exists and that the author has not read as it is now. What is then written counts as read.
    pub fn guard(&mut self, path: &AllowedPath, guard: WriteGuard) -> Result<()> {
        let checked = self.document(path).map_or(Ok(()), |document| self.reads.check(path, document.bytes(), guard));
        checked.map_err(|unread| TransactionError::Unread(path.clone(), unread))?;
        self.file(path)?.is_guarded = true;
        Ok(())
    }

    /// Plans to give a file these bytes, in place of any planned before. It is created, with its folders, if need be.
    pub fn write(&mut self, path: &AllowedPath, bytes: Vec<u8>) -> Result<()> {
        if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
            return Err(TransactionError::TooLarge(path.clone()));
        }
        self.file(path)?.after = Some(Document::new(bytes));
        Ok(())
    }

    /// Plans edits that were made for the text `planned_on`, which the file must still have. Its other bytes stay.
    pub fn edit(&mut self, path: &AllowedPath, planned_on: &str, edits: &TextEdits) -> Result<()> {
        let document = self.file(path)?.before.as_ref().filter(|document| document.text() == planned_on);
        let document = document.ok_or_else(|| TransactionError::ChangedMeanwhile(path.clone()))?;
        let bytes = document.encode(&edits.apply(planned_on)).map(Vec::from);
        self.write(path, bytes.map_err(|error| TransactionError::WriteFailed(path.clone(), error))?)
    }

    /// Plans to move a file to a path that is free. It takes along its mode, and what is planned for it at `from`.
    pub fn rename(&mut self, from: &AllowedPath, to: &AllowedPath) -> Result<()> {
        if self.file(to)?.before.is_some() {
            return Err(TransactionError::Taken(to.clone()));
        }
        let file = self.file(from)?;
        file.before.as_ref().ok_or_else(|| TransactionError::Missing(from.clone()))?;
        file.destination = Some(to.clone());
        Ok(())
    }

    fn file(&mut self, path: &AllowedPath) -> Result<&mut LockedFile> {
        self.files.get_mut(path).ok_or_else(|| TransactionError::NotLocked(path.clone()))
    }

    /// Carries out the plan, and gives the files that it changed, in the order of their old paths.
    pub fn commit(self, cancel: &CancellationToken) -> Result<Vec<FileChange>> {
        let (mut planned, mut targets) = (Vec::new(), BTreeSet::new());
        for (path, LockedFile { stamp, before, is_guarded, after, destination }) in self.files {
            let after = after.filter(|after| before.as_ref().is_none_or(|before| before.bytes() != after.bytes()));
            let Some(after) = after.or_else(|| destination.as_ref().and_then(|_| before.clone())) else { continue };
            let moved_from = destination.is_some().then(|| path.clone());
            let path = destination.unwrap_or(path);
            if !targets.insert(LockKey::of(&path)) {
                return Err(TransactionError::Taken(path));
            }
            planned.push((FileChange { path, moved_from, before, after }, stamp, is_guarded));
        }
        if cancel.is_cancelled() {
            return Err(TransactionError::Cancelled);
        }
        let pending = self.journal.zip(planned.first()).map(|(journal, (first, ..))| {
            let written = journal.begin(planned.iter().map(|(change, ..)| change));
            written.map_err(|error| TransactionError::WriteFailed(first.path.clone(), error.into()))
        });
        let (pending, mut undos) = (pending.transpose()?, Vec::new());
        if let Err(failure) = apply_all(planned.iter().map(|(change, stamp, _)| (change, *stamp)), &mut undos) {
            let paths: Vec<_> =
                undos.into_iter().rev().filter_map(|(path, undo)| (!undo()).then(|| path.into())).collect();
            pending.into_iter().filter(|_| paths.is_empty()).for_each(Pending::abandon);
            return Err(match paths[..] {
                [] => failure,
                _ => TransactionError::NotRestored { failure: failure.into(), paths },
            });
        }
        drop(undos);
        pending.into_iter().for_each(Pending::finish);
        // The locks are still held, so the author's next edit finds these records.
        for (change, _, is_guarded) in &planned {
            if *is_guarded {
                self.reads.record(&change.path, change.after.bytes(), Seen::Written);
            } else if let Some(before) = &change.before {
                self.reads.carry_over(change.old_path(), before.bytes(), &change.path, change.after.bytes());
            }
        }
        Ok(planned.into_iter().map(|(change, ..)| change).collect())
    }
}

/// Changes that make or move files go in turn, since they may share new folders. The others depend on nothing.
fn apply_all<'c>(changes: impl Iterator<Item = (&'c FileChange, Stamp)>, undos: &mut Vec<Undo<'c>>) -> Result<()> {
    let (rewrites, others): (Vec<_>, Vec<_>) =
        changes.partition(|(change, _)| change.before.is_some() && change.moved_from.is_none());
    others.into_iter().try_for_each(|(change, stamp)| change.apply(stamp, undos))?;
    let applied = overlap::each(&rewrites, |&(change, stamp)| {
        let mut own_undos = Vec::new();
        (change.apply(stamp, &mut own_undos), own_undos)
    });
    let (outcomes, later_undos): (Vec<_>, Vec<_>) = applied.into_iter().unzip();
    undos.extend(later_undos.into_iter().flatten());
    outcomes.into_iter().collect()
}

impl FileChange {
    pub fn old_path(&self) -> &AllowedPath {
        self.moved_from.as_ref().unwrap_or(&self.path)
    }

    fn apply<'c>(&'c self, stamp: Stamp, undos: &mut Vec<Undo<'c>>) -> Result<()> {
        let Self { path, moved_from, before, after } = self;
        let failed = |error: io::Error| TransactionError::WriteFailed(path.clone(), error.into());
        // Our locks do not hold back other programs. A stamp that is too fresh to tell leaves it to the bytes.
        let old_path = self.old_path();
        if !stamp.holds(old_path, SystemTime::now()) && !before.as_ref().is_some_and(|before| before.is_at(old_path)) {
            return Err(TransactionError::ChangedMeanwhile(old_path.clone()));
        }
        let missing: Vec<&Path> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            // Another transaction may make the same folder at the same time, which `create_dir` would refuse.
            std::fs::create_dir_all(folder).map_err(failed)?;
            undos.push((folder, Box::new(move || std::fs::remove_dir(folder).is_ok() || folder.is_dir())));
        }
        if let Some(from) = moved_from {
            if path.exists() {
                return Err(TransactionError::Taken(path.clone()));
            }
            std::fs::rename(from, path).map_err(failed)?;
            undos.push((from, Box::new(move || !from.exists() && std::fs::rename(path, from).is_ok())));
        }
        if before.as_ref().is_none_or(|before| before.bytes() != after.bytes()) {
            write_atomically(path, after.bytes()).map_err(failed)?;
            let restore = move || match before {
                Some(before) => write_atomically(path, before.bytes()),
                None => std::fs::remove_file(path),
            };
            undos.push((path, Box::new(move || after.is_at(path) && restore().is_ok())));
        }
        Ok(())
    }
}

/// This gathers the changes of many commits, with one entry for each file, in the order of their first writes.
#[derive(Default)]
pub struct Changes(Mutex<Vec<FileChange>>);

impl Changes {
    pub fn record(&self, change: FileChange) {
        let mut changes = self.0.lock();
        match changes.iter_mut().find(|earlier| earlier.path == change.path) {
            Some(earlier) => earlier.after = change.after,
            None => changes.push(change),
        }
    }

    pub fn take(&self) -> Vec<FileChange> {
        std::mem::take(&mut self.0.lock())
    }
}
