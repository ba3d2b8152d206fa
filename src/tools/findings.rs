//! Findings in words: those that an edit has added, ours and then clj-kondo's.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::cljs_builds::{self, Occasion};
use crate::base::{blocking, text};
use crate::edit::FileChange;
use crate::fs::{self, Document};
use crate::project::Workspace;
use crate::project::check::{PlacedFinding, TextChange};
use crate::project::index::MAX_SOURCE_BYTES;
use crate::project::kondo::Kondo;
use crate::session::Call;
use crate::syntax::{LineIndex, parse};

const MAX_SHOWN: usize = 12;
const MAX_MESSAGE_BYTES: usize = 400;
/// clj-kondo takes a process for each file, so a change of more files goes without it.
const MAX_FILES_FOR_KONDO: usize = 3;

/// A checker that fails adds nothing: the edit has been made.
pub async fn after_changes(call: &Call, mut changes: Vec<FileChange>) -> Option<String> {
    changes
        .retain(|change| fs::is_clojure(&change.path, change.after.text()) && !fs::has_extension(&change.path, "edn"));
    changes.first()?;
    let is_too_large = |change: &mut FileChange| change.after.bytes().len() as u64 > MAX_SOURCE_BYTES;
    let unchecked = changes.extract_if(.., is_too_large).count() > 0;
    let unchecked = unchecked.then(|| format!("Not checked, as the file is over {} MiB.", MAX_SOURCE_BYTES >> 20));
    let (found, builds) = tokio::join!(new_findings(call, changes), cljs_builds::news(call, Occasion::Edit, None));
    [found, unchecked, builds.text].into_iter().flatten().reduce(|found, builds| format!("{found}\n{builds}"))
}

async fn new_findings(call: &Call, changes: Vec<FileChange>) -> Option<String> {
    let own_changes = changes.clone();
    let found = call.with_view(move |view| {
        let texts = own_changes.iter().flat_map(|change| {
            let before = change.before.as_ref().map(Document::text);
            TextChange::of_file(change.old_path(), &change.path, before, change.after.text())
        });
        Ok(view.new_findings(&texts.collect::<Vec<_>>()))
    });
    let mut findings = found.await.unwrap_or_default();
    let is_small = changes.len() <= MAX_FILES_FOR_KONDO;
    for change in changes.into_iter().filter(|_| is_small) {
        let theirs = new_from_kondo(&call.workspace(), change).await.unwrap_or_default();
        add_others(&mut findings, theirs, call.root());
    }
    findings.sort_by_key(|finding| finding.level != "error");
    let heading = format!("New: {}.", counts(&findings));
    (!findings.is_empty()).then(|| format!("{heading}\n{}", rows(&findings, MAX_SHOWN, "`clojure_check` lists them")))
}

/// Adds those of clj-kondo's findings that are not ours too.
pub fn add_others(ours: &mut Vec<PlacedFinding>, theirs: Vec<PlacedFinding>, project: &std::path::Path) {
    let known = ours.len();
    for mut other in theirs {
        other.filename = fs::shown_path(other.filename.as_ref(), project).trim_start_matches("./").into();
        // clj-kondo places a call at its parenthesis, and we place it at its name.
        let is_same = |own: &PlacedFinding| {
            let is_beside = own.col.zip(other.col).is_some_and(|(own, other)| own.abs_diff(other) <= 1);
            (&own.filename, own.row) == (&other.filename, other.row)
                && (own.linter == other.linter || (is_beside && own.level == "error"))
        };
        if !ours[..known].iter().any(is_same) {
            ours.push(PlacedFinding { message: format!("{} (clj-kondo)", other.message), ..other });
        }
    }
}

/// Gives text such as "2 errors, 1 warning".
pub fn counts(findings: &[PlacedFinding]) -> String {
    let count = |level: &str| findings.iter().filter(|finding| finding.level == level).count();
    let parts = [(count("error"), "error"), (count("warning"), "warning"), (count("info"), "remark")];
    let parts = parts.into_iter().filter(|(count, _)| *count > 0);
    parts.map(|(count, noun)| text::count(count, noun)).collect::<Vec<_>>().join(", ")
}

