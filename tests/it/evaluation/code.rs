//! Code that needs repair, and the helpers for exploring.

use serde_json::json;

use super::{failure, managed, success};
use crate::support::*;

#[test]
fn a_repair_is_announced_and_a_guess_is_not_run() {
    let (_world, mut client) = managed();
    assert_masked(
        success(&mut client, "(+ 1 (* 2 3"),
        expect![[r#"
            ;; Repaired: added `))` at line 1, column 12. The code that ran:
            (+ 1 (* 2 3))
            => 7"#]],
    );
    assert_masked(
        failure(&mut client, "(/ 1 (* 2 0"),
        expect![[r#"
            ArithmeticException: Divide by zero
              at user/eval (REPL:1)
            ;; Repaired: added `))` at line 1, column 12. The code that ran:
            (/ 1 (* 2 0))"#]],
    );
    assert_masked(
        success(&mut client, "(when false\n(println :launch)\n(println :report))\n"),
        expect![[r#"
            => nil"#]],
    );
    assert_masked(
        failure(&mut client, "(def ran 1)\n(def s \"open)"),
        expect![[r#"
            The code does not read, so nothing ran: line 2, column 8: this string has no closing quote. Add one, or write a quote inside a string as \""#]],
    );
    assert_eq!(client.eval("(resolve 'ran)"), "nil");
}

#[test]
fn the_exploring_helpers_print_their_answers() {
    let (world, mut client) = managed();
    world.write_files(
        r#"
        ;;- src/zoo.clj
        (ns zoo "Animals.")
        (defn feed-zebra "Feeds it." {:added "2.1"} [hay] hay)
        (def zebras 3)
        "#,
    );
    client.eval("(require 'zoo '[clojure.spec.alpha :as s]) (s/def ::age pos-int?)");
    let mut helper = |call: &str| success(&mut client, &format!("(clj-mcp.repl-tools/{call})"));
    assert_masked(
        helper("help"),
        expect![[r#"
            (complete prefix) - Completions of a prefix: a namespace's vars, namespaces, `ns/prefix` vars, or bare names.
            (describe-spec spec) - The description of a clojure.spec.alpha spec.
            (doc-namespace namespace) - A namespace's docstring.
            (doc-symbol sym) - A var's doc, arglists, spec and history.
            (find-symbols pattern) - The public vars whose names hold a substring or match a regex.
            (help) - This list.
            (list-ns) - The loaded namespaces.
            (list-vars namespace) - A namespace's public vars, with their arglists and docs.
            (source-symbol sym) - A var's source.
            => nil"#]],
    );
    assert_masked(
        helper("list-vars 'zoo"),
        expect![[r#"
            feed-zebra ([hay])
              Feeds it.
            zebras
            Total: 2 vars
            => nil"#]],
    );
    assert_masked(
        helper("doc-symbol 'zoo/feed-zebra"),
        expect![[r#"
            zoo/feed-zebra
              Arglists: ([hay])
              Doc: Feeds it.
              Added: 2.1
            => nil"#]],
    );
    assert_masked(
        helper("doc-namespace 'zoo"),
        expect![[r#"
            Animals.
            => nil"#]],
    );
    assert_masked(
        helper("source-symbol 'zoo/feed-zebra"),
        expect![[r#"
            (defn feed-zebra "Feeds it." {:added "2.1"} [hay] hay)
            => nil"#]],
    );
    assert_masked(
        helper("describe-spec ::age"),
        expect![[r#"
            pos-int?
            => nil"#]],
    );
    assert_masked(
        helper("find-symbols #\"^mapca\""),
        expect![[r#"
            clojure.core/mapcat
            Total: 1 matches
            => nil"#]],
    );
    assert_masked(
        helper("complete \"clojure.string/up\""),
        expect![[r#"
            clojure.string/upper-case
            Total: 1 completions
            => nil"#]],
    );
    assert_masked(
        helper("complete \"mapca\""),
        expect![[r#"
            mapcat
            Total: 1 completions
            => nil"#]],
    );

    // These print Clojure's own text, which differs by version.
    for (call, expected) in [
        ("list-ns", "clojure.string\n"),
        ("list-vars 'clojure.string", "blank? ([s])"),
        ("doc-symbol \"map\"", "Added: 1.0"),
        ("doc-namespace 'clojure.string", "String utilities"),
        ("source-symbol 'when", "(defmacro when"),
    ] {
        assert_has(&helper(call), &[expected, "=> nil"]);
    }
    assert_has(&success(&mut client, "(repl/doc inc)"), &["clojure.core/inc"]);
}

#[test]
fn a_call_that_names_no_repl_of_the_project_is_told_how_to_get_one() {
    let world = World::new();
    let mut client = world.client();
    assert_masked(
        failure(&mut client, "1"),
        expect![[r#"
            No REPL is selected for <root>/project, so nothing ran. `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
    assert_masked(
        client.err("clojure_eval", json!({"code": "1", "repl": "other"})),
        expect![[r#"
            This project has no REPL named other (it has: none). `clojure_repl` with action `start` launches one, and `list_nrepl_ports` finds those that run."#]],
    );
    let port = fake_nrepl::fake_nrepl(|_, _| false);
    assert_masked(
        client.err("clojure_eval", json!({"code": "1", "repl": "other", "port": port})),
        expect!["Give a REPL's name or a `port`, not both."],
    );
}
