//! The login service: the daemon under systemd or launchd.
//!
//! The definition on disk is the only record that one is installed. Stopping the service never ends a REPL.

pub mod command;
mod launchd;
mod systemd;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
pub use launchd::Launchd;
pub use systemd::Systemd;

use crate::os::home::{self, Home};
use crate::os::write_atomically;

const HOME_VARIABLE: &str = "CLJ_MCP_HOME";
const PORT_VARIABLE: &str = "CLJ_MCP_HTTP_PORT";

pub trait Manager {
    /// Says where the definition goes, under the user's home.
    fn file(&self) -> &'static str;
    /// `variables` is a series of [`Manager::variable`].
    fn definition(&self, program: &str, variables: &str) -> String;
    /// Gives the part of a definition that names the program.
    fn program(&self, program: &str) -> String;
    /// Gives the part of a definition that sets a variable.
    fn variable(&self, name: &str, value: &str) -> String;
    /// Tells the manager that the definition has changed or gone, if it keeps a copy.
    fn reload(&self) -> Result<()> {
        Ok(())
    }
    fn enable(&self) -> Result<()>;
    fn disable(&self) -> Result<()>;
    fn start(&self, file: &Path) -> Result<()>;
    fn stop(&self) -> Result<()>;
    fn starts_at_login(&self) -> bool;
    fn pid(&self) -> Option<u32>;
    /// Gives the command that shows the daemon's log.
    fn log_command(&self, home: &Home) -> String;
}

pub struct Service {
    pub manager: &'static dyn Manager,
    pub file: PathBuf,
}

impl Service {
    /// Finds this system's service, installed or not.
    pub fn find() -> Result<Self> {
        let manager: &dyn Manager = if cfg!(target_os = "macos") { &Launchd } else { &Systemd };
        Ok(Self { manager, file: home::user_home()?.join(manager.file()) })
    }

    /// Finds the installed service, if it serves `home`.
    pub fn of(home: &Home) -> Option<Self> {
        let service = Self::find().ok()?;
        let definition = fs::read_to_string(&service.file).ok()?;
        let serves = if definition.contains(HOME_VARIABLE) {
            definition.contains(&service.manager.variable(HOME_VARIABLE, home.dir().to_str()?))
        } else {
            home.is_default()
        };
        serves.then_some(service)
    }

    /// Gives what `install` would write now.
    pub fn definition(&self, home: &Home) -> Result<String> {
        let mut variables = self.manager.variable(HOME_VARIABLE, home::as_text(home.dir())?);
        if let Some(port) = std::env::var(PORT_VARIABLE).ok().filter(|port| !port.is_empty()) {
            let port: u16 = port.parse().with_context(|| format!("{PORT_VARIABLE} is `{port}`, which is no port"))?;
            variables += &self.manager.variable(PORT_VARIABLE, &port.to_string());
        }
        Ok(self.manager.definition(&home::lasting_program("clj-mcpd")?, &variables))
    }

    /// Says whether the service runs the daemon that is installed beside this program.
    pub fn runs_our_daemon(&self) -> bool {
        let definition = fs::read_to_string(&self.file).unwrap_or_default();
        home::lasting_program("clj-mcpd").is_ok_and(|program| definition.contains(&self.manager.program(&program)))
    }

    /// Sets the daemon to start at login, and tells whether the definition changed. A failure leaves things as they were.
    pub fn install(&self, home: &Home) -> Result<bool> {
        let (old, new) = (fs::read(&self.file).ok(), self.definition(home)?);
        let is_changed = old.as_deref() != Some(new.as_bytes());
        if is_changed {
            fs::create_dir_all(self.file.parent().unwrap_or(&self.file))
                .and_then(|()| write_atomically(&self.file, new.as_bytes()))
                .with_context(|| format!("cannot write {}", self.file.display()))?;
        }
        self.manager.reload().and_then(|()| self.manager.enable()).map(|()| is_changed).inspect_err(|_| {
            let _ = old.map_or_else(|| fs::remove_file(&self.file), |old| write_atomically(&self.file, &old));
        })
    }

    /// The definition goes even if the manager cannot be reached; that failure is the inner result.
    pub fn uninstall(&self) -> Result<Result<()>> {
        let disabled = self.manager.disable();
        fs::remove_file(&self.file).with_context(|| format!("cannot remove {}", self.file.display()))?;
        Ok(disabled.and_then(|()| self.manager.reload()))
    }

    pub fn start(&self) -> Result<()> {
        self.manager.start(&self.file)
    }
}

/// Runs a manager's command, and gives what it printed. Nothing reaches the shim's own streams.
fn output_of(command: &mut Command) -> Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
