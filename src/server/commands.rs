//! Answers the command line's requests.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::{Daemon, offered_tools, repl_commands, trust_commands};
use crate::agents::prompt;
use crate::base::wire::{self, Command, Frame, Status};
use crate::base::{Job, Progress, blocking};
use crate::os::socket::{LocalReader, LocalWriter};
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
    let request = Request { connection, daemon, frames, progress: Progress::default() };
    let mut messages = request.progress.subscribe();
    let work = async move {
        let reply = request.run(command).await.unwrap_or_else(|error| Reply::error(advice::explain(&error)));
        let _ = request.frames.send(Frame::Done { text: reply.text, failed: reply.is_error }).await;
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

struct Request<'a> {
    connection: &'a Connection,
    daemon: &'a Daemon,
    frames: mpsc::Sender<Frame>,
    progress: Progress,
}

impl Request<'_> {
    async fn run(&self, command: Command) -> Result<Reply> {
        let calls = &self.daemon.server.calls;
        match command {
            Command::Status => Ok(serde_json::to_string(&self.status())?.into()),
            Command::Examine => Ok(serde_json::to_string(&super::examine::examine(self.call().await?).await?)?.into()),
            Command::StopRepls => Ok(self.stop_repls().await),
            Command::Eval(eval) => {
                calls.track_future(repl_commands::eval(&self.call().await?, eval, &self.frames)).await
            }
            Command::Prompt(prompt) => calls.track_future(self.prompt(prompt)).await,
            Command::Trust(action) => {
                let client = Client::open(&self.daemon.server.shared, self.connection.identity("cli".into())?).await?;
                Ok(blocking(move || trust_commands::run(action, &client)).await?.into())
            }
            Command::ConnectedPorts => repl_commands::connected_ports(&self.call().await?).await,
            Command::Logs { name, follow } => {
                repl_commands::logs(&self.call().await?, name, follow, &self.frames).await
            }
            Command::Retire { successor } => {
                let _ = self.daemon.successor.set(successor);
                self.daemon.retire.cancel();
                Ok(Reply::default())
            }
            Command::Call { tool, arguments } => {
                let call = self.call().await?;
                let found = offered_tools::all(&call.client, &call.config).into_iter().find(|known| known.name == tool);
                let found = found.with_context(|| format!("this daemon has no tool named {tool}"))?;
                Ok(calls.track_future(found.call(arguments, &call)).await)
            }
        }
    }

    async fn call(&self) -> Result<Call> {
        let identity = async { self.connection.identity("cli".into()) };
        let client = Binding::new(&self.daemon.server.shared).client(identity, Duration::MAX).await?;
        let job = Job { cancel: self.connection.closed.clone(), progress: self.progress.clone() };
        Ok(Call { job, ..Call::begin(client).await? })
    }

    async fn prompt(&self, request: wire::Prompt) -> Result<Reply> {
        let (call, (events, mut inbox)) = (self.call().await?, mpsc::channel(1));
        let relay = async {
            while let Some(event) = inbox.recv().await {
                let _ = match event {
                    prompt::Event::Step(text) => self.frames.send(Frame::Out(text)).await,
                    prompt::Event::Warning(text) => self.frames.send(Frame::Err(text)).await,
                };
            }
        };
        tokio::join!(prompt::run(request, &call, events), relay).0
    }

    async fn stop_repls(&self) -> Reply {
        let pool = &self.daemon.server.shared.pool;
        let managed: Vec<_> = pool.all().into_iter().filter(|repl| repl.is_managed()).collect();
        let running = managed.iter().filter(|repl| !repl.has_ended()).count();
        futures::future::join_all(managed.iter().map(|repl| pool.stop(repl))).await;
        format!("It ended {}.", crate::base::text::count(running, "managed REPL")).into()
    }

    fn status(&self) -> Status {
        let shared = &self.daemon.server.shared;
        Status {
            pid: std::process::id(),
            version: crate::VERSION.into(),
            url: self.daemon.url.clone().ok(),
            http_error: self.daemon.url.clone().err(),
            token_file: shared.home.token_file(),
            log_file: shared.home.log(),
            damaged_databases: crate::store::Store::kept_aside(&shared.home.database()),
            sessions: shared.sessions.statuses(),
            repls: shared.pool.all().iter().map(|repl| repl.status()).collect(),
        }
    }
}
