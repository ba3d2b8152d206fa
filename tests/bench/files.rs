//! Reading, editing and searching real Clojure, each also at ten times the size.

use std::cell::Cell;
use std::fs;

use clj_mcp::os::write_atomically;
use clj_mcp::project::classpath::Contents;
use serde_json::json;

use crate::support::runtimes::recent_jar;
use crate::support::{Mcp, World};
use crate::table::{Bench, Routes, cell, peak_memory, timed};

const HUGE_FILE_BYTES: usize = 15 << 20;
const TREE_FILES: usize = 985;
const TREE_FILE_BYTES: usize = 11_200;
const FILES_PER_FOLDER: usize = 8;

pub fn run(bench: &Bench) {
    let mut jar = Contents::open(&recent_jar()).unwrap();
    let [zip, core] =
        ["clojure/zip.clj", "clojure/core.clj"].map(|name| String::from_utf8(jar.read(name).unwrap()).unwrap());
    let world = World::new().with_recent_jvm();
    world.write("deps.edn", "{}");
    let mut routes = bench.routes(&world);
    for (label, source) in [("`zip.clj`", &zip), ("`core.clj`", &core), ("`core.clj` x10", &core.repeat(10))] {
        file_rows(&world, &mut routes, label, source);
    }
    for files in [TREE_FILES, 10 * TREE_FILES] {
        tree_rows(&world, &mut routes, files, &core);
    }
    routes.row("`clojure_inspect_project`", "clojure_inspect_project", |_| json!({"explanation": "timing"}), None);
    let floor = &mut || drop(world.program("bash").args(["-c", "true"]).output());
    routes.row("`bash`", "bash", |_| json!({"command": "true"}), Some(floor));
    dependency_rows(&mut routes);
    huge_file_rows(&core);
}

/// One daemon does all of these in turn, so each peak covers the rows above it.
fn huge_file_rows(source: &str) {
    let (world, path) = (World::new(), "src/huge.clj");
    let text = format!("{}\n(defn target [] 1)\n", source.repeat(HUGE_FILE_BYTES / source.len()));
    world.write(path, &text);
    let mut client = world.client();
    println!("\n| Work on a file of 15 MiB, once | ms | The daemon's peak so far, MiB |\n|---|--:|--:|");
    let (kind, name, content) = ("defn", "target", "(defn target [] 2)");
    let named = json!({"file_path": path, "form_type": kind, "form_identifier": name, "operation": "replace", "content": content});
    for (tool, arguments) in [
        ("read_file", json!({"path": path})),
        ("clojure_edit", named),
        (
            "clojure_edit_replace_sexp",
            json!({"file_path": path, "match_form": content, "new_form": "(defn target [] 3)"}),
        ),
        // This lacks a closer, and so is repaired.
        (
            "file_edit",
            json!({"file_path": path, "old_string": "(defn target [] 3)", "new_string": "(defn target [] (inc 3)"}),
        ),
        ("file_write", json!({"file_path": "src/new.clj", "content": text})),
    ] {
        let time = cell(vec![timed(|| drop(client.ok(tool, arguments.clone())))]);
        println!("| `{tool}` | {time} | {:.0} |", peak_memory(world.daemon_pid()));
    }
}

fn dependency_rows(routes: &mut Routes<'_>) {
    routes.shim.ok("clojure_repl", json!({"action": "start", "launcher": "java"}));
    routes.row("`deps_list`", "deps_list", |_| json!({}), None);
    let search = json!({"pattern": "defn frequencies", "library": "org.clojure/clojure", "type": "clj", "output_mode": "files_with_matches"});
    let found = routes.shim.ok("deps_grep", search.clone());
    routes.row("`deps_grep` in Clojure's jar", "deps_grep", |_| search.clone(), None);
    let read = json!({"file_path": found.lines().last(), "offset": 7000, "limit": 100});
    routes.row("`deps_read` in `core.clj`", "deps_read", |_| read.clone(), None);
}

