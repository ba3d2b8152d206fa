(ns clj-mcp.stand-ins
  "Puts a stand-in where a function is kept, and takes it out again. A stand-in calls the function itself for everyone
  but a traced run. Traces at once share them, and the last to end puts everything back."
  (:require [clj-mcp.recorder :as recorder])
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

(defonce ^:private state (atom {:users #{} :places #{}}))

(defn put [user place]
  (locking state
    (swap! state #(-> % (update :users conj user) (update :places conj place)))
    (change place #(if (and (instance? AFunction %) (identical? % (recorder/original %))) (stand-in %) %))))

(defn take-out
  "What was defined anew meanwhile stays."
  [place]
  (change place recorder/original))

(defn release [user]
  (locking state
    (when (empty? (:users (swap! state update :users disj user)))
      (run! take-out (:places @state))
      (swap! state assoc :places #{}))))
