//! nbb and Basilisp, which have neither our helpers nor an interrupt that works.

use std::io::{Read, Write};

use serde_json::json;

use super::{await_output, failure, success, timed_out};
use crate::support::runtimes::{Nrepl, Runtime};
use crate::support::*;

/// A client in the namespace `lab`, whose `*1` is 42 although the server was probed since.
fn in_lab(world: &World, server: &Nrepl, dialect: &str) -> Shim {
    let mut client = world.client();
    assert_eq!(client.eval("(map inc [1 2])"), "(2 3)");
    client.eval("(ns lab)");
    client.eval("(* 6 7)");
    // The list also holds the servers of other tests.
    assert_has(&client.ok("list_nrepl_ports", json!({})), &[&format!("localhost:{} ({dialect})\n", server.port)]);
    client
}

#[test]
fn nbb_evaluates_without_java() {
    let world = World::new();
    let server = world.nrepl(Runtime::Nbb);
    let mut client = in_lab(&world, &server, "nbb");
    assert_masked(
        success(&mut client, "[*1 (str *ns*)]"),
        expect![[r#"
            => [42 "lab"]"#]],
    );
    assert_masked(failure(&mut client, r#"(throw (ex-info "boom" {}))"#), expect!["boom"]);
    assert_masked(
        client.err("clojure_eval", json!({"code": "(str *ns*)", "ns": "user"})),
        expect!["nbb cannot take `ns`, so nothing ran. Evaluate `(in-ns …)` first."],
    );
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":true,"name":"localhost:<port>","project":"<root>/project","host":"localhost","port":<port>,"ownership":"external","managedPid":null,"namespace":"lab","namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":0,"stale":false,"observedAt":<time>,"dialect":"nbb","metadataError":"This runtime does not tell its process or folder.","clojureVersion":null,"javaVersion":null,"ops":[<eval and others>]}"#]],
    );
    world.kill_daemon();
    assert_eq!(client.eval("(str *ns*)"), "\"lab\"");
}

#[test]
fn basilisp_evaluates_without_java() {
    let world = World::new();
    let server = world.nrepl(Runtime::Basilisp);
    let mut client = in_lab(&world, &server, "basilisp");
    assert_masked(
        success(&mut client, "[*1 (str *ns*)]"),
        expect![[r#"
            => [42 "lab"]"#]],
    );
    // The frames are Python's own.
    let thrown = failure(&mut client, r#"(throw (ex-info "boom" {}))"#);
    assert_masked(
        mask(thrown, r"(?m)(^  .*\n)+", "  <frames>\n"),
        expect![[r#"
            Traceback (most recent call last):
              <frames>
            basilisp.lang.exception.ExceptionInfo: boom {}"#]],
    );
    assert_masked(
        client.ok("clojure_eval", json!({"code": "(str *ns*)", "ns": "user"})),
        expect![[r#"
            => "user""#]],
    );
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":true,"name":"localhost:<port>","project":"<root>/project","host":"localhost","port":<port>,"ownership":"external","managedPid":null,"namespace":"lab","namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":0,"stale":false,"observedAt":<time>,"dialect":"basilisp","pid":"<pid>","cwd":"<root>/project","clojureVersion":null,"javaVersion":null,"ops":[<eval and others>]}"#]],
    );
    world.kill_daemon();
    assert_eq!(client.eval("(str *ns*)"), "\"lab\"");
}

#[test]
fn basilisp_goes_on_after_a_timeout_that_it_cannot_honour() {
    let world = World::new();
    let _server = world.nrepl(Runtime::Basilisp);
    let mut client = world.client();
    client.eval("(def go (promise))");
    assert_masked(
        timed_out(&mut client, "@go"),
        expect![[r#"
            Eval timed out after 1500ms. The code may still be running: this REPL could not stop it. Restarting the REPL does."#]],
    );
    client.eval("(deliver go :at-last)");
    let late = await_output(&mut client, "=> :at-last");
    assert_masked(
        late,
        expect![[r#"
            [Evaluation <id> ended late: @go]
            It ran on after the reply, and has now ended.
            => :at-last"#]],
    );
}

#[test]
fn basilisp_leaves_a_borrowed_namespace_and_notices_a_restart_behind_the_daemons_back() {
    let world = World::new();
    let server = world.nrepl(Runtime::Basilisp);
    let mut client = world.client();
    client.ok("clojure_eval", json!({"code": "1", "ns": "basilisp.core"}));
    assert_eq!(client.eval("(str *ns*)"), "\"user\"");
    client.eval("(ns lab)");
    world.kill_daemon();
    let port = server.port;
    drop(server);
    let _again = Nrepl::start(world.nrepl_command(Runtime::Basilisp).args(["--port", &port.to_string()]));
    assert_masked(
        client.ok("clojure_eval", json!({"code": "(inc 1)", "port": port})),
        expect![[r#"
            ;; REPL localhost:<port>, in <root>/project.
            ;; This REPL has restarted, so its earlier state is gone.
            => 2
            ;; Now in namespace user (basilisp)."#]],
    );
}

/// Code that says that it has begun, and prints and answers only once the file `gate` exists.
const HELD_IN_NBB: &str = r#"(let [fs (js/process.getBuiltinModule "fs")]
  (.writeFileSync fs "begun" "")
  (while (not (.existsSync fs "gate")))
  (dotimes [_ 1000] (println "to nobody")))"#;

fn await_begun(world: &World) {
    eventually("the code to begin", || world.project.join("begun").exists().then_some(()));
}

#[test]
fn a_managed_nbb_outlives_an_editor_that_leaves_before_its_answer() {
    let world = World::new().with_runtimes();
    world.write("nbb.edn", "{}");
    let mut client = world.client();
    let port = client.start_repl()["port"].to_string();
    client.eval("(def kept 7)");
    let mut editor = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    write!(editor, "d2:op4:eval4:code{}:{HELD_IN_NBB}e", HELD_IN_NBB.len()).unwrap();
    await_begun(&world);
    // The keeper hangs up on the editor only after it has hung up on nbb.
    editor.shutdown(std::net::Shutdown::Write).unwrap();
    editor.read_to_end(&mut Vec::new()).unwrap();
    world.write("gate", "");
    assert_eq!(client.eval("kept"), "7");
}

#[test]
fn an_attached_nbb_outlives_a_daemon_that_dies_before_its_answer() {
    let world = World::new();
    let _server = world.nrepl(Runtime::Nbb);
    let mut client = world.client();
    client.eval("(def kept 7)");
    timed_out(&mut client, HELD_IN_NBB);
    await_begun(&world);
    world.kill_daemon();
    world.write("gate", "");
    assert_eq!(client.eval("kept"), "7");
}

#[test]
fn connecting_to_nbb_leaves_its_last_values_and_its_other_servers_alone() {
    let world = World::new();
    let _server = world.nrepl(Runtime::Nbb);
    let mut client = world.client();
    client.eval(r#"(def own (.listen (.createServer (js/process.getBuiltinModule "net")) 0 "127.0.0.1"))"#);
    for value in ["1", "2", "3"] {
        client.eval(value);
    }
    world.kill_daemon();
    assert_eq!(client.eval(r#"[*1 *2 *3 (.listenerCount own "connection")]"#), "[3 2 1 0]");
}
