//! One connection to an nREPL server. Replies are routed by id, and the rest is handed to its owner.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Message;
use super::bencode::Decoder;
use crate::base::in_background;
use crate::os::platform;
use crate::os::socket::LocalStream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const READ_SIZE: usize = 8 << 10;
/// Past this many unread replies we stop reading, and the server waits.
const REPLY_BACKLOG: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) => write!(out, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}

/// Gets each message that no request awaits, such as output that comes after `done`.
pub type Unclaimed = Arc<dyn Fn(Message) + Send + Sync>;

pub struct Connection {
    writer: tokio::sync::Mutex<Box<dyn AsyncWrite + Send + Unpin>>,
    inbox: Arc<Inbox>,
    last_id: AtomicU64,
}

struct Inbox {
    routes: Mutex<HashMap<String, mpsc::Sender<Message>>>,
    unclaimed: Unclaimed,
    closed: CancellationToken,
    why_closed: OnceLock<String>,
}

/// The replies to one request, up to and with its `done`.
pub struct Replies {
    id: String,
    messages: mpsc::Receiver<Message>,
    inbox: Arc<Inbox>,
}

impl Connection {
    pub async fn open(address: &Address, unclaimed: Unclaimed) -> Result<Self> {
        match address {
            Address::Unix(path) => {
                let (reader, writer) = LocalStream::connect(path).await?.into_split();
                Ok(Self::start(reader, writer, |_| {}, unclaimed))
            }
            Address::Tcp(host, port) => {
                let (reader, writer) = connect_tcp(host, *port).await?.into_split();
                Ok(Self::start(reader, writer, |reader| platform::acknowledge_now(reader.as_ref()), unclaimed))
            }
        }
    }

    fn start<R: AsyncRead + Send + Unpin + 'static>(
        reader: R,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        before_waiting: fn(&R),
        unclaimed: Unclaimed,
    ) -> Self {
        let closed = CancellationToken::new();
        let inbox = Arc::new(Inbox { routes: Mutex::default(), unclaimed, closed, why_closed: OnceLock::new() });
        let shared = inbox.clone();
        in_background(async move {
            if let Some(Err(error)) = shared.closed.run_until_cancelled(shared.read(reader, before_waiting)).await {
                let _ = shared.why_closed.set(format!("{error:#}"));
            }
            shared.closed.cancel();
            shared.routes.lock().clear();
        });
        Self { writer: tokio::sync::Mutex::new(Box::new(writer)), inbox, last_id: AtomicU64::new(0) }
    }

    pub fn is_closed(&self) -> bool {
        self.inbox.closed.is_cancelled()
    }

    pub fn close(&self) {
        self.inbox.closed.cancel();
    }

    pub async fn closed(&self) {
        self.inbox.closed.cancelled().await;
    }

    /// Gives the request an id unless it has one.
    pub async fn send(&self, request: Message) -> Result<Replies> {
        let (id, request) = match request.text("id") {
            Some(id) => (id.to_owned(), request),
            None => {
                let id = format!("c{}", self.last_id.fetch_add(1, Ordering::Relaxed));
                (id.clone(), request.with("id", id.as_str()))
            }
        };
        let (route, messages) = mpsc::channel(REPLY_BACKLOG);
        let replies = Replies { id: id.clone(), messages, inbox: self.inbox.clone() };
        // The route comes first, so that a close either clears it or is seen by the check.
        self.inbox.routes.lock().insert(id, route);
        ensure!(!self.is_closed(), self.inbox.why_closed());
        let mut bytes = Vec::with_capacity(512);
        request.encode(&mut bytes);
        let mut writer = self.writer.lock().await;
        // Half a message would garble every later one, so a write that is cut short ends the connection.
        let unfinished = self.inbox.closed.drop_guard_ref();
        writer.write_all(&bytes).await?;
        unfinished.disarm();
        Ok(replies)
    }

    /// For operations with one answer: merges the replies. Output among them goes to the connection's owner.
    pub async fn ask(&self, request: Message) -> Result<Message> {
        let mut replies = self.send(request).await?;
        let mut merged = Vec::new();
        loop {
            let reply = replies.next().await?;
            if reply.get("out").or(reply.get("err")).is_some() {
                (self.inbox.unclaimed)(reply.clone());
            }
            merged.retain(|(key, _): &(String, Message)| reply.get(key).is_none());
            merged.extend_from_slice(reply.entries());
            if reply.has_status("done") {
                return Ok(Message::Map(merged));
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

impl Inbox {
    async fn read<R: AsyncRead + Unpin>(&self, mut reader: R, before_waiting: fn(&R)) -> Result<()> {
        let mut decoder = Decoder::default();
        loop {
            let buffer = decoder.buffer();
            buffer.reserve(READ_SIZE);
            ensure!(reader.read_buf(buffer).await? > 0, "the server closed the connection");
            let mut expects_more = true;
            while let Some(message) = decoder.next_message()? {
                expects_more = !message.has_status("done");
                self.deliver(message, expects_more).await;
            }
            if expects_more || !decoder.buffer().is_empty() {
                before_waiting(&reader);
            }
        }
    }

    async fn deliver(&self, message: Message, keep_route: bool) {
        let route = message.text("id").and_then(|id| {
            let mut routes = self.routes.lock();
            if keep_route { routes.get(id).cloned() } else { routes.remove(id) }
        });
        match route {
            Some(route) => route.send(message).await.unwrap_or_else(|refused| (self.unclaimed)(refused.0)),
            None => (self.unclaimed)(message),
        }
    }

    fn why_closed(&self) -> String {
        self.why_closed.get().cloned().unwrap_or_else(|| "the connection is closed".into())
    }
}

impl Replies {
    /// This fails when the connection has closed. It must not be called after `done`.
    pub async fn next(&mut self) -> Result<Message> {
        self.messages.recv().await.ok_or_else(|| anyhow!(self.inbox.why_closed()))
    }

    /// A reply that has already arrived.
    pub fn next_now(&mut self) -> Option<Message> {
        self.messages.try_recv().ok()
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        self.inbox.routes.lock().remove(&self.id);
    }
}

/// Tries every address of the host. `localhost` means both loopbacks, whatever the resolver says.
async fn connect_tcp(host: &str, port: u16) -> Result<TcpStream> {
    let addresses = match host {
        "localhost" => vec![(std::net::Ipv4Addr::LOCALHOST, port).into(), (std::net::Ipv6Addr::LOCALHOST, port).into()],
        _ => tokio::net::lookup_host((host, port)).await.with_context(|| format!("cannot resolve {host}"))?.collect(),
    };
    let mut failures = Vec::new();
    for address in addresses {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        match connected.unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into())) {
            Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
            Err(error) => failures.push(format!("{address} ({})", error.kind())),
        }
    }
    bail!("tried {}", failures.join(", "))
}
