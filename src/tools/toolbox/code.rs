//! The tools that format or check the code that they are sent.

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{ensure_small, library};
use crate::base::{blocking, text};
use crate::project::check::PlacedFinding;
use crate::project::cljfmt_config::CljfmtConfig;
use crate::project::kondo::Kondo;
use crate::session::Call;
use crate::syntax::edn::{self, Edn};
use crate::syntax::{first_error, format};
use crate::tools::{Hints, Reply, Tool};

const MAX_FINDINGS: usize = 100;

/// Format Clojure code as cljfmt does, with the project's cljfmt config if it has one. Changes no file.
#[derive(Deserialize, JsonSchema)]
pub struct Cljfmt {
    code: String,
}

impl Tool for Cljfmt {
    const NAME: &str = "cljfmt";
    const TITLE: &str = "Format with cljfmt";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        ensure_small("code", &self.code)?;
        let as_if_in = call.root().join("input.clj");
        let formatted = blocking(move || Ok(format::format(&self.code, &CljfmtConfig::find(&as_if_in)?.options)?));
        Ok(formatted.await.context("Error formatting code")?.into())
    }
}

/// Format Clojure code with zprint, which also chooses where lines break. Changes no file.
#[derive(Deserialize, JsonSchema)]
pub struct Zprint {
    code: String,
    /// An EDN map, such as {:width 60 :style :community}.
    options: Option<String>,
}

impl Tool for Zprint {
    const NAME: &str = "zprint";
    const TITLE: &str = "Format with zprint";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let formatted = async {
            let options = self.options.unwrap_or_else(|| "{}".into());
            ensure_small("code", &self.code).and(ensure_small("options", &options))?;
            first_error(&self.code).map_or(Ok(()), |error| Err(anyhow!(error)))?;
            let read = edn::read(&options).map_err(|cause| anyhow!("`options`, {cause}"))?;
            ensure!(matches!(read, Edn::Map(_)), "`options` must be an EDN map, such as {{:width 60}}");
            library::run(call, "zprint", &[&self.code, &options]).await
        };
        Ok(formatted.await.context("Error formatting code")?.into())
    }
}

/// Check that the brackets and quotes of Clojure code balance, and say where they do not.
#[derive(Deserialize, JsonSchema)]
pub struct FindMalformedDelimiters {
    code: String,
}

impl Tool for FindMalformedDelimiters {
    const NAME: &str = "find-malformed-delimiters";
    const TITLE: &str = "Find malformed delimiters";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, _: &Call) -> Result<Reply> {
        blocking(move || {
            let Some(error) = first_error(&self.code) else {
                return Ok("No malformed delimiters found.".into());
            };
            let mend = crate::analysis::repair_alone("code.clj".as_ref(), &self.code).ok().flatten();
            let mend = mend.map(|repaired| format!("\nIt would balance if you {}.", repaired.summary()));
            Ok(Reply::error(format!("Malformed delimiters found: {error}{}", mend.unwrap_or_default())))
        })
        .await
    }
}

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
        let linted = kondo.lint_snippet(path.as_deref().unwrap_or("<stdin>".as_ref()), &self.code).await;
        let mut findings = linted.context("Error linting code")?;
        let total = findings.len();
        findings.truncate(MAX_FINDINGS);
        let mut lines = Vec::new();
        for PlacedFinding { filename, row, col, level, message, .. } in &mut findings {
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
