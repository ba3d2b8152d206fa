//! Built-in and custom prompts.

use clj_mcp::tools::prompts::template;

use super::*;

#[test]
fn the_nine_prompts_are_there_and_name_only_real_tools() {
    let world = World::new();
    // Only such a project is given the tool for ClojureScript.
    world.write("shadow-cljs.edn", "{:builds {:app {:target :browser}}}");
    let mut client = world.client();
    let texts = [
        ("clojure_repl_system_prompt", "assistant"),
        ("create-update-project-summary", "user"),
        ("chat-session-summarize", "user"),
        ("chat-session-resume", "user"),
        ("plan-and-execute", "assistant"),
        ("save_new_prompt", "user"),
    ];
    let actions = ["ACT/add-dir", "ACT/scratch_pad_load", "ACT/scratch_pad_save_as"];
    assert_eq!(listed(&mut client, "prompts"), [&texts.map(|(name, _)| name)[..], &actions].concat());
    let tools = json!(client.tools()).to_string();
    for (name, role) in texts {
        let message = &client.request("prompts/get", json!({"name": name}))["result"]["messages"][0];
        assert_eq!(message["role"], role, "{name}");
        let quoted = message["content"]["text"].as_str().unwrap().split('`').skip(1).step_by(2);
        for word in quoted.filter(|word| word.contains('_') && !word.contains('.')) {
            assert!(tools.contains(&format!("\"{word}\"")), "{name} names {word}");
        }
    }
}

