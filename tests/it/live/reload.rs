//! `clojure_reload`.

use serde_json::json;

use super::{Project, attached};
use crate::support::runtimes::Runtime;
use crate::support::*;

#[track_caller]
fn reload(client: &mut impl Mcp) -> String {
    client.ok("clojure_reload", json!({}))
}

#[track_caller]
fn failed_reload(client: &mut impl Mcp) -> String {
    client.err("clojure_reload", json!({}))
}

/// `a.top` needs `m.mid-dle`, which needs `z.base`. All but `a.idle` are loaded.
fn chain() -> Project {
    let mut project = attached(
        Runtime::OldJvm,
        "
        ;;- src/z/base.clj
        (ns z.base) (def n 1)
        ;;- src/m/mid_dle.cljc
        (ns m.mid-dle (:require #?(:clj [z.base :as b]))) (def n #?(:clj (* 10 b/n)))
        ;;- src/a/top.clj
        (ns a.top (:require (m [mid-dle :refer [n]]))) (def total (inc n))
        ;;- src/a/idle.clj
        (ns a.idle (:require z.base)) (System/exit 1)
        ;;- src/a/apart.clj
        (ns a.apart)
        ",
    );
    project.client.eval("(require 'a.top 'a.apart)");
    project
}

#[test]
fn reloads_dependents_in_order_and_nothing_that_was_not_loaded() {
    let Project { world, client, .. } = &mut chain();
    assert_masked(reload(client), expect!["Nothing to reload: no loaded namespace has changed on disk."]);
    world.write("src/a/apart.clj", world.read("src/a/apart.clj"));
    world.write("src/z/base.clj", "(ns z.base) (def n 2)");
    assert_masked(reload(client), expect!["Reloaded z.base, m.mid-dle, a.top."]);
    assert_eq!(client.eval("[a.top/total (find-ns 'a.idle)]"), "[21 nil]");
}

#[test]
fn dependents_that_a_plain_require_left_behind_are_reloaded() {
    let Project { world, client, .. } = &mut chain();
    world.write("src/z/base.clj", "(ns z.base) (def n 3)");
    client.eval("(require 'z.base :reload)");
    assert_masked(reload(client), expect!["Reloaded z.base, m.mid-dle, a.top."]);
}

#[test]
fn named_namespaces_and_files_are_loaded_even_from_off_the_classpath() {
    let Project { world, client, .. } = &mut chain();
    world.write_files(
        r#"
        ;;- extra/off/helper.clj
        (ns off.helper) (def h 7)
        ;;- extra/off/path.clj
        (ns off.path (:require [off.helper :as h])) (println "got" h/h)
        "#,
    );
    let asked = client.ok("clojure_reload", json!({"namespaces": ["extra/off/path.clj", "a.apart", "clojure.zip"]}));
    assert_masked(
        &asked,
        expect![[r#"
            Reloaded a.apart.
            Loaded clojure.zip, off.helper, off.path.
            Output:
            got 7"#]],
    );
    let missing = client.err("clojure_reload", json!({"namespaces": ["no.such\") (System/exit 1"]}));
    assert_masked(
        &missing,
        expect![[r#"
            Loading no.such") (System/exit 1 failed
            The REPL has no file for the namespace no.such") (System/exit 1.
            Fix it and call again, which loads the rest."#]],
    );
}

#[test]
fn a_file_that_does_not_load_is_reported_with_its_line_and_cause() {
    let Project { world, client, .. } = &mut chain();
    let mut with_base = |text: &str| {
        world.write("src/z/base.clj", text);
        failed_reload(client)
    };
    assert_masked(
        with_base("(ns z.base)\n\n(def n\n  (oops))"),
        expect![[r#"
            Loading z.base failed at src/z/base.clj:4
            RuntimeException: Unable to resolve symbol: oops in this context
            Fix it and call again, which loads the rest."#]],
    );
    assert_masked(
        with_base("(ns z.base)\n(def n 4)\n(defn f ["),
        expect![[r#"
            Loading z.base failed at src/z/base.clj:3
            RuntimeException: EOF while reading, starting at line 3
            Fix it and call again, which loads the rest."#]],
    );
    assert_masked(
        with_base("\u{feff}(ns z.base)"),
        expect![[r#"
            Loading z.base failed at src/z/base.clj:1
            The file starts with a byte order mark. Remove it.
            Fix it and call again, which loads the rest."#]],
    );
    assert_masked(
        with_base("(ns z.base (:require a.top))"),
        expect![[r#"
            Nothing was loaded, since these namespaces require each other: a.top -> m.mid-dle -> z.base -> a.top"#]],
    );
    world.write("src/z/base.clj", "(ns z.base) (def n 5)");
    assert_masked(reload(client), expect!["Reloaded z.base, m.mid-dle, a.top."]);
    assert_eq!(client.eval("a.top/total"), "51");
}

#[test]
fn a_reload_that_fails_midway_is_taken_up_again() {
    let Project { world, client, .. } = &mut chain();
    world.write("src/z/base.clj", "(ns z.base) (def n :text)");
    assert_masked(
        failed_reload(client),
        expect![[r#"
            Loading m.mid-dle failed at src/m/mid_dle.cljc:1
            ClassCastException: Keyword cannot be cast to Number
            Fix it and call again, which loads the rest.
            Reloaded z.base."#]],
    );
    assert_masked(
        failed_reload(client),
        expect![[r#"
            Loading m.mid-dle failed at src/m/mid_dle.cljc:1
            ClassCastException: Keyword cannot be cast to Number
            Fix it and call again, which loads the rest."#]],
    );
    world.write("src/z/base.clj", "(ns z.base) (def n 5)");
    assert_masked(reload(client), expect!["Reloaded z.base, m.mid-dle, a.top."]);
    assert_eq!(client.eval("a.top/total"), "51");
}

#[test]
fn a_namespace_whose_file_was_deleted_is_unloaded() {
    let Project { world, client, .. } = &mut chain();
    std::fs::remove_file(world.project.join("src/a/apart.clj")).unwrap();
    assert_masked(reload(client), expect!["Unloaded the deleted a.apart."]);
    assert_eq!(client.eval("(find-ns 'a.apart)"), "nil");
}

const SHAPES: &str = r##"
;;- src/shapes.clj
(ns shapes (:require [clojure.string :as lib]))
(defprotocol Sized (extent [this]))
(defrecord Box [side] Sized (extent [_] side))
(defonce box (->Box 4)) (defmethod print-method Box [_ out] (.write out "#box"))
(defmulti area :kind)
(defmethod area :dot [_] 0)
(defmethod area :old [_] 1)
(defn start [] (def server :running))
(defn moved [] :here)
(defn tried [] 1)
(defn doomed [] 1)
(defn user [] (doomed))
(load "shapes_part")
;;- src/shapes_part.clj
(in-ns 'shapes) (def part 1) (def old-part 1)
;;- src/other.clj
(ns other) (defn moved [] :there)
"##;

#[test]
fn keeps_running_state_and_drops_what_the_file_dropped() {
    for runtime in [Runtime::OldJvm, Runtime::NewJvm] {
        let Project { world, client, .. } = &mut attached(runtime, SHAPES);
        client.eval("(require 'shapes) (shapes/start) (defmethod shapes/area :repl [_] 9) (def held #'shapes/user)");
        let at_the_repl = "(def scratch 1) (defn tried [] 2) (require '[clojure.walk :as w :refer [postwalk]])";
        client.ok("clojure_eval", json!({"code": at_the_repl, "ns": "shapes"}));

        let edited = world
            .read("src/shapes.clj")
            .replace("[clojure.string :as lib]", "[clojure.set :as lib] [other :refer [moved]]")
            .replace("(defmulti area :kind)", "(defmulti area :shape)")
            .replace("(defmethod area :old [_] 1)", "")
            .replace("(defn moved [] :here)", "")
            .replace("(defn tried [] 1)", "")
            .replace("(defn user [] (doomed))", "(defn user [] (lib/union (doomed) #{(moved)}))")
            .replace("(defn doomed [] 1)", "(defn doomed [] #{})");
        world.write("src/shapes.clj", &edited);
        world.write("src/shapes_part.clj", "(in-ns 'shapes) (def part 2)");
        assert_masked(
            reload(client),
            expect![[r#"
                Reloaded shapes.
                Loaded other.
                Removed shapes/old-part, shapes/tried, the method area :old."#]],
        );
        let state = "[box (extent box) server scratch part (area {:shape :dot}) (area {:shape :repl}) (user/held)
                      (w/postwalk inc 1) (postwalk inc 2) (resolve 'tried) (get-method area :old)]";
        let state = client.ok("clojure_eval", json!({"code": state, "ns": "shapes"}));
        assert_masked(
            &state,
            expect![[r#"
                => [#box 4 :running 1 2 0 9 #{:there} 2 3 nil nil]
                *======== shapes | clj ========*"#]],
        );

        world.write("src/shapes.clj", edited.replace("(extent [this])", "(extent [this]) (weight [this])"));
        assert_masked(
            reload(client),
            expect![[r#"
                Reloaded shapes.
                Changed protocols, which instances made earlier do not implement: shapes/Sized."#]],
        );
    }
}

#[test]
fn what_a_new_jvm_would_refuse_fails_although_the_old_var_or_alias_is_around() {
    for runtime in [Runtime::OldJvm, Runtime::NewJvm] {
        let Project { world, client, .. } = &mut attached(runtime, SHAPES);
        client.eval("(require 'shapes)");
        let shapes = world.read("src/shapes.clj").replace("(doomed))", "(lib/trim (doomed)))");
        world.write("src/shapes.clj", shapes.replace("(defn doomed [] 1)", ""));
        assert_masked(
            failed_reload(client),
            expect![[r#"
                Loading shapes failed at src/shapes.clj:12
                RuntimeException: Unable to resolve symbol: doomed in this context
                Fix it and call again, which loads the rest.
                Removed shapes/doomed."#]],
        );
        world.write("src/shapes.clj", shapes.replace("[clojure.string :as lib]", "clojure.string"));
        assert_masked(
            failed_reload(client),
            expect![[r#"
                Loading shapes failed at src/shapes.clj:12
                RuntimeException: No such namespace: lib
                Fix it and call again, which loads the rest."#]],
        );
        world.write("src/shapes.clj", shapes);
        assert_masked(reload(client), expect!["Reloaded shapes."]);
    }
}

#[test]
fn a_repl_in_a_container_is_reloaded_through_its_own_paths() {
    let world = World::with_files(
        "
        ;;- src/low.clj
        (ns low) (defmacro n [] 1)
        ;;- src/high.clj
        (ns high (:require low)) (def n (low/n))
        ",
    );
    let _jvm = world.nrepl(Runtime::OldJvm);
    world.client().eval("(require 'high) (System/setProperty \"user.dir\" \"/srv/box\")");
    world.kill_daemon();
    world.write("src/low.clj", "(ns low) (defmacro n [] 2)");
    let mut client = world.client();
    assert_masked(reload(&mut client), expect!["Reloaded low, high."]);
    assert_eq!(client.eval("high/n"), "2");
}
