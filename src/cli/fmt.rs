//! `clj-mcp fmt`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::{exit_code, print, say};
use crate::base::text;
use crate::fs::{Walk, is_clojure};
use crate::os::platform::input_is_redirected;
use crate::os::write_atomically;
use crate::project::cljfmt_config::CljfmtConfig;
use crate::syntax::format::{Options, format};

/// cljfmt takes these when its configuration has no `:paths` and no `:file-pattern`.
const DEFAULT_PATHS: [&str; 3] = ["src", "test", "project.clj"];
const DEFAULT_EXTENSIONS: [&str; 5] = ["clj", "cljs", "cljc", "cljx", "bb"];
/// After this long a diff is still right, but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Format Clojure files in place as cljfmt does, or standard input to standard output
#[derive(clap::Args)]
pub struct Arguments {
    /// Change nothing: print a diff of each file that is not formatted, and exit 1 if there is one
    #[arg(long)]
    check: bool,
    /// Files, folders, or `-` for standard input [default: piped input, else the :paths of cljfmt.edn]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(skip)]
    remarks: Mutex<BTreeSet<String>>,
}

/// A file that needed formatting gives its diff or a notice, and any other gives nothing.
type FileResult = Result<Option<String>>;

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        if self.paths == [Path::new("-")] || self.paths.is_empty() && input_is_redirected() {
            let input = io::read_to_string(io::stdin()).context("standard input")?;
            // CI runners pipe nothing into each step. There, a check of no text would pass any project.
            if !(self.check && self.paths.is_empty() && input.is_empty()) {
                return self.filter(&input);
            }
        }
        let outcomes = Mutex::new(BTreeMap::new());
        for root in if self.paths.is_empty() { project_paths()? } else { self.paths.clone() } {
            let record = |path: &Path, outcome| _ = outcomes.lock().entry(path.to_owned()).or_insert(outcome);
            if let Err(error) = self.walk(&root, &record) {
                record(&root, Err(error));
            }
        }
        self.report(outcomes.into_inner())
    }

    fn options_for(&self, path: &Path) -> Result<Arc<Options>> {
        let config = CljfmtConfig::find(path)?;
        if let Some(remark) = config.remark().filter(|remark| self.remarks.lock().insert(remark.clone())) {
            let _ = writeln!(io::stderr(), "clj-mcp: {remark}");
        }
        Ok(config.options)
    }

    fn filter(&self, input: &str) -> Result<ExitCode> {
        let formatted = format(input, &*self.options_for(Path::new("."))?).context("standard input")?;
        let output = if self.check { diff(Path::new("stdin"), input, &formatted) } else { formatted };
        print(&output)?;
        Ok(exit_code(self.check && !output.is_empty()))
    }

    fn walk(&self, root: &Path, record: &(dyn Fn(&Path, FileResult) + Sync)) -> Result<()> {
        let is_folder = fs::metadata(root).with_context(|| root.display().to_string())?.is_dir();
        let options = &CljfmtConfig::find(root)?.options;
        if !is_folder {
            record(root, self.format_file(root, |text| is_source(root, options) || is_clojure(root, text)));
            return Ok(());
        }
        let real = root.canonicalize()?;
        let visit = |file: &Path| {
            let relative = file.strip_prefix(&real).unwrap_or(file);
            if is_source(relative, options) {
                let path = root.join(relative);
                record(&path, self.format_file(path.strip_prefix(".").unwrap_or(&path), |_| true));
            }
            Ok(false)
        };
        let walk = Walk::in_project(&real, &std::env::current_dir()?);
        for failure in walk.keep(&Default::default(), || visit)?.failures {
            record(Path::new(&failure), Err(anyhow::anyhow!("{failure}")));
        }
        Ok(())
    }

    fn format_file(&self, path: &Path, is_clojure: impl Fn(&str) -> bool) -> FileResult {
        let options = self.options_for(path)?;
        let attempt = || {
            let text = fs::read_to_string(path)?;
            ensure!(is_clojure(&text), "it is not a Clojure file");
            let formatted = format(&text, &options)?;
            if formatted == text {
                return Ok(None);
            }
            if self.check {
                return Ok(Some(diff(path, &text, &formatted)));
            }
            write_atomically(path, formatted.as_bytes())?;
            Ok(Some(format!("Formatted {}", path.display())))
        };
        attempt().with_context(|| format!("{} was left as it is", path.display()))
    }

    fn report(&self, outcomes: BTreeMap<PathBuf, FileResult>) -> Result<ExitCode> {
        let changes: Vec<_> = outcomes.values().flatten().flatten().collect();
        let read = outcomes.values().flatten().count();
        // A bad configuration fails each file below it in the same words.
        let errors: BTreeSet<_> =
            outcomes.values().filter_map(|outcome| outcome.as_ref().err()).map(|error| format!("{error:#}")).collect();
        // The exit code must hold even if a reader such as `head` stops early.
        let _ = changes.iter().try_for_each(|change| say(change.strip_suffix('\n').unwrap_or(change)));
        for error in &errors {
            let _ = writeln!(io::stderr(), "clj-mcp: {error}");
        }
        let verb = if self.check { "Need formatting" } else { "Changed" };
        let _ = writeln!(io::stderr(), "{verb}: {} of {}", changes.len(), text::count(read, "file"));
        Ok(exit_code(!errors.is_empty() || self.check && !changes.is_empty()))
    }
}

/// Gives the configured or default paths that exist, or else the working directory.
fn project_paths() -> Result<Vec<PathBuf>> {
    let here = std::env::current_dir()?;
    let config = CljfmtConfig::find(&here)?;
    let mut paths: Vec<PathBuf> = match (config.options.paths(), &config.path) {
        (Some(paths), Some(file)) => paths.iter().map(|path| file.with_file_name(path)).collect(),
        _ => DEFAULT_PATHS.map(PathBuf::from).into(),
    };
    paths.retain(|path| path.exists());
    if paths.is_empty() {
        ensure!(config.options.paths().is_none(), "none of the :paths in the cljfmt configuration exists");
        paths.push(".".into());
    }
    Ok(paths.iter().map(|path| Path::new(".").join(path.strip_prefix(&here).unwrap_or(path))).collect())
}

fn is_source(path: &Path, options: &Options) -> bool {
    let by_default = || path.extension().is_some_and(|own| DEFAULT_EXTENSIONS.iter().any(|known| own == *known));
    options.takes_file(&path.to_string_lossy()).unwrap_or_else(by_default)
}

/// Unlike the diffs in replies, this one is whole and names its file, so that `patch -p0` takes it.
fn diff(path: &Path, before: &str, after: &str) -> String {
    let name = path.to_string_lossy();
    let diff = similar::TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(before, after);
    diff.unified_diff().header(&name, &name).to_string()
}
