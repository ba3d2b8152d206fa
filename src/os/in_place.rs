//! Overwrites a file that must stay the same file, such as one with hard links.
//!
//! That cannot be done in one step. So both versions go to the state folder first, and a write that a crash has cut
//! short is finished from there.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::atomic::{DRAFT_PREFIX, sync_folder};
use super::home::Home;

const RECORD_SUFFIX: &str = "record";

fn folder(home: &Home) -> PathBuf {
    home.dir().join("writes")
}

pub(super) fn overwrite(path: &Path, new: &[u8]) -> io::Result<()> {
    let home = Home::find().and_then(|home| home.create().map(|()| home)).map_err(io::Error::other)?;
    let (old, folder) = (fs::read(path)?, folder(&home));
    fs::create_dir_all(&folder)?;
    // A record is a path, the old length, and both versions. It is locked for as long as its writer lives.
    let draft = tempfile::NamedTempFile::new_in(&folder)?;
    draft.as_file().lock()?;
    draft
        .as_file()
        .write_all(&[path.as_os_str().as_bytes(), &[0], &(old.len() as u64).to_le_bytes(), &old, new].concat())?;
    draft.as_file().sync_all()?;
    let record = draft.path().with_extension(RECORD_SUFFIX);
    let _locked = draft.persist(&record)?;
    sync_folder(&folder);
    let written = write(path, new, old.len());
    // After an error that leaves a mix, the record stays for the next start.
    if written.is_ok() || fs::read(path).is_ok_and(|now| now == old) {
        let _ = fs::remove_file(record);
        sync_folder(&folder);
    }
    written
}

/// The file grows first, so that a full disk leaves it as it was.
fn write(path: &Path, bytes: &[u8], old_length: usize) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let (within, beyond) = bytes.split_at(bytes.len().min(old_length));
    file.write_all_at(beyond, old_length as u64).inspect_err(|_| _ = file.set_len(old_length as u64))?;
    file.write_all_at(within, 0)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Finishes each write whose writer died. A file that someone has changed since is left alone.
pub fn finish_interrupted_writes(home: &Home) {
    // A writer that still lives makes its draft anew.
    for entry in home.dir().read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
    for entry in folder(home).read_dir().into_iter().flatten().flatten() {
        let record = entry.path();
        if record.extension().is_some_and(|suffix| suffix == RECORD_SUFFIX) {
            let _ = finish(&record);
        }
    }
}

fn finish(record: &Path) -> io::Result<()> {
    let (mut file, mut bytes) = (File::open(record)?, Vec::new());
    file.try_lock()?;
    file.read_to_end(&mut bytes)?;
    if let Some((path, old, new)) = parts(&bytes)
        && let Ok(now) = fs::read(path)
        && is_mix(&now, old, new)
    {
        write(path, new, now.len())?;
    }
    fs::remove_file(record)
}

fn parts(record: &[u8]) -> Option<(&Path, &[u8], &[u8])> {
    let (path, rest) = record.split_at(memchr::memchr(0, record)?);
    let (length, versions) = rest[1..].split_first_chunk()?;
    let (old, new) = versions.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
    Some((Path::new(OsStr::from_bytes(path)), old, new))
}

/// After a power cut, the part by which a file grew may read as zeros.
fn is_mix(now: &[u8], old: &[u8], new: &[u8]) -> bool {
    let is_from_either = |(at, byte): (usize, &u8)| old.get(at).unwrap_or(&0) == byte || new.get(at) == Some(byte);
    let lengths = old.len().min(new.len())..=old.len().max(new.len());
    now != old && lengths.contains(&now.len()) && now.iter().enumerate().all(is_from_either)
}
