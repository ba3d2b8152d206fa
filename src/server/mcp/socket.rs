//! MCP on one connection to the Unix socket, after the greetings.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::service::TxJsonRpcMessage;
use rmcp::{RoleServer, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::compat::{self, Fix};
use super::handler::{Handler, Transport};
use crate::base::wire::{self, Hello, MAX_MESSAGE_BYTES};
use crate::config::Options;
use crate::os::platform::ProcessId;
use crate::os::socket::{LocalReader, LocalWriter};
use crate::server::Daemon;
use crate::session::{Holder, Identity};

/// We stop reading from a client that leaves this many messages unread.
const MAX_UNSENT: usize = 32;

pub struct Connection {
    pub hello: Hello,
    pub peer: ProcessId,
    /// Fires when the client's input ends.
    pub closed: CancellationToken,
}

impl Connection {
    pub fn identity(&self, name: String) -> Result<Identity> {
        Ok(Identity {
            name,
            options: Options::from_arguments(&self.hello.options)?,
            env: self.hello.env.iter().cloned().collect(),
            dir: Some(self.hello.cwd.clone()),
            holder: Holder::Process(self.peer),
        })
    }
}

pub async fn serve(
    daemon: Arc<Daemon>,
    connection: Connection,
    reader: BufReader<LocalReader>,
    writer: LocalWriter,
) -> Result<()> {
    let writer = Arc::new(Mutex::new(writer));
    let transport =
        Lines { reader, line: Vec::new(), writer, unsent: Arc::default(), closed: connection.closed.clone() };
    Handler::new(daemon, Transport::Socket(connection)).serve(transport).await?.waiting().await?;
    Ok(())
}

/// JSON lines, read no faster than the client reads our answers.
struct Lines {
    reader: BufReader<LocalReader>,
    /// Keeps a part of a line when `receive` is cancelled.
    line: Vec<u8>,
    writer: Arc<Mutex<LocalWriter>>,
    unsent: Arc<watch::Sender<usize>>,
    closed: CancellationToken,
}

impl Lines {
    fn write(&self, line: serde_json::Result<Vec<u8>>) -> impl Future<Output = io::Result<()>> + Send + use<> {
        let (writer, unsent) = (self.writer.clone(), self.unsent.clone());
        unsent.send_modify(|count| *count += 1);
        async move {
            let sent = async { writer.lock().await.write_all(&line?).await }.await;
            unsent.send_modify(|count| *count -= 1);
            sent
        }
    }

    /// `None` at the end of input, which a line that is unfinished or over the limit also is.
    async fn next_line(&mut self) -> Option<Vec<u8>> {
        drop(self.unsent.subscribe().wait_for(|count| *count < MAX_UNSENT).await);
        let room = MAX_MESSAGE_BYTES.saturating_sub(self.line.len()) as u64;
        (&mut self.reader).take(room).read_until(b'\n', &mut self.line).await.ok()?;
        self.line.ends_with(b"\n").then(|| std::mem::take(&mut self.line))
    }
}

impl rmcp::transport::Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.write(wire::line(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(line) = self.next_line().await {
            let decoded = match compat::fix_request(&line) {
                Some(Fix::Answer(answer)) => Err(Some(answer)),
                Some(Fix::Request(fixed)) => decode(&fixed),
                None => decode(&line),
            };
            match decoded {
                Ok(message) => return Some(message),
                Err(Some(answer)) => drop(tokio::spawn(self.write(wire::line(&answer)))),
                Err(None) => {}
            }
        }
        self.closed.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The error is the answer to send, if the message wants one.
fn decode(line: &[u8]) -> Result<ClientJsonRpcMessage, Option<Value>> {
    serde_json::from_slice(line).map_err(|_| {
        let id =
            serde_json::from_slice::<Value>(line).map_or(Some(Value::Null), |message| message.get("id").cloned())?;
        let error = json!({"code": -32600, "message": "This is not a valid JSON-RPC 2.0 request."});
        Some(json!({"jsonrpc": "2.0", "id": id, "error": error}))
    })
}
