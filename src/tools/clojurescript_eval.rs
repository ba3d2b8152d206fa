use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_eval::LONGEST_TIMEOUT;
use super::repairing::Code;
use super::transcript::{self, REPLY_BYTES};
use super::{Hints, Reply, Tool};
use crate::analysis::Platform;
use crate::base::text;
use crate::config::Config;
use crate::live::cljs::{self, Mode, Refusal};
use crate::repl::{Dialect, EvalRequest, Purpose, port_file};
use crate::session::repl_choice::{self, Target};
use crate::session::{Call, Client};

/// The first call may wait for a build to compile.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Evaluate ClojureScript in the browser or Node runtime of a shadow-cljs or figwheel build. It has a session of its
/// own, so clojure_eval stays Clojure.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureScriptEval {
    code: String,
    /// Default: the configured build, or the only one watched.
    build: Option<String>,
    /// Evaluate in this namespace, for this call only.
    ns: Option<String>,
    /// Default 60000.
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    /// A REPL's name. Default: shadow-cljs's, else this session's REPL.
    repl: Option<String>,
    /// An nREPL port to use instead.
    #[schemars(range(min = 1))]
    port: Option<u16>,
}

impl Tool for ClojureScriptEval {
    const NAME: &str = "clojurescript_eval";
    const TITLE: &str = "Evaluate ClojureScript";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    fn is_default(client: &Client, config: &Config) -> bool {
        let (cljs, has) = (&config.cljs, |name: &&str| client.project.root.join(name).exists());
        [&cljs.build, &cljs.shadow_build, &cljs.figwheel_build].iter().any(|build| build.is_some())
            || cljs.shadow_port.is_some()
            || (cljs.detects && ["shadow-cljs.edn", "figwheel-main.edn", "dev.cljs.edn"].iter().any(has))
    }

    async fn run(self, call: &Call) -> Result<Reply> {
        let code = Code::new(self.code).await?;
        let timeout = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT);
        let request = EvalRequest::new(Purpose::ClojureScript, timeout);
        let target = or_shadow(call, Target { name: self.repl, port: self.port }).await;
        let evaluator = repl_choice::resolve(call, target, timeout).await?;
        ensure!(
            evaluator.runtime.capabilities().runs_helpers,
            "The REPL is {}, which has no ClojureScript build to enter, so nothing ran. clojure_eval evaluates in it.",
            evaluator.runtime.dialect.name()
        );
        let (code, repair_note) = code.repaired(call, &evaluator, self.ns.as_deref(), Platform::Cljs).await?;
        let build = self.build.as_deref().map(|build| build.trim().trim_start_matches(':'));
        let mode = cljs::enter(&evaluator, &call.config.cljs, build, request.clone()).await?.map_err(refused)?;
        let evaluations = cljs::evaluate(&evaluator, &mode, code, EvalRequest { ns: self.ns, ..request }).await?;
        let mut body =
            evaluations.iter().map(|evaluation| transcript::summary(evaluation)).collect::<Vec<_>>().join("\n");
        if evaluations.len() > 1 && body.len() > REPLY_BYTES {
            body = format!("[Earlier results were cut]\n{}", text::tail(&body, REPLY_BYTES));
        } else if body.is_empty() {
            body = "The code holds no form, so nothing ran.".into();
        }
        let place = match &mode {
            Mode::Shadow(build) => format!(";; Ran as ClojureScript, in the build :{build}."),
            _ => ";; Ran as ClojureScript.".into(),
        };
        let text = [Some(body), repair_note, Some(place)].into_iter().flatten().collect::<Vec<_>>().join("\n");
        Ok(Reply { is_error: evaluations.iter().any(|evaluation| mode.has_failed(evaluation)), ..text.into() })
    }
}

/// shadow-cljs mostly runs beside the project's Clojure REPL, on a port of its own.
async fn or_shadow(call: &Call, target: Target) -> Target {
    let config = &call.config.cljs;
    if target.name.is_some() || target.port.is_some() || config.figwheel_build.is_some() {
        return target;
    }
    let own = repl_choice::locate(call, &target).await.ok().flatten().and_then(|repl| repl.runtime());
    let port = match config.shadow_port {
        None if own.is_none_or(|runtime| runtime.dialect != Dialect::Shadow) => {
            repl_choice::port_in(call, port_file::SHADOW).await
        }
        configured => configured,
    };
    Target { name: None, port }
}

fn refused(refusal: Refusal) -> anyhow::Error {
    let reason = match refusal {
        Refusal::Ambiguous { watched, configured } => {
            format!("Give `build`. Watched: {watched}. Configured: {configured}.")
        }
        Refusal::Unknown { build, configured } => format!("There is no build {build}. Configured: {configured}."),
        Refusal::NotWatched { build } => format!(
            "The build {build} is not being watched. Start it with clojure_eval of \
             (shadow.cljs.devtools.api/watch {build})."
        ),
        Refusal::NoFigwheel => {
            "This REPL is not shadow-cljs's, and has no figwheel-main. Give the `port` of one that is or has.".into()
        }
        Refusal::DidNotStart(entering) => {
            return anyhow!("Nothing ran, since no ClojureScript REPL started.\n{}", transcript::summary(&entering));
        }
    };
    anyhow!("Nothing ran. {reason}")
}
