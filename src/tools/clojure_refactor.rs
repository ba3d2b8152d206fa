use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool, findings, writing};
use crate::analysis::refactor::{self, Files, Plan, PlannedFile};
use crate::base::text::{self, Rows};
use crate::edit::journal::Journal;
use crate::edit::{FileChange, Transaction, TransactionError};
use crate::fs::{AllowedPath, diff, shown_path};
use crate::os::is_read_only;
use crate::project::View;
use crate::project::check::{PlacedFinding, ensure_checked};
use crate::project::index::{MAX_SOURCE_BYTES, Source};
use crate::session::Call;
use crate::syntax::TextEdits;

const MAX_NAME_BYTES: usize = 20_000;
const MAX_FILES_NAMED: usize = 6;
const MAX_LINES_NAMED: usize = 5;
const MAX_FINDINGS: usize = 8;
const DIFF_BYTES: usize = 8000;

/// Change all files or none; no earlier read is needed. `rename`: a var, namespace or keyword everywhere, or a local
/// or alias at `file_path` and `line`. `move`: definitions to a namespace, old or new. `clean_ns`: add and drop the
/// requires of `file_path`. `undo`: take back your last change by any editing tool.
#[derive(Deserialize, JsonSchema)]
pub struct ClojureRefactor {
    operation: Operation,
    /// Such as my.ns/f, my.ns or :key. `move` takes several, with spaces between.
    symbol: Option<String>,
    /// The new name, or the namespace to move to.
    to: Option<String>,
    file_path: Option<String>,
    line: Option<usize>,
    /// Show the diff, and write nothing.
    dry_run: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Rename,
    Move,
    CleanNs,
    Undo,
}

impl Tool for ClojureRefactor {
    const NAME: &str = "clojure_refactor";
    const TITLE: &str = "Refactor";
    const HINTS: Hints = Hints::DESTRUCTIVE;

    async fn run(self, call: &Call) -> Result<Reply> {
        let is_dry_run = self.dry_run == Some(true);
        let (symbol, file) =
            (self.symbol.as_deref().unwrap_or_default(), self.file_path.as_deref().unwrap_or_default());
        let label = match self.operation {
            Operation::Undo => return undo(call, is_dry_run).await,
            Operation::Rename => format!("the rename of {symbol}"),
            Operation::Move => format!("the move of {symbol}"),
            Operation::CleanNs => format!("the cleaning of {file}{symbol}"),
        };
        let (journal, own) = (call.journal(text::shorten(&label, 200)).await?, call.clone());
        let done = call.with_view(move |view| {
            let unchanged = |error: anyhow::Error| anyhow!("{error:#}\nNothing was changed.");
            let (plan, findings) = view
                .in_parallel(|| self.plan(&view, &own))
                .and_then(|plan| vet(&view, plan, self.operation))
                .map_err(unchanged)?;
            let changes = if is_dry_run { Vec::new() } else { commit(&plan, &own, journal).map_err(as_whole)? };
            Ok((report(&view, plan, &findings, is_dry_run), changes))
        });
        let (text, changes) = done.await?;
        writing::announce(call, &changes);
        Ok(text.into())
    }
}

impl ClojureRefactor {
    fn plan(&self, view: &View, call: &Call) -> Result<Plan> {
        ensure!(!view.snapshot.is_cut, "{}", super::advice::index_cut_note());
        let given = |name: &str, value: &'_ Option<String>| {
            let value = value
                .as_deref()
                .map(|it| it.trim().trim_start_matches("#'").trim_start_matches('\''))
                .filter(|it| !it.is_empty());
            ensure!(
                value.is_none_or(|it| it.len() <= MAX_NAME_BYTES),
                "`{name}` may have at most {MAX_NAME_BYTES} bytes."
            );
            value.map(String::from).with_context(|| format!("This operation needs `{name}`."))
        };
        let open = |given: &String| {
            let path = call.path(given)?;
            ensure_checked(&path)?;
            let source =
                view.snapshot.at(&path).map_or_else(|| Source::read(&path, None), |known| Source::clone(known));
            ensure!(!source.is_unread, "{path} is over {} MiB, which is too large for this.", MAX_SOURCE_BYTES >> 20);
            view.file(&source).with_context(|| format!("{path} cannot be read, or has just changed."))
        };
        let context = self.file_path.as_ref().filter(|path| !path.is_empty()).map(open).transpose()?;
        match (self.operation, context) {
            (Operation::Rename, context) => refactor::rename(
                view,
                &given("symbol", &self.symbol)?,
                &given("to", &self.to)?,
                context.as_ref(),
                self.line,
            ),
            (Operation::Move, context) => {
                refactor::move_vars(view, &given("symbol", &self.symbol)?, &given("to", &self.to)?, context.as_ref())
            }
            (_, Some(file)) => refactor::clean_ns(view, &file),
            (_, None) => {
                let namespace = given("file_path", &self.symbol)?;
                refactor::clean_ns(
                    view,
                    view.homes(&namespace, None)?
                        .first()
                        .with_context(|| format!("The project has no namespace {namespace}."))?,
                )
            }
        }
    }
}