fn file_rows(world: &World, routes: &mut Routes<'_>, label: &str, source: &str) {
    let text = format!("{source}\n(defn target [x]\n  (+ x :old))\n");
    let path = world.write("src/edited.clj", &text);
    let label = |work: &str| format!("{work}, {label} ({} lines)", source.lines().count());
    let floor = &mut || drop(fs::read(&path));
    routes.row(&label("Collapsed read"), "read_file", |_| json!({"path": path}), Some(floor));

    // No text comes twice, so no cache knows an edit's result. The file has been checked, as after an earlier edit.
    let round = Cell::new(0);
    let reset = |client: &mut dyn Mcp| {
        write_atomically(&path, format!("{text};; {}\n", round.replace(round.get() + 1)).as_bytes()).unwrap();
        client.ok("clojure_check", json!({"path": path}));
        client.ok("read_file", json!({"path": path, "collapsed": false, "line_offset": source.lines().count()}));
    };
    let content = "(defn target [x]\n(let [y (inc x)]\n(* y y)))";
    let edits = [
        (
            "clojure_edit",
            json!({"form_type": "defn", "form_identifier": "target", "operation": "replace", "content": content}),
        ),
        ("clojure_edit_replace_sexp", json!({"match_form": "(+ x :old)", "new_form": "(when x\n(dec x))"})),
        ("file_edit", json!({"old_string": "(+ x :old)", "new_string": "(dec x)"})),
    ];
    for (tool, mut arguments) in edits {
        arguments["file_path"] = json!(path);
        let floor = &mut || write_atomically(&path, text.as_bytes()).unwrap();
        routes.edit_row(&label(&format!("`{tool}`")), tool, reset, |_| arguments.clone(), Some(floor));
    }
    // An overwrite needs every page to have been read.
    let read_all = |client: &mut dyn Mcp| {
        write_atomically(&path, text.as_bytes()).unwrap();
        for offset in (0..text.lines().count()).step_by(500) {
            client.ok("read_file", json!({"path": path, "line_offset": offset, "limit": 500}));
        }
    };
    let arguments = json!({"file_path": path, "content": text.replace("(+ x :old)", "(dec x)")});
    let floor = &mut || write_atomically(&path, text.as_bytes()).unwrap();
    routes.edit_row(&label("`file_write`"), "file_write", read_all, |_| arguments.clone(), Some(floor));
    let unbalance = |_: &mut dyn Mcp| write_atomically(&path, text.replace(":old))", ":old)").as_bytes()).unwrap();
    routes.edit_row(&label("`paren_repair`"), "paren_repair", unbalance, |_| json!({"file_path": path}), None);
}

/// The floor is the `rg` command, where it is installed.
fn tree_rows(world: &World, routes: &mut Routes<'_>, files: usize, source: &str) {
    let root = world.project.join(format!("tree{files}"));
    for (number, piece) in source.as_bytes().chunks_exact(TREE_FILE_BYTES).cycle().take(files).enumerate() {
        let folder = number / FILES_PER_FOLDER;
        world.write(root.join(format!("lib{}/part{folder}/file{number}.clj", folder / FILES_PER_FOLDER)), piece);
    }
    let has_ripgrep = world.program("rg").arg("--version").output().is_ok();
    let searches = [("grep", r"defn\s+frequencies", "-l"), ("glob_files", "**/*.clj", "--files -g")];
    for (tool, pattern, flags) in searches {
        let floor: &mut dyn FnMut() =
            &mut || drop(world.program("rg").args(flags.split(' ')).arg(pattern).arg(&root).output());
        let arguments = |_| json!({"pattern": pattern, "path": root});
        routes.row(&format!("`{tool}`, {files} files"), tool, arguments, has_ripgrep.then_some(floor));
    }
    routes.row(&format!("`LS`, {files} files"), "LS", |_| json!({"path": root}), None);
}
