//! The detached parent of one managed REPL. It holds the child's pipes, rotates its log and records its exit,
//! so the REPL needs nothing from the daemon.
//!
//! Keeper and daemon share only a [`ReplDir`]. The keeper's standard input is that folder's lock, already taken.

mod port_proxy;
mod repl_dir;

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use repl_dir::{KeeperRecord, Launch, ReplDir};

use crate::os::RotatingLog;
use crate::os::platform::{self, ProcessId, Signal};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A REPL that fails this many times in a row, each within [`HEALTHY_LIFE`], is left down.
const MAX_QUICK_FAILURES: u32 = 6;
const HEALTHY_LIFE: Duration = Duration::from_secs(60);

pub fn run(dir: &ReplDir) -> Result<()> {
    let launch = dir.launch()?;
    // An open folder keeps its id, and no new folder can get it.
    let _folder = std::fs::File::open(&launch.dir);
    let mut record = KeeperRecord { keeper: ProcessId::of(std::process::id()), ..KeeperRecord::default() };
    let mut quick_failures = 0;
    while !dir.is_stopping() {
        let started = Instant::now();
        let status = run_child(dir, &launch, &mut record);
        record.process = None;
        record.last_exit = Some(status.as_ref().map_or_else(|error| format!("did not start: {error:#}"), describe));
        dir.save(&record)?;
        quick_failures = if started.elapsed() < HEALTHY_LIFE { quick_failures + 1 } else { 1 };
        let has_failed = status.is_ok_and(|status| !status.success());
        if !launch.restart_on_failure || !has_failed || quick_failures == MAX_QUICK_FAILURES {
            break;
        }
        std::thread::sleep(FIRST_BACKOFF * 2u32.pow(quick_failures - 1));
    }
    Ok(())
}

fn run_child(dir: &ReplDir, launch: &Launch, record: &mut KeeperRecord) -> Result<ExitStatus> {
    let (program, arguments) = launch.command.split_first().context("the command is empty")?;
    let (mut output, child_output) = io::pipe()?;
    let mut command = Command::new(program);
    platform::lead_group(&mut command).args(arguments).current_dir(&launch.dir);
    command.stdin(if launch.holds_input { Stdio::piped() } else { Stdio::null() });
    command.stdout(child_output.try_clone()?).stderr(child_output);
    if launch.private {
        let _ = std::fs::remove_file(dir.socket());
        command.env("CLJ_MCP_NREPL_SOCKET", dir.socket());
        if record.proxy_port.is_none() {
            record.proxy_port = Some(port_proxy::open(dir.socket())?);
        }
        command.env("CLJ_MCP_NREPL_PORT", record.proxy_port.unwrap_or_default().to_string());
        if let Some(script) = &launch.node_script {
            let own = std::env::var("NODE_OPTIONS").unwrap_or_default();
            command.env("NODE_OPTIONS", format!("--require {} {own}", serde_json::to_string(script)?));
        }
    }
    record.log_start = dir.log().metadata().map_or(0, |log| log.len());
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    drop(command);
    let _input = child.stdin.take();
    record.process = ProcessId::of(child.id());
    // A REPL that is on no record could never be found or stopped.
    let recorded = dir.save(record).inspect_err(|_| platform::signal_group(child.id(), Signal::Kill));

    let (mut log, (drained, is_drained)) = (RotatingLog::new(dir.log()), mpsc::channel());
    std::thread::spawn(move || {
        // What a full disk refuses is dropped, since a child whose pipe is not drained hangs.
        while io::copy(&mut output, &mut log).is_err() {}
        drained.send(())
    });
    let status = child.wait()?;
    platform::signal_group(child.id(), Signal::Terminate);
    let _ = is_drained.recv_timeout(Duration::from_millis(500));
    recorded.map(|()| status)
}

fn describe(status: &ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed by signal {}", platform::exit_signal(*status).unwrap_or_default()),
    }
}
