use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{World, assert_has, assert_lacks};

const UNTIDY: &str = "(when  a\nb)\n";
const TIDY: &str = "(when  a\n  b)\n";

/// As from a terminal: with nothing piped in.
fn format_project(world: &World) {
    assert!(world.command(&["fmt"]).output().unwrap().status.success());
}

#[test]
fn formats_a_folder_in_place_and_skips_what_is_ignored_or_not_source() {
    let world = World::new();
    world.write(".gitignore", "target/\n");
    let (sources, others) = (["a.clj", "deep/b.cljs"], ["target/c.clj", ".cache/d.clj", "data.edn", "notes.txt"]);
    for file in sources.iter().chain(&others) {
        world.write(file, UNTIDY);
    }
    assert_eq!(world.run(&["fmt", "."]).ok(), "Formatted a.clj\nFormatted deep/b.cljs\n");
    assert_eq!(sources.map(|file| world.read(file)), [TIDY; 2]);
    assert_eq!(others.map(|file| world.read(file)), [UNTIDY; 4]);

    world.run(&["fmt", "target/c.clj", "data.edn"]).ok();
    assert_eq!(others.map(|file| world.read(file)), [TIDY, UNTIDY, TIDY, UNTIDY]);
    assert!(!world.state().exists(), "no daemon starts");
}

#[test]
fn a_check_prints_diffs_and_changes_nothing() {
    let world = World::new();
    world.write("src/a.clj", UNTIDY);
    world.write("src/b.clj", TIDY);
    // With no path, the empty pipe is what a CI runner gives.
    for arguments in [&["fmt", "--check", "src"][..], &["fmt", "--check"]] {
        let ran = world.run(arguments);
        assert_eq!(ran.out, "--- src/a.clj\n+++ src/a.clj\n@@ -1,2 +1,2 @@\n (when  a\n-b)\n+  b)\n");
        assert_eq!((ran.code, ran.err.as_str()), (1, "Need formatting: 1 of 2 files\n"));
    }
    assert_eq!(world.read("src/a.clj"), UNTIDY);
    assert_eq!(world.run(&["fmt", "--check", "src/b.clj"]).ok(), "");
}

#[test]
fn filters_standard_input() {
    let world = World::new();
    world.write("src/a.clj", UNTIDY);
    assert_eq!(world.run_with_input(&["fmt"], UNTIDY).ok(), TIDY);
    assert_eq!(world.run_with_input(&["fmt", "-"], UNTIDY).ok(), TIDY);
    assert_eq!(world.run_with_input(&["fmt"], "").ok(), "");
    assert_eq!(world.read("src/a.clj"), UNTIDY);
    assert_eq!(world.run_with_input(&["fmt", "--check"], TIDY).ok(), "");
    assert_eq!(world.run_with_input(&["fmt", "--check"], UNTIDY).code, 1);

    let ran = world.run_with_input(&["fmt"], "(a");
    assert_eq!((ran.code, ran.out.as_str()), (1, ""));
    assert_has(&ran.err, &["standard input: line 1, column 1"]);
}

#[test]
fn with_no_path_takes_the_projects_paths_and_pattern() {
    let world = World::new();
    let files = ["src/a.clj", "dev/b.clj", "dev/c.edn"];
    for file in files {
        world.write(file, UNTIDY);
    }
    format_project(&world);
    assert_eq!(files.map(|file| world.read(file)), [TIDY, UNTIDY, UNTIDY]);

    world.write("cljfmt.edn", r#"{:paths ["dev" "gone"] :file-pattern #re "\\.edn$" :parallel? true}"#);
    format_project(&world);
    assert_eq!(files.map(|file| world.read(file)), [TIDY, UNTIDY, TIDY]);
}

#[test]
fn rules_come_from_each_files_own_project() {
    let world = World::new();
    let text = "(given-user u\n            (greet u))";
    world.write("cljfmt.edn", "{:indentation? false}");
    world.write("shop/.cljfmt.edn", r#"{:extra-indents {#re "^given-" [[:block 1]]}}"#);
    world.write("shop/src/a.clj", text);
    world.write("../outside/b.clj", UNTIDY);
    world.run(&["fmt", ".", "../outside"]).ok();
    assert_eq!(world.read("shop/src/a.clj"), "(given-user u\n  (greet u))");
    assert_eq!(world.read("../outside/b.clj"), TIDY);
}

#[test]
fn files_that_cannot_be_formatted_are_named_and_left_alone() {
    let world = World::new();
    let files: [(_, &[u8], _); 4] = [
        ("latin.clj", b"( caf\xe9 )", "UTF-8"),
        ("open.clj", b"( a )\n(b", "line 2, column 1"),
        ("locked.clj", UNTIDY.as_bytes(), "read-only"),
        ("Makefile", b"all:\n\ttrue\n", "not a Clojure file"),
    ];
    for (name, bytes, _) in files {
        world.write(name, bytes);
    }
    fs::set_permissions(world.project.join("locked.clj"), Permissions::from_mode(0o444)).unwrap();
    world.write("good.clj", UNTIDY);

    let ran = world.run(&["fmt", ".", "Makefile", "gone.clj"]);
    assert_eq!((ran.code, world.read("good.clj").as_str()), (1, TIDY));
    assert_has(&ran.err, &["gone.clj: No such file"]);
    for (name, bytes, cause) in files {
        assert_has(ran.err.lines().find(|line| line.contains(name)).unwrap(), &[cause]);
        assert_eq!(fs::read(world.project.join(name)).unwrap(), bytes);
    }
}

#[test]
fn a_bad_configuration_is_reported_once_and_nothing_under_it_changes() {
    let world = World::new();
    world.write("lib/a.clj", UNTIDY);
    world.write("lib/b.clj", UNTIDY);
    for (config, cause) in [("{:indentation? 1}", "1 is not true or false"), ("\n{:indents", "line 2, column 1")] {
        world.write("lib/cljfmt.edn", config);
        let ran = world.run(&["fmt", "."]);
        assert_has(&ran.err, &["lib/cljfmt.edn"]);
        assert_eq!((ran.code, ran.err.matches(cause).count()), (1, 1));
        assert_lacks(&ran.out, &["Formatted"]);
    }
}

#[test]
fn options_in_clojure_files_are_read_as_data() {
    let world = World::new();
    let format = || world.run_with_input(&["fmt"], "(when a\n(given  b\nc))");
    let project = |options: &str| world.write("project.clj", format!("(defproject a \"1\" {options})"));
    project(":cljfmt {:indents {#\"^giv\" [[:inner 0]]}}");
    assert_eq!(format().ok(), "(when a\n  (given  b\n    c))");
    project(":plugins [[dev.weavejester/lein-cljfmt \"0.16.4\"]] :cljfmt {:indents {}}");
    assert_eq!(format().ok(), "(when a\n      (given  b\n              c))");
    project(":cljfmt ~(options)");
    assert_has(&format().err, &["project.clj", "must be a map"]);
    world.write("cljfmt.clj", "{:extra-indents {#\"^giv\" [[:inner 0]]} :remove-multiple-non-indenting-spaces? true}");
    assert_eq!(format().ok(), "(when a\n  (given b\n    c))");
    project(":cljfmt {:load-config-file? true :remove-multiple-non-indenting-spaces? false}");
    assert_eq!(format().ok(), "(when a\n  (given  b\n    c))");
}
