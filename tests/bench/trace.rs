//! `clojure_trace` beside the same work untraced, and what tracing adds to a run of tests.

use std::time::Duration;

use serde_json::json;

use crate::support::runtimes::{OFFLINE_DEPS, Runtime};
use crate::support::{Mcp, Ran, World};
use crate::table::{Bench, timed};
use crate::testing::{await_quiet, each_project, median, write_chain};

const ROUNDS: usize = 3;
const SHOP: &str = r#"
    ;;- src/shop.clj
    (ns shop)
    (defn price [{:keys [each amount]}]
      (* each amount))
    (defn total [size]
      (reduce + (map price (repeat size {:each 2 :amount 3}))))

    ;;- test/shop_test.clj
    (ns shop-test (:require [clojure.test :refer [deftest is]] shop))
    (deftest small (is (= 12 (shop/total 2))))
    (deftest large (is (= 600000 (shop/total 100000))))
"#;

pub fn run(bench: &Bench) {
    tool(bench);
    println!("\n| Project | Run | `:test-trace-ms 0` | The default | Added | At most | Explained |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    let world = World::new().with_runtimes();
    write_chain(&world);
    world.write("deps.edn", format!("{{{OFFLINE_DEPS}}}"));
    added("Chain of 40", world);
    each_project(added);
}

/// The floor is the same work untraced, through the shim.
fn tool(bench: &Bench) {
    let world = World::with_files(SHOP);
    let _server = world.nrepl(Runtime::NewJvm);
    let mut plain = world.client();
    plain.eval("(require 'shop)");
    let first = timed(|| drop(plain.ok("clojure_trace", json!({"code": "(shop/total 2)"}))));
    println!("The first trace in a REPL, which loads the tracer: {} ms.\n", first.as_millis());
    plain.ok("clojure_test", json!({}));
    await_quiet(&world);
    let mut routes = bench.routes(&world);
    for (test, size, calls) in [("small", 2, "3 calls"), ("large", 100_000, "100,001 calls")] {
        let (code, test) = (format!("(shop/total {size})"), format!("shop-test/{test}"));
        for (shown, arguments) in [
            ("`code`", json!({"code": code})),
            ("`code` and `at`", json!({"code": code, "at": "src/shop.clj:3"})),
            ("`code` and `profile`", json!({"code": code, "profile": true})),
            ("`test`", json!({"test": test})),
        ] {
            let mut floor = || {
                if arguments["test"].is_string() {
                    plain.ok("clojure_test", json!({"target": test}));
                } else {
                    plain.eval(&code);
                }
            };
            let label = format!("`clojure_trace` with {shown}, {calls}");
            routes.row(&label, "clojure_trace", |_| arguments.clone(), Some(&mut floor));
        }
    }
}

/// The first `=` of the last file of tests becomes a `not=`. Each round has a new JVM for each setting.
fn added(name: &str, world: World) {
    let listing = "grep -rlF --include='*_test.clj' --include='*_test.cljc' '(is (= ' . | sort | tail -1";
    let path = Ran::of(world.program("sh").args(["-c", listing]), b"").ok().trim().trim_start_matches("./").to_owned();
    let text = world.read(&path);
    let mut clients = [world.client_with(&[":test-trace-ms", "0"]), world.client()];
    // This fills the build tool's caches.
    clients[0].ok("clojure_test", json!({"target": path}));
    let runs = [("The first to fail in its JVM", true), ("Fails again", true), ("Passes", false)];
    let (mut times, mut explained) = (<[[Vec<Duration>; 2]; 3]>::default(), [0; 3]);
    for _ in 0..ROUNDS {
        for (setting, client) in clients.iter_mut().enumerate() {
            for (run, (_, fails)) in runs.into_iter().enumerate() {
                world.write(&path, text.replacen("(is (= ", "(is (not= ", fails.into()));
                await_quiet(&world);
                times[run][setting].push(timed(|| {
                    let answer = client.call("clojure_test", json!({"target": path, "fresh": run == 0}));
                    assert_eq!(answer.is_error, fails, "{}", answer.text);
                    explained[run] += usize::from(answer.text.contains(" call:") || answer.text.contains(" calls:"));
                }));
            }
        }
    }
    for (((run, _), [off, on]), explained) in runs.into_iter().zip(times).zip(explained) {
        let (slowest, off, on) = (on.iter().max().unwrap().as_secs_f64(), median(off), median(on));
        let (added, most) = (on - off, slowest - off);
        println!("| {name} | {run} | {off:.3} s | {on:.3} s | {added:.3} s | {most:.3} s | {explained} of {ROUNDS} |");
    }
}
