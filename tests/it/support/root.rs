//! Tests that mount a disk or act as a second user, whoever runs them.

use std::process::Command;

use super::Ran;

/// Runs `test` as root. For anyone else it runs the calling test again, as root of a user namespace of its own.
#[track_caller]
pub fn as_root(test: impl FnOnce()) {
    if unsafe { libc::geteuid() } == 0 {
        return test();
    }
    let thread = std::thread::current();
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--map-auto", "--mount"]).arg(std::env::current_exe().unwrap());
    let ran = Ran::of(again.args(["--exact", thread.name().expect("a test's own thread")]), b"");
    assert!(
        ran.out.contains("running 1 test"),
        "This test needs root, or else user namespaces, the uidmap package and a range in /etc/subuid: {}",
        ran.err
    );
    ran.ok();
}
