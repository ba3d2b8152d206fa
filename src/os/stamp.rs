//! Tells with one system call that a file or folder is as it was, and tells files apart whatever their names.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A file system's clock may lag this far, when it keeps fractions of a second and when it does not.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    Missing,
    /// The file changed so lately that another change could leave the same time behind.
    Unsettled,
    Settled(FileId, u64, SystemTime),
}

impl Stamp {
    /// The stamp vouches for what was read from `path` at any time after `read_from`.
    pub fn of(path: &Path, read_from: SystemTime) -> Self {
        path.metadata().map_or(Self::Missing, |file| Self::of_metadata(&file, read_from))
    }

    pub fn of_metadata(file: &Metadata, read_from: SystemTime) -> Self {
        let changed = changed_at(file);
        let tick = if file.ctime_nsec() == 0 { COARSE_TICK } else { FINE_TICK };
        if changed + tick > read_from { Self::Unsettled } else { Self::Settled(FileId::of(file), file.len(), changed) }
    }

    pub fn holds(self, path: &Path, now: SystemTime) -> bool {
        self != Self::Unsettled && self == Self::of(path, now)
    }
}

/// Gives the time of the last write or change of mode, which no program can set back.
pub fn changed_at(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

/// A file keeps its id when it is renamed, and all its hard links share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FileId {
    pub device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }

    /// The id of the folder at `path`, or `None` if none is there. An error means that there is no telling.
    pub fn of_folder(path: &Path) -> std::io::Result<Option<Self>> {
        match path.metadata() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => Ok(Some(found?).filter(Metadata::is_dir).as_ref().map(Self::of)),
        }
    }
}

pub fn has_hard_links(file: &Metadata) -> bool {
    file.nlink() > 1
}

/// Gives the time at which a folder was made, in nanoseconds, if its file system keeps that.
///
/// This tells it from an earlier folder at its path for good: an inode is soon used again, and a device's number may
/// change at a reboot.
pub fn birth_of(folder: &Path) -> Option<i64> {
    let age = folder.metadata().ok()?.created().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    i64::try_from(age.as_nanos()).ok().filter(|nanoseconds| *nanoseconds > 0)
}
