//! Runs clj-kondo, when the client has it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::Workspace;
use super::check::PlacedFinding;
use crate::base::{blocking, text};
use crate::os::process::{self, Ending};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPORT_BYTES: usize = 16 << 20;
/// By default clj-kondo reports only the first use of an unresolved name in a file, which may not be the new one.
const CONFIG: &str = "{:output {:format :json} :linters {:unresolved-symbol {:report-duplicates true} \
                      :unresolved-namespace {:report-duplicates true} :unresolved-var {:report-duplicates true}}}";

#[derive(Deserialize)]
struct Report {
    findings: Vec<PlacedFinding>,
}

pub struct Kondo<'w> {
    workspace: &'w Workspace,
    program: PathBuf,
}

impl<'w> Kondo<'w> {
    pub async fn find(workspace: &'w Workspace) -> Result<Self> {
        let program = workspace.blocking(|workspace| workspace.env.which("clj-kondo", workspace.root())).await?;
        Ok(Self { workspace, program })
    }

    /// Lints code that is in no file. It must stay out of the cache, against which editors check other files.
    pub async fn lint_snippet(&self, filename: &Path, source: &str) -> Result<Vec<PlacedFinding>> {
        self.run(["-".as_ref(), "--filename".as_ref(), filename, "--cache".as_ref(), "false".as_ref()], Some(source))
            .await
    }

    /// Lints `source` as the text of the file `filename`, with the project's config and cache for clj-kondo.
    pub async fn lint(&self, filename: &Path, source: &str) -> Result<Vec<PlacedFinding>> {
        self.run(["-".as_ref(), "--filename".as_ref(), filename], Some(source)).await
    }

    pub async fn lint_files(&self, paths: &[PathBuf]) -> Result<Vec<PlacedFinding>> {
        self.run(paths.iter().map(|path| path.as_path()), None).await
    }

    async fn run(&self, targets: impl IntoIterator<Item = &Path>, input: Option<&str>) -> Result<Vec<PlacedFinding>> {
        let mut command = self.workspace.env.command(&self.program);
        command.args(["--config", CONFIG, "--lint"]).args(targets).current_dir(self.workspace.root());
        let cancel = &self.workspace.job.cancel;
        let run = process::run_with_input(command, input.map(Into::into), TIMEOUT, cancel, MAX_REPORT_BYTES);
        let finished = run.await.context("cannot run clj-kondo")?;
        let code = match finished.ending {
            Ending::Exited(code) => code,
            Ending::TimedOut => bail!("clj-kondo did not answer in {} s", TIMEOUT.as_secs()),
            Ending::Cancelled => bail!("the call was cancelled"),
        };
        blocking(move || {
            // A project's hooks may print before the report does.
            let printed = finished.out.text(MAX_REPORT_BYTES);
            let report = printed.lines().rev().find_map(|line| serde_json::from_str::<Report>(line).ok());
            let complaint = text::shorten(finished.err.text(MAX_REPORT_BYTES).trim(), 500);
            Ok(report.context(format!("clj-kondo gave no report (exit status: {code}). {complaint}"))?.findings)
        })
        .await
    }
}
