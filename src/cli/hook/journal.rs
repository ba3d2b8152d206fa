//! The hook's optional records: statistics as EDN, and a log. Failing to write one never fails an edit.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::os::home;
use crate::syntax::edn::quote;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Fatal,
    Report,
}

#[derive(clap::Args)]
pub struct Journal {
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

impl Journal {
    pub fn record(&self, outcomes: &[&str], event: &str, file: &Path) {
        self.log(Level::Info, format_args!("{event} {}: {}", file.display(), outcomes.join(", ")));
        let usual = || home::user_home().ok().map(|home| home.join(".clojure-mcp-light/stats.log"));
        let Some(stats) = self.stats_file.clone().or_else(|| self.stats.then(usual)?) else { return };
        let (time, event, file) = (now(), quote(event), quote(&file.to_string_lossy()));
        let entry =
            |kind| format!("{{:event-type :{kind}, :timestamp \"{time}\", :hook-event {event}, :file-path {file}}}\n");
        append(&stats, &outcomes.iter().map(entry).collect::<String>());
    }

    pub fn log(&self, level: Level, message: fmt::Arguments<'_>) {
        if self.log_level.is_some_and(|least| level >= least) {
            append(&self.log_file, &format!("{} {level:?} {message}\n", now()));
        }
    }
}

/// Appends in one write, so that the lines of hooks that run together stay whole.
fn append(path: &Path, lines: &str) {
    let _ = std::fs::create_dir_all(path.parent().unwrap_or(path));
    let file = std::fs::File::options().create(true).append(true).open(path);
    let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
