//! Runs Malli or zprint: in the project's REPL if it has the library, and otherwise in one that all projects share.
//!
//! That is an ordinary managed REPL, of a small project that we write. It ends itself when idle, daemon or no daemon.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tokio::time::Instant;

use crate::base::text;
use crate::repl::helper::{Function, Helper};
use crate::repl::launch::{self, LaunchOptions, Launcher};
use crate::repl::{EvalRequest, Evaluator, NewRepl, Purpose, Repl, State};
use crate::session::{Call, repl_choice};
use crate::syntax::edn::{self, Edn};
use crate::tools::{advice, transcript};

/// Names jars and folders that hold the libraries, in place of downloading them.
const CLASSPATH_VARIABLE: &str = "CLJ_MCP_TOOLBOX_CLASSPATH";
const NAME: &str = "toolbox";
const PINNED: &str = include_str!("../../../config/toolbox-deps.edn");
/// The first start downloads the libraries.
const START_TIMEOUT: Duration = Duration::from_secs(180);
/// The first call loads the library from source.
const TIMEOUT: Duration = Duration::from_secs(120);

static TOOLBOX: Helper = Helper { name: "clj-mcp.toolbox", source: include_str!("clj/toolbox.clj"), needs: &[] };
static RUN: Function<(String, Vec<String>), Attempt> = Function::new(&TOOLBOX, "run");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Attempt {
    Done(String),
    Error(String),
    /// This names the library that is not there.
    Lacks(String),
    /// The REPL went away, as the helper does when it is idle.
    Lost,
}

/// Runs an operation of `toolbox.clj`. Its arguments and its result are strings.
pub async fn run(call: &Call, operation: &str, arguments: &[&str]) -> Result<String> {
    if let Some(own) = repl_choice::current(call).await.filter(|own| own.runtime.capabilities().runs_helpers) {
        match attempt(&own, operation, arguments).await? {
            Attempt::Done(result) => return Ok(result),
            Attempt::Error(message) => bail!(message),
            Attempt::Lacks(_) | Attempt::Lost => {}
        }
    }
    for _ in 0..2 {
        let helper = shared_repl(call).await?;
        match attempt(&helper, operation, arguments).await? {
            Attempt::Done(result) => return Ok(result),
            Attempt::Error(message) => bail!(message),
            Attempt::Lacks(library) => {
                // The next call starts one with whatever the user has added.
                call.pool().stop(&helper.repl).await;
                bail!("{library} is not in the project's REPL, nor in {CLASSPATH_VARIABLE}. Add it to either.")
            }
            Attempt::Lost => {}
        }
    }
    bail!("the helper REPL ended before it answered. Call again.")
}

async fn attempt(evaluator: &Evaluator, operation: &str, arguments: &[&str]) -> Result<Attempt> {
    let arguments = (operation.into(), arguments.iter().copied().map(String::from).collect());
    let evaluation = evaluator.call(&RUN, arguments, EvalRequest::new(Purpose::Toolbox, TIMEOUT)).await?;
    match evaluation.ending() {
        Some(ending) if ending.is_lost() => Ok(Attempt::Lost),
        _ if evaluation.has_failed() => bail!(text::shorten(&transcript::summary(&evaluation), 2000)),
        _ => RUN.answer(evaluation.value().as_deref()),
    }
}

async fn shared_repl(call: &Call) -> Result<Evaluator> {
    let (pool, dir) = (call.pool(), call.client.shared.home.dir().join(NAME));
    let deadline = Instant::now() + START_TIMEOUT;
    // One that has just ended for being idle is not known to have ended until it has settled.
    if let Some(earlier) = pool.get(&dir, NAME) {
        earlier.settle_for(&call.job, deadline).await;
    }
    let repl = match pool.get(&dir, NAME).filter(|repl| !repl.has_ended()) {
        Some(running) => running,
        None => start(call, &dir).await?,
    };
    let cause = match repl.settle_for(&call.job, deadline).await {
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
    let project = dir.to_path_buf();
    let launch = call.blocking(move |call| {
        let classpath = call.env().get(CLASSPATH_VARIABLE);
        write_project(&project, classpath, call.root())?;
        let options = LaunchOptions { launcher: classpath.and(Some(Launcher::Java)), aliases: None };
        launch::from_build_files(&options, &project, &call.workspace(), &call.client.shared.home).context(
            "this needs the library in the project's REPL, or else Java and the Clojure CLI \
             (clojure.org/guides/install_clojure) or Leiningen",
        )
    });
    let (launch, env, max_managed) = (launch.await?, call.env().clone(), call.config.repl.max_managed);
    call.pool().start(NewRepl { project: dir.into(), name: NAME.into(), launch, env, dialect: None, max_managed }).await
}

fn write_project(dir: &Path, classpath: Option<&str>, root: &Path) -> Result<()> {
    let write = |name: &str, text: &str| crate::os::write_atomically(&dir.join(name), text.as_bytes());
    std::fs::create_dir_all(dir.join("src"))?;
    write("src/user.clj", include_str!("clj/idle.clj"))?;
    let pinned = edn::read(PINNED).unwrap_or(Edn::Nil);
    let pins = pinned.entries_at("deps").iter();
    let pins: String = pins.filter_map(|(name, pin)| Some(format!("[{name} {}]", pin.get("mvn/version")?))).collect();
    write("project.clj", &format!("(defproject toolbox \"0\" :dependencies [{pins}])"))?;
    let Some(classpath) = classpath else { return Ok(write("deps.edn", PINNED)?) };
    let paths = std::env::split_paths(classpath).map(|entry| edn::quote(&root.join(entry).to_string_lossy()));
    Ok(write("deps.edn", &format!("{{:paths [\"src\" {}]}}", paths.collect::<Vec<_>>().join(" ")))?)
}
