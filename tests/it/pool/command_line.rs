//! All that `clj-mcp repl` and `clj-mcp status` print.

use crate::support::fake_nrepl::fake_nrepl;
use crate::support::*;

fn run(world: &World, arguments: &[&str]) -> String {
    world.run(arguments).transcript()
}

#[test]
fn a_managed_repl_is_started_shown_restarted_and_stopped() {
    let world = World::new();
    assert_masked(
        run(&world, &["repl", "start", "work"]),
        expect![[r#"
            exit 0
            --- stdout
            REPL work (clj) is ready on port <port>.
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "start", "work"]),
        expect![[r#"
            exit 0
            --- stdout
            REPL work (clj) is ready on port <port>. Joined the REPL that was already running.
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "list"]),
        expect![[r#"
            exit 0
            --- stdout
            work (managed, ready, clj, pid <pid>, 127.0.0.1:<port>) in <root>/project
        "#]],
    );
    world.run(&["eval", "--session", "ann", "--repl", "work", r#"(do (println "out") (+ 1 2))"#]).ok();
    world.run(&["eval", "(/ 1 0)"]);
    assert_masked(
        mask(run(&world, &["repl", "logs"]), r"(?m)^\[\d+\]", "[<id>]"),
        expect![[r#"
            exit 0
            --- stdout
            [<id>] ann> (do (println "out") (+ 1 2))
            [<id>] out
            => 3
            [<id>] cli> (/ 1 0)
            [<id>] ArithmeticException: Divide by zero
              at user/eval (REPL:1)
        "#]],
    );
    await_idle_sessions(&world);
    assert_masked(
        run(&world, &["status"]),
        expect![[r#"
            exit 0
            --- stdout
            clj-mcpd <version>, pid <pid>
            HTTP: http://127.0.0.1:<port>/mcp, with the token in <root>/home/.local/state/clj-mcp/token
            REPLs: 1
              work (managed, ready, clj, pid <pid>, 127.0.0.1:<port>) in <root>/project
            Sessions: 2
              cli (idle) in <root>/project
              ann (idle) in <root>/project
        "#]],
    );
    assert_masked(
        run(&world, &["status", "--json"]),
        expect![[r#"
            exit 0
            --- stdout
            {
              "pid": <pid>,
              "version": "<version>",
              "url": "http://127.0.0.1:<port>/mcp",
              "http_error": null,
              "token_file": "<root>/home/.local/state/clj-mcp/token",
              "log_file": "<root>/home/.local/state/clj-mcp/daemon.log",
              "damaged_databases": [],
              "sessions": [
                {
                  "name": "cli",
                  "project": "<root>/project",
                  "connected": false
                },
                {
                  "name": "ann",
                  "project": "<root>/project",
                  "connected": false
                }
              ],
              "repls": [
                {
                  "name": "work",
                  "project": "<root>/project",
                  "ownership": "managed",
                  "state": "ready",
                  "dialect": "clj",
                  "pid": <pid>,
                  "host": "127.0.0.1",
                  "port": <port>,
                  "private": true
                }
              ]
            }
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "restart"]),
        expect![[r#"
            exit 0
            --- stdout
            REPL work (clj) is ready on port <port>.
        "#]],
    );
    assert_masked(
        run(&world, &["eval", "--session", "ann", "--repl", "work", "1"]),
        expect![[r#"
            exit 0
            --- stdout
            => 1
            *======== user | clj ========*
            --- stderr
            ;; REPL work on port <port>, in <root>/project. The REPL that you used before is no longer there, so its earlier state is gone.
        "#]],
    );
    await_idle_sessions(&world);
    assert_masked(
        run(&world, &["repl", "stop"]),
        expect![[r#"
            exit 0
            --- stdout
            Stopped REPL work. Other sessions in it: ann (idle).
        "#]],
    );
}

/// The daemon may see a command's connection close only after the command has exited.
fn await_idle_sessions(world: &World) {
    let is_idle = || world.status()["sessions"].as_array().unwrap().iter().all(|session| session["connected"] == false);
    eventually("every session to be idle", || is_idle().then_some(()));
}

#[test]
fn attached_repls_are_listed_and_left_only_by_name() {
    let world = World::new();
    let [first, second] = [(); 2].map(|()| fake_nrepl(|_, _| false).to_string());
    assert_masked(
        run(&world, &["repl", "attach", &first, "--name", "first"]),
        expect![[r#"
            exit 0
            --- stdout
            REPL first (unknown) is ready on port <port>.
        "#]],
    );
    world.run(&["repl", "attach", &second, "--name", "second"]).ok();
    assert_masked(
        run(&world, &["repl", "list", "--all"]),
        expect![[r#"
            exit 0
            --- stdout
            first (attached, ready, unknown, localhost:<port>) in <root>/project
            second (attached, ready, unknown, localhost:<port>) in <root>/project
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "stop"]),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: name one of this project's REPLs: first, second
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "restart", "first"]),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: REPL first is attached, so only whoever started it can restart it.
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "stop", "first"]),
        expect![[r#"
            exit 0
            --- stdout
            Left REPL first, which keeps running.
        "#]],
    );
}

#[test]
fn with_no_daemon_or_no_repl_the_commands_say_so() {
    let world = World::new();
    assert_masked(
        run(&world, &["status"]),
        expect![[r#"
            exit 3
            --- stdout
            The daemon is not running. Any client starts it.
        "#]],
    );
    assert_masked(
        run(&world, &["status", "--json"]),
        expect![[r#"
            exit 3
            --- stdout
            {"pid":null}
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "list"]),
        expect![[r#"
            exit 0
            --- stdout
            No REPLs. `clj-mcp repl start` launches one.
        "#]],
    );
    assert_masked(
        run(&world, &["status"]),
        expect![[r#"
            exit 0
            --- stdout
            clj-mcpd <version>, pid <pid>
            HTTP: http://127.0.0.1:<port>/mcp, with the token in <root>/home/.local/state/clj-mcp/token
            REPLs: 0
            Sessions: 0
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "stop"]),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: this project has no REPL
        "#]],
    );
    assert_masked(
        run(&world, &["repl", "logs"]),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: This project has no REPL.
        "#]],
    );
}
