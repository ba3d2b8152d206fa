//! The lives of managed and attached REPLs.

mod actions;
mod command_line;
mod folders;
mod lasting;
mod launching;
mod starting;
mod status;
mod surviving;

use serde_json::Value;

use crate::support::World;
use crate::support::fake_nrepl::fake_nrepl;

/// A world whose Babashka projects start a real process that costs nothing, with a fake server.
fn world_with_cheap_repls() -> World {
    let mut world = World::new();
    let banner = format!("echo 'Started nREPL server at 127.0.0.1:{}'; exec sleep 600", fake_nrepl(|_, _| false));
    world.write_script(world.home.join("bin/bb"), &banner);
    world.prepend_path(world.home.join("bin"));
    world.write("bb.edn", "{}");
    world
}

fn pid_of(status: &Value) -> i64 {
    status["managedPid"].as_str().unwrap().parse().unwrap()
}
