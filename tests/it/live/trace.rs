//! `clojure_trace`, in a REPL that others share.

use serde_json::{Value, json};

use super::attached;
use crate::support::runtimes::Runtime;
use crate::support::*;

const SHOP: &str = r#"
    ;;- src/shop.clj
    (ns shop)
    (defn price [{:keys [each amount]}]
      (* each amount))
    (defn total [items]
      (let [sum (reduce + (map price items))]
        (max sum 1)))
    (defprotocol Shape (area [shape]))
    (defrecord Box [w h] Shape (area [_] (* w h)))
    (defmulti label :kind)
    (defmethod label :tag [item] (name (:id item)))
    (defn mix ^long [^long a ^double b]
      (loop [i 0 sum a] (if (< i 3) (recur (inc i) (+ sum (long b))) sum)))
    (defmacro twice [form] `(+ ~form ~form))
    (defn evens [] (map #(twice (mix % 0.0)) (iterate inc 0)))
    (def names {price :price})
    (defn name-of-price [] (names price))
    (defn on-thread [x]
      (let [answer (promise)]
        (doto (Thread. #(deliver answer (mix x 1.0)) "worker") .start .join)
        @answer))
    (defn depth [n] (if (zero? n) 0 (inc (depth (dec n)))))
    (defn wait [gate] @gate)
    (defn nap [] (Thread/sleep 500))
    (defn in-order []
      (let [seen (atom []) n #(peek (swap! seen conj %))]
        [{(n 1) 1 (n 2) 2 (n 3) 3 (n 4) 4 (n 5) 5 (n 6) 6 (n 7) 7 (n 8) 8 (n 9) 9} #{(n 10) (n 11) (n 12) (n 13)} @seen]))
    (defn bump [parts date] (.setTime date 0) (swap! (:n parts) inc))
    (defn labels [ids] (mapv (fn [id] (label {:kind :tag :id id})) ids))
    (extend-protocol Shape String (area [text] (let [half #(/ % 2)] (half text))))
    (def named (fn again [n] (if (pos? n) (mapv again [(dec n)]) (mix nil 1.0))))
    "#;

#[test]
fn on_the_old_jvm() {
    check(Runtime::OldJvm);
}

#[test]
fn on_the_new_jvm() {
    check(Runtime::NewJvm);
}

fn check(runtime: Runtime) {
    let mut project = attached(runtime, SHOP);
    let client = &mut project.client;
    client.eval(
        "(require 'shop) (defn roots [] [shop/total shop/mix shop/area (methods shop/label)]) (def before (roots))",
    );
    run_each(
        [shows_what_threw, names_frames_as_an_untraced_run_does, follows_every_kind_of_call, shows_a_line, profiles],
        |case| case(client),
    );
    changes_no_result_and_shows_values_as_they_were(client);

    let mut other = project.world.client_with(&[":session", "other"]);
    client.eval("(def started (promise)) (def gate (promise))");
    client.eval("(def ended (promise))");
    // The traced calls are made while the other client is in the middle of a form.
    let code =
        "(deliver started 1) (shop/wait gate) (shop/label {:kind :tag :id :a}) (deliver ended (shop/mix 1 1.0)) 4";
    let arguments = json!({"code": code, "vars": ["mix", "label"], "timeout_ms": 170_000});
    let waiting = client.begin_call("clojure_trace", arguments);
    let looks =
        "@started (let [seen [(shop/mix 7 7.0) (shop/name-of-price) (= before (roots))]] (deliver gate 1) @ended seen)";
    assert_eq!(other.eval(looks), "[28 :price true]");
    assert_masked(
        account(Answer::of(client.response(waiting)).text),
        expect![[r#"
        => 4
        2 calls:
        (shop/label {:kind :tag, :id :a}) => "a"
        (shop/mix 1 1.0) => 4
        ;; Another evaluation ran meanwhile, so calls that untraced code made may be missing."#]],
    );

    let stopped = client.err("clojure_trace", json!({"code": "(shop/wait (promise))", "timeout_ms": 5000}));
    assert_has(&stopped, &["timed out", "(shop/wait #pending)"]);
    assert_eq!(client.eval("(= before (roots))"), "true");
}

/// A reply less its frames and the exception's message, which differ between JVMs.
fn account(reply: String) -> String {
    mask(reply, r"(?m)^(  at .*|\w+Exception.*)\n", "")
}

fn trace(client: &mut Shim, arguments: Value) -> String {
    account(client.call("clojure_trace", arguments).text)
}

fn shows_what_threw(client: &mut Shim) {
    let codes = [
        r#"(shop/total [{:each 2 :amount 3} {:each "5" :amount 1}])"#,
        "(shop/area (shop.Box. 2 nil))",
        "(shop/label {:kind :tag :id 7})",
        "(shop/label {:kind :other})",
        "(shop/total 5)",
        "(defn sum [xs] (reduce + xs)) (sum [1 :a])",
    ];
    assert_masked(
        codes.map(|code| trace(client, json!({"code": code}))).join("\n\n"),
        expect![[r#"
            (* each amount) at src/shop.clj:3 threw, as (* "5" 1)
            3 calls:
            (shop/total [{:each 2, :amount 3} {:each "5", :amount 1}]) threw ClassCastException
              (shop/price {:each 2, :amount 3}) => 6
              (shop/price {:each "5", :amount 1}) threw ClassCastException

            (* w h) at src/shop.clj:8 threw, as (* 2 nil)
            1 call:
            (shop/area #Box{:w 2, :h nil}) threw NullPointerException

            (name (:id item)) at src/shop.clj:10 threw, as (name 7)
            1 call:
            (shop/label {:kind :tag, :id 7}) threw ClassCastException

            (shop/label {:kind :other}) at REPL:1 threw
            No call of a traced function was seen.

            (map price items) at src/shop.clj:5 threw, as (map #fn[shop/price] 5)
            1 call:
            (shop/total 5) threw IllegalArgumentException

            (reduce + xs) at REPL:1 threw, as (+ 1 :a)
            1 call:
            (user/sum [1 :a]) threw ClassCastException"#]],
    );
}

fn names_frames_as_an_untraced_run_does(client: &mut Shim) {
    client.eval("(defn halve [n] (/ n 2))");
    let codes = [
        "(shop/total [{}])",
        "(shop/labels [7])",
        "(shop/area (shop.Box. 2 nil))",
        "(shop/area \"text\")",
        "(shop/named 1)",
        "(mapv #(halve %) [:a])",
    ];
    for code in codes {
        let frames = |tool| {
            let reply = client.err(tool, json!({"code": code}));
            // A traced run does without the function that `defprotocol` makes for its dispatch.
            let frames = reply.lines().filter(|line| line.starts_with("  at ") && !line.contains("/fn/G "));
            frames.map(String::from).collect::<Vec<_>>()
        };
        let [plain, traced] = ["clojure_eval", "clojure_trace"].map(frames);
        assert!(!plain.is_empty());
        assert_eq!(plain, traced, "{code}");
    }
}

fn follows_every_kind_of_call(client: &mut Shim) {
    let code = "[(take 2 (shop/evens)) (shop/name-of-price) (shop/on-thread 1) (shop/area (shop.Box. 2 3))]";
    let plain = client.eval(code);
    assert_masked(
        trace(client, json!({"code": code})),
        expect![[r#"
        => [(0 2) :price 4 6]
        9 calls:
        (shop/evens) => (0 2 …)
        (shop/name-of-price) => :price
        (shop/on-thread 1) => 4
        (shop/mix 1 1.0) => 4 ; on thread worker
        (shop/area #Box{:w 2, :h 3}) => 6
        (shop/mix 0 0.0) => 0
        (shop/mix 0 0.0) => 0
        (shop/mix 1 0.0) => 1
        (shop/mix 1 0.0) => 1"#]],
    );
    assert_eq!(client.eval("*1"), plain);
    assert_has(&trace(client, json!({"code": "(shop/depth 2000)"})), &["=> 2000\n", "too deep"]);
}

fn changes_no_result_and_shows_values_as_they_were(client: &mut Shim) {
    let code = "[(shop/in-order) (= shop/price (partial shop/price) @#'shop/price (var-get #'shop/price))]";
    let plain = client.eval(code);
    trace(client, json!({"code": code}));
    assert_eq!(client.eval("*1"), plain);
    let defining = "(def table {shop/price 1}) (defonce listed [shop/price]) (def mixed (shop/mix 1 1.0))";
    assert_has(&trace(client, json!({"code": defining})), &["(shop/mix 1 1.0) => 4"]);
    assert_eq!(client.eval("[(table shop/price) (= listed [shop/price]) mixed]"), "[1 true 4]");
    let bumped = trace(client, json!({"code": "(shop/bump {:n (atom 7)} (java.util.Date. 100000000000))"}));
    assert_has(&bumped, &["(shop/bump {:n #Atom[7]} #inst \"1973-"]);
}

fn shows_a_line(client: &mut Shim) {
    let code = "(shop/total [{:each 2 :amount 3} {:each 4 :amount 1}])";
    let cases = [
        json!({"code": code, "at": "src/shop.clj:6"}),
        json!({"code": code, "at": "src/shop.clj:3", "expr": "(- each amount)"}),
        json!({"code": code, "at": "src/shop.clj:3", "expr": "nope"}),
        json!({"code": code, "at": "src/shop.clj:1"}),
        json!({"code": code, "at": "src/shop.clj"}),
        json!({"code": code, "vars": ["missing"]}),
    ];
    assert_masked(
        cases.map(|arguments| trace(client, arguments)).join("\n\n"),
        expect![[r#"
        => 10
        src/shop.clj:6, before (max sum 1), was reached 1 time:
        1. items = [{:each 2, :amount 3} {:each 4, :amount 1}]; sum = 10

        => 10
        src/shop.clj:3, before (* each amount), was reached 2 times:
        1. (- each amount) = -1
        2. (- each amount) = 3

        The code did not run. `expr` does not compile there: Unable to resolve symbol: nope in this context. The locals are: amount each.

        The code did not run. Line 1 of src/shop.clj is in no function, method or test that can be traced.

        `at` is a file and a line, such as "src/cart.clj:12".

        The code did not run. `missing` is no loaded function or namespace. Require it first, or give its full name."#]],
    );
}

fn profiles(client: &mut Shim) {
    let reply = trace(client, json!({"code": "(shop/nap)", "profile": true}));
    assert_has(&reply, &["% shop/nap, most at src/shop.clj:23 in java.lang.Thread.sleep"]);
}
