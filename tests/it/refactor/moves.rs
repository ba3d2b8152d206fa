use super::*;
use crate::support::expect;

#[test]
fn definitions_go_to_a_new_namespace_with_their_comments_and_requires() {
    let fixture = r##"
        ;;- src/shop/cart.clj
        (ns shop.cart
          (:require [clojure.set :refer [union]]
                    [clojure.string :as str])
          (:import (java.util Date)))

        ;; The label of an item.
        (defn label [item]
          (str/join " " [(::name item) (Date.) (union #{} #{})])) ; For people.

        (defn show [items]
          (map label items))
        ;;- src/shop/page.clj
        (ns shop.page
          (:require [shop.cart :as cart]))

        (def a (cart/label {}))
        ;;- src/shop/mail.clj
        (ns shop.mail
          (:require [shop.cart :refer [label show]]))

        (def a [(label {}) (show [])])"##;
    check(
        fixture,
        move_to("shop.cart/label", "shop.text"),
        expect![[r#"
            Moved label from shop.cart to shop.text: 4 files changed.
            Created src/shop/text.clj.
            ;;- src/shop/cart.clj
            (ns shop.cart
              (:require [shop.text :as text]))

            (defn show [items]
              (map text/label items))
            ;;- src/shop/mail.clj
            (ns shop.mail
              (:require [shop.cart :refer [show]]
                        [shop.text :refer [label]]))

            (def a [(label {}) (show [])])
            ;;- src/shop/page.clj
            (ns shop.page
              (:require [shop.text :as text]))

            (def a (text/label {}))
            ;;- src/shop/text.clj
            (ns shop.text
              (:require [clojure.set :refer [union]]
                        [clojure.string :as str])
              (:import (java.util Date)))

            ;; The label of an item.
            (defn label [item]
              (str/join " " [(:shop.cart/name item) (Date.) (union #{} #{})])) ; For people."#]],
    );
}

#[test]
fn code_goes_above_its_first_use_in_an_existing_namespace() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)

        (declare helper kept)

        (defn kept [] 1)

        (defn helper [] (kept))
        ;;- src/b.clj
        (ns b
          (:require [a :as a]))

        (def first-of-all 1)

        (defn user [] (a/helper))"##;
    check(
        fixture,
        move_to("a/helper", "b"),
        expect![[r#"
            Moved helper from a to b: 2 files changed.
            ;;- src/a.clj
            (ns a)

            (declare kept)

            (defn kept [] 1)
            ;;- src/b.clj
            (ns b
              (:require [a :as a]))

            (def first-of-all 1)

            (defn helper [] (a/kept))

            (defn user [] (helper))"#]],
    );
}

#[test]
fn a_cycle_is_refused_with_what_else_would_have_to_move() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (def base 1)
        (defn low [] base)
        (defn middle [] (low))
        (defn high [] (middle))"##;
    check(
        fixture,
        move_to("a/middle", "b"),
        expect![[r#"
        The move would make a cycle: b -> a -> b. These would have to move too: low base.
        Nothing was changed."#]],
    );
}

#[test]
fn several_definitions_move_together() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)

        (def ^:private base 1)

        (defn middle [] base)

        (defn high [] (middle))"##;
    check(
        fixture,
        move_to("a/middle base", "b"),
        expect![[r#"
            Moved middle, base from a to b: 2 files changed.
            Created src/b.clj.
            ;;- src/a.clj
            (ns a
              (:require [b]))

            (defn high [] (b/middle))
            ;;- src/b.clj
            (ns b)

            (def ^:private base 1)

            (defn middle [] base)"#]],
    );
}

#[test]
fn a_private_var_that_would_stay_is_refused() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn- low [] 1)
        (defn high [] (low))"##;
    check(
        fixture,
        move_to("a/high", "b"),
        expect![[r#"
        The moved code uses low, which is private and would stay. Make it public, or also move: low.
        Nothing was changed."#]],
    );
}

#[test]
fn a_record_and_a_protocol_take_their_classes_along() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)

        (defprotocol Shape (area [s]))

        (defrecord Box [side] Shape (area [_] side))

        (def unit (Box. 1))
        ;;- src/c.clj
        (ns c
          (:require [a :as a])
          (:import (a Box)))

        (def b [(Box. 2) (a/area (a/->Box 3)) (reify a/Shape (area [_] 1))])"##;
    check(
        fixture,
        move_to("a/Shape Box", "geo.shapes"),
        expect![[r#"
            Moved Shape, Box from a to geo.shapes: 3 files changed.
            Created src/geo/shapes.clj.
            ;;- src/a.clj
            (ns a
              (:require [geo.shapes])
              (:import (geo.shapes Box)))

            (def unit (Box. 1))
            ;;- src/c.clj
            (ns c
              (:require [geo.shapes :as shapes])
              (:import (geo.shapes Box)))

            (def b [(Box. 2) (shapes/area (shapes/->Box 3)) (reify shapes/Shape (area [_] 1))])
            ;;- src/geo/shapes.clj
            (ns geo.shapes)

            (defprotocol Shape (area [s]))

            (defrecord Box [side] Shape (area [_] side))"#]],
    );
}

#[test]
fn a_require_of_one_platform_stays_on_that_platform() {
    let fixture = r##"
        ;;- src/a.cljc
        (ns a
          (:require #?(:clj [clojure.java.io :as io])))

        (defn open [path] #?(:clj (io/file path) :cljs path))"##;
    check(
        fixture,
        move_to("a/open", "b"),
        expect![[r#"
            Moved open from a to b: 2 files changed.
            Created src/b.cljc.
            ;;- src/a.cljc
            (ns a)
            ;;- src/b.cljc
            (ns b
              (:require #?(:clj [clojure.java.io :as io])))

            (defn open [path] #?(:clj (io/file path) :cljs path))"#]],
    );
}

#[test]
fn a_private_var_that_leaves_its_users_becomes_public() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (def ^:private base 1)
        (defn- low [] base)
        (defn high [] (+ (low) base))"##;
    check(
        fixture,
        move_to("a/low base", "my.util"),
        expect![[r#"
        Moved low, base from a to my.util: 2 files changed.
        Created src/my/util.clj.
        Made public: base, low.
        ;;- src/a.clj
        (ns a
          (:require [my.util :as util]))
        (defn high [] (+ (util/low) util/base))
        ;;- src/my/util.clj
        (ns my.util)

        (def base 1)

        (defn low [] base)"#]],
    );
}

#[test]
fn moved_code_keeps_its_dots_and_declarations_and_loses_any_private_mark() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)

        (declare pong)

        (def ^{:private true} base 1)

        (def ^{:doc "Two." :private true} more 2)

        (defn ping {:private true} [n] (if (pos? n) (pong (dec n)) (.. "a" (concat (str *ns*)) length)))

        (defn pong [n] (ping n))

        (defn run [] [(ping base) more (ns-resolve 'a 'pong)])"##;
    check(
        fixture,
        move_to("a/ping pong base more", "b"),
        expect![[r#"
            Moved ping, pong, base, more from a to b: 2 files changed.
            Created src/b.clj.
            The moved code reads *ns*, which is b now as it loads.
            Made public: base, more, ping.
            Not changed, in text, config or quoted code: src/a.clj:13
            ;;- src/a.clj
            (ns a
              (:require [b]))

            (defn run [] [(b/ping b/base) b/more (ns-resolve 'a 'pong)])
            ;;- src/b.clj
            (ns b)

            (declare pong)

            (def base 1)

            (def ^{:doc "Two."} more 2)

            (defn ping [n] (if (pos? n) (pong (dec n)) (.. "a" (concat (str *ns*)) length)))

            (defn pong [n] (ping n))"#]],
    );
}

#[test]
fn a_name_that_only_one_platform_defines_stays_bare() {
    let fixture = r##"
        ;;- src/a.cljc
        (ns a)
        #?(:cljs (defn format [text] text))
        (defn- show [] (format "a"))
        (defn tell [] #?(:bb (show) :default 1))"##;
    check(
        fixture,
        move_to("a/format", "b"),
        expect![[r#"
            Moved format from a to b: 2 files changed.
            Created src/b.cljc.
            ;;- src/a.cljc
            (ns a
              #?(:cljs (:require [b :refer [format]])))
            (defn- show [] (format "a"))
            (defn tell [] #?(:bb (show) :default 1))
            ;;- src/b.cljc
            (ns b)

            #?(:cljs (defn format [text] text))"#]],
    );
    check(
        fixture,
        move_to("a/show", "b"),
        expect![[r#"
            Moved show from a to b: 2 files changed.
            Created src/b.cljc.
            Made public: show.
            ;;- src/a.cljc
            (ns a
              (:require #?(:clj [b])))
            #?(:cljs (defn format [text] text))
            (defn tell [] #?(:bb (b/show) :default 1))
            ;;- src/b.cljc
            (ns b
              #?(:cljs (:require [a :refer [format]])))

            (defn show [] (format "a"))"#]],
    );
}

#[test]
fn clojurescript_takes_its_macros_and_relative_modules_along() {
    let fixture = r##"
        ;;- src/ui/main.cljs
        (ns ui.main
          (:require ["./side.js" :as side]
                    [goog.string :as gs]
                    [goog.string.format])
          (:require-macros [ui.macros :as macros]))
        (defrecord Row [])
        (defn view [] (macros/log (gs/format (side/title) (Row.))))
        ;;- src/ui/page.cljs
        (ns ui.page (:require [ui.main :as main]))
        (def row [(main/Row.) main/view.length])
        ;;- src/ui/macros.clj
        (ns ui.macros)
        (defmacro log [x] `(prn ~x))
        (defmacro again [] `(ui.main/view))"##;
    check(
        fixture,
        move_to("ui.main/view Row", "ui.deep.view"),
        expect![[r#"
        Moved view, Row from ui.main to ui.deep.view: 4 files changed.
        Created src/ui/deep/view.cljs.
        The macro at src/ui/macros.clj:3 names ui.deep.view now, so its callers must load ui.deep.view.
        New: 3 warnings.
        src/ui/main.cljs:2 warning: ./side.js is required but never used.
        src/ui/main.cljs:3 warning: goog.string is required but never used.
        src/ui/page.cljs:2 warning: ui.main is required but never used.
        ;;- src/ui/deep/view.cljs
        (ns ui.deep.view
          (:require-macros [ui.macros :as macros])
          (:require ["../side.js" :as side]
                    [goog.string :as gs]
                    [goog.string.format]))

        (defrecord Row [])

        (defn view [] (macros/log (gs/format (side/title) (Row.))))
        ;;- src/ui/macros.clj
        (ns ui.macros)
        (defmacro log [x] `(prn ~x))
        (defmacro again [] `(ui.deep.view/view))
        ;;- src/ui/main.cljs
        (ns ui.main
          (:require ["./side.js" :as side]
                    [goog.string :as gs]
                    [goog.string.format]))
        ;;- src/ui/page.cljs
        (ns ui.page (:require [ui.deep.view :as view]
                              [ui.main :as main]))
        (def row [(view/Row.) view/view.length])"#]],
    );
}

#[test]
fn a_renamed_refer_and_a_data_reader_follow() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)
        (defn tag [x] x)
        (defn other [])
        ;;- src/b.clj
        (ns b (:require [a :refer [other tag] :rename {tag label}]))
        (def all [(label 1) (other)])
        ;;- src/data_readers.clj
        {my/tag a/tag}"##;
    check(
        fixture,
        move_to("a/tag", "c"),
        expect![[r#"
        Moved tag from a to c: 4 files changed.
        Created src/c.clj.
        src/data_readers.clj needs c to be loaded before its tag is read.
        ;;- src/a.clj
        (ns a)
        (defn other [])
        ;;- src/b.clj
        (ns b (:require [a :refer [other]]
                        [c]))
        (def all [(c/tag 1) (other)])
        ;;- src/c.clj
        (ns c)

        (defn tag [x] x)
        ;;- src/data_readers.clj
        {my/tag c/tag}"#]],
    );
}

#[test]
fn each_platform_keeps_one_require_clause_that_is_not_empty() {
    let fixture = r##"
        ;;- src/a.cljc
        (ns a
          #?(:cljs (:require [clojure.string :as gs])))
        (defn low [] 1)
        (defn high [] [(low) #?(:cljs (gs/trim ""))])
        ;;- src/c.cljc
        (ns c
          (:require [a :as a]
                    #?(:cljs [goog.object :as object])))
        (defn top [] (a/low))
        #?(:cljs (def all (object/getKeys 1)))"##;
    check(
        fixture,
        move_to("a/low", "b"),
        expect![[r#"
        Moved low from a to b: 3 files changed.
        Created src/b.cljc.
        ;;- src/a.cljc
        (ns a
          #?(:cljs (:require [b]
                             [clojure.string :as gs]))
          #?(:clj (:require [b])))
        (defn high [] [(b/low) #?(:cljs (gs/trim ""))])
        ;;- src/b.cljc
        (ns b)

        (defn low [] 1)
        ;;- src/c.cljc
        (ns c
          (:require [b]
                    #?(:cljs [goog.object :as object])))
        (defn top [] (b/low))
        #?(:cljs (def all (object/getKeys 1)))"#]],
    );
    check(
        fixture,
        move_to("c/top", "b"),
        expect![[r#"
        Moved top from c to b: 2 files changed.
        Created src/b.cljc.
        ;;- src/b.cljc
        (ns b
          (:require [a :as a]))

        (defn top [] (a/low))
        ;;- src/c.cljc
        (ns c
          #?(:cljs (:require [goog.object :as object])))
        #?(:cljs (def all (object/getKeys 1)))"#]],
    );
}

#[test]
fn the_literals_of_a_record_follow_it() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a)

        (defrecord Dot [x])

        (defrecord Line [to])

        (defn origin [] [#a.Dot{:x 0} #a.Line[1]])
        ;;- src/c.clj
        (ns c
          (:require [a]))

        (def dots [#a.Dot{:x 1} '#a.Dot[2] #a.Line[3]])"##;
    check(
        fixture,
        move_to("a/Dot", "geo.dots"),
        expect![[r#"
        Moved Dot from a to geo.dots: 3 files changed.
        Created src/geo/dots.clj.
        ;;- src/a.clj
        (ns a
          (:require [geo.dots]))

        (defrecord Line [to])

        (defn origin [] [#geo.dots.Dot{:x 0} #a.Line[1]])
        ;;- src/c.clj
        (ns c
          (:require [a]
                    [geo.dots]))

        (def dots [#geo.dots.Dot{:x 1} '#geo.dots.Dot[2] #a.Line[3]])
        ;;- src/geo/dots.clj
        (ns geo.dots)

        (defrecord Dot [x])"#]],
    );
    check(
        fixture,
        move_to("a/origin", "geo.dots"),
        expect![[r#"
        Moved origin from a to geo.dots: 2 files changed.
        Created src/geo/dots.clj.
        ;;- src/a.clj
        (ns a)

        (defrecord Dot [x])

        (defrecord Line [to])
        ;;- src/geo/dots.clj
        (ns geo.dots
          (:require [a]))

        (defn origin [] [#a.Dot{:x 0} #a.Line[1]])"#]],
    );
}

#[test]
fn a_new_file_has_the_line_ends_of_its_source() {
    let world = World::new();
    world.write("src/a.clj", "(ns a)\r\n\r\n(def x\r\n  1)\r\n");
    world.client().ok("clojure_refactor", move_to("a/x", "b"));
    assert_eq!(world.read("src/b.clj"), "(ns b)\r\n\r\n(def x\r\n  1)\r\n");
}
