//! ClojureScript, against a server that replays what shadow-cljs, Piggieback and figwheel-main sent.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::runtimes::{DEBIAN_CLASSPATH, Nrepl, Runtime};
use crate::support::*;

const FAKE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/live/fake_cljs.clj");
pub const CART: &str = "(ns demo.cart)\n(defn total [prices] (reduce + 0 prices))\n";
pub const CART_TEST: &str = r#"(ns demo.cart-test
  (:require [cljs.test :refer [async deftest is testing]]
            [demo.cart :as cart]))

(deftest totals
  (testing "two prices"
    (is (= 3 (cart/total [1 2])))))

(deftest later
  (async done
    (js/setTimeout #(do (is (= 0 (cart/total []))) (done)) 50)))
"#;

fn fake(world: &World, flavour: &str) -> Nrepl {
    let arguments = ["-XX:TieredStopAtLevel=1", "-cp", DEBIAN_CLASSPATH, "clojure.main", FAKE, flavour];
    Nrepl::start(world.program("java").args(arguments))
}

/// A reply waits for the builds for as long as they take, so none depends on the machine's load.
pub fn patient_world() -> World {
    let world = World::new();
    world.write(world.home.join(".clojure-mcp/config.edn"), "{:cljs-wait-ms 170000 :test-wait-ms 170000}");
    world
}

/// Each call and its reply, as one text.
#[derive(Default)]
pub struct Log(pub String);

impl Log {
    pub fn call(&mut self, client: &mut Shim, tool: &str, arguments: Value) {
        let answer = client.call(tool, arguments.clone());
        let text = mask(mask(&answer.text, r"in \d+\.\d+ s", "in _ s"), r"(?m) +$", "");
        let asked = arguments
            .as_object()
            .unwrap()
            .values()
            .filter(|it| !it.is_number())
            .map(|it| it.as_str().map_or(it.to_string(), String::from));
        let mark = if answer.is_error { "error" } else { "ok" };
        self.0 += &format!("> {tool} {} [{mark}]\n{text}\n", asked.collect::<Vec<_>>().join(" | "));
    }

    pub fn cljs(&mut self, client: &mut Shim, code: &str) {
        self.call(client, "clojurescript_eval", json!({"code": code}));
    }

    /// Stops the code once it is running, as a timeout would.
    fn interrupt(&mut self, client: &mut Shim, code: &str) {
        let call = client.begin_call("clojurescript_eval", json!({"code": code}));
        eventually("the code to run", || (client.eval("@user/busy?") == "true").then_some(()));
        client.ok("clojure_repl", json!({"action": "interrupt"}));
        self.0 += &format!("> interrupt {code}\n{}\n", Answer::of(client.response(call)).text);
    }

    /// Gives `total` this body, and keeps only what the reply says of the builds.
    pub fn edit(&mut self, client: &mut Shim, body: &str) {
        client.ok("read_file", json!({"path": "src/demo/cart.cljs", "collapsed": false}));
        let content = CART.replace("(reduce + 0 prices)", body);
        let reply = client.ok("file_write", json!({"file_path": "src/demo/cart.cljs", "content": content}));
        self.0 += &format!("> edit {body}\n{}\n", reply.find("The ClojureScript").map_or("", |start| &reply[start..]));
    }
}

#[test]
fn each_reply_on_a_shadow_port_says_which_language_ran() {
    let world = patient_world();
    let _shadow = fake(&world, "shadow");
    let mut client = world.client();
    let code = |code: &str| json!({"code": code});
    assert_masked(
        client.ok("clojure_eval", code("41")),
        expect![[r#"
            ;; shadow-cljs repl is NOT in CLJS mode: this ran as Clojure. (shadow/active-builds) lists the builds, and (shadow/repl :id) enters one.
            ;; REPL localhost:<port>, in <root>/project.
            => 41
            ;; Now in namespace shadow.user (shadow)."#]],
    );
    assert_eq!(client.eval("(inc *1)"), "42");
    client.eval("(shadow.cljs.devtools.api/repl :web)");
    assert_masked(
        client.err("clojure_eval", code("(inc 1)")),
        expect![[r#"
            ;; Nothing ran. No JavaScript runtime is connected to the build. Open its page, or start its Node program.
            ;; shadow-cljs repl is in CLJS mode"#]],
    );

    world.kill_daemon();
    assert_masked(
        client.err("clojure_eval", code("(inc 1)")),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project.
            ;; Nothing ran. No JavaScript runtime is connected to the build. Open its page, or start its Node program.
            ;; shadow-cljs repl is in CLJS mode"#]],
    );
    client.ok("clojure_eval", code(":cljs/quit"));
    assert_masked(
        client.ok("clojure_eval", code("user/js?")),
        expect![[r#"
            ;; shadow-cljs repl is NOT in CLJS mode: this ran as Clojure. (shadow/active-builds) lists the builds, and (shadow/repl :id) enters one.
            => false"#]],
    );
    let mut quiet = world.client_with(&[":shadow-cljs-repl-message", "false"]);
    assert_masked(
        quiet.ok("clojure_eval", code("1")),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project.
            => 1
            ;; Now in namespace shadow.user (shadow)."#]],
    );
}

#[test]
fn clojure_and_shadow_repls_work_side_by_side() {
    let world = patient_world();
    assert!(!world.client().tool_names().contains(&"clojurescript_eval".into()));
    world.write("shadow-cljs.edn", "{}");
    let (_jvm, shadow) = (world.nrepl(Runtime::OldJvm), fake(&world, "shadow"));
    let (client, mut log) = (&mut world.client(), Log::default());
    log.cljs(client, "js?");
    client.ok("clojure_eval", json!({"code": "(reset! user/connected? true)", "port": shadow.port}));
    assert_eq!(client.eval("(find-ns 'shadow.user)"), "nil");
    for build in [":worker", "wbe", "web"] {
        log.call(client, "clojurescript_eval", json!({"code": "js?", "build": build}));
    }
    log.cljs(&mut world.client_with(&[":shadow-build", "worker", ":shadow-watch", "true"]), "js?");
    log.cljs(client, ":cljs/quit js?");
    log.cljs(client, "js?");
    log.call(client, "clojurescript_eval", json!({"code": "js?", "build": "worker"}));
    log.call(client, "clojure_eval", json!({"code": "(shadow.cljs.devtools.api/repl :web) js?", "port": shadow.port}));
    assert_masked(
        log.0,
        expect![[r#"
            > clojurescript_eval js? [error]
            ;; Nothing ran. No JavaScript runtime is connected to the build. Open its page, or start its Node program.
            > clojurescript_eval js? | :worker [error]
            Nothing ran. The build :worker is not being watched. Start it with clojure_eval of (shadow.cljs.devtools.api/watch :worker).
            > clojurescript_eval js? | wbe [error]
            Nothing ran. There is no build :wbe. Configured: [:web :worker].
            > clojurescript_eval js? | web [ok]
            => true
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval js? [ok]
            => true
            ;; Ran as ClojureScript, in the build :worker.
            > clojurescript_eval :cljs/quit js? [ok]
            Exited CLJS session. You are now in CLJ again.
            => :cljs/quit
            ;; Now in namespace shadow.user (shadow).
            ;; 1 form after that did not run.
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval js? [error]
            Nothing ran. Give `build`. Watched: [:web :worker]. Configured: [:web :worker].
            > clojurescript_eval js? | worker [ok]
            => true
            ;; Ran as ClojureScript, in the build :worker.
            > clojure_eval (shadow.cljs.devtools.api/repl :web) js? [ok]
            ;; shadow-cljs repl is in CLJS mode
            ;; REPL localhost:<port>, in <root>/project.
            To quit, type: :cljs/quit
            => [:selected :web]
            ;; Now in namespace cljs.user (shadow).
            => true
        "#]],
    );

    let joined = client.ok("clojure_repl", json!({"action": "start"}));
    assert_has(&joined, &["Joined the ClojureScript build's server", &format!("\"port\":{}", shadow.port)]);
}

#[test]
fn failures_that_shadow_gives_no_status_are_failures_and_nothing_else_is() {
    let world = patient_world();
    world.write("shadow-cljs.edn", "{}");
    let _shadow = fake(&world, "shadow");
    let (client, mut log) = (&mut world.client(), Log::default());
    client.eval("(reset! user/connected? true)");
    for code in [
        "::nope/x",
        "1x :not-reached",
        "undefined-name",
        r#"(println "------ WARNING - not really")"#,
        r#"(binding [*print-fn* *print-err-fn*] (println "to err"))"#,
        "(while true)",
    ] {
        log.cljs(client, code);
    }
    log.call(client, "clojurescript_eval", json!({"code": "1", "ns": "no.such"}));
    log.call(client, "clojurescript_eval", json!({"code": "1", "ns": "demo.cart"}));
    log.interrupt(client, "(hold) (def after 1)");
    client.eval("(deliver user/gate :opened)");
    log.cljs(client, "(resolve 'user/after)");
    assert_masked(
        log.0,
        expect![[r#"
            > clojurescript_eval ::nope/x [error]
            [line 1, col 9] Invalid keyword: ::nope/x.

            => nil
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval 1x :not-reached [error]
            [line 1, col 3] Invalid number: 1x.
            ;; 1 form after that did not run.
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval undefined-name [error]
            ------ WARNING - :undeclared-var -----------------------------------------------
             Resource: <eval>:1:1
             Use of undeclared Var cljs.user/undefined-name
            --------------------------------------------------------------------------------

            => nil
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval (println "------ WARNING - not really") [ok]
            ------ WARNING - not really
            => nil
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval (binding [*print-fn* *print-err-fn*] (println "to err")) [ok]
            to err
            => nil
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval (while true) [error]
            Timeout while waiting for result.
            ;; shadow-cljs waits only for its `:devtools :repl-timeout`. The code may still be running, since JavaScript cannot be interrupted, and later calls wait for it. Reloading the page or restarting Node ends it.
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval 1 | no.such [error]
            The namespace no.such is not loaded, so nothing ran. Require it first.
            > clojurescript_eval 1 | demo.cart [ok]
            => 1
            ;; Ran as ClojureScript, in the build :web.
            > interrupt (hold) (def after 1)
            Eval was interrupted. The code may still be running, since JavaScript cannot be interrupted, and later calls wait for it. Reloading the page or restarting Node ends it.
            ;; Ran as ClojureScript, in the build :web.
            > clojurescript_eval (resolve 'user/after) [ok]
            => nil
            ;; Ran as ClojureScript, in the build :web.
        "#]],
    );
    assert_lacks(&client.err("clojurescript_eval", json!({"code": ":after-stop-worker"})), &["Ran as"]);
    let long = r#"(range 5000) (throw (js/Error. "mid")) (range 5000)"#;
    assert_has(&client.err("clojurescript_eval", json!({"code": long})), &["mid\n=> :repl/exception!"]);
}

#[test]
fn a_managed_shadow_keeps_its_session_and_build_over_a_daemon_restart() {
    let world = patient_world();
    world.write("shadow-cljs.edn", "{}");
    let server = format!("exec java -XX:TieredStopAtLevel=1 -cp {DEBIAN_CLASSPATH} clojure.main {FAKE} shadow");
    world.write_script("node_modules/.bin/shadow-cljs", &server);
    let mut client = world.client();
    client.start_repl();
    client.eval("(reset! user/connected? true) (shadow.cljs.devtools.api/watch :worker)");
    client.ok("clojurescript_eval", json!({"code": "js?", "build": "worker"}));
    world.kill_daemon();
    assert_has(&client.ok("clojurescript_eval", json!({"code": "js?"})), &["in the build :worker"]);
    assert_eq!(world.run(&["repl", "list"]).ok().lines().count(), 1);
}

#[test]
fn figwheel_keeps_its_options_and_its_runtime() {
    let world = patient_world();
    world.write("figwheel-main.edn", "{:css-dirs [\"css\"]}");
    world.write("dev.cljs.edn", "{}");
    world.write("admin.cljs.edn", "{}");
    let figwheel = fake(&world, "figwheel");
    let (client, second, mut log) = (&mut world.client(), &mut world.client(), Log::default());
    log.cljs(client, "(+ 1 2) ; note\njs?");
    assert_eq!(client.eval("js?"), "false");
    assert_eq!(
        client.eval("(:config (@figwheel.main/build-registry \"dev\"))"),
        r#"{:css-dirs ["css"], :mode :serve}"#
    );
    for code in [
        r#"js? (throw (js/Error. "mid")) :not-reached"#,
        "::nope/x",
        "undefined-name",
        r#"(println "WARNING: not really")"#,
    ] {
        log.cljs(second, code);
    }
    log.call(client, "clojurescript_eval", json!({"code": "1", "ns": "no.such"}));
    log.interrupt(client, "(hold)");
    log.cljs(client, "js?");
    let closed =
        |client: &mut Shim, count: &str| eventually("a close", || (client.eval("@closed") == count).then_some(()));
    closed(client, "1");
    world.kill_daemon();
    log.cljs(second, "js?");
    closed(client, "2");
    log.cljs(client, ":cljs/quit js?");
    log.cljs(client, "js?");
    for build in ["nope", "admin"] {
        log.call(client, "clojurescript_eval", json!({"code": "js?", "build": build}));
    }
    client.eval("(reset! connected? false)");
    log.cljs(client, "js?");
    assert_masked(
        log.0,
        expect![[r#"
            > clojurescript_eval (+ 1 2) ; note
            js? [ok]
            => 3
            => true
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval js? (throw (js/Error. "mid")) :not-reached [error]
            => true
            #object[Error Error: mid]
            ;; 1 form after that did not run.
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval ::nope/x [error]
            Could not Read: Invalid keyword: ::nope/x.  line:1  column:9
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval undefined-name [error]
            WARNING: Use of undeclared Var cljs.user/undefined-name at line 1 <cljs repl>
            => nil
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval (println "WARNING: not really") [ok]
            WARNING: not really
            => nil
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval 1 | no.such [error]
            The namespace no.such is not loaded, so nothing ran. Require it first.
            > interrupt (hold)
            Eval was interrupted. The code may still be running, since JavaScript cannot be interrupted, and later calls wait for it. Reloading the page or restarting Node ends it.
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval js? [ok]
            => true
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval js? [ok]
            => true
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval :cljs/quit js? [ok]
            => :cljs/quit
            ;; Now in namespace user.
            ;; 1 form after that did not run.
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval js? [ok]
            => true
            ;; Ran as ClojureScript, in the build dev.
            > clojurescript_eval js? | nope [error]
            Nothing ran. There is no build nope. Configured: ["admin" "dev"].
            > clojurescript_eval js? | admin [ok]
            => true
            ;; Ran as ClojureScript, in the build admin.
            > clojurescript_eval js? [error]
            ;; Nothing ran. No JavaScript runtime is connected to the build. Open its page, or start its Node program.
        "#]],
    );
    assert_eq!(client.eval("@torn-down"), "0");
    assert_has(
        &client.ok("clojure_repl", json!({"action": "start"})),
        &["Joined", &format!("\"port\":{}", figwheel.port)],
    );
}

#[test]
fn a_piggieback_repl_that_the_user_enters_runs_every_form() {
    let world = patient_world();
    let _server = fake(&world, "piggieback");
    let (client, mut log) = (&mut world.client_with(&[":cljs-build", "dev"]), Log::default());
    log.cljs(client, "js?");
    log.call(client, "clojure_eval", json!({"code": "(cider.piggieback/cljs-repl {}) 1 js?"}));
    log.cljs(client, "js?");
    world.kill_daemon();
    log.call(client, "clojure_eval", json!({"code": "js?"}));
    eventually("a close", || (client.ok("clojure_eval", json!({"code": "@closed"})).contains("=> 1")).then_some(()));
    log.call(client, "clojure_eval", json!({"code": "@torn-down :cljs/quit"}));
    assert_masked(
        log.0,
        expect![[r#"
        > clojurescript_eval js? [error]
        Nothing ran. This REPL is not shadow-cljs's, and has no figwheel-main. For shadow-cljs, have `clojure_repl` start one with `launcher` shadow-cljs and a `name`. For another ClojureScript REPL, evaluate (cider.piggieback/cljs-repl …) with clojure_eval.
        > clojure_eval (cider.piggieback/cljs-repl {}) 1 js? [ok]
        ;; Ran as ClojureScript. `:cljs/quit` returns this session to Clojure.
        ;; REPL localhost:<port>, in <root>/project.
        To quit, type: :cljs/quit
        => nil
        ;; Now in namespace cljs.user.
        => 1
        => true
        > clojurescript_eval js? [ok]
        => true
        ;; Ran as ClojureScript.
        > clojure_eval js? [ok]
        ;; Ran as ClojureScript. `:cljs/quit` returns this session to Clojure.
        ;; REPL localhost:<port>, in <root>/project.
        => true
        ;; Now in namespace cljs.user.
        > clojure_eval @torn-down :cljs/quit [ok]
        ;; Ran as ClojureScript. `:cljs/quit` returns this session to Clojure.
        => 0
        => :cljs/quit
        ;; Now in namespace user.
    "#]],
    );
    eventually("the runtime's end", || (client.eval("@torn-down") == "1").then_some(()));
}

#[test]
fn edits_reloads_and_tests_tell_of_the_build() {
    let world = patient_world();
    world.write("shadow-cljs.edn", "{}");
    world.write("src/demo/cart.cljs", CART);
    world.write("test/demo/cart_test.cljs", CART_TEST);
    world
        .write("other/demo/elsewhere_test.cljs", "(ns demo.elsewhere-test (:require [cljs.test :as t])) (t/deftest a)");
    let _shadow = fake(&world, "shadow");
    let (client, mut log) = (&mut world.client(), Log::default());
    log.edit(client, "(let [x] 1)");
    log.call(client, "clojure_test", json!({}));
    client.eval("(reset! user/connected? true)");
    log.cljs(client, "1");
    log.call(client, "clojure_reload", json!({}));
    log.call(client, "clojure_test", json!({"target": "demo.cart"}));
    log.edit(client, "missing");
    log.edit(client, "(reduce + 1 prices)");
    log.edit(client, "(reduce + 2 prices)");
    client.eval("(reset! user/behind? true) (intern 'clj-mcp.cljs-builds 'watch-delay-ms 0)");
    log.cljs(client, "1");
    log.call(client, "clojure_reload", json!({}));
    for target in ["all", "demo.elsewhere-test", "cljs nothing"] {
        log.call(client, "clojure_test", json!({"target": target}));
    }
    client.eval("(reset! user/run-answer :gone)");
    log.call(client, "clojure_test", json!({"target": "test/demo"}));
    assert_masked(
        log.0,
        expect![[r#"
            > edit (let [x] 1)
            The ClojureScript build :web does not compile, so its runtime keeps the old code:
            src/demo/cart.cljs:2 let requires an even number of forms in binding vector
            > clojure_test  [error]
            No test ran. No JavaScript runtime is connected to the build. Open its page, or start its Node program.
            > clojurescript_eval 1 [ok]
            => 1
            ;; Ran as ClojureScript, in the build :web.
            The ClojureScript build :web still has that error.
            > clojure_reload  [error]
            On the JVM: Nothing to reload: no loaded namespace has changed on disk.
            The ClojureScript build :web does not compile, so its runtime keeps the old code:
            src/demo/cart.cljs:2 let requires an even number of forms in binding vector
            > clojure_test demo.cart [error]
            FAILED: 0 tests, 0 assertions, 0 failures, 0 errors. 0 namespaces in _ s. Compiled from disk, for the runtime of the build :web. Did not load: demo.cart-test.

            Loading demo.cart-test failed
            src/demo/cart.cljs:2 let requires an even number of forms in binding vector
            > edit missing
            The ClojureScript build :web has 1 warning, and by default loads no new code while it has any:
            src/demo/cart.cljs:2 Use of undeclared Var demo.cart/missing
            > edit (reduce + 1 prices)
            The ClojureScript build :web compiles again, with no warning.
            > edit (reduce + 2 prices)

            > clojurescript_eval 1 [ok]
            => 1
            ;; Ran as ClojureScript, in the build :web.
            The ClojureScript build :web has not taken up the latest changes, so this may have run old code. `clojure_reload` waits for it.
            > clojure_reload  [ok]
            On the JVM: Nothing to reload: no loaded namespace has changed on disk.
            The ClojureScript build :web is compiled, with no warning, and its runtime has loaded the code.
            > clojure_test all [error]
            FAILED: 1 test, 1 assertion, 1 failure, 0 errors. 1 namespace in _ s. Compiled from disk, for the runtime of the build :web. Not run, since their folder is not among the build's source paths: demo.elsewhere-test.

            FAIL demo.cart-test/totals (test/demo/cart_test.cljs:7)
              two prices
              expected: (= 3 (cart/total [1 2]))
                actual: (not (= 3 4))
            > clojure_test demo.elsewhere-test [error]
            No test ran. The source paths of the build :web lack demo.elsewhere-test.
            > clojure_test cljs nothing [error]
            The project has no namespace, test or path nothing.
            > clojure_test test/demo [error]
            I cannot tell whether the tests pass: the runtime of the build :web went away during the run, as when a page is reloaded or Node exits. So far: 0 tests, 0 assertions, 0 failures, 0 errors.
        "#]],
    );
    assert_has(&client.ok("clojure_lookup", json!({"symbol": "js->clj"})), &["cljs.core/js->clj"]);
}

#[test]
fn replies_tell_what_the_runtime_has_not_loaded_and_which_runtime_it_is() {
    let world = patient_world();
    world.write("shadow-cljs.edn", "{}");
    world.write("src/demo/cart.cljs", CART);
    world.write("test/demo/cart_test.cljs", CART_TEST);
    let _shadow = fake(&world, "shadow");
    let (client, mut log) = (&mut world.client(), Log::default());
    client.eval("(reset! user/connected? true)");
    client.ok("clojurescript_eval", json!({"code": "1"}));
    client.eval("(intern 'clj-mcp.cljs-loads 'load-ms 0)");
    let now = "(System/currentTimeMillis)";
    for change in [
        "(reset! user/compiled-at 15)".into(),
        format!("(reset! user/compiled-at (inc {now}))"),
        format!("(reset! user/load-error \"Error: top\") (reset! user/compiled-at (inc {now}))"),
    ] {
        client.eval(&change);
        log.cljs(client, "1");
        log.call(client, "clojure_reload", json!({}));
    }
    log.cljs(client, "1");
    client.eval(&format!(
        r#"(swap! user/page assoc :id "0.7" :started (inc {now}) :loads {{"demo.cart" {{}}}})
           (reset! user/visibilities ["hidden" "visible"])"#
    ));
    log.cljs(client, "1");
    log.cljs(client, "1");
    assert_masked(
        mask(log.0, "On the JVM.*\n", ""),
        expect![[r#"
        > clojurescript_eval 1 [ok]
        => 1
        ;; Ran as ClojureScript, in the build :web.
        The ClojureScript build :web has compiled demo.cart again, and I cannot tell whether the runtime loaded that. `clojure_reload` makes sure.
        > clojure_reload  [ok]
        The ClojureScript build :web is compiled, with no warning, and its runtime has loaded the code.
        > clojurescript_eval 1 [ok]
        => 1
        ;; Ran as ClojureScript, in the build :web.
        The ClojureScript build :web compiles, but as this began its runtime had the old code of demo.cart. `clojure_reload` loads the new.
        > clojure_reload  [ok]
        The ClojureScript build :web is compiled, with no warning, and its runtime has loaded the code.
        > clojurescript_eval 1 [ok]
        => 1
        ;; Ran as ClojureScript, in the build :web.
        The ClojureScript build :web compiles, but as this began its runtime had the old code of demo.cart. `clojure_reload` loads the new.
        > clojure_reload  [error]
        The ClojureScript build :web compiles, but demo.cart threw as the runtime loaded it, so some old code remains:
        Error: top
        > clojurescript_eval 1 [ok]
        => 1
        ;; Ran as ClojureScript, in the build :web.
        The ClojureScript build :web compiles, but demo.cart threw as the runtime loaded it, so some old code remains:
        Error: top
        > clojurescript_eval 1 [ok]
        => 1
        ;; Ran as ClojureScript, in the build :web.
        This is another runtime than last time, as after a page reload. It lacks what you defined or required there.
        2 runtimes are connected, and this ran in one of them, at http://127.0.0.1:<port>/.
        > clojurescript_eval 1 [ok]
        => 1
        ;; Ran as ClojureScript, in the build :web.
    "#]],
    );

    assert_lacks(&client.err("clojure_test", json!({})), &["hidden"]);
    client.eval(r#"(reset! user/visibilities ["hidden" "hidden"])"#);
    assert_has(&client.err("clojure_test", json!({})), &["The page is hidden"]);
}

#[test]
fn a_figwheel_project_has_its_sources_overwritten_in_place() {
    let world = World::new();
    world.write("deps.edn", "{}");
    let (file, client) = (world.write("src/demo/cart.cljs", CART), &mut world.client());
    // An open file keeps its inode from being used again.
    let mut keeps_file = |body: &str| {
        let old = std::fs::File::open(&file).unwrap();
        Log::default().edit(client, body);
        old.metadata().unwrap().ino() == file.metadata().unwrap().ino()
    };
    assert!(!keeps_file("1"));
    world.write("app.cljs.edn", "{}");
    assert!(keeps_file("2"));
    assert_eq!(world.read("src/demo/cart.cljs"), CART.replace("(reduce + 0 prices)", "2"));
}
