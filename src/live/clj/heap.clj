(ns clj-mcp.heap
  "Walks what values hold. It forces nothing that is lazy, and stops at a var, whose value is always the present one."
  (:import (clojure.lang ARef Delay IPending IPersistentCollection ISeq Var Volatile)
           (java.lang.reflect Field Modifier)
           (java.util ArrayDeque Collection Collections IdentityHashMap Map Set)
           (java.util.concurrent.atomic AtomicReference)))

(defn identity-set ^Set []
  (Collections/newSetFromMap (IdentityHashMap.)))

(def fields
  "The fields of a class's instances that we may read."
  (memoize (fn [^Class type]
             (vec (for [^Class owner (take-while some? (iterate #(.getSuperclass ^Class %) type))
                        :while (not (re-find #"^(java|javax|jdk|sun|clojure\.lang)\." (.getName owner)))
                        ^Field field (try (.getDeclaredFields owner) (catch Throwable _))
                        :when (and (not (Modifier/isStatic (.getModifiers field)))
                                   (try (.setAccessible field true) true (catch Exception _)))]
                    field)))))

(defn field-values [value]
  (mapv #(.get ^Field % value) (fields (class value))))

(defn cell? [value]
  (and (or (instance? ARef value) (instance? Volatile value)) (not (var? value))))

(defn pending? [value]
  (and (instance? IPending value) (not (realized? value))))

(defn- leaf? [value]
  (or (nil? value) (string? value) (ident? value) (boolean? value) (char? value) (class? value)
      (instance? Long value) (instance? Double value) (instance? Var value)
      (instance? clojure.lang.Namespace value) (instance? clojure.lang.Repeat value)
      (instance? clojure.lang.LongRange value) (instance? clojure.lang.Range value)
      (instance? clojure.lang.Iterate value) (instance? clojure.lang.Cycle value)))

(defn- held [value]
  (cond
    (pending? value) nil
    (cell? value) (cons @value (when (instance? ARef value) (vals (.getWatches ^ARef value))))
    (instance? Delay value) (try [@value] (catch Throwable _))
    (instance? ISeq value) (when (seq value) [(first value) (rest value)])
    (instance? IPersistentCollection value) (if (map? value) (concat (keys value) (vals value)) (seq value))
    (instance? AtomicReference value) [(.get ^AtomicReference value)]
    (or (instance? ClassLoader value) (instance? Thread value)) nil
    (.isArray (class value)) (when-not (.isPrimitive (.getComponentType (class value))) (seq value))
    (.startsWith (.getName (class value)) "java.util.")
    (cond (instance? Map value) (seq (.toArray (.values ^Map value)))
          (instance? Collection value) (seq (.toArray ^Collection value)))
    ;; `with-meta` wraps a function in one of the language's own classes.
    (and (fn? value) (.startsWith (.getName (class value)) "clojure.lang.AFunction$"))
    (for [^Field field (.getDeclaredFields (class value))] (.get (doto field (.setAccessible true)) value))
    :else (field-values value)))

(defn walk
  "Calls `visit` on each object under `root` that is not yet `seen`, and goes into those for which it is true.
  Gives false if more than `limit` objects have been seen."
  [root ^Set seen limit visit]
  (let [pending (ArrayDeque.)
        add #(when (and (not (leaf? %)) (.add seen %)) (.add pending %))]
    (add root)
    (loop []
      (cond
        (> (.size seen) (long limit)) false
        (.isEmpty pending) true
        :else (let [value (.poll pending)]
                (when (visit value)
                  (run! add (try (doall (take limit (held value))) (catch Exception _))))
                (recur))))))

(defn own-vars [^clojure.lang.Namespace ns]
  (persistent! (reduce-kv (fn [vars _ var] (if (and (var? var) (identical? ns (.ns ^Var var))) (conj! vars var) vars))
                          (transient [])
                          (.getMappings ns))))
