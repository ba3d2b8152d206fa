(ns clj-mcp.state
  "The state of a JVM that has loaded a project: what a test leaves behind in it, and how to set it back.
  It is all that the vars of the project and its libraries hold, and a few facts of the process."
  (:require [clj-mcp.heap :as heap]
            [clj-mcp.java-state :as java-state]
            [clj-mcp.threads :as threads])
  (:import (clojure.lang Agent Atom Delay IObj IRef IType MultiFn Namespace Ref Var Volatile)
           (java.lang.reflect Field Modifier)
           (java.util Collection HashMap IdentityHashMap Locale Locale$Category Map Set TimeZone)
           (java.util.concurrent ConcurrentHashMap Executor)))

(def ^:private object-limit 300000)
(def ^:private shared "The holder of state that any test can reach." "")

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
    (delay? value) (if (realized? value) :holder :cell)
    (or (heap/pending? value) (heap/cell? value) (instance? MultiFn value)) :watched
    (or (coll? value) (fn? value)) :holder
    (or (unchanging (class value)) (instance? Throwable value)) :leaf
    (or (instance? IType value) (instance? IObj value) (.isArray (class value))
        (instance? Map value) (instance? Collection value)
        (re-find #"^java\.(util\.concurrent\.atomic\.Atomic|lang\.StringBu)" (.getName (class value)))) :watched
    :else :unknown))

