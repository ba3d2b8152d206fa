(ns clj-mcp.cljs-mode
  "Whether an nREPL session is in ClojureScript, seen and changed from outside it. Evaluating there would change `*1`."
  (:require [clj-mcp.runtime :as runtime]))

(defn var-named [sym]
  (when (find-ns (symbol (namespace sym))) (find-var sym)))

(defn call [sym & arguments]
  (require (symbol (namespace sym)))
  (apply (find-var sym) arguments))

(defn- sessions []
  (some-> (var-named 'nrepl.middleware.session/sessions) deref deref))

(defn- bound [session sym]
  (some-> session deref (get (var-named sym))))

(defn- repl-env [session]
  (bound session 'cider.piggieback/*cljs-repl-env*))

(defn- compiler-env [session]
  (bound session 'cider.piggieback/*cljs-compiler-env*))

(defn figwheel-builds []
  (some-> (var-named 'figwheel.main/build-registry) deref deref))

(defn figwheel-connections [env]
  (call 'figwheel.repl/connections-available env))

(defn- mode-of [session]
  (if-let [build (:build-id (bound session 'shadow.cljs.devtools.server.nrepl-impl/*repl-state*))]
    {:shadow (subs (str build) 1)}
    (if (repl-env session)
      (or (first (for [[id build] (figwheel-builds)
                       :when (identical? (compiler-env session) (:compiler-env (:repl-options build)))]
                   {:figwheel id}))
          :piggieback)
      :clojure)))

(defn mode [session-id]
  (mode-of (get (sessions) session-id)))

(defn prepare
  "What stands in the way of evaluating in a session. Figwheel is told to wait as long as we do."
  [session-id ns-name timeout-ms]
  (let [session (get (sessions) session-id)
        mode (mode-of session)
        compiler (cond
                   (:shadow mode) (call 'shadow.cljs.devtools.api/compiler-env (keyword (:shadow mode)))
                   (not= :clojure mode) (some-> (compiler-env session) deref))]
    (when (:figwheel mode)
      (swap! session update (var-named 'cider.piggieback/*cljs-repl-env*) assoc :repl-eval-timeout timeout-ms))
    {:mode mode
     :lacks-namespace (boolean (and ns-name compiler (not (get-in compiler [:cljs.analyzer/namespaces (symbol ns-name)]))))
     ;; Figwheel would hold the code, and run it whenever a page is opened.
     :lacks-runtime (boolean (cond
                               (:figwheel mode) (empty? (figwheel-connections (repl-env session)))
                               (:shadow mode) (and compiler (empty? (call 'shadow.cljs.devtools.api/repl-runtimes (keyword (:shadow mode)))))))}))

(defn- shares-runtime? [session]
  (or (:figwheel (mode-of session))
      (some #(and (not (identical? % session)) (identical? (repl-env %) (repl-env session))) (vals (sessions)))))

(defn- forget-runtime [session]
  (swap! session assoc (var-named 'cider.piggieback/*cljs-repl-env*) nil))

(defn release
  "Whether a session may be closed. Piggieback then ends its JavaScript runtime, which others may be using. And with its
  thread gone, ClojureScript's Node REPL would give each later evaluation the result of the one before."
  [session-id]
  (let [session (get (sessions) session-id)]
    (if (and (= :piggieback (mode-of session)) (runtime/evaluating? session-id))
      false
      (do (when (and (repl-env session) (shares-runtime? session)) (forget-runtime session))
          true))))

(defn leave
  "Does the work of `:cljs/quit` under Piggieback, and gives the namespace. Its own ends a runtime that others use, and
  with nREPL 1.3 leaves the session in ClojureScript."
  [session-id]
  (let [session (get (sessions) session-id)
        env (repl-env session)
        home (or (bound session 'cider.piggieback/*original-clj-ns*) (the-ns 'user))
        unwrap (some var-named '[cider.piggieback.cljs/get-repl-env cider.piggieback/get-repl-env])
        alone? (not (shares-runtime? session))]
    (forget-runtime session)
    (swap! session assoc #'*ns* home)
    (when (and alone? unwrap)
      (future (call 'cljs.repl/-tear-down (unwrap env))))
    (str home)))
