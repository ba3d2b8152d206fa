//! Reload, test, look-up, lint and ClojureScript.

mod cljs;
mod lint;
mod lookup;
mod reload;
mod staleness;
mod test_reports;
mod test_selection;
mod trace;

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
    Project { _jvm: world.nrepl(runtime), client: world.client(), world }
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
        client.err("clojure_reload", json!({})),
        expect![[r#"
            This tool needs Clojure on the JVM, and the REPL is nbb, so nothing ran. With clojure_eval, use (require 'the.namespace :reload)."#]],
    );
    assert_masked(
        client.err("clojure_test", json!({})),
        expect![[r#"
            This tool needs Clojure on the JVM, and the REPL is nbb, so nothing ran. With clojure_eval, require the test namespace with :reload, and call the runtime's own run-tests."#]],
    );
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
