//! Finds the nREPL servers on this machine. Only port files and processes that look like Clojure are asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Dialect, Pool, Runtime, port_file};
use crate::base::blocking;
use crate::nrepl::Address;
use crate::os::{FileId, platform};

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

impl Runtime {
    /// The folder that this server runs in, if that is provably not the project's. A copy of a project has the
    /// original's port file, and a server in a container has its own name for the project. This blocks.
    pub fn foreign_folder(&self, project: &Path) -> Option<PathBuf> {
        let folder = FileId::of_folder(project).ok().flatten();
        if folder.is_some() && *self.known_folder.lock() == folder {
            return None;
        }
        let actual = match self.info.pid {
            Some(pid) => clojure_folders(&[pid]).remove(&pid),
            None if self.dialect == Dialect::Unknown => None,
            None => self.port.and_then(|port| clojure_ports().remove(&port)),
        };
        let stated = self.info.cwd.as_ref().map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.clone()));
        let is_outside = |dir: &PathBuf| !dir.starts_with(project);
        let foreign = match actual.flatten() {
            // A JVM whose folder was moved goes on using the old path as well.
            Some(actual) => [Some(actual), stated].into_iter().flatten().find(is_outside),
            None => {
                stated.filter(is_outside).filter(|dir| port_file::all(dir).flatten().any(|it| Some(it.0) == self.port))
            }
        };
        *self.known_folder.lock() = folder.filter(|_| foreign.is_none());
        foreign
    }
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
    let folders = clojure_folders(&listening.iter().map(|(pid, _)| *pid).collect::<Vec<_>>());
    listening.into_iter().filter_map(|(pid, port)| Some((port, folders.get(&pid)?.clone()))).collect()
}

/// Gives those of the processes that are this user's and look like Clojure, each with its working folder.
fn clojure_folders(pids: &[u32]) -> BTreeMap<u32, Option<PathBuf>> {
    let mut pids: Vec<Pid> = pids.iter().copied().map(Pid::from_u32).collect();
    pids.sort();
    pids.dedup();
    let facts = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    let facts = facts.with_user(UpdateKind::Always).without_tasks();
    let Ok(mut system) = System::new() else { return BTreeMap::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, facts);
    let candidate = |pid: Pid| {
        let process = system.process(pid)?;
        let is_own = process.user_id().is_some_and(|user| **user == platform::user_id());
        (is_own && looks_like_clojure(process)).then(|| (pid.as_u32(), process.cwd().map(PathBuf::from)))
    };
    pids.into_iter().filter_map(candidate).collect()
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
