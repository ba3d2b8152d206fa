use clj_mcp::project::cljfmt_config::options_for;
use clj_mcp::syntax::edn;
use clj_mcp::syntax::format::{Options, format};

use super::{check, check_indents};
use crate::support::assert_has;

#[test]
fn each_default_rule_can_be_turned_off() {
    for (option, text) in [
        ("indentation?", "(do\na)"),
        ("remove-consecutive-blank-lines?", "a\n\n\n\nb"),
        ("remove-surrounding-whitespace?", "( a )"),
        ("insert-missing-whitespace?", "(a(b))"),
        ("remove-trailing-whitespace?", "a  \nb"),
    ] {
        check(&format!("{{:{option} false}}"), text, text);
        assert_ne!(format(text, &Options::default()).unwrap(), text);
    }
}

#[test]
fn extra_indents_add_to_the_rules_and_indents_replace_them() {
    check_indents("{:extra-indents {lend [[:block 1]] do [[:default]]}}", "(lend a\n  b)\n(do\n a)\n(if a\n  b)");
    check_indents("{:indents {lend [[:block 1]]}}", "(lend a\n  b)\n(if a\n    b)");
    check_indents("{:indents {lend [[:block 1]]} :legacy/merge-indents? true}", "(lend a\n  b)\n(if a\n  b)");
}

