//! Which tests `clojure_test` runs in a working REPL, and on which code.

use serde_json::json;

use super::{Project, attached, failing, passing, test_file};
use crate::support::runtimes::Runtime;
use crate::support::*;

/// `cart-test/totals` passes once the macro in `rate` multiplies by 3.
const CART: &str = "
    ;;- src/rate.clj
    (ns rate) (defmacro taxed [n] `(* ~n 2))
    ;;- src/cart.clj
    (ns cart (:require [rate :refer [taxed]])) (defonce seen (atom 0)) (defn total [n] (taxed n))
    ;;- test/cart_test.clj
    (ns cart-test (:require [clojure.test :refer :all] cart))
    (deftest totals (is (= 30 (cart/total 10))))
    ;;- test/apart_test.clj
    (ns apart-test (:require [clojure.test :refer :all]))
    (deftest apart (is true))
    ;;- scripts/deploy_test.clj
    (ns deploy-test) (System/exit 1)
";

fn set_rate(world: &World, rate: u8) {
    world.write("src/rate.clj", format!("(ns rate) (defmacro taxed [n] `(* ~n {rate}))"));
}

#[test]
fn one_call_gives_the_result_of_a_macro_changed_two_namespaces_below() {
    let world = World::with_files(CART);
    let cart_test = world.read("test/cart_test.clj");
    world.write("test/cart_test.clj", format!("{cart_test}(deftest obsolete (is false))"));
    let client = &mut world.client_with(&[":test-repl", "default", ":test-trace-ms", "0"]);
    client.start_repl();
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 3 tests, 3 assertions, 2 failures, 0 errors. 2 namespaces in <seconds> s. Ran in REPL default, not in a new JVM.

            FAIL cart-test/obsolete (test/cart_test.clj:3)
              expected: false
              actual: false

            FAIL cart-test/totals (test/cart_test.clj:2)
              expected: (= 30 (cart/total 10))
              actual: (not (= 30 20))"#]],
    );
    client.eval("(reset! cart/seen 7)");
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 2 tests, 2 assertions, 2 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL default, not in a new JVM.

            FAIL cart-test/obsolete (test/cart_test.clj:3)
              expected: false
              actual: false

            FAIL cart-test/totals (test/cart_test.clj:2)
              expected: (= 30 (cart/total 10))
              actual: (not (= 30 20))"#]],
    );

    set_rate(&world, 3);
    world.write("test/cart_test.clj", cart_test);
    assert_masked(
        passing(client, json!({})),
        expect![
            "Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL default, not in a new JVM. Reloaded 3 namespaces."
        ],
    );
    assert_eq!(client.eval("[@cart/seen (resolve 'cart-test/obsolete)]"), "[7 nil]");
}

#[test]
fn a_reload_does_not_change_which_tests_are_due() {
    let Project { world, client, .. } = &mut attached(Runtime::OldJvm, CART);
    failing(client, json!({}));
    set_rate(world, 3);
    passing(client, json!({}));
    assert_masked(
        passing(client, json!({})),
        expect![
            "No test depends on a change since the last run, and none is failing. `all` runs them all. Ran in REPL localhost:<port>, not in a new JVM."
        ],
    );
    assert_masked(
        passing(client, json!({"target": "failed"})),
        expect![
            "No test has failed, or all that did have passed since. Ran in REPL localhost:<port>, not in a new JVM."
        ],
    );
    set_rate(world, 4);
    client.ok("clojure_reload", json!({}));
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

            FAIL cart-test/totals (test/cart_test.clj:2)
              expected: (= 30 (cart/total 10))
              actual: (not (= 30 40))"#]],
    );
}

