//! What an agent may do, what it remembers, and what stops it.

use std::sync::mpsc::channel;

use serde_json::{Value, json};

use super::server::Api::Chat;
use super::server::Response;
use super::{Setup, ask, contents};
use crate::files::transcript::visible;
use crate::support::*;

fn tool_names(body: &Value) -> Vec<&str> {
    body["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_reading_agent_cannot_write_whatever_the_model_asks() {
    let setup = Setup::new();
    setup.world.write("PROJECT_SUMMARY.md", "A shop.");
    setup.world.write("src/shop.clj", "(ns shop)\n(def price 42)\n");
    setup.server.will([
        Chat.calls("file_write", json!({"file_path": "new.txt", "content": "x"})),
        Chat.calls("bash", json!({"command": "touch new.txt"})),
        Chat.calls("clojure_edit_agent", ask("write new.txt")),
        Chat.calls("grep", json!({"pattern": "price"})),
        Chat.says("In shop.clj"),
    ]);
    assert_reply(
        setup.client(Chat, "", "").ok("dispatch_agent", ask("find the price")),
        expect![[r#"
        In shop.clj

        [:test/m, 5 steps, 50 tokens in, 25 out]"#]],
    );
    assert!(!setup.world.project.join("new.txt").exists());
    let body = setup.server.last_body();
    let mut tools = tool_names(&body);
    tools.sort_unstable();
    assert_eq!(tools, ["LS", "clojure_inspect_project", "glob_files", "grep", "read_file"]);
    assert_has(contents(&body)[0], &["A shop.", "shop"]);
    assert_reply(
        contents(&body)[3],
        expect![
            "Error: You have no tool named file_write. Your tools are: [read_file, grep, glob_files, LS, clojure_inspect_project]"
        ],
    );
    assert_reply(
        contents(&body)[9],
        expect![[r#"
        Found 1 file
        <root>/project/src/shop.clj"#]],
    );
}

#[test]
fn all_tools_means_no_agents_and_none_that_are_disabled() {
    let setup = Setup::new();
    setup.server.will([Chat.says("ok")]);
    setup.client(Chat, "", ":enable-tools [:all] :disable-tools [:file-write]").ok("helper", ask("hi"));
    let tools = format!("{:?}", tool_names(&setup.server.last_body()));
    assert_has(&tools, &["clojure_eval", "file_edit"]);
    assert_lacks(&tools, &["file_write", "helper", "architect", "zprint"]);
}

#[test]
fn an_edit_is_reported_with_its_diff_even_when_the_model_then_fails() {
    let setup = Setup::new();
    setup.world.write("src/a.clj", "(ns a)\n\n(defn f [] 1)\n");
    setup.configure(Chat, "", "");
    let edit = json!({
        "file_path": "src/a.clj", "form_type": "defn", "form_identifier": "f", "operation": "replace",
        "content": "(defn f [] 2)"
    });
    setup.server.will([Chat.calls("clojure_edit", edit), Chat.fails(400, "Gone wrong")]);
    let mut client = setup.world.client_with(&[":config-profile", ":cli-assist-agent"]);
    assert!(!client.tool_names().contains(&"clojure_edit".into()));
    let reply = client.err("clojure_edit_agent", ask("target_file: src/a.clj"));
    assert_reply(
        visible(reply),
        expect![[r#"
        ## File Changes
        ### src/a.clj
        ```diff
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,3 @@
         (ns a)
        ·
        -(defn f [] 1)
        +(defn f [] 2)
        ```

        The model :test/m answered 400 Bad Request: Gone wrong

        [:test/m, 1 step, 10 tokens in, 5 out]"#]],
    );
    assert_eq!(setup.world.read("src/a.clj"), "(ns a)\n\n(defn f [] 2)\n");
}

#[test]
fn what_an_agent_reads_does_not_count_for_its_caller() {
    let setup = Setup::new();
    setup.world.write("notes.txt", "old");
    let mut client = setup.client(Chat, "", "");
    setup.server.will([Chat.calls("read_file", json!({"path": "notes.txt"})), Chat.says("read")]);
    client.ok("architect", ask("read it"));
    assert_reply(
        client.err("file_write", json!({"file_path": "notes.txt", "content": "new"})),
        expect![[r#"
            File has not been read in this session: <root>/project/notes.txt
            Call read_file with `collapsed: false`, to its end, then try again."#]],
    );
}

#[test]
fn context_files_are_found_from_the_project() {
    let setup = Setup::new();
    setup.world.write("doc/style.md", "\u{feff}Use kebab case.\r\n");
    setup.server.will([Chat.says("ok")]);
    setup.client(Chat, "", r#":context ["doc/style.md"]"#).ok("helper", ask("hi"));
    assert_reply(
        contents(&setup.server.last_body())[0],
        expect![[r#"
        Be brief.

        <file path="doc/style.md">
        Use kebab case.

        </file>"#]],
    );
}

#[test]
fn a_context_file_cannot_be_a_link_out_of_the_project() {
    let setup = Setup::new();
    let private = setup.world.write(setup.world.home.join("private"), "mine");
    std::os::unix::fs::symlink(private, setup.world.project.join("link.md")).unwrap();
    let error = setup.client(Chat, "", r#":context ["link.md"]"#).err("helper", ask("hi"));
    assert_reply(
        error,
        expect![
            "The agent's :context names link.md: <root>/project/link.md, that is <root>/home/private, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`."
        ],
    );
}

#[test]
fn memory_keeps_the_latest_whole_turns() {
    let setup = Setup::new();
    let mut client = setup.client(Chat, "", ":memory-size 10 :enable-tools [:echo]");
    for turn in ["a", "b", "c", "d"] {
        setup
            .server
            .will([Chat.calls("echo", json!({"text": format!("{turn}-seen")})), Chat.says(&format!("{turn}!"))]);
        client.ok("helper", ask(turn));
    }
    setup.server.will([Chat.says("e!")]);
    client.ok("helper", ask("e"));
    let body = setup.server.last_body();
    assert_eq!(contents(&body)[1..], ["b", "b!", "c", "", "c-seen", "c!", "d", "", "d-seen", "d!", "e"]);
    assert_eq!(body["messages"][4]["tool_calls"][0]["id"], body["messages"][5]["tool_call_id"]);
}

#[test]
fn a_memory_of_fewer_than_ten_messages_is_none() {
    let setup = Setup::new();
    let mut forgetful = setup.client(Chat, "", ":memory-size 9");
    setup.server.will([Chat.says("a!"), Chat.says("b!")]);
    for turn in ["a", "b"] {
        forgetful.ok("helper", ask(turn));
    }
    assert_eq!(contents(&setup.server.last_body()), ["Be brief.", "b"]);
}

#[test]
fn an_agent_out_of_steps_is_asked_to_sum_up() {
    let setup = Setup::new();
    let echo = || Chat.calls("echo", json!({"text": "again"}));
    setup.server.will([echo(), echo(), Chat.says("Half done")]);
    let error = setup.client(Chat, "", ":max-steps 2 :enable-tools [:echo]").err("helper", ask("loop"));
    assert_reply(
        error,
        expect![[r#"
        The agent was stopped at its limit of 2 steps (:max-steps), unfinished. So far it says:

        Half done

        [:test/m, 3 steps, 30 tokens in, 15 out]"#]],
    );
    assert_eq!(setup.server.last_body()["tool_choice"], "none");
}

#[test]
fn a_conversation_cannot_grow_without_end() {
    let setup = Setup::new();
    setup.server.will((0..10).map(|_| Chat.calls("echo", json!({"text": "x".repeat(90_000)}))));
    let error = setup.client(Chat, "", ":enable-tools [:echo]").err("helper", ask("loop"));
    assert_reply(
        error,
        expect![[r#"
        The agent was stopped at its limit of 600000 bytes of conversation, unfinished.

        [:test/m, 5 steps, 50 tokens in, 25 out]"#]],
    );
    assert_has(&setup.server.last_body().to_string(), &["Cut at 64000 bytes"]);
}

#[test]
fn the_time_limit_stops_a_running_tool() {
    let setup = Setup::new();
    setup.server.will([Chat.calls("bash", json!({"command": "sleep 1000"}))]);
    let error = setup.client(Chat, "", ":timeout-ms 500 :enable-tools [:bash]").err("helper", ask("wait"));
    assert_reply(
        error,
        expect![[r#"
        The agent was stopped at its limit of 500ms (:timeout-ms), unfinished.

        [:test/m, 1 step, 10 tokens in, 5 out]"#]],
    );
}

#[test]
fn progress_names_each_tool_call_and_cancelling_drops_the_request() {
    let setup = Setup::new();
    let (hung_up, hang_up) = channel();
    let mut client = setup.client(Chat, "", ":enable-tools [:echo]");
    let call = |id, text| json!({"id": id, "type": "function", "function": {"name": "echo", "arguments": text}});
    let both = [call("a", r#"{"text":"one"}"#), call("b", r#"{"text":"two"}"#)];
    let both = Chat.answer(json!({"role": "assistant", "content": null, "tool_calls": both}), "tool_calls");
    setup.server.will([both, Response::Withheld(hung_up)]);
    let params = json!({"name": "helper", "arguments": ask("hi"), "_meta": {"progressToken": 1}});
    let id = client.begin("tools/call", params);
    for expected in [r#"echo {"text":"one"}"#, r#"echo {"text":"two"}"#] {
        client.wait_for(|message| message["params"]["message"] == expected);
    }
    setup.server.next_request();
    assert_eq!(contents(&setup.server.next_request().body)[3..], ["one", "two"]);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    hang_up.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn an_agent_stops_when_its_client_has_gone() {
    let setup = Setup::new();
    let (hung_up, hang_up) = channel();
    let mut client = setup.client(Chat, ":timeout 600000", "");
    setup.server.will([Response::Withheld(hung_up)]);
    client.begin_call("helper", ask("hi"));
    setup.server.next_request();
    drop(client);
    hang_up.recv_timeout(PATIENCE).unwrap();
}
