//! Which REPL a call means.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::time::Instant;

use crate::repl::{DEFAULT_NAME, Dialect, Repl, Runtime, Start, State, launch, port_file};
use crate::session::{Call, Selected, Shared};

/// How long [`current`] and [`reach`] wait for a connection.
const BRIEF: Duration = Duration::from_secs(5);

/// What a call says of its REPL. With neither, the session's own is meant.
#[derive(Clone, Default)]
pub struct Target {
    pub name: Option<String>,
    pub port: Option<u16>,
}

/// The REPL, ready. Only `:start-nrepl-cmd` and `:fallback-nrepl` make this launch one.
pub async fn resolve(call: &Call, target: Target, patience: Duration) -> Result<(Arc<Repl>, Arc<Runtime>)> {
    let deadline = Instant::now() + patience;
    let launched =
        if target.name.is_none() && target.port.is_none() { launch_if_configured(call).await? } else { None };
    let (repl, port_file) = match launched {
        Some(repl) => (repl, None),
        None => find(call, &target)?.ok_or_else(|| no_repl(call))?,
    };
    match repl.ready(call, deadline).await {
        Ok(runtime) => Ok((repl, runtime)),
        Err(error) if repl.folder().is_some() => Err(error),
        Err(error) => {
            forget_if_unused(&call.client.shared, &repl);
            let source = port_file.map(|file| format!(" The port came from {}, which may be stale.", file.display()));
            bail!("{error}{} {}", source.unwrap_or_default(), how_to_start(call))
        }
    }
}

/// The session's REPL, if one is live. Launches nothing.
pub async fn current(call: &Call) -> Option<(Arc<Repl>, Arc<Runtime>)> {
    let repl = locate(call, &Target::default()).ok()??;
    match repl.runtime().map(State::Ready).or(repl.settle(Instant::now() + BRIEF).await) {
        Some(State::Ready(runtime)) => Some((repl, runtime)),
        _ => {
            forget_if_unused(&call.client.shared, &repl);
            None
        }
    }
}

/// The REPL that a call means, in whatever state. Launches nothing.
pub fn locate(call: &Call, target: &Target) -> Result<Option<Arc<Repl>>> {
    Ok(find(call, target)?.map(|(repl, _)| repl))
}

/// The server at an address, for a caller that has no session.
pub async fn reach(shared: &Shared, project: &Path, host: &str, port: u16) -> Result<(Arc<Repl>, Arc<Runtime>)> {
    let repl = shared.pool.attach(project, None, host, port)?;
    match repl.settle(Instant::now() + BRIEF).await.unwrap_or(State::Connecting) {
        State::Ready(runtime) => Ok((repl, runtime)),
        state => {
            forget_if_unused(shared, &repl);
            bail!(repl.explain(&state))
        }
    }
}

/// Runs `:start-nrepl-cmd` as a client connects, so that the REPL is warm by its first call.
pub async fn prestart(call: &Call) {
    let has_none = call.pool().get(call.root(), DEFAULT_NAME).is_none();
    if has_none && matches!(call.config.repl.start_command, Some(Ok(_))) && !call.config.repl.fallback {
        // The first evaluation tries again, and reports the failure.
        let _ = launch_if_configured(call).await;
    }
}

