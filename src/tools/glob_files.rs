use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::grep::{DEFAULT_MAX_RESULTS, listing};
use super::{Hints, Reply, Tool};
use crate::base::blocking;
use crate::fs::{Found, Walk};
use crate::session::Call;

/// Find files by glob, newest first. `*.clj` looks in one folder and `**/*.clj` in all below. Skips git-ignored files.
#[derive(Deserialize, JsonSchema)]
pub struct GlobFiles {
    pattern: String,
    /// Default: the project.
    path: Option<String>,
    /// Default 1000.
    max_results: Option<usize>,
}

impl Tool for GlobFiles {
    const NAME: &str = "glob_files";
    const TITLE: &str = "Find files";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let (call, max) = (call.clone(), self.max_results.filter(|max| *max > 0).unwrap_or(DEFAULT_MAX_RESULTS));
        blocking(move || Ok(listing(&self.find(&call)?, max).into())).await
    }
}

impl GlobFiles {
    fn find(&self, call: &Call) -> Result<Found> {
        let base = call.path(self.path.as_deref().unwrap_or("."))?.into_folder()?;
        // The folders that the pattern spells out are entered directly, even if they are hidden or ignored.
        let plain = self.pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let (folders, glob) = self.pattern.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
        let root = call.path(base.join(folders))?;
        if !root.is_dir() {
            return Ok(Found::default());
        }
        let glob = if glob.is_empty() { "*" } else { glob };
        let max_depth = (!glob.contains("**")).then(|| glob.split('/').count());
        Walk { max_depth, ..Walk::in_project(&root, call.root()) }.matching(&format!("/{glob}"))?.all(&call.job.cancel)
    }
}
