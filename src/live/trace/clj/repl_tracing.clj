(ns clj-mcp.repl-tracing
  "Traces code in a working REPL. The daemon fetches the recording apart, so it gets one even if the code never ends."
  (:require [clj-mcp.loaded :as loaded]
            [clj-mcp.runtime :as runtime]
            [clj-mcp.taken :as taken]
            [clj-mcp.traced-tests :as traced-tests]
            [clj-mcp.tracing :as tracing]))

(defonce ^:private runs (atom {}))

(defn- files []
  (vec (for [{:keys [ns file version now due]} (loaded/current)]
         {:namespace (str ns) :path (loaded/shown-path file) :is-stale (boolean (or due (not= now version)))})))

(defn begin
  "Gives the number of a new run."
  [options]
  (let [{:keys [id] :as run} (tracing/new-run options files taken/all)
        call-off (runtime/when-abandoned #(do (swap! runs dissoc id) (tracing/discard run)))]
    (swap! runs assoc id (assoc run :call-off call-off))
    id))

(defn run-code [id code]
  (tracing/run-code (@runs id) code))

(defn finish [id]
  (let [run (@runs id)]
    (swap! runs dissoc id)
    ((:call-off run))
    (tracing/recording run)))

(defn run-tests [trace state emit work]
  (traced-tests/run files taken/all trace state emit work))