/// With the port file that named it, if one did.
fn find(call: &Call, target: &Target) -> Result<Option<(Arc<Repl>, Option<PathBuf>)>> {
    let (pool, project) = (call.pool(), call.root());
    let attach = |port| {
        let repl = pool.attach(project, None, host(call), port)?;
        if let Some(dialect) = call.config.repl.env_type.as_deref().and_then(Dialect::named) {
            *repl.dialect_override.lock() = Some(dialect);
        }
        anyhow::Ok(repl)
    };
    let repl = match (&target.name, target.port, call.client.session()?.selected()) {
        (Some(_), Some(_), _) => bail!("Give a REPL's name or a `port`, not both."),
        (Some(name), _, selected) => match pool.get(project, name) {
            // The project's own server is the default too, unless the session has chosen another.
            None if name == DEFAULT_NAME && selected == Selected::Default => return find(call, &Target::default()),
            found => found.ok_or_else(|| no_such_name(call, name))?,
        },
        (_, Some(port), _) => attach(port)?,
        (.., Selected::Nothing) => return Ok(None),
        (.., Selected::Repl(name)) if name != DEFAULT_NAME => {
            pool.get(project, &name).ok_or_else(|| no_such_name(call, &name))?
        }
        (.., selected) => {
            let default = pool.get(project, DEFAULT_NAME);
            let is_first_choice =
                selected != Selected::Default || call.config.repl.port.is_none() || call.config.repl.fallback;
            match (default, call.config.repl.port) {
                (Some(default), _) if is_first_choice && is_worth_naming(&default) => default,
                (_, Some(port)) => attach(port)?,
                (default, None) => match port_file::all(project).next().transpose()? {
                    Some((port, file)) => return Ok(Some((attach(port)?, Some(file)))),
                    None => return Ok(default.map(|ended| (ended, None))),
                },
            }
        }
    };
    Ok(Some((repl, None)))
}

/// A REPL that has ended stays the answer until some reply has told of its end.
fn is_worth_naming(repl: &Repl) -> bool {
    !repl.has_ended() || !repl.is_end_reported.load(Ordering::Relaxed)
}

async fn launch_if_configured(call: &Call) -> Result<Option<Arc<Repl>>> {
    let (config, project, pool) = (&call.config.repl, call.root(), call.pool());
    if !config.fallback && config.start_command.is_none() {
        return Ok(None);
    }
    match call.client.session()?.selected() {
        Selected::Default => {}
        Selected::Repl(name) if name == DEFAULT_NAME => {}
        _ => return Ok(None),
    }
    let default = pool.get(project, DEFAULT_NAME).filter(|default| is_worth_naming(default));
    // A configured command gives way to a server that is already there.
    let may_use_port_file = default.is_none() && (config.fallback || matches!(config.start_command, Some(Err(_))));
    let offered = config.port.or_else(|| port_file::named_in(project).filter(|_| may_use_port_file));
    if let Some(port) = offered {
        let is_connected = pool.at(project, host(call), port).is_some_and(|repl| repl.runtime().is_some());
        if is_connected || port_file::accepts(host(call), port).await {
            return Ok(None);
        }
    }
    if default.is_some() {
        return Ok(default);
    }
    let launch = launch::configured(call).await?;
    pool.start(call, Start { project: project.into(), name: DEFAULT_NAME.into(), launch }).map(Some)
}

fn forget_if_unused(shared: &Shared, repl: &Repl) {
    // One that holds sessions may come back, as through a tunnel. Housekeeping prunes it if it does not.
    let is_unnamed = repl.name.contains(':') && repl.seats().is_empty();
    if is_unnamed
        && matches!(repl.state(), State::Unreachable(_))
        && !shared.sessions.has_selected(&repl.project, &repl.name)
    {
        shared.pool.clear(repl);
    }
}

fn host(call: &Call) -> &str {
    call.config.repl.host.as_deref().unwrap_or("localhost")
}

fn no_repl(call: &Call) -> anyhow::Error {
    anyhow!("No REPL is selected for {}, so nothing ran. {}", call.root().display(), how_to_start(call))
}

fn no_such_name(call: &Call, name: &str) -> anyhow::Error {
    let repls = call.pool().of_project(call.root());
    let names: Vec<&str> = repls.iter().map(|repl| repl.name.as_str()).collect();
    let known = if names.is_empty() { "none".into() } else { names.join(", ") };
    anyhow!(
        "This project has no REPL named {} (it has: {known}). {}",
        crate::base::text::shorten(name, 80),
        how_to_start(call)
    )
}

fn how_to_start(call: &Call) -> String {
    let advice = if call.config.offers_tool("clojure_repl", true) {
        "`clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."
    } else {
        "`clj-mcp repl start` in the project launches one, and `list_nrepl_ports` finds those that run."
    };
    call.config.repl.start_hint.as_ref().map_or(advice.into(), |hint| format!("{advice}\n{hint}"))
}
