//! Which REPLs there are. A managed REPL's folder is the proof that it exists, and the database names it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use parking_lot::Mutex;

use super::handle::address_name;
use super::keeper::{Launch, ReplDir};
use super::sessions::ReplSessions;
use super::{Dialect, End, Origin, Purpose, Repl, State, managed, port_file, supervisor, upkeep};
use crate::base::{Env, blocking, in_background};
use crate::os::FileId;
use crate::os::home::Home;
use crate::store::{ReplRow, ReplSessionRow, Store};

pub const DEFAULT_NAME: &str = "default";
const DEFAULT_MAX_MANAGED: usize = 16;
const MAX_REPLS: usize = 256;
/// Evaluation ids are reserved this many at a time, so that no later daemon repeats one.
const ID_BLOCK: i64 = 1000;

pub struct Pool {
    home: Home,
    pub(super) store: Store,
    repls: Mutex<Vec<Arc<Repl>>>,
    /// This is held from the check that a name is free until its REPL is listed. No project's path is touched under it.
    adding: tokio::sync::Mutex<()>,
    evaluation_ids: tokio::sync::Mutex<Range<i64>>,
}

pub struct NewRepl {
    pub project: PathBuf,
    pub name: String,
    pub launch: Launch,
    pub env: Env,
    /// This overrides detection.
    pub dialect: Option<Dialect>,
    pub max_managed: Option<usize>,
}

impl Pool {
    /// Takes over the REPLs that an earlier daemon left, and clears what has ended.
    pub async fn adopt(home: &Home, store: &Store) -> Result<Arc<Self>> {
        let pool = Arc::new(Self {
            home: home.clone(),
            store: store.clone(),
            repls: Mutex::default(),
            adding: Default::default(),
            evaluation_ids: Default::default(),
        });
        pool.restore_lost_rows().await?;
        for (row, sessions) in store.repls().await? {
            let dir = pool.dir(row.id);
            let origin = match (row.address.clone(), dir.launch()) {
                (Some((host, port)), _) => Origin::Attached { host, port },
                (None, Ok(launch)) => Origin::Managed(dir, launch),
                // The earlier daemon died while starting or stopping it.
                (None, Err(_)) => {
                    drop(store.add_losses(row.id, Purpose::User.stored_name()));
                    drop(store.delete_repl(row.id));
                    in_background(async move { managed::stop(&dir).await });
                    continue;
                }
            };
            pool.enter(row, origin, sessions, None);
        }
        Ok(pool)
    }

    /// After the database was lost, the folders still say which REPLs run.
    async fn restore_lost_rows(&self) -> Result<()> {
        for entry in self.home.repls().read_dir().into_iter().flatten().flatten() {
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            let (project, name) = self.dir(id).owner().unwrap_or_else(|| (entry.path(), DEFAULT_NAME.into()));
            self.store.restore_repl(id, project.to_string_lossy().into(), name).await?;
        }
        Ok(())
    }

    fn dir(&self, id: i64) -> ReplDir {
        ReplDir(self.home.repls().join(id.to_string()))
    }

    pub fn all(&self) -> Vec<Arc<Repl>> {
        self.repls.lock().clone()
    }

    pub fn of_project(&self, project: &Path) -> Vec<Arc<Repl>> {
        self.repls.lock().iter().filter(|repl| repl.project == project).cloned().collect()
    }

    pub fn get(&self, project: &Path, name: &str) -> Option<Arc<Repl>> {
        self.repls.lock().iter().find(|repl| repl.name == name && repl.project == project).cloned()
    }

    /// The project's REPL at this address. A managed one is preferred.
    pub fn at(&self, project: &Path, host: &str, port: u16) -> Option<Arc<Repl>> {
        let is_loopback = |host: &str| matches!(host, "localhost" | "127.0.0.1" | "::1");
        let is_there = |repl: &&Arc<Repl>| {
            let is_same_host = repl.host() == host || (is_loopback(host) && is_loopback(repl.host()));
            repl.port() == Some(port) && is_same_host && repl.project == project && !repl.has_ended()
        };
        self.repls.lock().iter().filter(is_there).min_by_key(|repl| !repl.is_managed()).cloned()
    }

