//! The command line: arguments and terminal output. The logic is in the daemon or the layers below.

mod call;
mod client;
mod completions;
mod daemon;
mod doctor;
mod eval;
mod fmt;
mod hook;
mod prompt;
mod remote;
mod repair;
mod repl;
pub mod service;
mod setup;
mod status;
mod trust;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::repl::keeper;

/// Clojure REPLs that outlive their clients, and Clojure-aware tools, for AI assistants
#[derive(Parser)]
#[command(name = "clj-mcp", version, after_help = "Exit codes: 0 success, 1 failure, 2 bad usage.")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on standard input and output, starting the daemon if none runs
    Stdio {
        /// The options of `clojure -Tmcp start`, such as `:port 7888`
        #[arg(value_name = ":KEY VALUE", allow_hyphen_values = true)]
        options: Vec<String>,
    },
    Eval(eval::Arguments),
    Repl(repl::Arguments),
    Tools(call::Tools),
    Call(call::Call),
    Fmt(fmt::Arguments),
    Prompt(prompt::Arguments),
    Repair(repair::Arguments),
    Status(status::Arguments),
    #[command(subcommand)]
    Daemon(daemon::Action),
    #[command(subcommand)]
    Service(service::command::Action),
    Setup(setup::command::Arguments),
    Doctor(doctor::Arguments),
    Trust(trust::Arguments),
    Hook(hook::Hook),
    Completions(completions::Completions),
    Man(completions::Man),
    /// The parent process of one managed REPL
    #[command(hide = true)]
    Keeper {
        folder: std::path::PathBuf,
    },
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            // These commands choose their exit code. The others succeed unless they return an error.
            Self::Eval(command) => return command.run(),
            Self::Call(command) => return command.run(),
            Self::Fmt(command) => return command.run(),
            Self::Repair(command) => return command.run(),
            Self::Status(command) => return command.run(),
            Self::Doctor(command) => return command.run(),
            Self::Hook(command) => return command.run(),
            Self::Stdio { options } => client::shim::run(options)?,
            Self::Keeper { folder } => keeper::run(&keeper::ReplDir(folder))?,
            Self::Repl(command) => command.run()?,
            Self::Tools(command) => command.run()?,
            Self::Prompt(command) => command.run()?,
            Self::Daemon(command) => command.run()?,
            Self::Service(command) => command.run()?,
            Self::Trust(command) => command.run()?,
            Self::Setup(command) => command.run()?,
            Self::Completions(command) => command.run()?,
            Self::Man(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn main() -> ExitCode {
    let command =
        long_lived_command().unwrap_or_else(|| Cli::try_parse().unwrap_or_else(|error| refuse_usage(&error)).command);
    command.run().unwrap_or_else(|error| {
        let is_closed_pipe = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
        // A reader such as `head` has had enough.
        if error.chain().count() == 1 && error.downcast_ref().is_some_and(is_closed_pipe) {
            return ExitCode::SUCCESS;
        }
        let _ = writeln!(std::io::stderr(), "clj-mcp: {error:#}");
        ExitCode::FAILURE
    })
}

/// A shim or a keeper lives for days, and is smaller for never having built the full parser.
fn long_lived_command() -> Option<Command> {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.into_string().ok()).collect::<Option<_>>()?;
    match words.split_first()? {
        (_, rest) if rest.iter().any(|word| word.starts_with('-')) => None,
        (name, options) if name == "stdio" => Some(Command::Stdio { options: options.into() }),
        (name, [folder]) if name == "keeper" => Some(Command::Keeper { folder: folder.into() }),
        _ => None,
    }
}

fn refuse_usage(error: &clap::Error) -> ! {
    // Claude Code takes a hook's exit code 2 as an order to block the edit.
    if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|command| command == "hook") {
        let _ = error.print();
        std::process::exit(1);
    }
    error.exit()
}

/// Prints a line. Unlike `println!`, it does not panic on a closed pipe.
fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

fn overwrite(path: &std::path::Path, text: &str) -> Result<()> {
    anyhow::ensure!(!std::fs::metadata(path)?.permissions().readonly(), "it is read-only");
    Ok(crate::os::write_atomically(path, text.as_bytes())?)
}

fn exit_code(failed: bool) -> ExitCode {
    if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
