//! Closing the loop between the files and a live REPL: reload, test, look up, and ClojureScript.
//!
//! What is loaded is kept inside the REPL, so it lasts exactly as long as the REPL does. Tests have JVMs of their own.
//! How namespaces depend on each other comes from the files, through the project's index.

pub mod arities;
pub mod cljs;
mod graph;
pub mod lookup;
pub mod reload;
pub mod testing;
pub mod trace;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::base::blocking;
use crate::project::Workspace;
use crate::project::build::Build;
use crate::project::classpath::Classpath;
use crate::repl::{Evaluator, Runtime};

/// How long a REPL gets to be ready, and to answer each quick question.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// A REPL that runs our helpers, with the project that it serves.
#[derive(Clone)]
pub struct Jvm {
    pub evaluator: Evaluator,
    pub workspace: Workspace,
}

/// This gives `None` too when the REPL's libraries are not on this machine, as in a container.
pub async fn classpath(runtime: &Runtime, project: &Path) -> Option<Arc<Classpath>> {
    let joined = runtime.ask::<String>(runtime.capabilities().classpath?, ANSWER_TIMEOUT).await;
    let joined = joined.inspect_err(|error| tracing::warn!("no live classpath: {error:#}")).ok()?;
    let (base, root) = (runtime.info.cwd.as_deref().unwrap_or(project), project.to_owned());
    let paths = std::env::split_paths(&joined).filter(|path| path != "").map(|path| base.join(path)).collect();
    let live = blocking(move || Ok(Classpath::of(paths, Vec::new(), &root, &Build::read(&root)))).await.ok()?;
    let has_libraries = live.libraries().next().is_some();
    has_libraries.then_some(live)
}
