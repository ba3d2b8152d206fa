//! The client's side of the socket: finding or starting the daemon, and the stdio shim. No async runtime.

pub mod shim;
mod start;

use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use start::{connect_or_start, is_older, is_running, poll, stop};

use super::withheld_variables::is_unset_for_gemini;
use crate::base::Env;
use crate::base::wire::{self, Command, Frame, Greeting, Hello, Status};
use crate::os::home::Home;
use crate::os::socket::BlockingLocalStream;

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection on which the daemon has greeted us.
pub struct Connection {
    pub greeting: Greeting,
    pub stream: BufReader<BlockingLocalStream>,
}

pub struct CommandResult {
    pub text: String,
    pub failed: bool,
}

impl CommandResult {
    /// The text of a failure becomes the error.
    pub fn into_text(self) -> Result<String> {
        if self.failed { bail!(self.text) } else { Ok(self.text) }
    }
}

/// Gives `None` when no daemon listens, and starts none.
pub fn connect(home: &Home) -> Result<Option<Connection>> {
    start::restore_socket(home);
    let Ok(stream) = BlockingLocalStream::connect(home.socket()) else { return Ok(None) };
    stream.set_read_timeout(Some(GREETING_TIMEOUT))?;
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    match stream.read_line(&mut line) {
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
            bail!("the daemon does not answer on {}. Run `clj-mcp daemon restart`.", home.socket().display())
        }
        // The daemon was exiting as we connected.
        Ok(0) | Err(_) => return Ok(None),
        Ok(_) => {}
    }
    // macOS refuses this once the daemon has hung up, which the next read reports anyway.
    let _ = stream.get_ref().set_read_timeout(None);
    let greeting: Greeting = serde_json::from_str(&line).context("the daemon's greeting is unreadable")?;
    if let Some(refusal) = greeting.refusal {
        bail!(refusal);
    }
    Ok(Some(Connection { greeting, stream }))
}

/// Introduces this process, with its folder and its environment.
pub fn hello(options: Vec<String>) -> Result<Hello> {
    let cwd = std::env::current_dir().context("the working folder is gone")?;
    let env = Env::of_process().pairs().filter(|(name, value)| !is_unset_for_gemini(name, value)).collect();
    Ok(Hello { cwd, options, env, ..Hello::default() })
}

impl Connection {
    pub fn send(&mut self, message: &impl serde::Serialize) -> Result<()> {
        self.stream.get_mut().write_all(&wire::line(message)?).context("the daemon hung up")
    }

    pub fn status(self) -> Result<Status> {
        Ok(serde_json::from_str(&self.ask(Command::Status)?)?)
    }

    /// Runs a command that needs no session.
    pub fn ask(self, command: Command) -> Result<String> {
        self.run(Hello::default(), command)?.into_text()
    }

    /// Runs a command, and prints its output as it comes.
    pub fn run(mut self, hello: Hello, command: Command) -> Result<CommandResult> {
        self.send(&Hello { command: Some(command), ..hello })?;
        let mut spinner = None;
        for (turn, line) in self.stream.lines().map_while(Result::ok).enumerate() {
            drop(spinner.take());
            match serde_json::from_str(&line)? {
                Frame::Out(text) => super::print(&text)?,
                Frame::Err(text) => std::io::stderr().write_all(text.as_bytes())?,
                Frame::Progress(message) => spinner = std::io::stderr().is_terminal().then(|| spin(turn, &message)),
                Frame::Done { text, failed } => return Ok(CommandResult { text, failed }),
            }
        }
        bail!("the daemon stopped before it answered, so the outcome is unknown")
    }
}

/// A line of progress on the terminal, which is erased when this is dropped.
struct Spinner;

fn spin(turn: usize, message: &str) -> Spinner {
    let message: String = message.chars().filter(|letter| !letter.is_control()).take(76).collect();
    let _ = write!(std::io::stderr(), "{} {message}", ['|', '/', '-', '\\'][turn % 4]);
    Spinner
}

impl Drop for Spinner {
    fn drop(&mut self) {
        let _ = write!(std::io::stderr(), "\r\x1b[K");
    }
}