#[test]
fn a_target_is_a_test_a_namespace_a_var_or_a_path() {
    let Project { client, .. } = &mut attached(Runtime::OldJvm, CART);
    failing(client, json!({}));
    for target in [
        "failed",
        "cart-test",
        "cart-test/totals",
        "#'cart-test/totals",
        "totals",
        "rate",
        "cart/total",
        "src",
        "test/cart-test.clj",
    ] {
        assert_masked(
            failing(client, json!({"target": target})),
            expect![[r#"
                FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

                FAIL cart-test/totals (test/cart_test.clj:2)
                  expected: (= 30 (cart/total 10))
                  actual: (not (= 30 20))"#]],
        );
    }
    for target in ["all", "test"] {
        assert_masked(
            failing(client, json!({"target": target})),
            expect![[r#"
                FAILED: 2 tests, 2 assertions, 1 failure, 0 errors. 2 namespaces in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

                FAIL cart-test/totals (test/cart_test.clj:2)
                  expected: (= 30 (cart/total 10))
                  actual: (not (= 30 20))"#]],
        );
    }
    assert_masked(
        failing(client, json!({"target": "cart-tset"})),
        expect![
            "The project has no namespace, test or path cart-tset. Did you mean cart-test? Ran in REPL localhost:<port>, not in a new JVM."
        ],
    );
    assert_masked(
        failing(client, json!({"target": "cart-test/nope"})),
        expect!["No test ran: `cart-test/nope` names none. Ran in REPL localhost:<port>, not in a new JVM."],
    );
}

#[test]
fn no_test_runs_on_a_file_that_does_not_load() {
    let Project { world, client, .. } = &mut attached(Runtime::OldJvm, CART);
    failing(client, json!({}));
    // A load that failed half way leaves a namespace whose later tests are missing.
    test_file(world, "half", "", "(deftest early (is true))\n(oops)\n(deftest late (is false))");
    client.err("clojure_eval", json!({"code": "(load-file \"test/half_test.clj\")"}));
    assert_masked(
        failing(client, json!({"target": "half-test"})),
        expect![[r#"
            No test ran in REPL localhost:<port>. Loading half-test failed at test/half_test.clj:3
            RuntimeException: Unable to resolve symbol: oops in this context
            Fix it and call again, which loads the rest."#]],
    );
    std::fs::remove_file(world.project.join("test/half_test.clj")).unwrap();

    world.write("src/rate.clj", "(ns rate)\n(oops)");
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            No test ran in REPL localhost:<port>. Loading rate failed at src/rate.clj:2
            RuntimeException: Unable to resolve symbol: oops in this context
            Fix it and call again, which loads the rest."#]],
    );
}

/// A project whose one test has passed, and the text of its source file.
fn shop() -> (Project, String) {
    let mut project = attached(
        Runtime::OldJvm,
        r#"
        ;;- src/shop.clj
        (ns shop)
        (import java.util.UUID)
        (defprotocol Priced (price [x]))
        (extend-protocol Priced String (price [_] 1))
        (defrecord Item [id])
        (def by-number (sorted-map 1 2))
        (defn item [] (Item. (UUID/randomUUID)))
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] [shop :as s]))
        (deftest prices (is (= 1 (s/price "a"))) (is (s/item)))
        "#,
    );
    assert_masked(
        passing(&mut project.client, json!({})),
        expect![
            "Passed: 1 test, 2 assertions, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM."
        ],
    );
    let source = project.world.read("src/shop.clj");
    (project, source)
}

#[test]
fn no_test_passes_on_code_that_the_files_no_longer_hold() {
    let (Project { world, client, .. }, whole) = &mut shop();
    let mut without = |form: &str| {
        world.write("src/shop.clj", whole.replace(form, ""));
        let reply = failing(client, json!({}));
        world.write("src/shop.clj", &whole);
        assert_has(&passing(client, json!({"target": "all"})), &["Passed: 1 test,"]);
        reply
    };
    assert_masked(
        without("(import java.util.UUID)"),
        expect![[r#"
            No test ran in REPL localhost:<port>. Loading shop failed at src/shop.clj:7
            RuntimeException: No such namespace: UUID
            Fix it and call again, which loads the rest."#]],
    );
    assert_masked(
        without("(extend-protocol Priced String (price [_] 1))"),
        expect![[r#"
            FAILED: 1 test, 2 assertions, 0 failures, 1 error. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Reloaded 2 namespaces.

            ERROR shop-test/prices (test/shop_test.clj:2)
              expected: (= 1 (s/price "a"))
              threw: IllegalArgumentException: No implementation of method: :price of protocol: #'shop/Priced found for class: java.lang.String
              at src/shop.clj:3"#]],
    );
    assert_masked(
        without("(defrecord Item [id])"),
        expect![[r#"
            No test ran in REPL localhost:<port>. Loading shop failed at src/shop.clj:7
            IllegalArgumentException: Unable to resolve classname: Item
            Fix it and call again, which loads the rest."#]],
    );

    world.write("src/shop.clj", whole.replace("(ns shop)", "(ns store)"));
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            No test ran in REPL localhost:<port>. Loading shop-test failed at test/shop_test.clj:1
            Exception: namespace 'shop' not found after loading '/shop'
            Fix it and call again, which loads the rest."#]],
    );
}

#[test]
fn a_name_means_what_it_would_mean_at_that_line_in_a_new_jvm() {
    let (Project { world, client, .. }, whole) = &mut shop();
    let with = |more: &str| world.write("src/shop.clj", format!("{whole}{more}"));
    with("(defn low [] 1)\n(defn high [] (low))");
    passing(client, json!({}));
    client.eval("(def held #'shop/low)");
    with("(defn high [] (low))\n(defn low [] 2)");
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            No test ran in REPL localhost:<port>. Loading shop failed at src/shop.clj:8
            RuntimeException: Unable to resolve symbol: low in this context
            Fix it and call again, which loads the rest."#]],
    );
    // Above its own `inc`, a file means the core library's.
    for n in [3, 4] {
        with(&format!("(declare low)\n(defn high [] (inc (low)))\n(defn low [] {n})\n(defn inc [_] 0)"));
        passing(client, json!({}));
        assert_eq!(client.eval("[(held) (shop/high) (shop/inc 1)]"), format!("[{n} {} 0]", n + 1));
    }
}

#[test]
fn a_pass_that_rests_on_a_definition_from_the_repl_says_so() {
    let (Project { world, client, .. }, whole) = &mut shop();
    world.write("src/shop.clj", whole.replace("(Item. (UUID/randomUUID))", "nil"));
    failing(client, json!({}));
    client.eval("(in-ns 'shop) (defn item [] 1) (in-ns 'user)");
    assert_masked(
        passing(client, json!({})),
        expect![
            "Passed: 1 test, 2 assertions, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Redefined at the REPL, so not tested as on disk: shop/item. Save that code, or name its namespace to `clojure_reload`."
        ],
    );
    client.ok("clojure_reload", json!({"namespaces": ["shop"]}));
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 1 test, 2 assertions, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

            FAIL shop-test/prices (test/shop_test.clj:2)
              expected: (s/item)
              actual: (not (s/item))"#]],
    );
}

#[test]
fn tests_that_did_not_run_or_asserted_nothing_are_named() {
    let Project { world, client, .. } = &mut attached(
        Runtime::OldJvm,
        "
        ;;- test/idle_test.clj
        (ns idle-test (:require [clojure.test :refer :all]))
        (use-fixtures :each (fn [run] run))
        (deftest never (is false))
        ",
    );
    assert_masked(
        failing(client, json!({})),
        expect![
            "No test ran: 0 tests, 0 assertions, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Not run, since a fixture did not call them: idle-test/never."
        ],
    );
    assert_masked(
        failing(client, json!({})),
        expect![
            "No test ran: 0 tests, 0 assertions, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Not run, since a fixture did not call them: idle-test/never."
        ],
    );
    test_file(world, "idle", "", "(deftest lazy (for [n [1]] (is (neg? n))))");
    assert_masked(
        passing(client, json!({})),
        expect![
            "Nothing was asserted: 1 test, 0 assertions, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Reloaded 1 namespace."
        ],
    );
}

#[test]
fn a_namespace_is_followed_by_the_name_that_its_file_gives_it() {
    let Project { world, client, .. } = &mut attached(
        Runtime::OldJvm,
        "
        ;;- test/first_test.clj
        (ns first-test (:require [clojure.test :refer :all]))
        (deftest it (is true))
        ",
    );
    passing(client, json!({}));
    let text = |name, claim| format!("(ns {name} (:require [clojure.test :refer :all]))\n(deftest it (is {claim}))");
    world.write("test/copy_test.clj", text("first-test", false));
    assert_masked(
        passing(client, json!({})),
        expect![
            "No test depends on a change since the last run, and none is failing. `all` runs them all. Ran in REPL localhost:<port>, not in a new JVM. Not run, since their `ns` is missing or is another file's: test/copy_test.clj."
        ],
    );

    // A namespace that is renamed within its file leaves no tests behind.
    world.write("test/copy_test.clj", text("copy-test", false));
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM.

            FAIL copy-test/it (test/copy_test.clj:2)
              expected: false
              actual: false"#]],
    );
    world.write("test/copy_test.clj", text("moved-test", false));
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. A new JVM's `require` would not find copy-test in test/copy_test.clj, moved-test in test/copy_test.clj.

            FAIL moved-test/it (test/copy_test.clj:2)
              expected: false
              actual: false"#]],
    );
    world.write("test/copy_test.clj", text("moved-test", true));
    assert_masked(
        passing(client, json!({})),
        expect![
            "Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Reloaded 1 namespace. A new JVM's `require` would not find moved-test in test/copy_test.clj."
        ],
    );

    // Nothing says which text this load saw.
    world.write("test/odd.clj", text("unseen-test", true));
    client.eval("(load-file \"test/odd.clj\")");
    world.write("test/odd.clj", text("unseen-test", false));
    assert_masked(
        failing(client, json!({})),
        expect![[r#"
            FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in <seconds> s. Ran in REPL localhost:<port>, not in a new JVM. Reloaded 1 namespace. A new JVM's `require` would not find unseen-test in test/odd.clj.

            FAIL unseen-test/it (test/odd.clj:2)
              expected: false
              actual: false"#]],
    );
}
