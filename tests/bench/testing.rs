//! Tests beside the project's own command, and a full reload beside the first load.
//!
//! `CLJ_MCP_BENCH_PROJECTS` lists the folders of real projects, as `PATH` does. They must build with no network.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use clj_mcp::syntax::{Kind, Node, parse};
use serde_json::json;

use crate::support::runtimes::{OFFLINE_DEPS, OFFLINE_LEIN, Runtime};
use crate::support::{Mcp, Ran, World};
use crate::table::{Bench, timed};

const CHAIN: usize = 40;
const EDITS: usize = 9;
const RUNS: usize = 3;
const RUNS_BUDGET: Duration = Duration::from_secs(20);
const RELOADED: usize = 5000;
/// It runs first, and notes when.
const FIRST_TEST: &str = r#"(ns aaa-test (:require [clojure.test :refer [deftest is]]))
(deftest notes-the-time (spit (System/getenv "BEGAN") "") (is true))"#;

fn print_head() {
    println!(
        "| Project | Its command | To its verdict | Edit to verdict | Warm | To its first test | `all` to the first test |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
}

pub fn chains(_: &Bench) {
    print_head();
    let world = World::new().with_runtimes();
    write_chain(&world);
    world.write("project.clj", format!("(defproject chain \"1\" {OFFLINE_LEIN})"));
    row("Chain of 40", world);

    // No runner is cheaper than this one.
    let world = World::new().with_runtimes();
    write_chain(&world);
    let names = (0..CHAIN).fold("aaa-test".to_owned(), |names, n| format!("{names} n{n}-test"));
    let runner = format!(
        "(ns runner) (defn -main [] (doto '[{names}] (->> (apply require)) (->> (apply (resolve 'clojure.test/run-tests)))))"
    );
    world.write("runner/runner.clj", runner);
    let alias = r#":test {:extra-paths ["test" "runner"] :main-opts ["-m" "runner"]}"#;
    world.write("deps.edn", format!("{{{OFFLINE_DEPS} :aliases {{{alias}}}}}"));
    row("Chain of 40", world);
}

pub fn projects(_: &Bench) {
    print_head();
    each_project(row);
}

/// Gives `work` the name and a copy of each real project.
pub fn each_project(work: impl Fn(&str, World)) {
    for folder in std::env::var_os("CLJ_MCP_BENCH_PROJECTS").iter().flat_map(std::env::split_paths) {
        let world = World::new().with_runtimes();
        Ran::of(world.program("cp").arg("-r").arg(folder.join(".")).arg("."), b"").ok();
        work(&folder.file_name().unwrap().to_string_lossy(), world);
    }
}

/// Only the bottom has a function with a docstring, which is what gets edited.
pub fn write_chain(world: &World) {
    world.write("src/n0.clj", "(ns n0) (defn f \"The bottom.\" [x] x)");
    for n in 0..CHAIN {
        if let Some(below) = n.checked_sub(1) {
            world.write(
                format!("src/n{n}.clj"),
                format!("(ns n{n} (:require n{below})) (defn f [x] (inc (n{below}/f x)))"),
            );
        }
        let header = format!("(ns n{n}-test (:require [clojure.test :refer [deftest is]] n{n}))");
        world.write(format!("test/n{n}_test.clj"), format!("{header} (deftest adds (is (= {n} (n{n}/f 0))))"));
    }
}

fn row(name: &str, mut world: World) {
    let began = world.home.join("began");
    world.set_env("BEGAN", &began);
    let tests = ["src/test/clojure", "test"].into_iter().find(|folder| world.project.join(folder).is_dir()).unwrap();
    world.write(Path::new(tests).join("aaa_test.clj"), FIRST_TEST);
    let deps = std::fs::read_to_string(world.project.join("deps.edn")).unwrap_or_default();
    let command = match (deps.contains(":test"), deps.contains(":runner")) {
        (false, _) => ["lein", "test"],
        (true, false) => ["clojure", "-M:test"],
        (true, true) => ["clojure", "-M:test:runner"],
    };
    let to_first_test = |work: &mut dyn FnMut()| {
        let started = SystemTime::now();
        let whole = timed(work);
        (whole, began.metadata().unwrap().modified().unwrap().duration_since(started).unwrap())
    };

    // The first call fills the build tool's caches too.
    let mut client = world.client();
    client.ok("clojure_test", json!({}));
    let (mut own, mut own_first, mut first, mut edits, mut warm) = (vec![], vec![], vec![], vec![], 0);
    let started = Instant::now();
    while own.len() < RUNS && started.elapsed() < RUNS_BUDGET {
        await_quiet(&world);
        let times = to_first_test(&mut || drop(Ran::of(world.program(command[0]).arg(command[1]), b"").ok()));
        own.push(times.0);
        own_first.push(times.1);
        first.push(to_first_test(&mut || drop(client.ok("clojure_test", json!({"target": "all"})))).1);
    }
    for round in 0..EDITS {
        await_quiet(&world);
        edit(&world, round);
        edits.push(timed(|| warm += usize::from(!client.ok("clojure_test", json!({})).contains("New JVM"))));
    }
    let (own, own_first) = (median(own), median(own_first));
    let slowest = edits.iter().max().unwrap().as_secs_f64();
    let (edit, first) = (median(edits), median(first));
    println!(
        "| {name} | `{}` | {own:.2} s | {edit:.3} s, {:.0}x (at most {slowest:.2} s) | {warm} of {EDITS} | {own_first:.2} s | {first:.2} s, {:.1}x |",
        command.join(" "),
        own / edit,
        own_first / first
    );
}

pub fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

/// The processor time of the processes that run in the project, in hundredths of a second. Linux only.
fn ticks(world: &World) -> u64 {
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours = processes.filter(|process| process.join("cwd").read_link().is_ok_and(|dir| dir == world.project));
    let times = |stat: String| stat.split(' ').skip(13).take(2).flat_map(str::parse::<u64>).sum::<u64>();
    ours.flat_map(|process| std::fs::read_to_string(process.join("stat"))).map(times).sum()
}

/// Waits until the test JVMs are idle, as they are by the time that a model has written its next edit.
pub fn await_quiet(world: &World) {
    let (mut before, started) = (ticks(world), Instant::now());
    while started.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(150));
        if std::mem::replace(&mut before, ticks(world)).abs_diff(before) <= 1 {
            break;
        }
    }
}

