//! Lets one session at a time read or change a file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use parking_lot::{Mutex, MutexGuard};

/// Files share these, so none has to be made or freed.
static LOCKS: [Mutex<()>; 256] = [const { Mutex::new(()) }; _];

/// Blocks, and so belongs in [`super::blocking`]. Hold one at a time. `path` must be free of symbolic links.
pub fn lock(path: &Path) -> MutexGuard<'static, ()> {
    let key = match path.metadata() {
        // Such a file is written in place, so its number is the one thing that all its names share.
        Ok(file) if file.nlink() > 1 => file.ino(),
        _ => xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes()),
    };
    LOCKS[key as usize % LOCKS.len()].lock()
}
