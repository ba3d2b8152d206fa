//! Kaocha is not among the test tools. The log that is pinned here is what Kaocha itself wrote for the same project.

use serde_json::json;

use super::{failing, project};
use crate::support::*;

const HOOKED: &str = r#"
    ;;- tests.edn
    #kaocha/v1 {:plugins [:hooks] :randomize? false :skip-meta [:quick] :kaocha.filter/skip [cart-test/by-id]
                :kaocha.hooks/config [hooks/config] :kaocha.hooks/pre-load [hooks/pre-load]
                :kaocha.hooks/post-load [hooks/post-load] :kaocha.hooks/pre-run [(fn [plan] (assoc plan :run 1))]
                :kaocha.hooks/pre-test [hooks/pre-test] :kaocha.hooks/post-test [hooks/post-test]
                :kaocha.hooks/wrap-run [hooks/wrap-run] :kaocha.hooks/post-run [hooks/post-run]
                :tests [{:id :unit :skip-meta [:slow] :kaocha.hooks/before [hooks/before]}
                        {:id :picked :test-paths ["picked"] :focus-meta [:chosen] :skip-meta [:slow]}]}
    ;;- src/hooks.clj
    (ns hooks)
    (def ^:dynamic *depth* 0)
    (defn note [& words] (spit (str (System/getenv "HOME") "/hooks") (apply println-str words) :append true))
    (def id :kaocha.testable/id)
    (defn leaves [it key] (remove key (tree-seq key key it)))
    (defn config [config] (assoc config :mine 1))
    (defn pre-load [config]
      (note 'pre-load (:mine config) (map (juxt id :kaocha/test-paths :kaocha.testable/desc) (:kaocha/tests config)))
      config)
    (defn post-load [plan]
      (note 'post-load (map id (remove :kaocha.testable/skip (leaves (first (:kaocha.test-plan/tests plan)) :kaocha.test-plan/tests))))
      (update plan :kaocha.test-plan/tests
              (partial map (fn [suite] (update suite :kaocha.test-plan/tests (partial remove #(= :dropped-test (id %))))))))
    (defn before [suite plan] (note 'before (id suite) (:mine plan) (:run plan)) suite)
    (defn pre-test [it _]
      (cond-> it
        (:late (:kaocha.testable/meta it)) (assoc :kaocha.testable/skip true)
        (:kaocha.var/var it) (update :kaocha.testable/wrap conj (fn [run] #(binding [*depth* (+ 10 *depth*)] (run))))))
    (defn wrap-run [run] (fn [it plan] (binding [*depth* (inc *depth*)] (run it plan))))
    (defn post-test [it _]
      (note 'post-test (:kaocha.testable/type it) (id it) (:kaocha.result/pass it) (:kaocha.result/fail it))
      (cond-> it (:doomed (:kaocha.testable/meta it)) (assoc :kaocha.result/fail 1)))
    (defn post-run [result]
      (note 'post-run (apply + (keep :kaocha.result/fail (leaves result :kaocha.result/tests))))
      result)
    ;;- test/cart_test.clj
    (ns cart-test (:use clojure.test) (:require hooks))
    (deftest ^:quick wrapped (is (= 13 hooks/*depth*)) (is true))
    (deftest ^:doomed doomed (is true))
    (deftest ^:late late (is false))
    (deftest ^:slow slow (is false))
    (deftest by-id (is false))
    (defn test-ns-hook [] (is false))
    ;;- test/dropped_test.clj
    (ns dropped-test (:use clojure.test)) (deftest dropped (is false))
    ;;- picked/picked_test.clj
    (ns picked-test (:use clojure.test)) (deftest ^:chosen chosen (is true)) (deftest other (is false))
"#;

const WRITTEN_BY_KAOCHA: &str = "\
pre-load 1 ([:unit [test] unit (clojure.test)] [:picked [picked] picked (clojure.test)])
post-load (:cart-test/doomed :cart-test/late :cart-test/wrapped :dropped-test/dropped)
before :unit 1 1
post-test :kaocha.type/var :cart-test/doomed 1 0
post-test :kaocha.type/var :cart-test/wrapped 2 0
post-test :kaocha.type/ns :cart-test nil nil
post-test :kaocha.type/clojure.test :unit nil nil
post-test :kaocha.type/var :picked-test/chosen 1 0
post-test :kaocha.type/ns :picked-test nil nil
post-test :kaocha.type/clojure.test :picked nil nil
post-run 1
";

#[test]
fn hooks_get_what_kaocha_gives_them_and_are_heeded() {
    let world = project(HOOKED);
    assert_masked(
        failing(&mut world.client(), json!({})),
        expect![[r#"
        FAILED: 3 tests, 5 assertions, 1 failure, 0 errors. 2 namespaces in <seconds> s. New JVM. Left out by selectors: cart-test/by-id, cart-test/late, cart-test/slow, dropped-test/dropped, picked-test/other.

        FAIL cart-test (test/cart_test.clj:1)
          A hook of Kaocha's fails :cart-test/doomed.
          at src/hooks.clj:19"#]],
    );
    assert_eq!(world.read(world.home.join("hooks")), WRITTEN_BY_KAOCHA);
}
