(ns clj-mcp.repl-tracing
  "Traces code in a working REPL. The daemon fetches the recording apart, so it gets one even if the code never ends."
  (:require [clj-mcp.loaded :as loaded]
            [clj-mcp.traced-tests :as traced-tests]
            [clj-mcp.tracing :as tracing]))

(defonce ^:private runs (atom {}))

(defn- files []
  (vec (for [{:keys [ns file version now due]} (loaded/current)]
         {:namespace (str ns) :path (loaded/shown-path file) :is-stale (boolean (or due (not= now version)))})))

(defn begin
  "Gives the number of a new run."
  [options]
  (let [run (tracing/new-run options files true)]
    (swap! runs assoc (:id run) run)
    (:id run)))

(defn run-code [id code]
  (tracing/run-code (@runs id) code))

(defn finish [id]
  (let [run (@runs id)]
    (swap! runs dissoc id)
    (tracing/recording run)))

(defn run-tests [trace state emit work]
  (traced-tests/run files true trace state emit work))
