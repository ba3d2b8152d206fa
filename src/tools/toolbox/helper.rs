//! The one warm REPL that has Malli and zprint, for every project whose own REPL lacks them.
//!
//! It is an ordinary managed REPL, of a small project that we write. It ends itself when idle, daemon or no daemon.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::Instant;

use crate::base::blocking;
use crate::repl::launch::{self, LaunchOptions, Launcher};
use crate::repl::{Evaluator, NewRepl, Repl, State};
use crate::session::{Call, repl_choice};
use crate::syntax::edn::{self, Edn};
use crate::tools::advice;

/// Names jars and folders that hold the libraries, in place of downloading them.
pub const CLASSPATH_VARIABLE: &str = "CLJ_MCP_TOOLBOX_CLASSPATH";
const NAME: &str = "toolbox";
const PINNED: &str = include_str!("../../../config/toolbox-deps.edn");
/// The first start downloads the libraries.
const START_TIMEOUT: Duration = Duration::from_secs(180);

pub async fn ready(call: &Call) -> Result<Evaluator> {
    let (pool, dir) = (call.pool(), call.client.shared.home.dir().join(NAME));
    let repl = match pool.get(&dir, NAME).filter(|repl| !repl.has_ended()) {
        Some(running) => running,
        None => start(call, &dir).await?,
    };
    let cause = match repl.settle_for(&call.job, Instant::now() + START_TIMEOUT).await {
        State::Ready(runtime) => return repl_choice::evaluator(call, repl, runtime).await,
        State::Connecting => {
            bail!("the helper REPL is still starting. Call again.{}", advice::last_output(&repl.log_tail()))
        }
        State::Ended(end) => end.to_string(),
        State::Unreachable(cause) => cause,
    };
    let log = advice::last_output(&repl.log_tail());
    pool.stop(&repl).await;
    bail!(
        "the helper REPL did not start ({cause}). Its first start downloads Malli and zprint; \
         with no network, name them in {CLASSPATH_VARIABLE}.{log}"
    )
}

async fn start(call: &Call, dir: &Path) -> Result<Arc<Repl>> {
    let root = call.root();
    let classpath = call.env().get(CLASSPATH_VARIABLE);
    let classpath = classpath.map(|entries| std::env::split_paths(entries).map(|entry| root.join(entry)));
    let paths = classpath.map(|paths| paths.map(|path| edn::quote(&path.to_string_lossy())).collect::<Vec<_>>());
    let options = LaunchOptions { launcher: paths.is_some().then_some(Launcher::Java), aliases: None };
    let (project, workspace, home) = (dir.to_path_buf(), call.workspace(), call.client.shared.home.clone());
    let launch = blocking(move || {
        write_project(&project, paths)?;
        launch::from_build_files(&options, &project, &workspace, &home).context(
            "this needs the library in the project's REPL, or else Java and the Clojure CLI \
             (clojure.org/guides/install_clojure) or Leiningen",
        )
    });
    let (launch, env, max_managed) = (launch.await?, call.env().clone(), call.config.repl.max_managed);
    call.pool().start(NewRepl { project: dir.into(), name: NAME.into(), launch, env, dialect: None, max_managed }).await
}

fn write_project(dir: &Path, paths: Option<Vec<String>>) -> Result<()> {
    let write = |name: &str, text: &str| crate::os::write_atomically(&dir.join(name), text.as_bytes());
    std::fs::create_dir_all(dir.join("src"))?;
    write("src/user.clj", include_str!("clj/idle.clj"))?;
    let pinned = edn::read(PINNED).unwrap_or(Edn::Nil);
    let pins = pinned.get("deps").map_or(&[][..], Edn::entries).iter();
    let pins: String = pins.filter_map(|(name, pin)| Some(format!("[{name} {}]", pin.get("mvn/version")?))).collect();
    write("project.clj", &format!("(defproject toolbox \"0\" :dependencies [{pins}])"))?;
    Ok(write("deps.edn", &paths.map_or(PINNED.into(), |paths| format!("{{:paths [\"src\" {}]}}", paths.join(" "))))?)
}
