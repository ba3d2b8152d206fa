//! `deps_list`, `deps_grep` and `deps_read`.

use std::io::Write;
use std::path::Path;

use super::*;
use crate::support::runtimes::{Nrepl, OFFLINE_LEIN, Runtime};

fn jar(world: &World, path: impl AsRef<Path>, entries: &[(&str, &str)]) {
    let mut jar = zip::ZipWriter::new(std::fs::File::create(world.write(path, "")).unwrap());
    for (name, content) in entries {
        jar.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        jar.write_all(content.as_bytes()).unwrap();
    }
    jar.finish().unwrap();
}

fn grep(client: &mut Shim, library: &str, pattern: &str, mut more: Value) -> String {
    (more["library"], more["pattern"]) = (library.into(), pattern.into());
    more.as_object_mut().unwrap().entry("type").or_insert("clj".into());
    client.ok("deps_grep", more)
}

/// Where the Clojure CLI puts the library `com.acme/tool`, under the home.
const TOOL_JAR: &str = ".m2/repository/com/acme/tool/1.2/tool-1.2.jar";
const NEAR: &str = r#"my/near {:local/root "../near"}"#;

/// A project that needs `com.acme/tool`, from a Maven repository on the disk, with the library `my/near` beside it.
fn world_with_libraries() -> World {
    let world = World::new().with_runtimes();
    let remote = world.home.join("remote/com/acme/tool/1.2");
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>com.acme</groupId><artifactId>tool</artifactId>\
               <version>1.2</version></project>";
    world.write(remote.join("tool-1.2.pom"), pom);
    jar(
        &world,
        remote.join("tool-1.2.jar"),
        &[("acme/tool.clj", "(ns acme.tool)\n(->> 1)\n(->> 2)\n"), ("A.class", "->>")],
    );
    jar(&world, remote.join("tool-1.2-sources.jar"), &[("acme/Tool.java", "class Tool {}")]);
    world.write("../near/deps.edn", "{}");
    world.write("../near/src/near/core.clj", "(ns near.core)");
    world.write("../near/src/secret.edn", "{}");
    write_deps(&world, "");
    world
}

fn write_deps(world: &World, more: &str) {
    let home = world.home.display();
    let deps = format!(
        r#"{{:mvn/repos {{"central" nil "clojars" nil "own" {{:url "file://{home}/remote"}}}}
            :mvn/local-repo "{home}/.m2/repository"
            :deps {{org.clojure/clojure {{:local/root "/usr/share/java/clojure.jar"}}
                    com.acme/tool {{:mvn/version "1.2"}} {more}}}}}"#
    );
    world.write("deps.edn", deps);
}

/// The system's packages choose the versions of these libraries.
fn without_system_versions(listed: String) -> String {
    mask(listed, r"(?m)^(\S*(?:clojure|nrepl)\S* )(\d+\.\d+\S*|debian)$", "$1<version>")
}

