//! Which project a client gets.

use std::path::Path;

use super::*;
use crate::support::runtimes::{Nrepl, Runtime};

/// Makes a project whose one prompt is named after it.
fn project(world: &World, name: &str) -> PathBuf {
    let config = format!(r#"{{:enable-prompts ["{name}"] :prompts {{"{name}" {{:description "d" :content "c"}}}}}}"#);
    world.write(world.home.join(name).join(CONFIG), config);
    world.run(&["trust", world.home.join(name).to_str().unwrap()]).ok();
    world.home.join(name)
}

#[test]
fn a_named_project_wins_over_the_working_folder() {
    let world = World::new();
    let dir = project(&world, "my shop");
    let quoted = format!("\"{}\"", dir.display());
    for named in [&*quoted, dir.to_str().unwrap(), "../home/my shop", "~/my shop"] {
        for not_cwd in ["true", "false"] {
            let mut client = world.client_with(&[":project-dir", named, ":not-cwd", not_cwd]);
            assert_eq!(listed(&mut client, "prompts"), ["my shop"], "{named}");
        }
    }
}

#[test]
fn not_cwd_follows_whichever_repl_has_the_port() {
    let world = World::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let start =
        |dir: &Path| Nrepl::start(world.nrepl_command(Runtime::OldJvm).args(["--port", &port]).current_dir(dir));
    let mut client = world.client_with(&[":not-cwd", "true", ":port", &port]);
    assert_reply(
        client.err("read_file", json!({"path": world.write("a.txt", "")})),
        expect![[r#"
        <root>/project/a.txt is outside the allowed directories (<root>/home/.local/state/clj-mcp/no-project). The user can add one to `:allowed-directories`.
        This client named no project. Add `:project-dir` to its command, or `?project=/abs/dir` to its URL."#]],
    );
    for name in ["first", "second"] {
        let dir = project(&world, name);
        world.write(dir.join("name.txt"), format!("this is {name}"));
        let repl = start(&dir);
        let read = json!({"path": "name.txt"});
        eventually("the REPL's project", || {
            client.call("read_file", read.clone()).text.contains(&format!("this is {name}")).then_some(())
        });
        client.message("notifications/prompts/list_changed");
        assert_eq!(listed(&mut client, "prompts"), [name]);
        assert_eq!(client.eval(r#"(System/getProperty "user.dir")"#), format!("\"{}\"", dir.display()));
        eventually("the earlier project to let go", || (world.status()["repls"].as_array()?.len() == 1).then_some(()));
        drop(repl);
        client.ok("read_file", read);
    }
}
