//! The pad as a file: one EDN map on one line. A file is overwritten only while it holds what we loaded or wrote.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::xxh3_128;

use super::earlier::is_earlier;
use super::{MAX_PAD_BYTES, Pad};
use crate::os::write_atomically;
use crate::syntax::edn::{self, Edn};

/// A file may hold a full pad, with room for the separators and layout that do not count towards it.
const MAX_FILE_BYTES: u64 = 2 * MAX_PAD_BYTES as u64;

impl Pad {
    /// Adds the entries of a file that is new to us. They win over their namesakes, and no other entry is lost.
    pub(super) fn merge_file(&mut self, file: &Path) -> Result<()> {
        if let Some(text) = self.unknown_text(file)? {
            self.import(file, &text, false)?;
            // Merely reading the pad leaves the file's layout alone.
            self.is_changed = false;
        }
        Ok(())
    }

    /// Replaces the pad with a file's map.
    pub fn load(&mut self, file: &Path) -> Result<()> {
        let text = text_of(file)?.with_context(|| format!("There is no such file: {}", file.display()))?;
        self.import(file, &text, true)
    }

    pub fn save(&mut self, file: &Path) -> Result<()> {
        ensure!(
            self.unknown_text(file)?.is_none(),
            "{} holds something that was not loaded into the pad. Remove it, or choose another name.",
            file.display()
        );
        // The file may be committed, and another project's notes must not be.
        let own: Vec<String> = self.rows.entries()?.into_iter().filter(|entry| !is_earlier(entry)).collect();
        let text = format!("{{{}}}", own.join(", "));
        std::fs::create_dir_all(file.parent().unwrap_or(file))
            .and_then(|()| write_atomically(file, text.as_bytes()))
            .with_context(|| format!("cannot write {}", file.display()))?;
        self.rows.record_file(file, hash(&text))
    }

    fn import(&mut self, file: &Path, text: &str, replaces: bool) -> Result<()> {
        let map = match edn::read(&text.replace("\r\n", "\n")) {
            Ok(map @ (Edn::Map(_) | Edn::Nil)) => map,
            Ok(_) => bail!("{} does not hold a map", file.display()),
            Err(cause) => bail!("{}: {cause}", file.display()),
        };
        let entries = map.entries().iter().map(|(key, value)| (key.to_string(), Some(value.to_string())));
        self.write(replaces, &entries.collect::<Vec<_>>())?;
        self.rows.record_file(file, hash(text))
    }

    /// Gives the file's text, unless it is absent, or is as we last loaded or wrote it.
    fn unknown_text(&self, file: &Path) -> Result<Option<String>> {
        let Some(text) = text_of(file)? else { return Ok(None) };
        Ok((!self.rows.knows_file(file, hash(&text))?).then_some(text))
    }
}

fn text_of(file: &Path) -> Result<Option<String>> {
    let found = match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found.with_context(|| format!("cannot read {}", file.display()))?,
    };
    ensure!(found.is_file(), "{} is not a regular file", file.display());
    ensure!(found.len() <= MAX_FILE_BYTES, "{} is over the pad's limit of {} MiB", file.display(), MAX_PAD_BYTES >> 20);
    std::fs::read_to_string(file).map(Some).with_context(|| format!("cannot read {}", file.display()))
}

fn hash(text: &str) -> [u8; 16] {
    xxh3_128(text.as_bytes()).to_le_bytes()
}
