//! What holds on nREPL 1.0 (Java 17) and nREPL 1.3 (Java 21 or later, and Java 8), managed or attached over TCP.
//!
//! A JVM is slow to start, so the cases share one. Each has a session of its own and needs nothing of another.

use serde_json::json;

use super::{failure, success, timed_out};
use crate::support::runtimes::Runtime;
use crate::support::*;

const CASES: &[fn(&World, &mut Shim)] = &[
    values_and_both_streams_keep_their_order,
    text_and_input_arrive_whole,
    exceptions_show_their_causes_and_own_frames,
    errors_of_compiling_and_printing_name_their_phase,
    forms_after_a_failed_one_still_run,
    a_timeout_does_not_spoil_the_next_call,
    asking_about_the_repl_leaves_the_session_alone,
    a_borrowed_namespace_lasts_for_one_call,
    a_client_holds_one_nrepl_session,
    code_may_leave_its_thread_interrupted,
];

#[test]
fn managed_old_jvm() {
    let world = World::new();
    world.client().start_repl();
    run_cases(&world);
}

#[test]
fn managed_new_jvm() {
    let world = World::new().with_recent_jvm();
    world.client().start_repl();
    run_cases(&world);
}

#[test]
fn attached_old_jvm() {
    let world = World::new();
    let _server = world.nrepl(Runtime::OldJvm);
    run_cases(&world);
}

#[test]
fn attached_new_jvm() {
    let world = World::new();
    let _server = world.nrepl(Runtime::NewJvm);
    run_cases(&world);
}

#[test]
fn attached_java_8() {
    let world = World::new();
    let _server = world.nrepl(Runtime::Java8);
    run_cases(&world);
}

fn run_cases(world: &World) {
    run_each(CASES.iter().enumerate(), |(number, case)| case(world, &mut session(world, &format!("case-{number}"))));
}

fn session(world: &World, name: &str) -> Shim {
    let mut client = world.client_with(&[":session", name]);
    client.eval(":connected");
    client
}

