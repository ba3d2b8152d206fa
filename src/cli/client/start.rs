//! Starting the daemon, once however many clients ask; stopping it; and replacing an older one.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::{Connection, connect};
use crate::base::wire;
use crate::cli::service::Service;
use crate::os::home::{self, Home};
use crate::os::platform::{self, ProcessId, Signal};

const START_TIMEOUT: Duration = Duration::from_secs(15);
/// An older daemon gets this long to finish its calls before we use it for now.
const RETIRE_TIMEOUT: Duration = Duration::from_millis(700);
/// A service that was started gets this long to take the lock. launchd does not wait for that.
const SERVICE_START_TIMEOUT: Duration = Duration::from_secs(5);
/// This is longer than the daemon waits for its running calls.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The daemon gets these variables, and `CLJ_MCP_*`. The rest may hold one client's keys.
const DAEMON_VARIABLES: &str = "HOME USER LOGNAME SHELL PATH LANG TMPDIR TZ SSL_CERT_FILE SSL_CERT_DIR";

pub fn connect_or_start(home: &Home) -> Result<Connection> {
    if let Some(connection) = connect(home)?.filter(|connection| !is_older(connection)) {
        return Ok(connection);
    }
    home.create()?;
    let turn = home::open_lock(&home.dir().join("start.lock"))?;
    let (has_turn, seconds) = (poll(START_TIMEOUT, || turn.try_lock().is_ok()), START_TIMEOUT.as_secs());
    ensure!(has_turn, "another client has been starting the daemon for {seconds} s; see {}", home.log().display());
    let connection = reach(home)?;
    if !is_older(&connection) {
        return Ok(connection);
    }
    // The daemon may be retiring already, and hang up.
    let _ = connection.ask(wire::Command::Retire { successor: home::sibling_program("clj-mcpd")? });
    poll(RETIRE_TIMEOUT, || connect(home).is_ok_and(|connection| connection.is_some_and(|ours| !is_older(&ours))));
    reach(home)
}

/// Connects to whichever daemon runs, or starts one.
fn reach(home: &Home) -> Result<Connection> {
    let started = Instant::now();
    loop {
        if let Some(connection) = connect(home)? {
            return Ok(connection);
        }
        if started.elapsed() > START_TIMEOUT {
            bail!("the daemon does not listen on {}; see {}", home.socket().display(), home.log().display());
        }
        if !is_running(home) {
            // A failure is final, unless another daemon has just won the race.
            start(home).or_else(|error| if is_running(home) { Ok(()) } else { Err(error) })?;
            continue;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// A service that cannot start, as in a container that shares this `HOME`, must not keep clients from working.
fn start(home: &Home) -> Result<()> {
    let is_starting = Service::of(home).is_some_and(|service| service.manager.start(&service.file).is_ok());
    if is_starting && poll(SERVICE_START_TIMEOUT, || is_running(home)) { Ok(()) } else { spawn(home) }
}

/// Stops the daemon, if one runs, and leaves managed REPLs running. Signals reach one that has hung, too.
pub fn stop(home: &Home) -> Result<()> {
    // The manager would restart a daemon that had to be killed.
    if let Some(service) = Service::of(home) {
        let _ = service.manager.stop();
    }
    // A connected client may start the next daemon at once, and that one is not ours to stop.
    let mut daemon = None;
    for signal in [Signal::Terminate, Signal::Kill] {
        daemon = daemon.or_else(|| daemon_process(home).filter(|daemon| daemon.is_alive()));
        daemon.inspect(|daemon| daemon.signal(signal));
        if poll(EXIT_TIMEOUT, || !is_running(home) || (daemon.is_some() && daemon_process(home) != daemon)) {
            return Ok(());
        }
    }
    bail!("the daemon does not stop; it holds {}", home.daemon_lock().display())
}

/// Waits for a daemon that holds the lock but has no socket: it is starting or leaving, or must be told to bind again.
pub fn restore_socket(home: &Home) {
    if !home.socket().exists() && is_running(home) {
        let is_settled = || home.socket().exists() || !is_running(home);
        if !poll(20 * POLL_INTERVAL, is_settled) {
            daemon_process(home).inspect(|daemon| daemon.signal(Signal::Hangup));
            poll(SERVICE_START_TIMEOUT, is_settled);
        }
    }
}

/// Says whether a daemon holds the lock.
pub fn is_running(home: &Home) -> bool {
    File::open(home.daemon_lock()).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn daemon_process(home: &Home) -> Option<ProcessId> {
    serde_json::from_slice(&std::fs::read(home.daemon_lock()).ok()?).ok()
}

/// Gives false if the time ran out first.
pub fn poll(timeout: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() > timeout {
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

pub fn is_older(connection: &Connection) -> bool {
    let numbers =
        |version: &str| version.split(['.', '-', '+']).take(3).flat_map(str::parse::<u64>).collect::<Vec<_>>();
    numbers(&connection.greeting.version) < numbers(crate::VERSION)
}

/// Starts a detached daemon, and waits until it is ready or says why not.
fn spawn(home: &Home) -> Result<()> {
    let program = home::sibling_program("clj-mcpd")?;
    let is_passed = |name: &str| name.starts_with("CLJ_MCP_") || DAEMON_VARIABLES.split(' ').any(|known| known == name);
    let mut command = Command::new(&program);
    command.arg("--detached").current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    command.env("CLJ_MCP_HOME", home.dir());
    let mut launcher =
        platform::detach(&mut command).spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let report = launcher.stderr.take().context("no pipe from the daemon")?;
    launcher.wait()?;
    let mut reason = Vec::new();
    for line in BufReader::new(report).lines().map_while(Result::ok) {
        if line == "ready" {
            return Ok(());
        }
        reason.push(line);
    }
    bail!("the daemon failed to start: {}", if reason.is_empty() { "it exited".into() } else { reason.join("\n") })
}
