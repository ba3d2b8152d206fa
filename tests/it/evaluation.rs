//! Evaluation that a model can rely on, against real servers.

mod code;
mod command_line;
mod every_jvm;
mod other_runtimes;
mod output;
mod stopping;
mod values;

use serde_json::{Value, json};

use crate::support::*;

/// A client that has had its first reply, which alone names the REPL.
fn managed() -> (World, Shim) {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    client.eval(":connected");
    (world, client)
}

#[track_caller]
fn success(client: &mut Shim, code: &str) -> String {
    client.ok("clojure_eval", json!({"code": code}))
}

#[track_caller]
fn failure(client: &mut Shim, code: &str) -> String {
    client.err("clojure_eval", json!({"code": code}))
}

#[track_caller]
fn timed_out(client: &mut Shim, code: &str) -> String {
    client.err("clojure_eval", json!({"code": code, "timeout_ms": 1500}))
}

/// The id that a reply says to give to `repl_output`.
#[track_caller]
fn id_in(reply: &str) -> u64 {
    let after = reply.split_once("with id ").unwrap_or_else(|| panic!("no id in: {reply}")).1;
    after.split(' ').next().unwrap().parse().unwrap()
}

/// Waits until no evaluation runs. Unlike `repl_output`, this marks nothing as read.
fn await_idle(client: &mut impl Mcp) {
    eventually("every evaluation to end", || {
        let status: Value = client.ok("runtime_status", json!({})).parse().unwrap();
        (status["activeRequests"] == 0).then_some(())
    });
}

/// The first reply of `repl_output` that holds `part`.
fn await_output(client: &mut impl Mcp, part: &str) -> String {
    eventually(part, || Some(client.ok("repl_output", json!({}))).filter(|text| text.contains(part)))
}
