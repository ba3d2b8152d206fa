//! What `clojure_test` says of failures and of a long run.

use serde_json::json;

use super::{Project, attached, failing, passing, test_file};
use crate::support::runtimes::Runtime;
use crate::support::*;

const FAILURES: &str = r#"
    ;;- src/pay.clj
    (ns pay)
    (defn charge [n]
      (throw (ex-info "declined" {:amount n})))

    ;;- test/pay_test.clj
    (ns pay-test (:require [clojure.test :refer :all] pay))
    (use-fixtures :once (fn [run] (with-redefs [rand (constantly 1)] (run))))
    (use-fixtures :each (fn [run] (binding [*print-length* 3] (run))))
    (deftest passes (println "noise") (is (= [1 3] [(rand) *print-length*])))
    (deftest fails
      (println "cart is empty")
      (testing "with a coupon" (testing "twice"
        (is (= 5 (+ 2 2)) "adds up"))))
    (deftest throws
      (pay/charge 9))

    ;;- test/big_test.clj
    (ns big-test (:require [clojure.test :refer :all]))
    (deftest maps (is (= {:rows (vec (range 500)) :a 1} {:rows (assoc (vec (range 500)) 321 :x)})))
    (deftest texts (is (= (apply str (repeat 300 "a")) (str (apply str (repeat 200 "a")) "b"))))
    (deftest endless (is (= [0 1] (range))))
    (deftest many (dotimes [n 500] (println "line" n) (is (neg? n))))

    ;;- test/fixture_test.clj
    (ns fixture-test (:require [clojure.test :refer :all]))
    (use-fixtures :once (fn [_] (/ 1 0)))
    (deftest never (is true))

    ;;- test/nested_test.clj
    (ns nested-test (:require [clojure.test :refer :all]))
    (deftest inner-runs-stay-inner
      (let [seen (atom [])]
        (with-redefs [report #(swap! seen conj (:type %))] (is false))
        (binding [*report-counters* (ref {})] (is false))
        (is (= [:fail] @seen))))
"#;

/// Each case runs a test namespace of its own, so they can share a JVM.
fn run_cases(runtime: Runtime) {
    let Project { world, client, .. } = &mut attached(runtime, FAILURES);
    let cases: [fn(&World, &mut Shim); 4] = [
        failures_are_placed,
        large_failures_are_short,
        a_fixture_that_throws_is_an_error_until_it_is_removed,
        inner_runs_stay_inner,
    ];
    run_each(cases, |case| case(world, client));
}

#[test]
fn failures_on_the_old_jvm() {
    run_cases(Runtime::OldJvm);
}

#[test]
fn failures_on_the_new_jvm() {
    run_cases(Runtime::NewJvm);
}

fn failures_are_placed(_: &World, client: &mut Shim) {
    assert_masked(
        failing(client, json!({"target": "pay-test"})),
        expect![[r#"
            FAILED: 3 tests, 3 assertions, 1 failure, 1 error. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

            FAIL pay-test/fails (test/pay_test.clj:8)
              with a coupon > twice
              adds up
              expected: (= 5 (+ 2 2))
              actual: (not (= 5 4))
              output: cart is empty

            ERROR pay-test/throws (test/pay_test.clj:10)
              threw: ExceptionInfo: declined {:amount 9}
              at src/pay.clj:3"#]],
    );
}

fn large_failures_are_short(_: &World, client: &mut Shim) {
    let reply = failing(client, json!({"target": "big-test"}));
    assert!(reply.len() < 4000, "{reply}");
    assert_masked(
        mask(reply, r"(?s)line 435\n.*line 498", "<lines 435 to 498>"),
        expect![[r#"
            FAILED: 4 tests, 503 assertions, 503 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

            FAIL big-test/many (test/big_test.clj:5)
              expected: (neg? n)
              actual: (not (neg? 0))

            FAIL big-test/many (test/big_test.clj:5)
              expected: (neg? n)
              actual: (not (neg? 1))
              output: …ne 433
            line 434
            <lines 435 to 498>
            line 499

            FAIL big-test/endless (test/big_test.clj:4)
              expected: (= [0 1] (range))
              actual: (not (= [0 1] (0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 3…
              differs at [2]: nothing vs 2
              differs at [3]: nothing vs 3
              differs at [4]: nothing vs 4
              differs at [5]: nothing vs 5
              differs at [6]: nothing vs 6
              differs at [7]: nothing vs 7
              differs at [8]: nothing vs 8
              differs at [9]: nothing vs 9
              and in more places

            FAIL big-test/texts (test/big_test.clj:3)
              expected: (= (apply str (repeat 300 "a")) (str (apply str (repeat 200 "a")) "b"))
              actual: (not (= "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa…
              differs: from character 200, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa" vs "aaaaaaaaaaaaaaaaaaaab"

            FAIL big-test/maps (test/big_test.clj:2)
              expected: (= {:rows (vec (range 500)), :a 1} {:rows (assoc (vec (range 500)) 321 :x)})
              actual: (not (= {:rows [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 …
              differs at [:rows 321]: 321 vs :x
              differs at [:a]: 1 vs nothing

            498 more are not shown. The failing tests: big-test/endless, big-test/many, big-test/maps, big-test/texts."#]],
    );
}

fn a_fixture_that_throws_is_an_error_until_it_is_removed(world: &World, client: &mut Shim) {
    assert_masked(
        failing(client, json!({"target": "fixture-test"})),
        expect![[r#"
            FAILED: 0 tests, 1 assertion, 0 failures, 1 error. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

            ERROR fixture-test (test/fixture_test.clj:2)
              Outside any test, as in a fixture.
              threw: ArithmeticException: Divide by zero"#]],
    );
    test_file(world, "fixture", "", "(deftest never (is true))");
    assert_masked(
        passing(client, json!({"target": "fixture-test"})),
        expect![
            "Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Reloaded 1 namespace."
        ],
    );
}

fn inner_runs_stay_inner(_: &World, client: &mut Shim) {
    assert_masked(
        passing(client, json!({"target": "nested-test"})),
        expect![
            "Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM."
        ],
    );
}

#[test]
fn a_long_run_reports_progress_and_stops_when_told() {
    let world = World::new();
    let body = "(defonce log (atom []))
                (use-fixtures :once (fn [run] (run) (swap! log conj :torn-down)))
                (deftest one (swap! log conj :began) @(promise))
                (deftest two (swap! log conj :began) @(promise))";
    test_file(&world, "slow", "", body);
    let _jvm = world.nrepl(Runtime::OldJvm);
    let mut client = world.client_with(&[":test-repl", "default"]);
    let id =
        client.begin("tools/call", json!({"name": "clojure_test", "arguments": {}, "_meta": {"progressToken": "t"}}));
    client
        .wait_for(|message| message["params"]["message"].as_str().is_some_and(|it| it.contains("Running slow-test/")));
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the fixture to end", || (client.eval("@slow-test/log") == "[:began :torn-down]").then_some(()));

    let reply = failing(&mut client, json!({"timeout_ms": 1500}));
    assert_masked(
        &reply,
        expect![
            "The run timed out after 1500ms in slow-test/one. So far: 1 test, 0 assertions, 0 failures, 0 errors. 0 namespaces in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Not finished: slow-test."
        ],
    );
}
