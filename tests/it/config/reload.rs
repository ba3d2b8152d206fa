//! Config follows its files, and clients are told.

use super::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

#[test]
fn a_client_is_told_as_the_file_comes_changes_and_goes() {
    let world = World::new();
    let mut client = world.client();
    let everything = client.tool_names();
    for round in ["clojure_eval", "repl_output"] {
        world.write(CONFIG, format!("{{:enable-tools [:{round}]}}"));
        client.message(TOOLS_CHANGED);
        assert_eq!(client.tool_names(), [round]);

        let draft = world.write("draft", "{:enable-tools [:scratch_pad] :enable-prompts []}");
        std::fs::rename(draft, world.project.join(CONFIG)).unwrap();
        client.message("notifications/prompts/list_changed");
        client.message(TOOLS_CHANGED);
        assert_eq!(client.tool_names(), ["scratch_pad"]);

        std::fs::remove_dir_all(world.project.join(".clojure-mcp")).unwrap();
        client.message("notifications/prompts/list_changed");
        client.message(TOOLS_CHANGED);
        assert_eq!(client.tool_names(), everything);
    }
}

#[test]
fn a_linked_user_config_is_followed_at_its_target() {
    let world = World::new();
    let target = world.write(world.home.join("dotfiles/mcp.edn"), "{}");
    std::fs::create_dir(world.home.join(".clojure-mcp")).unwrap();
    std::os::unix::fs::symlink(&target, world.home.join(CONFIG)).unwrap();
    let mut client = world.client();
    for tool in ["clojure_eval", "scratch_pad"] {
        world.write(&target, format!("{{:enable-tools [:{tool}]}}"));
        client.message(TOOLS_CHANGED);
        assert_eq!(client.tool_names(), [tool]);
    }
}

#[test]
fn no_call_sees_an_old_config_however_soon_it_follows() {
    let world = World::new();
    let mut client = world.client();
    for round in 0..200 {
        // Both names are as long, so only the file's time could tell them apart.
        let tool = ["scratch_pad", "repl_output"][round % 2];
        world.write(CONFIG, format!("{{:enable-tools [:{tool}]}}"));
        assert_eq!(client.tool_names(), [tool]);
    }
}

#[test]
fn a_file_that_breaks_keeps_its_restrictions_and_is_reported_once() {
    let world = World::new();
    world.write(CONFIG, "{:enable-tools [:scratch_pad]}");
    let mut client = world.client();
    world.write(CONFIG, "{:enable-tools [:scratch_pad]");
    assert_eq!(client.tool_names(), ["scratch_pad"]);
    let inspect = json!({"op": "inspect"});
    assert_reply(
        client.ok("scratch_pad", inspect.clone()),
        expect![[r#"
        {}
        ;; A config file is broken, so its last good version is in force. <root>/project/.clojure-mcp/config.edn: line 1, column 1: `{` is never closed"#]],
    );
    assert_eq!(client.ok("scratch_pad", inspect), "{}");
    assert_reply(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![[r#"
        clojure_eval is not enabled for this session. The user can enable it with `:add-tools [:clojure_eval]`.
        ;; A config file is broken, so its last good version is in force. <root>/project/.clojure-mcp/config.edn: line 1, column 1: `{` is never closed"#]],
    );
}

#[test]
fn a_client_that_comes_while_the_file_is_broken_waits_for_it_to_be_mended() {
    let world = World::new();
    world.write(CONFIG, "{:enable-tools [:scratch_pad]}");
    // The last good version is this client's alone.
    let _earlier = world.client();
    world.write(CONFIG, "{:enable-tools [:scratch_pad]");
    let (mut newcomer, inspect) = (world.client(), json!({"op": "inspect"}));
    assert_reply(
        newcomer.err("scratch_pad", inspect.clone()),
        expect!["<root>/project/.clojure-mcp/config.edn: line 1, column 1: `{` is never closed"],
    );
    world.write(CONFIG, "{:enable-tools [:scratch_pad]}");
    newcomer.message(TOOLS_CHANGED);
    assert_eq!(newcomer.ok("scratch_pad", inspect), "{}");
}

#[test]
fn the_python_sdk_sees_its_tools_change_in_both_protocol_eras() {
    let world = World::new();
    world.run(&["daemon", "start"]).ok();
    for mode in ["legacy", "auto"] {
        for server in [env!("CARGO_BIN_EXE_clj-mcp"), world.status()["url"].as_str().unwrap()] {
            let config = world.write(CONFIG, "{:enable-tools [:clojure_eval]}");
            let mut python = world.program(runtimes::tool("python/bin/python"));
            python
                .args(["-c", include_str!("follow_tools.py"), mode, server])
                .arg(config)
                .arg(world.state().join("token"));
            assert_eq!(Ran::of(&mut python, b"").ok(), "clojure_eval\nscratch_pad\n", "{mode} {server}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn watches_go_with_their_sessions() {
    let world = World::new();
    world.write(CONFIG, "{}");
    let clients = [world.client(), world.client()];
    let descriptors = format!("/proc/{}/fdinfo", world.daemon_pid());
    let watches = || -> usize {
        let infos = std::fs::read_dir(&descriptors).unwrap().flat_map(|file| std::fs::read_to_string(file?.path()));
        infos.map(|info| info.matches("inotify wd:").count()).sum()
    };
    eventually("the project, its config folder and the home to be watched", || (watches() == 3).then_some(()));
    drop(clients);
    eventually("the watches to go", || (watches() == 0).then_some(()));
}
