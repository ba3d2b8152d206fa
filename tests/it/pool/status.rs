//! `runtime_status` and `list_nrepl_ports`.

use serde_json::{Value, json};

use crate::support::runtimes::Runtime;
use crate::support::*;

/// The whole machine is searched, so the servers that lie outside this world are left out, and out of the counts.
fn own_servers(world: &World, listing: &str) -> String {
    let root = world.project.parent().unwrap().to_str().unwrap();
    let (here, elsewhere) = listing.split_once("In other directories:\n").expect("a server in another folder");
    let is_kept = |line: &&str| !line.starts_with("  localhost:") || line.contains(root);
    let elsewhere: Vec<&str> = elsewhere.lines().filter(is_kept).collect();
    let listing = format!("{here}In other directories:\n{}", elsewhere.join("\n"));
    mask(listing, r"\d+ (servers|in other)", "<count> $1")
}

#[test]
fn with_no_repl_the_status_says_how_to_get_one() {
    let world = World::new();
    let mut client = world.client();
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":false,"name":null,"project":"<root>/project","host":"127.0.0.1","port":null,"ownership":"none","managedPid":null,"namespace":null,"namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":0,"stale":false,"observedAt":<time>,"reason":"No REPL is selected. `clojure_repl` starts or attaches one."}"#]],
    );
    world.write(".nrepl-port", "soon");
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":false,"name":null,"project":"<root>/project","host":"127.0.0.1","port":null,"ownership":"none","managedPid":null,"namespace":null,"namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":0,"stale":false,"observedAt":<time>,"reason":"<root>/project/.nrepl-port does not hold a port number"}"#]],
    );
}

#[test]
fn a_managed_repl_and_a_server_of_another_project_are_told_apart() {
    let world = World::new();
    let other = world.write(world.home.join("other/deps.edn"), "{}").parent().unwrap().to_owned();
    let server = runtimes::Nrepl::start(world.nrepl_command(Runtime::OldJvm).current_dir(other));
    let mut client = world.client();
    client.start_repl();
    client.eval("(ns lab)");
    let status = client.ok("runtime_status", json!({}));
    assert_masked(
        &status,
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":true,"name":"default","project":"<root>/project","host":"127.0.0.1","port":<port>,"ownership":"managed","managedPid":"<pid>","namespace":"lab","namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":1,"stale":false,"observedAt":<time>,"dialect":"clj","pid":"<pid>","cwd":"<root>/project","clojureVersion":"<version>","javaVersion":"<version>","ops":[<eval and others>]}"#]],
    );
    let (status, port): (Value, _) = (status.parse().unwrap(), world.read(".nrepl-port"));
    assert_eq!((status["port"].to_string(), &status["pid"]), (port.clone(), &status["managedPid"]));

    // A server that is slow to answer, as a new JVM is, is not listed.
    let listing = eventually("the other server to be listed", || {
        Some(client.ok("list_nrepl_ports", json!({}))).filter(|text| text.contains(&format!(":{} ", server.port)))
    });
    assert_has(&listing, &[&format!("localhost:{port} (clj) [managed")]);
    assert_masked(
        own_servers(&world, &listing),
        expect![[r#"
            Discovered nREPL servers:

            In current directory (<root>/project):
              localhost:<port> (clj) [managed REPL default]

            In other directories:
              localhost:<port> (clj) - <root>/home/other

            Total: <count> servers (1 in current directory, <count> in other directories)"#]],
    );
    assert_masked(
        own_servers(
            &world,
            &eventually("the command to list it too", || {
                Some(world.run(&["eval", "--discover-ports"]).ok())
                    .filter(|text| text.contains(&format!(":{} ", server.port)))
            }),
        ),
        expect![[r#"
            Discovered nREPL servers:

            In current directory (<root>/project):
              localhost:<port> (clj) [managed REPL default]

            In other directories:
              localhost:<port> (clj) - <root>/home/other

            Total: <count> servers (1 in current directory, <count> in other directories)"#]],
    );

    client.ok("clojure_repl", json!({"action": "attach", "port": server.port, "name": "theirs"}));
    assert_masked(
        client.ok("runtime_status", json!({})),
        expect![[r#"
            {"schemaVersion":1,"mcp":"connected","ready":true,"name":"theirs","project":"<root>/project","host":"localhost","port":<port>,"ownership":"external","managedPid":null,"namespace":null,"namespaceSource":"last-evaluation","activeRequests":0,"changing":false,"generation":2,"stale":false,"observedAt":<time>,"dialect":"clj","pid":"<pid>","cwd":"<root>/home/other","clojureVersion":"<version>","javaVersion":"<version>","ops":[<eval and others>],"otherRepls":["default (managed, ready)"]}"#]],
    );
}
