(ns clj-mcp.testing
  "Runs clojure.test, and tells what happens as a series of events. `Event` in testing/report.rs lists them.
  It requires nothing that clojure.test does not, so that it hides no missing `:require` of the project's."
  (:require [clj-mcp.failure-lines :as failure-lines]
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

;;; Choosing tests

(def ^:private compiled-selector
  (memoize (fn [selectors key]
             (when-let [form (get (some-> selectors read-string) (keyword key))]
               (let [selector (eval form)]
                 (if (vector? selector) selector [(constantly true) selector]))))))

(defn- leiningen-selector
  "Leiningen's predicates of a namespace's name and of a test's metadata."
  [{:keys [selectors selector]}]
  (compiled-selector selectors (or selector "default")))

(defn selects-namespace? [order namespace]
  (or (some #(and (= namespace (:namespace %)) (:is-named %)) (:chosen order))
      (if-let [[selects?] (leiningen-selector order)] (selects? (symbol namespace)) true)))

(defn- test-vars [namespace]
  (filter (comp :test meta) (some-> (find-ns (symbol namespace)) ns-interns vals)))

(defn- test-name [var]
  (str (:name (meta var))))

(defn- facts [var]
  (merge (meta (:ns (meta var))) (meta var) {:leiningen.test/var var}))

(defn- passes-filter?
  "`levels` are the id and the metadata of a test's suite, of its namespace and of itself."
  [{:keys [skip focus skip-meta focus-meta]} levels]
  (let [matches? (fn [ids keys [id facts]] (or (some #{id} ids) (some #(get facts (keyword %)) keys)))
        focused (drop-while #(not (matches? focus focus-meta %)) levels)]
    (if (or (seq focus) (seq focus-meta))
      (and (seq focused) (not-any? (partial matches? skip skip-meta) (rest focused)))
      (not-any? (partial matches? skip skip-meta) levels))))

(defn- selected?
  "Whether the project's own command would run a test."
  [{:keys [selector used-keys] :as order} {:keys [namespace suite]} var]
  (let [{:keys [id filters is-kaocha]} suite
        own [(str namespace "/" (test-name var)) (meta var)]
        ;; Kaocha ignores a focus on a key that no test has.
        passes? #(if is-kaocha
                   (passes-filter? (update % :focus-meta (partial filter (fn [key] (@used-keys (keyword key)))))
                                   [[id] [namespace (meta (:ns (meta var)))] own])
                   (passes-filter? % [own]))
        [_ selects?] (leiningen-selector order)]
    (cond
      selector (if selects? (selects? (facts var)) (get (facts var) (keyword selector)))
      (not-every? passes? filters) false
      selects? (selects? (facts var))
      :else true)))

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

(defn- tail-writer [^StringBuffer buffer]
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

(defn- run-namespace [{:keys [state emit called] :as run} order {:keys [namespace only except except-keys is-named suite] :as chosen}]
  (when-let [ns (find-ns (symbol namespace))]
    (let [all (cond->> (test-vars namespace) (:is-kaocha suite) (sort-by test-name))
          hook (when-not (:is-kaocha suite) ((ns-interns ns) 'test-ns-hook))
          ;; Tests may share what a hook or a :once fixture sets up, so they run together unless some were named.
          only (when (or is-named (not (or hook (seq (::test/once-fixtures (meta ns)))))) (some-> only set))
          excepted? (fn [var] (or ((set except) (test-name var)) (some #(get (facts var) (keyword %)) except-keys)))
          wanted (remove excepted? (if only (filter (comp only test-name) all) all))
          excluded (set (when-not (and only is-named) (remove #(selected? order chosen %) wanted)))
          vars (remove excluded wanted)
          runs? (or (seq vars) (and hook (not only) (empty? all)))
          unrun (atom nil)
          run-all (fn []
                    (test/do-report {:type :begin-test-ns :ns ns})
                    (if hook
                      (hiding-tests (vec (remove (set vars) all)) hook)
                      (hiding-tests (vec excluded) #(reset! unrun (run-vars run ns vars))))
                    (test/do-report {:type :end-test-ns :ns ns}))
          names #(vec (sort (map test-name %)))]
      (swap! state assoc :namespace namespace :ran #{} :needs-assertions (:is-kaocha suite))
      (when runs?
        (when (false? (within run namespace nil #(guarded "Outside any test, as in a fixture." run-all)))
          (reset! unrun {:excluded vars}))
        (close-test run))
      (when-not (:stopping? @state)
        (emit {:namespace-ended {:namespace namespace
                                 :has-run (boolean (and runs? (or hook (not-every? (set (:excluded @unrun)) vars))))
                                 :ran (vec (:ran @state))
                                 :skipped (names (:skipped @unrun))
                                 :excluded (names (into excluded (:excluded @unrun)))
                                 :missing (vec (sort (remove (set (map test-name all)) only)))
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
                   (if (selects-namespace? order (:namespace chosen)) (run-namespace run order chosen) (leave-out chosen)))]
    (when-not (kaocha/around (:plan run) (keyword id) run-all)
      (run! leave-out members))))

(defn- run-suites [{:keys [state emit] :as run} order]
  (with-bindings (bindings order)
    (let [plan (kaocha/plan (:config (configure order emit)) (:chosen order) #(or (:is-named %1) (selected? order %1 %2)))]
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
        used-keys (delay (set (for [chosen (:chosen order)
                                    var (test-vars (:namespace chosen))
                                    [key value] (facts var)
                                    :when value]
                                key)))
        elsewhere (StringBuffer.)]
    (swap! state assoc :described 0 :namespace "" :since (System/nanoTime))
    ;; A plain thread has none of our bindings, so clojure.test prints its failures to the root value and counts none.
    (with-redefs [test/*test-out* (tail-writer elsewhere)]
      (binding [test/*report-counters* counters
                test/report (reporter run)
                test/*test-out* output *out* output *err* output]
        (guarded "Outside any test, in the project's hooks, bindings or selectors."
                 (fn []
                   (run-suites run (assoc order :used-keys used-keys))
                   (test/do-report (assoc @counters :type :summary))))
        (close-test run)))
    (when-let [text (re-find #"(?s)(?:FAIL|ERROR) in .*" (str elsewhere))]
      (emit {:uncounted (str/trim (subs text 0 (min (count text) output-shown)))}))))
