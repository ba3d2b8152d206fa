//! A systemd user unit.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Manager, output_of};
use crate::os::home::Home;
use crate::os::platform;

const NAME: &str = "clj-mcp.service";
const UNIT: &str = include_str!("../../../systemd/clj-mcp.service");
const USUAL_PROGRAM: &str = "ExecStart=%h/.cargo/bin/clj-mcpd\n";

pub struct Systemd;

impl Manager for Systemd {
    fn file(&self) -> &'static str {
        ".config/systemd/user/clj-mcp.service"
    }

    fn definition(&self, program: &str, variables: &str) -> String {
        UNIT.replace(USUAL_PROGRAM, &(self.program(program) + variables))
    }

    fn program(&self, program: &str) -> String {
        // `:` turns off `$` substitution.
        format!("ExecStart={}\n", quote(&format!(":{program}")))
    }

    fn variable(&self, name: &str, value: &str) -> String {
        format!("Environment={}\n", quote(&format!("{name}={value}")))
    }

    fn reload(&self) -> Result<()> {
        systemctl(&["daemon-reload"]).map(drop)
    }

    fn enable(&self) -> Result<()> {
        systemctl(&["enable", NAME]).map(drop)
    }

    fn disable(&self) -> Result<()> {
        systemctl(&["disable", "--now", NAME]).map(drop)
    }

    fn start(&self, _file: &Path) -> Result<()> {
        // Earlier failures, or quick restarts, may have used up the unit's allowance of starts.
        let _ = systemctl(&["reset-failed", NAME]);
        systemctl(&["start", NAME]).map(drop)
    }

    fn stop(&self) -> Result<()> {
        systemctl(&["stop", NAME]).map(drop)
    }

    fn starts_at_login(&self) -> bool {
        systemctl(&["is-enabled", NAME]).is_ok()
    }

    fn pid(&self) -> Option<u32> {
        systemctl(&["show", "--property=MainPID", "--value", NAME]).ok()?.parse().ok().filter(|pid| *pid != 0)
    }

    fn log_command(&self, _home: &Home) -> String {
        "journalctl --user -u clj-mcp".into()
    }
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("systemctl");
    // Some clients strip the variable that systemctl finds the manager by.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", platform::user_id()));
    }
    output_of(command.arg("--user").args(arguments))
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
