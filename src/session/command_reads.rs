//! Each command of the command line is a client of its own, so its read records are kept with its session's name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Identity;
use crate::edit::Reads;

const MAX_SESSIONS: usize = 64;

/// A key is a project and a session's name.
type Key = (PathBuf, String);

/// The records that were used last come last.
#[derive(Default)]
pub struct CommandReads(Mutex<Vec<(Key, Arc<Reads>)>>);

impl CommandReads {
    /// Any other client starts with none, even in a session that it resumes: its model has been shown nothing.
    pub(super) fn for_client(&self, project: &Path, client: &Identity) -> Arc<Reads> {
        let Some(name) = client.options.session_name().filter(|_| client.name == "cli") else { return Arc::default() };
        let (mut all, key) = (self.0.lock(), (project.to_owned(), name.to_owned()));
        let reads =
            all.iter().position(|(other, _)| *other == key).map(|index| all.remove(index).1).unwrap_or_default();
        if all.len() == MAX_SESSIONS {
            all.remove(0);
        }
        all.push((key, reads.clone()));
        reads
    }
}
