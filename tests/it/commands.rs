//! `clj-mcp eval`, `repl`, `tools` and `call`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::files::transcript::{printed, rows};
use crate::support::*;

/// A world whose project has a managed REPL.
fn world_with_repl() -> World {
    let world = World::new();
    world.run(&["repl", "start"]).ok();
    world
}

/// What a command prints, less its ids and the port in words.
fn run(world: &World, arguments: &[&str]) -> String {
    let text = mask(printed(world.run(arguments)), r"\b(pid|port) \d+", "$1 <n>");
    mask(text, r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<id>")
}

#[test]
fn eval_with_no_repl_says_so() {
    assert_reply(
        run(&World::new(), &["eval", "1"]),
        expect![[r#"
        exit 1
        --- stderr
        No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run.
    "#]],
    );
}

#[test]
fn bad_usage_exits_2() {
    assert_eq!(World::new().run(&["eval", "--port", "none"]).code, 2);
}

#[test]
fn eval_splits_the_streams_and_keeps_a_session_until_it_is_reset() {
    let world = World::new();
    let code = r#"(ns lab) (println "out") (binding [*out* *err*] (println "err")) (* 6 7)"#;
    assert_reply(
        run(&world, &["eval", "--start", code]),
        expect![[r#"
        exit 0
        --- stdout
        => nil
        *======== lab | clj ========*
        out
        => nil
        *======== lab | clj ========*
        => nil
        *======== lab | clj ========*
        => 42
        *======== lab | clj ========*
        --- stderr
        err
    "#]],
    );
    assert_reply(
        world.run_with_input(&["eval"], "[*1 (str *ns*)]").ok(),
        expect![[r#"
        => [42 "lab"]
        *======== lab | clj ========*
    "#]],
    );
    let port = world.read(".nrepl-port");
    assert_reply(
        run(&world, &["eval", "-p", &port, "-H", "127.0.0.1", "-r", "[*1 (str *ns*)]"]),
        expect![[r#"
        exit 0
        --- stdout
        Session reset for 127.0.0.1:<port>
        => [nil "user"]
        *======== user | clj ========*
    "#]],
    );
}

#[test]
fn eval_prints_a_long_value_whole_and_fails_loudly() {
    let world = world_with_repl();
    assert!(world.run(&["eval", "(vec (range 100000))"]).ok().contains(" 99999]\n"));
    assert_reply(
        run(&world, &["eval", "(/ 1 0)"]),
        expect![[r#"
        exit 1
        --- stderr
        ArithmeticException: Divide by zero
          at user/eval (REPL:1)
    "#]],
    );
    let endless = world.run(&["eval", "-t", "500", "(while true (println 1) (Thread/sleep 20))"]);
    assert_eq!(endless.code, 1);
    assert_reply(
        endless.err,
        expect![[r#"
        Eval timed out after 500ms. The code has stopped, but not any future or thread that it started.
    "#]],
    );
}

#[test]
fn eval_lists_its_connections_and_the_servers_that_it_finds() {
    let world = world_with_repl();
    world.run(&["eval", "1"]).ok();
    assert_reply(
        run(&world, &["eval", "-c"]),
        expect![[r#"
        exit 0
        --- stdout
        Active nREPL connections:
          127.0.0.1:<port> (clj) (session: <id>)

        Total: 1 active connection
    "#]],
    );
    // The rest of this listing holds whichever other servers run on the machine.
    let ours = format!("localhost:{} (clj)", world.read(".nrepl-port"));
    assert_has(&world.run(&["eval", "-d"]).ok(), &["In current directory", &ours]);
}

#[test]
fn a_named_repl_is_listed_and_is_never_guessed_at() {
    let world = World::new();
    assert_reply(
        run(&world, &["repl", "start", "work"]),
        expect![[r#"
        exit 0
        --- stdout
        REPL work (clj) is ready on port <n>.
    "#]],
    );
    assert_reply(
        run(&world, &["repl", "list"]),
        expect![[r#"
        exit 0
        --- stdout
        work (managed, ready, clj, pid <n>, 127.0.0.1:<port>) in <root>/project
    "#]],
    );
    assert_reply(
        run(&world, &["eval", "--repl", "default", "1"]),
        expect![[r#"
        exit 1
        --- stderr
        This project has no REPL named default (it has: work). `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run.
    "#]],
    );
    world.run(&["eval", "-p", &fake_nrepl::fake_nrepl(|_, _| false).to_string(), "1"]).ok();
    assert_reply(
        run(&world, &["repl", "restart"]),
        expect![[r#"
        exit 1
        --- stderr
        clj-mcp: name one of this project's REPLs: work, localhost:<port>
    "#]],
    );
}

#[test]
fn logs_follow_who_evaluates_what_until_the_daemon_stops() {
    let world = world_with_repl();
    world.run(&["eval", ":earlier"]).ok();
    let mut logs = world.command(&["repl", "logs", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(logs.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("cli> :earlier")));
    world.run(&["eval", "--session", "ann", "--repl", "default", "(+ 1 2)"]).ok();
    assert!(lines.any(|line| line.ends_with("ann> (+ 1 2)")) && lines.any(|line| line.ends_with("=> 3")));
    world.run(&["daemon", "stop"]).ok();
    logs.wait().unwrap();
}

#[test]
fn stopping_the_daemon_ends_managed_repls_only_when_asked_to() {
    let world = world_with_repl();
    let pid = world.status()["repls"][0]["pid"].as_i64().unwrap();
    assert_reply(
        run(&world, &["daemon", "stop"]),
        expect![[r#"
        exit 0
        --- stdout
        The daemon has stopped, and left 1 managed REPL running. `clj-mcp daemon stop --all` ends those too.
    "#]],
    );
    assert!(is_alive(pid));
    assert_reply(
        run(&world, &["daemon", "stop", "--all"]),
        expect![[r#"
        exit 0
        --- stdout
        The daemon has stopped. It ended 1 managed REPL.
    "#]],
    );
    assert!(!is_alive(pid));
}

#[test]
fn tools_and_call_reach_the_daemon_or_any_http_server() {
    let world = World::new();
    let arguments = format!(r#"{{"code": ":hello", "port": {}}}"#, fake_nrepl::fake_nrepl(|_, _| false));
    let (url, token) = (world.http("").url.to_string(), world.state().join("token"));
    let mut replies = Vec::new();
    for server in [&[][..], &["--url", &url, "--token-file", token.to_str().unwrap()]] {
        let run = |words: &[&str]| world.run(&[words, server].concat());
        assert!(run(&["tools"]).ok().starts_with("clojure_eval "));
        replies.push(printed(run(&["call", "clojure_eval", &arguments])) + &printed(run(&["call", "clojure_eval"])));
    }
    assert_reply(
        rows(["socket", "HTTP"].into_iter().zip(replies)),
        expect![[r#"
            > socket
            exit 0
            --- stdout
            ;; REPL localhost:<port>.
            => :hello
            exit 1
            --- stderr
            clojure_eval needs `code`.
            > HTTP
            exit 0
            --- stdout
            ;; REPL localhost:<port>.
            => :hello
            exit 1
            --- stderr
            clojure_eval needs `code`.
            This client named no project. Add `:project-dir` to its command, or `?project=/abs/dir` to its URL.
        "#]],
    );
    assert_eq!(world.run(&["tools", "--url", &url]).code, 1);
}
