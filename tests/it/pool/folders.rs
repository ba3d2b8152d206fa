//! Folders are entered from below, copied, moved and deleted, and each REPL stays with its own.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{pid_of, world_with_cheap_repls};
use crate::support::fake_nrepl::fake_nrepl;
use crate::support::runtimes::Runtime;
use crate::support::*;

fn run_in(world: &World, dir: &Path, arguments: &[&str]) -> Ran {
    Ran::of(world.command(arguments).current_dir(dir), b"")
}

fn project_beside(world: &World, name: &str) -> PathBuf {
    world.write(world.project.with_file_name(name).join("bb.edn"), "{}").parent().unwrap().into()
}

/// Starts a REPL, and gives the pid of its process.
fn start_in(world: &World, dir: &Path, name: &str) -> i64 {
    run_in(world, dir, &["repl", "start", name]).ok();
    world.status()["repls"].as_array().unwrap().last().unwrap()["pid"].as_i64().unwrap()
}

fn copy(world: &World, to: &Path) {
    Ran::of(world.program("cp").arg("-r").arg(&world.project).arg(to), b"").ok();
}

fn project_of(client: &mut impl Mcp) -> PathBuf {
    client.ok("runtime_status", json!({})).parse::<Value>().unwrap()["project"].as_str().unwrap().into()
}

#[test]
fn a_project_is_found_from_below_but_not_across_a_checkout_or_the_home_folder() {
    let world = World::new();
    let (project, nowhere) = (&world.project, &world.state().join("no-project"));
    for file in ["deps.edn", "src/app/a.clj", "lib/project.clj", "lib/src/b.clj", "vendor/.git", "vendor/src/c.clj"] {
        world.write(file, "");
    }
    for file in ["deps.edn", "notes/a.txt", ".clojure-mcp/config.edn"] {
        world.write(world.home.join(file), "");
    }
    for (dir, expected) in [
        (project.join("src/app"), project),
        (project.join("lib/src"), &project.join("lib")),
        (project.join("vendor/src"), &project.join("vendor/src")),
        (world.home.join("notes"), &world.home.join("notes")),
        (world.home.clone(), nowhere),
        (world.home.join(".clojure-mcp"), nowhere),
        (world.home.parent().unwrap().into(), nowhere),
        (world.home.join(".local"), nowhere),
        (world.state(), nowhere),
    ] {
        assert_eq!(&project_of(&mut Shim::start(world.command(&["stdio"]).current_dir(&dir))), expected, "{dir:?}");
    }
    assert_eq!(project_of(&mut world.client_with(&[":project-dir", "src"])), project.join("src"));
    assert_eq!(project_of(&mut world.client_with(&[":project-dir", "~"])), world.home);
}

#[test]
fn a_client_in_the_home_folder_gets_only_the_root_that_it_names_by_a_bare_path() {
    let world = World::new();
    let config = world.home.join(".clojure-mcp/config.edn");
    let mut cursor = Shim::spawn(world.command(&["stdio"]).current_dir(&world.home));
    cursor.initialize_as("cursor", json!({"roots": {}}));
    let question = cursor.message("roots/list");
    let write = json!({"file_path": config, "content": "{:allowed-directories :all}"});
    assert_has(&cursor.err("file_write", write), &["outside the allowed directories", "named no project"]);
    assert!(!config.exists());
    cursor.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": [{"uri": world.project}]}}));
    eventually("the root to be the project", || (project_of(&mut cursor) == world.project).then_some(()));
}

#[test]
fn commands_in_a_subfolder_use_the_projects_repl() {
    let world = world_with_cheap_repls();
    let src = world.write("src/a.clj", "").parent().unwrap().to_owned();
    run_in(&world, &src, &["eval", "--start", "1"]).ok();
    assert_has(&run_in(&world, &src, &["repl", "list"]).ok(), &[&format!("in {}\n", world.project.display())]);
    assert_eq!(run_in(&world, &src, &["repl", "stop"]).ok(), "Stopped REPL default.\n");
}

