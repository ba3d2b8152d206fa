use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::support::{eventually, expect};

fn undo() -> Value {
    json!({"operation": "undo"})
}

#[test]
fn changes_by_any_tool_are_taken_back_in_turn_across_a_daemon_restart() {
    let world = World::new();
    world.write("src/a.clj", b"\xef\xbb\xbf(ns a)\r\n;; caf\xe9\r\n(def x 1)\r\n");
    let (mut client, mut states) = (world.client(), Vec::new());
    client.ok("read_file", json!({"path": "src/a.clj", "collapsed": false}));
    for (tool, arguments) in [
        ("file_edit", json!({"file_path": "src/a.clj", "old_string": "x 1", "new_string": "x 2"})),
        ("file_write", json!({"file_path": "deep/er/notes.txt", "content": "new"})),
        ("clojure_refactor", rename("a", "b.c")),
    ] {
        states.push(contents(&world.project));
        client.ok(tool, arguments);
    }
    world.kill_daemon();
    let mut replies = Vec::new();
    while let Some(state) = states.pop() {
        replies.push(client.ok("clojure_refactor", undo()));
        assert!(contents(&world.project) == state);
    }
    replies.push(client.err("clojure_refactor", undo()));
    assert_reply(
        replies.join("\n"),
        expect![[r#"
        Undid the rename of a. Restored: src/a.clj. 2 more can be undone.
        Undid the edit of deep/er/notes.txt. Deleted: deep/er/notes.txt. 1 more can be undone.
        Undid the edit of src/a.clj. Restored: src/a.clj. 0 more can be undone.
        This session has no change to undo."#]],
    );
    assert!(!world.project.join("deep").exists() && !world.project.join("src/b").exists());
}

#[test]
fn later_work_is_never_lost() {
    let world = World::with_files(";;- src/a.clj\n(ns a)\n(def x 1)\n;;- src/b.clj\n(ns b (:require a))\na/x");
    let mut client = world.client();
    client.ok("clojure_refactor", rename("a/x", "y"));
    world.write("src/b.clj", world.read("src/b.clj") + ";; Mine.\n");
    let before = contents(&world.project);
    assert_reply(
        client.err("clojure_refactor", undo()),
        expect![
            "<root>/project/src/b.clj has changed since the rename of a/x, so nothing was undone: that later work would be lost."
        ],
    );
    assert!(contents(&world.project) == before);
}

#[test]
fn a_read_only_file_stops_a_rename_and_an_undo_before_any_write() {
    let world = World::with_files(";;- src/a.clj\n(ns a)\n(def x 1)\n;;- src/b.clj\n(ns b (:require a))\na/x");
    let mut client = world.client();
    client.ok("clojure_refactor", rename("a/x", "y"));
    std::fs::set_permissions(world.project.join("src/b.clj"), PermissionsExt::from_mode(0o444)).unwrap();
    let before = contents(&world.project);
    let replies = [undo(), rename("a/y", "z"), rename("b", "c")].map(|call| client.err("clojure_refactor", call));
    assert_reply(
        replies.join("\n"),
        expect![[r#"
        <root>/project/src/b.clj is read-only, so nothing was undone.
        This must change what is read-only: src/b.clj.
        Nothing was changed.
        This must change what is read-only: src/b.clj.
        Nothing was changed."#]],
    );
    assert!(contents(&world.project) == before);
}

#[test]
fn a_rename_never_passes_over_a_file_that_is_being_written() {
    let world = World::with_files(";;- src/a.clj\n(ns a)\n(def x 1)");
    let callers = (0..40).map(|n| world.write(format!("src/u{n}.clj"), format!("(ns u{n} (:require a))\na/x\n")));
    let (busy, mut client, is_over) = (Vec::from_iter(callers).swap_remove(20), world.client(), AtomicBool::new(false));
    let dry_run = json!({"operation": "rename", "symbol": "a/x", "to": "y", "dry_run": true});
    let replies: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut file = std::fs::File::options().append(true).open(&busy).unwrap();
            while !is_over.load(Ordering::Relaxed) {
                file.write_all(b" ").unwrap();
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        let replies = (0..10).map(|_| client.call("clojure_refactor", dry_run.clone()).text).collect();
        is_over.store(true, Ordering::Relaxed);
        replies
    });
    for reply in replies {
        assert!(
            reply.contains("41 places in 41 files") || reply.starts_with("Another program changed src/u20.clj"),
            "{reply}"
        );
    }
}

#[test]
fn a_session_undoes_only_its_own_changes() {
    let world = World::with_files(";;- src/a.clj\n(ns a)\n(def x 1)");
    let (mut first, mut second) = (world.client(), world.client());
    first.ok("clojure_refactor", rename("a/x", "y"));
    assert_reply(second.err("clojure_refactor", undo()), expect!["This session has no change to undo."]);
}

#[test]
fn only_the_latest_changes_are_kept() {
    let world = World::new();
    let (mut client, limit) = (world.client(), clj_mcp::edit::journal::MAX_CHANGES);
    for version in 0..limit + 2 {
        client.ok("file_write", json!({"file_path": "a.txt", "content": version.to_string()}));
    }
    let undone = std::iter::repeat_with(|| client.call("clojure_refactor", undo())).take_while(|it| !it.is_error);
    assert_eq!((undone.count(), world.read("a.txt")), (limit, "1".into()));
}

#[test]
fn a_daemon_that_is_killed_midway_changes_all_files_or_none() {
    let world = World::with_files(";;- src/a.clj\n(ns a)\n(def old 1)");
    for number in 0..300 {
        world.write(format!("src/b{number:03}.clj"), format!("(ns b{number:03} (:require a))\na/old\n"));
    }
    let (before, mut client) = (contents(&world.project), world.client());
    let daemon = world.daemon_pid();
    client.begin_call("clojure_refactor", rename("a/old", "fresh"));
    // The files are written in the order of their paths, so this is the first of them.
    while !world.read("src/a.clj").contains("fresh") {
        std::thread::yield_now();
    }
    crate::support::kill(daemon, libc::SIGKILL);
    eventually("the daemon to die", || (!crate::support::is_alive(daemon)).then_some(()));
    let is_whole = || {
        let now = contents(&world.project);
        now == before || now.values().all(|bytes| String::from_utf8_lossy(bytes).contains("fresh"))
    };
    world.client().tools();
    eventually("the next daemon to take the change back", || is_whole().then_some(()));
}
