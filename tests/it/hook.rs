//! The Claude Code hook, fed the events that Claude Code sends.

use serde_json::{Value, json};

use crate::files::transcript::{printed, rows};
use crate::support::*;

const WHOLE: &str = "(defn f [x]\n  (inc x))\n";
const SHORT: &str = "(defn f [x]\n  (inc x)\n";
const HOPELESS: &str = "(def s \"open)\n(def t 2)\n";

/// The findings that the hook adds are tested with the checker.
fn send(world: &World, flags: &[&str], event: Value) -> Value {
    let printed = world.run_with_input(&[&["hook", "--no-check"], flags].concat(), event.to_string()).ok();
    if printed.is_empty() { Value::Null } else { serde_json::from_str(&printed).unwrap() }
}

fn event(name: &str, tool: &str, input: Value) -> Value {
    let response = (name == "PostToolUse").then(|| json!({}));
    json!({"hook_event_name": name, "session_id": "s/../1", "tool_name": tool, "tool_input": input, "tool_response": response})
}

fn write(world: &World, name: &str, content: &str) -> Value {
    send(world, &[], event("PreToolUse", "Write", json!({"file_path": world.project.join(name), "content": content})))
}

/// Edits `a.clj` between the two events, and gives the second's answer.
fn edit(world: &World, flags: &[&str], before: &str, after: &str) -> Value {
    let input = json!({"file_path": world.write("a.clj", before)});
    assert_eq!(send(world, flags, event("PreToolUse", "Edit", input.clone())), Value::Null);
    world.write("a.clj", after);
    send(world, flags, event("PostToolUse", "Edit", input))
}

fn context(answer: &Value) -> &str {
    answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap()
}

fn backups(world: &World) -> usize {
    let sessions = world.state().join("backups").read_dir().into_iter().flatten();
    sessions.map(|session| session.unwrap().path().read_dir().unwrap().count()).sum()
}

#[test]
fn a_write_is_repaired_without_granting_permission() {
    let world = World::new();
    let answer = write(&world, "a.clj", SHORT);
    let output = &answer["hookSpecificOutput"];
    assert_eq!(output["updatedInput"], json!({"file_path": world.project.join("a.clj"), "content": WHOLE}));
    assert_eq!((&output["hookEventName"], output.get("permissionDecision")), (&json!("PreToolUse"), None));
    assert_reply(
        context(&answer),
        expect![
            "Repaired the delimiters of <root>/project/a.clj: added `)` at line 2, column 10. Check that you meant this."
        ],
    );
    assert!(world.status()["pid"].is_null());
}

#[test]
fn a_write_whose_repair_was_dropped_is_repaired_afterwards() {
    let world = World::new();
    write(&world, "a.clj", SHORT);
    let input = json!({"file_path": world.write("a.clj", SHORT), "content": SHORT});
    let answer = send(&world, &[], event("PostToolUse", "Write", input));
    assert!(context(&answer).starts_with("Repaired the delimiters"), "{answer}");
    assert_eq!(world.read("a.clj"), WHOLE);
}

#[test]
fn a_write_beyond_repair_is_denied_with_its_place() {
    let output = &write(&World::new(), "a.edn", HOPELESS)["hookSpecificOutput"];
    assert_eq!(output["permissionDecision"], "deny");
    assert_reply(
        output["permissionDecisionReason"].as_str().unwrap(),
        expect![[
            r#"The delimiters of <root>/project/a.edn cannot be repaired: line 1, column 8: this string has no closing quote. Add one, or write a quote inside a string as \". Nothing was written. Send it again, balanced."#
        ]],
    );
}

#[test]
fn only_broken_clojure_gets_an_answer() {
    let world = World::new();
    assert_eq!(write(&world, "a.clj", WHOLE), Value::Null);
    assert_eq!(write(&world, "notes.md", SHORT), Value::Null);
    assert!(write(&world, "tidy", &format!("#!/usr/bin/env bb\n{SHORT}")).is_object());
    let input = json!({"file_path": world.write("a.clj", SHORT)});
    let failed_edit = json!({"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": input});
    let missing = event("PostToolUse", "Edit", json!({"file_path": world.project.join("gone.clj")}));
    for other in [event("PostToolUse", "Read", input), failed_edit, missing, json!({"hook_event_name": "Stop"})] {
        assert_eq!(send(&world, &[], other), Value::Null);
    }
    assert_eq!(world.read("a.clj"), SHORT);
}

#[test]
fn an_edit_is_repaired_and_reported_and_keeps_its_line_ends() {
    let world = World::new();
    let answer = edit(&world, &[], "", "\u{feff}(def   a  1)\r\n(defn f [x]\r\n  (inc x)\r\n");
    assert_reply(
        context(&answer),
        expect![
            "Repaired the delimiters of <root>/project/a.clj: added `)` at line 3, column 10. Check that you meant this."
        ],
    );
    assert_eq!(world.read("a.clj"), "\u{feff}(def   a  1)\r\n(defn f [x]\r\n  (inc x))\r\n");
    assert_eq!(backups(&world), 0);
}

