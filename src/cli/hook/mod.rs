//! The Claude Code hook: keeps the delimiters of Clojure files balanced under Claude's own Write and Edit.
//!
//! It needs no daemon, never grants a permission, and tells the model of every change that it makes.

mod backup;
pub mod command;
mod journal;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use backup::Backup;
pub use journal::{Journal, Level};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fs::is_clojure;
use crate::os::write_atomically;
use crate::project::cljfmt_config;
use crate::syntax::format::format;
use crate::syntax::repair::{Refusal, Repaired, repair};

const EDIT_TOOLS: [&str; 3] = ["Edit", "MultiEdit", "mcp__morph-mcp__edit_file"];
/// How much of a file's start tells whether it is a Babashka script.
const SHEBANG_BYTES: u64 = 256;

/// What Claude Code sends.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    tool_name: String,
    tool_use_id: String,
    tool_input: Value,
    tool_response: Value,
}

pub struct Hook {
    pub formats: bool,
    pub reverts: bool,
    pub journal: Journal,
}

impl Hook {
    /// The answer to print, if there is anything to say.
    pub fn answer(&self, event: &Event) -> Result<Option<Value>> {
        let Event { hook_event_name, tool_name, tool_input, .. } = event;
        self.journal.log(Level::Debug, format_args!("{hook_event_name} {tool_name}"));
        if hook_event_name == "SessionEnd" {
            backup::discard_session(&event.session_id);
            return Ok(None);
        }
        let Some(path) = tool_input["file_path"].as_str().or(tool_input["path"].as_str()) else { return Ok(None) };
        let call = Call { hook: self, event, path: event.cwd.join(path) };
        let is_edit = EDIT_TOOLS.contains(&tool_name.as_str());
        match hook_event_name.as_str() {
            "PreToolUse" if tool_name == "Write" => Ok(call.before_write()),
            "PreToolUse" if is_edit && self.reverts => {
                call.before_edit();
                Ok(None)
            }
            "PostToolUse" if event.tool_response.is_null() => Ok(None),
            "PostToolUse" if tool_name == "Write" && self.formats => call.after_write(),
            "PostToolUse" if is_edit => call.after_edit(),
            _ => Ok(None),
        }
    }
}

/// One use of a tool on one file.
struct Call<'a> {
    hook: &'a Hook,
    event: &'a Event,
    path: PathBuf,
}

