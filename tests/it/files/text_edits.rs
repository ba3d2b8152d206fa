use super::*;

fn repair() -> Edit {
    ("paren_repair", json!({}))
}

#[test]
fn a_text_edit_is_judged_on_the_whole_file() {
    let (before, edit) = ("(deftest t\n  (is (ok? 1)))\n", text("(ok? 1)))", "(ok? 1))\n(is (ok? 2)))"));
    Desk::new().check(before, edit, "(deftest t\n  (is (ok? 1))\n(is (ok? 2)))\n");
}

#[test]
fn lines_that_an_edit_repeats_keep_their_layout() {
    let mut desk = Desk::with(&[]);
    let aligned = "(def m {:a    1\n        :long 2})\n";
    let edit = text(&format!("{aligned}(def b 1)"), &format!("{aligned}(def   b 2)"));
    desk.check(format!("{aligned}(def b 1)\n"), edit, format!("{aligned}(def b 2)\n"));
    desk.read(json!({"collapsed": false}));
    desk.then(write(&format!("{aligned}(defn b []\n3)\n")), format!("{aligned}(defn b []\n  3)\n"));
    Desk::with(&[":cljfmt", "true"]).check(
        format!("{aligned}(def b 1)\n"),
        text("b 1", "b 2"),
        "(def m {:a 1\n        :long 2})\n(def b 2)\n",
    );
}

fn desk_with_notes() -> Desk {
    let mut desk = Desk::new();
    desk.path = "notes.md";
    desk.open("one (\ntwo\none\n");
    desk
}

