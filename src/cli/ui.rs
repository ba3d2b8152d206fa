//! `clj-mcp ui`

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result};

use super::{client, say};
use crate::base::wire::Command;
use crate::os::home::Home;
use crate::os::platform;

/// Open the page that shows the REPLs, and what the assistants are doing
#[derive(clap::Args)]
pub struct Arguments {
    /// Only print the link, which works once
    #[arg(long)]
    print: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let connection = client::connect_or_start(&Home::find()?)?;
        let link = connection.run(client::hello(Vec::new())?, Command::PageLink)?.into_text()?;
        say(&link)?;
        if !self.print {
            let note = match open(&link) {
                Ok(()) => "Opening it in your browser.".into(),
                Err(error) => format!("Open it in a browser ({error:#})."),
            };
            writeln!(std::io::stderr(), "{note} The link works once, within 5 minutes.")?;
        }
        Ok(())
    }
}

/// `BROWSER` is a list of commands, in which `%s` may stand for the link.
fn open(link: &str) -> Result<()> {
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    let mut outcome = Ok(());
    for command in chosen.split(':').filter(|command| !command.is_empty()).chain([platform::LINK_OPENER]) {
        outcome = start(command, link);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn start(command: &str, link: &str) -> Result<()> {
    let mut words = shlex::split(command).unwrap_or_default();
    if !command.contains("%s") {
        words.push("%s".into());
    }
    let (program, arguments) = words.split_first().context("BROWSER is not a command")?;
    let mut browser = std::process::Command::new(program);
    browser.args(arguments.iter().map(|word| word.replace("%s", link)));
    browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    platform::detach(&mut browser).status().map(drop).with_context(|| format!("cannot run {program}"))
}
