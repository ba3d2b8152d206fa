use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::runtime_status::{self, SCHEMA_VERSION};
use super::{Hints, Reply, Tool};
use crate::repl::launch::{self, Launcher, Wish};
use crate::repl::{self, DEFAULT_NAME, Origin, Repl, Start, State, Target};
use crate::session::{Call, Selected};

/// After this the reply says that the REPL is still starting.
const START_PATIENCE: Duration = Duration::from_secs(110);

/// Manage this project's REPLs, which outlive this client. `start` launches one from the build files, or joins the
/// running one of that name; `attach` selects a server that someone else runs; `stop` ends a managed REPL or leaves
/// an attached one; `interrupt` stops your running evaluations.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClojureRepl {
    action: Action,
    /// Default: `default` for start, else this session's REPL.
    name: Option<String>,
    /// deps.edn aliases or Leiningen profiles. Default: dev and test.
    aliases: Option<Vec<String>>,
    /// Overrides the project's own.
    launcher: Option<Launcher>,
    /// For attach.
    #[schemars(range(min = 1))]
    port: Option<u16>,
    host: Option<Host>,
    /// Needed to stop or restart a managed REPL.
    confirm_state_loss: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Start,
    Attach,
    Stop,
    Restart,
    Interrupt,
}

#[derive(Deserialize, serde::Serialize, JsonSchema)]
enum Host {
    #[serde(rename = "127.0.0.1")]
    Ipv4,
    #[serde(rename = "localhost")]
    Localhost,
    #[serde(rename = "::1")]
    Ipv6,
}

impl Tool for ClojureRepl {
    const NAME: &str = "clojure_repl";
    const TITLE: &str = "Manage REPLs";
    const HINTS: Hints =
        Hints { read_only: Some(false), destructive: Some(true), idempotent: Some(false), open_world: Some(true) };

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(match self.act(call).await {
            Ok(status) => status.to_string().into(),
            Err(error) => {
                Reply::error(json!({"schemaVersion": SCHEMA_VERSION, "error": format!("{error:#}")}).to_string())
            }
        })
    }
}

impl ClojureRepl {
    async fn act(&self, call: &Call) -> Result<Value> {
        ensure!(
            self.action == Action::Attach || (self.port.is_none() && self.host.is_none()),
            "Only `attach` takes `host` or `port`."
        );
        let launches = matches!(self.action, Action::Start | Action::Restart);
        ensure!(launches || !self.has_wish(), "Only `start` and `restart` take `aliases` or `launcher`.");
        let (repl, note) = match self.action {
            Action::Start => self.start(call).await?,
            Action::Attach => (Some(self.attach(call).await?), None),
            Action::Stop => (None, Some(self.stop(call).await?)),
            Action::Restart => (Some(self.restart(call).await?), None),
            Action::Interrupt => {
                let repl = self.existing(call)?;
                let lines = repl::interrupt(&repl, call.client.session()?.id).await;
                (
                    Some(repl),
                    Some(if lines.is_empty() { "Nothing of yours is running.".into() } else { lines.join(" ") }),
                )
            }
        };
        let mut status = runtime_status::status(call, repl).await?;
        status["action"] = json!(self.action);
        if let Some(note) = note {
            status["note"] = note.into();
        }
        Ok(status)
    }

    fn has_wish(&self) -> bool {
        self.aliases.as_ref().is_some_and(|aliases| !aliases.is_empty()) || self.launcher.is_some()
    }

    fn new_name(&self) -> Result<Option<&str>> {
        let is_plain = |name: &&str| {
            name.len() <= 40 && name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
        };
        let checked = self.name.as_deref().map(|name| Some(name).filter(is_plain));
        checked.map(|name| name.context("A REPL's name is up to 40 letters, digits, `-`, `_` and `.`.")).transpose()
    }

    async fn start(&self, call: &Call) -> Result<(Option<Arc<Repl>>, Option<String>)> {
        let (pool, project) = (call.pool(), call.root());
        let name = self.new_name()?.unwrap_or(DEFAULT_NAME);
        let (repl, note) = match pool.get(project, name).filter(|running| !running.has_ended()) {
            Some(running) => {
                let unused =
                    if self.has_wish() { " It keeps the command it has; `restart` applies yours." } else { "" };
                (running, Some(format!("Joined the REPL that was already running.{unused}")))
            }
            None => {
                let launch = if self.has_wish() || name != DEFAULT_NAME {
                    self.wished_launch(call).await
                } else {
                    launch::configured(call).await
                };
                (pool.start(call, Start { project: project.into(), name: name.into(), launch: launch? })?, None)
            }
        };
        await_start(call, &repl).await?;
        Ok((Some(repl), note))
    }

