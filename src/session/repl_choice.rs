//! Which REPL a call means.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use tokio::time::Instant;

use super::{Call, Selected};
use crate::base::text;
use crate::repl::keeper::Launch;
use crate::repl::launch::{self, LaunchOptions, StartRequest};
use crate::repl::{DEFAULT_NAME, Dialect, Evaluator, NewRepl, Repl, Runtime, State, port_file};

/// How long [`current`] and [`reach`] wait for a connection.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// What a call says of its REPL. With neither of these, the session's own is meant.
#[derive(Clone, Default)]
pub struct Target {
    pub name: Option<String>,
    pub port: Option<u16>,
}

/// All that the choice depends on, beside the call's target.
pub struct Situation {
    pub selected: Selected,
    /// This is `None` when the pool has no `default` REPL. One that has ended is worth naming until a reply has told
    /// of its end.
    pub is_default_worth_naming: Option<bool>,
    pub configured_port: Option<u16>,
    pub is_fallback_configured: bool,
}

#[derive(Debug, PartialEq)]
pub enum Choice {
    Named(String),
    Port(u16),
    /// The project's port file decides. With none, a `default` REPL that has ended is the answer.
    PortFile,
    Nothing,
}

impl Situation {
    pub fn choose(&self, target: &Target) -> Choice {
        match (target.name.as_deref(), target.port, &self.selected) {
            // The project's own server is the default too, unless the session has chosen another.
            (Some(DEFAULT_NAME), _, Selected::Default) if self.is_default_worth_naming.is_none() => self.default(),
            (Some(name), ..) => Choice::Named(name.into()),
            (None, Some(port), _) => Choice::Port(port),
            (None, None, Selected::Nothing) => Choice::Nothing,
            (None, None, Selected::Repl(name)) if name != DEFAULT_NAME => Choice::Named(name.clone()),
            (None, None, _) => self.default(),
        }
    }

    fn default(&self) -> Choice {
        let port_comes_first = self.selected == Selected::Default && !self.is_fallback_configured;
        match self.configured_port {
            Some(port) if port_comes_first => Choice::Port(port),
            _ if self.is_default_worth_naming == Some(true) => Choice::Named(DEFAULT_NAME.into()),
            Some(port) => Choice::Port(port),
            None => Choice::PortFile,
        }
    }
}

/// Waits for the REPL to be ready. Only `:start-nrepl-cmd` and `:fallback-nrepl` make this launch one.
pub async fn resolve(call: &Call, target: Target, timeout: Duration) -> Result<Evaluator> {
    let deadline = Instant::now() + timeout;
    let is_open = target.name.is_none() && target.port.is_none();
    let launched = if is_open { launch_if_configured(call).await? } else { None };
    let (repl, port_file) = match launched {
        Some(repl) => (repl, None),
        None => find(call, &target).await?.ok_or_else(|| {
            anyhow!("No REPL is selected for {}, so nothing ran. {}", call.root().display(), how_to_start(call))
        })?,
    };
    match repl.ready(&call.job, deadline).await {
        Ok(runtime) => {
            ensure_own(call, &repl, port_file).await?;
            evaluator(call, repl, runtime).await
        }
        Err(error) if repl.is_managed() => Err(error.into()),
        Err(error) => {
            forget_if_unused(call, &repl).await;
            let source = port_file.map(|file| format!(" The port came from {}, which may be stale.", file.display()));
            bail!("{error}{} {}", source.unwrap_or_default(), how_to_start(call))
        }
    }
}

/// The session's REPL, if one is live. This launches nothing.
pub async fn current(call: &Call) -> Option<Evaluator> {
    let (repl, port_file) = find(call, &Target::default()).await.ok()??;
    let State::Ready(runtime) = connect(call, &repl).await else { return None };
    ensure_own(call, &repl, port_file).await.ok()?;
    evaluator(call, repl, runtime).await.ok()
}

/// If this is false, [`current`] would find none. This blocks.
pub fn may_have_one(call: &Call) -> bool {
    let is_known = call.config.repl.port.is_some() || !call.pool().of_project(call.root()).is_empty();
    is_known || port_file::all(call.root()).next().is_some()
}

/// The REPL that a call means, in whatever state. This launches nothing.
pub async fn locate(call: &Call, target: &Target) -> Result<Option<Arc<Repl>>> {
    let Some((repl, port_file)) = find(call, target).await? else { return Ok(None) };
    if port_file.is_some() {
        repl.settle(Instant::now() + CONNECT_TIMEOUT).await;
    }
    ensure_own(call, &repl, port_file).await.map(|()| Some(repl))
}

