//! The saved conversations of `clj-mcp prompt`. All of this blocks.
//!
//! They hold what an agent read and steer what it does next, so they lie in the user's private state, where no clone
//! can put one and no commit can take one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::catalogue::Secrets;
use super::memory::{Memory, Message};
use crate::base::text;
use crate::fs::{self, Document};
use crate::os::{birth_of, home};
use crate::session::Call;

/// ClojureMCP and clj-mcp 0.1.0 saved conversations in this folder of the project.
const PROJECT_FOLDER: &str = ".clojure-mcp/prompt-cli-sessions";

/// This is held from the choice or the reading of a file until it is written.
static SAVING: Mutex<()> = Mutex::new(());

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    pub model: Option<String>,
    created: String,
    /// The messages are JSON within the JSON, as ClojureMCP saves them.
    messages: String,
}

pub fn newest(call: &Call) -> Result<(PathBuf, (Saved, Memory))> {
    let Some((_, file)) = files_in(&folder(call)).pop() else {
        let advice = match files_in(&call.root().join(PROJECT_FOLDER))[..] {
            [] => String::new(),
            _ => format!(
                " Those in its {PROJECT_FOLDER} may have come with a clone. \
                 If they are yours, `clj-mcp prompt --import` brings them along."
            ),
        };
        bail!("There is no conversation to resume for {}.{advice}", call.root().display());
    };
    read(&file).map(|conversation| (file, conversation))
}

/// Adds the turn to a resumed file as it is now, since another turn may have ended meanwhile, or starts a new file.
pub fn save(resumed: Option<PathBuf>, model: String, turn: Memory, call: &Call) -> Result<()> {
    let _saving = SAVING.lock();
    let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S").to_string();
    let (file, created, history) = match resumed.filter(|file| file.exists()) {
        Some(file) => read(&file).map(|(saved, history)| (file, saved.created, history))?,
        None => (unused_file(&now.replace(':', "-"), call)?, now, Memory::default()),
    };
    let messages = Secrets::of(&call.config, call.env()).hide(&json!(history.then(turn)).to_string());
    home::write_private(&file, &serde_json::to_vec(&Saved { model: Some(model), created, messages })?)
}

/// Moves the conversations out of the project, and tells of each, so that the user can see that it is theirs.
pub fn import(call: &Call) -> Result<String> {
    let _saving = SAVING.lock();
    let source = call.path(PROJECT_FOLDER)?;
    let mut lines = Vec::new();
    for (modified, old) in files_in(&source) {
        let name = old.file_stem().unwrap_or_default().to_string_lossy();
        let (saved, history) = match read(&old) {
            Ok(conversation) => conversation,
            Err(error) => {
                lines.push(format!("Left: {error}").escape_debug().to_string());
                continue;
            }
        };
        let new = unused_file(&name, call)?;
        home::write_private(&new, &serde_json::to_vec(&saved)?)?;
        let written = File::open(&new)?;
        written.set_modified(modified.min(SystemTime::now())).and_then(|()| written.sync_all())?;
        std::fs::remove_file(&old).with_context(|| format!("cannot remove {}", old.display()))?;
        lines.push(format!("Moved {}: {:?}", name.escape_debug(), text::shorten(first_prompt(&history), 80)));
    }
    if lines.is_empty() {
        return Ok(format!("There is no conversation in {source}."));
    }
    // This fails, as it should, while anything is left.
    let _ = std::fs::remove_dir(&source);
    Ok(format!("{}\nThis project's conversations are in {}.", lines.join("\n"), folder(call).display()))
}

/// A later clone at the project's path gets another folder.
fn folder(call: &Call) -> PathBuf {
    let birth = birth_of(call.root()).unwrap_or_default().to_le_bytes();
    let project = xxh3_128(&[call.root().as_os_str().as_encoded_bytes(), &birth].concat());
    call.client.shared.home.conversations().join(format!("{project:032x}"))
}

/// The oldest comes first. Links are left out.
fn files_in(folder: &Path) -> Vec<(SystemTime, PathBuf)> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let dated = |entry: std::fs::DirEntry| {
        let file = entry.metadata().ok().filter(|file| file.is_file() && fs::has_extension(&entry.path(), "json"))?;
        Some((file.modified().ok()?, entry.path()))
    };
    let mut files: Vec<_> = entries.filter_map(dated).collect();
    files.sort();
    files
}

fn unused_file(name: &str, call: &Call) -> Result<PathBuf> {
    let folder = folder(call);
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let suffixes = std::iter::once(String::new()).chain((2..1000).map(|number| format!("_{number}")));
    let mut files = suffixes.map(|suffix| folder.join(format!("{name}{suffix}.json")));
    files.find(|file| !file.exists()).with_context(|| format!("every name like {name} is taken"))
}

fn read(file: &Path) -> Result<(Saved, Memory)> {
    let parse = |document: Document| {
        let saved: Saved = serde_json::from_slice(document.bytes())?;
        let history = serde_json::from_str(&saved.messages)?;
        Ok((saved, history))
    };
    Document::read(file).and_then(parse).with_context(|| format!("{} is not a saved conversation", file.display()))
}

fn first_prompt(history: &Memory) -> &str {
    let prompt = history.0.iter().find_map(|message| match message {
        Message::User { contents } => contents.first(),
        _ => None,
    });
    prompt.map_or("", |content| &content.text)
}
