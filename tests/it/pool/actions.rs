//! The actions of `clojure_repl`. Those that interrupt running code are in `evaluation`.

use serde_json::json;

use super::pid_of;
use crate::support::fake_nrepl::fake_nrepl;
use crate::support::runtimes::Runtime;
use crate::support::*;

#[test]
fn start_launches_a_repl_or_joins_the_running_one() {
    let world = World::new();
    let mut client = world.client();
    assert_masked(
        client.ok("clojure_repl", json!({"action": "start"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":null,"activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"start"}"#]],
    );
    assert_masked(
        client.ok("clojure_eval", json!({"code": "(ns lab)"})),
        expect![[r#"
            ;; REPL default on port <port>, in <root>/project.
            => nil
            ;; Now in namespace lab."#]],
    );
    assert_masked(
        world.client().ok("clojure_repl", json!({"action": "start"})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":null,"activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"start","note":"Joined the REPL that was already running."}"#]],
    );
    assert_masked(
        client.ok("clojure_repl", json!({"action": "start", "aliases": ["dev"]})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"lab","activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"start","note":"Joined the REPL that was already running. It keeps the command it has; `restart` applies yours."}"#]],
    );
}

#[test]
fn stopping_needs_confirmation_and_names_the_others() {
    let world = World::new();
    let mut client = world.client();
    let first = pid_of(&client.start_repl());
    let mut colleague = world.client_with(&[":session", "colleague"]);
    colleague.eval("(def kept 1)");
    assert_masked(
        client.err("clojure_repl", json!({"action": "stop"})),
        expect![[r#"
            {"schemaVersion":1,"error":"This would lose every var and all running state in REPL default, so nothing was done. Other sessions in it: colleague. To go ahead, call again with `confirm_state_loss` true."}"#]],
    );
    assert_masked(
        client.err("clojure_repl", json!({"action": "restart"})),
        expect![[r#"
            {"schemaVersion":1,"error":"This would lose every var and all running state in REPL default, so nothing was done. Other sessions in it: colleague. To go ahead, call again with `confirm_state_loss` true."}"#]],
    );
    assert!(is_alive(first));

    let restarted = client.ok("clojure_repl", json!({"action": "restart", "confirm_state_loss": true}));
    assert_masked(
        &restarted,
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":null,"activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","action":"restart"}"#]],
    );
    let second = pid_of(&serde_json::from_str(&restarted).unwrap());
    assert!(!is_alive(first) && is_alive(second));
    assert_masked(
        colleague.ok("clojure_eval", json!({"code": "(resolve 'kept)"})),
        expect![[r#"
            ;; REPL default on port <port>, in <root>/project. The REPL that you used before is no longer there, so its earlier state is gone.
            => nil"#]],
    );

    assert_masked(
        client.ok("clojure_repl", json!({"action": "stop", "confirm_state_loss": true})),
        expect![[r#"
            {"schemaVersion":1,"ready":false,"name":null,"project":"<root>/project","host":"127.0.0.1","port":null,"ownership":"none","managedPid":null,"namespace":null,"activeRequests":0,"changing":false,"stale":false,"reason":"No REPL is selected. `clojure_repl` starts or attaches one.","action":"stop","note":"Stopped REPL default. Other sessions in it: colleague."}"#]],
    );
    assert!(!is_alive(second) && !world.project.join(".nrepl-port").exists());
    assert_masked(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
}

#[test]
fn an_attached_repl_is_left_running_and_keeps_its_port_file() {
    let world = World::new();
    let server = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.start_repl();
    assert_eq!(world.read(".nrepl-port"), server.port.to_string());
    let attached = client.ok("clojure_repl", json!({"action": "attach", "port": server.port, "name": "mine"}));
    assert_masked(
        &attached,
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"mine","project":"<root>/project","host":"localhost","port":<port>,"ownership":"external","managedPid":null,"namespace":null,"activeRequests":0,"changing":false,"stale":false,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","otherRepls":["default (managed, ready)"],"action":"attach"}"#]],
    );
    client.eval("(def here :attached)");
    // For a bare symbol, the line is not one of the code that was sent.
    let elsewhere = client.err("clojure_eval", json!({"code": "here", "repl": "default"}));
    assert_masked(
        mask(elsewhere, r"REPL:\d+", "REPL:<line>"),
        expect![[r#"
            ;; REPL default on port <port>, in <root>/project.
            Syntax error compiling at (REPL:<line>:1).
            Unable to resolve symbol: here in this context"#]],
    );
    assert_masked(
        client.err("clojure_repl", json!({"action": "restart"})),
        expect![[r#"
            {"schemaVersion":1,"error":"REPL mine is attached, so only whoever started it can restart it."}"#]],
    );
    assert_masked(
        client.ok("clojure_repl", json!({"action": "stop"})),
        expect![[r#"
            {"schemaVersion":1,"ready":false,"name":null,"project":"<root>/project","host":"127.0.0.1","port":null,"ownership":"none","managedPid":null,"namespace":null,"activeRequests":0,"changing":false,"stale":false,"reason":"No REPL is selected. `clojure_repl` starts or attaches one.","otherRepls":["default (managed, ready)"],"action":"stop","note":"Left REPL mine, which keeps running."}"#]],
    );
    assert_masked(
        client.err("clojure_eval", json!({"code": "here"})),
        expect![[r#"
            No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
    client.ok("clojure_repl", json!({"action": "attach", "port": server.port}));
    assert_masked(
        client.ok("clojure_eval", json!({"code": "here"})),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project.
            => :attached"#]],
    );
    world.run(&["daemon", "stop", "--all"]).ok();
    assert_masked(
        client.ok("clojure_eval", json!({"code": "here", "port": server.port})),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project.
            => :attached"#]],
    );
}

#[test]
fn an_attached_repl_without_a_name_goes_by_its_address() {
    let world = World::new();
    let mut client = world.client();
    let port = fake_nrepl(|_, _| false);
    assert_masked(
        client.ok("clojure_repl", json!({"action": "attach", "host": "127.0.0.1", "port": port})),
        expect![[r#"
            {"schemaVersion":1,"ready":true,"name":"127.0.0.1:<port>","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"external","managedPid":null,"namespace":null,"activeRequests":0,"changing":false,"stale":false,"dialect":"unknown","metadataError":"This runtime does not tell its process or folder.","clojureVersion":null,"javaVersion":null,"action":"attach"}"#]],
    );
    assert_masked(
        client.ok("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            ;; REPL 127.0.0.1:<port>.
            => 1"#]],
    );
    assert_masked(
        client.ok("clojure_repl", json!({"action": "stop"})),
        expect![[r#"
            {"schemaVersion":1,"ready":false,"name":null,"project":"<root>/project","host":"127.0.0.1","port":null,"ownership":"none","managedPid":null,"namespace":null,"activeRequests":0,"changing":false,"stale":false,"reason":"No REPL is selected. `clojure_repl` starts or attaches one.","action":"stop","note":"Left REPL 127.0.0.1:<port>, which keeps running."}"#]],
    );
}

#[test]
fn arguments_that_do_not_fit_the_action_are_refused() {
    let world = World::new();
    let mut client = world.client();
    let port = fake_nrepl(|_, _| false);
    let mut refusal = |arguments| client.err("clojure_repl", arguments);
    assert_masked(
        refusal(json!({"action": "start", "port": port})),
        expect![[r#"{"schemaVersion":1,"error":"Only `attach` takes `host` or `port`."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "stop", "aliases": ["dev"]})),
        expect![[r#"{"schemaVersion":1,"error":"Only `start` and `restart` take `aliases` or `launcher`."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "start", "name": "a b"})),
        expect![[r#"
            {"schemaVersion":1,"error":"A REPL's name is up to 40 letters, digits, `-`, `_` and `.`."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "attach"})),
        expect![[r#"{"schemaVersion":1,"error":"`attach` needs `port`. `list_nrepl_ports` finds servers."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "stop"})),
        expect![[r#"
            {"schemaVersion":1,"error":"There is no such REPL. `runtime_status` lists this project's."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "restart", "name": "other"})),
        expect![[r#"
            {"schemaVersion":1,"error":"This project has no REPL named other (it has: none). `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "interrupt"})),
        expect![[r#"
            {"schemaVersion":1,"error":"There is no such REPL. `runtime_status` lists this project's."}"#]],
    );
    assert_masked(
        refusal(json!({"action": "pause"})),
        expect![[r#"
            `action` must be one of ["start","attach","stop","restart","interrupt"], but got "pause"."#]],
    );
}

#[test]
fn the_count_of_managed_repls_has_a_limit() {
    let world = World::new();
    let mut client = world.client_with(&[":max-managed-repls", "1"]);
    client.start_repl();
    assert_masked(
        client.err("clojure_repl", json!({"action": "start", "name": "second"})),
        expect![[
            r#"{"schemaVersion":1,"error":"The limit on managed REPLs, 1, is reached, so none was started. `clj-mcp repl list --all` shows them: stop one, or raise `:max-managed-repls` in ~/.clojure-mcp/config.edn."}"#
        ]],
    );
}
