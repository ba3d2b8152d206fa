//! How a managed REPL is launched, and who can reach it.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::runtimes::{DEBIAN_CLASSPATH, OFFLINE_DEPS, OFFLINE_LEIN};
use crate::support::*;

const NOTING_MIDDLEWARE: &str =
    "(ns mine) (def seen (atom false)) (defn wrap [next] (fn [msg] (reset! seen true) (next msg)))";

fn nrepl_line() -> String {
    format!("java -cp {DEBIAN_CLASSPATH} clojure.main -m nrepl.cmdline")
}

#[test]
fn editors_share_a_managed_jvm() {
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
}

#[test]
fn another_user_cannot_evaluate_in_a_managed_repl() {
    as_root(|| {
        for file in [None, Some("nbb.edn"), Some("basilisp.edn")] {
            let world = if file.is_some() { World::new().with_runtimes() } else { World::new() };
            file.inspect(|file| drop(world.write(file, "{}")));
            let mut client = world.client();
            let port = client.start_repl()["port"].to_string();
            assert_eq!(world.status()["repls"][0]["private"], true, "{file:?}");
            let define_as = |user: u32, value: u8| {
                let script = format!(
                    "exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'd2:op4:eval4:code14:(def shared {value})e' >&3; head -c 1 <&3"
                );
                Ran::of(world.program("bash").args(["-c", &script]).current_dir("/").uid(user), b"").out
            };
            assert_eq!((define_as(0, 7), define_as(65534, 8)), ("d".into(), String::new()), "{file:?}");
            assert_eq!(client.eval("shared"), "7");
        }
    });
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
    assert_masked(
        world.run(&["status"]).ok(),
        expect![[r#"
            clj-mcpd <version>, pid <pid>
            HTTP: http://127.0.0.1:<port>/mcp, with the token in <root>/home/.local/state/clj-mcp/token
            REPLs: 1
              default (managed, ready, clj, pid <pid>, 127.0.0.1:<port>, open to every local user) in <root>/project
            Sessions: 1
              test#1 (connected) in <root>/project
        "#]],
    );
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
    let log = world.state().join("repls/1/log");
    eventually("the script to speak", || std::fs::read_to_string(&log).ok().filter(|text| text.contains("warming up")));
    assert_masked(
        client.err("clojure_eval", json!({"code": "1", "timeout_ms": 100})),
        expect![[r#"
            REPL default is still starting, so nothing ran. Call again.
            Its last output:
            warming up"#]],
    );
    let params = json!({"name": "clojure_repl", "arguments": {"action": "start"}, "_meta": {"progressToken": 1}});
    client.begin("tools/call", params);
    client.wait_for(|message| message["params"]["message"].as_str().is_some_and(|text| text.contains("warming up")));
    world.write("gate", "go\n");
    assert_eq!(client.eval("1"), "1");
}

#[test]
fn a_command_that_exits_at_once_is_reported_with_its_output() {
    let world = World::new();
    world.write_script("repl.sh", "echo no such alias >&2; exit 2");
    let mut client = world.client_with(&[":start-nrepl-cmd", r#"["./repl.sh"]"#]);
    assert_masked(
        client.err("clojure_repl", json!({"action": "start"})),
        expect![[
            r#"{"schemaVersion":1,"error":"REPL default exited with status 2 before it was ready. Mend the cause, then call `clojure_repl` with action `start`.\nIts last output:\nno such alias"}"#
        ]],
    );
}

#[test]
fn each_client_starts_repls_with_its_own_environment() {
    let world = World::new();
    world.write("deps.edn", "{:deps {medley/medley {:mvn/version \"1.4.0\"}}}");
    let mut bare = Shim::start(world.command(&["stdio"]).env("PATH", "/nowhere").env("SECRET", "of-the-first"));
    assert_masked(
        bare.err("clojure_repl", json!({"action": "start"})),
        expect![[r#"
            {"schemaVersion":1,"error":"No REPL was started in <root>/project: `clojure` is not on this client's PATH (/nowhere)."}"#]],
    );
    assert_masked(
        world.client().err("clojure_repl", json!({"action": "start"})),
        expect![[r#"
            {"schemaVersion":1,"error":"No REPL was started in <root>/project: /usr/bin/clojure is Debian's launcher, not the Clojure CLI (clojure.org/guides/install_clojure)."}"#]],
    );

    std::fs::remove_file(world.project.join("deps.edn")).unwrap();
    let mut full = Shim::start(world.command(&["stdio"]).env("XDG_RUNTIME_DIR", "/tmp").env("MINE", "yes"));
    full.start_repl();
    assert_eq!(bare.eval(r#"(mapv #(System/getenv %) ["MINE" "SECRET"])"#), r#"["yes" nil]"#);
    world.write("src/made/later.clj", "(ns made.later) (def x 1)");
    assert_eq!(full.eval("(require 'made.later) made.later/x"), "1");
}

#[test]
fn an_http_client_has_the_environment_of_an_interactive_shell_or_else_of_a_login() {
    for (rest_of_bashrc, expected) in [("", "login interactive"), ("exec true", "login"), ("exit 1", "login")] {
        let mut world = World::new();
        world.set_env("SHELL", "/bin/bash");
        world.write(world.home.join(".profile"), "export FIRST=login; . ~/.bashrc");
        let bashrc = format!("case $- in *i*) ;; *) return;; esac\nexport SECOND=interactive\n{rest_of_bashrc}");
        world.write(world.home.join(".bashrc"), bashrc);
        let reply = world.http_client().ok("bash", json!({"command": "echo $FIRST $SECOND"}));
        assert_eq!(reply.lines().last(), Some(expected), "{reply}");
    }
}

#[test]
fn the_clojure_cli_starts_with_aliases() {
    let world = World::new().with_runtimes();
    let aliases =
        r#":aliases {:dev {:extra-paths ["dev"] :main-opts ["-e" "(System/exit 9)"]} :loud {:jvm-opts ["-Dloud=1"]}}"#;
    world.write("deps.edn", format!("{{{OFFLINE_DEPS} {aliases}}}"));
    world.write("dev/user.clj", "(ns user) (def from-dev true)");
    let mut client = world.client();
    assert_masked(
        client.err("clojure_repl", json!({"action": "start", "aliases": ["lod"]})),
        expect![[r#"
            {"schemaVersion":1,"error":"No REPL was started in <root>/project: deps.edn has no alias :lod (it has: dev, loud); and `aliases` need the Clojure CLI or Leiningen."}"#]],
    );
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
    let users =
        r#"{:repl {:source-paths ["tools"] :repl-options {:prompt (fn [_] #"a") :nrepl-middleware [mine/wrap]}}}"#;
    world.write(world.home.join(".lein/profiles.clj"), users);
    world.write("tools/mine.clj", NOTING_MIDDLEWARE);
    let mut client = world.client();
    client.ok("clojure_repl", json!({"action": "start", "aliases": ["loud"]}));
    let properties =
        r#"(require 'demo) [demo/x (System/getProperty "loud") (System/getProperty "jdk.attach.allowAttachSelf")]"#;
    assert_eq!(client.eval(properties), r#"[4 "1" ""]"#);
    assert_eq!(client.eval("@mine/seen"), "true");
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
        let started = client.start_repl();
        assert_eq!(started["dialect"], dialect);
        assert_eq!(world.status()["repls"][0]["private"], true);
        assert_eq!(world.read(".nrepl-port").trim(), started["port"].to_string());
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
        world.write("src/mine.clj", NOTING_MIDDLEWARE);
        let mut client = world.client();
        client.start_repl();
        assert_eq!(client.eval("[@mine/seen (slurp System/in)]"), r#"[true ""]"#);
    }
}
