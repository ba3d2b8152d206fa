//! Sets aside the notes of an earlier folder at the project's path, so that they are neither lost nor taken for its own.

use std::path::Path;

use anyhow::Result;

use super::{Pad, read};
use crate::os::birth_of;
use crate::syntax::edn::{self, Edn};

/// The entries that were set aside have keys that start with this.
const KEY: &str = "earlier-folder-";

impl Pad {
    pub(super) fn follow_folder(&mut self, root: &Path) -> Result<()> {
        let Some(birth) = birth_of(root) else { return Ok(()) };
        match self.rows.birth()? {
            Some(known) if known == birth => Ok(()),
            Some(_) => self.set_aside().and_then(|()| self.rows.set_birth(birth)),
            // A pad can be read on a full disk.
            None => self.rows.set_birth(birth).or(Ok(())),
        }
    }

    fn set_aside(&mut self) -> Result<()> {
        let whole = read(&self.text()?)?;
        let (earlier, own): (Vec<_>, Vec<_>) =
            whole.entries().iter().cloned().partition(|(key, _)| is_earlier(&key.to_string()));
        if !own.is_empty() {
            let mut entries: Vec<_> = own.iter().map(|(key, _)| (key.to_string(), None)).collect();
            let mut keys = (1..).map(|number| edn::quote(&format!("{KEY}{number}")));
            let key = keys.find(|key| earlier.iter().all(|(taken, _)| taken.to_string() != *key));
            entries.push((key.unwrap_or_default(), Some(Edn::Map(own).to_string())));
            self.rows.write(false, &entries, i64::MAX)?;
        }
        self.rows.forget_files()
    }
}

/// `entry` starts with its key, as that is stored.
pub fn is_earlier(entry: &str) -> bool {
    entry.strip_prefix('"').is_some_and(|key| key.starts_with(KEY))
}
