//! One test JVM, or an interpreter in its place: a child of the daemon, which takes requests on its input and ends when that closes.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::launch::TestLaunch;
use super::patch::Patch;
use super::report::{Done, Event, Order, Ready, Report, Stop};
use crate::base::text::without_colour;
use crate::base::{Env, Job, blocking, text};
use crate::live::trace;
use crate::os::home::{self, Home};
use crate::os::platform::{Signal, exit_signal, lead_group, signal_group};
use crate::repl::helper::{RUNTIME, read_value};
use crate::repl::process_log::telling_lines;
use crate::syntax::edn::Edn;

const EVENT_MARK: &str = "\u{1}clj-mcp ";
const MAX_LINE_BYTES: u64 = 32 << 20;
const LOG_BYTES: usize = 2000;
/// A first start may download dependencies for minutes.
const START_TIMEOUT: Duration = Duration::from_secs(600);
/// A run that is told to stop gets this long for its fixtures.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
/// Shutdown hooks get this long before the kill.
const TERMINATE_TIMEOUT: Duration = Duration::from_secs(2);
/// Output is awaited this long after the exit, since a process that a test started may hold the pipes for good.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command<'a> {
    /// A spare loads these libraries, and then has the JVM optimise its compiler until the next command.
    Preload(&'a [String]),
    /// A new JVM is given namespaces to load, and a warm one patches.
    Run {
        load: Vec<&'a str>,
        patches: Option<&'a [Patch]>,
        order: &'a Order,
    },
    /// Loads those of these namespaces, each with its source, that the JVM lacks.
    Helpers(Vec<(&'static str, &'static str)>),
    /// Runs tests of the last run once more.
    Rerun(&'a Order),
    Stop,
}

/// A JVM or an interpreter did not start.
#[derive(Debug, thiserror::Error)]
#[error("No test ran, since `{command}` {cause}.")]
pub struct NotStarted {
    command: String,
    cause: String,
    pub log: String,
}

enum Message {
    Event(Result<Event>),
    Exited(i32),
}

/// Dropping it ends the process, and all that it started.
pub struct TestJvm {
    requests: UnboundedSender<String>,
    messages: UnboundedReceiver<Message>,
    log: Arc<Mutex<String>>,
    ended: CancellationToken,
    ending: DropGuard,
}

pub fn script_path(home: &Home) -> PathBuf {
    home.dir().join("test-jvm.clj")
}

/// Our own code is linked directly, so that a test's `with-redefs` of a core function does not reach it.
fn script() -> String {
    let link = |value| format!("(alter-var-root #'*compiler-options* {value})");
    [
        "(intern (create-ns 'clj-mcp.start) 'options *compiler-options*)",
        &link("assoc :direct-linking true"),
        RUNTIME.source,
        include_str!("../clj/printing.clj"),
        include_str!("../clj/failure_lines.clj"),
        include_str!("../clj/failures.clj"),
        include_str!("../clj/kaocha.clj"),
        include_str!("../clj/choice.clj"),
        include_str!("../clj/testing.clj"),
        include_str!("../clj/heap.clj"),
        include_str!("../clj/hooks.clj"),
        include_str!("../clj/opened.clj"),
        include_str!("../clj/java_state.clj"),
        include_str!("../clj/threads.clj"),
        include_str!("../clj/state.clj"),
        include_str!("../clj/warm.clj"),
        include_str!("../clj/test_jvm.clj"),
        &link("(constantly clj-mcp.start/options)"),
        "(serve)",
    ]
    .join("\n")
}

impl TestJvm {
    pub async fn start(launch: &TestLaunch, env: &Env, home: &Home) -> Result<Self> {
        Self::spawn(&launch.command, &launch.dir, env, script_path(home), script()).await
    }

    /// Writes the main program to `path`, where the command expects it.
    pub async fn spawn(words: &[String], dir: &Path, env: &Env, path: PathBuf, main_program: String) -> Result<Self> {
        let (program, arguments) = words.split_first().context("the test command is empty")?;
        let mut command = env.command(program);
        lead_group(&mut command).args(arguments).current_dir(dir);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawn = move || {
            home::write_private(&path, main_program.as_bytes())?;
            let child = tokio::process::Command::from(command).spawn()?;
            // A build tool reads no input as it starts, and what a test starts would outlive the JVM.
            let guard = child.id().map(crate::os::process::guard_group);
            Ok((child, guard))
        };
        let (mut child, guard) = blocking(spawn).await.with_context(|| format!("cannot run {program}"))?;
        let pipes = (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(leader), Some(mut input), Some(out), Some(err)) = pipes else {
            anyhow::bail!("the JVM has no pipes")
        };
        let ((requests, mut outbox), (sender, messages)) =
            (mpsc::unbounded_channel::<String>(), mpsc::unbounded_channel());
        let (log, ending, ended) =
            (Arc::<Mutex<String>>::default(), CancellationToken::new(), CancellationToken::new());
        tokio::spawn(async move {
            while let Some(line) = outbox.recv().await {
                let _ = input.write_all(line.as_bytes()).await;
            }
        });
        let readers = futures::future::join(
            tokio::spawn(read(out, sender.clone(), log.clone())),
            tokio::spawn(read(err, sender.clone(), log.clone())),
        );
        let (is_ending, has_ended) = (ending.clone(), ended.clone().drop_guard());
        tokio::spawn(async move {
            let status = is_ending.run_until_cancelled(child.wait()).await;
            if status.is_none() {
                signal_group(leader, Signal::Terminate);
                let _ = timeout(TERMINATE_TIMEOUT, child.wait()).await;
            }
            signal_group(leader, Signal::Kill);
            let status = child.wait().await.ok();
            drop((has_ended, guard));
            let _ = timeout(LAST_OUTPUT_TIMEOUT, readers).await;
            let code = status.map_or(1, |status| status.code().unwrap_or(128 + exit_signal(status).unwrap_or(0)));
            let _ = sender.send(Message::Exited(code));
        });
        Ok(Self { requests, messages, log, ended, ending: ending.drop_guard() })
    }

    /// The JVM must have said that it is ready, since its build tool could read the line first.
    pub fn send(&self, command: &Command<'_>) -> Result<()> {
        let _ = self.requests.send(format!("{}\n", Edn::encode(command)?));
        Ok(())
    }

    /// `command` is how a failure names what was started.
    pub async fn ready(&mut self, command: &str) -> Result<Ready> {
        match self.next_of_start(command).await? {
            Event::Ready(ready) => Ok(ready),
            _ => anyhow::bail!("`{command}` ended as it started"),
        }
    }

    pub async fn next_of_start(&mut self, command: &str) -> Result<Event> {
        let cause = match timeout(START_TIMEOUT, self.next()).await {
            Ok(Message::Event(event)) => return event,
            Ok(Message::Exited(code)) => format!("exited with code {code}"),
            Err(_) => format!("did not start in {} minutes", START_TIMEOUT.as_secs() / 60),
        };
        Err(NotStarted { command: command.into(), cause, log: self.log() }.into())
    }

    /// Gives `None` if the JVM refuses, since it cannot give a new JVM's verdict.
    pub async fn follow(
        &mut self,
        job: &Job,
        command: &Command<'_>,
        timeout: Duration,
    ) -> Result<Option<(Report, Option<Done>)>> {
        let (mut report, mut place) = (Report::default(), None);
        let mut deadline = Instant::now() + timeout;
        if matches!(command, Command::Run { order, .. } | Command::Rerun(order) if order.trace.is_some()) {
            self.send(&Command::Helpers(trace::TRACED_TESTS.sources()))?;
        }
        self.send(command)?;
        loop {
            let stop = tokio::select! {
                biased;
                () = job.cancel.cancelled(), if report.stop.is_none() => Stop::Cancelled,
                () = sleep_until(deadline) => Stop::TimedOut,
                message = self.next() => {
                    match message {
                        Message::Event(event) => match event? {
                            Event::Refused if report.stop.is_none() => return Ok(None),
                            Event::Done(done) => return Ok(Some((report, Some(done)))),
                            Event::Exiting(at) => place = at,
                            event => report.add(event),
                        },
                        Message::Exited(code) => {
                            report.stop.get_or_insert(Stop::Exited { code, place, log: self.log() });
                            return Ok(Some((report, None)));
                        }
                    }
                    job.progress.report(report.progress());
                    continue;
                }
            };
            if report.stop.is_some() {
                return Ok(Some((report, None)));
            }
            (report.stop, deadline) = (Some(stop), Instant::now() + STOP_TIMEOUT);
            self.send(&Command::Stop)?;
        }
    }

    /// This is safe to cancel.
    async fn next(&mut self) -> Message {
        self.messages.recv().await.unwrap_or(Message::Exited(1))
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// The end of what it has printed beside its events.
    fn log(&self) -> String {
        without_colour(self.log.lock().trim())
    }

    /// Waits for its end, so that the ports and locks that it held are free.
    pub async fn end(self) {
        // A JVM that is reading its input as it exits waits 300 ms for that thread, so the input is closed too.
        drop((self.requests, self.ending));
        self.ended.cancelled().await;
    }
}

async fn read(stream: impl AsyncRead + Unpin, messages: UnboundedSender<Message>, log: Arc<Mutex<String>>) {
    let (mut stream, mut bytes, mut is_telling) = (BufReader::new(stream), Vec::new(), telling_lines());
    while let Ok(1..) = (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes);
        if let Some(event) = line.strip_prefix(EVENT_MARK) {
            let _ = messages.send(Message::Event(read_value(event).context("the test JVM gave a bad answer")));
        } else if is_telling(&line) {
            let mut log = log.lock();
            *log = text::tail(&format!("{log}{}", text::tail(&line, LOG_BYTES)), LOG_BYTES).into();
        }
        bytes.clear();
        // A test that prints without end must not hog the daemon's one async thread.
        tokio::task::consume_budget().await;
    }
}
