//! The index and look-ups at 3 MB of source and at ten times that; reload and test; the cost of noticing changes.
//!
//! The source is the Clojure in Leiningen's jar, repeated. `CLJ_MCP_BENCH_CORPUS` names a folder to use instead.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clj_mcp::nrepl::Address;
use clj_mcp::project::classpath::Contents;
use clj_mcp::repl::Runtime;
use serde_json::json;

use crate::support::runtimes::{self, recent_jar};
use crate::support::{Mcp, World};
use crate::table::{Bench, cell, sample, timed};

const CORPUS_BYTES: usize = 3_000_000;
const NAMESPACES: usize = 20;
const CHECKS: u32 = 100_000;

pub fn run(bench: &Bench) {
    let corpus = corpus();
    for scale in [1, 10] {
        lookups(bench, &corpus, scale * CORPUS_BYTES);
    }
    edit_loop(bench);
}

/// Gives each file's text and name.
pub fn corpus() -> Vec<(Vec<u8>, String)> {
    let origin = std::env::var_os("CLJ_MCP_BENCH_CORPUS").map_or_else(recent_jar, Into::into);
    let mut contents = Contents::open(&origin).unwrap();
    let names = contents.names().into_iter().filter(|name| clj_mcp::fs::is_clojure_source(Path::new(name)));
    names.map(|name| (contents.read(&name).unwrap(), name)).collect()
}

/// Gives the number of files and of bytes that it wrote.
pub fn write_copies(world: &World, corpus: &[(Vec<u8>, String)], size: usize) -> (usize, usize) {
    let (mut bytes, mut files) = (0, 0);
    while bytes < size {
        let (text, name) = &corpus[files % corpus.len()];
        world.write(format!("copy{}/{name}", files / corpus.len()), text);
        (bytes, files) = (bytes + text.len(), files + 1);
    }
    (files, bytes)
}

fn lookups(bench: &Bench, corpus: &[(Vec<u8>, String)], size: usize) {
    let world = World::new();
    let (files, bytes) = write_copies(&world, corpus, size);
    let cold = sample(|| {
        world.run(&["daemon", "restart"]).ok();
        let mut client = world.client();
        timed(|| drop(client.ok("clojure_lookup", json!({"symbol": "clojure.string/join"}))))
    });
    println!("The first look-up, which indexes {} MB in {files} files: {} ms.\n", bytes / 1_000_000, cell(cold));
    let mut routes = bench.routes(&world);
    for (show, symbol) in [
        ("doc", "clojure.string/join"),
        ("source", "clojure.string/join"),
        ("usages", "clojure.string/join"),
        ("search", "join"),
    ] {
        routes.row(
            &format!("`clojure_lookup` {show}"),
            "clojure_lookup",
            |_| json!({"symbol": symbol, "show": show}),
            None,
        );
    }
    println!();
}

fn edit_loop(bench: &Bench) {
    let world = World::new();
    let edit = |version: usize| drop(world.write("src/n0.clj", format!("(ns n0) (defn f [] {version})")));
    edit(0);
    for n in 1..NAMESPACES {
        world.write(format!("src/n{n}.clj"), format!("(ns n{n} (:require n{0})) (defn f [] (n{0}/f))", n - 1));
    }
    let test = format!("(ns top-test (:use clojure.test n{})) (deftest works (is (f)))", NAMESPACES - 1);
    world.write("test/top_test.clj", test);
    let server = world.nrepl(runtimes::Runtime::NewJvm);
    let mut routes = bench.routes(&world);
    routes.prepare("clojure_test", json!({}));
    routes.row("`clojure_eval`, nothing changed", "clojure_eval", |_| json!({"code": "1"}), None);
    routes.row("`clojure_lookup` doc, live", "clojure_lookup", |_| json!({"symbol": "n0/f"}), None);
    routes.row("`clojure_reload`, nothing changed", "clojure_reload", |_| json!({}), None);
    routes.row("`clojure_test`, one test", "clojure_test", |_| json!({"target": "top-test"}), None);
    routes.row("`clojure_eval` after a change", "clojure_eval", |run| (edit(run), json!({"code": "1"})).1, None);
    let label = format!("`clojure_test` after a change {NAMESPACES} namespaces down");
    routes.row(&label, "clojure_test", |run| (edit(run), json!({})).1, None);

    let check = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let address = Address::Tcp("127.0.0.1".into(), server.port);
        let runtime = Arc::new(Runtime::connect(address, Duration::from_secs(10), None).await.unwrap());
        runtime.set_up("bench".into(), false).await.unwrap();
        runtime.take_stale(&world.project, 0).await;
        let started = std::time::Instant::now();
        for _ in 0..CHECKS {
            assert!(runtime.take_stale(&world.project, 0).await.is_none());
        }
        started.elapsed() / CHECKS
    });
    println!("\nLooking for stale namespaces adds {check:?} to an evaluation when nothing has changed.");
}