    /// Joins the running REPL of that name, or launches one. It is not yet ready.
    pub async fn start(self: &Arc<Self>, mut new: NewRepl) -> Result<Arc<Repl>> {
        let dir = new.launch.dir.clone();
        let found = blocking(move || {
            let gone = || format!("The folder {} is gone, so no REPL was started.", dir.display());
            Ok((FileId::of_folder(&dir)?.with_context(gone)?, port_file::named_in(&dir)))
        });
        let (folder, mut editor_port) = found.await?;
        new.launch.folder = Some(folder);
        // The port file came with a copy of another project.
        let is_anothers = |port: &mut u16| {
            self.all().iter().any(|it| it.is_managed() && it.project != new.project && it.port() == Some(*port))
        };
        if let Some(copied) = editor_port.take_if(is_anothers) {
            port_file::withdraw(&new.launch.dir, Some(copied)).await;
        }
        if self.is_full(new.max_managed) {
            self.check_folders().await;
        }
        let pool = self.clone();
        // It is a task of its own, so that a caller who leaves cannot orphan the keeper.
        tokio::spawn(async move { pool.launch(new, editor_port).await }).await?
    }

    async fn launch(self: &Arc<Self>, new: NewRepl, editor_port: Option<u16>) -> Result<Arc<Repl>> {
        let _adding = self.adding.lock().await;
        match self.get(&new.project, &new.name) {
            Some(running) if !running.has_ended() => return Ok(running),
            Some(ended) => self.forget(&ended).await,
            None => {}
        }
        ensure!(
            !self.is_full(new.max_managed),
            "The limit on managed REPLs, {}, is reached, so none was started. `clj-mcp repl list --all` shows them: \
             stop one, or raise `:max-managed-repls` in ~/.clojure-mcp/config.edn.",
            new.max_managed.unwrap_or(DEFAULT_MAX_MANAGED)
        );
        if self.all().len() >= MAX_REPLS {
            self.make_room().await;
        }
        let row = self.store.add_repl(new_row(&new.project, &new.name, None, new.dialect)).await?;
        let (dir, origin) = (self.dir(row.id), Origin::Managed(self.dir(row.id), new.launch.clone()));
        tracing::info!("starting REPL {} of {}", row.name, row.project);
        if let Err(error) = blocking(move || dir.start_keeper((&new.project, &new.name), &new.launch, &new.env)).await {
            let _ = self.store.delete_repl(row.id).await;
            self.dir(row.id).delete().await;
            return Err(error);
        }
        Ok(self.enter(row, origin, Vec::new(), editor_port))
    }

    /// Adds a server that someone else runs, unless it is known. It is not yet connected.
    pub async fn attach(
        self: &Arc<Self>,
        project: &Path,
        name: Option<&str>,
        host: &str,
        port: u16,
    ) -> Result<Arc<Repl>> {
        let is_meant = |known: &Arc<Repl>| known.is_managed() || name.is_none_or(|name| name == known.name);
        let known = || self.at(project, host, port).filter(is_meant);
        if let Some(known) = known() {
            return Ok(known);
        }
        let _adding = self.adding.lock().await;
        if let Some(added_meanwhile) = known() {
            return Ok(added_meanwhile);
        }
        let name = name.map_or_else(|| address_name(host, port), String::from);
        if let Some(other) = self.get(project, &name) {
            ensure!(!other.is_managed() || other.has_ended(), "REPL {name} is a managed one. Give another `name`.");
            self.forget(&other).await;
        }
        if self.all().len() >= MAX_REPLS {
            self.make_room().await;
        }
        ensure!(self.all().len() < MAX_REPLS, "The pool holds {MAX_REPLS} REPLs, which is the limit. Stop some.");
        let row = self.store.add_repl(new_row(project, &name, Some((host.into(), port)), None)).await?;
        Ok(self.enter(row, Origin::Attached { host: host.into(), port }, Vec::new(), None))
    }

