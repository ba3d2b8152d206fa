//! `clj-mcp doctor` finds each fault, and its fix mends it.

use serde_json::Value;

use crate::files::transcript::{printed, rows, without_build};
use crate::support::*;

/// The fault under `topic`, as its text and its fix.
#[track_caller]
fn fault(world: &World, topic: &str) -> String {
    let ran = world.run(&["doctor", "--json"]);
    let findings: Vec<Value> = serde_json::from_str(&ran.out).unwrap();
    let found = findings.iter().find(|finding| finding["topic"] == topic && finding["fix"].is_string());
    assert_eq!(ran.code, 1, "{}", ran.out);
    let found = found.unwrap_or_else(|| panic!("no fault under {topic}: {}", ran.out));
    without_build(format!("{}\nFix: {}", found["text"].as_str().unwrap(), found["fix"].as_str().unwrap()))
}

/// Runs the first command that the fix names, expects no fault to be left, and gives the fault that there was.
#[track_caller]
fn mend(world: &World, topic: &str) -> String {
    let fault = fault(world, topic);
    let command = fault.split("Run `clj-mcp ").nth(1).and_then(|rest| rest.split('`').next()).unwrap();
    world.run(&command.split(' ').collect::<Vec<_>>()).ok();
    assert_eq!(world.run(&["doctor"]).ok().lines().last(), Some("No faults."));
    fault
}

