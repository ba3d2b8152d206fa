//! How test JVMs start, take turns, stop and end, and how a project chooses its tests.

use serde_json::json;

use super::{failing, passing, project, test_file};
use crate::support::runtimes::{OFFLINE_DEPS, OFFLINE_LEIN};
use crate::support::*;

const DATABASES: &str = r#"
    ;;- env/dev/db.txt
    dev
    ;;- env/test/db.txt
    test
    ;;- test/db_test.clj
    (ns db-test (:require [clojure.test :refer :all] [clojure.java.io :as io]))
    (deftest database (is (= ["test\n" "on"] [(slurp (io/resource "db.txt")) (System/getProperty "testing")])))
    (deftest ^:integration remote (is false))
"#;

#[test]
fn leiningen_gives_its_test_profile_and_selectors() {
    let world = project(DATABASES);
    let options = r#":test-selectors {:default (complement :integration) :remote :integration}
        :profiles {:dev {:resource-paths ["env/dev"]} :test {:resource-paths ["env/test"] :jvm-opts ["-Dtesting=on"]}}"#;
    world.write("project.clj", format!("(defproject shop \"1\" {OFFLINE_LEIN} {options})"));
    let client = &mut world.client();
    assert_masked(
        passing(client, json!({})),
        expect![
            "Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. New JVM. Left out by selectors: db-test/remote."
        ],
    );
    assert_has(&failing(client, json!({"target": ":remote"})), &["FAILED: 1 test,", "db-test/remote"]);
}

