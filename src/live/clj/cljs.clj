(ns clj-mcp.cljs
  "Entering a ClojureScript REPL, and telling from outside whether an nREPL session is in one.")

(defn- var-named [sym]
  (when (find-ns (symbol (namespace sym))) (find-var sym)))

(defn- call [sym & arguments]
  (require (symbol (namespace sym)))
  (apply (find-var sym) arguments))

(defn mode
  "The shadow-cljs build that a session has entered, :piggieback, or nil. Evaluating there would change `*1`."
  [session-id]
  (let [session (some-> (var-named 'nrepl.middleware.session/sessions) deref deref (get session-id) deref)
        bound #(get session (var-named %))]
    (or (some-> (bound 'shadow.cljs.devtools.server.nrepl-impl/*repl-state*) :build-id str (subs 1))
        (when (bound 'cider.piggieback/*cljs-repl-env*) :piggieback))))

(defn enter-shadow
  "Gives a string that says why, if the build cannot be entered."
  [build watch?]
  (let [active (call 'shadow.cljs.devtools.api/active-builds)
        known (call 'shadow.cljs.devtools.api/get-build-ids)
        only #(when (= 1 (count %)) (first %))
        build (or (keyword build) (only active) (when (empty? active) (only known)))]
    (cond
      (nil? build) (str "Give `build`. Watched: " (vec (sort active)) ". Configured: " (vec (sort known)) ".")
      (not (or (active build) (known build))) (str "There is no build " build ". Configured: " (vec (sort known)) ".")
      (not (or (active build) watch?)) (str "The build " build " is not being watched. Start it with clojure_eval of "
                                            "(shadow.cljs.devtools.api/watch " build ").")
      :else (do (when-not (active build) (call 'shadow.cljs.devtools.api/watch build))
                (call 'shadow.cljs.devtools.api/repl build)))))

(defn enter-figwheel
  "Likewise. A build can be started only once, so one that runs is joined."
  [build]
  (if (try (require 'figwheel.main.api) false (catch java.io.FileNotFoundException _ true))
    (str "This REPL is not shadow-cljs's, and has no figwheel-main. Give the `port` of one that is or has.")
    (do (when-not (call 'figwheel.main.api/repl-env build)
          (call 'figwheel.main.api/start {:mode :serve} build))
        (call 'figwheel.main.api/cljs-repl build)
        :entered)))
