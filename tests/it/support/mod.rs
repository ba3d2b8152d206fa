//! What tests and benchmarks share: a private world, MCP clients, and real nREPL servers.
#![allow(dead_code, unused_imports, reason = "the tests and the benchmarks each use a part")]

pub mod fake_nrepl;
mod fixture;
mod http;
mod mcp;
mod root;
pub mod runtimes;
mod snapshot;
mod varying;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub use expect_test::{Expect, expect};
pub use http::{Http, HttpResponse};
pub use mcp::{Answer, Mcp, Shim};
pub use root::as_root;
pub use snapshot::{assert_reply, mask};
pub use varying::assert_masked;
pub use world::{Ran, World};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Waits for a state that announces itself by no event.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs cases that share something costly, such as a JVM. One that fails does not hide the rest.
#[track_caller]
pub fn run_each<Case>(cases: impl IntoIterator<Item = Case>, mut run: impl FnMut(Case)) {
    let outcomes = cases.into_iter().map(|case| catch_unwind(AssertUnwindSafe(|| run(case))));
    assert_eq!(outcomes.filter(Result::is_err).count(), 0, "cases failed; each is reported above");
}

/// Signals a process that the test started, or its group when `pid` is negative.
pub fn kill(pid: i64, signal: libc::c_int) {
    assert!(pid.abs() > 1);
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}

pub fn is_alive(pid: i64) -> bool {
    clj_mcp::os::platform::ProcessId::of(pid as u32).is_some()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
    }
}
