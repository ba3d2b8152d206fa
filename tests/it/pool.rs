//! The lives of managed and attached REPLs.

mod actions;
mod command_line;
mod launching;
mod status;
mod surviving;

use serde_json::Value;

fn pid_of(status: &Value) -> i64 {
    status["managedPid"].as_str().unwrap().parse().unwrap()
}
