//! A REPL, a keeper or a client is killed, frozen or deaf.

use std::io::Write;
use std::os::unix::net::UnixStream;

use serde_json::json;

use super::{pad_read, pad_write, processes};
use crate::support::*;

fn start(world: &World) -> (Shim, i64) {
    let mut client = world.client();
    let pid = client.start_repl()["managedPid"].as_str().unwrap().parse().unwrap();
    client.eval("(def kept 5)");
    (client, pid)
}

fn stop(client: &mut Shim) {
    client.ok("clojure_repl", json!({"action": "stop", "confirm_state_loss": true}));
}

#[test]
fn a_frozen_repl_times_out_then_recovers_or_is_stopped() {
    let world = World::new();
    let (mut client, pid) = start(&world);
    kill(pid, libc::SIGSTOP);
    assert_masked(
        client.err("clojure_eval", json!({"code": "1", "timeout_ms": 200})),
        expect![[r#"
            Eval timed out after 200ms. The code may still be running: this REPL could not stop it. Restarting the REPL does."#]],
    );
    assert_masked(
        client.err("clojure_eval", json!({"code": "2", "timeout_ms": 200})),
        expect![
            "Eval timed out after 200ms. Nothing ran: the REPL does not answer. If that lasts, `clojure_repl` can restart a managed one."
        ],
    );
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":false,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"user","namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":1,"stale":false,"observedAt":<time>,"reason":"The REPL is connected, but it gave no answer in 1500 ms."}"#]],
    );
    client.ok("scratch_pad", pad_write("works", true));
    kill(pid, libc::SIGCONT);
    assert_eq!(client.eval("kept"), "5");
    kill(pid, libc::SIGSTOP);
    stop(&mut client);
    assert!(!is_alive(pid));
}

#[test]
fn a_repl_outlives_its_keeper_and_can_still_be_stopped() {
    for signal in [libc::SIGKILL, libc::SIGSTOP] {
        let world = World::new();
        let (mut client, pid) = start(&world);
        let keeper = processes(&world, "keeper")[0];
        kill(keeper, signal);
        assert_eq!(client.eval(r#"(.println System/out "to no one") kept"#), "5");
        world.kill_daemon();
        assert_eq!(client.eval("kept"), "5");
        stop(&mut client);
        assert!(!is_alive(pid) && !is_alive(keeper));
    }
}

#[test]
fn a_repl_killed_behind_a_frozen_keeper_is_reported() {
    let world = World::new();
    let (mut client, pid) = start(&world);
    kill(processes(&world, "keeper")[0], libc::SIGSTOP);
    kill(pid, libc::SIGKILL);
    eventually("the end to be seen", || {
        world.status()["repls"][0]["state"].as_str().filter(|state| state.contains("no longer")).map(drop)
    });
    assert_masked(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            REPL default is no longer running, and its state is gone. `clojure_repl` with action `start` starts another."#]],
    );
    client.start_repl();
    assert_eq!(processes(&world, "keeper").len(), 1);
}

#[test]
fn a_frozen_daemon_is_replaced_by_restart() {
    let world = World::new();
    let mut client = world.client();
    client.ok("scratch_pad", pad_write("kept", 5));
    kill(world.daemon_pid(), libc::SIGSTOP);
    world.run(&["daemon", "restart"]).ok();
    assert_eq!(pad_read(&mut client, "kept"), "5");
}

#[test]
fn clients_that_freeze_never_read_or_drop_mid_message_harm_no_other() {
    let world = World::new();
    let mut other = world.client();
    let mut frozen = world.client();
    (0..50).for_each(|_| _ = frozen.begin("tools/list", json!({})));
    kill(frozen.child.id().into(), libc::SIGSTOP);

    let connect = || UnixStream::connect(world.state().join("daemon.sock")).unwrap();
    let hello = json!({"cwd": world.project});
    let client =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "deaf", "version": "1"}});
    let opening =
        format!("{hello}\n{}\n", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client}));
    for cut in (0..opening.len()).step_by(7) {
        connect().write_all(&opening.as_bytes()[..cut]).unwrap();
    }
    let mut half = std::net::TcpStream::connect(world.http("").url.authority()).unwrap();
    half.write_all(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{").unwrap();

    // The daemon stops reading from a client that does not read, so these writes come to block.
    let mut deaf = connect();
    deaf.write_all(opening.as_bytes()).unwrap();
    deaf.set_write_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
    let mut ask = |id| writeln!(deaf, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"})).is_ok();
    assert!((1..20_000).any(|id| !ask(id)));

    other.ok("scratch_pad", pad_write("works", true));
    assert_eq!(pad_read(&mut world.http_client(), "works"), "true");
    kill(frozen.child.id().into(), libc::SIGCONT);
    assert!(frozen.response(51)["result"]["tools"].is_array());
}
