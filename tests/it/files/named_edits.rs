//! The wording and wiring of `clojure_edit`. `structural::named` has the rules for finding and placing forms.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use clj_mcp::syntax::{forms, parse};

use super::*;

#[test]
fn neighbours_keep_their_layout() {
    let mut desk = Desk::with(&[]);
    let file = |gap| format!("(def sizes {{:s    1\n            :huge 40}})   ; px\n\n(defn gap [] {gap})\n");
    let edits = [replace("defn", "gap", "(defn   gap [] 8)"), sexp("(defn gap [] 4)", "(defn gap [] 8)")];
    let replies = by_tool(edits, |edit| desk.check(file(4), edit, file(8)));
    assert_reply(
        replies,
        expect![[r#"
        > clojure_edit
        > clojure_edit_replace_sexp
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,4 +1,4 @@
         (def sizes {:s    1
                     :huge 40})   ; px
        ·
        -(defn gap [] 4)
        +(defn gap [] 8)
    "#]],
    );
}

#[test]
fn each_operation_answers_with_its_diff() {
    let mut desk = Desk::new();
    let cases = [("insert_before", "(b)\n\n(def a 1)\n"), ("insert_after", "(def a 1)\n\n(b)\n"), ("replace", "(b)\n")];
    let replies = cases
        .map(|(operation, after)| (operation, desk.check("(def a 1)\n", form(operation, "def", "a", "(b)"), after)));
    assert_reply(
        rows(replies),
        expect![[r#"
            > insert_before
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,3 @@
            +(b)
            +
             (def a 1)
            New: 1 error.
            a.clj:1 error: b is not defined.
            > insert_after
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,3 @@
             (def a 1)
            +
            +(b)
            New: 1 error.
            a.clj:3 error: b is not defined.
            > replace
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,1 @@
            -(def a 1)
            +(b)
            New: 1 error.
            a.clj:1 error: b is not defined.
        "#]],
    );
}

#[test]
fn an_empty_identifier_finds_the_ns_form() {
    Desk::new().check("(ns ^:no-doc shop.cart)\n", replace("ns", "", "(ns shop.till)"), "(ns shop.till)\n");
}

#[test]
fn empty_content_deletes() {
    let reply = Desk::new().check("(def a 1)\n(def b 2)\n", replace("def", "a", ""), "(def b 2)\n");
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,2 +1,1 @@
        -(def a 1)
         (def b 2)"#]],
    );
}

#[test]
fn a_missing_form_is_refused_with_those_that_the_file_has() {
    let reply = Desk::new().refused("(defn boot [])\n(def port 8080)\n", replace("def", "prot", "1"));
    assert_reply(
        reply,
        expect![[r#"
        Could not find form 'prot' of type 'def'. The file has these, the nearest name first:
          line 2  def port
          line 1  defn boot
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn any_syntax_can_stand_beside_the_target() {
    let mut desk = Desk::with(&[]);
    desk.path = "m.cljc";
    let neighbours = [
        "(defn width [^double/2 grid] (map ^[long] Math/abs (map String/.length (map StringBuilder/new grid))))",
        "(def width [#::{:id 1} #:db {:id 2} ::unknown/x ##-Inf #app/env PORT #?@(:clj [1] :cljs [#js {}])])",
    ];
    let views = table(neighbours, |first| {
        let view = desk.open(format!("{first}\n(def k 1)\n"));
        desk.then(replace("def", "k", "(def k 2)"), format!("{first}\n(def k 2)\n"));
        view
    });
    assert_reply(
        views,
        expect![[r#"
            > (defn width [^double/2 grid] (map ^[long] Math/abs (map String/.length (map StringBuilder/new grid))))
                 1	(defn width [^double/2 grid] ...)
            ...
                 2	(def k ...)
            > (def width [#::{:id 1} #:db {:id 2} ::unknown/x ##-Inf #app/env PORT #?@(:clj [1] :cljs [#js {}])])
            Forms that have changed since your last read are shown in full.
                 1	(def width [#::{:id 1} #:db {:id 2} ::unknown/x ##-Inf #app/env PORT #?@(:clj [1] :cljs [#js {}])])
            ...
                 2	(def k 1)
        "#]],
    );
}

#[test]
fn a_babashka_script_keeps_its_first_line_and_its_mode() {
    let mut desk = Desk::new();
    desk.path = "tidy";
    desk.open("#!/usr/bin/env bb\n(defn -main [] :old)\n");
    let script = desk.world.project.join("tidy");
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    desk.then(
        replace("defn", "-main", ";; go\n(defn -main [] :new)"),
        "#!/usr/bin/env bb\n;; go\n(defn -main [] :new)\n",
    );
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn a_shell_script_is_not_clojure() {
    let mut desk = Desk::new();
    desk.path = "tidy";
    let reply = desk.refused("#!/bin/sh\n(defn -main [])\n", replace("defn", "-main", "1"));
    assert_reply(
        reply,
        expect![[r#"
        This is not a Clojure file. Use file_edit.
        Nothing was written to <root>/project/tidy."#]],
    );
}

const PLATFORMS: &str = "#?(:clj (def a 1)\n   :cljs (def a 2))\n";

#[test]
fn several_matches_are_refused_and_listed() {
    let reply = Desk::new().refused(PLATFORMS, replace("def", "a", "(def a 3)"));
    assert_reply(
        reply,
        expect![[r#"
        `def a` matches 2 forms.
          line 1  def a (for :clj)
          line 2  def a (for :cljs)
        Pick one with its `line`.
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn a_line_picks_one_match_and_the_reply_carries_the_note() {
    let edit = with(form("insert_after", "def", "a", "(def b 0)"), "line", 2);
    let reply = Desk::new().check(PLATFORMS, edit, format!("{PLATFORMS}\n(def b 0)\n"));
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,2 +1,4 @@
         #?(:clj (def a 1)
            :cljs (def a 2))
        +
        +(def b 0)
        The new code is outside the reader conditional, so every platform reads it."#]],
    );
}

#[test]
fn a_repair_of_the_content_is_announced() {
    let reply = Desk::new().check("(def a 1)\n", replace("def", "a", "(def a (inc 1)"), "(def a (inc 1))\n");
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def a 1)
        +(def a (inc 1))
        Repaired the delimiters of `content`: added `)` at line 1, column 15."#]],
    );
}

#[test]
fn content_beyond_repair_is_refused() {
    let reply = Desk::new().refused("(def a 1)\n", replace("def", "a", "defn half [n] (/ n 2))\n"));
    assert_reply(
        reply,
        expect![[r#"
        The delimiters of `content` cannot be repaired: line 1, column 22: `)` closes nothing. Likely cause: an opening `(` is missing at line 1, column 1
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn a_file_that_does_not_parse_is_refused() {
    let reply = Desk::new().refused("(def a 1)\n(def b\n", replace("def", "a", "(def a 2)"));
    assert_reply(
        reply,
        expect![[r#"
        The file does not parse: line 2, column 1: `(` is never closed. Fix that first, with paren_repair or file_edit.
        Nothing was written to <root>/project/a.clj."#]],
    );
}

/// The same change by each tool, with `dry_run` set to `mode`.
fn dry_runs(mode: &str) -> [Edit; 4] {
    [replace("def", "a", "(def a 2)"), sexp("1", "2"), text("1", "2"), write("(def a 2)\n")]
        .map(|edit| with(edit, "dry_run", mode))
}

#[test]
fn a_dry_run_shows_the_diff_and_writes_nothing() {
    let mut desk = Desk::new();
    let replies = by_tool(dry_runs("diff"), |edit| desk.check("(def a 1)\n", edit, "(def a 1)\n"));
    assert_reply(
        replies,
        expect![[r#"
        > clojure_edit
        > clojure_edit_replace_sexp
        > file_edit
        > file_write
        Dry run: nothing was written to <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def a 1)
        +(def a 2)
    "#]],
    );
}

#[test]
fn a_dry_run_shows_the_new_source_and_writes_nothing() {
    let mut desk = Desk::new();
    for edit in dry_runs("new-source") {
        assert_eq!(desk.check("(def a 1)\n", edit, "(def a 1)\n"), "(def a 2)\n");
    }
}

#[test]
fn an_unknown_kind_of_dry_run_is_refused() {
    let mut desk = Desk::new();
    let replies = by_tool(dry_runs("yes"), |edit| desk.refused("(def a 1)\n", edit));
    assert_reply(
        replies,
        expect![[r#"
        > clojure_edit
        > clojure_edit_replace_sexp
        > file_edit
        > file_write
        `dry_run` must be "diff" or "new-source".
    "#]],
    );
}

fn large_untidy_file() -> String {
    (0..3000).map(|n| format!("(defn f{n}   [x]\n        (inc   x))\n")).collect()
}

#[test]
fn a_small_edit_of_a_large_untidy_file_has_a_small_diff() {
    let file = large_untidy_file();
    let after = file.replace("(defn f1500   [x]\n        (inc   x))", "(defn f1500 [x]\n  x)");
    let reply = Desk::with(&[]).check(&file, replace("defn", "f1500", "(defn f1500 [x]\nx)"), after);
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -2998,8 +2998,8 @@
                 (inc   x))
         (defn f1499   [x]
                 (inc   x))
        -(defn f1500   [x]
        -        (inc   x))
        +(defn f1500 [x]
        +  x)
         (defn f1501   [x]
                 (inc   x))
         (defn f1502   [x]"#]],
    );
}

#[test]
fn the_diff_of_a_large_edit_is_cut() {
    let mut desk = Desk::with(&[]);
    desk.open(large_untidy_file());
    let reply = accepted(&mut desk.client, "a.clj", with(sexp("inc", "dec"), "replace_all", true));
    assert!(reply.len() < 9000, "{reply}");
    assert_reply(
        abridged(reply),
        expect![[r#"
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,6000 +1,6000 @@
             (defn f0   [x]
            -        (inc   x))
            +        (dec   x))
             (defn f1   [x]
            <18 similar lines>
            -        (inc   x))
            +        (dec   x))
            ... diff cut: 2992 more lines removed and 2992 added.
            Replaced 3000 places, on lines 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54, 56, 58, 60 and 2970 more."#]],
    );
}

#[test]
fn a_form_replaced_by_its_own_text_changes_nothing_around_it() {
    let (mut plain, mut formatting) = (Desk::new(), Desk::with(&[]));
    let sources = ignore::Walk::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).flatten();
    let mut replies = Vec::new();
    for source in sources.filter(|entry| entry.path().extension().is_some_and(|it| it == "clj")) {
        let file = std::fs::read_to_string(source.path()).unwrap();
        let tree = parse(&file);
        let all = forms::top_level(&tree);
        for form in all.iter().filter(|form| form.is_definition()) {
            if all.iter().filter(|other| other.identifier() == form.identifier()).count() > 1 {
                continue;
            }
            let edit = replace(form.head().unwrap(), &form.identifier().unwrap(), form.node.text());
            replies.push(plain.check(&file, edit.clone(), &file));
            formatting.open(&file);
            assert!(!formatting.send(edit).is_error);
            let after = formatting.world.read("a.clj");
            assert!(after.starts_with(&file[..form.node.start()]) && after.ends_with(&file[form.node.end()..]));
        }
    }
    assert!(replies.len() > 20);
    replies.dedup();
    assert_reply(replies.join("\n"), expect!["No change to <root>/project/a.clj"]);
}
