//! The verdict is that of a new JVM, which each case also asks.

use serde_json::json;

use super::{failing, in_new_jvm, passing, project, test_file};
use crate::support::*;

/// Each change is made to a project that has just passed, and breaks it. Then it is undone.
/// Gives the replies to the changes.
fn each_change_fails(fixture: &str, changes: &[(&str, &str, &str)]) -> Vec<String> {
    each_change_fails_in(&project(fixture), changes)
}

pub(super) fn each_change_fails_in(world: &World, changes: &[(&str, &str, &str)]) -> Vec<String> {
    let (client, mut replies) = (&mut world.client(), Vec::new());
    for (path, old, new) in changes {
        passing(client, json!({}));
        let before = world.read(path);
        assert!(before.contains(old), "{path} lacks {old}");
        world.write(path, before.replace(old, new));
        let reply = client.call("clojure_test", json!({}));
        assert!(reply.is_error && reply.text.starts_with("FAILED"), "{old} became {new}: {}", reply.text);
        assert!(!in_new_jvm(world).has_passed, "{old} became {new}");
        world.write(path, before);
        replies.push(reply.text);
    }
    replies
}

/// A project that has Debian's jars of these libraries.
fn with_libraries(fixture: &str, libraries: &[&str]) -> World {
    let mut world = project(fixture);
    let jars = Vec::from_iter(libraries.iter().map(|name| format!("/usr/share/java/{name}.jar")));
    world.write("deps.edn", format!("{{:paths {}}}", json!([vec!["src".into()], jars.clone()].concat())));
    world.set_env("JARS", jars.join(":"));
    world
}

#[test]
fn a_renamed_spec_and_a_name_that_is_no_longer_imported_are_gone() {
    let world = with_libraries(
        "
        ;;- src/parts.clj
        (ns parts (:require [clojure.spec.alpha :as s])) (s/def ::price int?) (defn net [] 1) (defn gross [] 2)
        ;;- src/shop.clj
        (ns shop (:require parts [potemkin :refer [import-vars]])) (import-vars [parts net gross])
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] [clojure.spec.alpha :as s] shop))
        (deftest all (is (= [true 1 2] [(s/valid? :parts/price 1) (shop/net) (shop/gross)])))
        ",
        &["potemkin", "riddley", "clj-tuple"],
    );
    each_change_fails_in(
        &world,
        &[("src/parts.clj", "[] 1", "[] 0"), ("src/parts.clj", "::price", "::cost"), ("src/shop.clj", " gross]", "]")],
    );
}

#[test]
fn a_library_that_is_swapped_rebuilt_or_removed_is_followed() {
    let world = World::with_files(
        "
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] tax)) (deftest taxes (is (= 1 (tax/rate))))
        ",
    )
    .with_runtimes();
    let build = |jar: &str, rate: u8| {
        let source = world.write(world.home.join("tax.clj"), format!("(ns tax) (defn rate [] {rate})"));
        let mut zip = world.program("python3");
        Ran::of(zip.args(["-m", "zipfile", "-c"]).arg(world.home.join(jar)).arg(source), b"").ok();
    };
    let depend = |libraries: &str| {
        let alias = format!(r#":test {{:extra-paths ["test"] :extra-deps {{{libraries}}}}}"#);
        world.write("deps.edn", format!("{{{} :aliases {{{alias}}}}}", runtimes::OFFLINE_DEPS));
    };
    let (client, tax) = (&mut world.client(), |jar| format!("my/tax {{:local/root {}}}", json!(world.home.join(jar))));
    build("one.jar", 1);
    build("two.jar", 2);
    depend(&tax("one.jar"));
    passing(client, json!({}));
    depend(&tax("two.jar"));
    assert_has(&failing(client, json!({})), &["(not (= 1 2))"]);
    build("two.jar", 1);
    assert_has(&passing(client, json!({})), &["Passed: 1 test,"]);
    depend("");
    assert_has(&failing(client, json!({})), &["Could not locate tax"]);
}

#[test]
fn files_whose_paths_are_computed_are_followed() {
    each_change_fails(
        r#"
        ;;- .gitignore
        local/
        ;;- cases/1.txt
        1
        ;;- pages/1.md
        2
        ;;- local/1.txt
        3
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] [clojure.java.io :as io]))
        (def files [(io/file (name :cases) (str 1 ".txt")) (io/file (name :pages) (str 1 ".md")) (format "local/%d.txt" 1)])
        (deftest all (is (= [1 2 3] (map (comp read-string slurp) files))))
        "#,
        &[("cases/1.txt", "1", "5"), ("pages/1.md", "2", "5"), ("local/1.txt", "3", "5")],
    );
}

