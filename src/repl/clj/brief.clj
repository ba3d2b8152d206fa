(ns clj-mcp.brief
  "Prints a value in a given room, without computing any part of it that is still lazy."
  (:require [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (clojure.lang IDeref IPending ISeq IType PersistentQueue Reflector)
           (java.util Collection Map)))

(def ^:private least-share 24)

(defn- built-in? [value]
  (str/starts-with? (.getName (class value)) "clojure.lang."))

(defn known-items
  "The first items of a collection that are already computed, and whether more may follow."
  [coll limit]
  (loop [items [] more (if (seq? coll) coll (seq coll))]
    (cond
      (nil? more) [items false]
      (and (instance? IPending more) (not (realized? more))) [items true]
      (and (seq? coll) (not (built-in? more))) [items true]
      (nil? (seq more)) [items false]
      (= limit (count items)) [items true]
      :else (recur (conj items (first more)) (if (seq? coll) (.more ^ISeq (seq more)) (next more))))))

(defn array? [value]
  (and (some? value) (.isArray (class value))))

(defn prints-itself?
  "Whether its type has a printer of its own, which may be there to hide a secret."
  [value]
  (and (some? value)
       (not (re-find #"^clojure\.core\$" (.getName (class (get-method print-method (class value))))))))

(defn type-name [value]
  (if (nil? value) "nil" (str/replace (.getTypeName (class value)) #"^.*\." "")))

(defn- function-name [f]
  (-> (Compiler/demunge (.getName (class f)))
      (str/replace #"--\d+|/eval\d+|^clojure\.core/" "")
      (str/replace #"^clj-mcp\..*" "anonymous")))

(declare show)

(defn- text
  "With `fair?`, the first items leave room for the others."
  [value room fair?]
  (let [inner (if fair? show #(text %1 %2 false))
        entry (fn [[k v] room] (let [k (inner k room)] (str k " " (inner v (- room (count k))))))
        listed (fn [open close item separator coll]
                 (let [[items more?] (known-items coll (max 1 (quot room 2)))
                       total (when (or (array? coll) (not (seq? coll)) (counted? coll)) (count coll))]
                   (loop [parts [] left (- room (count open) 1)]
                     (let [remaining (- (count items) (count parts))]
                       (if (and (pos? remaining) (pos? left))
                         (let [part (item (items (count parts))
                                          (if fair? (min left (max least-share (quot left (min 4 remaining)))) left))]
                           (recur (conj parts part) (- left (count part) (count separator))))
                         (str open
                              (str/join separator
                                        (cond-> parts
                                          (or more? (pos? remaining))
                                          (conj (if (and total (seq parts)) (str "…" (- total (count parts)) " more") "…"))))
                              close))))))
        printed #(let [[start whole?] (runtime/printed value (max room least-share))] (str start (when-not whole? "…")))
        tag #(str "#" (type-name value))]
    (cond
      (or (nil? value) (string? value) (number? value) (ident? value) (boolean? value) (char? value) (var? value)
          (class? value) (instance? java.util.regex.Pattern value)) (printed)
      (instance? Throwable value) (str "#error[" (runtime/shorten (str (runtime/headline value)) (max room least-share)) "]")
      (fn? value) (str "#fn[" (function-name value) "]")
      (instance? clojure.core.Eduction value) (tag)
      (prints-itself? value) (printed)
      (record? value) (listed (str (tag) "{") "}" entry ", " value)
      (instance? IType value) (listed (str (tag) "[") "]" inner " "
                                      (mapv #(try (Reflector/getInstanceField value (munge (str %))) (catch Exception _ '_))
                                            (Reflector/invokeStaticMethod (class value) "getBasis" (object-array 0))))
      (instance? Map value) (listed (if (map? value) "{" (str (tag) "{")) "}" entry ", " value)
      (set? value) (listed "#{" "}" inner " " value)
      (vector? value) (listed "[" "]" inner " " value)
      (or (seq? value) (instance? PersistentQueue value)) (listed "(" ")" inner " " value)
      (or (instance? Collection value) (array? value)) (listed (str (tag) "[") "]" inner " " value)
      (and (instance? IPending value) (not (realized? value))) "#pending"
      (and (instance? IDeref value) (built-in? value)) (listed (str (tag) "[") "]" inner " " [@value])
      (re-find #"^java\." (.getName (class value))) (str (tag) "[" (runtime/shorten (str value) (max room least-share)) "]")
      :else (tag))))

(defn show
  "About `room` characters at most. `…` stands for what is left out, or is not yet computed."
  [value room]
  (try
    (binding [*print-length* nil *print-level* nil *print-meta* false *print-dup* false *print-readably* true]
      (let [whole (text value room false)]
        (if (<= (count whole) room) whole (runtime/shorten (text value room true) (+ (max room 0) 40)))))
    (catch Exception _ (str "#" (type-name value)))
    (catch StackOverflowError _ (str "#" (type-name value)))))
