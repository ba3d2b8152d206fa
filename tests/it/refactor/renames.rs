use super::*;
use crate::support::expect;

#[test]
fn a_var_is_renamed_however_it_is_named_and_its_calls_stay_aligned() {
    let fixture = r##"
        ;;- src/shop/cart.clj
        (ns shop.cart)
        (declare total)
        (defn total "The total of a cart." [cart tax] (total (rest cart)
                                                             tax))
        (defmacro twice [c] `(* 2 (total ~c 0)))
        (defn other [total] (inc total))
        ;;- src/shop/page.clj
        (ns shop.page (:require [shop.cart :as cart :refer [total]]))
        (defn show [c]
          (let [n (cart/total c
                              0)]
            [#'total (requiring-resolve 'shop.cart/total) :total
             (map total [c]
                  [n])]))
        ;;- src/shop/other.clj
        (ns shop.other)
        (defn total [] 'total)
        ;;- config.edn
        {:handler shop.cart/total}"##;
    check(
        fixture,
        rename("shop.cart/total", "sum-up-all"),
        expect![[r#"
        Renamed shop.cart/total to sum-up-all: 9 places in 2 files.
        Not changed, in text, config or quoted code: config.edn:1, src/shop/cart.clj:3
        ;;- src/shop/cart.clj
        (ns shop.cart)
        (declare sum-up-all)
        (defn sum-up-all "The total of a cart." [cart tax] (sum-up-all (rest cart)
                                                                       tax))
        (defmacro twice [c] `(* 2 (sum-up-all ~c 0)))
        (defn other [total] (inc total))
        ;;- src/shop/page.clj
        (ns shop.page (:require [shop.cart :as cart :refer [sum-up-all]]))
        (defn show [c]
          (let [n (cart/sum-up-all c
                                   0)]
            [#'sum-up-all (requiring-resolve 'shop.cart/sum-up-all) :total
             (map sum-up-all [c]
                  [n])]))"#]],
    );
}

