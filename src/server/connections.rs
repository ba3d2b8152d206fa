//! The Unix socket: admits this user, exchanges greetings, then serves MCP or a command.

use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Daemon, commands};
use crate::base::wire::{self, Greeting, Hello, MAX_MESSAGE_BYTES};
use crate::os::home::Home;
use crate::os::platform::{self, ProcessId, Signals};
use crate::os::socket::{LocalListener, LocalStream, duplicate};
use crate::server::mcp::socket::{self, Connection};

const MAX_CONNECTIONS: usize = 1024;
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

/// Only the holder of the daemon's lock may call this.
pub fn listen(home: &Home) -> Result<LocalListener> {
    let _ = std::fs::remove_file(home.socket());
    // Tells clients whom to signal, now that the handlers are in place.
    let _ = std::fs::write(home.daemon_lock(), wire::line(&ProcessId::of(std::process::id()))?);
    LocalListener::bind(home.socket()).with_context(|| format!("cannot bind {}", home.socket().display()))
}

/// `SIGHUP` binds the socket afresh, for when someone has deleted it.
pub async fn accept(
    mut listener: LocalListener,
    mut hangups: Signals,
    daemon: &Arc<Daemon>,
    connections: &TaskTracker,
) {
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let (daemon, is_full) = (daemon.clone(), connections.len() >= MAX_CONNECTIONS);
                    connections.spawn(async move {
                        if let Err(error) = serve(stream, &daemon, is_full).await {
                            tracing::debug!("a connection ended: {error:#}");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            Some(()) = hangups.recv() => match listen(&daemon.shared.home) {
                Ok(fresh) => listener = fresh,
                Err(error) => tracing::error!("{error:#}"),
            },
        }
    }
}

async fn serve(mut stream: LocalStream, daemon: &Arc<Daemon>, is_full: bool) -> Result<()> {
    let credentials = stream.peer_cred()?;
    ensure!(credentials.uid() == platform::user_id(), "user {} is not ours", credentials.uid());
    let pid = credentials.pid().unwrap_or_default() as u32;
    let peer = ProcessId::of(pid).unwrap_or(ProcessId { pid, started: crate::store::now() as u64 });
    let refusal =
        is_full.then(|| format!("the daemon already serves {MAX_CONNECTIONS} connections; close some clients"));
    let greeting = Greeting { version: crate::VERSION.into(), pid: std::process::id(), refusal };
    stream.write_all(&wire::line(&greeting)?).await?;
    ensure!(!is_full, "too many connections");

    let handle = duplicate(&stream)?;
    let (reader, writer) = stream.into_split();
    let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
    // A command's code rides in this line, beside the environment.
    let mut bounded = (&mut reader).take(2 * MAX_MESSAGE_BYTES as u64);
    tokio::time::timeout(HELLO_TIMEOUT, bounded.read_until(b'\n', &mut line)).await??;
    let mut hello: Hello = serde_json::from_slice(&line)?;
    drop(line);

    let command = hello.command.take();
    let connection = Connection { hello, peer, closed: CancellationToken::new() };
    if let Some(command) = command {
        return commands::answer(command, &connection, daemon, reader, writer).await;
    }
    let closing = async {
        daemon.closing.cancelled().await;
        // What was sent is still served. A later write fails, which tells the shim that it may send it again.
        let _ = handle.shutdown(Shutdown::Read);
        std::future::pending().await
    };
    tokio::select! {
        served = socket::serve(daemon.clone(), connection, reader, writer) => served,
        never = closing => never,
    }
}
