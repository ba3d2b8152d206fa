//! Delimiter repair. In a case, `«…»` is text that repair must add and `‹…›` is text that it must remove.

mod command;
mod evidence;
mod properties;

use clj_mcp::analysis::repair_alone;
use clj_mcp::syntax::repair::{Refusal, Repaired};
use clj_mcp::syntax::{MAX_DEPTH, parse};

use crate::support::assert_has;

fn repair(text: &str) -> Result<Option<Repaired>, Refusal> {
    repair_alone("a.clj".as_ref(), text)
}

/// The case without what is between `drop`, and without the other marks.
fn side(case: &str, drop: [char; 2]) -> String {
    let kept = case.split(drop).step_by(2).collect::<String>();
    kept.replace(['«', '»', '‹', '›'], "")
}

#[track_caller]
fn check(cases: &[&str]) {
    for case in cases {
        let (before, after) = (side(case, ['«', '»']), side(case, ['‹', '›']));
        assert_eq!(repair(&before).map(|repaired| repaired.map(|repaired| repaired.text)), Ok(Some(after)), "{before}");
    }
}

#[track_caller]
fn refusal(text: &str) -> String {
    repair(text).expect_err(text).to_string()
}

fn summary(text: &str) -> String {
    repair(text).unwrap().unwrap().summary().into()
}

#[test]
fn closers_dropped_at_the_end_of_a_snippet_are_added() {
    check(&[
        "(+ 1 (* 2 3«))»",
        "(def   wide   [1   2]«)»\n",
        "(reduce + (map #(* % %) (filter even? (range 10«))))»",
        "(my-fn (other-fn 1 2) (third {:a [1 2«]}))»",
        "(->> xs (map inc) (filter odd?) (reduce +«))»",
        "(defn f [x] (if (pos? x) (inc x) (dec x«)))»",
        "(defmethod area :box [s] (sq s)«)»",
        "(+ 1 2) (+ 3 4«)»",
        "'(a `(b ~(c #{d«})))»",
    ]);
}

#[test]
fn spare_closers_at_the_end_are_removed() {
    check(&["(+ 1 2)‹)›", "(swap! state update :n inc)‹))›", "(frob x y)‹)›", "(defn f [x]\n  (inc x))\n‹)›\n"]);
}

#[test]
fn a_closer_missing_in_mid_file_does_not_swallow_the_next_form() {
    check(&[
        "(defn net [p]\n  (- p (tax p)«))»\n\n(defn tax [p]\n  (* p 0.2))\n",
        "(frob (nudge 1)«)»\n(report 2)",
        "(require '[clojure.string :as str]«)»\n(str/upper-case \"a\")",
        "  (def a (inc 1)«)»\n  (def b 2)",
    ]);
}

#[test]
fn each_broken_form_is_repaired_on_its_own() {
    check(&[
        "(def a 1«)»\n(def b 2«)»\n(+ a b«)»",
        "(defn a []\n  (inc 1)«)»\n\n(defn b []\n  (inc 2))‹)›\n\n(defn c []\n  (inc 3)«)»\n",
    ]);
}

#[test]
fn indentation_places_a_closer_at_the_end_of_a_line() {
    check(&[
        "(deftest t\n  (testing \"x\"\n    (is (= 1 (f 2))«)»\n    (is (= 2 (f 3)))))",
        "(ns a\n  (:require [b :as c]«)»\n  (:import (x Y)))",
        "(defn f [x]\n  (let [y (g x)]\n    (log y)‹)›\n    (h y)))",
        "(defn f [x]\n  (let [y (g x)‹)›]\n    (h y)))",
        "(defn view [xs]\n  [:ul (for [x xs]\n         [:li x]«)»])",
    ]);
}

