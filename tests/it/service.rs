//! The login service, and upgrades. A script stands in for `systemctl`; the real systemd verifies the units.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};

use clj_mcp::cli::service::Manager::Launchd;
use serde_json::json;

use crate::files::transcript::{printed, without_build};
use crate::support::*;

const UNIT: &str = ".config/systemd/user/clj-mcp.service";
const DAEMON: &str = env!("CARGO_BIN_EXE_clj-mcpd");
const SYSTEMCTL: &str = r#"
cd "$HOME" && [ -n "$XDG_RUNTIME_DIR" ] || exit 1
[ ! -e no-manager ] || { echo "Failed to connect to bus" >&2; exit 1; }
runs() { [ -s main.pid ] && grep -qs '^State:.[^Z]' "/proc/$(cat main.pid)/status"; }
value() { sed -n "s/^$1\(.*\)\"\$/\1/p" .config/systemd/user/clj-mcp.service; }
case $2 in
  daemon-reload) cp .config/systemd/user/clj-mcp.service loaded || rm loaded ;;
  enable) touch enabled ;;
  is-enabled) [ -e enabled ] ;;
  show) if runs; then cat main.pid; else echo 0; fi ;;
  start) runs || { setsid env -i HOME="$HOME" $(value 'Environment="') "$(value 'ExecStart=":')" >>journal 2>&1 &
                   echo $! >main.pid; } ;;
  stop|disable) [ "$2" = stop ] || rm enabled
                ! runs || kill "$(cat main.pid)"; while runs; do sleep 0.01; done ;;
esac"#;

pub fn world_with_manager() -> World {
    let mut world = World::new();
    let systemctl = world.write_script(world.home.join("bin/systemctl"), SYSTEMCTL);
    world.prepend_path(systemctl.parent().unwrap());
    world
}

fn service_pid(world: &World) -> i64 {
    world.read(world.home.join("main.pid")).trim().parse().unwrap()
}

/// A copy of the daemon whose version has `digit` in every place.
fn daemon_of_version(world: &World, digit: &str) -> PathBuf {
    let (mut program, version) = (std::fs::read(DAEMON).unwrap(), clj_mcp::VERSION);
    let other = version.replace(|character: char| character.is_ascii_digit(), digit);
    for at in memchr::memmem::find_iter(&program, version).collect::<Vec<_>>() {
        program[at..at + version.len()].copy_from_slice(other.as_bytes());
    }
    // Run from a copy, which no other thread's child can hold open for writing.
    let (draft, path) = (world.write(world.home.join("draft"), program), world.home.join("clj-mcpd"));
    Ran::of(world.program("install").args([&draft, &path]), b"").ok();
    path
}

/// Installs a service that runs `daemon`, and starts it as a login would.
fn serve_with(world: &World, daemon: &Path) {
    let unit = world.run(&["service", "install", "--print"]).ok().replace(DAEMON, daemon.to_str().unwrap());
    world.write(world.home.join(UNIT), unit);
    Ran::of(world.program("systemctl").env("XDG_RUNTIME_DIR", "/").args(["--user", "start"]), b"").ok();
    eventually("the service", || world.status()["pid"].as_i64());
}

