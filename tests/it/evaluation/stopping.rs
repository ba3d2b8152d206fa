//! Code that runs long: timeouts, interrupts and cancellation.

use serde_json::json;

use super::{await_output, id_in, managed, success, timed_out};
use crate::support::runtimes::Runtime;
use crate::support::*;

#[test]
fn a_managed_jvm_stops_a_loop_that_ignores_interrupts() {
    for world in [World::new(), World::new().with_recent_jvm()] {
        let mut client = world.client();
        client.start_repl();
        client.eval("(def spinner (promise))");
        let spin = "(do (deliver spinner (Thread/currentThread)) (loop [n 0] (recur (unchecked-inc n))))";
        assert_masked(
            timed_out(&mut client, spin),
            expect![[r#"
                Eval timed out after 1500ms. The code has stopped, but not any future or thread that it started."#]],
        );
        assert_eq!(client.eval("(do (.join @spinner 60000) (.isAlive @spinner))"), "false");
        // How much it prints in the time, and so whether that is cut, depends on the machine.
        let flood = timed_out(&mut client, r#"(while true (println "tick"))"#);
        assert!(flood.len() < 11_000);
        assert_masked(
            flood.lines().take(3).collect::<Vec<_>>().join("\n"),
            expect![[r#"
                Eval timed out after 1500ms. The code has stopped, but not any future or thread that it started.
                tick
                tick"#]],
        );
        assert_masked(
            success(&mut client, "1"),
            expect![[r#"
                => 1"#]],
        );
    }
}

#[test]
fn a_loop_that_cannot_be_stopped_is_reported_as_such() {
    let world = World::new();
    let _server = world.nrepl(Runtime::NewJvm);
    let mut client = world.client();
    client.eval("(def go (atom true))");
    assert_masked(
        timed_out(&mut client, "(while @go)"),
        expect![[r#"
            Eval timed out after 1500ms. The code may still be running: this REPL could not stop it. Restarting the REPL does."#]],
    );
    assert_eq!(client.eval("(reset! go false)"), "false");
}

#[test]
fn one_slow_evaluation_blocks_nobody_else() {
    let (world, mut slow) = managed();
    slow.eval("(def started (promise)) (def go (promise))");
    let waiting =
        slow.begin_call("clojure_eval", json!({"code": "(do (deliver started 1) @go)", "timeout_ms": 170_000}));
    let mut other = world.client();
    other.eval("(ns elsewhere) @user/started");
    assert_masked(
        slow.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"user","namespaceSource":"last-evaluation","activeRequests":1,"changing":false,"generation":1,"stale":false,"observedAt":<time>,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","ops":[<eval and others>]}"#]],
    );
    assert_masked(
        slow.err("clojure_eval", json!({"code": "1", "timeout_ms": 50})),
        expect![[r#"
            Eval timed out after 30000ms. Nothing ran: this session's earlier evaluation is still running. Wait for it, or use `background`."#]],
    );
    other.eval("(deliver user/go :released)");
    assert_masked(
        Answer::of(slow.response(waiting)).text,
        expect![[r#"
            => :released"#]],
    );
}

#[test]
fn a_background_evaluation_is_interrupted() {
    let (_world, mut client) = managed();
    assert_masked(
        client.ok("clojure_repl", json!({"action": "interrupt"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"user","activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"interrupt","note":"Nothing of yours is running."}"#]],
    );
    client.eval("(def started (promise))");
    let code = r#"(do (println "began") (deliver started 1) (Thread/sleep 900000))"#;
    let id = id_in(&client.ok("clojure_eval", json!({"code": code, "background": true})));
    client.eval("@started");
    assert_masked(
        client.ok("clojure_repl", json!({"action": "interrupt"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"user","activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"interrupt","note":"Evaluation <id>: Eval was interrupted. The code has stopped, but not any future or thread that it started."}"#]],
    );
    assert_masked(
        client.ok("repl_output", json!({"id": id})),
        expect![[r#"
            [Evaluation <id> failed: (do (println "began") (deliver started 1) (Thread/sleep 9000…]
            Eval was interrupted. The code has stopped, but not any future or thread that it started.
            began"#]],
    );
}

#[test]
fn progress_needs_a_token_and_cancellation_interrupts() {
    let (world, mut client) = managed();
    client.eval("(def started (promise)) (def stopped (promise))");
    let code = r#"(try (println "began") (deliver started 1) (Thread/sleep 900000) (finally (deliver stopped :yes)))"#;
    let arguments = json!({"code": code, "timeout_ms": 900_000});
    let id = client.begin(
        "tools/call",
        json!({"name": "clojure_eval", "arguments": arguments, "_meta": {"progressToken": "mine"}}),
    );
    assert_eq!(client.message("notifications/progress")["params"]["progressToken"], "mine");
    let mut other = world.client();
    other.eval("@started");
    client.notify("notifications/cancelled", json!({"requestId": id}));
    assert_eq!(other.eval("@stopped"), ":yes");
    client.eval("1");
    assert_masked(
        client.ok("repl_output", json!({})),
        expect![[r#"
            [Evaluation <id> failed: (try (println "began") (deliver started 1) (Thread/sleep 900…]
            Eval was interrupted. The code has stopped, but not any future or thread that it started.
            began"#]],
    );
    assert!(client.backlog.iter().all(|message| message["params"]["progressToken"] == "mine"), "{:?}", client.backlog);
}

#[test]
fn output_and_loops_from_before_a_daemon_restart_stay_within_reach() {
    let (world, mut client) = managed();
    client.eval(
        r#"(def go (promise)) (def started (promise)) (def stopped (promise)) (future @go (println "survivor"))"#,
    );
    let code = "(try (deliver started 1) (Thread/sleep 900000) (finally (deliver stopped :yes)))";
    client.ok("clojure_eval", json!({"code": code, "background": true}));
    client.eval("@started");
    world.kill_daemon();
    assert_masked(
        client.ok("clojure_repl", json!({"action": "interrupt"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"user","activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"interrupt","note":"An earlier evaluation has stopped."}"#]],
    );
    assert_eq!(client.eval("(deliver go 1) @stopped"), ":yes");
    assert_masked(
        await_output(&mut client, "survivor"),
        expect![[r#"
            [Printed by the process of REPL default]
            survivor"#]],
    );
}

#[test]
fn a_forced_stop_leaves_the_last_error_alone() {
    let (_world, mut client) = managed();
    client.err("clojure_eval", json!({"code": "(/ 1 0)"}));
    client.err("clojure_eval", json!({"code": "(loop [] (recur))", "timeout_ms": 500}));
    assert_eq!(client.eval("(:cause (Throwable->map *e))"), "\"Divide by zero\"");
}
