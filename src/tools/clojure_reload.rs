use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cljs_builds::{self, Occasion};
use super::{Hints, Reply, Tool, transcript};
use crate::base::{blocking, text};
use crate::live::reload::{Account, Action, Holder, LoadError, Reloaded};
use crate::live::{ANSWER_TIMEOUT, Jvm};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};

const MAX_NAMED: usize = 20;
const MAX_HOLDERS: usize = 5;
const OUTPUT_BYTES: usize = 1500;

/// Reload the loaded namespaces that changed on disk, and their dependents, in order. Keeps `defonce` values,
/// removes deleted vars, stops at the first error, and says what still runs old code.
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
        let mut namespaces = self.namespaces.unwrap_or_default();
        let in_cljs = cljs_builds::reload_named(call, &mut namespaces, self.repl.clone()).await?;
        let evaluator = repl_choice::resolve(call, Target { name: self.repl, port: None }, ANSWER_TIMEOUT).await?;
        let capabilities = evaluator.runtime.capabilities();
        ensure!(
            capabilities.runs_helpers || capabilities.runs_interpreter_helpers,
            "The REPL is {}, where this tool cannot reload. With clojure_eval, use (require 'the.namespace :reload).",
            capabilities.name
        );
        let jvm = Jvm { evaluator, workspace: call.workspace() };
        let state = jvm.load_state().await?;
        let plan = blocking(move || {
            let asked = namespaces.iter().map(|given| state.namespace_meant(given));
            state.plan(&asked.filter(|name| !name.is_empty()).collect::<Vec<_>>(), &[])
        });
        let reloaded = jvm.reload(plan.await?).await?;
        let approval = ["reload-stop-fn", "reload-start-fn"].iter().find_map(|key| call.config.trust_advice(key));
        let (builds, (named, has_named_failed)) =
            (cljs_builds::news(call, Occasion::Reload, None).await, in_cljs.unzip());
        let mut on_jvm = report(&reloaded, approval);
        if builds.text.is_some() || named.is_some() {
            on_jvm.insert_str(0, "On the JVM: ");
        }
        let text = [Some(on_jvm), named, builds.text].into_iter().flatten().collect::<Vec<_>>().join("\n");
        Ok(Reply {
            is_error: !reloaded.has_succeeded() || builds.has_error || has_named_failed == Some(true),
            ..text.into()
        })
    }
}

/// `instead` is the advice for other runtimes.
pub(super) async fn resolve_jvm(call: &Call, name: Option<String>, instead: &str) -> Result<Jvm> {
    as_jvm(call, repl_choice::resolve(call, Target { name, port: None }, ANSWER_TIMEOUT).await?, instead)
}

pub(super) fn as_jvm(call: &Call, evaluator: crate::repl::Evaluator, instead: &str) -> Result<Jvm> {
    ensure!(
        evaluator.runtime.capabilities().runs_helpers,
        "This tool needs Clojure on the JVM, and the REPL is {}, so nothing ran. With clojure_eval, {instead}.",
        evaluator.runtime.dialect.name()
    );
    Ok(Jvm { evaluator, workspace: call.workspace() })
}

pub(super) fn failure(Reloaded { account, evaluation, .. }: &Reloaded) -> Option<String> {
    if let Some(failed) = evaluation.as_ref().filter(|evaluation| evaluation.has_failed()) {
        return Some(format!(
            "The reload did not finish; the next one takes up what is left. {}",
            transcript::summary(failed)
        ));
    }
    let LoadError { name, at, message, is_call } = account.error.as_ref()?;
    if *is_call {
        let has_loaded = [Action::Reloaded, Action::Loaded].iter().any(|action| !account.subjects(*action).is_empty());
        let state = if has_loaded { "The code is loaded; call that function yourself." } else { "Nothing was loaded." };
        return Some(format!("({name}) failed\n{message}\n{state}"));
    }
    let place = at.as_ref().map_or(String::new(), |place| format!(" at {place}"));
    let advice = if message.contains("Could not locate") {
        "If that is a library's namespace, the REPL must be started with the alias or profile that has it."
    } else {
        "Fix it and call again, which loads the rest."
    };
    let stopped = if account.is_stopped { " The system stays stopped until then." } else { "" };
    Some(format!("Loading {name} failed{place}\n{message}\n{advice}{stopped}"))
}

