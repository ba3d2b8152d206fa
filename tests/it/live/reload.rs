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
                Removed shapes/old-part, shapes/tried, the method area :old.
                shapes/box still holds instances of the old shapes.Box. Stop it if it runs, and make its value anew."#]],
        );
        let state = "[box (extent box) server scratch part (area {:shape :dot}) (area {:shape :repl}) (user/held)
                      (w/postwalk inc 1) (postwalk inc 2) (resolve 'tried) (get-method area :old)]";
        let state = client.ok("clojure_eval", json!({"code": state, "ns": "shapes"}));
        assert_masked(
            &state,
            expect![[r#"
                => [#box 4 :running 1 2 0 9 #{:there} 2 3 nil nil]"#]],
        );

        world.write("src/shapes.clj", edited.replace("(extent [this])", "(extent [this]) (weight [this])"));
        assert_masked(
            reload(client),
            expect![[r#"
                Reloaded shapes.
                shapes/box still holds instances of the old shapes.Box. Stop it if it runs, and make its value anew.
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
                shapes/box still holds instances of the old shapes.Box. Stop it if it runs, and make its value anew."#]],
        );
        world.write("src/shapes.clj", shapes.replace("[clojure.string :as lib]", "clojure.string"));
        assert_masked(
            failed_reload(client),
            expect![[r#"
                Loading shapes failed at src/shapes.clj:12
                RuntimeException: No such namespace: lib
                Fix it and call again, which loads the rest.
                shapes/box still holds instances of the old shapes.Box. Stop it if it runs, and make its value anew."#]],
        );
        world.write("src/shapes.clj", shapes);
        assert_masked(
            reload(client),
            expect![[r#"
            Reloaded shapes.
            shapes/box still holds instances of the old shapes.Box. Stop it if it runs, and make its value anew."#]],
        );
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
    let jvm = world.nrepl(Runtime::OldJvm);
    world.client().eval("(require 'high) (System/setProperty \"user.dir\" \"/srv/box\")");
    world.kill_daemon();
    world.write("src/low.clj", "(ns low) (defmacro n [] 2)");
    let mut client = world.client();
    // Unlike a container's, this process can be seen, so its port file would pass for that of a moved folder.
    client.ok("clojure_repl", json!({"action": "attach", "port": jvm.port}));
    assert_masked(reload(&mut client), expect!["Reloaded low, high."]);
    assert_eq!(client.eval("high/n"), "2");
}

#[test]
fn runs_no_form_twice_and_loses_no_var() {
    let world = World::with_files(
        r#"
        ;;- src/app.clj
        (ns app (:require [potemkin :refer [defprotocol+ defrecord+]]))
        (def config 1)
        (defonce starts (atom 0))
        (def server (let [config 2] (swap! starts inc)))
        (defprotocol+ Sized (extent [x]))
        (defrecord+ Box [] Sized (extent [_] 1))
        (when-not (resolve 'fallback) (def fallback 3))
        (defmacro once [field] (let [name (symbol (str "get-" field))] (when-not (resolve name) `(def ~name 4))))
        (once price)
        ;;- src/listed.clj
        (ns listed)
        (def a 1) (def b 2)
        (assert (= '#{a b} (set (keys (ns-publics *ns*)))))
        (def c 3)
        "#,
    );
    let _jvm = with_jars(&world, &["potemkin", "riddley", "clj-tuple"]);
    let client = &mut world.client();
    client.eval("(require 'app 'listed)");
    world.write("src/app.clj", world.read("src/app.clj").replace("(def config 1)\n", ""));
    world.write("src/listed.clj", world.read("src/listed.clj").replace("(def b 2)", "").replace("a b", "a"));
    assert_masked(
        reload(client),
        expect![[r#"
        Reloaded app, listed.
        Removed app/config, listed/b."#]],
    );
    assert_eq!(
        client.eval("[@app/starts (app/extent (app/->Box)) #'app/fallback app/get-price]"),
        "[2 1 #'app/fallback 4]"
    );
}

/// A server that has `dev` and Debian's jars of these libraries on its classpath.
fn with_jars(world: &World, libraries: &[&str]) -> runtimes::Nrepl {
    let jars: String = libraries.iter().map(|name| format!(":/usr/share/java/{name}.jar")).collect();
    let classpath = format!("src:dev:{}{jars}", runtimes::DEBIAN_CLASSPATH);
    let arguments = ["-XX:TieredStopAtLevel=1", "-cp", &classpath, "clojure.main", "-m", "nrepl.cmdline"];
    runtimes::Nrepl::start(world.program("/usr/bin/java").args(arguments))
}

#[test]
fn runs_no_script_and_says_what_a_reload_cannot_do() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {}
        ;;- src/db.clj
        (ns db) (defonce resets (atom 0))
        ;;- src/pinned.clj
        (ns ^{:clojure.tools.namespace.repl/load false} pinned) (def n 1)
        ;;- src/my-util.clj
        (ns my-util)
        ;;- dev/user.clj
        (ns user (:require db)) (def system nil)
        ;;- dev/reset_db.clj
        (ns reset-db (:require db)) (swap! db/resets inc)
        ;;- scripts/seed.clj
        (ns seed (:require db)) (swap! db/resets inc)
        "#,
    );
    let _jvm = with_jars(&world, &[]);
    let client = &mut world.client();
    client.eval(r#"(require 'pinned) (run! load-file ["dev/reset_db.clj" "scripts/seed.clj"]) (def system :running)"#);
    world.write("src/db.clj", world.read("src/db.clj") + "; A comment.");
    world.write("src/pinned.clj", world.read("src/pinned.clj").replace('1', "2"));
    let mut replies = vec![reload(client)];
    assert_eq!(client.eval("[@db/resets system pinned/n]"), "[2 :running 1]");

    world.write("src/pinned.clj", world.read("src/pinned.clj").replace('2', "1"));
    world.write("deps.edn", "{:deps {}}");
    world.write("src/fresh.clj", "(ns fresh (:require my-util))");
    replies.push(client.err("clojure_reload", json!({"namespaces": ["fresh"]})));
    world.write("src/fresh.clj", "(ns fresh)");
    replies.push(reload(client));
    assert_masked(
        replies.join("\n--\n"),
        expect![[r#"
        Reloaded db, user.
        Kept the value of user/system.
        Not run again, as they are scripts: reset-db, seed. `namespaces` loads one.
        Changed, but marked not to be reloaded: pinned.
        --
        Loading fresh failed at src/fresh.clj:1
        java.io.FileNotFoundException: Could not locate my_util__init.class, my_util.clj or my_util.cljc on classpath. Please check that namespaces with dashes use underscores in the Clojure file name.
        If that is a library's namespace, the REPL must be started with the alias or profile that has it.
        A new JVM's `require` would not find my-util in src/my-util.clj.
        deps.edn changed since the REPL started, which needs a restart.
        --
        Loaded fresh.
        deps.edn changed since the REPL started, which needs a restart."#]],
    );
}

#[test]
fn keeps_guarded_methods_runs_no_script_of_defs_and_names_old_code_in_the_background() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {}
        ;;- src/db.clj
        (ns db (:import (java.util.concurrent Executors TimeUnit)))
        (defonce wipes (atom 0)) (defn wipe [_] (swap! wipes inc)) (defn defrag! [] (wipe 0))
        (defmulti area :kind) (defprotocol Named (label [x]))
        (defonce installed (do (defmethod area :dot [_] 0) true))
        (when-not (extends? Named String) (extend-type String Named (label [_] :text)))
        (defmethod area :gone [_] 1)
        (defonce begun (promise)) (defonce gate (promise))
        (defn work [] (begun 1) @gate) (defonce worker (doto (Thread. work "worker") .start))
        (defn job []) (defonce pool (doto (Executors/newScheduledThreadPool 1) (.scheduleAtFixedRate job 1 1 TimeUnit/DAYS)))
        (defn on-change [& _]) (defonce watched (doto (atom 0) (add-watch :k on-change)))
        ;;- dev/seed.clj
        (ns seed (:require db)) (def result (db/wipe :all))
        ;;- dev/tidy.clj
        (ns tidy (:require db)) (db/defrag!)
        ;;- dev/aids.clj
        (ns aids (:require db)) (def wipe #(db/wipe %))
        "#,
    );
    let _jvm = with_jars(&world, &[]);
    let client = &mut world.client();
    client.eval("(require 'seed 'tidy 'aids) @db/begun");
    world.write("src/db.clj", world.read("src/db.clj").replace("(defmethod area :gone [_] 1)", ""));
    assert_masked(
        reload(client),
        expect![[r#"
            Reloaded db, aids.
            Removed the method area :gone.
            db/watched still holds old code of db. Stop it if it runs, and make its value anew.
            db/pool still holds old code of db. Stop it if it runs, and make its value anew.
            These threads run old code until they are started anew: worker in db/work.
            Not run again, as they are scripts: seed, tidy. `namespaces` loads one."#]],
    );
    assert_eq!(client.eval(r#"[@db/wipes (db/area {:kind :dot}) (db/label "")]"#), "[2 0 :text]");
    client.eval("(db/gate 1) (.join db/worker) (.shutdownNow db/pool) (remove-watch db/watched :k) nil");
    assert_masked(reload(client), expect!["Nothing to reload: no loaded namespace has changed on disk."]);
}

#[test]
fn says_when_a_running_jetty_serves_old_code() {
    let world = World::with_files(
        r#"
        ;;- src/routes.clj
        (ns routes) (defn app [_] {:status 200 :body "one"})
        ;;- dev/user.clj
        (ns user (:require routes [ring.adapter.jetty :as jetty]))
        (defonce server (atom nil))
        (defn start [] (reset! server (jetty/run-jetty routes/app {:host "127.0.0.1" :port 0 :join? false})))
        (defn stop [] (.stop @server))
        (defn fetch [] (slurp (str (.getURI @server))))
        "#,
    );
    let jars = "ring-core ring-jetty-adapter ring-servlet servlet-api jetty9-server jetty9-util jetty9-http jetty9-io";
    let _jvm = with_jars(&world, &Vec::from_iter(jars.split(' ')));
    let client = &mut world.client();
    client.eval("(start) nil");
    world.write("src/routes.clj", world.read("src/routes.clj").replace("one", "two"));
    let mut replies = vec![reload(client), reload(client)];
    assert_eq!(client.eval("(fetch)"), r#""one""#);

    let client = &mut world.client_with(&[":reload-stop-fn", "user/stop", ":reload-start-fn", "user/start"]);
    world.write("src/routes.clj", world.read("src/routes.clj").replace("two", "three"));
    replies.push(reload(client));
    assert_eq!(client.eval("(fetch)"), r#""three""#);
    assert_masked(
        replies.join("\n--\n"),
        expect![[r#"
        Reloaded routes, user.
        user/server still holds old code of routes. To restart, evaluate (user/stop) (user/start)
        --
        Nothing to reload: no loaded namespace has changed on disk.
        user/server still holds old code of routes. To restart, evaluate (user/stop) (user/start)
        --
        Stopped the system with user/stop.
        Reloaded routes, user.
        Started the system with user/start."#]],
    );
}

#[test]
fn clj_reloads_marks_and_hooks_are_honoured() {
    // The stand-in has the var in which clj-reload keeps what `init` was given, with its defaults.
    let Project { world, client, .. } = &mut attached(
        Runtime::OldJvm,
        "
        ;;- src/clj_reload/core.clj
        (ns clj-reload.core)
        (def ^:dynamic *config* '{:no-reload #{listed} :unload-hook before-ns-unload :reload-hook after-ns-reload})
        ;;- src/listed.clj
        (ns listed) (def n 1)
        ;;- src/marked.clj
        (ns ^:clj-reload/no-reload marked) (def n 1)
        ;;- src/kept.clj
        (ns kept)
        ^:clj-reload/keep (def form 1) (def ^:clj-reload/keep named 1) (def n 1)
        ^:clj-reload/keep (defrecord Box []) (defonce box (->Box))
        (defn before-ns-unload [] (println 'before n)) (defn after-ns-reload [] (println 'after n))
        ",
    );
    client.eval("(require 'clj-reload.core 'listed 'marked 'kept)");
    for path in ["src/listed.clj", "src/marked.clj", "src/kept.clj"] {
        world.write(path, world.read(path).replace('1', "2"));
    }
    assert_masked(
        reload(client),
        expect![[r#"
        Reloaded kept.
        Changed, but marked not to be reloaded: listed, marked.
        Output:
        before 1
        after 2"#]],
    );
    assert_eq!(
        client.eval("[listed/n marked/n kept/form kept/named kept/n (= kept/box (kept/->Box))]"),
        "[1 1 1 1 2 true]"
    );
}

#[test]
fn says_when_a_system_holds_old_code_or_was_built_from_old_values() {
    // The stand-ins have the marks by which the real libraries' systems were seen to be known.
    let Project { world, client, .. } = &mut attached(
        Runtime::OldJvm,
        "
        ;;- src/integrant/core.clj
        (ns integrant.core)
        (defmulti init-key (fn [key _] key))
        (defn init [config] (with-meta (into {} (for [[key value] config] [key (init-key key value)])) {::origin config}))
        ;;- src/com/stuartsierra/component.clj
        (ns com.stuartsierra.component) (defrecord SystemMap [])
        ;;- src/system.edn
        1
        ;;- src/config.clj
        (ns config) (def port 1)
        ;;- src/parts.clj
        (ns parts (:require [integrant.core :as ig]))
        (defmethod ig/init-key :port [_ port] (+ port 1)) (defrecord Store [])
        ;;- src/dev.clj
        (ns dev (:require config parts [integrant.core :as ig] [com.stuartsierra.component :as component]))
        (def keyed nil) (def mapped nil)
        (defn reset []
          (alter-var-root #'keyed (constantly (ig/init {:port config/port})))
          (alter-var-root #'mapped (constantly (component/map->SystemMap {:store (parts/->Store)}))))
        ",
    );
    client.eval("(require 'dev) (dev/reset)");
    let mut change = |path: &str| {
        world.write(path, world.read(path).replace('1', "2"));
        let reply = reload(client);
        client.eval("(dev/reset)");
        reply
    };
    assert_masked(
        ["src/parts.clj", "src/config.clj", "src/system.edn"].map(&mut change).join("\n--\n"),
        expect![[r#"
        Reloaded parts, dev.
        Kept the value of dev/keyed, dev/mapped.
        dev/keyed (Integrant) still holds old code of parts. To restart, evaluate (dev/reset)
        dev/mapped (Component) still holds instances of the old parts.Store. To restart, evaluate (dev/reset)
        --
        Reloaded config, dev.
        Kept the value of dev/keyed, dev/mapped.
        dev/keyed (Integrant) may have been built from the old config, though it holds no old code. To restart, evaluate (dev/reset)
        dev/mapped (Component) may have been built from the old config, though it holds no old code. To restart, evaluate (dev/reset)
        --
        Nothing to reload: no loaded namespace has changed on disk.
        dev/keyed (Integrant) may have been built from the old src/system.edn, though it holds no old code. To restart, evaluate (dev/reset)
        dev/mapped (Component) may have been built from the old src/system.edn, though it holds no old code. To restart, evaluate (dev/reset)"#]],
    );
}