#[test]
fn an_edit_beyond_repair_is_undone_only_if_the_file_parsed_before() {
    let world = World::new();
    let worse = "(def r \"open)\n(def s 1))\n";
    let mut replies = Vec::new();
    for (case, flags, before, left) in [
        ("it parsed before", &[][..], WHOLE, WHOLE),
        ("--no-revert", &["--no-revert"], WHOLE, HOPELESS),
        ("it was broken before", &[], worse, HOPELESS),
    ] {
        replies.push((case, format!("{:#}", edit(&world, flags, before, HOPELESS))));
        assert_eq!(world.read("a.clj"), left);
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > it parsed before
        {
          "hookSpecificOutput": {
            "additionalContext": "The edit was undone, and the file is as it was before. Send the edit again, balanced.",
            "hookEventName": "PostToolUse"
          },
          "decision": "block",
          "reason": "The delimiters of <root>/project/a.clj cannot be repaired: line 1, column 8: this string has no closing quote. Add one, or write a quote inside a string as \\\"."
        }
        > --no-revert
        > it was broken before
        {
          "hookSpecificOutput": {
            "additionalContext": "The edit was kept, so the file does not parse now. Mend it next.",
            "hookEventName": "PostToolUse"
          },
          "decision": "block",
          "reason": "The delimiters of <root>/project/a.clj cannot be repaired: line 1, column 8: this string has no closing quote. Add one, or write a quote inside a string as \\\"."
        }
    "#]],
    );
}

#[test]
fn what_the_user_saved_while_the_edit_awaited_approval_is_not_undone() {
    let world = World::new();
    let input = json!({"file_path": world.write("a.clj", WHOLE)});
    send(&world, &[], event("PreToolUse", "Edit", input.clone()));
    let edited = format!("(def mine 1)\n{HOPELESS}");
    world.write("a.clj", &edited);
    let mut after = event("PostToolUse", "Edit", input);
    after["tool_response"]["originalFile"] = format!("(def mine 1)\n{WHOLE}").into();
    assert_reply(
        context(&send(&world, &[], after)),
        expect!["The edit was kept, so the file does not parse now. Mend it next."],
    );
    assert_eq!(world.read("a.clj"), edited);
}

#[test]
fn morph_edits_name_their_file_by_path() {
    let world = World::new();
    send(&world, &[], event("PostToolUse", "mcp__morph-mcp__edit_file", json!({"path": world.write("a.clj", SHORT)})));
    assert_eq!(world.read("a.clj"), WHOLE);
}

#[test]
fn formatting_follows_the_rules_of_the_project() {
    let world = World::new();
    world.write(".cljfmt.edn", r#"{:extra-indents {#re "^given-" [[:block 1]]}}"#);
    let loose = "(given-user u\n            (greet u))\n";
    assert_eq!(edit(&world, &[], "", loose), Value::Null);
    let written = event("PostToolUse", "Write", json!({"file_path": world.project.join("a.clj")}));
    assert_reply(
        context(&send(&world, &["--cljfmt"], written)),
        expect!["<root>/project/a.clj was reformatted; read it before the next edit."],
    );
    assert_eq!(world.read("a.clj"), "(given-user u\n  (greet u))\n");
}

#[test]
fn broken_formatting_rules_do_not_stop_a_repair() {
    let world = World::new();
    world.write(".cljfmt.edn", "{:oops");
    assert_reply(
        context(&edit(&world, &["--cljfmt"], "", SHORT)),
        expect![
            "Repaired the delimiters of <root>/project/a.clj: added `)` at line 2, column 10. Check that you meant this. <root>/project/a.clj was not formatted: cannot use <root>/project/.cljfmt.edn: line 1, column 1: `{` is never closed"
        ],
    );
    assert_eq!(world.read("a.clj"), WHOLE);
}

#[test]
fn the_end_of_a_session_drops_its_backups_and_no_others() {
    let world = World::new();
    let mut refused = event("PreToolUse", "Edit", json!({"file_path": world.write("a.clj", WHOLE)}));
    send(&world, &[], refused.clone());
    refused["session_id"] = "other".into();
    send(&world, &[], refused);
    assert_eq!(backups(&world), 2);
    send(&world, &[], json!({"hook_event_name": "SessionEnd", "session_id": "other"}));
    assert_eq!(backups(&world), 1);
}

#[test]
fn statistics_and_the_log_are_kept_when_asked_for() {
    let world = World::new();
    edit(&world, &["--stats", "--log-level", "info"], WHOLE, SHORT);
    let stats = world.read(world.home.join(".clojure-mcp-light/stats.log"));
    let entries = stats.lines().map(|line| clj_mcp::syntax::edn::read(line).unwrap());
    let kinds: Vec<String> = entries.map(|entry| entry.get("event-type").unwrap().to_string()).collect();
    assert_eq!(kinds, [":delimiter-error", ":delimiter-fixed"]);
    let log = world.read(".clojure-mcp-light-hooks.log");
    assert_reply(
        mask(log, r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", "<time>"),
        expect![[r#"
        <time> Info PostToolUse <root>/project/a.clj: delimiter-error, delimiter-fixed
    "#]],
    );
}

#[test]
fn a_mistyped_flag_does_not_block_every_edit() {
    let world = World::new();
    assert_eq!(world.run(&["hook", "--cljfmtt"]).code, 1);
}

#[test]
fn input_that_is_no_event_is_an_error() {
    assert_reply(
        printed(World::new().run_with_input(&["hook"], "not JSON")),
        expect![[r#"
        exit 2
        --- stderr
        clj-mcp hook: standard input is not a hook event: expected ident at line 1 column 2
    "#]],
    );
}
