(ns clj-mcp.warm
  "What lets a test JVM serve again and still give a new JVM's verdict. It notes which functions run while the project
  loads, puts the project's state back as the load left it, and compiles single forms. In doubt, it refuses."
  (:require [clj-mcp.heap :as heap])
  (:import (clojure.lang Atom MultiFn Namespace Ref Var Volatile)
           (java.lang.reflect Field Modifier)
           (java.util Collection IdentityHashMap Map Set)
           (java.util.concurrent ConcurrentHashMap)))

(def ^:private object-limit 300000)

;;; Which functions run

(def ^:private ^Set called (ConcurrentHashMap/newKeySet))
(def ^:private ^Set probed (ConcurrentHashMap/newKeySet))

(defn note-call [name]
  (or (.contains called name) (.add called name) true))

(defn take-called []
  (let [names (vec (.toArray called))]
    (.clear called)
    names))

(defn- with-probe
  "The expansion of a `defn`, with a first step in each arity that notes the call."
  [[definer name function]]
  (let [full-name (str *ns* "/" name)
        probe (list `note-call full-name)
        arity (fn [[parameters & body :as whole]]
                (with-meta (if (and (next body) (map? (first body)))
                             (list* parameters (update (first body) :pre #(into [probe] %)) probe (rest body))
                             (list* parameters probe (or body [nil])))
                  (meta whole)))]
    (.add probed full-name)
    (list definer name (with-meta (cons (first function) (doall (map arity (rest function)))) (meta function)))))

(defn probing
  "Calls `load` while each `defn` in these namespaces gets a probe."
  [namespaces load]
  (let [plain @#'defn]
    (alter-var-root #'defn (constantly (fn [& arguments]
                                         (cond-> (apply plain arguments) (namespaces (str *ns*)) with-probe))))
    (try
      (load)
      (finally
        (alter-var-root #'defn (constantly plain))))))

;;; The project's state

(def ^:private unchanging
  (memoize (fn [^Class type]
             (or (.isEnum type)
                 (re-find #"(?x) ^java\.(math|time|text|nio\.charset|lang\.reflect)\. | ^sun\.nio\.(cs|fs)\. | Logger
                            | ^java\.lang\.(Object|Integer|Short|Byte|Float)$ | ^java\.(io\.File|net\.UR[IL])$
                            | ^java\.util\.(regex\.Pattern|UUID|Locale|Date)$ | ^org\.joda\.time\. | \.jackson\.
                            | ^clojure\.lang\.(BigInt|Ratio|Var\$Unbound|TaggedLiteral|ReaderConditional|MethodImplCache)$"
                          (.getName type))))))

(defn- kind
  "A :cell can be set back. A :watched object can only be seen to have changed, and an :unknown one not even that."
  [value]
  (cond
    (or (instance? Atom value) (instance? Ref value) (instance? Volatile value)) :cell
    (or (heap/pending? value) (heap/cell? value) (instance? MultiFn value)) :watched
    (or (coll? value) (fn? value) (delay? value)) :holder
    (or (unchanging (class value)) (instance? Throwable value)) :leaf
    (or (instance? clojure.lang.IType value) (instance? clojure.lang.IObj value) (.isArray (class value))
        (instance? Map value) (instance? Collection value)
        (re-find #"^java\.(util\.concurrent\.atomic\.Atomic|lang\.StringBu)" (.getName (class value)))) :watched
    :else :unknown))

(defn- contents
  "What a watched object holds now, in a form that can be compared."
  [value]
  (let [identities (fn [values] (mapv #(if (or (number? %) (char? %)) % (System/identityHashCode %)) values))]
    (cond
      (instance? Namespace value) (count (.getMappings ^Namespace value))
      (var? value) @value
      (instance? clojure.lang.IPending value) (realized? value)
      (heap/cell? value) (identities [@value])
      (instance? MultiFn value) [(methods value) (prefers value)]
      (or (instance? clojure.lang.IType value) (instance? clojure.lang.IObj value))
      (identities (for [^Field field (heap/fields (class value))
                        :when (not (Modifier/isFinal (.getModifiers field)))]
                    (.get field value)))
      (instance? Map value) (identities (concat (.keySet ^Map value) (.values ^Map value)))
      (or (instance? Collection value) (.isArray (class value))) (identities (take object-limit value))
      :else (str value))))

(defn- cell-value [cell]
  (if (var? cell) (.getRawRoot ^Var cell) @cell))

(defn- set-cell [cell value]
  (cond
    (var? cell) (alter-var-root cell (constantly value))
    (instance? Atom cell) (reset! cell value)
    (instance? Ref cell) (dosync (ref-set cell value))
    :else (vreset! cell value)))

(defn snapshot
  "The state that the vars of these namespaces hold. Nil when some of it cannot be followed."
  [namespaces]
  (let [cells (IdentityHashMap.)
        watched (IdentityHashMap.)
        seen (heap/identity-set)
        known? (volatile! (not (:direct-linking *compiler-options*)))
        watch #(.put watched % (contents %))
        visit (fn [value]
                (case (kind value)
                  :cell (do (.put cells value @value) true)
                  :watched (do (watch value) true)
                  :holder true
                  :leaf false
                  :unknown (vreset! known? false)))
        loaded (keep (comp find-ns symbol) namespaces)
        vars (mapcat heap/own-vars loaded)
        own-function? (fn [^Var var]
                        (= (some-> (.getRawRoot var) class .getName)
                           (str (namespace-munge (.ns var)) "$" (munge (str (.sym var))))))
        ;; A function that the walk meets all the same is held by something other than its var.
        functions (set (filter own-function? vars))]
    (run! watch (cons #'clojure.core/global-hierarchy loaded))
    (doseq [var vars] (.put cells var (cell-value var)))
    (when (and (every? #(heap/walk (cell-value %) seen object-limit visit) (remove functions vars)) @known?)
      {:cells cells :watched watched :seen seen :functions (atom (set (remove #(.contains seen (cell-value %)) functions)))})))

(defn- changed-cells [{:keys [cells]}]
  (remove (fn [[cell value]] (identical? value (cell-value cell))) (into [] (map (juxt key val)) cells)))

(defn- plain?
  "Whether a value can be dropped. A server that a test left running cannot."
  [{:keys [^Set seen]} value]
  (let [plain (volatile! true)
        visit #(when-not (.contains seen %)
                 (case (kind %)
                   (:cell :holder) true
                   :leaf false
                   (when-not (seq? %) (vreset! plain false))))]
    (and (heap/walk value (heap/identity-set) object-limit visit) @plain)))

(defn restorable? [{:keys [watched] :as snapshot}]
  (and (some? snapshot)
       (every? #(= (val %) (contents (key %))) watched)
       (every? (fn [[cell]] (and (plain? snapshot (cell-value cell)) (or (instance? Volatile cell) (empty? (.getWatches ^clojure.lang.IRef cell)))))
               (changed-cells snapshot))))

(defn restore [snapshot]
  (doseq [[cell value] (changed-cells snapshot)]
    (set-cell cell value)))

;;; Single forms

(defn- without-vars
  "Calls `compile` while these names are undefined, as they are further up their file in a new JVM."
  [^Namespace ns names compile]
  (let [vars (vec (keep #(.findInternedVar ns (symbol %)) names))]
    (doseq [^Var var vars] (ns-unmap ns (.sym var)))
    (try
      (compile)
      (finally
        (doseq [^Var var vars] (.refer ns (.sym var) var))))))

(defn- compile-form
  "Gives whether the form is now in force as it would be after a whole load."
  [{:keys [^Map cells ^Map watched functions]} {:keys [namespace name is-new is-test unsure later path file-name text]}]
  (let [^Namespace ns (the-ns (symbol namespace))
        find-var #(when name (.findInternedVar ns (symbol name)))
        facts #(dissoc (meta (find-var)) :line :column :file :test :arglists)
        before (facts)]
    (when (and (not-any? #(try (ns-resolve ns (symbol %)) (catch Exception _ true)) unsure)
               (cond
                 (nil? name) true
                 is-new (nil? (.getMapping ns (symbol name)))
                 is-test (:test (meta (find-var)))
                 :else (and (@functions (find-var)) (.contains probed (str namespace "/" name)))))
      (without-vars ns later #(binding [*ns* ns] (Compiler/load (java.io.StringReader. text) path file-name)))
      (when-let [var (find-var)]
        (.put cells var (cell-value var))
        (swap! functions conj var))
      (.put watched ns (contents ns))
      (or is-new (= before (facts))))))

(defn patch
  "Brings the JVM to the state of one that has just loaded the changed files. Gives whether it could."
  [snapshot forms]
  (try
    (and (restorable? snapshot)
         (do (restore snapshot)
             (every? #(compile-form snapshot %) forms))
         (empty? (changed-cells snapshot)))
    (catch Throwable _ false)))