/// Gives the findings that a plan would add, and refuses it if any of them is an error.
fn vet(view: &View, mut plan: Plan, operation: Operation) -> Result<(Plan, Vec<PlacedFinding>)> {
    if let Some(path) = view.changed_meanwhile() {
        bail!("Another program changed {} meanwhile. Call again.", view.shown(path));
    }
    let is_closed = |file: &&PlannedFile| file.before.as_ref() != Some(&file.after) && is_read_only(&file.path);
    let closed: Vec<String> = plan.files.iter().filter(is_closed).map(|file| view.shown(&file.path)).collect();
    ensure!(closed.is_empty(), "This must change what is read-only: {}.", text::list(&closed, MAX_FILES_NAMED));
    let all_names = [&plan.old_names[..], &plan.old_bare_names].concat();
    let search = || (view.other_mentions(&plan.old_names), view.unindexed_mentions(&all_names));
    let (mut findings, (others, unindexed)) = view.in_parallel(|| rayon::join(|| view.findings_of(&plan), search));
    // An old finding looks new once its line or its file has changed.
    for old in if findings.is_empty() { Vec::new() } else { view.findings_before(&plan) } {
        let same = findings.iter().position(|new| new.message == old.message);
        let alike = || {
            findings
                .iter()
                .position(|new| (&new.linter, &new.filename, new.row) == (&old.linter, &old.filename, old.row))
        };
        same.or_else(alike).map(|position| findings.remove(position));
    }
    let errors: Vec<PlacedFinding> =
        findings.iter().filter(|it| it.level == "error" && !it.is_doubtful).cloned().collect();
    // A require that was missing may bring to light a wrong call, which is no reason to leave it out.
    if !errors.is_empty() && operation != Operation::CleanNs {
        bail!("This would break the code:\n{}", findings::rows(&errors, MAX_FINDINGS, "mend these first"));
    }
    plan.left.extend(others?);
    let (ignored, links) = unindexed?;
    let links: Vec<String> = links.iter().map(|link| view.shown(link)).collect();
    plan.notes
        .extend((!ignored.is_empty()).then(|| format!("Not changed, in ignored code: {}", places(view, &ignored))));
    plan.notes
        .extend((!links.is_empty()).then(|| {
            format!("Not searched, as they link out of the project: {}", text::list(&links, MAX_FILES_NAMED))
        }));
    if operation != Operation::CleanNs {
        plan.notes.extend(super::advice::unread_note("searched", view, view.snapshot.sources.iter()));
    }
    Ok((plan, findings))
}

fn commit(plan: &Plan, call: &Call, journal: Journal) -> Result<Vec<FileChange>> {
    let allowed = |path: &PathBuf| anyhow::Ok((path.clone(), call.path(path)?));
    let named = plan.files.iter().flat_map(|file| [&file.path].into_iter().chain(&file.moved_to));
    let paths: BTreeMap<PathBuf, AllowedPath> = named.map(allowed).collect::<Result<_>>()?;
    let mut transaction = Transaction::begin(&paths.values().cloned().collect::<Vec<_>>(), &call.reads)?;
    transaction.record_in(journal);
    for file in &plan.files {
        let path = &paths[&file.path];
        match &file.before {
            Some(before) => {
                let mut whole = TextEdits::default();
                whole.push(0..before.len(), &file.after);
                transaction.edit(path, before, &whole)?;
            }
            None if transaction.document(path).is_some() => bail!("{path} exists already, so nothing was changed."),
            None => {
                // A new file takes the line ends of the files that its code comes from.
                let others = plan.files.iter().filter_map(|other| transaction.document(&paths[&other.path]));
                let has_crlf = others.map(|other| other.bytes().ends_with(b"\r\n")).min() == Some(true);
                transaction.write(path, file.after.replace('\n', if has_crlf { "\r\n" } else { "\n" }).into())?;
            }
        }
        file.moved_to.iter().try_for_each(|to| transaction.rename(path, &paths[to]))?;
    }
    let changes = transaction.commit(&call.job.cancel)?;
    for left in changes.iter().filter_map(|change| change.moved_from.as_ref()) {
        // Only an empty folder can be removed, and a source root never is one here.
        left.ancestors().skip(1).take_while(|folder| std::fs::remove_dir(folder).is_ok()).for_each(drop);
    }
    Ok(changes)
}

