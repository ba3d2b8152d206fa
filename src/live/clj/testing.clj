(ns clj-mcp.testing
  "Runs clojure.test, and tells what happens as a series of events. `Event` in testing/report.rs lists them.
  It requires nothing that clojure.test does not, so that it hides no missing `:require` of the project's."
  (:require [clj-mcp.choice :as choice :refer [test-name test-names]]
            [clj-mcp.failure-lines :as failure-lines]
            [clj-mcp.failures :as failures]
            [clj-mcp.kaocha :as kaocha]
            [clj-mcp.printing :as printing]
            [clojure.string :as str]
            [clojure.test :as test])
  (:import (clojure.lang MultiFn)
           (java.io PrintWriter)))

(def ^:private described-per-run 2000)
(def ^:private described-per-test {:fail 2 :error 50})
(def ^:private output-shown 600)
(def ^:private output-kept 65536)

(defn- hiding-tests
  "Calls `run` while these vars are no tests, so that nothing runs them, not even a `test-ns-hook`."
  [vars run]
  (let [tests (mapv (comp :test meta) vars)]
    (doseq [var vars] (alter-meta! var dissoc :test))
    (try
      (run)
      (finally
        (dorun (map #(alter-meta! %1 assoc :test %2) vars tests))))))

;;; Reporting

(defn tail-writer [^StringBuffer buffer]
  (PrintWriter. (printing/writer-to (fn [^String text]
                                      (when (> (.length (.append buffer text)) (* 2 output-kept))
                                        (.delete buffer 0 (int output-kept)))))))

(defn- take-text [^StringBuffer buffer]
  (let [text (str buffer)]
    (.setLength buffer 0)
    text))

(defn- close-test
  "Tells what was counted since the last time, and what a test that failed printed."
  [{:keys [state emit counters output]}]
  (let [{:keys [counted failures since]} @state
        now (System/nanoTime)
        counts (select-keys @counters [:test :pass :fail :error])
        printed (str/trim (take-text output))
        property (when failures (failure-lines/printed-property-lines printed))
        printed (if property (str/trim (str/replace printed #"(?s)\{:(?:result|shrunk) .*" "")) printed)
        cut (max 0 (- (count printed) output-shown))]
    (swap! state assoc :counted counts :failures nil :test nil :since now)
    (emit {:ended {:counts (merge-with - counts counted)
                   :millis (quot (- now since) 1000000)
                   :lines (cond-> (vec property)
                            (and failures (seq printed)) (conj (str "output: " (when (pos? cut) "…") (subs printed cut))))}})))

(defn- note-failure [{:keys [state emit files]} {:keys [type] :as event}]
  (let [{:keys [namespace test failures described]} (swap! state update :failures (fnil inc 0))
        describes? (and (<= failures (described-per-test type)) (< described described-per-run))]
    (when describes? (swap! state update :described inc))
    (when (or describes? (= 1 failures))
      (emit {:failed (merge {:namespace namespace :test test :is-error (= type :error) :stack [] :lines []}
                            (when describes? (failures/describe files event namespace test/*testing-contexts*)))}))))

(defn- replaced?
  "Whether the project or a library has its own way to report this type of event."
  [report type]
  (or (not (instance? MultiFn report))
      (not (str/starts-with? (.getName (class (get-method report type))) "clojure.test$"))))

(defn- reporter
  "Takes the events of this run. A test that runs tests itself, or replaces `report`, gets what it would without us."
  [{:keys [state emit counters] :as run}]
  (let [root #(.getRawRoot #'test/report)
        original (root)
        total #(apply + (keep @counters %))
        outermost? #(not (next test/*testing-vars*))]
    (fn report [{:keys [type] :as event}]
      (cond
        (not (and (identical? counters test/*report-counters*) (identical? original (root)))) ((root) event)
        (and (= type :error) (:stopping? @state)) nil
        :else
        (let [before (total [:fail :error])
              fault? (#{:fail :error} type)]
          (when (and (= type :begin-test-var) (outermost?))
            (close-test run)
            (swap! state #(-> (assoc % :test (test-name (:var event)) :asserted (total [:pass :fail :error]))
                              (update :ran conj (test-name (:var event)))))
            (emit {:began (subs (str (:var event)) 2)}))
          (cond
            (not (replaced? original type)) (when (#{:pass :fail :error} type) (test/inc-report-counter type))
            ;; Another's account of a failure would only repeat ours.
            fault? (binding [test/*test-out* (java.io.StringWriter.)] (original event))
            :else (original event))
          (when (> (total [:fail :error]) before)
            (note-failure run (if fault? event {:type :fail})))
          (when (and (= type :end-test-var) (outermost?))
            (when (and (:needs-assertions @state) (not (:stopping? @state))
                       (= (:asserted @state) (total [:pass :fail :error])))
              (report {:type :fail :message "It asserts nothing, which Kaocha counts as a failure."}))
            (close-test run)))))))

(defn- guarded [message work]
  (try
    (work)
    (catch Throwable e
      (test/do-report {:type :error :message message :actual e}))))

;;; Running

(defn- within
  "Calls `work` for a test, or with no test for its whole namespace. Gives false if a hook leaves it out."
  [{:keys [observe plan]} namespace test work]
  (let [ran? (volatile! true)]
    (observe namespace test #(vreset! ran? (kaocha/around plan (if test (keyword namespace test) (keyword namespace)) work)))
    @ran?))

(defn- run-vars
  "As `clojure.test/test-vars`, but it can stop between tests and still run the fixtures to their ends.
  Gives the tests that did not run: those that the fixtures :skipped, and those that a hook :excluded."
  [{:keys [state] :as run} ns vars]
  (let [fixture #(test/join-fixtures (% (meta ns)))
        unrun (atom {:skipped (set vars) :excluded #{}})
        run-test (fn [var] ((fixture ::test/each-fixtures) #(do (swap! unrun update :skipped disj var) (test/test-var var))))]
    ((fixture ::test/once-fixtures)
     (fn []
       (doseq [var vars
               :while (not (:stopping? @state))]
         (when-not (within run (str ns) (test-name var) #(run-test var))
           (swap! unrun #(-> % (update :skipped disj var) (update :excluded conj var)))))))
    @unrun))

(defn- run-namespace [{:keys [state emit called] :as run} order {:keys [namespace only is-named suite] :as chosen}]
  (when-let [ns (find-ns (symbol namespace))]
    (let [all (cond->> (choice/test-vars namespace) (:is-kaocha suite) (sort-by test-name))
          hook (when-not (:is-kaocha suite) ((ns-interns ns) 'test-ns-hook))
          ;; Tests may share what a hook or a :once fixture sets up, so they run together unless some were named.
          only (when (or is-named (not (or hook (seq (::test/once-fixtures (meta ns)))))) only)
          {:keys [vars excluded missing]} (choice/choose order (assoc chosen :only only) all)
          runs? (or (seq vars) (and hook (not only) (empty? all)))
          unrun (atom nil)
          run-all (fn []
                    (test/do-report {:type :begin-test-ns :ns ns})
                    (if hook
                      (hiding-tests (vec (remove (set vars) all)) hook)
                      (hiding-tests (vec excluded) #(reset! unrun (run-vars run ns vars))))
                    (test/do-report {:type :end-test-ns :ns ns}))]
      (swap! state assoc :namespace namespace :ran #{} :needs-assertions (:is-kaocha suite))
      (when runs?
        (when (false? (within run namespace nil #(guarded "Outside any test, as in a fixture." run-all)))
          (reset! unrun {:excluded vars}))
        (close-test run))
      (when-not (:stopping? @state)
        (emit {:namespace-ended {:namespace namespace
                                 :has-run (boolean (and runs? (or hook (not-every? (set (:excluded @unrun)) vars))))
                                 :ran (vec (:ran @state))
                                 :skipped (test-names (:skipped @unrun))
                                 :excluded (test-names (into excluded (:excluded @unrun)))
                                 :missing missing
                                 :called (called)}})))))

(defn- resolved [sym]
  (or (resolve sym) (do (require (symbol (namespace sym))) (resolve sym))))

(defn bindings
  "The bindings of Kaocha's config, by var."
  [order]
  (into {} (for [[name value] (:bindings order)] [(resolved (symbol name)) (read-string value)])))

(defn configure
  "Calls the hooks that come before the load, unless that has been done."
  [order emit]
  (if (contains? order :config) order (assoc order :config (kaocha/configure (:hooks order) #(emit {:unhonoured %})))))

(defn- run-suite [{:keys [state emit plan] :as run} order members]
  (let [leave-out #(emit {:namespace-ended {:namespace (:namespace %) :has-run false :excluded ["*"]
                                            :ran [] :skipped [] :missing [] :called []}})
        id (:id (:suite (first members)))
        ;; A test that is in no suite runs only by its name, and has no hooks.
        run (cond-> run (empty? id) (dissoc :plan))
        run-all #(doseq [chosen members
                         :while (not (:stopping? @state))]
                   (if (choice/selects-namespace? order (:namespace chosen))
                     (run-namespace run order chosen)
                     (leave-out chosen)))]
    (when-not (kaocha/around (:plan run) (keyword id) run-all)
      (run! leave-out members))))

(defn- run-suites [{:keys [state emit] :as run} order]
  (with-bindings (bindings order)
    (let [plan (kaocha/plan (:config (configure order emit)) (:chosen order) #(or (:is-named %1) (choice/selected? order %1 %2)))]
      (kaocha/running plan #(doseq [members (partition-by :suite (:chosen order))
                                    :while (not (:stopping? @state))]
                              (run-suite (assoc run :plan plan) order members))))))

(defn run
  "Runs the chosen tests, which are loaded. Setting :stopping? in `state` ends the run before its next test, which is
  needed because clojure.test takes an interrupt for one test's error and goes on.
  `called` gives the functions that have run since it was last asked. The order's :observe, if it has one, is given
  each namespace and test, and the function that runs it."
  [order state emit called]
  (let [counters (ref test/*initial-report-counters*)
        run {:state state :emit emit :called called :counters counters :output (StringBuffer.)
             :files (failures/by-file-name (:files order)) :observe (:observe order (fn [_ _ work] (work)))}
        output (tail-writer (:output run))
        elsewhere (StringBuffer.)]
    (swap! state assoc :described 0 :namespace "" :since (System/nanoTime))
    ;; A plain thread has none of our bindings, so clojure.test prints its failures to the root value and counts none.
    (with-redefs [test/*test-out* (tail-writer elsewhere)]
      (binding [test/*report-counters* counters
                test/report (reporter run)
                test/*test-out* output *out* output *err* output]
        (guarded "Outside any test, in the project's hooks, bindings or selectors."
                 (fn []
                   (run-suites run (choice/with-used-keys order))
                   (test/do-report (assoc @counters :type :summary))))
        (close-test run)))
    (when-let [text (failure-lines/printed-failure (str elsewhere))]
      (emit {:uncounted text}))))
