//! An upgrade from the released programs, which `tests/setup.sh` builds, to those under test.
//!
//! The two may word a reply differently, so these tests check what happens and pin no text.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::runtimes::{OFFLINE_DEPS, Runtime, tool};
use crate::support::*;

/// Version 0.1.0.
const RELEASED: &str = "released/b28b38f";

/// A user who has the programs in `~/bin`, where an upgrade replaces them as `cargo install` would.
struct Installation {
    world: World,
    bin: PathBuf,
}

impl Installation {
    fn released(world: World) -> Self {
        let installation = Self { bin: world.home.join("bin"), world };
        installation.install(&tool(RELEASED));
        installation.run(&["daemon", "start"]).ok();
        installation
    }

    fn install(&self, from: &Path) {
        let programs = ["clj-mcp", "clj-mcpd"].map(|name| from.join(name));
        Ran::of(self.world.program("install").args(["-D", "-t"]).arg(&self.bin).args(programs), b"").ok();
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.world.program(self.bin.join("clj-mcp")).args(arguments), b"")
    }

    fn client(&self, options: &[&str]) -> Shim {
        Shim::start(self.world.program(self.bin.join("clj-mcp")).arg("stdio").args(options))
    }

    /// Replaces the programs, and then the daemon. Shims, keepers and REPLs that run are left as they are.
    fn upgrade(&self) {
        self.install(Path::new(env!("CARGO_BIN_EXE_clj-mcp")).parent().unwrap());
        // A client replaces a daemon by itself only if that daemon's version is lower.
        if self.world.status()["version"] == clj_mcp::VERSION {
            self.run(&["daemon", "stop"]).ok();
        }
        self.run(&["daemon", "start"]).ok();
        eventually("the new daemon", || self.world.status()["pid"].as_i64().filter(|pid| self.runs_installed(*pid)));
    }

    /// Whether a process runs a program that is installed now, and not one that has been replaced.
    fn runs_installed(&self, pid: i64) -> bool {
        let inode = |path: PathBuf| path.metadata().ok().map(|file| file.ino());
        let running = inode(format!("/proc/{pid}/exe").into());
        ["clj-mcp", "clj-mcpd"].iter().any(|name| inode(self.bin.join(name)) == running)
    }
}

/// The facts of each REPL that must not change, once all are ready.
fn repls(world: &World) -> Vec<[Value; 4]> {
    eventually("every REPL to be ready", || {
        let repls = world.status()["repls"].as_array().unwrap().clone();
        let facts = |repl: &Value| ["name", "ownership", "pid", "port"].map(|key| repl[key].clone());
        repls.iter().all(|repl| repl["state"] == "ready").then(|| repls.iter().map(facts).collect())
    })
}

#[test]
fn sessions_keep_their_repls_and_namespaces() {
    let user = Installation::released(World::new());
    let server = user.world.nrepl(Runtime::OldJvm);
    let mut unnamed = user.client(&[]);
    unnamed.start_repl();
    unnamed.eval("(ns lab) :of-the-unnamed");
    let mut ann = user.client(&[":session", "ann"]);
    ann.ok("clojure_repl", json!({"action": "attach", "port": server.port, "name": "theirs"}));
    ann.eval("(ns annex) :of-ann");
    user.run(&["eval", "(ns shell) :of-the-command-line"]).ok();
    assert!(unnamed.close().success() && ann.close().success());
    let before = repls(&user.world);
    assert_eq!(before.len(), 2);

    user.upgrade();
    let state = "[*1 (str *ns*)]";
    assert_eq!(user.client(&[]).eval(state), r#"[:of-the-unnamed "lab"]"#);
    assert_eq!(user.client(&[":session", "ann"]).eval(state), r#"[:of-ann "annex"]"#);
    assert_has(&user.run(&["eval", state]).ok(), &[r#"[:of-the-command-line "shell"]"#]);
    assert_eq!(repls(&user.world), before);
}

#[test]
fn the_scratch_pad_is_kept() {
    let user = Installation::released(World::new());
    let mut client = user.client(&[]);
    let plan = json!({"steps": ["write", "ship"], "done": false, "note": "雪"});
    client.ok("scratch_pad", json!({"op": "set_path", "path": ["plan"], "value": plan}));
    client.ok("scratch_pad", json!({"op": "set_path", "path": ["count"], "value": 3}));
    let read = |client: &mut Shim| {
        ["plan", "count"].map(|key| client.ok("scratch_pad", json!({"op": "get_path", "path": [key]})))
    };
    let before = read(&mut client);
    assert_has(&before[0], &["ship", "雪"]);
    assert!(client.close().success());

    user.upgrade();
    let mut client = user.client(&[]);
    assert_eq!(read(&mut client), before);
    client.ok("scratch_pad", json!({"op": "set_path", "path": ["count"], "value": 4}));
    assert_eq!(read(&mut client), [&before[0], "4"]);
}

#[test]
fn what_was_trusted_stays_trusted_and_nothing_more() {
    let user = Installation::released(World::new());
    let [first, second] =
        ["first", "second"].map(|name| json!({"path": user.world.write(format!("../{name}/notes.txt"), "private")}));
    let allow =
        |name| user.world.write(".clojure-mcp/config.edn", format!(r#"{{:allowed-directories ["../{name}"]}}"#));
    allow("first");
    user.client(&[]).err("read_file", first.clone());
    user.run(&["trust"]).ok();

    user.upgrade();
    assert_has(&user.client(&[]).ok("read_file", first), &["private"]);
    allow("second");
    user.client(&[]).err("read_file", second);
}

#[test]
fn an_http_client_goes_on_with_its_token_and_session_id() {
    let user = Installation::released(World::new());
    // `World::http` would replace the released daemon.
    let connect = || {
        let url = format!("{}?project={}", user.world.status()["url"].as_str().unwrap(), user.world.project.display());
        Http::new(&url, &user.world.read(user.world.state().join("token")))
    };
    let mut editor = connect();
    editor.initialize();
    editor.start_repl();
    editor.eval("(ns lab) :last");
    let id = editor.headers["mcp-session-id"].clone();

    user.upgrade();
    editor.move_to(&connect());
    assert_eq!(editor.eval("[*1 (str *ns*)]"), r#"[:last "lab"]"#);
    assert_eq!(editor.headers["mcp-session-id"], id);
    editor.headers.insert("mcp-session-id".into(), "never-issued".into());
    assert_eq!(editor.post("tools/list", json!({})).status, 404);
}

/// A Chat Completions server on loopback whose answer counts the messages that it was sent.
fn counting_model() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let answer = async |request: String| {
        let messages = request.parse::<Value>().unwrap()["messages"].as_array().unwrap().len();
        let message = json!({"role": "assistant", "content": format!("I was sent {messages} messages.")});
        let body = json!({"model": "m", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]});
        ([("content-type", "application/json")], body.to_string())
    };
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, axum::Router::new().fallback(answer)).await
        })
    });
    url
}

