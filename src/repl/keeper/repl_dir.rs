//! The files through which a keeper and any daemon know of each other. Their types only ever gain fields.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::{Env, blocking};
use crate::os::platform::{self, ProcessId};
use crate::os::{FileId, home};
use crate::repl::launch::StartRequest;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub command: Vec<String>,
    pub dir: PathBuf,
    /// It listens on the folder's socket, and the keeper offers the loopback port.
    pub private: bool,
    /// Node is to load this first. It cannot be in the command, which is stored, as it joins the client's own options.
    pub node_script: Option<String>,
    /// The port that a user's command is known to take.
    pub port: Option<u16>,
    /// Its input stays open and silent, for a command that may exit at end of input.
    pub holds_input: bool,
    pub restart_on_failure: bool,
    /// Whether to name its port in `.nrepl-port`.
    pub publish: bool,
    /// A restart derives the command from this again. Version 0.1.0 did not store it.
    pub request: Option<StartRequest>,
    /// The command is that of one client's options, which other clients cannot derive.
    pub is_from_options: bool,
    /// What `dir` was at the launch. Another folder may take its path.
    pub folder: Option<FileId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeeperRecord {
    pub keeper: Option<ProcessId>,
    /// The child, which leads its process group.
    pub process: Option<ProcessId>,
    #[serde(rename = "gate_port")]
    pub proxy_port: Option<u16>,
    /// Where the child's output starts in the log.
    pub log_start: u64,
    /// This reads like "exited with status 1".
    pub last_exit: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ReplDir(pub PathBuf);

impl ReplDir {
    pub fn socket(&self) -> PathBuf {
        self.0.join("nrepl")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn launch(&self) -> Result<Launch> {
        self.load("launch.json").context("the launch is unreadable")
    }

    /// The REPL's project and name.
    pub fn owner(&self) -> Option<(PathBuf, String)> {
        self.load("owner.json")
    }

    pub fn record(&self) -> KeeperRecord {
        self.load("record.json").unwrap_or_default()
    }

    pub(super) fn save(&self, record: &KeeperRecord) -> Result<()> {
        self.store("record.json", record)
    }

    /// The port that `process` was found on, which its log may since have lost.
    pub fn found_port(&self, process: ProcessId) -> Option<u16> {
        self.load::<(ProcessId, u16)>("port.json").filter(|found| found.0 == process).map(|found| found.1)
    }

    /// Whether the process that runs now has answered a daemon.
    pub fn has_answered(&self) -> bool {
        self.record().process.and_then(|process| self.found_port(process)).is_some()
    }

    /// Whether any of its processes got as far as serving.
    pub fn has_served(&self) -> bool {
        self.0.join("port.json").exists() || self.socket().exists()
    }

    pub fn save_found_port(&self, process: ProcessId, port: u16) -> Result<()> {
        self.store("port.json", &(process, port))
    }

    /// A lock, unlike a pid, cannot pass to a stranger.
    pub fn has_keeper(&self) -> bool {
        File::open(self.0.join("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub fn is_running(&self) -> bool {
        self.has_keeper() || self.record().process.is_some_and(ProcessId::is_alive)
    }

    pub fn is_stopping(&self) -> bool {
        !self.0.join("launch.json").exists()
    }

    /// This takes no disk space, so it works on a full disk.
    pub fn mark_stopping(&self) {
        let _ = fs::remove_file(self.0.join("launch.json"));
    }

    pub async fn delete(&self) {
        let path = self.0.clone();
        let _ = blocking(move || Ok(fs::remove_dir_all(path)?)).await;
    }

    /// Starts a keeper with the client's environment. The lock is held from before it starts until it ends.
    /// This blocks.
    pub fn start_keeper(&self, owner: (&Path, &str), launch: &Launch, env: &Env) -> Result<()> {
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))?;
        self.store("owner.json", &owner)?;
        self.store("launch.json", launch)?;
        let lock = home::open_lock(&self.0.join("lock"))?;
        lock.lock()?;
        let program = home::sibling_program("clj-mcp")?;
        let mut keeper = env.command(&program);
        keeper.arg("keeper").arg(&self.0).current_dir("/").stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
        platform::detach(&mut keeper).status().with_context(|| format!("cannot run {}", program.display()))?;
        Ok(())
    }

    fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.join(name)).ok()?).ok()
    }

    fn store(&self, name: &str, value: &impl Serialize) -> Result<()> {
        home::write_private(&self.0.join(name), &serde_json::to_vec(value)?)
    }
}
