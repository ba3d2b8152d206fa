//! What differs between systemd and launchd: the text of the definition, and the commands.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::Manager::{Launchd, Systemd};
use crate::cli::client::poll;
use crate::os::home::{self, Home};
use crate::os::platform;

const UNIT_NAME: &str = "clj-mcp.service";
const UNIT: &str = include_str!("../../../systemd/clj-mcp.service");
const LABEL: &str = "clj-mcp";
const PLIST: &str = include_str!("../../../config/launchd/clj-mcp.plist");
const UNLOAD_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    /// `variables` is a series of [`Manager::variable`].
    pub fn definition(self, program: &str, variables: &str) -> String {
        let program = self.program(program);
        match self {
            Systemd => UNIT.replace("ExecStart=%h/.cargo/bin/clj-mcpd\n", &(program + variables)),
            Launchd => PLIST.replace("<string>@PROGRAM@</string>", &program).replace("@VARIABLES@", variables),
        }
    }

    /// Gives the part of a definition that names the program.
    pub fn program(self, program: &str) -> String {
        match self {
            // `:` turns off `$` substitution.
            Systemd => format!("ExecStart={}\n", unit_string(&format!(":{program}"))),
            Launchd => plist_string(program),
        }
    }

    /// Gives the part of a definition that sets a variable.
    pub fn variable(self, name: &str, value: &str) -> String {
        match self {
            Systemd => format!("Environment={}\n", unit_string(&format!("{name}={value}"))),
            Launchd => format!("\n    <key>{name}</key>\n    {}", plist_string(value)),
        }
    }

    /// Tells systemd, which keeps a copy of the definition, that it has changed or gone.
    pub fn reload(self) -> Result<()> {
        if self == Systemd { systemctl(&["daemon-reload"]).map(drop) } else { Ok(()) }
    }

    pub fn enable(self) -> Result<()> {
        match self {
            Systemd => systemctl(&["enable", UNIT_NAME]).map(drop),
            Launchd => launchctl(&["enable", &agent()]).map(drop),
        }
    }

    pub fn disable(self) -> Result<()> {
        if self == Systemd { systemctl(&["disable", "--now", UNIT_NAME]).map(drop) } else { self.stop() }
    }

    pub fn start(self, file: &Path) -> Result<()> {
        match self {
            Systemd => {
                // Earlier failures, or quick restarts, may have used up the unit's allowance of starts.
                let _ = systemctl(&["reset-failed", UNIT_NAME]);
                systemctl(&["start", UNIT_NAME]).map(drop)
            }
            Launchd if agent_facts().is_ok() => launchctl(&["kickstart", &agent()]).map(drop),
            Launchd => until_it_works(|| launchctl(&["bootstrap", &domain(), home::as_text(file)?]).map(drop)),
        }
    }

    pub fn stop(self) -> Result<()> {
        match self {
            Systemd => systemctl(&["stop", UNIT_NAME]).map(drop),
            // It is unloaded, so that launchd reads the definition afresh at the next start or login.
            Launchd if agent_facts().is_ok() => {
                launchctl(&["bootout", &agent()])?;
                until_it_works(|| agent_facts().err().map(drop).context("launchd has not unloaded the agent"))
            }
            Launchd => Ok(()),
        }
    }

    pub fn starts_at_login(self) -> bool {
        let disabled = format!("\"{LABEL}\" => disabled");
        match self {
            Systemd => systemctl(&["is-enabled", UNIT_NAME]).is_ok(),
            Launchd => launchctl(&["print-disabled", &domain()]).is_ok_and(|list| !list.contains(&disabled)),
        }
    }

    pub fn pid(self) -> Option<u32> {
        let pid = match self {
            Systemd => systemctl(&["show", "--property=MainPID", "--value", UNIT_NAME]).ok()?.parse().ok(),
            Launchd => agent_facts().ok()?.lines().find_map(|line| line.trim().strip_prefix("pid = ")?.parse().ok()),
        };
        pid.filter(|pid| *pid != 0)
    }

    /// Gives the command that shows the daemon's log.
    pub fn log_command(self, home: &Home) -> String {
        if self == Systemd { "journalctl --user -u clj-mcp".into() } else { format!("tail {}", home.log().display()) }
    }
}

/// `bootout` returns before the agent is unloaded, and `bootstrap` fails for some seconds more.
fn until_it_works(attempt: impl Fn() -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    poll(UNLOAD_TIMEOUT, || {
        outcome = attempt();
        outcome.is_ok()
    });
    outcome
}

fn domain() -> String {
    format!("gui/{}", platform::user_id())
}

fn agent() -> String {
    format!("{}/{LABEL}", domain())
}

/// Fails unless the agent is loaded.
fn agent_facts() -> Result<String> {
    launchctl(&["print", &agent()])
}

fn launchctl(arguments: &[&str]) -> Result<String> {
    output_of(Command::new("launchctl").args(arguments))
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("systemctl");
    // Some clients strip the variable that systemctl finds the manager by.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", platform::user_id()));
    }
    output_of(command.arg("--user").args(arguments))
}

/// Runs a manager's command, and gives what it printed. Nothing reaches the shim's own streams.
fn output_of(command: &mut Command) -> Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn unit_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

fn plist_string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "&#64;");
    format!("<string>{escaped}</string>")
}
