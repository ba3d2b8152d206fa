//! `clj-mcp prompt`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::remote::{SessionFlags, option};
use super::say;
use crate::base::wire::{Command, Prompt};

/// Give one prompt to a model that has every tool, and watch it work
#[derive(clap::Args)]
pub struct Arguments {
    /// What to ask
    #[arg(short, long, allow_hyphen_values = true, required_unless_present = "import")]
    prompt: Option<String>,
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
    /// Move the conversations that ClojureMCP or clj-mcp 0.1.0 saved in the project into your private state
    #[arg(long, conflicts_with_all = ["prompt", "resume"])]
    import: bool,
    /// A config profile, such as toolbox
    #[arg(long, value_name = "NAME")]
    config_profile: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let flags = SessionFlags { project: self.dir, session: "prompt".into() };
        let Some(prompt) = self.prompt else { return say(flags.run(&[], Command::ImportConversations)?.into_text()?) };
        let agent = self.config.map(|file| {
            let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
            anyhow::Ok((file.display().to_string(), text))
        });
        let mut options = option(":config-profile", self.config_profile);
        options.extend(self.port.into_iter().flat_map(|port| [":port".into(), port.to_string()]));
        let prompt = Prompt { prompt, model: self.model, agent: agent.transpose()?, resume: self.resume };
        say(flags.run(&options, Command::Prompt(prompt))?.into_text()?)
    }
}
