//! One life of one nREPL server: what it is, and the tooling connection that carries our own questions.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::helper::{self, Function, Helper};
use super::staleness::Staleness;
use super::tooling::{self, ToolingSessions};
use super::{Capabilities, Dialect, sessions};
use crate::base::{idle::DroppedWhenIdle, in_background};
use crate::nrepl::{Address, Connection, Message};
use crate::os::FileId;

const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
const HAS_PIGGIEBACK: &str = "(clojure.core/some? (clojure.core/find-ns 'cider.piggieback))";
/// Each has its key in `describe`, its name, and its major and minor number. `serve.clj` checks a managed JVM sooner.
const OLDEST_VERSIONS: [(&str, &str, [u32; 2]); 3] =
    [("clojure", "Clojure", [1, 9]), ("java", "Java", [1, 8]), ("nrepl", "nREPL", [0, 6])];

static TAKE_TOOLING_SESSIONS: Function<(String,), Vec<String>> =
    Function::new(&helper::RUNTIME, "take-tooling-sessions");
static DEFER: Function<(Vec<(&str, String)>,), ()> = Function::new(&helper::RUNTIME, "defer");
static LISTEN_TO_TAPS: Function<[(); 0], ()> = Function::new(&helper::RUNTIME, "listen-to-taps");
static READ_TAPS: Function<(Option<i64>,), Vec<Tap>> = Function::new(&helper::RUNTIME, "read-taps");
static KEEP_AGENTS: Function<[(); 0], ()> = Function::new(&helper::RUNTIME, "keep-agents-running");

#[derive(Clone, Debug, Default)]
pub struct RuntimeInfo {
    pub pid: Option<u32>,
    pub cwd: Option<PathBuf>,
    /// The keys are those of `describe`, such as `clojure` and `java`.
    pub versions: BTreeMap<String, String>,
    /// These are sorted.
    pub ops: Vec<String>,
}

/// A value that was given to `tap>`.
#[derive(Clone, Debug, serde::Deserialize, Serialize)]
pub struct Tap {
    /// The JVM counts them from 1.
    pub number: u64,
    pub text: String,
}

pub struct Runtime {
    pub address: Address,
    /// The loopback port that editors can use.
    pub port: Option<u16>,
    pub dialect: Dialect,
    pub info: RuntimeInfo,
    /// This is the classpath as it was at set-up, if the runtime tells it. Each entry is absolute.
    pub classpath: OnceLock<Vec<PathBuf>>,
    /// This carries no user's nREPL session, so our questions leave `*1` and `*e` alone and wait for no user.
    pub(super) tooling: Arc<Connection>,
    /// A JVM has these once it is set up.
    tooling_sessions: OnceLock<Arc<ToolingSessions>>,
    has_piggieback: bool,
    /// This is the folder that it was last found to run in.
    pub(super) known_folder: Mutex<Option<FileId>>,
    /// Each helper's cell is set once it has loaded.
    helpers: Mutex<HashMap<&'static str, Arc<OnceCell<()>>>>,
    pub(super) staleness: DroppedWhenIdle<Staleness>,
}

impl Runtime {
    /// Each question may take `timeout`. A given `dialect` overrides detection.
    pub async fn connect(address: Address, timeout: Duration, dialect: Option<Dialect>) -> Result<Self> {
        let tooling = Arc::new(Connection::open(&address, Arc::new(drop)).await?);
        let description = within(timeout, tooling.ask(Message::op("describe"))).await;
        let description = description.context("what listens there is no working nREPL server")?;
        let mut runtime = Self {
            port: if let Address::Tcp(_, port) = address { Some(port) } else { None },
            address,
            dialect: dialect.unwrap_or_else(|| Dialect::detect(&description)),
            info: RuntimeInfo::described(&description),
            classpath: OnceLock::new(),
            tooling,
            tooling_sessions: OnceLock::new(),
            has_piggieback: false,
            known_folder: Mutex::default(),
            helpers: Mutex::default(),
            staleness: DroppedWhenIdle::default(),
        };
        if let Some(code) = runtime.capabilities().process_info
            && let Ok(answer) = runtime.ask(code, timeout).await
        {
            (runtime.info.cwd, runtime.info.pid) = answer;
            runtime.has_piggieback =
                runtime.dialect == Dialect::Clj && runtime.ask(HAS_PIGGIEBACK, timeout).await.unwrap_or(false);
        }
        Ok(runtime)
    }

