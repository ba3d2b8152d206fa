(ns clj-mcp.shadow
  "The driver of shadow-cljs. A build's state is an immutable value, so compiling from it leaves the watch alone."
  (:require [clj-mcp.cljs-builds :as builds]
            [cljs.util]
            [clojure.core.async :as async]
            [clojure.string :as str]
            [shadow.build.api :as build-api]
            [shadow.build.classpath :as classpath]
            [shadow.build.data :as data]
            [shadow.build.log :as build-log]
            [shadow.build.macros :as macros]
            [shadow.build.warnings :as warnings]
            [shadow.cljs.devtools.api :as api]
            [shadow.cljs.devtools.errors :as errors]
            [shadow.remote.relay.api :as relay])
  (:import (com.google.javascript.jscomp CompilerOptions CompilerOptions$LanguageMode)
           (java.io File)))

(def compile-orders 5)

(defn- own-file ^File [resource]
  (when-not (:from-jar resource) (:file resource)))

(defn- touched? [resource]
  (when-let [file (own-file resource)]
    (not= (.lastModified ^File file) (:last-modified resource))))

(defn- edited? [state resource]
  (if (= :cljs (:type resource))
    (and (touched? resource)
         (not= (get-in state [:output (:resource-id resource) :source])
               (when (.isFile (own-file resource)) (slurp (own-file resource)))))
    (and (:fs-root resource) (touched? resource))))

