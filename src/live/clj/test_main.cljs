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
(def ^:private printed "This is nil while tests run, and before and after has the failures that were printed." (atom ""))
(def ^:private leftover-millis 2000)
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
        (if @printed
          (original event)
          (testing/observe event quietly {:counters counters :contexts testing-contexts :depth (count testing-vars)}))))))

(defn- print-text [text]
  (cond
    @is-muted nil
    ;; Only the first failure is shown, so all else can go.
    @printed (swap! printed #(let [all (str % text "\n") start (.search all #"(FAIL|ERROR) in ")]
                               (if (neg? start) "" (subs all start (min (count all) (+ start 1000))))))
    :else (testing/note-output (str text "\n"))))

(defn- listen-once [event listener]
  (.removeAllListeners js/process event)
  (.once js/process event listener))

(defn- run-namespace
  "Gives a promise, unless the tests have ended already. A test that is still waiting when Node has nothing left to do
  can never end."
  [chosen]
  (when-let [{:keys [vars] :as choice} (testing/choose chosen)]
    (let [has-ended (atom false)
          end (fn []
                (when (compare-and-set! has-ended false true)
                  (testing/end-namespace choice (counters))
                  (test/update-current-env! [:testing-vars] empty)))
          ;; A `try` here would keep the interpreter from noting where an error was thrown.
          running (js/Promise.
                   (fn [done]
                     (doseq [[event report] {"beforeExit" (fn [_] (test/report {:type :error :message "It never called `done`."}))
                                             "uncaughtException" #(test/report {:type :error :message "Thrown in a callback." :actual %})}]
                       ;; Node asks again whether to exit only after it has had something to do.
                       (listen-once event (fn [cause] (report cause) (end) (js/setImmediate done))))
                     (test/do-report {:type :begin-test-ns :ns (symbol (:namespace chosen))})
                     (test/run-block (concat (test/test-vars-block (sort-by (comp :line meta) vars))
                                             [#(test/do-report {:type :end-test-ns :ns (symbol (:namespace chosen))}) end done]))))]
      (when-not @has-ended
        (.catch running #(do (test/report {:type :error :message "Outside any test, as in a fixture." :actual %}) (end)))))))

(defn- in-turn
  "Waits only where `work` gives a promise, so no timer fires where it would not in nbb's own run."
  [work items]
  (loop [[item & more :as all] items]
    (if (empty? all)
      (js/Promise.resolve)
      (if-let [waiting (work item)] (.then waiting #(in-turn work more)) (recur more)))))

(defn- await-leftovers
  "nbb's own run lasts until its timers have fired. It prints a failure in one without counting it, and dies of a throw."
  []
  (js/Promise. (fn [done]
                 (testing/close-test (counters))
                 (reset! printed "")
                 (listen-once "beforeExit" done)
                 (listen-once "uncaughtException" (fn [cause]
                                                    (testing/tell-printed :uncounted @printed)
                                                    (reset! printed nil)
                                                    (test/report {:type :error :actual cause
                                                                  :message "Thrown in a callback after all the tests had ended."})
                                                    (done)))
                 (js/setImmediate identity)
                 (.unref (js/setTimeout #(do (emit :pending) (done)) leftover-millis)))))

(defn- run [{:keys [load order]} project]
  (testing/begin emit #(path/resolve project %) order)
  (let [plain *print-fn*]
    ;; What a load prints is the log of a process that dies.
    (nbb/alter-var-root #'*print-fn* (constantly #(do (print-text %) (plain %)))))
  (-> (in-turn testing/load-namespace load)
      (.then (fn []
               (testing/tell-printed :asserted-at-load @printed)
               (reset! printed nil)
               (emit {:loaded []})
               (nbb/alter-var-root #'*print-fn* (constantly print-text))
               (test/set-env! (test/empty-env))
               (observe-reports)
               (in-turn run-namespace (:chosen order))))
      (.then await-leftovers)
      (.then (fn []
               (if @printed (testing/tell-printed :uncounted @printed) (testing/close-test (counters)))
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
