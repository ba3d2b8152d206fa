//! `:tools`, against real REPLs.

use super::*;
use crate::support::runtimes::Runtime;

const TOOLS: &str = r#"{:tools
  {:describe {:description "Says what it got" :fn shop.tools/describe :read-only? true :timeout-ms 120000
              :args [{:name "text" :description "Any" :required? true} {:name "n" :type :integer}
                     {:name "tags" :type :array} {:name "where" :type :object}]}
   :length {:description "Counts" :fn shop.tools/length :args [{:name "text"}]}
   :fail {:description "Throws" :fn shop.tools/fail}
   :absent {:description "Is not defined" :fn shop.tools/absent}}}"#;

const SOURCE: &str = r#"(ns shop.tools)
(defn describe [{:keys [text n tags where] :as all}] (str text "|" (pr-str [n tags where (count all)])))
(defn length [{:keys [text]}] (println "counting") {:length (count text)})
(defn fail [_] (throw (ex-info "out of stock" {:id 7})))"#;

/// Checks the calls that succeed, and gives the replies to those that fail.
fn check_calls(runtime: Runtime, file: &str) -> String {
    let mut world = World::new();
    world.set_env("PYTHONPATH", world.project.clone());
    user_config(&world, TOOLS);
    world.write(file, SOURCE);
    let _repl = world.nrepl(runtime);
    let mut client = world.client();
    let text = "\") (System/exit 1) #=(inc 1) \\ 雪\n";
    let arguments = json!({"text": text, "n": "3", "tags": ["a"], "where": {"x y": null}, "undeclared": 1});
    assert_eq!(client.ok("describe", arguments), format!("{text}|[3 [\"a\"] {{\"x y\" nil}} 4]"));
    assert_eq!(client.eval("(+ 1 2)"), "3");
    // nbb's server hangs on a message that reaches it split inside a character.
    let long = if matches!(runtime, Runtime::Nbb) { "e\"" } else { "é\"" }.repeat(50_000);
    assert_eq!(client.ok("length", json!({"text": long})), "counting\n{:length 100000}");
    let failures = table(["fail", "absent"], |tool| client.err(tool, json!({})));
    if matches!(runtime, Runtime::OldJvm) {
        assert_eq!(client.eval("*1"), "3");
    }
    failures
}

#[test]
fn arguments_reach_a_jvm_function_as_data() {
    assert_reply(
        check_calls(Runtime::OldJvm, "src/shop/tools.clj"),
        expect![[r#"
        > fail
        ExceptionInfo: out of stock {:id 7}
          at shop.tools/fail (tools.clj:4)
          at user/eval/fn (REPL:4)
          at user/eval (REPL:1)
        > absent
        ExceptionInfo: shop.tools/absent is not defined
          at user/eval/fn (REPL:5)
          at user/eval (REPL:1)
    "#]],
    );
}

#[test]
fn arguments_reach_an_nbb_function_as_data() {
    assert_reply(
        check_calls(Runtime::Nbb, "shop/tools.cljs"),
        expect![[r#"
        > fail
        out of stock
        > absent
        shop.tools/absent is not defined
    "#]],
    );
}

#[test]
fn arguments_reach_a_basilisp_function_as_data() {
    let failures = check_calls(Runtime::Basilisp, "shop/tools.lpy");
    // The frames are those of Basilisp and Python, wherever they are installed.
    assert_reply(
        mask(failures, r"(?m)(^  .*\n)+", "  <frames>\n"),
        expect![[r#"
        > fail
        Traceback (most recent call last):
          <frames>
        basilisp.lang.exception.ExceptionInfo: out of stock {:id 7}
        > absent
        Traceback (most recent call last):
          <frames>
        basilisp.lang.exception.ExceptionInfo: shop.tools/absent is not defined {}
    "#]],
    );
}

#[test]
fn a_projects_tools_appear_with_their_schemas_once_approved() {
    let world = World::new();
    world.write(CONFIG, TOOLS);
    let mut client = world.client_with(&[":remove-tools", "[:fail]"]);
    assert!(!offers(&mut client, "describe"));
    assert_reply(
        client.err("describe", json!({"text": "a"})),
        expect![
            "describe is not available yet. <root>/project/.clojure-mcp/config.edn sets :tools, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."
        ],
    );
    world.run(&["trust"]).ok();
    client.message("notifications/tools/list_changed");
    let tool = client.tools().into_iter().find(|tool| tool["name"] == "describe").unwrap();
    let properties = json!({
        "text": {"type": "string", "description": "Any"},
        "n": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "where": {"type": "object"},
    });
    assert_eq!(tool["inputSchema"], json!({"type": "object", "properties": properties, "required": ["text"]}));
    assert_eq!(tool["annotations"]["readOnlyHint"], true);
    assert_reply(client.err("describe", json!({})), expect!["describe needs `text`."]);
    assert_reply(
        client.err("fail", json!({})),
        expect!["fail is not enabled for this session. The user can enable it with `:add-tools [:fail]`."],
    );
}