/// The port in one of the project's files, unless it leads to another folder's server.
pub async fn port_in(call: &Call, name: &str) -> Option<u16> {
    let (file, read) = (call.root().join(name), call.root().join(name));
    let port = call.blocking(move |_| port_file::read(&read)).await.ok()??;
    let repl = attach(call, None, host(call), port).await.ok()?;
    connect(call, &repl).await;
    ensure_own(call, &repl, Some(file)).await.ok().map(|()| port)
}

/// A port file is no proof: it comes along with a copy of the project, and its port can pass to another server.
async fn ensure_own(call: &Call, repl: &Repl, port_file: Option<PathBuf>) -> Result<()> {
    let Some((file, runtime)) = port_file.zip(repl.runtime()).filter(|_| !repl.is_managed()) else { return Ok(()) };
    let Some(folder) = call.blocking(move |call| Ok(runtime.foreign_folder(call.root()))).await? else { return Ok(()) };
    if call.client.shared.sessions.users_of(repl).is_empty() {
        call.pool().stop(repl).await;
    }
    bail!(
        "{} leads to a REPL that runs in another folder, {}, so nothing ran. {} To use that one anyway, give `port` {}.",
        file.display(),
        folder.display(),
        how_to_start(call),
        repl.port().unwrap_or_default()
    )
}

/// The server at an address. This takes no session.
pub async fn reach(call: &Call, host: &str, port: u16) -> Result<(Arc<Repl>, Arc<Runtime>)> {
    let repl = attach(call, None, host, port).await?;
    let runtime = repl.runtime_or_report(connect(call, &repl).await)?;
    Ok((repl, runtime))
}

pub async fn attach(call: &Call, name: Option<&str>, host: &str, port: u16) -> Result<Arc<Repl>> {
    let repl = call.pool().attach(call.root(), name, host, port).await?;
    if let Some(dialect) = configured_dialect(call) {
        call.pool().set_dialect(&repl, dialect).await;
    }
    Ok(repl)
}

pub async fn derive_launch(call: &Call, request: StartRequest) -> Result<Launch> {
    let is_from_options = has_own_command(call) && matches!(request, StartRequest::Configured);
    let launch = call.blocking(|call| launch::derive(request, &call.workspace(), &call.client.shared.home)).await?;
    Ok(Launch { is_from_options, ..launch })
}

/// What a restart runs: what was asked for then, with any new `options`, as it applies to the project now.
pub async fn derive_again(call: &Call, name: &str, old: &Launch, options: Option<LaunchOptions>) -> Result<Launch> {
    let request = match (options, old.start_request(name == DEFAULT_NAME)) {
        (Some(new), StartRequest::FromBuildFiles(asked)) if new.launcher.is_none() => {
            StartRequest::FromBuildFiles(LaunchOptions { launcher: asked.launcher, ..new })
        }
        (Some(new), _) => StartRequest::FromBuildFiles(new),
        // This client lacks the options that gave the command.
        (None, _) if old.is_from_options && !has_own_command(call) => return Ok(old.clone()),
        (None, asked) => asked,
    };
    derive_launch(call, request).await
}

fn has_own_command(call: &Call) -> bool {
    let key = if call.config.repl.fallback { "fallback-nrepl-cmd" } else { "start-nrepl-cmd" };
    call.client.identity.options.get(key).is_some()
}

/// Launches a REPL of the call's project, or joins the running one of that name.
pub async fn start(call: &Call, name: &str, launch: Launch) -> Result<Arc<Repl>> {
    let new = NewRepl {
        project: call.root().into(),
        name: name.into(),
        launch,
        env: call.env().clone(),
        dialect: configured_dialect(call),
        max_managed: call.config.repl.max_managed,
    };
    call.pool().start(new).await
}

/// Runs `:start-nrepl-cmd` as a client connects, so that the REPL is warm by its first call.
pub async fn prestart(call: &Call) {
    let has_none = call.pool().get(call.root(), DEFAULT_NAME).is_none();
    if has_none && matches!(call.config.repl.start_command, Some(Ok(_))) && !call.config.repl.fallback {
        // The first evaluation tries again, and reports the failure.
        let _ = launch_if_configured(call).await;
    }
}