#[test]
fn a_test_that_newly_leaves_state_behind_runs_with_the_tests_that_see_it() {
    let replies = each_change_fails(
        r#"
        ;;- src/shop.clj
        (ns shop) (def orders (atom 0))
        ;;- test/a_test.clj
        (ns a-test (:require [clojure.test :refer :all] [clojure.spec.alpha :as s] shop))
        (deftest early (is :harmless))
        ;;- test/b_test.clj
        (ns b-test (:require [clojure.test :refer :all] [clojure.spec.alpha :as s] shop))
        (deftest orders (is (zero? @shop/orders)))
        (deftest specs (is (nil? (s/get-spec :left/behind))))
        (deftest properties (is (nil? (System/getProperty "left"))))
        (deftest futures (is @(future true)))
        "#,
        &[
            ("test/a_test.clj", ":harmless", "(swap! shop/orders inc)"),
            ("test/a_test.clj", ":harmless", "(s/def :left/behind int?)"),
            ("test/a_test.clj", ":harmless", r#"(nil? (System/setProperty "left" "behind"))"#),
            ("test/a_test.clj", ":harmless", "(nil? (shutdown-agents))"),
        ],
    );
    for (reply, test) in replies.iter().zip(["orders", "specs", "properties", "futures"]) {
        assert_has(reply, &[&format!(" b-test/{test} ")]);
    }
    assert_has(&replies[0], &["FAILED: 2 tests,", "Warm JVM"]);
}

#[test]
fn a_changed_test_runs_after_those_that_leave_state_for_it() {
    each_change_fails(
        "
        ;;- src/shop.clj
        (ns shop) (def orders (atom 0))
        ;;- test/a_test.clj
        (ns a-test (:require [clojure.test :refer :all] shop)) (deftest orders (is (swap! shop/orders inc)))
        ;;- test/b_test.clj
        (ns b-test (:require [clojure.test :refer :all] shop)) (deftest counts (is :harmless))
        ",
        &[("test/b_test.clj", ":harmless", "(zero? @shop/orders)")],
    );
}

#[test]
fn tests_that_reach_a_change_through_a_library_or_a_fixture_run_too() {
    let replies = each_change_fails(
        r#"
        ;;- src/shop.clj
        (ns shop) (defn price [] 1) (defn stock [] 2)
        ;;- test/named_test.clj
        (ns named-test (:require [clojure.test :refer :all] shop))
        (deftest plainly (is (shop/price)))
        (deftest by-name (is (= 1 ((clojure.java.api.Clojure/var "shop" "price")))))
        (deftest apart (is true))
        ;;- test/shared_test.clj
        (ns shared-test (:require [clojure.test :refer :all] shop))
        (def ^:dynamic *db*) (use-fixtures :once #(binding [*db* (atom [])] (%)))
        (defn add [n] (let [all (swap! *db* conj n)] (is (or (< (count all) 2) (= 5 (apply + all))))))
        (deftest one (add (shop/stock))) (deftest other (add 3))
        "#,
        &[("src/shop.clj", "[] 1", "[] 0"), ("src/shop.clj", "[] 2", "[] 0")],
    );
    replies.iter().for_each(|reply| assert_has(reply, &["FAILED: 2 tests,", "Warm JVM"]));
}

#[test]
fn shutdown_agents_fails_later_tests_in_a_managed_repl_as_in_a_new_jvm() {
    let world = project(";;- test/a_test.clj\n(ns a-test (:use clojure.test)) (deftest stops (shutdown-agents))");
    test_file(&world, "b", "", "(deftest futures (is @(future true)))");
    let client = &mut world.client();
    client.start_repl();
    assert_has(&failing(client, json!({"repl": "default"})), &["ERROR b-test/futures", "RejectedExecutionException"]);
    assert!(!in_new_jvm(&world).has_passed);
    assert_eq!(client.eval("@(future 1)"), "1");
}

#[test]
fn a_function_that_is_held_or_cached_is_changed_in_the_warm_jvm() {
    let world = project(
        r#"
        ;;- src/shop.clj
        (ns shop (:require cache))
        (defn kept [{:keys [n]} & more] 2) (def table {:f kept})
        (defn put-off [] 3) (def later (let [f put-off] (delay (f))))
        (defn costly [] 4)
        (defn method [] 5) (defmulti m identity) (let [once (memoize method)] (defmethod m :a [_] (once)))
        (defn renamed "Old." [a] 6)
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] cache shop))
        (deftest all
          (is (identical? shop/kept (:f shop/table)))
          (is (= [2 3 4 5 6] [((:f shop/table) {:n 1} 2) @shop/later (cache/call #'shop/costly) (shop/m :a) (shop/renamed 1)])))
        ;;- test/apart_test.clj
        (ns apart-test (:require [clojure.test :refer :all] shop)) (deftest apart (is (map? shop/table)))
        "#,
    );
    let (mut world, changes) = (world, [("] 2)", "] (count more))"), ("] 3", "] 0"), ("] 4", "] 0"), ("] 5", "] 0")]);
    let (library, jar) = (world.home.join("cache.clj"), world.home.join("cache.jar"));
    world.write(&library, "(ns cache) (def call (memoize (fn [f] (f))))");
    Ran::of(world.program("python3").args(["-m", "zipfile", "-c"]).arg(&jar).arg(library), b"").ok();
    world.write("deps.edn", format!("{{:paths [\"src\" {}]}}", json!(jar)));
    world.set_env("JARS", jar);
    let changes = changes.into_iter().chain([(r#""Old." [a] 6"#, r#""New." ([b] 0) ([] 1)"#)]);
    let replies = each_change_fails_in(&world, &Vec::from_iter(changes.map(|(old, new)| ("src/shop.clj", old, new))));
    replies
        .iter()
        .for_each(|reply| assert_has(reply, &["FAILED: 1 test, 2 assertions, 1 failure,", "Warm JVM, 1 form"]));
}

#[test]
fn a_class_counts_only_in_a_branch_that_the_jvm_reads() {
    let replies = each_change_fails(
        "
        ;;- src/shop.cljc
        (ns shop) (defn price [] #?(:cljr (do (boxes.Box.) 1) :default 1))
        ;;- src/boxes.clj
        (ns boxes) (defrecord Box [])
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop boxes)) (deftest prices (is (= 1 (shop/price))))
        ",
        &[("src/shop.cljc", ":default 1", ":default 2"), ("src/shop.cljc", ":cljr", ":clj")],
    );
    assert_has(&replies[0], &["1 failure,", "Warm JVM, 1 form"]);
    assert_has(&replies[1], &["Did not load"]);
}

#[test]
fn a_name_that_the_jvm_never_compiled_is_not_taken_to_resolve() {
    let replies = each_change_fails(
        "
        ;;- src/shop.cljc
        (ns shop)
        (defn price [] #?(:bb (rates/base) :clj 1))
        (defn tax [] (comment (rates/base)) 1)
        (defn fee [] (count ['rates/base]))
        (defn tip [] (count [`rates/base]))
        (defmacro skip [_] 1) (defmacro run [form] form)
        (defn toll [] (skip (rates/base)))
        (defn duty [] (skip (made)))
        (intern *ns* (symbol (name :made)) (constantly 1))
        ;;- src/rates.clj
        (ns rates) (defn base [] 1)
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop rates))
        (deftest prices (is (= 1 (shop/price) (shop/tax) (shop/fee) (shop/tip) (shop/toll) (shop/duty))))
        ",
        &[
            ("src/shop.cljc", ":clj 1", ":clj (rates/base)"),
            ("src/shop.cljc", "(comment (rates/base)) 1", "(rates/base)"),
            ("src/shop.cljc", "'rates/base", "rates/base"),
            ("src/shop.cljc", "`rates/base", "rates/base"),
            ("src/shop.cljc", "(skip (rates/base))", "(run (rates/base))"),
            ("src/shop.cljc", "(skip (made))", "(run (made))"),
        ],
    );
    replies.iter().for_each(|reply| assert_has(reply, &["Did not load"]));
}

#[test]
fn a_name_that_was_compiled_or_stays_quoted_keeps_the_warm_jvm() {
    let replies = each_change_fails(
        "
        ;;- src/shop.clj
        (ns shop) (defn price [] (rates/base)) (defn tax [] (count ['rates/other `rates/other]))
        ;;- src/rates.clj
        (ns rates) (defn base [] 2) (defn other [])
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] rates shop)) (deftest prices (is (= 2 (shop/price) (shop/tax))))
        ",
        &[("src/shop.clj", "(rates/base)", "(inc (rates/base))"), ("src/shop.clj", "(count", "(first")],
    );
    replies.iter().for_each(|reply| assert_has(reply, &["1 failure,", "Warm JVM, 1 form"]));
}

#[test]
fn what_the_files_no_longer_load_is_gone() {
    each_change_fails(
        r#"
        ;;- src/util.clj
        (ns util) (defn n [] 1) (defmulti area :kind)
        ;;- scripts/tool.clj
        (ns tool)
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
            ("src/shop.clj", " dots)", " dots tool)"),
            ("src/shop.clj", "[util :as u] ", ""),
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
fn what_the_load_ran_or_read_is_no_local_change() {
    each_change_fails(
        r#"
        ;;- src/shop.clj
        (ns shop)
        (defn ran [] 1) (defn through [] (ran)) (def made (through))
        (defn told "Two" [] 0) (def table {:f (constantly (count (:doc (meta #'told))))})
        (defn slow [] 3) (def cache (atom nil)) (defn cached [] (or @cache (reset! cache (slow))))
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop))
        (deftest all (is (= [1 3 3] [shop/made ((:f shop/table)) (shop/cached)])))
        "#,
        &[("src/shop.clj", "[] 1", "[] 0"), ("src/shop.clj", "Two", "Three"), ("src/shop.clj", "[] 3", "[] 0")],
    );
}

#[test]
fn a_require_further_down_keeps_a_change_local_unless_that_needs_it() {
    let replies = each_change_fails(
        "
        ;;- src/shop.clj
        (ns shop) (defn price [] 1) (defn checks? [] (when *assert* true)) (require 'clojure.set)
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop)) (deftest prices (is (= 1 (shop/price))))
        ",
        &[("src/shop.clj", "[] 1", "[] 0"), ("src/shop.clj", "[] 1", "[] (count (clojure.set/union #{1}))")],
    );
    assert_has(&replies[0], &["Warm JVM"]);
}

#[test]
fn effects_of_a_def_or_a_macro_and_code_that_is_read_as_data_are_followed() {
    each_change_fails(
        r#"
        ;;- src/shop.clj
        (ns shop) (def known (atom #{})) (defn note [k] (swap! known conj k))
        (def names [:a]) (def mapped (mapv note names))
        (def threaded (-> :b note))
        (def inline (mapv (fn [k] (swap! known conj k)) [:c]))
        (defmacro text [k] (swap! known conj k) k) (defn greet [] (text :d))
        ;;- src/settings.clj
        1
        ;;- test/sample.cljs
        2
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] [clojure.java.io :as io] shop))
        (deftest notes (is (every? @shop/known [:a :b :c :d])))
        (deftest reads (is (= [1 2] (map (comp read-string slurp io/resource) ["settings.clj" "sample.cljs"]))))
        "#,
        &[
            ("src/shop.clj", ":a", ":x"),
            ("src/shop.clj", ":b", ":x"),
            ("src/shop.clj", ":c", ":x"),
            ("src/shop.clj", "(text :d)", ":d"),
            ("src/settings.clj", "1", "5"),
            ("test/sample.cljs", "2", "5"),
        ],
    );
}

#[test]
fn tests_miss_the_state_that_a_deleted_namespace_left() {
    let world = project(";;- src/shop.clj\n(ns shop) (def orders (atom 0))");
    test_file(&world, "a", "shop", "(deftest seeds (is (swap! shop/orders inc)))");
    test_file(&world, "b", "shop", "(deftest counts (is (= 1 @shop/orders)))");
    let client = &mut world.client();
    passing(client, json!({}));
    std::fs::remove_file(world.project.join("test/a_test.clj")).unwrap();
    assert_has(&failing(client, json!({})), &["FAIL b-test/counts"]);
    assert!(!in_new_jvm(&world).has_passed);
}

#[test]
fn what_a_test_no_longer_does_is_gone_from_the_next_run() {
    let cases = [
        ("(set! *print-length* 2)", "*print-length*"),
        ("(TimeZone/setDefault (SimpleTimeZone. 0 \"Ours\"))", "(= \"Ours\" (.getID (TimeZone/getDefault)))"),
        ("(add-watch cell :k list)", "(seq (.getWatches cell))"),
        ("(alter-meta! #'cell assoc :k 1)", "(:k (meta #'cell))"),
        ("(eval '(def made 1))", "(resolve 'made)"),
        ("(create-ns 'scratch)", "(find-ns 'scratch)"),
        (
            "(let [begun (promise)] (future (.setName (Thread/currentThread) \"clojure-agent-left\") (begun 1) @(promise)) @begun)",
            "(some #(= \"clojure-agent-left\" (.getName %)) (keys (Thread/getAllStackTraces)))",
        ),
    ];
    let world = project(";;- src/shop.clj\n(ns shop)");
    let client = &mut world.client();
    let write = |body: String| {
        let header =
            "(ns a-test (:use clojure.test) (:import (java.util SimpleTimeZone TimeZone))) (def cell (atom 0))";
        world.write("test/a_test.clj", format!("{header}\n(deftest looks {body})"));
    };
    for (deed, trace) in cases {
        write(format!("{deed} (is {trace})"));
        passing(client, json!({}));
        write(format!("(is {trace})"));
        assert_has(&failing(client, json!({})), &["FAIL a-test/looks", "New JVM."]);
    }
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
fn a_spare_that_started_while_a_folder_was_away_is_not_used() {
    let mut world = World::with_files(";;- test/a_test.clj\n(ns a-test (:use clojure.test)) (deftest runs (is true))");
    // The second JVM is the spare. It starts as if in the middle of a checkout.
    let script = r#"echo >> "$HOME/starts"
        [ "$(wc -l < "$HOME/starts")" = 2 ] || exec /usr/bin/java "$@"
        mv test "$HOME/away"
        /usr/bin/java "$@" | while IFS= read -r line; do
          case $line in *:ready*) mv "$HOME/away" test; touch "$HOME/back";; esac
          printf '%s\n' "$line"
        done"#;
    world.set_env(
        "JAVA_CMD",
        world.write_script(
            world.home.join("java"),
            &format!("until [ -e \"$HOME/go\" ] || [ ! -e \"$HOME/starts\" ]; do sleep 0.05; done\n{script}"),
        ),
    );
    let client = &mut world.client();
    passing(client, json!({}));
    world.write(world.home.join("go"), "");
    eventually("the spare to start", || world.home.join("back").exists().then_some(()));
    assert_has(&passing(client, json!({"target": "all"})), &["Passed: 1 test"]);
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
fn a_file_that_does_not_load_is_tried_once() {
    let world =
        project(";;- src/shop.clj\n(ns shop) (spit (str (System/getenv \"HOME\") \"/loads\") 1 :append true)\n(oops)");
    ["a", "b"].iter().for_each(|name| test_file(&world, name, "shop", ""));
    assert_has(&failing(&mut world.client(), json!({})), &["Loading a-test, b-test failed at src/shop.clj:2"]);
    assert_eq!(world.read(world.home.join("loads")), "1");
}

#[test]
fn a_start_that_fails_keeps_its_cause_above_a_long_stack() {
    let mut world = project(";;- test/a_test.clj\n(ns a-test)");
    let script = r#"echo "Exception: no such artifact"; for n in $(seq 200); do printf '\tat a.B.c(B.java:%s)\n' $n; done; exit 1"#;
    world.set_env("JAVA_CMD", world.write_script(world.home.join("java"), script));
    let reply = failing(&mut world.client(), json!({}));
    assert!(reply.ends_with("Its last output:\nException: no such artifact"), "{reply}");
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
    // Debian lacks matcher-combinators, so this reports what its `match?` was seen to report.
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
                      :actual (with-meta {:match-result {:matcher-combinators.result/value (conj (vec (range 400)) (model/->Mismatch 1 2) {:a (model/->Mismatch (list 'pred odd?) 2)})}}
                                {:type :matcher-combinators.clj-test/mismatch})}))
        "#,
    );
    let command = r#"["java" "-cp" "test:/usr/share/java/clojure.jar:/usr/share/java/test.check.jar" "clojure.main"]"#;
    let reply = failing(&mut world.client_with(&[":test-command", command]), json!({}));
    assert_has(&reply, &["seed: 7", "smallest: [[", "mismatch at [400]: expected 1, actual 2", "output: red"]);
    assert_has(&reply, &["mismatch at [401 :a]: expected what its predicate accepts, actual 2"]);
    assert_lacks(&reply, &["\u{1b}"]);
}
