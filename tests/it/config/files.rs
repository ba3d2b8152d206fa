//! Where config comes from, and how its layers combine.

use super::*;

fn instructions(world: &World, options: &[&str]) -> Value {
    Shim::spawn(world.command(&["stdio"]).args(options)).initialize()["instructions"].clone()
}

#[test]
fn with_no_config_the_instructions_are_our_own() {
    let text = instructions(&World::new(), &[]);
    assert!((200..2048).contains(&text.as_str().unwrap().len()));
    assert_reply(
        text.as_str().unwrap(),
        expect![[r#"
            These tools work on a Clojure project. Its REPL outlasts this conversation, and may be shared.

            - Try code with clojure_eval before you save it; vars stay between calls. If no REPL runs, start one with clojure_repl. repl_output has late output and the rest of a cut reply.
            - read_file collapses a Clojure file to its signatures; name_pattern or content_pattern expands forms. Read a file before you change it. clojure_edit changes a top-level form by name. clojure_edit_replace_sexp changes an expression. If delimiters are unbalanced, run paren_repair rather than counting them.
            - To rename or move anything, or to mend an ns form, call clojure_refactor once rather than editing each use. It also undoes an edit made here. clojure_check finds unresolved names and broken callers in the whole project at once.
            - After editing, run clojure_test, not the project's test command: it runs the affected tests in a warm JVM of their own. clojure_reload brings your REPL up to date. To see calls and locals, use clojure_trace rather than adding prints.
            - clojure_lookup gives a name's doc, source or usages. deps_list, deps_grep and deps_read look inside dependencies.
            - scratch_pad keeps plans and notes across conversations.

            An error says what to send next. `clj-mcp trust` is for the user to run, not you."#]],
    );
}

#[test]
fn each_layer_wins_over_those_below_it() {
    let world = World::new();
    user_config(&world, r#"{:mcp-instructions "user"}"#);
    assert_eq!(instructions(&world, &[]), "user");
    world.write(beside(&world, CONFIG), r#"{:mcp-instructions "parent"}"#);
    world.run(&["trust"]).ok();
    assert_eq!(instructions(&world, &[]), "parent");
    world.write(CONFIG, r#"{:mcp-instructions "project"}"#);
    world.run(&["trust"]).ok();
    assert_eq!(instructions(&world, &[]), "project");
    world.write("other.edn", "{}");
    assert_eq!(instructions(&world, &[":config-file", "other.edn"]), "user");
    assert_reply(
        instructions(&world, &[":config-profile", ":repl"]).as_str().unwrap(),
        expect![[r#"
        These tools work on a Clojure project. Its REPL outlasts this conversation, and may be shared.

        - Try code with clojure_eval before you save it; vars stay between calls. list_nrepl_ports finds running REPLs. repl_output has late output and the rest of a cut reply.
        - If delimiters are unbalanced, run paren_repair rather than counting them.
        - (require 'the.ns :reload) loads your edits.

        An error says what to send next. `clj-mcp trust` is for the user to run, not you."#]],
    );
    assert_eq!(instructions(&world, &[":config-profile", ":repl", ":mcp-instructions", "a, b; c"]), "a, b; c");
    assert_eq!(instructions(&world, &[":mcp-instructions", "false"]), Value::Null);
}

#[test]
fn maps_merge_and_vectors_replace() {
    let world = World::new();
    user_config(
        &world,
        r#"{:tools-config {:scratch-pad {:description "mine"} :clojure_eval {:description "kept"}}
            :enable-tools [:scratch_pad :clojure_eval :repl_output]}"#,
    );
    world.write(
        CONFIG,
        r#"{:tools-config {:scratch_pad {:description "ours"}} :enable-tools [:clojure_eval :scratch_pad]}"#,
    );
    world.run(&["trust"]).ok();
    let descriptions: Vec<Value> = world.client().tools().iter().map(|tool| tool["description"].clone()).collect();
    assert_eq!(descriptions, ["kept", "ours"]);
}

#[test]
fn config_as_people_save_it_acts_like_the_clean_file() {
    let world = World::new();
    let everything = sorted_tools(&mut world.client());
    for text in ["", "\u{feff}", ";; nothing yet\r\n", "{}", "#_{:enable-tools []}", "{:enable-tools nil}"] {
        world.write(CONFIG, text);
        let mut client = world.client();
        assert_eq!(sorted_tools(&mut client), everything, "{text:?}");
        assert!(!any_call(&mut client).is_error, "{text:?}");
    }
    for text in [
        "{:enable-tools [:clojure_eval :scratch_pad] :mcp-instructions \"a\nb\"}",
        "\u{feff}{:enable-tools [:clojure_eval ; one\r\n :scratch_pad]\r\n :mcp-instructions \"a\r\nb\"}\r\n",
        "{:enable-tools [:clojure-eval, \"scratch-pad\", #_:bash], #_#_:cljfmt 3 :mcp-instructions \"a\\nb\",}",
        "^:mine {:enable-tools #{clojure_eval :scratch_pad}\t:mcp-instructions \"a\nb\"} ; end",
    ] {
        user_config(&world, text);
        assert_eq!(sorted_tools(&mut world.client()), ["clojure_eval", "scratch_pad"], "{text:?}");
        assert_eq!(instructions(&world, &[]), "a\nb", "{text:?}");
    }
}

#[test]
fn read_replies_can_be_made_smaller() {
    let world = World::new();
    world.write("long.txt", "a line of text\n".repeat(6000));
    let reply = world.client_with(&[":max-read-bytes", "8000"]).ok("read_file", json!({"path": "long.txt"}));
    assert!((7500..8500).contains(&reply.len()), "{}", reply.len());
    assert_reply(
        view(abridged(reply)),
        expect![[r#"
            --- view
                 1	a line of text
                 2	a line of text
            <359 similar lines>
               362	a line of text
               363	a line of text
            File truncated: showing 363 of 6000 lines. Go on with `line_offset: 363`."#]],
    );
}

/// The user's config and the approved config of the parent folder each have a start command.
fn world_with_start_commands() -> World {
    let world = World::new();
    user_config(&world, &format!(r#"{{:mcp-instructions "user" :start-nrepl-cmd {}}}"#, start_command("user")));
    world.write(beside(&world, CONFIG), format!("{{:start-nrepl-cmd {}}}", start_command("parent")));
    world.run(&["trust"]).ok();
    world
}

#[test]
fn the_users_start_command_is_not_run_in_a_project_that_has_no_config() {
    let world = World::new();
    user_config(&world, &format!("{{:start-nrepl-cmd {}}}", start_command("user")));
    assert_reply(
        world.client().err("clojure_eval", json!({"code": "1"})),
        expect![
            "No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."
        ],
    );
}

#[test]
fn a_start_command_comes_from_a_parent_folder() {
    let world = world_with_start_commands();
    assert_eq!(instructions(&world, &[]), "user");
    assert_eq!(world.client().eval(r#"(System/getProperty "by")"#), r#""parent""#);
}

#[test]
fn a_start_command_does_not_stand_in_for_a_named_port() {
    let world = world_with_start_commands();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let reply = world.client_with(&[":port", &closed]).err("clojure_eval", json!({"code": "1"}));
    // Not every machine has an IPv6 loopback.
    let reply = mask(reply, r", \[::1\]:\d+ \(.*?\)", "");
    assert_reply(
        reply.replace(&closed, "<closed port>"),
        expect![
            "Failed to connect to nREPL server on port <closed port>: tried 127.0.0.1:<closed port> (connection refused). `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."
        ],
    );
}

#[test]
fn a_start_command_comes_from_a_named_file() {
    let world = world_with_start_commands();
    let named = world.write("second/named.edn", format!("{{:start-nrepl-cmd {}}}", start_command("named")));
    let mut client = world.client_with(&[":project-dir", "second", ":config-file", named.to_str().unwrap()]);
    assert_eq!(client.eval(r#"(System/getProperty "by")"#), r#""named""#);
}