#[test]
fn the_clojure_cli_gives_maven_local_and_system_libraries() {
    let world = world_with_libraries();
    let mut client = world.client();
    assert_eq!(client.ok("deps_list", json!({"pattern": "ACME"})), "1 dependency found:\ncom.acme/tool 1.2");
    write_deps(&world, NEAR);
    assert_reply(
        client.ok("deps_list", json!({})),
        expect![[r#"
        3 dependencies found:
        com.acme/tool 1.2
        my/near local
        org.clojure/clojure local"#]],
    );
}

#[test]
fn a_jar_is_searched_in_each_mode() {
    let world = world_with_libraries();
    let mut client = world.client();
    let searches = [
        ("com.acme", "->>", json!({})),
        ("com.acme/tool", "->>", json!({"output_mode": "count"})),
        ("com.acme/tool", "NS", json!({"output_mode": "files_with_matches", "case_insensitive": true})),
        ("com.acme/tool", "->>", json!({"head_limit": 1})),
        ("com.acme/tool", "->>", json!({"glob": "*.{cljs,java}"})),
        ("com.acme/tool", "class", json!({"type": "java"})),
    ];
    let replies = searches.map(|(library, pattern, more)| {
        (format!("{library} {pattern} {more}"), grep(&mut client, library, pattern, more))
    });
    assert_reply(
        rows(replies),
        expect![[r#"
        > com.acme ->> {}
        === <root>/home/.m2/repository/com/acme/tool/1.2/tool-1.2.jar:acme/tool.clj ===
             2:(->> 1)
             3:(->> 2)
        > com.acme/tool ->> {"output_mode":"count"}
        Found 2 matches
        > com.acme/tool NS {"output_mode":"files_with_matches","case_insensitive":true}
        Found 1 file with matches
        <root>/home/.m2/repository/com/acme/tool/1.2/tool-1.2.jar:acme/tool.clj
        > com.acme/tool ->> {"head_limit":1}
        === <root>/home/.m2/repository/com/acme/tool/1.2/tool-1.2.jar:acme/tool.clj ===
             2:(->> 1)
        (Cut here, of 2 in all. Narrow the search.)
        > com.acme/tool ->> {"glob":"*.{cljs,java}"}
        No matches found
        > com.acme/tool class {"type":"java"}
        === <root>/home/.m2/repository/com/acme/tool/1.2/tool-1.2-sources.jar:acme/Tool.java ===
             1:class Tool {}
    "#]],
    );
    let reply = client.err("deps_grep", json!({"library": "tol", "pattern": "x", "type": "clj"}));
    assert_reply(reply, expect!["No library `tol` is on the classpath. Did you mean tool?"]);
}

#[test]
fn only_a_jar_on_the_classpath_is_read() {
    let world = world_with_libraries();
    let mut client = world.client();
    // This fetches the jar.
    client.ok("deps_list", json!({}));
    let entry = format!("{}/{TOOL_JAR}:acme/tool.clj", world.home.display());
    assert_eq!(client.ok("deps_read", json!({"file_path": entry, "offset": 2})), "     3→(->> 2)");
    let paths = [entry.replace(".clj", ".cljc"), entry.replace(".m2/repository", "remote")];
    assert_reply(
        table(paths, |path| client.err("deps_read", json!({"file_path": path}))),
        expect![[r#"
        > <root>/home/.m2/repository/com/acme/tool/1.2/tool-1.2.jar:acme/tool.cljc
        <root>/home/.m2/repository/com/acme/tool/1.2/tool-1.2.jar has no source file acme/tool.cljc. Did you mean acme/tool.clj?
        > <root>/home/remote/com/acme/tool/1.2/tool-1.2.jar:acme/tool.clj
        <root>/home/remote/com/acme/tool/1.2/tool-1.2.jar is not on the classpath, in ~/.m2/repository or in an allowed directory
    "#]],
    );
}

#[test]
fn only_the_source_files_of_a_local_library_are_read() {
    let world = world_with_libraries();
    write_deps(&world, NEAR);
    let (mut client, sources) = (world.client(), world.project.with_file_name("near").join("src"));
    assert_reply(
        grep(&mut client, "my/near", "ns", json!({})),
        expect![[r#"
        === <root>/near/src/near/core.clj ===
             1:(ns near.core)"#]],
    );
    assert_eq!(client.ok("deps_read", json!({"file_path": sources.join("near/core.clj")})), "     1→(ns near.core)");
    assert_reply(
        client.err("deps_read", json!({"file_path": sources.join("secret.edn")})),
        expect!["<root>/near/src has no source file secret.edn."],
    );
}

#[test]
fn leiningen_resolves_without_running_the_projects_code() {
    let world = World::new();
    let ran = world.project.join("ran");
    let computed = format!(":profiles {{:dev {{:dependencies [[a ~(spit {ran:?} 1)]]}}}}");
    world.write("project.clj", format!("(spit {ran:?} 1)\n(defproject demo \"1\" {OFFLINE_LEIN} {computed})"));
    let listed = world.client().ok("deps_list", json!({}));
    assert!(listed.contains("org.clojure/clojure 1.11.1"), "{listed}");
    assert_reply(
        without_system_versions(listed),
        expect![[r#"
            5 dependencies found:
            nrepl/nrepl <version>
            org.clojure/clojure <version>
            org.clojure/core.specs.alpha <version>
            org.clojure/spec.alpha <version>
            org.nrepl/incomplete <version>
            project.clj computes some dependencies or settings. Those are left out until a REPL runs."#]],
    );
    assert!(!ran.exists());
}

#[test]
fn with_no_build_file_and_no_repl_there_is_no_classpath() {
    assert_reply(
        World::new().client().err("deps_list", json!({})),
        expect![[r#"
        The dependencies are not known.
        The project has no build file.
        With a running REPL, its classpath is used instead."#]],
    );
}

#[test]
fn a_live_repl_needs_no_build_tool() {
    let world = World::new();
    let mut client = world.client();
    // A failure before the REPL starts must not be remembered.
    client.err("deps_list", json!({}));
    let checkout = world.home.join(format!(".gitlibs/libs/io.github.me/lib/{}/src", "ab".repeat(20)));
    world.write(checkout.join("lib.clj"), "(ns lib)");
    world.write("src/own.clj", "(ns own)");
    let mut command = world.nrepl_command(Runtime::OldJvm);
    let arguments =
        command.get_args().map(|it| it.to_str().unwrap().replace("src:", &format!("src:{}:", checkout.display())));
    let arguments: Vec<String> = arguments.collect();
    command = world.program(command.get_program());
    let repl = Nrepl::start(command.args(arguments));
    world.write(".nrepl-port", repl.port.to_string());
    let listed = client.ok("deps_list", json!({}));
    assert!(listed.contains("clojure/clojure 1.11"), "{listed}");
    assert_reply(
        without_system_versions(listed),
        expect![[r#"
        3 dependencies found:
        clojure/clojure <version>
        io.github.me/lib abababa
        nrepl/nrepl <version>"#]],
    );
    let found =
        grep(&mut client, "org.clojure/clojure", r"^\(defn frequencies", json!({"output_mode": "files_with_matches"}));
    let read = client.ok("deps_read", json!({"file_path": found.lines().last(), "limit": 12}));
    // The lines are Clojure's own source; only the last is ours.
    assert!(read.contains("clojure.core)"), "{read}");
    assert_reply(
        mask(read.lines().last().unwrap(), r"\d{4}", "<count>"),
        expect!["File truncated: showing 12 of <count> lines. Go on with `offset: 12`."],
    );
}
