//! Reload, test, look-up and ClojureScript.

mod cljs;
mod interpreters;
mod lookup;
mod real_cljs;
mod reload;
mod staleness;
mod test_agreement;
mod test_kaocha;
mod test_reports;
mod test_runs;
mod test_selection;
mod test_state;
mod test_verdicts;
mod trace;
mod trace_leftovers;
mod traced_tests;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::runtimes::{Nrepl, Runtime};
use crate::support::*;

/// A project with a JVM that its user started. The fields are in the order in which they must end.
struct Project {
    client: Shim,
    _jvm: Nrepl,
    world: World,
}

fn attached(runtime: Runtime, fixture: &str) -> Project {
    let world = World::with_files(fixture);
    world.write(world.home.join(".clojure-mcp/config.edn"), "{:test-repl :default :test-trace-ms 0}");
    Project { _jvm: world.nrepl(runtime), client: world.client(), world }
}

/// A project whose tests get JVMs of their own, and no spare. None runs twice, since that depends on how quick it was.
fn project(fixture: &str) -> World {
    let mut world = World::with_files(fixture);
    world.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    world
        .write(world.home.join(".clojure-mcp/config.edn"), "{:test-spare false :test-wait-ms 170000 :test-trace-ms 0}");
    world
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Verdict {
    has_passed: bool,
    was_killed: bool,
    /// This is `None` if the tests did not load.
    failing: Option<BTreeSet<String>>,
}

/// What plain clojure.test says in a new JVM of every namespace under `test`.
fn in_new_jvm(world: &World) -> Verdict {
    Verdict::ask(world, &mut world.program("java"))
}

impl Verdict {
    fn ask(world: &World, java: &mut std::process::Command) -> Self {
        let code = r#"
            (require 'clojure.test)
            (let [names (sort (for [file (file-seq (java.io.File. "test"))
                                    :let [[_ stem] (re-matches #"test/(.*)\.cljc?" (str file))]
                                    :when stem]
                                (symbol (.replace (.replace stem "/" ".") "_" "-"))))]
              (apply require names)
              (System/exit (if (clojure.test/successful? (apply clojure.test/run-tests names)) 0 1)))"#;
        let jars = world.env.get("JARS").map_or("", String::as_str);
        let classpath = format!("/usr/share/java/clojure.jar:src:test:{jars}");
        let ran = Ran::of(java.args(["-cp", &classpath, "clojure.main", "-e", code]), b"");
        let in_report = regex::Regex::new(r"(?m)^Testing (\S+)$|^(?:FAIL|ERROR) in \((\S+?)[ )]").unwrap();
        let (mut namespace, mut failing) = ("", BTreeSet::new());
        for found in in_report.captures_iter(&ran.out) {
            namespace = found.get(1).map_or(namespace, |name| name.as_str());
            // An assertion that fails during the load is printed, and not counted.
            failing.extend(
                found.get(2).filter(|_| !namespace.is_empty()).map(|test| format!("{namespace}/{}", test.as_str())),
            );
        }
        let has_begun = !namespace.is_empty();
        Self { has_passed: ran.code == 0, was_killed: ran.code < 0, failing: has_begun.then_some(failing) }
    }
}

fn test_file(world: &World, name: &str, requires: &str, body: &str) {
    let header = format!("(ns {name}-test (:require [clojure.test :refer :all] {requires}))");
    world.write(format!("test/{name}_test.clj"), format!("{header}\n{body}"));
}

/// The reply of a `clojure_test` call that must succeed, less its duration.
#[track_caller]
fn passing(client: &mut Shim, arguments: Value) -> String {
    without_duration(client.ok("clojure_test", arguments))
}

/// The reply of a `clojure_test` call that must fail, less its duration.
#[track_caller]
fn failing(client: &mut Shim, arguments: Value) -> String {
    without_duration(client.err("clojure_test", arguments))
}

fn without_duration(reply: String) -> String {
    mask(reply, r" in \d+\.\d\d s\.", " in <seconds> s.")
}

#[test]
fn other_runtimes_are_told_what_to_use_and_still_get_look_ups() {
    let world = World::new().with_runtimes();
    world.write("src/app.cljs", "(ns app) (defn greet \"Says hello.\" [who] who)");
    let _nbb = world.nrepl(Runtime::Nbb);
    let mut client = world.client_with(&[":add-tools", "[:clojurescript_eval]"]);
    assert_eq!(client.eval("(+ 1 2)"), "3");
    assert_masked(
        client.err("clojurescript_eval", json!({"code": "1"})),
        expect![[r#"
            The REPL is nbb, which has no ClojureScript build to enter, so nothing ran. clojure_eval evaluates in it."#]],
    );
    assert_masked(
        client.ok("clojure_lookup", json!({"symbol": "greet"})),
        expect![[r#"
            app/greet  src/app.cljs:1
            [who]
            Says hello."#]],
    );
    assert_eq!(client.eval("*1"), "3");
}