    async fn wished_launch(&self, call: &Call) -> Result<crate::repl::keeper::Launch> {
        let aliases = self.aliases.clone().filter(|aliases| !aliases.is_empty());
        launch::for_project(call, call.root().to_path_buf(), Wish { launcher: self.launcher, aliases }).await
    }

    /// The REPL that it leaves keeps running.
    async fn attach(&self, call: &Call) -> Result<Arc<Repl>> {
        let port = self.port.context("`attach` needs `port`. `list_nrepl_ports` finds servers.")?;
        let named_host = json!(self.host);
        let host = named_host.as_str().or(call.config.repl.host.as_deref()).unwrap_or("localhost");
        let (shared, project, name) = (&call.client.shared, call.root(), self.new_name()?);
        let was_known = shared.pool.at(project, host, port).is_some();
        let (mut repl, _) = crate::session::repl_choice::reach(shared, project, host, port).await?;
        if name.is_some() {
            let unnamed = std::mem::replace(&mut repl, shared.pool.attach(project, name, host, port)?);
            if !was_known {
                shared.pool.stop(&unnamed).await;
            }
        }
        await_start(call, &repl).await?;
        Ok(repl)
    }

    async fn stop(&self, call: &Call) -> Result<String> {
        let (repl, seat, shared) = (self.existing(call)?, call.client.session()?, &call.client.shared);
        let was_selected = crate::session::repl_choice::locate(call, &Target::default())
            .ok()
            .flatten()
            .is_some_and(|own| own.id == repl.id);
        let others = self.confirm(call, &repl)?;
        // An attached REPL stays in the pool for as long as others use it.
        if repl.folder().is_some() || others.is_empty() {
            shared.pool.stop(&repl).await;
        }
        if was_selected {
            seat.select(Selected::Nothing)?;
        }
        Ok(match repl.origin {
            Origin::Managed(..) => format!("Stopped REPL {}.{others}", repl.name),
            Origin::Attached { .. } => format!("Left REPL {}, which keeps running.", repl.name),
        })
    }

    async fn restart(&self, call: &Call) -> Result<Arc<Repl>> {
        let old = self.existing(call)?;
        let Origin::Managed(_, launch) = &old.origin else {
            bail!("REPL {} is attached, so only whoever started it can restart it.", old.name)
        };
        self.confirm(call, &old)?;
        let launch = if self.has_wish() { self.wished_launch(call).await? } else { launch.clone() };
        let pool = call.pool();
        pool.stop(&old).await;
        let repl = pool.start(call, Start { project: old.project.clone(), name: old.name.clone(), launch })?;
        await_start(call, &repl).await?;
        Ok(repl)
    }

    fn existing(&self, call: &Call) -> Result<Arc<Repl>> {
        let (pool, project) = (call.pool(), call.root());
        match self.name.as_deref() {
            // Any other default would be a surprise to someone who is stopping things.
            Some(DEFAULT_NAME) => pool.get(project, DEFAULT_NAME),
            _ => crate::session::repl_choice::locate(call, &Target { name: self.name.clone(), port: None })?,
        }
        .context("There is no such REPL. `runtime_status` lists this project's.")
    }

    /// Gives a sentence that names the other sessions in the REPL, if there are any.
    fn confirm(&self, call: &Call, repl: &Repl) -> Result<String> {
        let (seats, own) = (&call.client.shared.sessions, call.client.session()?.id);
        let label = |seat: Arc<crate::session::Session>| {
            format!("{}{}", seat.label(), if seats.is_in_use(&seat) { "" } else { " (idle)" })
        };
        let others: Vec<String> = seats
            .users_of(&repl.project, &repl.name, &repl.seats())
            .into_iter()
            .filter(|seat| seat.id != own)
            .map(label)
            .collect();
        let others =
            if others.is_empty() { String::new() } else { format!(" Other sessions in it: {}.", others.join(", ")) };
        ensure!(
            repl.folder().is_none() || repl.has_ended() || self.confirm_state_loss == Some(true),
            "This would lose every var and all running state in REPL {}, so nothing was done.{others} \
             To go ahead, call again with `confirm_state_loss` true.",
            repl.name
        );
        Ok(others)
    }
}

/// Selects the REPL, unless it fails. One that is slow to start is no failure.
async fn await_start(call: &Call, repl: &Repl) -> Result<()> {
    if let Some(failure @ (State::Ended(_) | State::Unreachable(_))) =
        repl.settle_for(call, Instant::now() + START_PATIENCE).await
    {
        bail!(repl.explain(&failure));
    }
    call.client.session()?.select(Selected::Repl(repl.name.clone()))
}
