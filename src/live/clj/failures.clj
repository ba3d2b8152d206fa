(ns clj-mcp.failures
  "Words for what clojure.test reports: short, placed, and bounded whatever the values are."
  (:require [clj-mcp.loaded :as loaded]
            [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (java.io File Writer)))

(def ^:private value-limit 300)
(def ^:private difference-limit 8)

(defn writer-to
  "A writer that hands `accept` each string."
  ^Writer [accept]
  (proxy [Writer] []
    (write
      ([text] (accept (cond (string? text) text (integer? text) (str (char text)) :else (String. ^chars text))))
      ([text from length]
       (accept (if (string? text) (subs text from (+ from length)) (String. ^chars text (int from) (int length))))))
    (flush [])
    (close [])))

(defn- show
  "A value printed up to a limit, even if it never ends or throws."
  [value limit]
  (let [text (StringBuilder.)
        accept (fn [^String more]
                 (when (> (.length (.append text more)) limit)
                   (throw (IllegalStateException.))))]
    (try
      (binding [*out* (writer-to accept) *print-length* nil *print-level* nil]
        (pr value))
      (str text)
      (catch Throwable _
        (str (subs (str text) 0 (min limit (.length text))) "…")))))

;;; Differences

(defn- text-difference [^String left ^String right]
  (let [at (count (take-while true? (map = left right)))
        near (fn [^String text] (pr-str (subs text (max 0 (- at 20)) (min (count text) (+ at 40)))))]
    (str "from character " at ", " (near left) " vs " (near right))))

(defn- differences
  "Lazily, each path at which two values differ, with how."
  [path left right]
  (let [both? #(and (% left) (% right))
        side #(if (= ::absent %) "nothing" (show % 100))
        padded #(concat % (repeat ::absent))]
    (cond
      (= left right) nil
      (and (both? map?) (= (record? left) (record? right)) (not= (seq left) (seq right)))
      (mapcat #(differences (conj path %) (get left % ::absent) (get right % ::absent))
              (distinct (concat (keys left) (keys right))))
      (both? set?) [[path (str "only in the first " (side (set (remove #(contains? right %) left)))
                               ", only in the second " (side (set (remove #(contains? left %) right))))]]
      (both? sequential?) (->> (map vector (range) (padded left) (padded right))
                               (take-while (fn [[_ a b]] (not= ::absent a b)))
                               (mapcat (fn [[index a b]] (differences (conj path index) a b))))
      (and (both? string?) (> (count left) 60)) [[path (text-difference left right)]]
      (= (side left) (side right)) [[path (str (side left) " as " (class left) " vs " (class right))]]
      :else [[path (str (side left) " vs " (side right))]])))

(defn- compared
  "The two values of a failed `=`, which clojure.test reports as `(not (= a b))`."
  [actual]
  (when (and (seq? actual) (= 'not (first actual)) (seq? (second actual)))
    (let [[operator & values] (second actual)]
      (when (and (#{'= 'clojure.core/=} operator) (= 2 (count values))) values))))

(defn- actual-lines [actual]
  (let [shown (show actual value-limit)
        [left right] (compared actual)
        found (when (and (> (count shown) 200) (some #(and (% left) (% right)) [coll? string?]))
                (try (doall (take (inc difference-limit) (differences [] left right))) (catch Throwable _)))]
    (concat [(str "actual: " (if (seq found) (show actual 120) shown))]
            (for [[path how] (take difference-limit found)]
              (str "differs" (when (seq path) (str " at " (show path 100))) ": " how))
            (when (> (count found) difference-limit) ["and in more places"]))))

;;; Places

(defn- project-frames
  "The distinct places of a stack that lie in loaded files, innermost first, each with its namespace."
  [stack]
  (let [by-file-name (group-by #(.getName ^File (:file %)) (vals @loaded/records))]
    (distinct (for [^StackTraceElement frame stack
                    {:keys [ns file]} (by-file-name (.getFileName frame))
                    :when (some #(str/starts-with? (.getClassName frame) (str (namespace-munge ns) %)) ["$" "."])]
                [ns (str (loaded/shown-path file) ":" (.getLineNumber frame))]))))

(defn- place-of-test [ns test-var]
  (str (or (some-> ns loaded/record-of :file loaded/shown-path) (:file (meta test-var)))
       (some->> (:line (meta test-var)) (str ":"))))

(defn describe
  "The lines for a :fail or :error event. Must run on the thread that reports it."
  [{:keys [type message expected actual] :as event} ns test-var contexts]
  (let [thrown? (and (= type :error) (instance? Throwable actual))
        causes (when thrown? (runtime/causes actual))
        frames (project-frames (mapcat #(.getStackTrace ^Throwable %) (concat (reverse causes) [(Throwable.)])))
        own (first (filter #(= ns (first %)) frames))
        below (take 3 (map (comp second first) (partition-by first (take-while #(not= own %) frames))))]
    (concat [(str (if (= type :error) "ERROR " "FAIL ") ns (some->> test-var meta :name (str "/"))
                  " (" (or (second own) (place-of-test ns test-var)) ")")]
            (when (seq contexts) [(runtime/shorten (str/join " > " (reverse contexts)) value-limit)])
            (when (and message (not= message "Uncaught exception, not in assertion."))
              [(runtime/shorten (str message) (* 2 value-limit))])
            (when (some? expected) [(str "expected: " (show expected value-limit))])
            (cond
              thrown? (map #(str %1 (runtime/shorten (runtime/headline %2) value-limit))
                           (cons "threw: " (repeat "caused by: "))
                           causes)
              (contains? event :actual) (actual-lines actual))
            (map #(str "at " %) below))))
