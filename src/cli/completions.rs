//! `clj-mcp completions` and `clj-mcp man`, both from the one definition of the command line.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, say};

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "clj-mcp", &mut script);
        // For Bash it spells a hyphenated name in two ways, so that no subcommand would complete.
        let script = String::from_utf8(script)?.replace("clj__subcmd__mcp", "clj__mcp");
        Ok(std::io::stdout().write_all(script.as_bytes())?)
    }
}

/// Print the man page, or write every command's page into a folder
#[derive(clap::Args)]
pub struct Man {
    /// Such as ~/.local/share/man/man1
    dir: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<()> {
        let command = Cli::command().disable_help_subcommand(true);
        let Some(dir) = self.dir else { return Ok(clap_mangen::Man::new(command).render(&mut std::io::stdout())?) };
        std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(command, &dir))
            .with_context(|| format!("cannot write to {}", dir.display()))?;
        say(format!("Wrote the man pages to {}.", dir.display()))
    }
}
