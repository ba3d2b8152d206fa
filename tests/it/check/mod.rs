//! The built-in checker: `clj-mcp check`, `clojure_check`, and the findings that follow an edit.

mod edits;
mod findings;
mod kondo;
mod projects;

use serde_json::json;

use crate::support::runtimes::{recent_jar, tool};
use crate::support::*;

fn check(world: &World) -> String {
    world.run(&["check"]).transcript()
}

/// Makes an edit, and gives what its reply says from its findings on.
fn edit(client: &mut Shim, path: &str, old: &str, new: &str) -> String {
    client.ok("read_file", json!({"path": path}));
    findings_in(client.ok("file_edit", json!({"file_path": path, "old_string": old, "new_string": new})))
}

fn findings_in(reply: String) -> String {
    reply
        .find("\nNew: ")
        .or_else(|| reply.find("\nNot checked"))
        .map_or(String::new(), |start| reply[start + 1..].into())
}

/// Runs Clojure 1.12.
fn clojure(world: &World, arguments: &[&str]) -> String {
    let mut java = world.program(tool("conda/bin/java"));
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]).arg(format!(".:{}", recent_jar().display()));
    Ran::of(java.arg("clojure.main").args(arguments), b"").ok()
}

#[test]
fn the_table_of_clojures_vars_is_what_clojure_prints() {
    let printed = clojure(&World::new(), &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clojure_vars.clj")]);
    expect_test::expect_file!["../../../config/clojure-vars.tsv"].assert_eq(&printed);
}

#[test]
fn our_own_clojure_has_no_errors() {
    let ran = World::new().run(&["check", "--json", "-C", env!("CARGO_MANIFEST_DIR"), "src", "tests"]);
    let report: serde_json::Value = serde_json::from_str(&ran.ok()).unwrap();
    assert!(report["summary"]["files"].as_u64().unwrap() >= 15, "{report}");
}

#[test]
fn the_command_and_the_tool_take_paths_and_explain_bad_ones() {
    let world = World::with_files(
        "
        ;;- src/a.clj
        (ns a (:require [clojure.set :as set]))
        (prn \"é\" (incc 1))
        (incc 2)
        ;;- src/b.clj
        (ns b (:require [clojure.set :as set]))
        ;;- notes.md
        (",
    );
    let runs = [&["check"][..], &["check", "src/b.clj"], &["check", "--json", "src/b.clj"], &["check", "gone.clj"]];
    assert_reply(
        runs.map(|arguments| world.run(arguments).transcript()).concat(),
        expect![[r#"
            exit 1
            --- stdout
            src/a.clj:1:18: warning: clojure.set is required but never used.
            src/a.clj:2:11: error: incc is not defined. Did you mean inc?
            src/a.clj:3:2: error: incc is not defined. Did you mean inc?
            src/b.clj:1:18: warning: clojure.set is required but never used.
            2 errors, 2 warnings in 2 files.
            exit 0
            --- stdout
            src/b.clj:1:18: warning: clojure.set is required but never used.
            1 warning in 1 file.
            exit 0
            --- stdout
            {"findings":[{"filename":"src/b.clj","row":1,"col":18,"level":"warning","type":"unused-namespace","message":"clojure.set is required but never used."}],"summary":{"error":0,"warning":1,"info":0,"files":1},"notes":[]}
            exit 1
            --- stderr
            clj-mcp: cannot read gone.clj: No such file or directory (os error 2)
        "#]],
    );
    let mut client = world.client();
    let paths = [json!(null), json!("src/b.clj"), json!("notes.md"), json!("gone.clj"), json!(world.home)];
    let replies = paths.map(|path| client.call("clojure_check", json!({"path": path})).text);
    assert_reply(
        replies.join("\n--\n"),
        expect![[r#"
            2 errors, 2 warnings in 2 files.
            src/a.clj:2,3 error: incc is not defined. Did you mean inc?
            src/a.clj:1 src/b.clj:1 warning: clojure.set is required but never used.
            --
            1 warning in 1 file.
            src/b.clj:1 warning: clojure.set is required but never used.
            --
            <root>/project/notes.md is not a source file of Clojure or ClojureScript.
            --
            There is no such file: <root>/project/gone.clj
            --
            <root>/home is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`."#]],
    );
}

#[test]
fn deep_or_endless_faults_get_a_bounded_answer() {
    let world = World::new();
    for (name, open, close) in [("calls", "(inc ", ")"), ("lets", "(let [[", "] 1])"), ("templates", "`(~", ")")] {
        world.write(format!("{name}.clj"), format!("{}1{}", open.repeat(160), close.repeat(160)));
    }
    world.write("deeper.clj", "(".repeat(100_000));
    world.write("many.clj", (0..5000).map(|n| format!("(missing-{n})\n")).collect::<String>());
    let reply = world.client().ok("clojure_check", json!({}));
    assert!(reply.len() < 10_000 && reply.ends_with("a narrower `path` lists them."), "{reply}");
}
