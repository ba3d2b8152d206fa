//! What must hold across a restart of the daemon or of a REPL.

use serde_json::{Value, json};

use crate::support::runtimes::{OFFLINE_DEPS, Runtime};
use crate::support::{Answer, Mcp, World, assert_reply, eventually, expect};

fn dialect(client: &mut impl Mcp) -> Value {
    let mut status = || serde_json::from_str::<Value>(&client.ok("runtime_status", json!({}))).unwrap();
    eventually("the REPL to be ready", || Some(status()["dialect"].clone()).filter(Value::is_string))
}

#[test]
fn a_managed_repl_keeps_its_configured_dialect_under_a_new_daemon() {
    let world = World::new();
    let mut client = world.client_with(&[":nrepl-env-type", ":bb"]);
    assert_eq!(client.start_repl()["dialect"], "bb");
    drop(client);
    world.kill_daemon();
    assert_eq!(dialect(&mut world.client()), "bb");
}

#[test]
fn attaching_applies_the_configured_dialect_even_to_a_known_server() {
    let world = World::new();
    let repl = world.nrepl(Runtime::OldJvm);
    assert_eq!(dialect(&mut world.client()), "clj");
    let mut client = world.client_with(&[":nrepl-env-type", ":bb"]);
    client.ok("clojure_repl", json!({"action": "attach", "port": repl.port}));
    assert_eq!(dialect(&mut client), "bb");
}

#[test]
fn a_restart_derives_its_command_again() {
    let world = World::new().with_runtimes();
    world.write("deps.edn", format!("{{{OFFLINE_DEPS}}}"));
    let mut client = world.client();
    client.start_repl();
    world.write("deps.edn", format!(r#"{{{OFFLINE_DEPS} :aliases {{:dev {{:jvm-opts ["-Dmode=dev"]}}}}}}"#));
    world.kill_daemon();
    client.ok("clojure_repl", json!({"action": "restart", "confirm_state_loss": true}));
    assert_eq!(client.eval(r#"(System/getProperty "mode")"#), "\"dev\"");
}

#[test]
fn over_nrepl_the_longest_command_runs() {
    let world = World::new();
    let _repl = world.nrepl(Runtime::OldJvm);
    let command = format!("wc -c <<'END'\n{}\nEND", "é\"".repeat(43_000));
    let reply = world.client_with(&[":bash-over-nrepl", "true"]).ok("bash", json!({"command": command}));
    assert_reply(
        reply,
        expect![[r#"
        Exit code: 0
        Standard output:
        129001"#]],
    );
}

#[test]
fn over_nrepl_an_earlier_daemons_timeout_spares_a_new_command() {
    let world = World::new();
    let _repl = world.nrepl(Runtime::OldJvm);
    let mut client = world.client_with(&[":bash-over-nrepl", "true"]);
    client.begin_call("bash", json!({"command": "echo $$ > old.tmp; mv old.tmp old; sleep 600", "timeout_ms": 8000}));
    eventually("the old command to start", || world.project.join("old").exists().then_some(()));
    world.kill_daemon();
    let outlast = "while kill -0 $(cat old) 2>/dev/null; do sleep 0.1; done; echo outlasted";
    let new = client.begin_call("bash", json!({"command": outlast}));
    assert_reply(
        Answer::of(client.response(new)).text,
        expect![[r#"
        Exit code: 0
        Standard output:
        outlasted"#]],
    );
}
