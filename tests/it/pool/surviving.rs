//! What is kept, and what is said, when a client, the daemon or a REPL ends.

use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use super::pid_of;
use crate::support::runtimes::Runtime;
use crate::support::*;

#[test]
fn nothing_is_lost_when_the_client_or_the_daemon_is_killed() {
    for world in [World::new(), World::new().with_recent_jvm()] {
        let mut first = world.client();
        let pid = pid_of(&first.start_repl());
        first.ok("scratch_pad", json!({"op": "set_path", "path": ["plan"], "value": "ship"}));
        first.eval("(ns lab) (def kept 5) :last");
        let state = |client: &mut Shim| {
            assert_eq!(client.ok("scratch_pad", json!({"op": "get_path", "path": ["plan"]})), "\"ship\"");
            let code = format!("(do (prn kept (str *ns*) (= {pid} (.pid (java.lang.ProcessHandle/current)))) *1)");
            client.ok("clojure_eval", json!({"code": code}))
        };
        drop(first);
        let mut second = world.client();
        assert_masked(
            state(&mut second),
            expect![[r#"
                5 "lab" true
                => :last"#]],
        );
        world.kill_daemon();
        assert_masked(
            state(&mut second),
            expect![[r#"
                ;; REPL default on port <port>, in <root>/project.
                5 "lab" true
                => :last
                ;; Now in namespace lab."#]],
        );
        assert_eq!(second.eval(r#"(str "got:" (read-line))"#), r#""got:""#);
    }
}

#[test]
fn a_call_in_flight_fails_once_and_is_never_sent_again() {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    client.eval("(def runs (atom 0)) (def started (promise))");
    let id = client.begin_call(
        "clojure_eval",
        json!({"code": "(swap! runs inc) (deliver started 1) @(promise)", "timeout_ms": 170_000}),
    );
    world.run(&["eval", "@started"]).ok();
    world.kill_daemon();
    assert_masked(
        client.response(id)["error"]["message"].as_str().unwrap(),
        expect![[r#"
            The clj-mcp daemon stopped during this call, so its outcome is unknown. It was not sent again. REPLs and the scratch pad are kept: check what took effect, then go on."#]],
    );
    assert_masked(
        client.ok("clojure_eval", json!({"code": "@runs"})),
        expect![[r#"
            ;; REPL default on port <port>, in <root>/project.
            ;; An evaluation from before the daemon restarted is still running, and its outcome will be unknown. `clojure_repl` with action `interrupt` stops it.
            => 1"#]],
    );
    assert_masked(
        client.ok("clojure_repl", json!({"action": "interrupt"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"user","activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"interrupt","note":"An earlier evaluation has stopped."}"#]],
    );
}

#[test]
fn clients_come_and_go_around_one_repl() {
    let world = World::new();
    assert!(world.client().close().success());
    assert_eq!(world.status()["repls"], json!([]));
    let pids: Vec<i64> = std::thread::scope(|scope| {
        let start = || {
            let mut client = world.client();
            let pid = pid_of(&client.start_repl());
            assert!(client.close().success());
            pid
        };
        let starts: Vec<_> = (0..5).map(|_| scope.spawn(start)).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    let repls = &world.status()["repls"];
    assert_eq!(repls.as_array().unwrap().len(), 1);
    assert_eq!(pids, [repls[0]["pid"].as_i64().unwrap(); 5]);
    assert_eq!((&repls[0]["name"], &repls[0]["ownership"]), (&json!("default"), &json!("managed")));
}

#[test]
fn a_repl_that_comes_back_on_another_port_is_found() {
    let world = World::new();
    let (old, mut client) = (world.nrepl(Runtime::OldJvm), world.client());
    client.eval("(ns lab)");
    let port = old.port;
    drop(old);
    eventually("the loss to be seen", || (world.status()["repls"][0]["state"] != "ready").then_some(()));
    let stale = client.err("clojure_eval", json!({"code": "1"}));
    assert!(stale.starts_with(&format!("Failed to connect to nREPL server on port {port}")), "{stale}");
    assert_has(&stale, &[&format!("127.0.0.1:{port}"), &format!("[::1]:{port}")]);
    assert_masked(
        &stale,
        expect![[r#"
            Failed to connect to nREPL server on port <port>: tried 127.0.0.1:<port> (connection refused), [::1]:<port> (connection refused). The port came from <root>/project/.nrepl-port, which may be stale. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );

    let new = world.nrepl(Runtime::OldJvm);
    assert_masked(
        client.ok("clojure_eval", json!({"code": "(ns lab)"})),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project. The REPL that you used before is no longer there, so its earlier state is gone.
            => nil
            ;; Now in namespace lab."#]],
    );
    let port = new.port.to_string();
    drop(new);
    let _same_port = runtimes::Nrepl::start(world.nrepl_command(Runtime::OldJvm).args(["--port", &port]));
    let text = client.ok("clojure_eval", json!({"code": "(clj-mcp.repl-tools/doc-namespace 'user)", "port": port}));
    assert_masked(
        &text,
        expect![[r#"
            ;; This REPL has restarted, so its earlier state is gone.
            user has no docstring.
            => nil"#]],
    );
}

#[test]
fn a_crash_is_reported_with_its_status_and_log() {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    let text =
        client.err("clojure_eval", json!({"code": r#"(do (.println System/err "last words") (System/exit 3))"#}));
    assert_masked(
        &text,
        expect![[r#"
            The evaluation was cut off. REPL default exited with status 3, and its state is gone. `clojure_repl` with action `start` starts another.
            Its last output:
            last words
            ;; REPL default on port <port>, in <root>/project."#]],
    );
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":false,"name":"default","project":"<root>/project","host":"127.0.0.1","port":null,"ownership":"managed","managedPid":null,"namespace":null,"namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":1,"stale":false,"observedAt":<time>,"reason":"REPL default exited with status 3, and its state is gone. `clojure_repl` with action `start` starts another.\nIts last output:\nlast words"}"#]],
    );
    assert_masked(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            REPL default exited with status 3, and its state is gone. `clojure_repl` with action `start` starts another.
            Its last output:
            last words"#]],
    );
    assert_masked(
        world.run(&["repl", "list"]).ok(),
        expect![[r#"
            default (managed, exited with status 3) in <root>/project
        "#]],
    );
    assert_masked(
        client.ok("clojure_repl", json!({"action": "start"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":null,"activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"start"}"#]],
    );
    assert_masked(
        client.ok("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            ;; REPL default on port <port>, in <root>/project. The REPL that you used before is no longer there, so its earlier state is gone.
            => 1"#]],
    );
}

#[test]
fn a_failed_repl_restarts_when_asked_to() {
    let world = World::new();
    let mut client = world.client_with(&[":repl-restart", ":on-failure"]);
    let first = pid_of(&client.start_repl());
    client.eval("(ns lab)");
    kill(first, libc::SIGKILL);
    eventually("another process", || world.status()["repls"][0]["pid"].as_i64().filter(|pid| *pid != first));
    let text = client.ok("clojure_eval", json!({"code": "(str *ns*)", "timeout_ms": 170_000}));
    assert_masked(
        &text,
        expect![[r#"
            ;; This REPL was killed by signal 9 and was restarted, so its earlier state is gone.
            => "user""#]],
    );
}

#[test]
fn a_process_that_reuses_the_pid_is_not_adopted() {
    let world = World::new();
    let pid = pid_of(&world.client().start_repl());
    world.kill_daemon();
    let record_file = world.state().join("repls/1/record.json");
    let mut record: Value = serde_json::from_slice(&std::fs::read(&record_file).unwrap()).unwrap();
    let keeper = record["keeper"]["pid"].as_i64().unwrap();
    for process in [keeper, pid] {
        kill(process, libc::SIGKILL);
        eventually("a process to die", || (!is_alive(process)).then_some(()));
    }
    let mut stranger = world.program("sleep").arg("600").process_group(0).spawn().unwrap();
    (record["process"]["pid"], record["keeper"]["pid"]) = (stranger.id().into(), stranger.id().into());
    std::fs::write(&record_file, record.to_string()).unwrap();

    assert_masked(
        world.client().err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            REPL default is no longer running, and its state is gone. `clojure_repl` with action `start` starts another."#]],
    );
    world.run(&["daemon", "stop", "--all"]).ok();
    assert!(stranger.try_wait().unwrap().is_none());
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
}
