//! Text in, findings out. A JVM judges each case: a fault must fail to load, and sound code must load.

use serde_json::Value;

use super::*;

const LIBRARY: &str = "(ns lib)
(defn one [x] x)
(defn- hidden [])
(defprotocol Shape (area [shape]))
(defrecord Dot [x y])
(defmacro quietly [& body] `(try ~@body (finally nil)))
(defmacro with-it [value & body] `(let [~'it ~value] ~@body))
(defmacro with-named [[name value] & body] `(let [~name ~value] ~@body))
(defmacro into-each [value & steps] (list* `-> value (reverse steps)))
(defmacro component [parameters & body] (list (list* `fn parameters body) nil))
(defmacro elsewhere [& body] `(vector '~(vec body) '(do ~@body)))
(defmacro object [& parts] (cons `reify parts))
(defmacro when-class [class & body] (when (resolve class) (cons 'do body)))
(defmacro defgetter [field] `(defn ~(symbol (str \"get-\" field)) [m#] (~(keyword field) m#)))";

const FAULTS: &[&str] = &[
    "(defn total [prices] (reduce + pricse))",
    "(one 1)",
    "(blank? \"\")",
    "(str/join [])",
    "(lib/onee 1)",
    "(lib/union #{})",
    "(ns {} (:require [lib :refer [two]]))",
    "(ns {} (:require [clojure.strng :as str]))",
    "::nowhere/key",
    "(lib/hidden)",
    "(defn f [] (g)) (defn g [])",
    "(comment (defn tried [])) (tried)",
    "(let [x 1] x) x",
    "(if-let [x nil] 1 x)",
    "(lib/one 1 2)",
    "(-> 1 (lib/one 2))",
    "(->> [] (map inc) (count 1))",
    "(cond-> 1 true (inc 1))",
    "(lib/area)",
    "(lib/->Dot 1)",
    "(lib.Dot. 1)",
    "(let [f (fn [x] x)] (f))",
    "(letfn [(f [x] x)] (f 1 2))",
    "(:key)",
    "(loop [a 1 b 2] (recur 1))",
    "(defn f [n] (inc (recur n)))",
    "(defn f \"Says \"hi\" twice.\" [x] x)",
    "(def x \"Says \"hi\" twice.\" 1)",
    "(ns {} \"Says \"hi\" twice.\")",
    "(defn f (inc 1))",
    "(map when [])",
    "(def f [x] x)",
    "(let [x] x)",
    "(let (x 1) x)",
    "(let [{:a a} {}] a)",
    "(when-let [a 1 b 2] a)",
    "(if 1 2 3 4)",
    "(cond true)",
    "(for [x [] :unless x] x)",
    "(try 1 (catch Exception))",
    "(defrecord R \"Doc.\" [a])",
    "(ns {} (:requires [lib]))",
    "(ns {} (:require [lib :as]))",
    "(1 2 3)",
    "{:a 1 :b}",
    "{:a 1 :a 2}",
    "#{1 1}",
    "#(map #(inc %) %)",
    "\"\\d+\"",
    "09",
    "(inc 1",
    "(Math/sqr 4)",
    "(Math/pow 2)",
    "(String/length \"\")",
    "(java.util.UUID. 1)",
    "(java.util.ArrayLst.)",
    "(ArrayList.)",
    "(lib/quietly (missing))",
    "(lib/with-named [x 1] (inc y))",
    "(lib/with-it 1 (lib/onee it))",
    "(lib/with-it 1 (inc (lib/one it it)))",
    "(lib/component [amount] (str amuont))",
    "(lib/into-each 1 (lib/one 2 3))",
    "(lib/defgetter price) (get-price {}) (missing)",
];

const SOUND: &[&str] = &[
    "(let [{:keys [a b/c] ::keys [d] :strs [e] [f & g] :h :or {a 1} :as all} {}] [a c d e f g all])",
    "(for [x [1] :let [y x] :when y] (as-> y z (inc z)))",
    "(defn f ([] (f 1)) ([x & more] (if more (recur x nil) x))) (defn g [x] {:pre [x] :post [%]} x)",
    "(declare g) (defn f [] (g 1)) (defn g [x] x)",
    "(let [count (fn [a b] a)] (count 1 2))",
    "(def size (count [])) (defn count [a b] a) (count 1 2)",
    "(ns {} (:refer-clojure :exclude [ns])) (def ns 1)",
    "(#'lib/hidden) (with-redefs [lib/hidden 1])",
    "(def ^:dynamic *f* (fn [])) (binding [*f* inc] (*f* 1))",
    "'(missing 1) `(missing ~(inc 1)) (case 1 (a b) 2 3) #_(missing) (comment (missing) (lib/one))",
    "(defrecord R [a] lib/Shape (area [_] a)) (R. 1) (R. 1 nil nil) (map->R {})",
    "(proxy [Object] [] (toString [] (str (class this))))",
    "(.. \"a\" toUpperCase (charAt 0)) (. Math abs -1) (doto (StringBuilder.) (.append 1)) Long/MAX_VALUE",
    "(map String/.length [\"\"]) (String/new \"\") String/1",
    "(lib/with-it 1 (inc it))",
    "(lib/into-each 1 (lib/one) (+ 1))",
    "(lib/into-each 1 (cond-> true (lib/one)) (-> (lib/one)))",
    "(lib/component [name] (when name (inc (name))))",
    "(lib/component [{:keys [amount amounts]}] (str amount amounts))",
    "(lib/elsewhere (browser/render (lib/one 1 2)))",
    "(lib/object Comparable (compareTo [this other] (hash other)) clojure.lang.Indexed (nth [this n] n) (count [_] 1))",
    "(lib/when-class Missing (lib/newer))",
    "(lib/defgetter price) (get-price {})",
    "(intern *ns* 'made 1) made",
    "(require '[clojure.set :as set]) (set/union)",
    "(require '[clojure.test :refer :all]) (deftest t (is (thrown? Exception (lib/one))) (are [a b] (= a b) 1 1))",
];

/// Gives each case's findings, and whether a JVM could load it.
fn judged(cases: &[&str]) -> Vec<(Vec<Value>, bool)> {
    let world = World::new();
    world.write("lib.clj", LIBRARY);
    for (number, case) in cases.iter().enumerate() {
        let header = if case.starts_with("(ns ") { "" } else { "(ns {} (:require lib))\n" };
        let text = format!("{header}{case}").replacen("{}", &format!("case{number}"), 1);
        world.write(format!("case{number}.clj"), text);
    }
    let report: Value = serde_json::from_str(&world.run(&["check", "--json"]).out).unwrap();
    let load = "(try (load-file (str \"case\" n \".clj\")) true (catch Throwable _ false))";
    let loads = clojure(&world, &["-e", &format!("(dotimes [n {}] (println {load}))", cases.len())]);
    assert_eq!(loads.lines().count(), cases.len(), "{loads}");
    let of_case = |(number, loads): (usize, &str)| {
        let all = report["findings"].as_array().unwrap().iter();
        (all.filter(|it| it["filename"] == format!("case{number}.clj")).cloned().collect(), loads == "true")
    };
    loads.lines().enumerate().map(of_case).collect()
}

#[test]
fn each_fault_is_found_and_comes_with_its_fix() {
    let mut rows = String::new();
    for (case, (findings, loads)) in FAULTS.iter().zip(judged(FAULTS)) {
        rows += &format!("{case}\n");
        for error in findings.iter().filter(|finding| finding["level"] == "error") {
            let [linter, message] = ["type", "message"].map(|key| error[key].as_str().unwrap());
            rows += &format!("  {} {linter}: {}\n", error["col"], mask(message, r"case\d+", "own"));
        }
        assert!(!loads && !rows.ends_with(&format!("{case}\n")), "{case} loads: {loads}; {findings:?}");
    }
    assert_reply(
        rows,
        expect![[r#"
            (defn total [prices] (reduce + pricse))
              32 unresolved-symbol: pricse is not defined. Did you mean prices?
            (one 1)
              2 unresolved-symbol: one is not defined. To use the one in lib, require [lib :refer [one]].
            (blank? "")
              2 unresolved-symbol: blank? is not defined. To use the one in clojure.string, require [clojure.string :refer [blank?]].
            (str/join [])
              2 unresolved-namespace: str is no alias, namespace or class here. Require it: [clojure.string :as str].
            (lib/onee 1)
              2 unresolved-var: lib has no onee. Did you mean one?
            (lib/union #{})
              2 unresolved-var: lib has no union. It is in clojure.set.
            (ns {} (:require [lib :refer [two]]))
              34 unresolved-var: lib has no two.
            (ns {} (:require [clojure.strng :as str]))
              22 missing-namespace: There is no namespace clojure.strng. Did you mean clojure.string?
            ::nowhere/key
              1 unresolved-namespace: nowhere is no alias, namespace or class here.
            (lib/hidden)
              2 private-call: lib/hidden is private. Make it public, or use #'lib/hidden.
            (defn f [] (g)) (defn g [])
              13 unresolved-symbol: g is used above its definition. Move that up, or add `(declare g)`.
            (comment (defn tried [])) (tried)
              28 unresolved-symbol: tried is defined only inside a `comment`.
            (let [x 1] x) x
              15 unresolved-symbol: x is not defined. To use the one in own, require [own :refer [x]].
            (if-let [x nil] 1 x)
              19 unresolved-symbol: x is not defined. To use the one in own, require [own :refer [x]].
            (lib/one 1 2)
              2 invalid-arity: lib/one is called with 2 arguments, but takes 1: [x]
            (-> 1 (lib/one 2))
              8 invalid-arity: lib/one is called with 2 arguments, but takes 1: [x]
            (->> [] (map inc) (count 1))
              20 invalid-arity: clojure.core/count is called with 2 arguments, but takes 1: [coll]
            (cond-> 1 true (inc 1))
              17 invalid-arity: clojure.core/inc is called with 2 arguments, but takes 1: [x]
            (lib/area)
              2 invalid-arity: lib/area is called with 0 arguments, but takes 1: [shape]
            (lib/->Dot 1)
              2 invalid-arity: lib/->Dot is called with 1 argument, but takes 2: [x y]
            (lib.Dot. 1)
              2 invalid-arity: The constructor of lib.Dot is given 1 argument, but takes 2.
            (let [f (fn [x] x)] (f))
              22 invalid-arity: f is called with 0 arguments, but takes 1.
            (letfn [(f [x] x)] (f 1 2))
              21 invalid-arity: f is called with 2 arguments, but takes 1.
            (:key)
              2 invalid-arity: :key is called with 0 arguments, but takes 1 or 2.
            (loop [a 1 b 2] (recur 1))
              18 invalid-arity: `recur` has 1 argument, but its `loop` or function takes 2.
            (defn f [n] (inc (recur n)))
              19 unexpected-recur: `recur` is not in tail position. Call the function by its name, or carry the result in an argument.
            (defn f "Says "hi" twice." [x] x)
              16 syntax: This follows a string that ends too early. Inside a docstring, write a quote as \".
            (def x "Says "hi" twice." 1)
              15 syntax: This follows a string that ends too early. Inside a docstring, write a quote as \".
            (ns {} "Says "hi" twice.")
              19 syntax: This follows a string that ends too early. Inside a docstring, write a quote as \".
            (defn f (inc 1))
              9 syntax: `defn` needs a vector of parameters here, or a list for each arity.
            (map when [])
              6 macro-as-value: clojure.core/when is a macro, so it has no value. Call it in a `fn`.
            (def f [x] x)
              12 syntax: `def` takes a name and one value. A function with parameters needs `defn`.
            (let [x] x)
              6 syntax: The bindings of `let` are not in pairs of a name and a value.
            (let (x 1) x)
              2 syntax: `let` needs a vector of bindings first.
            (let [{:a a} {}] a)
              8 syntax: In a map pattern the name comes first, and then its key: `{name :key}`.
            (when-let [a 1 b 2] a)
              11 syntax: `when-let` takes exactly one name and one value.
            (if 1 2 3 4)
              2 syntax: `if` has 4 arguments, but takes a test and one or two branches.
            (cond true)
              2 syntax: `cond` has a test with no result. A default needs `:else` before it.
            (for [x [] :unless x] x)
              12 syntax: :unless is none of `:let`, `:when` and `:while`.
            (try 1 (catch Exception))
              8 syntax: `catch` takes a class, a name for the exception, and a body.
            (defrecord R "Doc." [a])
              2 syntax: `defrecord` needs a vector of fields after its name. It takes no docstring.
            (ns {} (:requires [lib]))
              13 syntax: A clause of `ns` is a list such as `(:require …)`. Did you mean :require?
            (ns {} (:require [lib :as]))
              27 syntax: The options of a required namespace come in pairs, as in `[my.ns :as alias]`.
            (1 2 3)
              2 not-a-function: 1 is not a function. For data, write a vector.
            {:a 1 :b}
              1 syntax: This map has a key with no value.
            {:a 1 :a 2}
              7 duplicate-map-key: This map has :a twice.
            #{1 1}
              5 duplicate-set-key: This set has 1 twice.
            #(map #(inc %) %)
              7 syntax: `#(…)` cannot be nested. Write one of them with `fn`.
            "\d+"
              1 syntax: A string cannot hold \d. Write \\d, or use a regex literal.
            09
              1 syntax: 09 is not a number.
            (inc 1
              1 syntax: `(` is never closed
            (Math/sqr 4)
              2 unresolved-java: java.lang.Math has no static member sqr. Did you mean sqrt?
            (Math/pow 2)
              2 invalid-arity: java.lang.Math/pow is called with 1 argument, but takes 2.
            (String/length "")
              2 unresolved-java: java.lang.String has no static member length. Call it on an instance: (.length x).
            (java.util.UUID. 1)
              2 invalid-arity: The constructor of java.util.UUID is given 1 argument, but takes 2.
            (java.util.ArrayLst.)
              2 unresolved-java: There is no class java.util.ArrayLst.
            (ArrayList.)
              2 unresolved-symbol: ArrayList is not defined. Import it: (java.util ArrayList).
            (lib/quietly (missing))
              15 unresolved-symbol: missing is not defined.
            (lib/with-named [x 1] (inc y))
              28 unresolved-symbol: y is not defined.
            (lib/with-it 1 (lib/onee it))
              17 unresolved-var: lib has no onee. Did you mean one?
            (lib/with-it 1 (inc (lib/one it it)))
              22 invalid-arity: lib/one is called with 2 arguments, but takes 1: [x]
            (lib/component [amount] (str amuont))
              30 unresolved-symbol: amuont is not defined. Did you mean amount?
            (lib/into-each 1 (lib/one 2 3))
              19 invalid-arity: lib/one is called with 2 arguments, but takes 1: [x]
            (lib/defgetter price) (get-price {}) (missing)
              39 unresolved-symbol: missing is not defined.
        "#]],
    );
}

#[test]
fn sound_code_gets_no_finding() {
    run_each(SOUND.iter().zip(judged(SOUND)), |(case, judged)| assert_eq!(judged, (Vec::new(), true), "{case}"));
}

#[test]
fn what_works_only_by_luck_or_is_unused_is_a_warning() {
    let world = World::with_files(
        "
        ;;- a.clj
        (ns a (:require [clojure.set :as set] [clojure.walk :refer [walk postwalk]] [clojure.edn :as edn] clojure.zip))
        (clojure.string/trim (postwalk str ::edn/key))",
    );
    assert_reply(
        check(&world),
        expect![[r#"
        exit 0
        --- stdout
        a.clj:1:18: warning: clojure.set is required but never used.
        a.clj:1:61: warning: clojure.walk/walk is referred but never used.
        a.clj:2:2: warning: clojure.string is not required here, so it works only if other code has loaded it. Require it.
        3 warnings in 1 file.
    "#]],
    );
}

#[test]
fn a_library_that_cannot_be_seen_may_do_anything_and_is_named() {
    let world = World::with_files(
        "
        ;;- a.clj
        (ns a (:require [far.db :as db] [clojure.string :as str]) (:import (far.java Thing)))
        (db/defentity users (table :people))
        (db/select users (take 1) (db/where {:id unbound}))
        (db/with-connection [connection] (prn connection (Thing/anything 1)))
        (db/query (str/jion []))
        (db/each (fn [row] (prn rwo)))
        ;;- b.clj
        (ns b (:require [far.all :refer :all]))
        (anything (at all))
        (inc 1 2)
        ;;- c.clj
        (ns c (:require [schema.core :as s] [rumext.v2 :as mf] [clojure.core.match :refer [match]] [far.tools :as tools]))
        (s/defn size :- [s/Int] \"Doc.\" [text :- s/Str {:keys [unit]}] (str text unit a))
        (mf/defc row {::mf/wrap []} [{:keys [item] :rest others}] [:li others (size item b)])
        (defn f [fields] (match [fields] [(field :guard fields)] (str field) [(name :guard string?)] name))
        (tools/export clojure.string/trim)
        (trim c)",
    );
    assert_reply(
        check(&world),
        expect![[r#"
            exit 1
            --- stdout
            a.clj:5:12: error: clojure.string has no jion. Did you mean join?
            a.clj:6:25: error: rwo is not defined. Did you mean row?
            b.clj:3:2: error: clojure.core/inc is called with 2 arguments, but takes 1: [x]
            c.clj:2:78: error: a is not defined.
            c.clj:3:82: error: b is not defined.
            5 errors in 3 files. Not checked, as their source was not found: calls into clojure.core.match, far.all, far.db and 3 more.
        "#]],
    );
}
