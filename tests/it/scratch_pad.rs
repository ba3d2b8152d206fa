//! The scratch pad: its operations, its durability and its file.

use serde_json::{Value, json};

use crate::files::transcript::table;
use crate::support::*;

const FILE: &str = ".clojure-mcp/scratch_pad.edn";
const MIRRORED: [&str; 2] = [":scratch-pad-load", "true"];

fn setting(path: Value, value: Value) -> Value {
    json!({"op": "set_path", "path": path, "value": value})
}

#[track_caller]
fn set(client: &mut impl Mcp, path: Value, value: Value) -> String {
    client.ok("scratch_pad", setting(path, value))
}

#[track_caller]
fn get(client: &mut impl Mcp, path: Value) -> String {
    client.ok("scratch_pad", json!({"op": "get_path", "path": path, "explanation": "to check"}))
}

#[test]
fn paths_make_reach_and_remove_nested_values() {
    let world = World::new();
    let client = &mut world.client();
    assert_eq!(set(client, json!(["todo", 0, "task"]), json!("a")), r#"{"task" "a"}"#);
    assert_eq!(set(client, json!(["todo", "0", "done"]), json!(false)), r#"{"task" "a", "done" false}"#);
    assert_eq!(set(client, json!(["todo", "1"]), json!(2.5)), r#"[{"task" "a", "done" false} 2.5]"#);
    assert_eq!(get(client, json!(["todo", 0.0, "done"])), "false");
    assert_eq!(get(client, json!(["todo", "x", "y"])), "nil");
    for (arguments, shape) in [
        (json!({"op": "inspect"}), r#"{"todo" [{"task" ..., "done" ...} ...]}"#),
        (json!({"op": "inspect", "depth": 1}), r#"{"todo" [...2_elements]}"#),
        (json!({"op": "inspect", "path": ["todo"], "depth": 1}), "[{... ...2_entries} ...]"),
        (json!({"op": "inspect", "path": ["none"]}), r#"No data found at path ["none"]"#),
        (json!({"op": "delete_path", "path": ["todo", "0"]}), r#"Removed value at path ["todo" 0]"#),
        (json!({"op": "get_path", "path": ["todo", 0]}), "2.5"),
        (setting(json!(["todo"]), Value::Null), r#"Removed value at path ["todo"]"#),
        (json!({"op": "delete_path", "path": ["todo"]}), r#"No data found at path ["todo"], so nothing was removed"#),
    ] {
        assert_eq!(client.ok("scratch_pad", arguments), shape);
    }
}

#[test]
fn a_refused_write_says_why_and_changes_nothing() {
    let world = World::new();
    let client = &mut world.client();
    set(client, json!(["v"]), json!(["a"]));
    let refused = [
        setting(json!(["v", 2]), json!(1)),
        setting(json!(["v", -1]), json!(1)),
        setting(json!(["v", "x"]), json!(1)),
        setting(json!(["v", 0, "x"]), json!(1)),
        setting(json!(["new", "a", 3]), json!(1)),
        setting(json!([]), json!(1)),
        setting(json!([{}]), json!(1)),
        setting(json!(vec!["k"; 65]), json!(1)),
        json!({"op": "set_path", "path": ["v"]}),
    ];
    assert_reply(
        table(refused, |arguments| client.err("scratch_pad", arguments)),
        expect![[r#"
        > {"op":"set_path","path":["v",2],"value":1}
        The vector at ["v"] has 1 element. Use index 1 to append.
        > {"op":"set_path","path":["v",-1],"value":1}
        The value at ["v"] is a vector, so its keys are indexes from 0, not `-1`.
        > {"op":"set_path","path":["v","x"],"value":1}
        The value at ["v"] is a vector, so its keys are indexes from 0, not `x`.
        > {"op":"set_path","path":["v",0,"x"],"value":1}
        The value at ["v" 0] is not a map or a vector, so it has no keys. Set or delete it first.
        > {"op":"set_path","path":["new","a",3],"value":1}
        Nothing is at ["new" "a"] yet, and a new vector starts at index 0, not 3.
        > {"op":"set_path","path":[],"value":1}
        This `op` needs a `path` with at least one key.
        > {"op":"set_path","path":[{}],"value":1}
        `path` takes strings and numbers, but got {}.
        > {"op":"set_path","path":["k","k","k","k","k","k","<196 characters>k","k","k","k","k","k","k","k","k","k"],"value":1}
        A path may have at most 64 keys.
        > {"op":"set_path","path":["v"]}
        set_path needs a `value`. To delete, use delete_path.
    "#]],
    );
    assert_eq!(client.ok("scratch_pad", json!({"op": "inspect"})), r#"{"v" [...]}"#);
}

#[test]
fn values_and_paths_may_come_as_json_text() {
    let world = World::new();
    let client = &mut world.client();
    for (value, stored) in [
        (json!(r#" {"a": [1, null]}"#), r#"{"a" [1 nil]}"#),
        (json!("[not json"), r#""[not json""#),
        (json!("42"), r#""42""#),
        (json!(""), r#""""#),
        (json!("a\r\n\"雪\\\0"), r#""a\r\n\"雪\\\u0000""#),
        (json!(u64::MAX), "18446744073709551615"),
    ] {
        set(client, json!(r#"["todo","a"]"#), value);
        assert_eq!(get(client, json!(["todo", "a"])), stored);
    }
}

#[test]
fn writes_from_many_clients_all_survive_a_killed_daemon() {
    let world = World::new();
    let mut clients = [world.client(), world.client()];
    let begun: Vec<(usize, u64)> = (0..40)
        .map(|n| (n % 2, clients[n % 2].begin_call("scratch_pad", setting(json!(["m", format!("k{n}")]), json!(n)))))
        .collect();
    for (client, id) in begun {
        assert!(!Answer::of(clients[client].response(id)).is_error);
    }
    world.kill_daemon();
    let shape = world.client().ok("scratch_pad", json!({"op": "inspect", "depth": 1}));
    assert_eq!(shape, r#"{"m" {... ...40_entries}}"#);
    assert!(!world.project.join(".clojure-mcp").exists());
    assert_eq!(get(&mut world.client_with(&[":project-dir", "../home"]), json!(["m"])), "nil");
}

#[test]
fn replies_and_the_pad_are_bounded() {
    let world = World::new();
    let client = &mut world.client();
    let large = "x".repeat(9 << 20);
    assert_eq!(set(client, json!(["a"]), json!(large)), r#"Stored value at path ["a"]"#);
    assert!(get(client, json!(["a"])).ends_with("more bytes; offset 50000 reads on]"));
    let end = client.ok("scratch_pad", json!({"op": "get_path", "path": ["a"], "offset": large.len()}));
    assert_eq!(end, "x\"");
    assert_reply(
        client.err("scratch_pad", setting(json!(["b"]), json!(large))),
        expect![
            "The scratch pad would pass its limit of 16 MiB, so it was not changed. Delete what is no longer needed."
        ],
    );
    assert_eq!(set(client, json!(["a"]), json!(1)), r#"{"a" 1}"#);
    set(client, json!(["b"]), json!(large));
}

#[test]
fn an_existing_file_loads_whole_and_is_kept_current() {
    let world = World::new();
    let saved = r#"{"plan" [{:done false, 7 #{:a}}], :when #inst "2024-01-01", "ratio" 1/3}"#;
    world.write(FILE, format!("\u{feff}{saved}\r\n"));
    set(&mut world.client(), json!(["mine"]), json!(1));
    assert_eq!(world.read(FILE), format!("\u{feff}{saved}\r\n"));

    let client = &mut world.client_with(&MIRRORED);
    assert_eq!(get(client, json!(["when"])), r#"#inst "2024-01-01""#);
    assert_eq!(get(client, json!(["plan", 0, 7])), "#{:a}");
    set(client, json!(["plan", 0, "done"]), json!(true));
    assert_eq!(world.read(FILE), saved.replace("false", "true").replacen('{', "{\"mine\" 1, ", 1));

    set(&mut world.client(), json!(["ratio"]), json!("newer than the file"));
    assert_eq!(get(client, json!(["ratio"])), r#""newer than the file""#);
    world.write(FILE, r#"{"mine" 2}"#);
    assert_eq!(get(client, json!(["mine"])), "2");
}

#[test]
fn a_file_that_cannot_be_loaded_is_never_overwritten() {
    let world = World::new();
    let client = &mut world.client_with(&MIRRORED);
    let replies = table([r#"{"a" [1"#, "[1 2]"], |text| {
        world.write(FILE, text);
        let reply = set(client, json!(["k"]), json!(text.len()));
        assert_eq!(world.read(FILE), text);
        reply
    });
    assert_reply(
        replies,
        expect![[r#"
        > {"a" [1
        {"k" 7}
        ;; The pad is stored, but its file is left as it is: <root>/project/.clojure-mcp/scratch_pad.edn: line 1, column 6: `[` is never closed
        > [1 2]
        {"k" 5}
        ;; The pad is stored, but its file is left as it is: <root>/project/.clojure-mcp/scratch_pad.edn does not hold a map
    "#]],
    );
}

#[test]
fn a_file_outside_the_allowed_directories_is_neither_loaded_nor_overwritten() {
    let world = World::new();
    let client = &mut world.client_with(&MIRRORED);
    let outside = world.write(world.home.join("pad.edn"), r#"{"secret" 1}"#);
    world.write(".clojure-mcp/config.edn", format!("{{:scratch-pad-file {outside:?}}}"));
    world.run(&["trust"]).ok();
    let reply = set(client, json!(["k"]), json!(1));
    assert_reply(
        reply,
        expect![[r#"
        {"k" 1}
        ;; The pad is stored, but its file is left as it is: <root>/home/pad.edn is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`."#]],
    );
    assert_eq!(world.read(outside), r#"{"secret" 1}"#);
}

#[test]
fn the_notes_of_an_earlier_folder_at_the_path_are_set_aside_and_reach_no_file() {
    let world = World::new();
    for task in ["first", "second"] {
        set(&mut world.client(), json!(["plan"]), json!(task));
        world.clone_anew();
    }
    let client = &mut world.client_with(&MIRRORED);
    assert_eq!(get(client, json!(["plan"])), "nil");
    assert_eq!(get(client, json!(["earlier-folder-1", "plan"])), r#""first""#);
    assert_eq!(get(client, json!(["earlier-folder-2"])), r#"{"plan" "second"}"#);
    set(client, json!(["plan"]), json!("third"));
    assert_eq!(world.read(FILE), r#"{"plan" "third"}"#);
}