#[test]
fn the_clojure_cli_gives_its_test_alias_and_each_module_has_its_own() {
    let world = project(DATABASES).with_runtimes();
    let aliases = r#":dev {:extra-paths ["env/dev"]}
        :test {:extra-paths ["test" "env/test"] :jvm-opts ["-Dtesting=on"] :extra-deps {my/core {:local/root "core"}}
               :main-opts ["-m" "cognitect.test-runner" "-e" ":integration"]}"#;
    world.write("deps.edn", format!("{{{OFFLINE_DEPS} :aliases {{{aliases}}}}}"));
    world.write("core/deps.edn", format!("{{{OFFLINE_DEPS}}}"));
    world.write("core/test/core_test.clj", "(ns core-test (:use clojure.test)) (deftest inner (is false))");
    assert_masked(
        failing(&mut world.client(), json!({})),
        expect![[r#"
        FAILED: 2 tests, 2 assertions, 1 failure, 0 errors. 2 namespaces in <seconds> s. 2 modules, each in its own JVM. Left out by selectors: db-test/remote.

        FAIL core-test/inner (core/test/core_test.clj:1)
          expected: false
          actual: false"#]],
    );
}

#[test]
fn kaochas_config_chooses_the_tests() {
    let world = project(
        r#"
        ;;- tests.edn
        #kaocha/v1 {:plugins [:hooks :cloverage]
                    :bindings {checks.cart-spec/*mode* :strict}
                    :tests [{:id :unit :test-paths ["specs"] :ns-patterns ["-spec$"] :skip-meta [:slow]
                             :kaocha.hooks/before [checks.cart-spec/prepare]}
                            {:id :remote :test-paths ["remote"] :kaocha.testable/skip true}]}
        ;;- specs/checks/cart_spec.clj
        (ns checks.cart-spec (:use clojure.test))
        (def ^:dynamic *mode* nil) (def prepared (atom false))
        (defn prepare [suite _] (reset! prepared true) suite)
        (deftest set-up (is (= [:strict true] [*mode* @prepared])))
        (deftest ^:slow slow (is false))
        ;;- remote/far_test.clj
        (ns far-test (:use clojure.test)) (deftest far)
        "#,
    );
    let client = &mut world.client();
    assert_masked(
        [passing(client, json!({})), failing(client, json!({"target": ":remote"}))].join("\n--\n"),
        expect![[r#"
            Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. New JVM. Left out by selectors: checks.cart-spec/slow. Not honoured: Kaocha's plugin :cloverage. Not run, since the project's test command leaves them out: remote/far_test.clj.
            --
            FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. New JVM. Not honoured: Kaocha's plugin :cloverage.

            FAIL far-test/far (remote/far_test.clj:1)
              It asserts nothing, which Kaocha counts as a failure."#]],
    );
}

#[test]
fn a_long_run_is_collected_later_takes_its_turn_and_can_be_interrupted() {
    let world = project(";;- src/shop.clj\n(ns shop) (defn price [] 1)");
    let waits = r#"(defn wait [] (spit "began" "x" :append true) (while (not (.exists (java.io.File. (str "op" "en")))) (Thread/sleep 10)))
        (deftest one (with-redefs [shop/price (constantly 2)] (wait) (is (= 2 (shop/price)))))
        (deftest two (wait) (is (= 1 (shop/price))))"#;
    test_file(&world, "slow", "shop", &waits.replace("\"began\"", "(str \"be\" \"gan\")"));
    let (hasty, other) = (&mut world.client_with(&[":test-wait-ms", "50"]), &mut world.client());
    let has_begun = || eventually("a test to begin", || world.project.join("began").exists().then_some(()));
    assert_has(&passing(hasty, json!({})), &["No verdict yet", "call again"]);
    has_begun();
    assert_has(&hasty.ok("clojure_repl", json!({"action": "interrupt"})), &["Your test run has stopped."]);
    assert_eq!(world.read("began"), "x");

    std::fs::remove_file(world.project.join("began")).unwrap();
    passing(hasty, json!({}));
    has_begun();
    let waiting = other.begin_call("clojure_test", json!({"target": "slow-test"}));
    world.write("open", "");
    assert_has(&Answer::of(other.response(waiting)).text, &["Passed: 2 tests"]);
    assert_has(&passing(hasty, json!({})), &["Passed: 2 tests", "New JVM."]);
    assert_eq!(world.read("began"), "xxxx");
}

#[test]
fn an_exit_is_a_failure_and_an_idle_jvm_ends() {
    let world = World::new();
    world.write(world.home.join(".clojure-mcp/config.edn"), "{:test-idle-ms 1 :test-spare false :max-managed-repls 0}");
    test_file(&world, "exit", "", "(deftest leaves\n  (System/exit 0))");
    assert_masked(
        mask(world.run(&["test"]).transcript(), r"\d+\.\d\d s", "<seconds> s"),
        expect![[r#"
        exit 1
        --- stdout
        FAILED: System/exit was called with 0 at test/exit_test.clj:3 in exit-test/leaves. So far: 0 tests, 0 assertions, 0 failures, 0 errors. 0 namespaces in <seconds> s. New JVM. Not finished: exit-test.
    "#]],
    );
    test_file(&world, "exit", "", r#"(deftest stays (spit "pid" (.pid (java.lang.ProcessHandle/current))) (is true))"#);
    world.run(&["test"]).ok();
    eventually("the JVM to end", || (!is_alive(world.read("pid").parse().unwrap())).then_some(()));
}

#[test]
fn watching_runs_the_tests_again_after_a_change() {
    use std::io::BufRead;
    let world = project(";;- src/shop.clj\n(ns shop) (defn price [] 1)");
    test_file(&world, "shop", "shop", "(deftest prices (is (= 1 (shop/price))))");
    world.write("deps.edn", "{}");
    // The whole project is watched, whichever of its folders the command runs in.
    let mut command = world.command(&["test", "--watch"]);
    let mut child =
        command.current_dir(world.project.join("test")).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = std::io::BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    let mut round = || lines.by_ref().take_while(|line| line != "Waiting for a change.").collect::<String>();
    let first = round();
    world.write("src/shop.clj", "(ns shop) (defn price [] 2)");
    let second = round();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_has(&first, &["Passed"]);
    assert_has(&second, &["FAIL shop-test/prices"]);
}
