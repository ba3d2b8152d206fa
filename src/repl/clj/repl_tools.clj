(ns clj-mcp.repl-tools
  "Ways to explore a running program. Each function prints its answer and returns nil."
  (:require [clojure.repl :as repl]
            [clojure.string :as str]))

(defn- print-counted [lines noun]
  (run! println lines)
  (println "Total:" (count lines) noun))

(defn- with-namespace [name f]
  (if-let [found (or (get (ns-aliases *ns*) (symbol name)) (find-ns (symbol name)))]
    (f found)
    (println "Namespace not found:" name "(require it first)")))

(defn- with-var [name f]
  (let [found (resolve (symbol name))]
    (if (var? found)
      (f found)
      (println "Symbol not found:" name))))

(defn- full-name [var]
  (symbol (str (:ns (meta var))) (str (:name (meta var)))))

(defn- spec-description [name]
  (require 'clojure.spec.alpha)
  (some-> ((resolve 'clojure.spec.alpha/get-spec) name) ((resolve 'clojure.spec.alpha/describe))))

(defn list-ns
  "The loaded namespaces."
  []
  (print-counted (sort (map str (all-ns))) "namespaces"))

(defn list-vars
  "A namespace's public vars, with their arglists and docs."
  [namespace]
  (with-namespace namespace
    #(print-counted (for [[name var] (sort-by key (ns-publics %))
                          :let [{:keys [arglists doc]} (meta var)]]
                      (str name (when arglists (str " " (pr-str arglists))) (when doc (str "\n  " doc))))
                    "vars")))

(defn doc-symbol
  "A var's doc, arglists, spec and history."
  [sym]
  (with-var sym
    (fn [var]
      (let [{:keys [arglists doc added deprecated]} (meta var)]
        (println (full-name var))
        (doseq [[label value] [["Arglists" (some-> arglists pr-str)] ["Doc" doc] ["Added" added]
                               ["Spec" (some-> (spec-description var) pr-str)] ["Deprecated" deprecated]]
                :when value]
          (println (str "  " label ": " value)))))))

(defn doc-namespace
  "A namespace's docstring."
  [namespace]
  (with-namespace namespace #(println (or (:doc (meta %)) (str % " has no docstring.")))))

(defn source-symbol
  "A var's source."
  [sym]
  (with-var sym #(println (or (repl/source-fn (full-name %)) (str "No source file holds " sym ".")))))

(defn describe-spec
  "The description of a clojure.spec.alpha spec."
  [spec]
  (if-let [description (spec-description (if (var? spec) spec (cond-> spec (string? spec) symbol)))]
    (prn description)
    (println "Spec not found:" spec)))

(defn find-symbols
  "The public vars whose names hold a substring or match a regex."
  [pattern]
  (print-counted (map str (repl/apropos pattern)) "matches"))

(defn complete
  "Completions of a prefix: a namespace's vars, namespaces, `ns/prefix` vars, or bare names."
  [prefix]
  (let [prefix (str prefix)
        starting (fn [start names] (seq (sort (filter #(str/starts-with? % start) (map str names)))))
        vars-of (fn [name] (some-> (or (get (ns-aliases *ns*) (symbol name)) (find-ns (symbol name))) ns-publics keys))
        qualified (fn [name] (map #(str name "/" %) (vars-of name)))]
    (print-counted (or (starting "" (qualified prefix))
                       (starting prefix (all-ns))
                       (starting prefix (qualified (first (str/split prefix #"/" 2))))
                       (starting prefix (keys (ns-map *ns*))))
                   "completions")))

(defn help
  "This list."
  []
  (doseq [[name var] (sort-by key (ns-publics 'clj-mcp.repl-tools))]
    (println (pr-str (cons name (first (:arglists (meta var))))) "-" (:doc (meta var)))))
