//! Times each tool through the shim and through HTTP, and each command, beside its floor. Prints Markdown tables.
//!
//! `cargo bench --bench bench -- [AREA…] [--peer COMMAND]`. The peer is any stdio MCP server, run by `sh` in the project.

#[path = "../it/support/mod.rs"]
mod support;

mod agents;
mod check;
mod clients;
mod eval;
mod files;
mod format;
mod live;
mod refactor;
mod repair;
mod scratch_pad;
mod startup;
mod table;
mod testing;
mod trace;

use table::Bench;

type Area = (&'static str, fn(&Bench));

const AREAS: &[Area] = &[
    ("startup", startup::run),
    ("eval", eval::run),
    ("files", files::run),
    ("live", live::run),
    ("chains", testing::chains),
    ("projects", testing::projects),
    ("reload", testing::reload),
    ("trace", trace::run),
    ("check", check::run),
    ("refactor", refactor::run),
    ("clients", clients::run),
    ("agents", agents::run),
    ("scratch-pad", scratch_pad::run),
    ("format", format::run),
    ("repair", repair::run),
];

fn main() {
    let mut words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if words == ["repair-signs"] {
        return repair::print_signs();
    }
    let peer = words.iter().position(|word| word == "--peer").map(|at| words.drain(at..at + 2).next_back().unwrap());
    let names: Vec<&str> = AREAS.iter().map(|area| area.0).collect();
    assert!(words.iter().all(|word| names.contains(&word.as_str())), "the areas are {names:?}");
    let bench = Bench { peer };
    for (name, run) in AREAS.iter().filter(|area| words.is_empty() || words.iter().any(|word| word == area.0)) {
        println!("\n### {name}\n");
        run(&bench);
    }
}
