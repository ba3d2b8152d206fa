//! What MCP clients need of the server, on both transports.

use serde_json::{Value, json};

use crate::files::transcript::table;
use crate::support::fake_nrepl::fake_nrepl;
use crate::support::*;

fn project_of(client: &mut impl Mcp) -> String {
    let status: Value = serde_json::from_str(&client.ok("runtime_status", json!({}))).unwrap();
    status["project"].as_str().unwrap().into()
}

#[track_caller]
fn assert_plain(schema: &Value, place: &str) {
    assert!(schema["type"].is_string(), "{place} needs one type: {schema}");
    for keyword in ["oneOf", "anyOf", "allOf", "$ref"] {
        assert!(schema.get(keyword).is_none(), "{place} uses {keyword}");
    }
    if schema["type"] == "array" {
        assert_plain(&schema["items"], place);
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_plain(property, &format!("{place}.{name}"));
    }
}

#[test]
fn every_tool_fits_every_client() {
    let world = World::new();
    let mut client = Shim::spawn(&mut world.command(&["stdio"]));
    let server = client.initialize();
    assert_eq!(server["serverInfo"]["name"], "clojure-server");
    assert!((1..=2048).contains(&server["instructions"].as_str().unwrap().len()));
    assert!(json!(client.tools()).to_string().len() < 18_361);
    for tool in clj_mcp::tools::built_in() {
        assert_eq!(tool.schema["type"], "object");
        assert_plain(&json!(*tool.schema), &tool.name);
        assert!((1..=2048).contains(&tool.description.len()), "{}", tool.name);
        assert!(format!("mcp__clojure-server__{}", tool.name).len() <= 60);
    }
}

