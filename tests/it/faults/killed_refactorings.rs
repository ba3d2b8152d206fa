//! `kill -9` at random moments of refactorings, of their undos, and of the next daemon's recovery.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Random, cut_short, is_done, journal_files, scale};
use crate::refactor::{contents, move_to, rename};
use crate::support::*;

fn project(users: usize) -> World {
    let world = World::with_files(";;- src/a.clj\n(ns a)\n(def old 1)\n(defn part [] 2)");
    for number in 0..users {
        let text = format!("(ns b{number}\r\n  (:require [a]))\r\n(def both [a/old (a/part)]) ; caf\u{e9}\r\n");
        world.write(format!("src/b{number}.clj"), text);
    }
    world
}

fn is_pending(world: &World) -> bool {
    journal_files(world).iter().any(|file| file.extension().is_some_and(|it| it == "pending"))
}

fn await_recovery(world: &World) {
    world.run(&["daemon", "start"]).ok();
    eventually("the recovery to end", || (!is_pending(world)).then_some(()));
}

#[test]
fn all_files_change_or_none_and_undo_gives_back_every_byte() {
    let world = project(30);
    let client = &mut world.client();
    let steps = [rename("a/old", "fresh"), rename("a", "deep.er.a"), move_to("deep.er.a/part", "other.parts")];
    let undo = json!({"operation": "undo"});
    // A run with no kill gives the states that are whole, and the time over which the kills are spread.
    let (mut states, mut undo_time) = (vec![contents(&world.project)], Duration::ZERO);
    for step in &steps {
        client.ok("clojure_refactor", step.clone());
        states.push(contents(&world.project));
    }
    for _ in &steps {
        let started = Instant::now();
        client.ok("clojure_refactor", undo.clone());
        undo_time = undo_time.max(started.elapsed()).min(Duration::from_millis(300));
    }

    let (mut random, mut level, mut tally) = (Random::new(), 0, BTreeMap::<_, usize>::new());
    for _ in 0..scale(24, 300) {
        let goes_on = level == 0 || (level < steps.len() && random.below(3) > 0);
        let (goal, arguments) = if goes_on { (level + 1, &steps[level]) } else { (level - 1, &undo) };
        let (records, aims_at_writes) = (journal_files(&world), random.below(4) > 0);
        let response = cut_short(&world, client, "clojure_refactor", arguments.clone(), || {
            let started = Instant::now();
            while aims_at_writes && journal_files(&world) == records && started.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_micros(200));
            }
            random.pause(undo_time * 2);
        });
        let was_half_made = !states.contains(&contents(&world.project));
        if was_half_made && random.below(2) == 0 {
            let mut next = world.program(env!("CARGO_BIN_EXE_clj-mcpd")).stderr(Stdio::null()).spawn().unwrap();
            random.pause(undo_time * 2 + Duration::from_millis(20));
            next.kill().and_then(|()| next.wait()).unwrap();
        }
        await_recovery(&world);
        let now = contents(&world.project);
        assert!(now == states[goal] || (now == states[level] && !is_done(&response)), "{arguments} gave {response}");
        level = if now == states[goal] { goal } else { level };
        assert_eq!(journal_files(&world).len(), level, "after {arguments}");
        *tally.entry((if goes_on { "changes" } else { "undos" }, was_half_made)).or_default() += 1;
    }
    println!("kills, by whether they left the files half made: {tally:?}");

    for state in states[..level].iter().rev() {
        client.ok("clojure_refactor", undo.clone());
        assert!(contents(&world.project) == *state);
    }
    assert!(!world.project.join("src/deep").exists() && !world.project.join("src/other").exists());
    world.write(world.state().join(".clj-mcp-draft"), "");
    world.kill_daemon();
    world.run(&["daemon", "start"]).ok();
    eventually("drafts to go", || {
        let mut names = world.state().read_dir().unwrap().flatten().map(|entry| entry.file_name());
        names.all(|name| !name.to_string_lossy().starts_with(".clj-mcp-")).then_some(())
    });
}

#[test]
fn a_refactoring_waits_for_a_slow_recovery() {
    let world = project(3);
    let client = &mut world.client();
    client.ok("clojure_refactor", rename("a/old", "fresh"));
    world.kill_daemon();
    // This is how an undo begins. A pipe in the place of one file then holds up the recovery.
    let record = &journal_files(&world)[0];
    std::fs::rename(record, record.with_extension("pending")).unwrap();
    let (pipe, renamed) = (world.project.join("src/b1.clj"), world.read("src/b1.clj"));
    std::fs::remove_file(&pipe).unwrap();
    Ran::of(world.program("mkfifo").arg(&pipe), b"").ok();
    world.run(&["daemon", "start"]).ok();
    let mut writer = std::fs::File::options().write(true).open(&pipe).unwrap();
    std::fs::remove_file(&pipe).unwrap();

    eventually("the first file to be taken back", || world.read("src/a.clj").contains("old").then_some(()));
    let call = client.begin_call("clojure_refactor", rename("a/old", "third"));
    client.ok("clojure_lookup", json!({"symbol": "a/old", "show": "usages"}));
    writer.write_all(renamed.as_bytes()).unwrap();
    drop(writer);
    assert!(is_done(&client.response(call)));
    assert_has(&world.read("src/b1.clj"), &["a/third"]);
}
