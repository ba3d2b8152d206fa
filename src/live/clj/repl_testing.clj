(ns clj-mcp.repl-testing
  "Runs tests in a working REPL, and keeps their events for the daemon to fetch."
  (:require [clj-mcp.loaded :as loaded]
            [clj-mcp.reload :as reload]
            [clj-mcp.runtime :as runtime]
            [clj-mcp.testing :as testing]))

(defonce ^:private runs (atom {}))

(defn redefined
  "The vars that a file defines, but whose present definition was typed at the REPL."
  []
  (vec (for [{:keys [^clojure.lang.Namespace ns names]} (keep loaded/record-of (all-ns))
             name (distinct names)
             :let [file (:file (meta (.findInternedVar ns (symbol name))))]
             ;; Leiningen's REPL goes by the name of its start-up file.
             :when (and (string? file) (or (not (re-find #"\.clj[cs]?$" file)) (re-find #"form-init\d+\.clj$" file)))]
         (str ns "/" name))))

(defn begin
  "Gives the number of a new run."
  []
  (let [id (clojure.lang.RT/nextID)
        state (atom {})
        ;; Nobody else would end a test that hangs, and every later run and reload would wait for it.
        call-off (runtime/when-abandoned #(do (swap! runs dissoc id)
                                              (some-> ^Thread (:thread (swap! state assoc :stopping? true)) .interrupt)))]
    (swap! runs assoc id {:state state :events (atom []) :call-off call-off})
    id))

(defn run
  "No reload may come between, since a test's `with-redefs` would undo it."
  [id order]
  (let [{:keys [state events]} (@runs id)
        emit (partial swap! events conj)
        work #(binding [runtime/*agents-stopped* (atom false)] (testing/run order state emit (constantly [])))]
    (swap! state assoc :thread (Thread/currentThread))
    (try
      (reload/exclusively #(if-let [trace (:trace order)]
                             ((resolve 'clj-mcp.repl-tracing/run-tests) trace state emit work)
                             (work)))
      (finally (swap! state dissoc :thread)))
    nil))

(defn stop [id]
  (swap! (:state (@runs id)) assoc :stopping? true)
  nil)

(defn events
  "A run's events after the first `known`. The last call forgets the run."
  [id known last?]
  (let [events @(:events (@runs id))]
    (when last?
      ((:call-off (@runs id)))
      (swap! runs dissoc id))
    (subvec events known)))