fn values_and_both_streams_keep_their_order(_: &World, client: &mut Shim) {
    let code = r#"(do (println "out 1") (binding [*out* *err*] (println "err 1")) (println "out 2") :first)
                  (do (binding [*out* *err*] (println "err 2")) (print "no line end") (flush) {:a [1 "two"]})
                  (ns moved)"#;
    assert_masked(
        success(client, code),
        expect![[r#"
            out 1
            err 1
            out 2
            => :first
            err 2
            no line end
            => {:a [1 "two"]}
            => nil
            ;; Now in namespace moved."#]],
    );
    assert_masked(success(client, "; only a comment"), expect!["The code holds no form, so nothing ran."]);
}

fn text_and_input_arrive_whole(_: &World, client: &mut Shim) {
    assert_eq!(client.eval(r#"(str "got:" (read-line))"#), r#""got:""#);
    let text = success(client, r#"(do (println "a") (print "grü") (flush) (println "n") "雪☃")"#);
    assert_masked(
        &text,
        expect![[r#"
            a
            grün
            => "雪☃""#]],
    );
}

fn exceptions_show_their_causes_and_own_frames(_: &World, client: &mut Shim) {
    assert_masked(
        failure(client, "(nth [:a] 5)"),
        expect![[r#"
            IndexOutOfBoundsException
              at user/eval (REPL:1)"#]],
    );
    client.eval("(defn halve [n] (/ n 0))");
    let wrapped = failure(client, r#"(try (halve 1) (catch Exception e (throw (ex-info "outer" {:id 7} e))))"#);
    assert_masked(
        &wrapped,
        expect![[r#"
            ExceptionInfo: outer {:id 7}
            Caused by ArithmeticException: Divide by zero
              at user/halve (REPL:1)
              at user/eval (REPL:1)"#]],
    );
    assert_masked(failure(client, "(def x (/ 1 0))"), expect!["ArithmeticException: Divide by zero"]);
}

fn errors_of_compiling_and_printing_name_their_phase(_: &World, client: &mut Shim) {
    assert_masked(
        failure(client, "(undefined-thing 1)"),
        expect![[r#"
            Syntax error compiling at (REPL:1:1).
            Unable to resolve symbol: undefined-thing in this context"#]],
    );
    assert_masked(
        failure(client, "(map #(quot 6 %) [3 0])"),
        expect![[r#"
            Error while printing the result
            Caused by ArithmeticException: Divide by zero
              at user/eval/fn (REPL:1)"#]],
    );
    assert_eq!(client.eval("(:cause (Throwable->map *e))"), "\"Divide by zero\"");
    let around_syntax =
        failure(client, r#"(try (eval 'nope) (catch Exception e (throw (ex-info "setting up" {:key :db} e))))"#);
    assert_masked(
        &around_syntax,
        expect![[r#"
            ExceptionInfo: setting up {:key :db}
            Caused by Syntax error compiling at (REPL:1:1).
            Unable to resolve symbol: nope in this context"#]],
    );
    let in_a_macro = failure(client, r#"(defmacro bad [] (throw (ex-info "no" {:k 1}))) (bad)"#);
    assert_masked(
        &in_a_macro,
        expect![[r#"
            => #'user/bad
            Syntax error macroexpanding bad at (REPL:1:49).
            no {:k 1}"#]],
    );
}

fn forms_after_a_failed_one_still_run(_: &World, client: &mut Shim) {
    assert_masked(
        failure(client, "1 (/ 1 0) 3"),
        expect![[r#"
            => 1
            ArithmeticException: Divide by zero
              at user/eval (REPL:1)
            => 3"#]],
    );
    assert_masked(
        failure(client, r#"(do (println "before") (/ 1 0))"#),
        expect![[r#"
            before
            ArithmeticException: Divide by zero
              at user/eval (REPL:1)"#]],
    );
}

fn a_timeout_does_not_spoil_the_next_call(_: &World, client: &mut Shim) {
    failure(client, "(/ 1 0)");
    client.eval("(def ran (atom [])) :before");
    let text = timed_out(client, r#"(do (println "began") (Thread/sleep 90000) :late) (swap! ran conj :next-form)"#);
    assert_masked(
        &text,
        expect![[r#"
            Eval timed out after 1500ms. The code has stopped, but not any future or thread that it started.
            began"#]],
    );
    assert_masked(
        success(client, "[(+ 20 2) *1 @ran (ex-message *e)]"),
        expect![[r#"
            => [22 :before [] "Divide by zero"]"#]],
    );
}

fn asking_about_the_repl_leaves_the_session_alone(_: &World, client: &mut Shim) {
    client.eval("(ns lab)");
    client.eval("(* 6 7)");
    client.ok("runtime_status", json!({}));
    client.ok("list_nrepl_ports", json!({}));
    assert_eq!(client.eval("[*1 (str *ns*)]"), r#"[42 "lab"]"#);
}

fn a_borrowed_namespace_lasts_for_one_call(_: &World, client: &mut Shim) {
    client.eval("(ns home)");
    assert_masked(
        client.ok("clojure_eval", json!({"code": "(str *ns*)", "ns": "clojure.string"})),
        expect![[r#"
            => "clojure.string""#]],
    );
    assert_eq!(client.eval("(str *ns*)"), "\"home\"");
    assert_masked(
        client.err("clojure_eval", json!({"code": "1", "ns": "no.such"})),
        expect!["The namespace no.such is not loaded, so nothing ran. Require it first."],
    );
}

fn a_client_holds_one_nrepl_session(world: &World, witness: &mut Shim) {
    let sessions = "(keys @@#'nrepl.middleware.session/sessions)";
    witness.eval(&format!("(def of-others (set {sessions}))"));
    let count = format!("(count (remove of-others {sessions}))");
    let mut client = session(world, "counted");
    failure(&mut client, "(/ 1 0)");
    // An interrupt replaces the session with a clone.
    timed_out(&mut client, "(Thread/sleep 90000)");
    eventually("the replaced session to close", || (client.eval(&count) == "1").then_some(()));
    client.ok("runtime_status", json!({}));
    client.ok("list_nrepl_ports", json!({}));
    (0..200).for_each(|number| assert_eq!(client.eval(&number.to_string()), number.to_string()));
    assert_eq!(client.eval(&count), "1");
}

fn code_may_leave_its_thread_interrupted(_: &World, client: &mut Shim) {
    client.eval("(.interrupt (Thread/currentThread))");
    assert_eq!(client.eval("(Thread/sleep 1) :next"), ":next");
}
