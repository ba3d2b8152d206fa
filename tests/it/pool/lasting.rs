//! Sessions and REPLs that are used for weeks, by one client after another.

use std::time::Instant;

use serde_json::json;

use super::world_with_cheap_repls;
use crate::support::fake_nrepl::fake_nrepl;
use crate::support::runtimes::Runtime;
use crate::support::*;

#[test]
fn a_new_client_gets_an_earlier_attach_only_by_naming_the_session_and_is_told() {
    let world = World::new();
    world.write(".nrepl-port", fake_nrepl(|_, _| false).to_string());
    let attach = json!({"action": "attach", "port": fake_nrepl(|_, _| false), "name": "staging"});
    let first_replies = [&[][..], &[":session", "ops"]].map(|options| {
        let mut earlier = world.client_with(options);
        earlier.ok("clojure_repl", attach.clone());
        earlier.eval("1");
        assert!(earlier.close().success());
        world.client_with(options).ok("clojure_eval", json!({"code": "2"}))
    });
    assert_masked(
        first_replies.join("\n\n"),
        expect![[r#"
        ;; REPL localhost:<port>.
        => 2

        ;; REPL staging.
        => 2"#]],
    );
    assert_masked(
        world.run(&["eval", "--session", "ops", "3"]).transcript(),
        expect![[r#"
            exit 0
            --- stdout
            => 3
            *======== user | unknown ========*
            --- stderr
            ;; REPL staging.
        "#]],
    );
}

#[test]
fn a_restart_is_told_of_once_whenever_the_daemon_restarts() {
    let world = world_with_cheap_repls();
    let mut client = world.client();
    client.start_repl();
    let (daemon, repl) = (["daemon", "restart"], ["repl", "restart"]);
    for commands in [[daemon, repl], [repl, daemon]] {
        client.eval("1");
        commands.iter().for_each(|command| drop(world.run(command).ok()));
        client.tools();
        assert_has(&client.ok("clojure_eval", json!({"code": "2"})), &["its earlier state is gone"]);
        world.kill_daemon();
        client.tools();
        assert_lacks(&client.ok("clojure_eval", json!({"code": "3"})), &["gone"]);
    }
}

#[test]
fn the_wait_for_its_turn_costs_an_evaluation_none_of_its_time() {
    let world = World::new();
    let _server = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.eval("(def started (promise))");
    client.begin_call("clojure_eval", json!({"code": "(do (deliver started 1) (Thread/sleep 5000))"}));
    world.client().eval("@started");
    assert_has(
        &client.ok("clojure_eval", json!({"code": "(do (Thread/sleep 500) :ran)", "timeout_ms": 3000})),
        &[":ran"],
    );
}

#[test]
fn shutting_down_the_agents_leaves_a_managed_jvm_working() {
    for world in [World::new(), World::new().with_recent_jvm()] {
        world.write("src/user.clj", "(ns user) (shutdown-agents)");
        let mut client = world.client();
        client.start_repl();
        client.eval("(shutdown-agents) (clojure.lang.Agent/shutdown)");
        let work = "(let [a (agent 1)] (await (send a inc)) [@a @(future 3) (pmap inc [3])])";
        assert_eq!(world.client().eval(work), "[2 3 (4)]");
        world.kill_daemon();
        assert_eq!(client.eval(work), "[2 3 (4)]");
    }
}

#[test]
fn a_full_heap_and_a_server_that_has_stopped_get_advice() {
    let mut world = World::new();
    world.set_env("JAVA_TOOL_OPTIONS", "-Xmx128m -XX:+UseSerialGC");
    let mut client = world.client();
    client.start_repl();
    let reply = client.err("clojure_eval", json!({"code": "(byte-array 500000000)"}));
    assert_masked(
        reply.lines().last().unwrap(),
        expect![
            ";; The JVM ran out of memory. Let go of large values in vars and in `*1`, `*2` and `*3`, or have `clojure_repl` restart the REPL. `-Xmx` among the project's `:jvm-opts` gives it more."
        ],
    );

    // The old generation has two thirds of the heap.
    client.eval("(def hoard (vec (repeatedly 900 #(byte-array 100000)))) (System/gc)");
    let crawl = client.err("clojure_eval", json!({"code": "(Thread/sleep 900000)", "timeout_ms": 500}));
    assert_has(&crawl, &["timed out", "ran out of memory"]);

    // Nothing can connect to a socket that has lost its name.
    std::fs::remove_file(world.state().join("repls/1/nrepl")).unwrap();
    world.kill_daemon();
    client.tools();
    assert_has(&world.run(&["doctor"]).out, &["FAULT pool: REPL default of", "clj-mcp repl restart default -C"]);
    assert_masked(
        client.err("clojure_eval", json!({"code": "1", "timeout_ms": 300})),
        expect![[r#"
        REPL default is running, but it has stopped answering. `clojure_repl` can stop or restart it.
        Its last output:
        Picked up JAVA_TOOL_OPTIONS: -Xmx128m -XX:+UseSerialGC"#]],
    );
}

const LOADERS: &str = "(count (take-while some? (iterate #(.getParent ^ClassLoader %) (clojure.lang.RT/baseLoader))))";

/// nREPL 1.0 adds a class loader for each evaluation. `CLJ_MCP_FAULTS=full` runs the long form.
#[test]
fn a_sessions_last_evaluation_is_like_its_first() {
    let world = World::new();
    let _server = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.eval("(defrecord Point [x]) (def kept (->Point 1))");
    let (first, rounds) = (client.eval(LOADERS), crate::faults::scale(100, 10_000));
    for tenth in 0..10 {
        let started = Instant::now();
        for number in tenth * rounds..(tenth + 1) * rounds {
            assert_eq!(client.eval(&format!("(+ {number} (:x kept))")), (number + 1).to_string());
        }
        println!("{:?} for each of {rounds} evaluations", started.elapsed() / rounds as u32);
    }
    assert_eq!(client.eval(LOADERS), first);
    let unloaded =
        "(System/gc) (.getUnloadedClassCount (java.lang.management.ManagementFactory/getClassLoadingMXBean))";
    assert!(client.eval(unloaded).parse::<usize>().unwrap() > 4 * rounds);
    assert_eq!(client.eval("(require 'clojure.zip) (instance? Point kept)"), "true");
}

/// As cider-nrepl does, this middleware keeps something for each session that evaluates.
const TRACKER: &str = r#"
    ;;- .nrepl.edn
    {:middleware [tracker/wrap]}
    ;;- src/tracker.clj
    (ns tracker (:require [nrepl.middleware :as middleware]))
    (def seen (atom #{}))
    (defn wrap [next]
      (fn [message]
        (when (= "eval" (:op message)) (swap! seen conj (:id (meta (:session message)))))
        (next message)))
    (middleware/set-descriptor! #'wrap {:requires #{"clone"} :expects #{"eval"}})
"#;

#[test]
fn our_questions_use_a_few_lasting_sessions_and_leave_none_behind() {
    let world = World::with_files(TRACKER);
    let server = world.nrepl(Runtime::OldJvm);
    let mut client = world.client_with(&[":bash-over-nrepl", "true"]);
    let seen = |client: &mut Shim| client.eval("(count @tracker/seen)").parse::<usize>().unwrap();
    let before = seen(&mut client);
    (0..20).for_each(|_| drop(client.ok("bash", json!({"command": "true"}))));
    assert!(before > 0 && seen(&mut client) <= before + 3);

    for _ in 0..3 {
        world.kill_daemon();
        client.eval("1");
    }
    client.ok("clojure_repl", json!({"action": "stop"}));
    eventually("every session to be closed", || {
        let mut editor = std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        std::io::Write::write_all(&mut editor, b"d2:op11:ls-sessionse").unwrap();
        let mut answer = [0; 4096];
        let length = std::io::Read::read(&mut editor, &mut answer).unwrap();
        String::from_utf8_lossy(&answer[..length]).contains("8:sessionsle").then_some(())
    });
}
