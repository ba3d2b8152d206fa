//! A project's ClojureScript builds as the tools see them: where they run, and their errors and warnings in words.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use futures::future::join_all;
use tokio::time::{Instant, timeout_at};

pub use super::cljs_report::Occasion;
use super::cljs_report::{self, MAX_NAMED};
use super::transcript;
use crate::base::text;
use crate::config::Config;
use crate::live::ANSWER_TIMEOUT;
use crate::live::cljs::builds::{self, Build, Wait};
use crate::live::cljs::{self, Refusal};
use crate::live::testing::JsRuntime;
use crate::repl::launch::{self, StartRequest};
use crate::repl::{Dialect, EvalRequest, Evaluator, Mode, Purpose, Runtime, port_file};
use crate::session::repl_choice::{self, Target};
use crate::session::{Call, Client};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CAUSE_BYTES: usize = 300;

pub struct News {
    pub text: Option<String>,
    /// The runtime lacks some of the code on disk.
    pub has_error: bool,
}

/// The server that has the builds. shadow-cljs mostly runs beside the project's Clojure REPL, on a port of its own.
pub async fn resolve(call: &Call, mut target: Target, timeout: Duration) -> Result<Evaluator> {
    let config = &call.config.cljs;
    if target.name.is_none() && target.port.is_none() && config.figwheel_build.is_none() {
        target.port = config.shadow_port;
        if target.port.is_none() {
            let own = repl_choice::locate(call, &target).await.ok().flatten();
            // One that is still connecting has no dialect yet.
            if let Some(own) = &own {
                own.settle_for(&call.job, Instant::now() + timeout).await;
            }
            if own.and_then(|own| own.runtime()).is_none_or(|runtime| runtime.dialect != Dialect::Shadow) {
                target.port = port_in(call, port_file::SHADOW).await;
            }
        }
    }
    let evaluator = repl_choice::resolve(call, target, timeout).await?;
    ensure!(
        evaluator.runtime.capabilities().runs_helpers,
        "The REPL is {}, which has no ClojureScript build to enter, so nothing ran. clojure_eval evaluates in it.",
        evaluator.runtime.dialect.name()
    );
    Ok(evaluator)
}

/// A managed REPL that is still connecting does not know its port, and would be attached a second time.
async fn port_in(call: &Call, file: &str) -> Option<u16> {
    let path = call.root().join(file);
    call.blocking(move |_| port_file::read(&path)).await.ok()??;
    let (repls, deadline) = (call.pool().of_project(call.root()), Instant::now() + CONNECT_TIMEOUT);
    join_all(repls.iter().filter(|repl| repl.is_managed()).map(|repl| repl.settle(deadline))).await;
    repl_choice::port_in(call, file).await
}

async fn server_in(call: &Call, file: &str) -> Option<(u16, Arc<Runtime>)> {
    let port = port_in(call, file).await?;
    let repl = call.pool().at(call.root(), repl_choice::host(call), port)?;
    repl.settle_for(&call.job, Instant::now() + ANSWER_TIMEOUT).await;
    Some((port, repl.runtime()?))
}

pub fn is_configured(Config { cljs, .. }: &Config) -> bool {
    [&cljs.build, &cljs.shadow_build, &cljs.figwheel_build].iter().any(|build| build.is_some())
        || cljs.shadow_port.is_some()
}

/// This blocks.
pub fn has_cljs_builds(client: &Client, config: &Config) -> bool {
    let has = |name: &&str| client.project.root.join(name).exists();
    is_configured(config) || ["shadow-cljs.edn", "figwheel-main.edn", "dev.cljs.edn"].iter().any(has)
}

pub async fn is_cljs_project(call: &Call) -> bool {
    call.blocking(|call| Ok(has_cljs_builds(&call.client, &call.config))).await.unwrap_or(false)
}

/// The port of a running server that a new one would clash with: shadow-cljs, or a JVM in which figwheel watches.
pub async fn port_to_join(call: &Call, request: &StartRequest) -> Option<u16> {
    let asked = request.clone();
    let means_shadow =
        call.blocking(move |call| Ok(launch::means_shadow(&asked, &call.workspace(), &call.client.shared.home)));
    if means_shadow.await.ok()? {
        let (port, server) = server_in(call, port_file::SHADOW).await?;
        return (server.dialect == Dialect::Shadow).then_some(port);
    }
    let is_plain = matches!(request, StartRequest::Configured) && call.config.repl.start_command.is_none();
    (is_plain && is_cljs_project(call).await).then_some(())?;
    let (port, server) = server_in(call, port_file::NREPL).await?;
    builds::watched(&server).await.ok()?.iter().any(|build| build.tool == builds::Tool::Figwheel).then_some(port)
}

