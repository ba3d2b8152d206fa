//! Running clj-kondo, when the client has it.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::base::{Env, text};

const TIMEOUT: Duration = Duration::from_secs(10);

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

/// Lints `source` as if it were the file `filename`, with the config that clj-kondo finds from `dir`.
pub async fn lint(env: &Env, dir: &Path, filename: &Path, source: &str) -> Result<Vec<Finding>> {
    let mut command = tokio::process::Command::from(env.command(env.which("clj-kondo", dir)?));
    command.args(["--lint", "-", "--config", "{:output {:format :json}}", "--filename"]).arg(filename);
    command.current_dir(dir).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().context("cannot run clj-kondo")?;
    let mut input = child.stdin.take().context("clj-kondo has no input")?;
    // One that ends without reading says why in its output.
    let feed = async move { input.write_all(source.as_bytes()).await };
    let run = tokio::time::timeout(TIMEOUT, async { tokio::join!(feed, child.wait_with_output()).1 });
    let output = run.await.with_context(|| format!("clj-kondo did not answer in {} s", TIMEOUT.as_secs()))??;
    // A project's hooks may print before the report does.
    let printed = String::from_utf8_lossy(&output.stdout);
    let report = printed.lines().rev().find_map(|line| serde_json::from_str::<Report>(line).ok());
    let complaint = String::from_utf8_lossy(&output.stderr);
    let failure = || format!("clj-kondo gave no report ({}). {}", output.status, text::shorten(complaint.trim(), 500));
    Ok(report.with_context(failure)?.findings)
}