(defn- changeable [fields]
  (remove #(or (Modifier/isFinal (.getModifiers ^Field %)) (Modifier/isStatic (.getModifiers ^Field %))) fields))

(defn- process-facts []
  [(into {} (remove #(re-find #"^(sun|jdk|jna)\.|^user\.timezone$" (str (key %)))) (.clone (System/getProperties)))
   (Locale/getDefault) (mapv #(Locale/getDefault %) (Locale$Category/values)) (.getID (TimeZone/getDefault)) System/in System/out System/err
   (Thread/getDefaultUncaughtExceptionHandler) (.getContextClassLoader (Thread/currentThread))
   (java-state/change-count) (threads/lasting)
   ;; A test's `set!` or `in-ns` lasts as long as its thread.
   *ns* *assert* *math-context* *unchecked-math* *warn-on-reflection* *read-eval* *data-readers* *default-data-reader-fn*
   *print-length* *print-level* *print-meta* *print-namespace-maps*
   ;; These show what a test has made with `eval` or `create-ns`.
   (some-> (find-ns 'user) heap/own-vars count)
   (into #{} (remove #(or (contains? @@#'clojure.core/*loaded-libs* (ns-name %)) (.startsWith (str %) "clj-mcp."))) (all-ns))
   Agent/soloExecutor Agent/pooledExecutor (.isShutdown Agent/soloExecutor)])

(defn- contents
  "What a watched object holds now, in a form that can be compared."
  [value]
  (let [identities (fn [values] (mapv #(if (or (number? %) (char? %)) % (System/identityHashCode %)) values))]
    (cond
      (= ::process value) (process-facts)
      (instance? Namespace value) (count (.getMappings ^Namespace value))
      (instance? clojure.lang.IPending value) (realized? value)
      (heap/cell? value) (identities [@value])
      (instance? MultiFn value) [(methods value) (prefers value)]
      (or (instance? IType value) (instance? IObj value))
      (identities (map #(.get ^Field % value) (changeable (heap/fields (class value)))))
      (instance? Map value) (identities (concat (.toArray (.keySet ^Map value)) (.toArray (.values ^Map value))))
      (or (instance? Collection value) (.isArray (class value))) (identities (take object-limit value))
      :else (str value))))

(defn- cell-value [cell]
  (cond
    (instance? Var cell) (.getRawRoot ^Var cell)
    (instance? Delay cell) (realized? cell)
    :else @cell))

(defn- delay-fields
  "Each field that forcing a delay changes, with its object and its value. The delay's function clears its own."
  [pending]
  (let [saved (fn [object fields] (mapv #(vector % object (.get ^Field % object)) (changeable fields)))
        own (saved pending (map #(doto ^Field % (.setAccessible true)) (.getDeclaredFields Delay)))]
    (into own (mapcat #(saved % (heap/fields (class %))) (filter fn? (map peek own))))))

(defn- hash-table? [value]
  (or (identical? HashMap (class value)) (identical? ConcurrentHashMap (class value))))

;;; Taking a snapshot

(defn- track
  "Notes the state under `root`, and gives whether all of it can be followed. A change to it is put down to `holder`.
  What a library has beside cells, hash tables and multimethods is left to `java-state`."
  [{:keys [^Map cells ^Map watched ^Map saved ^Map holders ^Set own seen] :as snapshot} root holder own? limit]
  (let [known? (volatile! true)
        deeper (fn [values] (doseq [value values] (when-not (track snapshot value holder own? limit) (vreset! known? false))))
        note (fn [^Map table value state]
               (.put table value state)
               (when own? (.add own value))
               (.put holders value holder))
        visit (fn [value]
                (case (kind value)
                  :cell (do (note cells value (cell-value value))
                            (when (delay? value)
                              (.put saved value (delay-fields value))
                              (deeper (filter fn? (map peek (.get saved value)))))
                            true)
                  :watched (do (if (or own? (hash-table? value) (instance? MultiFn value))
                                 (note watched value (contents value))
                                 (java-state/watch [value] false))
                               (when (hash-table? value) (.put saved value (HashMap. ^Map value)))
                               (when (instance? MultiFn value)
                                 (deeper (cons (.dispatchFn ^MultiFn value) (vals (methods value)))))
                               true)
                  :holder true
                  :leaf false
                  :unknown (do (when-not own? (java-state/watch [value] true))
                               (vreset! known? false))))]
    (and (heap/walk root seen limit visit) @known?)))

(defn- own-function?
  "Whether a var holds the function that a plain `defn` of it makes, which closes over nothing."
  [^Var var]
  (= (some-> (.getRawRoot var) class .getName) (str (namespace-munge (.ns var)) "$" (munge (str (.sym var))))))

(def ^:private untracked
  "test.check notes the time in that atom as each test begins."
  '#{clojure.core/defn clojure.core/load clojure.core/*loaded-libs* clojure.test.check.clojure-test/last-trial-report})

(defn track-libraries
  "Adds the libraries that have been loaded since the last time. Any test may see their state, even an inner cache."
  [{:keys [^Map cells ^Map holders ^Set seen ^Set tracked ^Set exposed overflowed?] :as snapshot}]
  (locking seen
    (let [limit (+ (.size seen) object-limit)]
      (doseq [ns (all-ns)
              :when (and (not (.startsWith (str ns) "clj-mcp.")) (.add tracked ns))
              ^Var var (heap/own-vars ns)
              :when (not (untracked (symbol (str ns) (str (.sym var)))))
              :let [root (.getRawRoot var)]]
        (.put cells var root)
        (.put holders var shared)
        (.add exposed var)
        (when-not (and (fn? root) (own-function? var))
          (try (track snapshot root shared false limit) (catch Exception _))
          (when (and (heap/cell? root) (not (number? @root))) (.add exposed root))))
      (when (> (.size seen) limit) (reset! overflowed? true)))))

(defn- libraries
  "The tracer is loaded when a test first fails, and registers nothing with any library."
  []
  (set (remove #(.startsWith (str %) "clj-mcp.") (loaded-libs))))

(defn- attachments
  "What a var or a reference has beside its value, and cannot be set back."
  [^IRef reference]
  [(dissoc (meta reference) :line :column) (.getWatches reference) (.getValidator reference)])

(defn snapshot
  "The project's `namespaces` come in the order of their loading, so state is put down to the var that made it."
  [namespaces]
  (let [loaded (vec (keep (comp find-ns symbol) (distinct namespaces)))
        snapshot {:cells (IdentityHashMap.) :watched (IdentityHashMap.) :saved (IdentityHashMap.)
                  :holders (IdentityHashMap.) :own (heap/identity-set) :seen (heap/identity-set)
                  :tracked (java.util.HashSet. ^Collection loaded) :exposed (heap/identity-set) :overflowed? (atom false)}
        {:keys [^Map cells ^Map watched ^Map holders ^Set own ^Set seen]} snapshot
        vars (mapcat #(sort-by (comp :line meta) (heap/own-vars %)) loaded)
        attached (IdentityHashMap.)
        ;; A function that the walk meets all the same is held by something other than its var.
        functions (set (filter own-function? vars))
        follow #(try (track snapshot %1 %2 true object-limit) (catch Exception _ false))
        follow-var (fn [var]
                     (let [holder (subs (str var) 2)]
                       (.put cells var (cell-value var))
                       (.put holders var holder)
                       (.add own var)
                       (mapv #(follow % holder) [(when-not (functions var) (cell-value var)) (:test (meta var))])))
        followed (into (mapv follow-var vars) (map #(vector (follow (meta %) shared))) loaded)]
    (track-libraries snapshot)
    (doseq [subject (cons ::process loaded)]
      (.put watched subject (contents subject))
      (.put holders subject shared)
      (.add own subject))
    ;; A `def` inside a function gives an unbound var its metadata only when it runs.
    (doseq [reference own :when (if (var? reference) (.hasRoot ^Var reference) (instance? IRef reference))]
      (.put attached reference (attachments reference)))
    (assoc snapshot
           :is-whole (and (every? #(every? identity %) followed) (not @(:overflowed? snapshot))
                          (not (:direct-linking *compiler-options*)))
           :libs (libraries)
           :attached attached
           :free-functions (atom (set (remove #(.contains seen (cell-value %)) functions))))))

(defn tracks? [{:keys [^Map holders]} object]
  (.containsKey holders object))

(defn note-definition
  "Takes a var that has just been compiled for part of what the load left."
  [{:keys [^Map cells ^Map watched ^Map holders ^Map attached ^Set own]} ns var]
  (when var
    (.put attached var (attachments var))
    (.put cells var (cell-value var))
    (.put holders var (subs (str var) 2))
    (.add own var))
  (.put watched ns (contents ns)))

;;; What a test leaves behind

(defn- values-of ^objects [^objects cells]
  (let [values (object-array (alength cells))]
    (dotimes [index (alength cells)]
      (aset values index (cell-value (aget cells index))))
    values))

(defn- alike? [one other]
  (and (or (counted? one) (string? one) (number? one)) (try (= one other) (catch Throwable _ false))))

(defn observer
  "Gives a function that calls `work`, and gives the holders whose state that changed.
  Watched objects take longer to compare, so they count only when it is `thorough?`."
  [{:keys [^Map cells ^Map watched ^Map holders seen]}]
  (let [all-cells (volatile! (object-array 0))
        ;; A library that a test loads brings more, which count from the state that it was loaded with.
        current-cells #(locking seen
                         (when (not= (.size cells) (alength ^objects @all-cells))
                           (vswap! all-cells (fn [known]
                                               (let [old (doto (heap/identity-set) (.addAll (vec known)))]
                                                 (object-array (concat known (remove (fn [cell] (.contains old cell)) (.keySet cells))))))))
                         @all-cells)
        look (fn []
               (let [found (IdentityHashMap.)]
                 (doseq [value (locking seen (.toArray (.keySet watched)))]
                   (.put found value (try (contents value) (catch Exception e e))))
                 found))]
    (fn [thorough? work]
      (let [before (values-of (current-cells))
            ^Map watched-before (when thorough? (look))
            _ (work)
            ^objects cells-now (current-cells)
            found (volatile! (vec (for [[value state] (when thorough? (look))
                                        :when (not= state (.getOrDefault watched-before value (.get watched value)))]
                                    value)))]
        (dotimes [index (alength cells-now)]
          (let [cell (aget cells-now index)
                was (if (< index (alength before)) (aget before index) (.get cells cell))
                is (cell-value cell)]
            (when-not (or (identical? was is) (alike? was is))
              (vswap! found conj cell))))
        (set (map #(.get holders %) @found))))))

;;; Setting it back

(defn- changed [^Map table same? read]
  (into [] (comp (remove #(same? (val %) (read (key %)))) (map key)) table))

(defn- holds?
  "Whether a cell or a table now holds something new for which `is-meant?` is true."
  [{:keys [^Set seen]} place is-meant?]
  (let [found? (volatile! false)
        value (cond (delay? place) (try @place (catch Throwable _))
                    (hash-table? place) (vec (.values ^Map place))
                    :else (cell-value place))
        visit #(when-not (or @found? (.contains seen %) (vreset! found? (is-meant? %)))
                 (#{:cell :holder :watched} (kind %)))]
    (or (not (heap/walk value (heap/identity-set) object-limit visit)) @found?)))

(defn- opaque?
  "Such an object cannot be dropped, since it may be a server that a test left running."
  [value]
  (and (#{:watched :unknown} (kind value)) (not (seq? value))))

(defn- changed-places
  "A library's delay that has made a thread or a pool of them stays as it is."
  [{:keys [cells watched ^Set own] :as snapshot}]
  (remove (fn [place]
            (and (delay? place) (not (.contains own place))
                 (holds? snapshot place #(or (instance? Executor %) (instance? Thread %)))))
          (concat (changed cells identical? cell-value) (changed watched = contents))))

(defn restorable? [{:keys [^Map cells ^Set own ^Set exposed is-whole overflowed? libs attached] :as snapshot}]
  (let [settable? #(or (hash-table? %)
                       (and (.containsKey cells %) (or (not (instance? IRef %)) (empty? (.getWatches ^IRef %)))))
        ;; A library that a test loaded cannot be unloaded, so what it registered with another must stay.
        droppable? #(and (or (.contains own %) (delay? %) (= libs (libraries)))
                         (not (and (or (.contains own %) (.contains exposed %)) (holds? snapshot % opaque?))))]
    (and is-whole
         (not @overflowed?)
         (not-any? val (threads/lasting))
         (empty? (changed attached = attachments))
         (every? #(and (settable? %) (droppable? %)) (changed-places snapshot)))))

(defn restore [{:keys [^Map cells ^Map watched ^Map saved] :as snapshot}]
  (doseq [place (vec (changed-places snapshot))
          :let [value (.get cells place)]]
    (cond
      (var? place) (alter-var-root place (constantly value))
      (delay? place) (doseq [[^Field field object value] (.get saved place)] (.set field object value))
      (hash-table? place) (.put watched place (contents (doto ^Map place (.clear) (.putAll ^Map (.get saved place)))))
      (instance? Atom place) (reset! place value)
      (instance? Ref place) (dosync (ref-set place value))
      :else (vreset! place value))))

(defn restored?
  "Checking a macro's syntax forces the delays in its specs, as each load does."
  [{:keys [^Map saved] :as snapshot}]
  (let [of-spec? (fn [[_ _ value]] (and (fn? value) (.startsWith (.getName (class value)) "clojure.spec.alpha$")))]
    (every? #(and (delay? %) (some of-spec? (.get saved %))) (changed-places snapshot))))
