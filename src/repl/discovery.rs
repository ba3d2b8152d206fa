//! Finds the nREPL servers on this machine. Only port files and processes that look like Clojure are asked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Pool, Runtime, port_file};
use crate::base::blocking;
use crate::nrepl::Address;
use crate::os::platform;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct FoundServer {
    pub port: u16,
    pub dialect: &'static str,
    pub dir: Option<PathBuf>,
    /// Its name in the pool, if we launched it.
    pub managed_as: Option<String>,
}

/// The servers that answer, in the order of their ports.
pub async fn find_servers(pool: &Pool, project: PathBuf) -> Vec<FoundServer> {
    let candidates = blocking(move || {
        let named = port_file::all(&project).flatten().map(|(port, _)| (port, Some(project.clone())));
        Ok(named.chain(clojure_ports()).collect::<BTreeMap<_, _>>())
    });
    let mut candidates = candidates.await.unwrap_or_default();
    let mut servers = Vec::new();
    for repl in pool.all().into_iter().filter(|repl| repl.is_managed()) {
        if let (Some(runtime), Some(port)) = (repl.runtime(), repl.status().port) {
            candidates.remove(&port);
            let (dialect, dir) = (runtime.dialect.name(), runtime.info.cwd.clone());
            servers.push(FoundServer { port, dialect, dir, managed_as: Some(repl.name.clone()) });
        }
    }
    let probes = candidates.into_iter().map(|(port, dir)| async move {
        let runtime = Runtime::connect(Address::Tcp("localhost".into(), port), PROBE_TIMEOUT, None).await.ok()?;
        let (dialect, dir) = (runtime.dialect.name(), runtime.info.cwd.clone().or(dir));
        Some(FoundServer { port, dialect, dir, managed_as: None })
    });
    servers.extend(futures::future::join_all(probes).await.into_iter().flatten());
    servers.sort_by_key(|server| server.port);
    servers
}

/// Each listening TCP port that loopback reaches, with its pid. This reads every process's descriptors.
pub(super) fn listening_ports() -> Vec<(u32, u16)> {
    let is_local_tcp = |listener: &listeners::Listener| {
        let ip = listener.socket.ip().to_canonical();
        listener.protocol == listeners::Protocol::TCP
            && listener.state == listeners::SocketState::Listen
            && (ip.is_loopback() || ip.is_unspecified())
    };
    let all = listeners::get_all().unwrap_or_default();
    all.into_iter().filter(is_local_tcp).map(|listener| (listener.process.pid, listener.socket.port())).collect()
}

/// Gives each port with its process's working folder.
fn clojure_ports() -> BTreeMap<u16, Option<PathBuf>> {
    let listening = listening_ports();
    let mut pids: Vec<Pid> = listening.iter().map(|(pid, _)| Pid::from_u32(*pid)).collect();
    pids.sort();
    pids.dedup();
    let facts = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    let facts = facts.with_user(UpdateKind::Always).without_tasks();
    let Ok(mut system) = System::new() else { return BTreeMap::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, facts);
    let candidate = |(pid, port)| {
        let process = system.process(Pid::from_u32(pid))?;
        let is_own = process.user_id().is_some_and(|user| **user == platform::user_id());
        (is_own && looks_like_clojure(process)).then(|| (port, process.cwd().map(PathBuf::from)))
    };
    listening.into_iter().filter_map(candidate).collect()
}

fn looks_like_clojure(process: &Process) -> bool {
    let words: Vec<_> = process.cmd().iter().map(|word| word.to_string_lossy()).collect();
    let mentions = |names: &[&str]| words.iter().any(|word| names.iter().any(|name| word.contains(name)));
    let program = words.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
    match program {
        "bb" | "babashka" => true,
        "java" => mentions(&["clojure", "nrepl", "leiningen", "shadow"]),
        _ => mentions(&["nbb", "basilisp"]) && mentions(&["nrepl"]),
    }
}
