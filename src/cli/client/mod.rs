//! The client's side of the socket: finding or starting the daemon, and the stdio shim. No async runtime.

pub mod shim;
mod start;

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use start::{connect_or_start, is_older, is_running, stop};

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

/// Gives `None` when no daemon runs.
pub fn status(home: &Home) -> Result<Option<Status>> {
    let Some(connection) = connect(home)? else { return Ok(None) };
    Ok(Some(serde_json::from_str(&connection.ask(Command::Status)?)?))
}

/// Introduces this process, with its folder and its environment.
pub fn hello(options: Vec<String>) -> Result<Hello> {
    let cwd = std::env::current_dir().context("the working folder is gone")?;
    Ok(Hello { cwd, options, env: Env::of_process().pairs().collect(), ..Hello::default() })
}

impl Connection {
    pub fn send(&mut self, message: &impl serde::Serialize) -> Result<()> {
        self.stream.get_mut().write_all(&wire::line(message)?).context("the daemon hung up")
    }

    /// Runs a command that needs no session.
    pub fn ask(self, command: Command) -> Result<String> {
        self.run(Hello::default(), command, |_| Ok(()))?.into_text()
    }

    /// Runs a command, passing on each frame but the last.
    pub fn run(
        mut self,
        hello: Hello,
        command: Command,
        mut show: impl FnMut(Frame) -> Result<()>,
    ) -> Result<CommandResult> {
        self.send(&Hello { command: Some(command), ..hello })?;
        for line in self.stream.lines().map_while(Result::ok) {
            match serde_json::from_str(&line)? {
                Frame::Done { text, failed } => return Ok(CommandResult { text, failed }),
                frame => show(frame)?,
            }
        }
        bail!("the daemon stopped before it answered, so the outcome is unknown")
    }
}
