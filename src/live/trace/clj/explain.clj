(ns clj-mcp.explain
  "Chooses what to show of a recording, and prints its values. `Recording` in trace/mod.rs has the result's shape."
  (:require [clj-mcp.brief :as brief]
            [clj-mcp.recorder :as recorder]
            [clj-mcp.runtime :as runtime]
            [clojure.string :as str]
            [clojure.walk :as walk])
  (:import (java.util Map)))

(def ^:private tree-size 40)
(def ^:private explanation-size 5)

(defn- shown-arguments
  "Of very many arguments, the first few and the first that is `suspect?`."
  [arguments room suspect?]
  (let [kept (recorder/held arguments)
        [items more?] (if (coll? kept) (brief/known-items kept 10000) [[] true])
        items (map recorder/held items)
        [start others] (if (> (count items) 10) (split-at 5 items) [items])
        whole (mapv #(brief/show % room) start)
        share (max 30 (quot (- room (reduce + (filter #(< % 30) (map count whole))))
                            (max 1 (count (remove #(< (count %) 30) whole)))))]
    (concat (if (<= (reduce + (map count whole)) room) whole (map #(brief/show % share) start))
            (mapcat (fn [item] ["…" (brief/show item 60)]) (take 1 (filter suspect? others)))
            (when (or more? others) ["…"]))))

(defn- call-text [label arguments room suspect?]
  (str "(" (str/join " " (concat (when label [label]) (shown-arguments arguments room suspect?))) ")"))

(defn source-text
  "A form, with the reader's shorthands as they were written."
  [form]
  (let [shorthand (fn [part]
                    (let [prefix (when (seq? part) ('{quote "'" clojure.core/deref "@" var "#'" fn* "#"} (first part)))]
                      (if prefix (symbol nil (str prefix (pr-str (last part)))) part)))]
    (-> (binding [*print-length* nil *print-level* nil] (brief/show (walk/postwalk shorthand form) 160))
        (str/replace #"p1__\d+#" "%")
        (str/replace #"p(\d+)__\d+#" "%$1")
        (str/replace #"rest__\d+#" "%&"))))

(defn- ancestry [call]
  (take-while some? (iterate :parent (:parent call))))

(defn- rows
  "The calls in the order in which they began, each below the nearest of its callers that is among them."
  [calls room]
  (let [chosen (set (map :id calls))
        path (fn [call] (conj (vec (reverse (filter chosen (map :id (ancestry call))))) (:id call)))
        padded #(into % (repeat (- 64 (count %)) 0))]
    (vec (for [call (sort-by (comp padded path) calls)
               :let [{:keys [threw] :as outcome} @(:outcome call)]]
           {:depth (dec (count (path call)))
            :call (call-text (:name call) (:arguments call) room (constantly false))
            :thread (:thread call)
            :outcome (cond
                       threw {:threw (brief/type-name threw)}
                       outcome {:returned (brief/show (recorder/held (:result outcome)) room)}
                       :else :unfinished)}))))

(defn tree
  "The outer calls before the inner ones, and of a function that one caller calls often, the first few and the last."
  [calls]
  (let [kept (set (map :id calls))
        caller #(some kept (map :id (ancestry %)))
        repeats (into {} (for [[_ group] (group-by (juxt caller :name) calls)
                               [index call] (map-indexed vector group)]
                           [(:id call) (if (= index (dec (count group))) 0 (max 0 (- index 2)))]))
        rank (fn [call]
               [(if (contains? @(:outcome call) :result) 1 0)
                (reduce max (map #(repeats (:id %) 0) (cons call (ancestry call))))
                (:depth call)])
        ranked (map second (sort-by first (map (juxt rank identity) calls)))]
    (rows (take tree-size ranked) (if (> (count calls) 12) 80 200))))

;;; Throws

(defn- blame [{:keys [^Map blames ^Map unseqable threads owner]} e]
  (let [causes (reverse (runtime/causes e))
        message (str (.getMessage ^Throwable (first causes)))
        elsewhere (for [[thread [site]] threads :when (and site (not= thread @owner))] {:site site})]
    (or (some->> (re-find #"create ISeq from: (\S+)" message) second (.get unseqable))
        (.get blames (first causes))
        ;; It was thrown on another thread, outside any call that we saw.
        (when (and (next causes) (= 1 (count elsewhere))) (first elsewhere))
        (some #(.get blames %) causes))))

(defn- one-of-each [calls]
  (map first (partition-by :name calls)))

(defn- leading-to
  "The call in which an expression threw, and its callers. Room that is left goes to the last calls that it had
  finished, since the expression's values may be theirs."
  [call all]
  (let [chain (cons call (ancestry call))
        chain (cond-> chain (> (count chain) explanation-size) one-of-each)
        chain (if (> (count chain) explanation-size) (concat (take (dec explanation-size) chain) [(last chain)]) chain)
        finished (filter #(and (identical? call (:parent %)) (contains? @(:outcome %) :result)) (reverse all))
        ;; Calls that `vars` leaves out have no number, so all are numbered anew.
        numbered (reductions (fn [parent call] (assoc call :id (inc (:id parent 0)) :parent parent)) nil (reverse chain))]
    (concat (rest numbered)
            (map-indexed #(assoc %2 :id (+ 1 explanation-size %1) :parent (last numbered))
                         (reverse (take (- explanation-size (count chain)) (one-of-each finished)))))))

(defn thrown
  "The expression that threw, what it was given, and those of the calls that led there."
  [trace e calls]
  (when-let [{[id [f :as callback] arguments] :site call :call} (blame trace e)]
    (let [{:keys [source line path label]} (some->> id (.get ^Map (:sites trace)))
          ^Throwable cause (last (runtime/causes e))
          suspect? (if (instance? NullPointerException cause)
                     nil?
                     #(and (some? %) (str/includes? (first (str/split (str (.getMessage cause) " ") #" cannot be cast"))
                                                    (.getName (class %)))))
          label (if callback (str/replace (brief/show f 60) #"^#fn\[(.*)\]$" "$1") label)]
      {:expression (when id
                     {:source (some-> source source-text)
                      :place (str path ":" line)
                      :applied (when (not= "throw" label) (call-text label arguments 240 suspect?))})
       :calls (rows (when call (leading-to call calls)) 140)})))

;;; Wrong values

(defn- leaves [value limit]
  (let [branch? #(or (coll? %) (instance? java.util.Collection %))]
    (->> (tree-seq branch? #(first (brief/known-items % limit)) value)
         (take (* 4 limit))
         (filter #(or (string? %) (number? %) (ident? %) (char? %))))))

(defn- finder
  "Tells whether a leaf is part of a value. A string may be part of a longer one."
  [value]
  (let [all (leaves value 1000)
        known (set all)
        text (str/join "\u0000" (filter string? all))]
    #(or (contains? known %) (and (string? %) (str/includes? text %)))))

(defn- sides
  "The expected and the actual value of a failed `=`. A literal is the expected one, and otherwise the first is."
  [{:keys [expected actual]}]
  (when (and (seq? actual) (seq? expected) (= 3 (count expected)) (#{'= '==} (first expected)))
    (let [computed? #(or (symbol? %) (and (seq? %) (not= 'quote (first %))))
          values (rest (if (= 'not (first actual)) (second actual) actual))]
      (if (and (computed? (nth expected 1)) (not (computed? (nth expected 2)))) (reverse values) values))))

(defn- words [text]
  (set (re-seq #"[a-z]{2,}" (str/lower-case text))))

(defn- affinities
  "For each function, from 0 to 1, how far the test speaks of it in words that the other functions' names lack."
  [functions text]
  (let [own #(words (name (symbol %)))
        asked (words text)
        spread (frequencies (mapcat own functions))]
    (zipmap functions (map #(min 1 (reduce + (for [word (own %) :when (asked word)] (/ 1.0 (spread word))))) functions))))

(defn suspects
  "The few calls that most likely made an assertion fail. A call is suspect if it returned a part of the actual value
  that the expected one lacks, more so if none of its own calls did. So are its caller and its callees. It counts too
  if passing assertions seldom use the function, if that is long, and if the test names it."
  [calls event {:keys [passed uses sizes]} test]
  (let [[expected actual :as compared] (sides event)
        [expected? actual?] (map finder [expected actual])
        actual-text (brief/show actual 200)
        own (remove #(str/starts-with? (:name %) (str (namespace test) "/")) calls)
        calls (take 3000 (or (seq own) calls))
        wrong? (fn [call]
                 (let [outcome @(:outcome call)
                       result (recorder/held (:result outcome))]
                   (or (:threw outcome)
                       (and compared
                            (or (some #(and (actual? %) (not (expected? %))) (leaves result 50))
                                (and (coll? result) (= actual-text (brief/show result 200))))))))
        wrong (set (map :id (filter wrong? calls)))
        relaying (set (for [call calls :when (wrong (:id call)) caller (ancestry call)] (:id caller)))
        origin? #(and (wrong (:id %)) (not (relaying (:id %))))
        times (frequencies (map :name calls))
        origins-callers (set (map (comp :id :parent) (filter origin? calls)))
        affinity (affinities (keys times) (str (name test) " " (brief/show (:expected event) 1000)))
        score (fn [call]
                (+ (cond (origin? call) 3 (wrong (:id call)) 2 (origin? (:parent call)) 1 :else 0)
                   (if (origins-callers (:id call)) 1 0)
                   (affinity (:name call))
                   (* 3 (- 1 (/ (get uses (:name call) 0) (+ 1.0 passed))))
                   (Math/log (inc (get sizes (:name call) 5)))
                   (* 0.01 (:depth call))
                   (* -0.5 (Math/log (times (:name call))))))
        ranked (map second (sort-by (comp - first) (map (juxt score identity) calls)))
        ids (set (map :id calls))
        outermost (last (filter (comp ids :id) (cons (first ranked) (ancestry (first ranked)))))
        by-name (fn [chosen call] (cond-> chosen (not-any? #(= (:name call) (:name %)) chosen) (conj call)))
        chosen (if (<= (count calls) explanation-size) calls (take explanation-size (reduce by-name [outermost] ranked)))]
    (rows chosen 140)))

(defn hits [{:keys [count kept]}]
  {:count count
   :kept (vec (for [{:keys [number values]} kept
                    :let [room (max 50 (quot (if (next kept) 400 1200) (max 1 (clojure.core/count values))))]]
                {:number number
                 :values (vec (for [[name value] (take-last 20 values)]
                                [(str/replace (source-text (symbol nil name)) #"^p__\d+$" "argument")
                                 (brief/show (recorder/held value) room)]))}))})
