//! Failed tests that explain themselves, and `clojure_trace` of a test.

use serde_json::{Value, json};

use super::{Project, attached, failing, in_new_jvm, passing, project, test_file, without_duration};
use crate::support::runtimes::Runtime;
use crate::support::*;

/// Under this limit every test is quick, however loaded the machine is.
const PATIENT: [&str; 2] = [":test-trace-ms", "170000"];

const SHOP: &str = r#"
    ;;- src/shop.clj
    (ns shop)
    (def sales (atom 0))
    (defn price [{:keys [each amount]}]
      (* each amount))
    (defn total [items]
      (swap! sales inc)
      (reduce + (map price items)))
    (defn echo [n value] (if (zero? n) value (echo (dec n) value)))
    (defn share [items] (/ 1 (total items)))

    ;;- test/shop_test.clj
    (ns shop-test (:require [clojure.test :refer :all] shop))
    (deftest throws
      (is (= 1 (shop/total [])))
      (is (= 2 (shop/total [])))
      (is (= 5 (shop/total [{:each "5" :amount 1}]))))
    (deftest wrong
      (is (= 7 (shop/total [{:each 2 :amount 3}]))))

    ;;- test/flaky_test.clj
    (ns flaky-test (:require [clojure.test :refer :all] shop))
    (defn runs [file] (spit file "x" :append true) (count (slurp file)))
    (deftest passes-next (is (< 1 (runs "a.count"))))
    (deftest throws-next (is (= 0 (/ 1 (- 2 (runs "b.count"))))))
    (deftest counts-on (is (= 0 (shop/echo 0 (runs "c.count")))))

    ;;- test/share_test.clj
    (ns share-test (:require [clojure.test :refer :all] shop))
    (deftest of-nothing (shop/share []))

    ;;- test/large_test.clj
    (ns large-test (:require [clojure.test :refer :all] shop))
    (deftest a (is (nil? (shop/echo 4 (vec (range 999))))))
    (deftest b (is (nil? (shop/echo 4 (zipmap (range 99) (range))))))
"#;

fn trace(client: &mut Shim, arguments: Value) -> String {
    without_duration(client.call("clojure_trace", arguments).text)
}

#[test]
fn an_exception_that_is_thrown_twice_is_explained_by_its_last_throw() {
    let world = project(";;- src/shop.clj\n(ns shop) (def refusal (Exception.)) (defn check [n] (throw refusal))");
    test_file(&world, "shop", "shop", "(deftest twice (try (shop/check 1) (catch Exception _)) (shop/check 2))");
    assert_has(&failing(&mut world.client_with(&PATIENT), json!({})), &["(shop/check 2) threw"]);
}

