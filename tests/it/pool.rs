//! The lives of managed and attached REPLs.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::support::runtimes::{DEBIAN_CLASSPATH, OFFLINE_DEPS, OFFLINE_LEIN, Runtime};
use crate::support::*;

fn pid_of(status: &Value) -> i64 {
    status["managedPid"].as_str().unwrap().parse().unwrap()
}

fn nrepl_line() -> String {
    format!("java -cp {DEBIAN_CLASSPATH} clojure.main -m nrepl.cmdline")
}

#[test]
fn nothing_is_lost_when_the_client_or_the_daemon_is_killed() {
    for world in [World::new(), World::new().with_recent_jvm()] {
        let mut first = world.client();
        let pid = pid_of(&first.start_repl());
        first.ok("scratch_pad", json!({"op": "set_path", "path": ["plan"], "value": "ship"}));
        first.eval("(ns lab) (def kept 5) :last");
        let check = |client: &mut Shim| {
            let state = client.ok(
                "clojure_eval",
                json!({"code": "(do (prn kept (str *ns*) (.pid (java.lang.ProcessHandle/current))) *1)"}),
            );
            assert_has(&state, &[&format!("5 \"lab\" {pid}\n=> :last\n")]);
            assert_has(&client.ok("scratch_pad", json!({"op": "get_path", "path": ["plan"]})), &["\"ship\""]);
        };
        drop(first);
        let mut second = world.client();
        check(&mut second);
        world.kill_daemon();
        check(&mut second);
        assert_eq!(second.eval(r#"(str "got:" (read-line))"#), r#""got:""#);
    }
}

#[test]
fn a_call_in_flight_fails_once_and_is_never_sent_again() {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    client.eval("(def runs (atom 0)) (def started (promise))");
    let id = client.begin_call(
        "clojure_eval",
        json!({"code": "(swap! runs inc) (deliver started 1) @(promise)", "timeout_ms": 170_000}),
    );
    world.run(&["eval", "@started"]).ok();
    world.kill_daemon();
    assert_has(client.response(id)["error"]["message"].as_str().unwrap(), &["outcome is unknown"]);
    assert_has(&client.ok("clojure_eval", json!({"code": "@runs"})), &["still running", "=> 1\n"]);
    assert_has(&client.ok("clojure_repl", json!({"action": "interrupt"})), &["An earlier evaluation has stopped"]);
}

#[test]
fn clients_come_and_go_around_one_repl() {
    let world = World::new();
    assert!(world.client().close().success());
    assert_eq!(world.status()["repls"], json!([]));
    let pids: Vec<i64> = std::thread::scope(|scope| {
        let start = || {
            let mut client = world.client();
            let pid = pid_of(&client.start_repl());
            assert!(client.close().success());
            pid
        };
        let starts: Vec<_> = (0..5).map(|_| scope.spawn(start)).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    let repls = &world.status()["repls"];
    assert_eq!(repls.as_array().unwrap().len(), 1);
    assert_eq!(pids, [repls[0]["pid"].as_i64().unwrap(); 5]);
    assert_eq!((&repls[0]["name"], &repls[0]["ownership"]), (&json!("default"), &json!("managed")));
}

#[test]
fn stopping_needs_confirmation_and_names_the_others() {
    let world = World::new();
    let mut client = world.client();
    let first = pid_of(&client.start_repl());
    let mut colleague = world.client_with(&[":session", "colleague"]);
    colleague.eval("(def kept 1)");
    assert_has(&client.err("clojure_repl", json!({"action": "stop"})), &["confirm_state_loss", "colleague"]);
    assert!(is_alive(first));

    let restarted = client.ok("clojure_repl", json!({"action": "restart", "confirm_state_loss": true}));
    let second = pid_of(&serde_json::from_str(&restarted).unwrap());
    assert!(!is_alive(first) && is_alive(second));
    assert_has(&colleague.ok("clojure_eval", json!({"code": "(resolve 'kept)"})), &["earlier state is gone", "=> nil"]);

    assert_has(
        &client.ok("clojure_repl", json!({"action": "stop", "confirm_state_loss": true})),
        &[r#""ownership":"none""#],
    );
    assert!(!is_alive(second) && !world.project.join(".nrepl-port").exists());
    assert_has(&client.err("clojure_eval", json!({"code": "1"})), &["No REPL", "`start`"]);
}

#[test]
fn an_attached_repl_is_left_running_and_keeps_its_port_file() {
    let world = World::new();
    let server = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.start_repl();
    assert_eq!(world.read(".nrepl-port"), server.port.to_string());
    let attached = client.ok("clojure_repl", json!({"action": "attach", "port": server.port, "name": "mine"}));
    assert_has(&attached, &[r#""ownership":"external""#, r#""name":"mine""#, "default (managed, ready)"]);
    client.eval("(def here :attached)");
    assert_has(
        &client.err("clojure_eval", json!({"code": "here", "repl": "default"})),
        &["REPL default", "Unable to resolve"],
    );
    assert_has(&client.err("clojure_repl", json!({"action": "restart"})), &["attached"]);
    client.ok("clojure_repl", json!({"action": "stop"}));
    client.err("clojure_eval", json!({"code": "here"}));
    client.ok("clojure_repl", json!({"action": "attach", "port": server.port}));
    assert_lacks(&client.ok("clojure_eval", json!({"code": "here"})), &["gone"]);
    world.run(&["daemon", "stop", "--all"]).ok();
    assert_has(&client.ok("clojure_eval", json!({"code": "here", "port": server.port})), &["=> :attached"]);
}

#[test]
fn a_repl_that_comes_back_on_another_port_is_found() {
    let world = World::new();
    let (old, mut client) = (world.nrepl(Runtime::OldJvm), world.client());
    client.eval("(ns lab)");
    let port = old.port;
    drop(old);
    eventually("the loss to be seen", || (world.status()["repls"][0]["state"] != "ready").then_some(()));
    let stale = client.err("clojure_eval", json!({"code": "1"}));
    assert!(stale.starts_with(&format!("Failed to connect to nREPL server on port {port}")), "{stale}");
    assert_has(&stale, &[".nrepl-port", &format!("127.0.0.1:{port}"), &format!("[::1]:{port}")]);

    let new = world.nrepl(Runtime::OldJvm);
    assert_has(&client.ok("clojure_eval", json!({"code": "(ns lab)"})), &["earlier state is gone"]);
    let port = new.port.to_string();
    drop(new);
    let _same_port = runtimes::Nrepl::start(world.nrepl_command(Runtime::OldJvm).args(["--port", &port]));
    let text = client.ok("clojure_eval", json!({"code": "(clj-mcp.repl-tools/doc-namespace 'user)", "port": port}));
    assert_has(&text, &["earlier state is gone", "| clj"]);
}

#[test]
fn a_crash_is_reported_with_its_status_and_log() {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    let text = client.err("clojure_eval", json!({"code": r#"(.println System/err "last words") (System/exit 3)"#}));
    assert_has(&text, &["exited with status 3", "last words"]);
    assert_has(
        &client.ok("runtime_status", json!({})),
        &[r#""ready":false"#, r#""ownership":"managed""#, "exited with status 3"],
    );
    client.start_repl();
    assert_eq!(client.eval("1"), "1");
}

#[test]
fn a_failed_repl_restarts_when_asked_to() {
    let world = World::new();
    let mut client = world.client_with(&[":repl-restart", ":on-failure"]);
    let first = pid_of(&client.start_repl());
    client.eval("(ns lab)");
    kill(first, libc::SIGKILL);
    eventually("another process", || world.status()["repls"][0]["pid"].as_i64().filter(|pid| *pid != first));
    let text = client.ok("clojure_eval", json!({"code": "(str *ns*)", "timeout_ms": 170_000}));
    assert_has(&text, &["was killed by signal 9 and was restarted", "=> \"user\""]);
}

#[test]
fn a_process_that_reuses_the_pid_is_not_adopted() {
    let world = World::new();
    let pid = pid_of(&world.client().start_repl());
    world.kill_daemon();
    let record_file = world.state().join("repls/1/record.json");
    let mut record: Value = serde_json::from_slice(&std::fs::read(&record_file).unwrap()).unwrap();
    let keeper = record["keeper"]["pid"].as_i64().unwrap();
    for process in [keeper, pid] {
        kill(process, libc::SIGKILL);
        eventually("a process to die", || (!is_alive(process)).then_some(()));
    }
    let mut stranger = world.program("sleep").arg("600").process_group(0).spawn().unwrap();
    (record["process"]["pid"], record["keeper"]["pid"]) = (stranger.id().into(), stranger.id().into());
    std::fs::write(&record_file, record.to_string()).unwrap();

    assert_has(&world.client().err("clojure_eval", json!({"code": "1"})), &["no longer running"]);
    world.run(&["daemon", "stop", "--all"]).ok();
    assert!(stranger.try_wait().unwrap().is_none());
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
}

#[test]
fn editors_share_a_managed_jvm_but_other_users_do_not() {
    let world = World::new();
    let mut client = world.client();
    client.start_repl();
    let port = world.read(".nrepl-port");
    assert_eq!(world.status()["repls"][0]["private"], true);
    let mut editor = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    editor.write_all(b"d2:op4:eval4:code14:(def shared 7)e").unwrap();
    assert!(editor.read(&mut [0; 64]).unwrap() > 0);
    assert_eq!(client.eval("shared"), "7");
    let from_a_jvm = format!(
        r#"(require '[nrepl.core :as n])
           (with-open [c (n/connect :port {port})]
             (vec (n/response-values (n/message (n/client c 60000) {{:op :eval :code "shared"}}))))"#
    );
    assert_eq!(client.eval(&from_a_jvm), "[7]");

    // Only root can act as another user.
    if clj_mcp::os::platform::user_id() == 0 {
        let script = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'd2:op4:eval4:code14:(def shared 8)e' >&3; head -c 1 <&3"
        );
        assert_eq!(Ran::of(world.program("bash").args(["-c", &script]).current_dir("/").uid(65534), b"").out, "");
        assert_eq!(client.eval("shared"), "7");
    }
}

#[test]
fn only_the_nrepl_banner_is_believed_and_output_is_drained() {
    let world = World::new();
    let decoy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    decoy.set_nonblocking(true).unwrap();
    let noise = format!("echo exporter_77 up; echo cache on port {}", decoy.local_addr().unwrap().port());
    world.write_script("repl.sh", &format!("{noise}\nexec {}", nrepl_line()));
    let mut client = world.client_with(&[":start-nrepl-cmd", r#"["./repl.sh"]"#]);
    assert_eq!(
        client.eval(
            r#"(let [line (apply str (repeat 999 "x"))] (dotimes [_ 10000] (.println System/out line))) :drained"#
        ),
        ":drained"
    );
    assert!(decoy.accept().is_err());
    assert_eq!(world.status()["repls"][0]["private"], false);
    assert_has(&world.run(&["status"]).ok(), &["open to every local user"]);
    assert!(world.state().join("repls/1/log").metadata().unwrap().len() < 5 << 20);
    world.kill_daemon();
    assert_eq!(client.eval("*1"), ":drained");
}

#[test]
fn a_slow_start_holds_up_nothing_else() {
    let world = World::new();
    world.write_script("repl.sh", &format!("echo warming up; read go < gate; exec {}", nrepl_line()));
    Ran::of(world.program("mkfifo").arg("gate"), b"").ok();
    let mut client = world.client_with(&[":start-nrepl-cmd", r#"["./repl.sh"]"#]);
    assert!(client.tool_names().contains(&"clojure_eval".into()));
    assert_has(&client.err("clojure_eval", json!({"code": "1", "timeout_ms": 100})), &["still starting"]);
    let params = json!({"name": "clojure_repl", "arguments": {"action": "start"}, "_meta": {"progressToken": 1}});
    client.begin("tools/call", params);
    client.wait_for(|message| message["params"]["message"].as_str().is_some_and(|text| text.contains("warming up")));
    world.write("gate", "go\n");
    assert_eq!(client.eval("1"), "1");
}

#[test]
fn each_client_starts_repls_with_its_own_environment() {
    let world = World::new();
    world.write("deps.edn", "{:deps {medley/medley {:mvn/version \"1.4.0\"}}}");
    let mut bare = Shim::start(world.command(&["stdio"]).env("PATH", "/nowhere").env("SECRET", "of-the-first"));
    assert_has(&bare.err("clojure_repl", json!({"action": "start"})), &["`clojure`", "/nowhere"]);
    assert_has(&world.client().err("clojure_repl", json!({"action": "start"})), &["Debian's launcher"]);

    std::fs::remove_file(world.project.join("deps.edn")).unwrap();
    let mut full = Shim::start(world.command(&["stdio"]).env("XDG_RUNTIME_DIR", "/tmp").env("MINE", "yes"));
    full.start_repl();
    assert_eq!(bare.eval(r#"(mapv #(System/getenv %) ["MINE" "SECRET"])"#), r#"["yes" nil]"#);
    world.write("src/made/later.clj", "(ns made.later) (def x 1)");
    assert_eq!(full.eval("(require 'made.later) made.later/x"), "1");
}

#[test]
fn the_count_of_managed_repls_has_a_limit() {
    let world = World::new();
    let mut client = world.client_with(&[":max-managed-repls", "1"]);
    client.start_repl();
    assert_has(
        &client.err("clojure_repl", json!({"action": "start", "name": "second"})),
        &["limit", ":max-managed-repls"],
    );
}

#[test]
fn the_clojure_cli_starts_with_aliases() {
    let world = World::new().with_runtimes();
    let aliases =
        r#":aliases {:dev {:extra-paths ["dev"] :main-opts ["-e" "(System/exit 9)"]} :loud {:jvm-opts ["-Dloud=1"]}}"#;
    world.write("deps.edn", format!("{{{OFFLINE_DEPS} {aliases}}}"));
    world.write("dev/user.clj", "(ns user) (def from-dev true)");
    let mut client = world.client();
    assert_has(&client.err("clojure_repl", json!({"action": "start", "aliases": ["lod"]})), &["no alias :lod", "loud"]);
    client.ok("clojure_repl", json!({"action": "start", "aliases": [":dev", "loud"]}));
    assert_eq!(client.eval(r#"[from-dev (System/getProperty "loud")]"#), r#"[true "1"]"#);
    assert_eq!(world.status()["repls"][0]["private"], true);
}

#[test]
fn leiningen_starts_with_profiles() {
    let world = World::new();
    let profiles = r#":profiles {:loud {:jvm-opts ["-Dloud=1"]}}"#;
    world.write("project.clj", format!("(defproject demo \"0.1.0\" {OFFLINE_LEIN} {profiles})"));
    world.write("src/demo.clj", "(ns demo) (def x 4)");
    let mut client = world.client();
    client.ok("clojure_repl", json!({"action": "start", "aliases": ["loud"]}));
    let properties =
        r#"(require 'demo) [demo/x (System/getProperty "loud") (System/getProperty "jdk.attach.allowAttachSelf")]"#;
    assert_eq!(client.eval(properties), r#"[4 "1" ""]"#);
    let repl = &world.status()["repls"][0];
    assert_eq!(repl["private"], true);
    world.run(&["repl", "stop"]).ok();
    assert!(!is_alive(repl["pid"].as_i64().unwrap()));
}

#[test]
fn nbb_and_basilisp_projects_start_their_own_runtimes() {
    for (file, dialect) in [("nbb.edn", "nbb"), ("src/app.lpy", "basilisp")] {
        let world = World::new().with_runtimes();
        world.write(file, "{}");
        let mut client = world.client();
        assert_eq!(client.start_repl()["dialect"], dialect);
        client.eval("(def kept 5)");
        world.kill_daemon();
        assert_eq!(client.eval("kept"), "5");
    }
}

/// Neither can be installed here, so a script stands in for each and prints its banner.
#[test]
fn babashka_and_shadow_projects_run_their_commands() {
    for (file, program, arguments, banner) in [
        ("bb.edn", "bin/bb", "nrepl-server 127.0.0.1:0", "Started nREPL server at 127.0.0.1:"),
        ("shadow-cljs.edn", "node_modules/.bin/shadow-cljs", "server", "shadow-cljs - nREPL server started on port "),
    ] {
        let mut world = World::new();
        let port = fake_nrepl::fake_nrepl(|_, _| false);
        world.write(file, "{}");
        world.write_script(program, &format!("echo \"$@\" > arguments; echo '{banner}{port}'; exec sleep 600"));
        world.prepend_path(world.project.join("bin"));
        assert_eq!(world.client().start_repl()["port"], port);
        assert_eq!(world.read("arguments").trim(), arguments);
    }
}

#[test]
fn configured_middleware_loads_and_missing_middleware_is_no_bar() {
    for config in ["{:middleware mine/wrap}", "{:middleware [^:optional no.such/wrap not.there/wrap mine/wrap]}"] {
        let world = World::new();
        world.write(".nrepl.edn", config);
        world.write(
            "src/mine.clj",
            "(ns mine) (def seen (atom false)) (defn wrap [next] (fn [msg] (reset! seen true) (next msg)))",
        );
        let mut client = world.client();
        client.start_repl();
        assert_eq!(client.eval("[@mine/seen (slurp System/in)]"), r#"[true ""]"#);
    }
}
