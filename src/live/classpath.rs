//! The classpath of a live REPL.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::base::blocking;
use crate::project::build::Build;
use crate::project::classpath::{self, Classpath};
use crate::repl::Dialect;
use crate::session::Call;
use crate::syntax::edn;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// May run the build tool, and so take seconds the first time.
pub async fn classpath(call: &Call) -> Result<Arc<Classpath>> {
    match of_live_repl(call).await {
        Some(live) => Ok(live),
        None => classpath::of_build_tool(&call.workspace()).await,
    }
}

/// `None` too when the REPL's libraries are not on this machine, as in a container.
async fn of_live_repl(call: &Call) -> Option<Arc<Classpath>> {
    let (_, runtime) = crate::session::repl_choice::current(call).await?;
    let code = match runtime.dialect {
        Dialect::Babashka => include_str!("../repl/clj/classpath.bb"),
        dialect if dialect.is_jvm() => include_str!("../repl/clj/classpath.clj"),
        _ => return None,
    };
    let printed = runtime.probe(code, PROBE_TIMEOUT).await;
    let printed = edn::read(&printed.inspect_err(|error| tracing::warn!("no live classpath: {error:#}")).ok()?).ok()?;
    let root = call.root().to_path_buf();
    let base = runtime.facts.cwd.clone().unwrap_or_else(|| root.clone());
    let paths = printed.name()?.split(':').filter(|path| !path.is_empty()).map(|path| base.join(path)).collect();
    let live = blocking(move || Ok(Classpath::of(paths, Vec::new(), &root, &Build::read(&root)))).await.ok()?;
    let has_libraries = live.libraries().next().is_some();
    has_libraries.then_some(live)
}
