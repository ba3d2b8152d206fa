//! `clj-mcp eval`

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::remote::{SessionFlags, option};
use super::{exit_code, repl, say};
use crate::base::wire::{Command, Eval, MAX_MESSAGE_BYTES};

/// Evaluate Clojure in the project's REPL. Exits 1 if the code throws or times out
#[derive(clap::Args)]
pub struct Arguments {
    /// The code [default: standard input]
    #[arg(allow_negative_numbers = true)]
    code: Option<String>,
    /// Start the project's REPL first, unless it runs
    #[arg(long, conflicts_with = "port")]
    start: bool,
    /// The REPL's name
    #[arg(long, value_name = "NAME", conflicts_with = "port")]
    repl: Option<String>,
    /// Evaluate in this namespace, for this command only
    #[arg(long)]
    ns: Option<String>,
    /// An nREPL port [default: the project's REPL, or its .nrepl-port]
    #[arg(short, long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The host of that port [default: localhost]
    #[arg(short = 'H', long)]
    host: Option<String>,
    /// Interrupt after this many milliseconds
    #[arg(short, long = "timeout", value_name = "MS", default_value_t = 120_000)]
    timeout_ms: u64,
    /// Begin a fresh nREPL session; vars are kept
    #[arg(short, long = "reset-session")]
    reset: bool,
    /// List this session's nREPL connections
    #[arg(short, long, conflicts_with_all = ["code", "discover_ports"])]
    connected_ports: bool,
    /// List the nREPL servers on this machine
    #[arg(short, long, conflicts_with = "code")]
    discover_ports: bool,
    #[command(flatten)]
    flags: SessionFlags,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        if self.discover_ports || self.connected_ports {
            let listing = if self.discover_ports {
                self.flags.call("list_nrepl_ports", json!({}))
            } else {
                self.flags.run(&[], Command::ConnectedPorts)
            };
            return say(listing?.into_text()?).map(|()| ExitCode::SUCCESS);
        }
        let code = match self.code {
            None if !std::io::stdin().is_terminal() => {
                let input = std::io::Read::take(std::io::stdin(), MAX_MESSAGE_BYTES as u64);
                Some(std::io::read_to_string(input).context("cannot read the code")?)
            }
            code => code,
        };
        let code =
            code.map(|code| code.trim_start_matches('\u{feff}').to_owned()).filter(|code| !code.trim().is_empty());
        ensure!(code.is_some() || self.reset, "give the code as an argument, or on standard input");
        if self.start {
            repl::manage(&self.flags, json!({"action": "start", "name": self.repl}))?;
        }
        let Self { repl, port, ns, timeout_ms, reset, .. } = self;
        let request = Eval { code, repl, port, ns, timeout_ms, reset };
        let outcome = self.flags.run(&option(":host", self.host), Command::Eval(request))?;
        if !outcome.text.is_empty() {
            writeln!(std::io::stderr(), "{}", outcome.text)?;
        }
        Ok(exit_code(outcome.failed))
    }
}
