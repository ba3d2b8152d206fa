//! Runs clj-kondo, when the client has it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::base::{blocking, text};
use crate::os::process::{self, Ending};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPORT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Finding {
    pub filename: String,
    pub row: Option<usize>,
    pub col: Option<usize>,
    pub level: String,
    #[serde(rename = "type")]
    pub linter: String,
    pub message: String,
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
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

    /// Lints `source` as if it were the file `filename`, with the project's config for clj-kondo.
    pub async fn lint(&self, filename: &Path, source: &str) -> Result<Vec<Finding>> {
        let mut command = self.workspace.env.command(&self.program);
        command.args(["--lint", "-", "--config", "{:output {:format :json}}", "--filename"]).arg(filename);
        command.current_dir(self.workspace.root());
        let cancel = &self.workspace.job.cancel;
        let run = process::run_with_input(command, Some(source.into()), TIMEOUT, cancel, MAX_REPORT_BYTES);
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