/// A transaction's errors speak of one file, and of reading it, which a refactoring does not need.
fn as_whole(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(TransactionError::ChangedMeanwhile(path)) => {
            anyhow!("Another program changed {path} meanwhile. Call again.\nNothing was changed.")
        }
        Some(TransactionError::WriteFailed(path, cause)) => {
            anyhow!("{path} could not be written: {cause:#}\nNothing was changed.")
        }
        _ => error,
    }
}

fn report(view: &View, plan: Plan, findings: &[PlacedFinding], is_dry_run: bool) -> String {
    if plan.files.is_empty() {
        return [vec!["Nothing needs to change.".into()], plan.notes].concat().join(" ");
    }
    let mut page = Rows::within(Some(DIFF_BYTES));
    let extent = match (plan.places, text::count(plan.files.len(), "file")) {
        (0, _) if plan.files.len() == 1 => String::new(),
        (0, files) => format!(": {files} changed"),
        (places, files) => format!(": {} in {files}", text::count(places, "place")),
    };
    let start = if is_dry_run { "Dry run, so nothing was written. " } else { "" };
    page.note(format!("{start}{}{extent}.", plan.summary));
    for file in &plan.files {
        match (&file.moved_to, &file.before) {
            (Some(to), _) => page.note(format!("{} is now {}.", view.shown(&file.path), view.shown(to))),
            (None, None) => page.note(format!("Created {}.", view.shown(&file.path))),
            _ => {}
        }
    }
    plan.notes.iter().for_each(|note| page.note(note));
    for (heading, lines) in [
        ("Not changed, in text, config or quoted code", &plan.left),
        ("Changed inside a macro, so check", &plan.doubted),
    ] {
        if !lines.is_empty() {
            page.note(format!("{heading}: {}", places(view, lines)));
        }
    }
    if !findings.is_empty() {
        page.note(format!(
            "New: {}.\n{}",
            findings::counts(findings),
            findings::rows(findings, MAX_FINDINGS, "`clojure_check` lists them")
        ));
    }
    for file in plan.files.iter().filter(|_| is_dry_run) {
        let changes = diff::unified(file.before.as_deref().unwrap_or_default(), &file.after);
        let hunks = changes.find("@@").map_or("", |start| &changes[start..]);
        if !format!("--- {}\n{hunks}", view.shown(&file.path)).lines().all(|line| page.add(line)) {
            page.note("[The rest of the diff is not shown]");
            break;
        }
    }
    page.into()
}

fn places(view: &View, lines: &[(PathBuf, usize)]) -> String {
    let mut lines = lines.to_vec();
    // Config and code matter more than docs.
    lines.sort_by_cached_key(|(path, line)| (!crate::fs::has_clojure_extension(path), path.clone(), *line));
    lines.dedup();
    let in_file = |same: &[(PathBuf, usize)]| {
        let numbers: Vec<String> = same.iter().take(MAX_LINES_NAMED).map(|(_, line)| line.to_string()).collect();
        format!(
            "{}:{}{}",
            view.shown(&same[0].0),
            numbers.join(","),
            if same.len() > MAX_LINES_NAMED { ",…" } else { "" }
        )
    };
    text::list(&lines.chunk_by(|left, right| left.0 == right.0).map(in_file).collect::<Vec<_>>(), MAX_FILES_NAMED)
}

async fn undo(call: &Call, is_dry_run: bool) -> Result<Reply> {
    let (journal, reads) = (call.journal(String::new()).await?, call.reads.clone());
    let undone = crate::base::blocking(move || journal.undo(&reads, is_dry_run)).await?;
    let restored: Vec<String> = undone.changes.iter().map(|change| shown_path(&change.path, call.root())).collect();
    let deleted: Vec<String> = undone.deleted.iter().map(|path| shown_path(path, call.root())).collect();
    let mut text = format!(
        "{} {}.",
        if is_dry_run { "Dry run, so nothing was written. This would undo" } else { "Undid" },
        undone.label
    );
    for (verb, paths) in
        [("Restored", restored), ("Deleted", deleted)].into_iter().filter(|(_, paths)| !paths.is_empty())
    {
        text += &format!(" {verb}: {}.", text::list(&paths, MAX_FILES_NAMED));
    }
    text += &format!(" {} more can be undone.", undone.changes_left);
    if !is_dry_run {
        writing::announce(call, &undone.changes);
        text.extend(findings::after_changes(call, undone.changes).await.map(|findings| format!("\n{findings}")));
    }
    Ok(text.into())
}
