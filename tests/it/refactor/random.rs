//! Random renames and moves, judged by the project's own tests in a new JVM.
//!
//! The changes pile up, and the tests run after each batch. Then all are undone, and each undo must give back the bytes
//! from before its change. `CLJ_MCP_REFACTOR=DIR:RENAMES:MOVES` runs the same on a copy of any library.

use clj_mcp::analysis::{Declarations, DefinitionKind, Platform};
use clj_mcp::syntax::parse;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::*;
use crate::support::Ran;
use crate::support::runtimes::{recent_jar, tool};

const BATCH: usize = 75;
const RUN_TESTS: &str = r#"(require 'clojure.test)
(let [files (filter #(re-find #"_test\.cljc?$" (str %)) (file-seq (java.io.File. "test")))
      names (for [file files] (second (read-string {:read-cond :allow} (slurp file))))]
  (apply require names)
  (println (select-keys (apply clojure.test/run-tests names) [:test :pass :fail :error]))
  (System/exit 0))"#;

/// The counts of the project's tests, or else all that the JVM printed.
fn verdict(world: &World) -> String {
    let roots = "src:test";
    let mut java = world.program(tool("conda/bin/java"));
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"])
        .arg(format!("{roots}:{}", recent_jar().display()));
    let ran = Ran::of(java.args(["clojure.main", "-"]), RUN_TESTS.as_bytes());
    let counts = ran.out.lines().last().filter(|line| line.ends_with(":fail 0, :error 0}"));
    counts.map_or_else(|| format!("{}{}", ran.out, ran.err), String::from)
}

/// Each var that the source folder defines, and each namespace.
fn names(files: &BTreeMap<String, Vec<u8>>) -> (Vec<String>, Vec<String>) {
    let (mut vars, mut namespaces) = (Vec::new(), Vec::new());
    for (_, bytes) in
        files.iter().filter(|(path, _)| path.starts_with("src/") && (path.ends_with(".clj") || path.ends_with(".cljc")))
    {
        let found = Declarations::of(&parse(str::from_utf8(bytes).unwrap()), Platform::Clj);
        let own = found.loaded_definitions().filter(|definition| definition.kind != DefinitionKind::Constructor);
        vars.extend(own.map(|definition| format!("{}/{}", found.namespace(), definition.name)));
        namespaces.extend(found.header.namespace);
    }
    (vars, namespaces)
}

/// Gives how many renames, and how many moves, were refused.
fn shake(world: &World, renames: usize, moves: usize) -> [usize; 2] {
    let (expected, mut client) = (verdict(world), world.client());
    assert!(expected.starts_with("{:test"), "the tests fail from the start: {expected}");
    let (mut history, mut log, mut refused) = (Vec::new(), Vec::new(), [0, 0]);
    for step in 0..renames + moves {
        let random = |purpose: &str, below: usize| xxh3_64_with_seed(purpose.as_bytes(), step as u64) as usize % below;
        let before = contents(&world.project);
        let (vars, namespaces) = names(&before);
        let (var, namespace) = (&vars[random("var", vars.len())], &namespaces[random("namespace", namespaces.len())]);
        let is_move = (step + 1) * moves / (renames + moves) > step * moves / (renames + moves);
        let fresh = format!("n{step}{}", "x".repeat(random("length", 12)));
        let mut arguments = match (is_move, random("kind", 16)) {
            (true, 0..8) if !var.starts_with(&format!("{namespace}/")) => move_to(var, namespace),
            (true, _) => move_to(var, &format!("moved.{fresh}")),
            (false, 0) => rename(namespace, &format!("re-named.{fresh}")),
            (false, _) if var.ends_with('*') => rename(var, &format!("*{fresh}*")),
            (false, _) => rename(var, &fresh),
        };
        let mut answer = client.call("clojure_refactor", arguments.clone());
        // A model would follow the advice of a refusal.
        if let Some((_, needed)) = answer.text.split_once("also move: ").or(answer.text.split_once("move too: ")) {
            arguments["symbol"] = format!("{var} {}", needed.split(".\n").next().unwrap()).into();
            answer = client.call("clojure_refactor", arguments.clone());
        }
        log.push(format!("{arguments}: {}", answer.text));
        if answer.is_error {
            assert!(contents(&world.project) == before, "a refusal changed files: {}", answer.text);
            refused[usize::from(is_move)] += 1;
            println!("{}", log[log.len() - 1]);
        } else {
            history.push(before);
        }
        if (step + 1) % BATCH == 0 || step + 1 == renames + moves {
            let found = verdict(world);
            assert!(found == expected, "{}\n{found}", log.join("\n"));
            while let Some(before) = history.pop() {
                client.ok("clojure_refactor", json!({"operation": "undo"}));
                assert!(contents(&world.project) == before, "an undo did not give back the bytes");
            }
            log.clear();
        }
    }
    refused
}

#[test]
fn the_tests_of_a_project_still_pass() {
    let [renames, moves] = shake(&World::with_files(include_str!("shop.txt")), 110, 40);
    assert!(renames <= 2 && moves < 30, "{renames} renames and {moves} moves were refused");
}

#[test]
#[ignore = "needs a library's checkout, in CLJ_MCP_REFACTOR"]
fn the_tests_of_a_real_library_still_pass() {
    let setting = std::env::var("CLJ_MCP_REFACTOR").unwrap();
    let [library, renames, moves] = setting.split(':').collect::<Vec<_>>()[..] else {
        panic!("give DIR:RENAMES:MOVES")
    };
    let (world, renames) = (World::new(), renames.parse().unwrap());
    for (path, bytes) in contents(Path::new(library)) {
        world.write(path, bytes);
    }
    let refused = shake(&world, renames, moves.parse().unwrap());
    println!("refused: {} of {renames} renames, and {} of {moves} moves", refused[0], refused[1]);
    assert!(refused[0] * 50 <= renames);
}
