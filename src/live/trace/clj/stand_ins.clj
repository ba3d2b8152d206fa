(ns clj-mcp.stand-ins
  "Puts a stand-in where a function is kept, and takes it out again. A stand-in calls the function itself for everyone
  but a traced run. Traces at once share them, and the last to end puts everything back.

  Only untraced code needs them to reach the copies. They are not `=` to their functions, so they are kept from other
  clients' evaluations, and a function that some code takes as a value gets none."
  (:require [clj-mcp.recorder :as recorder]
            [clj-mcp.runtime :as runtime])
  (:import (clojure.lang AFunction MultiFn RestFn Var)))

(def ^:private maker
  "Gives a maker of stand-ins that have these primitive signatures, which compiled callers rely on."
  (memoize
   (fn [signatures]
     (let [hinted (fn [form letter] (with-meta form (case letter \L {:tag 'long} \D {:tag 'double} nil)))
           arity (fn [size]
                   (let [letters (or (first (filter #(= (inc size) (count %)) signatures)) (repeat (inc size) \O))
                         names (mapv #(symbol (str "a" %)) (range size))]
                     `(~(hinted (mapv hinted names letters) (last letters)) ((recorder/target ~'f) ~@names))))]
       (binding [*ns* (the-ns 'clj-mcp.stand-ins) *unchecked-math* false]
         (eval `(fn* [~'f] (fn* ~@(map arity (range 5))
                                (~'[a b c d & more] (apply (recorder/target ~'f) ~@'[a b c d more]))))))))))

(defn- stand-in [f]
  (let [signatures (set (keep #(second (re-find #"IFn\$([LDO]+)$" (.getName ^Class %))) (.getInterfaces (class f))))
        made (cond-> (if (and (instance? RestFn f) (empty? signatures))
                       (fn [& arguments] (apply (recorder/target f) arguments))
                       ((maker signatures) f))
               (meta f) (with-meta (meta f)))]
    (.put recorder/originals made f)
    made))

(defn- change
  "A place is [:var var], [:test var] or [:method var dispatch-value multimethod]."
  [[kind ^Var var value ^MultiFn multi] f]
  (case kind
    :var (alter-var-root var f)
    :test (alter-meta! var #(cond-> % (:test %) (update :test f)))
    :method (when-let [method (get (methods multi) value)] (.addMethod multi value (f method)))))

(defonce ^:private state (atom {:traces {} :places #{} :given-up #{} :withheld #{} :is-aside false :pauses 0}))

(defn- take-out
  "What was defined anew meanwhile stays."
  [place]
  (change place recorder/original))

(defn- stays?
  "A test is reached only through its stand-in, and no program compares it."
  [[kind]]
  (= :test kind))

(defn- put-in [[_ var :as place]]
  (when (or (stays? place) (not ((:withheld @state) var)))
    (change place #(if (and (instance? AFunction %) (identical? % (recorder/original %))) (stand-in %) %))))

(defn in-use? []
  (boolean (seq (:traces @state))))

(defn- look-around
  "Takes the stand-ins out while a client that is not tracing evaluates, and puts them back afterwards."
  []
  (locking state
    (let [{:keys [traces places given-up is-aside pauses]} @state
          owners (set (map (comp deref :owner) (vals traces)))
          company? (boolean (some #(and (.isAlive ^Thread %) (not (owners %))) @runtime/client-threads))
          aside? (or company? (pos? pauses))]
      (when company? (run! #(vreset! (:had-company %) true) (vals traces)))
      (when (not= aside? is-aside)
        (swap! state assoc :is-aside aside?)
        (run! (if aside? take-out put-in) (remove (some-fn stays? given-up) places))))))

(add-watch runtime/client-threads ::look-around (fn [& _] (when (in-use?) (look-around))))

(defn begin
  "Another thread may have ended the trace already."
  [trace]
  (locking state
    (when (recorder/live? trace)
      (swap! state assoc-in [:traces (:id trace)] trace)
      (look-around))))

(defn withhold
  "These vars, and their multimethods, have no stand-ins until the last trace ends."
  [vars]
  (locking state
    (when-let [added (and (in-use?) (not-empty (into #{} (remove (:withheld @state)) vars)))]
      (swap! state update :withheld into added)
      (run! take-out (filter #(and (added (second %)) (not (stays? %))) (:places @state))))))

(defn without
  "Calls `work` while no var holds a stand-in, so that nothing which it defines can keep one."
  [work]
  (let [pause #(locking state (swap! state update :pauses %) (look-around))]
    (try
      (pause inc)
      (work)
      (finally
        (pause dec)))))

(defn put [place]
  (locking state
    (when (in-use?)
      (swap! state #(-> % (update :places conj place) (update :given-up disj place)))
      (when (or (stays? place) (not (:is-aside @state)))
        (put-in place)))))

(defn give-up
  "Takes a stand-in out for the rest of the trace. One that `map` holds asks for this at every item."
  [place]
  (when-not (contains? (:given-up @state) place)
    (swap! state update :given-up conj place)
    (take-out place)))

(defn release [{:keys [id]}]
  (locking state
    (if (seq (:traces (swap! state update :traces dissoc id)))
      (look-around)
      (do (run! take-out (:places @state))
          (swap! state assoc :places #{} :given-up #{} :withheld #{})))))