#[test]
fn the_shapes_of_core_forms_place_a_closer_within_a_line() {
    check(&[
        "(let [x 1 y 2«]» (+ x y))",
        "(map (fn [x] (* x x)«)» [1 2 3])",
        "(defn f [xs]\n  (if (empty? xs«)» 0 (first xs)))",
        "(defn f [m]\n  (-> m (first«)» (conj 1) (count)))",
        "(def x 1) (def y 2«)» (def z 3)",
    ]);
}

#[test]
fn the_texts_own_functions_have_known_arities() {
    check(&[
        "(defn tax [p] p)\n(defn total [p q]\n  (combine (tax p«)» q))",
        "(defn tax [p r] p)\n(defn total [p q]\n  (combine (tax p q)«)»)",
    ]);
}

#[test]
fn closers_of_the_wrong_type_or_order_are_replaced() {
    check(&["(let [a (f 1)‹)›«]»\n  a)", "(let [a (f 1‹])›«)]»\n  a)", "(def m {:a [1 2]‹]›«}»)"]);
}

#[test]
fn balanced_text_is_never_repaired() {
    for text in ["(when ready?\n(launch)\n(report))\n", "", "; (", "(def days [:mon\n  :tue])", "{:odd}", "(a ')"] {
        assert_eq!(repair(text), Ok(None), "{text}");
    }
}

#[test]
fn healthy_forms_keep_their_closers_whatever_their_indentation() {
    check(&[
        "(def days [:mon\n  :tue])\n\n(defn n []\n  (count days)«)»\n",
        "(when ready?\n(launch)\n(report))\n\n(defn n []\n  (count days)«)»\n",
        "(defn n []\n  (count days)«)»\n\n(run [:mon\n  :tue] (count a b c))\n",
    ]);
}

#[test]
fn delimiters_in_comments_and_literals_are_data() {
    check(&[
        ";; fits a 19\" rack\n(defn units [h]\n  (quot h 44)«)»\n",
        "(defn marks []\n  #js [\\( \\\" \\; #\"[)\\]]\" \"a\n)b\"]«)»\n",
        "(defn f []\n  (g)«)» ; done :)\n",
        "(def close \\)«)»",
    ]);
}

#[test]
fn tabs_line_ends_and_a_byte_order_mark_are_kept() {
    check(&[
        "(defn f [x]\n\t(let [y x]\n\t\t(inc y))«)»\n",
        "\u{feff}(defn f [x]\r\n  (inc x)«)»\r\n\r\n(defn é []\r\n  \"雪\"«)»\r\n",
    ]);
}

#[test]
fn the_first_line_may_have_lost_its_indentation() {
    check(&[
        "(let [a (f 1)\n          b (g 2)]\n      (h a b)«)»",
        "(let [a (f 1«)»\n          b (g 2)]\n      (h a b))",
        "(when (ok? x)\n        (log x)\n        (run x))‹)›",
    ]);
}

#[test]
fn forms_at_the_margin_can_be_inside_another() {
    check(&[
        "(defn f [x]\n(let [y 1]\n(+ x y))«)»",
        "#?(:clj\n(defn f [x]\n  (inc x))«)»\n\n(defn g [] 1)\n",
        "(comment\n(defn f [x]\n  (let [y x‹)›«]»\n    y))\n(f 1)\n)\n",
    ]);
}

#[test]
fn reader_sugar_does_not_count_as_arguments() {
    check(&[
        "(defn ^:private f [^long x]\n  (if (pos? #_old ^long x«)» 1 2))",
        "(defmacro m [& body]\n  `(if ~@body«)»)",
        "(defn width [^double/2 grid] (map ^[long] Math/abs (map String/.length grid))«)»\n(def k 1)\n",
        "(def m [#::{:id 1} #:db {:id 2} ##-Inf #app/env PORT #?@(:clj [1] :cljs [#js {}])]«)»\n(def k 1)\n",
    ]);
}

