//! SQLite, for what must outlive the daemon. All SQL is here, behind typed functions.
//!
//! A write that has returned survives `kill -9`. No variable or key of a client is ever stored.

mod http_sessions;
pub mod pad;
mod repls;
mod sessions;
mod trust;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::BoxFuture;
use parking_lot::Mutex;
pub use repls::{ReplRow, ReplSessionRow};
use rusqlite::{Connection, ErrorCode, Params, ffi};
pub use sessions::SessionRow;

/// Entry `n` takes format `n` to format `n + 1`.
const MIGRATIONS: &[&str] = &[
    include_str!("format1.sql"),
    include_str!("format2.sql"),
    include_str!("format3.sql"),
    include_str!("format4.sql"),
];

/// The result of queries that are already on their way. They run in order, whether or not this is awaited.
pub type Queued<T> = BoxFuture<'static, Result<T>>;

#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    /// This leads to the thread that runs the async thread's queries.
    queue: mpsc::Sender<Box<dyn FnOnce() + Send>>,
}

impl Store {
    /// A damaged database is moved aside, never overwritten.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = match connect(path) {
            Err(error) if error.downcast_ref().is_some_and(is_damage) => {
                let aside = format!("{}.damaged-{}", path.display(), now());
                tracing::error!("the database is damaged ({error:#}); it is kept as {aside}");
                for suffix in ["-wal", "-shm"] {
                    let _ = std::fs::rename(format!("{}{suffix}", path.display()), format!("{aside}{suffix}"));
                }
                std::fs::rename(path, &aside)?;
                connect(path)
            }
            opened => opened,
        };
        let connection = connection.with_context(|| format!("cannot open {}", path.display()))?;
        let (queue, queued) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        std::thread::Builder::new().spawn(move || queued.into_iter().for_each(|queries| queries()))?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), queue })
    }

    /// The damaged databases that were kept beside this one.
    pub fn kept_aside(path: &Path) -> Vec<PathBuf> {
        let files = path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten().map(|entry| entry.path());
        let is_kept = |file: &PathBuf| {
            file.extension().and_then(|end| end.to_str()?.strip_prefix("damaged-")?.parse::<i64>().ok()).is_some()
        };
        files.filter(is_kept).collect()
    }

    /// Runs queries on this thread, and so blocks. They must be short, since there is only one connection.
    pub fn with<T>(&self, queries: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        queries(&mut self.connection.lock()).map_err(explain)
    }

    fn queue<T: Send + 'static>(
        &self,
        queries: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Queued<T> {
        let (store, (answer, answered)) = (self.clone(), tokio::sync::oneshot::channel());
        let run = move || drop(answer.send(store.with(queries).inspect_err(|error| tracing::warn!("{error:#}"))));
        let _ = self.queue.send(Box::new(run));
        Box::pin(async { answered.await? })
    }

    fn execute(&self, statement: &'static str, values: impl Params + Send + 'static) -> Queued<()> {
        self.queue(move |db| db.prepare_cached(statement)?.execute(values).map(drop))
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(2))?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version as usize <= MIGRATIONS.len(), "it has format {version}, from a newer clj-mcp; upgrade this one");
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(verdict)).into());
    }
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;
         PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4194304;",
    )?;
    for (from, migration) in (0u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", from + 1)?;
        transaction.commit()?;
    }
    Ok(connection)
}

fn explain(error: rusqlite::Error) -> anyhow::Error {
    if error.sqlite_error_code() == Some(ErrorCode::DiskFull) {
        anyhow!("The disk that holds the daemon's database is full, so nothing was stored.")
    } else if is_damage(&error) {
        anyhow!("The daemon's database is damaged. `clj-mcp daemon restart` sets it aside and starts a new one.")
    } else {
        anyhow!("The daemon's database failed: {error}")
    }
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Milliseconds since 1970, as the tables hold time.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
