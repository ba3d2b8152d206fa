//! The verdict is that of a new JVM, which each case also asks.

use serde_json::json;

use super::{failing, in_new_jvm, passing, project, test_file};
use crate::support::*;

/// Each change is made to a project that has just passed, and breaks it. Then it is undone.
fn each_change_fails(fixture: &str, changes: &[(&str, &str, &str)]) {
    let world = project(fixture);
    let client = &mut world.client();
    for (path, old, new) in changes {
        passing(client, json!({}));
        let before = world.read(path);
        assert!(before.contains(old), "{path} lacks {old}");
        world.write(path, before.replace(old, new));
        let reply = client.call("clojure_test", json!({}));
        assert!(reply.is_error && reply.text.starts_with("FAILED"), "{old} became {new}: {}", reply.text);
        assert!(!in_new_jvm(&world).has_passed, "{old} became {new}");
        world.write(path, before);
    }
}

#[test]
fn what_the_files_no_longer_load_is_gone() {
    each_change_fails(
        r#"
        ;;- src/util.clj
        (ns util) (defn n [] 1) (defmulti area :kind)
        ;;- src/dots.clj
        (ns dots (:require util)) (defmethod util/area :dot [_] 0)
        ;;- src/shop.clj
        (ns shop (:require [util :as u] dots))
        (defonce limit 3)
        (derive ::cat ::pet)
        (defn n [] (u/n))
        (defn later [] 1)
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop))
        (deftest all (is (= [1 3 0 true] [(shop/n) shop/limit (util/area {:kind :dot}) (isa? :shop/cat :shop/pet)])))
        "#,
        &[
            ("src/util.clj", "(ns util)", "(ns shop.util)"),
            ("src/shop.clj", " dots)", ")"),
            ("src/shop.clj", "limit 3", "limit 4"),
            ("src/shop.clj", "(derive ::cat ::pet)", ""),
            ("src/shop.clj", "(u/n)", "(later)"),
        ],
    );
}

#[test]
fn what_is_reached_by_no_require_is_followed() {
    each_change_fails(
        r#"
        ;;- src/rate.txt
        2
        ;;- data/tax.txt
        3
        ;;- src/plugin.clj
        (ns plugin) (defn run [] 4)
        ;;- src/shop.clj
        (ns shop (:require [clojure.java.io :as io]))
        (def rate (read-string (slurp (io/resource "rate.txt"))))
        (defn all [] [rate (read-string (slurp "data/tax.txt")) ((requiring-resolve 'plugin/run))])
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop))
        (deftest all (is (= [2 3 4] (shop/all))))
        "#,
        &[("src/rate.txt", "2", "5"), ("data/tax.txt", "3", "5"), ("src/plugin.clj", "4", "5")],
    );
}

#[test]
fn a_function_that_the_load_ran_or_kept_is_no_local_change() {
    each_change_fails(
        "
        ;;- src/shop.clj
        (ns shop)
        (defn ran [] 1) (defn through [] (ran)) (def made (through))
        (defn kept [] 2) (def table {:f kept})
        (defn slow [] 3) (def cache (atom nil)) (defn cached [] (or @cache (reset! cache (slow))))
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop))
        (deftest all (is (= [1 2 3] [shop/made ((:f shop/table)) (shop/cached)])))
        ",
        &[("src/shop.clj", "[] 1", "[] 0"), ("src/shop.clj", "[] 2", "[] 0"), ("src/shop.clj", "[] 3", "[] 0")],
    );
}

