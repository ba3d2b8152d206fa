//! Reads the environment of the user's login shell.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::process::{self, Ending};
use crate::base::Env;

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_ENV_LIFETIME: Duration = Duration::from_secs(60);
const MAX_ENV_BYTES: usize = 4 << 20;
/// A login starts from these.
const LOGIN_VARIABLES: [&str; 7] = ["HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "TMPDIR"];

/// Gives what the user's login shell sets, for clients that cannot send their own.
pub async fn login_env() -> Env {
    static CACHE: tokio::sync::Mutex<Option<(Instant, Env)>> = tokio::sync::Mutex::const_new(None);
    let mut cache = CACHE.lock().await;
    if let Some((_, env)) = cache.as_ref().filter(|(read, _)| read.elapsed() < LOGIN_ENV_LIFETIME) {
        return env.clone();
    }
    let base: Env = Env::of_process().pairs().filter(|(name, _)| LOGIN_VARIABLES.contains(&&**name)).collect();
    // SDKMAN, mise and API keys are mostly set up for interactive shells alone. Such a shell may fail with no terminal.
    let found = match after_login(&base, &["-i", "-l"]).await {
        Err(_) => after_login(&base, &["-l"]).await,
        interactive => interactive,
    };
    let env = found.unwrap_or_else(|error| {
        tracing::warn!("HTTP clients get a bare environment, since the login shell failed: {error:#}");
        base
    });
    cache.insert((Instant::now(), env)).1.clone()
}

async fn after_login(base: &Env, flags: &[&str]) -> Result<Env> {
    let mut shell = base.command(base.get("SHELL").unwrap_or("/bin/sh"));
    // The first NUL parts the variables from whatever the profile prints.
    shell.args(flags).args(["-c", r"printf '\0'; env -0"]);
    // A task of its own ends a shell that hangs, even if the client has hung up by then.
    let run = async { process::run(shell, LOGIN_SHELL_TIMEOUT, &Default::default(), MAX_ENV_BYTES).await };
    let finished = tokio::spawn(run).await??;
    ensure!(finished.ending == Ending::Exited(0), "{:?}", finished.ending);
    let printed = finished.out.text(MAX_ENV_BYTES);
    ensure!(printed.contains('\0'), "its profile ran another program in its place");
    let variables = printed.split('\0').skip(1).filter_map(|entry| entry.split_once('='));
    Ok(variables.map(|(name, value)| (name.into(), value.into())).collect())
}
