(ns clj-mcp.toolbox
  "Calls Malli and zprint, which are looked up only when needed. Arguments are read, never evaluated."
  (:require [clj-mcp.runtime :as runtime]
            [clojure.java.io :as io]
            [clojure.set :as set]
            [clojure.string :as str]
            [clojure.walk :as walk]))

(def ^:private max-result 200000)
(def ^:private max-errors 20)

;; Malli would otherwise run a list or a string in a schema as code.
(def ^:private malli-options {:malli.core/disable-sci true})

(defn- call [function & arguments]
  (locking clojure.lang.RT/REQUIRE_LOCK
    (require (symbol (namespace function))))
  (apply (resolve function) arguments))

(defn- read-data [text]
  (binding [*read-eval* false]
    (read-string text)))

(defn- brief [value]
  (binding [*print-length* 20 *print-level* 6]
    (runtime/shorten (pr-str value) 300)))

(defn- read-schema
  "A symbol may name a var that holds a schema."
  [text]
  (let [form (read-data text)
        named (when (qualified-symbol? form) (resolve form))]
    (call 'malli.core/schema (if (var? named) @named form) malli-options)))

(defn- string-keys
  "Gives back their strings to the keys that a map schema names by strings."
  [schema _]
  (let [names (into {} (for [[key] (call 'malli.core/children schema) :when (string? key)] [(keyword key) key]))]
    #(if (map? %) (set/rename-keys % names) %)))

(defn- from-json [schema data]
  (call 'malli.core/decode schema (walk/keywordize-keys data) malli-options
        (call 'malli.transform/transformer
              {:decoders {:map {:compile string-keys}}}
              (call 'malli.transform/json-transformer))))

(defn- validate
  "The errors, one a line. Empty when there are none."
  [schema data notation]
  (let [schema (read-schema schema)
        data (cond->> (read-data data) (= "json" notation) (from-json schema))
        errors (:errors (call 'malli.core/explain schema data))
        line (fn [{:keys [in value type] :as error}]
               (str (when (seq in) (str (brief in) " "))
                    (call 'malli.error/error-message error malli-options)
                    (when-not (= :malli.core/missing-key type) (str ", got " (brief value)))))]
    (str/join "\n" (concat (map line (take max-errors errors))
                           (when (> (count errors) max-errors)
                             [(str "and " (- (count errors) max-errors) " more")])))))

(defn- generate [schema seed]
  (pr-str (call 'malli.generator/generate (read-schema schema) (assoc malli-options :size 10 :seed (read-data seed)))))

(defn- infer [data notation]
  (let [samples (cond-> (read-data data) (= "json" notation) walk/keywordize-keys)]
    (when-not (and (or (sequential? samples) (set? samples)) (seq samples))
      (throw (IllegalArgumentException. "`data` must be a vector of one sample or more")))
    (pr-str (call 'malli.provider/provide samples))))

(defn- zprint [code options]
  (call 'zprint.core/zprint-file-str code "input" (read-data options)))

(def ^:private operations
  {:validate [validate "malli/core" "Malli (metosin/malli)"]
   :generate [generate "malli/generator" "Malli (metosin/malli)"]
   :infer [infer "malli/provider" "Malli (metosin/malli)"]
   :zprint [zprint "zprint/core" "zprint (zprint/zprint)"]})

(defn- explain [^Throwable e]
  (let [{:keys [type data]} (ex-data e)]
    (case type
      :malli.core/invalid-schema (str (brief (:schema data)) " is not a schema that Malli knows here")
      :malli.core/sci-not-available "a schema that holds code is not run here; use clojure_eval for it"
      (str (runtime/shorten (or (.getMessage e) (str e)) 2000) (when data (str " " (brief data)))))))

(defn- attempt [operation arguments]
  (let [[function path library] (operations (keyword operation))]
    (try
      (if (some #(io/resource (str path %)) [".cljc" ".clj" "__init.class"])
        (let [result (binding [*print-length* nil *print-level* nil *print-meta* false *print-namespace-maps* false]
                       (apply function arguments))]
          (if (> (count (.getBytes (pr-str result) "UTF-8")) max-result)
            {:error (str "the result is over " max-result " bytes")}
            {:done result}))
        {:lacks library})
      (catch StackOverflowError _ {:error "the schema or the data nests too deep"})
      (catch Exception e {:error (explain e)}))))

(defn run
  "Gives {:done text}, {:error text} or {:lacks library}."
  [operation arguments]
  (let [while-busy (or (resolve 'clj-mcp.idle/while-busy) #(%))]
    (while-busy #(attempt operation arguments))))
