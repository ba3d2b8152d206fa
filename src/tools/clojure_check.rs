use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool, findings};
use crate::base::text;
use crate::project::check::{PlacedFinding, ensure_checked, is_checked};
use crate::project::index::Source;
use crate::project::kondo::Kondo;
use crate::session::Call;

const MAX_SHOWN: usize = 50;
/// Every system takes a command line of this size.
const MAX_ARGUMENT_BYTES: usize = 500_000;

/// Find unresolved names, wrong arities and malformed forms, with their fixes. Takes milliseconds and needs no REPL.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureCheck {
    /// A file or folder. Default: the project.
    path: Option<String>,
}

pub struct Checked {
    pub files: usize,
    pub findings: Vec<PlacedFinding>,
    /// This says why the findings may be incomplete.
    pub notes: Vec<String>,
}

impl Tool for ClojureCheck {
    const NAME: &str = "clojure_check";
    const TITLE: &str = "Check code";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let mut checked =
            check(call, Vec::from_iter(self.path.filter(|path| !path.is_empty()).map(PathBuf::from))).await?;
        checked.findings.sort_by_key(|finding| finding.level != "error");
        let rows = findings::rows(&checked.findings, MAX_SHOWN, "a narrower `path` lists them");
        Ok([checked.summary(), rows].join("\n").trim_end().into())
    }
}

impl Checked {
    pub fn summary(&self) -> String {
        let counts = if self.findings.is_empty() { "No findings".into() } else { findings::counts(&self.findings) };
        [&[format!("{counts} in {}.", text::count(self.files, "file"))], &self.notes[..]].concat().join(" ")
    }
}

/// With no paths, this checks the project.
pub async fn check(call: &Call, paths: Vec<PathBuf>) -> Result<Checked> {
    let (workspace, paths) = (call.workspace(), if paths.is_empty() { vec![call.root().into()] } else { paths });
    let ours = call.with_view(move |view| {
        let paths =
            paths.iter().map(|path| workspace.path(path).map(|it| it.to_path_buf())).collect::<Result<Vec<_>>>()?;
        let mut unlisted = Vec::new();
        for path in paths.iter().filter(|path| !path.is_dir()) {
            ensure_checked(path)?;
            unlisted.extend(view.snapshot.at(path).is_none().then(|| (path.clone(), Some(Source::read(path, None)))));
        }
        let view = view.with(unlisted);
        let is_meant =
            |source: &&Arc<Source>| is_checked(&source.path) && paths.iter().any(|path| source.path.starts_with(path));
        let mut sources: Vec<&Arc<Source>> = view.snapshot.sources.iter().filter(is_meant).collect();
        let mut notes = Vec::from_iter(view.snapshot.is_cut.then(super::advice::index_cut_note));
        notes.extend(super::advice::unread_note("checked", &view, sources.iter().copied()));
        sources.retain(|source| !source.is_unread);
        let (findings, unseen) = (view.check(&sources), view.unseen_namespaces(&sources));
        if !unseen.is_empty() {
            notes.push(format!("Not checked, as their source was not found: calls into {}.", text::list(&unseen, 3)));
        }
        let files: FxHashSet<PathBuf> = sources.iter().map(|source| source.path.clone()).collect();
        Ok((Checked { files: files.len(), findings, notes }, paths, files))
    });
    let (mut checked, paths, files) = ours.await?;
    if let Ok(kondo) = Kondo::find(&call.workspace()).await
        && !files.is_empty()
    {
        // Given a folder, clj-kondo would miss scripts, and would cache the stale copies that a build leaves there.
        let mut named = Vec::from_iter(files.iter().cloned());
        named.sort_unstable();
        let is_short = named.iter().map(|path| path.as_os_str().len()).sum::<usize>() <= MAX_ARGUMENT_BYTES;
        match kondo.lint_files(if is_short { &named } else { &paths }).await {
            Ok(mut theirs) => {
                // In a folder, clj-kondo also reads what the project ignores, such as `node_modules`.
                theirs.retain(|finding| files.contains(&call.root().join(&finding.filename)));
                findings::add_others(&mut checked.findings, theirs, call.root());
            }
            Err(error) => checked.notes.push(format!("clj-kondo added nothing: {error:#}.")),
        }
        checked.findings.sort_by(|left, right| (&left.filename, left.row).cmp(&(&right.filename, right.row)));
    }
    Ok(checked)
}