    /// Overrides detection for good. A REPL that was taken for something else is connected anew.
    pub async fn set_dialect(&self, repl: &Repl, dialect: Dialect) {
        if repl.dialect_override.lock().replace(dialect) != Some(dialect) {
            repl.runtime().filter(|runtime| runtime.dialect != dialect).inspect(|runtime| runtime.tooling.close());
            let _ = self.store.set_repl_dialect(repl.id, dialect.name()).await;
        }
    }

    /// Ends a managed REPL. An attached one is only left, after closing our nREPL sessions in it.
    pub async fn stop(&self, repl: &Repl) {
        let Origin::Managed(dir, launch) = &repl.origin else {
            join_all(repl.sessions.users().into_iter().map(|session| repl.close_sessions(session))).await;
            if let Some(runtime) = repl.runtime() {
                runtime.close_tooling_sessions().await;
            }
            return self.forget(repl).await;
        };
        tracing::info!("stopping REPL {} of {}", repl.name, repl.project.display());
        let port = repl.port();
        self.remove(repl, End::Stopped);
        managed::stop(dir).await;
        let _ = self.store.delete_repl(repl.id).await;
        port_file::withdraw(&launch.dir, port).await;
    }

    /// Drops a REPL that is attached, or has ended.
    pub async fn forget(&self, repl: &Repl) {
        self.remove(repl, if matches!(repl.state(), State::Unreachable(_)) { End::Unreachable } else { End::Detached });
        let _ = self.store.delete_repl(repl.id).await;
        if let Some(dir) = repl.dir() {
            dir.record().keeper.inspect(|keeper| keeper.signal(crate::os::platform::Signal::Kill));
            managed::stop(dir).await;
        }
    }

    fn is_full(&self, max_managed: Option<usize>) -> bool {
        let running = self.all().iter().filter(|repl| repl.is_managed() && !repl.has_ended()).count();
        running >= max_managed.unwrap_or(DEFAULT_MAX_MANAGED)
    }

    /// Says, once, whether the session had state in an earlier REPL of this one's name, under this daemon or another.
    pub(super) async fn take_loss(&self, session: i64, repl: &Repl) -> bool {
        repl.is_managed() && self.store.take_loss(session, repl.name.clone()).await.unwrap_or(false)
    }

    pub(super) async fn next_evaluation_id(&self) -> i64 {
        let mut ids = self.evaluation_ids.lock().await;
        if ids.is_empty() {
            let reserved = self.store.reserve_evaluation_ids(ID_BLOCK).await;
            // A full disk must not stop evaluation. The clock is past every reserved id.
            let end = reserved.unwrap_or_else(|_| crate::store::now().max(ids.end) + ID_BLOCK);
            *ids = end - ID_BLOCK..end;
        }
        ids.start += 1;
        ids.start - 1
    }

    fn enter(
        self: &Arc<Self>,
        row: ReplRow,
        origin: Origin,
        sessions: Vec<ReplSessionRow>,
        editor_port: Option<u16>,
    ) -> Arc<Repl> {
        let sessions = ReplSessions::new(row.id, self.store.clone(), sessions);
        let repl = Arc::new(Repl::new(row, origin, sessions));
        supervisor::start(repl.clone(), editor_port, self.dir(repl.id).0.to_string_lossy().into());
        if repl.is_managed() {
            in_background(upkeep::watch_folder(Arc::downgrade(self), repl.clone()));
        }
        self.repls.lock().push(repl.clone());
        repl
    }

    pub(super) fn remove(&self, repl: &Repl, end: End) {
        if repl.is_managed() {
            drop(self.store.add_losses(repl.id, Purpose::User.stored_name()));
        }
        self.repls.lock().retain(|other| other.id != repl.id);
        repl.removed.cancel();
        repl.set_state(State::Ended(end));
        repl.sessions.disconnect();
    }
}

fn new_row(project: &Path, name: &str, address: Option<(String, u16)>, dialect: Option<Dialect>) -> ReplRow {
    let dialect = dialect.map(|dialect| dialect.name().into());
    ReplRow { id: 0, project: project.to_string_lossy().into(), name: name.into(), address, dialect }
}
