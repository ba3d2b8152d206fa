(ns clj-mcp.interpreter
  "What every helper needs under Babashka and nbb. In nbb, loading a file gives a promise."
  (:require [clojure.edn :as edn]
            [clojure.string :as str]
            [edamame.core :as edamame]
            [sci.core :as sci]
            #?@(:cljs [["node:fs" :as fs] [nbb.core :as nbb]])))

(defn attempt
  "Calls `work`, and then one of the others with its result or its error. In nbb, this gives a promise."
  [work on-result on-error]
  #?(:clj (let [[next-step argument] (try [on-result (work)] (catch ^:sci/error Throwable e [on-error e]))]
            (next-step argument))
     :cljs (.then (.then (js/Promise.resolve) work) on-result on-error)))

(defn or-nil [work]
  (try (work) (catch #?(:clj Throwable :cljs :default) _ nil)))

(defn print-plainly [value]
  (binding [*print-length* nil *print-level* nil *print-meta* false *print-readably* true]
    (pr-str value)))

(defn invoke
  "Calls a helper's function on arguments in EDN. The answer is a string, which no print setting can cut short."
  [function arguments]
  (let [answer (apply function (edn/read-string arguments))]
    #?(:clj (print-plainly answer)
       :cljs (nbb/await (.then (js/Promise.resolve answer) print-plainly)))))

(defn shorten [text limit]
  (if (> (count text) limit) (str (subs text 0 limit) "…") text))

(defn show
  "A value printed up to a limit, even if it never ends or throws."
  [value limit]
  (or (or-nil #(binding [*print-length* 100 *print-level* 10] (shorten (pr-str value) limit))) "…"))

;;; Errors

(defn- wrapper?
  "The interpreter wraps what is thrown, to say where that was."
  [e]
  (#{:sci/error :sci.error/parse} (:type (ex-data e))))

(defn causes [e]
  (let [chain (take 8 (take-while some? (iterate ex-cause e)))]
    (or (seq (remove wrapper? chain)) (take-last 1 chain))))

(defn headline [e]
  (let [data (ex-data e)
        is-own (or (wrapper? e) (= :edamame/error (:type data)))]
    (cond
      (nil? (ex-message e)) #?(:clj (str e) :cljs (show e 300))
      is-own (ex-message e)
      :else (str #?(:clj (str/replace (.getName (class e)) #"^(java|clojure)\.lang\." "") :cljs (.-name e))
                 ": " (shorten (ex-message e) 2000)
                 (when (seq data) (str " " (show data 1000)))))))

(defn places
  "Each :file and :line that an error passed through, innermost first."
  [e]
  (->> (when (wrapper? e) (cons (ex-data e) (sci/stacktrace e)))
       (filter #(and (:file %) (:line %)))
       (map #(select-keys % [:file :line]))
       distinct))

(defn- syntax-error-in [file]
  (try
    (edamame/parse-string-all #?(:clj (slurp file) :cljs (fs/readFileSync file "utf8"))
                              {:all true :read-cond :allow :auto-resolve name :readers (constantly identity)})
    nil
    (catch #?(:clj Exception :cljs :default) e
      {:file file :line (:row (ex-data e)) :message (ex-message e)})))

(defn load-places
  "As `places`, for an error in loading. One that comes from the reader names no file, so `files` are read again."
  [e files]
  (let [is-it #(when (and (:line %) (= (:message %) (ex-message e))) %)]
    (concat (when (= "parse" (:phase (ex-data e))) (keep (comp is-it syntax-error-in) files))
            (places e))))

(defn load-message [e]
  (str/join "\nCaused by " (map headline (causes e))))

;; Code that also runs on the JVM finds these where it does there.
(doto (create-ns 'clj-mcp.runtime) (intern 'invoke invoke) (intern 'shorten shorten))
(doto (create-ns 'clj-mcp.printing) (intern 'or-nil or-nil) (intern 'show show))
