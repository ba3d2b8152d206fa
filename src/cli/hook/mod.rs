//! The Claude Code hook: keeps the delimiters of Clojure files balanced under Claude's own Write and Edit.
//!
//! It never grants a permission, and tells the model of every change that it makes and of what each edit broke.
//! Only that last part needs the daemon.

mod backup;
mod findings;
mod journal;

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use journal::{Journal, Level};
use serde::Deserialize;
use serde_json::{Value, json};

use super::say;
use crate::analysis::repair_alone;
use crate::fs::is_clojure;
use crate::os::write_atomically;
use crate::project::check::is_checked;
use crate::project::cljfmt_config;
use crate::syntax::format::format;
use crate::syntax::parse_whole;
use crate::syntax::repair::{Refusal, Repaired, ensure_nothing_lost};

const EDIT_TOOLS: [&str; 3] = ["Edit", "MultiEdit", "mcp__morph-mcp__edit_file"];
/// Claude Code shows the model the error of a hook that exits with this code.
const BLOCKING_ERROR: u8 = 2;

/// Claude Code sends one event to each run of the hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    tool_name: String,
    tool_use_id: String,
    tool_input: Value,
    tool_response: Value,
}

/// Claude Code's hook: repairs delimiters in the Clojure files that it writes, and says what it broke. Reads one event on standard input
#[derive(clap::Args)]
#[command(after_help = "`clj-mcp setup claude --hooks` installs it. Exit codes: 0 handled, 1 bad usage, 2 failure.")]
pub struct Hook {
    /// Format each Clojure file after a write or an edit
    #[arg(long)]
    cljfmt: bool,
    /// Keep an edit that cannot be repaired
    #[arg(long)]
    no_revert: bool,
    /// Give no findings, and so never start the daemon
    #[arg(long)]
    no_check: bool,
    #[command(flatten)]
    journal: Journal,
}

impl Hook {
    pub fn run(self) -> Result<ExitCode> {
        match read_event().context("standard input is not a hook event").and_then(|event| self.answer(&event)) {
            Ok(answer) => answer.map_or(Ok(()), say).map(|()| ExitCode::SUCCESS),
            Err(error) => {
                self.journal.log(Level::Error, format_args!("{error:#}"));
                let _ = writeln!(std::io::stderr(), "clj-mcp hook: {error:#}");
                Ok(BLOCKING_ERROR.into())
            }
        }
    }

    /// Gives the answer to print, if there is anything to say.
    fn answer(&self, event: &Event) -> Result<Option<Value>> {
        let Event { hook_event_name, tool_name, tool_input, .. } = event;
        self.journal.log(Level::Debug, format_args!("{hook_event_name} {tool_name}"));
        if hook_event_name == "SessionEnd" {
            backup::discard_session(&event.session_id);
            return Ok(None);
        }
        let Some(path) = tool_input["file_path"].as_str().or(tool_input["path"].as_str()) else { return Ok(None) };
        let path = &event.cwd.join(path);
        let tool_use = ToolUse { hook: self, event, path };
        let is_edit = EDIT_TOOLS.contains(&tool_name.as_str());
        match hook_event_name.as_str() {
            "PreToolUse" if tool_name == "Write" => Ok(tool_use.before_write()),
            "PreToolUse" if is_edit && (!self.no_revert || tool_use.is_checked()) => {
                tool_use.back_up();
                Ok(None)
            }
            "PostToolUse" if event.tool_response.is_null() => Ok(None),
            "PostToolUse" if tool_name == "Write" => tool_use.after_write(),
            "PostToolUse" if is_edit => tool_use.after_edit(),
            _ => Ok(None),
        }
    }
}

struct ToolUse<'a> {
    hook: &'a Hook,
    event: &'a Event,
    path: &'a Path,
}

