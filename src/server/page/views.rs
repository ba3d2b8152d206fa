//! What the page is shown. None of it takes a session, or marks anything as read or reported.
//! Only [`peeks`] speaks to a REPL.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Pass;
use super::{Page, peeks};
use crate::base::{blocking, text};
use crate::edit::journal::ChangeId;
use crate::fs::diff;
use crate::os::platform::ProcessUsage;
use crate::repl::process_log::Cursor;
use crate::repl::{Evaluation, Repl};
use crate::session::Session;
use crate::session::activity::Entry;
use crate::store::pad::PadRows;
use crate::tools::transcript;

const LOG_BYTES: usize = 64 << 10;
const VALUE_BYTES: usize = 256 << 10;
const PAD_ENTRY_BYTES: usize = 64 << 10;
const PAD_BYTES: usize = 1 << 20;
const DIFF_BYTES: usize = 16 << 10;
const MAX_DIFFS: usize = 50;

#[derive(Deserialize)]
#[serde(tag = "view", rename_all = "snake_case")]
pub enum View {
    /// The pool, and the entries that changed after a revision of this daemon's.
    Overview {
        daemon: i64,
        after: u64,
    },
    /// What is too large to send with every entry.
    Entry {
        daemon: i64,
        id: u64,
    },
    /// A value that an entry's reply showed by its shape.
    Held {
        daemon: i64,
        id: u64,
        number: u64,
    },
    Taps {
        repl: i64,
        life: Option<String>,
        after: u64,
    },
    Tap {
        repl: i64,
        life: String,
        number: u64,
    },
    /// What a change did, for as long as it can be undone.
    Change {
        change: ChangeId,
    },
    Pad {
        project: String,
    },
    Log {
        repl: i64,
    },
}

pub async fn answer(page: &Arc<Page>, pass: &Pass, view: View) -> Result<Value> {
    let shared = &page.shared;
    match view {
        View::Overview { daemon, after } => {
            overview(page, pass, if daemon == page.started_at { after } else { 0 }).await
        }
        View::Entry { daemon, id } => {
            let kept = |entry: &Entry| (entry.evaluation(), entry.image.clone(), entry.effects.flame.lock().clone());
            let (evaluation, image, flame) = page.entry(daemon, id, kept).unwrap_or_default();
            // An evaluation in the background gave its image to no reply.
            let image = image.or_else(|| transcript::image(evaluation.as_deref()?).map(Arc::new));
            let value = evaluation.and_then(|evaluation| evaluation.value());
            let encode = |bytes: &[u8]| base64::prelude::BASE64_STANDARD.encode(bytes);
            Ok(json!({
                "value": value.map(|printed| text::shorten(&printed, VALUE_BYTES)),
                "image": image.map(|image| format!("data:{};base64,{}", image.0, encode(&image.1))),
                "flame": flame.as_deref(),
            }))
        }
        View::Held { daemon, id, number } => {
            let runtime = page.entry(daemon, id, |entry| entry.effects.runtime.get()?.upgrade()).flatten();
            peeks::held(&*runtime.context("The REPL no longer holds that value.")?, number).await
        }
        View::Taps { repl, life, after } => peeks::taps(&*page.repl(repl)?, life, after).await,
        View::Tap { repl, life, number } => peeks::tap(&*page.repl(repl)?, life, number).await,
        View::Change { change } => {
            let journals = shared.home.journals();
            blocking(move || describe_change(&journals, &change)).await
        }
        View::Pad { project } => {
            let rows = PadRows { store: shared.store.clone(), project };
            blocking(move || Ok(describe_pad(&rows.entries()?))).await
        }
        View::Log { repl } => {
            let dir = page.repl(repl)?.dir().cloned().context("Its output goes to whoever started it.")?;
            blocking(move || Ok(json!({"text": Cursor::default().read_new(&dir, LOG_BYTES)}))).await
        }
    }
}

