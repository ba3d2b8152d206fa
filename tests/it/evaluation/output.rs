//! What a reply leaves out, and how `repl_output` fetches it.

use serde_json::json;

use super::{await_idle, id_in, managed, success};
use crate::support::*;

fn without_runs_of_numbers(text: &str) -> String {
    mask(text, r"(\d+ \d+ \d+)(?: \d+){20,}( \d+ \d+)", "$1 <numbers>$2")
}

fn without_runs_of_x(text: &str) -> String {
    mask(text, r"x[x\n]{100,}x", "<xs>")
}

#[test]
fn long_output_is_cut_and_can_be_read_on() {
    let (_world, mut client) = managed();
    assert!(client.eval("(vec (range 500))").ends_with(" 498 499]"));
    let endless = success(&mut client, "(prn (range 7 9000))");
    assert!(endless.len() < 11_000);
    assert_masked(
        without_runs_of_numbers(&endless),
        expect![[r#"
            (7 8 9 <numbers> 1723 172 ... RESULT TRUNCATED
            [33885 bytes cut; `repl_output` with id <id> and offset 7500 reads on]
            1 8502 8503 <numbers> 8998 8999)
            => nil"#]],
    );

    let id = id_in(&endless);
    let page = client.ok("repl_output", json!({"id": id, "offset": 7500}));
    let whole = format!("({}", (7..9000).map(|number| format!("{number} ")).collect::<String>());
    assert_eq!(page.lines().next().unwrap(), &whole[7500..17_500]);
    assert_masked(
        without_runs_of_numbers(&page),
        expect![[r#"
            4 1725 1726 <numbers> 3723 372
            [26385 more bytes; offset 17500 reads on]"#]],
    );
    assert_masked(
        client.ok("repl_output", json!({"id": id, "offset": 9_000_000})),
        expect!["[Nothing is at offset 9000000: the text has 43885 bytes]"],
    );
}

#[test]
fn a_flood_of_output_keeps_its_start_its_end_and_the_value() {
    let (_world, mut client) = managed();
    let flood = r#"(let [line (apply str (repeat 9999 "x"))] (dotimes [_ 500] (println line))) :end"#;
    let flood = success(&mut client, flood);
    assert!(flood.len() < 11_000);
    assert_masked(
        without_runs_of_x(&flood),
        expect![[r#"
            <xs> ... RESULT TRUNCATED
            [4990046 bytes cut; `repl_output` with id <id> and offset 7500 reads on]
            <xs>
            => nil
            => :end"#]],
    );
    // The count depends on how the server splits the output into messages.
    let page = client.ok("repl_output", json!({"id": id_in(&flood), "offset": 1_048_000}));
    assert_masked(
        mask(without_runs_of_x(&page), r"\[\d+ ", "[<count> "),
        expect![[r#"
            <xs>
            [<count> bytes were not kept]
            <xs>
            [<count> more bytes; offset 1058000 reads on]"#]],
    );
}

#[test]
fn late_output_is_kept_apart() {
    let (world, mut client) = managed();
    let job = r#"(def go (promise)) (def job (future @go (println "later") (.println System/out "raw"))) :sent"#;
    assert_eq!(client.eval(job), ":sent");
    let last = client.ok("repl_output", json!({}));
    assert_masked(&last, expect!["Nothing new. Your last evaluation has id <id>."]);
    assert_masked(
        success(&mut client, "(do (deliver go 1) @job)"),
        expect![[r#"
            => nil
            ;; Output from outside this evaluation is waiting in `repl_output`."#]],
    );
    // The log does not exist until the keeper has copied something into it.
    let log = world.state().join("repls/1/log");
    eventually("the process's output", || std::fs::read_to_string(&log).ok().filter(|text| text.contains("raw\n")));
    let fetched = client.ok("repl_output", json!({}));
    assert_masked(
        &fetched,
        expect![[r#"
            [Late output of evaluation <id>]
            later
            [Printed by the process of REPL default]
            raw"#]],
    );
    let id = mask(&last, r"\D", "");
    assert_has(&fetched, &[&format!("[Late output of evaluation {id}]")]);
    assert_masked(client.ok("repl_output", json!({})), expect!["Nothing new. Your last evaluation has id <id>."]);
}

#[test]
fn a_background_evaluation_is_fetched_by_its_id() {
    let (_world, mut client) = managed();
    client.eval("(ns lab) (def go (promise))");
    let started = client.ok("clojure_eval", json!({"code": "[@go (str *ns*)]", "background": true}));
    assert_masked(&started, expect!["Evaluation <id> is running. `repl_output` with id <id> gives its result."]);
    let by_id = json!({"id": id_in(&started)});
    assert_masked(
        client.ok("repl_output", by_id.clone()),
        expect!["[Evaluation <id> is still running: [@go (str *ns*)]]"],
    );
    client.eval("(deliver go 5)");
    await_idle(&mut client);
    let result = client.ok("repl_output", by_id.clone());
    assert_masked(
        &result,
        expect![[r#"
            [Evaluation <id> finished: [@go (str *ns*)]]
            => [5 "lab"]"#]],
    );
    assert_eq!(client.ok("repl_output", by_id), result);

    client.ok("clojure_eval", json!({"code": "(println \"trying\")\n(/ 1 0)", "background": true}));
    await_idle(&mut client);
    assert_masked(
        client.ok("repl_output", json!({"repl": "default"})),
        expect![[r#"
            [Evaluation <id> failed: (println "trying")]
            trying
            => nil
            ArithmeticException: Divide by zero
              at lab/eval (REPL:2)"#]],
    );
}

#[test]
fn another_sessions_look_leaves_a_result_unread() {
    let (world, mut client) = managed();
    let id = id_in(&client.ok("clojure_eval", json!({"code": "(* 6 7)", "background": true})));
    await_idle(&mut client);
    let seen = world.client_with(&[":session", "\"other\""]).ok("repl_output", json!({"id": id}));
    assert!(seen.contains("=> 42"), "{seen}");
    assert_eq!(client.ok("repl_output", json!({})), seen);
}

#[test]
fn what_is_not_held_is_said_to_be_so() {
    let world = World::new();
    let mut client = world.client();
    assert_masked(client.ok("repl_output", json!({})), expect!["Nothing new."]);
    assert_masked(
        client.err("repl_output", json!({"id": 999})),
        expect![[r#"
            Evaluation <id> is not held, so its outcome is unknown: it is old, or the daemon or its REPL has restarted."#]],
    );
    assert_masked(
        client.err("repl_output", json!({"offset": 5})),
        expect!["`offset` needs the `id` of an evaluation."],
    );
    assert_masked(
        client.err("repl_output", json!({"repl": "other"})),
        expect![[r#"
            This project has no REPL named other (it has: none). `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
}

#[test]
fn a_result_that_its_client_did_not_wait_for_goes_to_the_next() {
    let (world, mut first) = managed();
    first.eval("(def started (promise)) (def go (promise))");
    first.begin_call("clojure_eval", json!({"code": "(do (deliver started 1) @go)", "timeout_ms": 170_000}));
    world.run(&["eval", "@started"]).ok();
    assert!(first.close().success());
    world.run(&["eval", "(deliver go :missed)"]).ok();
    let mut second = world.client();
    await_idle(&mut second);
    assert_masked(
        second.ok("repl_output", json!({})),
        expect![[r#"
            [Evaluation <id> finished: (do (deliver started 1) @go)]
            => :missed"#]],
    );
}

#[test]
fn an_http_client_that_hangs_up_leaves_its_result_for_the_next() {
    let (world, mut witness) = managed();
    witness.eval("(def started (promise)) (def go (promise))");
    let mut http = world.http(&format!("project={}&session=work", world.project.display()));
    http.initialize();
    let call =
        json!({"name": "clojure_eval", "arguments": {"code": "(do (deliver started 1) @go)", "timeout_ms": 170_000}});
    let connection =
        http.send("POST", &json!({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": call}).to_string());
    witness.eval("@started");
    drop(connection);
    http.request("ping", json!({}));
    witness.eval("(deliver go :precious)");
    await_idle(&mut witness);
    assert_masked(
        http.ok("repl_output", json!({})),
        expect![[r#"
            [Evaluation <id> finished: (do (deliver started 1) @go)]
            ;; REPL default on port <port>, in <root>/project.
            => :precious"#]],
    );
}
