//! Replies that help: hints, shapes, images, taps and folded logs.

use serde_json::json;

use super::{await_output, failure, managed, success, timed_out};
use crate::support::*;

#[test]
fn replies_say_what_a_model_needs_next() {
    let (_world, mut client) = managed();
    run_each([errors_help, large_values_have_a_shape, images_and_taps_arrive, logs_are_folded], |case| {
        case(&mut client)
    });
}

fn errors_help(client: &mut Shim) {
    for (code, hint) in [
        ("(redcue + [1])", "Did you mean reduce?"),
        ("(str/join [1])", "It needs (require '[clojure.string :as str])."),
        ("(clojure.string/joinn [1])", "Did you mean clojure.string/join?"),
        ("(UUID/randomUUID)", "It needs (import 'java.util.UUID)."),
        ("(clojure.string/trim 1 2)", "trim takes [s]."),
        ("(.lenght \"a\")", "String has length()."),
        ("(java.io.File.)", "File(String, String)"),
        ("(inc \"a\")", "ClassCastException: String cannot be cast to Number\n"),
    ] {
        assert_has(&failure(client, code), &[hint]);
    }
    client.eval("(dosync (alter @#'clojure.core/*loaded-libs* conj 'clojure.inspector)) nil");
    assert_has(&failure(client, "(clojure.inspector/atom? 1)"), &["It needs (require 'clojure.inspector :reload)."]);
    client.eval("(defn nap [] (Thread/sleep 90000))");
    assert_has(&timed_out(client, "(nap)"), &["\n  at user/nap (REPL:1)"]);
}

fn large_values_have_a_shape(client: &mut Shim) {
    let code = r#"{:users (for [id (range 900)] (cond-> {:id id :name (str "u" id)} (odd? id) (assoc :tags #{:a})))
                   :endless (range) :last :here}"#;
    assert_masked(
        success(client, code),
        expect![[r#"
        => map of 3
          :users seq of 900
            each map of 2 to 3
              :id Long: 0, 1
              :name String: "u0", "u1"
              :tags (in 450 of 900) set of 1
                each Keyword: :a
          :endless seq of more than 10000
            each Long: 0, 1
          :last Keyword: :here
        ;; Too large to print. (clj-mcp.runtime/held 1) is this value, for `get-in`, `take` or `prn`."#]],
    );
    assert_eq!(client.eval("(:name (last (:users (clj-mcp.runtime/held 1))))"), "\"u899\"");
    let cyclic = success(client, "(let [cell (atom nil)] (reset! cell {:self cell}))");
    assert!(cyclic.len() < 2000 && cyclic.contains(":self Atom"), "{cyclic}");
}

fn images_and_taps_arrive(client: &mut Shim) {
    let answer = client.call("clojure_eval", json!({"code": "(java.awt.image.BufferedImage. 2 2 1)"}));
    let image = &answer.result["content"][1];
    assert!(image["mimeType"] == "image/png" && image["data"].as_str().unwrap().starts_with("iVBORw0K"), "{answer:?}");
    client.eval("(tap> {:step 1}) (tap> nil)");
    await_output(client, "2. nil");
    assert_masked(
        client.ok("repl_output", json!({"pattern": "step"})),
        expect![[r#"
        [Taps in REPL default]
        1. {:step 1}"#]],
    );
}

fn logs_are_folded(client: &mut Shim) {
    client.eval("(defn save! [] (throw (IllegalStateException. \"no disk\")))");
    let code = r#"(do (try (save!) (catch Exception e (.printStackTrace e)))
                      (dotimes [n 2000] (.println System/err (str "request " n))))"#;
    let mut reply = success(client, code);
    eventually("the note", || {
        reply += &success(client, "1");
        reply.contains(";; The process logged java.lang.IllegalStateException: no disk.").then_some(())
    });
    let search = |client: &mut Shim, pattern| client.ok("repl_output", json!({"pattern": pattern}));
    eventually("the last line", || search(client, "^request 1999$").ends_with("\nrequest 1999").then_some(()));
    let log = client.ok("repl_output", json!({}));
    assert_has(&log, &["no disk\n  at user/save! (REPL:1)\n", "request 1999"]);
    assert_lacks(&log, &["clojure.lang", "nrepl"]);
    assert_has(&client.err("repl_output", json!({"pattern": "("})), &["`pattern` is no regex"]);
}
