//! `clj-mcpd`: takes the lock, opens the state, listens, and leaves without disturbing any REPL.

mod check_commands;
mod commands;
mod connections;
mod examine;
mod housekeeping;
mod instructions;
mod log;
mod mcp;
mod offered_tools;
mod page;
mod repl_commands;
mod trust_commands;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::sync::SetOnce;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::base::in_background;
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

/// What every connection is served from.
struct Daemon {
    shared: Arc<Shared>,
    /// The calls that a stopping daemon waits for.
    calls: TaskTracker,
    /// Fires when the daemon takes no more requests.
    closing: CancellationToken,
    /// The HTTP endpoint, or why there is none.
    url: Result<String, String>,
    page: Arc<page::Page>,
    /// Once this is set, the daemon retires, and this process becomes that newer one.
    successor: SetOnce<PathBuf>,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    platform::use_built_in_name_services();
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
    // A project on a hung mount must not hold up the start.
    tokio::task::spawn_blocking({
        let home = home.clone();
        move || crate::os::finish_interrupted_writes(&home)
    });
    let store = Store::open(&home.database())?;
    let pool = Pool::adopt(&home, &store).await?;
    housekeeping::recover_changes(&home).await;
    let shared = Arc::new(Shared {
        trust: Trust::new(&store),
        worked: Default::default(),
        activity: Default::default(),
        command_reads: Default::default(),
        pool,
        sessions: Sessions::load(&store).await?,
        testers: crate::live::testing::Testers::new(&home),
        projects: Default::default(),
        store,
        home: home.clone(),
    });
    in_background(housekeeping::prune(shared.clone()));
    in_background(housekeeping::trim_memory(shared.clone()));

    let http = mcp::http::listen(&home, arguments.http_port).await;
    let url = match &http {
        Ok((listener, _)) => Ok(format!("http://{}{}", listener.local_addr()?, mcp::http::PATH)),
        Err(error) => Err(format!("{error:#}")),
    };
    let (calls, closing) = (TaskTracker::new(), CancellationToken::new());
    // Closed, `wait` returns whenever no call is running; it goes on tracking new ones.
    calls.close();
    let page = page::Page::resume(&shared, &calls).await;
    let daemon = Arc::new(Daemon { shared, calls, closing, url, page, successor: SetOnce::new() });
    if let Ok((listener, token)) = http {
        in_background(mcp::http::serve(daemon.clone(), listener, token));
    }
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
    daemon.closing.cancel();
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

/// Gives the successor, if the daemon is retiring.
fn until_stopped(daemon: &Daemon) -> Result<impl Future<Output = Option<&PathBuf>>> {
    let (mut terminate, mut interrupt) = (platform::Signal::Terminate.listen()?, platform::Signal::Interrupt.listen()?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            successor = until_retired(daemon) => return Some(successor),
        }
        let _ = timeout(STOP_GRACE, daemon.calls.wait()).await;
        None
    })
}

async fn until_retired(daemon: &Daemon) -> &PathBuf {
    let successor = daemon.successor.wait().await;
    loop {
        daemon.calls.wait().await;
        tokio::time::sleep(QUIET_TIME).await;
        if daemon.calls.is_empty() {
            return successor;
        }
    }
}
