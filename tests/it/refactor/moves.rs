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
