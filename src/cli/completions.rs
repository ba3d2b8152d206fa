//! `clj-mcp completions` and `clj-mcp man`, both from the one definition of the command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, print, say};

pub fn script(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "clj-mcp", &mut script);
    // For Bash it spells a hyphenated name in two ways, so that no subcommand would complete.
    print(&String::from_utf8(script)?.replace("clj__subcmd__mcp", "clj__mcp"))
}

pub fn man(dir: Option<PathBuf>) -> Result<()> {
    let command = Cli::command().disable_help_subcommand(true);
    let Some(dir) = dir else { return Ok(clap_mangen::Man::new(command).render(&mut std::io::stdout())?) };
    std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(command, &dir))
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    say(format!("Wrote the man pages to {}.", dir.display()))
}
