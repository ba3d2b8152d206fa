//! What the page's buttons do. The person has confirmed each.

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Page;
use super::access::Pass;
use crate::base::{Env, blocking, text};
use crate::config::Options;
use crate::edit::journal::ChangeId;
use crate::repl::{self, Ending, Interrupted, Repl};
use crate::session::{Call, Client, Holder, Identity, Selected};
use crate::syntax::edn;

/// Others know the person at the page by this name.
const SESSION: &str = "page";

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// These are the evaluations that the person was shown.
    Interrupt {
        repl: i64,
        evaluations: Vec<i64>,
    },
    Restart {
        repl: i64,
    },
    Stop {
        repl: i64,
    },
    Undo {
        change: ChangeId,
    },
}

/// Says what came of it.
pub async fn run(page: &Page, pass: Pass, action: Action) -> Result<String> {
    match action {
        Action::Interrupt { repl, evaluations } => Ok(interrupt(&*page.repl(repl)?, &evaluations).await),
        Action::Restart { repl } => {
            let env = match pass.env {
                Some(env) => env,
                None => crate::os::login_env().await,
            };
            restart(page, &*page.repl(repl)?, env).await
        }
        Action::Stop { repl } => {
            let repl = page.repl(repl)?;
            Ok(crate::server::repl_commands::stop(&page.shared.pool, &repl.project, &repl.name).await?.text)
        }
        Action::Undo { change } => {
            let journals = page.shared.home.journals();
            let undone = blocking(move || change.undo(&journals, false)).await?;
            ensure!(!undone.changes.is_empty() || !undone.deleted.is_empty(), "That change has been undone already.");
            // File events may come too late for the next evaluation.
            page.shared.pool.all().iter().filter_map(|repl| repl.runtime()).for_each(|it| it.expect_changes());
            Ok(format!("Undid {}.", undone.label))
        }
    }
}

async fn interrupt(repl: &Repl, shown: &[i64]) -> String {
    let mut sessions = repl.sessions.users();
    // A session that has since begun something else is left alone.
    for unseen in repl.history.running().iter().filter(|evaluation| !shown.contains(&evaluation.id)) {
        sessions.remove(&unseen.session);
    }
    let has_stopped = |interrupted: &Interrupted| match interrupted {
        Interrupted::Evaluation(evaluation) => evaluation.ending() != Some(Ending::Interrupted { has_stopped: false }),
        Interrupted::Earlier { has_stopped } => *has_stopped,
    };
    let interrupted = join_all(sessions.into_iter().map(|session| repl::interrupt(repl, session))).await;
    let interrupted: Vec<Interrupted> = interrupted.into_iter().flatten().collect();
    match text::count(interrupted.len(), "evaluation") {
        _ if interrupted.is_empty() => "Nothing was interrupted.".into(),
        count if interrupted.iter().all(has_stopped) => format!("Interrupted {count}."),
        count => format!("Interrupted {count}, but some code may still be running. A restart ends it."),
    }
}

/// The tool does it, so that the command is derived as for any other restart.
async fn restart(page: &Page, repl: &Repl, env: Env) -> Result<String> {
    let project = edn::quote(&repl.project.to_string_lossy());
    let options = Options::from_arguments(&[":project-dir".into(), project, ":session".into(), edn::quote(SESSION)])?;
    let identity = Identity { name: SESSION.into(), options, env, dir: None, holder: Holder::Stateless };
    let call = Call::begin(Client::open(&page.shared, identity).await?).await?;
    let tool = crate::tools::built_in().iter().find(|tool| tool.name == "clojure_repl").context("no such tool")?;
    let arguments = json!({"action": "restart", "name": repl.name, "confirm_state_loss": true});
    let reply = tool.call(serde_json::from_value(arguments)?, &call).await;
    // The page evaluates nothing, so it is not one of the REPL's users.
    call.session().await?.select(Selected::Default).await?;
    let status: Value = serde_json::from_str(&reply.text).unwrap_or_default();
    ensure!(!reply.is_error, "{}", status["error"].as_str().unwrap_or(&reply.text));
    Ok(format!("REPL {} {}.", repl.name, if status["ready"] == true { "has restarted" } else { "is still starting" }))
}
