//! Refactoring and undo in a made-up project. Then checking and renaming in a copy of a real one, if there is one.
//!
//! `CLJ_MCP_BENCH_PROJECT` names the real project's folder, and `CLJ_MCP_BENCH_VARS` the vars to rename there.

use std::path::Path;

use clj_mcp::fs::Walk;
use serde_json::{Value, json};

use crate::support::{Mcp, World};
use crate::table::{Bench, cell, memory, sample, timed};

const CALLERS: usize = 20;
const OTHER_FILES: usize = 1000;

pub fn run(_: &Bench) {
    let world = World::new();
    world.write("src/shop/cart.clj", "(ns shop.cart)\n\n(defn total [cart] (::sum cart))\n");
    for n in 0..CALLERS {
        let requires = "(:require [clojure.set :as set] [shop.cart :as cart])";
        let text = format!("(ns shop.caller{n} {requires})\n(defn f [c] [(cart/total c) (::cart/sum c)])\n");
        world.write(format!("src/shop/caller{n}.clj"), text);
    }
    for n in 0..OTHER_FILES {
        world.write(format!("src/other/n{n}.clj"), format!("(ns other.n{n})\n{}", "(defn f [x] (inc x))\n".repeat(50)));
    }
    println!("A var with {CALLERS} callers, among {OTHER_FILES} other files.\n");
    let change = |operation: &str, symbol: &str, to: &str| json!({"operation": operation, "symbol": symbol, "to": to});
    table(
        &world,
        [
            ("Rename the var", change("rename", "shop.cart/total", "amount")),
            ("Rename its namespace", change("rename", "shop.cart", "shop.basket")),
            ("Rename a keyword", change("rename", ":shop.cart/sum", ":shop.cart/amount")),
            ("Move the var", change("move", "shop.cart/total", "shop.sums")),
            ("Clean an `ns` form", json!({"operation": "clean_ns", "file_path": "src/shop/caller0.clj"})),
        ],
    );
    match std::env::var_os("CLJ_MCP_BENCH_PROJECT") {
        Some(folder) => real_project(&Path::new(&folder).canonicalize().unwrap()),
        None => println!("\n`CLJ_MCP_BENCH_PROJECT` names no real project."),
    }
}

fn real_project(folder: &Path) {
    let (world, mut bytes) = (World::new(), 0);
    let walk = Walk { finds_hidden: true, ..Walk::new(folder) };
    for path in walk.all(&Default::default()).unwrap().paths {
        let content = std::fs::read(&path).unwrap();
        bytes += if clj_mcp::fs::is_clojure_source(&path) { content.len() } else { 0 };
        world.write(path.strip_prefix(folder).unwrap(), content);
    }
    let check = || timed(|| assert!(world.run(&["check"]).out.contains(" files.")));
    let cold = sample(|| {
        world.run(&["daemon", "restart"]).ok();
        check()
    });
    let (name, mebibytes) = (folder.file_name().unwrap().display(), memory(world.daemon_pid()).0);
    let (megabytes, cold, warm) = (bytes as f64 / 1e6, cell(cold), cell(sample(check)));
    println!("\nChecking {name}, {megabytes:.1} MB: {cold} ms at first, in {mebibytes:.0} MiB, and then {warm} ms.\n");
    let vars = std::env::var("CLJ_MCP_BENCH_VARS").unwrap_or_default();
    let rename = |var| (var, json!({"operation": "rename", "symbol": var, "to": "renamed-by-the-benchmark"}));
    table(&world, vars.split_whitespace().map(rename));
}

fn table<'a>(world: &World, rows: impl IntoIterator<Item = (&'a str, Value)>) {
    println!(
        "| Work (median, ms) | Dry run | Written | Undone | Reply, bytes | Its first line |\n|---|--:|--:|--:|--:|---|"
    );
    let mut client = world.client();
    for (label, arguments) in rows {
        let mut dry_run = arguments.clone();
        dry_run["dry_run"] = true.into();
        let planned = sample(|| timed(|| drop(client.ok("clojure_refactor", dry_run.clone()))));
        let (mut reply, mut undone) = (String::new(), Vec::new());
        let written = sample(|| {
            let time = timed(|| reply = client.ok("clojure_refactor", arguments.clone()));
            undone.push(timed(|| drop(client.ok("clojure_refactor", json!({"operation": "undo"})))));
            time
        });
        let times = [planned, written, undone].map(cell).join(" | ");
        println!("| {label} | {times} | {} | {} |", reply.len(), reply.lines().next().unwrap_or_default());
    }
}
