//! `clj-mcp prompt`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::remote::Place;
use super::say;
use crate::base::wire::{Command, Prompt};
use crate::syntax::edn;

/// Give one prompt to a model that has every tool, and watch it work
#[derive(clap::Args)]
pub struct Arguments {
    /// What to ask
    #[arg(short, long, allow_hyphen_values = true)]
    prompt: String,
    /// A model's key or alias, or provider/name [default: by the first API key that is set]
    #[arg(short, long)]
    model: Option<String>,
    /// An EDN file with one agent's map, to use in place of the default agent
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The project [default: the working folder]
    #[arg(short, long, short_alias = 'C')]
    dir: Option<PathBuf>,
    /// An nREPL port [default: the project's REPL, or its .nrepl-port]
    #[arg(short = 'P', long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Show the project's newest conversation, and continue it
    #[arg(short, long)]
    resume: bool,
    /// A config profile, such as toolbox
    #[arg(long, value_name = "NAME")]
    config_profile: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let agent = self.config.map(|file| {
            let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
            anyhow::Ok((file.display().to_string(), text))
        });
        let port = self.port.map(|port| [":port".into(), port.to_string()]);
        let profile =
            self.config_profile.map(|name| [":config-profile".into(), edn::quote(name.trim_start_matches(':'))]);
        let options: Vec<String> = port.into_iter().chain(profile).flatten().collect();
        let prompt = Prompt { prompt: self.prompt, model: self.model, agent: agent.transpose()?, resume: self.resume };
        let outcome = Place::new(self.dir, "prompt").run(&options, Command::Prompt(prompt))?;
        ensure!(!outcome.failed, outcome.text);
        say(outcome.text).map(|()| ExitCode::SUCCESS)
    }
}
