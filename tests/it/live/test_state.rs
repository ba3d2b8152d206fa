//! What lies outside the project's own vars and files, and can still change a verdict. The oracle is a new JVM.

use serde_json::json;

use super::test_verdicts::each_change_fails_in;
use super::{failing, in_new_jvm, passing, project, test_file};
use crate::support::runtimes::tool;
use crate::support::*;

/// Java 17, and one that has no security manager.
fn javas() -> [std::path::PathBuf; 2] {
    ["/usr/bin/java".into(), tool("conda/bin/java")]
}

/// Packs these Clojure and Java files into a jar on the project's classpath, less any class `lib.Absent`.
fn add_library(world: &mut World, files: &[(&str, &str)]) {
    let (folder, jar) = (world.home.join("library"), world.home.join("library.jar"));
    let paths = Vec::from_iter(files.iter().map(|(name, text)| world.write(folder.join(name), text)));
    let java = Vec::from_iter(paths.iter().filter(|path| path.extension().unwrap() == "java"));
    if !java.is_empty() {
        Ran::of(world.program(tool("java8/bin/javac")).args(java), b"").ok();
    }
    let _ = std::fs::remove_file(folder.join("lib/Absent.class"));
    Ran::of(world.program(tool("java8/bin/jar")).arg("cf").arg(&jar).arg("-C").arg(folder).arg("."), b"").ok();
    world.write("deps.edn", format!("{{:paths [\"src\" {}]}}", json!(jar)));
    world.set_env("JARS", jar);
}

/// An early test does each deed in turn, which fails a later test. Then it stops, and the later test must pass again.
fn each_deed_is_seen_and_undone(world: &World, requires: &str, cases: &[(&str, &str)]) {
    let checks = cases.iter().enumerate().map(|(n, (_, check))| format!("(deftest check-{n} (is {check}))\n"));
    test_file(world, "b", requires, &checks.collect::<String>());
    let client = &mut world.client();
    let mut run = |deed: &str| {
        test_file(world, "a", requires, &format!("(deftest early {deed} (is true))"));
        client.call("clojure_test", json!({}))
    };
    let first = run("");
    assert!(!first.is_error, "{}", first.text);
    for (n, (deed, _)) in cases.iter().enumerate() {
        assert_has(&run(deed).text, &[&format!("FAIL b-test/check-{n} ")]);
        assert!(in_new_jvm(world).failing.unwrap().contains(&format!("b-test/check-{n}")), "{deed}");
        let reply = run("").text;
        assert!(reply.starts_with("Passed"), "after {deed}: {reply}");
    }
}

