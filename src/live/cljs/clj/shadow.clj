(ns clj-mcp.shadow
  "The driver of shadow-cljs. A build's state is an immutable value, so compiling from it leaves the watch alone."
  (:require [clj-mcp.cljs-builds :as builds]
            [cljs.util]
            [clojure.core.async :as async]
            [clojure.string :as str]
            [shadow.build.api :as build-api]
            [shadow.build.log :as build-log]
            [shadow.build.macros :as macros]
            [shadow.build.warnings :as warnings]
            [shadow.cljs.devtools.api :as api]
            [shadow.cljs.devtools.errors :as errors]
            [shadow.remote.relay.api :as relay])
  (:import (java.io File)))

(defn- own-file ^File [resource]
  (when-not (:from-jar resource) (:file resource)))

(defn- touched? [resource]
  (when-let [file (and (= :cljs (:type resource)) (own-file resource))]
    (not= (.lastModified ^File file) (:last-modified resource))))

(defn- edited? [state resource]
  (and (touched? resource)
       (not= (get-in state [:output (:resource-id resource) :source])
             (when (.isFile (own-file resource)) (slurp (own-file resource))))))

(defn- as-on-disk
  "Forgets each source whose file has changed or lacks its tests, and what was declared only at the REPL."
  [state for-tests?]
  (let [lacks-tests? (and for-tests? (false? (get-in state [:compiler-options :load-tests])))
        outdated? #(or (touched? %)
                       (and lacks-tests? (= :cljs (:type %)) (own-file %))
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

(defn- compile-in [copy entries since]
  (let [sources (resolve-in copy entries)
        macro-time (builds/refresh-macros sources macros/require-lock since)
        outdated? (fn [{:keys [id ns file] :as source}]
                    (when-let [compiled (and ns file (get-in @copy [:output id :compiled-at]))]
                      (or (< compiled (macro-time source))
                          (and (< compiled since)
                               (seq (get-in @copy [:compiler-env :cljs.analyzer/namespaces ns :shadow.resource/resource-refs]))))))
        _ (swap! copy build-api/reset-resources (mapv :id (filter outdated? sources)))
        ids (mapv :id (resolve-in copy entries))
        state (reset! copy (build-api/compile-sources @copy ids))]
    (mapv #(source state %) ids)))

(defn- roots [state]
  (let [found? #(or (not (symbol? %)) (not (get-in state [:build-options :dynamic-resolve])) (contains? (:sym->id state) %)
                    (cljs.util/ns->source %))]
    (filterv found? (distinct (mapcat :entries (vals (:shadow.build.modules/config state)))))))

(defn- plain
  "A report without its rules, its excerpt of the source and its list of specs."
  [report]
  (->> (str/split-lines (str/replace (str report) #"(?s)-- Relevant specs -.*?Detected \d+ errors?" ""))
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

(defn- require-in [id runtime-id libraries]
  (swap! required update id #(if (= runtime-id (:id %)) % {:id runtime-id :libraries #{}}))
  (some (fn [library]
          (let [{:keys [results err]} (api/cljs-eval id (pr-str (list 'require (list 'quote [library]))) {:runtime-id runtime-id})]
            (if (= ["nil"] results)
              (do (swap! required update-in [id :libraries] conj library) nil)
              (plain err))))
        (remove (get-in @required [id :libraries]) libraries)))

(defn driver [name since]
  (let [id (keyword name)
        worker #(some-> (api/get-worker id) :state-ref deref)
        {:keys [build-state default-runtime-id] :as first-seen} (worker)
        copy (delay (atom (as-on-disk (or build-state (throw (ex-info (last-report id) {::builds/explained true}))) (pos? since))))
        failed? #(contains? (worker) :failure-data)]
    {:generation [(:proc-id first-seen) (:shadow.cljs.devtools.server.worker.impl/compile-attempt build-state)
                  (System/identityHashCode (:failure-data first-seen))]
     :roots #(roots @@copy)
     :resolve #(resolve-in @copy %)
     :compile #(compile-in @copy % since)
     :explain #(plain (binding [warnings/*color* false] (errors/error-format %)))
     :behind? #(let [state (:build-state (worker))]
                 (or (failed?) (some (partial edited? state) (map (:sources state) (:last-build-sources (worker))))))
     :rebuild #(do (api/watch-compile! id) (when (failed?) (last-report id)))
     :require #(require-in id default-runtime-id %)
     :run-js #(if default-runtime-id (run-js default-runtime-id %1 %2) :gone)}))
