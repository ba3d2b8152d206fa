//! Each provider's wire format.

use serde_json::{Value, json};

use super::server::{APIS, Api, Response};
use super::{KEY, Setup, ask};
use crate::files::transcript::rows;
use crate::support::*;

const ECHO: &str = ":enable-tools [:echo]";

#[test]
fn a_tool_call_makes_the_round_trip() {
    let setup = Setup::new();
    for api in APIS {
        setup.server.will([api.calls("echo", json!({"text": "marco"})), api.says("polo")]);
        let answer = setup.client(api, "", ECHO).ok("helper", ask("play"));
        assert_eq!(answer, "polo\n\n[:test/m, 2 steps, 20 tokens in, 10 out]", "{api:?}");

        let request = setup.server.requests().pop().unwrap();
        let (bearer, arguments) = (format!("Bearer {KEY}"), r#"{"text":"marco"}"#);
        let (path, header, key) = match api {
            Api::Anthropic => ("/v1/messages", "x-api-key", KEY),
            Api::Gemini => ("/v1/models/m-medium:generateContent", "x-goog-api-key", KEY),
            Api::Responses => ("/v1/responses", "authorization", &*bearer),
            Api::Chat | Api::Mistral => ("/v1/chat/completions", "authorization", &*bearer),
        };
        assert_eq!((&*request.path, &*request.headers[header]), (path, key));
        let expected = match api {
            Api::Anthropic => json!({
                "/model": "m-medium", "/max_tokens": 16000, "/thinking": null, "/tools/0/input_schema/required": ["text"],
                "/messages/0": {"role": "user", "content": "play"},
                "/messages/1/content": [
                    {"type": "thinking", "thinking": "hm", "signature": "signed"},
                    {"type": "tool_use", "id": "toolu_1", "name": "echo", "input": {"text": "marco"}}
                ],
                "/messages/2/content": [{
                    "type": "tool_result", "tool_use_id": "toolu_1", "content": "marco",
                    "cache_control": {"type": "ephemeral"}
                }]
            }),
            Api::Gemini => json!({
                "/generationConfig": {}, "/tools/0/functionDeclarations/0/parametersJsonSchema/required": ["text"],
                "/contents/1/parts": [
                    {"functionCall": {"name": "echo", "args": {"text": "marco"}}, "thoughtSignature": "signed"}
                ],
                "/contents/2/parts/0/functionResponse/name": "echo",
                "/contents/2/parts/0/functionResponse/response/content": "marco"
            }),
            Api::Responses => json!({
                "/model": "m-medium", "/store": false, "/reasoning": null, "/tools/0/parameters/required": ["text"],
                "/input/2/encrypted_content": "signed",
                "/input/3": {"type": "function_call", "call_id": "call_1", "name": "echo", "arguments": arguments},
                "/input/4": {"type": "function_call_output", "call_id": "call_1", "output": "marco"}
            }),
            Api::Chat | Api::Mistral => {
                let id = if api == Api::Chat { "call_1" } else { "D681PevKs" };
                json!({
                    "/model": "m-medium", "/reasoning_effort": null, "/tools/0/function/parameters/required": ["text"],
                    "/messages/2/tool_calls": [
                        {"type": "function", "id": id, "function": {"name": "echo", "arguments": arguments}}
                    ],
                    "/messages/3": {"role": "tool", "tool_call_id": id, "content": "marco"}
                })
            }
        };
        assert_parts(&request.body, &expected);
        assert_has(&request.body.to_string(), &["Be brief."]);
    }
}

#[test]
fn unsigned_thinking_goes_back_to_a_model_that_needs_it() {
    let setup = Setup::new();
    let call =
        json!({"id": "call_1", "type": "function", "function": {"name": "echo", "arguments": "{\"text\":\"a\"}"}});
    let thought = json!({"role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": [call]});
    for (options, sent) in [("", Value::Null), (":thinking {:send true}", json!("hm"))] {
        setup.server.will([Api::Chat.answer(thought.clone(), "tool_calls"), Api::Chat.says("done")]);
        setup.client(Api::Chat, options, ECHO).ok("helper", ask("play"));
        assert_eq!(setup.server.last_body()["messages"][2]["reasoning_content"], sent, "{options}");
    }
}

#[test]
fn a_refused_key_is_not_retried_or_repeated() {
    let replies = with_each_api(|setup, api| {
        setup.server.will([api.fails(401, &format!("Incorrect key: {KEY}"))]);
        let error = setup.client(api, "", "").err("helper", ask("hi"));
        assert_eq!(setup.server.requests().len(), 1, "{api:?}");
        error
    });
    assert_reply(
        replies,
        expect![[r#"
        > Anthropic
        > Gemini
        > Chat
        > Responses
        > Mistral
        The model :test/m answered 401 Unauthorized: Incorrect key: [key hidden]
        The user must check the key in TEST_KEY.

        [:test/m, 0 steps, 0 tokens in, 0 out]
    "#]],
    );
}

#[test]
fn rate_limits_and_server_errors_are_retried() {
    let replies = with_each_api(|setup, api| {
        setup.server.will([api.fails(429, "Slow down"), api.fails(529, "Overloaded"), api.says("at last")]);
        setup.client(api, ":max-retries 2", "").ok("helper", ask("hi"))
    });
    assert_reply(
        replies,
        expect![[r#"
        > Anthropic
        > Gemini
        > Chat
        > Responses
        > Mistral
        at last

        [:test/m, 1 step, 10 tokens in, 5 out]
    "#]],
    );
}

#[test]
fn retries_have_a_limit() {
    let replies = with_each_api(|setup, api| {
        setup.server.will((0..3).map(|_| api.fails(429, "Slow down")));
        let error = setup.client(api, ":max-retries 2", "").err("helper", ask("hi"));
        assert_eq!(setup.server.requests().len(), 3, "{api:?}");
        error
    });
    assert_reply(
        replies,
        expect![[r#"
        > Anthropic
        > Gemini
        > Chat
        > Responses
        > Mistral
        The model :test/m answered 429 Too Many Requests: Slow down
        It was tried 3 times.

        [:test/m, 0 steps, 0 tokens in, 0 out]
    "#]],
    );
}

#[test]
fn a_spent_quota_or_a_long_wait_is_reported_at_once() {
    let setup = Setup::new();
    let mut client = setup.client(Api::Chat, "", "");
    let spent = json!({"error": {"message": "No credit", "type": "insufficient_quota", "code": "insufficient_quota"}});
    setup.server.will([Response::with(429, "", spent), Response::with(429, "retry-after: 900\r\n", json!({}))]);
    assert_reply(
        client.err("helper", ask("hi")),
        expect![[r#"
        The model :test/m answered 429 Too Many Requests: No credit

        [:test/m, 0 steps, 0 tokens in, 0 out]"#]],
    );
    assert_reply(
        client.err("helper", ask("hi")),
        expect![[r#"
        The model :test/m answered 429 Too Many Requests: {}
        It asks for a wait of 900 s.

        [:test/m, 0 steps, 0 tokens in, 0 out]"#]],
    );
}

#[test]
fn a_cut_off_answer_is_an_error() {
    let replies = with_each_api(|setup, api| {
        setup.server.will([api.is_cut_off("It was a dark")]);
        setup.client(api, "", "").err("helper", ask("hi"))
    });
    assert_reply(
        replies,
        expect![[r#"
        > Anthropic
        > Gemini
        > Chat
        > Responses
        > Mistral
        The answer was cut off: :test/m ran out of tokens. Ask for less, or raise its :max-tokens. So far it says:

        It was a dark

        [:test/m, 1 step, 10 tokens in, 5 out]
    "#]],
    );
}

#[test]
fn a_cut_off_tool_call_does_not_run() {
    let replies = with_each_api(|setup, api| {
        let whole = r#"{"name": "a", "content": "half"}"#;
        let arguments = if matches!(api, Api::Anthropic | Api::Gemini) { whole } else { &whole[..28] };
        setup.server.will([api.is_cut_off_calling("save-prompt", arguments)]);
        let error = setup.client(api, "", ":enable-tools [:save-prompt]").err("helper", ask("hi"));
        assert!(!setup.world.project.join("prompts").exists(), "{api:?}");
        error
    });
    assert_reply(
        replies,
        expect![[r#"
        > Anthropic
        > Gemini
        > Chat
        > Responses
        > Mistral
        The answer was cut off: :test/m ran out of tokens. Ask for less, or raise its :max-tokens.

        [:test/m, 1 step, 10 tokens in, 5 out]
    "#]],
    );
}

#[test]
fn a_refusal_is_reported_as_one() {
    let setup = Setup::new();
    let in_words = json!({"role": "assistant", "content": null, "refusal": "Not that"});
    let as_part = json!([{"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "No"}]}]);
    let mut replies = Vec::new();
    for (api, response) in [
        (Api::Anthropic, Api::Anthropic.refuses()),
        (Api::Gemini, Api::Gemini.refuses()),
        (Api::Gemini, Response::ok(json!({"promptFeedback": {"blockReason": "BLOCKLIST"}}))),
        (Api::Chat, Api::Chat.refuses()),
        (Api::Chat, Api::Chat.answer(in_words, "stop")),
        (Api::Responses, Api::Responses.refuses()),
        (Api::Responses, Api::Responses.answer(as_part, "completed")),
    ] {
        setup.server.will([response]);
        replies.push((format!("{api:?}"), setup.client(api, "", "").err("helper", ask("hi"))));
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > Anthropic
        The model :test/m refused to answer (refusal).

        [:test/m, 1 step, 10 tokens in, 5 out]
        > Gemini
        The model :test/m refused to answer (SAFETY).

        [:test/m, 1 step, 10 tokens in, 5 out]
        > Gemini
        The model :test/m refused to answer (BLOCKLIST).

        [:test/m, 1 step, 0 tokens in, 0 out]
        > Chat
        The model :test/m refused to answer (content_filter).

        [:test/m, 1 step, 10 tokens in, 5 out]
        > Chat
        The model :test/m refused to answer (Not that).

        [:test/m, 1 step, 10 tokens in, 5 out]
        > Responses
        The model :test/m refused to answer (content_filter).

        [:test/m, 1 step, 10 tokens in, 5 out]
        > Responses
        The model :test/m refused to answer (No).

        [:test/m, 1 step, 10 tokens in, 5 out]
    "#]],
    );
}

#[test]
fn malformed_arguments_go_back_to_the_model() {
    let replies = with_each_api(|setup, api| {
        let mut client = setup.client(api, "", ECHO);
        let broken = match api {
            Api::Anthropic => api.calls("echo", json!("not an object")),
            Api::Gemini => Response::ok(json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
            _ => api.calls("echo", r#"{"text": "a"#),
        };
        setup.server.will([broken, api.calls("echo", json!({"text": 1})), api.says("sorry")]);
        let reply = client.ok("helper", ask("hi"));
        let sent = setup.server.last_body().to_string();
        assert_has(&sent, &["Error: `text` must be a string"]);
        assert_eq!(sent.contains("not a valid JSON object, so nothing ran"), api != Api::Gemini, "{sent}");
        reply
    });
    assert_reply(
        replies,
        expect![[r#"
        > Anthropic
        sorry

        [:test/m, 3 steps, 30 tokens in, 15 out]
        > Gemini
        sorry

        [:test/m, 2 steps, 20 tokens in, 10 out]
        > Chat
        > Responses
        > Mistral
        sorry

        [:test/m, 3 steps, 30 tokens in, 15 out]
    "#]],
    );
}

#[test]
fn options_reach_each_provider_under_its_own_names() {
    let setup = Setup::new();
    let common = r#":temperature 0.5 :max-tokens 9000 :response-format {:type :json :schema {:type "object"}}"#;
    let schema = json!({"type": "object"});
    for (api, options, expected) in [
        (
            Api::Anthropic,
            r#":top-k 7 :thinking {:enabled true :effort :high} :anthropic {:cache-system-messages true :cache-tools true}"#,
            json!({
                "/temperature": 0.5, "/max_tokens": 9000, "/top_k": 7,
                "/thinking": {"type": "enabled", "budget_tokens": 8192},
                "/output_config": {"format": {"type": "json_schema", "schema": schema}},
                "/system/0/cache_control/type": "ephemeral", "/tools/0/cache_control/type": "ephemeral"
            }),
        ),
        (
            Api::Anthropic,
            ":thinking {:type :adaptive :display :summarized :effort :max}",
            json!({"/thinking": {"type": "adaptive", "display": "summarized"}, "/output_config/effort": "max"}),
        ),
        (
            Api::Gemini,
            ":seed 3 :thinking {:enabled true :effort :low}
             :google {:allow-code-execution true :safety-settings {:hate-speech :block-none}}",
            json!({
                "/generationConfig": {
                    "temperature": 0.5, "maxOutputTokens": 9000, "seed": 3, "thinkingConfig": {"thinkingBudget": 1024},
                    "responseMimeType": "application/json", "responseJsonSchema": schema
                },
                "/safetySettings": [{"category": "HARM_CATEGORY_HATE_SPEECH", "threshold": "BLOCK_NONE"}],
                "/tools/0": {"codeExecution": {}}
            }),
        ),
        (
            Api::Chat,
            r#":stop-sequences ["END"] :thinking {:effort :low} :openai {:user "u" :strict-tools true}"#,
            json!({
                "/max_tokens": 9000, "/stop": ["END"], "/reasoning_effort": "low", "/user": "u",
                "/response_format/json_schema/schema": schema, "/tools/0/function/strict": true
            }),
        ),
        (
            Api::Responses,
            ":thinking {:effort :high}",
            json!({
                "/max_output_tokens": 9000, "/reasoning": {"effort": "high"}, "/text/format/schema": schema,
                "/include": ["reasoning.encrypted_content"], "/tools/0/strict": false
            }),
        ),
        (Api::Mistral, ":seed 3", json!({"/random_seed": 3, "/seed": null, "/max_tokens": 9000})),
    ] {
        setup.server.will([api.says("{}")]);
        setup.client(api, &format!("{common} {options}"), ECHO).ok("helper", ask("hi"));
        assert_parts(&setup.server.last_body(), &expected);
    }
}

#[test]
fn an_option_that_cannot_be_applied_is_named_and_nothing_is_sent() {
    let setup = Setup::new();
    let mut replies = Vec::new();
    for (api, options) in [
        (Api::Anthropic, ":seed 1 :google {:logprobs 2}"),
        (Api::Anthropic, ":thinking {:type :adaptive :budget-tokens 2000}"),
        (Api::Anthropic, ":response-format {:type :json}"),
        (Api::Responses, ":stop-sequences [\"x\"]"),
        (Api::Chat, ":listeners [my/listener]"),
    ] {
        replies.push((format!("{api:?} {options}"), setup.client(api, options, "").err("helper", ask("hi"))));
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > Anthropic :seed 1 :google {:logprobs 2}
        The model :test/m sets `:seed`, `:google :logprobs`, which cannot be applied with Anthropic's API.
        > Anthropic :thinking {:type :adaptive :budget-tokens 2000}
        The model :test/m sets `:thinking :budget-tokens`, which cannot be applied with Anthropic's API.
        > Anthropic :response-format {:type :json}
        The :response-format of :test/m needs a :schema for Anthropic.
        > Responses :stop-sequences ["x"]
        The model :test/m sets `:stop-sequences`, which cannot be applied with the Responses API.
        > Chat :listeners [my/listener]
        The model :test/m sets `:listeners`, which cannot be applied with the Chat Completions API.
    "#]],
    );
    assert!(setup.server.requests().is_empty());
}

#[test]
fn a_silent_or_strange_server_is_named() {
    let setup = Setup::new();
    let mut client = setup.client(Api::Anthropic, ":timeout 1000 :max-retries 0", "");
    setup.server.will([Response::ok(json!({"hello": 1})), Response::Withheld(std::sync::mpsc::channel().0)]);
    assert_reply(
        client.err("helper", ask("hi")),
        expect![[r#"
        The model :test/m at http://127.0.0.1:<port>/v1/messages sent what is not a model's answer: {"hello":1}

        [:test/m, 0 steps, 0 tokens in, 0 out]"#]],
    );
    assert_reply(
        client.err("helper", ask("hi")),
        expect![[r#"
        The model :test/m gave no answer within its :timeout of 1s.

        [:test/m, 0 steps, 0 tokens in, 0 out]"#]],
    );
}

/// The reply that `ask` gets with each API.
fn with_each_api(ask: impl Fn(&Setup, Api) -> String) -> String {
    let setup = Setup::new();
    rows(APIS.map(|api| (format!("{api:?}"), ask(&setup, api))))
}

/// `expected` maps JSON pointers to values; null means absent.
#[track_caller]
fn assert_parts(body: &Value, expected: &Value) {
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), value, "{pointer} of {body}");
    }
}