impl ToolUse<'_> {
    fn is_checked(&self) -> bool {
        !self.hook.no_check && is_checked(self.path)
    }

    /// An edit goes ahead even if it cannot be backed up.
    fn back_up(&self) {
        if let Some(Err(error)) = read_clojure(self.path).map(|text| backup::save(self.event, self.path, &text)) {
            self.hook.journal.log(Level::Warn, format_args!("no backup of {}: {error:#}", self.path.display()));
        }
    }

    fn before_write(&self) -> Option<Value> {
        if self.is_checked() {
            self.back_up();
        }
        let content = self.event.tool_input["content"].as_str().filter(|content| is_clojure(self.path, content))?;
        Some(match self.repair(read_clojure(self.path).as_deref(), content).transpose()? {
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

    /// Claude Code may have dropped the repair that it was given before the write.
    fn after_write(&self) -> Result<Option<Value>> {
        match read_clojure(self.path) {
            Some(text) if parse_whole(&text).is_ok() => self.finish(&text, None, backup::take(self.event, self.path)),
            _ => self.after_edit(),
        }
    }

    fn after_edit(&self) -> Result<Option<Value>> {
        let before = backup::take(self.event, self.path);
        let Some(text) = read_clojure(self.path) else { return Ok(None) };
        let refusal = match self.repair(before.as_deref(), &text) {
            Ok(repaired) => return self.finish(&text, repaired, before),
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
        !self.hook.no_revert && is_current && repair_alone(self.path, before) == Ok(None)
    }

    /// Writes the repair and the formatting, if any, and says so. Then it adds the new findings.
    fn finish(&self, on_disk: &str, repaired: Option<Repaired>, before: Option<String>) -> Result<Option<Value>> {
        let mut notes: Vec<String> = repaired.iter().map(|repaired| self.repair_note(repaired)).collect();
        let mut text = repaired.map_or_else(|| on_disk.into(), |repaired| repaired.text);
        if self.hook.cljfmt {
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
        let context = [notes.join(" "), self.new_findings(before)].join("\n");
        Ok(Some(context.trim()).filter(|it| !it.is_empty()).map(|it| self.output(json!({"additionalContext": it}))))
    }

    /// A failure adds nothing: the edit has been made.
    fn new_findings(&self, backup: Option<String>) -> String {
        if !self.is_checked() {
            return String::new();
        }
        // The user may have saved the file between the backup and the edit.
        let before = self.event.tool_response["originalFile"].as_str().map(String::from).or(backup);
        findings::ask(self.event, self.path, before).unwrap_or_else(|error| {
            self.hook.journal.log(Level::Warn, format_args!("no findings for {}: {error:#}", self.path.display()));
            String::new()
        })
    }

    fn repair(&self, before: Option<&str>, text: &str) -> Result<Option<Repaired>, Refusal> {
        let result = ensure_nothing_lost(before.unwrap_or_default(), text).and_then(|()| repair_alone(self.path, text));
        self.record(match result {
            Ok(None) => &["delimiter-ok"],
            Ok(Some(_)) => &["delimiter-error", "delimiter-fixed"],
            Err(_) => &["delimiter-error", "delimiter-fix-failed"],
        });
        result
    }

    fn format(&self, text: &str) -> Result<String> {
        let result = cljfmt_config::options_for(self.path).and_then(|options| Ok(format(text, &options)?));
        self.record(match &result {
            Ok(formatted) if formatted == text => &["cljfmt-run", "cljfmt-already-formatted"],
            Ok(_) => &["cljfmt-run", "cljfmt-needed-formatting", "cljfmt-fix-succeeded"],
            Err(_) => &["cljfmt-run", "cljfmt-fix-failed"],
        });
        result
    }

    fn repair_note(&self, repaired: &Repaired) -> String {
        let (path, summary) = (self.path.display(), repaired.summary());
        format!("Repaired the delimiters of {path}: {summary}. Check that you meant this.")
    }

    fn refusal_note(&self, refusal: &Refusal) -> String {
        let (path, cause) = (self.path.display(), refusal.to_string());
        format!("The delimiters of {path} cannot be repaired: {}.", cause.trim_end_matches('.'))
    }

    fn output(&self, mut fields: Value) -> Value {
        fields["hookEventName"] = self.event.hook_event_name.as_str().into();
        json!({"hookSpecificOutput": fields})
    }

    fn write(&self, text: &str) -> Result<()> {
        write_atomically(self.path, text.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn record(&self, outcomes: &[&str]) {
        self.hook.journal.record(outcomes, &self.event.hook_event_name, self.path);
    }
}

fn read_event() -> Result<Event> {
    Ok(serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?)
}

/// Gives `None` for any other file, which is not read whole.
fn read_clojure(path: &Path) -> Option<String> {
    let mut file = path.is_file().then(|| fs::File::open(path).ok())??;
    let mut bytes = Vec::new();
    (&mut file).take(crate::fs::SHEBANG_BYTES).read_to_end(&mut bytes).ok()?;
    is_clojure(path, &String::from_utf8_lossy(&bytes)).then(|| file.read_to_end(&mut bytes).ok())??;
    String::from_utf8(bytes).ok()
}