/// This launches nothing.
async fn watched(call: &Call) -> Vec<(Arc<Runtime>, Build)> {
    if is_cljs_project(call).await {
        if let Some(port) = call.config.cljs.shadow_port {
            let _ = repl_choice::reach(call, repl_choice::host(call), port).await;
        }
        if server_in(call, port_file::SHADOW).await.is_none() {
            server_in(call, port_file::NREPL).await;
        }
    }
    let mut found: Vec<(Arc<Runtime>, Build)> = Vec::new();
    for server in call.pool().of_project(call.root()).iter().filter_map(|repl| repl.runtime()) {
        for build in builds::watched(&server).await.unwrap_or_default() {
            if found.iter().all(|(_, other)| other.to_string() != build.to_string()) {
                found.push((server.clone(), build));
            }
        }
    }
    found
}

/// What the watched builds make of the files on disk, or the build `only` alone. A fault is told in full once.
pub async fn news(call: &Call, occasion: Occasion, only: Option<&str>) -> News {
    let (wait, patience) = match occasion {
        Occasion::Edit => (Wait::No, call.config.cljs.wait_ms.unwrap_or(4000)),
        Occasion::Evaluation => (Wait::Briefly, call.config.cljs.wait_ms.unwrap_or(10_000)),
        Occasion::Reload => (Wait::ThenCompile, call.config.cljs.wait_ms.unwrap_or(0).max(45_000)),
    };
    let deadline = Instant::now() + Duration::from_millis(patience);
    let (mut news, own) = (News { text: None, has_error: false }, call.clone());
    let finding = tokio::spawn(async move { watched(&own).await });
    let mut found = timeout_at(deadline, finding).await.ok().and_then(Result::ok).unwrap_or_default();
    found.retain(|(_, build)| only.is_none_or(|id| id == build.id));
    if found.is_empty() {
        return news;
    }
    let Ok(version) = call.blocking(|call| Ok(builds::version(&call.client.project.index()))).await else {
        return news;
    };
    let asking = found
        .iter()
        .map(|(server, build)| timeout_at(deadline, build.status(server, version.clone(), wait, ANSWER_TIMEOUT)));
    let mut lines = Vec::new();
    for (answer, (_, build)) in join_all(asking).await.into_iter().zip(&found) {
        lines.extend(match answer {
            Ok(Ok(status)) => {
                news.has_error |= cljs_report::has_old_code(&status);
                cljs_report::describe(&call.client, build, &status, occasion)
            }
            Ok(Err(error)) => {
                let cause = text::shorten(&format!("{error:#}"), MAX_CAUSE_BYTES);
                Some(format!("I cannot tell whether the ClojureScript build {build} compiles: {cause}"))
                    .filter(|line| occasion == Occasion::Reload || call.client.is_news(line))
            }
            Err(_) => {
                Some(format!("The ClojureScript build {build} is still compiling. The next edit, evaluation or reload gives its errors."))
            }
        });
    }
    News { text: (!lines.is_empty()).then(|| lines.join("\n")), ..news }
}

