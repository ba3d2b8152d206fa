//! The wording and wiring of the tools that edit expressions. `structural::sexp` has the rules of matching.

use super::*;

const TWO_MATCHES: &str = "(foo x)\n(bar x)\n";

fn everywhere(old: &str, new: &str) -> Edit {
    with(sexp(old, new), "replace_all", true)
}

#[test]
fn several_matches_are_refused_and_listed() {
    let reply = Desk::new().refused(TWO_MATCHES, sexp("x", "y"));
    assert_reply(
        reply,
        expect![[r#"
        `match_form` matches 2 places.
          line 1  (foo x)
          line 2  (bar x)
        Pick one with `line` or a larger `match_form`, or set `replace_all`.
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn a_line_picks_one_match() {
    let reply = Desk::new().check(TWO_MATCHES, with(sexp("x", "y"), "line", 2), "(foo x)\n(bar y)\n");
    assert_reply(
        reply,
        expect![[r#"
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,2 +1,2 @@
             (foo x)
            -(bar x)
            +(bar y)
            New: 1 error.
            a.clj:2 error: bar is not defined."#]],
    );
}

#[test]
fn replace_all_counts_what_it_replaced_and_what_it_left() {
    let reply = Desk::new().check("(f ; b\n 1) (f ; a\n 1)", everywhere("(f ; b\n 1)", "(g)"), "(g) (f ; a\n 1)");
    assert_reply(
        reply,
        expect![[r#"
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,3 +1,2 @@
            -(f ; b
            - 1) (f ; a
            +(g) (f ; a
              1)
            \ No newline at end of file
            Replaced 1 place.
            Left 1 more that hold other comments.
            New: 2 errors.
            a.clj:1 error: g is not defined.
            a.clj:1 error: f is not defined."#]],
    );
}

#[test]
fn a_near_miss_is_pointed_out() {
    let reply = Desk::new().refused("(defn f []\n  (+ price tax))", sexp("(+ price vat)", "1"));
    assert_reply(
        reply,
        expect![[r#"
        Could not find form: (+ price vat)
        The nearest are:
          line 2  (+ price tax)  has `tax` where you sent `vat`
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn an_empty_new_form_deletes() {
    let reply = Desk::new().check("(a)\n\n(b)\n\n(c)\n", sexp("(b)", ""), "(a)\n\n(c)\n");
    assert_reply(
        reply,
        expect![[r#"
        Edited <root>/project/a.clj
        --- original.txt
        +++ revised.txt
        @@ -1,5 +1,3 @@
         (a)
        ·
        -(b)
        -
         (c)"#]],
    );
}

#[test]
fn an_unbalanced_new_form_is_refused_rather_than_repaired() {
    let reply = Desk::new().refused("{:a 1 :b 2}", sexp("1", "(inc 1"));
    assert_reply(
        reply,
        expect![[r#"
        `new_form` must hold complete forms: line 1, column 1: `(` is never closed.
        Nothing was written to <root>/project/a.clj."#]],
    );
}

#[test]
fn new_code_is_indented_but_its_literals_are_not() {
    for mode in ["true", ":partial"] {
        let mut desk = Desk::with(&[":cljfmt", mode]);
        let new = "[\"select 1\nfrom t  \" #\"(?x) a\nb\"]";
        desk.check("(defn q []\n  (run :todo))", sexp(":todo", new), format!("(defn q []\n  (run {new}))"));
        desk.check("(do\n  (f x)\n  x)\n", everywhere("x", "(g\n1)"), "(do\n  (f (g\n      1))\n  (g\n   1))\n");
    }
}

#[test]
fn update_sexp_is_off_by_default() {
    assert!(!Desk::new().client.tool_names().contains(&"clojure_update_sexp".into()));
}

#[test]
fn update_sexp_inserts_and_replaces_once_it_is_enabled() {
    let mut desk = Desk::with(&[":add-tools", "[:clojure_update_sexp]"]);
    let cases = [("insert_after", "(f a z b)\n"), ("insert_before", "(f z a b)\n"), ("replace", "(f z b)\n")];
    let replies = cases.map(|(operation, after)| {
        let edit = ("clojure_update_sexp", with(sexp("a", "z"), "operation", operation).1);
        (operation, desk.check("(f a b)\n", edit, after))
    });
    assert_reply(
        rows(replies),
        expect![[r#"
            > insert_after
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,1 @@
            -(f a b)
            +(f a z b)
            New: 1 error.
            a.clj:1 error: f is not defined.
            > insert_before
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,1 @@
            -(f a b)
            +(f z a b)
            New: 1 error.
            a.clj:1 error: f is not defined.
            > replace
            Edited <root>/project/a.clj
            --- original.txt
            +++ revised.txt
            @@ -1,1 +1,1 @@
            -(f a b)
            +(f z b)
            New: 1 error.
            a.clj:1 error: f is not defined.
        "#]],
    );
}
