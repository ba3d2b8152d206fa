//! Runs a child to its end, with bounded output. A timeout or a cancellation ends its whole process group.

use std::collections::VecDeque;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::platform::{Signal, exit_signal, lead_group, signal_group};
use crate::base::in_background;

/// This is how long a child has between the request to end and the kill.
const TERMINATE_TIMEOUT: Duration = Duration::from_millis(500);
/// Output is awaited this long after the exit, since a job in the background may hold the pipes for good.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The code is as a shell would report it: 128 and the signal's number for a death by signal.
    Exited(i32),
    TimedOut,
    Cancelled,
}

pub struct Finished {
    pub ending: Ending,
    pub out: Captured,
    pub err: Captured,
}

/// This holds the start and the end of a stream.
#[derive(Default)]
pub struct Captured {
    pub head: Vec<u8>,
    pub tail: VecDeque<u8>,
    /// This counts all the bytes, kept or not.
    pub length: usize,
}

impl Captured {
    /// Gives at most about `limit` bytes, with a mark where the middle was left out.
    pub fn text(&self, limit: usize) -> String {
        let kept: Vec<u8> = self.head.iter().chain(&self.tail).copied().collect();
        if kept.len() == self.length && self.length <= limit {
            return String::from_utf8_lossy(&kept).trim_end().into();
        }
        let half = limit.min(kept.len()) / 2;
        let (head, tail) =
            (String::from_utf8_lossy(&kept[..half]), String::from_utf8_lossy(&kept[kept.len() - half..]));
        let (head, tail) = (head.trim_end_matches('\u{fffd}'), tail.trim_start_matches('\u{fffd}').trim_end());
        format!("{head}\n... (truncated) {} bytes left out ...\n{tail}", self.length - 2 * half)
    }

    async fn drain(&mut self, stream: &mut (impl AsyncRead + Unpin), keep: usize) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(read @ 1..) = stream.read(&mut buffer).await {
            let (head, rest) = buffer[..read].split_at(read.min(keep - self.head.len()));
            self.head.extend(head);
            self.tail.extend(&rest[rest.len().saturating_sub(keep)..]);
            self.tail.drain(..self.tail.len().saturating_sub(keep));
            self.length += read;
            // A child that prints without end must not hog the daemon's one async thread.
            tokio::task::yield_now().await;
        }
    }
}

/// Starts a member of the group that ends it all once we are gone, even by `kill -9`. Dropping it does the same.
/// This blocks.
pub fn guard_group(leader: u32) -> io::Result<tokio::process::Child> {
    let script = "trap '' TERM; read _; kill -TERM 0; sleep 2; kill -KILL 0";
    let mut guard = tokio::process::Command::new("/bin/sh");
    guard.args(["-c", script]).current_dir("/").process_group(leader.try_into().map_err(io::Error::other)?);
    guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Keeps `keep` bytes from each end of each stream.
pub async fn run(command: Command, timeout: Duration, cancel: &CancellationToken, keep: usize) -> io::Result<Finished> {
    run_with_input(command, None, timeout, cancel, keep).await
}

pub async fn run_with_input(
    mut command: Command,
    input: Option<String>,
    timeout: Duration,
    cancel: &CancellationToken,
    keep: usize,
) -> io::Result<Finished> {
    lead_group(&mut command).stdout(Stdio::piped()).stderr(Stdio::piped());
    if input.is_some() {
        command.stdin(Stdio::piped());
    }
    // Spawning waits until the child has entered its folder and loaded its program, which a hung mount can stall.
    let mut child = tokio::task::spawn_blocking(|| tokio::process::Command::from(command).spawn()).await??;
    let (Some(leader), Some(mut stdout), Some(mut stderr)) = (child.id(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("the child has no pipes"));
    };
    if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
        // A child that ends without reading its input says why in its output.
        in_background(async move { stdin.write_all(input.as_bytes()).await });
    }
    let supervise = async {
        let ending = tokio::select! {
            status = child.wait() => {
                return status.map(|status| Ending::Exited(status.code().unwrap_or(128 + exit_signal(status).unwrap_or(0))));
            }
            () = tokio::time::sleep(timeout) => Ending::TimedOut,
            () = cancel.cancelled() => Ending::Cancelled,
        };
        signal_group(leader, Signal::Terminate);
        let _ = tokio::time::timeout(TERMINATE_TIMEOUT, child.wait()).await;
        signal_group(leader, Signal::Kill);
        Ok(ending)
    };
    let (mut out, mut err) = (Captured::default(), Captured::default());
    let ending = {
        let drain = async { tokio::join!(out.drain(&mut stdout, keep), err.drain(&mut stderr, keep)) };
        tokio::pin!(supervise, drain);
        tokio::select! {
            _ = &mut drain => supervise.await,
            ending = &mut supervise => {
                let _ = tokio::time::timeout(LAST_OUTPUT_TIMEOUT, drain).await;
                ending
            }
        }
    }?;
    // A closed pipe would end what runs on in the background at its next print.
    in_background(async move {
        let (mut out, mut err) = (Captured::default(), Captured::default());
        tokio::join!(out.drain(&mut stdout, 0), err.drain(&mut stderr, 0))
    });
    Ok(Finished { ending, out, err })
}