#[test]
fn a_use_that_a_local_would_capture_is_qualified() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn old [] 1)
        (defn f [fresh] (+ fresh (old)))"##;
    check(
        fixture,
        rename("a/old", "fresh"),
        expect![[r#"
        Renamed a/old to fresh: 2 places in 1 file.
        ;;- src/a.clj
        (ns a)
        (defn fresh [] 1)
        (defn f [fresh] (+ fresh (a/fresh)))"#]],
    );
}

#[test]
fn a_name_that_is_in_use_is_refused() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn old [] (count []))"##;
    check(
        fixture,
        rename("a/old", "count"),
        expect![[r#"
        count already means clojure.core/count in src/a.clj:2. Choose another name, or rename that first.
        Nothing was changed."#]],
    );
}

#[test]
fn a_name_of_the_core_that_is_not_used_is_excluded() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a
          (:require [clojure.string]))
        (defn old [] 1)"##;
    check(
        fixture,
        rename("a/old", "update"),
        expect![[r#"
        Renamed a/old to update: 1 place in 1 file.
        ;;- src/a.clj
        (ns a
          (:refer-clojure :exclude [update])
          (:require [clojure.string]))
        (defn update [] 1)"#]],
    );
}

#[test]
fn a_record_takes_its_constructors_and_imports_along() {
    let fixture = r##"
        ;;- src/my_geo/dot.clj
        (ns my-geo.dot)
        (defrecord Dot [x])
        (def all [(->Dot 1) (map->Dot {}) (Dot. 1) (new Dot 1) (Dot/create {}) #my_geo.dot.Dot{:x 1}])
        ;;- src/b.clj
        (ns b (:require [my-geo.dot :as d :refer [->Dot]]) (:import (my_geo.dot Dot)))
        (defn f [^Dot p] [(instance? my_geo.dot.Dot p) (->Dot 1) (d/map->Dot {})])"##;
    check(
        fixture,
        rename("my-geo.dot/Dot", "Point"),
        expect![[r#"
        Renamed my-geo.dot/Dot to Point: 13 places in 2 files.
        ;;- src/b.clj
        (ns b (:require [my-geo.dot :as d :refer [->Point]]) (:import (my_geo.dot Point)))
        (defn f [^Point p] [(instance? my_geo.dot.Point p) (->Point 1) (d/map->Point {})])
        ;;- src/my_geo/dot.clj
        (ns my-geo.dot)
        (defrecord Point [x])
        (def all [(->Point 1) (map->Point {}) (Point. 1) (new Point 1) (Point/create {}) #my_geo.dot.Point{:x 1}])"#]],
    );
}

#[test]
fn a_protocols_method_is_renamed_in_its_implementations() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defprotocol Shape (area [s]))
        ;;- src/b.clj
        (ns b (:require [a]))
        (defrecord Box [] a/Shape (area [_] 1))
        (extend-protocol a/Shape nil (area [_] 0))
        (extend String a/Shape {:area count})
        (defn f [s] [(a/area s) (.area s) {:area 1}])"##;
    check(
        fixture,
        rename("a/area", "size"),
        expect![[r#"
        Renamed a/area to size: 5 places in 2 files.
        Not changed, in text, config or quoted code: src/b.clj:5
        ;;- src/a.clj
        (ns a)
        (defprotocol Shape (size [s]))
        ;;- src/b.clj
        (ns b (:require [a]))
        (defrecord Box [] a/Shape (size [_] 1))
        (extend-protocol a/Shape nil (size [_] 0))
        (extend String a/Shape {:size count})
        (defn f [s] [(a/size s) (.area s) {:area 1}])"#]],
    );
}

#[test]
fn both_sides_of_a_cljc_file_and_clojurescript_callers_change() {
    let fixture = r##"
        ;;- src/a.cljc
        (ns a)
        #?(:clj (defn now [] 1) :cljs (defn now [] 2))
        ;;- src/b.cljs
        (ns b (:require [a :refer [now]]))
        (js/console.log (now))"##;
    check(
        fixture,
        rename("a/now", "today"),
        expect![[r#"
        Renamed a/now to today: 4 places in 2 files.
        ;;- src/a.cljc
        (ns a)
        #?(:clj (defn today [] 1) :cljs (defn today [] 2))
        ;;- src/b.cljs
        (ns b (:require [a :refer [today]]))
        (js/console.log (today))"#]],
    );
}

#[test]
fn another_modules_namespace_of_the_same_name_is_left_alone() {
    let fixture = r##"
        ;;- one/deps.edn
        {}
        ;;- one/src/app/config.clj
        (ns app.config)
        (def port 1)
        ;;- two/deps.edn
        {}
        ;;- two/src/app/config.clj
        (ns app.config)
        (def port 2)
        ;;- two/src/app/main.clj
        (ns app.main (:require [app.config :as config]))
        (inc config/port)"##;
    check(
        fixture,
        json!({"operation": "rename", "symbol": "config/port", "to": "http-port", "file_path": "two/src/app/main.clj"}),
        expect![[r#"
            Renamed app.config/port to http-port: 2 places in 2 files.
            ;;- two/src/app/config.clj
            (ns app.config)
            (def http-port 2)
            ;;- two/src/app/main.clj
            (ns app.main (:require [app.config :as config]))
            (inc config/http-port)"#]],
    );
}

#[test]
fn a_key_inside_an_unknown_macro_is_not_taken_for_the_var() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a (:require [unseen.lib :as lib]))
        (def id 1)
        (lib/with-row [{:keys [id]} 1] (inc id))
        (lib/run (inc id))"##;
    check(
        fixture,
        rename("a/id", "number"),
        expect![[r#"
        Renamed a/id to number: 2 places in 1 file.
        Not changed, in text, config or quoted code: src/a.clj:3
        ;;- src/a.clj
        (ns a (:require [unseen.lib :as lib]))
        (def number 1)
        (lib/with-row [{:keys [id]} 1] (inc id))
        (lib/run (inc number))"#]],
    );
}

#[test]
fn a_namespace_takes_its_file_keywords_imports_and_macros_along() {
    let fixture = r##"
        ;;- src/my_app/old.cljc
        (ns my-app.old #?(:cljs (:require-macros my-app.old)))
        (defrecord Dot [x])
        (def k [::k :my-app.old/k #:my-app.old{:k 1}])
        ;;- src/my_app/user.clj
        (ns my-app.user
          (:require [my-app.old :as old]
                    (my-app [old :as again] [other]))
          (:import (my_app.old Dot)))
        (def all [::old/k my-app.old/k (my_app.old.Dot. 1) (Dot. 1) again/k "my-app.old"])
        ;;- src/my_app/other.clj
        (ns my-app.other)"##;
    check(
        fixture,
        rename("my-app.old", "my-lib.deep.new"),
        expect![[r#"
        Renamed my-app.old to my-lib.deep.new: 10 places in 2 files.
        src/my_app/old.cljc is now src/my_lib/deep/new.cljc.
        Not changed, in text, config or quoted code: src/my_app/user.clj:5
        ;;- src/my_app/user.clj
        (ns my-app.user
          (:require [my-lib.deep.new :as old]
                    (my-app [other])
                    [my-lib.deep.new :as again])
          (:import (my_lib.deep.new Dot)))
        (def all [::old/k my-lib.deep.new/k (my_lib.deep.new.Dot. 1) (Dot. 1) again/k "my-app.old"])
        ;;- src/my_lib/deep/new.cljc
        (ns my-lib.deep.new #?(:cljs (:require-macros my-lib.deep.new)))
        (defrecord Dot [x])
        (def k [::k :my-lib.deep.new/k #:my-lib.deep.new{:k 1}])"#]],
    );
}

#[test]
fn a_keyword_is_renamed_with_its_destructuring() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defrecord User [nick] Object (toString [_] nick))
        (defn f [{:keys [nick age] :or {nick "x"}}] [nick age {:nick 1 :other/nick 2}])
        (defn g [{:keys [nick age]} handle] [nick age handle])
        (defn h [{n :nick :strs [nick]}] [n nick])"##;
    check(
        fixture,
        rename(":nick", ":handle"),
        expect![[r#"
        Renamed :nick to :handle: 9 places in 1 file.
        ;;- src/a.clj
        (ns a)
        (defrecord User [handle] Object (toString [_] handle))
        (defn f [{:keys [handle age] :or {handle "x"}}] [handle age {:handle 1 :other/nick 2}])
        (defn g [{nick :handle :keys [age]} handle] [nick age handle])
        (defn h [{n :handle :strs [nick]}] [n nick])"#]],
    );
}

#[test]
fn a_qualified_keyword_is_found_in_every_spelling() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn f [{::keys [id]} {:keys [a/id] :as m}] [id ::id :a/id #:a{:id 1} :id m])"##;
    check(
        fixture,
        rename(":a/id", ":a/number"),
        expect![[r#"
        Renamed :a/id to :a/number: 6 places in 1 file.
        ;;- src/a.clj
        (ns a)
        (defn f [{::keys [number]} {:keys [a/number] :as m}] [number ::number :a/number #:a{:number 1} :id m])"#]],
    );
}

#[test]
fn a_local_is_renamed_within_its_scope() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn f [x]
          (let [y (inc x)
                x (* x y)]
            (+ x y)))"##;
    check(
        fixture,
        json!({"operation": "rename", "symbol": "x", "to": "start", "file_path": "src/a.clj", "line": 2}),
        expect![[r#"
            Renamed the local x to start: 3 places in 1 file.
            ;;- src/a.clj
            (ns a)
            (defn f [start]
              (let [y (inc start)
                    x (* start y)]
                (+ x y)))"#]],
    );
}

#[test]
fn a_destructured_local_keeps_its_key() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn f [{:keys [x y] :or {x 1}}] (+ x y))"##;
    check(
        fixture,
        json!({"operation": "rename", "symbol": "x", "to": "left", "file_path": "src/a.clj", "line": 2}),
        expect![[r#"
            Renamed the local x to left: 4 places in 1 file.
            ;;- src/a.clj
            (ns a)
            (defn f [{left :x :keys [y] :or {left 1}}] (+ left y))"#]],
    );
}

#[test]
fn a_local_that_would_hide_another_name_is_refused() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn f [x] (count x))"##;
    check(
        fixture,
        json!({"operation": "rename", "symbol": "x", "to": "count", "file_path": "src/a.clj", "line": 2}),
        expect![[r#"
            count already means something at src/a.clj:2, within the reach of x. Choose another name.
            Nothing was changed."#]],
    );
}

#[test]
fn an_alias_is_renamed_in_its_file() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a (:require [clojure.string :as s]))
        (defn f [s] (s/join s
                            [::s/k #::s{:k :s/k}]))"##;
    check(
        fixture,
        json!({"operation": "rename", "symbol": "s", "to": "string", "file_path": "src/a.clj", "line": 1}),
        expect![[r#"
            Renamed the alias s to string: 4 places in 1 file.
            ;;- src/a.clj
            (ns a (:require [clojure.string :as string]))
            (defn f [s] (string/join s
                                     [::string/k #::string{:k :s/k}]))"#]],
    );
}

#[test]
fn a_new_name_that_is_not_one_symbol_is_refused() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (def x 1)"##;
    check(
        fixture,
        rename("a/x", "y) (System/exit 1"),
        expect![[r#"
        `to` must be one symbol, and y) (System/exit 1 is not.
        Nothing was changed."#]],
    );
}

#[test]
fn a_file_that_does_not_parse_stops_the_rename() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (def x 1)
        ;;- src/b.clj
        (ns b (:require [a]))
        (inc a/x"##;
    check(
        fixture,
        rename("a/x", "y"),
        expect![[r#"
        src/b.clj does not parse, so its names cannot be told apart. Mend it first.
        Nothing was changed."#]],
    );
}

#[test]
fn a_dry_run_shows_the_diff() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (def x 1)"##;
    check(
        fixture,
        json!({"operation": "rename", "symbol": "x", "to": "y", "dry_run": true}),
        expect![[r#"
        Dry run, so nothing was written. Renamed a/x to y: 1 place in 1 file.
        --- src/a.clj
        @@ -1,2 +1,2 @@
         (ns a)
        -(def x 1)
        +(def y 1)"#]],
    );
}

#[test]
fn a_namespace_that_reads_its_own_names_is_pointed_out() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (def x 1)
        (assert (contains? (ns-publics *ns*) 'x))"##;
    check(
        fixture,
        rename("a/x", "y"),
        expect![[r#"
        Renamed a/x to y: 1 place in 1 file.
        src/a.clj:3 reads the names of a's vars when it runs. Check that it still holds.
        Not changed, in text, config or quoted code: src/a.clj:3
        ;;- src/a.clj
        (ns a)
        (def y 1)
        (assert (contains? (ns-publics *ns*) 'x))"#]],
    );
}

const WITH_CLOJURESCRIPT: &str = r##"
    ;;- src/my/db.cljs
    (ns my.db (:require ["./store.js" :as store]) (:require-macros [my.db]))
    (defrecord Row [])
    (def ^:export state (store/open))
    (defn size [] state.length)
    ;;- src/my/db.clj
    (ns my.db)
    (defmacro now [] `(deref state))
    ;;- src/my/macros.clj
    (ns my.macros)
    (defmacro later [] `(deref my.db/state))
    ;;- src/my/page.cljs
    (ns my.page (:require [my.db :as db]))
    (def all [(db/Row.) db/state.length my.db.state js/my.db.state])
    ;;- index.html
    <script>my.db.state</script>"##;

#[test]
fn clojurescripts_dotted_names_and_the_macros_that_write_it_change() {
    check(
        WITH_CLOJURESCRIPT,
        rename("my.db/state", "app-state"),
        expect![[r#"
            Renamed my.db/state to app-state: 7 places in 4 files.
            Not changed, in text, config or quoted code: index.html:1
            ;;- src/my/db.clj
            (ns my.db)
            (defmacro now [] `(deref app-state))
            ;;- src/my/db.cljs
            (ns my.db (:require ["./store.js" :as store]) (:require-macros [my.db]))
            (defrecord Row [])
            (def ^:export app-state (store/open))
            (defn size [] app-state.length)
            ;;- src/my/macros.clj
            (ns my.macros)
            (defmacro later [] `(deref my.db/app-state))
            ;;- src/my/page.cljs
            (ns my.page (:require [my.db :as db]))
            (def all [(db/Row.) db/app-state.length my.db.app-state js/my.db.app_state])"#]],
    );
    check(
        WITH_CLOJURESCRIPT,
        rename("my.db/Row", "Line"),
        expect![[r#"
        Renamed my.db/Row to Line: 2 places in 2 files.
        ;;- src/my/db.cljs
        (ns my.db (:require ["./store.js" :as store]) (:require-macros [my.db]))
        (defrecord Line [])
        (def ^:export state (store/open))
        (defn size [] state.length)
        ;;- src/my/page.cljs
        (ns my.page (:require [my.db :as db]))
        (def all [(db/Line.) db/state.length my.db.state js/my.db.state])"#]],
    );
    check(
        WITH_CLOJURESCRIPT,
        rename("my.db", "my.data.base"),
        expect![[r#"
            Renamed my.db to my.data.base: 8 places in 4 files.
            src/my/db.clj is now src/my/data/base.clj.
            src/my/db.cljs is now src/my/data/base.cljs.
            Not changed, in text, config or quoted code: index.html:1
            ;;- src/my/data/base.clj
            (ns my.data.base)
            (defmacro now [] `(deref state))
            ;;- src/my/data/base.cljs
            (ns my.data.base (:require ["../store.js" :as store]) (:require-macros [my.data.base]))
            (defrecord Row [])
            (def ^:export state (store/open))
            (defn size [] state.length)
            ;;- src/my/macros.clj
            (ns my.macros)
            (defmacro later [] `(deref my.data.base/state))
            ;;- src/my/page.cljs
            (ns my.page (:require [my.data.base :as db]))
            (def all [(db/Row.) db/state.length my.data.base.state js/my.data.base.state])"#]],
    );
}

#[test]
fn branches_for_other_dialects_and_scripts_change() {
    let fixture = r##"
        ;;- src/a.cljc
        (ns a)
        (defn parse [text] text)
        (defn f [x] #?(:bb (parse x) :clj x :cljs x :default (parse x)))
        (defn g [parse] #?(:clj parse :cljd (parse 1)))
        ;;- bin/run
        #!/usr/bin/env bb
        (require '[a])
        (a/parse "")"##;
    check(
        fixture,
        rename("a/parse", "read-it"),
        expect![[r#"
        Renamed a/parse to read-it: 4 places in 2 files.
        ;;- bin/run
        #!/usr/bin/env bb
        (require '[a])
        (a/read-it "")
        ;;- src/a.cljc
        (ns a)
        (defn read-it [text] text)
        (defn f [x] #?(:bb (read-it x) :clj x :cljs x :default (read-it x)))
        (defn g [parse] #?(:clj parse :cljd (parse 1)))"#]],
    );
    let arguments = json!({"operation": "rename", "symbol": "x", "to": "text", "file_path": "src/a.cljc", "line": 3});
    check(
        fixture,
        arguments,
        expect![[r#"
        Renamed the local x to text: 5 places in 1 file.
        ;;- src/a.cljc
        (ns a)
        (defn parse [text] text)
        (defn f [text] #?(:bb (parse text) :clj text :cljs text :default (parse text)))
        (defn g [parse] #?(:clj parse :cljd (parse 1)))"#]],
    );
}

#[test]
fn a_method_is_renamed_where_its_protocol_is_named_as_an_interface() {
    let fixture = r##"
        ;;- src/my_geo/a.clj
        (ns my-geo.a)
        (defprotocol Shape (area [shape]))
        ;;- src/b.clj
        (ns b (:require [my-geo.a]))
        (deftype Dot [] my_geo.a.Shape (area [_] 0))
        (def blob (proxy [my_geo.a.Shape] [] (area [] 1)))"##;
    check(
        fixture,
        rename("my-geo.a/area", "size"),
        expect![[r#"
        Renamed my-geo.a/area to size: 3 places in 2 files.
        ;;- src/b.clj
        (ns b (:require [my-geo.a]))
        (deftype Dot [] my_geo.a.Shape (size [_] 0))
        (def blob (proxy [my_geo.a.Shape] [] (size [] 1)))
        ;;- src/my_geo/a.clj
        (ns my-geo.a)
        (defprotocol Shape (size [shape]))"#]],
    );
}

#[test]
fn an_alias_is_renamed_in_the_files_that_its_namespace_loads() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a (:require [clojure.string :as s]))
        (load "a_more")
        ;;- src/a_more.clj
        (in-ns 'a)
        (def blank (s/trim " "))"##;
    let arguments = json!({"operation": "rename", "symbol": "s", "to": "string", "file_path": "src/a.clj"});
    check(
        fixture,
        arguments,
        expect![[r#"
        Renamed the alias s to string: 2 places in 2 files.
        ;;- src/a.clj
        (ns a (:require [clojure.string :as string]))
        (load "a_more")
        ;;- src/a_more.clj
        (in-ns 'a)
        (def blank (string/trim " "))"#]],
    );
}

#[test]
fn callers_that_are_ignored_hidden_or_behind_a_link_are_pointed_out() {
    let world = World::with_files(
        r##"
        ;;- .gitignore
        made.clj
        ;;- .github/workflows/ci.yml
        run: clojure -X a/start
        ;;- src/a.clj
        (ns a)
        (defn start [_])
        ;;- src/made.clj
        (ns made (:require [a]))
        (a/start {})"##,
    );
    std::os::unix::fs::symlink(&world.home, world.project.join("src/shared")).unwrap();
    assert_reply(
        world.client().ok("clojure_refactor", rename("a/start", "begin")),
        expect![[r#"
        Renamed a/start to begin: 1 place in 1 file.
        Not changed, in ignored code: src/made.clj:2
        Not searched, as they link out of the project: src/shared
        Not changed, in text, config or quoted code: .github/workflows/ci.yml:1"#]],
    );
}