#[test]
fn systemd_accepts_the_shipped_unit_and_one_with_awkward_paths() {
    let mut world = World::new();
    for dir in [".cargo/bin", "100% $odd bin"] {
        std::fs::create_dir_all(world.home.join(dir)).unwrap();
        std::os::unix::fs::symlink(DAEMON, world.home.join(dir).join("clj-mcpd")).unwrap();
    }
    world.prepend_path(world.home.join("100% $odd bin"));
    world.set_env("CLJ_MCP_HOME", world.home.join(r#"a "b" \c %d"#));
    let installed = world.run(&["service", "install", "--print"]).ok();
    assert_reply(
        without_build(&installed),
        expect![[r##"
        # `clj-mcp service install` copies this to ~/.config/systemd/user, with the real path in ExecStart.
        # It rewrites that copy, so keep changes in a drop-in: `systemctl --user edit clj-mcp`.

        [Unit]
        Description=Clojure REPL pool and MCP server

        [Service]
        Type=notify
        ExecStart=":<root>/home/100%% $odd bin/clj-mcpd"
        Environment="CLJ_MCP_HOME=<root>/home/a \"b\" \\c %%d"
        Environment="CLJ_MCP_HTTP_PORT=0"
        Restart=on-failure
        TimeoutStartSec=10
        TimeoutStopSec=10
        SyslogIdentifier=clj-mcpd

        # Managed REPLs stay in this unit's cgroup, and must outlive the daemon.
        KillMode=process
        # One JVM that runs out of memory must not stop the daemon, nor many JVMs' threads starve it.
        OOMPolicy=continue
        TasksMax=infinity

        [Install]
        WantedBy=default.target
    "##]],
    );
    for unit in [include_str!("../../systemd/clj-mcp.service"), &installed] {
        let mut verify = world.program("systemd-analyze");
        verify.env("XDG_RUNTIME_DIR", &world.home).args(["--user", "--recursive-errors=no", "verify"]);
        let ran = Ran::of(verify.arg(world.write("clj-mcp.service", unit)), b"");
        assert_lacks(&ran.err, &["clj-mcp.service"]);
        ran.ok();
    }
}

#[test]
fn the_launchd_definition_is_a_property_list_that_keeps_paths_as_they_are() {
    let odd = "/Users/a&b/<@VARIABLES@>";
    let plist = Launchd.definition(odd, &Launchd.variable("CLJ_MCP_HOME", odd));
    let script = "import json, plistlib, sys; json.dump(plistlib.loads(sys.stdin.buffer.read()), sys.stdout)";
    let read = Ran::of(World::new().program("python3").args(["-c", script]), plist.as_bytes()).ok();
    let read: serde_json::Value = serde_json::from_str(&read).unwrap();
    assert_eq!(read["ProgramArguments"], json!([odd, "--detached"]));
    assert_eq!(read["EnvironmentVariables"], json!({"CLJ_MCP_HOME": odd}));
}

#[test]
fn the_daemon_signals_readiness_once_it_listens() {
    let world = World::new();
    let socket = std::os::unix::net::UnixDatagram::bind(world.home.join("notify")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let daemon = Shim::spawn(world.program(DAEMON).env("NOTIFY_SOCKET", world.home.join("notify")));
    let mut message = [0; 64];
    let length = socket.recv(&mut message).unwrap();
    assert!(message[..length].starts_with(b"READY=1"));
    assert_eq!(world.daemon_pid(), i64::from(daemon.child.id()));
}

#[test]
fn a_repl_lives_through_the_install_restart_and_removal_of_the_service() {
    let world = world_with_manager();
    let mut client = world.client();
    client.start_repl();
    client.eval("(def kept 5)");

    world.run(&["service", "install"]).ok();
    let first = service_pid(&world);
    assert_reply(
        world.run(&["service", "install"]).ok(),
        expect![[r#"
        The service in <root>/home/.config/systemd/user/clj-mcp.service is already installed and running.
    "#]],
    );
    assert_eq!((world.daemon_pid(), client.eval("kept")), (first, "5".into()));

    world.run(&["daemon", "restart"]).ok();
    assert_ne!(service_pid(&world), first);
    assert_eq!((world.daemon_pid(), client.eval("kept")), (service_pid(&world), "5".into()));

    world.run(&["service", "uninstall"]).ok();
    assert_eq!([UNIT, "enabled", "loaded"].map(|trace| world.home.join(trace).exists()), [false; 3]);
    assert_eq!(client.eval("kept"), "5");
    assert_ne!(world.daemon_pid(), service_pid(&world));
}

#[test]
fn the_shim_starts_the_service_rather_than_a_second_daemon() {
    let mut world = world_with_manager();
    world.run(&["service", "install"]).ok();
    world.run(&["daemon", "stop"]).ok();
    world.client();
    let pid = world.daemon_pid();
    assert_eq!(pid, service_pid(&world));

    // Another state folder has a daemon of its own.
    world.set_env("CLJ_MCP_HOME", world.home.join("other"));
    world.client();
    assert_ne!(world.daemon_pid(), pid);
    world.run(&["daemon", "stop"]).ok();
    world.env.remove("CLJ_MCP_HOME");
    assert_eq!(world.daemon_pid(), pid);
}

#[test]
fn without_a_manager_nothing_is_installed() {
    let world = world_with_manager();
    world.write(world.home.join("no-manager"), "");
    assert_reply(
        printed(world.run(&["service", "install"])),
        expect![[r#"
        exit 1
        --- stderr
        clj-mcp: the service was not installed (clients still start the daemon when they need it): `systemctl --user daemon-reload` failed: Failed to connect to bus
    "#]],
    );
    assert!(!world.home.join(UNIT).exists());
}

#[test]
fn clients_still_work_when_the_manager_has_gone() {
    let world = world_with_manager();
    world.run(&["service", "install"]).ok();
    world.run(&["daemon", "stop"]).ok();
    world.write(world.home.join("no-manager"), "");
    assert!(!world.client().tools().is_empty());
}

#[test]
fn a_newer_client_replaces_the_daemon_of_a_service_once_its_calls_have_drained() {
    let world = world_with_manager();
    let nrepl = world.nrepl(runtimes::Runtime::OldJvm);
    serve_with(&world, &daemon_of_version(&world, "0"));
    // `status` and HTTP replace nothing.
    let token = world.read(world.state().join("token"));
    let url =
        format!("{}?project={}&port={}", world.status()["url"].as_str().unwrap(), world.project.display(), nrepl.port);
    let mut editor = Http::new(&url, &token);
    editor.initialize();
    std::thread::scope(|scope| {
        let code = r#"(do (spit "began" "") (while (not (.exists (java.io.File. "go"))) (Thread/sleep 10)) :drained)"#;
        let call = scope.spawn(|| editor.eval(code));
        eventually("the call to begin", || world.project.join("began").exists().then_some(()));
        assert!(!world.client().tools().is_empty());
        assert_eq!(world.status()["version"], "0.0.0");
        world.write("go", "");
        assert_eq!(call.join().unwrap(), ":drained");
    });
    eventually("the newer daemon", || (world.status()["version"] == clj_mcp::VERSION).then_some(()));
    assert_eq!(world.daemon_pid(), service_pid(&world));
}

#[test]
fn an_upgrade_keeps_managed_repls() {
    let world = World::new();
    world.run(&["eval", "--start", "(def kept 5)"]).ok();
    world.run(&["daemon", "stop"]).ok();
    let _older = Shim::spawn(&mut world.program(daemon_of_version(&world, "0")));
    eventually("the older daemon", || (world.status()["version"] == "0.0.0").then_some(()));
    world.run(&["daemon", "start"]).ok();
    eventually("the newer daemon", || (world.status()["version"] == clj_mcp::VERSION).then_some(()));
    assert_eq!(world.client().eval("kept"), "5");
}

#[test]
fn an_older_client_leaves_a_newer_daemon_alone() {
    let world = world_with_manager();
    serve_with(&world, &daemon_of_version(&world, "9"));
    assert!(!world.client().tools().is_empty());
    assert_eq!(world.status()["version"], "9.9.9");
}
