//! Keeps the pool true to the disk and small: a REPL ends with its folder, and the records of dead ones go.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;

use super::{End, Origin, Pool, Repl, State, managed, port_file};
use crate::base::{blocking, in_background};
use crate::os::FileId;

const FOLDER_INTERVAL: Duration = Duration::from_secs(5);
/// A folder on a hung mount gives no answer.
const FOLDER_TIMEOUT: Duration = Duration::from_secs(1);
/// An ended REPL's log, and the name of a server that is down, are kept for this long.
const DEAD_LIFETIME_MS: i64 = 24 * 3600 * 1000;

impl Pool {
    /// Ends the managed REPLs that run in some other folder than the one that is at the project's path now.
    pub fn note_folder(&self, project: &Path, folder: Option<FileId>) {
        for repl in self.of_project(project).into_iter().filter(|repl| !repl.has_ended()) {
            let Origin::Managed(dir, launch) = &repl.origin else { continue };
            let is_same = |folder| launch.dir != project || *repl.folder.get_or_init(|| folder) == folder;
            if !folder.is_some_and(is_same) {
                tracing::info!("REPL {} of {} {}", repl.name, project.display(), End::FolderGone);
                repl.set_state(State::Ended(End::FolderGone));
                let dir = dir.clone();
                in_background(async move { managed::stop(&dir).await });
            }
        }
    }

    /// Ends and drops the REPLs of folders that are gone, and gives them.
    pub async fn check_folders(self: &Arc<Self>) -> Vec<Arc<Repl>> {
        let checks = self.all().into_iter().map(|repl| {
            let pool = self.clone();
            let check = tokio::spawn(async move { pool.check_folder(&repl).await.then_some(repl) });
            tokio::time::timeout(FOLDER_TIMEOUT, check)
        });
        join_all(checks).await.into_iter().flatten().flatten().flatten().collect()
    }

    /// Says whether the REPL was dropped.
    async fn check_folder(self: &Arc<Self>, repl: &Arc<Repl>) -> bool {
        let project = repl.project.clone();
        let Ok(folder) = blocking(move || Ok(FileId::of_folder(&project)?)).await else { return false };
        if repl.removed.is_cancelled() {
            return false;
        }
        self.note_folder(&repl.project, folder);
        if folder.is_none() {
            self.remove(repl, End::FolderGone);
            let (pool, repl) = (self.clone(), repl.clone());
            in_background(async move { pool.forget(&repl).await });
        }
        folder.is_none()
    }

    /// Drops the REPLs that have long been dead. One with no name goes as soon as it is dead and not selected.
    pub async fn prune(self: &Arc<Self>, is_selected: impl Fn(&Repl) -> bool) {
        self.check_folders().await;
        // The database keeps the time, since a daemon may not last a day.
        let is_old = async |repl: &Repl, is_dead| {
            self.store.note_death(repl.id, is_dead).await.is_ok_and(|dead_for| dead_for > DEAD_LIFETIME_MS)
        };
        let is_idle = |repl: &Repl| matches!(repl.state(), State::Unreachable(_)) && !is_selected(repl);
        for repl in self.all() {
            let is_dead = match &repl.origin {
                Origin::Managed(..) => repl.has_ended() && is_old(&repl, true).await,
                Origin::Attached { host, port } => {
                    // A session may take it up while we wait for the port.
                    let may_go = (repl.is_unnamed() || is_old(&repl, is_idle(&repl)).await) && is_idle(&repl);
                    may_go && !port_file::accepts(host, *port).await && is_idle(&repl)
                }
            };
            if is_dead {
                self.forget(&repl).await;
            }
        }
    }

    /// Drops the longest dead REPL, so that the dead never keep out the living.
    pub(super) async fn make_room(&self) {
        let is_dead = |repl: &Arc<Repl>| repl.has_ended() || (!repl.is_managed() && repl.runtime().is_none());
        let dead = self.all().into_iter().filter(is_dead);
        if let Some(oldest) = dead.min_by_key(|repl| (!repl.has_ended(), *repl.since.lock())) {
            self.forget(&oldest).await;
        }
    }
}

/// Looks at a managed REPL's folder for as long as the REPL runs.
pub async fn watch_folder(pool: Weak<Pool>, repl: Arc<Repl>) {
    while !repl.has_ended() {
        tokio::time::sleep(FOLDER_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.check_folder(&repl).await;
    }
}
