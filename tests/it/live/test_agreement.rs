//! After each of many changes, `changed` must name the same failing tests as a new JVM that runs them all.
//!
//! The quick form mutates a generated project. The ignored form replays a real library's history and mutates its source.
//! docs/tests.md has its command and its settings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use clj_mcp::syntax::{Kind, parse};
use regex::Regex;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::{Verdict, project};
use crate::support::*;

/// A real library's mutant that takes more processor seconds than this is taken never to end.
const MAX_ORACLE_SECONDS: u32 = 10;
const MAX_NAMED: usize = 20;

struct Trial {
    client: Shim,
    world: World,
    random: u64,
    /// This keeps the oracle's verdicts and our log, so that a later trial goes on where this one stopped.
    record: Option<PathBuf>,
    /// Each line has the change, whether the verdicts agree, the oracle's, our time, and our first line.
    log: Vec<String>,
    changes: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

impl Trial {
    fn new(world: World, record: Option<PathBuf>) -> Self {
        let program = std::env::var("PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_clj-mcp").into());
        let client = Shim::start(world.program(program).args(["stdio", ":test-wait-ms", "170000"]));
        let log = record.iter().flat_map(|folder| std::fs::read_to_string(folder.join("log"))).collect::<String>();
        let log = log.lines().map(String::from).collect();
        Self { client, world, random: setting("SEED", 1), record, log, changes: 0 }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.random >> 33) as usize % limit
    }

    fn shell(&self, script: &str) -> String {
        Ran::of(self.world.program("sh").args(["-ec", script]), b"").ok()
    }

    /// Gives `None` if the tests never end.
    fn oracle(&self) -> Option<Verdict> {
        let Some(record) = &self.record else {
            return Some(Verdict::ask(&self.world, &mut self.world.program("java")));
        };
        let files = self.shell("find src test -type f | sort | xargs tail -v -n +1");
        let kept = record.join(format!("{:x}.json", xxh3_128(files.as_bytes())));
        if let Some(verdict) = std::fs::read(&kept).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return verdict;
        }
        let archive = record.join("classes.jsa");
        if !archive.exists() {
            let start = "-cp /usr/share/java/clojure.jar clojure.main -e \"(use 'clojure.test) (defn f [])\"";
            self.shell(&format!("java -XX:ArchiveClassesAtExit={} {start}", archive.display()));
        }
        let mut java = self.world.program("prlimit");
        java.args([
            &format!("--cpu={MAX_ORACLE_SECONDS}"),
            "java",
            &format!("-XX:SharedArchiveFile={}", archive.display()),
        ]);
        let verdict = Some(Verdict::ask(&self.world, &mut java)).filter(|verdict| !verdict.was_killed);
        std::fs::write(kept, json!(verdict).to_string()).unwrap();
        verdict
    }

    fn compare(&mut self, change: &str) {
        self.changes += 1;
        if self.log.get(self.changes - 1).is_some_and(|line| line.contains("\tagrees")) {
            return;
        }
        let oracle = self.oracle();
        if setting("ONLY_ORACLE", 0) == 1 {
            return;
        }
        let started = Instant::now();
        let reply =
            self.client.call("clojure_test", json!({"timeout_ms": if oracle.is_some() { 160_000 } else { 4000 }}));
        let took = started.elapsed().as_secs_f64();
        let naming = Regex::new(r"(?m)^(?:FAIL|ERROR) (\S+)|times in all, in (.*)|The failing tests: (.*)\.$").unwrap();
        let lists = naming.captures_iter(&reply.text).flat_map(|found| found.iter().skip(1).flatten().next());
        let words = lists.flat_map(|list| list.as_str().split([',', ' ']));
        let named: BTreeSet<String> = words.filter(|word| word.contains('/')).map(String::from).collect();
        let (verdict, agrees) = match &oracle {
            None => ("endless", reply.is_error),
            Some(Verdict { has_passed: true, .. }) => ("passed", !reply.is_error),
            Some(Verdict { failing: None, .. }) => {
                ("unloadable", reply.is_error && reply.text.contains("Did not load"))
            }
            Some(Verdict { failing: Some(failing), .. }) => {
                ("failed", reply.is_error && named.is_subset(failing) && named.len() >= failing.len().min(MAX_NAMED))
            }
        };
        let (agreement, first) = (if agrees { "agrees" } else { "DISAGREES" }, reply.text.lines().next().unwrap());
        let line = format!("{change}\t{agreement}\t{verdict}\t{took:.2}\t{first}");
        println!("{line}");
        if !agrees {
            println!("{}\n{}", json!(oracle), reply.text);
        }
        self.log.splice(self.changes - 1..self.changes.min(self.log.len()), [line]);
        if let Some(record) = &self.record {
            std::fs::write(record.join("log"), self.log.join("\n") + "\n").unwrap();
        }
    }

    /// Changes one token, or drops one form. Every second mutant stays until the next has been tried.
    fn mutate(&mut self, count: u64) {
        let listed = self.shell("find src -name '*.clj' -o -name '*.cljc'");
        let paths = Vec::from_iter(listed.lines().collect::<BTreeSet<_>>());
        // A file's share of the mutants goes by its size.
        let paths = Vec::from_iter(paths.into_iter().flat_map(|path| vec![path; self.world.read(path).len()]));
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
                if let Some(new) = new.filter(|_| node.ancestors().all(|above| above.head() != Some("comment"))) {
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

    fn count(&self, part: &str) -> usize {
        self.log.iter().filter(|line| line.contains(part)).count()
    }

    fn sum_up(&self) {
        let parts = ["\tagrees", "\tpassed", "\tfailed", "\tunloadable", "\tendless", "Warm JVM", "New JVM"];
        println!("{} changes: {:?}", self.log.len(), parts.map(|part| (part.trim(), self.count(part))));
        assert_eq!(self.count("\tDISAGREES"), 0);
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
    let mut trial = Trial::new(world, None);
    trial.compare("the start");
    trial.world.write("src/n0.clj", "(ns n0) (defn f [x] (+ 1 x))");
    trial.compare("an edit at the bottom");
    trial.mutate(setting("MUTANTS", 8));
    trial.sum_up();
    assert!(trial.log[1].contains("Warm JVM") && trial.count("\tfailed") > 0);
}

#[test]
#[ignore = "it needs a library's clone"]
fn a_real_library() {
    let (mut world, text) = (World::new(), |name| std::env::var(name).unwrap_or_default());
    world.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx400m");
    for name in ["LIBRARY", "JARS"] {
        world.set_env(name, text(name));
    }
    let jars = text("JARS");
    let paths = Vec::from_iter(jars.split_terminator(':').chain(["src"]));
    world.write("deps.edn", format!("{{:paths {}}}", json!(paths)));
    std::fs::create_dir_all(text("RECORD")).unwrap();
    let mut trial = Trial::new(world, Some(std::fs::canonicalize(text("RECORD")).expect("RECORD names a folder")));
    let count = setting("COMMITS", 5);
    let log = format!("git -C \"$LIBRARY\" log --first-parent --reverse --format=%h -n {count} -- src test");
    for commit in trial.shell(&log).lines() {
        let folders = format!("$(git -C \"$LIBRARY\" ls-tree --name-only {commit} src test)");
        trial.shell(&format!("rm -rf src test; git -C \"$LIBRARY\" archive {commit} {folders} | tar -x"));
        trial.shell(&text("PREPARE"));
        trial.compare(commit);
    }
    trial.mutate(setting("MUTANTS", 5));
    trial.sum_up();
}
