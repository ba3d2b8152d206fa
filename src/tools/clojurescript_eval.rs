use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cljs_builds::{self, Occasion};
use super::clojure_eval::LONGEST_TIMEOUT;
use super::repairing::Code;
use super::{Hints, Reply, Tool, transcript};
use crate::analysis::Platform;
use crate::config::Config;
use crate::live::cljs::{self, Refusal};
use crate::repl::{EvalRequest, Event, Mode, Notice, Purpose};
use crate::session::repl_choice::Target;
use crate::session::{Call, Client};

/// The first call may wait for a build to compile.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// shadow-cljs says this in place of running the code.
const WATCH_HAS_ENDED: &str = "The worker for this REPL has exited.";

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
        cljs_builds::is_configured(config) || (config.cljs.detects && cljs_builds::has_cljs_builds(client, config))
    }

    async fn run(self, call: &Call) -> Result<Reply> {
        let code = Code::new(self.code).await?;
        let timeout = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT);
        let request = EvalRequest::new(Purpose::ClojureScript, timeout);
        let evaluator = cljs_builds::resolve(call, Target { name: self.repl, port: self.port }, timeout).await?;
        let (code, repair_note) = code.repaired(call, &evaluator, self.ns.as_deref(), Platform::Cljs).await?;
        let build = self.build.as_deref().map(|build| build.trim().trim_start_matches(':'));
        let (mode, purpose) = match cljs::enter(&evaluator, &call.config.cljs, build, request.clone()).await? {
            Ok(mode) => (mode, request.purpose),
            // Only the user knows how to start any other ClojureScript REPL, and may have done so.
            Err(Refusal::NoFigwheel) if Mode::of(&evaluator, Purpose::User).await? == Mode::Piggieback => {
                (Mode::Piggieback, Purpose::User)
            }
            Err(refusal) => return Err(cljs_builds::refused(refusal)),
        };
        // This also gives the watch time to send the runtime a file that was just edited.
        let news = match mode.build() {
            Some(build) => cljs_builds::news(call, Occasion::Evaluation, Some(build)).await.text,
            None => None,
        };
        let evaluation = evaluator.evaluate(code, EvalRequest { ns: self.ns, purpose, ..request }).await?;
        let body = Some(transcript::take_unread(&evaluation)).filter(|body| !body.is_empty());
        let body = body.unwrap_or("The code holds no form, so nothing ran.".into());
        let place = match &mode {
            Mode::Shadow(build) => format!(";; Ran as ClojureScript, in the build :{build}."),
            Mode::Figwheel(build) => format!(";; Ran as ClojureScript, in the build {build}."),
            _ => ";; Ran as ClojureScript.".into(),
        };
        let is_refusal = |event: &Event| match event {
            Event::Err(text) => text.starts_with(WATCH_HAS_ENDED),
            _ => matches!(event, Event::MissingNamespace { .. } | Event::Notice(Notice::NoJsRuntime)),
        };
        let has_run = !evaluation.transcript().events().any(is_refusal);
        let text = [Some(body), repair_note, has_run.then_some(place), news]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        Ok(Reply { is_error: evaluation.has_failed(), ..text.into() })
    }
}