/// The build that the session has entered, else the only one with a runtime, else the one that it would enter.
pub async fn runtime_for_tests(call: &Call, name: Option<String>) -> Result<JsRuntime> {
    let no_test = |error: anyhow::Error| anyhow!("ClojureScript tests run in a watched build's runtime. {error:#}");
    let evaluator = resolve(call, Target { name, port: None }, ANSWER_TIMEOUT).await.map_err(no_test)?;
    let (config, server) = (&call.config.cljs, evaluator.runtime.clone());
    let mut all = builds::watched(&server).await?;
    let is_open = [&config.build, &config.shadow_build, &config.figwheel_build].iter().all(|build| build.is_none())
        && Mode::of(&evaluator, Purpose::ClojureScript).await? == Mode::Clojure;
    if is_open && all.iter().filter(|build| build.runtimes > 0).count() == 1 {
        all.retain(|build| build.runtimes > 0);
    } else {
        let request = EvalRequest::new(Purpose::ClojureScript, ANSWER_TIMEOUT);
        let mode = cljs::enter(&evaluator, config, None, request).await?.map_err(|refusal| match refusal {
            Refusal::Ambiguous { watched, .. } if !all.is_empty() => {
                anyhow!(
                    "No test ran. Enter one of the builds {watched} with `build` of clojurescript_eval, and call again."
                )
            }
            Refusal::Ambiguous { configured, .. } => {
                anyhow!("No test ran. Start the watch of one of the builds {configured}.")
            }
            other => refused(other),
        })?;
        all = builds::watched(&server).await?;
        all.retain(|build| mode.build() == Some(&build.id));
    }
    match all.pop() {
        Some(build) if build.runtimes > 0 => Ok(JsRuntime { server, build }),
        Some(_) => bail!("No test ran. {}", transcript::NO_JS_RUNTIME),
        None => bail!("No test ran, since ClojureScript tests need a watched build of shadow-cljs or figwheel-main."),
    }
}

pub fn refused(refusal: Refusal) -> anyhow::Error {
    let reason = match refusal {
        Refusal::Ambiguous { watched, configured } => {
            format!("Give `build`. Watched: {watched}. Configured: {configured}.")
        }
        Refusal::Unknown { build, configured } => format!("There is no build {build}. Configured: {configured}."),
        Refusal::NotWatched { build } => format!(
            "The build {build} is not being watched. Start it with clojure_eval of \
             (shadow.cljs.devtools.api/watch {build})."
        ),
        Refusal::NoFigwheel => "This REPL is not shadow-cljs's, and has no figwheel-main. For shadow-cljs, have \
             `clojure_repl` start one with `launcher` shadow-cljs and a `name`. For another ClojureScript REPL, evaluate \
             (cider.piggieback/cljs-repl …) with clojure_eval."
            .into(),
        Refusal::NoRuntime => transcript::NO_JS_RUNTIME.into(),
        Refusal::DidNotStart(entering) => {
            return anyhow!("Nothing ran, since no ClojureScript REPL started.\n{}", transcript::summary(&entering));
        }
    };
    anyhow!("Nothing ran. {reason}")
}

/// Takes out of `names` those that only ClojureScript has, and has the entered build load them again.
pub async fn reload_named(
    call: &Call,
    names: &mut Vec<String>,
    repl: Option<String>,
) -> Result<Option<(String, bool)>> {
    let asked = names.clone();
    let finding = call.blocking(move |call| {
        let index = call.client.project.index();
        let only_cljs = |given: &String| {
            let by_path = call.path(given).ok().and_then(|path| index.at(&path)?.namespace().map(String::from));
            let name = by_path.unwrap_or(given.clone());
            let is_cljs = index.of_namespace(&name).map(|source| !source.is_for_jvm()).reduce(|all, one| all && one)?;
            is_cljs.then(|| (given.clone(), name))
        };
        Ok(asked.iter().filter_map(only_cljs).collect::<Vec<_>>())
    });
    let (given, namespaces): (Vec<String>, Vec<String>) = finding.await?.into_iter().unzip();
    if given.is_empty() || !is_cljs_project(call).await {
        return Ok(None);
    }
    names.retain(|name| !given.contains(name));
    let evaluator = resolve(call, Target { name: repl, port: None }, ANSWER_TIMEOUT).await?;
    let request = EvalRequest::new(Purpose::ClojureScript, ANSWER_TIMEOUT);
    let mode = cljs::enter(&evaluator, &call.config.cljs, None, request.clone()).await?.map_err(refused)?;
    // Figwheel's `require` writes the files that its watch may be writing.
    news(call, Occasion::Reload, mode.build()).await;
    let code: String = namespaces.iter().map(|name| format!("(require '{name} :reload)")).collect();
    let (evaluation, listed) = (evaluator.evaluate(code, request).await?, text::list(&namespaces, MAX_NAMED));
    Ok(Some(match evaluation.has_failed() {
        true => (format!("Loading {listed} as ClojureScript failed\n{}", transcript::summary(&evaluation)), true),
        false => (format!("Required {listed} with :reload, as ClojureScript."), false),
    }))
}
