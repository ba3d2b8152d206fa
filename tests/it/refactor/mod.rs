//! `clojure_refactor`: a project in, the reply and the changed lines out.

mod clean_ns;
mod moves;
mod random;
mod renames;
mod undo;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Expect, Mcp, World, assert_reply};

/// Every file of the project, with its bytes.
pub fn contents(project: &Path) -> BTreeMap<String, Vec<u8>> {
    let walk = ignore::WalkBuilder::new(project).standard_filters(false).build();
    let files = walk.flatten().map(ignore::DirEntry::into_path).filter(|path| path.is_file());
    files
        .map(|path| (path.strip_prefix(project).unwrap().display().to_string(), std::fs::read(path).unwrap()))
        .collect()
}

/// Pins the reply and each file that changed, and checks that an undo gives back every byte.
#[track_caller]
fn check(fixture: &str, arguments: Value, expected: Expect) {
    let world = World::with_files(fixture);
    let (before, mut client) = (contents(&world.project), world.client());
    let mut text = client.call("clojure_refactor", arguments).text;
    let after = contents(&world.project);
    for (path, bytes) in after.iter().filter(|(path, bytes)| before.get(*path) != Some(bytes)) {
        text += &format!("\n;;- {path}\n{}", String::from_utf8_lossy(bytes).trim_end());
    }
    assert_reply(text, expected);
    if after != before {
        client.ok("clojure_refactor", json!({"operation": "undo"}));
        assert!(contents(&world.project) == before, "the undo was not whole");
    }
}

pub fn rename(symbol: &str, to: &str) -> Value {
    json!({"operation": "rename", "symbol": symbol, "to": to})
}

pub fn move_to(symbol: &str, to: &str) -> Value {
    json!({"operation": "move", "symbol": symbol, "to": to})
}
