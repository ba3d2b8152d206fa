//! Edits of the expressions that match a piece of code.

use clj_mcp::syntax::edit::{Matching, Operation, edit_matching};

use super::{applied, assert_outcome, unindent};
use crate::support::{Expect, expect};

struct Edit<'a> {
    operation: Operation,
    old: &'a str,
    new: &'a str,
    all: bool,
    line: Option<usize>,
}

fn replace<'a>(old: &'a str, new: &'a str) -> Edit<'a> {
    Edit { operation: Operation::Replace, old, new, all: false, line: None }
}

fn replace_all<'a>(old: &'a str, new: &'a str) -> Edit<'a> {
    Edit { all: true, ..replace(old, new) }
}

/// This alone calls the library.
fn apply(before: &str, edit: Edit) -> anyhow::Result<(String, Vec<String>)> {
    let target = Matching { code: edit.old, all: edit.all, line: edit.line };
    let source = unindent(before);
    applied(&source, edit_matching(&source, &target, edit.operation, edit.new), "new_form")
}

#[track_caller]
fn check(before: &str, edit: Edit, expected: Expect) {
    assert_outcome(apply(before, edit), expected);
}

#[test]
fn layout_and_commas_do_not_count_in_a_match() {
    check("(f {:a 1,\n  :b 2})", replace("{:a 1 :b 2}", "m"), expect!["(f m)"]);
}

#[test]
fn consecutive_forms_match_as_one() {
    check("(do (a) (b) (b) (c))", replace("(a) (b) (b)", "(z)"), expect!["(do (z) (c))"]);
}

