//! What a file declares and defines, as text in and data out.

use clj_mcp::analysis::{Declarations, Docs, Place, Platform};
use clj_mcp::syntax::parse;

fn declarations(text: &str, platform: Platform) -> Declarations {
    Declarations::of(&parse(text), platform)
}

fn dependencies(text: &str, platform: Platform) -> Vec<String> {
    declarations(text, platform).header.dependencies().map(String::from).collect()
}

#[test]
fn reads_every_way_to_require() {
    let text = r#"(ns ^:no-doc a "Doc." {:require [no]}
                    (:require b [c :as c] (d e [f :as f]) [g h] [i :as-alias i] #_j)
                    (:use [k :only [x]]) (:import (java.util Date)))
                  (require '[l :as l] 'm :reload)
                  (defn later [] (require 'n))
                  (comment (require 'o))"#;
    assert_eq!(dependencies(text, Platform::Clj), ["b", "c", "d.e", "d.f", "g.h", "k", "l", "m"]);
    let header = declarations(text, Platform::Clj).header;
    assert_eq!(header.namespace.as_deref(), Some("a"));
    assert_eq!((header.resolve("i/y"), header.resolve("x")), (Some(("i", "y")), Some(("k", "x"))));
}

#[test]
fn each_platform_has_its_own_branches() {
    let text = "(ns a (:require #?(:clj [b] :cljs [c]) #?@(:cljs [[d]] :default [[e] [f]]) [#?(:cljs g :clj h) :as t]))
                #?(:cljs (require 'i))";
    assert_eq!(dependencies(text, Platform::Clj), ["b", "e", "f", "h"]);
    assert_eq!(dependencies(text, Platform::Cljs), ["c", "d", "g", "i"]);
}

#[test]
fn a_definition_knows_when_it_is_made() {
    let text = "(defrecord Dot [x]) (defprotocol Shape (area [s])) (defn f [] (def inner 1)) (comment (def tried 2))";
    let found = declarations(text, Platform::Clj);
    let loaded: Vec<&str> = found.loaded_definitions().map(|definition| definition.name.as_str()).collect();
    assert_eq!(loaded, ["Dot", "->Dot", "map->Dot", "Shape", "area", "f"]);
    assert_eq!(["inner", "tried"].map(|name| found.definition(name).unwrap().place), [Place::Function, Place::Comment]);
}

#[test]
fn docs_come_from_the_defining_form() {
    let docs = Docs::of("(defn f \"Adds.\" ([a] a) ([a b] (+ a b)))", "f", Platform::Clj);
    assert_eq!(docs, Docs { arglists: vec!["[a]".into(), "[a b]".into()], doc: Some("Adds.".into()) });
    assert_eq!(Docs::of("(def x \"a value\")", "x", Platform::Clj), Docs::default());
}
