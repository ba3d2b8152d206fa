//! `bash`

use super::*;
use crate::support::runtimes::{Nrepl, Runtime};
use crate::support::{eventually, is_alive};

fn run(client: &mut Shim, command: &str) -> String {
    client.ok("bash", json!({"command": command}))
}

fn pid_in(world: &World, file: &str) -> i64 {
    eventually("a pid", || std::fs::read_to_string(world.project.join(file)).ok()?.trim().parse().ok())
}

fn check_streams(client: &mut Shim) {
    assert_eq!(
        run(client, "echo \"grün\"; echo 'e\\r' >&2; cat; exit 3"),
        "Exit code: 3\nStandard output:\ngrün\nStandard error:\ne\\r"
    );
}

fn flood(client: &mut Shim) -> String {
    let reply = run(client, "seq 500000; seq 400000 >&2");
    assert!(reply.len() < 8500, "{}", reply.len());
    abridged(reply)
}

/// Lets one command time out and cancels another, checks that their children end, and gives the first one's reply.
fn end_two_commands(world: &World, client: &mut Shim) -> String {
    let waits = |file| format!("trap '' TERM; echo began; sleep 600 & echo $! > {file}; wait");
    let reply = client.ok("bash", json!({"command": waits("timed"), "timeout_ms": 2000}));
    let id = client.begin_call("bash", json!({"command": waits("cancelled")}));
    let children = [pid_in(world, "timed"), pid_in(world, "cancelled")];
    assert_eq!(run(client, "true"), "Exit code: 0");
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the children to end", || (!children.into_iter().any(is_alive)).then_some(()));
    reply
}

#[test]
fn the_reply_has_the_exit_code_and_both_streams() {
    check_streams(&mut World::new().client());
}

