//! What a file declares, defines and uses, as text in and data out.

use clj_mcp::analysis::{Analysis, Docs, Target};
use clj_mcp::syntax::Position;

fn dependencies(text: &str) -> Vec<String> {
    Analysis::of(text).header.dependencies().map(String::from).collect()
}

/// The lines on which `target` is used.
fn lines_using(text: &str, target: Target) -> Vec<usize> {
    let usages = Analysis::of(text).usages.into_iter().filter(|usage| usage.target == target);
    usages.map(|usage| Position::of(text, usage.offset as usize).line).collect()
}

#[test]
fn reads_every_way_to_require() {
    let text = r#"(ns ^:no-doc a "Doc." {:require [no]}
                    (:require b [c :as c] (d e [f :as f]) [g h] [i :as-alias i] #_j ["react" :as r])
                    (:use [k :only [x]]) (:import (java.util Date)))
                  (require '[l :as l] 'm :reload)
                  (defn later [] (require 'n))
                  (comment (require 'o))"#;
    assert_eq!(dependencies(text), ["b", "c", "d.e", "d.f", "g.h", "k", "l", "m"]);
    let header = Analysis::of(text).header;
    assert_eq!(header.namespace.as_deref(), Some("a"));
    assert_eq!((header.resolve("i/y"), header.resolve("x")), (Some(("i", "y")), Some(("k", "x"))));
}

#[test]
fn only_the_jvm_branch_of_a_conditional_is_a_dependency() {
    let text = "(ns a #?(:cljs (:require-macros a))
                  (:require #?(:clj [b] :cljs [c]) #?@(:cljs [[d]] :default [[e] [f]]) [#?(:cljs g :clj h) :as t]))
                #?(:cljs (require 'i))
                (t/is 1)";
    assert_eq!(dependencies(text), ["b", "e", "f", "h"]);
    assert_eq!(lines_using(text, Target::qualified("g", "is")), [4]);
    assert_eq!(lines_using(text, Target::qualified("h", "is")), [4]);
}

#[test]
fn usages_are_resolved_through_aliases_refers_and_renames() {
    let text = "(ns a (:require [b :as c :refer [f] :rename {f g}]))\n(c/f)\n(g)\n(f)\n#'b/f\n'b/f\n'g\n#_(g)\n\"g\"";
    assert_eq!(lines_using(text, Target::qualified("b", "f")), [1, 2, 3, 5, 6]);
}

#[test]
fn a_local_hides_a_var_only_within_its_scope() {
    let hidden = [
        "(let [x 1] x)",
        "(fn x [] (x))",
        "(defn f ([x] x) ([a {:keys [n/x]}] x))",
        "(for [a [] :let [[_ & {x :k}] a]] x)",
        "(letfn [(f [] (x)) (x [])] (x))",
        "(try (catch Exception x x))",
        "(defrecord R [x] P (m [_] x))",
        "(defmethod m [:a] [x] x)",
        "(reify P (m [_ x] x))",
        "(defmacro m [x] `(inc ~x))",
    ];
    for form in hidden {
        assert_eq!(lines_using(&format!("{form}\nx"), Target::bare("x")), [2], "{form}");
    }
    let seen = ["(let [x x])", "(if-let [x 1] x x)", "(defn f ([x]) ([] x))", "(fn [{:or {a x}}])", "(fn [x] `(x))"];
    for form in seen {
        assert_eq!(lines_using(form, Target::bare("x")), [1], "{form}");
    }
}

#[test]
fn finds_definitions_and_where_they_run() {
    let text = "(defn- a [] (def b 1)) (let [x 1] (s/defn ^:private c [])) (comment (def d)) (defprotocol P (e [_]))
                (defrecord R []) (t/deftest f) (defmethod e :k []) (defmacro g [] `(def h)) (default-to i) #_(def j)";
    let found: Vec<String> = Analysis::of(text)
        .definitions
        .iter()
        .map(|it| {
            format!("{}{}{}:{:?}", it.name, ["", "-"][it.is_private as usize], ["", "?"][it.is_test as usize], it.place)
        })
        .collect();
    assert_eq!(
        found.join(" "),
        "a-:Load b:Function c-:Load d:Comment P:Load e:Load R:Load ->R:Load map->R:Load f?:Load g:Load"
    );
}

#[test]
fn reads_docs_and_arglists() {
    let check = |form, name, arglists: &str, doc: Option<&str>| {
        let docs = Docs::of(form, name);
        assert_eq!((docs.arglists.join(" ").as_str(), docs.doc.as_deref()), (arglists, doc), "{form}");
    };
    check(r#"(defn f "A \"b\"." {:added "1"} ([a] [a]) ([a  b]))"#, "f", "[a] [a b]", Some("A \"b\"."));
    check(r#"(defn f [a] "result")"#, "f", "[a]", None);
    check(r#"(def s "value")"#, "s", "", None);
    check(r#"(def s "Doc." [1])"#, "s", "", Some("Doc."));
    check(r#"(def ^{:doc "Doc." :arglists '([x])} f (fn [& r]))"#, "f", "[x]", Some("Doc."));
    check(r#"(area [s] [s unit] "Doc.")"#, "area", "[s] [s unit]", Some("Doc."));
    check("(defrecord Box [w h] Shape (area [_]))", "->Box", "[w h]", None);
    check(r#"(ns a "Doc." (:require [b]))"#, "a", "", Some("Doc."));
}

#[test]
fn the_deepest_tree_and_broken_text_are_analysed() {
    for opener in ["(let [a ", "(fn [] ", "(reify P (m [_] ", "#?(:clj ", "(ns a (:require (b "] {
        assert!(Analysis::of(&opener.repeat(2000)).is_broken);
    }
    assert!(Analysis::of("(ns a) (defn f [] (g").defines("f"));
}
