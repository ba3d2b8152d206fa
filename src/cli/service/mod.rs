//! The login service: the daemon under systemd or launchd.
//!
//! The definition on disk is the only record that one is installed. Stopping the service never ends a REPL.

mod manager;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
pub use manager::Manager;

use super::{client, say};
use crate::os::home::{self, Home};
use crate::os::write_atomically;

const HOME_VARIABLE: &str = "CLJ_MCP_HOME";
const PORT_VARIABLE: &str = "CLJ_MCP_HTTP_PORT";

/// Start the daemon at login, under systemd or launchd
#[derive(clap::Subcommand)]
pub enum Action {
    /// Install the service and move the daemon under it. Managed REPLs keep running
    Install {
        /// Print the unit or property list, and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Stop the service and remove it. Managed REPLs keep running
    Uninstall,
}

impl Action {
    pub fn run(self) -> Result<()> {
        let service = Service::find()?;
        match self {
            Self::Install { print: true } => say(service.definition(&Home::find()?)?.trim_end()),
            Self::Install { print: false } => service.install(&Home::find()?),
            Self::Uninstall => service.uninstall(),
        }
    }
}

pub struct Service {
    pub manager: Manager,
    pub file: PathBuf,
}

impl Service {
    /// Finds this system's service, installed or not.
    fn find() -> Result<Self> {
        let home = home::user_home()?;
        Ok(if cfg!(target_os = "macos") {
            Self { manager: Manager::Launchd, file: home.join("Library/LaunchAgents/clj-mcp.plist") }
        } else {
            Self { manager: Manager::Systemd, file: home.join(".config/systemd/user/clj-mcp.service") }
        })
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
    fn definition(&self, home: &Home) -> Result<String> {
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

    fn install(&self, home: &Home) -> Result<()> {
        let failure = "the service was not installed (clients still start the daemon when they need it)";
        let is_changed = self.enable(home).context(failure)?;
        let (file, log) = (self.file.display(), self.manager.log_command(home));
        if !is_changed && self.manager.pid().is_some() {
            return say(format!("The service in {file} is already installed and running."));
        }
        client::stop(home)?;
        let started = self.manager.start(&self.file);
        started.with_context(|| format!("the service is installed, but does not start (see `{log}`)"))?;
        let pid = client::connect_or_start(home)?.greeting.pid;
        say(format!("Installed {file}.\nThe daemon is running, with pid {pid}, and starts at login. Its log: `{log}`"))
    }

    /// Sets the daemon to start at login, and tells whether the definition changed. A failure leaves things as they were.
    fn enable(&self, home: &Home) -> Result<bool> {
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

    /// The definition goes even if the manager cannot be reached.
    fn uninstall(&self) -> Result<()> {
        if !self.file.exists() {
            return say("No service is installed.");
        }
        let (file, disabled) = (self.file.display(), self.manager.disable());
        fs::remove_file(&self.file).with_context(|| format!("cannot remove {file}"))?;
        if let Err(error) = disabled.and_then(|()| self.manager.reload()) {
            say(format!("The service could not be stopped: {error:#}"))?;
        }
        say(format!("Removed {file}.\nManaged REPLs keep running, and clients start the daemon when they need it."))
    }
}
