(ns clj-mcp.cljs-builds
  "Compiling the files on disk with a watched build's compiler, on a copy of its state.

  Each tool has a `driver`, which gives a map for one build as it now stands:
    :has-hooks?       whether the tool's own test runner calls `test-ns-hook`
    :loses-changes?   whether the watch may miss a change, so that it needs telling
    :generation       changes when the watch has compiled
    :roots            () -> the build's entries
    :resolve          (entries) -> sources, each after those that it needs
    :compile          (entries) -> the same, with :js and :warnings, and with :defs for the project's own
    :explain          (exception) -> text
    :behind?          () -> whether the watch has yet to compile something
    :rebuild          () -> makes it do so, and gives the error if it fails
    :require          (libraries) -> loads them into the runtime, and gives the error if that fails
    :run-js           (code, milliseconds) -> a string, :busy or :gone
  A source that is ClojureScript has :ns, :macros, and the :libraries to require for it. Any other has :provides.
  The project's own have :file. :js may be a delay."
  (:require [clj-mcp.loaded :as loaded]
            [clojure.string :as str])
  (:import (java.io File)))

(def watch-delay-ms 5000)

(defn driver
  "A macro may read any file. So what uses the project's macros is compiled again, unless that was done `since` a time."
  [{:keys [tool id]} since]
  ((ns-resolve (symbol (str "clj-mcp." (name tool))) 'driver) id since))

(defn shown [^File file]
  (loaded/shown-path (.getCanonicalFile file)))

;;; Macros

(defn- macro-file ^File [ns-name]
  (loaded/editable (loaded/resource ns-name)))

(defn- used-by
  "The loaded namespaces that a loaded one names in its `ns` form, or has an alias or a var of."
  [ns]
  (let [header (re-find #"(?s)\(ns\s.*?(?=\n\(|\z)" (slurp (macro-file (ns-name ns))))]
    (distinct (concat (keep (comp find-ns symbol) (re-seq #"[^\s()\[\]{}\"]+" (str header)))
                      (vals (ns-aliases ns))
                      (keep (comp :ns meta) (vals (ns-refers ns)))))))

(defn- macro-closure
  "The project's loaded namespaces that these macros run on, each after those that it uses."
  [ns-names]
  (let [seen (volatile! #{})
        walk (fn walk [ns]
               (when (and (not (@seen ns)) (vswap! seen conj ns) (macro-file (ns-name ns)))
                 (conj (vec (mapcat walk (used-by ns))) (ns-name ns))))]
    (vec (mapcat walk (keep find-ns ns-names)))))

(defonce ^{:private true :doc "By namespace, the :version that we loaded, and the :time."} reloaded (atom {}))

(defn- reload-macros [ns-name]
  (let [macros #(into {} (for [[sym v] (ns-interns ns-name) :when (:macro (meta v))] [sym @v]))
        before (macros)]
    (require ns-name :reload)
    (doseq [[sym f] (macros)
            :when (identical? f (before sym))]
      (ns-unmap ns-name sym))))

(defn refresh-macros
  "Loads the changed namespaces behind the sources' macros, even after the watch, which only logs a failure to do so.
  Gives a function from a source to the time at which its macros last changed."
  [sources lock since]
  (let [closure (memoize macro-closure)
        all (closure (distinct (mapcat :macros (filter :file sources))))]
    (when (seq all)
      (doseq [:let [records (into {} (map (juxt (comp ns-name :ns) identity)) (loaded/current))]
              name all
              :let [{:keys [now version due]} (records name)]
              :when (and (or due (not= now version)) (not= now (:version (@reloaded name))))]
        (try
          (locking lock (reload-macros name))
          (catch Throwable e
            (let [causes (take-while some? (iterate #(.getCause ^Throwable %) e))
                  line (some (comp :clojure.error/line ex-data) causes)]
              (throw (ex-info (str (shown (macro-file name)) (when line (str ":" line)) " " (.getMessage ^Throwable (last causes)))
                              {::explained true})))))
        (swap! reloaded assoc name {:version now :time (System/currentTimeMillis)})))
    (fn [source]
      (reduce max 0 (for [name (closure (:macros source))]
                      (max since (.lastModified (macro-file name)) (:time (@reloaded name) 0)))))))

;;; Compiling

(defonce ^:private compiling (Object.))

(defn attempt
  "Gives the :sources or the :error of some work of a driver."
  [driver work]
  (locking compiling
    (try
      {:sources (work)}
      (catch Throwable e
        {:error (if (::explained (ex-data e))
                  (.getMessage e)
                  (str/replace ((:explain driver) e) (str (.getCanonicalPath (File. "")) File/separator) ""))}))))

(defn warnings [sources]
  (distinct (for [{:keys [file warnings]} sources
                  :when file
                  {:keys [line message]} warnings]
              {:path (shown file) :line (or line 1) :message (str message)})))

(defonce ^{:private true :doc "By build, the last :answer with its :key, and :since when the files have been as they are."}
  known (atom {}))

(defn status [{:keys [tool id] :as build} version wait]
  (let [driver (driver build 0)
        key [version (:generation driver)]
        renew (fn [old]
                (if (= key (:key old))
                  old
                  {:key key
                   :since (if (= version (first (:key old))) (:since old) (System/currentTimeMillis))
                   :answer (delay (let [{:keys [sources error]} (attempt driver #((:compile driver) ((:roots driver))))]
                                    {:error error :warnings (vec (warnings sources))}))}))
        {:keys [answer since]} (get (swap! known update [tool id] renew) [tool id])
        behind? #(boolean (and (not (:error @answer)) ((:behind? driver))))]
    (while (and (not= "no" wait) (behind?) (< (System/currentTimeMillis) (+ since watch-delay-ms)))
      (Thread/sleep 50))
    (if-let [error (and (or (= "then-compile" wait) (and (= "briefly" wait) (:loses-changes? driver)))
                        (behind?)
                        ((:rebuild driver)))]
      (assoc @answer :error error :is-behind false)
      (assoc @answer :is-behind (behind?)))))
