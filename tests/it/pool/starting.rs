//! Starts that go wrong or take long, and restarts.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::fake_nrepl::fake_nrepl;
use crate::support::*;

#[test]
fn a_user_clj_that_fails_is_reported_with_its_file_line_and_cause() {
    let world = World::new();
    world.write("src/db.clj", "(ns db)\n(defn connect []\n  (throw (ex-info \"no database\" {})))");
    for (code, parts) in [
        ("(ns user)\n\n(undefined-function)", &["user.clj:3", "Unable to resolve symbol: undefined-function"][..]),
        ("(ns user (:require db))\n(db/connect)", &["user.clj:2", "no database", "db.clj:3"]),
    ] {
        world.write("src/user.clj", code);
        let reply = world.client().err("clojure_repl", json!({"action": "start"}));
        assert_has(&reply, parts);
        assert_has(&reply, &["before it was ready"]);
        assert!(reply.len() < 1000, "{reply}");
    }
}

#[test]
fn a_middleware_that_fails_is_reported_with_its_file_line_and_cause() {
    let world = World::new();
    world.write(".nrepl.edn", "{:middleware [mine/wrap clojure.core/no-such]}");
    world.write("src/mine.clj", "(ns mine)\n(defn wrap [next] (undefined-function next))");
    let note = world.client().start_repl()["note"].as_str().unwrap().to_owned();
    assert_has(&note, &["mine.clj:2", "Unable to resolve symbol: undefined-function", "no such var"]);
}

#[test]
fn a_middleware_that_throws_on_each_evaluation_is_named_at_once() {
    let world = World::new();
    world.write(".nrepl.edn", "{:middleware [mine/wrap]}");
    let wrap = r#"(fn [request] (if (= "eval" (:op request)) (throw (Exception. "broken")) (next request)))"#;
    let descriptor = r#"{:nrepl.middleware/descriptor {:expects #{"eval"}}}"#;
    world.write("src/mine.clj", format!("(ns mine)\n(defn wrap {descriptor} [next] {wrap})"));
    let mut client = world.client();
    client.start_repl();
    let reply = client.err("clojure_eval", json!({"code": "1"}));
    assert_has(&reply, &["An nREPL middleware threw java.lang.Exception: broken", "mine.clj:2"]);
}

#[test]
fn a_clojure_that_is_too_old_is_refused_by_name() {
    let world = World::new();
    let pretend = "(assoc *clojure-version* :minor 8 :incremental 0)";
    let both = format!("(let [old {pretend}] (alter-var-root #'*clojure-version* (constantly old)))");
    world.write("src/user.clj", both);
    let refusal = "Clojure 1.8.0 is too old: clj-mcp needs 1.9 or later";
    assert_has(&world.client().err("clojure_repl", json!({"action": "start"})), &[refusal]);
    let server = world.nrepl(runtimes::Runtime::OldJvm);
    assert_has(&world.client().err("clojure_eval", json!({"code": "1", "port": server.port})), &[refusal]);
}

/// What nREPL 0.9 brought is taken out of a later one, since no older release can be installed.
#[test]
fn an_nrepl_with_no_unix_sockets_is_served_privately_too() {
    let world = World::new();
    world.write("src/user.clj", "(ns user (:require nrepl.server)) (ns-unmap 'nrepl.socket 'unix-server-socket)");
    let mut client = world.client();
    client.start_repl();
    assert_eq!(world.status()["repls"][0]["private"], true);
    client.eval("(def kept 5)");
    world.kill_daemon();
    assert_eq!(client.eval("kept"), "5");
}

#[test]
fn a_slow_start_is_answered_within_a_minute_and_a_person_waits_it_out() {
    let mut world = World::new();
    let banner = format!("echo 'Started nREPL server at 127.0.0.1:{}'", fake_nrepl(|_, _| false));
    world.write_script("bin/bb", &format!("read go < gate; {banner}; exec sleep 600"));
    world.prepend_path(world.project.join("bin"));
    world.write("bb.edn", "{}");
    Ran::of(world.program("mkfifo").arg("gate"), b"").ok();
    std::thread::scope(|scope| {
        let person = scope.spawn(|| world.run(&["repl", "start"]).transcript());
        eventually("the launch", || world.status()["repls"][0]["pid"].as_i64());
        let started = Instant::now();
        let status: Value = world.client().ok("clojure_repl", json!({"action": "start"})).parse().unwrap();
        let took = started.elapsed();
        world.write("gate", "go\n");
        assert!(took < Duration::from_secs(60) && status["changing"] == true, "{took:?} {status}");
        assert_masked(
            person.join().unwrap(),
            expect![[r#"
            exit 0
            --- stdout
            REPL default (unknown) is ready on port <port>.
        "#]],
        );
    });
}

#[test]
fn a_restart_takes_the_command_that_is_configured_now() {
    let world = World::new();
    let banner = format!("echo 'nREPL server started on port {}'", fake_nrepl(|_, _| false));
    world.write_script("repl.sh", &format!("echo $1 > ran; {banner}; exec sleep 600"));
    let command = |word: &str| format!(r#"["./repl.sh" "{word}"]"#);
    let restart = json!({"action": "restart", "name": "default", "confirm_state_loss": true});
    world.client_with(&[":start-nrepl-cmd", &command("first")]).start_repl();
    world.client_with(&[":start-nrepl-cmd", &command("second")]).ok("clojure_repl", restart.clone());
    assert_eq!(world.read("ran"), "second\n");
    world.write("ran", "");
    world.run(&["repl", "restart"]).ok();
    assert_eq!(world.read("ran"), "second\n", "a client with no command of its own keeps that of the options");

    world.run(&["repl", "stop"]).ok();
    world.write(".clojure-mcp/config.edn", format!("{{:start-nrepl-cmd {}}}", command("third")));
    world.run(&["trust"]).ok();
    world.run(&["repl", "start"]).ok();
    world.run(&["trust", "--revoke"]).ok();
    assert_has(&world.client().err("clojure_repl", restart), &["needs the user's approval"]);
}
