//! The files and folders that a module's test JVMs were seen to use, and whether one has changed since. All of it blocks.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::Deserialize;

use super::files::{Digests, is_rewritten_at_start};

/// Tests that make up new names in each run would have us keep more and more.
const MAX_PATHS: usize = 50_000;

/// What a JVM did with a path.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Opened {
    path: PathBuf,
    /// Otherwise the JVM only asked whether it is there.
    is_read: bool,
    /// The JVM made it, or wrote it before it read it.
    is_own: bool,
    /// These are the milliseconds of its last change as the JVM first found it, or `None` if it was not there.
    modified: Option<u64>,
}

#[derive(PartialEq)]
enum Content {
    Absent,
    /// This has the hash of what was read, and the permissions.
    File(Option<u64>, Permissions),
    Folder(Option<u64>),
    Other,
}

struct Use {
    is_read: bool,
    is_own: bool,
    content: Content,
}

#[derive(Default)]
pub struct OpenedFiles {
    uses: BTreeMap<PathBuf, Use>,
    /// A file changed between a JVM's reading and ours.
    is_stale: bool,
    /// This grows with each change that is found.
    version: u64,
}

impl OpenedFiles {
    pub fn note_run(&mut self, opened: &[Opened], digests: &mut Digests) {
        for Opened { path, is_read, is_own, modified } in opened.iter().filter(|it| !is_rewritten_at_start(&it.path)) {
            let known = self.uses.get(path);
            let is_own = *is_own && known.is_none_or(|known| known.is_own);
            // What an earlier run saw stands, since the verdicts of that run rest on it.
            if known.is_some_and(|known| known.is_own == is_own && (known.is_read || !is_read)) {
                continue;
            }
            let is_read = *is_read || known.is_some_and(|known| known.is_read);
            let content = content(path, is_read, digests);
            let is_compared = !is_own && is_read && !matches!(content, Content::Folder(_) | Content::Other);
            self.is_stale |= is_compared && modified_millis(path) != *modified;
            self.uses.insert(path.clone(), Use { is_read, is_own, content });
        }
        for (path, known) in self.uses.iter_mut().filter(|(_, known)| known.is_own) {
            known.content = content(path, known.is_read, digests);
        }
    }

    /// After a change all is forgotten, since all tests will run in a new JVM, which tells of it again.
    pub fn version(&mut self, digests: &mut Digests) -> u64 {
        let has_changed = |(path, known): (&PathBuf, &Use)| {
            let now = content(path, known.is_read, digests);
            // A JVM deletes its temporary files as it ends.
            now != known.content && !(known.is_own && now == Content::Absent)
        };
        if self.is_stale || self.uses.len() > MAX_PATHS || self.uses.iter().any(has_changed) {
            *self = Self { version: self.version + 1, ..Self::default() };
        }
        self.version
    }
}

fn content(path: &Path, is_read: bool, digests: &mut Digests) -> Content {
    match path.metadata() {
        Err(_) => Content::Absent,
        Ok(file) if file.is_file() => Content::File(is_read.then(|| digests.of(path)), file.permissions()),
        Ok(file) if file.is_dir() => Content::Folder(is_read.then(|| {
            let entries = path.read_dir().into_iter().flatten().flatten();
            entries.fold(0, |all, entry| all ^ xxhash_rust::xxh3::xxh3_64(entry.file_name().as_encoded_bytes()))
        })),
        Ok(_) => Content::Other,
    }
}

pub(super) fn modified_millis(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
}
