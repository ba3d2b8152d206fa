//! What lies around a file: platforms, modules, libraries and clj-kondo's config.

use std::io::Write;

use super::*;
use crate::support::runtimes::Runtime;

#[test]
fn each_side_of_a_cljc_file_is_checked_and_clojurescript_has_its_own_rules() {
    let world = World::with_files(
        r#"
        ;;- src/both.cljc
        (ns both (:require #?(:clj [clojure.java.io :as io]) [clojure.string :as str]))
        (defn only-jvm [] (io/file "a"))
        (defn fine [] #?(:clj (Math/abs 1) :cljs (js/Math.abs (clj->js 1))))
        (defn neither [] (str/jion))
        #?(:clj (defn split [a] a) :cljs (defn split [a b] b))
        (split 1)
        ;;- src/jvm_only.cljc
        (ns jvm-only)
        (slurp "a")
        ;;- src/macros.clj
        (ns macros)
        (defmacro twice [form] `(do ~form ~form))
        ;;- src/page.cljs
        (ns page (:require ["react" :as react] [goog.string :as gstr] [both]) (:require-macros [macros :refer [twice]]))
        (defn f [event] (react/createElement event.target (gstr/trim js/document.title) #js {:a (both/split 1 2)}))
        (extend-type string ICounted (-count [_] 0))
        (twice (slurp "a"))
        (both/split 1)"#,
    );
    assert_reply(
        check(&world),
        expect![[r#"
        exit 1
        --- stdout
        src/both.cljc:2:20: error: In ClojureScript: io is no alias, namespace or class here.
        src/both.cljc:4:19: error: clojure.string has no jion. Did you mean join?
        src/both.cljc:6:2: error: In ClojureScript: both/split is called with 1 argument, but takes 2: [a b]
        src/page.cljs:4:9: error: slurp is not defined.
        src/page.cljs:5:2: error: both/split is called with 1 argument, but takes 2: [a b]
        5 errors in 4 files.
    "#]],
    );
}

#[test]
fn each_module_sees_its_own_namespaces_and_those_of_its_local_roots() {
    let world = World::with_files(
        r#"
        ;;- api/deps.edn
        {:deps {my/common {:local/root "../common"}}}
        ;;- api/src/app/config.clj
        (ns app.config) (defn port [])
        ;;- api/src/app/main.clj
        (ns app.main (:require [app.config :as config] [app.util :as util] [app.gone]))
        (config/port) (util/twice) (config/queue)
        ;;- common/deps.edn
        {}
        ;;- common/src/app/util.clj
        (ns app.util) (defn twice [x])
        ;;- worker/deps.edn
        {}
        ;;- worker/src/app/config.clj
        (ns app.config) (defn port [name]) (defn queue [])
        ;;- worker/src/app/main.clj
        (ns app.main (:require [app.config :as config]))
        (config/port :a) (config/queue)"#,
    );
    assert_reply(
        check(&world),
        expect![[r#"
            exit 1
            --- stdout
            api/src/app/main.clj:1:69: error: There is no namespace app.gone.
            api/src/app/main.clj:2:16: error: app.util/twice is called with 0 arguments, but takes 1: [x]
            api/src/app/main.clj:2:29: error: app.config has no queue.
            3 errors in 5 files.
        "#]],
    );
}

#[test]
fn a_file_must_lie_where_require_looks_unless_it_is_no_code_of_the_project() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {:paths ["src" "resources"]}
        ;;- src/my-shop/cart.clj
        (ns my-shop.cart)
        ;;- src/shop/order.clj
        (ns shop.orders)
        ;;- src/shop/whole.clj
        (ns shop.whole (:require [clojure.string :as str]))
        (load "part")
        (from-part)
        ;;- src/shop/part.clj
        (in-ns 'shop.whole)
        (defn from-part [] (str/trim ""))
        ;;- resources/clj-kondo.exports/my/shop/hooks/shop.clj
        (ns hooks.shop) (inc)
        ;;- resources/template.clj
        (ns {{name}}.core)
        ;;- eastwood.clj
        (disable-warning {:linter :all})
        ;;- tidy.bb
        (json/parse-string "1")
        ;;- project.clj
        (defproject shop "1")"#,
    );
    assert_reply(
        check(&world),
        expect![[r#"
        exit 1
        --- stdout
        src/my-shop/cart.clj:1:5: error: `require` cannot find my-shop.cart in this file. Move it to my_shop/cart.clj under src.
        src/shop/order.clj:1:5: error: `require` cannot find shop.orders in this file. Move it to shop/orders.clj under src, or name it shop.order.
        2 errors in 8 files.
    "#]],
    );
}

#[test]
fn a_declared_jar_is_read_with_the_config_that_it_exports() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {:deps {com.acme/tool {:mvn/version "1.2"} org.apache/lang {:local/root "/usr/share/java/commons-lang3.jar"}}}
        ;;- src/a.clj
        (ns a (:require [acme.tool :as tool]) (:import (org.apache.commons.lang3 StringUtils)))
        (tool/run) (tool/runn 1)
        (tool/given [x 1] (inc x) y)
        (StringUtils/isBlank "") (StringUtils/isBlnk "")"#,
    );
    let before = check(&world);
    let path = world.write(world.home.join(".m2/repository/com/acme/tool/1.2/tool-1.2.jar"), "");
    let mut jar = zip::ZipWriter::new(std::fs::File::create(path).unwrap());
    for (name, text) in [
        ("acme/tool.clj", "(ns acme.tool) (defn run [job]) (defmacro given [& all] (cons 'let all))"),
        ("clj-kondo.exports/com.acme/tool/config.edn", "{:lint-as {acme.tool/given clojure.core/let}}"),
    ] {
        jar.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        jar.write_all(text.as_bytes()).unwrap();
    }
    jar.finish().unwrap();
    world.write("deps.edn", world.read("deps.edn") + "\n");
    assert_reply(
        before + &check(&world),
        expect![[r#"
        exit 1
        --- stdout
        src/a.clj:4:27: error: org.apache.commons.lang3.StringUtils has no static member isBlnk. Did you mean isBlank?
        1 error in 1 file. Not checked, as their source was not found: calls into acme.tool.
        exit 1
        --- stdout
        src/a.clj:2:2: error: acme.tool/run is called with 0 arguments, but takes 1: [job]
        src/a.clj:2:13: error: acme.tool has no runn. Did you mean run?
        src/a.clj:3:27: error: y is not defined.
        src/a.clj:4:27: error: org.apache.commons.lang3.StringUtils has no static member isBlnk. Did you mean isBlank?
        4 errors in 1 file.
    "#]],
    );
}

#[test]
fn a_repl_shows_the_libraries_that_no_build_file_names() {
    let world = World::with_files(";;- src/a.clj\n(ns a (:require [nrepl.misc :as misc]))\n(misc/uuid 1)");
    let mut client = world.client();
    let before = client.ok("clojure_check", json!({}));
    let _jvm = world.nrepl(Runtime::OldJvm);
    client.eval("1");
    assert_reply(
        format!("{before}\n--\n{}", client.ok("clojure_check", json!({}))),
        expect![[r#"
        No findings in 1 file. Not checked, as their source was not found: calls into nrepl.misc.
        --
        1 error in 1 file.
        src/a.clj:2 error: nrepl.misc/uuid is called with 1 argument, but takes 0: []"#]],
    );
}

#[test]
fn the_config_and_the_hints_of_clj_kondo_apply() {
    let world = World::with_files(
        r#"
        ;;- .clj-kondo/config.edn
        {:lint-as {far/defhandler clojure.core/defn}
         :linters {:unused-namespace {:level :off}
                   :private-call {:level :warning}
                   :unresolved-symbol {:exclude [injected (a/query)]}}
         :config-in-ns {legacy {:linters {:invalid-arity {:level :off}}}}
         :output {:exclude-files ["^generated/"]}}
        ;;- a.clj
        (ns a (:require [far] [clojure.set :as set] [legacy]))
        (far/defhandler home [request] (prn reqest))
        (home)
        (defn query [_])
        (query (injected anything)) injected
        (legacy/old)
        #_:clj-kondo/ignore (inc)
        #_{:clj-kondo/ignore [:invalid-arity]} (inc missing 2)
        ^:clj-kondo/ignore (dec)
        ;;- legacy.clj
        (ns legacy) (defn- old [] (inc))
        ;;- own.clj
        (ns own {:clj-kondo/config '{:linters {:unresolved-symbol {:level :info}}}}) missing
        ;;- generated/b.clj
        (inc)"#,
    );
    assert_reply(
        check(&world),
        expect![[r#"
            exit 1
            --- stdout
            a.clj:2:37: error: reqest is not defined. Did you mean request?
            a.clj:3:2: error: a/home is called with 0 arguments, but takes 1: [request]
            a.clj:6:2: warning: legacy/old is private. Make it public, or use #'legacy/old.
            a.clj:8:45: error: missing is not defined.
            own.clj:1:78: info: missing is not defined.
            3 errors, 1 warning, 1 remark in 4 files. Not checked, as their source was not found: calls into far.
        "#]],
    );
}

#[test]
fn what_a_library_or_a_tool_gives_a_meaning_is_no_error() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {:aliases {:docs {:extra-paths ["."]}}}
        ;;- eastwood.clj
        (disable-warning {:linter :deprecations})
        ;;- src/my/plugin.clj
        (ns my.plugin)
        (defprotocol Hook (run [hook]))
        (defmacro defplugin [id] (list 'def (symbol (name id)) (keyword id)))
        ;;- src/my/feed.clj
        (ns my.feed (:require [clojure+.test] [clojure.data.xml :as xml] [my.plugin :refer [defplugin]]))
        (xml/alias-uri 'sitemap "urn:sitemap")
        (def tags [::sitemap/url ::mistake/url])
        (defplugin my.plugin/feed)
        (def step (fn [a] a))
        (alter-var-root #'step (constantly +))
        (step 1 2)
        ;;- test/my/feed_test.clj
        (ns my.feed-test (:require [clojure.spec.alpha :as s] [clojure.test :refer [is]] [my.plugin :as plugin]))
        (s/def ::name strnig?)
        (is (match? {} (plugin/gone)))
        (is (thrown? clojure.lang.ArityException (inc 1 2 3)))
        ;;- src/my/open.clj
        (ns my.open)
        (eval '(def made 1))
        (defn f [decoder] [made decoedr])
        ;;- src/my/foreign.clj
        (ns my.foreign (:import (my.plugin Hook)))
        (defn make [] (intern (create-ns 'foreign) 'x (reify Hook (run [_] foreign/x))))
        ;;- src/my/view.cljs
        (ns my.view)
        (defn A [props] (A.))
        ;;- src/my/shape.clj
        (ns my.shape {:clj-kondo/config '{:lint-as {far/with-let clojure.core/let}}} (:require [far]))
        (far/with-let [timer 1] timer (finally (prn timer)))
        (defn area [bounds] (far/get-prop buonds :width) (far/given bounde (inc bounde)))"#,
    );
    assert_reply(
        check(&world),
        expect![[r#"
            exit 1
            --- stdout
            src/my/feed.clj:3:26: error: mistake is no alias, namespace or class here.
            src/my/open.clj:3:25: error: decoedr is not defined. Did you mean decoder?
            src/my/shape.clj:3:35: error: buonds is not defined. Did you mean bounds?
            test/my/feed_test.clj:2:15: error: strnig? is not defined. Did you mean string??
            test/my/feed_test.clj:3:17: error: my.plugin has no gone.
            5 errors in 8 files. Not checked, as their source was not found: calls into clojure+.test, clojure.data.xml, clojure.spec.alpha and 1 more.
        "#]],
    );
}

#[test]
fn a_file_that_joins_a_namespace_joins_that_of_its_own_module() {
    let world = World::new();
    for (module, parameters) in [("one", "[]"), ("two", "[x]")] {
        world.write(format!("{module}/deps.edn"), "{}");
        world.write(format!("{module}/src/a.clj"), "(ns a) (load \"a_more\")");
        world.write(format!("{module}/src/a_more.clj"), format!("(in-ns 'a) (defn f {parameters})"));
        world.write(format!("{module}/src/b.clj"), "(ns b (:require [a])) (a/f)");
    }
    assert_reply(
        check(&world),
        expect![[r#"
        exit 1
        --- stdout
        two/src/b.clj:1:24: error: a/f is called with 0 arguments, but takes 1: [x]
        1 error in 6 files.
    "#]],
    );
}

#[test]
fn advice_is_the_same_however_many_findings_need_it() {
    let world = World::with_files(";;- src/my/text.clj\n(ns my.text)\n(defn shout [])");
    for n in 0..100 {
        world.write(format!("src/n{n}.clj"), format!("(ns n{n}) (text/shout) (shout)"));
    }
    let printed = check(&world);
    assert_eq!(printed.matches("Require it: [my.text :as text].").count(), 100, "{printed}");
    assert_eq!(printed.matches("require [my.text :refer [shout]].").count(), 100, "{printed}");
}
