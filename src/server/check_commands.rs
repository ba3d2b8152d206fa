//! The daemon's side of `clj-mcp check`, and of the hook's question after an edit.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::edit::FileChange;
use crate::fs::Document;
use crate::session::Call;
use crate::tools::{Reply, clojure_check, findings, writing};

pub async fn check(call: &Call, paths: Vec<PathBuf>, as_json: bool) -> Result<Reply> {
    let checked = clojure_check::check(call, paths).await?;
    let count = |level: &str| checked.findings.iter().filter(|finding| finding.level == level).count();
    let text = if as_json {
        let summary = json!({"error": count("error"), "warning": count("warning"), "info": count("info"), "files": checked.files});
        json!({"findings": checked.findings, "summary": summary, "notes": checked.notes}).to_string()
    } else {
        let rows = checked.findings.iter().map(|it| {
            format!("{}:{}:{}: {}: {}", it.filename, it.row.unwrap_or(1), it.col.unwrap_or(1), it.level, it.message)
        });
        rows.chain([checked.summary()]).collect::<Vec<_>>().join("\n")
    };
    Ok(Reply { is_error: count("error") > 0, ..text.into() })
}

pub async fn edited(call: &Call, path: PathBuf, before: Option<String>) -> Result<Reply> {
    let workspace = call.workspace();
    let change = workspace.blocking(move |workspace| {
        let (path, before) = (workspace.path(path)?, before.map(|text| Document::new(text.into())));
        Ok(FileChange { after: Document::read(&path)?, path, moved_from: None, before })
    });
    let changes = vec![change.await?];
    writing::announce(call, &changes);
    Ok(findings::after_changes(call, changes).await.unwrap_or_default().into())
}
