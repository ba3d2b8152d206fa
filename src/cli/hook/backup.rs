//! A file's text from before an edit, kept in the private state folder until the edit is judged.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_128;

use super::Event;
use crate::os::home::Home;

/// A session that crashed never says that it has ended.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

pub fn save(event: &Event, file: &Path, text: &str) -> Result<()> {
    let home = Home::find()?;
    home.create()?;
    let path = place(&home, event, file);
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    // Half a backup might parse, and be restored.
    Ok(crate::os::write_atomically(&path, text.as_bytes())?)
}

pub fn take(event: &Event, file: &Path) -> Option<String> {
    let path = place(&Home::find().ok()?, event, file);
    let text = fs::read_to_string(&path).ok()?;
    let _ = fs::remove_file(path);
    Some(text)
}

fn place(home: &Home, event: &Event, file: &Path) -> PathBuf {
    let name = file_name(&format!("{} {}", event.tool_use_id, file.display()));
    home.dir().join("backups").join(file_name(&event.session_id)).join(name)
}

/// Drops the backups of edits that were refused or failed.
pub fn discard_session(session: &str) {
    let Some(sessions) = Home::find().ok().and_then(|home| home.dir().join("backups").read_dir().ok()) else { return };
    for folder in sessions.flatten() {
        let age = folder.metadata().and_then(|folder| folder.modified()).ok().and_then(|time| time.elapsed().ok());
        if folder.file_name() == *file_name(session) || age.is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(folder.path());
        }
    }
}

fn file_name(key: &str) -> String {
    format!("{:032x}", xxh3_128(key.as_bytes()))
}