#[test]
fn the_old_string_must_occur_once() {
    let mut desk = desk_with_notes();
    let replies = table(["one", "", "1", "one (\n  two"], |old| desk.then_refused(text(old, "1")));
    assert_reply(
        replies,
        expect![[r#"
        > one
        `old_string` occurs 2 times, on lines 1, 3. Include more of the text around one.
        Nothing was written to <root>/project/notes.md.
        >
        `old_string` is empty. To create a file, use file_write.
        > 1
        `old_string` and `new_string` are the same.
        > one (\n  two
        `old_string` is not in the file. It agrees up to line 2, column 1, where the file has "two\none\n" and you sent "  two".
        Nothing was written to <root>/project/notes.md.
    "#]],
    );
}

#[test]
fn overlapping_occurrences_count_as_two() {
    let mut desk = desk_with_notes();
    assert_reply(
        desk.refused("aaa", text("aa", "b")),
        expect![[r#"
        `old_string` occurs 2 times, on lines 1, 1. Include more of the text around one.
        Nothing was written to <root>/project/notes.md."#]],
    );
}

#[test]
fn text_that_is_not_clojure_may_stay_unbalanced() {
    let reply = desk_with_notes().then(text("two\n", ""), "one (\none\n");
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/notes.md
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,2 @@
         one (
        -two
         one"#]],
    );
}

#[test]
fn an_edit_that_drops_a_closer_is_repaired() {
    let reply = Desk::new().check("(def a 1)\n", text("1", "(inc 1"), "(def a (inc 1))\n");
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def a 1)
        +(def a (inc 1))
        Repaired the delimiters of the edited file: added `)` at line 1, column 15."#]],
    );
}

#[test]
fn an_edit_that_breaks_a_file_beyond_repair_is_refused() {
    let reply = Desk::new().refused("(def a (inc 1))\n", text("1", "\"open"));
    assert_reply(
        reply,
        expect![[r#"
        The delimiters of the edited file cannot be repaired: line 1, column 13: this string has no closing quote. Add one, or write a quote inside a string as \"
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn a_broken_file_is_read_and_may_stay_broken_after_an_edit() {
    let mut desk = Desk::new();
    let reply = desk.open("(def s \"a)\n(def t \"b)\n(def u \"c)\n");
    assert_reply(
        view(reply),
        expect![[r#"
        --- view
        This file does not parse: line 1, column 8: this string has no closing quote. Add one, or write a quote inside a string as \"
             1	(def s "a)
             2	(def t "b)
             3	(def u "c)"#]],
    );
    let reply = desk.then(text("def t", "def v"), "(def s \"a)\n(def v \"b)\n(def u \"c)\n");
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,3 @@
         (def s "a)
        -(def t "b)
        +(def v "b)
         (def u "c)
        The file does not parse: line 3, column 8: this string has no closing quote."#]],
    );
}

#[test]
fn a_file_that_lacks_a_closer_is_read_with_advice_and_mended_by_an_edit() {
    let mut desk = Desk::new();
    let reply = desk.open("(def a 1)\n(def b 1\n");
    assert_reply(
        view(reply),
        expect![[r#"
            --- view
            This file does not parse: line 2, column 1: `(` is never closed. paren_repair would fix it (added `)` at line 2, column 9).
                 1	(def a 1)
                 2	(def b 1"#]],
    );
    let reply = desk.then(text("(def b 1", "(def b 2)"), "(def a 1)\n(def b 2)\n");
    assert_reply(
        reply,
        expect![[r#"
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,2 +1,2 @@
             (def a 1)
            -(def b 1
            +(def b 2)"#]],
    );
}

#[test]
fn balanced_code_is_never_repaired() {
    let (mut desk, odd) = (Desk::new(), "(when ready?\n(launch)\n(report))\n");
    assert_reply(
        desk.then(write(odd), odd),
        expect![[r#"
            Clojure file created: <root>/project/a.clj
            New: 3 errors.
            a.clj:1 error: ready? is not defined. Did you mean read?
            a.clj:2 error: launch is not defined.
            a.clj:3 error: report is not defined. To use the one in clojure.test, require [clojure.test :refer [report]]. Did you mean import?"#]],
    );
    assert_reply(
        desk.then(repair(), odd),
        expect![[r#"
        File: <root>/project/a.clj
        Status: No changes needed"#]],
    );
    desk.check(format!("{odd}\n(defn f []\n  (g)\n"), repair(), format!("{odd}\n(defn f []\n  (g))\n"));
}

#[test]
fn a_repair_is_announced_and_is_only_a_repair() {
    let mut desk = Desk::with(&[]);
    desk.world.write("a.clj", "(def   wide   [1   2]\n");
    let reply = desk.then(repair(), "(def   wide   [1   2])\n");
    assert_reply(
        reply,
        expect![[r#"
        File: <root>/project/a.clj
        Status: Fixed [delimiter-fixed]

        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def   wide   [1   2]
        +(def   wide   [1   2])
        Repaired the delimiters of the file: added `)` at line 1, column 22."#]],
    );
}

#[test]
fn a_repair_does_not_count_as_a_read() {
    let mut desk = Desk::with(&[]);
    desk.world.write("a.clj", "(def a 1\n");
    desk.then(repair(), "(def a 1)\n");
    assert_reply(
        desk.then_refused(text("1", "2")),
        expect![[r#"
        File has not been read in this session: <root>/project/a.clj
        Call read_file, then try again."#]],
    );
}

#[test]
fn a_repair_keeps_an_earlier_read_current() {
    let mut desk = Desk::with(&[]);
    desk.check("(def a 1\n", repair(), "(def a 1)\n");
    desk.then(text("1", "2"), "(def a 2)\n");
}

#[test]
fn a_file_beyond_repair_is_left_alone() {
    let reply = Desk::with(&[]).refused("(def s \"open)\n", repair());
    assert_reply(
        reply,
        expect![[r#"
        The delimiters of the file cannot be repaired: line 1, column 8: this string has no closing quote. Add one, or write a quote inside a string as \"
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn a_repair_also_formats_when_whole_files_are_formatted() {
    let reply = Desk::with(&[":cljfmt", "true"]).check("(def   a 1\n", repair(), "(def a 1)\n");
    assert_reply(
        reply,
        expect![[r#"
        File: <root>/project/a.clj
        Status: Fixed [delimiter-fixed, formatted]

        --- original.txt
        +++ revised.txt
        @@ -1,1 +1,1 @@
        -(def   a 1
        +(def a 1)
        Repaired the delimiters of the file: added `)` at line 1, column 11."#]],
    );
}

#[test]
fn file_write_creates_folders_and_leaves_other_text_as_given() {
    let mut desk = Desk::with(&[]);
    desk.path = "docs/deep/note.txt";
    let reply = desk.then(write("( as\r\n given"), "( as\r\n given");
    assert_reply(reply, expect!["Text file created: <root>/project/docs/deep/note.txt"]);
}

#[test]
fn file_write_tells_of_a_change_of_line_ends() {
    let mut desk = Desk::with(&[]);
    desk.path = "note.txt";
    desk.then(write("( as\r\n given"), "( as\r\n given");
    assert_reply(
        desk.then(write("new\n"), "new\n"),
        expect![[r#"
        Text file updated: <root>/project/note.txt
        Changes:
        --- original.txt
        +++ revised.txt
        @@ -1,2 +1,1 @@
        -( as
        - given
        \ No newline at end of file
        +new
        The file had CRLF line ends, and now has LF."#]],
    );
}

#[test]
fn file_write_shows_only_what_formatting_changed_in_a_new_file() {
    let reply = Desk::with(&[]).then(write("(ns b)\n(defn f []\n1)\n"), "(ns b)\n(defn f []\n  1)\n");
    assert_reply(
        reply,
        expect![[r#"
        Clojure file created: <root>/project/a.clj
        Changes:
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,3 @@
         (ns b)
         (defn f []
        -1)
        +  1)"#]],
    );
}

#[test]
fn file_write_creates_an_empty_file() {
    assert_reply(Desk::with(&[]).then(write(""), ""), expect!["Clojure file created: <root>/project/a.clj"]);
}

#[test]
fn file_write_refuses_a_folder() {
    let mut desk = Desk::with(&[]);
    desk.world.write("src/b.clj", "");
    assert_reply(refused(&mut desk.client, "src", write("x")), expect!["<root>/project/src is a folder, not a file."]);
}

#[test]
fn formatting_keeps_meaning_and_follows_the_project() {
    let mut desk = Desk::with(&[":cljfmt", "true"]);
    desk.then(write("(defmacro now [cell] `(inc ~ @cell))"), "(defmacro now [cell] `(inc ~ @cell))");
    desk.world.write(".cljfmt.edn", "{:extra-indents {#re \"^given-\" [[:block 1]]}}");
    desk.then(write("(given-user u\n            (greet u))"), "(given-user u\n  (greet u))");
    desk.world.write(".cljfmt.edn", "{:indents");
    assert_reply(
        desk.then(write("(a   b)"), "(a   b)"),
        expect![[r#"
            Clojure file updated: <root>/project/a.clj
            Changes:
            --- original.txt
            +++ revised.txt
            @@ -1,2 +1,1 @@
            -(given-user u
            -  (greet u))
            \ No newline at end of file
            +(a   b)
            \ No newline at end of file
            Not formatted: cannot use <root>/project/.cljfmt.edn: line 1, column 1: `{` is never closed
            New: 1 error.
            a.clj:1 error: a is not defined."#]],
    );
}

#[test]
fn a_changed_value_keeps_its_column() {
    let table = |value: u8| format!("(def m {{:a    {value}\n        :long 0}})\n");
    Desk::with(&[]).check(table(1), text(":a    1", ":a    2"), table(2));
}
