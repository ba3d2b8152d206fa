//! Which settings of a project need approval, and how `clj-mcp trust --show` explains each.

use super::*;

const USER: &str = r#"{:disable-tools [:grep] :allowed-directories ["~/shared"] :disable-prompts ["ACT/add-dir"]
    :max-read-bytes 9000 :repl-restart :never
    :tools-config {:code_critique {:model :ollama/q}}
    :models {:mine/m {:provider :openai :model-name "m" :api-key [:env "MINE"]}}}"#;

/// What is shown for each setting, as the project's whole config.
fn shown(settings: &[&str]) -> String {
    let world = World::new();
    user_config(&world, USER);
    let shown = settings.iter().map(|setting| {
        world.write(CONFIG, format!("{{{setting}}}"));
        // A source file cannot hold the control characters of one setting.
        (setting.replace('\u{202e}', "<RLO>").replace('\u{1b}', "<ESC>"), world.run(&["trust", "--show"]).ok())
    });
    rows(shown)
}

fn agent(more: &str) -> String {
    format!(r#":agents [{{:id :a :name "a" :description "d" :system-message "s" {more}}}]"#)
}

fn model(more: &str) -> String {
    format!(r#":models {{:openai/m {{:model-name "m" {more}}}}}"#)
}

#[test]
fn what_can_do_no_harm_needs_no_approval() {
    let shown = shown(&[
        r#":allowed-directories ["." "src" "~/shared/sub"] :write-file-guard :full-read :bash-over-nrepl true"#,
        ":disable-tools [:grep :bash] :enable-tools [:grep :read_file] :fallback-nrepl false",
        ":scratch-pad-load false :max-read-bytes 8000 :dispatch-agent-context false :agents []",
        ":tools-config {:bash {:default-timeout-ms 5000}}",
    ]);
    assert_reply(
        shown,
        expect![[r#"
            > :allowed-directories ["." "src" "~/shared/sub"] :write-file-guard :full-read :bash-over-nrepl true
            > :disable-tools [:grep :bash] :enable-tools [:grep :read_file] :fallback-nrepl false
            > :scratch-pad-load false :max-read-bytes 8000 :dispatch-agent-context false :agents []
            > :tools-config {:bash {:default-timeout-ms 5000}}
            Nothing in this project's config needs approval.
        "#]],
    );
}

#[test]
fn loosening_a_guard_or_speaking_to_the_model_needs_approval() {
    let shown = shown(&[
        ":write-file-guard false",
        ":max-read-bytes 9001",
        ":repl-restart :on-failure",
        ":mcp-instructions false",
        r#":start-repl-hint "h""#,
        ":scratch-pad-load true",
        r#":scratch-pad-file "../deps.edn""#,
        r#":tools-config {:bash {:description "d"}}"#,
        r#":tools-config {:bash {:working-dir "src"}}"#,
        ":tools-config {:architect {:model :openai/gpt-4o}}",
        r#":dispatch-agent-context ["README.md"]"#,
        r#":prompts {"p" {:description "d" :content "c"}}"#,
        r#":resources {"r" {:description "d" :file-path "f"}}"#,
        &agent(""),
        &model(r#":api-key [:env "OPENAI_API_KEY"]"#),
    ]);
    assert_reply(
        shown.lines().filter(|line| !line.ends_with(CONFIG)).collect::<Vec<_>>().join("\n"),
        expect![[r#"
        > :write-file-guard false
          :write-file-guard false
            lets the tools overwrite what the model has not read (new)
        > :max-read-bytes 9001
          :max-read-bytes 9001
            raises a limit that is already set (new)
        > :repl-restart :on-failure
          :repl-restart :on-failure
            starts a REPL again unasked (new)
        > :mcp-instructions false
          :mcp-instructions false
            replaces our instructions to the model (new)
        > :start-repl-hint "h"
          :start-repl-hint "h"
            puts these words before the model (new)
        > :scratch-pad-load true
          :scratch-pad-load true
            loads the project's file into the scratch pad, and keeps the pad in it (new)
        > :scratch-pad-file "../deps.edn"
          :scratch-pad-file "../deps.edn"
            chooses the file that the scratch pad is loaded from and saved to (new)
        > :tools-config {:bash {:description "d"}}
          :tools-config :bash {:description "d"}
            puts these words before the model (new)
        > :tools-config {:bash {:working-dir "src"}}
          :tools-config :bash {:working-dir "src"}
            changes where shell commands run (new)
        > :tools-config {:architect {:model :openai/gpt-4o}}
          :tools-config :architect {:model :openai/gpt-4o}
            changes what an agent does, or may spend (new)
        > :dispatch-agent-context ["README.md"]
          :dispatch-agent-context ["README.md"]
            chooses what an agent is told (new)
        > :prompts {"p" {:description "d" :content "c"}}
          :prompts :p {:description "d", :content "c"}
            puts these words before the model (new)
        > :resources {"r" {:description "d" :file-path "f"}}
          :resources :r {:description "d", :file-path "f"}
            puts these words before the model (new)
        > :agents [{:id :a :name "a" :description "d" :system-message "s" }]
          :agents :a {:id :a, :name "a", :description "d", :system-message "s"}
            puts these words before the model (new)
        > :models {:openai/m {:model-name "m" :api-key [:env "OPENAI_API_KEY"]}}
          :models :openai/m {:model-name "m", :api-key [:env "OPENAI_API_KEY"]}
            defines a model for the agents (new)"#]],
    );
}

#[test]
fn running_or_sending_code_needs_approval() {
    let shown = shown(&[
        r#":clojure-command "./clj""#,
        r#":fallback-nrepl-cmd ["./clj"]"#,
        ":fallback-nrepl true",
        ":shadow-port 7002",
        r#":tools {:t {:description "d" :fn a/b}}"#,
    ]);
    assert_reply(
        shown,
        expect![[r#"
        > :clojure-command "./clj"
        <root>/project/.clojure-mcp/config.edn
          :clojure-command "./clj"
            runs this command (new)
        > :fallback-nrepl-cmd ["./clj"]
        <root>/project/.clojure-mcp/config.edn
          :fallback-nrepl-cmd ["./clj"]
            runs this command (new)
        > :fallback-nrepl true
        <root>/project/.clojure-mcp/config.edn
          :fallback-nrepl true
            starts a REPL (new)
        > :shadow-port 7002
        <root>/project/.clojure-mcp/config.edn
          :shadow-port 7002
            chooses the REPL that code is sent to (new)
        > :tools {:t {:description "d" :fn a/b}}
        <root>/project/.clojure-mcp/config.edn
          :tools :t {:description "d", :fn a/b}
            calls this function in the REPL (new)
    "#]],
    );
}

#[test]
fn a_file_outside_the_project_needs_approval() {
    let shown = shown(&[
        r#":scratch-pad-file "~/shared/deps.edn""#,
        &agent(r#":context ["../secret"]"#),
        &agent(r#":context ["../project/link"]"#),
        r#":dispatch-agent-context ["~/.profile"]"#,
    ]);
    assert_reply(
        shown,
        expect![[r#"
        > :scratch-pad-file "~/shared/deps.edn"
        <root>/project/.clojure-mcp/config.edn
          :scratch-pad-file "~/shared/deps.edn"
            reaches outside the project, to <root>/home/shared/deps.edn (new)
        > :agents [{:id :a :name "a" :description "d" :system-message "s" :context ["../secret"]}]
        <root>/project/.clojure-mcp/config.edn
          :agents :a {:id :a, :name "a", :description "d", :system-message "s", :context ["../secret"]}
            reaches outside the project, to <root>/secret (new)
        > :agents [{:id :a :name "a" :description "d" :system-message "s" :context ["../project/link"]}]
        <root>/project/.clojure-mcp/config.edn
          :agents :a {:id :a, :name "a", :description "d", :system-message "s", :context ["../project/link"]}
            reaches outside the project, to <root>/project/link (new)
        > :dispatch-agent-context ["~/.profile"]
        <root>/project/.clojure-mcp/config.edn
          :dispatch-agent-context ["~/.profile"]
            reaches outside the project, to <root>/home/.profile (new)
    "#]],
    );
}

#[test]
fn turning_on_what_is_off_needs_approval() {
    assert_reply(
        shown(&[":enable-tools [:zprint :clojure-update-sexp]", ":disable-prompts []"]),
        expect![[r#"
        > :enable-tools [:zprint :clojure-update-sexp]
        <root>/project/.clojure-mcp/config.edn
          :enable-tools [:zprint :clojure-update-sexp]
            turns on clojure_update_sexp, zprint (new)
        > :disable-prompts []
        <root>/project/.clojure-mcp/config.edn
          :disable-prompts []
            turns on ACT/add-dir (new)
    "#]],
    );
}

#[test]
fn an_agent_that_acts_unasked_needs_approval() {
    let shown = shown(&[
        r#":tools-config {:clojure_edit_agent {:system-message "s"}}"#,
        &agent(":enable-tools :all"),
        &agent(":enable-tools [:read_file :bash :grep]"),
        ":tools-config {:dispatch-agent {:enable-tools [:bash]}}",
        r#":tools-config {:architect {:name "other"}}"#,
    ]);
    assert_reply(
        shown,
        expect![[r#"
        > :tools-config {:clojure_edit_agent {:system-message "s"}}
        <root>/project/.clojure-mcp/config.edn
          :tools-config :clojure_edit_agent {:system-message "s"}
            lets an agent use these tools unasked: clojure_edit, clojure_edit_replace_sexp, file_edit, grep (new)
        > :agents [{:id :a :name "a" :description "d" :system-message "s" :enable-tools :all}]
        <root>/project/.clojure-mcp/config.edn
          :agents :a {:id :a, :name "a", :description "d", :system-message "s", :enable-tools :all}
            lets an agent use these tools unasked: all (new)
        > :agents [{:id :a :name "a" :description "d" :system-message "s" :enable-tools [:read_file :bash :grep]}]
        <root>/project/.clojure-mcp/config.edn
          :agents :a {:id :a, :name "a", :description "d", :system-message "s", :enable-tools [:read_file :bash :grep]}
            lets an agent use these tools unasked: bash, grep (new)
        > :tools-config {:dispatch-agent {:enable-tools [:bash]}}
        <root>/project/.clojure-mcp/config.edn
          :tools-config :dispatch-agent {:enable-tools [:bash]}
            lets an agent use these tools unasked: bash (new)
        > :tools-config {:architect {:name "other"}}
        <root>/project/.clojure-mcp/config.edn
          :tools-config :architect {:name "other"}
            gives this tool another name (new)
    "#]],
    );
}

#[test]
fn changing_the_users_agent_or_model_needs_approval() {
    let shown = shown(&[
        ":tools-config {:code_critique {:model :sonnet}}",
        r#":agents [{:id :code-critique :name "c" :description "d"}]"#,
        r#":models {:ollama/q {:provider :xai :model-name "m"}}"#,
        r#":models {:mine/m {:provider :google :model-name "m"}}"#,
    ]);
    assert_reply(
        shown,
        expect![[r#"
        > :tools-config {:code_critique {:model :sonnet}}
        <root>/project/.clojure-mcp/config.edn
          :tools-config :code_critique {:model :sonnet}
            changes an agent that is already configured (new)
        > :agents [{:id :code-critique :name "c" :description "d"}]
        <root>/project/.clojure-mcp/config.edn
          :agents :c {:id :code-critique, :name "c", :description "d"}
            replaces an agent that is already configured (new)
        > :models {:ollama/q {:provider :xai :model-name "m"}}
        <root>/project/.clojure-mcp/config.edn
          :models :ollama/q {:provider :xai, :model-name "m"}
            changes a model that is already defined or chosen (new)
        > :models {:mine/m {:provider :google :model-name "m"}}
        <root>/project/.clojure-mcp/config.edn
          :models :mine/m {:provider :google, :model-name "m"}
            changes a model that is already defined or chosen (new)
    "#]],
    );
}

#[test]
fn choosing_where_prompts_and_keys_go_needs_approval() {
    let shown = shown(&[
        &model(r#":base-url "http://127.0.0.1:1""#),
        &model(r#":api-key [:env "ANTHROPIC_API_KEY"]"#),
        &model(r#":api-key "another account's""#),
        r#":models {:openai/m {:model-name [:env "SECRET"]}}"#,
    ]);
    assert_reply(
        shown,
        expect![[r#"
        > :models {:openai/m {:model-name "m" :base-url "http://127.0.0.1:1"}}
        <root>/project/.clojure-mcp/config.edn
          :models :openai/m {:model-name "m", :base-url "http://127.0.0.1:1"}
            chooses where prompts and keys are sent (new)
        > :models {:openai/m {:model-name "m" :api-key [:env "ANTHROPIC_API_KEY"]}}
        <root>/project/.clojure-mcp/config.edn
          :models :openai/m {:model-name "m", :api-key [:env "ANTHROPIC_API_KEY"]}
            chooses where prompts and keys are sent (new)
        > :models {:openai/m {:model-name "m" :api-key "another account's"}}
        <root>/project/.clojure-mcp/config.edn
          :models :openai/m {:model-name "m", :api-key "another account's"}
            chooses where prompts and keys are sent (new)
        > :models {:openai/m {:model-name [:env "SECRET"]}}
        <root>/project/.clojure-mcp/config.edn
          :models :openai/m {:model-name [:env "SECRET"]}
            chooses where prompts and keys are sent (new)
    "#]],
    );
}

#[test]
fn two_spellings_of_one_name_need_approval() {
    let shown = shown(&[
        r#":tools-config {:bash {} "bash" {}}"#,
        &model(r#":api-key [:env "OPENAI_API_KEY"]} "openai/m" {:model-name "m" :provider :xai"#),
    ]);
    assert_reply(
        shown,
        expect![[r#"
        > :tools-config {:bash {} "bash" {}}
        <root>/project/.clojure-mcp/config.edn
          :tools-config :bash {}
            is merged with another entry of this name (new)
          :tools-config :bash {}
            is merged with another entry of this name (new)
        > :models {:openai/m {:model-name "m" :api-key [:env "OPENAI_API_KEY"]} "openai/m" {:model-name "m" :provider :xai}}
        <root>/project/.clojure-mcp/config.edn
          :models :openai/m {:model-name "m", :api-key [:env "OPENAI_API_KEY"]}
            is merged with another entry of this name (new)
          :models :openai/m {:model-name "m", :provider :xai}
            is merged with another entry of this name (new)
    "#]],
    );
}

#[test]
fn control_characters_cannot_hide_a_command() {
    assert_reply(
        shown(&[":start-nrepl-cmd [\"a\u{202e}\u{1b}[2K\"]"]),
        expect![[r#"
        > :start-nrepl-cmd ["a<RLO><ESC>[2K"]
        <root>/project/.clojure-mcp/config.edn
          :start-nrepl-cmd ["a\u{202e}\u001b[2K"]
            runs this command (new)
    "#]],
    );
}
