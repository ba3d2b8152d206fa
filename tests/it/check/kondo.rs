//! An installed clj-kondo adds its own findings to ours.

use super::*;

/// Reports each word that starts with `oops` as unresolved and each `:meh` as poor style, and exits as clj-kondo does.
const FAKE_KONDO: &str = r#"[ "$1 $3" = "--config --lint" ] || exit 1
if [ "$4" = - ]; then file=$6; tee "$HOME/last-linted"; else file=$4/src/a.clj; cat "$file"; fi > "$HOME/input"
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
