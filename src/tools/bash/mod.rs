mod checks;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::os::process::{self, Captured, Ending, Finished};
use crate::repl::helper::{Function, Helper};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

const DEFAULT_TIMEOUT_MS: u64 = 180_000;
/// For both streams together. Standard error gets half of it, or what standard output leaves.
const OUTPUT_BYTES: usize = 8000;
/// Linux allows one argument no more.
const MAX_COMMAND_BYTES: usize = (128 << 10) - 1;
const REPL_TIMEOUT: Duration = Duration::from_secs(30);

static SHELL: Helper = Helper { name: "clj-mcp.shell", source: include_str!("shell.clj"), needs: &[] };
static RUN: Function<(String, String, [String; 2], u128, usize), RanInRepl> = Function::new(&SHELL, "run");
static CANCEL: Function<(String,), ()> = Function::new(&SHELL, "cancel");

/// Each stream is what was kept of it, with a character for each byte, and its whole length.
#[derive(Deserialize)]
struct RanInRepl {
    /// This is `None` after a timeout.
    code: Option<i32>,
    out: (String, usize),
    err: (String, usize),
}

/// Run a shell command. Long output keeps its start and end. A timeout ends all that the command started.
#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    command: String,
    /// Default: the project.
    working_directory: Option<String>,
    /// Default 180000.
    timeout_ms: Option<u64>,
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const TITLE: &str = "Run a shell command";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        ensure!(!self.command.trim().is_empty(), "`command` is empty.");
        ensure!(
            self.command.len() <= MAX_COMMAND_BYTES,
            "A command must be under 128 KiB. Write a script and run that."
        );
        let config = call.config.tool_config(Self::NAME);
        let timeout_ms =
            self.timeout_ms.filter(|ms| *ms > 0).or(config.default_timeout_ms).unwrap_or(DEFAULT_TIMEOUT_MS);
        let timeout = Duration::from_millis(timeout_ms.min(u32::MAX.into()));
        let folder = self.working_directory.or(config.working_dir);

        let command = self.command.clone();
        let checked = call.blocking(move |call| {
            let folder = call.path(folder.as_deref().unwrap_or("."))?.into_folder()?;
            checks::check(&command, &folder, call)?;
            Ok(folder)
        });
        let folder = checked.await?;

        let wants_repl = config.bash_over_nrepl.unwrap_or(call.config.bash_over_nrepl);
        let finished = if wants_repl && repl_choice::locate(call, &Target::default()).await?.is_some() {
            run_in_repl(call, &self.command, &folder, timeout).await?
        } else {
            let start = folder.clone();
            let mut bash = call.env().command(call.blocking(move |call| call.env().which("bash", &start)).await?);
            bash.args(["-c", "--", &self.command]).current_dir(&folder);
            process::run(bash, timeout, &call.job.cancel, OUTPUT_BYTES / 2).await.context("Cannot run bash")?
        };
        Ok(report(&finished, timeout).into())
    }
}

fn report(Finished { ending, out, err }: &Finished, timeout: Duration) -> String {
    let mut text = match ending {
        Ending::Exited(code) => format!("Exit code: {code}"),
        Ending::TimedOut => format!("Exit code: -1 (timed out after {} ms, and was ended)", timeout.as_millis()),
        Ending::Cancelled => "Exit code: -1 (cancelled)".into(),
    };
    let for_errors = err.length.min(OUTPUT_BYTES - out.length.min(OUTPUT_BYTES / 2));
    for (name, printed) in [("output", out.text(OUTPUT_BYTES - for_errors)), ("error", err.text(for_errors))] {
        if !printed.is_empty() {
            text += &format!("\nStandard {name}:\n{printed}");
        }
    }
    text
}

/// As a child of the REPL's JVM, and so on its machine and with its environment.
async fn run_in_repl(call: &Call, command: &str, folder: &Path, timeout: Duration) -> Result<Finished> {
    let runtime = repl_choice::resolve(call, Target::default(), REPL_TIMEOUT).await?.runtime;
    let dialect = runtime.dialect.name();
    ensure!(runtime.capabilities().runs_helpers, "`:bash-over-nrepl` needs a JVM, but the REPL is {dialect}.");
    // The JVM outlasts the daemon, so a counter of ours would repeat its ids.
    let id = getrandom::u64()?.to_string();
    // In a container the project has another path, so its folders are named from the REPL's own.
    let folders =
        [folder, folder.strip_prefix(call.root()).unwrap_or(folder)].map(|path| path.to_string_lossy().into());
    let arguments = (id.clone(), command.into(), folders, timeout.as_millis(), OUTPUT_BYTES / 2);
    let Some(ran) = call.job.cancel.run_until_cancelled(runtime.call(&RUN, arguments, timeout + REPL_TIMEOUT)).await
    else {
        runtime.call(&CANCEL, (id,), REPL_TIMEOUT).await?;
        bail!("The command was cancelled.");
    };
    let RanInRepl { code, out, err } = ran?;
    let captured = |(kept, length): (String, usize)| Captured {
        head: kept.chars().map(|byte| byte as u8).collect(),
        length,
        ..Captured::default()
    };
    Ok(Finished { ending: code.map_or(Ending::TimedOut, Ending::Exited), out: captured(out), err: captured(err) })
}
