//! The note that an evaluation gets when loaded code has changed on disk.

use serde_json::json;

use crate::support::runtimes::Runtime;
use crate::support::*;

/// The line about stale namespaces that an evaluation gets, if it gets one.
fn note(client: &mut impl Mcp, code: &str) -> Option<String> {
    let reply = client.ok("clojure_eval", json!({"code": code}));
    reply.lines().find(|line| line.starts_with(";; Changed on disk")).map(String::from)
}

fn write(client: &mut impl Mcp, path: &str, content: &str) {
    client.call("read_file", json!({"path": path, "collapsed": false}));
    client.ok("file_write", json!({"file_path": path, "content": content}));
}

#[test]
fn an_evaluation_names_changed_namespaces_once_for_each_change() {
    let world = World::new();
    world.write("src/one.clj", "(ns one)");
    let _jvm = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    assert_eq!(note(&mut client, "1"), None);
    write(&mut client, "src/one.clj", "(ns one) :before-its-load");
    assert_eq!(note(&mut client, "(require 'one)"), None);

    write(&mut client, "src/one.clj", "(ns one) 1");
    assert_masked(
        client.ok("clojure_eval", json!({"code": "1"})),
        expect![[r#"
            => 1
            ;; Changed on disk and not reloaded: one. `clojure_reload` loads the changes."#]],
    );
    assert_eq!(note(&mut client, "1"), None);
    let mut other = world.client_with(&[":session", "other"]);
    assert_masked(
        note(&mut other, "1").unwrap(),
        expect![";; Changed on disk and not reloaded: one. `clojure_reload` loads the changes."],
    );

    for (content, load) in [("(ns one) 2", "(require 'one :reload)"), ("(ns one) 3", "(load-file \"src/one.clj\")")] {
        write(&mut client, "src/one.clj", content);
        assert_eq!(note(&mut client, load), None, "{load}");
    }
    write(&mut client, "src/one.clj", "(ns one) 4");
    assert_masked(
        note(&mut client, "(binding [*file* \"one.clj\" *ns* *ns*] (eval '(ns one)))").unwrap(),
        expect![";; Changed on disk and not reloaded: one. `clojure_reload` loads the changes."],
    );

    // Another program writes, in a folder that is newer than the watch.
    world.write("src/deep/er/two.clj", "(ns deep.er.two)");
    assert_eq!(note(&mut client, "(require 'deep.er.two)"), None);
    world.write("src/deep/er/two.clj", "(ns deep.er.two) 1");
    assert_masked(
        eventually("a note", || note(&mut client, "1")),
        expect![";; Changed on disk and not reloaded: deep.er.two. `clojure_reload` loads the changes."],
    );

    world.kill_daemon();
    world.write("src/one.clj", "(ns one) 5");
    assert_masked(
        note(&mut client, "1").unwrap(),
        expect![";; Changed on disk and not reloaded: one. `clojure_reload` loads the changes."],
    );
    assert_eq!(client.ok("clojure_reload", json!({})), "Reloaded deep.er.two, one.");
    assert_eq!(note(&mut client, "1"), None);
}

#[test]
fn what_was_loaded_before_we_came_is_judged_by_the_age_of_the_jvm() {
    let world = World::with_files(
        "
        ;;- src/user.clj
        (ns user (:require edited kept))
        ;;- src/kept.clj
        (ns kept)
        ;;- src/edited.clj
        (ns edited) (def n 1) (def gone 1)
        ;;- older.txt
        (ns edited) (def n 2)
        ",
    );
    let _jvm = world.nrepl(Runtime::OldJvm);
    std::fs::rename(world.project.join("older.txt"), world.project.join("src/edited.clj")).unwrap();
    let mut client = world.client();
    assert_masked(
        eventually("a note", || note(&mut client, "1")),
        expect![[r#"
            ;; Changed on disk since the REPL started, and perhaps not reloaded: edited. `clojure_reload` loads the changes."#]],
    );
    assert_eq!(client.ok("clojure_reload", json!({})), "Reloaded edited, user.\nRemoved edited/gone.");
    assert_eq!(client.eval("edited/n"), "2");
}

#[test]
fn a_change_that_sends_no_event_is_still_found() {
    let world = World::new();
    let file = world.write("src/one.clj", "(ns one)");
    // A write through another link is announced in that link's folder alone.
    let link = world.home.join("link");
    std::fs::hard_link(file, &link).unwrap();
    let _jvm = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    assert_eq!(note(&mut client, "(require 'one)"), None);
    std::fs::write(link, "(ns one) 1").unwrap();
    assert_masked(
        eventually("a note", || note(&mut client, "1")),
        expect![";; Changed on disk and not reloaded: one. `clojure_reload` loads the changes."],
    );
}