#[test]
fn a_fresh_installation_has_no_faults() {
    let world = World::new();
    for client in ["claude", "claude-desktop", "codex", "gemini", "cursor", "vscode", "pi"] {
        world.run(&["setup", client]).ok();
    }
    let report = mask(printed(world.run(&["doctor"])), r"pid \d+", "pid <pid>");
    // Which runtimes are installed depends on the machine.
    assert_reply(
        mask(report, "runtimes: .*", "runtimes: <found>"),
        expect![[r#"
            exit 0
            --- stdout
            ok    daemon: clj-mcpd <version>, pid <pid>, started just now
            ok    http: http://127.0.0.1:<port>/mcp
            ok    service: none; clients start the daemon when they need it
            ok    config: no files, so the defaults apply
            ok    runtimes: <found>
            ok    repl: /usr/bin/java would start one in <root>/project
            ok    claude: <root>/home/.claude.json
            ok    hook: <bin>/clj-mcp
            ok    claude-desktop: <root>/home/.config/Claude/claude_desktop_config.json
            ok    codex: <root>/home/.codex/config.toml
            ok    gemini: <root>/home/.gemini/settings.json
            ok    cursor: <root>/home/.cursor/mcp.json
            ok    vscode: <root>/home/.config/Code/User/mcp.json
            ok    pi: <root>/home/.pi/agent/settings.json
            No faults.
        "#]],
    );
}

#[test]
fn a_moved_program_is_mended_by_the_fix() {
    let world = World::new();
    let mut replies = Vec::new();

    for (command, file, topic) in [
        (&["setup", "codex", "--project"][..], world.project.join(".codex/config.toml"), "codex"),
        (&["setup", "claude", "--hooks"], world.home.join(".claude/settings.json"), "hook"),
        (&["setup", "pi"], world.home.join(".local/share/clj-mcp/pi/clj-mcp/program.json"), "pi"),
    ] {
        world.run(command).ok();
        world.write(&file, world.read(&file).replace(env!("CARGO_BIN_EXE_clj-mcp"), "/gone/clj-mcp"));
        replies.push((topic, mend(&world, topic)));
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > codex
        <root>/project/.codex/config.toml: `/gone/clj-mcp` is not a program
        Fix: Run `clj-mcp setup codex --project`.
        > hook
        `/gone/clj-mcp` is not a program
        Fix: Run `clj-mcp setup claude --hooks`.
        > pi
        <root>/home/.pi/agent/settings.json: `/gone/clj-mcp` is not a program
        Fix: Run `clj-mcp setup pi`.
    "#]],
    );
}

#[test]
fn an_old_package_is_mended_by_the_fix() {
    let world = World::new();
    world.run(&["setup", "pi"]).ok();
    world.write(world.home.join(".local/share/clj-mcp/pi/clj-mcp/index.ts"), "// older");
    assert_reply(
        mend(&world, "pi"),
        expect![[r#"
        <root>/home/.pi/agent/settings.json: its skill or package is not this version's
        Fix: Run `clj-mcp setup pi`."#]],
    );
}

#[test]
fn a_clients_broken_settings_are_named() {
    let world = World::new();
    world.write(".vscode/mcp.json", "{");
    assert_reply(
        fault(&world, "vscode"),
        expect![[r#"
        <root>/project/.vscode/mcp.json: it is not JSON: Unterminated object on line 1 column 2
        Fix: Mend that file, so that its entry can be checked."#]],
    );
}

#[test]
fn a_broken_config_is_named() {
    let world = World::new();
    world.write(".clojure-mcp/config.edn", "{:cljfmt\n");
    assert_reply(
        fault(&world, "config"),
        expect![[r#"
        <root>/project/.clojure-mcp/config.edn: line 1, column 1: `{` is never closed
        Fix: Mend that file; the next call reads it again."#]],
    );
}

#[test]
fn an_unapproved_config_is_named_and_not_run() {
    let world = World::new();
    world.write(".clojure-mcp/config.edn", r#"{:start-nrepl-cmd ["sh" "-c" "touch ran"]}"#);
    assert_reply(
        fault(&world, "trust"),
        expect![[r#"
        <root>/project/.clojure-mcp/config.edn sets :start-nrepl-cmd, which is not approved
        Fix: Run `clj-mcp trust` here, if you trust it."#]],
    );
    assert!(!world.project.join("ran").exists());
}

#[test]
fn a_missing_runtime_and_a_taken_port_are_named() {
    let mut world = World::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_env("CLJ_MCP_HTTP_PORT", taken.local_addr().unwrap().port().to_string());
    world.set_env("PATH", world.home.clone());
    world.write("bb.edn", "{}");
    assert_reply(
        fault(&world, "repl"),
        expect![[r#"
        No REPL was started in <root>/project: `bb` is not on this client's PATH (<root>/home).
        Fix: Install what is missing (clojure.org/guides/install_clojure), or start an nREPL yourself."#]],
    );
    let http = fault(&world, "http").replace(&world.env["CLJ_MCP_HTTP_PORT"], "<port>");
    assert_reply(
        mask(http, r"os error \d+", "os error <n>"),
        expect![[r#"
        off, though stdio clients work: cannot listen on 127.0.0.1:<port> (CLJ_MCP_HTTP_PORT picks another port): Address already in use (os error <n>)
        Fix: Free the port and run `clj-mcp daemon restart`. To use another, set CLJ_MCP_HTTP_PORT for that command, or for `clj-mcp service install` if you use the service."#]],
    );
}

#[test]
fn a_daemon_that_cannot_start_says_why_and_the_clients_are_still_checked() {
    let world = World::new();
    world.write(world.state().join("state.db/in-the-way"), "");
    world.write(".mcp.json", "{");
    assert_reply(
        fault(&world, "daemon"),
        expect![[r#"
        the daemon failed to start: cannot open <root>/home/.local/state/clj-mcp/state.db: unable to open database file: <root>/home/.local/state/clj-mcp/state.db: Error code 14: unable to open database file
        Fix: Mend that, then run `clj-mcp daemon restart`."#]],
    );
    assert_reply(
        fault(&world, "claude"),
        expect![[r#"
        <root>/project/.mcp.json: it is not JSON: Unterminated object on line 1 column 2
        Fix: Mend that file, so that its entry can be checked."#]],
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_service_that_is_disabled_is_mended_by_the_fix() {
    let world = crate::service::world_with_manager();
    world.run(&["service", "install"]).ok();
    std::fs::remove_file(world.home.join("enabled")).unwrap();
    assert_reply(
        mend(&world, "service"),
        expect![[r#"
        <root>/home/.config/systemd/user/clj-mcp.service does not start at login
        Fix: Run `clj-mcp service install`."#]],
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_service_that_is_bypassed_is_mended_by_the_fix() {
    let world = crate::service::world_with_manager();
    world.run(&["service", "install"]).ok();
    world.run(&["daemon", "stop"]).ok();
    let no_manager = world.write(world.home.join("no-manager"), "");
    world.run(&["daemon", "start"]).ok();
    std::fs::remove_file(no_manager).unwrap();
    assert_reply(
        mend(&world, "service"),
        expect![[r#"
        <root>/home/.config/systemd/user/clj-mcp.service does not run the daemon that answers
        Fix: Run `clj-mcp service install`. If it fails, see `journalctl --user -u clj-mcp`."#]],
    );
}
