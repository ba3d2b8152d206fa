use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clojure_eval::{LONGEST_TIMEOUT, repaired};
use super::{Hints, Reply, Tool};
use crate::base::text;
use crate::config::Config;
use crate::live::cljs::{self, Evaluated, Mode};
use crate::repl::{REPLY_BYTES, Request, Target};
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
        cljs::is_in_use(&client.project.root, config)
    }

    async fn run(self, call: &Call) -> Result<Reply> {
        let (code, repair_note) = repaired(self.code).await?;
        let timeout = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT);
        let request = Request { code, ns: self.ns, timeout, ..Request::default() };
        let target = Target { name: self.repl, port: self.port };
        let Evaluated { mode, evaluations } = cljs::evaluate(call, target, self.build.as_deref(), request).await?;
        let body = evaluations.iter().map(|evaluation| evaluation.summary()).collect::<Vec<_>>().join("\n");
        let body = match evaluations.len() > 1 && body.len() > REPLY_BYTES {
            true => format!("[Earlier results were cut]\n{}", text::tail(&body, REPLY_BYTES)),
            false if body.is_empty() => "The code holds no form, so nothing ran.".into(),
            false => body,
        };
        let place = match &mode {
            Mode::Shadow(build) => format!(";; Ran as ClojureScript, in the build :{build}."),
            _ => ";; Ran as ClojureScript.".into(),
        };
        let text = [Some(body), repair_note, Some(place)].into_iter().flatten().collect::<Vec<_>>().join("\n");
        Ok(Reply { is_error: evaluations.iter().any(|evaluation| mode.has_failed(evaluation)), ..text.into() })
    }
}
