//! `kill -9` during runs of tests and traces, after which nothing of theirs is left.

use std::time::Duration;

use serde_json::json;

use super::{Random, cut_short, processes, scale};
use crate::support::runtimes::{OFFLINE_DEPS, OFFLINE_LEIN};
use crate::support::*;

const SHOP: &str = r#"
    ;;- src/shop.clj
    (ns shop)
    (defn price [n] (* 2 n))
    (defn stall [] (spit (str "be" "gan") "") @(promise))

    ;;- test/shop_test.clj
    (ns shop-test (:require [clojure.test :refer :all] shop))
    (deftest right (is (= 2 (shop/price 1))))
    (deftest wrong (is (= 3 (shop/price 1))))
    (deftest stalls (shop/stall))
    (deftest digs-in
      (.start (ProcessBuilder. ["sh" "-c" "trap '' TERM; sleep 600"]))
      (.addShutdownHook (Runtime/getRuntime) (Thread. #(Thread/sleep 600000)))
      (shop/stall))
"#;

fn shop() -> World {
    let mut world = World::with_files(SHOP);
    world.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    world.write(world.home.join(".clojure-mcp/config.edn"), "{:test-wait-ms 170000 :test-trace-ms 170000}");
    world
}

fn await_stall(world: &World) {
    eventually("the code to stall", || std::fs::remove_file(world.project.join("began")).ok());
}

/// A call that had not reached the daemon goes to the next one, which is then killed in its turn.
fn await_no_orphan(world: &World) {
    world.run(&["daemon", "start"]).ok();
    world.kill_daemon();
    eventually("every process of the tests to end", || {
        let ours = processes(world, env!("CARGO_BIN_EXE_clj-mcp"));
        processes(world, "").iter().all(|pid| ours.contains(pid)).then_some(())
    });
}

fn check_test_jvms(world: &World) {
    let (client, mut random) = (&mut world.client(), Random::new());
    let target = |name: &str| json!({"target": format!("shop-test/{name}")});
    for round in 0..scale(1, 12) {
        // The odd rounds have a warm JVM and a spare, and the kill meets a second, traced run.
        let is_warm = round % 2 == 1;
        if is_warm {
            client.ok("clojure_test", target("right"));
        }
        let longest = Duration::from_millis(if is_warm { 1000 } else { 3000 });
        cut_short(world, client, "clojure_test", target("wrong"), || random.pause(longest));
        await_no_orphan(world);
    }
    client.ok("clojure_test", target("right"));
    cut_short(world, client, "clojure_test", target("digs-in"), || await_stall(world));
    await_no_orphan(world);
}

#[test]
fn no_test_jvm_of_the_clojure_cli_is_orphaned() {
    let world = shop().with_runtimes();
    world.write("deps.edn", format!("{{{OFFLINE_DEPS}}}"));
    check_test_jvms(&world);
}

#[test]
fn no_test_jvm_of_leiningen_is_orphaned() {
    let world = shop();
    world.write("project.clj", format!("(defproject shop \"1\" {OFFLINE_LEIN})"));
    check_test_jvms(&world);
}

#[test]
fn no_test_jvm_that_hangs_as_it_starts_is_orphaned() {
    let world = shop();
    world.write("src/user.clj", "(ns user (:require shop)) (shop/stall)");
    cut_short(&world, &mut world.client(), "clojure_test", json!({}), || await_stall(&world));
    await_no_orphan(&world);
}

/// Stand-ins step aside for any evaluation, so a thread that is there already looks, and answers in a file.
const WATCHER: &str = r#"
    (require 'shop)
    (future
      (while true
        (when (.delete (java.io.File. "question"))
          (spit "answer" (str (every? #(.startsWith (.getName (class @%)) "shop$") (vals (ns-publics 'shop))) "\n")))
        (Thread/sleep 10)))"#;

fn has_stand_ins(world: &World) -> bool {
    world.write("answer", "");
    world.write("question", "");
    eventually("the watcher", || world.read("answer").strip_suffix('\n').map(|are_own| are_own == "false"))
}

#[test]
fn no_trace_is_left_in_a_managed_repl() {
    let world = shop();
    let (client, mut random) = (&mut world.client(), Random::new());
    client.start_repl();
    client.eval(&format!("{WATCHER} nil"));
    let in_repl = |key: &str, name: &str| json!({key: format!("shop-test/{name}"), "repl": "default"});
    let await_clean = || {
        world.run(&["daemon", "start"]).ok();
        eventually("the stand-ins to go", || (!has_stand_ins(&world)).then_some(()));
    };
    let kept_runs = |client: &mut Shim| -> usize {
        let runs = "'[clj-mcp.repl-tracing/runs clj-mcp.repl-testing/runs]";
        client.eval(&format!("(count (mapcat #(some-> (resolve %) deref deref) {runs}))")).parse().unwrap()
    };
    let quick = [
        ("clojure_trace", json!({"code": "(dotimes [n 5000] (shop/price n))"})),
        ("clojure_trace", json!({"code": "(dotimes [n 500000] (shop/price n))", "profile": true})),
        ("clojure_trace", in_repl("test", "right")),
        ("clojure_test", in_repl("target", "wrong")),
    ];
    for (tool, arguments) in quick.iter().cycle().take(scale(8, 80)) {
        cut_short(&world, client, tool, arguments.clone(), || random.pause(Duration::from_millis(300)));
        await_clean();
    }
    for arguments in [in_repl("test", "stalls"), json!({"code": "(shop/stall)", "timeout_ms": 170_000})] {
        let before = kept_runs(client);
        cut_short(&world, client, "clojure_trace", arguments, || {
            await_stall(&world);
            eventually("the stand-ins to be there", || has_stand_ins(&world).then_some(()));
        });
        await_clean();
        eventually("the run to be forgotten", || (kept_runs(client) <= before).then_some(()));
    }
    // The code runs on untraced, as any evaluation outlasts a daemon.
    client.ok("clojure_repl", json!({"action": "interrupt"}));
    assert_masked(
        client.ok("clojure_trace", json!({"code": "(shop/price 1)"})),
        expect![[r#"
        => 2
        1 call:
        (shop/price 1) => 2"#]],
    );
    assert_has(&client.err("clojure_test", in_repl("target", "wrong")), &["(shop/price 1) => 2"]);
}
