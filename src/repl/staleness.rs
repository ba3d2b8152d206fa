//! Tells a seat, once for each change, that namespaces loaded in a JVM have changed on disk.
//!
//! The JVM knows what is stale (`clj/loaded.clj`). File events only say when to ask it, so that an evaluation with
//! no change before it asks nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Runtime;
use crate::base::{blocking, text};
use crate::syntax::edn::Edn;

const PATIENCE: Duration = Duration::from_secs(2);
/// Some file systems send no events. So this often, an evaluation leaves a check running behind it.
const AUDIT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_NAMED: usize = 8;

#[derive(Default)]
pub struct Staleness {
    /// By seat: the count of changes when it last asked, and when that was.
    asked: Mutex<FxHashMap<i64, (Option<u64>, Instant)>>,
    watch: super::source_watch::SourceWatch,
}

impl Runtime {
    /// One line that names the namespaces that have gone stale since the seat was last told.
    pub async fn stale_note(self: &Arc<Self>, project: &Path, seat: i64) -> Option<String> {
        if !self.has_helpers() {
            return None;
        }
        let staleness = self.staleness.get();
        let changes = staleness.watch.changes();
        let last = staleness.asked.lock().get(&seat).copied();
        let is_quiet = last.is_some_and(|(seen, _)| seen == changes) && changes.is_some();
        if is_quiet && last.is_some_and(|(_, at)| at.elapsed() < AUDIT_INTERVAL) {
            return None;
        }
        staleness.asked.lock().insert(seat, (changes, Instant::now()));
        let (runtime, project) = (self.clone(), project.to_owned());
        let may_have_news = async move { runtime.may_have_news(project, seat).await.unwrap_or(false) };
        if is_quiet {
            tokio::spawn(async move { may_have_news.await.then(|| staleness.asked.lock().remove(&seat)) });
            return None;
        }
        if !may_have_news.await {
            return None;
        }
        let news = self.news(seat, true).await.ok()?;
        let stale = news.names_at("stale");
        let when = match news.get("unsure") {
            Some(Edn::Bool(true)) => "since the REPL started, and perhaps not reloaded",
            _ => "and not reloaded",
        };
        let names = text::list(&stale, MAX_NAMED);
        (!stale.is_empty()).then(|| format!(";; Changed on disk {when}: {names}."))
    }

    /// For our own writes, whose events may come too late for the next evaluation.
    pub fn expect_changes(&self) {
        self.staleness.get().watch.count_change();
    }

    /// The folder here that the JVM's relative paths start from. One in a container has its own name for the project.
    pub fn local_folder(&self, project: &Path) -> PathBuf {
        self.facts.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()).unwrap_or_else(|| project.into())
    }

    /// Tells nothing yet, so that no news is lost with an answer that comes too late.
    async fn may_have_news(self: Arc<Self>, project: PathBuf, seat: i64) -> Result<bool> {
        let news = self.news(seat, false).await?;
        blocking(move || {
            let base = self.local_folder(&project);
            let paths = |key| news.names_at(key).into_iter().map(|path| base.join(path)).collect::<Vec<_>>();
            // A change may have slipped in before a new watch began.
            let is_renewed = self.staleness.get().watch.cover(paths("roots"), paths("folders"));
            Ok(is_renewed || !news.names_at("stale").is_empty())
        })
        .await
    }

    async fn news(&self, seat: i64, tells: bool) -> Result<Edn> {
        self.ask(&format!("(clj-mcp.loaded/news {seat} {tells})"), PATIENCE).await
    }
}
