(ns clj-mcp.failure-lines
  "Words for what clojure.test reports: short, and bounded whatever the values are. This runs under Babashka and nbb too."
  (:require [clj-mcp.printing :refer [or-nil show]]
            [clj-mcp.runtime :as runtime]
            [clojure.string :as str]))

(def value-limit 300)
(def ^:private difference-limit 8)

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
      (= (side left) (side right)) [[path (str (side left) " as " (pr-str (type left)) " vs " (pr-str (type right)))]]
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
                (or-nil #(doall (take (inc difference-limit) (differences [] left right)))))]
    (concat [(str "actual: " (if (seq found) (show actual 120) shown))]
            (for [[path how] (take difference-limit found)]
              (str "differs" (when (seq path) (str " at " (show path 100))) ": " how))
            (when (> (count found) difference-limit) ["and in more places"]))))

;;; Libraries' own kinds of failure

(defn- matcher
  "A predicate has no name in a mismatch, so the expected form above it has to tell."
  [expected]
  (if (or (fn? expected) (and (seq? expected) (some fn? (take 2 expected)))) "what its predicate accepts" (show expected 100)))

(defn- mismatches
  "Lazily, each path in a result of matcher-combinators that does not match, with how."
  [path value]
  (let [[_ kind] (re-find #"^matcher[_-]combinators\.model[./](\w+)" (pr-str (type value)))]
    (cond
      kind [[path (case kind
                    "Missing" (str "missing " (matcher (:expected value)))
                    "Unexpected" (str "unexpected " (show (:actual value) 100))
                    ("Mismatch" "TypeMismatch") (str "expected " (matcher (:expected value)) ", actual " (show (:actual value) 100))
                    "ExpectedMismatch" (str "expected no match for " (matcher (:expected value)) ", actual " (show (:actual value) 100))
                    (str kind " " (show (into {} value) 200)))]]
      (map? value) (mapcat (fn [[key inner]] (mismatches (conj path key) inner)) value)
      (set? value) (mapcat #(mismatches path %) value)
      (sequential? value) (apply concat (map-indexed #(mismatches (conj path %1) %2) (take 100000 value))))))

(defn- mismatch-lines [actual]
  (when (= "mismatch" (some-> actual meta :type (as-> type (when (keyword? type) (name type)))))
    (let [found (take (inc difference-limit)
                      (mismatches [] (get-in actual [:match-result :matcher-combinators.result/value])))]
      (seq (concat (for [[path how] (take difference-limit found)]
                     (str "mismatch" (when (seq path) (str " at " (show path 100))) ": " how))
                   (when (> (count found) difference-limit) ["and in more places"]))))))

(defn- property-lines
  "What it takes to repeat a failure of test.check, if `result` is one."
  [result]
  (when (and (map? result) (not (sorted? result)) (:seed result) (:shrunk result))
    [(str "smallest: " (show (:smallest (:shrunk result)) value-limit)) (str "seed: " (:seed result))]))

(defn printed-property-lines
  "The same, from the result that test.check printed."
  [output]
  (let [last-match #(second (last (re-seq % output)))
        smallest (last-match #":smallest (\[.*\])\}")
        seed (last-match #":seed (-?\d+)")]
    (when (and smallest seed)
      [(str "smallest: " (runtime/shorten (str/replace smallest #"\]\}, :.*" "]") value-limit)) (str "seed: " seed)])))

(defn printed-failure
  "What clojure.test printed of failures, if it printed any."
  [output]
  (some-> (re-find #"(?:FAIL|ERROR) in [\s\S]{0,600}" output) str/trim))

(defn of-event
  "Describes a :fail or :error event. `headlines` are those of what was thrown and of its causes, if anything was."
  [{:keys [message expected actual] :as event} contexts headlines]
  (let [property (property-lines actual)]
    (vec (concat
          (when (seq contexts) [(runtime/shorten (str/join " > " (reverse contexts)) value-limit)])
          (when (and message (not= message "Uncaught exception, not in assertion."))
            [(runtime/shorten (str message) (* 2 value-limit))])
          (when (and (some? expected) (not property)) [(str "expected: " (show expected value-limit))])
          (cond
            (seq headlines) (map str (cons "threw: " (repeat "caused by: ")) headlines)
            (contains? event :actual) (or property (mismatch-lines actual) (actual-lines actual)))))))
