//! Many clients, calls and reconnections, after which all that the daemon holds has levelled off.

use serde_json::json;

use super::{journal_files, pad_write, processes, scale};
use crate::refactor::{contents, rename};
use crate::support::*;

const PHASES: usize = 4;
const TOOLING_SESSIONS: usize = 3;

#[derive(Debug)]
struct Holdings {
    memory_kib: usize,
    descriptors: usize,
    watches: usize,
    nrepl_sessions: usize,
    database_kib: usize,
    logs_kib: usize,
}

fn holdings(world: &World, witness: &mut Shim) -> Holdings {
    let process = format!("/proc/{}", world.daemon_pid());
    let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
    let memory =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse().ok());
    let descriptors: Vec<String> = std::fs::read_dir(format!("{process}/fdinfo"))
        .unwrap()
        .flatten()
        .flat_map(|entry| std::fs::read_to_string(entry.path()))
        .collect();
    let size = |names: &[&str]| {
        names.iter().flat_map(|name| world.state().join(name).metadata()).map(|file| file.len() as usize >> 10).sum()
    };
    Holdings {
        memory_kib: memory.unwrap(),
        descriptors: descriptors.len(),
        watches: descriptors.iter().map(|facts| facts.matches("inotify wd").count()).sum(),
        nrepl_sessions: witness.eval("(count @@#'nrepl.middleware.session/sessions)").parse().unwrap(),
        database_kib: size(&["state.db", "state.db-wal"]),
        logs_kib: size(&["daemon.log", "repls/1/log"]),
    }
}

fn work(client: &mut dyn Mcp, number: usize, call: usize) {
    let file = format!("src/app/n{number}.clj");
    match call % 5 {
        0 => client.ok("read_file", json!({"path": file})),
        1 => client.ok("clojure_edit", json!({"file_path": file, "form_type": "def", "form_identifier": "n", "operation": "replace", "content": format!("(def n {call})")})),
        2 => client.ok("scratch_pad", pad_write(&format!("client {number}"), call)),
        3 => client.ok("clojure_lookup", json!({"symbol": format!("app.n{number}/n"), "show": "usages"})),
        _ => client.eval(&format!("(do (println :working) {call})")),
    };
}

#[test]
fn everything_levels_off() {
    let (clients, calls, reconnections) = (scale(8, 64), scale(1600, 100_000), scale(64, 2000));
    let visits = reconnections.div_ceil(clients * PHASES);
    let calls_a_visit = calls.div_ceil(clients * PHASES * visits);
    let world = World::new();
    (0..clients).for_each(|number| {
        drop(world.write(format!("src/app/n{number}.clj"), format!("(ns app.n{number})\n(def n 0)\n")))
    });
    let mut witness = world.client();
    witness.start_repl();

    let visit = |number: usize| {
        if number.is_multiple_of(4) {
            let mut client = world.http_client();
            (0..calls_a_visit).for_each(|call| work(&mut client, number, call));
            assert!(client.exchange("DELETE", "").status < 300);
        } else {
            let mut client = world.client();
            (0..calls_a_visit).for_each(|call| work(&mut client, number, call));
        }
    };
    let phases: Vec<Holdings> = (0..PHASES)
        .map(|_| {
            std::thread::scope(|scope| {
                (0..clients).for_each(|number| drop(scope.spawn(move || (0..visits).for_each(|_| visit(number)))))
            });
            holdings(&world, &mut witness)
        })
        .collect();
    println!(
        "{clients} clients, {} reconnections, {} calls: {phases:#?}",
        clients * PHASES * visits,
        clients * PHASES * visits * calls_a_visit
    );

    let (early, last) = (&phases[1], &phases[PHASES - 1]);
    assert!(last.memory_kib < early.memory_kib * 5 / 4 + 2048);
    assert!(last.descriptors <= 3 * clients + 40 && last.watches <= early.watches);
    assert!(last.nrepl_sessions <= clients + 1 + TOOLING_SESSIONS);
    assert!(last.database_kib < 5 << 10 && last.logs_kib <= early.logs_kib + 1);
}

