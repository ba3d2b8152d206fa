//! ClojureScript against the real shadow-cljs and figwheel-main, with Node as the runtime.
//!
//! `make test` cannot install those, so these tests run only when asked for. docs/clojurescript.md says how.

use std::path::PathBuf;

use serde_json::json;

use super::cljs::{CART, CART_TEST, Log, patient_world};
use crate::support::runtimes::Nrepl;
use crate::support::*;

const MORE_TEST: &str = r#"(ns demo.more-test
  (:require [clojure.test :refer [async deftest is use-fixtures]] [goog.string :as gs] ["path" :as path])
  (:require-macros [demo.macros :as m]))
(defonce calls (atom 0))
(use-fixtures :each {:before #(swap! calls inc)})
(deftest fresh (is (= 1 @calls)) (is (gs/startsWith (path/basename "a/bc") "b")) (is (= (js/Date. 1) (js/Date. 1))))
(deftest expands (println "hello") (is (zero? (m/zero))))
(deftest ^:odd stray (async done (js/setTimeout #(throw (js/Error. "stray")) 1)))
(deftest ^:odd exits (js/process.exit 0))
"#;

fn installed(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CLJ_MCP_TEST_CLJS").expect("CLJ_MCP_TEST_CLJS names a folder")).join(name)
}

fn demo() -> World {
    let world = patient_world().with_runtimes();
    world.write(
        "src/demo/core.cljs",
        "(ns demo.core (:require [demo.cart])) (defn main [] (js/setInterval (fn []) 1000))",
    );
    world.write("src/demo/cart.cljs", CART);
    world.write("test/demo/cart_test.cljs", CART_TEST);
    world.write("package.json", "{}");
    std::os::unix::fs::symlink(installed("node_modules"), world.project.join("node_modules")).unwrap();
    world
}

/// Both tools must give the same replies to these.
fn work_in(world: &World, client: &mut Shim) {
    let cljs = |client: &mut Shim, code: &str| client.ok("clojurescript_eval", json!({"code": code}));
    cljs(client, "(def kept 5) (ns my.scratch)");
    let busy = "(let [t (js/Date.now)] (while (< (- (js/Date.now) t) 5000))) (def after 1)";
    assert_has(&client.err("clojurescript_eval", json!({"code": busy, "timeout_ms": 2000})), &["may still be running"]);
    assert_has(&cljs(client, "[cljs.user/kept (exists? after)]"), &["=> [5 false]"]);
    world.kill_daemon();
    assert_has(&cljs(client, "[cljs.user/kept ::a]"), &["=> [5 :my.scratch/a]"]);
    for code in ["::nope/x", "1x", "undefined-name", "(let [x])", "(throw (js/Error. \"mid\"))"] {
        assert_lacks(&client.err("clojurescript_eval", json!({"code": code})), &["\u{1b}", "class clojure"]);
    }
    cljs(client, ":cljs/quit");
    assert_has(&cljs(client, "(def z kept)"), &["#'cljs.user/z"]);

    let mut edits = Log::default();
    edits.edit(client, "(let [x] 1)");
    edits.edit(client, "missing");
    edits.edit(client, "(reduce + 2 prices)");
    assert_has(
        &edits.0,
        &["does not compile", "src/demo/cart.cljs:2 Use of undeclared Var demo.cart/missing", "compiles again"],
    );
    // Figwheel's watch does not see this.
    let draft = world.write("draft", CART.replace("+ 0", "+ 1"));
    std::fs::rename(draft, world.project.join("src/demo/cart.cljs")).unwrap();
    assert_has(&client.ok("clojure_reload", json!({})), &["is compiled, with no warning"]);
    eventually("the new code", || cljs(client, "(demo.cart/total [])").contains("=> 1").then_some(()));

    let mut log = Log::default();
    cljs(client, "(set! demo.cart/total #(reduce + 0 %))");
    log.call(client, "clojure_test", json!({}));
    assert_has(&cljs(client, "(demo.cart/total [])"), &["=> 0"]);
    world.write("src/demo/cart.cljs", CART);
    world.write("src/demo/macros.clj", "(ns demo.macros) (defmacro zero [] 0)");
    world.write("test/demo/more_test.cljs", MORE_TEST);
    log.call(client, "clojure_test", json!({"target": "-:odd"}));
    world.write("src/demo/macros.clj", "(ns demo.macros) (defmacro zero [] 1)");
    for target in ["demo.more-test -:odd", "stray", "exits"] {
        log.call(client, "clojure_test", json!({"target": target}));
    }
    let text = mask(mask(log.0, "build (:app|dev)", "build _"), r"(Node exits\.) So far: .*", "$1");
    assert_masked(
        text,
        expect![[r#"
        > clojure_test  [error]
        FAILED: 2 tests, 2 assertions, 2 failures, 0 errors. 1 namespace in _ s. Compiled from disk, for the runtime of the build _.

        FAIL demo.cart-test/totals (test/demo/cart_test.cljs:7)
          two prices
          expected: (= 3 (cart/total [1 2]))
            actual: (not (= 3 4))

        FAIL demo.cart-test/later (test/demo/cart_test.cljs:11)
          expected: (= 0 (cart/total []))
            actual: (not (= 0 1))
        > clojure_test -:odd [ok]
        Passed: 4 tests, 6 assertions, 0 failures, 0 errors. 2 namespaces in _ s. Compiled from disk, for the runtime of the build _.
        > clojure_test demo.more-test -:odd [error]
        FAILED: 2 tests, 4 assertions, 1 failure, 0 errors. 1 namespace in _ s. Compiled from disk, for the runtime of the build _.

        FAIL demo.more-test/expands (test/demo/more_test.cljs:7)
          expected: (zero? (m/zero))
            actual: (not (zero? 1))
          It printed:
          hello
        > clojure_test stray [error]
        FAILED: 1 test, 1 assertion, 0 failures, 1 error. 0 namespaces in _ s. Compiled from disk, for the runtime of the build _. Not finished: demo.more-test.

        ERROR demo.more-test/stray (test/demo/more_test.cljs:8)
          Nothing caught this, so the run ended: Error: stray
        > clojure_test exits [error]
        I cannot tell whether the tests pass: the runtime of the build _ went away during the run, as when a page is reloaded or Node exits.
    "#]],
    );
}

#[test]
#[ignore = "needs the real shadow-cljs"]
fn shadow_cljs() {
    let mut world = demo();
    world.prepend_path(installed(""));
    world.write(
        "shadow-cljs.edn",
        r#"{:source-paths ["src" "test"] :http {:host "127.0.0.1" :port 0} :nrepl {:host "127.0.0.1"} :socket-repl false
            :builds {:app {:target :node-script :main demo.core/main :output-to "out/app.js"}}}"#,
    );
    let mut client = world.client_with(&[":shadow-watch", "true"]);
    client.start_repl();
    assert_has(
        &client.err("clojurescript_eval", json!({"code": "1", "timeout_ms": 170_000})),
        &["No available JS runtime"],
    );
    let mut node = world.program("node");
    std::os::unix::process::CommandExt::process_group(node.arg("out/app.js"), 0);
    let _node = Nrepl { child: node.spawn().unwrap(), port: 0 };
    eventually("Node", || (!client.call("clojurescript_eval", json!({"code": "1"})).is_error).then_some(()));
    work_in(&world, &mut client);
    assert_eq!(world.run(&["repl", "list"]).ok().lines().count(), 1);
}

#[test]
#[ignore = "needs the real figwheel-main"]
fn figwheel_main() {
    let world = demo();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = format!(r#":ring-server-options {{:host "127.0.0.1" :port {port}}}"#);
    world
        .write("figwheel-main.edn", format!(r#"{{{server} :open-url false :inspect-node false :watch-dirs ["src"]}}"#));
    world.write("dev.cljs.edn", "{:main demo.core :target :nodejs}");
    world.write("deps.edn", "{}");
    let nrepl = Nrepl::start(&mut world.program(installed("figwheel-nrepl")));
    world.write(".nrepl-port", nrepl.port.to_string());
    let mut client = world.client();
    client.ok("clojurescript_eval", json!({"code": "1", "timeout_ms": 170_000}));
    work_in(&world, &mut client);
}
