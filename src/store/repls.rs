//! The tables of REPLs, of the nREPL sessions in them (`links`), and of evaluation ids.

use rusqlite::OptionalExtension;

use super::{Queued, Store, now};

#[derive(Clone, Default)]
pub struct ReplRow {
    pub id: i64,
    pub project: String,
    pub name: String,
    /// Only an attached REPL has a host and a port.
    pub address: Option<(String, u16)>,
    pub dialect: Option<String>,
}

/// An nREPL session that one of our sessions has in a REPL.
#[derive(Clone, Default, PartialEq)]
pub struct ReplSessionRow {
    pub session: i64,
    /// What it is for. One that runs in the background has its own id here.
    pub purpose: String,
    pub nrepl_id: String,
    pub ns: Option<String>,
    /// This tells of a restart in a runtime whose nREPL sessions cannot.
    pub pid: Option<u32>,
}

impl Store {
    pub fn repls(&self) -> Queued<Vec<(ReplRow, Vec<ReplSessionRow>)>> {
        self.queue(|db| {
            let mut repls = db.prepare("SELECT id, project, name, host, port, dialect FROM repls")?;
            let mut links = db.prepare("SELECT seat, lane, session, ns, pid FROM links WHERE repl = ?")?;
            let rows = repls.query_map([], |row| {
                let (id, project, name, host, port, dialect) = row.try_into()?;
                let sessions = links.query_map([id], |row| {
                    let (session, purpose, nrepl_id, ns, pid) = row.try_into()?;
                    Ok(ReplSessionRow { session, purpose, nrepl_id, ns, pid })
                });
                let repl = ReplRow { id, project, name, address: Option::zip(host, port), dialect };
                Ok((repl, sessions?.collect::<Result<_, _>>()?))
            });
            rows?.collect()
        })
    }

    /// Gives the row its id. It takes the name from a REPL that is still being stopped, if need be.
    pub fn add_repl(&self, row: ReplRow) -> Queued<ReplRow> {
        self.queue(|db| {
            let (host, port) = row.address.clone().unzip();
            let insert = "INSERT OR REPLACE INTO repls (project, name, host, port, dialect) VALUES (?, ?, ?, ?, ?)";
            let id = db.prepare(insert)?.insert((&row.project, &row.name, host, port, &row.dialect))?;
            Ok(ReplRow { id, ..row })
        })
    }

    /// Adds a managed REPL under its old id, unless the table has it.
    pub fn restore_repl(&self, id: i64, project: String, name: String) -> Queued<()> {
        self.execute("INSERT OR IGNORE INTO repls (id, project, name) VALUES (?, ?, ?)", (id, project, name))
    }

    pub fn set_repl_dialect(&self, id: i64, dialect: &'static str) -> Queued<()> {
        self.execute("UPDATE repls SET dialect = ?2 WHERE id = ?1", (id, dialect))
    }

    /// Notes whether the REPL is dead, and gives the milliseconds since it was first found so.
    pub fn note_death(&self, id: i64, is_dead: bool) -> Queued<i64> {
        let note = "UPDATE repls SET dead_since = ?2 WHERE id = ?1 AND (dead_since IS NULL) = (?2 IS NOT NULL)";
        let measure = "SELECT coalesce(?2 - dead_since, 0) FROM repls WHERE id = ?1";
        self.queue(move |db| {
            db.prepare_cached(note)?.execute((id, is_dead.then(now)))?;
            Ok(db.prepare_cached(measure)?.query_row((id, now()), |row| row.get(0)).optional()?.unwrap_or(0))
        })
    }

    pub fn delete_repl(&self, id: i64) -> Queued<()> {
        self.execute("DELETE FROM repls WHERE id = ?", [id])
    }

    /// Notes that each session that has evaluated in this REPL is losing its state there.
    pub fn add_losses(&self, repl: i64, purpose: &'static str) -> Queued<()> {
        let insert = "INSERT OR IGNORE INTO losses
                      SELECT seat, name FROM links JOIN repls ON id = repl WHERE repl = ? AND lane = ?";
        self.execute(insert, (repl, purpose))
    }

    /// Says, once, whether the session lost its state in an earlier REPL of this name.
    pub fn take_loss(&self, session: i64, name: String) -> Queued<bool> {
        self.queue(move |db| Ok(db.execute("DELETE FROM losses WHERE seat = ? AND name = ?", (session, name))? > 0))
    }

    pub fn save_repl_session(&self, repl: i64, row: ReplSessionRow) -> Queued<()> {
        let insert = "INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(insert, (row.session, repl, row.purpose, row.nrepl_id, row.ns, row.pid))
    }

    pub fn delete_repl_session(&self, repl: i64, row: ReplSessionRow) -> Queued<()> {
        self.execute("DELETE FROM links WHERE seat = ? AND repl = ? AND lane = ?", (row.session, repl, row.purpose))
    }

    /// Gives the end of a range of `count` ids that no daemon has used.
    pub fn reserve_evaluation_ids(&self, count: i64) -> Queued<i64> {
        let reserve = "INSERT INTO counters VALUES ('evaluations', ?1 + 1)
                       ON CONFLICT DO UPDATE SET value = value + ?1 RETURNING value";
        self.queue(move |db| db.query_row(reserve, [count], |row| row.get(0)))
    }
}
