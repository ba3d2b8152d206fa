//! `clj-mcp prompt`

use serde_json::{Value, json};

use super::server::Api::{Anthropic, Chat};
use super::{Setup, contents};
use crate::files::transcript::{printed, table};
use crate::support::*;

const FOLDER: &str = ".clojure-mcp/prompt-cli-sessions";

fn saved(setup: &Setup) -> Vec<Value> {
    let project = setup.world.state().join("conversations").read_dir().unwrap().next().unwrap();
    let files = project.unwrap().path().read_dir().unwrap();
    files.map(|file| setup.world.read(file.unwrap().path()).parse().unwrap()).collect()
}

#[test]
fn shows_each_call_then_the_answer_and_resumes_with_the_saved_model() {
    let mut setup = Setup::new();
    setup.world.set_env("OPENAI_API_KEY", "sk-openai-key");
    setup.world.set_env("OPENAI_BASE_URL", setup.server.url.clone());
    setup.world.write("lines.txt", "l1\nl2\nl3\nl4\nl5\nl6\nl7\nl8\nl9\n");
    setup.server.will([Chat.calls("read_file", json!({"path": "lines.txt"})), Chat.says("Nine lines.")]);
    let printed = setup.world.run(&["prompt", "-p", "How long?", "-m", ":openai/not-listed"]).ok();
    assert_reply(
        printed,
        expect![[r#"
        read_file {"path":"lines.txt"}
               1	l1
               2	l2
               3	l3
               4	l4
               5	l5
          … 4 more lines
        Nine lines.

        [:openai/not-listed, 2 steps, 20 tokens in, 10 out]
    "#]],
    );

    setup.server.will([Chat.says("Quite.")]);
    let printed = setup.world.run(&["prompt", "-r", "-p", "Sure?"]).ok();
    assert_reply(
        printed,
        expect![[r#"
        > How long?
        read_file {"path":"lines.txt"}
               1	l1
               2	l2
               3	l3
               4	l4
               5	l5
          … 4 more lines
        Nine lines.
        > Sure?
        Quite.

        [:openai/not-listed, 1 step, 10 tokens in, 5 out]
    "#]],
    );
    let body = setup.server.last_body();
    assert_eq!(body["model"], "not-listed");
    assert_has(contents(&body)[0], &["clojure_eval"]);
    assert_lacks(contents(&body)[0], &["{{"]);
    assert_reply(
        contents(&body)[1..].join("|"),
        expect![[r#"
        How long?||     1	l1
             2	l2
             3	l3
             4	l4
             5	l5
             6	l6
             7	l7
             8	l8
             9	l9|Nine lines.|Sure?"#]],
    );
    let [conversation] = &saved(&setup)[..] else { panic!("a resumed conversation keeps its file") };
    assert_eq!(conversation["model"], "openai/not-listed");
    assert!(!setup.world.project.join(".clojure-mcp").exists());
    assert_reply(
        conversation["messages"].as_str().unwrap(),
        expect![[
            r#"[{"type":"USER","contents":[{"type":"TEXT","text":"How long?"}]},{"type":"AI","text":null,"toolExecutionRequests":[{"id":"call_1","name":"read_file","arguments":"{\"path\":\"lines.txt\"}"}]},{"type":"TOOL_EXECUTION_RESULT","id":"call_1","toolName":"read_file","text":"     1\tl1\n     2\tl2\n     3\tl3\n     4\tl4\n     5\tl5\n     6\tl6\n     7\tl7\n     8\tl8\n     9\tl9"},{"type":"AI","text":"Nine lines.","toolExecutionRequests":[]},{"type":"USER","contents":[{"type":"TEXT","text":"Sure?"}]},{"type":"AI","text":"Quite.","toolExecutionRequests":[]}]"#
        ]],
    );
}

#[test]
fn resumes_a_conversation_in_the_project_only_once_it_is_imported() {
    let setup = Setup::new();
    setup.configure(Anthropic, "", "");
    let messages = json!([
        {"type": "SYSTEM", "text": "An older system message"},
        {"type": "USER", "contents": [{"type": "TEXT", "text": "Add"}]},
        {"type": "AI", "toolExecutionRequests": [{"name": "clojure_eval", "arguments": "{\"code\": \"(+ 1 2)\"}"}]},
        {"type": "TOOL_EXECUTION_RESULT", "toolName": "clojure_eval", "text": "=> 3"},
        {"type": "AI", "text": "Three", "toolExecutionRequests": [], "attributes": {}}
    ]);
    let file =
        json!({"model": "google/gemini-2-5-flash", "created": "2025-01-02T03:04:05", "messages": messages.to_string()});
    setup.world.write(format!("{FOLDER}/2025-01-02T03-04-05.json"), file.to_string());
    assert_reply(
        printed(setup.world.run(&["prompt", "-r", "-m", "test/m", "-p", "And one"])),
        expect![[r#"
        exit 1
        --- stderr
        clj-mcp: There is no conversation to resume for <root>/project. Those in its .clojure-mcp/prompt-cli-sessions may have come with a clone. If they are yours, `clj-mcp prompt --import` brings them along.
    "#]],
    );
    assert!(setup.server.requests().is_empty());
    assert_reply(
        mask(setup.world.run(&["prompt", "--import"]).ok(), "[0-9a-f]{32}", "<hash>"),
        expect![[r#"
        Moved 2025-01-02T03-04-05: "Add"
        This project's conversations are in <root>/home/.local/state/clj-mcp/conversations/<hash>.
    "#]],
    );
    assert!(!setup.world.project.join(FOLDER).exists());
    setup.server.will([Anthropic.says("Four")]);
    assert_reply(
        setup.world.run(&["prompt", "-r", "-m", "test/m", "-p", "And one"]).ok(),
        expect![[r#"
        > Add
        clojure_eval {"code": "(+ 1 2)"}
          => 3
        Three
        > And one
        Four

        [:test/m, 1 step, 10 tokens in, 5 out]
    "#]],
    );
    let messages = &setup.server.last_body()["messages"];
    assert_eq!(messages[1]["content"][0]["input"], json!({"code": "(+ 1 2)"}));
    assert_eq!(
        messages[2]["content"][0],
        json!({"type": "tool_result", "tool_use_id": "c00000001", "content": "=> 3"})
    );
}

#[test]
fn a_resumed_conversation_keeps_what_was_saved_during_its_turn() {
    let setup = Setup::new();
    setup.configure(Chat, "", "");
    let files = "$HOME/.local/state/clj-mcp/conversations/*";
    let edit = json!({"command": format!("sed -i.old s/First/Edited/ {files}/*.json && rm {files}/*.old")});
    setup.server.will([Chat.says("One."), Chat.calls("bash", edit), Chat.says("Two.")]);
    setup.world.run(&["prompt", "-p", "First"]).ok();
    setup.world.run(&["prompt", "-r", "-p", "Second"]).ok();
    let [conversation] = &saved(&setup)[..] else { panic!("a resumed conversation keeps its file") };
    let messages: Value = conversation["messages"].as_str().unwrap().parse().unwrap();
    assert_eq!([0, 2].map(|index| &messages[index]["contents"][0]["text"]), ["Edited", "Second"]);
    assert_eq!(mask(conversation["created"].as_str().unwrap(), r"\d", "0"), "0000-00-00T00:00:00");
}

#[test]
fn takes_an_agent_from_a_file_and_a_project_from_a_flag() {
    let setup = Setup::new();
    setup.configure(Chat, "", "");
    setup.world.write("agent.edn", r#"{:system-message "Rhyme." :model :test/m}"#);
    setup.server.will([Chat.says("Time."), Chat.says("Lime.")]);
    for _ in 0..2 {
        let mut command = setup.world.command(&["prompt", "-p", "Go", "-c", "project/agent.edn", "-d", "project"]);
        Ran::of(command.current_dir(setup.world.project.parent().unwrap()), b"").ok();
    }
    let body = setup.server.last_body();
    assert_eq!((contents(&body), &body["tools"]), (vec!["Rhyme.", "Go"], &Value::Null));
    assert_eq!(saved(&setup).len(), 2);
}

#[test]
fn failures_exit_1_and_say_why() {
    let setup = Setup::new();
    setup.world.write("agent.edn", "{:system-mesage \"x\"}");
    let replies = table(["-p hi", "-p hi -r", "-p hi -m sonet", "-p hi -c agent.edn"], |arguments| {
        printed(setup.world.run(&["prompt"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>()))
    });
    assert_reply(
        replies,
        expect![[r#"
            > -p hi
            exit 1
            --- stderr
            clj-mcp: No model can be called until the user sets one of ANTHROPIC_API_KEY, GEMINI_API_KEY, OPENAI_API_KEY, MISTRAL_API_KEY in this client's environment.
            > -p hi -r
            exit 1
            --- stderr
            clj-mcp: There is no conversation to resume for <root>/project.
            > -p hi -m sonet
            exit 1
            --- stderr
            clj-mcp: There is no model named :sonet. Did you mean :sonnet?
            > -p hi -c agent.edn
            exit 1
            --- stderr
            clj-mcp: agent.edn: :system-mesage is not a valid key; did you mean :system-message?
        "#]],
    );
    assert!(!setup.world.project.join(FOLDER).exists());
}

#[test]
fn its_agent_lacks_a_tool_that_the_user_disabled() {
    let setup = Setup::new();
    setup.configure(Chat, "", "");
    setup.world.write(".clojure-mcp/config.edn", "{:disable-tools [:bash]}");
    setup.server.will([Chat.says("Done.")]);
    setup.world.run(&["prompt", "-p", "Go"]).ok();
    let tools = setup.server.last_body()["tools"].to_string();
    assert!(tools.contains(r#""name":"grep""#) && !tools.contains(r#""name":"bash""#), "{tools}");
}

#[test]
fn an_answer_or_an_error_past_the_limit_is_refused_and_not_asked_for_again() {
    let setup = Setup::new();
    setup.configure(Chat, "", "");
    let flood = "x".repeat(17 << 20);
    for response in [Chat.says(&flood), Chat.fails(500, &flood)] {
        setup.server.will([response]);
        assert_has(&setup.world.run(&["prompt", "-p", "Go"]).err, &["sent more than the limit of 16 MiB"]);
        assert_eq!(setup.server.requests().len(), 1);
    }
}

#[test]
fn another_clone_at_the_same_path_resumes_nothing() {
    let mut setup = Setup::new();
    setup.world.set_env("OPENAI_API_KEY", "sk-openai-key");
    setup.world.set_env("OPENAI_BASE_URL", setup.server.url.clone());
    setup.server.will([Chat.says("Yes.")]);
    setup.world.run(&["prompt", "-p", "There?", "-m", ":openai/not-listed"]).ok();
    setup.world.clone_anew();
    assert_has(&setup.world.run(&["prompt", "-r", "-p", "Go on"]).err, &["no conversation to resume"]);
}
