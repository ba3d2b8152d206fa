//! `clj-mcp hook`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::hook::{Hook, Journal, Level};
use crate::cli::say;
use crate::os::home;

/// Claude Code shows the model the error of a hook that exits with this.
const BLOCKING_ERROR: u8 = 2;

/// Claude Code's hook: repairs delimiters in the Clojure files that it writes. Reads one event on standard input
#[derive(clap::Args)]
#[command(after_help = "`clj-mcp setup claude --hooks` installs it. Exit codes: 0 handled, 1 bad usage, 2 failure.")]
pub struct Arguments {
    /// Format each Clojure file after a write or an edit
    #[arg(long)]
    cljfmt: bool,
    /// Keep an edit that cannot be repaired
    #[arg(long)]
    no_revert: bool,
    /// Append each outcome, as EDN, to ~/.clojure-mcp-light/stats.log
    #[arg(long)]
    stats: bool,
    /// Append the outcomes to this file instead
    #[arg(long, value_name = "PATH")]
    stats_file: Option<PathBuf>,
    /// Log at this level and above
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<Level>,
    /// Where to log
    #[arg(long, value_name = "PATH", default_value = ".clojure-mcp-light-hooks.log")]
    log_file: PathBuf,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let usual_stats = || home::user_home().ok().map(|home| home.join(".clojure-mcp-light/stats.log"));
        let stats = self.stats_file.or_else(|| self.stats.then(usual_stats)?);
        let journal = Journal { stats, log: self.log_level.map(|level| (self.log_file, level)) };
        let hook = Hook { formats: self.cljfmt, reverts: !self.no_revert, journal };
        let event = std::io::read_to_string(std::io::stdin())
            .map_err(anyhow::Error::from)
            .and_then(|input| Ok(serde_json::from_str(&input)?))
            .context("standard input is not a hook event");
        match event.and_then(|event| hook.answer(&event)) {
            Ok(answer) => answer.map_or(Ok(()), say).map(|()| ExitCode::SUCCESS),
            Err(error) => {
                hook.journal.log(Level::Error, format_args!("{error:#}"));
                let _ = writeln!(std::io::stderr(), "clj-mcp hook: {error:#}");
                Ok(BLOCKING_ERROR.into())
            }
        }
    }
}
