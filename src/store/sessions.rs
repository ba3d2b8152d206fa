//! The table of lasting sessions, which the database calls `seats`.

use super::{Queued, Store, now};

pub struct SessionRow {
    pub id: i64,
    pub project: String,
    pub client: String,
    pub name: Option<String>,
    /// This and `selected` are JSON.
    pub holder: Option<String>,
    pub selected: Option<String>,
    pub used_at: i64,
}

impl Store {
    pub fn sessions(&self) -> Queued<Vec<SessionRow>> {
        self.queue(|db| {
            let mut select = db.prepare("SELECT id, project, client, name, holder, selected, used_at FROM seats")?;
            let rows = select.query_map([], |row| {
                let (id, project, client, name, holder, selected, used_at) = row.try_into()?;
                Ok(SessionRow { id, project, client, name, holder, selected, used_at })
            });
            rows?.collect()
        })
    }

    pub fn add_session(&self, project: String, client: String, name: Option<String>) -> Queued<SessionRow> {
        self.queue(|db| {
            let (insert, used_at) = ("INSERT INTO seats (project, client, name, used_at) VALUES (?, ?, ?, ?)", now());
            let id = db.prepare(insert)?.insert((&project, &client, &name, used_at))?;
            Ok(SessionRow { id, project, client, name, holder: None, selected: None, used_at })
        })
    }

    pub fn update_session(&self, id: i64, holder: String, selected: String, used_at: i64) -> Queued<()> {
        let update = "UPDATE seats SET holder = ?2, selected = ?3, used_at = ?4 WHERE id = ?1";
        self.execute(update, (id, holder, selected, used_at))
    }

    pub fn delete_session(&self, id: i64) -> Queued<()> {
        self.execute("DELETE FROM seats WHERE id = ?", [id])
    }
}