#[test]
fn a_symbol_matches_no_part_of_another_token() {
    check("(f xs x \"x\" :x #x y)", replace("x", "z"), expect![[r#"(f xs z "x" :x #x y)"#]]);
}

#[test]
fn a_short_function_keeps_its_list_unless_its_prefix_is_named() {
    check("(f #(inc %))", replace("#(inc %)", "inc"), expect!["(f inc)"]);
    check(
        "(f #(inc %))",
        replace("(inc %)", "1"),
        expect!["refused: A list must follow the prefix at line 1, column 4. Include that in `match_form`."],
    );
}

#[test]
fn a_match_does_not_start_inside_a_quote() {
    check("(f 'a b)", replace("a b", "c"), expect!["refused: Could not find form: a b"]);
}

#[test]
fn blanks_inside_a_string_count() {
    check("(f \"a  b\")", replace("\"a b\"", "1"), expect![[r#"refused: Could not find form: "a b""#]]);
}

#[test]
fn a_comment_in_the_file_does_not_prevent_a_match() {
    check("(f 1 ; one\n 2)", replace("(f 1 2)", "(g)"), expect!["(g) ; one"]);
}

#[test]
fn a_comment_tells_two_matches_apart() {
    let before = "
        (f ; a
         1)
        (f ; b
         1)
    ";
    check(
        before,
        replace("(f ; b\n 1)", "(g)"),
        expect![[r#"
        (f ; a
         1)
        (g)
    "#]],
    );
}

#[test]
fn a_leading_comment_replaces_the_one_above() {
    let before = "
        (do
          ;; old
          (a))
    ";
    check(
        before,
        replace("(a)", ";; new\n  (b)"),
        expect![[r#"
        (do
          ;; new
          (b))
    "#]],
    );
}

#[test]
fn a_trailing_comment_does_not_swallow_the_closer() {
    check(
        "(defn f [x] (inc x))\n",
        replace("(inc x)", "(dec x) ; was inc"),
        expect![[r#"
        (defn f [x] (dec x) ; was inc
                    )
    "#]],
    );
}

#[test]
fn replacing_all_takes_matches_that_hold_comments_and_keeps_those() {
    check(
        "(f 1) (f ; a\n 1)",
        replace_all("(f 1)", "(g)"),
        expect![[r#"
            (g) (g) ; a
            --- note: Replaced 2 places.
        "#]],
    );
}

#[test]
fn a_comment_alone_is_nothing_to_match() {
    check(
        "(g) (f ; a\n 1)",
        replace("; a", "1"),
        expect!["refused: `match_form` holds no form. To change a comment, use file_edit."],
    );
}

#[test]
fn several_matches_need_a_line_or_replace_all() {
    let before = "
        (foo x)
        (bar x)
    ";
    check(
        before,
        replace("x", "y"),
        expect![[r#"
        refused: `match_form` matches 2 places.
          line 1  (foo x)
          line 2  (bar x)
        Pick one with `line` or a larger `match_form`, or set `replace_all`."#]],
    );
    check(
        before,
        Edit { line: Some(2), ..replace("x", "y") },
        expect![[r#"
        (foo x)
        (bar y)
    "#]],
    );
    check(
        before,
        replace_all("x", "(inc x)"),
        expect![[r#"
        (foo (inc x))
        (bar (inc x))
        --- note: Replaced 2 places.
    "#]],
    );
}

#[test]
fn matches_do_not_overlap() {
    check(
        "[a a a]",
        replace_all("a a", "b"),
        expect![[r#"
        [b a]
        --- note: Replaced 1 place.
    "#]],
    );
}

#[test]
fn replacing_all_cannot_add_without_limit() {
    check(
        &"x ".repeat(5000),
        replace_all("x", &"y".repeat(5000)),
        expect!["refused: That would add more than 16 MiB."],
    );
}

#[test]
fn a_discarded_form_matches_only_when_no_live_one_does() {
    check("#_(f 1) (f 1)", replace("(f 1)", "(g)"), expect!["#_(f 1) (g)"]);
    check(
        "#_(f 1)",
        replace("(f 1)", "(g)"),
        expect![[r#"
        #_(g)
        --- note: The edited code is under `#_`, so it does not run.
    "#]],
    );
}

#[test]
fn a_near_miss_is_pointed_out() {
    let before = "
        (defn f []
          (+ price tax))
    ";
    check(
        before,
        replace("(+ price vat)", "1"),
        expect![[r#"
        refused: Could not find form: (+ price vat)
        The nearest are:
          line 2  (+ price tax)  has `tax` where you sent `vat`"#]],
    );
}

#[test]
fn deleting_leaves_no_hole() {
    let texts = [
        "(def a 1)\n\n(b)\n\n(def c 3)\n",
        "(b)\n\n(c)\n",
        "(a)\n\n(b)\n",
        "(a)\n\n(b)",
        "(a)\n\n(b)\n(c)\n",
        "(do (a)\n    (b))",
        "(do (a) ; why\n    (b))",
        "(a) ; why\n(b)(c)",
        "(a)\n(b) ; why\n",
        "[(b) 1]",
        "[x(b)y]",
        "[x (b)y]",
        "[\\, (b) (b) ]",
    ];
    // The texts are quoted, since their blanks are the point.
    let row = |before| format!("{before:?} => {:?}\n", apply(before, replace_all("(b)", "")).unwrap().0);
    expect![[r#"
        "(def a 1)\n\n(b)\n\n(def c 3)\n" => "(def a 1)\n\n(def c 3)\n"
        "(b)\n\n(c)\n" => "(c)\n"
        "(a)\n\n(b)\n" => "(a)\n"
        "(a)\n\n(b)" => "(a)"
        "(a)\n\n(b)\n(c)\n" => "(a)\n\n(c)\n"
        "(do (a)\n    (b))" => "(do (a))"
        "(do (a) ; why\n    (b))" => "(do (a) ; why\n    )"
        "(a) ; why\n(b)(c)" => "(a) ; why\n(c)"
        "(a)\n(b) ; why\n" => "(a)\n; why\n"
        "[(b) 1]" => "[1]"
        "[x(b)y]" => "[x y]"
        "[x (b)y]" => "[x y]"
        "[\\, (b) (b) ]" => "[\\,]"
    "#]]
    .assert_eq(&texts.map(row).concat());
}

#[test]
fn deleting_the_last_entry_takes_the_comma_before_it() {
    check("{:a 1, :b 2}", replace(":b 2", ""), expect!["{:a 1}"]);
}

#[test]
fn an_edit_never_fuses_tokens() {
    check("(a(b)c)", replace("(b)", "x"), expect!["(a x c)"]);
    check("`(inc ~x)", replace("x", "@y"), expect!["`(inc ~ @y)"]);
}

#[test]
fn a_prefix_keeps_exactly_one_form() {
    check(
        "(f @x y)",
        replace("x", ""),
        expect!["refused: One form must follow the `@` at line 1, column 4. Include it in `match_form`."],
    );
    check(
        "`(f 'a)",
        replace("a", "~@x ~@y"),
        expect!["refused: One form must follow the `'` at line 1, column 5. Include it in `match_form`."],
    );
}

#[test]
fn maps_and_reader_conditionals_keep_their_pairs() {
    check(
        "(f {:a 1})",
        replace("1", ""),
        expect!["refused: The pairs at line 1, column 4 would be left with a key that has no value."],
    );
    check(
        "#?(:clj a :cljs b)",
        replace("a", "c d"),
        expect!["refused: The pairs at line 1, column 3 would be left with a key that has no value."],
    );
    check("{:a 1}", replace("1", "1 :b 2"), expect!["{:a 1 :b 2}"]);
}

#[test]
fn short_functions_do_not_nest() {
    let before = "(map #(f (h %)) x)";
    check(
        before,
        replace("(h %)", "(some #(g %) y)"),
        expect!["refused: That would put a `#(…)` inside the one at line 1, column 6, and they cannot nest. Use `fn`."],
    );
    check(before, replace("#(f (h %))", "#(g %)"), expect!["(map #(g %) x)"]);
}

#[test]
fn a_namespaced_map_stays_a_map() {
    check(
        "(f #:a{:b 1})",
        replace("{:b 1}", "(g)"),
        expect!["refused: A map must follow the prefix at line 1, column 4. Include that in `match_form`."],
    );
    check("(f #:a{:b 1})", replace("{:b 1}", "{:c 1}"), expect!["(f #:a{:c 1})"]);
}

#[test]
fn a_reader_conditional_keeps_its_list() {
    check(
        "#?(:clj 1)",
        replace("(:clj 1)", "x"),
        expect!["refused: A list must follow the prefix at line 1, column 1. Include that in `match_form`."],
    );
}

#[test]
fn an_insertion_goes_after_the_comment_that_ends_the_line() {
    let before = "
        (do
          (a) ; first
          (b))
    ";
    check(
        before,
        Edit { operation: Operation::InsertAfter, ..replace("(a)", "(z)") },
        expect![[r#"
        (do
          (a) ; first
          (z)
          (b))
    "#]],
    );
}

#[test]
fn an_insertion_within_a_line_stays_on_it() {
    check("(f a b)", Edit { operation: Operation::InsertBefore, ..replace("a b", "z") }, expect!["(f z a b)"]);
}
