//! Breaks things on purpose: seeded, bounded, on loopback. `CLJ_MCP_FAULTS=full` runs the long form.

mod killed_daemon;
mod killed_refactorings;
mod killed_runs;
mod limits;
mod processes;
mod secrets;
mod soak;
mod storage;

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

pub fn scale(quick: usize, full: usize) -> usize {
    if std::env::var("CLJ_MCP_FAULTS").is_ok_and(|form| form == "full") { full } else { quick }
}

/// The same numbers in every run.
struct Random(u64);

impl Random {
    fn new() -> Self {
        Self(0x9e37_79b9_7f4a_7c15)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }

    /// The pause is a fault's random moment, not a wait for anything.
    fn pause(&mut self, longest: Duration) {
        std::thread::sleep(longest * self.below(1000) as u32 / 1000);
    }
}

/// Whether a call was answered as done.
fn is_done(response: &Value) -> bool {
    response["result"].is_object() && response["result"]["isError"] != true
}

/// Begins a call, and kills the daemon when `moment` returns. Gives the call's response.
fn cut_short(world: &World, client: &mut Shim, tool: &str, arguments: Value, moment: impl FnOnce()) -> Value {
    client.tools();
    let daemon = world.daemon_pid();
    let call = client.begin_call(tool, arguments);
    moment();
    kill(daemon, libc::SIGKILL);
    // Its lock cannot tell, since the call may start the next daemon.
    let threads = || std::fs::read_dir(format!("/proc/{daemon}/task")).into_iter().flatten().count();
    eventually("the daemon to die", || (!is_alive(daemon) && threads() <= 1).then_some(()));
    client.response(call)
}

/// The records of every session's journal.
fn journal_files(world: &World) -> Vec<std::path::PathBuf> {
    let inside = |folder: std::path::PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    inside(world.state().join("undo")).flat_map(inside).collect()
}

fn pad_write(key: &str, value: impl Into<Value>) -> Value {
    json!({"op": "set_path", "path": [key], "value": value.into()})
}

fn pad_read(client: &mut impl Mcp, key: &str) -> String {
    client.ok("scratch_pad", json!({"op": "get_path", "path": [key]}))
}

/// The pids of this world's processes whose command line holds `word`.
fn processes(world: &World, word: &str) -> Vec<i64> {
    let own = format!("HOME={}\0", world.home.display());
    let holds = |pid: i64, file, text: &str| {
        std::fs::read(format!("/proc/{pid}/{file}")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    let pids =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| holds(*pid, "environ", &own) && holds(*pid, "cmdline", word)).collect()
}
