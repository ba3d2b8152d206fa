(ns clj-mcp.interpreter-testing
  "Turns what clojure.test reports under Babashka and nbb into the events of testing/report.rs.
  The process serves one run, so nothing here is ever put back."
  (:require [clj-mcp.choice :as choice :refer [test-name test-names]]
            [clj-mcp.failure-lines :as failure-lines]
            [clj-mcp.interpreter :as interpreter]
            [clojure.string :as str]
            #?(:cljs [nbb.core])))

(def ^:private described-per-test 2)
(def ^:private output-shown 600)

(def ^:private state (atom {:output ""}))

(defn event-line [event]
  (str "\n\u0001clj-mcp " (interpreter/print-plainly event) "\n"))

(defn begin
  "`emit` sends an event, and `absolute` gives a project file's whole path."
  [emit absolute order]
  (swap! state assoc :emit emit :order (choice/with-used-keys order)
         :paths (into {} (for [{:keys [path]} (:files order)] [(absolute path) path]))))

(defn- emit [event]
  ((:emit @state) event))

(defn- place [{:keys [file line]}]
  (when-let [path (and line (get-in @state [:paths file]))]
    {:path path :line line :patch 0}))

(defn- note-load-failure [namespace e]
  (let [places (keep place (interpreter/load-places e (keys (:paths @state))))]
    ;; `require` would take a namespace that is half loaded for a whole one.
    (doseq [file (:files (:order @state))
            :when (some #(= (:path file) (:path %)) places)]
      (remove-ns (symbol (:namespace file))))
    (swap! state update :unloaded (fnil conj #{}) namespace)
    (emit {:load-failed {:namespace namespace :message (interpreter/load-message e) :place (first places)}})))

(defn load-namespace [namespace]
  (emit {:loading namespace})
  (interpreter/attempt #(require (symbol namespace)) identity #(note-load-failure namespace %)))

(defn tell-printed
  "Sends what clojure.test printed of failures that it did not count, as this event."
  [event printed]
  (when-let [text (failure-lines/printed-failure printed)]
    (emit {event text})))

(defn choose
  "Gives the :vars to run among :all of a namespace's tests, or nothing if it did not load."
  [{:keys [namespace] :as chosen}]
  (when-let [ns (and (not (get-in @state [:unloaded namespace])) (find-ns (symbol namespace)))]
    (let [all (choice/test-vars namespace)]
      (swap! state assoc :namespace namespace :ran #{})
      (assoc (choice/choose (:order @state) chosen all) :ns ns :all all))))

;;; Reporting

(defn note-output [text]
  (swap! state update :output #(let [all (str % text)] (subs all (max 0 (- (count all) output-shown))))))

(defn close-test
  "Tells what was counted since the last time, and what a test that failed printed."
  [counters]
  (let [{:keys [counted failures output]} @state
        counts (select-keys counters [:test :pass :fail :error])]
    (swap! state assoc :counted counts :failures nil :var nil :output "")
    (emit {:ended {:counts (merge-with - counts counted)
                   :millis 0
                   :lines (if (and failures (not (str/blank? output))) [(str "output: " (str/trim output))] [])}})))

(defn- note-failure [{:keys [type actual line] :as event} contexts]
  (let [{:keys [namespace var failures]} (swap! state update :failures (fnil inc 0))
        own-file (:file (meta var))
        thrown (when (= :error type) actual)
        frames (when thrown (filter place (interpreter/places thrown)))
        headlines (when thrown (mapv interpreter/headline (interpreter/causes thrown)))]
    (when (<= failures described-per-test)
      ;; An assertion's own :file is that of whoever runs the tests.
      (emit {:failed {:namespace namespace :test (some-> var test-name) :is-error (= :error type)
                      :place (some place (concat (filter #(= own-file (:file %)) frames)
                                                 [{:file own-file :line (when (:expected event) line)}]))
                      :stack (->> (take-while #(not= own-file (:file %)) frames) (partition-by :file) (take 3) (mapv (comp place first)))
                      :cause (peek headlines)
                      :lines (failure-lines/of-event event contexts headlines)}}))))

(defn observe
  "Calls `report`, which is the project's own way to report the event, and tells what that counted."
  [{:keys [type] :as event} report {:keys [counters contexts depth]}]
  (let [faults #(let [{:keys [fail error]} (counters)] (+ fail error))
        before (faults)]
    (when (and (= :begin-test-var type) (= 1 depth))
      (swap! state #(-> (assoc % :var (:var event) :output "") (update :ran conj (test-name (:var event)))))
      (emit {:began (str (:namespace @state) "/" (test-name (:var event)))}))
    (report event)
    (when (> (faults) before)
      (note-failure event contexts))
    (when (and (= :end-test-var type) (= 1 depth))
      (close-test (counters)))))

(defn end-namespace [{:keys [vars excluded missing has-hook]} counters]
  (close-test counters)
  (let [{:keys [namespace ran]} @state]
    (emit {:namespace-ended {:namespace namespace :has-run (boolean (or (seq vars) (seq ran))) :ran (vec ran)
                             :skipped (if has-hook [] (vec (remove ran (test-names vars))))
                             :excluded (test-names excluded) :missing missing :called []}})))
