(ns clj-mcp.babashka-lookup
  "What a Babashka REPL knows of a name. It answers as lookup.clj does."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]))

(defn describe [text context]
  (let [from (or (find-ns (symbol context)) (the-ns 'user))
        found (try (ns-resolve from (symbol text)) (catch Exception _))]
    (when (var? found)
      (let [{:keys [ns name arglists doc macro private file line]} (meta found)]
        {:var {:ns (str ns) :name (str name) :arglists (map pr-str arglists) :doc (some-> doc str)
               :traits (cond-> [] macro (conj "macro") private (conj "private"))
               :url (when (string? file)
                      (some-> (if (.isAbsolute (io/file file)) (.toURI (io/file file)) (io/resource file)) str))
               :line (when (integer? line) line) :is-stale false}}))))

(defn search [part]
  (->> (for [ns (all-ns)
             :when (not (str/starts-with? (str ns) "clj-mcp."))
             [sym var] (ns-publics ns)
             :when (str/includes? (str/lower-case (str (when (str/includes? part "/") (str ns "/")) sym)) part)]
         {:ns (str ns) :name (str sym) :arglists (str/join " " (:arglists (meta var)))})
       (sort-by (comp count :name))
       (take 2000)))