pub async fn evaluator(call: &Call, repl: Arc<Repl>, runtime: Arc<Runtime>) -> Result<Evaluator> {
    let user = call.session().await?.user.clone();
    call.effects.repl.get_or_init(|| repl.name.clone());
    Ok(Evaluator { pool: call.pool().clone(), repl, runtime, user, job: call.job.clone() })
}

pub fn host(call: &Call) -> &str {
    call.config.repl.host.as_deref().unwrap_or("localhost")
}

/// Gives the REPL with the port file that named it, if one did.
async fn find(call: &Call, target: &Target) -> Result<Option<(Arc<Repl>, Option<PathBuf>)>> {
    ensure!(target.name.is_none() || target.port.is_none(), "Give a REPL's name or a `port`, not both.");
    let selected = call.session().await?.selected();
    let default = call.pool().get(call.root(), DEFAULT_NAME);
    let situation = Situation {
        selected,
        is_default_worth_naming: default.as_ref().map(|default| !default.is_end_reported()),
        configured_port: call.config.repl.port,
        is_fallback_configured: call.config.repl.fallback,
    };
    Ok(match situation.choose(target) {
        Choice::Nothing => None,
        Choice::Named(name) => {
            Some((call.pool().get(call.root(), &name).ok_or_else(|| no_such_name(call, &name))?, None))
        }
        Choice::Port(port) => Some((attach(call, None, host(call), port).await?, None)),
        Choice::PortFile => match call.blocking(|call| port_file::all(call.root()).next().transpose()).await? {
            Some((port, file)) => Some((attach(call, None, host(call), port).await?, Some(file))),
            None => default.map(|ended| (ended, None)),
        },
    })
}

async fn launch_if_configured(call: &Call) -> Result<Option<Arc<Repl>>> {
    let (config, pool) = (&call.config.repl, call.pool());
    if !config.fallback && config.start_command.is_none() {
        return Ok(None);
    }
    match call.session().await?.selected() {
        Selected::Default => {}
        Selected::Repl(name) if name == DEFAULT_NAME => {}
        _ => return Ok(None),
    }
    let default = pool.get(call.root(), DEFAULT_NAME).filter(|default| !default.is_end_reported());
    // A configured command gives way to a server that is already there.
    let may_use_port_file = default.is_none() && (config.fallback || matches!(config.start_command, Some(Err(_))));
    let offered = match config.port {
        None if may_use_port_file => call.blocking(|call| Ok(port_file::named_in(call.root()))).await?,
        configured => configured,
    };
    if let Some(port) = offered {
        let is_connected = pool.at(call.root(), host(call), port).is_some_and(|repl| repl.runtime().is_some());
        let is_there = is_connected || port_file::accepts(host(call), port).await;
        if is_there && (config.port.is_some() || port_in(call, port_file::NREPL).await.is_some()) {
            return Ok(None);
        }
    }
    match default {
        Some(default) => Ok(Some(default)),
        None => start(call, DEFAULT_NAME, derive_launch(call, StartRequest::Configured).await?).await.map(Some),
    }
}

async fn connect(call: &Call, repl: &Repl) -> State {
    let state = repl.settle(Instant::now() + CONNECT_TIMEOUT).await;
    forget_if_unused(call, repl).await;
    state
}

/// A REPL that holds sessions may come back, as through a tunnel. Housekeeping prunes it if it does not.
async fn forget_if_unused(call: &Call, repl: &Repl) {
    let is_unreachable = matches!(repl.state(), State::Unreachable(_));
    if is_unreachable && repl.is_unnamed() && call.client.shared.sessions.users_of(repl).is_empty() {
        call.pool().forget(repl).await;
    }
}

fn configured_dialect(call: &Call) -> Option<Dialect> {
    call.config.repl.env_type.as_deref().and_then(Dialect::named)
}

fn no_such_name(call: &Call, name: &str) -> anyhow::Error {
    let repls = call.pool().of_project(call.root());
    let names: Vec<&str> = repls.iter().map(|repl| repl.name.as_str()).collect();
    let known = if names.is_empty() { "none".into() } else { names.join(", ") };
    anyhow!("This project has no REPL named {} (it has: {known}). {}", text::shorten(name, 80), how_to_start(call))
}

fn how_to_start(call: &Call) -> String {
    let advice = if call.config.offers_tool("clojure_repl", true) {
        "`clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."
    } else {
        "`clj-mcp repl start` in the project launches one, and `list_nrepl_ports` finds those that run."
    };
    call.config.repl.start_hint.as_ref().map_or(advice.into(), |hint| format!("{advice}\n{hint}"))
}