/// A test that fails shows its output, so `weighs` tells what its JVM holds.
const SHOP: &str = r#"
    ;;- src/shop.clj
    (ns shop)
    (defn price [n] (* 2 n))
    (defn total [items] (reduce + (map price items)))

    ;;- src/heap.clj
    (ns heap)
    (defn kib []
      (System/gc)
      (quot (.getUsed (.getHeapMemoryUsage (java.lang.management.ManagementFactory/getMemoryMXBean))) 1024))

    ;;- src/tax.clj
    (ns tax) (defn rate [] 1)

    ;;- src/bill.clj
    (ns bill (:require tax)) (defn due [] (tax/rate))

    ;;- test/shop_test.clj
    (ns shop-test (:require [clojure.test :refer :all] shop heap))
    (deftest totals (is (= 9900 (shop/total (range 100)))))
    (deftest weighs (is (nil? (println "heap" (heap/kib)))) (is false))
"#;

#[derive(Debug)]
struct ProjectHoldings {
    memory_kib: usize,
    descriptors: usize,
    processes: usize,
    journal_records: usize,
    test_heap_kib: usize,
    repl_heap_kib: usize,
}

#[test]
fn tests_traces_and_refactorings_level_off() {
    let rounds = scale(4, 60);
    let mut world = World::with_files(SHOP);
    // Without the last of these, a collection may leave megabytes of garbage in place.
    world.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:MarkSweepDeadRatio=0");
    let client = &mut world.client_with(&[":test-trace-ms", "170000", ":test-wait-ms", "170000"]);
    client.start_repl();
    client.eval("(require 'shop 'heap)");
    client.ok("read_file", json!({"path": "src/shop.clj", "collapsed": false}));
    let (before, totals) = (contents(&world.project), json!({"target": "shop-test/totals"}));
    let edit = |client: &mut Shim, from: &str, to: &str| {
        client.ok("file_edit", json!({"file_path": "src/shop.clj", "old_string": from, "new_string": to}))
    };
    let heap = regex::Regex::new(r"output: heap (\d+)").unwrap();
    let round = |client: &mut Shim| -> usize {
        client.ok("clojure_refactor", rename("tax/rate", "share"));
        client.ok("clojure_refactor", json!({"operation": "undo"}));
        edit(client, "* 2", "* 3");
        assert_has(&client.err("clojure_test", totals.clone()), &["(shop/total (0 1 2"]);
        edit(client, "* 3", "* 2");
        client.ok("clojure_test", totals.clone());
        client.ok("clojure_trace", json!({"test": "shop-test/totals"}));
        assert_has(&client.ok("clojure_trace", json!({"code": "(shop/total (range 2000))"})), &["of 2001 calls"]);
        let weighed = client.err("clojure_test", json!({"target": "shop-test/weighs"}));
        heap.captures(&weighed).expect(&weighed)[1].parse().unwrap()
    };
    let phase = |_| {
        // A test JVM is replaced after some runs, so its peak is what counts.
        let test_heap_kib = (0..rounds).map(|_| round(client)).max().unwrap();
        let Holdings { memory_kib, descriptors, .. } = holdings(&world, client);
        ProjectHoldings {
            memory_kib,
            descriptors,
            processes: processes(&world, "").len(),
            journal_records: journal_files(&world).len(),
            test_heap_kib,
            repl_heap_kib: client.eval("(heap/kib)").parse().unwrap(),
        }
    };
    let phases: Vec<ProjectHoldings> = (0..PHASES).map(phase).collect();
    println!("{} rounds: {phases:#?}", PHASES * rounds);

    assert!(contents(&world.project) == before);
    let (early, last) = (&phases[1], &phases[PHASES - 1]);
    let is_level = |of: fn(&ProjectHoldings) -> usize| of(last) < of(&phases[0]).max(of(early)) * 5 / 4 + 2048;
    assert!(is_level(|it| it.memory_kib) && is_level(|it| it.test_heap_kib) && is_level(|it| it.repl_heap_kib));
    // A JVM that is on its way out has two processes and a few pipes.
    assert!(last.descriptors <= early.descriptors + 8 && last.processes <= early.processes + 2);
    assert!(last.journal_records <= clj_mcp::edit::journal::MAX_CHANGES);
}
