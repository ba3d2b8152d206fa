//! The command line: arguments and terminal output. The logic is in the daemon or the layers below.

mod call;
mod check;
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
mod test;
mod trust;
mod ui;
mod withheld_variables;

use std::io::Write;
use std::path::PathBuf;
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
    /// List the tools that a client in this project is offered
    Tools(call::Server),
    Call(call::Call),
    Check(check::Arguments),
    Test(test::Arguments),
    Fmt(fmt::Arguments),
    Prompt(prompt::Arguments),
    /// Repair unbalanced delimiters in place, or standard input to standard output, without formatting
    Repair {
        /// Clojure files, or `-` for standard input [default: piped input]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Show the daemon, its REPLs and its sessions. Starts nothing; exits 3 if no daemon runs
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    Ui(ui::Arguments),
    #[command(subcommand)]
    Daemon(daemon::Action),
    #[command(subcommand)]
    Service(service::Action),
    Setup(setup::Arguments),
    /// Check the daemon, the service, this project and the clients, and give each fault's fix. Exits 1 if there is one
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    Trust(trust::Arguments),
    Hook(hook::Hook),
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write every command's page into a folder
    Man {
        /// Such as ~/.local/share/man/man1
        dir: Option<PathBuf>,
    },
    /// The parent process of one managed REPL
    #[command(hide = true)]
    Keeper {
        folder: PathBuf,
    },
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            // These commands choose their exit code. The others succeed unless they return an error.
            Self::Eval(command) => return command.run(),
            Self::Call(command) => return command.run(),
            Self::Check(command) => return command.run(),
            Self::Test(command) => return command.run(),
            Self::Fmt(command) => return command.run(),
            Self::Repair { files } => return repair::run(&files),
            Self::Status { json } => return status::run(json),
            Self::Doctor { json } => return doctor::run(json),
            Self::Hook(command) => return command.run(),
            Self::Stdio { options } => client::shim::run(options)?,
            Self::Keeper { folder } => keeper::run(&keeper::ReplDir(folder))?,
            Self::Repl(command) => command.run()?,
            Self::Tools(server) => server.list_tools()?,
            Self::Prompt(command) => command.run()?,
            Self::Daemon(command) => command.run()?,
            Self::Service(command) => command.run()?,
            Self::Trust(command) => command.run()?,
            Self::Ui(command) => command.run()?,
            Self::Setup(command) => command.run()?,
            Self::Completions { shell } => completions::script(shell)?,
            Self::Man { dir } => completions::man(dir)?,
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

/// Prints text at once, whether or not it ends a line.
fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(std::io::stdout().flush()?)
}

fn exit_code(failed: bool) -> ExitCode {
    if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
