//! Writes that are cut short, as strace sees and stops them.
#![cfg(target_os = "linux")]

use super::*;
use crate::support::{Ran, eventually};

/// Repairs `a.clj` under strace, and gives the system calls.
fn traced(world: &World, options: &[&str]) -> String {
    let program = world.command(&[]).get_program().to_owned();
    Ran::of(world.program("strace").args(options).arg(program).args(["repair", "a.clj"]), b"").err
}

#[test]
fn the_bytes_reach_the_disk_before_the_name_does() {
    let world = World::new();
    world.write("a.clj", "(inc 1");
    let trace = traced(&world, &["-qq", "-e", "trace=/^(fsync|rename)"]);
    let calls: Vec<&str> = trace.lines().filter(|line| line.ends_with("= 0")).map(|line| &line[..5]).collect();
    assert_eq!((calls, world.read("a.clj")), (vec!["fsync", "renam", "fsync"], "(inc 1)".into()), "{trace}");
}

#[test]
fn a_write_in_place_that_was_killed_is_finished_unless_the_file_has_changed() {
    for later_edit in [None, Some("(dec 2)\n")] {
        let world = World::new();
        std::fs::hard_link(world.write("a.clj", "(inc 1)))\n(inc 2)\n"), world.project.join("twin.clj")).unwrap();
        traced(&world, &["-e", "inject=ftruncate:error=EIO:signal=KILL"]);
        assert_eq!(world.read("twin.clj"), "(inc 1)\n(inc 2)\n)\n");
        if let Some(text) = later_edit {
            world.write("a.clj", text);
        }
        world.run(&["daemon", "start"]).ok();
        eventually("the record to go", || {
            world.state().join("writes").read_dir().unwrap().next().is_none().then_some(())
        });
        assert_eq!(world.read("twin.clj"), later_edit.unwrap_or("(inc 1)\n(inc 2)\n"));
    }
}
