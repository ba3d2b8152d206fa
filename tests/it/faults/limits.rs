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
    assert_has(&client.err("clojure_edit", edit("huge.clj")), &["MiB"]);
    client.err("read_file", json!({"path": "huge.clj"}));
    client.err("file_edit", json!({"file_path": "huge.clj", "old_string": "a", "new_string": "b"}));
    client.ok("grep", json!({"pattern": "needle"}));

    let deep = "(".repeat(1 << 20);
    world.write("deep.clj", &deep);
    assert_has(&client.err("clojure_edit", edit("deep.clj")), &["512"]);
    assert_has(&client.err("clojure_eval", json!({"code": deep})), &["512"]);
    assert_has(&client.err("clojure_eval", json!({"code": "1 ".repeat(3 << 20)})), &["4 MiB"]);
    client.ok("scratch_pad", pad_write("large", "x".repeat(9 << 20)));
    assert_has(&client.err("scratch_pad", pad_write("larger", "x".repeat(9 << 20))), &["16 MiB"]);

    assert!(client.ok("bash", json!({"command": "head -c 400M /dev/zero | tr '\\0' x"})).len() < 20_000);
    let flood = fake_nrepl(|request, stream| {
        let line = encoded(&reply_to(request).with("out", "x".repeat(1 << 20).as_str()));
        (0..400).take_while(|_| request.text("op") == Some("eval") && stream.write_all(&line).is_ok()).count();
        false
    });
    assert!(client.ok("clojure_eval", json!({"code": "1", "port": flood, "timeout_ms": 170_000})).len() < 11_000);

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
    assert_has(&world.run(&["status"]).err, &["1024 connections"]);
    drop(crowd);
    eventually("room", || (world.run(&["status"]).code == 0).then_some(()));
}
