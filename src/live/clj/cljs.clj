(ns clj-mcp.cljs
  "Entering a ClojureScript REPL, and telling from outside whether an nREPL session is in one.")

(defn- var-named [sym]
  (when (find-ns (symbol (namespace sym))) (find-var sym)))

(defn- call [sym & arguments]
  (require (symbol (namespace sym)))
  (apply (find-var sym) arguments))

(defn mode
  "What a session has entered. Evaluating there to find out would change `*1`."
  [session-id]
  (let [session (some-> (var-named 'nrepl.middleware.session/sessions) deref deref (get session-id) deref)
        bound #(get session (var-named %))]
    (if-let [build (:build-id (bound 'shadow.cljs.devtools.server.nrepl-impl/*repl-state*))]
      {:shadow (subs (str build) 1)}
      (if (bound 'cider.piggieback/*cljs-repl-env*) :piggieback :clojure))))

(defn enter-shadow
  "Gives the reason, if the build cannot be entered."
  [build watch?]
  (let [active (call 'shadow.cljs.devtools.api/active-builds)
        known (call 'shadow.cljs.devtools.api/get-build-ids)
        only #(when (= 1 (count %)) (first %))
        listed #(str (vec (sort %)))
        build (or (keyword build) (only active) (when (empty? active) (only known)))]
    (cond
      (nil? build) {:ambiguous {:watched (listed active) :configured (listed known)}}
      (not (or (active build) (known build))) {:unknown {:build (str build) :configured (listed known)}}
      (not (or (active build) watch?)) {:not-watched {:build (str build)}}
      :else (do (when-not (active build) (call 'shadow.cljs.devtools.api/watch build))
                (call 'shadow.cljs.devtools.api/repl build)
                nil))))

(defn enter-figwheel
  "Gives the reason, if the build cannot be entered. A build can be started only once, so one that runs is joined."
  [build]
  (if (try (require 'figwheel.main.api) false (catch java.io.FileNotFoundException _ true))
    :no-figwheel
    (do (when-not (call 'figwheel.main.api/repl-env build)
          (call 'figwheel.main.api/start {:mode :serve} build))
        (call 'figwheel.main.api/cljs-repl build)
        nil)))