#[test]
fn arguments_are_taken_as_clients_send_them() {
    let world = World::new();
    let mut client = world.client_with(&[":port", &fake_nrepl(|_, _| false).to_string()]);
    let extras = [
        json!({"port": null}),
        json!({"port": ""}),
        json!({"timeout_ms": "9000", "background": "false"}),
        json!({"timeout_ms": 9000.0, "explanation": "why"}),
    ];
    let replies = table(extras, |mut arguments| {
        arguments["code"] = "[1]".into();
        client.ok("clojure_eval", arguments)
    });
    assert_reply(
        replies,
        expect![[r#"
        > {"port":null}
        ;; REPL localhost:<port>.
        => [1]
        > {"port":""}
        > {"timeout_ms":"9000","background":"false"}
        > {"timeout_ms":9000.0,"explanation":"why"}
        => [1]
    "#]],
    );
}

#[test]
fn a_wrong_argument_or_name_is_named() {
    let world = World::new();
    let mut client = world.client();
    let wrong = [
        json!({"code": "1", "timeout_ms": "three"}),
        json!({"code": "1", "port": 70000}),
        json!({"code": ["1"]}),
        json!({"code": "1", "timeout": 5}),
    ];
    assert_reply(
        table(wrong, |arguments| client.err("clojure_eval", arguments)),
        expect![[r#"
        > {"code":"1","timeout_ms":"three"}
        `timeout_ms` must be an integer of at least 1, but got "three".
        > {"code":"1","port":70000}
        `port` must be an integer from 1 to 65535, but got 70000.
        > {"code":["1"]}
        `code` must be a string, but got ["1"].
        > {"code":"1","timeout":5}
        clojure_eval has no argument `timeout`. Did you mean `timeout_ms`?
    "#]],
    );
    for params in [json!({"name": "clojure_eval"}), json!({"name": "clojure_eval", "arguments": null})] {
        assert_eq!(Answer::of(client.request("tools/call", params)).text, "clojure_eval needs `code`.");
    }
    assert_reply(
        client.err("clojure_repl", json!({"action": "begin"})),
        expect![[r#"`action` must be one of ["start","attach","stop","restart","interrupt"], but got "begin"."#]],
    );
    assert_reply(
        client.err("clojure-eval", json!({})),
        expect!["There is no tool named clojure-eval. Did you mean clojure_eval?"],
    );
}

#[test]
fn malformed_and_oversized_messages_are_refused() {
    let world = World::new();
    let mut client = world.client();
    let mut error_for = |line: &[u8]| {
        client.write(line);
        client.wait_for(|message| message["error"].is_object())
    };
    assert_eq!(error_for(b"{\"jsonrpc\": \n")["error"]["code"], -32700);
    assert_eq!(error_for(b"\xff\xfe\n")["error"]["code"], -32700);
    assert_eq!(error_for(b"[1, 2]\n")["error"]["code"], -32600);
    assert_eq!(error_for(b"{\"jsonrpc\":\"2.0\",\"id\":\"x\",\"method\":\"no/such\"}\r\n")["error"]["code"], -32601);
    let huge =
        json!({"method": "tools/call", "params": {"code": "x".repeat(17 << 20)}, "jsonrpc": "2.0", "id": "huge"});
    let refusal = error_for(format!("{huge}\n").as_bytes());
    assert_eq!(refusal["id"], "huge");
    assert_reply(
        refusal["error"]["message"].as_str().unwrap(),
        expect!["The message is over the limit of 16 MiB, so it was not run."],
    );
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));

    let mut http = world.http_client();
    assert_eq!(http.exchange("POST", &huge.to_string()).status, 413);
    assert!((400..500).contains(&http.exchange("POST", "{").status));
    assert_eq!(http.request("ping", json!({}))["result"], json!({}));
}

#[test]
fn http_needs_the_token_and_a_local_host_and_origin() {
    let world = World::new();
    for (header, value, status) in [
        ("authorization", "", 401),
        ("authorization", "Bearer wrong", 401),
        ("host", "attacker.example", 403),
        ("origin", "http://attacker.example", 403),
        ("origin", "null", 403),
    ] {
        let mut client = world.http_client();
        client.headers.insert(header.into(), value.into());
        assert_eq!(client.post("tools/list", json!({})).status, status, "{header}: {value}");
    }
}

#[test]
fn every_revision_with_a_handshake_is_served() {
    let world = World::new();
    let known = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"].map(|revision| (revision, revision));
    for (asked, agreed) in known.into_iter().chain([("2031-01-01", "2025-11-25")]) {
        let capabilities = json!({"elicitation": {"form": {}}, "experimental": {"acme/x": {}}, "unheard-of": 1});
        let params = json!({"protocolVersion": asked, "capabilities": capabilities, "clientInfo": {"name": "t", "version": "1"}});
        let clients: [Box<dyn Mcp>; 2] =
            [Box::new(Shim::spawn(&mut world.command(&["stdio"]))), Box::new(world.http(""))];
        for mut client in clients {
            let probe = client.request("server/discover", json!({}));
            assert!(probe["result"].is_object() || probe["error"]["code"] == -32601, "{probe}");
            assert_eq!(client.request("initialize", params.clone())["result"]["protocolVersion"], agreed);
            client.notify("notifications/initialized", json!({}));
            assert!(client.tool_names().contains(&"clojure_eval".into()));
        }
    }
}

#[test]
fn roots_are_a_hint() {
    let world = World::new();
    let shop = world.home.join("my shop");
    std::fs::create_dir(&shop).unwrap();
    let connect = |options: &[&str], answers: bool| {
        let mut client = Shim::spawn(world.command(&["stdio"]).args(options));
        client.initialize_as("editor", json!({"roots": {}}));
        let question = client.message("roots/list");
        if answers {
            let roots = json!([{"uri": format!("file://{}/my%20shop", world.home.display())}]);
            client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": roots}}));
        }
        client
    };
    let project = world.project.to_str().unwrap();
    assert_eq!(project_of(&mut connect(&[], false)), project);
    assert_eq!(project_of(&mut connect(&[], true)), shop.to_str().unwrap());
    assert_eq!(project_of(&mut connect(&[":project-dir", project], true)), project);
}

#[test]
fn an_old_http_session_is_served_in_its_project() {
    let world = World::new();
    let mut client = world.http_client();
    assert_eq!(project_of(&mut client), world.project.to_str().unwrap());
    world.kill_daemon();
    client.move_to(&world.http(&format!("project={}", world.project.display())));
    assert_eq!(project_of(&mut client), world.project.to_str().unwrap());
    assert_eq!(world.status()["sessions"].as_array().unwrap().len(), 1);
    client.headers.insert("mcp-session-id".into(), "never-issued".into());
    assert_eq!(client.post("tools/list", json!({})).status, 404);
}

#[test]
fn a_client_with_no_project_is_told_how_to_name_one() {
    let world = World::new();
    let mut client = Shim::start(world.command(&["stdio"]).current_dir("/"));
    assert_reply(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
        No REPL is selected for <root>/home/.local/state/clj-mcp/no-project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run.
        This client named no project. Add `:project-dir` to its command, or `?project=/abs/dir` to its URL."#]],
    );
    let mut lost = world.client_with(&[":project-dir", "/no/such/folder"]);
    assert_reply(
        lost.err("clojure_eval", json!({"code": "1"})),
        expect!["cannot open the project folder /no/such/folder: No such file or directory (os error 2)"],
    );
}
