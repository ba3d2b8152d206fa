//! The clj-kondo findings that follow an edit.

use serde_json::json;

use crate::support::*;

/// Finds each symbol that starts with `oops` on its input, and reports and exits as clj-kondo does.
const FAKE_KONDO: &str = r#"[ "$1 $2 $3 $4 $5" = "--lint - --config {:output {:format :json}} --filename" ] || exit 1
tee "$HOME/last-linted" | awk -v file="$6" '
  BEGIN { printf "{\"findings\":[" }
  { for (i = 1; i <= NF; i++) if ($i ~ /^oops/)
      printf "%s{\"type\":\"unresolved-symbol\",\"level\":\"error\",\"filename\":\"%s\",\"row\":%d,\"col\":%d,\"message\":\"Unresolved symbol: %s\"}",
        (found++ ? "," : ""), file, NR, index($0, $i), $i }
  END { print "],\"summary\":{\"type\":\"summary\"}}"; exit found ? 3 : 0 }'"#;

#[test]
fn an_edit_gets_only_its_new_findings() {
    let mut world = World::new();
    world.write("src/a.clj", "(ns a)\n(defn f [] oops-old 1)\n(defn g [] oops-apart 1)\n");
    let edit = |client: &mut dyn Mcp, old: &str, new: &str| {
        client.ok("read_file", json!({"path": "src/a.clj"}));
        client.ok("file_edit", json!({"file_path": "src/a.clj", "old_string": old, "new_string": new}))
    };
    assert_masked(
        edit(&mut world.client(), "old 1", "old 2"),
        expect![[r#"
            Edited <root>/project/src/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,3 +1,3 @@
             (ns a)
            -(defn f [] oops-old 1)
            +(defn f [] oops-old 2)
             (defn g [] oops-apart 1)"#]],
    );

    world.write_script("bin/clj-kondo", FAKE_KONDO);
    world.prepend_path(world.project.join("bin"));
    let mut client = world.client();
    let reply = edit(&mut client, "old 2", "old\n  oops-new 2");
    assert_masked(
        &reply,
        expect![[r#"
            Edited <root>/project/src/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,3 +1,4 @@
             (ns a)
            -(defn f [] oops-old 2)
            +(defn f [] oops-old
            +  oops-new 2)
             (defn g [] oops-apart 1)
            New from clj-kondo:
              3:3 error: Unresolved symbol: oops-new"#]],
    );
    assert_eq!(world.read(world.home.join("last-linted")), world.read("src/a.clj"));
    assert_masked(
        edit(&mut client, "new 2", "new 3"),
        expect![[r#"
            Edited <root>/project/src/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,4 +1,4 @@
             (ns a)
             (defn f [] oops-old
            -  oops-new 2)
            +  oops-new 3)
             (defn g [] oops-apart 1)"#]],
    );
    let created = client.ok("file_write", json!({"file_path": "src/b.clj", "content": "(inc oops 1)\n"}));
    assert_masked(
        &created,
        expect![[r#"
            Clojure file created: <root>/project/src/b.clj
            New from clj-kondo:
              1:6 error: Unresolved symbol: oops"#]],
    );

    world.write_script("bin/clj-kondo", "echo broken >&2; exit 1");
    assert_masked(
        edit(&mut client, "new 3", "new oops 4"),
        expect![[r#"
            Edited <root>/project/src/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,4 +1,4 @@
             (ns a)
             (defn f [] oops-old
            -  oops-new 3)
            +  oops-new oops 4)
             (defn g [] oops-apart 1)"#]],
    );
}
