//! The tools that search a project, by content or by name.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reading::Cut;
use super::{Hints, Reply, Tool};
use crate::base::text::{self, Rows};
use crate::fs::pattern::LineSearch;
use crate::fs::{self, Found, Walk};
use crate::session::Call;

const DEFAULT_MAX_RESULTS: usize = 1000;
pub(super) const MAX_LINE_CHARACTERS: usize = 500;
const MAX_CONTEXT: usize = 100;

/// Search file contents by regex. Lists the matching files, newest first; with `context`, or in one file, the
/// matching lines. Skips hidden and git-ignored files.
#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    pattern: String,
    /// Folder or file; default the project.
    path: Option<String>,
    /// Glob, such as `*.{clj,cljc}`.
    include: Option<String>,
    /// Lines to show around each match; 0 for the match alone.
    context: Option<usize>,
    /// Most files; default 1000.
    max_results: Option<usize>,
}

impl Tool for Grep {
    const NAME: &str = "grep";
    const TITLE: &str = "Search files";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(call.blocking(move |call| self.search(call)).await?.into())
    }
}

impl Grep {
    fn search(&self, call: &Call) -> Result<String> {
        let path = call.path(self.path.as_deref().unwrap_or("."))?;
        let mut search = LineSearch::new(&self.pattern, false, self.context.unwrap_or(0).min(MAX_CONTEXT))?;
        if !path.is_dir() {
            return self.in_file(&path, &mut search);
        }
        let walk = Walk::in_project(&path, call.root());
        let walk = if let Some(glob) = &self.include { walk.matching(glob)? } else { walk };
        let found = walk.keep(&call.job.cancel, || {
            let mut search = search.clone();
            move |path: &Path| search.is_in(File::open(path)?)
        })?;
        let max = self.max_results.filter(|max| *max > 0).unwrap_or(DEFAULT_MAX_RESULTS);
        if found.paths.is_empty() {
            return Ok(listing(&found, max));
        }
        let body =
            if self.context.is_some() { self.with_lines(&found, max, &mut search) } else { listing(&found, max) };
        Ok(format!("Found {}\n{body}", text::count(found.paths.len(), "file")))
    }

    fn in_file(&self, path: &Path, search: &mut LineSearch) -> Result<String> {
        let mut source = BufReader::new(fs::open_regular(path)?);
        fs::ensure_text(source.fill_buf()?, path.display())?;
        let mut rows = Rows::default();
        let matches = self.add_lines(source, search, &mut rows)?;
        if rows.is_full() {
            rows.note("(Cut here. Narrow the search.)");
        }
        Ok(match matches {
            0 => "No matches found".into(),
            _ => format!("Found {}\n{}", count_matches(matches), String::from(rows)),
        })
    }

    fn with_lines(&self, found: &Found, max: usize, search: &mut LineSearch) -> String {
        let (mut rows, mut shown) = (Rows::default(), 0);
        for path in found.paths.iter().take(max) {
            if !rows.add(path.display()) {
                break;
            }
            if let Err(error) = File::open(path).and_then(|file| self.add_lines(file, search, &mut rows)) {
                rows.add(format_args!("({error})"));
            }
            shown += usize::from(!rows.is_full());
        }
        if shown < found.paths.len() {
            let total = found.paths.len();
            rows.note(format_args!("(Showing {shown} of {total} total files in full. Narrow the search.)"));
        }
        note_failures(found, &mut rows);
        rows.into()
    }

    /// Counts every match, shown or not.
    fn add_lines(
        &self,
        source: impl std::io::Read,
        search: &mut LineSearch,
        rows: &mut Rows,
    ) -> std::io::Result<usize> {
        let (mut matches, mut previous) = (0, None);
        search.lines(source, |line| {
            if self.context > Some(0) && previous.replace(line.number).is_some_and(|number| number + 1 < line.number) {
                rows.add("--");
            }
            let mark = if line.is_match { ':' } else { '-' };
            rows.add(format_args!("{}{mark} {}", line.number, Cut(line.text, MAX_LINE_CHARACTERS)));
            matches += usize::from(line.is_match);
            true
        })?;
        Ok(matches)
    }
}

/// Lists one path a line, as many as `max` and the size of a reply allow.
fn listing(found: &Found, max: usize) -> String {
    let mut rows = Rows::default();
    let shown = found.paths.iter().take(max).take_while(|path| rows.add(path.display())).count();
    if found.paths.is_empty() {
        rows.note("No files found");
    } else if shown < found.paths.len() {
        rows.note(format_args!("(Showing {shown} of {} total files. Narrow the search.)", found.paths.len()));
    }
    note_failures(found, &mut rows);
    rows.into()
}

fn note_failures(found: &Found, rows: &mut Rows) {
    if let Some(first) = found.failures.first() {
        let count = text::count(found.failures.len(), "path");
        rows.note(format_args!("({count} could not be searched, such as {first})"));
    }
}

pub(super) fn count_matches(matches: usize) -> String {
    format!("{matches} match{}", if matches == 1 { "" } else { "es" })
}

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
        let max = self.max_results.filter(|max| *max > 0).unwrap_or(DEFAULT_MAX_RESULTS);
        call.blocking(move |call| Ok(listing(&self.find(call)?, max).into())).await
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
