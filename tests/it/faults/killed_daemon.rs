//! `kill -9` at random moments, under pad writes, edits, evaluations and REPL starts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Random, is_done, pad_read, pad_write, processes, scale};
use crate::support::*;

/// Whether the call was answered as done.
fn attempt(client: &mut Shim, tool: &str, arguments: Value) -> bool {
    is_done(&client.request("tools/call", json!({"name": tool, "arguments": arguments})))
}

/// A read that is cut off can simply be asked again.
fn insist(client: &mut Shim, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    eventually("an answer", || {
        client.request("tools/call", params.clone())["result"]["content"][0]["text"].as_str().map(String::from)
    })
}

#[test]
fn nothing_answered_is_lost_and_nothing_runs_twice() {
    let world = World::new().with_runtimes();
    let options = [":write-file-guard", "false", ":cljfmt", "false"];
    let [mut pad, mut editor, mut evaluator, mut starter] = [(); 4].map(|()| world.client_with(&options));
    evaluator.ok("clojure_repl", json!({"action": "start", "launcher": "java"}));
    evaluator.eval("(def runs (atom {}))");
    let filler = "(def filler :x)\n".repeat(5000);
    world.write("src/a.clj", format!("(def version 0)\n{filler}"));

    let is_over = AtomicBool::new(false);
    let rounds = || (1usize..).take_while(|_| !is_over.load(Ordering::Relaxed));
    let (written, edits, evaluated, starts) = std::thread::scope(|scope| {
        let writes = scope.spawn(|| {
            let answered = rounds().filter(|round| {
                let is_done = attempt(&mut pad, "scratch_pad", pad_write("last", *round));
                let stored = insist(&mut pad, "scratch_pad", json!({"op": "get_path", "path": ["last"]}));
                assert!(
                    !is_done || stored == round.to_string(),
                    "write {round} was answered, but the pad has {stored}"
                );
                is_done
            });
            answered.collect::<Vec<_>>()
        });
        let edits = scope.spawn(|| {
            let answered = rounds().filter(|round| {
                let form = format!("(def version {round})");
                let edit = json!({"file_path": "src/a.clj", "form_type": "def", "form_identifier": "version", "operation": "replace", "content": form});
                let is_done = attempt(&mut editor, "clojure_edit", edit);
                let on_disk = world.read("src/a.clj");
                let (first, rest) = on_disk.split_once('\n').unwrap();
                assert!(rest == filler && (first == form || !is_done), "edit {round} left {first}");
                is_done
            });
            answered.count()
        });
        let evaluations = scope.spawn(|| {
            let code = |round| json!({"code": format!("(do (swap! user/runs update {round} (fnil inc 0)) nil)")});
            rounds().filter(|round| attempt(&mut evaluator, "clojure_eval", code(*round))).collect::<Vec<_>>()
        });
        let starts = scope.spawn(|| {
            let answered = rounds().filter(|round| {
                attempt(
                    &mut starter,
                    "clojure_repl",
                    json!({"action": "stop", "name": format!("r{}", round / 2 % 3), "confirm_state_loss": true}),
                );
                attempt(
                    &mut starter,
                    "clojure_repl",
                    json!({"action": "start", "name": format!("r{}", round % 3), "launcher": "nbb"}),
                )
            });
            answered.count()
        });
        let mut random = Random::new();
        for _ in 0..scale(12, 200) {
            let pid = eventually("a daemon", || {
                serde_json::from_str::<Value>(&world.run(&["status", "--json"]).out).ok()?["pid"].as_i64()
            });
            random.pause(Duration::from_millis(400));
            kill(pid, libc::SIGKILL);
        }
        is_over.store(true, Ordering::Relaxed);
        (writes.join().unwrap(), edits.join().unwrap(), evaluations.join().unwrap(), starts.join().unwrap())
    });
    println!("answered: {} pad writes, {edits} edits, {} evaluations, {starts} starts", written.len(), evaluated.len());

    assert!(pad_read(&mut pad, "last").parse::<usize>().unwrap() >= *written.last().unwrap());
    assert_eq!(std::fs::read_dir(world.project.join("src")).unwrap().count(), 1, "a draft was left behind");
    evaluator.eval(":reconnected");
    assert_eq!(evaluator.eval("(remove #(= 1 (val %)) @user/runs)"), "()");
    for answered in evaluated.chunks(2000) {
        assert_eq!(evaluator.eval(&format!("(remove @user/runs '{answered:?})")), "()");
    }
    eventually("each process to be a REPL of the pool", || {
        let repls = world.status()["repls"].as_array().unwrap().clone();
        let mut known: Vec<i64> =
            repls.iter().filter(|repl| repl["dialect"] == "nbb").filter_map(|repl| repl["pid"].as_i64()).collect();
        known.sort();
        (known == processes(&world, "nrepl-server") && processes(&world, "keeper").len() == known.len() + 1)
            .then_some(())
    });
    world.run(&["daemon", "stop", "--all"]).ok();
    assert_eq!(
        [processes(&world, "keeper"), processes(&world, "nrepl-server"), processes(&world, "serve.clj")].concat(),
        [0; 0]
    );
}
