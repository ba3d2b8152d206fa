//! `clj-mcp check`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::exit_code;
use super::remote::SessionFlags;
use crate::base::wire::Command;
use crate::project::module::folder_around;

/// Find unresolved names, wrong arities and malformed forms. Exits 1 if there is an error
#[derive(clap::Args)]
pub struct Arguments {
    /// Files or folders [default: the project]
    paths: Vec<PathBuf>,
    /// Print the findings as clj-kondo's JSON
    #[arg(long)]
    json: bool,
    /// The project [default: the working folder, or the first path if that lies elsewhere]
    #[arg(short = 'C', long, value_name = "DIR")]
    project: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let (here, base) = (PathBuf::from(".").canonicalize()?, self.project.clone().unwrap_or_default());
        let real =
            |path: &PathBuf| base.join(path).canonicalize().with_context(|| format!("cannot read {}", path.display()));
        let paths: Vec<PathBuf> = self.paths.iter().map(real).collect::<Result<_>>()?;
        let elsewhere = paths
            .first()
            .filter(|path| !path.starts_with(here))
            .and_then(|path| folder_around(path))
            .map(PathBuf::from);
        let result = SessionFlags { project: self.project.or(elsewhere), session: "cli".into() }
            .run(&[], Command::Check { paths, json: self.json })?;
        ensure!(result.text.is_empty(), result.text);
        Ok(exit_code(result.failed))
    }
}
