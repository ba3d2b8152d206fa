//! Which tools each client is offered.

use super::*;

#[test]
fn profiles_offer_exactly_their_lists() {
    let mut world = World::new();
    // Neither a key nor a ClojureScript project adds to them.
    world.set_env("ANTHROPIC_API_KEY", "unused");
    world.write("shadow-cljs.edn", "{:builds {:app {}}}");
    world.write("README.md", "");
    let repl = ["clojure_eval", "list_nrepl_ports", "paren_repair", "repl_output"];
    let assist = ["clojure_edit_replace_sexp", "deps_grep", "deps_list", "deps_read"];
    for (profile, extra) in [
        (":repl", vec![]),
        (":cli-assist", [&assist[..], &["clojure_edit"]].concat()),
        ("cli-assist-agent", [&assist[..], &["clojure_edit_agent"]].concat()),
        ("\"cli-assist-full\"", [&assist[..], &["clojure_edit", "read_file"]].concat()),
    ] {
        let mut expected = [&repl[..], &extra].concat();
        expected.sort();
        let mut client = world.client_with(&[":config-profile", profile]);
        assert_eq!(sorted_tools(&mut client), expected, "{profile}");
        assert_eq!((listed(&mut client, "prompts"), listed(&mut client, "resources")), (vec![], vec![]), "{profile}");
        let editor = client.tools().into_iter().find(|tool| tool["name"] == "clojure_edit_replace_sexp");
        let is_fallback = editor.is_some_and(|tool| tool["description"].as_str().unwrap().starts_with("A fallback"));
        assert_eq!(is_fallback, matches!(profile, ":cli-assist" | "cli-assist-agent"), "{profile}");
    }
}

#[test]
fn cli_assist_leaves_off_what_the_user_turned_off() {
    let world = World::new();
    user_config(
        &world,
        r#"{:disable-tools [:clojure_eval] :disable-prompts ["p"] :prompts {"p" {:description "d" :content "c"}}}"#,
    );
    let mut client = world.client_with(&[":config-profile", ":cli-assist"]);
    assert!(!offers(&mut client, "clojure_eval") && offers(&mut client, "paren_repair"));
    assert!(listed(&mut client, "prompts").is_empty());
}

#[test]
fn cli_assist_offers_clojurescript_once_a_build_is_named() {
    let world = World::new();
    world.write("shadow-cljs.edn", "{}");
    let options = [":config-profile", ":cli-assist", ":shadow-build", "app"];
    assert!(!offers(&mut world.client_with(&options[..2]), "clojurescript_eval"));
    assert!(offers(&mut world.client_with(&options), "clojurescript_eval"));
}

#[test]
fn clojurescript_comes_with_the_tests_in_a_project_that_has_builds() {
    for profile in [":cli-assist", ":repl"] {
        let (world, options) = (World::new(), [":config-profile", profile, ":add-tools", "[:clojure_test]"]);
        assert!(!offers(&mut world.client_with(&options), "clojurescript_eval"));
        world.write("shadow-cljs.edn", "{}");
        world.write("test/a_test.cljc", "(ns a-test (:require [clojure.test :as t])) (t/deftest a)");
        let mut client = world.client_with(&options);
        assert!(offers(&mut client, "clojurescript_eval"));
        assert_has(&client.err("clojure_test", json!({})), &["ClojureScript tests run in a watched build's runtime"]);
        world.write(world.home.join(".clojure-mcp/config.edn"), "{:disable-tools [:clojurescript_eval]}");
        assert!(!offers(&mut world.client_with(&options), "clojurescript_eval"));
    }
}

#[test]
fn the_toolbox_adds_to_the_default_tools() {
    let world = World::new();
    let (plain, mut toolbox) = (world.client().tool_names(), world.client_with(&[":config-profile", ":toolbox"]));
    let added: Vec<String> = toolbox.tool_names().into_iter().filter(|tool| !plain.contains(tool)).collect();
    assert_eq!((added.len(), toolbox.tool_names().len()), (10, plain.len() + 10), "{added:?}");
    assert_reply(
        prompt(&mut toolbox, "repl", json!({"code": "(-> 1 inc)"})),
        expect![[r#"
        Evaluate this in the REPL and tell me the result:

        (-> 1 inc)"#]],
    );
    assert!(offers(&mut world.client_with(&[":add-tools", "[:clj_kondo]"]), "clj-kondo"));
}

#[test]
fn options_then_variables_build_on_the_config_for_each_client_alone() {
    let world = World::new();
    world.write(CONFIG, "{:enable-tools [:clojure_eval :scratch_pad :repl_output] :disable-tools [\"repl_output\"]}");
    let mut clients = Vec::new();
    for (options, variables, expected) in [
        (&[][..], &[][..], &["clojure_eval", "scratch_pad"][..]),
        (&[":enable-tools", "[]"], &[], &[]),
        (&[":enable-tools", "[:runtime_status :repl_output]"], &[], &["runtime_status"]),
        (&[":disable-tools", "[:scratch-pad]"], &[], &["clojure_eval", "repl_output"]),
        (&[":remove-tools", "[:clojure_eval]"], &[], &["scratch_pad"]),
        (
            &[":add-tools", "[:repl_output :runtime_status]", ":remove-tools", "[:repl_output :scratch_pad]"],
            &[],
            &["clojure_eval", "repl_output", "runtime_status"],
        ),
        (&[":add-tools", "[:clojure_repl]"], &[("ENABLE_TOOLS", " runtime-status , repl_output")], &["runtime_status"]),
        (&[], &[("DISABLE_TOOLS", "clojure_eval"), ("ENABLE_TOOLS", "")], &["repl_output", "scratch_pad"]),
    ] {
        clients.push((Shim::start(world.command(&["stdio"]).args(options).envs(variables.iter().copied())), expected));
    }
    for (client, expected) in &mut clients {
        assert_eq!(sorted_tools(client), *expected);
        assert_eq!(any_call(client).is_error, !expected.contains(&"scratch_pad"));
    }
    assert_reply(
        any_call(&mut clients[1].0).text,
        expect![
            "scratch_pad is not enabled for this session. The user can enable it with `:add-tools [:scratch_pad]`."
        ],
    );
    let mut editor = world.http(&format!("project={}&remove-tools=[:scratch_pad]", world.project.display()));
    editor.initialize();
    assert_eq!(editor.tool_names(), ["clojure_eval"]);
}

#[test]
fn neither_a_profile_nor_the_entry_of_setup_turns_on_what_the_user_turned_off() {
    let world = World::new();
    world.run(&["setup", "cursor"]).ok();
    let entry: Value = world.read(world.home.join(".cursor/mcp.json")).parse().unwrap();
    let words = entry["mcpServers"]["clj-mcp"]["args"].as_array().unwrap();
    let of_setup: Vec<&str> = words[1..].iter().map(|word| word.as_str().unwrap()).collect();
    let of_pi = [":config-profile", ":repl", ":add-tools", "[:clojure_repl :clojure_test]"];
    for config in [
        "{:disable-tools [:clojure_repl :clojure_eval]}",
        "{:remove-tools [:clojure_repl :clojure_eval]}",
        "{:enable-tools [:clojure_test]}",
    ] {
        user_config(&world, config);
        for options in [&of_setup[..], &of_pi] {
            let mut client = world.client_with(options);
            let states = ["clojure_repl", "clojure_eval", "clojure_test"].map(|tool| offers(&mut client, tool));
            assert_eq!(states, [false, false, true], "{config} {options:?}");
        }
    }
}
