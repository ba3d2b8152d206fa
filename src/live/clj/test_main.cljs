(ns clj-mcp.test-main
  "The main program of an nbb process that runs tests. It takes one request, and any further input ends it."
  (:require ["node:path" :as path]
            ["node:readline" :as readline]
            [clj-mcp.interpreter-testing :as testing]
            [cljs.test :as test]
            [clojure.edn :as edn]
            [nbb.classpath :as classpath]
            [nbb.core :as nbb]))

(def ^:private write (.bind js/process.stdout.write js/process.stdout))
(def ^:private is-muted (atom false))
(def ^:private reported-types [:fail :error :begin-test-var :end-test-var])

(defn- emit [event]
  (write (testing/event-line event)))

(defn- counters []
  (:report-counters (test/get-current-env)))

(defn- observe-reports
  "Wraps the methods that the project has left in place, or put there."
  []
  (doseq [type reported-types
          :let [original (get-method test/report [:cljs.test/default type])
                quietly #(try (reset! is-muted true) (original %) (finally (reset! is-muted false)))]]
    (defmethod test/report [:cljs.test/default type] [event]
      (let [{:keys [testing-contexts testing-vars]} (test/get-current-env)]
        (testing/observe event quietly {:counters counters :contexts testing-contexts :depth (count testing-vars)})))))

(defn- run-namespace
  "Gives a promise. A test that is still waiting when Node has nothing left to do can never end."
  [chosen]
  (when-let [{:keys [vars] :as choice} (testing/choose chosen)]
    ;; A `try` here would keep the interpreter from noting where an error was thrown.
    (-> (js/Promise.
         (fn [done]
           (doseq [[event report] {"beforeExit" (fn [_] (test/report {:type :error :message "It never called `done`."}))
                                   "uncaughtException" #(test/report {:type :error :message "Thrown in a callback." :actual %})}]
             (.removeAllListeners js/process event)
             (.once js/process event (fn [cause] (report cause) (done))))
           (test/do-report {:type :begin-test-ns :ns (symbol (:namespace chosen))})
           (test/run-block (concat (test/test-vars-block (sort-by (comp :line meta) vars))
                                   [#(test/do-report {:type :end-test-ns :ns (symbol (:namespace chosen))}) done]))))
        (.catch #(test/report {:type :error :message "Outside any test, as in a fixture." :actual %}))
        (.then (fn []
                 (testing/end-namespace choice (counters))
                 (test/update-current-env! [:testing-vars] empty)
                 ;; Node asks again whether to exit only after it has had something to do.
                 (js/Promise. js/setImmediate))))))

(defn- in-turn [work items]
  (reduce (fn [earlier item] (.then earlier #(work item))) (js/Promise.resolve) items))

(defn- run [{:keys [load order]} project]
  (testing/begin emit #(path/resolve project %) order)
  (-> (in-turn testing/load-namespace load)
      (.then (fn []
               (emit {:loaded []})
               (nbb/alter-var-root #'*print-fn* (constantly #(when-not @is-muted (testing/note-output (str % "\n")))))
               (test/set-env! (test/empty-env))
               (observe-reports)
               (in-turn run-namespace (:chosen order))))
      (.then (fn []
               ;; A callback of the last test may have failed since that ended.
               (testing/close-test (counters))
               (emit {:done {:is-reusable false :is-observed false :loaded []}})))))

(defn serve [{:keys [project paths]}]
  (run! classpath/add-classpath paths)
  (emit {:ready {:classpath (classpath/get-classpath) :folders [] :arguments [] :loaded []}})
  (let [lines (readline/createInterface #js {:input js/process.stdin})
        exit #(js/process.exit 0)]
    (.once lines "close" exit)
    (.once lines "line" (fn [line]
                          (.once lines "line" exit)
                          (.unref js/process.stdin)
                          (run (:run (edn/read-string line)) project)))
    nil))
