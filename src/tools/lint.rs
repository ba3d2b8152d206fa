//! Asks clj-kondo which findings an edit has added.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use crate::base::{blocking, text};
use crate::edit::FileChange;
use crate::fs::{self, Document};
use crate::project::Workspace;
use crate::project::kondo::{Finding, Kondo};
use crate::syntax::{LineIndex, parse};

const MAX_SHOWN: usize = 10;

/// A linter that is missing, slow or broken adds nothing: the edit has been made.
pub async fn new_findings(workspace: &Workspace, change: FileChange) -> Option<String> {
    let FileChange { path, before, after, .. } = Some(change).filter(|change| fs::is_clojure_source(&change.path))?;
    let kondo = Kondo::find(workspace).await.ok()?;
    let lint = async |document: &Document| kondo.lint(&path, document.text()).await.ok();
    let mut findings = lint(&after).await.filter(|findings| !findings.is_empty())?;
    let before = before.unwrap_or_default();
    let compare = move || Ok((changed_lines(&after, &before), changed_lines(&before, &after), before, after));
    let (new_lines, old_lines, before, after) = blocking(compare).await.ok()?;
    findings.retain(|finding| lies_in(finding, &new_lines));
    if !findings.is_empty() && !old_lines.is_empty() {
        for old in lint(&before).await?.iter().filter(|old| lies_in(old, &old_lines)) {
            if let Some(same) = findings.iter().position(|new| new.message == old.message) {
                findings.remove(same);
            }
        }
        // clj-kondo caches what it saw last, and checks other files against that.
        lint(&after).await;
    }
    let row = |finding: &Finding| {
        let (line, column) = (finding.row.unwrap_or(1), finding.col.unwrap_or(1));
        format!("\n  {line}:{column} {}: {}", finding.level, text::shorten(&finding.message, 300))
    };
    let rows: String = findings.iter().take(MAX_SHOWN).map(row).collect();
    let rest =
        if findings.len() > MAX_SHOWN { format!("\n  and {} more", findings.len() - MAX_SHOWN) } else { "".into() };
    (!findings.is_empty()).then(|| format!("New from clj-kondo:{rows}{rest}"))
}

fn lies_in(finding: &Finding, forms: &[RangeInclusive<usize>]) -> bool {
    finding.row.is_some_and(|row| forms.iter().any(|lines| lines.contains(&row)))
}

/// Gives the lines of each top-level form of `document` that `other` lacks.
fn changed_lines(document: &Document, other: &Document) -> Vec<RangeInclusive<usize>> {
    let (tree, other, lines) = (parse(document.text()), parse(other.text()), LineIndex::new(document.text()));
    let unchanged: FxHashSet<&str> = other.root().forms().map(|form| form.text()).collect();
    let changed = tree.root().forms().filter(|form| !unchanged.contains(form.text()));
    changed.map(|form| lines.line(form.start())..=lines.line(form.end())).collect()
}
