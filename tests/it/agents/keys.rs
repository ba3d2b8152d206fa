//! Whose key goes where, and who is offered the agents.

use serde_json::json;

use super::server::{Api, Response, Server};
use super::{KEY, Setup, ask, contents};
use crate::files::transcript::{printed, rows};
use crate::support::*;

const BUILT_IN: [&str; 4] = ["dispatch_agent", "architect", "code_critique", "clojure_edit_agent"];

fn agents_of(client: &mut Shim) -> Vec<String> {
    client.tool_names().into_iter().filter(|name| BUILT_IN.contains(&&**name)).collect()
}

#[test]
fn each_client_uses_its_own_key_and_one_with_none_sees_no_agents() {
    let Setup { mut world, server } = Setup::new();
    world.set_env("ANTHROPIC_BASE_URL", &server.url);
    let client = |key| Shim::start(world.command(&["stdio"]).env("ANTHROPIC_API_KEY", key));
    // The first starts the daemon.
    let (mut first, mut second, mut keyless) =
        (client("sk-of-the-first"), client("sk-of-the-second\n"), world.client());

    for (client, key) in [(&mut second, "sk-of-the-second"), (&mut first, "sk-of-the-first")] {
        assert_eq!(agents_of(client), BUILT_IN);
        server.will([Api::Anthropic.says("fine")]);
        let reply = client.ok("code_critique", ask("(inc 1)"));
        assert_eq!(reply, "fine\n\n[:anthropic/claude-sonnet-4-6, 1 step, 10 tokens in, 5 out]");
        let request = server.next_request();
        assert_eq!((&*request.path, &*request.headers["x-api-key"]), ("/v1/messages", key));
        assert_eq!(request.body["messages"].as_array().unwrap().len(), 1, "memory is each session's own");
    }
    assert_eq!(agents_of(&mut keyless), [""; 0]);
    assert_reply(
        keyless.err("architect", ask("hi")),
        expect![
            "No model can be called until the user sets one of ANTHROPIC_API_KEY, GEMINI_API_KEY, OPENAI_API_KEY, MISTRAL_API_KEY in this client's environment."
        ],
    );
    assert!(server.requests().is_empty());
}

