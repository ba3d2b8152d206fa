//! An edit's reply, and the hook's, says what that edit broke.

use serde_json::Value;

use super::*;

fn shop() -> World {
    World::with_files(
        "
        ;;- deps.edn
        {}
        ;;- src/shop/cart.clj
        (ns shop.cart)
        (defrecord Line [price])
        (defn total [cart] (count cart))
        (defn old [] (already-wrong))
        ;;- src/shop/web.clj
        (ns shop.web (:require [shop.cart :as cart] [far.html :as html]) (:import (shop.cart Line)))
        (defn page [c] (cart/total c))
        (defn pages [c] (-> c cart/total inc))
        (defn row [] (Line. 1))
        (defn view [c] (html/render (cart/total c)))
        (defn old [] (cart/never))
        ;;- test/shop/cart_test.clj
        (ns shop.cart-test (:require [clojure.test :refer :all] [shop.cart :refer [total]]))
        (deftest empty-cart (is (zero? (total []))))
        (comment (total []))",
    )
}

#[test]
fn an_edit_names_the_callers_that_it_broke_and_no_older_fault() {
    let world = shop();
    let mut client = world.client();
    let (mut rows, before) = (String::new(), world.read("src/shop/cart.clj"));
    for (old, new) in [
        ("(count cart)", "(count (seq cart))"),
        ("(count cart)", "(count crat)"),
        ("total [cart]", "total [cart tip]"),
        ("total [cart]", "total [cart & more]"),
        ("defn total", "defn- total"),
        ("defn total", "defn totals"),
        ("[price]", "[price amount]"),
        ("Line", "Item"),
        ("(ns shop.cart)", "(ns shop.basket)"),
    ] {
        rows += &format!("> {new}\n{}\n", edit(&mut client, "src/shop/cart.clj", old, new));
        world.write("src/shop/cart.clj", &before);
    }
    assert_reply(
        rows,
        expect![[r#"
        > (count (seq cart))

        > (count crat)
        New: 1 error.
        src/shop/cart.clj:3 error: crat is not defined. Did you mean cart?
        > total [cart tip]
        New: 4 errors.
        src/shop/web.clj:2,3 test/shop/cart_test.clj:2 error: shop.cart/total is called with 1 argument, but takes 2: [cart tip]
        src/shop/web.clj:5 error (not certain): shop.cart/total is called with 1 argument, but takes 2: [cart tip]
        > total [cart & more]

        > defn- total
        New: 5 errors.
        src/shop/web.clj:2,3 test/shop/cart_test.clj:1,2 error: shop.cart/total is private. Make it public, or use #'shop.cart/total.
        src/shop/web.clj:5 error (not certain): shop.cart/total is private. Make it public, or use #'shop.cart/total.
        > defn totals
        New: 5 errors.
        src/shop/web.clj:2,3,5 test/shop/cart_test.clj:1,2 error: shop.cart has no total. Did you mean totals?
        > [price amount]
        New: 1 error.
        src/shop/web.clj:4 error: The constructor of shop.cart.Line is given 1 argument, but takes 2.
        > Item
        New: 2 errors.
        src/shop/web.clj:1,4 error (not certain): shop.cart has no Line.
        > (ns shop.basket)
        New: 3 errors.
        src/shop/cart.clj:1 error: `require` cannot find shop.basket in this file. Move it to shop/basket.clj under src, or name it shop.cart.
        src/shop/web.clj:1 test/shop/cart_test.clj:1 error: There is no namespace shop.cart.
    "#]],
    );
}

#[test]
fn a_caller_that_another_program_has_just_written_counts() {
    let world = shop();
    let mut client = world.client();
    client.ok("clojure_check", json!({}));
    world.write("src/shop/web.clj", "(ns shop.web)");
    world.write("src/shop/job.clj", "(ns shop.job (:require [shop.cart :refer :all]))\n(old)");
    client.ok("read_file", json!({"path": "src/shop/cart.clj"}));
    let replace = json!({"file_path": "src/shop/cart.clj", "form_type": "defn", "form_identifier": "old",
                         "operation": "replace", "content": "(defn old [x] x)"});
    assert_reply(
        findings_in(client.ok("clojure_edit", replace)),
        expect![[r#"
        New: 1 error.
        src/shop/job.clj:2 error: shop.cart/old is called with 0 arguments, but takes 1: [x]"#]],
    );
}

/// Changes a file between the hook's two events, as Claude Code does from a subfolder, and gives what Claude is told.
fn through_hook(world: &World, flags: &[&str], tool: &str, path: &str, text: &str) -> String {
    let send = |name: &str| {
        let event = json!({"hook_event_name": name, "tool_name": tool, "cwd": world.project.join("src"), "tool_response": {},
                           "tool_input": {"file_path": world.project.join(path), "content": text}});
        world.run_with_input(&[&["hook"], flags].concat(), event.to_string()).ok()
    };
    send("PreToolUse");
    world.write(path, text);
    let answer: Value = serde_json::from_str(&send("PostToolUse")).unwrap_or_default();
    answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
}

#[test]
fn the_hook_starts_the_daemon_and_tells_claude_what_broke() {
    let mut world = shop();
    world.set_env("CLAUDE_PROJECT_DIR", world.project.clone());
    let (cart, before) = ("src/shop/cart.clj", world.read("src/shop/cart.clj"));
    assert_eq!(through_hook(&world, &["--no-check"], "Write", "src/a.clj", "(ns a) (inc)"), "");
    assert!(world.status()["pid"].is_null());
    let replies = [
        through_hook(&world, &[], "Edit", cart, &before.replace("[cart] (count cart))", "[] (count [])")),
        through_hook(&world, &[], "Write", cart, &before),
        through_hook(&world, &["--no-revert"], "Edit", cart, &format!("{before}(total)")),
        through_hook(&world, &[], "Write", "src/shop/new.clj", "(ns shop.new) (str/trim \"\")"),
    ];
    assert_reply(
        replies.join("\n--\n"),
        expect![[r#"
        Repaired the delimiters of <root>/project/src/shop/cart.clj: added `)` at line 3, column 26. Check that you meant this.
        New: 4 errors.
        src/shop/web.clj:2,3,5 test/shop/cart_test.clj:2 error: shop.cart/total is called with 1 argument, but takes 0: []
        --

        --
        New: 1 error.
        src/shop/cart.clj:5 error: shop.cart/total is called with 0 arguments, but takes 1: [cart]
        --
        New: 1 error.
        src/shop/new.clj:1 error: str is no alias, namespace or class here. Require it: [clojure.string :as str]."#]],
    );
}

#[test]
fn the_hook_still_repairs_when_the_daemon_cannot_answer() {
    let mut world = shop();
    world.set_env("CLJ_MCP_HOME", world.write("not-a-folder", ""));
    assert_reply(
        through_hook(&world, &[], "Edit", "src/a.clj", "(def a missing)\n(defn f [x]\n  (inc x)\n"),
        expect![
            "Repaired the delimiters of <root>/project/src/a.clj: added `)` at line 3, column 10. Check that you meant this."
        ],
    );
}

#[test]
fn values_implementations_and_other_dialects_count_as_callers() {
    let files = r#"
        ;;- src/a.clj
        (ns a)
        (defn total [cart] cart)
        (defprotocol Priced (price [item]))
        ;;- src/b.cljc
        (ns b (:require [a]))
        (def totals (map a/total []))
        (def item (reify a/Priced (price [_] 1)))
        (def other #?(:bb (a/total []) :default 1))
        ;;- bin/run
        #!/usr/bin/env bb
        (require '[a])
        (a/total [])"#;
    let world = World::new();
    let mut client = world.client();
    let changes = [
        ("[cart]", "[cart tip]"),
        ("[cart]", "[cart & tips]"),
        ("defn total", "defmacro total"),
        ("(price ", "(cost "),
    ];
    let replies = changes.map(|(old, new)| {
        world.write_files(files);
        format!("> {new}\n{}\n", edit(&mut client, "src/a.clj", old, new))
    });
    assert_reply(
        replies.concat(),
        expect![[r#"
            > [cart tip]
            New: 2 errors, 1 warning.
            bin/run:3 error: a/total is called with 1 argument, but takes 2: [cart tip]
            src/b.cljc:4 error (not certain): In Clojure: a/total is called with 1 argument, but takes 2: [cart tip]
            src/b.cljc:2 warning (not certain): a/total is used as a value here, and its parameters are now [cart tip].
            > [cart & tips]

            > defmacro total
            New: 1 error.
            src/b.cljc:2 error (not certain): In Clojure: a/total is a macro, so it has no value. Call it in a `fn`.
            > (cost 
            New: 1 error.
            src/b.cljc:3 error (not certain): In Clojure: a has no price.
        "#]],
    );
    assert_reply(
        edit(&mut client, "bin/run", "[])", ")"),
        expect![[r#"
        New: 1 error.
        bin/run:3 error: a/total is called with 0 arguments, but takes 1: [cart]"#]],
    );
}

#[test]
fn a_file_that_is_too_large_to_analyse_is_named_and_never_passed() {
    let world = shop();
    let filler = format!(";; {}\n", "x".repeat(1 << 10)).repeat(8 << 10);
    world.write(
        "src/shop/big.clj",
        format!("(ns shop.big (:require [shop.cart :as cart]))\n(cart/total 1 2)\n{filler}(def last-one 1)"),
    );
    world.write("src/shop/small.clj", "(ns shop.small (:require [shop.big :as big]))\nbig/last-one");
    let mut client = world.client();
    let rename = json!({"operation": "rename", "symbol": "shop.cart/total", "to": "sum"});
    let replies = [
        client.ok("clojure_check", json!({"path": "src/shop/big.clj"})),
        edit(&mut client, "src/shop/big.clj", "total 1 2", "total 1 2 3"),
        client.ok("clojure_refactor", rename),
        client.ok("clojure_check", json!({"path": "src/shop/small.clj"})),
        client.ok("clojure_lookup", json!({"symbol": "shop.cart/old", "show": "usages"})),
        client.err("clojure_refactor", json!({"operation": "rename", "symbol": "shop.big/last-one", "to": "x"})),
    ];
    assert_reply(
        replies.join("\n"),
        expect![[r#"
            No findings in 0 files. Not checked, as over 8 MiB or unreadable: src/shop/big.clj.
            Not checked, as the file is over 8 MiB.
            Renamed shop.cart/total to sum: 7 places in 3 files.
            Not searched, as over 8 MiB or unreadable: src/shop/big.clj.
            No findings in 1 file.
            shop.cart/old  src/shop/cart.clj:4
            0 usages in 0 files.
            Not searched, as over 8 MiB or unreadable: src/shop/big.clj.
            Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files.
            src/shop/big.clj is over 8 MiB, which is too large for this.
            Nothing was changed."#]],
    );
}

#[test]
fn a_definition_that_comes_or_changes_is_held_to_the_calls_that_were_wrong_already() {
    let world = shop();
    let mut client = world.client();
    let replies = [
        ("(defn old", "(defn- never [] 1)\n(defn old"),
        ("defn- never []", "defn never [x]"),
        ("never [x]", "never [x y]"),
        ("never [x y] 1", "never [x y] 2"),
        ("never [x y]", "never []"),
    ]
    .map(|(old, new)| format!("> {old}\n{}", edit(&mut client, "src/shop/cart.clj", old, new)));
    assert_reply(
        replies.join("\n"),
        expect![[r#"
        > (defn old
        New: 1 error.
        src/shop/web.clj:6 error: shop.cart/never is private. Make it public, or use #'shop.cart/never.
        > defn- never []
        New: 1 error.
        src/shop/web.clj:6 error: shop.cart/never is called with 0 arguments, but takes 1: [x]
        > never [x]
        New: 1 error.
        src/shop/web.clj:6 error: shop.cart/never is called with 0 arguments, but takes 2: [x y]
        > never [x y] 1

        > never [x y]
    "#]],
    );
}