#[test]
fn resuming_a_chat_has_a_default_key() {
    assert_reply(
        prompt(&mut World::new().client(), "chat-session-resume", json!({})),
        expect![[r#"
        We are continuing earlier work in <root>/project. Catch up first:

        1. Read PROJECT_SUMMARY.md with `read_file`, if it exists.
        2. Call `clojure_inspect_project`.
        3. Get the summary of our last conversation with `scratch_pad`: `op` "get_path", `path` ["chat_session_summary"]. If that gives nil, use `op` "inspect" to see which keys there are, and ask me which to use.

        Then tell me in a few lines where the work stands and what you would do next. Change nothing until I answer.
    "#]],
    );
}

#[test]
fn summarizing_a_chat_quotes_its_key() {
    let text = prompt(&mut World::new().client(), "chat-session-summarize", json!({"chat_session_key": "a\"b"}));
    assert_reply(
        text,
        expect![[r#"
        Summarise this conversation so that a new one, with no memory of it, can carry on the work. Include:

        - the goal, and any constraints or preferences that I stated;
        - what is done, with the files and functions that changed;
        - decisions and their reasons, and what was tried and failed;
        - the state of the REPL and the tests;
        - what is left, with the next step first.

        Store it as one string with `scratch_pad`: `op` "set_path", `path` ["a\"b"]. The pad outlives this conversation and any restart. Then confirm in one line, naming the key.
    "#]],
    );
}

#[test]
fn saving_a_prompt_names_the_project_and_keeps_its_example_template() {
    assert_reply(
        prompt(&mut World::new().client(), "save_new_prompt", json!({})),
        expect![[r#"
            Help me add a reusable prompt, or change one that I have.

            Ask what it should do, unless our conversation makes that plain. Agree with me on its name, a one-line description, its text, and which parts become arguments. Ask where it belongs: <root>/project/.clojure-mcp/config.edn for this project, or ~/.clojure-mcp/config.edn for all of mine.

            Prompts are entries of `:prompts` in that file's one map:

            ```clojure
            {:prompts {"review-ns" {:description "Review a namespace"
                                    :args [{:name "ns" :description "The namespace" :required? true}
                                           {:name "focus" :description "What to look at most"}]
                                    :content "Review {{ns}}.{{#focus}} Look above all at {{focus}}.{{/focus}}"}}}
            ```

            The text is a Mustache template, and nothing in it is HTML-escaped. For a long one, give `:file-path`, relative to the project, in place of `:content`.

            Read the file first and keep everything else in it. Show me the entry before you save it. If the tools may not write that file, give me the text to paste. A prompt in my own file is available at once; one in the project's waits until I run `clj-mcp trust`.
        "#]],
    );
}

fn world_with_prompts() -> World {
    let world = World::new();
    world.write("doc/review.md", "\u{feff}Review {{ns}}.\r\n{{#focus}}\r\nAbove all {{{focus}}}.\r\n{{/focus}}\r\n");
    world.write(
        CONFIG,
        r#"{:disable-prompts ["save_new_prompt"]
            :prompts {"review" {:description "Review" :file-path "doc/review.md"
                                :args [{:name "ns" :description "Which" :required? true} {:name "focus" :description "On"}]}
                      "plan-and-execute" {:description "Ours" :content "Just do it."}
                      "lost" {:description "Lost" :file-path "absent.md"}}}"#,
    );
    world.run(&["trust"]).ok();
    world
}

#[test]
fn custom_prompts_render_their_arguments_as_given() {
    let world = world_with_prompts();
    let mut client = world.client();
    let names = listed(&mut client, "prompts");
    assert_eq!((names.len(), &names[7..]), (9, &["review".to_string(), "plan-and-execute".into()][..]));
    assert_eq!(prompt(&mut client, "review", json!({"ns": "a->b<&>"})), "Review a->b<&>.\n");
    assert_eq!(prompt(&mut client, "review", json!({"ns": "a", "focus": "{{ns}}"})), "Review a.\nAbove all {{ns}}.\n");
    assert_eq!(prompt(&mut client, "plan-and-execute", json!({})), "Just do it.");
}

#[test]
fn a_prompt_that_lacks_an_argument_or_its_file_or_is_disabled_is_refused() {
    let world = world_with_prompts();
    let mut client = world.client();
    let errors = table(["review", "lost", "save_new_prompt"], |name| {
        client.request("prompts/get", json!({"name": name}))["error"].to_string()
    });
    assert_reply(
        errors,
        expect![[r#"
        > review
        {"code":-32602,"message":"The prompt review needs `ns`."}
        > lost
        {"code":-32602,"message":"There is no prompt named lost."}
        > save_new_prompt
        {"code":-32602,"message":"There is no prompt named save_new_prompt."}
    "#]],
    );
}

#[test]
fn a_prompt_appears_with_its_file() {
    let world = world_with_prompts();
    let mut client = world.client();
    assert!(!listed(&mut client, "prompts").contains(&"lost".into()));
    world.write("absent.md", "Found.");
    client.message("notifications/prompts/list_changed");
    assert_eq!(prompt(&mut client, "lost", json!({})), "Found.");
}

#[test]
fn an_added_directory_is_for_that_client_alone() {
    let world = World::new();
    let read = json!({"path": world.write(beside(&world, "lib/a.txt"), "text")});
    let mut client = world.client();
    assert_reply(
        prompt(&mut client, "ACT/add-dir", json!({"directory": "../absent"})),
        expect!["ACT/add-dir failed: <root>/absent is not a directory"],
    );
    let refusal = client.err("read_file", read.clone());
    assert_reply(
        &refusal,
        expect![
            "<root>/lib/a.txt is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`."
        ],
    );
    assert_reply(
        prompt(&mut client, "ACT/add-dir", json!({"directory": "../lib"})),
        expect!["The tools may now use <root>/lib, until this client disconnects."],
    );
    world.write(CONFIG, "{:cljfmt false}");
    client.ok("read_file", read.clone());
    assert_eq!(world.client().err("read_file", read), refusal);
}

fn save_pad(client: &mut Shim, file: &str) -> String {
    prompt(client, "ACT/scratch_pad_save_as", json!({"file_path": file}))
}

#[test]
fn the_pad_is_saved_over_its_own_earlier_copy() {
    let world = World::new();
    let mut client = world.client();
    let replies = table([json!([1]), json!([1, 2])], |steps| {
        client.ok("scratch_pad", json!({"op": "set_path", "path": ["steps"], "value": steps}));
        save_pad(&mut client, "copy.edn")
    });
    assert_reply(
        replies,
        expect![[r#"
        > [1]
        Saved the scratch pad to <root>/project/.clojure-mcp/copy.edn. It holds:
        {"steps" [...1_elements]}
        > [1,2]
        Saved the scratch pad to <root>/project/.clojure-mcp/copy.edn. It holds:
        {"steps" [...2_elements]}
    "#]],
    );
    assert_eq!(world.read(".clojure-mcp/copy.edn"), r#"{"steps" [1 2]}"#);
}

#[test]
fn the_pad_is_not_saved_over_another_file_or_outside_the_project() {
    let world = World::new();
    let mut client = world.client();
    client.ok("scratch_pad", json!({"op": "set_path", "path": ["steps"], "value": [1]}));
    save_pad(&mut client, "copy.edn");
    world.write("deps.edn", "{:paths []}");
    assert_reply(
        table(["../deps.edn", "../../out.edn"], |file| save_pad(&mut client, file)),
        expect![[r#"
        > ../deps.edn
        ACT/scratch_pad_save_as failed: <root>/project/deps.edn holds something that was not loaded into the pad. Remove it, or choose another name.
        > ../../out.edn
        ACT/scratch_pad_save_as failed: <root>/project/.clojure-mcp/../../out.edn, that is <root>/out.edn, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
    "#]],
    );
    assert_eq!(world.read("deps.edn"), "{:paths []}");
    assert!(!beside(&world, "out.edn").exists());
}

#[test]
fn the_pad_is_loaded_from_its_default_file_or_a_named_one() {
    let world = World::new();
    let mut client = world.client();
    let mut load = |arguments| prompt(&mut client, "ACT/scratch_pad_load", arguments);
    assert_reply(
        load(json!({})),
        expect!["ACT/scratch_pad_load failed: There is no such file: <root>/project/.clojure-mcp/scratch_pad.edn"],
    );
    world.write(".clojure-mcp/scratch_pad.edn", r#"{"old" {"a" 1}}"#);
    world.write(".clojure-mcp/copy.edn", r#"{"steps" [1 2]}"#);
    assert_reply(
        table([json!({}), json!({"file_path": "copy.edn"})], load),
        expect![[r#"
        > {}
        Loaded the scratch pad from <root>/project/.clojure-mcp/scratch_pad.edn. It holds:
        {"old" {... ...1_entries}}
        > {"file_path":"copy.edn"}
        Loaded the scratch pad from <root>/project/.clojure-mcp/copy.edn. It holds:
        {"steps" [...2_elements]}
    "#]],
    );
}

#[test]
fn renders_mustache_and_leaves_clojure_alone() {
    let values = [("f", "(-> a <b> \"{{f}}\")"), ("n", "1"), ("blank", "")];
    let values = values.map(|(name, value)| (name.into(), value.into())).into();
    for (template, rendered) in [
        ("{{f}}", "(-> a <b> \"{{f}}\")"),
        ("{{ n }}{{{n}}}{{& n}}{{absent}}é", "111é"),
        ("a\n  {{#n}}\nis {{.}}\n{{/n}}\n{{^n}}\nnot {{n}}\n{{/n}}\nz", "a\nis 1\nz"),
        ("{{#blank}}a{{#n}}b{{/n}}c{{/blank}}{{^blank}}none{{/blank}}{{! a: note }}", "none"),
        ("(fn [{{:keys [a]} :b}] #{{:x {{n}}}})", "(fn [{{:keys [a]} :b}] #{{:x 1}})"),
        ("{{=<% %>=}}<% n %> {{n}}", "1 {{n}}"),
        ("{{n", "{{n"),
    ] {
        assert_eq!(template::render(template, &values), rendered, "{template}");
    }
}
