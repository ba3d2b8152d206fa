//! `clj-mcp stdio`: moves lines between a client and the daemon, and hides the daemon's restarts.
//!
//! It reads only each message's envelope. A request that may have reached a daemon is never sent again.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::wire::{self, Hello, MAX_MESSAGE_BYTES};
use crate::os::home::Home;
use crate::os::socket::BlockingLocalStream;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
const CUT_OFF: &str = "The clj-mcp daemon stopped during this call, so its outcome is unknown. It was not sent again. \
                       REPLs and the scratch pad are kept: check what took effect, then go on.";
/// Buffers that a large message grew go back to this size.
const KEPT_BUFFER_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
}

/// The state says what becomes of a request's answer.
#[derive(Clone, Copy, PartialEq)]
enum RequestState {
    /// The request is still being written.
    Unsent,
    Answer,
    /// We replayed the request, and the client has had its answer.
    Replay,
}

struct Pending {
    /// Each key is an id, as JSON text.
    requests: BTreeMap<String, RequestState>,
    has_hung_up: bool,
}

struct DaemonConnection {
    socket: BlockingLocalStream,
    pending: Arc<Mutex<Pending>>,
    reader: JoinHandle<()>,
}

struct Shim {
    hello: Hello,
    daemon: Option<DaemonConnection>,
    /// A new daemon must hear these to carry on: the handshake and the subscriptions, each under a key.
    replay: Vec<(String, Vec<u8>)>,
}

pub fn run(options: Vec<String>) -> Result<()> {
    let mut shim = Shim { hello: super::hello(options)?, daemon: None, replay: Vec::new() };
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    while (&mut input).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\n") {
            shim.forward(&line);
        } else if line.len() < MAX_MESSAGE_BYTES {
            line.push(b'\n');
            shim.forward(&line);
        } else {
            refuse_oversized(&line, &mut input)?;
        }
        line.clear();
        line.shrink_to(KEPT_BUFFER_BYTES);
    }
    // The daemon answers what it can, then hangs up.
    if let Some(daemon) = shim.daemon {
        let _ = daemon.socket.shutdown(Shutdown::Write);
        let _ = daemon.reader.join();
    }
    Ok(())
}

