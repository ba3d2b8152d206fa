//! Every value that a setting's shape lets through also decodes.

use super::*;

const AGENT: &str = r#"{:id :a :name a :description "d" :system-message "s" :model "sonnet" :context true
    :enable-tools :all :disable-tools nil :memory-size false :track-file-changes false :max-steps 1 :timeout-ms 1}"#;
const MODEL: &str = r#"{:provider "openai" :model-name [:env "M"] :api-key "k" :base-url (:env "U") :temperature 1
    :max-retries 0 :timeout 1000 :log-requests true :listeners [#(x) #"y"] :stop-sequences #{}
    :response-format {:type :json :schema {1 #inst "2020"}}
    :thinking {:enabled true :return true :send false :type :adaptive :display :omitted :budget-tokens 1 :effort :low}
    :anthropic {:version "v" :beta nil :cache-tools true}
    :google {:project-id [:env "P"] :logprobs 1 :safety-settings {a "b"}}
    :openai {:api :chat :logit-bias {"1" -1} :metadata {"a" "b"} :strict-tools true}}"#;

/// Each key has the values that differ in type.
const VALUES: &[(&str, &[&str])] = &[
    ("allowed-directories", &[":all", r#"#{"a"}"#]),
    ("write-file-guard", &[":partial-read", ":full-read", "false"]),
    ("cljfmt", &[":partial", "true", "false"]),
    ("max-read-bytes", &["1073741824"]),
    ("bash-over-nrepl", &["true"]),
    ("host", &[r#""localhost""#]),
    ("port", &["65535"]),
    ("nrepl-env-type", &[":bb"]),
    ("start-nrepl-cmd", &[r#"("false")"#]),
    ("start-repl-hint", &[r#""a""#, r#"["a" "b"]"#, "[]"]),
    ("fallback-nrepl", &["false"]),
    ("fallback-nrepl-cmd", &[r#"["false"]"#]),
    ("fallback-nrepl-dir", &[r#""~""#]),
    ("clojure-command", &[r#""clj""#]),
    ("repl-restart", &[":on-failure", ":never"]),
    ("max-managed-repls", &["0"]),
    ("test-aliases", &["[]", r#"[:a b "c"]"#]),
    ("test-command", &[r#"["false"]"#]),
    ("test-repl", &[":a", r#""a""#]),
    ("test-spare", &["false"]),
    ("test-idle-ms", &["0"]),
    ("test-wait-ms", &["1"]),
    ("test-trace-ms", &["0"]),
    ("reload-stop-fn", &["a/b", r#""a/b""#]),
    ("reload-start-fn", &["a/b"]),
    ("cljs-build", &[":app", "app", r#"":app""#]),
    ("shadow-build", &[":app"]),
    ("shadow-port", &["1"]),
    ("shadow-watch", &["true"]),
    ("cljs-wait-ms", &["1"]),
    ("figwheel-build", &[":dev"]),
    ("shadow-cljs-repl-message", &["false"]),
    ("scratch-pad-load", &["true"]),
    ("scratch-pad-file", &[r#""a.edn""#]),
    ("mcp-instructions", &[r#""a""#, "false", ":derived"]),
    ("mcp-client", &[r#""a""#, "nil"]),
    ("dispatch-agent-context", &["false", r#"["a"]"#]),
    ("enable-tools", &["nil", "[scratch-pad]"]),
    ("disable-tools", &["nil", r#"["bash"]"#]),
    ("remove-tools", &["nil", "[:bash]"]),
    ("add-tools", &["nil", "[:echo]"]),
    ("enable-prompts", &["nil", r#"["a b"]"#]),
    ("disable-prompts", &["nil"]),
    ("enable-resources", &["nil"]),
    ("disable-resources", &["nil"]),
    ("tools-config", &[r#"{:x {:a #"b" 1 2 "description" 3}}"#, "{architect {:enable-tools nil :memory-size nil}}"]),
    ("agents", &["[]", "[AGENT]"]),
    ("models", &["{}", "{:m MODEL}"]),
    ("tools", &[r#"{t {:description "d" :fn "a/b" :timeout-ms 1 :args [{:name :a :type :array :items :object}]}}"#]),
    ("prompts", &[r#"{:p {:description "d" :content "c" :args ({:name :a})} q {:description "d" :file-path "f"}}"#]),
    ("resources", &[r#"{:r {:description "d" :file-path "f" :mime-type nil :url nil}}"#]),
];

#[test]
fn every_setting_of_a_file_decodes() {
    let world = World::new();
    let mut client = world.client();
    for (key, values) in VALUES {
        for value in *values {
            user_config(&world, &format!("{{:{key} {}}}", value.replace("AGENT", AGENT).replace("MODEL", MODEL)));
            assert_eq!(any_call(&mut client).text, "{}", ":{key} {value}");
        }
    }
    for key in clj_mcp::config::key_names().filter(|key| VALUES.iter().all(|(known, _)| known != key)) {
        user_config(&world, &format!("{{:{key} nil}}"));
        assert!(any_call(&mut client).text.ends_with("not in a file"), ":{key} needs a row in VALUES");
    }
}

#[test]
fn the_built_in_models_and_agents_are_written_as_a_configs_are() {
    let catalogue = clj_mcp::syntax::edn::read(include_str!("../../../config/models.edn")).unwrap();
    let (models, agents) = (catalogue.get("models").unwrap(), include_str!("../../../config/agents.edn"));
    let world = World::new();
    user_config(&world, &format!("{{:models {models} :agents {agents}}}"));
    assert_eq!(any_call(&mut world.client()).text, "{}");
}

#[test]
fn a_string_does_not_stand_in_for_a_key_of_a_tools_config() {
    let world = World::new();
    let before = world.client().tools();
    world.write(CONFIG, r#"{:tools-config {:bash {"description" "unchecked"}}}"#);
    assert_eq!(world.client().tools(), before);
}

#[test]
fn a_resource_gets_its_type_from_its_extension() {
    let world = World::new();
    let types = table("md edn cljs json yml xml html csv css pdf png svg ts org java none".split(' '), |extension| {
        world.write(format!("a.{extension}"), "");
        user_config(&world, &format!(r#"{{:resources {{"a" {{:description "d" :file-path "a.{extension}"}}}}}}"#));
        let listing = world.client().request("resources/list", json!({}));
        listing["result"]["resources"].as_array().unwrap().last().unwrap()["mimeType"].as_str().unwrap().into()
    });
    assert_reply(
        types,
        expect![[r#"
        > md
        text/markdown
        > edn
        application/edn
        > cljs
        text/x-clojure
        > json
        application/json
        > yml
        application/yaml
        > xml
        application/xml
        > html
        text/html
        > csv
        text/csv
        > css
        text/css
        > pdf
        application/pdf
        > png
        image/png
        > svg
        image/svg+xml
        > ts
        > org
        > java
        > none
        text/plain
    "#]],
    );
}
