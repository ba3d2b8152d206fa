//! The classpath of a live REPL.

use std::path::Path;
use std::sync::Arc;

use super::ANSWER_TIMEOUT;
use crate::base::blocking;
use crate::project::build::Build;
use crate::project::classpath::Classpath;
use crate::repl::Runtime;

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
