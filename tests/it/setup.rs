//! `clj-mcp setup`, the completions and the man page.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::files::transcript::{printed, rows};
use crate::support::runtimes::tool;
use crate::support::*;

const CLJ_MCP: &str = env!("CARGO_BIN_EXE_clj-mcp");
const APPLICATIONS: &str = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
const SKILL: &str = ".claude/skills/repl-driven-development/SKILL.md";

/// Each JSON client's command, file and key.
fn json_targets(world: &World) -> Vec<(Vec<&'static str>, PathBuf, &'static str)> {
    let (home, project, applications) = (&world.home, &world.project, world.home.join(APPLICATIONS));
    vec![
        (vec!["setup", "claude"], home.join(".claude.json"), "mcpServers"),
        (vec!["setup", "claude", "--project"], project.join(".mcp.json"), "mcpServers"),
        (vec!["setup", "claude-desktop"], applications.join("Claude/claude_desktop_config.json"), "mcpServers"),
        (vec!["setup", "gemini"], home.join(".gemini/settings.json"), "mcpServers"),
        (vec!["setup", "gemini", "--project"], project.join(".gemini/settings.json"), "mcpServers"),
        (vec!["setup", "cursor"], home.join(".cursor/mcp.json"), "mcpServers"),
        (vec!["setup", "cursor", "--project"], project.join(".cursor/mcp.json"), "mcpServers"),
        (vec!["setup", "vscode"], applications.join("Code/User/mcp.json"), "servers"),
        (vec!["setup", "vscode", "--project"], project.join(".vscode/mcp.json"), "servers"),
    ]
}

/// What `setup` adds for the one client that has no working folder.
fn advice(command: &[&str]) -> &'static str {
    if command[1] == "claude-desktop" {
        "It has no working folder, so name one: run `clj-mcp setup claude-desktop --project` in your project.\n"
    } else {
        ""
    }
}

