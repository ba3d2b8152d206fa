//! `clj-mcp doctor`

use std::process::ExitCode;

use anyhow::Result;

use crate::base::text;
use crate::base::wire::Finding;
use crate::cli::doctor;
use crate::cli::{exit_code, say};

/// Check the daemon, the service, this project and the clients, and give each fault's fix. Exits 1 if there is one
#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let findings = doctor::examine()?;
        let faults = findings.iter().filter(|finding| finding.fix.is_some()).count();
        if self.json {
            say(serde_json::to_string_pretty(&findings)?)?;
        } else {
            findings.iter().try_for_each(show)?;
            say(if faults == 0 { "No faults.".into() } else { format!("{}.", text::count(faults, "fault")) })?;
        }
        Ok(exit_code(faults > 0))
    }
}

fn show(Finding { topic, text, fix }: &Finding) -> Result<()> {
    match fix {
        None => say(format!("ok    {topic}: {text}")),
        Some(fix) => say(format!("FAULT {topic}: {text}\n      Fix: {fix}")),
    }
}