#[test]
fn output_is_drained_and_bounded() {
    assert_reply(
        flood(&mut World::new().client()),
        expect![[r#"
        Exit code: 0
        Standard output:
        1
        2
        <524 similar lines>
        527

        ... (truncated) 3384895 bytes left out ...
        9715
        <283 similar lines>
        499999
        500000
        Standard error:
        1
        <525 similar lines>
        527

        ... (truncated) 2684895 bytes left out ...
        9715
        <283 similar lines>
        399999
        400000"#]],
    );
}

#[test]
fn a_timeout_or_a_cancellation_ends_the_whole_group() {
    let world = World::new();
    assert_reply(
        end_two_commands(&world, &mut world.client()),
        expect![[r#"
        Exit code: -1 (timed out after 2000 ms, and was ended)
        Standard output:
        began"#]],
    );
}

#[test]
fn a_background_job_holds_up_no_reply_and_lives_on() {
    let world = World::new();
    let job = "(for i in $(seq 3000); do [ -e go ] && break; sleep 0.05; done; echo late; echo 1 > done) & echo sent";
    assert_eq!(run(&mut world.client(), job), "Exit code: 0\nStandard output:\nsent");
    world.write("go", "");
    assert_eq!(pid_in(&world, "done"), 1);
}

#[test]
fn a_command_gets_its_own_clients_environment_and_settings() {
    let world = World::new();
    world.write("sub/x", "");
    let mut first = Shim::start(world.command(&["stdio"]).env("WHO", "first"));
    let mut second = world.client_with(&[":tools-config", "{:bash {:working-dir \"sub\" :default-timeout-ms 50}}"]);
    assert_reply(
        run(&mut first, "echo $WHO"),
        expect![[r#"
        Exit code: 0
        Standard output:
        first"#]],
    );
    let reply = second.ok("bash", json!({"command": "echo [$WHO] $PWD", "timeout_ms": 60_000}));
    assert_reply(
        &reply,
        expect![[r#"
        Exit code: 0
        Standard output:
        [] <root>/project/sub"#]],
    );
    assert_reply(run(&mut second, "sleep 600"), expect!["Exit code: -1 (timed out after 50 ms, and was ended)"]);
}

#[test]
fn a_missing_working_directory_is_refused() {
    let reply = World::new().client().err("bash", json!({"command": "true", "working_directory": "gone"}));
    assert_reply(reply, expect!["There is no such folder: <root>/project/gone"]);
}

#[test]
fn a_command_that_only_looks_harmful_runs() {
    let world = World::new();
    world.write("sub/kept", "/api/users\n");
    let mut client = world.client();
    let commands = [
        "sum sub/kept > /dev/null 2>&1",
        "grep '/api/users' sub/kept | /usr/bin/cut -d / -f 2",
        "n=4; sort -t / sub/kept; echo $((n / 2 << 1))",
        "cd sub && ls ../sub",
        "echo 'rm -r x; chmod' # && chmod",
        "cat <<'END' > note\nchmod it's ../x\nEND\ntrue",
    ];
    assert_reply(
        table(commands, |command| run(&mut client, command)),
        expect![[r#"
        > sum sub/kept > /dev/null 2>&1
        Exit code: 0
        > grep '/api/users' sub/kept | /usr/bin/cut -d / -f 2
        Exit code: 0
        Standard output:
        api
        > n=4; sort -t / sub/kept; echo $((n / 2 << 1))
        Exit code: 0
        Standard output:
        /api/users
        4
        > cd sub && ls ../sub
        Exit code: 0
        Standard output:
        kept
        > echo 'rm -r x; chmod' # && chmod
        Exit code: 0
        Standard output:
        rm -r x; chmod
        > cat <<'END' > note\nchmod it's ../x\nEND\ntrue
        Exit code: 0
    "#]],
    );
}

#[test]
fn a_slip_is_refused_wherever_it_is_in_the_command() {
    let world = World::new();
    world.write("sub/kept", "/api/users\n");
    world.write(world.home.join("private"), "");
    let mut client = world.client();
    let commands = [
        "true && rm -fr sub",
        "echo $(X=1 chmod 600 sub/kept)",
        "cat <<END\nx\nEND\nrmdir sub",
        "cat ~/private",
        "echo x >\"../home/private\"",
        &format!("ls {}", world.home.display()),
    ];
    assert_reply(
        table(commands, |command| client.err("bash", json!({"command": command}))),
        expect![[r#"
        > true && rm -fr sub
        `rm -r` is refused by this tool, so nothing ran. Ask the user to run it.
        > echo $(X=1 chmod 600 sub/kept)
        `chmod` is refused by this tool, so nothing ran. Ask the user to run it.
        > cat <<END\nx\nEND\nrmdir sub
        `rmdir` is refused by this tool, so nothing ran. Ask the user to run it.
        > cat ~/private
        Nothing ran, because of `~/private`: <root>/home/private is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > echo x >"../home/private"
        Nothing ran, because of `../home/private`: <root>/project/../home/private, that is <root>/home/private, is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
        > ls <root>/home
        Nothing ran, because of `<root>/home`: <root>/home is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`.
    "#]],
    );
    assert_eq!(world.read("sub/kept"), "/api/users\n");
}

#[test]
fn over_nrepl_a_command_runs_in_the_repls_process_once_there_is_one() {
    let world = World::new();
    let mut client = world.client_with(&[":bash-over-nrepl", "true"]);
    assert_reply(
        run(&mut client, "echo [$WHERE]"),
        expect![[r#"
        Exit code: 0
        Standard output:
        []"#]],
    );
    let _repl = Nrepl::start(world.nrepl_command(Runtime::OldJvm).env("WHERE", "jvm"));
    assert_reply(
        run(&mut client, "echo [$WHERE]"),
        expect![[r#"
        Exit code: 0
        Standard output:
        [jvm]"#]],
    );
}

#[test]
fn over_nrepl_output_is_drained_and_bounded() {
    let world = World::new();
    let _repl = world.nrepl(Runtime::OldJvm);
    let mut client = world.client_with(&[":bash-over-nrepl", "true"]);
    check_streams(&mut client);
    assert_reply(
        flood(&mut client),
        expect![[r#"
        Exit code: 0
        Standard output:
        1
        2
        <524 similar lines>
        527

        ... (truncated) 3384895 bytes left out ...
        9715
        <283 similar lines>
        499999
        500000
        Standard error:
        1
        <525 similar lines>
        527

        ... (truncated) 2684895 bytes left out ...
        9715
        <283 similar lines>
        399999
        400000"#]],
    );
}

#[test]
fn over_nrepl_a_timeout_or_a_cancellation_ends_the_whole_group() {
    crate::support::run_each([Runtime::OldJvm, Runtime::Java8], ends_the_whole_group);
}

fn ends_the_whole_group(runtime: Runtime) {
    let world = World::new();
    let _repl = world.nrepl(runtime);
    let mut client = world.client_with(&[":bash-over-nrepl", "true"]);
    // The first command loads the helper, which must not use up the time of the one that is timed.
    run(&mut client, "true");
    assert_reply(
        end_two_commands(&world, &mut client),
        expect![[r#"
        Exit code: -1 (timed out after 2000 ms, and was ended)
        Standard output:
        began"#]],
    );
}

#[test]
fn unfinished_quotes_and_here_documents_hide_no_earlier_command() {
    let world = World::new();
    let mut client = world.client();
    for rest in ["echo 'é", "echo \"é\\", "echo $((1", "cat <<END", "cat <<A <<B\nA\né", &"(\"".repeat(50_000)] {
        let reply = client.err("bash", json!({"command": format!("rmdir x; {rest}")}));
        assert!(reply.starts_with("`rmdir` is refused"), "{reply}");
    }
}