impl Shim {
    fn forward(&mut self, line: &[u8]) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let Envelope { id, method } = match serde_json::from_slice(line) {
            Ok(envelope) if line.trim_ascii_start().starts_with(b"{") => envelope,
            _ if line.trim_ascii().is_empty() => return,
            Err(error) if !error.is_data() => return fail(&Value::Null, PARSE_ERROR, &format!("Not JSON: {error}")),
            _ => return fail(&Value::Null, INVALID_REQUEST, "A message must be one JSON-RPC object."),
        };
        let method = method.unwrap_or_default();
        let request = id.filter(|_| !method.is_empty());
        // A listener's answer never comes, and a new daemon hears the request again.
        let awaited = request.as_ref().filter(|_| method != "subscriptions/listen").map(Value::to_string);
        let is_sent = self.send(line, awaited.as_deref());
        let outcome = match &request {
            // The request was never delivered, so a new daemon may have it.
            Some(_) if !is_sent => self.reconnect().map(|()| self.send(line, awaited.as_deref())),
            _ => Ok(true),
        };
        match (outcome, &request) {
            (Err(error), Some(id)) => {
                let _ = writeln!(io::stderr(), "clj-mcp: {error:#}");
                fail(id, INTERNAL_ERROR, &format!("clj-mcp: {error:#}"));
            }
            (Ok(false), Some(id)) => fail(id, INTERNAL_ERROR, "The clj-mcp daemon stopped; this call did not run."),
            _ => self.remember(&method, request, line),
        }
    }

    /// Gives false if the line did not reach the daemon.
    fn send(&mut self, line: &[u8], id: Option<&str>) -> bool {
        let Some(DaemonConnection { socket, pending, .. }) = &mut self.daemon else { return false };
        let Some(id) = id else { return socket.write_all(line).is_ok() };
        pending.lock().requests.insert(id.into(), RequestState::Unsent);
        let is_sent = socket.write_all(line).is_ok();
        let Pending { requests, has_hung_up } = &mut *pending.lock();
        match requests.get_mut(id) {
            Some(_) if is_sent && *has_hung_up => cut_off(id),
            Some(awaited) if is_sent => *awaited = RequestState::Answer,
            _ => {}
        }
        is_sent
    }

    fn reconnect(&mut self) -> Result<()> {
        if let Some(old) = self.daemon.take() {
            // A daemon that is leaving still answers what it has.
            let _ = old.reader.join();
            self.hello.reconnecting = true;
        }
        let mut connection = super::connect_or_start(&Home::find()?)?;
        connection.send(&self.hello)?;
        let mut socket = connection.stream.get_ref().try_clone()?;
        let mut replayed = BTreeMap::new();
        for (key, line) in &self.replay {
            let mut message: Value = serde_json::from_slice(line)?;
            if message["method"] != "subscriptions/listen"
                && let Some(id) = message.get_mut("id")
            {
                *id = format!("clj-mcp replays {key}").into();
                replayed.insert(id.to_string(), RequestState::Replay);
            }
            socket.write_all(&wire::line(&message)?)?;
        }
        let pending = Arc::new(Mutex::new(Pending { requests: replayed, has_hung_up: false }));
        let shared = pending.clone();
        let reader = std::thread::Builder::new().spawn(move || relay_answers(connection.stream, &shared))?;
        self.daemon = Some(DaemonConnection { socket, pending, reader });
        Ok(())
    }

    fn remember(&mut self, method: &str, id: Option<Value>, line: &[u8]) {
        let parameter =
            |name: &str| serde_json::from_slice::<Value>(line).unwrap_or_default()["params"][name].to_string();
        let (key, keep) = match method {
            "initialize" | "notifications/initialized" => (method.into(), true),
            "resources/subscribe" => (format!("uri {}", parameter("uri")), true),
            "resources/unsubscribe" => (format!("uri {}", parameter("uri")), false),
            "subscriptions/listen" => (id.unwrap_or_default().to_string(), true),
            "notifications/cancelled" => {
                let id = parameter("requestId");
                if let Some(daemon) = &self.daemon {
                    daemon.pending.lock().requests.remove(&id);
                }
                (id, false)
            }
            _ => return,
        };
        self.replay.retain(|(known, _)| *known != key);
        if keep {
            self.replay.push((key, line.into()));
        }
    }
}

fn relay_answers(mut daemon: BufReader<BlockingLocalStream>, pending: &Mutex<Pending>) {
    let mut line = Vec::new();
    while daemon.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        let awaited = match serde_json::from_slice(&line) {
            Ok(Envelope { id: Some(id), method: None }) => pending.lock().requests.remove(&id.to_string()),
            _ => None,
        };
        if awaited != Some(RequestState::Replay) {
            print(&line);
        }
        line.clear();
        line.shrink_to(KEPT_BUFFER_BYTES);
    }
    let mut pending = pending.lock();
    pending.has_hung_up = true;
    pending.requests.iter().filter(|(_, awaited)| **awaited == RequestState::Answer).for_each(|(id, _)| cut_off(id));
}

/// Reads the rest of the line without keeping it, to learn its id.
fn refuse_oversized(start: &[u8], input: &mut impl BufRead) -> io::Result<()> {
    let mut rest = RestOfLine { input, has_ended: false };
    let envelope =
        Envelope::deserialize(&mut serde_json::Deserializer::from_reader(BufReader::new(start.chain(&mut rest))));
    io::copy(&mut rest, &mut io::sink())?;
    let message = format!("The message is over the limit of {} MiB, so it was not run.", MAX_MESSAGE_BYTES >> 20);
    fail(&envelope.ok().and_then(|envelope| envelope.id).unwrap_or_default(), INVALID_REQUEST, &message);
    Ok(())
}

struct RestOfLine<'a, R> {
    input: &'a mut R,
    has_ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let length =
            (&available[..memchr::memchr(b'\n', available).map_or(available.len(), |end| end + 1)]).read(buffer)?;
        self.input.consume(length);
        self.has_ended = buffer[..length].ends_with(b"\n");
        Ok(length)
    }
}

fn cut_off(id: &str) {
    fail(&serde_json::from_str(id).unwrap_or_default(), INTERNAL_ERROR, CUT_OFF);
}

fn fail(id: &Value, code: i32, message: &str) {
    print(format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})).as_bytes());
}

fn print(line: &[u8]) {
    if io::stdout().write_all(line).is_err() {
        // The client has gone.
        std::process::exit(0);
    }
}
