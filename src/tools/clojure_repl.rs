use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::runtime_status::{self, SCHEMA_VERSION};
use super::{Hints, Reply, Tool, advice, cljs_builds, transcript};
use crate::repl::launch::{LaunchOptions, Launcher, StartRequest};
use crate::repl::{self, DEFAULT_NAME, Interrupted, Origin, Repl, State, process_log};
use crate::session::repl_choice::{self, Target};
use crate::session::{Call, Selected, Session};

/// After this the reply says that the REPL is still starting. Some clients cancel any call after a minute.
const START_TIMEOUT: Duration = Duration::from_secs(45);
const TESTS_STOPPED: &str = "Your test run has stopped.";
/// Only programs read these fields of the status, and `runtime_status` has them.
const UNSHOWN_FIELDS: [&str; 5] = ["ops", "mcp", "namespaceSource", "observedAt", "generation"];

/// Manage this project's REPLs, which outlive this client. `start` launches one from the build files, or joins the
/// running one of that name; `attach` selects a server that someone else runs; `stop` ends a managed REPL or leaves
/// an attached one; `interrupt` stops your evaluations and tests.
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
    #[schemars(extend("enum" = ["127.0.0.1", "localhost", "::1"]))]
    host: Option<String>,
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

impl Tool for ClojureRepl {
    const NAME: &str = "clojure_repl";
    const TITLE: &str = "Manage REPLs";
    const HINTS: Hints =
        Hints { read_only: Some(false), destructive: Some(true), idempotent: Some(false), open_world: Some(true) };

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(match self.act(call).await {
            Ok(status) => status.to_string().into(),
            Err(error) => {
                Reply::error(json!({"schemaVersion": SCHEMA_VERSION, "error": advice::explain(&error)}).to_string())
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
        ensure!(launches || self.options().is_none(), "Only `start` and `restart` take `aliases` or `launcher`.");
        let (repl, note) = match self.action {
            Action::Start => self.start(call).await?,
            Action::Attach => (Some(self.attach(call).await?), None),
            Action::Stop => (None, Some(self.stop(call).await?)),
            Action::Restart => started(self.restart(call).await?),
            Action::Interrupt => {
                let session = call.session().await?.id;
                let has_stopped_tests = call.client.shared.testers.interrupt(session).await > 0;
                match self.existing(call).await {
                    Ok(repl) => {
                        let note = interrupt(&repl, session, has_stopped_tests).await;
                        (Some(repl), Some(note))
                    }
                    Err(_) if has_stopped_tests => (None, Some(TESTS_STOPPED.into())),
                    Err(error) => return Err(error),
                }
            }
        };
        let mut status = runtime_status::status(call, repl).await?;
        if let Some(fields) = status.as_object_mut() {
            fields.retain(|name, _| !UNSHOWN_FIELDS.contains(&name.as_str()));
        }
        status["action"] = json!(self.action);
        if let Some(note) = note {
            status["note"] = note.into();
        }
        Ok(status)
    }

    fn options(&self) -> Option<LaunchOptions> {
        let aliases = self.aliases.clone().filter(|aliases| !aliases.is_empty());
        (aliases.is_some() || self.launcher.is_some()).then_some(LaunchOptions { launcher: self.launcher, aliases })
    }

    fn new_name(&self) -> Result<Option<&str>> {
        let is_plain = |name: &&str| {
            name.len() <= 40 && name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
        };
        let checked = self.name.as_deref().map(|name| Some(name).filter(is_plain));
        checked.map(|name| name.context("A REPL's name is up to 40 letters, digits, `-`, `_` and `.`.")).transpose()
    }

    async fn start(&self, call: &Call) -> Result<(Option<Arc<Repl>>, Option<String>)> {
        let name = self.new_name()?.unwrap_or(DEFAULT_NAME);
        if let Some(running) = call.pool().get(call.root(), name).filter(|running| !running.has_ended()) {
            await_start(call, &running).await?;
            let unused = self.options().map_or("", |_| " It keeps the command it has; `restart` applies yours.");
            return Ok((Some(running), Some(format!("Joined the REPL that was already running.{unused}"))));
        }
        let request = match self.options() {
            None if name == DEFAULT_NAME => StartRequest::Configured,
            options => StartRequest::FromBuildFiles(options.unwrap_or_default()),
        };
        if let Some(port) = cljs_builds::port_to_join(call, &request).await {
            let repl = repl_choice::attach(
                call,
                Some(name).filter(|name| *name != DEFAULT_NAME),
                repl_choice::host(call),
                port,
            )
            .await?;
            await_start(call, &repl).await?;
            return Ok((
                Some(repl),
                Some("Joined the ClojureScript build's server, which was already running.".into()),
            ));
        }
        let repl = repl_choice::start(call, name, repl_choice::derive_launch(call, request).await?).await?;
        await_start(call, &repl).await?;
        Ok(started(repl))
    }

    /// The REPL that it leaves keeps running.
    async fn attach(&self, call: &Call) -> Result<Arc<Repl>> {
        let port = self.port.context("`attach` needs `port`. `list_nrepl_ports` finds servers.")?;
        let (host, name) = (self.host.as_deref().unwrap_or(repl_choice::host(call)), self.new_name()?);
        let was_known = call.pool().at(call.root(), host, port).is_some();
        let (mut repl, _) = repl_choice::reach(call, host, port).await?;
        if name.is_some() {
            let unnamed = std::mem::replace(&mut repl, repl_choice::attach(call, name, host, port).await?);
            if !was_known {
                call.pool().stop(&unnamed).await;
            }
        }
        await_start(call, &repl).await?;
        Ok(repl)
    }

    async fn stop(&self, call: &Call) -> Result<String> {
        let repl = self.existing(call).await?;
        let own = repl_choice::locate(call, &Target::default()).await.ok().flatten();
        let others = self.confirm(call, &repl).await?;
        // An attached REPL stays in the pool for as long as others use it.
        if repl.is_managed() || others.is_empty() {
            call.pool().stop(&repl).await;
        }
        if own.is_some_and(|own| own.id == repl.id) {
            call.session().await?.select(Selected::Nothing).await?;
        }
        Ok(match repl.origin {
            Origin::Managed(..) => format!("Stopped REPL {}.{others}", repl.name),
            Origin::Attached { .. } => format!("Left REPL {}, which keeps running.", repl.name),
        })
    }

    async fn restart(&self, call: &Call) -> Result<Arc<Repl>> {
        let old = self.existing(call).await?;
        let Origin::Managed(_, launch) = &old.origin else {
            bail!("REPL {} is attached, so only whoever started it can restart it.", old.name)
        };
        self.confirm(call, &old).await?;
        let launch = repl_choice::derive_again(call, &old.name, launch, self.options()).await?;
        call.pool().stop(&old).await;
        let repl = repl_choice::start(call, &old.name, launch).await?;
        await_start(call, &repl).await?;
        Ok(repl)
    }

    async fn existing(&self, call: &Call) -> Result<Arc<Repl>> {
        match self.name.as_deref() {
            // Any other default would be a surprise to someone who is stopping things.
            Some(DEFAULT_NAME) => call.pool().get(call.root(), DEFAULT_NAME),
            _ => repl_choice::locate(call, &Target { name: self.name.clone(), port: None }).await?,
        }
        .context("There is no such REPL. `runtime_status` lists this project's.")
    }

    /// Gives a sentence that names the other sessions in the REPL, if there are any.
    async fn confirm(&self, call: &Call, repl: &Repl) -> Result<String> {
        let (sessions, own) = (&call.client.shared.sessions, call.session().await?.id);
        let label = |other: Arc<Session>| {
            format!("{}{}", other.user.label, if sessions.is_in_use(&other) { "" } else { " (idle)" })
        };
        let others: Vec<String> =
            sessions.users_of(repl).into_iter().filter(|user| user.id != own).map(label).collect();
        let others =
            if others.is_empty() { String::new() } else { format!(" Other sessions in it: {}.", others.join(", ")) };
        ensure!(
            !repl.is_managed() || repl.has_ended() || self.confirm_state_loss == Some(true),
            "This would lose every var and all running state in REPL {}, so nothing was done.{others} \
             To go ahead, call again with `confirm_state_loss` true.",
            repl.name
        );
        Ok(others)
    }
}

/// Gives a REPL that was just launched, with what its user should know of the start.
fn started(repl: Arc<Repl>) -> (Option<Arc<Repl>>, Option<String>) {
    let log = repl.log_tail();
    let note = if matches!(repl.state(), State::Connecting) {
        Some("It goes on starting. Action `start` waits for it again.".into())
    } else {
        process_log::tells_of_failed_middleware(&log)
            .then(|| format!("A middleware failed.{}", advice::last_output(&log)))
    };
    (Some(repl), note)
}

/// Selects the REPL, unless it fails. One that is slow to start is no failure.
async fn await_start(call: &Call, repl: &Repl) -> Result<()> {
    match repl.settle_for(&call.job, Instant::now() + START_TIMEOUT).await {
        State::Connecting if !repl.is_silent() => {}
        settled => drop(repl.runtime_or_report(settled)?),
    }
    call.session().await?.select(Selected::Repl(repl.name.clone())).await
}

async fn interrupt(repl: &Repl, session: i64, has_stopped_tests: bool) -> String {
    let sentence = |interrupted| match interrupted {
        Interrupted::Evaluation(evaluation) => {
            format!("Evaluation {}: {}", evaluation.id, transcript::headline(&evaluation.transcript()))
        }
        Interrupted::Earlier { has_stopped: true } => "An earlier evaluation has stopped.".into(),
        Interrupted::Earlier { has_stopped: false } => "An earlier evaluation may still run.".into(),
    };
    let mut sentences: Vec<String> = repl::interrupt(repl, session).await.into_iter().map(sentence).collect();
    sentences.extend(has_stopped_tests.then(|| TESTS_STOPPED.into()));
    if sentences.is_empty() { "Nothing of yours is running.".into() } else { sentences.join(" ") }
}
