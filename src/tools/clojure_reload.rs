use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool, transcript};
use crate::base::{blocking, text};
use crate::live::reload::{Account, Action, LoadError, Reloaded, Step};
use crate::live::{ANSWER_TIMEOUT, Jvm};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

const MAX_NAMED: usize = 20;
const OUTPUT_BYTES: usize = 1500;

/// Reload the loaded namespaces that changed on disk, and their dependents, in order (JVM). Keeps `defonce` values,
/// removes deleted vars and tests, and stops at the first error.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureReload {
    /// Also load these, changed or not.
    namespaces: Option<Vec<String>>,
    /// A REPL's name. Default: this session's REPL.
    repl: Option<String>,
}

impl Tool for ClojureReload {
    const NAME: &str = "clojure_reload";
    const TITLE: &str = "Reload namespaces";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let jvm = resolve_jvm(call, self.repl, "use (require 'the.namespace :reload)").await?;
        let state = jvm.load_state().await?;
        let steps = blocking(move || {
            let asked = self.namespaces.iter().flatten().map(|given| state.namespace_meant(given));
            state.plan(&asked.filter(|name| !name.is_empty()).collect::<Vec<_>>(), &[])
        });
        let reloaded = reload(&jvm, steps.await?).await?;
        Ok(Reply { is_error: reloaded.account.error.is_some(), ..report(&reloaded).into() })
    }
}

/// `instead` is the advice for other runtimes.
pub(super) async fn resolve_jvm(call: &Call, name: Option<String>, instead: &str) -> Result<Jvm> {
    let evaluator = repl_choice::resolve(call, Target { name, port: None }, ANSWER_TIMEOUT).await?;
    ensure!(
        evaluator.runtime.capabilities().runs_helpers,
        "This tool needs Clojure on the JVM, and the REPL is {}, so nothing ran. With clojure_eval, {instead}.",
        evaluator.runtime.dialect.name()
    );
    Ok(Jvm { evaluator, workspace: call.workspace() })
}

pub(super) async fn reload(jvm: &Jvm, steps: Vec<Step>) -> Result<Reloaded> {
    let reloaded = jvm.reload(steps).await?;
    if let Some(failed) = reloaded.evaluation.as_ref().filter(|evaluation| evaluation.has_failed()) {
        bail!("The reload did not finish; the next one takes up what is left. {}", transcript::summary(failed));
    }
    Ok(reloaded)
}

pub(super) fn describe_error(LoadError { name, at, message }: &LoadError) -> String {
    let place = at.as_ref().map_or(String::new(), |place| format!(" at {place}"));
    let advice = if message.contains("Could not locate") {
        "If that is a library's namespace, the REPL must be started with the alias or profile that has it."
    } else {
        "Fix it and call again, which loads the rest."
    };
    format!("Loading {name} failed{place}\n{message}\n{advice}")
}

pub(super) fn protocol_note(account: &Account) -> Option<String> {
    line(account, Action::Protocol, "Changed protocols, which instances made earlier do not implement:")
}

fn line(account: &Account, action: Action, label: &str) -> Option<String> {
    let subjects = account.subjects(action);
    (!subjects.is_empty()).then(|| format!("{label} {}.", text::list(&subjects, MAX_NAMED)))
}

fn report(Reloaded { account, evaluation }: &Reloaded) -> String {
    let output = evaluation.as_deref().map(transcript::output).filter(|output| !output.trim().is_empty());
    let lines = [
        account.error.as_ref().map(describe_error),
        line(account, Action::Reloaded, "Reloaded"),
        line(account, Action::Loaded, "Loaded"),
        line(account, Action::Removed, "Removed"),
        line(account, Action::Unloaded, "Unloaded the deleted"),
        protocol_note(account),
        output.map(|output| format!("Output:\n{}", text::shorten(output.trim(), OUTPUT_BYTES))),
    ];
    let report = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    if report.is_empty() { "Nothing to reload: no loaded namespace has changed on disk.".into() } else { report }
}
