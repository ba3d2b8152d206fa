//! `clj-mcpd`: takes the lock, opens the state, listens, and leaves without disturbing any REPL.

mod commands;
mod connections;
mod examine;
mod housekeeping;
mod log;
mod mcp;
mod offered_tools;
mod repl_commands;
mod token;
mod trust_commands;

use std::fs::File;
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::mcp::Server;
use crate::config::Trust;
use crate::os::home::{self, Home};
use crate::os::platform;
use crate::repl::Pool;
use crate::session::{Sessions, Shared};
use crate::store::Store;

/// How long running calls get when the daemon is told to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// How long answers get to reach their clients after that.
const FLUSH_GRACE: Duration = Duration::from_secs(1);
/// How long no call must run before a daemon retires. The last answer leaves over HTTP meanwhile.
const QUIET_TIME: Duration = Duration::from_millis(50);
/// Each call in a project on a hung mount keeps a thread, and the other projects must still get theirs.
const MAX_BLOCKING_THREADS: usize = 8192;

/// The clj-mcp daemon, in the foreground. Clients start it when they need it.
#[derive(Parser)]
#[command(name = "clj-mcpd", version)]
struct Arguments {
    /// The loopback port for Streamable HTTP; 0 picks a free one
    #[arg(long, env = "CLJ_MCP_HTTP_PORT", default_value_t = 8078)]
    http_port: u16,
    /// Log to the state folder, and print only `ready` or the reason for failing
    #[arg(long, hide = true)]
    detached: bool,
    /// Make one request of another server for `clj-mcp`, and exit
    #[arg(long, hide = true)]
    remote_request: bool,
}

struct Daemon {
    server: Server,
    /// The HTTP endpoint, or why there is none.
    url: Result<String, String>,
    retire: CancellationToken,
    /// The newer daemon that this process becomes when it retires.
    successor: OnceLock<PathBuf>,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    platform::tune_allocator();
    platform::raise_file_limit();
    // One thread spares each call the wake-ups of a pool. Blocking work has threads of its own.
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(MAX_BLOCKING_THREADS).enable_all().build();
    let outcome = runtime.context("cannot start").and_then(|runtime| {
        let outcome = runtime.block_on(run(&arguments));
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "{error:#}");
    ExitCode::FAILURE
}

async fn run(arguments: &Arguments) -> Result<()> {
    if arguments.remote_request {
        let result = mcp::remote::request(serde_json::from_reader(std::io::stdin().lock())?).await?;
        writeln!(std::io::stdout(), "{result}")?;
        return Ok(());
    }
    let home = Home::find()?;
    home.create()?;
    let lock = lock(&home)?;
    log::start(arguments.detached.then(|| home.log()));
    std::fs::create_dir_all(home.no_project())?;
    let store = Store::open(&home.database())?;
    let pool = Pool::adopt(&home, &store).await?;
    let shared = Shared {
        trust: Trust::new(&store),
        worked: Default::default(),
        pool,
        sessions: Sessions::load(&store).await?,
        projects: Default::default(),
        store,
        home: home.clone(),
    };
    let server = Server { shared: Arc::new(shared), calls: TaskTracker::new(), closing: CancellationToken::new() };
    // Closed, `wait` returns whenever no call is running; it goes on tracking new ones.
    server.calls.close();
    tokio::spawn(housekeeping::prune(server.shared.clone()));
    tokio::spawn(housekeeping::trim_memory(server.shared.clone()));

    let url = serve_http(&server, arguments.http_port).await.map_err(|error| format!("{error:#}"));
    let daemon = Arc::new(Daemon { server, url, retire: CancellationToken::new(), successor: OnceLock::new() });
    let (stopped, hangups) = (until_stopped(&daemon)?, platform::Signal::Hangup.listen()?);
    let listener = connections::listen(&home)?;
    tracing::info!("clj-mcpd {} is ready; HTTP: {}", crate::VERSION, daemon.url.as_ref().unwrap_or_else(|why| why));
    let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
    if arguments.detached {
        let _ = writeln!(std::io::stderr(), "ready");
    }

    let connections = TaskTracker::new();
    let successor = tokio::select! {
        () = connections::accept(listener, hangups, &daemon, &connections) => None,
        successor = stopped => successor,
    };
    let _ = std::fs::remove_file(home.socket());
    daemon.server.closing.cancel();
    connections.close();
    let _ = timeout(FLUSH_GRACE, connections.wait()).await;
    tracing::info!("stopped; managed REPLs keep running");
    successor.map_or(Ok(()), |successor| hand_over(successor, &lock))
}

/// Runs the newer daemon in this process, so that a service manager sees no exit and HTTP comes straight back.
fn hand_over(successor: &Path, lock: &File) -> Result<()> {
    // The pid stays, and must get no signal until the successor handles them.
    lock.set_len(0)?;
    let error = platform::replace_process(Command::new(successor).args(std::env::args_os().skip(1)));
    Err(error).with_context(|| format!("cannot run {}", successor.display()))
}

fn lock(home: &Home) -> Result<File> {
    let lock = home::open_lock(&home.daemon_lock())?;
    // A client that asks whether we run holds the lock for an instant.
    for _ in 0..20 {
        if lock.try_lock().is_ok() {
            return Ok(lock);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    anyhow::bail!("another clj-mcpd is already running for this user; see `clj-mcp status`")
}

async fn serve_http(server: &Server, port: u16) -> Result<String> {
    let token = token::load(&server.shared.home)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on 127.0.0.1:{port} (CLJ_MCP_HTTP_PORT picks another port)"))?;
    let url = format!("http://{}{}", listener.local_addr()?, mcp::http::PATH);
    tokio::spawn(mcp::http::serve(server.clone(), listener, token));
    Ok(url)
}

/// Gives the successor, if the daemon is retiring.
fn until_stopped(daemon: &Daemon) -> Result<impl Future<Output = Option<&PathBuf>>> {
    let (mut terminate, mut interrupt) = (platform::Signal::Terminate.listen()?, platform::Signal::Interrupt.listen()?);
    Ok(async move {
        let calls = &daemon.server.calls;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = async { daemon.retire.cancelled().await; drain(calls).await } => return daemon.successor.get(),
        }
        let _ = timeout(STOP_GRACE, calls.wait()).await;
        None
    })
}

async fn drain(calls: &TaskTracker) {
    loop {
        calls.wait().await;
        tokio::time::sleep(QUIET_TIME).await;
        if calls.is_empty() {
            return;
        }
    }
}