    /// Fails on a JVM where our helpers cannot work.
    pub(super) fn ensure_supported(&self) -> Result<()> {
        for (key, name, oldest) in OLDEST_VERSIONS.into_iter().filter(|_| self.capabilities().runs_helpers) {
            let Some(version) = self.info.versions.get(key) else { continue };
            let numbers = version.split(['.', '-', '_']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
            let is_older = !numbers.is_empty() && numbers[..] < oldest[..];
            ensure!(!is_older, "{name} {version} is too old: clj-mcp needs {}.{} or later", oldest[0], oldest[1]);
        }
        Ok(())
    }

    pub fn capabilities(&self) -> Capabilities {
        self.dialect.capabilities()
    }

    /// Installs our helpers. Evaluation works without them. `owner` is the same for each daemon that holds this REPL.
    pub async fn set_up(self: &Arc<Self>, owner: String, is_managed: bool) -> Result<()> {
        if self.capabilities().runs_helpers {
            for earlier in self.call(&TAKE_TOOLING_SESSIONS, (owner.clone(),), LOAD_TIMEOUT).await? {
                let runtime = self.clone();
                in_background(async move { sessions::close(&runtime, &earlier).await });
            }
            self.tooling_sessions.get_or_init(|| ToolingSessions::new(self.tooling.clone(), owner));
            if is_managed {
                self.call(&KEEP_AGENTS, [], LOAD_TIMEOUT).await?;
            }
            let loaders = helper::DEFERRED.iter().map(|helper| (helper.name, helper.whole_loader()));
            self.call(&DEFER, (loaders.collect(),), LOAD_TIMEOUT).await?;
            self.call(&LISTEN_TO_TAPS, [], LOAD_TIMEOUT).await?;
            self.load(&helper::LOADED).await?;
            self.load(&helper::REPL_TOOLS).await?;
        }
        if let Some((guard, port)) = self.capabilities().guard_sockets.zip(self.port) {
            self.probe(&format!("({guard} {port})"), LOAD_TIMEOUT).await?;
        }
        if let Some(code) = self.capabilities().alias_repl {
            self.probe(code, LOAD_TIMEOUT).await?;
        }
        if let Some((code, cwd)) = self.capabilities().classpath.zip(self.info.cwd.as_ref()) {
            let joined: String = self.ask(code, LOAD_TIMEOUT).await?;
            self.classpath
                .get_or_init(|| std::env::split_paths(&joined).filter(|it| it != "").map(|it| cwd.join(it)).collect());
        }
        Ok(())
    }

    /// Those that a session has not read, which now count as read. With no session, this gives all that are kept.
    pub async fn taps(&self, session: Option<i64>, timeout: Duration) -> Result<Vec<Tap>> {
        if self.has_helpers() { self.call(&READ_TAPS, (session,), timeout).await } else { Ok(Vec::new()) }
    }

    /// Whether its nREPL sessions can enter ClojureScript.
    pub fn has_cljs(&self) -> bool {
        self.dialect == Dialect::Shadow || self.has_piggieback
    }

    /// Whether [`helper::RUNTIME`] and [`helper::LOADED`] are loaded.
    pub fn has_helpers(&self) -> bool {
        self.helpers.lock().get(helper::LOADED.name).is_some_and(|cell| cell.initialized())
    }

    /// Loads a helper after those that it needs, or waits for a load that is under way.
    pub async fn load(&self, helper: &'static Helper) -> Result<()> {
        let loaded = self.helpers.lock().entry(helper.name).or_default().clone();
        let load = || async {
            let base =
                if self.capabilities().runs_interpreter_helpers { &helper::INTERPRETER } else { &helper::RUNTIME };
            for needed in [base].iter().chain(helper.needs).filter(|needed| needed.name != helper.name) {
                Box::pin(self.load(needed)).await?;
            }
            let code = if self.dialect == Dialect::Nbb { helper.nbb_loader() } else { helper.loader() };
            self.probe(&code, LOAD_TIMEOUT).await.map(drop)
        };
        loaded.get_or_try_init(load).await.copied()
    }

    /// Calls a helper's function on the tooling connection. Nothing can interrupt it.
    pub async fn call<Arguments: Serialize, Answer: DeserializeOwned>(
        &self,
        function: &Function<Arguments, Answer>,
        arguments: Arguments,
        timeout: Duration,
    ) -> Result<Answer> {
        self.load(function.helper).await?;
        function.answer(Some(&self.probe(&function.code(&arguments)?, timeout).await?))
    }

    /// Gives the value of code from the table of capabilities, which needs no helper.
    pub async fn ask<Answer: DeserializeOwned>(&self, code: &'static str, timeout: Duration) -> Result<Answer> {
        helper::read_value(&self.probe(code, timeout).await?)
    }

    /// Evaluates outside every user's nREPL session, and gives the last value as it was printed.
    async fn probe(&self, code: &str, timeout: Duration) -> Result<String> {
        match self.tooling_sessions.get() {
            Some(sessions) => within(timeout, sessions.clone().evaluate(code.into())).await,
            None => within(timeout, tooling::value_of(&self.tooling, Message::op("eval").with("code", code))).await,
        }
    }

    /// Whether the server answers now, even while evaluations are busy.
    pub async fn check(&self, timeout: Duration) -> Result<()> {
        let session = self.tooling_sessions.get().and_then(|sessions| sessions.any());
        let question = Message::op("describe").with_some("session", session.as_deref());
        within(timeout, self.tooling.ask(question)).await.map(drop)
    }

    /// Leaves nothing of ours running in a server that goes on without us.
    pub(super) async fn close_tooling_sessions(&self) {
        let idle = self.tooling_sessions.get().map(|sessions| sessions.take_idle()).unwrap_or_default();
        futures::future::join_all(idle.iter().map(|id| sessions::close(self, id))).await;
    }
}

/// A question that is never answered holds the connection too.
impl Drop for Runtime {
    fn drop(&mut self) {
        self.tooling.close();
    }
}

impl RuntimeInfo {
    fn described(description: &Message) -> Self {
        let entries = |key| description.get(key).map_or(&[][..], Message::entries);
        let version = |(name, version): &(String, Message)| match version {
            Message::Text(version) => Some((name.clone(), version.clone())),
            _ => Some((name.clone(), version.text("version-string")?.into())),
        };
        let mut ops: Vec<String> = entries("ops").iter().map(|(name, _)| name.clone()).collect();
        ops.sort();
        let cwd = description.get("aux").and_then(|aux| aux.text("cwd")).map(PathBuf::from);
        Self { pid: None, cwd, versions: entries("versions").iter().filter_map(version).collect(), ops }
    }
}

async fn within<T>(timeout: Duration, question: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(timeout, question).await;
    answer.unwrap_or_else(|_| bail!("it gave no answer in {} ms", timeout.as_millis()))
}
