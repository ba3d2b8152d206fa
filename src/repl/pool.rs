//! Which REPLs there are. A managed REPL's folder is the proof that it exists; the database names it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dashmap::DashMap;
use parking_lot::Mutex;

use super::{Dialect, Origin, Repl, State, managed, port_file, supervisor};
use crate::os::home::Home;
use crate::repl::keeper::{Launch, ReplDir};
use crate::session::Call;
use crate::store::Store;

pub const DEFAULT_NAME: &str = "default";
pub const DETACHED: &str = "was detached";
const DEFAULT_MAX_MANAGED: usize = 16;
const MAX_ATTACHED: usize = 256;
/// Evaluation ids are reserved this many at a time, so that no later daemon repeats one.
const ID_BLOCK: i64 = 1000;

/// Id, project, name, host and port.
type Row = (i64, String, String, Option<String>, Option<u16>);

pub struct Pool {
    home: Home,
    store: Store,
    repls: Mutex<Vec<Arc<Repl>>>,
    evaluation_ids: Mutex<std::ops::Range<i64>>,
    /// By seat, the id and state of the REPL that it last evaluated in.
    pub(super) last_used: DashMap<i64, (i64, tokio::sync::watch::Receiver<State>)>,
}

pub struct Start {
    pub project: PathBuf,
    pub name: String,
    pub launch: Launch,
}

impl Pool {
    /// Takes over the REPLs that an earlier daemon left, and clears what has ended.
    pub fn adopt(home: &Home, store: &Store) -> Result<Self> {
        let (repls, evaluation_ids, last_used) = Default::default();
        let pool = Self { home: home.clone(), store: store.clone(), repls, evaluation_ids, last_used };
        pool.restore_lost_rows()?;
        let rows: Vec<Row> = store.with(|db| {
            db.prepare("SELECT id, project, name, host, port FROM repls")?
                .query_map([], |row| row.try_into())?
                .collect()
        })?;
        for (id, project, name, host, port) in rows {
            let folder = pool.folder(id);
            let origin = match (host.zip(port), folder.launch()) {
                (Some((host, port)), _) => Origin::Attached { host, port },
                (None, Ok(launch)) => Origin::Managed(folder, launch),
                // The earlier daemon died while starting or stopping it.
                (None, Err(_)) => {
                    pool.delete_row(id);
                    tokio::spawn(async move { managed::stop(&folder).await });
                    continue;
                }
            };
            pool.enter(Repl::new(id, project.into(), name, origin, store.clone()), None);
        }
        Ok(pool)
    }

