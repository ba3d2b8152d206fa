//! ClojureScript, against a server that answers as shadow-cljs or figwheel-main does.

use serde_json::json;

use crate::support::runtimes::{DEBIAN_CLASSPATH, Nrepl, Runtime};
use crate::support::*;

fn fake(world: &World, flavour: &str) -> Nrepl {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/live/fake_cljs.clj");
    let arguments = ["-XX:TieredStopAtLevel=1", "-cp", DEBIAN_CLASSPATH, "clojure.main", script, flavour];
    Nrepl::start(world.program("java").args(arguments))
}

#[test]
fn each_reply_on_a_shadow_port_says_which_language_ran() {
    let world = World::new();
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
            No available JS runtime.
            See the guide
            => nil
            ;; shadow-cljs repl is in CLJS mode"#]],
    );

    world.kill_daemon();
    assert_masked(
        client.err("clojure_eval", code("(inc 1)")),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project.
            No available JS runtime.
            See the guide
            => nil
            ;; Now in namespace cljs.user (shadow).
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
    let world = World::new();
    assert!(!world.client().tool_names().contains(&"clojurescript_eval".into()));
    world.write("shadow-cljs.edn", "{}");
    let (_jvm, shadow) = (world.nrepl(Runtime::OldJvm), fake(&world, "shadow"));
    let mut client = world.client();
    assert_masked(
        client.err("clojurescript_eval", json!({"code": "js?"})),
        expect![[r#"
            No available JS runtime.
            See the guide
            => nil
            ;; Ran as ClojureScript, in the build :web."#]],
    );
    client.ok("clojure_eval", json!({"code": "(reset! user/browser-open? true)", "port": shadow.port}));
    assert_masked(
        client.ok("clojurescript_eval", json!({"code": "js?"})),
        expect![[r#"
            => true
            ;; Ran as ClojureScript, in the build :web."#]],
    );
    assert_eq!(client.eval("(find-ns 'shadow.user)"), "nil");
    assert_masked(
        client.err("clojurescript_eval", json!({"code": "(/ 1 0)"})),
        expect![[r#"
            Execution error: Divide by zero
            => :repl/exception!
            ;; Ran as ClojureScript, in the build :web."#]],
    );

    let in_build = |build: &str| json!({"code": "js?", "build": build});
    assert_masked(
        client.err("clojurescript_eval", in_build(":worker")),
        expect![[r#"
            Nothing ran. The build :worker is not being watched. Start it with clojure_eval of (shadow.cljs.devtools.api/watch :worker)."#]],
    );
    assert_masked(
        client.err("clojurescript_eval", in_build("wbe")),
        expect!["Nothing ran. There is no build :wbe. Configured: [:web :worker]."],
    );
    let mut watching = world.client_with(&[":shadow-build", "worker", ":shadow-watch", "true"]);
    assert_masked(
        watching.ok("clojurescript_eval", json!({"code": "js?"})),
        expect![[r#"
            => true
            ;; Ran as ClojureScript, in the build :worker."#]],
    );
    assert_masked(
        client.err("clojurescript_eval", json!({"code": "js?"})),
        expect!["Nothing ran. Give `build`. Watched: [:web :worker]. Configured: [:web :worker]."],
    );
    assert_masked(
        client.ok("clojurescript_eval", in_build("web")),
        expect![[r#"
            => true
            ;; Ran as ClojureScript, in the build :web."#]],
    );
}

#[test]
fn figwheel_runs_every_form_and_a_second_client_joins_its_build() {
    let world = World::new();
    let _figwheel = fake(&world, "figwheel");
    let (mut client, mut second) =
        (world.client_with(&[":figwheel-build", "dev"]), world.client_with(&[":cljs-build", "dev"]));
    assert_masked(
        client.ok("clojurescript_eval", json!({"code": "(+ 1 2) ; note\njs?"})),
        expect![[r#"
            => 3
            => true
            ;; Ran as ClojureScript."#]],
    );
    assert_eq!(client.eval("js?"), "false");
    let failed = second.err("clojurescript_eval", json!({"code": "js? (/ 1 0) :not-reached"}));
    assert_masked(
        &failed,
        expect![[r#"
            => true
            class java.lang.ArithmeticException
            ;; Ran as ClojureScript."#]],
    );
}
