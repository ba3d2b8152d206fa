use super::*;
use crate::support::expect;

#[test]
fn what_is_missing_is_added_with_the_projects_usual_alias() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a
          (:require [clojure.edn :as edn] ; For the config.
                    [clojure.walk :as walk]))
        (deftest t (is (= (st/join (u/twice 1)) (clojure.set/union) (ArrayList.) (edn/read-string "") (walk/keywordize-keys {}))))
        ;;- src/my/util.clj
        (ns my.util (:require [clojure.string :as st]))
        (defn twice [x] (st/join [x x]))
        ;;- src/b.clj
        (ns b (:require [my.util :as u]))
        (u/twice 1)"##;
    check(
        fixture,
        json!({"operation": "clean_ns", "file_path": "src/a.clj"}),
        expect![[r#"
            Cleaned the ns form of src/a.clj.
            Added clojure.set, clojure.string as st, clojure.test/deftest, clojure.test/is, java.util.ArrayList, my.util as u.
            ;;- src/a.clj
            (ns a
              (:require [clojure.edn :as edn] ; For the config.
                        [clojure.set]
                        [clojure.string :as st]
                        [clojure.test :refer [deftest is]]
                        [clojure.walk :as walk]
                        [my.util :as u])
              (:import (java.util ArrayList)))
            (deftest t (is (= (st/join (u/twice 1)) (clojure.set/union) (ArrayList.) (edn/read-string "") (walk/keywordize-keys {}))))"#]],
    );
}

#[test]
fn what_is_unused_is_dropped_unless_it_may_have_an_effect() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a
          (:require [clojure.set :as set]
                    [clojure.string :refer [join split]]
                    [for-effect]
                    [methods :as methods]
                    [plain :as plain]
                    [unseen.lib :as lib]
                    [clojure.walk :as walk])
          (:import (java.io File Reader)
                   (java.util Date)))
        (defn f [^File x] (join x))
        (comment (walk/walk))
        ;;- src/methods.clj
        (ns methods)
        (defmethod print-method ::x [_ _])
        ;;- src/plain.clj
        (ns plain)
        (defn g [])"##;
    check(
        fixture,
        json!({"operation": "clean_ns", "file_path": "src/a.clj"}),
        expect![[r#"
        Cleaned the ns form of src/a.clj.
        Dropped clojure.set, clojure.string/split, java.io.Reader, java.util.Date, plain.
        Kept, as loading them may have an effect: methods, unseen.lib.
        ;;- src/a.clj
        (ns a
          (:require [clojure.string :refer [join]]
                    [for-effect]
                    [methods :as methods]
                    [unseen.lib :as lib]
                    [clojure.walk :as walk])
          (:import (java.io File)))
        (defn f [^File x] (join x))
        (comment (walk/walk))"#]],
    );
}

#[test]
fn a_clean_file_is_left_alone() {
    let fixture = r##"
        ;;- src/a.clj
        (ns a (:require [clojure.string :as str]))
        (str/join [])"##;
    check(fixture, json!({"operation": "clean_ns", "file_path": "src/a.clj"}), expect!["Nothing needs to change."]);
}