    /// After the database was lost, the folders still say which REPLs run.
    fn restore_lost_rows(&self) -> Result<()> {
        for entry in self.home.repls().read_dir().into_iter().flatten().flatten() {
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse::<i64>().ok()) else { continue };
            let (project, name) = self.folder(id).owner().unwrap_or_else(|| (entry.path(), DEFAULT_NAME.into()));
            let insert = "INSERT OR IGNORE INTO repls (id, project, name) VALUES (?, ?, ?)";
            self.store.with(|db| db.execute(insert, (id, project.to_string_lossy(), name)))?;
        }
        Ok(())
    }

    fn folder(&self, id: i64) -> ReplDir {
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

    /// The project's REPL at this address, managed or attached.
    pub fn at(&self, project: &Path, host: &str, port: u16) -> Option<Arc<Repl>> {
        let is_there = |repl: &&Arc<Repl>| {
            let is_same_host = repl.host() == host || (is_loopback(host) && is_loopback(repl.host()));
            repl.port() == Some(port) && is_same_host && repl.project == project && !repl.has_ended()
        };
        self.repls.lock().iter().filter(is_there).min_by_key(|repl| repl.folder().is_none()).cloned()
    }

    /// Joins the running REPL of that name, or launches one. It is not yet ready.
    pub fn start(&self, call: &Call, Start { project, name, launch }: Start) -> Result<Arc<Repl>> {
        match self.get(&project, &name) {
            Some(running) if !running.has_ended() => return Ok(running),
            Some(ended) => self.clear(&ended),
            None => {}
        }
        ensure!(launch.dir.is_dir(), "The folder {} is gone, so no REPL was started.", launch.dir.display());
        let limit = call.config.repl.max_managed.unwrap_or(DEFAULT_MAX_MANAGED);
        let running = self.all().iter().filter(|repl| repl.folder().is_some() && !repl.has_ended()).count();
        ensure!(
            running < limit,
            "{} are running, which is the limit, so none was started. `clj-mcp repl list --all` shows them: \
             stop one, or raise `:max-managed-repls` in ~/.clojure-mcp/config.edn.",
            crate::base::text::count(running, "managed REPL")
        );
        let id = self.insert_row(&project, &name, None)?;
        let (folder, editor_port) = (self.folder(id), port_file::named_in(&launch.dir));
        if let Err(error) = folder.start_keeper((&project, &name), &launch, call.env()) {
            self.delete_row(id);
            let _ = std::fs::remove_dir_all(&folder.0);
            return Err(error);
        }
        tracing::info!("starting REPL {name} of {}", project.display());
        let repl = Repl::new(id, project, name, Origin::Managed(folder, launch), self.store.clone());
        *repl.dialect_override.lock() = call.config.repl.env_type.as_deref().and_then(Dialect::named);
        Ok(self.enter(repl, editor_port))
    }

    /// Adds a server that someone else runs. It is not yet connected.
    pub fn attach(&self, project: &Path, name: Option<&str>, host: &str, port: u16) -> Result<Arc<Repl>> {
        if let Some(known) = self
            .at(project, host, port)
            .filter(|known| name.is_none_or(|name| name == known.name || known.folder().is_some()))
        {
            return Ok(known);
        }
        let name = name.map_or_else(|| format!("{host}:{port}"), String::from);
        if let Some(other) = self.get(project, &name) {
            ensure!(
                other.folder().is_none() || other.has_ended(),
                "REPL {name} is a managed one. Give another `name`."
            );
            self.clear(&other);
        }
        ensure!(
            self.repls.lock().len() < MAX_ATTACHED,
            "The pool holds {MAX_ATTACHED} REPLs, which is the limit. Stop some."
        );
        let id = self.insert_row(project, &name, Some((host, port)))?;
        let origin = Origin::Attached { host: host.into(), port };
        Ok(self.enter(Repl::new(id, project.into(), name, origin, self.store.clone()), None))
    }

    /// Ends a managed REPL. An attached one is only left, after closing our sessions in it.
    pub async fn stop(&self, repl: &Repl) {
        let port = repl.port();
        match &repl.origin {
            Origin::Managed(folder, launch) => {
                tracing::info!("stopping REPL {} of {}", repl.name, repl.project.display());
                self.leave(repl, "was stopped");
                managed::stop(folder).await;
                port_file::withdraw(&launch.dir, port);
                self.delete_row(repl.id);
            }
            Origin::Attached { .. } => {
                futures::future::join_all(repl.seats().into_iter().map(|seat| repl.close_sessions(seat))).await;
                self.clear(repl);
            }
        }
    }

    /// Forgets a REPL that has no process of ours.
    pub fn clear(&self, repl: &Repl) {
        let how = match repl.state() {
            State::Ended(how) => how,
            State::Unreachable(_) => "could not be reached".into(),
            _ => DETACHED.into(),
        };
        self.leave(repl, &how);
        self.delete_row(repl.id);
        if let Some(folder) = repl.folder() {
            folder.record().keeper.inspect(|keeper| keeper.signal(crate::os::platform::Signal::Kill));
            let _ = std::fs::remove_dir_all(&folder.0);
        }
    }

    /// Closes the nREPL sessions of a seat that is being pruned.
    pub async fn release_seat(&self, seat: i64) {
        self.last_used.remove(&seat);
        for repl in self.all() {
            repl.close_sessions(seat).await;
        }
    }

    /// Forgets attached REPLs that do not answer and that no seat has selected.
    pub async fn prune(&self, is_selected: impl Fn(&Repl) -> bool) {
        for repl in self.all() {
            if let (Origin::Attached { host, port }, State::Unreachable(_)) = (&repl.origin, repl.state())
                && repl.name.contains(':')
                && !is_selected(&repl)
                && !port_file::accepts(host, *port).await
            {
                self.clear(&repl);
            }
        }
    }

    pub(super) fn next_evaluation_id(&self) -> Result<i64> {
        let mut ids = self.evaluation_ids.lock();
        if ids.is_empty() {
            let reserve = "INSERT INTO counters VALUES ('evaluations', ?1 + 1)
                           ON CONFLICT DO UPDATE SET value = value + ?1 RETURNING value";
            let reserved = self.store.with(|db| db.query_row(reserve, [ID_BLOCK], |row| row.get(0)));
            // A full disk must not stop evaluation. The clock is past every reserved id.
            let end = reserved.unwrap_or_else(|_| crate::store::now().max(ids.end) + ID_BLOCK);
            *ids = end - ID_BLOCK..end;
        }
        ids.next().context("no evaluation id is left")
    }

    fn enter(&self, repl: Arc<Repl>, editor_port: Option<u16>) -> Arc<Repl> {
        supervisor::start(&repl, editor_port);
        self.repls.lock().push(repl.clone());
        repl
    }

    fn leave(&self, repl: &Repl, how: &str) {
        self.repls.lock().retain(|other| other.id != repl.id);
        repl.removed.cancel();
        repl.state.send_replace(State::Ended(how.into()));
        repl.links.lock().clear();
    }

    /// Takes the name from a REPL that is still being stopped, if need be.
    fn insert_row(&self, project: &Path, name: &str, address: Option<(&str, u16)>) -> Result<i64> {
        let (host, port) = address.unzip();
        let insert = "INSERT OR REPLACE INTO repls (project, name, host, port) VALUES (?, ?, ?, ?)";
        self.store.with(|db| db.prepare(insert)?.insert((project.to_string_lossy(), name, host, port)))
    }

    fn delete_row(&self, id: i64) {
        if let Err(error) = self.store.with(|db| db.execute("DELETE FROM repls WHERE id = ?", [id])) {
            tracing::warn!("{error:#}");
        }
    }
}

pub fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "::1")
}