/// Gives one function a new body that does the same. The rounds are spread evenly over the documented and private ones.
fn edit(world: &World, round: usize) {
    let listed = Ran::of(
        world.program("sh").args(["-c", "find src -name '*.clj' -o -name '*.cljc' | grep -v /test/ | sort"]),
        b"",
    );
    let is_meant = |form: &Node<'_>| match form.head() {
        Some("defn") => form.forms().any(|part| part.kind() == Kind::Str),
        head => head == Some("defn-"),
    };
    let mut places = Vec::new();
    for path in listed.ok().lines() {
        let text = world.read(path);
        for function in parse(&text).root().forms().filter(is_meant) {
            let has_one_arity = function.forms().any(|part| part.without_meta().kind() == Kind::Vector);
            let last = function.forms().last().unwrap();
            places.push((path.to_owned(), if has_one_arity { last } else { last.forms().last().unwrap() }.range()));
        }
    }
    let (path, range) = &places[(2 * round + 1) * places.len() / (2 * EDITS)];
    let text = world.read(path);
    world.write(path, format!("{}(do {round} {}){}", &text[..range.start], &text[range.clone()], &text[range.end..]));
}

/// Each namespace requires one before it, so that they make a tree, and the root is edited.
pub fn reload(_: &Bench) {
    let world = World::new();
    let write = |n: usize, version: usize| {
        let (requires, below) = match n {
            0 => (String::new(), "identity".to_owned()),
            _ => (format!("[app.n{} :as below]", (n - 1) / 4), "below/total".to_owned()),
        };
        let code = format!(
            "(ns app.n{n} (:require [clojure.string :as str] {requires}))
             (def rate {version})
             (defn label [{{:keys [id]}}] (str/upper-case (str id)))
             (defn total [x] (+ rate ({below} x)))"
        );
        world.write(format!("src/app/n{n}.clj"), code.replace("             ", ""));
    };
    (0..RELOADED).for_each(|n| write(n, 1));
    let _server = world.nrepl(Runtime::NewJvm);
    let mut client = world.client();
    client.ok("clojure_reload", json!({}));
    let load = format!(r#"(dotimes [n {RELOADED}] (require (symbol (str "app.n" n))))"#);
    // Only the JVM's own work counts as the first load, so our watch on loads is lifted meanwhile.
    let unwatched = format!(
        "(let [libs clj-mcp.loaded/libs watches (.getWatches libs)]
           (run! #(remove-watch libs (key %)) watches) {load} (run! #(add-watch libs (key %) (val %)) watches))"
    );
    let mut measure = |tool: &str, arguments| {
        let (before, started) = (ticks(&world), Instant::now());
        let reply = client.ok(tool, arguments);
        (started.elapsed().as_secs_f64(), (ticks(&world) - before) as f64 / 100.0, reply)
    };
    let (first, first_busy, _) = measure("clojure_eval", json!({"code": unwatched, "timeout_ms": 170_000}));
    write(0, 2);
    let (again, busy, reply) = measure("clojure_reload", json!({}));
    assert!(reply.contains(&format!("and {} more", RELOADED - 20)), "{reply}");
    println!("| {RELOADED} namespaces | The first load, by `require` | A full reload | Ratio |\n|---|--:|--:|--:|");
    println!("| Time | {first:.1} s | {again:.1} s | {:.2} |", again / first);
    println!("| The JVM's processor time | {first_busy:.1} s | {busy:.1} s | {:.2} |", busy / first_busy);
}
