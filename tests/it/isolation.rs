//! One client, project or kind of work must not stall or disturb another.

use std::io::BufRead;

use serde_json::{Value, json};

use crate::support::runtimes::Runtime;
use crate::support::{Answer, Http, Mcp, World, assert_masked, assert_reply, eventually, expect};

fn connected_sessions(world: &World) -> usize {
    world.status()["sessions"].as_array().unwrap().iter().filter(|session| session["connected"] == true).count()
}

/// Another connection of the same HTTP session.
fn beside(world: &World, client: &Http) -> Http {
    let mut other = world.http(client.url.query().unwrap_or_default());
    other.headers = client.headers.clone();
    other
}

fn open_stream(world: &World, client: &Http) -> impl BufRead + use<> {
    let mut stream = beside(world, client).send("GET", "");
    let status = (&mut stream).lines().next().unwrap().unwrap();
    assert_eq!(status, "HTTP/1.1 200 OK");
    stream
}

#[test]
fn an_editor_that_names_its_roots_late_keeps_its_session() {
    let world = World::new();
    let _repl = world.nrepl(Runtime::OldJvm);
    let mut first = world.http("");
    first.initialize_as("test", json!({"roots": {}}));
    let stream = open_stream(&world, &first);
    first.tools();
    let mut events = stream
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let question = events.find(|event| event["method"] == "roots/list").unwrap();
    let roots = json!({"roots": [{"uri": format!("file://{}", world.project.display())}]});
    first.exchange("POST", &json!({"jsonrpc": "2.0", "id": question["id"], "result": roots}).to_string());
    events.find(|event| event["method"] == "notifications/tools/list_changed").unwrap();

    first.eval("(ns first.window)");
    assert_eq!(world.http_client().eval("(str *ns*)"), "\"user\"");
    assert_eq!(first.eval("(str *ns*)"), "\"first.window\"");
}

#[test]
fn a_session_is_in_use_until_its_last_stream_closes() {
    let world = World::new();
    let _repl = world.nrepl(Runtime::OldJvm);
    let mut first = world.http_client();
    first.eval("(ns first.window)");
    let (old_stream, new_stream) = (open_stream(&world, &first), open_stream(&world, &first));
    drop(old_stream);
    let mut second = world.http_client();
    assert_eq!(second.eval("(str *ns*)"), "\"user\"");
    assert_eq!(connected_sessions(&world), 2);

    drop(new_stream);
    eventually("the first client to count as gone", || (connected_sessions(&world) == 1).then_some(()));
    let mut successor = world.http_client();
    assert_eq!(successor.eval("(str *ns*)"), "\"first.window\"");
    // The first was there after all, and must not share with its successor.
    assert_eq!(first.eval("(str *ns*)"), "\"user\"");
}

/// Calls a tool as a client of revision 2026-07-28 does, with no session.
fn stateless_call(world: &World, tool: &str, arguments: Value) -> Answer {
    let mut client = world.http(&format!("project={}", world.project.display()));
    let headers = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", tool)];
    client.headers.extend(headers.map(|(name, value)| (name.into(), value.into())));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "editor", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    Answer::of(client.request("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta})))
}

#[test]
fn stateless_clients_of_one_name_cannot_erase_each_others_edits() {
    let world = World::with_files(";;- notes.txt\none");
    let read = || assert!(!stateless_call(&world, "read_file", json!({"path": "notes.txt"})).is_error);
    let overwrite = || stateless_call(&world, "file_write", json!({"file_path": "notes.txt", "content": "mine\n"}));
    read();
    let edit = json!({"file_path": "notes.txt", "old_string": "one", "new_string": "two"});
    assert!(!stateless_call(&world, "file_edit", edit).is_error);
    assert_reply(
        overwrite().text,
        expect![[r#"
            File has been modified since last read: <root>/project/notes.txt
            Call read_file with `collapsed: false`, to its end, then try again."#]],
    );
    assert_eq!(world.read("notes.txt"), "two\n");
    read();
    assert!(!overwrite().is_error);
}

#[test]
fn a_test_run_does_not_hold_up_a_custom_tool() {
    let world = World::with_files(
        r#"
        ;;- src/gate.clj
        (ns gate)
        (defonce entered (promise))
        (defonce opened (promise))
        (defn open [_] @entered (deliver opened true) "opened")
        (defn wait [_] (deliver entered true) @(promise))
        ;;- test/gate_test.clj
        (ns gate-test (:require [clojure.test :refer :all] gate))
        (deftest waits (deliver gate/entered true) (is @gate/opened))"#,
    );
    let tools = r#"{:tools {:open {:description "Opens" :fn gate/open :timeout-ms 120000}
                            :wait {:description "Waits" :fn gate/wait :timeout-ms 120000}
                            :hasty {:description "Gives up" :fn gate/open :timeout-ms 50}}}"#;
    world.write(world.home.join(".clojure-mcp/config.edn"), tools);
    let _repl = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.eval("(require 'gate)");
    let testing = client.begin_call("clojure_test", json!({"repl": "default"}));
    client.eval("@gate/entered");
    assert_eq!(client.ok("open", json!({})), "opened");
    assert!(!Answer::of(client.response(testing)).is_error);

    client.eval("(intern 'gate 'entered (promise))");
    client.begin_call("wait", json!({}));
    client.eval("@gate/entered");
    assert_masked(
        client.err("hasty", json!({})),
        expect![
            "Eval timed out after 30000ms. Nothing ran: this session's earlier evaluation is still running. Wait for it, then call again."
        ],
    );
}
