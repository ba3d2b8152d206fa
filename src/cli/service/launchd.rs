//! A launchd agent.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Manager, output_of};
use crate::os::home::{self, Home};
use crate::os::platform;

const LABEL: &str = "clj-mcp";
const PLIST: &str = include_str!("../../../config/launchd/clj-mcp.plist");

pub struct Launchd;

impl Manager for Launchd {
    fn file(&self) -> &'static str {
        "Library/LaunchAgents/clj-mcp.plist"
    }

    fn definition(&self, program: &str, variables: &str) -> String {
        PLIST.replace("<string>@PROGRAM@</string>", &self.program(program)).replace("@VARIABLES@", variables)
    }

    fn program(&self, program: &str) -> String {
        string(program)
    }

    fn variable(&self, name: &str, value: &str) -> String {
        format!("\n    <key>{name}</key>\n    {}", string(value))
    }

    fn enable(&self) -> Result<()> {
        launchctl(&["enable", &agent()]).map(drop)
    }

    fn disable(&self) -> Result<()> {
        self.stop()
    }

    fn start(&self, file: &Path) -> Result<()> {
        if is_loaded() {
            launchctl(&["kickstart", &agent()]).map(drop)
        } else {
            launchctl(&["bootstrap", &domain(), home::as_text(file)?]).map(drop)
        }
    }

    /// Unloads it, so that launchd reads the definition afresh at the next start or login.
    fn stop(&self) -> Result<()> {
        if is_loaded() { launchctl(&["bootout", &agent()]).map(drop) } else { Ok(()) }
    }

    fn starts_at_login(&self) -> bool {
        launchctl(&["print-disabled", &domain()]).is_ok_and(|list| !list.contains(&format!("\"{LABEL}\" => disabled")))
    }

    fn pid(&self) -> Option<u32> {
        let facts = launchctl(&["print", &agent()]).ok()?;
        facts.lines().find_map(|line| line.trim().strip_prefix("pid = ")?.parse().ok())
    }

    fn log_command(&self, home: &Home) -> String {
        format!("tail {}", home.log().display())
    }
}

fn domain() -> String {
    format!("gui/{}", platform::user_id())
}

fn agent() -> String {
    format!("{}/{LABEL}", domain())
}

fn is_loaded() -> bool {
    launchctl(&["print", &agent()]).is_ok()
}

fn launchctl(arguments: &[&str]) -> Result<String> {
    output_of(Command::new("launchctl").args(arguments))
}

fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "&#64;");
    format!("<string>{escaped}</string>")
}
