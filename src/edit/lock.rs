//! Lets one thread of the daemon at a time read or change a file. Other programs are not held back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::{Condvar, Mutex};

use crate::os::{FileId, has_hard_links};

/// Nobody touches the disk while holding this mutex, so a file on a hung mount holds up only those who want it.
static LOCKED: Mutex<BTreeSet<LockKey>> = Mutex::new(BTreeSet::new());
static RELEASED: Condvar = Condvar::new();

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LockKey {
    Path(PathBuf),
    /// A file with hard links is written in place, and its id is the one thing that all its names share.
    Linked(FileId),
}

impl LockKey {
    pub fn of(path: &Path) -> Self {
        let linked = path.metadata().ok().filter(has_hard_links);
        linked.map_or_else(|| Self::Path(path.into()), |file| Self::Linked(FileId::of(&file)))
    }
}

/// The files stay locked until this is dropped.
pub struct Locks(BTreeSet<LockKey>);

/// Locks paths that are free of symbolic links. Everyone takes them in the same order, so there is no deadlock
/// as long as a thread that holds locks asks for no more.
pub fn lock<'p>(paths: impl IntoIterator<Item = &'p Path>) -> Locks {
    let keys: BTreeSet<LockKey> = paths.into_iter().map(LockKey::of).collect();
    let mut locked = LOCKED.lock();
    for key in &keys {
        RELEASED.wait_while(&mut locked, |locked| locked.contains(key));
        locked.insert(key.clone());
    }
    Locks(keys)
}

impl Drop for Locks {
    fn drop(&mut self) {
        LOCKED.lock().retain(|key| !self.0.contains(key));
        RELEASED.notify_all();
    }
}
