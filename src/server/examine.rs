//! The part of `clj-mcp doctor` that sees a project as its calls would: config, trust and runtimes.

use std::path::Path;
use std::time::Duration;

use crate::base::wire::Finding;
use crate::base::{blocking, text};
use crate::project::toolchain;
use crate::repl::Repl;
use crate::repl::launch::StartRequest;
use crate::session::{Call, repl_choice};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const OTHER_RUNTIMES: [&str; 5] = ["lein", "bb", "nbb", "basilisp", "shadow-cljs"];

pub async fn examine(call: Call) -> anyhow::Result<Vec<Finding>> {
    let (launcher, pool) = (launcher(&call).await, pool(&call).await);
    blocking(move || {
        let withheld = call.config.withheld.iter().map(|grant| {
            let what = format!("{} sets :{}, which is not approved", grant.file.display(), grant.key);
            Finding::fault("trust", what, "Run `clj-mcp trust` here, if you trust it.")
        });
        Ok([config(&call)].into_iter().chain(withheld).chain([runtimes(&call), launcher]).chain(pool).collect())
    })
    .await
}

fn config(call: &Call) -> Finding {
    if let Some(problem) = &call.config.problem {
        return Finding::fault("config", problem, "Mend that file; the next call reads it again.");
    }
    let files = call.client.config_source().files();
    Finding::fine("config", list(files.iter().filter(|file| file.exists()), "no files, so the defaults apply"))
}

fn runtimes(call: &Call) -> Finding {
    let (env, dir) = (call.env(), call.root());
    let jvm = [toolchain::java(env, dir), toolchain::clojure_cli(&call.workspace(), dir)];
    let found = jvm.into_iter().chain(OTHER_RUNTIMES.map(|name| env.which(name, dir))).flatten();
    Finding::fine("runtimes", list(found, "none on the PATH"))
}

async fn launcher(call: &Call) -> Finding {
    let project = call.root().display();
    match repl_choice::derive_launch(call, StartRequest::Configured).await {
        Ok(launch) => {
            let program = launch.command.first().map_or("", String::as_str);
            Finding::fine("repl", format!("{program} would start one in {project}"))
        }
        Err(_) if call.config.trust_advice("start-nrepl-cmd").is_some() => {
            Finding::fault("repl", "the project's :start-nrepl-cmd awaits approval", "Run `clj-mcp trust` here.")
        }
        Err(error) => {
            let fix = "Install what is missing (clojure.org/guides/install_clojure), or start an nREPL yourself.";
            Finding::fault("repl", format!("{error:#}"), fix)
        }
    }
}

/// Tells of the REPLs of any project that had lost their folder, or that no longer answer.
async fn pool(call: &Call) -> Vec<Finding> {
    let named = |repl: &Repl| format!("REPL {} of {}", repl.name, repl.project.display());
    let dropped = call.pool().check_folders().await.into_iter();
    let dropped =
        dropped.map(|repl| Finding::fine("pool", format!("{} was ended, since its folder is gone", named(&repl))));
    let faults = call.pool().all().into_iter().filter(|repl| repl.is_managed()).map(|repl| async move {
        repl.await_reconnection().await;
        let is_silent = match repl.runtime() {
            Some(runtime) => runtime.check(ANSWER_TIMEOUT).await.is_err(),
            None => repl.is_silent(),
        };
        let project = text::shell_word(&repl.project);
        let fix = format!("Run `clj-mcp repl restart {} -C {project}`, which loses its state.", repl.name);
        is_silent.then(|| Finding::fault("pool", format!("{} does not answer", named(&repl)), fix))
    });
    dropped.chain(futures::future::join_all(faults).await.into_iter().flatten()).collect()
}

fn list(paths: impl Iterator<Item = impl AsRef<Path>>, if_none: &str) -> String {
    let paths: Vec<String> = paths.map(|path| path.as_ref().display().to_string()).collect();
    if paths.is_empty() { if_none.into() } else { paths.join(", ") }
}
