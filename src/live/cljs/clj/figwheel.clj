(ns clj-mcp.figwheel
  "The driver of figwheel-main. The project's files are compiled with a copy of the build's compiler environment, and
  what they give is kept here, never in the build's output folder."
  (:require [clj-mcp.cljs-builds :as builds]
            [clj-mcp.loaded :as loaded]
            [cljs.analyzer :as ana]
            [cljs.closure :as closure]
            [cljs.compiler :as compiler]
            [cljs.env :as env]
            [cljs.repl :as repl]
            [cljs.util :as util]
            [clojure.java.io :as io]
            [clojure.string :as str]
            [figwheel.main :as figwheel]
            [figwheel.main.watching :as watching]
            [figwheel.repl]
            [figwheel.tools.exceptions :as exceptions])
  (:import (java.io File)))

(def rebuild-ms 30000)
(def kept-starts 1000)

(defn- header [file]
  (try (ana/parse-ns file)
       (catch Exception e (throw (ex-info "The ns form is broken." {:file file} e)))))

(defn- own-file [ns-name]
  (when (symbol? ns-name) (loaded/editable (util/ns->source ns-name))))

(defn- resolve-sources [header entries]
  (let [seen (volatile! #{})
        walk (fn walk [name]
               (when (and (not (@seen name)) (vswap! seen conj name))
                 (if-let [url (when (symbol? name) (util/ns->source name))]
                   (let [file (loaded/editable url)
                         {:keys [requires ast]} (header (or file url))
                         requires (remove #{name} (map #(if (re-find #"[/@]" (str %)) (str %) (symbol %)) requires))]
                     (conj (vec (mapcat walk requires))
                           {:ns name
                            :file file
                            :requires requires
                            ;; Requiring ClojureScript would compile into the output folder, perhaps as the watch does.
                            :libraries (remove #(or (= 'goog %) (and (symbol? %) (util/ns->source %))) requires)
                            :macros (distinct (concat (vals (:require-macros ast)) (vals (:use-macros ast))))}))
                   [{:provides [name]}])))]
    (vec (mapcat walk (cons 'cljs.core entries)))))

(defn- compile-file [^File file options]
  (let [output (File/createTempFile "clj-mcp" ".js")
        warnings (atom [])
        note (fn [type place extra]
               (when (and (ana/*cljs-warnings* type) (= (.getPath file) (str ana/*cljs-file*)))
                 (swap! warnings conj {:line (:line place) :message (ana/error-message type extra)})))]
    (try
      (binding [ana/*cljs-warning-handlers* [note]
                ana/*cljs-warnings* (let [wanted (:warnings options true)]
                                      (cond (map? wanted) (merge ana/*cljs-warnings* wanted) wanted ana/*cljs-warnings* :else {}))
                ana/*load-tests* true]
        (compiler/compile-file file output (assoc options :force true :source-map false :cache-analysis false :verbose false)))
      {:js (slurp output) :warnings @warnings}
      (finally (.delete output)))))

(defonce ^{:private true :doc "By build and namespace, what a file gave, under a :key of all that it depends on."}
  compiled (atom {}))

(defonce ^{:private true :doc "By build, the analysis of libraries. The build's own may lack those that it did not compile."}
  analysed (atom {}))

(defn- without-own [namespaces]
  (apply dissoc namespaces (filter own-file (keys namespaces))))

(defn- library-js
  "The build's output has only the libraries that its own code needs."
  [id ns options]
  (if (or (= 'cljs.core ns) (some #(= ns (:ns %)) (:sources @env/*compiler*)))
    (slurp (closure/target-file-for-cljs-ns ns (:output-dir options)))
    (or (get-in @compiled [id ns :js])
        (let [url (util/ns->source ns)
              file (File/createTempFile "clj-mcp" (str "." (util/ext url)))]
          (try
            (spit file (slurp url))
            (get-in (swap! compiled assoc-in [id ns] (compile-file file options)) [id ns :js])
            (finally (.delete file)))))))

(defn- compile-sources [id sources options since]
  (let [macro-time (builds/refresh-macros sources ana/load-mutex since)
        key-of (volatile! {})]
    (mapv (fn [{:keys [ns file requires] :as source}]
            (if file
              (let [key (hash [(slurp file) (macro-time source) (mapv @key-of requires)])
                    known (get-in @compiled [id ns])
                    result (if (= key (:key known))
                             known
                             (assoc (compile-file file options) :key key :analysis (get-in @env/*compiler* [::ana/namespaces ns])))]
                (vswap! key-of assoc ns key)
                (swap! compiled assoc-in [id ns] result)
                (swap! env/*compiler* assoc-in [::ana/namespaces ns] (:analysis result))
                (merge source result {:defs (:defs (:analysis result))}))
              (let [js (bound-fn [] (library-js id ns options))]
                (assoc source :js (delay (js))))))
          sources)))

(defn- input-files [config]
  (for [input (::figwheel/build-inputs (::figwheel/config config))
        ^File file (when (string? input) (file-seq (io/file input)))
        :when (and (.isFile file) (re-find #"^[^.#].*\.clj[sc]$" (.getName file)))]
    file))

(defn- roots [config]
  (distinct (concat (some-> (:main (:options config)) symbol vector) (map (comp :ns header) (input-files config)))))

(defn- explain [e]
  (let [{:keys [file line message]} (exceptions/parse-exception e)
        file (or file (some (comp :file ex-data) (take-while some? (iterate #(.getCause ^Throwable %) e))))]
    (str/trim (str file (when (and file line) (str ":" line)) " " (or message e)))))

(defn- connected? [repl-env]
  (seq (figwheel.repl/connections-available repl-env)))

(defonce ^{:private true :doc "By build, when the watch began each compilation, the latest first."} starts (atom {}))

(defonce ^{:private true :doc "By build, the exception that ended the watch's latest attempt."} failures (atom {}))

(defn- compile-data [state]
  (:figwheel.core/compile-data (meta state)))

(defn- note-attempts [id compiler]
  (add-watch compiler ::starts
             (fn [_ _ before state]
               (let [{time :started :keys [exception]} (compile-data state)]
                 (when (and exception (not= exception (:exception (compile-data before))))
                   (swap! failures assoc id exception))
                 (when (and time (not= time (first (@starts id))))
                   (swap! starts update id #(doall (take kept-starts (cons time %)))))))))

(defn- outputs
  "What the watch has made of the project's files, and at what :time."
  [compiler options]
  (for [{:keys [ns source-file]} (:sources @compiler)
        :let [file (when (instance? File source-file) (own-file ns))]
        :when file
        :let [output (closure/target-file-for-cljs-ns ns (:output-dir options))]]
    {:ns ns :meta (meta (get-in @compiler [::ana/namespaces ns :name])) :file file :output output :time (loaded/changed-at output)}))

(defn- uncompiled
  "An output gets the time that its source has afterwards, so a change during the compilation does not show in that."
  [id compiler options]
  (for [{:keys [file output time] :as one} (outputs compiler options)
        :let [began (first (filter #(<= % time) (@starts id)))]
        :when (or (util/changed? file output) (and began (<= began (loaded/changed-at file))))]
    one))

(defn- compiling?
  "With no runtime, figwheel waits for one before it calls a build finished. It never does after a Clojure file's error."
  [compiler repl-env]
  (let [data (compile-data @compiler)]
    (and (connected? repl-env) (seq data) (not (:exception data)))))

(defn- rebuild
  "The watch loses a change that comes while it compiles, and one that is made by renaming a file. It may fail where
  the compiler would not, since it first loads a changed .cljc file as Clojure."
  [id compiler repl-env options wanted]
  (let [until (+ (System/currentTimeMillis) rebuild-ms)
        wait-while #(while (and (%) (< (System/currentTimeMillis) until)) (Thread/sleep 50))]
    (wait-while #(compiling? compiler repl-env))
    (when-let [handler (get-in @watching/*watcher* [:watches [::figwheel/autobuild id] :handler])]
      (let [missed (vec (wanted))]
        (swap! failures dissoc id)
        (run! #(closure/mark-cljs-ns-for-recompile! (:ns %) (:output-dir options)) missed)
        (reduce handler {} missed))
      (wait-while #(and (not (@failures id)) (or (seq (uncompiled id compiler options)) (compiling? compiler repl-env))))
      (some-> (@failures id) explain builds/without-root))))

(defn- run-js
  "Figwheel's own evaluation would wait for ever for a page that has gone."
  [repl-env code timeout-ms]
  (let [connections (figwheel.repl/connections-available repl-env)
        {:keys [status value] :as result} (deref (figwheel.repl/send-for-response connections {:op :eval :code code}) timeout-ms nil)]
    (cond
      (= :success status) value
      (not (connected? repl-env)) :gone
      (or (nil? result) (:figwheel.repl/no-connection-made (meta result))) :busy
      :else (throw (ex-info (str value) {})))))

(defn- require-in [compiler repl-env options libraries]
  (when (and (seq libraries) (connected? repl-env))
    (try
      (binding [env/*compiler* compiler ana/*cljs-ns* 'cljs.user ana/*cljs-warning-handlers* [] repl/*repl-env* repl-env]
        (repl/evaluate-form repl-env (assoc (ana/empty-env) :ns {:name 'cljs.user}) "<clj-mcp>"
                            (list 'ns 'clj-mcp.libraries (cons :require (map vector libraries))) identity options))
      nil
      (catch Exception e (explain e)))))

(defn- send-in-turn
  "Of two messages that are sent on a connection at once, one is lost, and that may be the watch's own."
  [connection]
  (if (::in-turn? connection)
    connection
    (let [send (:send-fn connection)]
      (assoc connection ::in-turn? true :send-fn #(locking send (send %1 %2))))))

(defn- runtimes
  "Each keeps to its own connection, where figwheel would turn to a page that has just been opened."
  [compiler repl-env options]
  (swap! figwheel.repl/*connections* #(zipmap (keys %) (map send-in-turn (vals %))))
  (for [{:keys [session-id]} (figwheel.repl/eval-connections repl-env)
        :let [repl-env (assoc repl-env :connection-filter #(= session-id (:session-id %)) :focus-session-name (atom nil))]]
    {:require (partial require-in compiler repl-env options) :run-js (partial run-js repl-env)}))

(defn driver [id since]
  (let [{:keys [config repl-env repl-options]} (get @figwheel/build-registry id)
        compiler (:compiler-env repl-options)
        options (merge (:options config) (:options @compiler))
        ;; Figwheel sends what a runtime prints to whoever evaluated last.
        repl-env (assoc repl-env :bound-printer (atom nil) :broadcast false)
        copy (atom (update @compiler ::ana/namespaces #(merge (without-own %) (@analysed id))))
        resolve (partial resolve-sources (memoize header))
        in-copy (fn [work] (fn [& arguments] (binding [env/*compiler* copy] (doall (apply work arguments)))))]
    (note-attempts id compiler)
    {:generation (System/identityHashCode (:sources @compiler))
     :has-hooks? true
     :loses-changes? true
     :roots (in-copy #(roots config))
     :resolve (in-copy resolve)
     :compile (in-copy #(try (compile-sources id (resolve %) options since)
                             (finally (swap! analysed assoc id (into {} (filter (comp :defs val)) (without-own (::ana/namespaces @copy)))))))
     :explain explain
     :behind? #(or (compiling? compiler repl-env) (seq (uncompiled id compiler options)))
     :rebuild (fn [] (rebuild id compiler repl-env options #(uncompiled id compiler options)))
     :compiled #(outputs compiler options)
     :resend (fn [names] (rebuild id compiler repl-env options #(filter (comp (set names) :ns) (outputs compiler options))))
     :runtimes #(runtimes compiler repl-env options)}))
