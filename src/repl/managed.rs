//! The process of a managed REPL: finding its server, noticing its end, and ending it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::banner::Banner;
use super::keeper::{KeeperRecord, Launch, ReplDir};
use super::supervisor::ANSWER_TIMEOUT;
use super::{Dialect, End, Runtime, State};
use crate::nrepl::Address;
use crate::os::platform::{self, ProcessId, Signal};

pub const SILENT: &str = "it has stopped answering";
/// A first start may download dependencies for minutes.
const START_LIMIT: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(250);
const KEEPER_TIMEOUT: Duration = Duration::from_secs(5);
const TERM_GRACE: Duration = Duration::from_secs(3);

/// This serves a new launch, a keeper's restart and adoption alike.
pub async fn connect(dir: &ReplDir, launch: &Launch, dialect: Option<Dialect>) -> Result<Runtime, State> {
    let started = Instant::now();
    let mut last_sign_of_life = started;
    let mut banner: Option<Banner> = None;
    while started.elapsed() < START_LIMIT {
        if !dir.is_running() {
            return Err(State::Ended(dir.record().last_exit.map_or(End::Vanished, End::Exited)));
        }
        let record = dir.record();
        // A working keeper takes a dead child off the record within a second.
        if record.process.is_none_or(ProcessId::is_alive) {
            last_sign_of_life = Instant::now();
        } else if last_sign_of_life.elapsed() > KEEPER_TIMEOUT {
            return Err(State::Ended(End::Vanished));
        }
        if let Some(process) = record.process.filter(|process| process.is_alive()) {
            banner.take_if(|banner| banner.process != process);
            let banner = banner.get_or_insert_with(|| Banner::new(process, record.log_start));
            if let Some(runtime) = find_server(dir, launch, &record, banner, dialect).await {
                return Ok(runtime);
            }
        }
        sleep((started.elapsed() / 100).clamp(POLL, SLOWEST_POLL)).await;
    }
    if dir.has_answered() {
        return Err(State::Unreachable(SILENT.into()));
    }
    Err(State::Unreachable(format!("it has offered no nREPL port in {} minutes", START_LIMIT.as_secs() / 60)))
}

async fn find_server(
    dir: &ReplDir,
    launch: &Launch,
    record: &KeeperRecord,
    banner: &mut Banner,
    dialect: Option<Dialect>,
) -> Option<Runtime> {
    let process = banner.process;
    let try_address = async |address| {
        let mut runtime = Runtime::connect(address, ANSWER_TIMEOUT, dialect).await.ok()?;
        runtime.info.pid.get_or_insert(process.pid);
        runtime.info.cwd.get_or_insert_with(|| launch.dir.clone());
        Some(runtime)
    };
    if launch.private && dir.socket().exists() {
        let mut runtime = try_address(Address::Unix(dir.socket())).await?;
        runtime.port = record.proxy_port;
        let _ = dir.save_found_port(process, record.proxy_port.unwrap_or_default());
        return Some(runtime);
    }
    let ports = match dir.found_port(process).or(launch.port) {
        Some(port) => vec![port],
        None => banner.ports(dir).await,
    };
    for port in ports {
        if let Some(runtime) = try_address(Address::Tcp("localhost".into(), port)).await {
            let _ = dir.save_found_port(process, port);
            return Some(runtime);
        }
    }
    None
}

/// Ends the child's process group and its keeper: TERM, then KILL. Then removes the folder.
pub async fn stop(dir: &ReplDir) {
    dir.mark_stopping();
    let started = Instant::now();
    let mut asked: Option<ProcessId> = None;
    while dir.is_running() && started.elapsed() < 2 * TERM_GRACE {
        let record = dir.record();
        let is_overdue = started.elapsed() > TERM_GRACE;
        match record.process.filter(|process| process.is_alive()) {
            Some(process) if is_overdue => platform::signal_group(process.pid, Signal::Kill),
            Some(process) if asked.replace(process) != Some(process) => {
                platform::signal_group(process.pid, Signal::Terminate);
                platform::signal_group(process.pid, Signal::Continue);
            }
            Some(_) => {}
            // With its child gone, a keeper has nothing left to keep.
            None if asked.is_some() || is_overdue => drop(record.keeper.inspect(|keeper| keeper.signal(Signal::Kill))),
            None => {}
        }
        sleep(POLL).await;
    }
    if let Some(leader) = asked {
        end_stragglers(leader, started).await;
    }
    dir.delete().await;
}

/// A launcher such as Leiningen may exit before the JVM that it started. A group's id is not reused while it has members.
async fn end_stragglers(leader: ProcessId, started: Instant) {
    while platform::group_exists(leader.pid) {
        if started.elapsed() > TERM_GRACE {
            return platform::signal_group(leader.pid, Signal::Kill);
        }
        sleep(POLL).await;
    }
}
