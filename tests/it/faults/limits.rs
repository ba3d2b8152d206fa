//! Input past a limit is refused by a daemon that is allowed little memory.

use std::io::Write;

use serde_json::json;

use super::{pad_read, pad_write};
use crate::support::fake_nrepl::{encoded, fake_nrepl, reply_to};
use crate::support::*;

#[test]
fn each_limit_refuses_under_a_cap_on_memory() {
    let world = World::new();
    let mut client = world.client_with(&[":write-file-guard", "false"]);
    let pid = world.daemon_pid();
    Ran::of(world.program("prlimit").args([format!("--pid={pid}"), format!("--data={}", 256 << 20)]), b"").ok();

    std::fs::File::create(world.project.join("huge.clj")).unwrap().set_len(8 << 30).unwrap();
    let edit = |file| json!({"file_path": file, "form_type": "def", "form_identifier": "a", "operation": "replace", "content": "(def a 2)"});
    assert_masked(
        client.err("clojure_edit", edit("huge.clj")),
        expect!["<root>/project/huge.clj is larger than 16 MiB, the most that can be edited."],
    );
    assert_masked(
        client.err("read_file", json!({"path": "huge.clj"})),
        expect![[r#"
            <root>/project/huge.clj holds NUL bytes, so it is binary or UTF-16. Only UTF-8 text is supported."#]],
    );
    assert_masked(
        client.err("file_edit", json!({"file_path": "huge.clj", "old_string": "a", "new_string": "b"})),
        expect!["<root>/project/huge.clj is larger than 16 MiB, the most that can be edited."],
    );
    assert_masked(client.ok("grep", json!({"pattern": "needle"})), expect!["No files found"]);

    let deep = "(".repeat(1 << 20);
    world.write("deep.clj", &deep);
    assert_masked(
        client.err("clojure_edit", edit("deep.clj")),
        expect![[r#"
            The file does not parse: line 1, column 513: forms nest more than 512 deep. Fix that first, with paren_repair or file_edit.
            Nothing was written to <root>/project/deep.clj."#]],
    );
    assert_masked(
        client.err("clojure_eval", json!({"code": deep})),
        expect![[r#"
            The code does not read, so nothing ran: line 1, column 513: forms nest more than 512 deep"#]],
    );
    assert_masked(
        client.err("clojure_eval", json!({"code": "1 ".repeat(3 << 20)})),
        expect!["The code is over the limit of 4 MiB. Load it from a file."],
    );
    client.ok("scratch_pad", pad_write("large", "x".repeat(9 << 20)));
    assert_masked(
        client.err("scratch_pad", pad_write("larger", "x".repeat(9 << 20))),
        expect![[r#"
            The scratch pad would pass its limit of 16 MiB, so it was not changed. Delete what is no longer needed."#]],
    );

    let printed = client.ok("bash", json!({"command": "head -c 400M /dev/zero | tr '\\0' x"}));
    assert!(printed.len() < 20_000);
    assert_masked(
        mask(printed, "x{100,}", "<xs>"),
        expect![[r#"
            Exit code: 0
            Standard output:
            <xs>
            ... (truncated) 419422400 bytes left out ...
            <xs>"#]],
    );
    let flood = fake_nrepl(|request, stream| {
        let line = encoded(&reply_to(request).with("out", "x".repeat(1 << 20).as_str()));
        (0..400).take_while(|_| request.text("op") == Some("eval") && stream.write_all(&line).is_ok()).count();
        false
    });
    let printed = client.ok("clojure_eval", json!({"code": "1", "port": flood, "timeout_ms": 170_000}));
    assert!(printed.len() < 11_000);
    assert_masked(
        mask(printed, "x{100,}", "<xs>"),
        expect![[r#"
            ;; REPL localhost:<port>.
            <xs> ... RESULT TRUNCATED
            [419420464 bytes cut; `repl_output` with id <id> and offset 7500 reads on]
            <xs>
            => 1"#]],
    );

    let mut endless = std::os::unix::net::UnixStream::connect(world.state().join("daemon.sock")).unwrap();
    assert!((0..400).any(|_| endless.write_all(&[b' '; 1 << 20]).is_err()));
    client.ok("scratch_pad", pad_write("works", true));
    assert_eq!((pad_read(&mut client, "works"), world.daemon_pid()), ("true".into(), pid));
}

#[test]
fn a_connection_past_the_limit_is_told_why() {
    clj_mcp::os::platform::raise_file_limit();
    let world = World::new();
    world.run(&["daemon", "start"]).ok();
    let connect = |_| {
        let mut stream = std::os::unix::net::UnixStream::connect(world.state().join("daemon.sock")).unwrap();
        let _ = stream.write_all(b"{}\n");
        stream
    };
    let crowd: Vec<_> = (0..1025).map(connect).collect();
    assert_masked(
        world.run(&["status"]).transcript(),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: the daemon already serves 1024 connections; close some clients
        "#]],
    );
    drop(crowd);
    eventually("room", || (world.run(&["status"]).code == 0).then_some(()));
}
