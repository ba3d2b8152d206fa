//! Asks the daemon what an edit broke.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::Event;
use crate::base::wire::Command;
use crate::cli::client;
use crate::cli::remote::SessionFlags;
use crate::os::home::{self, Home};
use crate::project::module::folder_around;

/// Claude waits for the hook, so a daemon that is slower than this is passed over.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives the new findings in words, or an empty text. This starts the daemon if none runs.
pub fn ask(event: &Event, path: &Path, before: Option<String>) -> Result<String> {
    let path = path.canonicalize()?;
    let hello = client::hello(SessionFlags { project: project_of(event, &path), session: "cli".into() }.options())?;
    let connection = client::connect_or_start(&Home::find()?)?;
    connection.stream.get_ref().set_read_timeout(Some(ANSWER_TIMEOUT))?;
    connection.run(hello, Command::Edited { path, before })?.into_text()
}

/// Claude's shell may have moved into a subfolder, from which callers elsewhere in the project would not be seen.
fn project_of(event: &Event, file: &Path) -> Option<PathBuf> {
    let named = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from).into_iter().chain([event.cwd.clone()]);
    let mut folders = named.filter_map(|folder| folder.canonicalize().ok());
    // The user's home, or a folder above it, holds far more than one project.
    let is_too_wide = |folder: &Path| home::user_home().is_ok_and(|home| home.starts_with(folder));
    let holds_it = |folder: &PathBuf| file.starts_with(folder) && !is_too_wide(folder);
    folders.find(holds_it).or_else(|| folder_around(file).map(PathBuf::from))
}
