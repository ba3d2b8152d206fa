(ns clj-mcp.sources
  "Finds the form that a loaded function was compiled from. In doubt it finds none, and only the calls are traced.

  A file has a :namespace, a :path, and :is-stale if the JVM has another version of it. It may have a :location,
  if the path is not the JVM's, a :copy-name for stack frames, and the time when that was :modified. A source has the :form of a function,
  and what the compiler needs to know of its surroundings."
  (:require [clj-mcp.runtime :as runtime]
            [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (clojure.lang LineNumberingPushbackReader)
           (java.nio.file Files LinkOption)))

(defn- operator [form]
  (when (and (seq? form) (symbol? (first form)))
    (let [found (try (resolve (first form)) (catch Exception _))]
      (if (var? found) (symbol (str (:ns (meta found))) (str (:name (meta found)))) (first form)))))

(defn- method-function
  "A function that does what a method of a record or a type does."
  [type fields [_ [this & parameters] & body :as method]]
  (let [instance (with-meta (gensym "this__") {:tag type})
        arguments (mapv (fn [_] (gensym "argument__")) parameters)
        unboxed #(cond-> % ('#{long double int float boolean char short byte} (:tag (meta %))) (vary-meta dissoc :tag))]
    `(fn* [~instance ~@arguments]
          (let [~@(mapcat (fn [field] [(unboxed field) (list '. instance (symbol (str "-" field)))]) fields)
                ~this ~instance]
            (loop [~@(interleave parameters arguments)] ~@body)))))

(defn- definitions
  "The functions that a top-level form defines, each as its key, the form that holds it, and a delay of its own form."
  [[_ subject & more :as form]]
  (let [ns *ns*
        expanded #(binding [*ns* ns] (macroexpand-1 form))]
    (case (operator form)
      (clojure.core/defn clojure.core/defn-) [[[:var subject] form (delay (last (binding [*ns* ns] (macroexpand form))))]]
      def (when ('#{clojure.core/fn fn*} (operator (last form))) [[[:var subject] form (delay (last form))]])
      (clojure.test/deftest clojure.test/deftest-) [[[:test subject] form (delay `(fn* [] ~@more))]]
      clojure.core/defmethod (when (not-any? seq? (tree-seq coll? seq (first more)))
                               [[[:method (resolve subject) (eval (first more))] form (delay `(fn ~@(rest more)))]])
      (clojure.core/defrecord clojure.core/deftype)
      (when (not-any? #(some (meta %) [:volatile-mutable :unsynchronized-mutable]) (filter meta (first more)))
        (for [method (filter seq? more)]
          [[:inline (resolve subject) (name (first method)) (count (second method))]
           method
           (delay (method-function subject (first more) method))]))
      clojure.core/extend-protocol (definitions (expanded))
      clojure.core/extend-type (definitions (expanded))
      clojure.core/extend (when (or (nil? subject) (symbol? subject))
                            (for [[protocol methods] (partition 2 more)
                                  :when (and (symbol? protocol) (map? methods))
                                  [method function] methods
                                  :when (= 'clojure.core/fn (operator function))]
                              [[:extension (resolve protocol) (some-> subject resolve) method] function (delay function)]))
      do (mapcat definitions (filter seq? (rest form)))
      nil)))

(defn- read-sources [{:keys [namespace path location copy-name]}]
  (with-open [reader (LineNumberingPushbackReader. (io/reader (io/file (or location path)) :encoding "UTF-8"))]
    (binding [*ns* (the-ns (symbol namespace)) *read-eval* false]
      (loop [found {} around {:ns *ns* :path path :file path :copy-name copy-name :order 0 :declared #{}}]
        (let [form (read {:eof ::end :read-cond :allow} reader)
              head (operator form)
              source (fn [[key whole function]]
                       [key (assoc around :whole whole :function function :is-test (= :test (first key))
                                   :line (:line (meta whole) (:line (meta form))) :last-line (.getLineNumber reader))])]
          (cond
            (or (= ::end form) (and (= 'clojure.core/in-ns head) (seq found))) found
            (and (= 'set! head) (= '*unchecked-math* (second form))) (recur found (assoc around :unchecked? (last form)))
            (and (= 'set! head) (= '*assert* (second form))) (recur found (assoc around :asserts? (last form)))
            ('#{clojure.core/ns clojure.core/declare} head)
            (recur found (update around :declared into (filter symbol? (tree-seq coll? seq form))))
            :else (recur (into found (map source) (when head (try (vec (definitions form)) (catch Exception _))))
                         around)))))))

(defn- unchanged?
  "An edit since the tests ran must not be compiled, or it would run unasked."
  [{:keys [location modified]}]
  (or (nil? modified)
      (== modified (.toMillis (Files/getLastModifiedTime (.toPath (io/file location)) (make-array LinkOption 0))))))

(defn- loaders [^Class type]
  (take-while some? (iterate #(.getParent ^ClassLoader %) (.getClassLoader type))))

(defn own-function?
  "Whether a var holds the function that its definition made, and not one that wraps or replaces that."
  [^clojure.lang.Var var f]
  (= (.getName (class f)) (str (munge (str (.ns var))) "$" (str/replace (munge (str (.sym var))) "." "_DOT_"))))

(defn index
  "The files by the prefix of their classes' names. `functions` gives a namespace's own functions. Those of one load
  have a class loader in common, which a form that an editor sent later lacks."
  [files functions]
  (into {} (for [{:keys [namespace is-stale] :as file} files
                 :let [ns (find-ns (symbol namespace))]
                 :when ns]
             [(munge namespace)
              (assoc file
                     :sources (delay (when-not is-stale (try (let [sources (read-sources file)] (when (unchanged? file) sources))
                                                          (catch Exception _))))
                     :loader (delay (when functions
                                      (some->> (seq (keep #(second (loaders (class %))) (functions ns)))
                                               frequencies (apply max-key val) key))))])))

(defn file-of [index ^Class type]
  (index (second (re-find #"^([^$]+)(?:\$|\.[^.$]+$)" (.getName type)))))

(defn with-form [source]
  (assoc source :form @(:function source)))

(defn find-source
  "The source under `key` in the file that `type` was compiled from."
  [index key ^Class type]
  (let [{:keys [sources loader]} (file-of index type)]
    (when-let [source (some-> sources deref (get key))]
      (when (or (nil? @loader) (some #{@loader} (loaders type)))
        (with-form (assoc source :key key :class-name (.getName type) :loader (.getClassLoader type)))))))

(defn typed-source
  "The source of a function that was defined at the REPL."
  [f]
  (when-let [{:keys [form ns] :as typed} (runtime/typed-source f)]
    (assoc typed :path "REPL" :line (:line (meta form) 1)
           :class-name (.getName (class f)) :loader (.getClassLoader (class f))
           :form (last (binding [*ns* ns] (macroexpand form))))))