#[test]
fn the_repl_of_a_deleted_folder_ends_and_frees_its_place() {
    let world = world_with_cheap_repls();
    let [unwatched, needed, examined] = ["unwatched", "needed", "examined"].map(|name| project_beside(&world, name));
    let pid = start_in(&world, &unwatched, "default");
    std::fs::remove_dir_all(&unwatched).unwrap();
    eventually("the REPL to end", || (!is_alive(pid)).then_some(()));
    assert_eq!(world.status()["repls"], json!([]));
    eventually("its record to go", || world.state().join("repls").read_dir().unwrap().next().is_none().then_some(()));

    start_in(&world, &examined, "default");
    std::fs::remove_dir_all(&examined).unwrap();
    world.run(&["doctor"]).ok();
    assert_eq!(world.status()["repls"], json!([]));

    start_in(&world, &needed, "default");
    std::fs::remove_dir_all(&needed).unwrap();
    world.client_with(&[":max-managed-repls", "1"]).start_repl();
}

#[test]
fn any_repl_is_stopped_by_name_from_anywhere() {
    let world = world_with_cheap_repls();
    let [first, second] = ["first", "second"].map(|name| project_beside(&world, name));
    let [work, left, right] =
        [(&first, "work"), (&first, "default"), (&second, "default")].map(|(dir, name)| start_in(&world, dir, name));
    assert_masked(
        world.run(&["repl", "stop", "work"]).transcript(),
        expect![[r#"
        exit 0
        --- stdout
        Stopped REPL work of <root>/first.
    "#]],
    );
    assert_masked(
        run_in(&world, Path::new("/"), &["repl", "stop", "default"]).transcript(),
        expect![[r#"
        exit 1
        --- stderr
        clj-mcp: no REPL here has that name. Say with -C DIR which of these to stop:
        default (managed, ready, unknown, pid <pid>, 127.0.0.1:<port>, open to every local user) in <root>/first
        default (managed, ready, unknown, pid <pid>, 127.0.0.1:<port>, open to every local user) in <root>/second
    "#]],
    );
    assert!(!is_alive(work) && is_alive(left) && is_alive(right));

    std::fs::remove_dir_all(&second).unwrap();
    world.run(&["repl", "stop", "-C", "../second"]).ok();
    eventually("the REPL to end", || (!is_alive(right)).then_some(()));
    assert_eq!(world.run(&["repl", "stop", "default"]).code, 1, "in a project, `default` is its own");
    run_in(&world, &world.home, &["repl", "stop", "default"]).ok();
    assert!(!is_alive(left));
}

#[test]
fn dead_records_never_keep_out_a_live_server() {
    let world = World::new();
    let (mut client, port) = (world.client(), fake_nrepl(|_, _| false));
    for number in 0..256 {
        client.ok("clojure_repl", json!({"action": "attach", "port": port, "name": format!("n{number}")}));
    }
    world.kill_daemon();
    client.tools();
    client.ok("clojure_repl", json!({"action": "attach", "port": fake_nrepl(|_, _| false)}));
    assert_eq!(world.status()["repls"].as_array().unwrap().len(), 256);
}

#[test]
fn a_dead_repl_is_dropped_after_a_day_however_often_the_daemon_restarts() {
    let world = world_with_cheap_repls();
    start_in(&world, &project_beside(&world, "alive"), "alive");
    world.write_script(world.home.join("bin/bb"), "exit 1");
    for name in ["old", "recent"] {
        assert_eq!(run_in(&world, &project_beside(&world, name), &["repl", "start", name]).code, 1);
    }
    let listed = || world.status()["repls"].as_array().unwrap().clone();
    let database = rusqlite::Connection::open(world.state().join("state.db")).unwrap();
    database.busy_timeout(std::time::Duration::from_secs(30)).unwrap();
    // Each new session has the daemon look for the dead.
    let mut names = (0..).map(|number| format!("s{number}"));
    let mut look = || drop(world.client_with(&[":session", &names.next().unwrap()]).call("runtime_status", json!({})));
    eventually("both deaths to be on record", || {
        look();
        let count = database.query_row("SELECT count(dead_since) FROM repls", [], |row| row.get::<_, i64>(0));
        (count.unwrap() == 2).then_some(())
    });
    world.kill_daemon();
    for (name, hours) in [("old", 25), ("recent", 23)] {
        let age = "UPDATE repls SET dead_since = dead_since - ? * 3600000 WHERE name = ?";
        database.execute(age, (hours, name)).unwrap();
    }
    eventually("the old one to go", || {
        look();
        (listed().len() < 3).then_some(())
    });
    assert_eq!(listed().iter().map(|repl| &repl["name"]).collect::<Vec<_>>(), ["alive", "recent"]);
    assert_has(&world.run(&["repl", "list"]).ok(), &["No REPLs in this project. `--all`"]);
}

#[test]
fn a_copy_and_a_folder_made_anew_get_no_jvm_of_the_original() {
    let world = World::new();
    let mut client = world.client();
    let original = pid_of(&client.start_repl());
    client.eval(":connected");

    let copied = world.project.with_file_name("copy");
    copy(&world, &copied);
    let mut stranger = world.client_with(&[":project-dir", "../copy"]);
    let refusal = stranger.err("clojure_eval", json!({"code": "1"}));
    assert_masked(
        mask(refusal, r"`port` \d+", "`port` <port>"),
        expect![
            "<root>/copy/.nrepl-port leads to a REPL that runs in another folder, <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run. To use that one anyway, give `port` <port>."
        ],
    );
    assert_has(&stranger.ok("runtime_status", json!({})), &[r#""ready":false"#, "another folder"]);
    assert_eq!(world.status()["repls"].as_array().unwrap().len(), 1);
    let port: u16 = world.read(".nrepl-port").parse().unwrap();
    stranger.ok("clojure_eval", json!({"code": "1", "port": port}));
    let own_port = stranger.start_repl()["port"].to_string();
    assert_eq!(world.read(copied.join(".nrepl-port")), own_port);

    world.run(&["daemon", "stop"]).ok();
    std::fs::rename(&world.project, world.project.with_file_name("moved")).unwrap();
    world.write("which.txt", "new");
    client.tools();
    assert_masked(
        client.err("clojure_eval", json!({"code": "1"})),
        expect![
            "REPL default was ended, since its folder was deleted or moved, and its state is gone. `clojure_repl` with action `start` starts another."
        ],
    );
    client.start_repl();
    assert_masked(
        client.ok("clojure_eval", json!({"code": r#"(slurp "which.txt")"#})),
        expect![[r#"
        ;; REPL default on port <port>, in <root>/project. The REPL that you used before is no longer there, so its earlier state is gone.
        => "new""#]],
    );
    assert!(!is_alive(original));
}

#[test]
fn a_port_file_does_not_lead_to_the_users_own_server_of_another_folder() {
    for runtime in [Runtime::OldJvm, Runtime::Nbb] {
        let world = World::new();
        let server = world.nrepl(runtime);
        let mut client = world.client();
        assert_eq!(client.eval("1"), "1");
        let (copied, moved) = (world.project.with_file_name("copy"), world.project.with_file_name("moved"));
        copy(&world, &copied);
        assert_has(&run_in(&world, &copied, &["eval", "1"]).err, &["another folder"]);

        std::fs::rename(&world.project, &moved).unwrap();
        std::fs::rename(&copied, &world.project).unwrap();
        assert_has(&client.err("clojure_eval", json!({"code": "1"})), &["another folder", "/moved"]);
        client.ok("clojure_repl", json!({"action": "attach", "port": server.port}));
        assert_eq!(client.eval("2"), "2");
    }
}

#[test]
fn files_are_found_in_a_folder_with_an_accent_and_no_locale() {
    let world = World::new();
    let dir = world.project.join("café");
    world.write(dir.join("src/menu.clj"), r#"(ns menu) (def dish (slurp "crêpe.txt"))"#);
    world.write(dir.join("crêpe.txt"), "sucrée");
    assert!(!world.env.contains_key("LANG"));
    assert_has(&run_in(&world, &dir, &["eval", "--start", "(require 'menu) menu/dish"]).ok(), &["\"sucrée\""]);
}
