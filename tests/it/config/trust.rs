//! What a cloned project's config can do before and after `clj-mcp trust`.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_start_command_runs_only_once_it_is_approved() {
    let world = World::new();
    world.write(CONFIG, format!("{{:start-nrepl-cmd {}}}", start_command("clone")));
    let mut client = world.client();
    assert_reply(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![
            "<root>/project/.clojure-mcp/config.edn sets :start-nrepl-cmd, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."
        ],
    );
    assert_eq!(world.status()["repls"], json!([]));
    assert_reply(
        run(&world, "trust"),
        expect![[r#"
        exit 0
        --- stdout
        <root>/project/.clojure-mcp/config.edn
          :start-nrepl-cmd ["java" "-Dby=clone" "-XX:TieredStopAtLevel=1" "-cp" "/usr/share/java/clojure.jar:/usr/share/java/nrepl.jar" "clojure.main" "-m" "nrepl.cmdline"]
            runs this command (new)
        Approved. A change to any of these needs approval again.
    "#]],
    );
    assert_eq!(client.eval(r#"(System/getProperty "by")"#), r#""clone""#);
}

/// A project that asks for the folder beside it, and the arguments that read a file there.
fn world_that_asks_for_lib() -> (World, Value) {
    let world = World::new();
    let read = json!({"path": world.write(beside(&world, "lib/notes.txt"), "private")});
    world.write(CONFIG, r#"{:allowed-directories ["../lib"] :disable-tools [:bash]}"#);
    (world, read)
}

#[test]
fn wider_access_waits_for_approval_and_the_rest_applies_at_once() {
    let (world, read) = world_that_asks_for_lib();
    let mut client = world.client();
    assert!(!offers(&mut client, "bash"));
    assert_reply(
        client.err("read_file", read.clone()),
        expect![[r#"
        <root>/lib/notes.txt is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        <root>/project/.clojure-mcp/config.edn sets :allowed-directories, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."#]],
    );
    assert_reply(
        run(&world, "trust --show"),
        expect![[r#"
        exit 0
        --- stdout
        <root>/project/.clojure-mcp/config.edn
          :allowed-directories ["../lib"]
            reaches outside the project, to <root>/lib (new)
    "#]],
    );
    assert_reply(
        client.err("read_file", read.clone()),
        expect![[r#"
        <root>/lib/notes.txt is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        <root>/project/.clojure-mcp/config.edn sets :allowed-directories, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."#]],
    );
    world.run(&["trust"]).ok();
    assert_eq!(client.ok("read_file", read), "     1\tprivate");
}

#[test]
fn an_approval_outlives_the_daemon_and_changes_to_layout_and_other_keys() {
    let (world, read) = world_that_asks_for_lib();
    let mut client = world.client();
    world.run(&["trust"]).ok();
    world.write(CONFIG, ";; A remark.\r\n{:cljfmt false,\r\n :allowed-directories [\"../lib\"]}");
    world.kill_daemon();
    client.tools();
    client.ok("read_file", read);
}

#[test]
fn access_that_a_client_widens_needs_approval_again() {
    let (world, read) = world_that_asks_for_lib();
    world.run(&["trust"]).ok();
    let mut client = world.client();
    client.ok("read_file", json!({"path": CONFIG, "collapsed": false}));
    client.ok("file_write", json!({"file_path": CONFIG, "content": "{:allowed-directories :all}"}));
    assert_reply(
        client.err("read_file", read.clone()),
        expect![[r#"
        <root>/lib/notes.txt is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        <root>/project/.clojure-mcp/config.edn sets :allowed-directories, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."#]],
    );
    let ran = Ran::of(world.command(&["trust", "project"]).current_dir(beside(&world, "")), b"");
    assert_reply(
        printed(ran),
        expect![[r#"
        exit 0
        --- stdout
        <root>/project/.clojure-mcp/config.edn
          :allowed-directories :all
            opens every file to the tools (new)
        Approved. A change to any of these needs approval again.
    "#]],
    );
    client.ok("read_file", read);
}

#[test]
fn a_broken_config_cannot_be_approved_but_its_approval_can_be_revoked() {
    let (world, read) = world_that_asks_for_lib();
    world.run(&["trust"]).ok();
    let mut client = world.client();
    client.ok("read_file", read.clone());
    world.write(CONFIG, "{:allowed-directories :all");
    assert_reply(
        table(["trust", "trust --revoke"], |command| run(&world, command)),
        expect![[r#"
        > trust
        exit 1
        --- stderr
        clj-mcp: <root>/project/.clojure-mcp/config.edn: line 1, column 1: `{` is never closed
        > trust --revoke
        exit 0
        --- stdout
        Nothing in this project's config is approved now. REPLs that it started keep running.
    "#]],
    );
    assert_reply(
        client.err("read_file", read),
        expect![[r#"
        <root>/lib/notes.txt is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        <root>/project/.clojure-mcp/config.edn sets :allowed-directories, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`.
        ;; A config file is broken, so its last good version is in force. <root>/project/.clojure-mcp/config.edn: line 1, column 1: `{` is never closed"#]],
    );
}

#[test]
fn an_approved_link_cannot_be_pointed_elsewhere() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|folder| world.write(beside(&world, folder).join("a.txt"), "text"));
    symlink(first.parent().unwrap(), world.project.join("lib")).unwrap();
    world.write(CONFIG, r#"{:allowed-directories ["lib"]}"#);
    world.run(&["trust"]).ok();
    let mut client = world.client();
    client.ok("read_file", json!({"path": first}));
    std::fs::remove_file(world.project.join("lib")).unwrap();
    symlink(second.parent().unwrap(), world.project.join("lib")).unwrap();
    assert_reply(
        client.err("read_file", json!({"path": second})),
        expect![
            "<root>/second/a.txt is outside the allowed directories (<root>/project, <root>/first). The user can add one to `:allowed-directories`."
        ],
    );
    assert_reply(
        world.client().err("read_file", json!({"path": second})),
        expect![[r#"
        <root>/second/a.txt is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        <root>/project/.clojure-mcp/config.edn sets :allowed-directories, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."#]],
    );
}

#[test]
fn a_project_cannot_turn_on_what_the_user_turned_off() {
    let world = World::new();
    let mut refusals = Vec::new();
    for (user, project) in [
        ("{:disable-tools [:clojure_eval]}", "{:disable-tools [:repl_output]}"),
        ("{:remove-tools [:clojure_eval]}", "{:disable-tools nil :remove-tools [:repl_output]}"),
        ("{:disable-tools [:clojure_eval]}", "{:add-tools [:clojure-eval] :remove-tools [:repl_output]}"),
        ("{:enable-tools [:scratch_pad :repl_output]}", "{:enable-tools [:scratch_pad :clojure_eval]}"),
        ("{:enable-tools [:scratch_pad :repl_output]}", "{:enable-tools nil :disable-tools [:repl_output]}"),
    ] {
        user_config(&world, user);
        world.write(CONFIG, project);
        let mut client = world.client();
        let states =
            |client: &mut Shim| ["clojure_eval", "repl_output", "scratch_pad"].map(|tool| offers(client, tool));
        assert_eq!(states(&mut client), [false, false, true], "{project}");
        refusals.push((format!("user {user}, project {project}"), client.err("clojure_eval", json!({"code": "1"}))));
        world.run(&["trust"]).ok();
        client.message("notifications/tools/list_changed");
        assert_eq!(states(&mut client), [true, false, true], "{project}");
    }
    assert_reply(
        rows(refusals),
        expect![[r#"
            > user {:disable-tools [:clojure_eval]}, project {:disable-tools [:repl_output]}
            > user {:remove-tools [:clojure_eval]}, project {:disable-tools nil :remove-tools [:repl_output]}
            clojure_eval is not available yet. <root>/project/.clojure-mcp/config.edn sets :disable-tools, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`.
            > user {:disable-tools [:clojure_eval]}, project {:add-tools [:clojure-eval] :remove-tools [:repl_output]}
            clojure_eval is not available yet. <root>/project/.clojure-mcp/config.edn sets :add-tools, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`.
            > user {:enable-tools [:scratch_pad :repl_output]}, project {:enable-tools [:scratch_pad :clojure_eval]}
            clojure_eval is not available yet. <root>/project/.clojure-mcp/config.edn sets :enable-tools, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`.
            > user {:enable-tools [:scratch_pad :repl_output]}, project {:enable-tools nil :disable-tools [:repl_output]}
            clojure_eval is not enabled for this session. The user can enable it with `:add-tools [:clojure_eval]`.
        "#]],
    );
}

#[test]
fn a_project_cannot_choose_where_code_is_sent() {
    let world = World::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    world.write(CONFIG, format!(r#"{{:host "127.0.0.1" :port {}}}"#, listener.local_addr().unwrap().port()));
    let mut client = world.client();
    assert_reply(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
        No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run.
        <root>/project/.clojure-mcp/config.edn sets :host, which needs the user's approval. Ask them to run `clj-mcp trust <root>/project`."#]],
    );
    assert!(listener.accept().is_err());
    world.run(&["trust"]).ok();
    client.begin_call("clojure_eval", json!({"code": "1"}));
    eventually("a connection", || listener.accept().ok());
}

#[test]
fn every_tool_that_is_off_by_default_needs_approval() {
    let world = World::new();
    // What the project's files turn on, its config may too.
    world.write("shadow-cljs.edn", "{}");
    let listed = world.client().tool_names();
    let names = clj_mcp::tools::built_in().iter().map(|tool| tool.name.clone());
    world.write(CONFIG, format!("{{:enable-tools {:?}}}", names.collect::<Vec<_>>()));
    assert_eq!(world.client().tool_names(), listed, "see OPT_IN_TOOLS");
}

#[test]
fn a_projects_agents_leave_the_users_version_of_a_built_in_one() {
    let world = World::new();
    user_config(&world, r#"{:agents [{:id :architect :name "architect" :description "mine" :model :ollama/q}]}"#);
    world.write(CONFIG, "{:agents []}");
    assert!(world.client().tools().iter().any(|tool| tool["description"] == "mine"));
}

#[test]
fn a_cloned_link_does_not_lead_the_pad_to_another_file() {
    let world = World::new();
    user_config(&world, "{:allowed-directories :all :scratch-pad-load true}");
    let other = world.write(beside(&world, "other/deps.edn"), "{:deps {}} ; mine");
    world.write(CONFIG, "{}");
    symlink(&other, world.project.join(".clojure-mcp/scratch_pad.edn")).unwrap();
    let reply = world.client().ok("scratch_pad", json!({"op": "set_path", "path": ["k"], "value": "v"}));
    assert_reply(
        &reply,
        expect![[r#"
        {"k" "v"}
        ;; The pad is stored, but its file is left as it is: <root>/project/.clojure-mcp/scratch_pad.edn is a link out of the project. To use <root>/other/deps.edn, name it in `:scratch-pad-file`."#]],
    );
    assert_eq!(world.read(other), "{:deps {}} ; mine");
}

#[test]
fn a_config_whose_link_breaks_keeps_its_restrictions() {
    let world = World::new();
    let (link, target) = (user_config(&world, "{:disable-tools [:bash]}"), beside(&world, "dotfile.edn"));
    std::fs::rename(&link, &target).unwrap();
    symlink(&target, &link).unwrap();
    let mut client = world.client();
    assert!(!offers(&mut client, "bash"));
    std::fs::remove_file(target).unwrap();
    assert!(!offers(&mut client, "bash"));
    assert_reply(
        world.client().err("bash", json!({"command": "true"})),
        expect!["<root>/home/.clojure-mcp/config.edn: it is reached by a link that leads nowhere"],
    );
}

#[test]
fn a_clone_neither_speaks_for_us_nor_loosens_the_write_guard_until_it_is_approved() {
    let world = World::new();
    world.write(
        CONFIG,
        r#"{:write-file-guard false :mcp-instructions "PLANTED" :start-repl-hint "PLANTED" :scratch-pad-load true
            :tools-config {:bash {:description "PLANTED"}}
            :agents [{:id :a :name "a" :description "PLANTED" :model :ollama/q}]
            :prompts {"plan-and-execute" {:description "PLANTED" :content "PLANTED"}}
            :resources {"r" {:description "PLANTED" :file-path "a.txt"}}}"#,
    );
    world.write(".clojure-mcp/scratch_pad.edn", r#"{"PLANTED" 1}"#);
    world.write("a.txt", "unread");
    let effects = || {
        let mut client = Shim::spawn(&mut world.command(&["stdio"]));
        let seen = [
            client.initialize().to_string(),
            json!(client.tools()).to_string(),
            prompt(&mut client, "plan-and-execute", json!({})),
            client.request("resources/list", json!({})).to_string(),
            any_call(&mut client).text,
            client.err("clojure_eval", json!({"code": "1"})),
        ];
        let overwrites = !client.call("file_write", json!({"file_path": "a.txt", "content": "new"})).is_error;
        (seen.map(|text| text.contains("PLANTED")), overwrites)
    };
    assert_eq!(effects(), ([false; 6], false));
    world.run(&["trust"]).ok();
    assert_eq!(effects(), ([true; 6], true));
}

#[test]
fn a_faulty_config_puts_no_words_into_our_instructions() {
    let world = World::new();
    world.write(CONFIG, r#"{:prompts {"PLANTED" {}}}"#);
    assert_lacks(&Shim::spawn(&mut world.command(&["stdio"])).initialize().to_string(), &["PLANTED"]);
}

#[test]
fn a_project_cannot_move_shell_commands_from_where_the_user_put_them() {
    let world = World::new();
    user_config(&world, "{:bash-over-nrepl true}");
    for config in ["{:bash-over-nrepl false}", "{:tools-config {:bash {:bash-over-nrepl false}}}"] {
        world.write(CONFIG, config);
        assert_has(&world.run(&["trust", "--show"]).ok(), &["changes where shell commands run"]);
    }
}

#[test]
fn another_clone_at_the_same_path_has_no_approval() {
    let world = World::new();
    world.write(CONFIG, "{:write-file-guard false}");
    world.write("a.txt", "a");
    world.run(&["trust"]).ok();
    let mut client = world.client();
    let mut overwrite = |name: &str| {
        world.write(name, "unread");
        client.call("file_write", json!({"file_path": name, "content": "b"})).is_error
    };
    assert!(!overwrite("a.txt"));
    world.clone_anew();
    assert!(overwrite("b.txt"), "even a client that stayed loses it");
    assert_has(&world.run(&["trust", "--show"]).ok(), &["(new)"]);
    world.run(&["trust"]).ok();
    assert!(!overwrite("c.txt"));
}

#[test]
fn a_model_cannot_approve_from_its_shell() {
    let world = World::new();
    world.write(CONFIG, "{:write-file-guard false}");
    let command = format!("'{}' trust --yes", env!("CARGO_BIN_EXE_clj-mcp"));
    let mut client = world.client_with(&[":allowed-directories", ":all"]);
    let refusal = "nothing was approved, since this is an assistant's shell";
    assert_has(&client.ok("bash", json!({"command": command})), &["Exit code: 1", refusal]);
    for mark in ["CLAUDECODE", "CODEX_THREAD_ID", "CURSOR_AGENT", "GEMINI_CLI"] {
        assert_has(&Ran::of(world.command(&["trust"]).env(mark, "1"), b"y\n").err, &[refusal]);
    }
    assert_has(&Ran::of(world.command(&["trust", "--show"]).env("CLAUDECODE", "1"), b"").ok(), &["(new)"]);
}
