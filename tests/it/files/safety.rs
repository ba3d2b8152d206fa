//! The write guard, confinement, and writes that race or fail.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;
use std::time::SystemTime;

use super::*;
use crate::support::{Ran, eventually};

fn names_in_project(world: &World) -> Vec<String> {
    let mut names: Vec<_> =
        world.project.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn set_modified(path: &Path, time: SystemTime) {
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_file_must_be_read_before_it_is_changed() {
    let mut desk = Desk::new();
    desk.world.write("a.clj", "(def a 1)");
    let edits = [replace("def", "a", "2"), sexp("1", "2"), text("1", "2"), write("2")];
    assert_reply(
        by_tool(edits, |edit| desk.then_refused(edit)),
        expect![[r#"
            > clojure_edit
            > clojure_edit_replace_sexp
            > file_edit
            File has not been read in this session: <root>/project/a.clj
            Call read_file, then try again.
            > file_write
            File has not been read in this session: <root>/project/a.clj
            Call read_file with `collapsed: false`, to its end, then try again.
        "#]],
    );
}

#[test]
fn a_newer_time_another_spelling_or_an_own_edit_does_not_make_a_read_stale() {
    let mut desk = Desk::new();
    desk.open("(def a 1)");
    let path = desk.world.project.join("a.clj");
    set_modified(&path, SystemTime::now() + std::time::Duration::from_secs(60));
    accepted(&mut desk.client, path.to_str().unwrap(), text("1", "2"));
    desk.then(text("2", "3"), "(def a 3)");
}

#[test]
fn other_content_with_the_same_time_and_size_makes_a_read_stale() {
    let mut desk = Desk::new();
    desk.open("(def a 3)");
    let path = desk.world.project.join("a.clj");
    let time = path.metadata().unwrap().modified().unwrap();
    desk.world.write("a.clj", "(def a 4)");
    set_modified(&path, time);
    assert_reply(
        desk.then_refused(write("5")),
        expect![[r#"
            File has been modified since last read: <root>/project/a.clj
            What changed:
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,1 @@
            -(def a 3)
            \ No newline at end of file
            +(def a 4)
            \ No newline at end of file
            Call read_file with `collapsed: false`, to its end, then try again."#]],
    );
    desk.read(json!({}));
    desk.then(write("5"), "5");
}

#[test]
fn the_strict_guard_needs_every_line_read_in_order() {
    let mut desk = Desk::with(&[":write-file-guard", ":full-read"]);
    let refusal = desk.refused("(def a 1)\n(def b 2)\n(def c 3)\n", text("1", "0"));
    assert_reply(
        &refusal,
        expect![[r#"
        File has been read only in part: <root>/project/a.clj
        Call read_file with `collapsed: false`, to its end, then try again."#]],
    );
    for offset in [2, 0, 1] {
        desk.read(json!({"line_offset": offset, "limit": 1}));
        assert_eq!(desk.then_refused(text("1", "0")), refusal);
    }
    desk.read(json!({"line_offset": 2}));
    desk.then(text("1", "0"), "(def a 0)\n(def b 2)\n(def c 3)\n");
}

#[test]
fn the_guard_can_be_off() {
    let mut desk = Desk::with(&[":write-file-guard", "false"]);
    desk.world.write("a.clj", "(def a 1)");
    desk.then(text("1", "0"), "(def a 0)");
}

/// A client that names its project through a link. Links in the project lead to `~/outside`.
fn desk_with_links() -> Desk {
    let world = World::new();
    let (link, outside) = (world.project.with_file_name("link"), world.home.join("outside"));
    let secret = world.write(outside.join("secret.clj"), "(def secret 1)");
    world.write("a.clj", "(def a 1)");
    symlink(&world.project, &link).unwrap();
    for (target, name) in [(&outside, "out"), (&outside.join("new.clj"), "dangling.clj"), (&secret, "by_dash.clj")] {
        symlink(target, world.project.join(name)).unwrap();
    }
    symlink("loop", world.project.join("loop")).unwrap();
    Desk { client: world.client_with(&[":project-dir", &format!("{link:?}")]), world, path: "a.clj" }
}

const PATHS_OUT: [&str; 6] =
    ["out/secret.clj", "out/deep/new.clj", "dangling.clj", "by-dash.clj", "gone/../out/new.clj", "../project2/x"];

#[test]
fn a_read_through_a_link_counts_for_the_real_path() {
    let Desk { client, world, .. } = &mut desk_with_links();
    client.ok("read_file", json!({"path": world.project.with_file_name("link").join("a.clj")}));
    accepted(client, world.project.join("a.clj").to_str().unwrap(), text("1", "2"));
}

#[test]
fn no_link_leads_a_read_outside() {
    let mut desk = desk_with_links();
    assert_reply(
        table(PATHS_OUT, |path| desk.client.err("read_file", json!({"path": path}))),
        expect![[r#"
        > out/secret.clj
        out/secret.clj, that is <root>/home/outside/secret.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > out/deep/new.clj
        out/deep/new.clj, that is <root>/home/outside/deep/new.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > dangling.clj
        dangling.clj, that is <root>/home/outside/new.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > by-dash.clj
        by-dash.clj, that is <root>/home/outside/secret.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > gone/../out/new.clj
        gone/../out/new.clj, that is <root>/home/outside/new.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > ../project2/x
        ../project2/x, that is <root>/project2/x, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
    "#]],
    );
}

#[test]
fn no_link_leads_a_write_outside() {
    let mut desk = desk_with_links();
    assert_reply(
        table(PATHS_OUT.map(|path| path.replace('-', "_")), |path| refused(&mut desk.client, &path, write("1"))),
        expect![[r#"
            > out/secret.clj
            out/secret.clj, that is <root>/home/outside/secret.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
            > out/deep/new.clj
            out/deep/new.clj, that is <root>/home/outside/deep/new.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
            > dangling.clj
            dangling.clj, that is <root>/home/outside/new.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
            > by_dash.clj
            by_dash.clj, that is <root>/home/outside/secret.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
            > gone/../out/new.clj
            gone/../out/new.clj, that is <root>/home/outside/new.clj, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
            > ../project2/x
            ../project2/x, that is <root>/project2/x, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        "#]],
    );
    assert_eq!(desk.world.home.join("outside").read_dir().unwrap().count(), 1);
}

#[test]
fn no_search_starts_outside() {
    let client = &mut desk_with_links().client;
    let replies = table(["grep", "glob_files", "LS"], |tool| client.err(tool, json!({"path": "out", "pattern": "x"})));
    assert_reply(
        replies,
        expect![[r#"
        > grep
        > glob_files
        > LS
        out, that is <root>/home/outside, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
    "#]],
    );
    assert_reply(
        client.err("glob_files", json!({"pattern": "out/*"})),
        expect![
            "<root>/project/out/, that is <root>/home/outside, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`."
        ],
    );
}

#[test]
fn no_search_follows_a_link_outside() {
    let client = &mut desk_with_links().client;
    assert_eq!(client.ok("grep", json!({"pattern": "secret"})), "No files found");
    assert_reply(
        client.ok("LS", json!({"path": "."})),
        expect![[r#"
        <root>/project
        - a.clj
        - by_dash.clj (link)
        - dangling.clj (link)
        - loop (link)
        - out (link)"#]],
    );
}

#[test]
fn a_loop_of_links_is_refused() {
    assert_reply(
        refused(&mut desk_with_links().client, "loop", write("1")),
        expect!["The symbolic links at <root>/project/loop form a loop."],
    );
}

#[test]
fn a_link_may_lead_to_an_allowed_directory() {
    let world = &desk_with_links().world;
    let mut client = world.client_with(&[":allowed-directories", &format!("[{:?}]", world.home.join("outside"))]);
    assert_reply(
        view(client.ok("read_file", json!({"path": "out/secret.clj"}))),
        expect![[r#"
        --- view
        File: <root>/home/outside/secret.clj
             1	(def secret ...)"#]],
    );
}

/// Edits a file through a link, and checks that the link and the file's owner stay.
fn check_edit_through_link(prepare: impl FnOnce(&Path)) {
    let mut desk = Desk::new();
    let real = desk.world.write("real.clj", "(def a 1)");
    symlink("real.clj", desk.world.project.join("a.clj")).unwrap();
    prepare(&real);
    let owner = || real.metadata().map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner();
    desk.read(json!({}));
    desk.then(text("1", "2"), "(def a 2)");
    assert!(desk.world.project.join("a.clj").is_symlink());
    assert_eq!(owner(), before);
}

#[test]
fn a_symbolic_link_survives_an_edit() {
    check_edit_through_link(|_| {});
}

#[test]
#[ignore = "needs root, to give a file away"]
fn another_users_file_keeps_its_owner() {
    check_edit_through_link(|file| chown(file, Some(4321), Some(4321)).unwrap());
}

#[test]
fn a_hard_link_follows_edits_that_grow_and_shrink_the_file() {
    let mut desk = Desk::new();
    desk.open("(def a 2)");
    fs::hard_link(desk.world.project.join("a.clj"), desk.world.project.join("twin.clj")).unwrap();
    desk.then(text("2", "12345"), "(def a 12345)");
    desk.then(text("12345", "3"), "(def a 3)");
    assert_eq!(desk.world.read("twin.clj"), "(def a 3)");
}

#[test]
fn a_read_only_file_is_left_alone() {
    let mut desk = Desk::new();
    desk.open("(def a 3)");
    fs::set_permissions(desk.world.project.join("a.clj"), PermissionsExt::from_mode(0o444)).unwrap();
    assert_reply(
        desk.then_refused(text("3", "4")),
        expect![[r#"
        The write failed: the file is read-only
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn edits_sent_together_all_land() {
    let mut desk = Desk::new();
    desk.open("(def x 0)\n(def y 0)\n(def z 0)\n");
    let ids = ["x", "y", "z"].map(|name| {
        let (tool, arguments) = with(replace("def", name, &format!("(def {name} 1)")), "file_path", "a.clj");
        desk.client.begin_call(tool, arguments)
    });
    assert!(ids.iter().all(|id| !Answer::of(desk.client.response(*id)).is_error));
    assert_eq!(desk.world.read("a.clj"), "(def x 1)\n(def y 1)\n(def z 1)\n");
}

#[test]
fn eight_clients_lose_no_edit() {
    const ROUNDS: usize = 15;
    for guard in [":partial-read", "false"] {
        let world = World::new();
        world.write("a.clj", "(ns a)\n");
        let clients: Vec<Shim> = (0..8).map(|_| world.client_with(&[":write-file-guard", guard])).collect();
        std::thread::scope(|scope| {
            for (id, mut client) in clients.into_iter().enumerate() {
                scope.spawn(move || {
                    for round in 0..ROUNDS {
                        eventually("an edit to land", || {
                            client.ok("read_file", json!({"path": "a.clj"}));
                            let answer = send(
                                &mut client,
                                "a.clj",
                                form("insert_after", "ns", "a", &format!("(def v{id}-{round})")),
                            );
                            assert!(!answer.is_error || answer.text.contains("modified since"), "{}", answer.text);
                            (!answer.is_error).then_some(())
                        });
                    }
                });
            }
        });
        let file = world.read("a.clj");
        for (id, round) in (0..8).flat_map(|id| (0..ROUNDS).map(move |round| (id, round))) {
            assert_eq!(file.matches(&format!("(def v{id}-{round})")).count(), 1);
        }
    }
}

#[test]
fn each_client_has_its_own_reads() {
    let mut desk = Desk::new();
    desk.open("(def a 1)");
    assert_reply(
        refused(&mut desk.world.client(), "a.clj", text("1", "2")),
        expect![[r#"
        File has not been read in this session: <root>/project/a.clj
        Call read_file, then try again."#]],
    );
}

#[test]
fn each_client_has_its_own_project() {
    let mut desk = Desk::new();
    desk.open("(def a 1)");
    let feature = desk.world.project.with_file_name("feature");
    let theirs = desk.world.write(feature.join("a.clj"), "(def a 1)");
    let mut other = Shim::start(desk.world.command(&["stdio"]).current_dir(&feature));
    assert_reply(
        refused(&mut other, "a.clj", text("1", "2")),
        expect![[r#"
        File has not been read in this session: <root>/feature/a.clj
        Call read_file, then try again."#]],
    );
    other.ok("read_file", json!({"path": "a.clj"}));
    assert_reply(
        accepted(&mut other, "a.clj", text("1", "2")),
        expect![[r#"
        Edited <root>/feature/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def a 1)
        \ No newline at end of file
        +(def a 2)
        \ No newline at end of file"#]],
    );
    assert_reply(
        desk.then(text("1", "3"), "(def a 3)"),
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def a 1)
        \ No newline at end of file
        +(def a 3)
        \ No newline at end of file"#]],
    );
    assert_eq!(desk.world.read(theirs), "(def a 2)");
}

#[test]
fn a_killed_daemon_leaves_a_whole_file_and_nothing_else() {
    let world = World::new();
    let version = |number: usize| format!("{number:07}\n").repeat(30_000);
    for _ in 0..4 {
        let mut client = world.client_with(&[":write-file-guard", "false"]);
        assert!(!send(&mut client, "a.txt", write(&version(0))).is_error);
        let pid = world.daemon_pid();
        let ids: Vec<u64> = (1..8)
            .map(|n| client.begin_call("file_write", json!({"file_path": "a.txt", "content": version(n)})))
            .collect();
        assert!(!Answer::of(client.response(ids[0])).is_error);
        crate::support::kill(pid, libc::SIGKILL);
        drop(client);
        eventually("the daemon to die", || (!crate::support::is_alive(pid)).then_some(()));
        assert!((1..8).any(|number| world.read("a.txt") == version(number)));
        assert_eq!(names_in_project(&world), ["a.txt"]);
    }
}

#[test]
fn a_write_that_does_not_fit_leaves_the_file_as_it_was() {
    let world = World::new();
    let start = "trap '' XFSZ; ulimit -f 1024; exec \"$0\" daemon start";
    Ran::of(world.program("bash").args(["-c", start]).arg(world.command(&[]).get_program()), b"").ok();
    let mut desk = Desk { client: world.client(), world, path: "a.txt" };
    let large = "x\n".repeat(1 << 20);
    assert_reply(
        desk.refused("small\n", write(&large)),
        expect![[r#"
        The write failed: File too large (os error 27)
        Nothing was written to <root>/project/a.txt."#]],
    );
    fs::hard_link(desk.world.project.join("a.txt"), desk.world.project.join("b.txt")).unwrap();
    assert_reply(
        desk.then_refused(write(&large)),
        expect![[r#"
            The write failed: File too large (os error 27)
            Nothing was written to <root>/project/a.txt."#]],
    );
    assert_eq!(names_in_project(&desk.world), ["a.txt", "b.txt"]);
}

#[test]
fn two_worktrees_each_reach_their_own_file_and_repl() {
    let world = World::new();
    let folders = [world.project.clone(), world.project.with_file_name("feature")];
    let mut clients = folders.each_ref().map(|folder| {
        world.write(folder.join("src/core.clj"), "(ns core)\n(def branch nil)\n");
        let mut client = Shim::start(world.command(&["stdio"]).current_dir(folder));
        let status = client.start_repl();
        assert_eq!(status["project"], json!(folder));
        (client, status["managedPid"].as_str().unwrap().to_owned())
    });
    assert_ne!(clients[0].1, clients[1].1);
    let mut replies = Vec::new();
    for (number, (client, _)) in clients.iter_mut().enumerate() {
        let edit = || replace("def", "branch", &format!("(def branch {number})"));
        replies.push((format!("client {number} edits unread"), refused(client, "src/core.clj", edit())));
        client.ok("read_file", json!({"path": "src/core.clj"}));
        replies.push((format!("client {number} edits"), accepted(client, "src/core.clj", edit())));
        client.eval("(load-file \"src/core.clj\")");
    }
    for (number, (client, pid)) in clients.iter_mut().enumerate() {
        let code = "[core/branch (.pid (java.lang.ProcessHandle/current))]";
        let reply = client.ok("clojure_eval", json!({"code": code}));
        replies.push((format!("client {number} evaluates"), reply.replace(&format!(" {pid}]"), " <own pid>]")));
    }
    assert_reply(
        rows(replies),
        expect![[r#"
        > client 0 edits unread
        File has not been read in this session: <root>/project/src/core.clj
        Call read_file, then try again.
        > client 0 edits
        Edited <root>/project/src/core.clj
        --- original.txt
        +++ revised.txt
        @@ -1,2 +1,2 @@
         (ns core)
        -(def branch nil)
        +(def branch 0)
        > client 1 edits unread
        File has not been read in this session: <root>/feature/src/core.clj
        Call read_file, then try again.
        > client 1 edits
        Edited <root>/feature/src/core.clj
        --- original.txt
        +++ revised.txt
        @@ -1,2 +1,2 @@
         (ns core)
        -(def branch nil)
        +(def branch 1)
        > client 0 evaluates
        => [0 <own pid>]
        > client 1 evaluates
        => [1 <own pid>]
    "#]],
    );
}

#[test]
fn a_cancelled_edit_ends_the_linter_with_all_that_it_started() {
    let mut world = World::new();
    world.write_script("bin/clj-kondo", "sleep 600 & echo $! > child; wait");
    world.prepend_path(world.project.join("bin"));
    let mut client = world.client();
    let id = client.begin_call("file_write", json!({"file_path": "a.clj", "content": "(def a 1)\n"}));
    let child = eventually("a pid", || fs::read_to_string(world.project.join("child")).ok()?.trim().parse().ok());
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the child to end", || (!crate::support::is_alive(child)).then_some(()));
    assert_eq!(world.read("a.clj"), "(def a 1)\n");
}
