//! No edit loses what its author was never shown, or changes what was not named.

use super::*;
use crate::support::{assert_has, assert_lacks};

const TWO: &str = "(ns a)\n\n(defn f [x]\n  (inc x))\n\n(defn g [x]\n  (dec x))\n";

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

#[test]
fn an_outline_does_not_let_a_file_be_overwritten_even_after_an_edit() {
    let mut desk = Desk::new();
    assert_reply(
        desk.refused(TWO, write("(ns a)\n")),
        expect![[r#"
        File has been read only in part: <root>/project/a.clj
        Overwriting it would drop lines that you have not been shown: 4, 7. Change a part of it with an editing tool, or call read_file with `collapsed: false, line_offset: 3`, then try again."#]],
    );
    desk.then(replace("defn", "f", "(defn f [x]\n  x)"), TWO.replace("(inc x)", "x"));
    desk.read(json!({"name_pattern": "^f$"}));
    assert_has(&desk.then_refused(write("(ns a)\n")), &["not been shown: 7."]);
    desk.read(json!({"name_pattern": "^g$"}));
    desk.then(write("(ns a)\n"), "(ns a)\n");
    desk.then(write("(ns a)\n1\n"), "(ns a)\n1\n");
}

#[test]
fn a_read_that_was_cut_does_not_let_a_file_be_overwritten() {
    let mut desk = Desk::new();
    desk.path = "rows.txt";
    assert_reply(
        desk.refused(numbered(5000, |number| number.to_string()), write("1\n")),
        expect![[r#"
        File has been read only in part: <root>/project/rows.txt
        Overwriting it would drop lines that you have not been shown: 2001-5000. Change a part of it with an editing tool, or call read_file with `collapsed: false, line_offset: 2000`, then try again."#]],
    );
    desk.read(json!({"line_offset": 4000}));
    desk.read(json!({"content_pattern": "^2005$"}));
    assert_has(&desk.then_refused(write("1\n")), &["2016-4000"]);
    desk.read(json!({"line_offset": 2015}));
    desk.then(write("1\n"), "1\n");
}

#[test]
fn a_line_that_was_cut_must_be_read_alone() {
    let mut desk = Desk::new();
    desk.path = "wide.txt";
    let wide = "x".repeat(3000);
    assert_has(&desk.refused(format!("a\n{wide}\n"), write("b")), &["line_offset: 1, limit: 1"]);
    assert_has(&desk.read(json!({"line_offset": 1, "limit": 1})), &[&wide]);
    desk.then(write("b"), "b");
}

#[test]
fn the_dots_of_an_outline_never_replace_a_body() {
    let mut desk = Desk::with(&[":write-file-guard", "false"]);
    desk.open(TWO);
    let elided = "(defn f [x] ...)";
    let edits = [write(elided), replace("defn", "f", elided), sexp("(inc x)", "(do ...)"), text("(inc x)", "...")];
    assert_reply(
        by_tool(edits, |edit| desk.then_refused(edit)),
        expect![[r#"
        > file_write
        > clojure_edit
        > clojure_edit_replace_sexp
        > file_edit
        The new `defn f` has `...` in place of code, as an outline does. Send all of it.
        Nothing was written to <root>/project/a.clj.
    "#]],
    );
    desk.then(text("(inc x)", "'[x ...]"), TWO.replace("(inc x)", "'[x ...]"));
}

#[test]
fn nothing_that_only_points_at_code_replaces_it() {
    let mut desk = Desk::with(&[":write-file-guard", "false"]);
    desk.open("(def limits {:low 1 :high 2})\n\n(defn f [x]\n  (prn x)\n  (inc x))\n\n(defn g [x]\n  (dec x))\n");
    assert_reply(
        desk.then_refused(replace("defn", "f", "(defn f [x]\n  ;; ... existing code ...\n  (+ x 2))")),
        expect![[r#"
        `;; ... existing code ...` stands where code was, and that code would be lost. Send all of it, or a smaller edit.
        Nothing was written to <root>/project/a.clj."#]],
    );
    for comment in
        ["; ...", ";; … rest of the file …", ";; The rest of the file is unchanged.", ";; other functions..."]
    {
        assert_has(&desk.then_refused(write(&format!("(def limits {{}})\n\n{comment}\n"))), &["stands where code was"]);
    }
    for edit in [replace("defn", "f", "(defn f [x] …)"), replace("def", "limits", "(def limits {:low 0 ... ...})")] {
        assert_has(&desk.then_refused(edit), &["in place of code"]);
    }
    // A comment that replaces no code, or speaks of something else, is only a comment.
    desk.check("(f)\n(g)\n", text("(g)", ";; ...\n(g)"), "(f)\n;; ...\n(g)\n");
    desk.check("(f)\n(g)\n", text("(g)", ";; Wait for it..."), "(f)\n;; Wait for it...\n");
    desk.path = "a.js";
    assert_has(&desk.refused("a();\nb();\n", write("a();\n// ... rest unchanged\n")), &["stands where code was"]);
}

#[test]
fn a_stale_read_is_refused_with_what_changed() {
    let mut desk = Desk::new();
    desk.open(TWO);
    let theirs = TWO.replace("(dec x)", "(dec (dec x))");
    desk.world.write("a.clj", &theirs);
    let ours = || replace("defn", "g", "(defn g [x] x)");
    let refusal = desk.then_refused(ours());
    // A snapshot cannot hold the space that marks a blank line of context.
    assert_reply(
        refusal.replace("\n \n", "\n\n"),
        expect![[r#"
            File has been modified since last read: <root>/project/a.clj
            What changed:
            --- original.txt
            +++ revised.txt
            @@ -4,4 +4,4 @@
               (inc x))

             (defn g [x]
            -  (dec x))
            +  (dec (dec x)))
            Call read_file, then try again."#]],
    );
    assert_eq!(desk.then_refused(ours()), refusal, "a call that was already on its way is refused too");
    assert_reply(
        view(desk.read(json!({}))),
        expect![[r#"
        --- view
        Forms that have changed since your last read are shown in full.
             1	(ns a)
        ...
             3	(defn f [x] ...)
        ...
             6	(defn g [x]
             7	  (dec (dec x)))"#]],
    );
    desk.then(ours(), TWO.replace("\n  (dec x)", " x"));
}

#[test]
fn a_read_that_misses_anothers_change_does_not_let_it_be_erased() {
    let longer = TWO.replace("  (dec x)", "  (prn x)\n  (dec x)");
    for (first, second) in [(TWO, &*longer), (&longer, TWO)] {
        let mut desk = Desk::new();
        desk.world.write("a.clj", first);
        desk.read(json!({"collapsed": false}));
        desk.world.write("a.clj", second);
        desk.read(json!({"limit": 1}));
        desk.then(replace("defn", "f", "(defn f [x]\n  x)"), second.replace("(inc x)", "x"));
        let ours = || replace("defn", "g", "(defn g [x] x)");
        assert_has(&desk.then_refused(ours()), &["have not been shown as they are now"]);
        assert_has(&desk.then_refused(write("")), &["not been shown"]);
        desk.read(json!({"name_pattern": "g"}));
        assert!(!desk.send(ours()).is_error);
    }
}

#[test]
fn creating_a_file_never_overwrites_its_namesake() {
    let mut desk = Desk::new();
    desk.path = "load_data.clj";
    desk.open("(ns load-data)\n");
    assert_reply(
        refused(&mut desk.client, "load-data.clj", write("(ns load-data)\n1\n")),
        expect![[r#"
        The namespace load-data is in <root>/project/load_data.clj. To overwrite that file, name it as it is spelt.
        Nothing was written to <root>/project/load-data.clj."#]],
    );
    assert_reply(
        accepted(&mut desk.client, "load-data.clj", write("(prn 1)\n")),
        expect![[r#"
        Clojure file created: <root>/project/load-data.clj
        <root>/project/load_data.clj is another file, and was not changed."#]],
    );
    assert_eq!(["load_data.clj", "load-data.clj"].map(|it| desk.world.read(it)), ["(ns load-data)\n", "(prn 1)\n"]);
}

#[test]
fn the_commands_of_one_session_share_their_reads() {
    let world = World::new();
    world.write("a.clj", "(def a 1)\n");
    let edit = |session: &str, old: &str, new: &str| {
        let arguments = json!({"file_path": "a.clj", "old_string": old, "new_string": new}).to_string();
        world.run(&["call", "--session", session, "file_edit", &arguments])
    };
    world.run(&["call", "read_file", r#"{"path": "a.clj"}"#]).ok();
    edit("cli", "1", "2").ok();
    edit("cli", "2", "3").ok();
    assert_has(&edit("other", "3", "4").err, &["has not been read"]);
    assert_has(&refused(&mut world.client_with(&[":session", "\"cli\""]), "a.clj", text("3", "4")), &["not been read"]);
    world.write("a.clj", "(def a 3)\n(def b)\n");
    assert_has(&edit("cli", "3", "4").err, &["+(def b)"]);
}

#[test]
fn a_line_binds_even_an_only_match() {
    let mut desk = Desk::new();
    desk.open(TWO);
    let edits = [sexp("(inc x)", "x"), with(sexp("(inc x)", "x"), "replace_all", true), replace("defn", "f", "")];
    assert_reply(
        table(0..3, |index| desk.then_refused(with(edits[index].clone(), "line", 7))),
        expect![[r#"
        > 0
        > 1
        `match_form` matches 1 place, which is not on that line.
          line 4  (inc x))
        Correct `line` or `match_form`.
        Nothing was written to <root>/project/a.clj.
        > 2
        `defn f` matches 1 form, which is not on that line.
          line 3  defn f
        Pick one with its `line`.
        Nothing was written to <root>/project/a.clj.
    "#]],
    );
    desk.then(with(sexp("(inc x)", "(+ x x)"), "line", 3), TWO.replace("inc x", "+ x x"));
    desk.then(with(with(sexp("x", "1"), "replace_all", true), "line", 4), TWO.replace("inc x", "+ 1 1"));
}

#[test]
fn comments_inside_a_match_stay() {
    let mut desk = Desk::with(&[]);
    let before = "(let [a 1 ; one\n      b 2]\n  ;; why\n  (+ a b))\n";
    desk.check(
        before,
        sexp("(let [a 1 b 2] (+ a b))", "(let [a 3\nb 2]\n(- a b))"),
        before.replace('1', "3").replace('+', "-"),
    );
    desk.check(before, sexp("[a 1 b 2]", "[a 1 b 3]"), before.replace('2', "3"));
    desk.check(before, sexp("(let [a 1 b 2] (+ a b))", "3"), ";; why\n3 ; one\n");
    desk.check(before, sexp("[a 1 ; one\n b 2]", "[a 1\nb 2]"), before.replace(" ; one", ""));
}

#[test]
fn the_body_of_a_short_function_can_be_replaced() {
    let (mut desk, before) = (Desk::new(), "(map #(inc %) [1])");
    desk.check(before, sexp("(inc %)", "(dec %)"), "(map #(dec %) [1])");
    desk.check(before, sexp("(inc %)", "#(dec %)"), "(map #(dec %) [1])");
    assert_has(&desk.refused(before, sexp("(inc %)", "(some #(dec %) %)")), &["cannot nest"]);
}

#[test]
fn a_leading_comment_leaves_the_header_of_a_file() {
    let (mut desk, header) = (Desk::new(), ";; Copyright 2020 Ada\n;; All rights reserved.\n");
    let reply = desk.check(
        format!("{header}(ns a)\n"),
        replace("ns", "a", ";; Carts.\n(ns a)"),
        format!("{header};; Carts.\n(ns a)\n"),
    );
    assert_has(&reply, &["header, so it was kept"]);
    desk.check(
        format!("{header}(ns a)\n"),
        replace("ns", "a", &format!("{header}(ns a \"A\")")),
        format!("{header}(ns a \"A\")\n"),
    );
    desk.check(
        format!("{header}(def a 1)\n"),
        sexp("(def a 1)", "; two\n(def a 2)"),
        format!("{header}; two\n(def a 2)\n"),
    );
    desk.check("; MPL\n(in-ns 'a)\n", sexp("(in-ns 'a)", "; b\n(in-ns 'b)"), "; MPL\n; b\n(in-ns 'b)\n");
}

#[test]
fn a_pattern_and_a_repeated_change_get_short_replies() {
    let mut desk = Desk::new();
    desk.open(numbered(94, |number| format!("(defn f{number} [x]\n  (inc x))")));
    assert_reply(
        view(desk.read(json!({"name_pattern": "^f7$"}))),
        expect![[r#"
        --- view
        Only the forms that match are shown.
            13	(defn f7 [x]
            14	  (inc x))"#]],
    );
    let reply = accepted(&mut desk.client, "a.clj", with(sexp("inc", "dec"), "replace_all", true));
    assert_has(&reply, &["+  (dec x))", "Replaced 94 places, on lines 2, 4, 6"]);
    assert!(reply.len() < 900, "{reply}");
}

#[test]
fn columns_that_were_lined_up_stay_so() {
    let mut desk = Desk::with(&[]);
    let table = |value: u8| format!("(def m {{:a    1\n        :long {value}}})\n");
    desk.check(table(1), replace("def", "m", &table(2)), table(2));
    desk.then(write(&table(3)), table(3));
}

#[test]
fn a_key_that_cljfmt_ignores_is_mentioned_once_and_stops_no_formatting() {
    let mut desk = Desk::with(&[]);
    desk.world.write(".cljfmt.edn", "{:align-associative? true :test-code [(a)] :indentation false}");
    assert_reply(
        desk.check("(def a 1)\n", text("1", "[1\n2]"), "(def a [1\n        2])\n"),
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,2 @@
        -(def a 1)
        +(def a [1
        +        2])
        Ignored in <root>/project/.cljfmt.edn, as by cljfmt 0.16.4: :align-associative?, :test-code, :indentation (perhaps meant as :indentation?)."#]],
    );
    assert_lacks(&desk.then(text("2", "3"), "(def a [1\n        3])\n"), &["Ignored"]);
    let ran = desk.world.run_with_input(&["fmt"], "(do\n1)");
    assert_has(&ran.err, &[":test-code"]);
    assert_eq!(ran.ok(), "(do\n  1)");
}

#[test]
fn a_saved_prompt_is_replaced_only_once_it_was_seen() {
    let world = World::new();
    world.write("prompts/greet.edn", "\"theirs\"\n");
    let mut client = world.client_with(&[":config-profile", ":toolbox"]);
    let save = |content: &str| json!({"name": "greet", "content": content});
    assert_reply(
        client.err("save-prompt", save("ours")),
        expect![
            "Error saving prompt: <root>/project/prompts/greet.edn holds a prompt that you have not seen. Call load-prompt first"
        ],
    );
    client.ok("load-prompt", json!({"name": "greet"}));
    client.ok("save-prompt", save("ours"));
    client.ok("save-prompt", save("again"));
    assert_eq!(world.read("prompts/greet.edn"), "\"again\"\n");
}

#[test]
fn a_form_that_look_up_has_shown_can_be_edited_and_no_other() {
    let mut desk = Desk::new();
    desk.world.write("a.clj", TWO);
    desk.client.ok("clojure_lookup", json!({"symbol": "a/f", "show": "source"}));
    assert_has(&desk.then_refused(replace("defn", "g", "")), &["read only in part", "(dec x)"]);
    desk.then(replace("defn", "f", "(defn f [x]\n  x)"), TWO.replace("(inc x)", "x"));
}
