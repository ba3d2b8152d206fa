//! `clj-mcp service install|uninstall`

use anyhow::{Context, Result};

use crate::cli::client;
use crate::cli::say;
use crate::cli::service::Service;
use crate::os::home::Home;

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
            Self::Install { print: false } => install(&service, &Home::find()?),
            Self::Uninstall => uninstall(&service),
        }
    }
}

fn install(service: &Service, home: &Home) -> Result<()> {
    let is_changed = service
        .install(home)
        .context("the service was not installed (clients still start the daemon when they need it)")?;
    let (file, log) = (service.file.display(), service.manager.log_command(home));
    if !is_changed && service.manager.pid().is_some() {
        return say(format!("The service in {file} is already installed and running."));
    }
    client::stop(home)?;
    service.start().with_context(|| format!("the service is installed, but does not start (see `{log}`)"))?;
    let pid = client::connect_or_start(home)?.greeting.pid;
    say(format!("Installed {file}.\nThe daemon is running, with pid {pid}, and starts at login. Its log: `{log}`"))
}

fn uninstall(service: &Service) -> Result<()> {
    if !service.file.exists() {
        return say("No service is installed.");
    }
    if let Err(error) = service.uninstall()? {
        say(format!("The service could not be stopped: {error:#}"))?;
    }
    say(format!(
        "Removed {}.\nManaged REPLs keep running, and clients start the daemon when they need it.",
        service.file.display()
    ))
}
