//! The table of the HTTP session ids that we issued.

use rusqlite::OptionalExtension;

use super::{Queued, Store, now};

/// How many ids are honoured, the most recently used first.
const MAX_REMEMBERED: u32 = 1000;

impl Store {
    /// The client's `initialize` parameters, as JSON.
    pub fn http_session(&self, id: String) -> Queued<Option<String>> {
        let select = "SELECT initialize FROM http_sessions WHERE id = ?";
        self.queue(|db| db.query_row(select, [id], |row| row.get(0)).optional())
    }

    pub fn add_http_session(&self, id: String, initialize: String) -> Queued<()> {
        self.queue(|db| {
            let insert = "INSERT OR REPLACE INTO http_sessions (id, initialize, used_at) VALUES (?, ?, ?)";
            db.execute(insert, (id, initialize, now()))?;
            let prune = "DELETE FROM http_sessions
                         WHERE rowid IN (SELECT rowid FROM http_sessions ORDER BY used_at DESC LIMIT -1 OFFSET ?)";
            db.execute(prune, [MAX_REMEMBERED]).map(drop)
        })
    }

    /// Marks the id as used, and gives the folder that its client's roots named.
    pub fn touch_http_session(&self, id: String) -> Queued<Option<String>> {
        let touch = "UPDATE http_sessions SET used_at = ?2 WHERE id = ?1 RETURNING root";
        self.queue(|db| Ok(db.query_row(touch, (id, now()), |row| row.get(0)).optional()?.flatten()))
    }

    pub fn set_http_session_root(&self, id: String, root: String) -> Queued<()> {
        self.execute("UPDATE http_sessions SET root = ?2 WHERE id = ?1", (id, root))
    }

    pub fn delete_http_session(&self, id: String) -> Queued<()> {
        self.execute("DELETE FROM http_sessions WHERE id = ?", [id])
    }
}