#[test]
fn in_the_test_jvm() {
    let world = project(SHOP);
    let client = &mut world.client_with(&PATIENT);
    assert_masked(
        failing(client, json!({"target": "shop-test"})),
        expect![[r#"
        FAILED: 2 tests, 4 assertions, 3 failures, 1 error. 1 namespace in <seconds> s. New JVM.

        FAIL shop-test/throws (test/shop_test.clj:3)
          expected: (= 1 (shop/total []))
          actual: (not (= 1 0))

        FAIL shop-test/throws (test/shop_test.clj:4)
          expected: (= 2 (shop/total []))
          actual: (not (= 2 0))

        ERROR shop-test/throws (test/shop_test.clj:5)
          expected: (= 5 (shop/total [{:each "5", :amount 1}]))
          threw: ClassCastException: String cannot be cast to Number
          at src/shop.clj:4
          (* each amount) at src/shop.clj:4 threw, as (* "5" 1)
          the calls that led there:
            (shop/total [{:each "5", :amount 1}]) threw ClassCastException
              (shop/price {:each "5", :amount 1}) threw ClassCastException

        FAIL shop-test/wrong (test/shop_test.clj:7)
          expected: (= 7 (shop/total [{:each 2, :amount 3}]))
          actual: (not (= 7 6))
          2 calls:
            (shop/total [{:each 2, :amount 3}]) => 6
              (shop/price {:each 2, :amount 3}) => 6"#]],
    );

    // The traced JVM serves on. Its state is as the load left it, and the lines that it tells have moved.
    let shop = world.read("src/shop.clj");
    world.write("src/shop.clj", shop.replace("(* each amount)", "\n  (inc (* each amount))"));
    let body = "(deftest throws (is (= 0 @shop/sales)) (shop/price {}))
                (deftest wrong (is (= 7 (shop/total [{:each 2 :amount 3}]))))";
    test_file(&world, "shop", "shop", body);
    let cases = [
        json!({"test": "shop-test/throws"}),
        json!({"test": "shop-test/wrong", "at": "src/shop.clj:5"}),
        json!({"test": "shop-test/wrong", "vars": ["nope"]}),
        json!({"test": "shop-test/wrong", "code": "1"}),
    ];
    assert_masked(
        without_npe_message(cases.map(|it| trace(client, it)).join("\n--\n")),
        expect![[r#"
        FAILED: 1 test, 2 assertions, 0 failures, 1 error. 1 namespace in <seconds> s. Warm JVM, 3 forms compiled. It ran traced, so this is no verdict.

        ERROR shop-test/throws (test/shop_test.clj:2)
          threw: NullPointerException
          at src/shop.clj:5

        Under the failure of shop-test/throws:
        (* each amount) at src/shop.clj:5 threw, as (* nil nil)
        1 call:
        (shop/price {}) threw NullPointerException
        --
        Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Warm JVM. It ran traced, so this is no verdict.

        src/shop.clj:5, before (inc (* each amount)), was reached 1 time:
        1. amount = 3; each = 2
        --
        No test ran. `nope` is no loaded function or namespace. Require it first, or give its full name.
        --
        Give either `code` or `test`."#]],
    );
    // A traced run that passes clears no failure.
    assert_has(
        &failing(client, json!({"target": "shop-test/throws"})),
        &["1 test, 2 assertions, 0 failures, 1 error", "Warm JVM."],
    );
    assert_has(&failing(client, json!({"target": "failed"})), &["FAILED: 2 tests,"]);

    assert_masked(
        failing(client, json!({"target": "flaky-test"})),
        expect![[r#"
        FAILED: 3 tests, 3 assertions, 3 failures, 0 errors. 1 namespace in <seconds> s. Warm JVM.

        FAIL flaky-test/throws-next (test/flaky_test.clj:4)
          expected: (= 0 (/ 1 (- 2 (runs "b.count"))))
          actual: (not (= 0 1))
          flaky: run again alone and traced, it failed in another way. It may depend on chance, time or other tests.

        FAIL flaky-test/passes-next (test/flaky_test.clj:3)
          expected: (< 1 (runs "a.count"))
          actual: (not (< 1 1))
          flaky: run again alone and traced, it passed. It may depend on chance, time or other tests.

        FAIL flaky-test/counts-on (test/flaky_test.clj:5)
          expected: (= 0 (shop/echo 0 (runs "c.count")))
          actual: (not (= 0 1))
          the likeliest 1 of 2 calls, from a second run with other values:
            (shop/echo 0 2) => 2"#]],
    );
    assert_eq!(world.read("a.count"), "xx");

    assert_masked(
        failing(client, json!({"target": "share-test"})),
        expect![[r#"
        FAILED: 1 test, 1 assertion, 0 failures, 1 error. 1 namespace in <seconds> s. New JVM.

        ERROR share-test/of-nothing (test/share_test.clj:2)
          threw: ArithmeticException: Divide by zero
          at src/shop.clj:10
          (/ 1 (total items)) at src/shop.clj:10 threw, as (/ 1 0)
          the calls that led there:
            (shop/share []) threw ArithmeticException
              (shop/total []) => 0"#]],
    );

    let large = failing(client, json!({"target": "large-test"}));
    let explained: usize = large.lines().filter(|line| line.starts_with("    ")).map(str::len).sum();
    assert!((300..1000).contains(&explained), "{large}");
}

fn without_npe_message(reply: String) -> String {
    mask(reply, "NullPointerException: .*", "NullPointerException")
}

#[test]
fn a_traced_jvm_keeps_giving_a_new_jvms_verdict() {
    let world = project(";;- src/kept.clj\n(ns kept)");
    let source = |step: usize| {
        format!(
            "(ns kept) (def seen (atom [])) (defmulti size class) (defn step [] {step})
             (def cached (memoize (fn [] (step)))) (defmethod size Long [_] (step))
             (defn make [] (deftype Local []) (fn [] (step)))"
        )
    };
    let body = "(deftest state (derive ::a ::b) (swap! kept/seen conj kept/step)
                  (is (= [1 2 2 2] [(count @kept/seen) (kept/cached) (kept/size 1) ((kept/make))])))";
    test_file(&world, "kept", "kept", body);
    world.write("src/kept.clj", source(1));
    let client = &mut world.client_with(&PATIENT);
    assert_has(&failing(client, json!({})), &["(kept/step) => 1"]);
    world.write("src/kept.clj", source(2));
    assert_has(&passing(client, json!({})), &["Warm JVM, 1 form compiled."]);
    assert!(in_new_jvm(&world).has_passed);
}

#[test]
fn a_slow_test_and_a_setting_keep_a_test_from_running_again() {
    let world = project(";;- src/empty.clj\n(ns empty)");
    let body = r#"(use-fixtures :once (fn [run] (run) (Thread/sleep 20)))
                  (deftest slow (spit "count" "x" :append true) (is false))"#;
    test_file(&world, "slow", "", body);
    assert_masked(
        failing(&mut world.client_with(&[":test-trace-ms", "20"]), json!({})),
        expect![[r#"
        FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. New JVM.

        FAIL slow-test/slow (test/slow_test.clj:3)
          expected: false
          actual: false
          not traced within :test-trace-ms: call clojure_trace {"test": "slow-test/slow"}"#]],
    );
    assert!(!failing(&mut world.client(), json!({})).contains("traced"));
    assert_eq!(world.read("count"), "xx");
}

/// The first run is quick. The second outlasts the tracing, and for a longer `pause` the reply too.
fn slower_when_traced(world: &World, pause: u64) {
    let body = format!(
        "(deftest slows (when (some-> (resolve 'clj-mcp.recorder/*trace*) deref) (Thread/sleep {pause}))
           (is (= 1 (shop/echo 0 2))))"
    );
    test_file(world, "slows", "shop", &body);
}

#[test]
fn an_explanation_that_is_dropped_is_named_with_the_call_that_gets_it() {
    let world = project(SHOP);
    let client = &mut world.client_with(&[":test-trace-ms", "1000"]);
    for pause in [2500, 1100] {
        slower_when_traced(&world, pause);
        assert_has(
            &failing(client, json!({"target": "slows-test"})),
            &[r#"not traced within :test-trace-ms: call clojure_trace {"test": "slows-test/slows"}"#],
        );
    }
    assert_has(&trace(client, json!({"test": "slows-test/slows"})), &["(shop/echo 0 2) => 2"]);

    test_file(&world, "long", "shop", "(deftest counts (dotimes [n 4000000] (inc n)) (is (shop/echo 0 nil)))");
    let reply = failing(&mut world.client_with(&PATIENT), json!({"target": "long-test"}));
    assert_has(&reply, &["not traced, since it makes too many calls."]);
}

#[test]
fn in_a_working_repl() {
    let Project { world, .. } = &attached(Runtime::NewJvm, SHOP);
    let client = &mut world.client_with(&PATIENT);
    client.eval("(require 'shop) (def before shop/price)");
    assert_masked(
        failing(client, json!({"target": "shop-test/wrong"})),
        expect![[r#"
        FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

        FAIL shop-test/wrong (test/shop_test.clj:7)
          expected: (= 7 (shop/total [{:each 2, :amount 3}]))
          actual: (not (= 7 6))
          2 calls:
            (shop/total [{:each 2, :amount 3}]) => 6
              (shop/price {:each 2, :amount 3}) => 6"#]],
    );
    assert_masked(
        trace(client, json!({"test": "shop-test/throws", "repl": "default"})),
        expect![[r#"
        FAILED: 1 test, 3 assertions, 2 failures, 1 error. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. It ran traced, so this is no verdict.

        FAIL shop-test/throws (test/shop_test.clj:3)
          expected: (= 1 (shop/total []))
          actual: (not (= 1 0))

        FAIL shop-test/throws (test/shop_test.clj:4)
          expected: (= 2 (shop/total []))
          actual: (not (= 2 0))

        1 more are not shown. The failing tests: shop-test/throws.

        Under the failure of shop-test/throws:
        (* each amount) at src/shop.clj:4 threw, as (* "5" 1)
        2 calls:
        (shop/total [{:each "5", :amount 1}]) threw ClassCastException
          (shop/price {:each "5", :amount 1}) threw ClassCastException"#]],
    );

    slower_when_traced(world, 2500);
    assert_has(
        &failing(&mut world.client_with(&[":test-trace-ms", "1000"]), json!({"target": "slows-test"})),
        &[r#"within :test-trace-ms: call clojure_trace {"test": "slows-test/slows", "repl": "localhost:"#],
    );

    test_file(world, "stuck", "shop", "(deftest waits (shop/echo 0 1) (deliver user/began 1) @(promise))");
    client.eval("(def began (promise))");
    let stuck = client.begin_call("clojure_trace", json!({"test": "stuck-test/waits"}));
    client.eval("@began");
    client.ok("clojure_repl", json!({"action": "interrupt"}));
    assert_has(&Answer::of(client.response(stuck)).text, &["The run was stopped", "(shop/echo 0 1) => 1"]);
    assert_eq!(client.eval("(identical? before shop/price)"), "true");
}
