(ns clj-mcp.failures
  "Words for what clojure.test reports: short, placed, and bounded whatever the values are."
  (:require [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (clojure.lang Compiler$CompilerException LispReader$ReaderException)
           (java.io Writer)))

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

;;; Libraries' own kinds of failure

(defn- matcher
  "A predicate has no name in a mismatch, so the expected form above it has to tell."
  [expected]
  (if (or (fn? expected) (and (seq? expected) (some fn? (take 2 expected)))) "what its predicate accepts" (show expected 100)))

(defn- mismatches
  "Lazily, each path in a result of matcher-combinators that does not match, with how."
  [path value]
  (let [[_ kind] (re-find #"^matcher_combinators\.model\.(\w+)" (str (some-> value class .getName)))]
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

;;; Places

(defn by-file-name
  "Indexes the project's files, each of which has its :namespace and :path."
  [files]
  (group-by #(peek (str/split (:path %) #"/")) files))

(defn project-frames
  "The distinct places of a stack that lie in the project's files, innermost first.
  A form that was compiled alone has the number of its patch before its file's name."
  [files stack]
  (distinct (for [^StackTraceElement frame stack
                  :let [[_ patch file-name] (re-matches #"(?:(\d+)#)?(.*)" (str (.getFileName frame)))]
                  {:keys [namespace path]} (files file-name)
                  :when (and (pos? (.getLineNumber frame))
                             (some #(str/starts-with? (.getClassName frame) (str (namespace-munge namespace) %)) ["$" "."]))]
              {:namespace namespace :path path :line (.getLineNumber frame) :patch (Long/parseLong (or patch "0"))})))

(defn compiler-errors
  "The causes that name a file and a line, outermost first."
  [e]
  (filter #(and (instance? Compiler$CompilerException %) (pos? (.line ^Compiler$CompilerException %)))
          (take-while some? (take 10000 (iterate #(.getCause ^Throwable %) e)))))

(defn load-message
  "Why a file did not load, without the errors that only wrap the cause."
  [e]
  (let [wrapper? #(or (instance? Compiler$CompilerException %) (instance? LispReader$ReaderException %))
        ^Throwable cause (or (first (remove wrapper? (runtime/causes e))) e)]
    (cond
      (:clojure.spec.alpha/problems (ex-data cause)) (runtime/report e)
      (str/includes? (str (.getMessage cause)) "\ufeff") "The file starts with a byte order mark. Remove it."
      (= RuntimeException (class cause)) (runtime/headline cause)
      :else (str/replace (runtime/report cause) #"\n  at \S+/eval\b.*" ""))))

(defn describe-load [files namespace e]
  {:namespace namespace
   :message (load-message e)
   :place (last (for [^Compiler$CompilerException error (compiler-errors e)
                      :let [source (str (.source error))]
                      {:keys [path]} (take 1 (filter #(str/ends-with? (str "/" (:path %)) (str "/" source))
                                                     (files (peek (str/split source #"/")))))]
                  {:path path :line (.line error) :patch 0}))})

(defn describe
  "A :fail or :error event as data. Must run on the thread that reports it."
  [files {:keys [type message expected actual] :as event} namespace contexts]
  (let [thrown? (and (= type :error) (instance? Throwable actual))
        causes (when thrown? (runtime/causes actual))
        frames (project-frames files (mapcat #(.getStackTrace ^Throwable %) (concat (reverse causes) [(Throwable.)])))
        own (first (filter #(= namespace (:namespace %)) frames))
        headlines (mapv #(runtime/shorten (str (runtime/headline %)) value-limit) causes)
        property (property-lines actual)]
    {:place own
     :stack (vec (take 3 (map first (partition-by :namespace (take-while #(not= own %) frames)))))
     :cause (peek headlines)
     :lines (vec (concat
                  (when (seq contexts) [(runtime/shorten (str/join " > " (reverse contexts)) value-limit)])
                  (when (and message (not= message "Uncaught exception, not in assertion."))
                    [(runtime/shorten (str message) (* 2 value-limit))])
                  (when (and (some? expected) (not property)) [(str "expected: " (show expected value-limit))])
                  (cond
                    thrown? (map str (cons "threw: " (repeat "caused by: ")) headlines)
                    (contains? event :actual) (or property (mismatch-lines actual) (actual-lines actual)))))}))
