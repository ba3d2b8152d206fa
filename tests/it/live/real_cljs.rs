//! ClojureScript against the real shadow-cljs and figwheel-main, with Node and Chromium as the runtimes.
//!
//! `make test` cannot install those, so these tests run only when asked for. docs/clojurescript.md says how.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;

use super::cljs::{CART, CART_TEST, Log, patient_world};
use crate::support::runtimes::Nrepl;
use crate::support::*;

const MORE_TEST: &str = r#"(ns demo.more-test
  (:require [clojure.test :refer [async deftest is use-fixtures]] [goog.string :as gs] [goog.string.path :as path])
  (:require-macros [demo.macros :as m]))
(defonce calls (atom 0))
(use-fixtures :each {:before #(swap! calls inc)})
(deftest fresh (is (= 1 @calls)) (is (gs/startsWith (path/baseName "a/bc") "b")) (is (= (js/Date. 1) (js/Date. 1))))
(deftest expands (println "hello") (is (zero? (m/zero))))
(deftest ^:odd stray (async done (js/setTimeout #(throw (js/Error. "stray")) 1)))
(deftest ^:odd exits (if (exists? js/document) (async _ (js/location.reload)) (js/process.exit 0)))
(deftest ^:odd in-promise (is true) (.then (js/Promise.resolve) #(is false)))
(deftest ^:odd in-timer (is true) (js/setTimeout #(is false) 200))
(deftest ^:odd rejects (async done (is true) (.finally (js/Promise.reject (js/Error. "no")) done)))
"#;
const CORE: &str = "(ns demo.core (:require [demo.cart])) (defn main [] (js/setInterval (fn []) 1000))";
const DOM_TEST: &str = r#"(ns demo.dom-test (:require [cljs.test :refer [async deftest is]] [goog.dom :as dom]))
(deftest draws (async done (js/requestAnimationFrame #(do (is (= "shop" (dom/getTextContent (dom/getElement "app")))) (done)))))
"#;
const SHARED_TEST: &str =
    "(ns demo.shared-test (:require [clojure.test :as t])) (t/deftest side (t/is #?(:clj false :cljs true)))";

fn installed(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CLJ_MCP_TEST_CLJS").expect("CLJ_MCP_TEST_CLJS names a folder")).join(name)
}

fn demo() -> World {
    let world = patient_world().with_runtimes();
    world.write("src/demo/core.cljs", CORE);
    world.write("src/demo/cart.cljs", CART);
    world.write("test/demo/cart_test.cljs", CART_TEST);
    world.write("package.json", "{}");
    std::os::unix::fs::symlink(installed("node_modules"), world.project.join("node_modules")).unwrap();
    world
}

fn cljs(client: &mut Shim, code: &str) -> String {
    client.ok("clojurescript_eval", json!({"code": code}))
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The program ends when the value is dropped.
fn start_runtime(command: &mut Command, client: &mut Shim) -> Nrepl {
    let runtime = Nrepl { child: command.process_group(0).stderr(Stdio::null()).spawn().unwrap(), port: 0 };
    eventually("the runtime", || (!client.call("clojurescript_eval", json!({"code": "1"})).is_error).then_some(()));
    runtime
}

fn open_page(world: &World, port: u16, client: &mut Shim) -> Nrepl {
    let mut chromium = world.program("chromium");
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]);
    chromium.args([
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
        "--disable-popup-blocking",
    ]);
    chromium.args((world.project.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    // Without a way to be driven, it exits once the page has loaded.
    chromium.args(["--remote-debugging-port=0", &format!("--user-data-dir={}", world.home.join("chromium").display())]);
    start_runtime(chromium.arg(format!("http://127.0.0.1:{port}/")), client)
}

/// The watches themselves leave old code in each of these cases.
fn reload_in(world: &World, client: &mut Shim) {
    let loads = |client: &mut Shim, total: &str| {
        assert_has(&client.ok("clojure_reload", json!({})), &["its runtime has loaded the code"]);
        assert_has(&cljs(client, "(demo.cart/total [])"), &[&format!("=> {total}\n")]);
    };
    world.write("src/demo/cart.cljs", CART.replace("(defn", "(js/JSON.parse \"{\") (defn"));
    assert_has(&client.err("clojure_reload", json!({})), &["demo.cart threw as the runtime loaded it"]);
    assert_has(&cljs(client, "1"), &["demo.cart threw"]);

    world.write("src/demo/core.cljs", format!("{CORE} (defn warns [] missing)"));
    assert_has(&client.err("clojure_reload", json!({})), &["has 1 warning"]);
    world.write("src/demo/cart.cljs", CART.replace("+ 0", "+ 7"));
    assert_has(&client.err("clojure_reload", json!({})), &["has 1 warning"]);
    world.write("src/demo/core.cljs", CORE);
    assert_has(&cljs(client, "1"), &["had the old code of demo.cart"]);
    loads(client, "7");

    world.write("src/demo/rates.clj", "(ns demo.rates) (def base 8)");
    world.write("src/demo/base.clj", "(ns demo.base (:require [demo.rates :as r])) (defmacro base [] r/base)");
    world.write("src/demo/cart.cljs", "(ns demo.cart (:require-macros [demo.base :as b])) (defn total [_] (b/base))");
    loads(client, "8");
    world.write("src/demo/rates.clj", "(ns demo.rates) (def base 9)");
    loads(client, "9");
    world.write("src/demo/cart.cljs", CART);
    loads(client, "0");
}

/// This follows [`work_in`], which ends by reloading the page.
fn work_in_pages(world: &World, client: &mut Shim) {
    let reply = eventually("the page", || {
        Some(client.call("clojurescript_eval", json!({"code": "1"}))).filter(|it| !it.is_error)
    });
    assert_has(&reply.text, &["another runtime than last time"]);
    world.write("test/demo/dom_test.cljs", DOM_TEST);
    world.write("test/demo/shared_test.cljc", SHARED_TEST);
    let target = json!({"target": "cljs demo.dom-test demo.shared-test"});
    assert_has(&client.ok("clojure_test", target.clone()), &["Passed: 2 tests, 2 assertions"]);
    // The first page is hidden from here on.
    cljs(client, r#"(do (js/open js/location.href "_blank" "noopener") nil)"#);
    eventually("a second page", || cljs(client, "1").contains("2 runtimes are connected").then_some(()));
    assert_has(&client.ok("clojure_test", target), &["Passed: 2 tests, 2 assertions"]);
}

/// Both tools must give the same replies to these, in both runtimes.
fn work_in(world: &World, client: &mut Shim) {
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
    assert_has(&cljs(client, "(demo.cart/total [])"), &["=> 1"]);

    let mut log = Log::default();
    cljs(client, "(set! demo.cart/total #(reduce + 0 %))");
    log.call(client, "clojure_test", json!({}));
    assert_has(&cljs(client, "(demo.cart/total [])"), &["=> 0"]);
    reload_in(world, client);
    world.write("src/demo/macros.clj", "(ns demo.macros) (defmacro zero [] 0)");
    world.write("test/demo/more_test.cljs", MORE_TEST);
    log.call(client, "clojure_test", json!({"target": "-:odd"}));
    world.write("src/demo/macros.clj", "(ns demo.macros) (defmacro zero [] 1)");
    for target in ["in-promise", "in-timer", "rejects"] {
        assert_has(&client.err("clojure_test", json!({"target": target})), &["FAILED: 1 test, 2 assertions"]);
    }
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

fn start_shadow(world: &mut World, settings: &str) -> Shim {
    world.prepend_path(installed(""));
    let servers = r#":http {:host "127.0.0.1" :port 0} :nrepl {:host "127.0.0.1"} :socket-repl false"#;
    world.write("shadow-cljs.edn", format!(r#"{{:source-paths ["src" "test"] {servers} {settings}}}"#));
    let mut client = world.client_with(&[":shadow-watch", "true"]);
    client.start_repl();
    let refusal = client.err("clojurescript_eval", json!({"code": "1", "timeout_ms": 170_000}));
    assert_eq!(
        refusal,
        ";; Nothing ran. No JavaScript runtime is connected to the build. Open its page, or start its Node program."
    );
    client
}

#[test]
#[ignore = "needs the real shadow-cljs"]
fn shadow_cljs_in_node() {
    let mut world = demo();
    let build = r#":builds {:app {:target :node-script :main demo.core/main :output-to "out/app.js"}}"#;
    let client = &mut start_shadow(&mut world, build);
    let _node = start_runtime(world.program("node").arg("out/app.js"), client);
    world.write(
        "test/demo/npm_test.cljs",
        r#"(ns demo.npm-test (:require [cljs.test :as t] ["path" :as p])) (t/deftest a (t/is p/sep))"#,
    );
    assert_has(&client.ok("clojure_test", json!({"target": "demo.npm-test"})), &["Passed: 1 test"]);
    std::fs::remove_file(world.project.join("test/demo/npm_test.cljs")).unwrap();
    work_in(&world, client);
    assert_eq!(world.run(&["repl", "list"]).ok().lines().count(), 1);
}

#[test]
#[ignore = "needs the real shadow-cljs, and Chromium"]
fn shadow_cljs_in_a_browser() {
    let (mut world, port) = (demo(), free_port());
    world.write("public/index.html", r#"<p id="app">shop</p><script src="/js/main.js"></script>"#);
    let settings = format!(
        r#":dev-http {{{port} {{:root "public" :host "127.0.0.1"}}}}
           :builds {{:app {{:target :browser :modules {{:main {{:init-fn demo.core/main}}}}}}}}"#
    );
    let client = &mut start_shadow(&mut world, &settings);
    let _page = open_page(&world, port, client);
    work_in(&world, client);
    work_in_pages(&world, client);

    let script = world.write("src/demo/rate.js", "export const rate = 1;");
    world.write("src/demo/cart.cljs", r#"(ns demo.cart (:require ["./rate.js" :as r])) (defn total [_] r/rate)"#);
    assert_has(&client.err("clojure_test", json!({"target": "totals"})), &["(not (= 3 1))", "src/demo/rate.js"]);
    client.ok("clojure_reload", json!({}));
    world.write("src/demo/rate.js", "export const rate = ;");
    assert_has(&client.err("clojure_reload", json!({})), &["src/demo/rate.js:1 primary expression expected"]);
    world.write("src/demo/cart.cljs", CART);
    std::fs::remove_file(script).unwrap();
    assert_has(&client.ok("clojure_reload", json!({})), &["its runtime has loaded the code"]);
    cljs(client, "(require 'clojure.set)");
}

fn start_figwheel(world: &World, port: u16, build: &str) -> (Nrepl, Shim) {
    let server = format!(r#":ring-server-options {{:host "127.0.0.1" :port {port}}}"#);
    world
        .write("figwheel-main.edn", format!(r#"{{{server} :open-url false :inspect-node false :watch-dirs ["src"]}}"#));
    world.write("dev.cljs.edn", build);
    world.write("deps.edn", "{}");
    let nrepl = Nrepl::start(&mut world.program(installed("figwheel-nrepl")));
    world.write(".nrepl-port", nrepl.port.to_string());
    let mut client = world.client();
    client.call("clojurescript_eval", json!({"code": "1", "timeout_ms": 170_000}));
    (nrepl, client)
}

#[test]
#[ignore = "needs the real figwheel-main"]
fn figwheel_main_in_node() {
    let world = demo();
    let (_nrepl, mut client) = start_figwheel(&world, free_port(), "{:main demo.core :target :nodejs}");
    work_in(&world, &mut client);
}

#[test]
#[ignore = "needs the real figwheel-main, and Chromium"]
fn figwheel_main_in_a_browser() {
    let (world, port) = (demo(), free_port());
    world.write("resources/public/index.html", r#"<p id="app">shop</p><script src="/cljs-out/dev-main.js"></script>"#);
    let (_nrepl, mut client) = start_figwheel(&world, port, "{:main demo.core}");
    let _page = open_page(&world, port, &mut client);
    work_in(&world, &mut client);
    work_in_pages(&world, &mut client);

    // Its watch first loads this as Clojure.
    world.write("src/demo/round.cljc", "(ns demo.round) (def pi js/Math.PI)");
    world.write("src/demo/core.cljs", CORE.replace("[demo.cart]", "[demo.cart] [demo.round]"));
    client.call("clojure_reload", json!({}));
    world.write("src/demo/round.cljc", "(ns demo.round) (def e js/Math.E)");
    assert_has(&client.err("clojure_reload", json!({})), &["src/demo/round.cljc:1 No such namespace: js"]);
}
