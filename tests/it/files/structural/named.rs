//! Edits of a form that is found by its type and name.

use clj_mcp::syntax::edit::{Named, Operation, edit_named};

use super::{applied, assert_outcome, unindent};
use crate::support::{Expect, expect};

struct Edit {
    operation: Operation,
    /// The form's type and then its identifier, as in `defmethod fee :us`.
    target: &'static str,
    content: &'static str,
    line: Option<usize>,
}

impl Edit {
    fn on_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

fn replace(target: &'static str, content: &'static str) -> Edit {
    Edit { operation: Operation::Replace, target, content, line: None }
}

fn insert_before(target: &'static str, content: &'static str) -> Edit {
    Edit { operation: Operation::InsertBefore, ..replace(target, content) }
}

fn insert_after(target: &'static str, content: &'static str) -> Edit {
    Edit { operation: Operation::InsertAfter, ..replace(target, content) }
}

/// This alone calls the library.
#[track_caller]
fn check(before: &str, edit: Edit, expected: Expect) {
    let (form_type, identifier) = edit.target.split_once(' ').unwrap_or((edit.target, ""));
    let target = Named { form_type, identifier, line: edit.line };
    let source = unindent(before);
    assert_outcome(applied(&source, edit_named(&source, &target, edit.operation, edit.content), "content"), expected);
}

#[test]
fn the_ns_form_needs_no_name() {
    let before = "(ns ^:no-doc shop.cart)\n";
    check(
        before,
        replace("ns ns", "(ns shop.till)"),
        expect![[r#"
        (ns shop.till)
    "#]],
    );
    check(
        before,
        replace("ns shop.cart", "(ns shop.till)"),
        expect![[r#"
        (ns shop.till)
    "#]],
    );
    check(
        before,
        replace("ns", "(ns shop.till)"),
        expect![[r#"
        (ns shop.till)
    "#]],
    );
}

#[test]
fn an_insertion_goes_after_the_comment_that_ends_the_line() {
    let before = "
        (def retries 3) ; tuned
        (defn f [x] (inc x))
    ";
    check(
        before,
        insert_after("def retries", "(def wait 5)"),
        expect![[r#"
        (def retries 3) ; tuned

        (def wait 5)
        (defn f [x] (inc x))
    "#]],
    );
}

const COMMENTED: &str = "
    ;; top

    ;; one
    ;; two
    (def a 1)
";

#[test]
fn a_replacement_keeps_the_comments_above() {
    check(
        COMMENTED,
        replace("def a", "(def a 2)\n"),
        expect![[r#"
        ;; top

        ;; one
        ;; two
        (def a 2)
    "#]],
    );
}

#[test]
fn a_leading_comment_replaces_the_comments_above() {
    check(
        COMMENTED,
        replace("def a", ";; new\n(def a 2)"),
        expect![[r#"
        ;; top

        ;; new
        (def a 2)
    "#]],
    );
}

#[test]
fn an_insertion_goes_before_the_comments_above() {
    check(
        COMMENTED,
        insert_before("def a", "(def z 0)"),
        expect![[r#"
        ;; top

        (def z 0)

        ;; one
        ;; two
        (def a 1)
    "#]],
    );
}

#[test]
fn a_leading_comment_leaves_the_comment_of_the_form_before() {
    check(
        "(def z 0) ; z\n(def a 1)",
        replace("def a", "; a\n(def a 2)"),
        expect![[r#"
        (def z 0) ; z
        ; a
        (def a 2)"#]],
    );
}

#[test]
fn a_trailing_comment_does_not_swallow_the_next_form() {
    check(
        "(def a 1) (def b 2)",
        replace("def a", "(def a 2) ; a"),
        expect![[r#"
        (def a 2) ; a
        (def b 2)"#]],
    );
}

const DECOYS: &str = "
    (defn boot [] (def port 80))
    #_(def port 1)
    (comment (def port 2))
    (def port 8080)
";

#[test]
fn the_live_top_level_form_is_the_target() {
    check(
        DECOYS,
        replace("def port", "(def port 9)"),
        expect![[r#"
        (defn boot [] (def port 80))
        #_(def port 1)
        (comment (def port 2))
        (def port 9)
    "#]],
    );
}

#[test]
fn a_misspelt_name_is_refused_with_the_nearest_first() {
    check(
        DECOYS,
        replace("def prot", "1"),
        expect![[r#"
        refused: Could not find form 'prot' of type 'def'. The file has these, the nearest name first:
          line 3  def port (in a comment form)
          line 4  def port
          line 1  defn boot"#]],
    );
}

#[test]
fn a_definition_inside_a_function_is_no_target() {
    check(
        "(defn boot [] (def port 80))",
        replace("def port", "1"),
        expect![[r#"
        refused: Could not find form 'port' of type 'def'. The file has these, the nearest name first:
          line 1  defn boot"#]],
    );
}

#[test]
fn a_definition_inside_a_let_or_a_comment_form_is_a_target() {
    check(
        "(let [n 1]\n  (defn f [] n))",
        replace("defn f", "(defn f [] 2)"),
        expect![[r#"
        (let [n 1]
          (defn f [] 2))"#]],
    );
    check(
        "(comment (def a 1))",
        replace("def a", "(def a 2)"),
        expect![[r#"
        (comment (def a 2))
        --- note: The edited code is inside a `comment` form, so it does not run.
    "#]],
    );
}

#[test]
fn a_comment_form_has_no_name() {
    check(
        "(comment (def a 2))",
        replace("comment x", "1"),
        expect!["refused: A `comment` form has no name. Use clojure_edit_replace_sexp or file_edit."],
    );
}

const METHODS: &str = "
    (defmethod fee [:eu :card] [_] 1)
    (defmethod fee [:eu
     :cash] [_] 2)
";

#[test]
fn a_dispatch_value_picks_the_method_whatever_its_layout() {
    check(
        METHODS,
        replace("defmethod fee [:eu  :cash]", "(defmethod fee [:eu :cash] [_] 3)"),
        expect![[r#"
        (defmethod fee [:eu :card] [_] 1)
        (defmethod fee [:eu :cash] [_] 3)
    "#]],
    );
}

#[test]
fn the_new_methods_dispatch_value_picks_the_old_one() {
    check(
        METHODS,
        replace("defmethod fee", "(defmethod fee [:eu :cash] [_] 3)"),
        expect![[r#"
        (defmethod fee [:eu :card] [_] 1)
        (defmethod fee [:eu :cash] [_] 3)
    "#]],
    );
}

#[test]
fn a_new_dispatch_value_replaces_no_method() {
    check(
        METHODS,
        replace("defmethod fee", "(defmethod fee :us [_] 3)"),
        expect![[r#"
        refused: `defmethod fee` matches 2 forms, but the new method has another dispatch value.
          line 1  defmethod fee [:eu :card]
          line 2  defmethod fee [:eu :cash]
        Pick one with its dispatch value in `form_identifier`, for example `fee [:eu :card]`."#]],
    );
}

#[test]
fn an_insertion_among_methods_needs_a_dispatch_value() {
    check(
        METHODS,
        insert_after("defmethod fee", "(defmethod fee [:eu :cash] [_] 3)"),
        expect![[r#"
        refused: `defmethod fee` matches 2 forms.
          line 1  defmethod fee [:eu :card]
          line 2  defmethod fee [:eu :cash]
        Pick one with its dispatch value in `form_identifier`, for example `fee [:eu :card]`."#]],
    );
}

#[test]
fn an_insertion_beside_the_only_method_needs_no_dispatch_value() {
    check(
        "(defmethod f ::a [_])",
        insert_after("defmethod f", "(defmethod f ::b [_])"),
        expect![[r#"
        (defmethod f ::a [_])

        (defmethod f ::b [_])"#]],
    );
}

#[test]
fn defn_finds_a_private_function_but_not_the_reverse() {
    check("(defn- ^:private ^String f [])", replace("defn f", "(defn f [])"), expect!["(defn f [])"]);
    check(
        "(defn f [])",
        replace("defn- f", "1"),
        expect![[r#"
        refused: Could not find form 'f' of type 'defn-'. The file has these, the nearest name first:
          line 1  defn f"#]],
    );
}

#[test]
fn a_type_may_be_qualified_and_a_name_may_be_a_keyword() {
    check("(s/def ::id int?)", replace("s/def ::id", "(s/def ::id any?)"), expect!["(s/def ::id any?)"]);
}

#[test]
fn metadata_in_front_stays_unless_the_new_form_brings_its_own() {
    check("^:kept (def a 1)", replace("def a", "(def a 2)"), expect!["^:kept (def a 2)"]);
    check("^:kept (def a 2)", replace("def a", "^:new (def a 3)"), expect!["^:new (def a 3)"]);
}

#[test]
fn metadata_in_front_goes_with_a_deleted_form() {
    check(
        "^:gone (def a 1)\n(def b 2)\n",
        replace("def a", ""),
        expect![[r#"
        (def b 2)
    "#]],
    );
}

#[test]
fn metadata_in_front_follows_its_form_among_several() {
    let before = "
        ;; old
        ^:private (def a 1)
    ";
    check(
        before,
        replace("def a", "(def helper 0)\n(def a 2)"),
        expect![[r#"
        ;; old
        (def helper 0)
        ^:private (def a 2)
    "#]],
    );
    check(
        before,
        replace("def a", "(def a 2)\n(def later 0)"),
        expect![[r#"
        ;; old
        ^:private (def a 2)
        (def later 0)
    "#]],
    );
    check(
        before,
        replace("def a", ";; new\n(def a 2)"),
        expect![[r#"
        ;; new
        ^:private (def a 2)
    "#]],
    );
    check(
        before,
        replace("def a", "(def helper 0)\n^:dynamic (def a 2)"),
        expect![[r#"
        ;; old
        (def helper 0)
        ^:dynamic (def a 2)
    "#]],
    );
}

#[test]
fn a_blank_insertion_is_refused() {
    check("(def b 2)\n", insert_after("def b", " "), expect!["refused: There is nothing to insert."]);
}

const PLATFORMS: &str = "
    #?(:clj (def a 1)
       :cljs (def a 2))
";

#[test]
fn a_name_on_two_platforms_needs_a_line() {
    check(
        PLATFORMS,
        replace("def a", "(def a 3)"),
        expect![[r#"
        refused: `def a` matches 2 forms.
          line 1  def a (for :clj)
          line 2  def a (for :cljs)
        Pick one with its `line`."#]],
    );
    check(
        PLATFORMS,
        replace("def a", "(def a 3)").on_line(9),
        expect![[r#"
        refused: `def a` matches 2 forms, none of them on that line.
          line 1  def a (for :clj)
          line 2  def a (for :cljs)
        Pick one with its `line`."#]],
    );
    check(
        PLATFORMS,
        replace("def a", "(def a 3)").on_line(2),
        expect![[r#"
        #?(:clj (def a 1)
           :cljs (def a 3))
    "#]],
    );
}

#[test]
fn several_forms_in_a_reader_conditional_share_a_do() {
    check(
        PLATFORMS,
        replace("def a", "(b) (c)").on_line(2),
        expect![[r#"
        #?(:clj (def a 1)
           :cljs (do
        (b) (c)))
        --- note: The forms share one branch of a reader conditional, so they are in a `do`.
    "#]],
    );
}

#[test]
fn an_insertion_goes_outside_the_reader_conditional() {
    check(
        PLATFORMS,
        insert_after("def a", "(def b 0)").on_line(2),
        expect![[r#"
        #?(:clj (def a 1)
           :cljs (def a 2))

        (def b 0)
        --- note: The new code is outside the reader conditional, so every platform reads it.
    "#]],
    );
}

#[test]
fn a_deleted_form_takes_its_branch_of_the_reader_conditional() {
    check(
        PLATFORMS,
        replace("def a", "").on_line(2),
        expect![[r#"
        #?(:clj (def a 1))
        --- note: Its branch of the reader conditional went with it.
    "#]],
    );
}

#[test]
fn a_reader_conditional_goes_with_its_last_branch() {
    let before = "
        (ns n)

        #?(:clj (def a 1))
    ";
    check(
        before,
        replace("def a", ""),
        expect![[r#"
        (ns n)
        --- note: Its branch of the reader conditional went with it.
    "#]],
    );
}

#[test]
fn a_branch_of_an_if_stays_one_form() {
    let before = "
        (if new?
          (def a 1)
          (def b 2))
    ";
    check(
        before,
        replace("def a", ""),
        expect![
            "refused: The form is a branch of the `if` at line 1, column 1, which must stay one form. Replace it with a `do`, or change the `if` with clojure_edit_replace_sexp."
        ],
    );
    check(
        before,
        replace("def a", "(c) (d)"),
        expect![
            "refused: The form is a branch of the `if` at line 1, column 1, which must stay one form. Replace it with a `do`, or change the `if` with clojure_edit_replace_sexp."
        ],
    );
    check(
        before,
        insert_after("def a", "(c)"),
        expect![
            "refused: The form is a branch of the `if` at line 1, column 1, which must stay one form. Replace it with a `do`, or change the `if` with clojure_edit_replace_sexp."
        ],
    );
    check(
        before,
        replace("def a", "(do (c) (d))"),
        expect![[r#"
        (if new?
          (do (c) (d))
          (def b 2))
    "#]],
    );
}
