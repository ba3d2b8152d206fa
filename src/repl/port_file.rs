//! The files in which nREPL servers name their ports. The functions that are not async block.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::base::blocking;
use crate::nrepl::{Address, Connection};
use crate::os::home;

pub const NREPL: &str = ".nrepl-port";
pub const SHADOW: &str = ".shadow-cljs/nrepl.port";

/// This gives `None` when there is no such file, or it is empty.
pub fn read(file: &Path) -> Result<Option<u16>> {
    // A pipe of that name would hang the daemon.
    if !file.metadata().is_ok_and(|file| file.is_file() && file.len() < 4096) {
        return Ok(None);
    }
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    let port = (!text.is_empty()).then(|| text.parse().ok().filter(|port| *port > 0));
    port.map(|port| port.with_context(|| format!("{} does not hold a port number", file.display()))).transpose()
}

/// The ports that a project's files name, each with its file.
pub fn all(dir: &Path) -> impl Iterator<Item = Result<(u16, PathBuf)>> {
    [NREPL, SHADOW].into_iter().filter_map(|name| {
        let file = dir.join(name);
        read(&file).map(|port| Some((port?, file))).transpose()
    })
}

pub fn named_in(dir: &Path) -> Option<u16> {
    read(&dir.join(NREPL)).ok().flatten()
}

pub async fn accepts(host: &str, port: u16) -> bool {
    Connection::open(&Address::Tcp(host.into(), port), Arc::new(drop)).await.is_ok()
}

/// Names `port` unless a live server has the file. `earlier` is what it named before a runtime overwrote it.
pub async fn publish(dir: &Path, port: u16, earlier: Option<u16>) {
    let folder = dir.to_owned();
    let current = blocking(move || Ok(named_in(&folder))).await.ok().flatten();
    let mut chosen = port;
    for other in [earlier, current].into_iter().flatten().filter(|other| *other != port) {
        if accepts("localhost", other).await {
            chosen = other;
        }
    }
    // Renaming over the file follows no link that a cloned project may have put there.
    let file = dir.join(NREPL);
    if current != Some(chosen)
        && let Err(error) = blocking(move || home::write_private(&file, chosen.to_string().as_bytes())).await
    {
        tracing::warn!("{error:#}");
    }
}

/// Removes the file if it names `port`.
pub async fn withdraw(dir: &Path, port: Option<u16>) {
    let dir = dir.to_owned();
    let remove = move || (port.is_some() && named_in(&dir) == port).then(|| std::fs::remove_file(dir.join(NREPL)));
    let _ = blocking(move || Ok(remove())).await;
}