impl Call<'_> {
    fn before_write(&self) -> Option<Value> {
        let content = self.event.tool_input["content"].as_str().filter(|content| is_clojure(&self.path, content))?;
        Some(match self.repair(content).transpose()? {
            Ok(repaired) => {
                let mut input = self.event.tool_input.clone();
                let note = self.repair_note(&repaired);
                input["content"] = repaired.text.into();
                self.output(json!({"updatedInput": input, "additionalContext": note}))
            }
            Err(refusal) => {
                let reason = format!("{} Nothing was written. Send it again, balanced.", self.refusal_note(&refusal));
                self.output(json!({"permissionDecision": "deny", "permissionDecisionReason": reason}))
            }
        })
    }

    /// An edit goes ahead even if it cannot be backed up.
    fn before_edit(&self) {
        if let Some(Err(error)) = read_clojure(&self.path).map(|text| self.backup().save(&text)) {
            self.hook.journal.log(Level::Warn, format_args!("no backup of {}: {error:#}", self.path.display()));
        }
    }

    fn after_write(&self) -> Result<Option<Value>> {
        read_clojure(&self.path).map_or(Ok(None), |text| self.finish(&text, None))
    }

    fn after_edit(&self) -> Result<Option<Value>> {
        let before = self.backup().take();
        let Some(text) = read_clojure(&self.path) else { return Ok(None) };
        let refusal = match self.repair(&text) {
            Ok(repaired) => return self.finish(&text, repaired),
            Err(refusal) => refusal,
        };
        let state = match before.filter(|before| self.may_restore(before)) {
            Some(before) => {
                self.write(&before)?;
                "The edit was undone, and the file is as it was before. Send the edit again, balanced."
            }
            None => "The edit was kept, so the file does not parse now. Mend it next.",
        };
        let mut answer = self.output(json!({"additionalContext": state}));
        answer["decision"] = "block".into();
        answer["reason"] = self.refusal_note(&refusal).into();
        Ok(Some(answer))
    }

    /// A file that was broken already keeps each partial fix. And one that changed while the edit
    /// awaited the user's approval must not go back to before that change.
    fn may_restore(&self, before: &str) -> bool {
        let is_same = |edited: &str| {
            edited.trim_start_matches('\u{feff}').lines().eq(before.trim_start_matches('\u{feff}').lines())
        };
        let is_current = self.event.tool_response["originalFile"].as_str().is_none_or(is_same);
        self.hook.reverts && is_current && repair(before) == Ok(None)
    }

    /// Writes the repair and the formatting, if any, and says so.
    fn finish(&self, on_disk: &str, repaired: Option<Repaired>) -> Result<Option<Value>> {
        let mut notes: Vec<String> = repaired.iter().map(|repaired| self.repair_note(repaired)).collect();
        let mut text = repaired.map_or_else(|| on_disk.into(), |repaired| repaired.text);
        if self.hook.formats {
            match self.format(&text) {
                Ok(formatted) if formatted == text => {}
                Ok(formatted) => {
                    notes.push(format!("{} was reformatted; read it before the next edit.", self.path.display()));
                    text = formatted;
                }
                Err(error) => notes.push(format!("{} was not formatted: {error:#}", self.path.display())),
            }
        }
        if text != on_disk {
            self.write(&text)?;
        }
        Ok((!notes.is_empty()).then(|| self.output(json!({"additionalContext": notes.join(" ")}))))
    }

    fn repair(&self, text: &str) -> Result<Option<Repaired>, Refusal> {
        repair(text)
            .inspect(|repaired| match repaired {
                None => self.record(&["delimiter-ok"]),
                Some(_) => self.record(&["delimiter-error", "delimiter-fixed"]),
            })
            .inspect_err(|_| self.record(&["delimiter-error", "delimiter-fix-failed"]))
    }

    fn format(&self, text: &str) -> Result<String> {
        cljfmt_config::options_for(&self.path)
            .and_then(|options| Ok(format(text, &options)?))
            .inspect(|formatted| match formatted == text {
                true => self.record(&["cljfmt-run", "cljfmt-already-formatted"]),
                false => self.record(&["cljfmt-run", "cljfmt-needed-formatting", "cljfmt-fix-succeeded"]),
            })
            .inspect_err(|_| self.record(&["cljfmt-run", "cljfmt-fix-failed"]))
    }

    fn repair_note(&self, repaired: &Repaired) -> String {
        format!(
            "Repaired the delimiters of {}: {}. Check that you meant this.",
            self.path.display(),
            repaired.summary()
        )
    }

    fn refusal_note(&self, refusal: &Refusal) -> String {
        format!(
            "The delimiters of {} cannot be repaired: {}.",
            self.path.display(),
            refusal.to_string().trim_end_matches('.')
        )
    }

    fn output(&self, mut fields: Value) -> Value {
        fields["hookEventName"] = self.event.hook_event_name.as_str().into();
        json!({"hookSpecificOutput": fields})
    }

    fn backup(&self) -> Backup {
        Backup::of(&self.event.session_id, &self.event.tool_use_id, &self.path)
    }

    fn write(&self, text: &str) -> Result<()> {
        write_atomically(&self.path, text.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn record(&self, outcomes: &[&str]) {
        self.hook.journal.record(outcomes, &self.event.hook_event_name, &self.path);
    }
}

/// `None` for any other file, which is not read whole.
fn read_clojure(path: &Path) -> Option<String> {
    use std::io::Read;
    let mut file = path.is_file().then(|| fs::File::open(path).ok())??;
    let mut bytes = Vec::new();
    (&mut file).take(SHEBANG_BYTES).read_to_end(&mut bytes).ok()?;
    is_clojure(path, &String::from_utf8_lossy(&bytes)).then(|| file.read_to_end(&mut bytes).ok())??;
    String::from_utf8(bytes).ok()
}
