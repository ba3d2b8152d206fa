(ns clj-mcp.traced-tests
  "Traces a run of tests, and gives the recording as one more of its events."
  (:require [clj-mcp.tracing :as tracing]))

(defn- closer
  "Starts a thread that ends the recording in time. The tests go on untraced, so that their fixtures end too."
  ^Thread [traced millis]
  (let [close #(try (Thread/sleep (long millis)) (tracing/run-out-of-time traced) (catch InterruptedException _))]
    (doto (Thread. ^Runnable close "clj-mcp trace") (.setDaemon true) (.start))))

(defn run
  "`work` runs the tests. A run that is told to stop puts everything back at once, since its test may never end."
  [files taken {:keys [options limit-millis]} state emit work]
  (let [traced (tracing/new-run options files taken)
        told (delay (emit {:traced (tracing/recording traced)}))
        timer (when limit-millis (closer traced limit-millis))]
    (add-watch state ::stop (fn [_ _ before now]
                              (when (and (:stopping? now) (not (:stopping? before)))
                                (try @told (catch Exception _)))))
    (try
      (tracing/run traced work)
      (finally
        (remove-watch state ::stop)
        (some-> timer .interrupt)))
    @told))

(defn run-in-test-jvm [{:keys [files] :as trace} state emit work]
  (run (constantly files) nil trace state emit work))
