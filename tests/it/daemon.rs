//! One daemon for each user, and clients that do not notice its restarts.

use serde_json::json;

use crate::support::*;

#[test]
fn ten_clients_that_start_together_share_one_daemon() {
    let world = World::new();
    let pids: Vec<String> = std::thread::scope(|scope| {
        let starts: Vec<_> = (0..10).map(|_| scope.spawn(|| world.run(&["daemon", "start"]).ok())).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    assert_eq!(pids, vec![format!("The daemon is running, with pid {}.\n", world.daemon_pid()); 10]);
}

#[test]
fn a_client_does_not_notice_a_killed_daemon() {
    let world = World::new();
    let mut client = world.client();
    let before = client.tools();
    world.kill_daemon();
    assert_eq!(client.tools(), before);
    client.message("notifications/tools/list_changed");
    assert!(client.backlog.iter().all(|message| message["id"].is_null()), "{:?}", client.backlog);
}

#[test]
fn a_failed_start_reaches_the_client_with_its_reason() {
    let world = World::new();
    std::fs::create_dir_all(world.state().join("state.db")).unwrap();
    let mut client = Shim::spawn(&mut world.command(&["stdio"]));
    let response = client.request("initialize", json!({}));
    assert_masked(
        response["error"]["message"].as_str().unwrap(),
        expect![[r#"
            clj-mcp: the daemon failed to start: cannot open <root>/home/.local/state/clj-mcp/state.db: unable to open database file: <root>/home/.local/state/clj-mcp/state.db: Error code 14: unable to open database file"#]],
    );
}

#[test]
fn a_taken_http_port_leaves_the_shim_working() {
    let mut world = World::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_env("CLJ_MCP_HTTP_PORT", taken.local_addr().unwrap().port().to_string());
    assert!(!world.client().tools().is_empty());
    // Only the first lines, since the daemon may not have seen the client leave.
    let status = world.run(&["status"]).ok();
    assert_masked(
        status.split("Sessions:").next().unwrap(),
        expect![[r#"
            clj-mcpd <version>, pid <pid>
            HTTP is off: cannot listen on 127.0.0.1:<port> (CLJ_MCP_HTTP_PORT picks another port): Address already in use (os error 98)
            REPLs: 0
        "#]],
    );
}

#[test]
fn status_starts_nothing_and_a_second_daemon_is_refused() {
    let world = World::new();
    assert_eq!(world.run(&["status"]).code, 3);
    assert!(!world.state().exists());
    world.run(&["daemon", "start"]).ok();
    let second = Ran::of(&mut world.program(env!("CARGO_BIN_EXE_clj-mcpd")), b"");
    assert_masked(
        second.transcript(),
        expect![[r#"
            exit 1
            --- stderr
            another clj-mcpd is already running for this user; see `clj-mcp status`
        "#]],
    );
}

#[test]
fn a_client_resumes_the_latest_idle_session_of_its_name() {
    let world = World::new();
    let connect = |name: &str| {
        let mut client = Shim::spawn(&mut world.command(&["stdio"]));
        client.initialize_as(name, json!({}));
        client.ok("runtime_status", json!({}));
        client
    };
    let connected = || {
        let sessions = world.status()["sessions"].as_array().unwrap().clone();
        sessions
            .iter()
            .filter(|session| session["connected"] == true)
            .map(|session| session["name"].to_string())
            .collect::<String>()
    };
    let (first, _second) = (connect("a"), connect("a"));
    drop(first);
    let _others = (connect("b"), connect("a"));
    assert_eq!(connected(), r#""a#1""a#2""b#3""#);
    // Their shims live on, so a newcomer takes neither of their sessions.
    world.kill_daemon();
    let _newcomer = connect("a");
    assert_eq!(connected(), r#""a#1""a#2""b#3""a#4""#);
}
