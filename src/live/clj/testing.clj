(ns clj-mcp.testing
  "Runs clojure.test, and remembers what each namespace's tests last ran against and which of them fail."
  (:require [clj-mcp.failures :as failures]
            [clj-mcp.loaded :as loaded]
            [clojure.string :as str]
            [clojure.test :as test])
  (:import (java.io PrintWriter)))

(def ^:private shown-per-run 6)
(def ^:private shown-per-test 2)
(def ^:private output-limit 600)

(defonce ^{:private true
           :doc "By namespace name: the :fingerprint of its last whole run, and the names that are :failing.
  An empty name stands for a failure outside any test."}
  history (atom {}))

(defonce ^:private runs (atom {}))

(defn past []
  (into {} (for [[name past] @history] [name (update past :failing vec)])))

(defn redefined
  "The vars that a file defines, but whose present definition was typed at the REPL."
  []
  (for [{:keys [^clojure.lang.Namespace ns names]} (keep loaded/record-of (all-ns))
        name (distinct names)
        :let [file (:file (meta (.findInternedVar ns (symbol name))))]
        ;; Leiningen's REPL goes by the name of its start-up file.
        :when (and (string? file) (or (not (re-find #"\.clj[cs]?$" file)) (re-find #"form-init\d+\.clj$" file)))]
    (str ns "/" name)))

(defn- keep-tail [state more]
  (swap! state update :output (fn [text]
                                (let [text (str text more)]
                                  (subs text (max 0 (- (count text) (inc output-limit))))))))

(defn- close-test
  "Adds what a test printed to its last failure, and starts afresh."
  [{:keys [output shown] :as state}]
  (cond-> (dissoc state :output :shown)
    (and shown (not (str/blank? output)))
    (update-in [:failures (dec (count (:failures state)))] concat
               [(str "output: " (when (> (count output) output-limit) "…") (str/trim output))])))

(defn- note-failure [state event]
  (let [{:keys [ns test-var shown failures] :or {shown 0}} @state
        lines (when (and (< shown shown-per-test) (< (count failures) shown-per-run))
                (doall (failures/describe event ns test-var test/*testing-contexts*)))]
    (swap! state #(cond-> (update-in % [:failing (str ns)] (fnil conj (sorted-set)) (str (:name (meta test-var))))
                    lines (-> (update :failures conj lines) (assoc :shown (inc shown)))))))

(defn- reporter
  "Takes the events of this run. A test that runs tests itself, or replaces `report`, gets what it would without us."
  [state counters]
  (let [root #(.getRawRoot #'test/report)
        original (root)
        faults #(apply + (keep @counters [:fail :error]))]
    (fn [{:keys [type] :as event}]
      (if-not (and (identical? counters test/*report-counters*) (identical? original (root)))
        ((root) event)
        (case type
          :pass (test/inc-report-counter :pass)
          (:fail :error) (when-not (and (:stopping? @state) (= type :error))
                           (test/inc-report-counter type)
                           (note-failure state event))
          :begin-test-var (when-not (next test/*testing-vars*)
                            (swap! state #(assoc (close-test %) :test-var (:var event))))
          :end-test-var (when-not (next test/*testing-vars*)
                          (swap! state #(dissoc (close-test %) :test-var)))
          (:begin-test-ns :end-test-ns :summary) nil
          ;; A library's own kind of event may count a failure, and print why.
          (let [before (faults)]
            (original event)
            (when (> (faults) before)
              (note-failure state {:type :fail}))))))))

(defn- run-vars
  "As `clojure.test/test-vars`, but it can stop between tests and still run the fixtures to their ends."
  [state ns vars]
  (let [fixture #(test/join-fixtures (% (meta ns)))
        unrun (atom (set vars))]
    ((fixture ::test/once-fixtures)
     (fn []
       (doseq [var vars
               :while (not (:stopping? @state))]
         ((fixture ::test/each-fixtures) #(do (swap! unrun disj var) (test/test-var var))))))
    (when (and (seq @unrun) (not (:stopping? @state)))
      (swap! state assoc-in [:skipped (str ns)] (sort (map #(subs (str %) 2) @unrun))))))

(defn- run-namespace [state {:keys [name only fingerprint]}]
  (when-let [ns (find-ns (symbol name))]
    (let [interns (ns-interns ns)
          vars (filter (comp :test meta) (if only (keep (comp interns symbol) only) (vals interns)))
          hook (when-not only (interns 'test-ns-hook))]
      (swap! state assoc :ns ns)
      (try
        (cond hook (hook) (seq vars) (run-vars state ns vars))
        (catch Throwable e
          (test/do-report {:type :error :message "Outside any test, as in a fixture." :actual e})))
      (swap! state #(cond-> (dissoc (close-test %) :test-var) (or hook (seq vars)) (update :namespaces inc)))
      (let [failing (get-in @state [:failing name])
            ;; Such a run says nothing of the files, so `changed` must not count it.
            doubtful? (or (:redefined? @state) (get-in @state [:skipped name]))]
        (swap! history update name
               (fn [past]
                 (cond-> (cond
                           (:stopping? @state) (update past :failing #(into (set %) failing))
                           only (update past :failing #(into (apply disj (set %) only) failing))
                           :else {:fingerprint fingerprint :failing failing})
                   doubtful? (dissoc :fingerprint))))))))

(defn begin
  "Gives the number of a new run."
  []
  (let [id (clojure.lang.RT/nextID)]
    (swap! runs assoc id (atom {:failures [] :failing (sorted-map) :namespaces 0 :redefined? (seq (redefined))
                                :counters (ref test/*initial-report-counters*)}))
    id))

(defn run [id selection]
  (let [state (@runs id)
        output (PrintWriter. (failures/writer-to #(keep-tail state %)))]
    (binding [test/*report-counters* (:counters @state)
              test/report (reporter state (:counters @state))
              test/*test-out* output *out* output *err* output]
      (doseq [chosen selection
              :while (not (:stopping? @state))]
        (run-namespace state chosen)))))

(defn stop
  "clojure.test takes an interrupt for one test's error and goes on, so a run is told first."
  [id]
  (swap! (@runs id) #(assoc % :stopping? true :stopped-in (:test-var %)))
  nil)

(defn status
  "How a run stands. The last call forgets the run."
  [id last?]
  (let [{:keys [counters namespaces failures failing] :as state} @(@runs id)]
    (when last? (swap! runs dissoc id))
    (merge (select-keys @counters [:test :pass :fail :error])
           {:namespaces namespaces
            :is-stopped (boolean (:stopping? state))
            :current (some-> (or (:stopped-in state) (:test-var state)) str (subs 2))
            :failures (map #(str/join "\n  " %) failures)
            :skipped (mapcat val (sort-by key (:skipped state)))
            :failing (for [[ns names] failing name names] (str ns (when (seq name) "/") name))})))
