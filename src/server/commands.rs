//! Answers the command line's requests.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{self, Sender};

use super::{Daemon, check_commands, offered_tools, repl_commands, trust_commands};
use crate::agents::{conversations, prompt};
use crate::base::wire::{self, Command, Frame, Status};
use crate::base::{Job, blocking, text};
use crate::os::socket::{LocalReader, LocalWriter};
use crate::repl::Pool;
use crate::server::mcp::socket::Connection;
use crate::session::{Binding, Call, Client};
use crate::tools::{Reply, advice};

/// Runs a command and streams its frames. Closing the connection, as Ctrl-C does, cancels it.
pub async fn answer(
    command: Command,
    connection: &Connection,
    daemon: &Daemon,
    mut reader: BufReader<LocalReader>,
    mut writer: LocalWriter,
) -> Result<()> {
    let (frames, mut outbox) = mpsc::channel(64);
    let job = Job { cancel: connection.closed.clone(), ..Job::default() };
    let mut messages = job.progress.subscribe();
    let work = async move {
        let reply = run(command, connection, daemon, job, &frames).await;
        let reply = reply.unwrap_or_else(|error| Reply::error(advice::explain(&error)));
        let _ = frames.send(Frame::Done { text: reply.text, failed: reply.is_error }).await;
    };
    let relay = async move {
        let _cancel_on_leaving = connection.closed.drop_guard_ref();
        loop {
            let frame = tokio::select! {
                biased;
                Some(frame) = outbox.recv() => frame,
                Ok(()) = messages.changed() => Frame::Progress(messages.borrow_and_update().clone()),
                _ = reader.read_u8() => return Ok(()),
            };
            writer.write_all(&wire::line(&frame)?).await?;
            if matches!(frame, Frame::Done { .. }) {
                return Ok(());
            }
        }
    };
    tokio::join!(work, relay).1
}

async fn run(command: Command, peer: &Connection, daemon: &Daemon, job: Job, frames: &Sender<Frame>) -> Result<Reply> {
    let identity = || async { peer.identity("cli".into()) };
    // Only the commands that await this open a project.
    let call = async {
        let client = Binding::new(&daemon.shared).client(identity(), Duration::MAX).await?;
        anyhow::Ok(Call { job, ..Call::begin(client).await? })
    };
    match command {
        Command::Status => Ok(serde_json::to_string(&status(daemon))?.into()),
        Command::Examine => Ok(serde_json::to_string(&super::examine::examine(call.await?).await?)?.into()),
        Command::StopRepls => Ok(stop_repls(&daemon.shared.pool).await),
        Command::StopRepl { project, name } => repl_commands::stop(&daemon.shared.pool, &project, &name).await,
        Command::ImportConversations => Ok(call.await?.blocking(conversations::import).await?.into()),
        Command::Eval(eval) => daemon.calls.track_future(repl_commands::eval(&call.await?, eval, frames)).await,
        Command::Prompt(request) => daemon.calls.track_future(run_prompt(request, &call.await?, frames)).await,
        Command::Trust(action) => {
            let client = Client::open(&daemon.shared, identity().await?).await?;
            Ok(blocking(move || trust_commands::run(action, &client)).await?.into())
        }
        Command::Check { paths, json } => {
            let report = check_commands::check(&call.await?, paths, json).await?;
            frames.send(Frame::Out(report.text + "\n")).await?;
            Ok(Reply { is_error: report.is_error, ..Reply::default() })
        }
        Command::Edited { path, before } => check_commands::edited(&call.await?, path, before).await,
        Command::PageLink => Ok(daemon.page.link(identity().await?.env).await?.into()),
        Command::ConnectedPorts => repl_commands::connected_ports(&call.await?).await,
        Command::Logs { name, follow } => repl_commands::logs(&call.await?, name, follow, frames).await,
        Command::Retire { successor } => {
            let _ = daemon.successor.set(successor);
            Ok(Reply::default())
        }
        Command::Call { tool, arguments } => {
            let call = call.await?;
            let found = offered_tools::all(&call.client, &call.config).into_iter().find(|known| known.name == tool);
            let found = found.with_context(|| format!("this daemon has no tool named {tool}"))?;
            Ok(daemon.calls.track_future(found.call(arguments, &call)).await)
        }
    }
}

async fn run_prompt(request: wire::Prompt, call: &Call, frames: &Sender<Frame>) -> Result<Reply> {
    let (events, mut inbox) = mpsc::channel(1);
    let relay = async {
        while let Some(event) = inbox.recv().await {
            let _ = match event {
                prompt::Event::Step(text) => frames.send(Frame::Out(text)).await,
                prompt::Event::Warning(text) => frames.send(Frame::Err(text)).await,
            };
        }
    };
    tokio::join!(prompt::run(request, call, events), relay).0
}

async fn stop_repls(pool: &Pool) -> Reply {
    let managed: Vec<_> = pool.all().into_iter().filter(|repl| repl.is_managed()).collect();
    let running = managed.iter().filter(|repl| !repl.has_ended()).count();
    futures::future::join_all(managed.iter().map(|repl| pool.stop(repl))).await;
    format!("It ended {}.", text::count(running, "managed REPL")).into()
}

fn status(Daemon { shared, url, .. }: &Daemon) -> Status {
    Status {
        pid: std::process::id(),
        version: crate::VERSION.into(),
        url: url.clone().ok(),
        http_error: url.clone().err(),
        token_file: shared.home.token_file(),
        log_file: shared.home.log(),
        damaged_databases: crate::store::Store::kept_aside(&shared.home.database()),
        sessions: shared.sessions.statuses(),
        repls: shared.pool.all().iter().map(|repl| repl.status()).collect(),
    }
}