#[test]
fn a_saved_conversation_is_resumed() {
    let user = Installation::released(World::new());
    let model = format!(r#"{{:provider :openai :model-name "m" :base-url "{}" :api-key "unused"}}"#, counting_model());
    user.world.write(user.world.home.join(".clojure-mcp/config.edn"), format!("{{:models {{:test/m {model}}}}}"));
    assert_has(&user.run(&["prompt", "-m", "test/m", "-p", "How many?"]).ok(), &["sent 2 messages"]);

    user.upgrade();
    user.run(&["prompt", "--import"]).ok();
    let resumed = user.run(&["prompt", "-r", "-m", "test/m", "-p", "And now?"]).ok();
    assert_has(&resumed, &["How many?", "sent 2 messages", "sent 4 messages"]);
}

const PROJECT: &str = r#"
    ;;- src/rate.clj
    (ns rate)
    (defn taxed [n] (* n 2))
    (defn obsolete [])
    ;;- src/cart.clj
    (ns cart (:require rate))
    (def total (rate/taxed 10))
    (defmacro getter [field] `(defn ~(symbol (str "get-" field)) "Made by a macro." []))
    (getter price)
    ;;- test/cart_test.clj
    (ns cart-test (:require [clojure.test :refer :all] cart))
    (deftest totals (is (= 30 cart/total)))
"#;

/// What runs on from before an upgrade.
struct Survivors {
    shim: Shim,
    jvm: i64,
    keeper: i64,
    user: Installation,
}

/// Has the released daemon load each of its helper namespaces into a managed JVM, and then upgrades.
fn upgrade_under_a_used_repl(world: World) -> Survivors {
    world.write_files(PROJECT);
    let user = Installation::released(world);
    let mut shim = user.client(&[":bash-over-nrepl", "true"]);
    let jvm = shim.start_repl()["managedPid"].as_str().unwrap().parse().unwrap();
    let keeper = parent_of_jvm(&mut shim);
    shim.ok("clojure_reload", json!({"namespaces": ["cart"]}));
    shim.err("clojure_test", json!({}));
    shim.ok("clojure_lookup", json!({"symbol": "cart/get-price"}));
    assert_has(&shim.ok("bash", json!({"command": "echo parent $PPID"})), &[&format!("parent {jvm}")]);
    shim.err("clojure_eval", json!({"code": r#"(throw (ex-info "earlier" {}))"#}));
    shim.eval("(ns lab) (def kept 5) (defn halve [n] (/ n 0)) :last");

    user.upgrade();
    for released in [shim.child.id().into(), keeper] {
        assert!(is_alive(released) && !user.runs_installed(released));
    }
    Survivors { shim, jvm, keeper, user }
}

fn parent_of_jvm(client: &mut Shim) -> i64 {
    client.eval("(.pid (.get (.parent (java.lang.ProcessHandle/current))))").parse().unwrap()
}

#[test]
fn evaluation_carries_on_through_the_released_shim() {
    for world in [World::new(), World::new().with_recent_jvm()] {
        let Survivors { shim, jvm, .. } = &mut upgrade_under_a_used_repl(world);
        assert_eq!(shim.eval("[*1 (str *ns*) kept (ex-message *e)]"), r#"[:last "lab" 5 "earlier"]"#);
        assert_eq!(shim.eval("(.pid (java.lang.ProcessHandle/current))"), jvm.to_string());

        // Only our helpers give the data, the cause and the user's frames.
        let code = r#"(try (halve 1) (catch Exception e (throw (ex-info "outer" {:id 7} e))))"#;
        let error = shim.err("clojure_eval", json!({"code": code}));
        assert_has(&error, &["outer {:id 7}", "Divide by zero", "lab/halve"]);
        assert_eq!(error.matches("Divide by zero").count(), 1, "{error}");

        shim.eval("(def spinner (promise))");
        let spin = "(do (deliver spinner (Thread/currentThread)) (loop [n 0] (recur (unchecked-inc n))))";
        assert_has(&shim.err("clojure_eval", json!({"code": spin, "timeout_ms": 1500})), &["timed out", "has stopped"]);
        assert_eq!(shim.eval("(do (.join @spinner 60000) [(.isAlive @spinner) kept])"), "[false 5]");
        assert_has(&shim.ok("clojure_eval", json!({"code": "(clj-mcp.repl-tools/list-vars 'lab)"})), &["halve"]);
    }
}

#[test]
fn reload_test_lookup_and_bash_carry_on_in_the_same_jvm() {
    let Survivors { shim, jvm, user, .. } = &mut upgrade_under_a_used_repl(World::new());
    assert_has(&shim.err("clojure_test", json!({"target": "failed"})), &["cart-test/totals", "(not (= 30 20))"]);

    user.world.write("src/rate.clj", "(ns rate)\n(defn taxed [n] (* n 3))\n");
    shim.ok("clojure_reload", json!({}));
    assert_eq!(shim.eval("[cart/total (resolve 'rate/obsolete) kept]"), "[30 nil 5]");
    assert_has(&shim.ok("clojure_test", json!({})), &["1 test"]);

    assert_has(&shim.ok("clojure_lookup", json!({"symbol": "cart/get-price"})), &["Made by a macro."]);
    assert_has(&shim.ok("bash", json!({"command": "echo parent $PPID"})), &[&format!("parent {jvm}")]);
}

#[test]
fn the_released_keepers_repl_is_restarted() {
    let Survivors { shim, jvm, keeper, user } = &mut upgrade_under_a_used_repl(World::new());
    shim.ok("clojure_repl", json!({"action": "restart", "confirm_state_loss": true}));
    eventually("the old processes to end", || (!is_alive(*jvm) && !is_alive(*keeper)).then_some(()));
    assert_eq!(shim.eval("(require 'cart) [cart/total (find-ns 'lab)]"), "[20 nil]");
    assert!(user.runs_installed(parent_of_jvm(shim)));
}

#[test]
fn the_released_keepers_repl_is_stopped() {
    let Survivors { shim, jvm, keeper, user } = &mut upgrade_under_a_used_repl(World::new());
    shim.eval(r#"(.println System/out "through the old keeper")"#);
    eventually("the output", || shim.ok("repl_output", json!({})).contains("\nthrough the old keeper").then_some(()));
    shim.ok("clojure_repl", json!({"action": "stop", "confirm_state_loss": true}));
    eventually("the old processes to end", || (!is_alive(*jvm) && !is_alive(*keeper)).then_some(()));
    assert_eq!(user.world.status()["repls"], json!([]));
    assert!(!user.world.project.join(".nrepl-port").exists());
}

#[test]
fn a_restart_of_a_released_repl_keeps_its_aliases_and_takes_up_new_paths() {
    let user = Installation::released(World::new().with_runtimes());
    user.world.write("deps.edn", format!(r#"{{{OFFLINE_DEPS} :aliases {{:loud {{:jvm-opts ["-Dloud=1"]}}}}}}"#));
    user.run(&["repl", "start", "-A", "loud"]).ok();
    user.upgrade();
    // With a `:test` alias, the command no longer adds the folder `test`.
    let aliases = r#":aliases {:loud {:jvm-opts ["-Dloud=2"]} :test {}}"#;
    user.world.write("deps.edn", format!("{{{OFFLINE_DEPS} {aliases}}}"));
    user.run(&["repl", "restart"]).ok();
    let facts = r#"[(System/getProperty "loud") (re-find #"(?:^|:)test:" (System/getProperty "java.class.path"))]"#;
    assert_eq!(user.client(&[]).eval(facts), r#"["2" nil]"#);
}

#[test]
fn a_restart_of_a_released_repl_heeds_revoked_trust() {
    let user = Installation::released(World::new());
    let banner = format!("echo 'nREPL server started on port {}'", fake_nrepl::fake_nrepl(|_, _| false));
    user.world.write_script("repl.sh", &format!("{banner}; exec sleep 600"));
    user.world.write(".clojure-mcp/config.edn", r#"{:start-nrepl-cmd ["./repl.sh"]}"#);
    user.run(&["trust"]).ok();
    user.run(&["repl", "start"]).ok();
    user.upgrade();
    user.run(&["trust", "--revoke"]).ok();
    assert_has(&user.run(&["repl", "restart"]).err, &["needs the user's approval"]);
}