#[test]
fn a_spare_hides_no_library_that_is_not_required() {
    let world = World::with_files(
        "
        ;;- test/sets_test.clj
        (ns sets-test (:require [clojure.test :refer :all] clojure.set))
        (deftest joins (is (clojure.set/union #{1})))
        ",
    );
    let client = &mut world.client();
    passing(client, json!({}));
    assert_has(&passing(client, json!({"target": "all"})), &["Passed: 1 test", "New JVM."]);
    world.write("test/sets_test.clj", world.read("test/sets_test.clj").replace(" clojure.set)", ")"));
    assert_has(&failing(client, json!({})), &["Loading sets-test failed", "clojure.set"]);
}

#[test]
fn a_local_change_compiles_one_form_and_runs_the_tests_that_reach_it() {
    let world = project(
        "
        ;;- src/shop.clj
        (ns shop)
        (def orders (atom 0))
        (defn price [] 1)
        (defn broken [] (/ 1 0))
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop))
        (deftest prices (is (= [1 1] [(shop/price) (swap! shop/orders inc)])))
        (deftest apart (is true))
        ",
    );
    let client = &mut world.client();
    let edit = |path: &str, old: &str, new: &str| drop(world.write(path, world.read(path).replace(old, new)));
    let mut replies = vec![passing(client, json!({})), passing(client, json!({}))];
    edit("src/shop.clj", "[] 1)", "[]\n\n  (- 2 1))");
    replies.push(passing(client, json!({})));
    edit("test/shop_test.clj", "(deftest apart", "(deftest breaks (shop/broken))\n(deftest apart");
    replies.push(failing(client, json!({})));
    replies.push(passing(client, json!({"target": "shop-test -breaks -shop-test/apart"})));
    assert_masked(
        replies.join("\n--\n"),
        expect![[r#"
        Passed: 2 tests, 2 assertions, 0 failures, 0 errors. 1 namespace in <seconds> s. New JVM.
        --
        No test depends on a change since the last run, and none is failing. `all` runs them all.
        --
        Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Warm JVM, 1 form compiled.
        --
        FAILED: 1 test, 1 assertion, 0 failures, 1 error. 1 namespace in <seconds> s. Warm JVM, 1 form compiled.

        ERROR shop-test/breaks (test/shop_test.clj:3)
          threw: ArithmeticException: Divide by zero
          at src/shop.clj:6
        --
        Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Warm JVM."#]],
    );
}

#[test]
fn what_a_new_jvm_passes_is_passed() {
    let world = project(
        r#"
        ;;- src/listed.clj
        (ns listed) (def a 1) (def b 2) (assert (= 2 (count (ns-publics *ns*))))
        ;;- test/report_test.clj
        (ns report-test (:require [clojure.test :refer :all] listed))
        (def begun (atom 0))
        (defmethod report :begin-test-var [_] (swap! begun inc))
        (deftest is-told (is (pos? @begun)))
        ;;- test/hook_test.clj
        (ns hook-test (:require [clojure.test :refer :all]))
        (def ^:dynamic *db* nil)
        (deftest one (is *db*)) (deftest two (is *db*))
        (defn test-ns-hook [] (binding [*db* 1] (one) (two)))
        "#,
    );
    let client = &mut world.client();
    passing(client, json!({}));
    world.write("src/listed.clj", "(ns listed) (def a #x/n 1) (assert (= 1 (count (ns-publics *ns*))))");
    world.write("src/data_readers.clj", "{x/n clojure.core/inc}");
    assert_has(&passing(client, json!({})), &["Passed: 3 tests"]);
    assert!(in_new_jvm(&world).has_passed);
    assert_has(&passing(client, json!({"target": "hook-test/two"})), &["Passed: 1 test,"]);
}

#[test]
fn nothing_is_left_out_in_silence() {
    let world = project(
        r#"
        ;;- .gitignore
        build/
        ;;- deps.edn
        {:paths ["src"]}
        ;;- test/build/made_test.clj
        (ns build.made-test (:require [clojure.test :refer :all])) (deftest ignored (is false))
        ;;- test/specs.clj
        (ns specs (:require clojure.test)) (defmacro spec [name body] `(clojure.test/deftest ~name (clojure.test/is ~body)))
        ;;- test/login_spec.clj
        (ns login-spec (:require specs)) (specs/spec logs-in false)
        ;;- test/facts.clj
        (ns facts (:require [midje.sweet :refer :all])) (fact 1 => 2)
        ;;- test/my-util_test.clj
        (ns my-util-test (:require [clojure.test :refer :all])) (deftest misnamed (is true))
        ;;- test/needy_test.clj
        (ns needy-test (:require no.such.library))
        ;;- test/thread_test.clj
        (ns thread-test (:require [clojure.test :refer :all]))
        (deftest apart (is true) (doto (Thread. #(is (= 1 2))) .start .join))
        ;;- src/pay.clj
        (ns pay) (defn fee [a b] 1) (defn total [] (fee 1))
        ;;- test/pay_test.clj
        (ns pay-test (:require [clojure.test :refer :all] pay))
        (deftest a (is (pay/total)) (is (pay/total)) (is (pay/total))) (deftest b (pay/total))
        ;;- examples/demo_test.clj
        (ns demo-test (:require [clojure.test :refer :all])) (deftest demo (is false))
        "#,
    );
    assert_masked(
        failing(&mut world.client(), json!({})),
        expect![[r#"
        FAILED: 5 tests, 7 assertions, 2 failures, 4 errors. 4 namespaces in <seconds> s. New JVM. Did not load: my-util-test, needy-test. An assertion failed on another thread, which clojure.test does not count. Not run, since the project's test command leaves them out: examples/demo_test.clj. Not run, since they use Midje: test/facts.clj.

        Loading my-util-test failed
        java.io.FileNotFoundException: Could not locate my_util_test__init.class, my_util_test.clj or my_util_test.cljc on classpath. Please check that namespaces with dashes use underscores in the Clojure file name.

        Loading needy-test failed at test/needy_test.clj:1
        java.io.FileNotFoundException: Could not locate no/such/library__init.class, no/such/library.clj or no/such/library.cljc on classpath.

        FAIL build.made-test/ignored (test/build/made_test.clj:1)
          expected: false
          actual: false

        FAIL login-spec/logs-in (test/login_spec.clj:1)
          expected: false
          actual: false

        ERROR pay-test/a (test/pay_test.clj:2)
          expected: (pay/total)
          threw: ArityException: Wrong number of args (1) passed to: pay/fee
          at src/pay.clj:1
          4 times in all, in pay-test/a, pay-test/b

        On another thread:
        FAIL in () (thread_test.clj:2)
        expected: (= 1 2)
          actual: (not (= 1 2))"#]],
    );
}

#[test]
fn a_working_repl_is_neither_used_nor_touched() {
    let world = project(";;- src/shop.clj\n(ns shop) (defn total [] 1)");
    test_file(&world, "shop", "shop", "(deftest totals (is (shop/total)))");
    let _repl = world.nrepl(runtimes::Runtime::OldJvm);
    let client = &mut world.client();
    client.eval("(require 'shop) (intern 'shop 'unsaved (fn [] 2))");
    world.write("src/shop.clj", "(ns shop) (defn total [] (unsaved))");
    assert_has(&failing(client, json!({})), &["Unable to resolve symbol: unsaved"]);
    assert_eq!(client.eval("[(shop/total) (find-ns 'shop-test)]"), "[1 nil]");
}

#[test]
fn libraries_failures_keep_what_it_takes_to_repeat_them() {
    // The records and the metadata are those of matcher-combinators, which Debian lacks.
    let world = project(
        r#"
        ;;- test/matcher_combinators/model.clj
        (ns matcher-combinators.model) (defrecord Mismatch [expected actual])
        ;;- test/libs_test.clj
        (ns libs-test (:require [clojure.test :refer :all] [matcher-combinators.model :as model]
                                [clojure.test.check [clojure-test :refer [defspec]] [generators :as gen] [properties :as prop]]))
        (defspec small {:seed 7 :num-tests 100} (prop/for-all [v (gen/vector gen/nat 300)] (every? #(< % 5) v)))
        (deftest matches
          (println "\u001b[31mred\u001b[0m")
          (do-report {:type :fail
                      :actual (with-meta {:match-result {:matcher-combinators.result/value (conj (vec (range 400)) (model/->Mismatch 1 2))}}
                                {:type :matcher-combinators.clj-test/mismatch})}))
        "#,
    );
    let command = r#"["java" "-cp" "test:/usr/share/java/clojure.jar:/usr/share/java/test.check.jar" "clojure.main"]"#;
    let reply = failing(&mut world.client_with(&[":test-command", command]), json!({}));
    assert_has(&reply, &["seed: 7", "smallest: [[", "mismatch at [400]: expected 1, actual 2", "output: red"]);
    assert_lacks(&reply, &["\u{1b}"]);
}
