use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::base::text;
use crate::project::kondo::{Finding, Kondo};
use crate::session::Call;
use crate::tools::{Hints, Reply, Tool};

const MAX_FINDINGS: usize = 100;

/// Lint Clojure code with clj-kondo and the project's config for it.
#[derive(Deserialize, JsonSchema)]
pub struct CljKondo {
    code: String,
    /// The file that the code is meant for. Its extension picks the dialect. Default: Clojure.
    filename: Option<String>,
}

impl Tool for CljKondo {
    const NAME: &str = "clj-kondo";
    const TITLE: &str = "Lint with clj-kondo";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let (workspace, name) = (call.workspace(), self.filename.clone());
        let kondo = Kondo::find(&workspace).await;
        let kondo = kondo.context("The user must install clj-kondo (github.com/clj-kondo/clj-kondo)")?;
        let path = workspace.blocking(|workspace| name.map(|name| workspace.path(name)).transpose()).await?;
        let linted = kondo.lint(path.as_deref().unwrap_or("<stdin>".as_ref()), &self.code).await;
        let mut findings = linted.context("Error linting code")?;
        let total = findings.len();
        findings.truncate(MAX_FINDINGS);
        let mut lines = Vec::new();
        for Finding { filename, row, col, level, message, .. } in &mut findings {
            *filename = self.filename.clone().unwrap_or_else(|| "input".into());
            *message = text::shorten(message, 500);
            lines.push(format!("{filename}:{}:{}: {level}: {message}", row.unwrap_or(0), col.unwrap_or(0)));
        }
        lines.push(match total {
            0 => "No findings.".into(),
            _ if total > MAX_FINDINGS => format!("These are the first {MAX_FINDINGS} of {total} findings."),
            _ => format!("{}.", text::count(total, "finding")),
        });
        Ok(Reply { structured: Some(json!({"findings": findings, "total": total})), ..lines.join("\n").into() })
    }
}
