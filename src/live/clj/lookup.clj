(ns clj-mcp.lookup
  "What the live REPL knows of a name. Nothing is loaded to find out."
  (:require [clj-mcp.loaded :as loaded]
            [clojure.java.io :as io]
            [clojure.repl]
            [clojure.string :as str])
  (:import (java.lang.reflect Constructor Executable Field Member Method Modifier)))

(defn- url-of [path]
  (when (string? path)
    (some-> (or (io/resource path) (some-> (loaded/file-at path) .toURI)) str)))

(defn- stale? [ns]
  (when-let [{:keys [file version]} (loaded/record-of ns)]
    (not= version (:version (loaded/on-disk file)))))

(defn- protocol? [value]
  (and (instance? clojure.lang.APersistentMap value) (not (sorted? value)) (contains? value :on-interface)))

(defn- describe-var [^clojure.lang.Var var]
  (let [{:keys [arglists doc macro private deprecated protocol]} (meta var)
        {:keys [file line]} (meta (or protocol var))]
    {:ns (str (.ns var)) :name (str (.sym var)) :arglists (map pr-str arglists) :doc (some-> doc str)
     :traits (for [[trait? word] [[macro "macro"] [(instance? clojure.lang.MultiFn @var) "multimethod"]
                                  [(protocol? @var) "protocol"] [protocol "protocol method"]
                                  [private "private"] [deprecated "deprecated"]]
                   :when trait?]
               word)
     :url (url-of file) :line (when (integer? line) line) :is-stale (boolean (stale? (.ns var)))}))

(defn- describe-special [sym]
  (let [{:keys [forms doc]} (#'clojure.repl/special-doc ('{catch try finally try & fn} sym sym))]
    {:ns "" :name (str sym) :arglists (map pr-str forms) :doc doc :traits ["special form"] :is-stale false}))

(defn describe
  "A var, a special form or a class as seen from `context`."
  [text context]
  (let [sym (symbol text)
        from (or (find-ns (symbol context)) (the-ns 'clojure.core))
        found (try (ns-resolve from sym) (catch Throwable _))
        class-part (try (some->> (namespace sym) symbol (ns-resolve from)) (catch Throwable _))]
    (cond
      (var? found) {:var (describe-var found)}
      (special-symbol? sym) {:var (describe-special sym)}
      (some class? [found class-part]) {:class (.getName ^Class (or found class-part))})))

(defn- describe-member [^Member member]
  (let [simple-name #(.getSimpleName ^Class %)
        field? (instance? Field member)]
    {:name (if (instance? Constructor member) "new" (.getName member))
     :is-static (Modifier/isStatic (.getModifiers member))
     :is-varargs (and (not field?) (.isVarArgs ^Executable member))
     :parameters (when-not field? (mapv simple-name (.getParameterTypes ^Executable member)))
     :result (cond field? (simple-name (.getType ^Field member))
                   (instance? Method member) (simple-name (.getReturnType ^Method member))
                   :else "void")}))

(defn lineage
  "A class and its ancestors, each with the public members that it declares."
  [class-name]
  (let [found (try (clojure.lang.RT/classForNameNonLoading class-name) (catch ClassNotFoundException _))]
    (for [^Class class (when found (distinct (tree-seq bases bases found)))]
      {:name (.getName class) :is-interface (.isInterface class) :parents (mapv #(.getName ^Class %) (bases class))
       :members (for [^Member member (concat (.getDeclaredFields class) (.getDeclaredConstructors class)
                                             (.getDeclaredMethods class))
                      :when (and (Modifier/isPublic (.getModifiers member)) (not (.isSynthetic member)))]
                  (describe-member member))})))

(defn implementations
  "The dispatch values of a multimethod, or the types that a protocol, or a method's protocol, was extended to."
  [ns-text var-text]
  (let [var (some-> (find-ns (symbol ns-text)) ns-interns (get (symbol var-text)))
        value (some-> (or (:protocol (meta var)) var) deref)]
    (binding [*print-length* 10 *print-level* 3]
      (vec (sort (map pr-str (cond (instance? clojure.lang.MultiFn value) (keys (methods value))
                                   (protocol? value) (extenders value))))))))

(defn search
  "The public vars whose qualified or plain name holds `part`, each with its arglists."
  [part]
  (let [qualified? (str/includes? part "/")]
    (->> (for [ns (all-ns)
               :when (not (str/starts-with? (str ns) "clj-mcp."))
               [sym var] (ns-publics ns)
               :when (str/includes? (str/lower-case (if qualified? (str ns "/" sym) (str sym))) part)]
           {:ns (str ns) :name (str sym) :arglists (str/join " " (:arglists (meta var)))})
         (sort-by (comp count :name))
         (take 2000))))
