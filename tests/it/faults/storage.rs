//! A full disk, a damaged database, and things deleted from under the daemon.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::{pad_read, pad_write};
use crate::support::*;

/// A small file system of the test's own.
struct Disk(PathBuf);

impl Disk {
    fn mount(dir: PathBuf) -> Self {
        std::fs::create_dir_all(&dir).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=3m", "tmpfs"]).arg(&dir).output().unwrap();
        let why = String::from_utf8_lossy(&mount.stderr);
        assert!(mount.status.success(), "This test needs the right to mount a tmpfs: {why}");
        Self(dir)
    }

    fn fill(&self) {
        assert!(std::fs::write(self.0.join("ballast"), vec![1; 4 << 20]).is_err());
    }

    fn free(&self) {
        std::fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_disk_gives_clear_errors_and_loses_nothing() {
    as_root(work_on_a_full_disk);
}

fn work_on_a_full_disk() {
    let mut disks = Vec::new();
    let world = World::new();
    disks.extend([world.state(), world.project.clone()].map(Disk::mount));
    let mut client = world.client_with(&[":write-file-guard", "false"]);
    client.start_repl();
    client.eval("(def kept 5)");
    client.ok("scratch_pad", pad_write("plan", "old"));
    world.write("a.clj", "(def a 1)\n");
    disks.iter().for_each(Disk::fill);

    let large = "x".repeat(100_000);
    assert_masked(
        client.err("scratch_pad", pad_write("plan", &*large)),
        expect!["The disk that holds the daemon's database is full, so nothing was stored."],
    );
    assert_eq!(pad_read(&mut client, "plan"), "\"old\"");
    let write = json!({"file_path": "a.clj", "content": format!("(def a \"{large}\")\n")});
    assert_masked(
        client.err("file_write", write.clone()),
        expect![[r#"
            The write failed: No space left on device (os error 28)
            Nothing was written to <root>/project/a.clj."#]],
    );
    assert_eq!(world.read("a.clj"), "(def a 1)\n");
    let refusal = client.err("clojure_repl", json!({"action": "start", "name": "other"}));
    assert_masked(
        mask(refusal, r"/\.tmp\w+", "/<draft>"),
        expect![[r#"
            {"schemaVersion":1,"error":"No REPL was started in <root>/project: /usr/bin/clojure is Debian's launcher, not the Clojure CLI (clojure.org/guides/install_clojure); and cannot write <root>/home/.local/state/clj-mcp/serve.clj: No space left on device (os error 28) at path \"<root>/home/.local/state/clj-mcp/<draft>\"; and `bb` is not on this client's PATH (/usr/bin:/bin)."}"#]],
    );
    assert_eq!(
        client.eval(r#"(ns lab) (dotimes [_ 20000] (.println System/out "the log is full too")) user/kept"#),
        "5"
    );

    disks.iter().for_each(Disk::free);
    client.ok("scratch_pad", pad_write("plan", "new"));
    client.ok("file_write", write);
    world.kill_daemon();
    assert_eq!(pad_read(&mut client, "plan"), "\"new\"");
}

#[test]
fn a_damaged_database_is_kept_aside_and_repls_are_still_adopted() {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    client.eval("(def kept 5)");
    let database = world.state().join("state.db");
    for (round, start) in [0, 4096].into_iter().enumerate() {
        world.run(&["daemon", "stop"]).ok();
        // Closing the last connection folds the write-ahead log into the file.
        rusqlite::Connection::open(&database).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        let mut bytes = std::fs::read(&database).unwrap();
        bytes[start..start + 8192].fill(0xa5);
        std::fs::write(&database, &bytes).unwrap();

        assert_eq!(client.eval("kept"), "5");
        let files = std::fs::read_dir(world.state()).unwrap().flatten().map(|entry| entry.path());
        let aside: Vec<Vec<u8>> = files
            .filter(|file| file.to_str().unwrap().contains("damaged"))
            .map(|file| std::fs::read(file).unwrap())
            .collect();
        assert!(aside.contains(&bytes) && aside.len() > round);
        assert_eq!(world.run(&["status"]).ok().matches("A damaged database").count(), round + 1);
    }
    assert_masked(
        mask(world.run(&["status"]).ok(), r"damaged-\S+", "damaged-<time>"),
        expect![[r#"
            clj-mcpd <version>, pid <pid>
            HTTP: http://127.0.0.1:<port>/mcp, with the token in <root>/home/.local/state/clj-mcp/token
            A damaged database, with the scratch pads of its time, is kept as <root>/home/.local/state/clj-mcp/state.db.damaged-<time>
            A damaged database, with the scratch pads of its time, is kept as <root>/home/.local/state/clj-mcp/state.db.damaged-<time>
            REPLs: 1
              default (managed, ready, clj, pid <pid>, 127.0.0.1:<port>) in <root>/project
            Sessions: 1
              test#1 (connected) in <root>/project
        "#]],
    );
}

#[test]
fn a_database_from_a_newer_release_is_left_alone() {
    let world = World::new();
    std::fs::create_dir_all(world.state()).unwrap();
    rusqlite::Connection::open(world.state().join("state.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 999")
        .unwrap();
    assert_masked(
        world.run(&["daemon", "start"]).transcript(),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: the daemon failed to start: cannot open <root>/home/.local/state/clj-mcp/state.db: it has format 999, from a newer clj-mcp; upgrade this one
        "#]],
    );
}

#[test]
fn a_deleted_socket_is_bound_again_by_the_same_daemon() {
    let world = World::new();
    let mut connected = world.client();
    let pid = world.daemon_pid();
    for _ in 0..2 {
        std::fs::remove_file(world.state().join("daemon.sock")).unwrap();
        connected.ok("scratch_pad", pad_write("works", true));
        assert_eq!(pad_read(&mut world.client(), "works"), "true");
        std::fs::remove_file(world.state().join("daemon.sock")).unwrap();
        assert_eq!(world.daemon_pid(), pid);
    }
}

#[test]
fn a_deleted_project_gives_clear_errors_until_it_is_back() {
    let world = World::new();
    let elsewhere = world.home.join("doomed");
    std::fs::create_dir(&elsewhere).unwrap();
    let mut client = world.client_with(&[":project-dir", elsewhere.to_str().unwrap()]);
    client.start_repl();
    std::fs::remove_dir_all(&elsewhere).unwrap();
    assert_has(&client.err("clojure_eval", json!({"code": "1"})), &["`clojure_repl` with action `start`"]);
    assert_masked(client.err("grep", json!({"pattern": "x"})), expect!["There is no such file: <root>/home/doomed"]);
    assert_masked(
        client.err("clojure_repl", json!({"action": "start", "name": "other"})),
        expect![[r#"
            {"schemaVersion":1,"error":"The folder <root>/home/doomed is gone, so no REPL was started."}"#]],
    );
    assert_masked(
        client.err("file_write", json!({"file_path": "src/lost.txt", "content": "x"})),
        expect!["The project's folder, <root>/home/doomed, was deleted or moved, so nothing was written."],
    );
    world.client().ok("scratch_pad", pad_write("works", true));
    std::fs::create_dir(&elsewhere).unwrap();
    client.ok("file_write", json!({"file_path": "back.txt", "content": "x"}));
    assert_masked(
        client.ok("grep", json!({"pattern": "x"})),
        expect![[r#"
            Found 1 file
            <root>/home/doomed/back.txt"#]],
    );
}
