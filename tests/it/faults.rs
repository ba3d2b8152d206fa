//! Breaks things on purpose: seeded, bounded, on loopback. `CLJ_MCP_FAULTS=full` runs the long form.

mod killed_daemon;
mod limits;
mod processes;
mod secrets;
mod soak;
mod storage;

use serde_json::{Value, json};

use crate::support::*;

pub fn scale(quick: usize, full: usize) -> usize {
    if std::env::var("CLJ_MCP_FAULTS").is_ok_and(|form| form == "full") { full } else { quick }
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
