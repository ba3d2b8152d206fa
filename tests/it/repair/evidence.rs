//! Repair goes by the text before an edit, by real arities and by names, and refuses what is no slip of closers.

use serde_json::json;

use super::{check, refusal};
use crate::support::runtimes::Runtime;
use crate::support::{Answer, Mcp, World, assert_has, assert_reply, expect};

const CART: &str = "(ns cart)\n\n(defn total [cart]\n  (let [prices (map :price cart)]\n    (prn prices)\n    \
                    (reduce + prices)))\n\n(defn size [cart]\n  (count cart))\n";

/// Reads `before` as `src/cart.clj`, makes one call, and gives the answer and the file.
fn edit(world: &World, before: &str, tool: &str, mut arguments: serde_json::Value) -> (Answer, String) {
    let mut client = world.client();
    world.write("src/cart.clj", before);
    client.ok("read_file", json!({"path": "src/cart.clj", "collapsed": false}));
    arguments["file_path"] = "src/cart.clj".into();
    (client.call(tool, arguments), world.read("src/cart.clj"))
}

#[test]
fn a_doubled_line_is_refused() {
    assert_reply(
        refusal(&CART.replace("    (reduce + prices)))\n", &"    (reduce + prices)))\n".repeat(2))),
        expect!["line 7, column 1: this line repeats the one above. Without the copy, the delimiters balance"],
    );
    for lines in ["(defn size [cart]\n", "  (let [prices (map :price cart)]\n    (prn prices)\n"] {
        assert_has(&refusal(&CART.replace(lines, &lines.repeat(2))), &["Without the copy"]);
    }
    let entries =
        [":a {:level :off}", ":b {:level :on}}", ":c {:level :off}", ":b {:level :on}}"].join("\n           ");
    assert_has(&refusal(&format!("(def config\n  {{:rules {{{entries}\n   :x 1}})\n")), &["the key :b twice"]);
}

#[test]
fn a_lost_line_is_refused() {
    assert_reply(
        refusal("(deftest a\n  (async done\n    (go)))\n  (async done\n    (go2)))"),
        expect![
            "line 5, column 11: `)` closes nothing. Code may be lost or cut off at or before line 3: the form is whole before its last lines. If none is, `)` at line 3, column 10 is extra"
        ],
    );
    refusal("(defn a []\n  (println 1))\n  (println 2))\n");
    for line in
        ["(defn size [cart]\n", "(defn total [cart]\n", "  (let [prices (map :price cart)]\n", "  (count cart))\n"]
    {
        refusal(&CART.replace(line, ""));
    }
}

#[test]
fn code_that_was_cut_off_is_refused() {
    assert_reply(
        refusal(&CART[..CART.find("    (prn").unwrap()]),
        expect![
            "line 4, column 3: `(` is never closed. Code may be lost or cut off at or before line 4: a form lacks a part that it usually has, and a name is bound and never used. If none is, `))` is missing at line 4, column 34"
        ],
    );
    for rest in ["ce cart)]", "ces)\n", "uce + ", "  (count"] {
        refusal(&CART[..CART.find(rest).unwrap()]);
    }
}

#[test]
fn a_definition_by_a_librarys_macro_is_judged_as_a_defn_is() {
    refusal("(s/defn total :- s/Int\n  \"Sums a cart.\"\n  [cart :- Cart]\n");
    refusal("(s/defn total :- s/I\n");
    check(&["(s/defn total :- s/Int\n  [cart :- Cart]\n  (reduce + (map :price cart))«)»\n"]);
}

#[test]
fn short_code_that_lacks_its_last_closers_is_not_taken_for_a_cut() {
    check(&[
        "(defn add [a b]\n  (+ a b)«)»\n",
        "(defn add [a b]\n  (+ a b«))»\n",
        "(defn greet [name]\n  (println \"Hello\" name)«)»\n",
        "(ns a)\n\n(defn f [x]\n  (let [y (inc x)]\n    (* y 2)«))»\n",
        "(ns a\n  (:require [clojure.string :as str])«)»\n\n(def x 1)\n",
        "(deftest adds\n  (is (= 3 (add 1 2)))«)»\n",
        "(defn sign [n]\n  (cond\n    (pos? n) 1\n    (neg? n) -1\n    :else 0)«)»\n",
        "(defn size [xs]\n  (if (empty? xs)\n    0\n    (inc (size (rest xs))))«)»\n",
        "(defn names [users]\n  (->> users\n       (filter :active)\n       (map :name))«)»\n",
        "(def config\n  {:port 80\n   :host \"h\"}«)»\n",
        "(defn f []\n  42«)»\n",
        "(ns a«)»\n\n(def x 1)\n",
    ]);
}

