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
    :compiled         () -> the :ns, its :meta and the :time, for each of the project's that the watch has compiled
    :resend           (namespaces) -> makes it compile those again, and send them to the runtimes
    :runtimes         () -> those that are connected, with the one that evaluates first
  A runtime has:
    :require          (libraries) -> loads them, and gives the error if that fails
    :run-js           (code, milliseconds) -> a string, :busy or :gone
  A source that is ClojureScript has :ns, :macros, and the :libraries to require for it. Any other has :provides.
  The project's own have :file. :js may be a delay."
  (:require [clj-mcp.cljs-loads :as loads]
            [clj-mcp.loaded :as loaded]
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

(defn- macro-times
  "By namespace, when the macros that it uses last changed. A watch loads a changed macro namespace by itself, but not
  the namespaces that this uses."
  [sources]
  (let [time-of (memoize (fn [macros]
                           (reduce max 0 (for [name (macro-closure macros)]
                                           (max (.lastModified (macro-file name))
                                                (if (some #{name} macros) 0 (:time (@reloaded name) 0)))))))]
    (into {} (for [{:keys [ns file macros]} sources :when (and ns file)] [ns (time-of macros)]))))

;;; Compiling

(defonce ^:private compiling (Object.))

(defn without-root [text]
  (str/replace text (str (.getCanonicalPath (File. "")) File/separator) ""))

(defn attempt
  "Gives the :sources or the :error of some work of a driver."
  [driver work]
  (locking compiling
    (try
      {:sources (work)}
      (catch Throwable e
        {:error (if (::explained (ex-data e))
                  (.getMessage e)
                  (without-root ((:explain driver) e)))}))))

(defn warnings [sources]
  (distinct (for [{:keys [file warnings]} sources
                  :when file
                  {:keys [line message]} warnings]
              {:path (shown file) :line (or line 1) :message (str message)})))

(def ^{:private true :doc "By build, the last :answer with its :key, and :since when the files have been as they are."}
  known (atom {}))

(defn- compiled-from-disk [{:keys [tool id]} driver version]
  (let [key [version (:generation driver)]
        answer (delay (let [{:keys [sources error]} (attempt driver #((:compile driver) ((:roots driver))))]
                        {:error error :warnings (vec (warnings sources)) :macro-times (macro-times sources)}))
        renew (fn [old]
                (if (= key (:key old))
                  old
                  {:key key
                   :since (if (= version (first (:key old))) (:since old) (System/currentTimeMillis))
                   :answer answer}))
        {:keys [answer since]} (get (swap! known update [tool id] renew) [tool id])]
    (assoc @answer :since since)))

(defn- wait-while [condition until]
  (while (and (condition) (< (System/currentTimeMillis) until))
    (Thread/sleep 50)))

(defn status
  "`script` is load_record.js."
  [build version wait script]
  (let [driver (driver build 0)
        ;; The sooner a runtime's record begins, the less is in doubt.
        _ (future (loads/record driver script []))
        {:keys [error warnings macro-times since]} (compiled-from-disk build driver version)
        with-old-macros #(seq (for [{:keys [ns time]} ((:compiled driver))
                                    :when (< time (macro-times ns 0) (System/currentTimeMillis))]
                                ns))
        behind? #(boolean (and (not error) (or ((:behind? driver)) (with-old-macros))))
        insist? (= "then-compile" wait)
        catch-up (fn []
                   (or (when ((:behind? driver)) ((:rebuild driver)))
                       (when-let [namespaces (with-old-macros)]
                         ((:resend driver) namespaces)
                         (wait-while with-old-macros (+ (System/currentTimeMillis) loads/resend-ms)))))]
    (when (not= "no" wait)
      (wait-while behind? (+ since watch-delay-ms)))
    (let [error (or error (when (or insist? (and (= "briefly" wait) (:loses-changes? driver))) (catch-up)))
          is-behind (and (not error) (behind?))
          is-sent (not (or error is-behind))]
      {:error error
       :warnings warnings
       :is-behind is-behind
       :loads (when (not= "no" wait)
                (loads/loads build driver script {:wait? (and is-sent (or insist? (empty? warnings)))
                                                  :resend? (and is-sent insist? (empty? warnings))}))})))