fn json_in(world: &World, path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

#[test]
fn each_entry_starts_a_server_that_can_start_a_repl() {
    let world = World::new();
    world.run(&["daemon", "start"]).ok();
    let token = world.read(world.state().join("token"));
    for (command, file, key) in json_targets(&world) {
        world.run(&command).ok();
        assert_lacks(&world.read(&file), &[&token]);
        let entry = &json_in(&world, &file)[key]["clj-mcp"];
        assert_eq!(entry["command"], CLJ_MCP);
        let expand =
            |word: &Value| word.as_str().unwrap().replace("${workspaceFolder}", world.project.to_str().unwrap());
        let tools =
            Shim::start(world.program(CLJ_MCP).args(entry["args"].as_array().unwrap().iter().map(expand))).tool_names();
        let has = |name: &str| tools.iter().any(|tool| tool == name);
        assert!(has("clojure_eval") && has("clojure_repl"), "{command:?}: {tools:?}");
    }
}

#[test]
fn other_settings_and_comments_survive_and_a_second_run_changes_nothing() {
    let world = World::new();
    for (command, file, key) in json_targets(&world) {
        let before = format!(
            "\u{feff}// Mine\r\n{{\r\n\t\"big\": 12345678901234567890.10, /* keep */\r\n\t\"{key}\": {{\r\n\
             \t\t// The other\r\n\t\t\"other\": {{ \"command\": \"caf\\u00e9\" }},\r\n\t}},\r\n}}\r\n"
        );
        world.write(&file, &before);
        world.run(&command).ok();
        let after = world.read(&file);
        assert_has(&after, &["\r\n\t\t\"clj-mcp\": {\r\n"]);
        assert_eq!(
            world.run(&command).ok(),
            format!("Nothing to change: {} is set up.\n", file.display()) + advice(&command)
        );
        assert_eq!(world.read(&file), after);
        world.run(&[&command[..], &["--remove"]].concat()).ok();
        assert_eq!(world.read(&file), before);
    }
}

#[test]
fn codex_keeps_its_comments_and_its_other_tables() {
    let world = World::new();
    let plain = "# Mine\nmodel = \"x\" # why\n\n[mcp_servers.other]\ncommand = 'o'\n\n[tui]\na = 1\n";
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    for before in
        [plain, &windows, "mcp_servers = { other = { command = 'o' } }\n", "mcp_servers.other.command = 'o'\n", ""]
    {
        let file = world.write(world.home.join(".codex/config.toml"), before);
        world.run(&["setup", "codex"]).ok();
        let after: toml_edit::DocumentMut = world.read(&file).parse().unwrap();
        assert_eq!(after["mcp_servers"]["clj-mcp"]["command"].as_str(), Some(CLJ_MCP));
        assert_eq!(after["mcp_servers"]["clj-mcp"]["args"][0].as_str(), Some("stdio"));
        assert_eq!(world.run(&["setup", "codex"]).ok(), format!("Nothing to change: {} is set up.\n", file.display()));
        world.run(&["setup", "codex", "--remove"]).ok();
        assert_eq!(world.read(&file).replace(" }", "}"), before.replace(" }", "}"));
    }
}

#[test]
fn removal_from_codex_keeps_the_comments_above_our_table() {
    let world = World::new();
    let (above, below) = ("[mcp_servers.other]\ncommand = 'o'\n# env = { KEY = 'k' }\n", "\n[tui]\na = 1\n");
    let ours = "\n[mcp_servers.clj-mcp]\ncommand = 'c'\n[mcp_servers.clj-mcp.env]\nA = 'b'\n";
    let file = world.write(world.home.join(".codex/config.toml"), format!("{above}{ours}{below}"));
    world.run(&["setup", "codex", "--remove"]).ok();
    assert_eq!(world.read(&file), format!("{above}{below}"));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_and_no_other_is_written() {
    let world = World::new();
    let mut replies = Vec::new();
    for (client, file, text) in [
        ("claude", ".claude/settings.json", "{\"a\": 1\n \"b\": 2}"),
        ("claude", ".claude.json", "[]"),
        ("cursor", ".cursor/mcp.json", "{\"mcpServers\": []}"),
        ("gemini", ".gemini/settings.json", r#"{"mcpServers": {"clj-mcp": {"httpUrl": "u"}}}"#),
        ("codex", ".codex/config.toml", "[a\n"),
        ("codex", ".codex/config.toml", "mcp_servers = 1\n"),
        ("pi", ".pi/agent/settings.json", "{packages: []}"),
    ] {
        let path = world.write(world.home.join(file), text);
        let ran = world.run(&["setup", client, "--hooks"][..if client == "claude" { 3 } else { 2 }]);
        replies.push((format!("{file} {text}"), printed(ran)));
        assert_eq!(world.read(&path), text);
        assert!(!world.home.join(SKILL).exists() && !world.home.join(".local/share").exists());
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > .claude/settings.json {"a": 1\n "b": 2}
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.claude/settings.json: it is not JSON: Expected comma on line 1 column 8
        > .claude.json []
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.claude.json: it does not hold a JSON object
        > .cursor/mcp.json {"mcpServers": []}
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.cursor/mcp.json: its `mcpServers` is not an object
        > .gemini/settings.json {"mcpServers": {"clj-mcp": {"httpUrl": "u"}}}
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.gemini/settings.json: its entry `clj-mcp` does not run `clj-mcp stdio`. Rename it, or drop it with --remove
        > .codex/config.toml [a\n
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.codex/config.toml: it is not TOML: TOML parse error at line 1, column 3
          |
        1 | [a
          |   ^
        unclosed table, expected `]`

        > .codex/config.toml mcp_servers = 1\n
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.codex/config.toml: its `mcp_servers` is not a table
        > .pi/agent/settings.json {packages: []}
        exit 1
        --- stderr
        clj-mcp: nothing was changed, because of <root>/home/.pi/agent/settings.json: it is not JSON: Expected string for object property on line 1 column 2
    "#]],
    );
}

#[test]
fn a_later_run_mends_the_path_and_keeps_what_the_user_changed() {
    let world = World::new();
    let entry = json!({"command": "/old/clj-mcp", "args": ["stdio", ":port", "1"], "env": {"A": "b"}});
    let file =
        world.write(world.home.join(".gemini/settings.json"), json!({"mcpServers": {"clj-mcp": entry}}).to_string());
    world.run(&["setup", "gemini"]).ok();
    let mended = &json_in(&world, &file)["mcpServers"]["clj-mcp"];
    assert_eq!(json!([mended["command"], mended["args"], mended["env"]["A"]]), json!([CLJ_MCP, entry["args"], "b"]));
    world.run(&["setup", "gemini", ":config-profile", ":repl"]).ok();
    assert_eq!(json_in(&world, &file)["mcpServers"]["clj-mcp"]["args"], json!(["stdio", ":config-profile", ":repl"]));
}

#[test]
fn an_entry_of_the_first_release_gains_the_new_tools_and_is_told_of_them() {
    let world = World::new();
    let tools = "[:runtime_status :clojure_repl :clojure_reload :clojure_test :clojure_lookup]";
    let entry = json!({"command": CLJ_MCP, "args": ["stdio", ":config-profile", ":cli-assist", ":add-tools", tools]});
    let file =
        world.write(world.home.join(".gemini/settings.json"), json!({"mcpServers": {"clj-mcp": entry}}).to_string());
    world.run(&["setup", "gemini"]).ok();
    let arguments: Vec<String> =
        serde_json::from_value(json_in(&world, &file)["mcpServers"]["clj-mcp"]["args"].clone()).unwrap();
    let server = Shim::spawn(world.command(&[]).args(arguments)).initialize();
    let instructions = server["instructions"].as_str().unwrap();
    for tool in ["clojure_test", "clojure_reload", "clojure_check", "clojure_refactor"] {
        assert!(instructions.contains(tool), "{tool} is not in {instructions}");
    }
    assert!(!instructions.contains(":reload") && !instructions.contains("read_file"), "{instructions}");
}

#[test]
fn print_shows_our_entry_alone_and_writes_nothing() {
    let world = World::new();
    let file = world.write(world.home.join(".claude.json"), r#"{"key": "secret"}"#);
    assert_reply(
        printed(world.run(&["setup", "claude", "--print"])),
        expect![[r#"
        exit 0
        --- stdout
        {
          "mcpServers": {
            "clj-mcp": {
              "type": "stdio",
              "command": "<bin>/clj-mcp",
              "args": ["stdio", ":config-profile", ":cli-assist", ":add-tools", "[:runtime_status :clojure_repl :clojure_reload :clojure_test :clojure_lookup :clojure_check :clojure_refactor :clojure_trace]"]
            }
          }
        }
        --- stderr
        Would add the hooks, which --hooks prints
        Would add to <root>/home/.claude.json
        Would write <root>/home/.claude/skills/repl-driven-development/SKILL.md
    "#]],
    );
    assert_eq!(world.read(file), r#"{"key": "secret"}"#);
    assert!(!world.home.join(".claude").exists());
}

#[test]
fn hooks_join_the_others_keep_their_flags_and_run_from_an_awkward_folder() {
    let mut world = World::new();
    let theirs =
        json!({"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "lint"}]}]}});
    let file = world.write(world.home.join(".claude/settings.json"), format!("{theirs:#}"));
    world.run(&["setup", "claude", "--hooks"]).ok();
    world.write(&file, world.read(&file).replace(" hook\"", " hook --cljfmt\""));

    let bin = world.home.join("it's my hook bin");
    std::fs::create_dir(&bin).unwrap();
    symlink(CLJ_MCP, bin.join("clj-mcp")).unwrap();
    world.prepend_path(&bin);
    world.run(&["setup", "claude", "--hooks"]).ok();
    assert_reply(
        world.run(&["setup", "claude", "--hooks"]).ok(),
        expect![[r#"
        Nothing to change: <root>/home/.claude.json is set up.
    "#]],
    );
    let groups = &json_in(&world, &file)["hooks"]["PostToolUse"];
    assert_eq!((groups.as_array().unwrap().len(), &groups[1]["matcher"]), (2, &json!("Write|Edit")));
    let command = groups[1]["hooks"][0]["command"].as_str().unwrap();
    assert_has(command, &["my hook bin"]);
    let input = json!({"file_path": world.write("a.clj", "(inc\n        1")});
    let event =
        json!({"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": input, "tool_response": {}});
    Ran::of(world.program("sh").args(["-c", command]), event.to_string().as_bytes()).ok();
    assert_eq!(world.read("a.clj"), "(inc\n 1)");

    world.run(&["setup", "claude", "--remove", "--hooks"]).ok();
    assert_eq!(json_in(&world, &file), theirs);
    assert_has(&world.read(world.home.join(".claude.json")), &["clj-mcp"]);
}

#[test]
fn a_first_set_up_has_the_hooks_and_a_later_one_does_not_bring_them_back() {
    let world = World::new();
    let has_hooks =
        || std::fs::read_to_string(world.home.join(".claude/settings.json")).is_ok_and(|it| it.contains(" hook"));
    world.run(&["setup", "claude"]).ok();
    assert!(has_hooks());
    world.run(&["setup", "claude", "--remove", "--hooks"]).ok();
    assert_has(&world.run(&["setup", "claude"]).ok(), &["With --hooks"]);
    assert!(!has_hooks());
    world.run(&["setup", "claude", "--remove"]).ok();
    world.run(&["setup", "claude", "--no-hooks"]).ok();
    assert!(!has_hooks());
}

#[test]
fn a_skill_that_the_user_wrote_is_neither_replaced_nor_removed() {
    let world = World::new();
    let skill = world.home.join(SKILL);
    world.run(&["setup", "claude"]).ok();
    assert_has(&world.read(&skill), &["name: repl-driven-development"]);
    world.run(&["setup", "claude", "--remove"]).ok();
    assert!(!skill.exists());
    world.write(&skill, "mine");
    assert_reply(
        world.run(&["setup", "claude"]).ok(),
        expect![[r#"
        Updated <root>/home/.claude.json
        Updated <root>/home/.claude/settings.json
        Kept your own skill in <root>/home/.claude/skills/repl-driven-development/SKILL.md.
        Restart claude for this to take effect.
    "#]],
    );
    world.run(&["setup", "claude", "--remove"]).ok();
    assert_eq!(world.read(&skill), "mine");
}

#[test]
fn links_modes_and_moved_folders_are_respected() {
    let mut world = World::new();
    let real = world.write("dotfiles/claude.json", "{}");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, world.home.join(".claude.json")).unwrap();
    world.set_env("CODEX_HOME", world.project.join("codex"));
    world.set_env("CLJ_MCP_HOME", world.home.join("state"));
    world.run(&["setup", "claude"]).ok();
    world.run(&["setup", "codex"]).ok();
    assert_eq!(json_in(&world, &real)["mcpServers"]["clj-mcp"]["env"]["CLJ_MCP_HOME"], world.env["CLJ_MCP_HOME"]);
    assert_has(&world.read("codex/config.toml"), &["[mcp_servers.clj-mcp.env]\nCLJ_MCP_HOME"]);
    let mode = |path: &str| world.project.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("dotfiles/claude.json"), mode("codex/config.toml")], [0o640, 0o600]);
}

#[test]
fn claude_desktop_gets_the_project_and_the_path_that_it_lacks() {
    let world = World::new();
    assert_reply(
        world.run(&["setup", "claude-desktop"]).ok().replace(APPLICATIONS, "<applications>"),
        expect![[r#"
        Wrote <root>/home/<applications>/Claude/claude_desktop_config.json
        Restart claude-desktop for this to take effect.
        It has no working folder, so name one: run `clj-mcp setup claude-desktop --project` in your project.
    "#]],
    );
    assert_reply(
        world.run(&["setup", "claude-desktop", "--project"]).ok().replace(APPLICATIONS, "<applications>"),
        expect![[r#"
            Updated <root>/home/<applications>/Claude/claude_desktop_config.json
            Restart claude-desktop for this to take effect.
        "#]],
    );
    let file = world.home.join(APPLICATIONS).join("Claude/claude_desktop_config.json");
    let entry = &json_in(&world, file)["mcpServers"]["clj-mcp"];
    assert_eq!(entry["args"], json!(["stdio", ":project-dir", format!("{:?}", world.project)]));
    assert_eq!(entry["env"]["PATH"], world.env["PATH"]);
}

/// Gemini fills in each `$NAME` of the entry, with nothing if that is not set.
#[test]
fn gemini_is_told_to_pass_on_what_it_would_withhold_and_an_unset_variable_stays_unset() {
    let world = World::new();
    world.run(&["setup", "gemini", "--project"]).ok();
    let entry = &json_in(&world, ".gemini/settings.json")["mcpServers"]["clj-mcp"];
    let mut shim = world.command(&["stdio"]);
    for (name, value) in entry["env"].as_object().unwrap() {
        assert_eq!(value, &format!("${name}"));
        shim.env(name, if name == "ANTHROPIC_API_KEY" { "set" } else { "" });
    }
    let command = "echo ${ANTHROPIC_API_KEY-unset} ${DATABASE_URL-unset} ${SSL_CERT_FILE-unset}";
    let reply = Shim::start(shim.env("GEMINI_CLI", "1")).ok("bash", json!({"command": command}));
    assert!(reply.ends_with("set unset unset"), "{reply}");
}

#[test]
fn removing_pi_from_a_project_leaves_the_package_for_the_user() {
    let world = World::new();
    let package = world.home.join(".local/share/clj-mcp/pi");
    world.write(".pi/settings.json", r#"{"packages": ["npm:other"]}"#);
    world.run(&["setup", "pi"]).ok();
    world.run(&["setup", "pi", "--project"]).ok();
    assert_eq!(json_in(&world, ".pi/settings.json"), json!({"packages": ["npm:other", package]}));
    assert_reply(
        world.run(&["setup", "pi"]).ok(),
        expect![[r#"
        Nothing to change: <root>/home/.pi/agent/settings.json is set up.
    "#]],
    );
    world.run(&["setup", "pi", "--project", "--remove"]).ok();
    assert_eq!(json_in(&world, ".pi/settings.json"), json!({"packages": ["npm:other"]}));
    assert!(package.join("package.json").exists());
    world.run(&["setup", "pi", "--remove"]).ok();
    assert!(!package.exists());
}

#[test]
fn the_schemas_pass_the_strict_check_of_the_inspector() {
    let world = World::new();
    // The Inspector strips the environment, so the daemon is started with this world's.
    world.run(&["daemon", "start"]).ok();
    for options in [&[][..], &[":config-profile", ":toolbox"]] {
        let mut inspector = world.program(tool("conda/bin/node"));
        inspector.arg(tool("node/node_modules/.bin/mcp-inspector")).args(["--cli", CLJ_MCP, "stdio"]).args(options);
        let ran = Ran::of(inspector.args(["--method", "tools/list", "--strict"]), b"");
        assert_eq!(ran.err, "");
        assert_has(&ran.ok(), &["inputSchema"]);
    }
}

#[test]
fn bash_completes_commands_and_clients() {
    let world = World::new();
    world.write("complete.bash", world.run(&["completions", "bash"]).ok());
    let script = r#". ./complete.bash; COMP_WORDS=(clj-mcp setup cla); COMP_CWORD=2
                    $(complete -p clj-mcp | sed 's/.*-F \([^ ]*\).*/\1/') clj-mcp cla setup; echo "${COMPREPLY[@]}""#;
    assert_eq!(Ran::of(world.program("bash").args(["-c", script]), b"").ok(), "claude claude-desktop\n");
}

#[test]
fn each_command_has_a_man_page() {
    let world = World::new();
    assert_has(&world.run(&["man"]).ok(), &[".TH clj-mcp 1", r"clj\-mcp\-setup(1)"]);
    world.run(&["man", "man1"]).ok();
    assert_has(&world.read("man1/clj-mcp-service-install.1"), &[r"\-\-print"]);
    assert!(!world.project.join("man1/clj-mcp-keeper.1").exists());
}