#[test]
fn a_key_that_is_one_column_off_hides_no_spare_closer() {
    for indent in ["  ", "    "] {
        check(&[
            &format!("(defn f [x]\n  {{:a 1\n   :b 2\n{indent}:c 3}})‹)›"),
            &format!("(defn f [x]\n  {{:a (g x)\n   :b (g 2)\n{indent}:c (g 3)}})‹)›\n"),
            &format!("(def m\n  {{:host \"h\"\n{indent}:port port}})‹)›\n"),
        ]);
    }
}

#[test]
fn a_closer_goes_where_it_leaves_no_name_unbound() {
    check(&["(let [a (frob 1«)» b (nudge a)] (+ a b))", "(defn f [x]\n  (let [y (g x«)» z (h y 1)] z))"]);
}

#[test]
fn the_repair_of_a_text_edit_lies_in_its_new_text() {
    let (world, before) = (World::new(), "(defn drop! [db id]\n  (delete! db (where :id id) {:limit 1}))\n");
    let after = before.replace(":id id", ":id (parse id)");
    let change =
        |old: &str, new: &str| edit(&world, before, "file_edit", json!({"old_string": old, "new_string": new}));
    assert_eq!(change("(where :id id)", "(where :id (parse id)").1, after);
    assert_eq!(change("(where :id id)", "(where :id (parse id)))").1, after);
    // Here the closer may be meant for either place.
    let (answer, file) = change("(delete! db (where :id id)", "(delete! db (where :id (parse id)");
    assert_reply(
        answer.text,
        expect![[r#"
        The delimiters of the edited file cannot be repaired: line 2, column 3: `new_string` does not open and close what `old_string` does
        Nothing was written to <root>/project/src/cart.clj."#]],
    );
    assert_eq!(file, before);
}

#[test]
fn the_text_before_an_edit_shows_what_was_cut_off() {
    let (world, cut) = (World::new(), &CART[..CART.find("    (reduce").unwrap()]);
    let form = &cut[cut.find("(defn").unwrap()..];
    let calls = [
        ("file_write", json!({"content": cut})),
        ("file_write", json!({"content": CART.replace("    (reduce + prices)))\n", "")})),
        ("file_write", json!({"content": "(ns cart)\n(defn sum [xs] (apply + xs"})),
        ("file_edit", json!({"old_string": "\n    (reduce + prices)))", "new_string": ""})),
        (
            "clojure_edit",
            json!({"operation": "replace", "form_type": "defn", "form_identifier": "total", "content": form}),
        ),
    ];
    let replies = calls.map(|(tool, arguments)| {
        let (answer, file) = edit(&world, CART, tool, arguments);
        assert_eq!((answer.is_error, &*file), (true, CART), "{}", answer.text);
        answer.text
    });
    assert_reply(
        replies.join("\n"),
        expect![[r#"
            The delimiters of `content` cannot be repaired: line 5, column 16: `(reduce + prices))) (defn size [cart] (count cart))` was here, and its delimiters went with it. Send all of the code, balanced
            Nothing was written to <root>/project/src/cart.clj.
            The delimiters of `content` cannot be repaired: line 5, column 16: `(reduce + prices)))` was here, and its delimiters went with it. Send all of the code, balanced
            Nothing was written to <root>/project/src/cart.clj.
            The delimiters of `content` cannot be repaired: line 2, column 27: the text ends inside a form, and lacks `size`, so it seems cut off. Send all of it, balanced
            Nothing was written to <root>/project/src/cart.clj.
            The delimiters of the edited file cannot be repaired: line 5, column 16: `(reduce + prices)))` was here, and its delimiters went with it. Send all of the code, balanced
            Nothing was written to <root>/project/src/cart.clj.
            The delimiters of `content` cannot be repaired: line 3, column 16: `(reduce + prices)))` was here, and its delimiters went with it. Send all of the code, balanced
            Nothing was written to <root>/project/src/cart.clj."#]],
    );
    let shorter = CART.replace("    (prn prices)\n", "");
    assert_eq!(
        edit(&world, CART, "file_write", json!({"content": shorter.replace("prices)))", "prices))")})).1,
        shorter
    );
}

#[test]
fn the_arities_of_the_project_place_a_closer() {
    let world = World::new();
    let before = "(ns cart (:require [db]))\n(defn clean [] nil)\n";
    let content = "(defn clean [] (db/purge! (db/stale-ids 1 {:dry-run true}))";
    let arguments =
        json!({"operation": "replace", "form_type": "defn", "form_identifier": "clean", "content": content});
    for (definitions, meant) in [
        ("(defn stale-ids [n]) (defn purge! [ids options])", "(db/stale-ids 1) {:dry-run true}))"),
        ("(defn stale-ids [n options]) (defn purge! [ids])", "(db/stale-ids 1 {:dry-run true})))"),
    ] {
        world.write("src/db.clj", format!("(ns db) {definitions}"));
        assert_has(&edit(&world, before, "clojure_edit", arguments.clone()).1, &[meant]);
    }
}

#[test]
fn the_arities_of_the_repl_decide_what_runs_and_nothing_runs_if_two_readings_fit() {
    let world = World::new();
    let _jvm = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.eval("(ns shop) (def db (atom 1)) (def runs (atom 0))");
    let mut run = |definitions: &str, code: &str| {
        client.eval(definitions);
        client.call("clojure_eval", json!({"code": code})).text
    };
    let code = "(purge! (stale-ids @db {:dry-run true})";
    let both = "(defn stale-ids ([db] [db]) ([db options] [db])) (defn purge! [ids & [options]] (swap! runs inc))";
    let replies = [
        run("(defn stale-ids [db] [db]) (def purge! (fn [ids options] options))", code),
        run("(defn stale-ids [db options] options) (defn purge! [ids] ids)", code),
        run(both, code),
        run(both, &format!("(str {code}")),
        run(both, "(map inc (stale-ids @db"),
    ];
    assert_reply(
        replies.join("\n\n"),
        expect![[r#"
        ;; Repaired: added `)` at line 1, column 23. The code that ran:
        (purge! (stale-ids @db) {:dry-run true})
        => {:dry-run true}

        ;; Repaired: added `)` at line 1, column 40. The code that ran:
        (purge! (stale-ids @db {:dry-run true}))
        => {:dry-run true}

        The code does not read, so nothing ran: line 1, column 1: the delimiters do not balance, and two readings fit. Send the one you mean:
        (purge! (stale-ids @db {:dry-run true}))
        (purge! (stale-ids @db) {:dry-run true})

        The code does not read, so nothing ran: line 1, column 1: the delimiters do not balance, and two readings fit. Send the one you mean:
        (str (purge! (stale-ids @db {:dry-run true})))
        (str (purge! (stale-ids @db)) {:dry-run true})

        ;; Repaired: added `))` at line 1, column 24. The code that ran:
        (map inc (stale-ids @db))
        => (2)"#]],
    );
    for code in [
        "(defn pick [a & more] a) (pick (pick (swap! runs inc) 2)",
        "(spit \"log\" (str (swap! runs inc) :append true)",
    ] {
        assert_has(&run(both, code), &["two readings fit"]);
    }
    assert_has(&run(both, "(spit \"log\" (str 1 2)"), &["(str 1 2))"]);
    assert_eq!(client.eval("@runs"), "0");
}

#[test]
fn code_that_was_lost_is_found_in_the_middle_of_a_long_text() {
    let others = "(defn other [x] (inc x))\n".repeat(200);
    let with = |form: &str| format!("{others}{form}\n{others}");
    let (whole, cut) = ("(defn f [x]\n  (when (pos? x)\n    (dec x)))", "(defn f [x]\n    (dec x)))");
    let refusal = clj_mcp::syntax::repair::ensure_nothing_lost(&with(whole), &with(cut)).unwrap_err();
    assert_reply(
        refusal.to_string(),
        expect![
            "line 201, column 11: `(when (pos? x)` was here, and its delimiters went with it. Send all of the code, balanced"
        ],
    );
    assert!(clj_mcp::syntax::repair::ensure_nothing_lost(&with(whole), &with(&format!("{whole})"))).is_ok());
}
