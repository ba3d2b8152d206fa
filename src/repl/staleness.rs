//! Tells a session, once for each change, that namespaces loaded in a JVM have changed on disk.
//!
//! The JVM knows what is stale (`clj/loaded.clj`). File events only say when to ask it, so that an evaluation with
//! no change before it asks nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Runtime;
use super::helper::{Function, LOADED};
use super::source_watch::SourceWatch;
use crate::base::blocking;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Some file systems send no events. So this often, an evaluation leaves a check running behind it.
const AUDIT_INTERVAL: Duration = Duration::from_secs(5);

/// It takes the session, and whether that session is now being told.
static STALE: Function<(i64, bool), Stale> = Function::new(&LOADED, "stale");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Stale {
    pub namespaces: Vec<String>,
    /// Some load went unseen, so that namespace may have been reloaded after all.
    pub is_unsure: bool,
    /// The classpath's folders, and those of the loaded files. More can change there.
    roots: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Staleness {
    /// For each session, this holds the count of changes when it last asked, and when that was.
    asked: Mutex<FxHashMap<i64, (Option<u64>, Instant)>>,
    watch: SourceWatch,
}

impl Runtime {
    /// The namespaces that have gone stale since the session was last told. It now counts as told of them.
    pub async fn take_stale(self: &Arc<Self>, project: &Path, session: i64) -> Option<Stale> {
        if !self.has_helpers() {
            return None;
        }
        let staleness = self.staleness.get();
        let changes = staleness.watch.changes();
        let last = staleness.asked.lock().get(&session).copied();
        let quiet_since = last.filter(|(seen, _)| changes.is_some() && *seen == changes).map(|(_, at)| at);
        if quiet_since.is_some_and(|at| at.elapsed() < AUDIT_INTERVAL) {
            return None;
        }
        staleness.asked.lock().insert(session, (changes, Instant::now()));
        let check = self.clone().may_be_stale(project.into(), session);
        if quiet_since.is_some() {
            tokio::spawn(async move { check.await.unwrap_or(false).then(|| staleness.asked.lock().remove(&session)) });
            return None;
        }
        if !check.await.ok()? {
            return None;
        }
        self.call(&STALE, (session, true), ANSWER_TIMEOUT).await.ok().filter(|stale| !stale.namespaces.is_empty())
    }

    /// Our own writes call this, since their events may come too late for the next evaluation.
    pub fn expect_changes(&self) {
        self.staleness.get().watch.count_change();
    }

    /// The folder here that the JVM's relative paths start from. One in a container has its own name for the project.
    /// This blocks.
    pub fn local_folder(&self, project: &Path) -> PathBuf {
        self.info.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()).unwrap_or_else(|| project.into())
    }

    /// This marks nothing as told, so that nothing is lost with an answer that comes too late.
    async fn may_be_stale(self: Arc<Self>, project: PathBuf, session: i64) -> Result<bool> {
        let stale = self.call(&STALE, (session, false), ANSWER_TIMEOUT).await?;
        blocking(move || {
            let base = self.local_folder(&project);
            let local = |paths: &[PathBuf]| paths.iter().map(|path| base.join(path)).collect();
            // A change may have slipped in before a new watch began.
            let is_renewed = self.staleness.get().watch.cover(local(&stale.roots), local(&stale.folders));
            Ok(is_renewed || !stale.namespaces.is_empty())
        })
        .await
    }
}