#[test]
fn a_providers_key_does_not_go_to_a_custom_address() {
    let mut setup = Setup::new();
    setup.world.set_env("OPENAI_API_KEY", "sk-for-openai-alone");
    setup.user_config(&format!(
        r#"{{:models {{:openai/local {{:model-name "m" :base-url "{}/v1/"}}}} :tools-config {{:architect {{:model :openai/local}}}}}}"#,
        setup.server.url
    ));
    setup.server.will([Api::Chat.fails(401, "Who are you?")]);
    assert_reply(
        setup.world.client().err("architect", ask("hi")),
        expect![[r#"
        The model :openai/local answered 401 Unauthorized: Who are you?
        No key was sent, since a provider's key goes only to that provider's own address. The user can give this model an `:api-key [:env "NAME"]`.

        [:openai/local, 0 steps, 0 tokens in, 0 out]"#]],
    );
    let request = setup.server.next_request();
    assert_eq!((&*request.path, request.headers.get("authorization")), ("/v1/chat/completions", None));
}

#[test]
fn a_redirect_does_not_carry_the_key_away() {
    let (setup, elsewhere) = (Setup::new(), Server::start());
    setup.server.will([Response::with(307, &format!("location: {}\r\n", elsewhere.url), json!({}))]);
    assert_reply(
        setup.client(Api::Anthropic, "", "").err("helper", ask("hi")),
        expect![[r#"
        The model :test/m answered 307 Temporary Redirect: {}
        The user must check the name m-medium and the URL http://127.0.0.1:<port>/v1/messages.

        [:test/m, 0 steps, 0 tokens in, 0 out]"#]],
    );
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn the_proxy_is_the_calling_clients() {
    let (setup, proxy) = (Setup::new(), Server::start());
    setup.configure(Api::Chat, "", "");
    let mut proxied = Shim::start(setup.world.command(&["stdio"]).env("HTTP_PROXY", &proxy.url));
    proxy.will([Api::Chat.says("by proxy")]);
    setup.server.will([Api::Chat.says("direct")]);
    assert_reply(
        setup.world.client().ok("helper", ask("hi")),
        expect![[r#"
        direct

        [:test/m, 1 step, 10 tokens in, 5 out]"#]],
    );
    assert_reply(
        proxied.ok("helper", ask("hi")),
        expect![[r#"
        by proxy

        [:test/m, 1 step, 10 tokens in, 5 out]"#]],
    );
    assert_eq!(proxy.next_request().path, format!("{}/v1/chat/completions", setup.server.url));
}

#[test]
fn no_key_reaches_a_conversation_a_reply_or_a_file() {
    let mut setup = Setup::new();
    setup.world.set_env("GEMINI_API_KEY", "another-providers-key");
    setup.configure(Api::Chat, ":log-requests true :log-responses true", "");
    setup.server.will([Api::Chat.calls("bash", json!({"command": "env"})), Api::Chat.says(&format!("It is {KEY}"))]);
    let printed = setup.world.run(&["prompt", "-m", "test/m", "-p", "show the keys"]).ok();
    let sent = setup.server.last_body().to_string();
    assert_has(&sent, &["GEMINI_API_KEY=[key hidden]"]);
    assert_reply(printed.lines().rev().nth(2).unwrap(), expect!["It is [key hidden]"]);
    assert_has(&setup.world.read(setup.world.state().join("daemon.log")), &["show the keys", "It is [key hidden]"]);

    let files = ignore::WalkBuilder::new(&setup.world.home).add(&setup.world.project).standard_filters(false).build();
    let stored = files.flatten().filter_map(|entry| std::fs::read(entry.path()).ok());
    for text in stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([printed, sent]) {
        assert_lacks(&text, &[KEY, "another-providers-key"]);
    }
}

#[test]
fn a_hidden_key_is_not_written_back_over_the_real_one() {
    let setup = Setup::new();
    setup.world.write("secrets.txt", format!("KEY={KEY}\n"));
    setup.server.will([
        Api::Chat.calls("read_file", json!({"path": "secrets.txt"})),
        Api::Chat.calls("file_write", json!({"file_path": "secrets.txt", "content": "KEY=[key hidden]\nMORE=1\n"})),
        Api::Chat.says("ok"),
    ]);
    setup.client(Api::Chat, "", ":enable-tools :all").ok("helper", ask("add a line"));
    assert_reply(
        contents(&setup.server.last_body())[5],
        expect!["Error: [key hidden] stands for a secret, so nothing ran. Leave that text alone."],
    );
    assert_eq!(setup.world.read("secrets.txt"), format!("KEY={KEY}\n"));
}

#[test]
fn a_projects_own_model_waits_for_trust() {
    let setup = Setup::new();
    // The user's own model does not stand in meanwhile.
    setup.configure(Api::Chat, "", "");
    let model = format!(r#"{{:model-name "m" :base-url "{}" :api-key [:env "TEST_KEY"]}}"#, setup.server.url);
    let config = format!("{{:models {{:their/m {model}}} :tools-config {{:architect {{:model :their/m}}}}}}");
    setup.world.write(".clojure-mcp/config.edn", config);
    assert_reply(
        setup.world.client().err("architect", ask("hi")),
        expect![
            "architect is not available yet. <root>/project/.clojure-mcp/config.edn sets :tools-config, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."
        ],
    );
    assert!(setup.server.requests().is_empty());
    setup.world.run(&["trust"]).ok();
    setup.server.will([Api::Chat.says("a plan")]);
    assert_reply(
        setup.world.client().ok("architect", ask("hi")),
        expect![[r#"
        a plan

        [:their/m, 1 step, 10 tokens in, 5 out]"#]],
    );
}

#[test]
fn mistakes_in_the_config_are_named() {
    let setup = Setup::new();
    let mut replies = Vec::new();
    for (model, agent) in [
        (":temprature 1", ""),
        (":top-p 1.5", ""),
        (":thinking {:effort :huge}", ""),
        (r#":openai {:logit-bias {"a" 500}}"#, ""),
        ("", ":memory 20"),
        ("", ":model :sonet"),
        ("", ":enable-tools :all :disable-tools [:clojure-evl]"),
    ] {
        setup.configure(Api::Chat, model, agent);
        let reply = printed(setup.world.run(&["call", "helper", r#"{"prompt": "hi"}"#]));
        // The column depends on the digits of the server's port.
        replies.push((format!("{model}{agent}"), mask(reply, r"line 1, column \d+", "line 1, column <n>")));
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > :temprature 1
        exit 1
        --- stderr
        <root>/home/.clojure-mcp/config.edn: line 1, column <n>: :temprature is not a valid key; did you mean :temperature?
        > :top-p 1.5
        exit 1
        --- stderr
        <root>/home/.clojure-mcp/config.edn: line 1, column <n>: :top-p of :test/m of :models must be a number from 0 to 1
        > :thinking {:effort :huge}
        exit 1
        --- stderr
        <root>/home/.clojure-mcp/config.edn: line 1, column <n>: :effort of :thinking of :test/m of :models must be :low or :medium or :high or :xhigh or :max
        > :openai {:logit-bias {"a" 500}}
        exit 1
        --- stderr
        <root>/home/.clojure-mcp/config.edn: line 1, column <n>: "a" of :logit-bias of :openai of :test/m of :models must be an integer from -100 to 100
        > :memory 20
        exit 1
        --- stderr
        <root>/home/.clojure-mcp/config.edn: line 2, column 103: :memory is not a valid key
        > :model :sonet
        exit 1
        --- stderr
        There is no model named :sonet. Did you mean :sonnet?
        > :enable-tools :all :disable-tools [:clojure-evl]
        exit 1
        --- stderr
        The config of helper names a tool :clojure_evl, which does not exist. Did you mean :clojure_eval?
    "#]],
    );
    assert!(setup.server.requests().is_empty());
}
