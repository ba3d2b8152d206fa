//! Bytes outside an edit never change.

use super::*;

/// Makes the same change with each tool, in a file whose lines end in `end`.
fn edit_with_line_end(end: &str) -> String {
    let mut desk = Desk::with(&[]);
    let file = |text: &str| text.replace('\n', end);
    let (before, after) = (file("(ns w)\n;; note\n(defn a [] 1)\n"), file("(ns w)\n;; note\n(defn a []\n  2)\n"));
    let edits = [
        replace("defn", "a", "(defn a []\n  2)"),
        sexp("(defn a [] 1)", "(defn a []\r\n2)"),
        text("note\n(defn a [] 1)", "note\n(defn a []\n  2)"),
        write("(ns w)\n;; note\n(defn a []\n  2)\n"),
    ];
    by_tool(edits, |edit| desk.check(&before, edit, &after))
}

#[test]
fn crlf_line_ends_are_kept_and_new_lines_follow_them() {
    assert_reply(
        edit_with_line_end("\r\n"),
        expect![[r#"
        > clojure_edit
        > clojure_edit_replace_sexp
        > file_edit
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,4 @@
         (ns w)
         ;; note
        -(defn a [] 1)
        +(defn a []
        +  2)
        > file_write
        Clojure file updated: <root>/project/a.clj
        Changes:
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,4 @@
         (ns w)
         ;; note
        -(defn a [] 1)
        +(defn a []
        +  2)
    "#]],
    );
}

#[test]
fn cr_line_ends_are_kept_and_new_lines_follow_them() {
    assert_reply(
        edit_with_line_end("\r"),
        expect![[r#"
        > clojure_edit
        > clojure_edit_replace_sexp
        > file_edit
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,4 @@
         (ns w)
         ;; note
        -(defn a [] 1)
        +(defn a []
        +  2)
        > file_write
        Clojure file updated: <root>/project/a.clj
        Changes:
        --- original.txt
        +++ revised.txt
        @@ -1,3 +1,4 @@
         (ns w)
         ;; note
        -(defn a [] 1)
        +(defn a []
        +  2)
    "#]],
    );
}

#[test]
fn among_mixed_line_ends_a_new_line_follows_its_neighbour() {
    let mut desk = Desk::with(&[]);
    desk.check(
        "(def a 1)\n(def b 1)\r\n(def c 1)\n",
        replace("def", "b", "(def b\n  2)"),
        "(def a 1)\n(def b\r\n  2)\r\n(def c 1)\n",
    );
    desk.check("(def a\n  1)\r\n", replace("def", "a", "(def b\n  2\n  3)"), "(def b\n  2\r\n  3)\r\n");
    desk.check("(def a 1)\r\n(def b 1)", form("insert_after", "def", "b", "(c)"), "(def a 1)\r\n(def b 1)\r\n\r\n(c)");
}

#[test]
fn a_byte_order_mark_and_a_missing_last_newline_stay() {
    let mut desk = Desk::with(&[]);
    assert_eq!(desk.open("\u{feff}(ns a)"), "     1\t(ns a)");
    desk.then(form("insert_before", "ns", "a", ";; top"), "\u{feff};; top\n\n(ns a)");
    desk.check("\u{feff}", write("(ns b)"), "\u{feff}(ns b)");
}

#[test]
fn bytes_that_are_not_utf8_stay() {
    let mut desk = Desk::with(&[]);
    desk.check(
        b";; caf\xe9\n(def a 1) ; \xff\xfe\n",
        replace("def", "a", "(def a 2)"),
        b";; caf\xe9\n(def a 2) ; \xff\xfe\n",
    );
    let reply = desk.then_refused(text("2) ; \u{fffd}", "3) ; "));
    assert_reply(
        reply,
        expect![[r#"
        Line 2 cannot be changed: it holds bytes that are not UTF-8, shown as �. Keep all of them, or write the characters meant
        Nothing was written to <root>/project/a.clj."#]],
    );
    desk.then(text("caf\u{fffd}", "tea"), b";; tea\n(def a 2) ; \xff\xfe\n");
}

#[test]
fn text_is_utf8_under_any_locale() {
    let mut world = World::new();
    world.set_env("LC_ALL", "C");
    let mut desk = Desk { client: world.client(), world, path: "hälsning.clj" };
    let greeting = "(def greeting \"smørrebrød 🥪\")";
    desk.then(write(greeting), greeting);
    assert_eq!(desk.read(json!({"collapsed": false})), format!("     1\t{greeting}"));
    desk.then(form("insert_after", "def", "greeting", "(def å 1)"), format!("{greeting}\n\n(def å 1)"));
    desk.then(text("å", "ä"), format!("{greeting}\n\n(def ä 1)"));
}

#[test]
fn a_file_sent_back_whole_keeps_its_bytes_that_are_not_utf8() {
    let mut desk = Desk::with(&[]);
    desk.check(b"; caf\xe9\r\n1\r\n", write("; caf\u{fffd}\r\n2\r\n"), b"; caf\xe9\r\n2\r\n");
    desk.path = "messages.properties";
    desk.check(b"a=caf\xe9\nb=1\n", write("a=caf\u{fffd}\nb=2\n"), b"a=caf\xe9\nb=2\n");
    desk.then(write("a=café\n"), "a=café\n");
}