/// Findings with one message are shown once, with all their places. `advice` says how to see more than `limit`.
pub fn rows(findings: &[PlacedFinding], limit: usize, advice: &str) -> String {
    let mut groups: Vec<Vec<&PlacedFinding>> = Vec::new();
    let mut left_out = 0;
    for finding in findings {
        let (has_room, key) = (groups.len() < limit, |it: &PlacedFinding| (it.level.clone(), it.is_doubtful));
        match groups.iter_mut().find(|group| group[0].message == finding.message && key(group[0]) == key(finding)) {
            Some(group) if group.len() < 5 * limit => group.push(finding),
            None if has_room => groups.push(vec![finding]),
            _ => left_out += 1,
        }
    }
    let row = |group: &Vec<&PlacedFinding>| {
        let in_file = |same: &[&PlacedFinding]| {
            let lines: Vec<String> = same.iter().map(|finding| finding.row.unwrap_or(1).to_string()).collect();
            format!("{}:{}", same[0].filename, lines.join(","))
        };
        let places: Vec<String> = group.chunk_by(|left, right| left.filename == right.filename).map(in_file).collect();
        let (level, message) = (&group[0].level, text::shorten(&group[0].message, MAX_MESSAGE_BYTES));
        let doubt = if group[0].is_doubtful { " (not certain)" } else { "" };
        format!("{} {level}{doubt}: {message}", places.join(" "))
    };
    let rest = (left_out > 0).then(|| format!("{left_out} more are not shown; {advice}."));
    groups.iter().map(row).chain(rest).collect::<Vec<_>>().join("\n")
}

async fn new_from_kondo(workspace: &Workspace, change: FileChange) -> Option<Vec<PlacedFinding>> {
    let kondo = Kondo::find(workspace).await.ok()?;
    let checked = move || Ok(Some(change).filter(|it| crate::project::check::is_checked(&it.path)));
    let FileChange { path, before, after, .. } = blocking(checked).await.ok()??;
    let lint = async |document: &Document| kondo.lint(&path, document.text()).await.ok();
    let mut findings = lint(&after).await.filter(|findings| !findings.is_empty())?;
    let before = before.unwrap_or_default();
    let compare = move || Ok((changed_lines(&after, &before), changed_lines(&before, &after), before, after));
    let (new_lines, old_lines, before, after) = blocking(compare).await.ok()?;
    findings.retain(|finding| lies_in(finding, &new_lines));
    if !findings.is_empty() && !old_lines.is_empty() {
        let earlier = lint(&before).await;
        // clj-kondo caches what it saw last, and checks other files against that.
        lint(&after).await;
        for old in earlier?.iter().filter(|old| lies_in(old, &old_lines)) {
            if let Some(same) = findings.iter().position(|new| new.message == old.message) {
                findings.remove(same);
            }
        }
    }
    findings.iter_mut().for_each(|finding| finding.filename = path.to_string_lossy().into());
    Some(findings)
}

fn lies_in(finding: &PlacedFinding, forms: &[RangeInclusive<usize>]) -> bool {
    finding.row.is_some_and(|row| forms.iter().any(|lines| lines.contains(&row)))
}

/// Gives the lines of each top-level form of `document` that `other` lacks.
fn changed_lines(document: &Document, other: &Document) -> Vec<RangeInclusive<usize>> {
    let (tree, other, lines) = (parse(document.text()), parse(other.text()), LineIndex::new(document.text()));
    let unchanged: FxHashSet<&str> = other.root().forms().map(|form| form.text()).collect();
    let changed = tree.root().forms().filter(|form| !unchanged.contains(form.text()));
    changed.map(|form| lines.line(form.start())..=lines.line(form.end())).collect()
}
