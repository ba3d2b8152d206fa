//! `clj-mcp repair`

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::{exit_code, print, say};
use crate::analysis::repair_alone;
use crate::fs::is_clojure;
use crate::os::write_atomically;
use crate::syntax::first_error;
use crate::syntax::repair::Repaired;

pub fn run(files: &[PathBuf]) -> Result<ExitCode> {
    let read_input = || io::read_to_string(io::stdin()).context("standard input");
    match files {
        [] => {
            let input = if io::stdin().is_terminal() { String::new() } else { read_input()? };
            let advice = "Name files or pipe code in: clj-mcp repair [FILE]...";
            ensure!(!input.is_empty(), "there is nothing to repair. {advice}");
            filter(&input)
        }
        [only] if only == "-" => filter(&read_input()?),
        files => Ok(repair_files(files)),
    }
}

/// Text with a fault that is no delimiter's fails too, so that success means it reads.
fn repair_or_fail(path: &Path, text: &str) -> Result<Option<Repaired>> {
    let repaired = repair_alone(path, text)?;
    if repaired.is_none()
        && let Some(error) = first_error(text)
    {
        bail!(error);
    }
    Ok(repaired)
}

fn filter(input: &str) -> Result<ExitCode> {
    let repaired = repair_or_fail(Path::new("-"), input).context("standard input")?;
    if let Some(repaired) = &repaired {
        let _ = writeln!(io::stderr(), "Repaired: {}", repaired.summary());
    }
    print(repaired.as_ref().map_or(input, |repaired| &repaired.text))?;
    Ok(ExitCode::SUCCESS)
}

fn repair_files(files: &[PathBuf]) -> ExitCode {
    let mut failed = 0;
    for path in files {
        let outcome = repair_file(path).unwrap_or_else(|error| {
            failed += 1;
            format!("Not changed: {error:#}")
        });
        // Every file is repaired, and the exit code holds, even if a reader such as `head` stops early.
        let _ = say(format_args!("  {}: {outcome}", path.display()));
    }
    let _ = say(format_args!("Success: {}\nFailed: {failed}", files.len() - failed));
    exit_code(failed > 0)
}

fn repair_file(path: &Path) -> Result<String> {
    ensure!(std::fs::metadata(path)?.is_file(), "it is not a file");
    let text = std::fs::read_to_string(path)?;
    ensure!(is_clojure(path, &text), "it is not a Clojure file");
    let Some(repaired) = repair_or_fail(path, &text)? else { return Ok("No changes needed".into()) };
    write_atomically(path, repaired.text.as_bytes())?;
    Ok(format!("{} [delimiter-fixed]", repaired.summary()))
}
