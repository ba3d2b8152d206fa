//! One life of one nREPL server: what it is, and a connection for our own questions.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_64;

use super::staleness::Staleness;
use crate::base::idle::DroppedWhenIdle;
use crate::base::text;
use crate::nrepl::{Address, Connection, Message};
use crate::syntax::edn::{self, Edn};

const LOAD_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Clj,
    Shadow,
    Babashka,
    Basilisp,
    Nbb,
    Scittle,
    Unknown,
}

impl Dialect {
    /// With the key of `describe`'s versions that tells each. Several also report `clojure`, so that is last.
    const KNOWN: [(Self, &str, &str); 6] = [
        (Self::Babashka, "bb", "babashka"),
        (Self::Basilisp, "basilisp", "basilisp"),
        (Self::Nbb, "nbb", "nbb-nrepl"),
        (Self::Scittle, "scittle", "sci-nrepl"),
        (Self::Clj, "clj", "clojure"),
        (Self::Shadow, "shadow", "clojure"),
    ];

    pub fn name(self) -> &'static str {
        Self::KNOWN.iter().find(|known| known.0 == self).map_or("unknown", |known| known.1)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::KNOWN.iter().find(|known| known.1 == name).map(|known| known.0)
    }

    pub fn is_jvm(self) -> bool {
        matches!(self, Self::Clj | Self::Shadow)
    }

    fn of(description: &Message) -> Self {
        let has_version = |key| description.get("versions").and_then(|versions| versions.get(key)).is_some();
        // A project may give shadow-cljs another first namespace.
        let has_shadow_op = description.get("ops").and_then(|ops| ops.get("shadow-remote-init")).is_some();
        let first_ns = description.get("aux").and_then(|aux| aux.text("current-ns"));
        match Self::KNOWN.iter().find(|known| has_version(known.2)).map_or(Self::Unknown, |known| known.0) {
            Self::Clj if first_ns == Some("shadow.user") || has_shadow_op => Self::Shadow,
            dialect => dialect,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub pid: Option<u32>,
    pub cwd: Option<PathBuf>,
    /// By the names that `describe` gives, such as `clojure` and `java`.
    pub versions: BTreeMap<String, String>,
    /// Sorted.
    pub ops: Vec<String>,
}

pub struct Runtime {
    pub address: Address,
    /// The loopback port that editors can use.
    pub port: Option<u16>,
    pub dialect: Dialect,
    pub facts: Facts,
    /// Carries no user's session, so that probes leave `*1` and `*e` alone and never queue behind a user.
    pub(super) tooling: Connection,
    loaded: tokio::sync::Mutex<HashSet<&'static str>>,
    has_helpers: AtomicBool,
    pub(super) staleness: DroppedWhenIdle<Staleness>,
}

impl Runtime {
    /// Each question may take `patience`. `dialect` overrides detection.
    pub async fn connect(address: Address, patience: Duration, dialect: Option<Dialect>) -> Result<Self> {
        let tooling = Connection::open(&address, Arc::new(drop)).await?;
        let description =
            describe(&tooling, patience).await.context("what listens there is no working nREPL server")?;
        let entries = |key| description.get(key).map_or(&[][..], Message::entries);
        let version = |(name, version): &(String, Message)| match version {
            Message::Text(version) => Some((name.clone(), version.clone())),
            _ => Some((name.clone(), version.text("version-string")?.into())),
        };
        let mut facts = Facts {
            pid: None,
            cwd: description.get("aux").and_then(|aux| aux.text("cwd")).map(PathBuf::from),
            versions: entries("versions").iter().filter_map(version).collect(),
            ops: entries("ops").iter().map(|(name, _)| name.clone()).collect(),
        };
        facts.ops.sort();
        let port = if let Address::Tcp(_, port) = address { Some(port) } else { None };
        let dialect = dialect.unwrap_or_else(|| Dialect::of(&description));
        let (loaded, has_helpers, staleness) = Default::default();
        let mut runtime = Self { address, port, dialect, facts, tooling, loaded, has_helpers, staleness };
        if let Some([cwd, pid]) = runtime.whereabouts(patience).await.as_ref().map(Edn::items) {
            runtime.facts.cwd = cwd.name().map(PathBuf::from);
            runtime.facts.pid = pid.to_string().parse().ok();
        }
        Ok(runtime)
    }

    async fn whereabouts(&self, patience: Duration) -> Option<Edn> {
        let code = match self.dialect {
            Dialect::Clj | Dialect::Shadow | Dialect::Babashka => include_str!("clj/process_info.clj"),
            Dialect::Basilisp => include_str!("clj/process_info.lpy"),
            // All of nbb's clients share one `*1`, which a probe would overwrite.
            Dialect::Nbb | Dialect::Scittle | Dialect::Unknown => return None,
        };
        edn::read(&self.probe(code, patience).await.ok()?).ok()
    }

    /// Installs our helpers. Evaluation works without them.
    pub(super) async fn set_up(&self) -> Result<()> {
        if self.dialect.is_jvm() {
            self.load_helpers().await?;
            self.load_once(include_str!("clj/repl_tools.clj")).await?;
        }
        let alias = match self.dialect {
            Dialect::Clj | Dialect::Shadow | Dialect::Babashka => include_str!("clj/alias_repl.clj"),
            Dialect::Basilisp => include_str!("clj/alias_repl.lpy"),
            _ => return Ok(()),
        };
        self.probe(alias, LOAD_TIMEOUT).await.map(drop)
    }

    /// For a JVM. Waits for a set-up that is under way.
    pub async fn load_helpers(&self) -> Result<()> {
        self.load_once(include_str!("clj/runtime.clj")).await?;
        self.load_once(include_str!("clj/loaded.clj")).await?;
        self.has_helpers.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Whether `clj-mcp.runtime` and `clj-mcp.loaded` are loaded.
    pub fn has_helpers(&self) -> bool {
        self.has_helpers.load(Ordering::Relaxed)
    }

    /// Loads one of our namespaces, unless the REPL already has it.
    pub async fn load_once(&self, source: &'static str) -> Result<()> {
        let mut loaded = self.loaded.lock().await;
        if !loaded.contains(source) {
            let name = source.strip_prefix("(ns ").and_then(|rest| rest.split_whitespace().next());
            let (name, hash) = (name.context("our source names no namespace")?, xxh3_64(source.as_bytes()));
            let load = format!("({} '{name} \"{hash}\" {})", include_str!("clj/load_once.clj"), edn::quote(source));
            self.probe(&load, LOAD_TIMEOUT).await?;
            loaded.insert(source);
        }
        Ok(())
    }

    /// A quick evaluation outside every session. Gives the last value, printed.
    pub async fn probe(&self, code: &str, patience: Duration) -> Result<String> {
        let evaluation = async {
            let mut replies = self.tooling.send(Message::op("eval").with("code", code)).await?;
            let (mut value, mut errors, mut has_failed) = (None, String::new(), false);
            loop {
                let reply = replies.next().await?;
                value = reply.text("value").map(String::from).or(value);
                errors += text::head(reply.text("err").unwrap_or_default(), 2000usize.saturating_sub(errors.len()));
                has_failed |= reply.get("ex").is_some() || reply.has_status("error");
                if reply.has_status("done") {
                    ensure!(!has_failed, "the REPL reported an error: {}", errors.trim());
                    return value.context("the REPL gave no value");
                }
            }
        };
        timeout(patience, evaluation).await.unwrap_or_else(|_| bail!(no_answer(patience)))
    }

    /// The data that code gives through `clj-mcp.loaded/answer`.
    pub async fn ask(&self, code: &str, patience: Duration) -> Result<Edn> {
        edn::read_printed(&self.probe(code, patience).await?)
    }

    /// Whether the server answers now, even while evaluations are busy.
    pub async fn check(&self, patience: Duration) -> Result<()> {
        describe(&self.tooling, patience).await.map(drop)
    }
}

async fn describe(connection: &Connection, patience: Duration) -> Result<Message> {
    timeout(patience, connection.ask(Message::op("describe"))).await.unwrap_or_else(|_| bail!(no_answer(patience)))
}

fn no_answer(patience: Duration) -> String {
    format!("it gave no answer in {} ms", patience.as_millis())
}
