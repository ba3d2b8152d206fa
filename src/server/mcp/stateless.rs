//! Who is behind an HTTP request that carries no session id.
//!
//! Requests with one URL and one client name share a client. But each process has its own read records, so that one
//! cannot overwrite what another has written on the strength of the other's read.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use crate::base::blocking;
use crate::edit::Reads;
use crate::os::platform::ProcessId;
use crate::session::{Binding, Shared};

const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_CLIENTS: usize = 256;

/// This holds the URL's query and the client's name.
type Key = (String, String);

/// Each client comes with when it was last used.
#[derive(Default)]
pub struct StatelessClients(Mutex<HashMap<Key, (Arc<StatelessClient>, Instant)>>);

pub struct StatelessClient {
    pub binding: Arc<Binding>,
    /// The one that was used last comes last.
    readers: Mutex<Vec<(Option<ProcessId>, Arc<Reads>)>>,
}

/// The other end of one TCP connection.
#[derive(Clone)]
pub struct Peer {
    address: SocketAddr,
    process: Arc<OnceCell<Option<ProcessId>>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        let _ = stream.io().set_nodelay(true);
        Self { address: *stream.remote_addr(), process: Arc::default() }
    }
}

impl StatelessClients {
    pub fn get(&self, shared: &Arc<Shared>, query: &str, name: &str) -> Arc<StatelessClient> {
        let (mut all, key) = (self.0.lock(), (query.to_owned(), name.to_owned()));
        if all.len() >= MAX_CLIENTS && !all.contains_key(&key) {
            let oldest = all.values().map(|(_, used)| *used).min();
            all.retain(|_, (_, used)| Some(*used) != oldest);
        }
        let new = || Arc::new(StatelessClient { binding: Arc::new(Binding::new(shared)), readers: Mutex::default() });
        let (client, used) = all.entry(key).or_insert_with(|| (new(), Instant::now()));
        *used = Instant::now();
        client.clone()
    }

    pub async fn drop_idle(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LIFETIME).await;
            self.0.lock().retain(|_, (_, used)| used.elapsed() < LIFETIME);
        }
    }
}

impl StatelessClient {
    /// A new process carries on from the last one that has ended, as a script's next `curl` must.
    pub async fn reads_of(&self, peer: &Peer) -> Arc<Reads> {
        let address = peer.address;
        let find = async || blocking(move || Ok(process_at(address))).await.ok().flatten();
        let process = *peer.process.get_or_init(find).await;
        let mut readers = self.readers.lock();
        let has_ended = |reader: &Option<ProcessId>| reader.is_some_and(|reader| !reader.is_alive());
        let own = readers.iter().position(|(reader, _)| *reader == process);
        let found = own.or_else(|| readers.iter().rposition(|(reader, _)| has_ended(reader)));
        let reads = found.map_or_else(|| Arc::new(Reads::shared()), |index| readers.remove(index).1);
        readers.push((process, reads.clone()));
        reads
    }
}

fn process_at(address: SocketAddr) -> Option<ProcessId> {
    let sockets = listeners::get_all().ok()?;
    let is_it = |socket: &SocketAddr| socket.port() == address.port() && socket.ip().to_canonical() == address.ip();
    ProcessId::of(sockets.iter().find(|it| it.protocol == listeners::Protocol::TCP && is_it(&it.socket))?.process.pid)
}
