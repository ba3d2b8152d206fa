//! A trace in a shared REPL changes nothing for the code that runs beside it or after it.

use serde_json::json;

use super::attached;
use crate::support::runtimes::Runtime;
use crate::support::*;

/// Each case has a function of its own, so that no case is saved by what another has taken.
const PROJECT: &str = r#"
    ;;- src/shop.clj
    (ns shop)
    (defn a []) (defn b []) (defn c []) (defn d []) (defn e []) (defn f []) (defn g []) (defn h []) (defn i [])
    (defn j []) (defn k []) (defn l []) (defn served []) (defn compared [])
    (defmulti label :kind) (defmethod label :tag [_])
    (defn define [] (def inner d))
    (defn plug-in [] (require 'later))
    (defn price [n] (* 2 n))
    (def app (let [table (atom nil)] (fn [n] (reset! table {e 1}) [table (->> [n] (map price) first)])))
    (def known {served :served})
    (defn serve [asked answer] (doto (Thread. #(do @asked (deliver answer (known served)))) .start))

    ;;- src/late.clj
    (ns late (:require [shop :as s])) (def kept s/f)

    ;;- src/later.clj
    (ns later (:require [shop :refer [g]])) (def kept g)

    ;;- src/part.clj
    (def part shop/h)
    "#;

#[test]
fn nothing_keeps_a_stand_in_and_no_other_thread_meets_one() {
    let mut project = attached(Runtime::OldJvm, PROJECT);
    let client = &mut project.client;
    client.eval(r#"(require 'shop) (def kept (atom nil)) (defn own? [f] (.startsWith (.getName (class f)) "shop$"))"#);
    let by_name = |name: &str| format!("(resolve (symbol \"shop\" \"{name}\"))");
    let cases = [
        ("(def x (let [kept shop/a] (fn [] kept)))".to_owned(), "(x)"),
        ("(def x {:f (fn []) :kept shop/b})".into(), "(:kept x)"),
        ("(let [] (def x [shop/c]))".into(), "(first x)"),
        ("(shop/define)".into(), "shop/inner"),
        ("(def x (shop/app 1))".into(), "(ffirst @(first x))"),
        ("(when true (require 'late))".into(), "late/kept"),
        ("(shop/plug-in)".into(), "later/kept"),
        ("(run! load [\"/part\"])".into(), "part"),
        ("(reset! kept (eval (symbol \"shop\" \"i\")))".into(), "@kept"),
        (format!("(reset! kept (mapv deref [{}]))", by_name("j")), "(first @kept)"),
        (format!("(alter-var-root {} #(reset! kept %))", by_name("k")), "@kept"),
        ("(when true (load-string \"(def x shop/l)\"))".into(), "x"),
    ];
    run_each(cases, |(code, kept)| {
        client.ok("clojure_trace", json!({"code": code, "timeout_ms": 170_000}));
        assert_eq!(client.eval(&format!("(own? {kept})")), "true", "after {code}");
    });
    client.eval("(fn? shop/price)");
    assert_has(&client.ok("clojure_trace", json!({"code": "(shop/app 3)"})), &["(shop/price 3) => 6"]);

    client.eval(
        "(def asked (promise)) (def answer (promise)) (shop/serve asked answer)
         (def before [shop/compared (methods shop/label)])
         (def same (future @asked (= before [shop/compared (methods shop/label)])))",
    );
    let during = client.ok("clojure_trace", json!({"code": "(deliver asked 1) [@answer @same]"}));
    assert_has(&during, &["=> [:served true]"]);
}
