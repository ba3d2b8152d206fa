//! All that `clj-mcp eval` prints.

use crate::support::*;

fn eval(world: &World, arguments: &[&str]) -> String {
    world.run(&[&["eval"], arguments].concat()).transcript()
}

#[test]
fn results_go_to_standard_output_and_failures_and_notes_to_standard_error() {
    let world = World::new();
    let streams = r#"(println "out") (binding [*out* *err*] (println "err")) (ns lab) (* 6 7)"#;
    assert_masked(
        eval(&world, &["--start", streams]),
        expect![[r#"
            exit 0
            --- stdout
            out
            => nil
            *======== user | clj ========*
            => nil
            *======== user | clj ========*
            => nil
            *======== lab | clj ========*
            => 42
            *======== lab | clj ========*
            --- stderr
            err
        "#]],
    );
    assert_masked(
        world.run_with_input(&["eval", "--ns", "user"], "[*1 (str *ns*)]").transcript(),
        expect![[r#"
            exit 0
            --- stdout
            => [42 "user"]
            *======== user | clj ========*
        "#]],
    );
    assert_masked(
        eval(&world, &["1 (/ 1 0) 3"]),
        expect![[r#"
            exit 1
            --- stdout
            => 1
            *======== lab | clj ========*
            => 3
            *======== lab | clj ========*
            --- stderr
            ArithmeticException: Divide by zero
              at lab/eval (REPL:1)
        "#]],
    );
    assert_masked(
        eval(&world, &["(+ 1 (* 2 3"]),
        expect![[r#"
            exit 0
            --- stdout
            => 7
            *======== lab | clj ========*
            --- stderr
            ;; Repaired: added `))` at line 1, column 12. The code that ran:
            (+ 1 (* 2 3))
        "#]],
    );
    assert_masked(
        eval(&world, &["(str \"open)"]),
        expect![[r#"
            exit 1
            --- stderr
            The code does not read, so nothing ran: line 1, column 6: this string has no closing quote. Add one, or write a quote inside a string as \"
        "#]],
    );
    assert_masked(
        eval(&world, &["--timeout", "1500", r#"(do (println "began") (Thread/sleep 90000))"#]),
        expect![[r#"
            exit 1
            --- stdout
            began
            --- stderr
            Eval timed out after 1500ms. The code has stopped, but not any future or thread that it started.
        "#]],
    );
    assert_masked(
        eval(&world, &["--connected-ports"]),
        expect![[r#"
            exit 0
            --- stdout
            Active nREPL connections:
              127.0.0.1:<port> (clj) (session: <uuid>)

            Total: 1 active connection
        "#]],
    );
    assert_masked(
        eval(&world, &["--reset-session", "[*1 (str *ns*)]"]),
        expect![[r#"
            exit 0
            --- stdout
            Session reset for 127.0.0.1:<port>
            => [nil "user"]
            *======== user | clj ========*
        "#]],
    );
    assert_masked(
        eval(&world, &["(System/exit 3)"]),
        expect![[r#"
            exit 1
            --- stderr
            The evaluation was cut off. REPL default exited with status 3, and its state is gone. `clojure_repl` with action `start` starts another.
        "#]],
    );
}

#[test]
fn with_no_repl_or_no_code_nothing_runs() {
    let world = World::new();
    assert_masked(
        eval(&world, &["1"]),
        expect![[r#"
            exit 1
            --- stderr
            No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run.
        "#]],
    );
    assert_masked(
        eval(&world, &["--repl", "other", "1"]),
        expect![[r#"
            exit 1
            --- stderr
            This project has no REPL named other (it has: none). `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run.
        "#]],
    );
    assert_masked(
        eval(&world, &[" "]),
        expect![[r#"
            exit 1
            --- stderr
            clj-mcp: give the code as an argument, or on standard input
        "#]],
    );
    assert_masked(
        eval(&world, &["--connected-ports"]),
        expect![[r#"
            exit 0
            --- stdout
            No active nREPL connections.
        "#]],
    );
}