(defn- as-on-disk
  "Forgets each source whose file has changed or lacks its tests, and what was declared only at the REPL."
  [state for-tests?]
  (let [lacks-tests? (and for-tests? (false? (get-in state [:compiler-options :load-tests])))
        outdated? #(or (and (= :cljs (:type %)) (own-file %) (or lacks-tests? (touched? %)))
                       (and (:defined-in-repl %) (not= 'cljs.user (:ns %))))]
    (-> (build-api/reset-resources state (map :resource-id (filter outdated? (vals (:sources state)))))
        (assoc :logger (reify build-log/BuildLog (log* [_ _ _])))
        (assoc-in [:build-options :cache-level] :jars)
        (cond-> lacks-tests? (assoc-in [:compiler-options :load-tests] true)))))

(defn- libraries
  "What a source needs from outside the project, as `require` takes it."
  [state resource]
  (for [dependency (:deps resource)
        :let [sym (if (string? dependency) (get-in state [:str->sym (:ns resource) dependency]) dependency)
              found (get-in state [:sources (get-in state [:sym->id sym])])]
        :when (and found (not ('#{goog cljs.core} sym)) (not (and (= :cljs (:type found)) (own-file found))))]
    (if (and (string? dependency) (str/starts-with? dependency ".")) (str "/" (:resource-name found)) dependency)))

(defn- source [state id]
  (let [{:keys [type ns] :as resource} (get-in state [:sources id])
        output (get-in state [:output id])]
    (if (= :cljs type)
      {:id id
       :ns ns
       :file (own-file resource)
       :libraries (cond (own-file resource) (libraries state resource) (= 'cljs.test ns) [ns])
       :macros (:macro-requires resource)
       :js (:js output)
       :warnings (for [warning (:warnings output)] {:line (:line warning) :message (:msg warning)})
       :defs (get-in state [:compiler-env :cljs.analyzer/namespaces ns :defs])}
      {:id id :provides (:provides resource) :file (when (:fs-root resource) (own-file resource))})))

(defn- resolve-in [copy entries]
  (let [[ids state] (build-api/resolve-entries @copy entries)]
    (reset! copy state)
    (mapv #(source state %) ids)))

(defn- parser-options []
  (doto (CompilerOptions.) (.setLanguageIn CompilerOptions$LanguageMode/ECMASCRIPT_NEXT)))

(defn- check-js
  "The watch only logs that a JavaScript file does not parse."
  [resource]
  (when (and (:fs-root resource) (touched? resource) (.isFile (own-file resource)))
    (try
      (classpath/inspect-js {:compiler (doto (data/make-closure-compiler) (.initOptions (parser-options)))} resource)
      (catch clojure.lang.ExceptionInfo e
        (let [{:keys [line message]} (first (:errors (ex-data e)))]
          (throw (ex-info (str (builds/shown (own-file resource)) ":" (or line 1) " " (or message (.getMessage e)))
                          {::builds/explained true})))))))

(defn- compile-in [copy entries since]
  (let [sources (resolve-in copy entries)
        _ (run! #(check-js (get-in @copy [:sources (:id %)])) (remove :ns sources))
        macro-time (builds/refresh-macros sources macros/require-lock since)
        outdated? (fn [{:keys [id ns file] :as source}]
                    (when-let [compiled (and ns file (get-in @copy [:output id :compiled-at]))]
                      (or (< compiled (macro-time source))
                          (and (< compiled since)
                               (seq (get-in @copy [:compiler-env :cljs.analyzer/namespaces ns :shadow.resource/resource-refs]))))))
        _ (swap! copy build-api/reset-resources (mapv :id (filter outdated? sources)))
        ids (mapv :id (resolve-in copy entries))
        ;; The compiler looks up every source of a module, and these entries may not need one that was forgotten.
        _ (swap! copy update :build-modules (partial mapv (fn [module] (update module :sources #(filterv (:sources @copy) %)))))
        state (reset! copy (build-api/compile-sources @copy ids))]
    (mapv #(source state %) ids)))

(defn- roots [state]
  (let [found? #(or (not (symbol? %)) (not (get-in state [:build-options :dynamic-resolve])) (contains? (:sym->id state) %)
                    (cljs.util/ns->source %))]
    (filterv found? (distinct (mapcat :entries (vals (:shadow.build.modules/config state)))))))

(defn- plain
  "A report without its rules, its excerpt of the source, its list of specs and all but the first frames of a stack."
  [report]
  (->> (-> (str report)
           (str/replace #"(?s)-- Relevant specs -.*?Detected \d+ errors?" "")
           (str/replace #"((?:\n\t.*){3})(?:\n\t.*)++" "$1")
           str/split-lines)
       (remove #(re-find #"^-{6}|^\s*\d+ \||^\s*$" %))
       (map #(str/replace % #"^ File: " ""))
       (str/join "\n")))

(defn- last-report [id]
  (plain (get-in (some-> (api/get-runtime!) :build-history :state-ref deref) [id :report] "See the output of shadow-cljs.")))

(defn- run-js [runtime-id code timeout-ms]
  (let [to-relay (async/chan 10)
        from-relay (async/chan 256)
        deadline (async/timeout timeout-ms)
        send #(async/>!! to-relay (assoc % :to runtime-id))]
    (relay/connect (:relay (api/get-runtime!)) to-relay from-relay {})
    (try
      (async/<!! from-relay)
      (async/>!! to-relay {:op :hello :client-info {:type :clj-mcp}})
      (async/>!! to-relay {:op :request-notify :notify-op :client-not-found :query [:eq :client-id runtime-id]})
      (send {:op :js-eval :code code})
      (loop []
        (let [[message] (async/alts!! [from-relay deadline])]
          (case (:op message)
            nil :busy
            :client-not-found :gone
            :eval-error (throw (ex-info (str (:e message)) {}))
            :eval-result-ref (do (send {:op :obj-str :oid (:ref-oid message)})
                                 (send {:op :obj-forget :oid (:ref-oid message)})
                                 (recur))
            :obj-result (:result message)
            (recur))))
      (finally (async/close! to-relay)))))

(defonce ^{:private true :doc "By build, a runtime's :id and the :libraries that we have loaded into it."} required (atom {}))

(defn- require-in
  "A `require` would stay among the needs of cljs.user, where every later one fails once that library is gone."
  [id runtime-id libraries]
  (swap! required update id #(if (= runtime-id (:id %)) % {:id runtime-id :libraries #{}}))
  (some (fn [library]
          (let [{:keys [results err]} (api/cljs-eval id (pr-str (list 'ns 'clj-mcp.libraries (list :require [library]))) {:runtime-id runtime-id})]
            (if (= ["nil"] results)
              (do (swap! required update-in [id :libraries] conj library) nil)
              (plain err))))
        (remove (get-in @required [id :libraries]) libraries)))

(defn- runtimes [id {:keys [runtimes default-runtime-id]}]
  (for [runtime-id (sort-by #(not= default-runtime-id %) (keys runtimes))
        :when default-runtime-id]
    {:require (partial require-in id runtime-id) :run-js (partial run-js runtime-id)}))

(defn- compiled [{:keys [build-state last-build-sources]}]
  (for [id last-build-sources
        :let [{:keys [type ns] :as resource} (get-in build-state [:sources id])
              time (get-in build-state [:output id :compiled-at])]
        :when (and time (= :cljs type) (own-file resource))]
    {:ns ns :meta (get-in build-state [:compiler-env :cljs.analyzer/namespaces ns :meta]) :time time}))

(defn driver [name since]
  (let [id (keyword name)
        worker #(some-> (api/get-worker id) :state-ref deref)
        {:keys [build-state] :as first-seen} (worker)
        copy (delay (atom (as-on-disk (or build-state (throw (ex-info (last-report id) {::builds/explained true}))) (pos? since))))
        failed? #(contains? (worker) :failure-data)
        built #(map (:sources (:build-state %)) (:last-build-sources %))
        edited #(let [now (worker)] (seq (filter (partial edited? (:build-state now)) (built now))))
        resend #(async/>!! (:resource-update (api/get-worker id)) {:namespaces (set %) :added #{} :macros #{}})]
    {:generation [(:proc-id first-seen) (:shadow.cljs.devtools.server.worker.impl/compile-attempt build-state)
                  (System/identityHashCode (:failure-data first-seen)) (mapv #(.lastModified (own-file %)) (edited))]
     :roots #(roots @@copy)
     :resolve #(resolve-in @copy %)
     :compile #(compile-in @copy % since)
     :explain #(plain (binding [warnings/*color* false] (errors/error-format %)))
     :behind? #(or (failed?) (edited))
     ;; The watch compiles only what it has heard of, and may take an order to compile before the news that came first.
     :rebuild #(loop [orders 1]
                 (api/watch-compile! id)
                 (cond
                   (and (failed?) (or (> orders 1) (not (edited)))) (last-report id)
                   (and (edited) (< orders compile-orders)) (do (resend (mapcat :provides (filter touched? (built (worker)))))
                                                               (recur (inc orders)))))
     :compiled #(compiled (worker))
     :resend resend
     :runtimes #(runtimes id (worker))}))
