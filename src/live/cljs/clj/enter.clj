(ns clj-mcp.cljs-enter
  "Finding the builds of shadow-cljs and figwheel-main, and entering one. A refusal is data."
  (:require [clj-mcp.cljs-mode :refer [call figwheel-builds figwheel-connections var-named]]
            [clojure.java.io :as io]))

(def page-wait-ms 10000)

(defn- shadow-watched []
  (when (some-> (var-named 'shadow.cljs.devtools.server.runtime/instance-ref) deref deref)
    (call 'shadow.cljs.devtools.api/active-builds)))

(defn builds
  "Those that are watched."
  []
  (sort-by :id (concat (for [id (shadow-watched)]
                         {:tool :shadow :id (subs (str id) 1) :runtimes (count (call 'shadow.cljs.devtools.api/repl-runtimes id))})
                       (for [[id build] (figwheel-builds)]
                         {:tool :figwheel :id id :runtimes (count (figwheel-connections (:repl-env build)))}))))

(defn- choose [wanted watched configured]
  (let [only #(when (= 1 (count %)) (first %))
        listed #(str (vec (sort %)))
        build (or wanted (only watched) (when (empty? watched) (only configured)))]
    (cond
      (nil? build) {:Err {:ambiguous {:watched (listed watched) :configured (listed configured)}}}
      (or (watched build) (configured build)) {:Ok (if (keyword? build) (subs (str build) 1) build)}
      :else {:Err {:unknown {:build (str build) :configured (listed configured)}}})))

(defn choose-shadow [wanted watch?]
  (let [watched (set (shadow-watched))
        file (io/file "shadow-cljs.edn")
        ;; shadow-cljs makes up a build :npm for a project that has none.
        own-npm? (and (.isFile file) (re-find #":npm\s*\{" (slurp file)))
        configured (cond-> (set (call 'shadow.cljs.devtools.api/get-build-ids)) (not own-npm?) (disj :npm))
        {build :Ok :as choice} (choose (keyword wanted) watched configured)]
    (if (and build (not watch?) (not (watched (keyword build))))
      {:Err {:not-watched {:build (str (keyword build))}}}
      choice)))

(defn enter-shadow [build]
  (call 'shadow.cljs.devtools.api/watch (keyword build))
  (call 'shadow.cljs.devtools.api/repl (keyword build))
  nil)

(defn choose-figwheel [wanted]
  (let [watched (set (keys (figwheel-builds)))
        configured (set (keep #(second (re-matches #"(.+)\.cljs\.edn" %)) (.list (io/file "."))))]
    (if (try (require 'figwheel.main.api) false (catch java.io.FileNotFoundException _ true))
      {:Err :no-figwheel}
      (choose (or wanted (some (if (seq watched) watched configured) ["dev"])) watched configured))))

(defn- start-figwheel
  "Options that are given take the place of figwheel-main.edn, so they must hold all of it."
  [id]
  (let [options (call 'figwheel.main/fetch-figwheel-main-edn nil)]
    (call 'figwheel.main.api/start (assoc options :mode :serve) id)))

(defn enter-figwheel
  "A build can be started only once, so one that runs is joined. Figwheel's own `cljs-repl` would launch a second
  runtime, and wait for ever where there is none."
  [id]
  (let [new? (not (get (figwheel-builds) id))
        _ (when new? (start-figwheel id))
        env (assoc (call 'figwheel.main.api/repl-env id) :launch-node false :launch-js nil :open-url nil)
        {:keys [config repl-options]} (get (figwheel-builds) id)
        until (+ (System/currentTimeMillis) (if new? page-wait-ms 0))
        launching? #(let [process (some-> (:node-proc env) deref)]
                      (if (instance? Process process) (.isAlive ^Process process) (< (System/currentTimeMillis) until)))]
    (while (and new? (empty? (figwheel-connections env)) (launching?))
      (Thread/sleep 50))
    (if (empty? (figwheel-connections env))
      :no-runtime
      (with-bindings {(var-named 'figwheel.main/*config*) config}
        (call 'figwheel.main/repl env repl-options)
        nil))))
