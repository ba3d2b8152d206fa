//! No secret is stored or shown, and no other user gets in.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::{pad_write, processes};
use crate::support::*;

const SECRET: &str = "sk-not-for-anyone-7f3a";

#[test]
fn a_clients_keys_reach_no_file_status_argument_or_other_client() {
    let world = World::new();
    let mut client = Shim::start(world.command(&["stdio"]).env("ANTHROPIC_API_KEY", SECRET));
    client.start_repl();
    assert_eq!(client.eval(r#"(count (System/getenv "ANTHROPIC_API_KEY"))"#), SECRET.len().to_string());
    client.ok("scratch_pad", pad_write("plan", "ship"));
    assert_has(&client.ok("bash", json!({"command": "env"})), &[SECRET]);
    assert_lacks(&world.client().ok("bash", json!({"command": "env"})), &[SECRET]);
    assert_lacks(&world.http_client().ok("bash", json!({"command": "env"})), &[SECRET]);

    let token = std::fs::read_to_string(world.state().join("token")).unwrap();
    let files = ignore::WalkBuilder::new(&world.home)
        .standard_filters(false)
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path);
    let daemon_environment = format!("/proc/{}/environ", world.daemon_pid()).into();
    for file in files.filter(|file| file.is_file() && !file.ends_with("token")).chain([daemon_environment]) {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains(SECRET) && !text.contains(&token), "{}", file.display());
    }
    assert_lacks(&world.status().to_string(), &[SECRET, &token]);
    assert_eq!([processes(&world, SECRET), processes(&world, &token)].concat(), [0; 0]);
}

#[test]
fn the_state_folder_and_the_token_are_private() {
    let world = World::new();
    world.run(&["daemon", "start"]).ok();
    assert_eq!(world.state().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(world.state().join("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn another_user_cannot_use_the_socket_even_if_the_folder_is_opened() {
    as_root(|| {
        let world = World::new();
        world.run(&["daemon", "start"]).ok();
        let socket = world.state().join("daemon.sock");
        for path in socket.ancestors().take_while(|path| *path != "/tmp") {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        }
        let script =
            "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(len(s.recv(9)))";
        let greeting_bytes = |user| {
            Ran::of(world.program("/usr/bin/python3").args(["-c", script]).arg(&socket).current_dir("/").uid(user), b"")
                .ok()
        };
        assert_eq!((greeting_bytes(0), greeting_bytes(65534)), ("9\n".into(), "0\n".into()));
    });
}
