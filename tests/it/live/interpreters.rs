//! Reloading and tests under nbb and Babashka. The ignored tests need a real `bb`, which `CLJ_MCP_TEST_BB` names.

use clj_mcp::nrepl::Message;
use serde_json::json;

use crate::support::fake_nrepl::*;
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Interpreter {
    Babashka,
    Nbb,
}

use Interpreter::{Babashka, Nbb};

fn project(interpreter: Interpreter) -> World {
    let mut world = World::new().with_runtimes();
    if interpreter == Babashka {
        let program = std::env::var("CLJ_MCP_TEST_BB").expect("CLJ_MCP_TEST_BB");
        world.prepend_path(std::path::Path::new(&program).parent().unwrap());
    }
    world.write(if interpreter == Babashka { "bb.edn" } else { "nbb.edn" }, r#"{:paths ["src"]}"#);
    world
}

#[test]
fn nbb_reloads_what_changed_and_what_depends_on_it() {
    reloads(Nbb);
}

#[test]
#[ignore = "needs CLJ_MCP_TEST_BB"]
fn babashka_reloads_what_changed_and_what_depends_on_it() {
    reloads(Babashka);
}

fn reloads(interpreter: Interpreter) {
    let world = project(interpreter);
    let price =
        "(ns price) (defonce seen (atom 0)) (def rate 2) (defn old []) (defmulti kind :a) (defmethod kind 1 [_] :one)";
    world.write("src/price.cljc", price);
    world.write("src/cart.cljc", "(ns cart (:require [price])) (def total (* 10 price/rate))");
    world.write("src/other.cljc", "(ns other) (def x 1)");
    let mut client = world.client();
    client.start_repl();
    client.eval("(require 'cart 'other) (swap! price/seen inc)");
    // Babashka knows its own start only to the second, so this may load files that were written just before it.
    client.ok("clojure_reload", json!({}));
    assert_eq!(client.ok("clojure_reload", json!({})), "Nothing to reload: no loaded namespace has changed on disk.");

    let price = price.replace("rate 2", "rate 3").replace("(defn old [])", "").replace(":a", ":b");
    world.write("src/price.cljc", &price);
    assert_eq!(client.ok("clojure_reload", json!({})), "Reloaded price, cart.\nRemoved price/old.");
    assert_eq!(client.eval("[cart/total @price/seen (resolve 'price/old) (price/kind {:b 1})]"), "[30 1 nil :one]");

    world.write("src/price.cljc", format!("{}\n(old)", price.replace("rate 3", "rate 4")));
    assert_eq!(
        client.err("clojure_reload", json!({})),
        "Loading price failed at src/price.cljc:2\nUnable to resolve symbol: old\nFix it and call again, which loads the rest."
    );
    world.write("src/price.cljc", price.replace("rate 3", "rate 4"));
    world.write("src/fresh.cljc", "(ns fresh) (println \"loading\")");
    std::fs::remove_file(world.project.join("src/other.cljc")).unwrap();
    assert_eq!(
        client.ok("clojure_reload", json!({"namespaces": ["fresh"]})),
        "Reloaded price, cart, fresh.\nUnloaded the deleted other.\nOutput:\nloading"
    );
    assert_eq!(client.eval("[cart/total (find-ns 'other) (str *ns*)]"), r#"[40 nil "user"]"#);
}

#[test]
#[ignore = "needs CLJ_MCP_TEST_BB"]
fn babashka_evaluates_times_out_outlasts_the_daemon_and_looks_up() {
    let world = project(Babashka);
    let mut client = world.client();
    client.start_repl();
    client.eval("(ns keep.me (:require [babashka.fs :as fs])) 41");
    let thrown = client.err("clojure_eval", json!({"code": r#"(throw (ex-info "boom" {:a 1} (Exception. "inner")))"#}));
    assert_has(&thrown, &["Thrown: boom {:a 1}\nCaused by: inner"]);
    assert_eq!(client.eval("[*1 (some? *e)]"), "[41 true]");
    assert_has(&client.ok("clojure_lookup", json!({"symbol": "fs/glob"})), &["babashka.fs/glob", "[root-dir pattern]"]);

    client.eval("(def gate (promise))");
    let timed_out = client.err("clojure_eval", json!({"code": "@gate :late", "timeout_ms": 300}));
    assert_has(&timed_out, &["may still be running"]);
    client.eval("(deliver gate 1)");
    let late = eventually("the late result", || {
        Some(client.ok("repl_output", json!({}))).filter(|it| it.contains("has now ended"))
    });
    assert_has(&late, &["ended late"]);

    world.kill_daemon();
    assert_eq!(client.eval("[@gate (str *ns*)]"), r#"[1 "keep.me"]"#);
    client.eval("(remove-ns 'keep.me)");
    assert_eq!(
        client.err("clojure_eval", json!({"code": "1"})),
        "The namespace keep.me is not loaded, so nothing ran. The session has left it; call again."
    );
    assert_eq!(client.eval("(str *ns*)"), r#""user""#);
}

#[test]
fn nbb_gives_the_verdict_of_a_new_process() {
    gives_verdicts(Nbb);
}

#[test]
#[ignore = "needs CLJ_MCP_TEST_BB"]
fn babashka_gives_the_verdict_of_a_new_process() {
    gives_verdicts(Babashka);
}

/// What the interpreter's own `run-tests` counts, in the words of our first line.
fn own_counts(world: &World, interpreter: Interpreter) -> [usize; 4] {
    let code = "(require '[clojure.test :as test] 'cart-test 'pay-test) (test/run-tests 'cart-test 'pay-test) nil";
    let program = if interpreter == Babashka { "bb" } else { "nbb" };
    let printed = Ran::of(world.program(program).args(["-cp", "src:test", "-e", code]), b"").out;
    counts_in(&printed[printed.find("\nRan ").unwrap_or_else(|| panic!("{printed}"))..])
}

fn counts_in(text: &str) -> [usize; 4] {
    let numbers = text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    numbers.take(4).collect::<Vec<_>>().try_into().unwrap()
}

fn gives_verdicts(interpreter: Interpreter) {
    let world = project(interpreter);
    let header = "(:require [cart] [clojure.test :refer [deftest is testing use-fixtures]])";
    world.write("src/cart.cljc", "(ns cart)\n(defn total [prices]\n  (apply + prices))");
    world.write("test/runner.cljc", "(ns runner) (throw (ex-info \"A script is not loaded.\" {}))");
    world.write(
        "test/cart_test.cljc",
        format!(
            "(ns cart-test {header})\n(def n (atom 0)) (use-fixtures :each (fn [run] (reset! n 1) (run)))\n\
                 (deftest sums\n  (println \"summing\")\n  (testing \"two\" (is (= 3 (cart/total [@n 2])))))"
        ),
    );
    world.write(
        "test/pay_test.cljc",
        format!("(ns pay-test {header})\n(deftest ^:slow pays\n  (cart/total [])\n  (is true))"),
    );
    let mut client = world.client();
    let mut test = |target: &str| {
        let answer = client.call("clojure_test", json!({"target": target}));
        assert_eq!(answer.is_error, !answer.text.starts_with("Passed"), "{}", answer.text);
        mask(super::without_duration(answer.text), r"New n?bb process|ExceptionInfo|Error", "<…>")
    };
    let passed = test("changed");
    assert_eq!(passed, "Passed: 2 tests, 2 assertions, 0 failures, 0 errors. 2 namespaces in <seconds> s. <…>.");
    assert_eq!(counts_in(&passed), own_counts(&world, interpreter));
    assert_eq!(counts_in(&test("all -:slow")), [1, 1, 0, 0]);

    world.write(
        "src/cart.cljc",
        "(ns cart)\n(defn total [prices]\n  (if (seq prices) 0 (throw (ex-info \"empty\" {:n 0}))))",
    );
    let failed = test("changed");
    assert_eq!(counts_in(&failed), own_counts(&world, interpreter));
    assert_masked(
        &failed,
        expect![[r#"
        FAILED: 2 tests, 2 assertions, 1 failure, 1 error. 2 namespaces in <seconds> s. <…>.

        FAIL cart-test/sums (test/cart_test.cljc:5)
          two
          expected: (= 3 (cart/total [(clojure.core/deref n) 2]))
          actual: (not (= 3 0))
          output: summing

        ERROR pay-test/pays (test/pay_test.cljc:3)
          threw: <…>: empty {:n 0}
          at src/cart.cljc:3"#]],
    );
    world.write("src/cart.cljc", "(ns cart)\n(defn total [prices]\n  (if (seq prices) 0 1))");
    assert_eq!(counts_in(&test("pay-test/pays")), [1, 1, 0, 0]);
    assert_eq!(counts_in(&test("failed")), [1, 1, 1, 0]);

    for (body, cause) in
        [("(sum prices))", "Unable to resolve symbol: sum"), ("(apply + prices])", "Unmatched delimiter")]
    {
        world.write("src/cart.cljc", format!("(ns cart)\n(defn total [prices]\n  {body}"));
        assert_has(
            &test("all"),
            &["FAILED: 0 tests", "Loading cart-test, pay-test failed at src/cart.cljc:3\n", cause],
        );
    }
    assert_eq!(world.status()["repls"], json!([]));
}

#[test]
fn nbb_awaits_async_tests_and_fails_those_that_never_end() {
    let world = World::new().with_runtimes();
    world.write("package.json", r#"{"scripts": {"test": "nbb -cp lib:checks -m runner"}}"#);
    let file = |name: &str, body: &str| {
        let header = format!("(ns {name} (:require [cljs.test :refer [async deftest is]]))");
        world.write(format!("checks/{name}.cljs"), format!("{header}\n(deftest waits (async done {body}))"));
    };
    file("a", "(js/setTimeout #(do (is (= 1 2)) (done)) 20)");
    file("b", "(is true)");
    file("c", "(js/setTimeout #(throw (js/Error. \"late\")) 1)");
    file("d", "(is true) (done)");
    let mut client = world.client();
    assert_masked(
        super::failing(&mut client, json!({})),
        expect![[r#"
        FAILED: 4 tests, 5 assertions, 1 failure, 2 errors. 4 namespaces in <seconds> s. New nbb process.

        FAIL a/waits (checks/a.cljs:2)
          expected: (= 1 2)
          actual: (not (= 1 2))

        ERROR b/waits (checks/b.cljs:2)
          It never called `done`.

        ERROR c/waits (checks/c.cljs:2)
          Thrown in a callback.
          threw: Error: late"#]],
    );

    file("a", "(js/Promise.reject (js/Error. \"lost\")) (done)");
    assert_has(&client.err("clojure_test", json!({"target": "a"})), &["FAILED: 1 test,", "Error: lost"]);
    file("a", "(js/setInterval identity 10)");
    assert_has(
        &client.err("clojure_test", json!({"target": "a", "timeout_ms": 500})),
        &["The run timed out after 500ms"],
    );
    file("a", "(js/process.exit 0)");
    assert_has(&client.err("clojure_test", json!({})), &["FAILED: the process exited with code 0 in a/waits."]);
}

#[test]
#[ignore = "needs CLJ_MCP_TEST_BB"]
fn babashkas_task_chooses_the_tests_and_a_run_can_be_stopped() {
    let world = project(Babashka);
    world.write("deps.edn", "{}");
    let task = r#"{:extra-paths ["checks"] :extra-deps {io.github.cognitect-labs/test-runner {:git/tag "v0.5.1"}}
                   :task (exec 'cognitect.test-runner.api/test) :exec-args {:dirs ["checks"] :excludes [:live]}}"#;
    world.write("bb.edn", format!("{{:tasks {{test:bb {task}}}}}"));
    let header = "(ns a-test (:require [clojure.test :refer :all]))";
    let on_a_thread = "(doto (Thread. #(is (= 1 2))) .start .join)";
    world.write(
        "checks/a_test.bb",
        format!("{header} (deftest ^:live hangs @(promise)) (deftest runs {on_a_thread} (is true))"),
    );
    let mut client = world.client();
    let passed = client.ok("clojure_test", json!({}));
    assert_has(&passed, &["Passed: 1 test,", "Left out by selectors: a-test/hangs.", "failed on another thread"]);
    let stopped = client.err("clojure_test", json!({"target": "a-test/hangs", "timeout_ms": 3000}));
    assert_has(&stopped, &["The run timed out after 3000ms in a-test/hangs."]);
}

/// These are the answers of Babashka 1.13.219.
#[test]
fn babashkas_errors_are_completed_and_its_missing_namespace_is_understood() {
    let port = fake_nrepl(|request, stream| {
        let (reply, code) = (|| reply_to(request), request.text("code").unwrap_or_default());
        let error = match request.text("op") {
            Some("describe") => {
                let versions = Message::Map(Vec::new()).with("babashka", "1.13.219");
                send(stream, &done(reply().with("versions", versions)));
                return true;
            }
            _ if request.text("ns") == Some("gone") => ": No namespace: gone found user \n",
            _ if code == "(boom)" || code.contains("(throw clojure.core/*e)") => {
                "clojure.lang.ExceptionInfo: inner user REPL:1:18\n"
            }
            _ => return false,
        };
        if code.contains("*e") {
            send(stream, &reply().with("out", "Thrown: boom {:a 1}\nCaused by: inner \n"));
        }
        send(stream, &reply().with("err", error));
        let status = Message::List(vec!["eval-error".into()]);
        send(stream, &reply().with("ex", "class clojure.lang.ExceptionInfo").with("status", status));
        send(stream, &done(reply()));
        true
    });
    let world = World::new();
    let mut client = world.client_with(&[":port", &port.to_string()]);
    assert_masked(
        client.err("clojure_eval", json!({"code": "(boom)"})),
        expect![[r#"
        ;; REPL localhost:<port>.
        clojure.lang.ExceptionInfo: inner user REPL:1:18
        Thrown: boom {:a 1}
        Caused by: inner "#]],
    );
    assert_eq!(
        client.err("clojure_eval", json!({"code": "1", "ns": "gone"})),
        "The namespace gone is not loaded, so nothing ran. Require it first."
    );
}

#[test]
fn the_checker_knows_that_nbb_has_more_of_clojures_core() {
    let world = World::new();
    world.write("src/app.cljs", "(ns app) (all-ns)");
    assert_has(&world.run(&["check"]).out, &["all-ns is not defined"]);
    world.write("nbb.edn", "{}");
    world.write("src/app.cljs", "(ns app) (all-ns) (remove-ns 'a)");
    assert_eq!(world.run(&["check"]).code, 0);
}
