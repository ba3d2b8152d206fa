//! Checking a project of Penpot's size and one of ten times that, and what findings add to an edit there.
//!
//! The source is the Clojure in Leiningen's jar, repeated. `CLJ_MCP_BENCH_CORPUS` names a folder to use instead.

use serde_json::json;

use crate::support::{Mcp, World};
use crate::table::{Bench, cell, memory, sample, timed};

const PROJECT_BYTES: usize = 12_600_000;
const CALLERS: usize = 20;

pub fn run(bench: &Bench) {
    let corpus = crate::live::corpus();
    for scale in [1, 10] {
        let world = World::new();
        let (files, bytes) = crate::live::write_copies(&world, &corpus, scale * PROJECT_BYTES);
        let cold = sample(|| {
            world.run(&["daemon", "restart"]).ok();
            timed(|| assert!(world.run(&["check"]).out.contains(" files.")))
        });
        let (megabytes, mebibytes) = (bytes / 1_000_000, memory(world.daemon_pid()).0);
        println!("The first check of {megabytes} MB in {files} files: {} ms, {mebibytes:.0} MiB.\n", cell(cold));
        edit_rows(bench, &world);
        println!();
    }
}

fn edit_rows(bench: &Bench, world: &World) {
    let text = "(ns bench.cart)\n(defn total [cart] (count cart))\n";
    for n in 0..CALLERS {
        let caller = format!("(ns bench.caller{n} (:require [bench.cart :as cart])) (defn f [c] (cart/total c))");
        world.write(format!("src/bench/caller{n}.clj"), caller);
    }
    world.write("src/bench/cart.clj", text);
    let mut routes = bench.routes(world);
    routes.row("`clojure_check`, the project", "clojure_check", |_| json!({}), None);
    routes.row("`clojure_check`, one file", "clojure_check", |_| json!({"path": "src/bench/cart.clj"}), None);
    let broken = format!("An edit that breaks {CALLERS} files");
    for (label, path, old, new) in [
        ("An edit of EDN, which is not checked", "src/bench/cart.edn", "(count cart)", "(first cart)"),
        ("An edit of a function's body", "src/bench/cart.clj", "(count cart)", "(first cart)"),
        (&broken, "src/bench/cart.clj", "[cart]", "[cart tip]"),
    ] {
        let reset = |client: &mut dyn Mcp| {
            world.write(path, text);
            client.ok("read_file", json!({"path": path, "collapsed": false}));
        };
        let arguments = |_| json!({"file_path": path, "old_string": old, "new_string": new});
        routes.edit_row(label, "file_edit", reset, arguments, None);
    }
}