/// Where the REPL still differs from what the files say.
pub(super) fn warnings(Reloaded { account, gaps, old_code, .. }: &Reloaded) -> Vec<String> {
    let list = |names: &[String]| Some(text::list(names, MAX_NAMED)).filter(|_| !names.is_empty());
    let misplaced: Vec<String> = gaps.misplaced.iter().map(|(name, path)| format!("{name} in {path}")).collect();
    let others: Vec<String> = old_code.holders.iter().skip(MAX_HOLDERS).map(|holder| holder.var.clone()).collect();
    let notes = [
        list(&others).map(|names| format!("These hold old code too: {names}.")),
        list(&old_code.threads)
            .map(|names| format!("These threads run old code until they are started anew: {names}.")),
        old_code
            .is_unsure
            .then(|| "A server is running that no var holds. I cannot tell whether it has the new code.".into()),
        old_code.is_cut.then(|| "I could not look through all that the REPL holds, so more may run old code.".into()),
        line(account, Action::Protocol, "Changed protocols, which instances made earlier do not implement:"),
        list(&gaps.scripts)
            .map(|names| format!("Not run again, as they are scripts: {names}. `namespaces` loads one.")),
        list(&gaps.pinned).map(|names| format!("Changed, but marked not to be reloaded: {names}.")),
        list(&misplaced).map(|names| format!("A new JVM's `require` would not find {names}.")),
        list(&gaps.changed_builds)
            .map(|names| format!("{names} changed since the REPL started, which needs a restart.")),
    ];
    old_code.holders.iter().take(MAX_HOLDERS).map(holder_note).chain(notes.into_iter().flatten()).collect()
}

fn holder_note(Holder { var, namespaces, types, inputs, library, restart }: &Holder) -> String {
    let code = (!namespaces.is_empty()).then(|| format!("old code of {}", text::list(namespaces, MAX_NAMED)));
    let instances = (!types.is_empty()).then(|| format!("instances of the old {}", text::list(types, MAX_NAMED)));
    let held = code.into_iter().chain(instances).collect::<Vec<_>>().join(", and ");
    let subject = library.as_ref().map_or(var.clone(), |library| format!("{var} ({library})"));
    let advice = match (restart, library.as_deref()) {
        (Some(call), _) => format!("To restart, evaluate {call}"),
        (None, Some("Component")) => {
            format!("Evaluate (com.stuartsierra.component/stop {var}), then build and start it anew.")
        }
        (None, _) => "Stop it if it runs, and make its value anew.".into(),
    };
    if held.is_empty() {
        let inputs = text::list(inputs, MAX_HOLDERS);
        return format!("{subject} may have been built from the old {inputs}, though it holds no old code. {advice}");
    }
    format!("{subject} still holds {held}. {advice}")
}

fn line(account: &Account, action: Action, label: &str) -> Option<String> {
    let subjects = account.subjects(action);
    (!subjects.is_empty()).then(|| format!("{label} {}.", text::list(&subjects, MAX_NAMED)))
}

fn report(reloaded: &Reloaded, approval: Option<String>) -> String {
    let Reloaded { account, evaluation, gaps, .. } = reloaded;
    let printed = evaluation.as_deref().filter(|evaluation| !evaluation.has_failed()).map(transcript::output);
    let deeds = [
        failure(reloaded),
        line(account, Action::Stopped, "Stopped the system with"),
        line(account, Action::Reloaded, "Reloaded"),
        line(account, Action::Loaded, "Loaded"),
        line(account, Action::Removed, "Removed"),
        line(account, Action::Unloaded, "Unloaded the deleted"),
        line(account, Action::Kept, "Kept the value of"),
        line(account, Action::Started, "Started the system with"),
    ];
    let mut lines: Vec<String> = deeds.into_iter().flatten().collect();
    if lines.is_empty() {
        let has_changed = !gaps.scripts.is_empty() || !gaps.pinned.is_empty();
        lines.push(
            if has_changed {
                "Nothing was reloaded."
            } else {
                "Nothing to reload: no loaded namespace has changed on disk."
            }
            .into(),
        );
    }
    lines.extend(warnings(reloaded).into_iter().chain(approval));
    let printed = printed.filter(|output| !output.trim().is_empty());
    lines.extend(printed.map(|output| format!("Output:\n{}", text::shorten(output.trim(), OUTPUT_BYTES))));
    lines.join("\n")
}