async fn overview(page: &Arc<Page>, pass: &Pass, after: u64) -> Result<Value> {
    let shared = &page.shared;
    let (repls, sessions) = (shared.pool.all(), shared.sessions.statuses());
    let usages = blocking({
        let repls = repls.clone();
        move || Ok(repls.iter().map(|repl| usage(repl)).collect::<Vec<_>>())
    });
    let usages = usages.await?;
    let mut roots: BTreeSet<PathBuf> = shared.projects.roots().into_iter().collect();
    roots.extend(repls.iter().map(|repl| repl.project.clone()));
    roots.extend(sessions.iter().map(|session| session.project.clone()));
    let (revision, entries) = shared.activity.look(transcript::summary, |log| {
        roots.extend(
            log.changed_after(0).map(|entry| &entry.project).collect::<BTreeSet<_>>().iter().map(PathBuf::from),
        );
        (log.revision(), log.changed_after(after).map(describe_entry).collect::<Vec<_>>())
    });
    roots.remove(&shared.home.no_project());
    let waiting = super::trust::waiting(page, pass, &roots);
    let project = |root: &PathBuf| {
        let own = repls.iter().zip(&usages).filter(|(repl, _)| repl.project == *root);
        let clients = sessions.iter().filter(|session| session.connected && session.project == *root);
        json!({
            "path": root.to_string_lossy(),
            "repls": own.map(|(repl, usage)| describe_repl(page, repl, usage.as_ref())).collect::<Vec<_>>(),
            "clients": clients.map(|session| &session.name).collect::<Vec<_>>(),
            "trust": waiting.get(root),
        })
    };
    Ok(json!({
        "daemon": page.started_at,
        "version": crate::VERSION,
        "has_environment": pass.env.is_some(),
        "revision": revision,
        "projects": roots.iter().map(project).collect::<Vec<_>>(),
        "entries": entries,
    }))
}

fn describe_entry(entry: &Entry) -> Value {
    let mut described = json!(entry);
    described["repl"] = json!(entry.effects.repl.get());
    described["change"] = json!(entry.effects.change.get());
    described
}

/// A server in a container or on another machine names a pid that is not its own here. Its folder tells.
fn usage(repl: &Repl) -> Option<ProcessUsage> {
    let own = repl.runtime().and_then(|runtime| {
        ProcessUsage::of(runtime.info.pid?).filter(|usage| usage.folder.is_some() && usage.folder == runtime.info.cwd)
    });
    own.or_else(|| ProcessUsage::of(repl.managed_pid()?))
}

fn describe_repl(page: &Page, repl: &Repl, usage: Option<&ProcessUsage>) -> Value {
    let (sessions, status) = (&page.shared.sessions, repl.status());
    let user =
        |session: &Arc<Session>| json!({"name": session.user.label, "is_connected": sessions.is_in_use(session)});
    let running = |it: &Arc<Evaluation>| json!({"id": it.id, "who": it.who, "code": it.code});
    json!({
        "id": repl.id,
        "name": status.name,
        "state": status.state,
        "dialect": status.dialect,
        "address": status.port.map(|port| format!("{}:{port}", status.host)),
        "is_managed": repl.is_managed(),
        "has_ended": repl.has_ended(),
        "has_taps": repl.runtime().is_some_and(|runtime| runtime.has_helpers()),
        "memory": usage.map(|usage| usage.resident_bytes),
        "started_at": usage.map(|usage| usage.started_at),
        "users": sessions.users_of(repl).iter().map(user).collect::<Vec<_>>(),
        "running": repl.history.running().iter().map(running).collect::<Vec<_>>(),
    })
}

/// This blocks.
fn describe_change(journals: &Path, change: &ChangeId) -> Result<Value> {
    let undone = change.undo(journals, true)?;
    // An undo runs from the new text to the old.
    let edited = undone.changes.iter().take(MAX_DIFFS).map(|back| {
        let new = back.before.as_ref().map_or("", |document| document.text());
        json!({"path": back.old_path().to_string_lossy(), "diff": diff::unified_within(back.after.text(), new, DIFF_BYTES)})
    });
    Ok(json!({
        "edited": edited.collect::<Vec<_>>(),
        "left_out": undone.changes.len().saturating_sub(MAX_DIFFS),
        "created": undone.deleted.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
    }))
}

fn describe_pad(entries: &[String]) -> Value {
    let mut total = 0;
    let shortened = entries.iter().map(|entry| text::shorten(entry, PAD_ENTRY_BYTES));
    let shown: Vec<String> = shortened
        .take_while(|entry| {
            total += entry.len();
            total <= PAD_BYTES
        })
        .collect();
    json!({"left_out": entries.len() - shown.len(), "entries": shown})
}

impl Page {
    /// Gives `None` if the entry is gone, or was another daemon's.
    fn entry<T>(&self, daemon: i64, id: u64, look: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.shared
            .activity
            .look(transcript::summary, |log| log.find(id).filter(|_| daemon == self.started_at).map(look))
    }

    /// No id is used twice, so a button that was drawn for one REPL never reaches its successor.
    pub(super) fn repl(&self, id: i64) -> Result<Arc<Repl>> {
        self.shared.pool.all().into_iter().find(|repl| repl.id == id).context("That REPL is no longer in the pool.")
    }
}