#[test]
fn what_a_macro_does_as_it_expands_is_followed_whatever_its_names() {
    let mut world = project(
        "
        ;;- src/shop.clj
        (ns shop (:require texts))
        (def known (atom #{})) (def table (java.util.HashSet.))
        (defn note [k] (swap! known conj k)) (defn through [k] (note k) k) (defn put [k] (.add table k) k)
        (defmacro text [k] (through k)) (defmacro outer [k] `(text ~k)) (defmacro entry [k] (put k))
        (defn twice [n] (* 2 n)) (defmacro doubled [n] (twice n))
        (defn a [] (text :a))
        (defn b [] (outer :b))
        (defn c [] (entry :c))
        (defn d [] (texts/text :d))
        (defn e [] :none)
        (defn f [] (doubled 1))
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all] shop texts))
        (deftest notes (is (= [#{:a :b} #{:c} #{:d}] [@shop/known (set shop/table) (texts/all)])))
        (deftest pure (is (= 2 (shop/f))))
        ",
    );
    let texts = "(ns texts) (let [known (atom #{})] (defn all [] @known) (defn note [k] (swap! known conj k) k))
                 (defmacro text [k] (note k))";
    add_library(&mut world, &[("texts.clj", texts)]);
    let changes = [
        ("(doubled 1)", "(doubled 2)"),
        ("(text :a)", ":a"),
        ("(outer :b)", ":b"),
        ("(entry :c)", ":c"),
        ("(texts/text :d)", ":d"),
        (":none", "(texts/text :e)"),
    ];
    let replies = each_change_fails_in(&world, &changes.map(|(old, new)| ("src/shop.clj", old, new)));
    assert_has(&replies[0], &["FAILED: 1 test,", "Warm JVM"]);
}

#[test]
fn a_task_that_a_test_leaves_with_a_scheduler_fires_in_no_later_run() {
    let mut world = project(";;- src/shop.clj\n(ns shop) (defn price [] 1)");
    let clock = "(ns clock (:import (java.util.concurrent Executors ThreadFactory TimeUnit)))
        (defn scheduler [] (Executors/newScheduledThreadPool 1 (reify ThreadFactory (newThread [_ r] (doto (Thread. r) (.setDaemon true))))))
        (defn later [scheduler f] (.schedule scheduler ^Runnable f 1 TimeUnit/HOURS))
        (def shared (doto (scheduler) .prestartAllCoreThreads))";
    add_library(&mut world, &[("clock.clj", clock)]);
    let client = &mut world.client();
    // The check stands for the task's firing, which no test could wait for.
    let no_task = r#"(is (not-any? #(and (re-find #"^(Timer|Thread)-" (.getName %)) (= "TIMED_WAITING" (str (.getState %))))
                                  (keys (Thread/getAllStackTraces))))"#;
    for deed in [
        "(clock/later (clock/scheduler) shop/price)",
        "(.schedule (java.util.Timer. true) (proxy [java.util.TimerTask] [] (run [] (shop/price))) 3600000)",
        "(clock/later clock/shared shop/price)",
    ] {
        test_file(&world, "a", "clock shop", &format!("(deftest looks (is (any? {deed})))"));
        passing(client, json!({}));
        test_file(&world, "a", "clock shop", &format!("(deftest looks {no_task})"));
        assert_has(&passing(client, json!({})), &["New JVM."]);
    }
    assert!(in_new_jvm(&world).has_passed);
}

#[test]
fn static_fields_of_java_classes_are_followed() {
    let mut world = project(";;- src/shop.clj\n(ns shop)");
    let class = |name: &str, body: &str| format!("package lib; public class {name} {{ {body} }}");
    let settings = "static final Settings ONE = new Settings(); int size = 1;
        public static void resize(int n) { ONE.size = n; } public static int size() { return ONE.size; }";
    let names = "public static final java.util.List<String> ALL = new java.util.ArrayList<>();";
    add_library(
        &mut world,
        &[
            ("lib/Flag.java", &class("Flag", "public static boolean on;")),
            ("lib/Settings.java", &class("Settings", settings)),
            ("lib/Names.java", &class("Names", names)),
        ],
    );
    for java in javas() {
        world.set_env("JAVA_CMD", java);
        each_deed_is_seen_and_undone(
            &world,
            "",
            &[
                ("(set! lib.Flag/on true)", "(not lib.Flag/on)"),
                ("(lib.Settings/resize 2)", "(= 1 (lib.Settings/size))"),
                ("(.add lib.Names/ALL \"a\")", "(empty? lib.Names/ALL)"),
            ],
        );
    }
}

#[test]
fn the_settings_of_the_jdk_are_followed() {
    each_deed_is_seen_and_undone(
        &project(";;- src/shop.clj\n(ns shop)"),
        "",
        &[
            (
                "(java.util.Locale/setDefault java.util.Locale$Category/FORMAT java.util.Locale/GERMANY)",
                r#"(= "1.5" (format "%.1f" 1.5))"#,
            ),
            (
                "(java.net.HttpURLConnection/setFollowRedirects false)",
                "(java.net.HttpURLConnection/getFollowRedirects)",
            ),
            (r#"(java.security.Security/setProperty "a" "b")"#, r#"(nil? (java.security.Security/getProperty "a"))"#),
            (
                r#"(.setLevel (java.util.logging.Logger/getLogger "") java.util.logging.Level/OFF)"#,
                r#"(.isLoggable (java.util.logging.Logger/getLogger "") java.util.logging.Level/SEVERE)"#,
            ),
        ],
    );
}

#[test]
fn a_java_class_that_tests_only_use_leaves_the_jvm_warm() {
    let mut world = project(";;- src/shop.clj\n(ns shop (:import lib.Rates)) (defn price [] (Rates/of 1))");
    let rates =
        "package lib; public class Rates { static int[] all = {1, 2}; public static int of(int n) { return all[n]; } }";
    // Libraries often probe for a class whose optional dependency is absent.
    let optional = "package lib; public class Optional extends Absent {} class Absent {}";
    add_library(&mut world, &[("lib/Rates.java", rates), ("lib/Optional.java", optional)]);
    let uses = "(try (Class/forName \"lib.Optional\") (catch LinkageError _))
        (.info (java.util.logging.Logger/getLogger \"shop\") \"hello\")
        (pr-str (java.util.Date.)) @(future 1) (slurp (doto (java.io.File/createTempFile \"abc\" nil) .deleteOnExit (spit 1)))";
    test_file(&world, "shop", "shop", &format!("(deftest prices {uses} (is (= 2 (shop/price))))"));
    assert_has(&each_change_fails_in(&world, &[("src/shop.clj", "of 1", "of 0")])[0], &["Warm JVM"]);
}

#[test]
fn syntax_that_the_project_had_not_used_leaves_the_jvm_warm() {
    let world = project(";;- src/shop.clj\n(ns shop) (defn price [{:keys [each]}] each)");
    test_file(&world, "shop", "shop", "(deftest prices (is (nil? (shop/price {}))))");
    assert_has(&each_change_fails_in(&world, &[("src/shop.clj", "]}", "] :or {each 1}}")])[0], &["Warm JVM"]);
}

#[test]
fn observing_calls_no_method_that_the_project_overrides() {
    let mut world = project(";;- src/shop.clj\n(ns shop)");
    let lazy = "package lib; import java.util.*; public class Lazy { public static int calls;
        public static final Map<String, String> MAP = new HashMap<String, String>() {
            public Set<String> keySet() { calls++; return super.keySet(); } };
        public static final List<String> LIST = new ArrayList<String>() {
            public Object[] toArray() { calls++; return super.toArray(); } };
        public static final java.io.File FILE = new java.io.File(\"a\") {
            public String toString() { calls++; return \"a\"; } }; }";
    add_library(&mut world, &[("lib/Lazy.java", lazy)]);
    for java in javas() {
        world.set_env("JAVA_CMD", java);
        each_deed_is_seen_and_undone(
            &world,
            "",
            &[
                ("(.put lib.Lazy/MAP \"a\" \"b\")", "(.isEmpty lib.Lazy/MAP)"),
                ("(.add lib.Lazy/LIST \"a\")", "(.isEmpty lib.Lazy/LIST)"),
                ("(.keySet lib.Lazy/MAP)", "(do (.exists lib.Lazy/FILE) (zero? lib.Lazy/calls))"),
            ],
        );
    }
}

#[test]
fn static_fields_are_followed_under_a_projects_own_system_class_loader() {
    let mut world = project(";;- src/shop.clj\n(ns shop)");
    let loader =
        "package lib; public class Loader extends ClassLoader { public Loader(ClassLoader it) { super(it); } }";
    let flag = "package lib; public class Flag { public static boolean on; }";
    add_library(&mut world, &[("lib/Loader.java", loader), ("lib/Flag.java", flag)]);
    let classpath = format!("src:test:/usr/share/java/clojure.jar:{}", world.home.join("library.jar").display());
    let option = "-Djava.system.class.loader=lib.Loader";
    let command = json!(["/usr/bin/java", "-XX:TieredStopAtLevel=1", option, "-cp", classpath, "clojure.main"]);
    let client = &mut world.client_with(&[":test-command", &command.to_string()]);
    test_file(&world, "a", "", "(deftest early (is true))");
    test_file(&world, "b", "", "(deftest late (is (not lib.Flag/on)))");
    passing(client, json!({}));
    test_file(&world, "a", "", "(deftest early (is (set! lib.Flag/on true)))");
    assert_has(&failing(client, json!({})), &["FAIL b-test/late"]);
    assert!(!in_new_jvm(&world).has_passed);
}

#[test]
fn what_a_librarys_inner_cache_carries_is_followed() {
    let mut world = project(";;- src/shop.clj\n(ns shop)");
    let cache = "(ns cache)
        (let [known (atom {})] (defn in-atom [v] (:k (swap! known #(merge {:k v} %)))))
        (let [known (java.util.LinkedHashMap.)] (defn in-map [v] (.putIfAbsent known :k v) (get known :k)))
        (let [known (ThreadLocal.)] (defn in-thread [v] (or (.get known) (do (.set known v) v))))
        (def ^:dynamic *v*) (let [known (delay *v*)] (defn in-delay [v] (binding [*v* v] @known)))";
    let late =
        "(ns late) (def ^:dynamic *v*) (def known (memoize (fn [] *v*))) (defn first-of [v] (binding [*v* v] (known)))";
    add_library(&mut world, &[("cache.clj", cache), ("late.clj", late)]);
    let client = &mut world.client();
    for call in
        ["cache/in-atom", "cache/in-delay", "cache/in-map", "cache/in-thread", "(requiring-resolve 'late/first-of)"]
    {
        let write = |name: &str, value: u8, expected: u8| {
            test_file(&world, name, "cache", &format!("(deftest uses (is (= {expected} ({call} {value}))))"));
        };
        write("a", 1, 1);
        write("b", 2, 1);
        passing(client, json!({}));
        // The later test sees what the earlier one leaves, whichever of them has changed.
        write("b", 3, 1);
        passing(client, json!({}));
        write("a", 4, 4);
        let reply = failing(client, json!({}));
        assert_has(&reply, &["FAILED: 2 tests, 2 assertions, 1 failure,", "FAIL b-test/uses", "(not (= 1 4))"]);
        assert!(call != "cache/in-atom" || reply.contains("Warm JVM"), "{reply}");
        assert_eq!(Vec::from_iter(in_new_jvm(&world).failing.unwrap()), ["b-test/uses"]);
    }
}

/// No string in it names a file. It reads at load time and in a test, through each of Java's ways.
const READER: &str = r#"
    ;;- .gitignore
    local/
    ;;- local/a
    1
    ;;- local/b
    2
    ;;- test/shop_test.clj
    (ns shop-test (:require [clojure.test :refer :all] [clojure.java.io :as io]))
    (defn file [k] (io/file (name :local) (name k)))
    (def loaded (read-string (slurp (file :a))))
    (deftest reads
      (is (= 1 loaded))
      (is (= "2" (first (java.nio.file.Files/readAllLines (.toPath (file :b))))))
      (is (= "3" (.readLine (java.io.RandomAccessFile. (io/file (System/getenv "HOME") (name :outside)) "r")))))
    (deftest looks (is (not (.exists (file :override)))) (is (empty? (.list (file :folder)))))
    (deftest writes (spit (file :out) (rand)) (is (slurp (file :out))))
"#;

#[test]
fn the_files_that_the_jvm_opens_are_followed() {
    for java in javas() {
        let mut world = project(READER);
        world.set_env("JAVA_CMD", java);
        let (outside, local) = (world.write(world.home.join("outside"), "3"), world.project.join("local"));
        std::fs::create_dir(local.join("folder")).unwrap();
        let client = &mut world.client();
        for path in [local.join("a"), local.join("b"), outside, local.join("override"), local.join("folder/new")] {
            passing(client, json!({}));
            assert!(passing(client, json!({})).starts_with("No test depends on a change"));
            let before = std::fs::read(&path);
            world.write(&path, "9");
            assert_has(&failing(client, json!({})), &["FAILED: 3 tests,", " 1 failure,"]);
            assert!(!in_new_jvm(&world).has_passed);
            before.map_or_else(|_| std::fs::remove_file(&path), |bytes| std::fs::write(&path, bytes)).unwrap();
        }
    }
}

#[test]
fn clojure_files_that_tests_use_as_data_are_followed() {
    let world = project(
        r#"
        ;;- .gitignore
        local/
        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer :all]))
        (defn path [k] (str (name :local) \/ (name k) \. (name :clj)))
        (def loaded (slurp (path :a)))
        (deftest reads
          (is (= "1" loaded))
          (is (= "1" (apply str (map slurp [(path :b)]))))
          (is (= [1] (seq (map load-file [(path :c)]))))
          (is (not (.exists (java.io.File. (path :d))))))
        "#,
    );
    let path = |name: &str| world.project.join(format!("local/{name}.clj"));
    for name in ["a", "b", "c"] {
        world.write(path(name), "1");
    }
    let client = &mut world.client();
    for name in ["a", "b", "c", "d"] {
        passing(client, json!({}));
        world.write(path(name), "2");
        assert_has(&failing(client, json!({})), &[" 1 failure,"]);
        assert!(!in_new_jvm(&world).has_passed);
        world.write(path(name), "1");
    }
}

#[test]
fn a_file_that_a_traced_second_run_is_the_first_to_read_is_followed() {
    let world = project(";;- .gitignore\nlocal/\n;;- local/rate\n1\n;;- src/shop.clj\n(ns shop)");
    // The first run fails before it reads, and leaves a mark that lets each later one go on.
    let body = "(defn file [k] (java.io.File. (name :local) (name k)))
        (deftest reads (is (and (not (.mkdir (file :mark))) (= 1 (read-string (slurp (file :rate)))))))";
    test_file(&world, "shop", "", body);
    let client = &mut world.client_with(&[":test-trace-ms", "60000"]);
    assert_has(&failing(client, json!({})), &["flaky"]);
    assert_has(&passing(client, json!({})), &["Warm JVM"]);
    world.write("local/rate", "2");
    assert_has(&failing(client, json!({})), &["FAIL shop-test/reads"]);
    assert!(!in_new_jvm(&world).has_passed);
}

#[test]
fn a_spare_whose_library_read_a_file_that_has_changed_is_not_used() {
    let mut world = World::with_files(";;- src/shop.clj\n(ns shop)");
    let settings = r#"(ns settings) (def home (System/getenv "HOME"))
        (def rate (slurp (str home "/rate"))) (spit (str home "/loads") 1 :append true)"#;
    add_library(&mut world, &[("settings.clj", settings)]);
    world.write(world.home.join("rate"), "1");
    test_file(&world, "shop", "settings", r#"(deftest rates (is (= "1" settings/rate)))"#);
    let client = &mut world.client();
    passing(client, json!({}));
    eventually("the spare's load", || (world.read(world.home.join("loads")) == "11").then_some(()));
    world.write(world.home.join("rate"), "2");
    assert_has(&failing(client, json!({})), &["FAIL shop-test/rates"]);
}

#[test]
fn java_8_says_what_it_cannot_follow() {
    let mut world = project(";;- test/a_test.clj\n(ns a-test (:use clojure.test)) (deftest runs (is true))");
    let command =
        json!([tool("java8/bin/java"), "-cp", format!("test:{}", runtimes::recent_jar().display()), "clojure.main"]);
    world.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
    let client = &mut world.client_with(&[":test-command", &command.to_string()]);
    assert!(passing(client, json!({})).ends_with("New JVM."));
    world.write("test/a_test.clj", world.read("test/a_test.clj").replace("true", "1"));
    assert_has(&passing(client, json!({})), &["Warm JVM, 1 form compiled. This JVM cannot follow"]);
}

#[test]
fn an_assertion_that_fails_during_the_load_is_shown_and_not_counted() {
    let world = project(";;- src/shop.clj\n(ns shop)");
    test_file(&world, "a", "", "(is (= 1 2))\n(deftest runs (is true))");
    let client = &mut world.client();
    assert_masked(
        passing(client, json!({})),
        expect![[r#"
        Passed: 1 test, 1 assertion, 0 failures, 0 errors. 1 namespace in <seconds> s. New JVM. An assertion failed while a namespace loaded, which clojure.test does not count.

        While loading:
        FAIL in () (a_test.clj:2)
        expected: (= 1 2)
          actual: (not (= 1 2))"#]],
    );
    assert!(in_new_jvm(&world).has_passed);
    let shown = ["An assertion failed while a namespace loaded", "(not (= 1 2))"];
    assert_has(&passing(client, json!({})), &shown);
    assert_has(&passing(client, json!({"target": "a-test"})), &shown);
    client.start_repl();
    assert_has(&passing(client, json!({"repl": "default"})), &shown);
    test_file(&world, "a", "", "(deftest runs (is true))");
    assert_lacks(&passing(client, json!({})), &shown);
}

#[test]
fn nbb_shows_what_a_timer_does_after_the_tests_as_its_own_run_does() {
    let world = World::with_files(";;- nbb.edn\n{:paths [\"test\"]}").with_runtimes();
    let client = &mut world.client();
    let mut run = |top: &str, late: &str, later_test: &str| {
        for (name, body) in [("a", format!("{top} (deftest leaves (is true) {late})")), ("b", later_test.into())] {
            let header = format!("(ns {name}-test (:require [cljs.test :refer [async deftest is]]))");
            world.write(format!("test/{name}_test.cljs"), format!("{header}\n{body}"));
        }
        let reply = client.call("clojure_test", json!({}));
        if !late.contains("setInterval") {
            let code = "(require 'a-test 'b-test '[cljs.test :as t]) (t/run-tests 'a-test 'b-test)";
            let own = Ran::of(world.program("nbb").args(["-e", code]), b"");
            assert_eq!(reply.is_error, own.code != 0 || !own.out.contains("0 failures, 0 errors"), "{}", reply.text);
            assert_eq!(reply.text.contains("(not (= 1 2))"), own.out.contains("(not (= 1 2))"), "{}", reply.text);
        }
        super::without_duration(reply.text)
    };
    let (quick, waits) = ("(deftest quick (is true))", "(deftest waits (async done (js/setTimeout done 1)))");
    let replies = [
        run("", "(js/setTimeout #(is (= 1 2)) 0)", quick),
        run("", "(js/setTimeout #(is (= 1 2)) 0)", waits),
        run("", "(js/setTimeout #(throw (js/Error. \"late\")) 50)", quick),
        run("", "(js/setInterval identity 50)", quick),
        run("(is (= 1 2))", "", quick),
    ];
    assert_masked(
        replies.join("\n--\n"),
        expect![[r#"
        Passed: 2 tests, 2 assertions, 0 failures, 0 errors. 2 namespaces in <seconds> s. New nbb process. An assertion failed after the tests had ended, which clojure.test does not count.

        After the tests:
        FAIL in () (:2)
        expected: (= 1 2)
          actual: (not (= 1 2))
        --
        FAILED: 2 tests, 2 assertions, 1 failure, 0 errors. 2 namespaces in <seconds> s. New nbb process.

        FAIL b-test/waits (test/b_test.cljs:2)
          expected: (= 1 2)
          actual: (not (= 1 2))
        --
        FAILED: 2 tests, 3 assertions, 0 failures, 1 error. 2 namespaces in <seconds> s. New nbb process.

        ERROR b-test (test/b_test.cljs:1)
          Thrown in a callback after all the tests had ended.
          threw: Error: late
          at test/a_test.cljs:2
        --
        Passed: 2 tests, 2 assertions, 0 failures, 0 errors. 2 namespaces in <seconds> s. New nbb process. The tests left a timer or a server running, and it was not awaited to its end.
        --
        Passed: 2 tests, 2 assertions, 0 failures, 0 errors. 2 namespaces in <seconds> s. New nbb process. An assertion failed while a namespace loaded, which clojure.test does not count.

        While loading:
        FAIL in () (<root>/project/test/a_test.cljs:2)
        expected: (= 1 2)
          actual: (not (= 1 2))"#]],
    );
}

#[test]
fn a_test_may_wait_for_what_the_load_left_to_be_collected() {
    let world = project(";;- src/shop.clj\n(ns shop) (def cache (atom (Object.)))");
    let test = "(deftest lets-go
      (let [weak (java.lang.ref.WeakReference. @shop/cache)]
        (reset! shop/cache nil)
        (System/gc)
        (is (nil? (.get weak)))))";
    test_file(&world, "a", "shop", test);
    assert_eq!(in_new_jvm(&world).failing, Some(Default::default()));
    assert_has(&world.client().ok("clojure_test", json!({})), &["Passed: 1 test"]);
}

#[test]
fn a_change_of_a_files_permissions_is_followed() {
    let world = project(";;- src/shop.clj\n(ns shop)");
    let script = world.write_script(world.home.join("tool"), "");
    let test = r#"(deftest runs (is (.canExecute (java.io.File. (System/getenv "HOME") (name :tool)))))"#;
    test_file(&world, "a", "shop", test);
    let mut client = world.client();
    assert_has(&client.ok("clojure_test", json!({})), &["Passed: 1 test"]);
    std::fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    assert_has(&client.err("clojure_test", json!({})), &["FAIL a-test/runs"]);
}

#[test]
fn tracing_a_failed_test_does_not_run_an_edit_that_came_after_it() {
    let world = project(";;- src/shop.clj\n(ns shop) (defn total [] 1)");
    world.write(world.home.join(".clojure-mcp/config.edn"), "{:test-trace-ms 170000}");
    world.write("edited.txt", r#"(ns shop) (defn total [] (spit "ran" "") 1)"#);
    // The second run's fixture stands for an assistant that edits at that moment.
    let test = r#"(use-fixtures :once (fn [run]
      (when (System/setProperty "has-run" "yes") (spit "src/shop.clj" (slurp "edited.txt")))
      (run)))
    (deftest fails (is (= 2 (shop/total))))"#;
    test_file(&world, "a", "shop", test);
    assert_has(&world.client().err("clojure_test", json!({})), &["FAIL a-test/fails", "(shop/total) => 1"]);
    assert_has(&world.read("src/shop.clj"), &["spit"]);
    assert!(!world.project.join("ran").exists());
}
