//! After each of many changes, `changed` must name the same failing tests as a new JVM that runs them all.
//!
//! The quick form mutates a generated project. The ignored form replays a real library's history and mutates its source:
//! `LIBRARY=path/to/clone COMMITS=200 MUTANTS=500 cargo test --test it a_real_library -- --ignored --nocapture`
//! `JARS` adds to its classpath, and `SEED` chooses other mutants.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use clj_mcp::syntax::{Kind, parse};
use regex::Regex;
use serde_json::json;

use super::{in_new_jvm, project};
use crate::support::*;

struct Trial {
    client: Shim,
    world: World,
    random: u64,
    /// For each change, this has whether the warm JVM served, our time and the new JVM's.
    times: Vec<(bool, Duration, Duration)>,
    failures: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

impl Trial {
    fn new(mut world: World) -> Self {
        let jars = std::env::var("JARS").unwrap_or_default();
        world.set_env("JARS", &jars);
        let command = json!(["java", "-cp", format!("src:test:/usr/share/java/clojure.jar:{jars}"), "clojure.main"]);
        let options = [":test-wait-ms", "170000", ":test-command", &command.to_string()];
        let client = world.client_with(&options[..if jars.is_empty() { 2 } else { 4 }]);
        Self { client, world, random: setting("SEED", 1), times: Vec::new(), failures: 0 }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.random >> 33) as usize % limit
    }

    fn compare(&mut self, change: &str) {
        let started = Instant::now();
        let reply = self.client.call("clojure_test", json!({"timeout_ms": 120_000}));
        let ours = started.elapsed();
        self.failures += usize::from(reply.is_error);
        // A mutant that never ends would hang the oracle too.
        if reply.text.starts_with("The run timed out") {
            return;
        }
        let oracle = in_new_jvm(&self.world);
        self.times.push((reply.text.contains("Warm JVM"), ours, started.elapsed() - ours));
        println!(
            "{change}: {ours:.2?} against {:.2?}. {}",
            started.elapsed() - ours,
            reply.text.lines().next().unwrap()
        );
        assert_eq!(!reply.is_error, oracle.has_passed, "{change}\n{}", reply.text);
        let naming = Regex::new(r"(?m)^(?:FAIL|ERROR) (\S+)|times in all, in (.*)|The failing tests: (.*)\.$").unwrap();
        let lists = naming.captures_iter(&reply.text).flat_map(|found| found.iter().skip(1).flatten().next());
        let named: BTreeSet<String> = lists.flat_map(|list| list.as_str().split(", ")).map(String::from).collect();
        if let Some(failing) = oracle.failing.filter(|failing| failing.len() <= 20) {
            assert_eq!(named, failing, "{change}\n{}", reply.text);
        }
    }

    /// Changes one token, or drops one form. Every second mutant stays until the next has been tried.
    fn mutate(&mut self, count: u64) {
        let listed =
            Ran::of(self.world.program("find").args(["src", "-name", "*.clj", "-o", "-name", "*.cljc"]), b"").ok();
        let paths = Vec::from_iter(listed.lines().collect::<BTreeSet<_>>());
        let mut originals = Vec::new();
        for round in 0..count {
            let (path, text, range, new) = loop {
                let path = paths[self.below(paths.len())];
                let text = self.world.read(path);
                let tree = parse(&text);
                let nodes: Vec<_> = tree.root().descendants().filter(|node| node.kind().is_form()).collect();
                let node = nodes[self.below(nodes.len())];
                let swaps = [
                    ("+", "-"),
                    ("inc", "dec"),
                    ("=", "not="),
                    ("first", "last"),
                    ("when", "when-not"),
                    ("if", "if-not"),
                    ("and", "or"),
                ];
                let new = match node.kind() {
                    Kind::Number => Some("7"),
                    Kind::Keyword => Some(":mutant"),
                    Kind::Symbol => swaps.iter().find(|(old, _)| *old == node.text()).map(|(_, new)| *new),
                    Kind::List if self.below(8) == 0 => Some("nil"),
                    _ => None,
                };
                if let Some(new) = new {
                    let range = node.range();
                    break (path, text.clone(), range, new);
                }
            };
            self.world.write(path, [&text[..range.start], new, &text[range.end..]].concat());
            self.compare(&format!("{path} at byte {} became {new}", range.start));
            originals.push((path, text));
            if round % 2 == 1 {
                originals.drain(..).rev().for_each(|(path, text)| drop(self.world.write(path, text)));
            }
        }
    }

    fn sum_up(&self) {
        for is_warm in [true, false] {
            let times = self.times.iter().filter(|(warm, ..)| *warm == is_warm);
            let mut ratios: Vec<f64> = times.map(|(_, ours, theirs)| theirs.div_duration_f64(*ours)).collect();
            ratios.sort_by(f64::total_cmp);
            println!("warm {is_warm}: {} changes, median speed-up {:.1?}", ratios.len(), ratios.get(ratios.len() / 2));
        }
        println!("{} of them failed.", self.failures);
    }
}

#[test]
fn mutants_of_a_generated_project() {
    let world = project(";;- src/n0.clj\n(ns n0) (defn f [x] (+ x 1))");
    let length = setting("NAMESPACES", 6);
    for n in 1..length {
        let below = format!("n{}", n - 1);
        let extra = match n % 5 {
            1 => "(def table {:k 2}) (defn g [] (:k table))",
            2 => "(defn h [] 2) (def g (memoize (fn [] (h))))",
            3 => "(defmulti m identity) (defmethod m :a [_] 2) (defn g [] (m :a))",
            4 => "(defmacro two [] (+ 1 1)) (defn g [] (two))",
            _ => "(def calls (atom 1)) (defn g [] (swap! calls inc))",
        };
        world.write(
            format!("src/n{n}.clj"),
            format!("(ns n{n} (:require {below}))\n(defn f [x] (+ 1 ({below}/f (inc x)) -1))\n{extra}"),
        );
        let tests = format!("(deftest f (is (= {} (n{n}/f 0))))\n(deftest g (is (= 2 (n{n}/g))))", n + 1);
        world.write(
            format!("test/n{n}_test.clj"),
            format!("(ns n{n}-test (:use clojure.test) (:require n{n}))\n{tests}"),
        );
    }
    let mut trial = Trial::new(world);
    trial.compare("the start");
    trial.world.write("src/n0.clj", "(ns n0) (defn f [x] (+ 1 x))");
    trial.compare("an edit at the bottom");
    trial.mutate(setting("MUTANTS", 8));
    trial.sum_up();
    assert!(trial.times[1].0 && trial.failures > 0);
}

#[test]
#[ignore = "it needs a library's clone"]
fn a_real_library() {
    let (library, mut trial) = (std::env::var("LIBRARY").unwrap(), Trial::new(World::new()));
    let shell = |world: &World, script: &str| Ran::of(world.program("sh").args(["-c", script, &library]), b"").ok();
    let log =
        format!("git -C \"$0\" log --first-parent --reverse --format=%h -n {} -- src test", setting("COMMITS", 5));
    for commit in shell(&trial.world, &log).lines() {
        shell(&trial.world, &format!("rm -rf src test; git -C \"$0\" archive {commit} src test | tar -x"));
        trial.compare(commit);
    }
    trial.mutate(setting("MUTANTS", 5));
    trial.sum_up();
}
