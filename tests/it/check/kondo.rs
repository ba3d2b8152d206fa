//! An installed clj-kondo adds its own findings to ours.

use super::*;

/// Reports each word that starts with `oops` as unresolved and each `:meh` as poor style, and exits as clj-kondo does.
const FAKE_KONDO: &str = r#"[ "$1 $3" = "--config --lint" ] || exit 1
if [ "$4" = - ]; then file=$6; tee "$HOME/last-linted"; else file=$4; cat "$file"; fi > "$HOME/input"
awk -v file="$file" '
  function report(type, level, message) {
    printf "%s{\"type\":\"%s\",\"level\":\"%s\",\"filename\":\"%s\",\"row\":%d,\"col\":%d,\"message\":\"%s\"}",
      (found++ ? "," : ""), type, level, file, NR, index($0, $i), message }
  BEGIN { printf "{\"findings\":[" }
  { for (i = 1; i <= NF; i++)
      if ($i ~ /^oops/) report("unresolved-symbol", "error", "Unresolved symbol: " $i)
      else if ($i == ":meh") report("unused-value", "warning", "Unused value") }
  END { print "],\"summary\":{\"type\":\"summary\"}}"; exit found ? 3 : 0 }' "$HOME/input""#;

#[test]
fn its_new_findings_are_added_once_and_its_failure_adds_nothing() {
    let mut world = World::new();
    world.write("src/a.clj", "(ns a)\n(defn f []\n  oops-old\n  1)\n(defn g [] :meh 2)\n");
    world.write_script("bin/clj-kondo", FAKE_KONDO);
    world.prepend_path(world.project.join("bin"));
    let mut client = world.client();
    assert_reply(
        edit(&mut client, "src/a.clj", "  1)", "  oops-new :meh\n  3)"),
        expect![[r#"
        New: 1 error, 1 warning.
        src/a.clj:4 error: oops-new is not defined.
        src/a.clj:4 warning: Unused value (clj-kondo)"#]],
    );
    assert_eq!(world.read(world.home.join("last-linted")), world.read("src/a.clj"));
    assert_eq!(edit(&mut client, "src/a.clj", "3)", "4)"), "");
    assert_reply(
        client.ok("clojure_check", json!({})),
        expect![[r#"
        2 errors, 2 warnings in 1 file.
        src/a.clj:3 error: oops-old is not defined.
        src/a.clj:4 error: oops-new is not defined.
        src/a.clj:4,6 warning: Unused value (clj-kondo)"#]],
    );

    world.write_script("bin/clj-kondo", "echo broken >&2; exit 1");
    assert_reply(
        edit(&mut client, "src/a.clj", "4)", "oops :meh 5)"),
        expect![[r#"
        New: 1 error.
        src/a.clj:5 error: oops is not defined."#]],
    );
    assert_reply(
        client.ok("clojure_check", json!({})).lines().next().unwrap(),
        expect!["3 errors in 1 file. clj-kondo added nothing: clj-kondo gave no report (exit status: 1). broken."],
    );
}

#[test]
#[ignore = "needs the clj-kondo program, at CLJ_MCP_TEST_KONDO"]
fn the_real_clj_kondo_adds_its_own_and_keeps_its_cache() {
    let mut world = World::with_files(
        r#"
        ;;- .clj-kondo/config.edn
        {}
        ;;- src/demo/util.clj
        (ns demo.util)
        (defn twice [x] (* 2 x))
        ;;- src/demo/main.clj
        (ns demo.main (:require [clojure.set :as set] [demo.util :as u] [far :as far]))
        (defn bad [x] (nosuch (u/twice x 1)))
        (defn hidden [] (far/run absent))
        ;;- src/demo/snake.lpy
        (ns demo.snake)
        (python/len "a")
        ;;- bin/run
        #!/usr/bin/env bb
        (let [idle 1] (prn 1))"#,
    );
    let program = std::path::PathBuf::from(std::env::var("CLJ_MCP_TEST_KONDO").expect("CLJ_MCP_TEST_KONDO"));
    world.prepend_path(program.parent().unwrap());
    let mut client = world.client_with(&[":add-tools", "[:clj-kondo]"]);
    let whole = client.ok("clojure_check", json!({}));
    assert_reply(
        &whole,
        expect![[r#"
        3 errors, 2 warnings in 3 files. Not checked, as their source was not found: calls into far.
        src/demo/main.clj:2 error: nosuch is not defined.
        src/demo/main.clj:2 error: demo.util/twice is called with 2 arguments, but takes 1: [x]
        src/demo/main.clj:3 error: Unresolved symbol: absent (clj-kondo)
        bin/run:2 warning: unused binding idle (clj-kondo)
        src/demo/main.clj:1 warning: clojure.set is required but never used."#]],
    );
    client.ok("clj-kondo", json!({"code": "(ns demo.util) (defn other [])"}));
    let one = client.ok("clojure_check", json!({"path": "src/demo/main.clj"}));
    assert!(!one.contains("Unresolved var"), "{one}");
    let added = "(defn worse [x y] (nosuch x) (far/run absent) (inc \"a\"))\n(defn hidden";
    assert_reply(
        edit(&mut client, "src/demo/main.clj", "(defn hidden", added),
        expect![[r#"
        New: 2 errors, 1 warning.
        src/demo/main.clj:3 error: nosuch is not defined.
        src/demo/main.clj:3 error: Expected: number, received: string. (clj-kondo)
        src/demo/main.clj:3 warning: unused binding y (clj-kondo)"#]],
    );
    assert_eq!(edit(&mut client, "src/demo/snake.lpy", "\"a\"", "\"b\""), "");
    assert_reply(
        edit(&mut client, "bin/run", "(prn 1)", "(prn (inc \"a\"))"),
        expect![[r#"
        New: 1 error.
        bin/run:2 error: Expected: number, received: string. (clj-kondo)"#]],
    );
}