#[test]
fn the_summary_says_what_changed_and_where() {
    assert_eq!(summary("(def   wide   [1   2]\n"), "added `)` at line 1, column 22");
    assert_eq!(
        summary("(def é (inc 1))))\n(def b [1 2))\n(def c {:a [1"),
        "removed `))` at line 1, column 16; replaced `)` with `]` at line 2, column 12; added `]})` at line 3, column 14"
    );
    assert_has(&summary(&"(def a 1\n".repeat(20)), &["line 12, column 9; and 8 more"]);
}

#[test]
fn a_missing_opener_is_refused() {
    assert_eq!(
        refusal("defn half [n] (/ n 2))\n"),
        "line 1, column 22: `)` closes nothing. Likely cause: an opening `(` is missing at line 1, column 1"
    );
    for (text, opener) in [
        ("(defn f [x]\n  let [y x]\n    (inc y)))", "`(` is missing at line 2, column 3"),
        ("(defn f x]\n  (inc x))", "`[` is missing at line 1, column 9"),
        ("(defn f [x]\n  (println count x)))", "`(` is missing at line 2, column 12"),
        ("(def m :a 1 :b 2})", "`{` is missing at line 1, column 8"),
        ("(frob x ])", "`[` is missing"),
    ] {
        assert_has(&refusal(text), &[opener]);
    }
}

#[test]
fn readings_that_are_close_are_refused_and_listed() {
    assert_has(
        &refusal("(when ready?\n(launch)\n(report)"),
        &["line 1, column 1: `(` is never closed", "`)` is missing at line 2, column 9", "at line 3, column 9"],
    );
}

#[test]
fn unindented_code_is_repaired_only_where_its_shapes_decide() {
    check(&["(defn f [x]\n(let [y (inc x)«]»\n(when y\n(g y))))", "(defn f [x]\n(inc x)«)»"]);
    for text in ["(defn f [x]\n(when x\n(log x)\n(run x))", "(defn f [x]\n(log x))\n(run x))"] {
        assert_has(&refusal(text), &["too close to choose between"]);
    }
}

#[test]
fn a_missing_quote_is_refused_at_the_string_that_lacks_it() {
    for text in ["(def s \"open)\n(def t 2)\n", "(def s \"open)\n(def t \"x\")\n", "(def s \"open) (f \"a ;b\"))"] {
        assert_has(&refusal(text), &["line 1, column 8: this string has no closing quote"]);
    }
}

#[test]
fn a_merge_conflict_is_refused() {
    let text = "(defn v []\n<<<<<<< ours\n  1)\n=======\n  2)\n>>>>>>> theirs\n";
    assert_has(&refusal(text), &["line 2, column 1", "conflict marker"]);
}

#[test]
fn code_that_closers_cannot_make_whole_is_refused() {
    assert_has(&refusal("(def m {:a 1 :b"), &["cut short"]);
    assert_has(&refusal("(foo '"), &["line 1, column 6: a form must follow"]);
    assert_has(&refusal("(foo #<Object>"), &["line 1, column 6: this is not a readable form"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_has(&refusal(&"[".repeat(100_000)), &["nest more than 512 deep"]);
    assert_has(&refusal(&"(def a 1))\n".repeat(201)), &["More than 200 forms"]);
    assert_has(&refusal(&format!("(def a [{}", "\"0123456789\" ".repeat(90_000))), &["1 MiB"]);
    assert_has(&refusal(&format!("(a){}", ")".repeat(100_000))), &["No small change"]);
}

#[test]
fn input_within_the_limits_is_repaired() {
    let deep = repair(&("[".repeat(MAX_DEPTH) + "1")).unwrap().unwrap();
    assert_eq!(parse(&deep.text).first_error(), None);
    let rows = "   {:id 1 :tags [:a :b]}\n".repeat(2_000);
    check(&[&format!("(def rows\n  [{{:id 0}}\n{rows}   {{:id 1 :tags [:a :b]«}}»\n{rows}   {{:id 2}}])")]);
    check(&[&"(defn f [x]\n  (inc x)«)»\n".repeat(200)]);
}
