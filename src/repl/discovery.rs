//! Finds the nREPL servers on this machine. Only port files and processes that look like Clojure are asked.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Pool, Runtime, port_file};
use crate::base::{blocking, text};
use crate::nrepl::Address;
use crate::os::platform;

const PROBE_PATIENCE: Duration = Duration::from_secs(1);

struct Server {
    port: u16,
    dialect: &'static str,
    dir: Option<PathBuf>,
    /// Its name in the pool, if we launched it.
    managed_as: Option<String>,
}

/// The servers that answer, those of `project` first.
pub async fn report(pool: &Pool, project: &Path) -> String {
    let mut candidates = blocking(|| Ok(clojure_ports())).await.unwrap_or_default();
    for (port, _) in port_file::all(project).flatten() {
        candidates.entry(port).or_insert_with(|| Some(project.into()));
    }
    let mut servers = Vec::new();
    for repl in pool.all().into_iter().filter(|repl| repl.folder().is_some()) {
        if let (Some(runtime), Some(port)) = (repl.runtime(), repl.status().port) {
            candidates.remove(&port);
            let (dialect, dir) = (runtime.dialect.name(), runtime.facts.cwd.clone());
            servers.push(Server { port, dialect, dir, managed_as: Some(repl.name.clone()) });
        }
    }
    let probes = candidates.into_iter().map(|(port, dir)| async move {
        let runtime = Runtime::connect(Address::Tcp("localhost".into(), port), PROBE_PATIENCE, None).await.ok()?;
        Some(Server { port, dialect: runtime.dialect.name(), dir: runtime.facts.cwd.clone().or(dir), managed_as: None })
    });
    servers.extend(futures::future::join_all(probes).await.into_iter().flatten());
    servers.sort_by_key(|server| server.port);
    render(&servers, project)
}

fn render(servers: &[Server], project: &Path) -> String {
    if servers.is_empty() {
        return "No nREPL servers found. `clojure_repl` with action `start`, or `clj-mcp repl start`, launches one."
            .into();
    }
    let (here, elsewhere): (Vec<_>, Vec<_>) = servers.iter().partition(|server| server.dir.as_deref() == Some(project));
    let mut out = String::from("Discovered nREPL servers:\n");
    let headings = [format!("In current directory ({})", project.display()), "In other directories".into()];
    for (heading, group) in headings.iter().zip([&here, &elsewhere]).filter(|(_, group)| !group.is_empty()) {
        let _ = write!(out, "\n{heading}:\n");
        for Server { port, dialect, dir, managed_as } in group {
            let dir = dir.as_ref().filter(|dir| *dir != project).map(|dir| format!(" - {}", dir.display()));
            let name = managed_as.as_ref().map(|name| format!(" [managed REPL {name}]"));
            let _ =
                writeln!(out, "  localhost:{port} ({dialect}){}{}", dir.unwrap_or_default(), name.unwrap_or_default());
        }
    }
    let total = text::count(servers.len(), "server");
    format!("{out}\nTotal: {total} ({} in current directory, {} in other directories)", here.len(), elsewhere.len())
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

/// With each process's working folder.
fn clojure_ports() -> BTreeMap<u16, Option<PathBuf>> {
    let listening = listening_ports();
    let mut pids: Vec<Pid> = listening.iter().map(|(pid, _)| Pid::from_u32(*pid)).collect();
    pids.sort();
    pids.dedup();
    let facts = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    let Ok(mut system) = System::new() else { return BTreeMap::new() };
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&pids),
        true,
        facts.with_user(UpdateKind::Always).without_tasks(),
    );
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