#[test]
fn a_key_may_be_a_regex_or_a_pair() {
    check_indents(r#"{:extra-indents {#re "(?<!un)do$" [[:inner 0]]}}"#, "(redo a\n  b)\n(undo a\n      b)");
    check_indents(
        r#"{:extra-indents {[ui #re "^on-"] [[:inner 0]]}}"#,
        "(ui/on-tap a\n  b)\n(db/on-tap a\n           b)",
    );
}

#[test]
fn a_symbol_beats_a_regex_and_a_deeper_rule_beats_both() {
    let config = r#"{:extra-indents {#re "^le" [[:inner 0]] lend [[:default]] table [[:inner 1]]}}"#;
    check_indents(config, "(leak a\n  b)\n(lend a\n      b)\n(table (lend a\n         b))");
}

#[test]
fn qualified_rules_follow_the_ns_form() {
    let config = "{:extra-indents {lib.db/tx [[:inner 0]]}}";
    check_indents(config, "(ns app (:require [lib.db :as d]))\n(d/tx a\n  b)\n(e/tx a\n      b)\n(tx a\n    b)");
    check_indents(config, "(ns app (:require (lib [db :refer [tx]])))\n(tx a\n  b)");
    check_indents(config, "(ns ^:no-doc lib.db)\n(tx a\n  b)");
}

/// cljfmt 0.16.4 misses this alias.
#[test]
fn an_alias_may_be_in_a_reader_conditional() {
    let config = "{:extra-indents {lib.db/tx [[:inner 0]]}}";
    check_indents(config, "(ns app (:require #?(:clj [lib.db :as d])))\n(d/tx a\n  b)");
}

#[test]
fn aliases_and_refers_may_be_configured() {
    let config = r#"{:extra-indents {lib.db/tx [[:inner 0]]} :alias-map {"d" "lib.db"} :refer-map {tx lib.db}}"#;
    check_indents(config, "(d/tx a\n  b)\n(tx a\n  b)");
}

#[test]
fn arguments_may_be_indented_by_two() {
    check_indents("{:function-arguments-indentation :cursive}", "(f\n  a)\n((f)\n a)\n(@f\n  a)");
    check_indents("{:function-arguments-indentation :zprint}", "(f\n  a)\n((f)\n  a)\n(@f\n a)");
}

#[test]
fn only_two_semicolon_comments_are_indented() {
    check_indents("{:indent-line-comments? true}", "(do\n  ;; two\n; one\n;;; three\n  a)");
}

#[test]
fn spaces_collapse_except_before_comments() {
    check("{:remove-multiple-non-indenting-spaces? true}", "[a   b   ; c\n d]", "[a b   ; c\n d]");
}

#[test]
fn map_entries_split_over_lines() {
    check("{:split-keypairs-over-multiple-lines? true}", "{:a {:b 1, :c 2} :d 3}", "{:a {:b 1,\n     :c 2}\n :d 3}");
}

#[test]
fn ns_references_sort_with_their_comments() {
    check(
        "{:sort-ns-references? true}",
        "(ns app\n  (:require [Zoo]\n            ;; slow\n            [map.b] ; old\n            ^:x [art])\n  (:import b a))",
        "(ns app\n  (:require ^:x [art]\n            ;; slow\n            [map.b] ; old\n            [Zoo])\n  (:import a b))",
    );
}

#[test]
fn a_file_may_end_in_exactly_one_newline() {
    for (before, after) in [("a", "a\n"), ("a ; b \n\n\n", "a ; b\n"), (" \n", "")] {
        check("{:normalize-newlines-at-file-end? true}", before, after);
    }
}

#[test]
fn blank_lines_stay_only_in_forms_that_hold_pairs() {
    let text = "(let [a 1\n\n      b 2]\n\n  (cond\n    a 1\n\n    b {:c 1\n\n       :d 2}))";
    check("{:remove-blank-lines-in-forms? true}", text, &text.replace("]\n\n", "]\n"));
    check("{:remove-blank-lines-in-forms? true :extra-blank-line-forms {#re \"^le\" :all}}", text, text);
    check("{:remove-blank-lines-in-forms? true :blank-line-forms {}}", text, &text.replacen("\n\n", "\n", 3));
}

#[test]
fn maps_align_and_carry_their_inner_lines() {
    check("{:align-map-columns? true}", "{:w (f 1\n2)\n:depth    3}", "{:w     (f 1\n           2)\n :depth 3}");
}

#[test]
fn the_chosen_forms_align() {
    let text = "(let [w 1\n      deep 2])\n(hold [w 1\n       deep 2])";
    check("{:align-form-columns? true}", text, &text.replacen("w 1", "w    1", 1));
    check("{:align-form-columns? true :extra-aligned-forms {hold #{0}}}", text, &text.replace("w 1", "w    1"));
    check("{:align-form-columns? true :aligned-forms {}}", text, text);
}

#[test]
fn alignment_can_be_tuned() {
    let align = |extra: &str, before, after| check(&format!("{{:align-map-columns? true {extra}}}"), before, after);
    let lone = "{:a 1\n :longer\n 2}";
    align("", lone, lone);
    align(":align-single-column-lines? true", lone, "{:a      1\n :longer\n 2}");
    let groups = "{:a 1\n :bcd 2\n\n :longer 3}";
    align("", groups, "{:a      1\n :bcd    2\n\n :longer 3}");
    align(":blank-lines-separate-alignment? true", groups, "{:a   1\n :bcd 2\n\n :longer 3}");
    align(":max-column-alignment-gap 4", groups, "{:a 1\n :bcd    2\n\n :longer 3}");
}

#[test]
fn a_bad_option_is_named() {
    for (config, parts) in [
        ("{:indentation? 1}", [":indentation?", "1 is not true or false"]),
        ("{:extra-indents {lend [:block 1]}}", [":extra-indents", "[:block 1] is not a vector of rules"]),
        ("{:indents {:lend [[:block 1]]}}", [":indents", ":lend is not a symbol"]),
        (r#"{:extra-indents {#re "(" []}}"#, [":extra-indents", "not a valid regex"]),
        ("{:function-arguments-indentation :emacs}", [":emacs", ":cursive"]),
        ("{:max-column-alignment-gap 0}", [":max-column-alignment-gap", "positive"]),
        ("[]", ["options", "must be a map"]),
    ] {
        assert_has(&Options::from_edn(&edn::read(config).unwrap()).unwrap_err(), &parts);
    }
}

#[test]
fn edits_collapse_spaces_until_the_project_says_not_and_see_each_change_at_once() {
    let project = tempfile::tempdir().unwrap();
    let edit = || format("(f  a)", &options_for(&project.path().join("src/not/yet.clj")).unwrap()).unwrap();
    for (config, expected) in [
        ("{}", "(f a)"),
        ("{:remove-multiple-non-indenting-spaces? false}", "(f  a)"),
        ("{:remove-multiple-non-indenting-spaces?  true}", "(f a)"),
    ] {
        std::fs::write(project.path().join("cljfmt.edn"), config).unwrap();
        assert_eq!(edit(), expected);
    }
}
