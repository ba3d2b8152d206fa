//! `clj-mcp test`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde_json::json;

use super::remote::SessionFlags;
use super::{exit_code, say};
use crate::fs::{Walk, Watch, is_clojure_source};
use crate::project::index::MAX_ENTRIES;

/// An editor's save is several events, and a checkout many.
const SETTLE_TIME: Duration = Duration::from_millis(50);
/// Some file systems send no events.
const POLL_INTERVAL: Duration = Duration::from_secs(3);

/// Run the project's tests in a JVM of their own. Exits 1 if they fail
#[derive(clap::Args)]
pub struct Arguments {
    /// changed, failed, all, or namespaces, tests, paths and a :selector [default: changed]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Leave these out
    #[arg(long, short = 'x', value_name = "TARGET")]
    exclude: Vec<String>,
    /// Run again whenever a file changes, until Ctrl-C
    #[arg(long, short)]
    watch: bool,
    /// Never reuse the warm JVM
    #[arg(long, conflicts_with = "repl")]
    fresh: bool,
    /// Reload this REPL and run the tests there
    #[arg(long, value_name = "NAME")]
    repl: Option<String>,
    /// [default: 600000]
    #[arg(long, value_name = "MS")]
    timeout: Option<u64>,
    #[command(flatten)]
    flags: SessionFlags,
}

type Listing = Vec<(PathBuf, Option<SystemTime>)>;

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        if !self.watch {
            return self.run_once().map(exit_code);
        }
        let root = self.flags.root()?;
        let root = root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
        loop {
            let before = list(&root)?.0;
            self.run_once()?;
            // Only a source file counts as changed during a run, since the tests themselves may write others.
            let after = list(&root)?.0;
            let sources = |listing: &Listing| {
                listing.iter().filter(|(path, _)| is_clojure_source(path)).cloned().collect::<Listing>()
            };
            if sources(&before) == sources(&after) {
                say("Waiting for a change.")?;
                await_change(&root, &after)?;
            }
            say("")?;
        }
    }

    /// Gives whether it failed.
    fn run_once(&self) -> Result<bool> {
        let words: Vec<String> =
            self.targets.iter().cloned().chain(self.exclude.iter().map(|it| format!("-{it}"))).collect();
        let arguments =
            json!({"target": words.join(" "), "fresh": self.fresh, "repl": self.repl, "timeout_ms": self.timeout});
        let result = self.flags.call("clojure_test", arguments)?;
        say(&result.text)?;
        Ok(result.failed)
    }
}

/// The project's files with their times, and its folders.
fn list(root: &Path) -> Result<(Listing, Vec<PathBuf>)> {
    let found = Walk::of_project(root, MAX_ENTRIES).all(&Default::default())?;
    let dated = |path: PathBuf| {
        let time = path.metadata().ok().map(|file| crate::os::changed_at(&file));
        (path, time)
    };
    Ok((found.paths.into_iter().map(dated).collect(), found.folders))
}

fn await_change(root: &Path, known: &Listing) -> Result<()> {
    let (wake, woken) = mpsc::sync_channel(1);
    let _watch = Watch::new(list(root)?.1.into_iter().collect(), Arc::new(move |_| _ = wake.try_send(())));
    while list(root)?.0 == *known {
        let _ = woken.recv_timeout(POLL_INTERVAL);
        std::thread::sleep(SETTLE_TIME);
    }
    Ok(())
}
