//! What a watched build's own compiler says of the files as they are on disk.
//!
//! The compiler works on a copy of the build's state, so its answer waits for no file event. The runtime is then asked
//! whether it has loaded what the watch compiled.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::ENTER;
use crate::live::ANSWER_TIMEOUT;
use crate::project::index::Snapshot;
use crate::repl::Runtime;
use crate::repl::helper::{Function, Helper, LOADED};

const LOAD_RECORD: &str = include_str!("load_record.js");

pub static BUILDS: Helper =
    Helper { name: "clj-mcp.cljs-builds", source: include_str!("clj/builds.clj"), needs: &[&LOADED, &LOADS] };
static LOADS: Helper = Helper { name: "clj-mcp.cljs-loads", source: include_str!("clj/loads.clj"), needs: &[] };
static SHADOW: Helper = Helper { name: "clj-mcp.shadow", source: include_str!("clj/shadow.clj"), needs: &[&BUILDS] };
static FIGWHEEL: Helper =
    Helper { name: "clj-mcp.figwheel", source: include_str!("clj/figwheel.clj"), needs: &[&BUILDS] };
static LIST: Function<[(); 0], Vec<Build>> = Function::new(&ENTER, "builds");
static STATUS: Function<(Build, String, Wait, &str), Status> = Function::new(&BUILDS, "status");

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    Shadow,
    Figwheel,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Build {
    pub tool: Tool,
    pub id: String,
    /// This many JavaScript runtimes are connected.
    pub runtimes: usize,
}

/// What to do when the watch has not yet compiled the files.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    No,
    /// A watch notices a change within a few seconds.
    Briefly,
    /// After that, it is told to compile, and to send the runtime what that lacks.
    ThenCompile,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Status {
    pub error: Option<String>,
    pub warnings: Vec<Warning>,
    /// The files compile, and the watch has not yet done so.
    pub is_behind: bool,
    /// This is `None` if no runtime was asked, or none answered.
    pub loads: Option<Loads>,
}

/// How the runtime that evaluates differs from what the watch has compiled.
#[derive(Deserialize)]
pub struct Loads {
    /// This is new whenever a page is loaded or a process starts.
    pub runtime: String,
    pub address: Option<String>,
    pub missed: Vec<String>,
    /// These were compiled before our record of the runtime began.
    pub unsure: Vec<String>,
    /// These were compiled again, and are marked to be loaded only once.
    pub pinned: Vec<String>,
    pub failures: Vec<LoadFailure>,
}

#[derive(Deserialize)]
pub struct LoadFailure {
    pub namespace: String,
    pub message: String,
}

#[derive(Deserialize, PartialEq)]
pub struct Warning {
    pub path: String,
    pub line: usize,
    pub message: String,
}

pub async fn watched(runtime: &Runtime) -> Result<Vec<Build>> {
    if runtime.has_cljs() { runtime.call(&LIST, [], ANSWER_TIMEOUT).await } else { Ok(Vec::new()) }
}

/// This changes whenever a source file does.
pub fn version(index: &Snapshot) -> String {
    let mut hasher = Xxh3::new();
    for source in &index.sources {
        hasher.update(source.path.as_os_str().as_encoded_bytes());
        hasher.update(&source.hash.to_le_bytes());
    }
    hasher.digest().to_string()
}

impl Build {
    /// Loads the helper that knows its tool.
    pub async fn load_driver(&self, runtime: &Runtime) -> Result<()> {
        runtime.load(if self.tool == Tool::Shadow { &SHADOW } else { &FIGWHEEL }).await
    }

    /// The work goes on if the caller stops waiting, and the JVM keeps the answer for as long as `version` holds.
    pub async fn status(
        &self,
        runtime: &Arc<Runtime>,
        version: String,
        wait: Wait,
        timeout: Duration,
    ) -> Result<Status> {
        let (build, runtime) = (self.clone(), runtime.clone());
        let asking = tokio::spawn(async move {
            build.load_driver(&runtime).await?;
            runtime.call(&STATUS, (build, version, wait, LOAD_RECORD), timeout).await
        });
        asking.await?
    }
}

/// Gives the name as its tool writes it.
impl std::fmt::Display for Build {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}", if self.tool == Tool::Shadow { ":" } else { "" }, self.id)
    }
}
